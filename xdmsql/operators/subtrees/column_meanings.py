"""What the columns of subtrees and of document classifiers mean."""

from xdmsql.operators.model_meanings import RULES_VIEW
from xdmsql.operators.result_meanings import ROW_ID, Result, View
from xdmsql.operators.subtrees.kinds import WEIGHTED_SUBTREES

_SUBTREE = {
    **ROW_ID,
    "pattern": "The subtree, with each node's children in brackets.",
    "size": "Its number of nodes.",
    "count": "How many trees hold it.",
    "support": "That count as a share of all trees.",
    "occurrences": "With `--weighted` or `--occurrences`, its number of embeddings in all trees.",
    "xml": "The subtree as XML.",
}

RESULTS = (
    Result(
        "Subtrees",
        ["SUBTREES"],
        "`mine subtrees`",
        [View(WEIGHTED_SUBTREES, "One row is a subtree, and the highest count comes first.", _SUBTREE)],
    ),
    Result("Document classifiers", ["STRUCTURAL-MODEL"], "`mine classifier` on documents", [RULES_VIEW]),
)

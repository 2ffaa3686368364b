"""What the columns of models over rows mean."""

from xdmsql.operators.model_meanings import IMPORTANCE_VIEW, POINTS_VIEW, RULES_VIEW
from xdmsql.operators.result_meanings import Result

RESULTS = (
    Result(
        "Scorecards and boosted trees", ["SCORECARD", "BOOSTED-TREES"], "`mine model`", [POINTS_VIEW, IMPORTANCE_VIEW]
    ),
    Result(
        "Trees and lists of rules",
        ["CLASSIFICATION-TREE", "REGRESSION-TREE", "CLASSIFICATION-RULES"],
        "`mine tree` and `mine classifier`",
        [RULES_VIEW, IMPORTANCE_VIEW],
    ),
)

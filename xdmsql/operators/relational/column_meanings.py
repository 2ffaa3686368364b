"""What the columns of patterns, clauses, features and models across tables mean."""

from xdmsql.operators.model_meanings import IMPORTANCE_VIEW, POINTS_VIEW, RULES_VIEW
from xdmsql.operators.relational import kinds
from xdmsql.operators.relational.features.mine_features import DEFINITIONS, FEATURE_ROWS
from xdmsql.operators.result_meanings import ASKED_MEASURES, ROW_ID, RULE_MEASURES, UNIT, Result, View

_RULE = {
    **ROW_ID,
    **RULE_MEASURES,
    "body": "The rule's left side, in Prolog.",
    "head": "Its right side, which shares variables with the body.",
    "merit": "If it was mined, the share of individuals beyond what its independent parts would have by chance.",
    "reading": "The same in plain words.",
    "sql": "A query on your own tables for exactly the individuals that were counted.",
}
_ATOMSET = {
    **_RULE,
    "pattern": "The atomset, in Prolog.",
    "size": "Its number of literals.",
    "count": "How many individuals it holds for.",
}
_FINDING = {
    **_RULE,
    "finding": "The finding in a sentence.",
    "expected": "How many individuals would have both conditions by chance, given their numbers of rows.",
    "lift": "The count over the expected count.",
    "p_value": "The p-value, before the correction for many tests.",
    "variants": "How many weaker pairs say much the same.",
    "finding_id": "The `id` of the finding that stands for this pair.",
}
_CLAUSE = {
    **_RULE,
    "clause": "The clause in Prolog, with `;` between its heads.",
    "count": "How many individuals the body holds for.",
    "violations": "How many of those have a violation.",
    "confidence": "The share of those that have none.",
    "sql": "A query on your own tables for each violation: the individual's key and the body's variables.",
    "doubt": "Null, or why the clause may be no real rule: `lookup`, `chance` or `quartile`.",
}
_EXAMPLE = {
    "time": "Where there are moments, the example's moment, in UTC.",
    "class": "Where there is a class, the example's class.",
    "<feature>": "One column for each feature, the most promising first.",
}
_DEFINITIONS = View(
    DEFINITIONS,
    "One row is a feature.",
    {
        **ROW_ID,
        "name": "The name of its column.",
        "words": "What it is, in plain words.",
        "sql": "A query on your own tables that computes it. Where there are moments, `$1` is the moment.",
    },
    table="definitions",
)

RESULTS = (
    Result(
        "Findings across tables",
        ["RELATIONAL-FINDINGS"],
        "`mine atomsets` without a support",
        [
            View(kinds.LEADS, "One row is a pair of conditions, and the best comes first.", _FINDING),
            View(kinds.VARIANTS, "One row is a pair that says much the same as a finding.", _FINDING, table="variants"),
        ],
    ),
    Result(
        "Atomsets",
        ["ATOMSETS"],
        "`mine atomsets` with a support",
        [View(kinds.with_merit(kinds.ATOMSETS), "One row is an atomset.", _ATOMSET)],
    ),
    Result(
        "Relational rules",
        ["RELATIONAL-RULE-SET"],
        "`mine rules --key` with a support",
        [View(kinds.with_merit(kinds.RELATIONAL_RULES), "One row is a rule.", _RULE, ASKED_MEASURES)],
    ),
    Result("Clauses", ["CLAUSES"], "`mine clauses`", [View(kinds.CLAUSES, "One row is a constraint.", _CLAUSE)]),
    Result(
        "Features",
        ["FEATURES"],
        "`mine features`",
        [View(FEATURE_ROWS, "One row is an individual at a moment.", {**ROW_ID, **UNIT}, _EXAMPLE), _DEFINITIONS],
    ),
    Result(
        "Models over features", ["FEATURE-MODEL"], "`mine model --key`", [POINTS_VIEW, IMPORTANCE_VIEW, _DEFINITIONS]
    ),
    Result(
        "Relational trees and rules",
        ["RELATIONAL-TREE", "RELATIONAL-REGRESSION-TREE", "RELATIONAL-RULES"],
        "`mine tree --key` and `mine classifier --key`",
        [RULES_VIEW, IMPORTANCE_VIEW],
    ),
)

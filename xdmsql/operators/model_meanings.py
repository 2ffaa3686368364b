"""What the columns mean that the models of every family share."""

from xdmsql.operators.boosting.additive_model import POINTS
from xdmsql.operators.result_meanings import ROW_ID, View
from xdmsql.results.models import CLASS_RULES, IMPORTANCE

RULES_VIEW = View(
    CLASS_RULES,
    "One row is a leaf or a rule.",
    {
        **ROW_ID,
        "condition": "What a unit must meet to get there.",
        "class": "The class that it predicts.",
        "count": "How many training units it covers.",
        "confidence": "The probability of that class there.",
    },
    {"value": "For a regression, in place of `class` and `confidence`: the predicted number."},
)
POINTS_VIEW = View(
    POINTS,
    "One row is the base, a range, a set of categories or a leaf. A unit's score is the sum of the rows that it meets.",
    {
        **ROW_ID,
        "parameter": "In a scorecard, the parameter that the row is about.",
        "condition": "What a unit must meet to get the points. That of the base is `true`.",
        "class": "The class whose score the points add to. It is null for a regression.",
        "points": "What the row adds: log odds for a class, or a part of the predicted number.",
        "count": "How many training units meet the condition.",
        "tree": "In boosted trees, the number of the leaf's tree.",
    },
)
IMPORTANCE_VIEW = View(
    IMPORTANCE,
    "One row is a parameter, and the most important comes first. A list of rules may lack this view.",
    {
        **ROW_ID,
        "parameter": "The parameter or feature.",
        "importance": "Its share of what the splits gain, or in a scorecard of the variance of the points.",
    },
    table="importance",
)

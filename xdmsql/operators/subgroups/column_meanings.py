"""What the columns of subgroups mean."""

from xdmsql.operators.result_meanings import ROW_ID, Result, View
from xdmsql.operators.subgroups.kinds import CONDITIONS, SHARES

_SUBGROUP = {
    **ROW_ID,
    "condition": "Its tests: a category, a bound or range, or whether a value is missing.",
    "count": "How many units meet the condition.",
    "share": "The share of those units that have the class.",
    "lift": "The share or mean over the `average`. It is null where the average is not above 0.",
    "p_value": "The p-value, corrected for the search. It is at most 0.05.",
    "average": "The share or mean among all units.",
    "sentence": "The finding in words.",
    "class": "The class whose share it is. A result for a number lacks this column.",
}
_MEAN = {"mean": "For a number, in place of `share`: its mean over those units."}
_TEST = {
    **ROW_ID,
    "subgroup": "The subgroup's `id`.",
    "parameter": "The parameter that is tested.",
    "comparison": "How it is compared.",
    "value": "What it is compared with. A date is in seconds since 1970.",
}

RESULTS = (
    Result(
        "Subgroups",
        ["SUBGROUPS"],
        "`mine subgroups`",
        [
            View(SHARES, "One row is a subgroup, and the best comes first.", _SUBGROUP, _MEAN),
            View(CONDITIONS, "One row is one test of a subgroup.", _TEST, table="conditions"),
        ],
    ),
)

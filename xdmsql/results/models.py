"""What SQL sees of a model, its predictions and its scores."""

from xdmsql.results.kind import Bundle, flat_kind
from xdmsql.schema.layout import FLOAT

CLASS_RULES = flat_kind(
    "RULES", "RULE", {"condition": "text", "class": "text", "count": "numeric", "confidence": FLOAT}
)
VALUE_RULES = flat_kind("RULES", "RULE", {"condition": "text", "value": FLOAT, "count": "numeric"})
IMPORTANCE = flat_kind("IMPORTANCE", "PARAM", {"parameter": "text", "importance": FLOAT})
CLASSIFIED_DATA = flat_kind("CLASSIFIED-DATA", "UNIT", {"unit": "text", "class": "text", "confidence": FLOAT})

_INTERVAL = {"low": FLOAT, "high": FLOAT}
_SCORE = {"metric": "text", "class": "text", "value": FLOAT, **_INTERVAL, "baseline": FLOAT}
_DECILE = {"decile": "integer", "count": "bigint"}
SCORES = flat_kind("SCORES", "SCORE", _SCORE)
SUMMARY = flat_kind("SUMMARY", "SCORE", _SCORE)
CLASS_DECILES = flat_kind(
    "DECILES",
    "DECILE",
    {"class": "text", **_DECILE, "cases": FLOAT, "rate": FLOAT, "lift": FLOAT, "gains": FLOAT, "cutoff": FLOAT},
)
VALUE_DECILES = flat_kind("DECILES", "DECILE", {**_DECILE, "predicted": FLOAT, "actual": FLOAT})
CALIBRATION = flat_kind(
    "CALIBRATION", "BAND", {"class": "text", "count": "bigint", "predicted": FLOAT, "observed": FLOAT, **_INTERVAL}
)
CONFUSION = flat_kind("CONFUSION", "CELL", {"actual": "text", "predicted": "text", "count": "bigint"})
EVALUATION = Bundle("EVALUATION", "EVALUATION", (SCORES, CONFUSION, SUMMARY, CLASS_DECILES, CALIBRATION))

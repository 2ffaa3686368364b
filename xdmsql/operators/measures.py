"""The thresholds that all kinds of rules share."""

import math
from fractions import Fraction

from xdmsql.language.grammar import Attribute, Element
from xdmsql.language.statement import Clause
from xdmsql.language.values import COUNT, NUMBER, SHARE, ValueType


def _measure(name: str, purpose: str, threshold: ValueType, *aliases: str) -> Element:
    return Element(name, purpose, (Attribute("threshold", threshold, required=True),), optional=True, aliases=aliases)


SUPPORT = Element(
    "SUPPORT",
    "The least share of groups or individuals, or the least number.",
    (Attribute("threshold", SHARE), Attribute("count", COUNT)),
    one_of=("threshold", "count"),
)
RULE_MEASURES = Element(
    "MEASURES",
    "Thresholds, which are inclusive and exact.",
    children=(
        SUPPORT,
        _measure("CONFIDENCE", "The least share of those with the body that have the head.", SHARE),
        _measure("LIFT", "The least confidence over the head's support.", NUMBER, "INTEREST"),
        _measure("LEVERAGE", "The least support beyond that of independence.", NUMBER),
        _measure("CONVICTION", "The least (1 - the head's support) / (1 - confidence).", NUMBER),
    ),
)


def min_count(support: Clause, total: int) -> int:
    return int(support.get("count") or max(1, math.ceil(support["threshold"] * total)))


def thresholds(measures: Clause) -> dict[str, Fraction]:
    """Those beside the support."""
    return {measure.name.lower(): measure["threshold"] for measure in measures.children if measure.name != "SUPPORT"}

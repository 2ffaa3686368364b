"""The options of `mine subgroups` that do not depend on what the units are."""

from __future__ import annotations

from xdmsql.language.options import Number, Options, Whole, option, switch
from xdmsql.language.values import COUNT, SHARE, keyword


class SubgroupOptions(Options, heading="The search"):
    positive: str | None = option(
        "The class whose share is looked at. By default the rarer of two, each of more, or true under --predict.",
        shown="CLASS",
        at="SEARCH/@positive",
    )
    direction: str | None = option(
        "Only where it is high, or only where it is low.", keyword("HIGH", "LOW"), at="SEARCH/@direction"
    )
    top: Whole | None = option("The most subgroups to list.", COUNT, default=20, at="SEARCH/@top")
    max_conditions: Whole | None = option(
        "The most parameters that a subgroup tests.", COUNT, default=3, at="SEARCH/@max-conditions"
    )
    min_count: Whole | None = option("The fewest units in a subgroup.", COUNT, default=5, at="SEARCH/@min-count")
    size_weight: Number | None = option(
        "Up to 1. Higher prefers large subgroups, and lower extreme ones.", SHARE, default=0.5, at="SEARCH/@size-weight"
    )
    regression: bool | None = switch("Look at a number's mean. By default, the class decides.", at="SEARCH/@regression")

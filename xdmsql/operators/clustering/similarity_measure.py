"""A measure with all its settings, and what it sees of a unit."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from xdmsql.compile.clustering.unit_profiles import FEATURES

ORDERED = ("TREE-EDIT", "SUBTREE-EDIT", "SEQUENCE")  # these compare whole trees, and not sets of features
CONTENT, GOWER, AUTO = "CONTENT", "GOWER", "AUTO"


def span_between(least: float, greatest: float) -> float:
    """Give the width of a number's range, which stays finite where the difference would not."""
    return min(greatest - least, sys.float_info.max)


class Profile(NamedTuple):
    """What a measure sees of a unit: features with weights, or labels with levels in preorder; then weighted words.

    A row has the parameters that it does not lack as `names`, and their values as `words`.
    """

    names: Sequence[str]
    weights: Sequence[float]
    words: Sequence[str]
    word_weights: Sequence[float]


@dataclass(frozen=True)
class Measure:
    name: str
    summary: bool = False
    heterogeneous: bool = False
    content: float = 0  # the share of the words in a mix
    length: int = 1  # of a bit vector
    spans: Mapping[str, float] = field(default_factory=dict)  # of a row's numbers and dates
    knees: Mapping[str, float] = field(default_factory=dict)  # of those that are compared by their logarithms

    @property
    def features(self) -> str | None:
        """The measure's key in `FEATURES`, if it has one."""
        key = "ANY-LEVEL-EDGE" if self.heterogeneous else self.name
        return key if key in FEATURES else None

    @property
    def reads_words(self) -> bool:
        return self.name == CONTENT or self.content > 0

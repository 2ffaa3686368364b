"""How many categories a learner tells apart, which bounds the size of its statements."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from xdmsql.errors import LimitError, listed

FEW_CATEGORIES = 254  # a parameter with more is many-valued
# Of all many-valued parameters together: the categories that several units share, and those of one unit each.
MAX_CATEGORIES = 300_000
_MOST_SINGLES = 200_000


@dataclass
class CategoryRoom:
    """What is left of the limits on categories, while one parameter after another takes its share."""

    shared: int = MAX_CATEGORIES
    singles: int = _MOST_SINGLES
    pooled: list[str] = field(default_factory=list)  # the parameters whose single categories did not fit

    @property
    def left(self) -> int:
        return self.shared + self.singles

    def take(self, name: str, weight: int) -> None:
        self.shared -= weight
        if self.shared < 0:
            raise LimitError(
                f"With those of {name}, the parameters have over {MAX_CATEGORIES:,} categories (a long one counts as "
                "several). Leave it out with --ignore, or group its values."
            )

    def taken(self, name: str, counts: Sequence[int], weights: Sequence[int]) -> int:
        """Make room for categories that come commonest first, and say how many of them are told apart."""
        shared = max(sum(count > 1 for count in counts), 1)
        self.take(name, sum(weights[:shared]))
        if (singles := sum(weights[shared:])) > self.singles:
            self.pooled.append(name)
            return shared
        self.singles -= singles
        return len(counts)


def private_categories_note(names: Sequence[str]) -> str:
    return (
        f"Some values of {listed(dict.fromkeys(names))} are secrets or contact details, so no test names them. "
        "To use them, name the parameters."
    )

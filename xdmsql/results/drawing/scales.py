"""From values to places and colours."""

import math
from dataclasses import dataclass

from xdmsql.compile import summaries
from xdmsql.steps import Sql

# Okabe and Ito's colours, which colour-blind readers tell apart, and two more.
_CATEGORIES = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#8d6cd1", "#b5a800")
_GREY = "#8a919c"
RAMP = ("#86bfe0", "#4f9bd0", "#5a6fc4", "#8d4fb3", "#c43c84", "#e4402f")


@dataclass(frozen=True)
class Scale:
    """An axis with round ends. Those of a logarithmic one are logarithms."""

    low: float
    high: float
    ticks: tuple[float, ...]
    logarithmic: bool = False

    def place(self, value: float) -> float:
        """Say where on the axis a value lies, from 0 to 1."""
        return ((math.log10(value) if self.logarithmic else float(value)) - self.low) / (self.high - self.low)

    def bands(self, column: str, count: int) -> Sql:
        return summaries.band(column, self.low, self.high, count, logarithmic=self.logarithmic)


def linear(low: float, high: float) -> Scale:
    """Make an axis of about five round steps."""
    if high - low <= max(abs(high) * 1e-9, 1e-200):
        margin = max(abs(high) / 10, 0.01)
        low, high = low - margin * (low != 0), high + margin * (high != 1)
    unit = 10.0 ** math.floor(math.log10((high - low) / 5))
    step = next(unit * times for times in (1, 2, 5, 10, 20) if unit * times * 5.001 >= high - low)
    first, last = math.floor(low / step + 1e-9), math.ceil(high / step - 1e-9)
    return Scale(first * step, last * step, tuple(count * step for count in range(first, last + 1)))


def fitting(low: float, high: float) -> Scale:
    """Make an axis that is logarithmic where the values span so much that most would crowd at one end."""
    if low <= 0 or high < 5 * low:
        return linear(low, high)
    decades = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
    rounds = [times * 10.0**power for power in decades for times in ((1, 2, 5) if high < 200 * low else (1,))]
    first = max((tick for tick in rounds if tick <= low), default=low)
    last = min((tick for tick in rounds if tick >= high), default=high)
    ticks = [tick for tick in rounds if first <= tick <= last]
    return Scale(math.log10(first), math.log10(last), tuple(ticks[:: len(ticks) // 9 + 1]), True)


def category(number: int | None) -> str:
    return _GREY if number is None else _CATEGORIES[number % len(_CATEGORIES)]


def ramp(share: float | None) -> str:
    return _GREY if share is None else RAMP[max(min(int(share * len(RAMP)), len(RAMP) - 1), 0)]

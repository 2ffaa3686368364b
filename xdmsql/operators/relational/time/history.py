"""Where the data's history starts and ends, what counts as now, and the past moments to learn from."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, time, timedelta
from itertools import accumulate

from xdmsql.operators.relational.time.spans import DAY, Span

MAX_EXAMPLES = 200_000  # that --predict makes, about
MAX_MOMENTS = 120
_FEWEST_MOMENTS = 4  # past `MAX_EXAMPLES`, individuals are drawn instead
_MOMENTS_A_SPAN = 3  # at most, since closer ones would mostly repeat each other's classes
_STRAY_SHARE = 0.015
_STRAY_GAP = 7 * DAY
_QUIET = (2 * DAY, 31 * DAY)  # the least and the most time without rows after which data counts as stopped

Day = tuple[datetime, datetime, int]  # its first and last time, and its count of rows


@dataclass(frozen=True)
class History:
    """The times between which there is data, without stray rows far from all others."""

    start: datetime
    end: datetime
    today: datetime  # by the clock or --until

    @classmethod
    def of(cls, days: Sequence[Day], today: datetime) -> "History":
        """Find the history from the days that have rows. Those after today are plans, unless there are no others."""
        past = [day for day in days if day[0] <= today] or days
        first, last = _strays(past[::-1]), len(past) - 1 - _strays(past)
        end = past[last][1]
        if end.time() == time.max:  # the end of a day without times
            end += timedelta.resolution
        return cls(past[first][0], end if past[0][0] > today else min(end, today), today)

    def now(self, horizon: timedelta | None) -> datetime:
        """Give today, or the history's end if that is plainly another time."""
        least, most = _QUIET
        is_going_on = timedelta() <= self.today - self.end <= max(least, min(horizon or most, most))
        return self.today if is_going_on else self.end


def past_moments(start: datetime, end: datetime, span: Span, individuals: int, *, has_past: bool) -> list[datetime]:
    """Choose recent moments from `start` on whose span is over by `end`, in order.

    Unless the start `has_past`, the first ones are left out, since they would see almost nothing.
    """
    last = span.before(end)
    if span.length >= DAY:
        last = datetime.combine(last.date(), time())
    if last < start:
        return []
    room = last - start - (timedelta() if has_past else min(span.length, (last - start) / 4))
    count = min(max(MAX_EXAMPLES // max(individuals, 1), _FEWEST_MOMENTS), MAX_MOMENTS)
    step = min(max(room / count, span.length / _MOMENTS_A_SPAN), span.length)
    unit = DAY if span.length >= DAY else timedelta(seconds=1)
    step = max(step // unit, 1) * unit
    return [last - number * step for number in reversed(range(min(count, room // step + 1)))]


def _strays(days: Sequence[Day]) -> int:
    """Count the days at the end that have few rows, and lie beyond a gap far wider than any before."""
    total = sum(count for *_, count in days)
    behind = [total - through for through in accumulate(count for *_, count in days)]
    few, widest = max(1, _STRAY_SHARE * total), timedelta()
    for number in range(len(days) - 1):
        gap = abs(days[number + 1][0] - days[number][0])
        if behind[number] <= few and widest and gap > max(3 * widest, _STRAY_GAP):
            return len(days) - 1 - number
        if few < behind[number] < total - few:
            widest = max(widest, gap)
    return 0

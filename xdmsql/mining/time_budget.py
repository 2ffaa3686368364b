"""The time that a heuristic learner may search, after which it gives its best model so far."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from math import inf
from time import monotonic


class TimeBudget:
    """Seconds from now. A search asks between its steps, so it overruns by the step that it is in."""

    def __init__(self, seconds: float = inf) -> None:
        self._seconds = seconds
        self._end = monotonic() + seconds
        self._has_stopped = False

    def stops(self) -> bool:
        """Tell whether a search that has more to do must end here."""
        is_over = monotonic() >= self._end
        self._has_stopped |= is_over
        return is_over

    @contextmanager
    def share(self, part: float) -> Iterator[None]:
        """Allow only a part of the time that is left, so that what follows gets the rest."""
        end, now = self._end, monotonic()
        self._end = now + (end - now) * part
        try:
            yield
        finally:
            self._end = end

    def note_stop(self, note: Callable[[str], None]) -> None:
        if self._has_stopped:
            note(
                f"Warning: the search was cut short to keep to its time budget of {self._seconds:g} s, so this is the "
                "best model so far. To search further, raise --time-budget."
            )

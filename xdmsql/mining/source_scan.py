"""How connections share the two scans of a source: one for its postings, and one for its groups' keys."""

from collections.abc import Sequence
from math import ceil

from xdmsql.compile.association import postings as steps
from xdmsql.compile.selection import Values
from xdmsql.errors import RunError
from xdmsql.postgres.runner import Runner
from xdmsql.steps import Sql, Step

_SORTING_KEYS, _HASHING_KEYS = 0.38, 0.75  # the time of the scan for the keys, over that for the postings


class SourceScan:
    """Deals out the work so that all end together. A table is read in ranges of pages, and its keys by workers."""

    def __init__(self, runner: Runner, lines: Values, rows: int, *, may_sort_keys: bool) -> None:
        self._runner, self._lines, self._rows = runner, lines, rows
        of_keys = _SORTING_KEYS if may_sort_keys else _HASHING_KEYS
        share = (1 + of_keys) / runner.parts_for(rows)
        # Ranges repay their tables only where they shorten the scan by as much as is worth two connections.
        self._share = share if share < 1 and runner.parts_for((1 - share) * rows / 2) > 1 else 1
        self._key_workers = ceil(of_keys / share) - 1
        self.sorts_keys = may_sort_keys and not self._key_workers and steps.passes_for(rows, integers=1) == 1

    def of_keys(self, step: Step) -> Step:
        # The planner cannot tell that the workers would hand few keys on.
        return self._runner.with_workers(step, self._key_workers).with_settings(parallel_tuple_cost="0").with_work(0)

    def postings(self, by: str, packed: Sequence[str], channels: int) -> list[Step]:
        """Make the steps for the postings, which are to start after those for the keys."""
        are_integers = "group_key" in self._lines.integers
        parts = self._parts(steps.passes_for(self._rows, integers=are_integers, texts=len(packed) - are_integers))
        moved = RunError("The source was rewritten while the run read it. Run it again.")
        reads = (steps.postings(part, by, packed, channels).refusing_with(moved) for part in parts)
        return [step.with_work(self._rows / len(parts)) for step in reads]

    def _parts(self, passes: int) -> list[Sql]:
        if self._share < 1 and (paged := self._lines.paged):
            for pages, file in self._runner.fetch(paged.page_count()):
                return paged.in_ranges(pages, file, min(self._share, 1 / passes))
        return steps.in_passes(self._lines.query, passes)

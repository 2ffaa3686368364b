"""Counting the values that a statement compares as numbers or dates, and that are none."""

from collections.abc import Iterator

from xdmsql.compile.xpath.incomparable import count_incomparable
from xdmsql.compile.xpath.node_set import Navigator
from xdmsql.errors import counted
from xdmsql.postgres.runner import Runner

_WANTED = {"number": "a number", "timestamptz": "an ISO date", "time": "a time of day"}


def incomparable_notes(runner: Runner, navigator: Navigator) -> Iterator[str]:
    """Takes one scan for each table with such a comparison, and none where the columns' types rule it out."""
    for step, compared in count_incomparable(navigator):
        (row,) = runner.fetch(step.kept())
        for one, count, example in zip(compared, *row, strict=True):
            if count:
                wanted = " or ".join(_WANTED[kind] for kind in one.readings)
                yield (
                    f"Warning: {counted(count, 'value')} of {one.name}, such as {example!r}, cannot be compared as "
                    f"{wanted}. Such a value passes only !=."
                )

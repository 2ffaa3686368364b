"""What a run says beside its results."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field

from xdmsql.compile.xpath.incomparable import count_incomparable
from xdmsql.compile.xpath.node_set import Navigator
from xdmsql.errors import counted
from xdmsql.language.statement import XmlElement
from xdmsql.postgres.runner import Runner
from xdmsql.schema.layout import Layout
from xdmsql.schema.live_marks import Mark

_WANTED = {"number": "a number", "timestamptz": "an ISO date", "time": "a time of day"}


@dataclass
class Remarks:
    notes: list[str] = field(default_factory=list)
    chosen_clauses: list[XmlElement] = field(default_factory=list)
    live_marks: list[Mark] = field(default_factory=list)  # of the attached tables that it read
    # These tell what the notes would be at a higher support.
    support_note: int | None = None  # a place in `notes`, as are the keys of `up_to`
    totals: list[int] = field(default_factory=list)  # the least and the greatest that the support is a share of
    up_to: dict[int, int] = field(default_factory=dict)

    def note(self, message: str, up_to: int | None = None) -> None:
        if up_to is not None:
            self.up_to[len(self.notes)] = up_to
        self.notes.append(message)

    def note_support(self, message: str, totals: Collection[int]) -> None:
        self.support_note, self.totals = len(self.notes), [min(totals, default=0), max(totals, default=0)]
        self.notes.append(message)


def incomparable_notes(runner: Runner, navigator: Navigator) -> Iterator[str]:
    """Warn of values that are compared as numbers or dates and are none. Typed columns need no scan for that."""
    for step, compared in count_incomparable(navigator):
        (row,) = runner.fetch(step.kept())
        for one, count, example in zip(compared, *row, strict=True):
            if count:
                wanted = " or ".join(_WANTED[kind] for kind in one.readings)
                yield (
                    f"Warning: {counted(count, 'value')} of {one.name}, such as {example!r}, cannot be compared as "
                    f"{wanted}. Such a value passes only !=."
                )


Results = tuple[Mapping[str, Layout], Remarks]  # the new items by name

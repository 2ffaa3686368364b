"""What a run says beside its results."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from xdmsql.language.statement import XmlElement
from xdmsql.schema.layout import Layout
from xdmsql.schema.live_marks import Mark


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


Results = tuple[Mapping[str, Layout], Remarks]  # the new items by name

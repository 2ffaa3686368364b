"""Which of a transition's statements must see attached tables at one moment, and running them so."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import TypeVar

from xdmsql.engine.binding.live_reads import LiveReads
from xdmsql.engine.sources.attaching import snapshots
from xdmsql.postgres.session import Session
from xdmsql.postgres.shared_snapshot import HiddenWorkTable, MomentRunner
from xdmsql.schema.layout import Attachment, Layout, TabularLayout
from xdmsql.schema.live_marks import Mark, take_marks
from xdmsql.schema.state import ItemVersion
from xdmsql.steps import Relation

T = TypeVar("T")


class Moments:
    """Statements that read the same live data share a held snapshot. Each of the others reads at its own moment."""

    def __init__(self, runner: MomentRunner, session: Session) -> None:
        self._runner = runner
        self._session = session
        self._waiting: list[tuple[str, list[ItemVersion]]] = []  # the sharing statements, with their live items
        self._marks: dict[Attachment, Mark] = {}  # of the shared moment, once it is fixed
        self._whole_copies: dict[ItemVersion, Layout] = {}
        self._spent_copies: list[Relation] = []

    def plan(self, statements: Iterable[tuple[str, Sequence[ItemVersion]]]) -> None:
        """Given each statement's text and inputs, find those that name several live items or share a table."""
        readers = [(text, live) for text, inputs in statements if (live := [item for item in inputs if item.live])]
        if len(readers) < 2:
            return
        marks = take_marks(self._session.main, _sources(item for _, items in readers for item in items))
        # A query that reads only through functions has no known tables, so the item itself counts too.
        footprints = [{*items, *(oid for one in _sources(items) for oid in marks[one].files)} for _, items in readers]
        shared = {part for part, count in Counter(part for one in footprints for part in one).items() if count > 1}
        self._waiting = [
            (text, items)
            for (text, items), footprint in zip(readers, footprints, strict=True)
            if footprint & shared or len(items) > 1
        ]

    def run(
        self, text: str, mentions: Sequence[ItemVersion], derive: Callable[[LiveReads], T], *, copies_first: bool
    ) -> T:
        """Run one statement. `copies_first` says that its operator itself copies all its sources at one moment."""
        live = [item for item in mentions if item.live]
        own = next((reader for reader in self._waiting if reader[0] == text), None)
        if not own and (len(live) < 2 or copies_first):
            return self._attempt(derive, LiveReads())
        if not self._marks:
            items = [*live, *(item for _, items in self._waiting for item in items)]
            self._marks = take_marks(self._session.main, _sources(items))
            if not self._runner.hold_moment():
                self._copy_whole(items)
        with self._runner.at_held_moment():
            result = self._at_shared_moment(live, derive)
        if own:
            self._waiting.remove(own)
        if not self._waiting:
            self._runner.release_moment()
            self._marks, self._whole_copies = {}, {}
        return result

    def _at_shared_moment(self, live: Sequence[ItemVersion], derive: Callable[[LiveReads], T]) -> T:
        """Read in place if no step joins live rows with a table that the run made, and else copy what is read."""
        records = len(self._runner.records)
        for must_copy in (False, True):
            with suppress(HiddenWorkTable):
                return self._attempt(derive, LiveReads(self._marks, self._whole_copies, must_copy))
            del self._runner.records[records:]
        self._copy_whole(live)  # an operator that reads an item's tables itself does not say which columns
        return self._attempt(derive, LiveReads(self._marks, self._whole_copies))

    def _attempt(self, derive: Callable[[LiveReads], T], reads: LiveReads) -> T:
        if self._spent_copies:
            self._runner.drop(*self._spent_copies)
        self._spent_copies = reads.own_copies
        return derive(reads)

    def _copy_whole(self, items: Iterable[ItemVersion]) -> None:
        wanted = {item: item.layout for item in items if item not in self._whole_copies}
        layouts = [(item.name, layout) for item, layout in wanted.items() if isinstance(layout, TabularLayout)]
        copies = snapshots(self._runner, self._session.main, layouts, lasting=False)
        self._whole_copies.update(zip(wanted, copies, strict=True))


def _sources(items: Iterable[ItemVersion]) -> list[Attachment]:
    layouts = (item.layout for item in items)
    return [source for layout in layouts if isinstance(layout, TabularLayout) for source in layout.attachments]

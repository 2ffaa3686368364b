"""The state of one XDM database: its items, their versions and how they were derived."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import date, datetime
from functools import cached_property
from typing import Any

from xdmsql.errors import InputError, did_you_mean, listed
from xdmsql.language.values import ItemName
from xdmsql.schema.graph_closure import in_dependency_order, reachable
from xdmsql.schema.layout import Layout, is_live, row_count
from xdmsql.schema.names import sql_name
from xdmsql.schema.sources import Source, source_tables
from xdmsql.steps import StepRecord


@dataclass(eq=False)
class Derivation:
    """The statement that made an item, and the versions that it read."""

    operator: str
    statement: str
    inputs: tuple[ItemName, ...]
    notes: tuple[str, ...] = ()
    seconds: float | None = None
    imported: bool = False  # a record from an export: it never ran here
    submitted: str | None = None  # the statement before its operator completed it, where it did
    id: int | None = None
    unsaved_steps: list[StepRecord] = field(default_factory=list, repr=False)
    demands: dict[str, Any] | None = None  # what its result can be filtered by, for a stricter statement
    release: str | None = None  # of the xdmsql that ran it; 0.1.0 recorded none
    live_marks: list[Any] | None = None  # what tells whether the attached tables that it read have changed since


@dataclass(frozen=True)
class Remote:
    """The other server that an item was copied from, and what was asked of it."""

    dsn: str  # without secrets
    tables: Sequence[str] = ()
    schema: str | None = None
    query: str | None = None
    keys: Sequence[str] = ()
    foreign_keys: Sequence[str] = ()


@dataclass(eq=False)
class ItemVersion:
    database: str
    name: str
    version: int
    date: date
    kind: str
    rows: int | None
    live: bool
    derivation: Derivation | None
    read_layout: Callable[[], Layout]
    id: int | None = None  # None until it is published
    views: dict[str, str] = field(default_factory=dict)  # by table; "" is the item's own
    remote: Remote | None = None
    checked: datetime | None = None  # when it was stored, or last found to be what a refresh gives
    recorded_sources: Sequence[Source] = ()  # of a load or an import; 0.1.0 recorded none

    @cached_property
    def layout(self) -> Layout:
        return self.read_layout()

    @property
    def sources(self) -> Sequence[Source]:
        """The files or tables that it was read from. A derived item has inputs instead."""
        return () if self.derivation else self.recorded_sources or source_tables(self.layout)

    @property
    def key(self) -> ItemName:
        return ItemName(self.name, self.version)


class Versions:
    """Some item versions, oldest first."""

    def __init__(self, items: Iterable[ItemVersion]) -> None:
        self._index(items)

    def every(self) -> list[ItemVersion]:
        return self._every

    def named(self, name: str) -> list[ItemVersion]:
        return self._by_name.get(name, [])

    def one(self, wanted: ItemName) -> ItemVersion | None:
        return self._by_key.get(wanted)

    def with_form(self, form: str) -> list[ItemVersion]:
        return [item for item in self._every if item.derivation and (item.derivation.demands or {}).get("form") == form]

    def add(self, item: ItemVersion) -> None:
        """Add a version after the other versions of its name."""
        self._every.append(item)
        self._by_name.setdefault(item.name, []).append(item)
        self._by_key[item.key] = self._by_key[ItemName(item.name)] = item

    def _index(self, items: Iterable[ItemVersion]) -> None:
        self._every: list[ItemVersion] = []
        self._by_name: dict[str, list[ItemVersion]] = {}
        self._by_key: dict[ItemName, ItemVersion] = {}
        for item in sorted(given := list(items), key=lambda item: item.version):
            self.add(item)
        self._every = given


@dataclass(eq=False)
class State:
    """What is published, and on top of it what the running transition has staged.

    `items`, `newest` and `versions` read the whole XDM database, and the others only what they are asked for.
    """

    database: str
    catalogue: str
    _published: Versions = field(default_factory=lambda: Versions(()))
    host: str | None = None
    schema: str | None = None  # of its views, once it has any
    is_empty: bool = True
    has_live: bool = False
    _staged: Versions = field(default_factory=lambda: Versions(()))

    @property
    def view_schema(self) -> str:
        return self.schema or sql_name(f"{self.catalogue}_{self.database}")

    @property
    def items(self) -> list[ItemVersion]:
        return self._inputs_first(self._published.every()) + self.staged

    @property
    def staged(self) -> list[ItemVersion]:
        return self._staged.every()

    def versions(self, name: str) -> list[ItemVersion]:
        return self._published.named(name) + self._staged.named(name)

    def newest(self) -> list[ItemVersion]:
        return [item for item in self._published.every() + self.staged if self.is_newest(item)]

    def is_newest(self, item: ItemVersion) -> bool:
        newest = self.find(ItemName(item.name))
        return not newest or newest.version <= item.version

    def find(self, wanted: ItemName) -> ItemVersion | None:
        return self._staged.one(wanted) or self._published.one(wanted)

    def published_views(self, name: str) -> dict[str, str]:
        newest = self._published.one(ItemName(name))
        return newest.views if newest else {}

    def with_form(self, form: str) -> list[ItemVersion]:
        """List the latest versions whose derivations' demands have this form, oldest first."""
        return self._published.with_form(form) + self._staged.with_form(form)

    def get(self, wanted: ItemName) -> ItemVersion:
        if item := self.find(wanted):
            return item
        if versions := self.versions(wanted.name):
            numbers = listed(item.version for item in versions)
            raise InputError(f"'{wanted.name}' has no version {wanted.version}. Its versions are {numbers}.")
        names = [item.name for item in self.newest()]
        known = f"It has {listed(names)}.{did_you_mean(wanted.name, names)}" if names else "It is empty: load one."
        raise InputError(f"There is no item '{wanted.name}' in the XDM database {self.database}. {known}")

    def stage(
        self, name: str, layout: Layout, day: date, derivation: Derivation | None = None, least_version: int = 1
    ) -> ItemVersion:
        newest = self.find(ItemName(name))
        version = max(least_version, newest.version + 1 if newest else 1)
        rows, live = row_count(layout), is_live(layout)
        item = ItemVersion(self.database, name, version, day, layout.kind, rows, live, derivation, lambda: layout)
        self._staged.add(item)
        self.is_empty, self.has_live = False, self.has_live or live
        return item

    def inputs(self, item: ItemVersion) -> list[ItemVersion]:
        """List those of an item's inputs that are here. An imported derivation's inputs may be absent."""
        found = (self.find(name) for name in (item.derivation.inputs if item.derivation else ()))
        return [source for source in found if source and source is not item]

    def as_seen_by(self, item: ItemVersion) -> "State":
        """Give the state in which each name stands for the version that an item was derived from."""
        inputs = self.inputs(item)
        return replace(self, _published=Versions(inputs), _staged=Versions(())) if inputs else self

    def with_ancestors(self, items: list[ItemVersion]) -> list[ItemVersion]:
        """List the items and all that they derive from, oldest first."""
        return self._closure(items, self.inputs)

    def with_descendants(self, items: list[ItemVersion]) -> list[ItemVersion]:
        """List the items and all that derives from them, oldest first."""
        readers: dict[ItemVersion, list[ItemVersion]] = {item: [] for item in self.items}
        for item in readers:
            for source in self.inputs(item):
                readers[source].append(item)
        return self._closure(items, readers.__getitem__)

    def may_derive_from(self, item: ItemVersion, inputs: Collection[ItemVersion]) -> bool:
        """Tell whether an item can be recorded as made of these inputs, without coming before itself."""
        return item not in inputs and item not in reachable(inputs, self._predecessors(self.items))

    def surplus(self, names: Collection[str], kept: int, *, cascade: bool = False) -> list[ItemVersion]:
        """List the versions of some names beyond their newest `kept`, but for those that what stays derives from.

        With `cascade`, what derives from them is listed too, and only those stay that the newest derive from.
        """
        old = [item for name in names for item in self.versions(name)[:-kept]]
        if cascade:
            spared = set(self.with_ancestors([item for name in names for item in self.versions(name)[-kept:]]))
            return self.with_descendants([item for item in old if item not in spared])
        items = self.items
        needed = set(self.with_ancestors(list(set(items).difference(old))))
        return [item for item in items if item not in needed]

    def _closure(
        self, items: list[ItemVersion], neighbours: Callable[[ItemVersion], list[ItemVersion]]
    ) -> list[ItemVersion]:
        found = set(items) | reachable(items, neighbours)
        published = sorted(found.difference(self.staged), key=lambda item: item.id or 0)
        return self._inputs_first(published) + [item for item in self.staged if item in found]

    def _inputs_first(self, items: list[ItemVersion]) -> list[ItemVersion]:
        """Keep the order, but where a refresh has confirmed an item from inputs that are younger than it."""
        present, earlier = set(items), self._predecessors(items)
        return in_dependency_order(items, lambda item: [one for one in earlier(item) if one in present])

    def _predecessors(self, items: Iterable[ItemVersion]) -> Callable[[ItemVersion], list[ItemVersion]]:
        """Give what must come before an item in an export: its inputs, and its previous version among the items."""
        previous, last = {}, dict[str, list[ItemVersion]]()
        for item in items:
            previous[item], last[item.name] = last.get(item.name, []), [item]
        return lambda item: [*previous.get(item, ()), *self.inputs(item)]

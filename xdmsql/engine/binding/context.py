"""Giving an operator its sources in the cheapest form that answers its paths."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import replace
from typing import TypeVar

from xdmsql.compile import cluster_copies, storing
from xdmsql.compile.contents import contents
from xdmsql.compile.live_copies import Use, copy_of_read
from xdmsql.compile.selection import Selection
from xdmsql.compile.shapes import Shape
from xdmsql.compile.xpath.flat_axes import FlatNavigator
from xdmsql.compile.xpath.node_set import Navigator, NeedsNodeTable
from xdmsql.compile.xpath.stored_axes import NodeTable, StoredNavigator
from xdmsql.engine.binding.live_reads import LiveReads
from xdmsql.engine.binding.model_spellings import spelled_like
from xdmsql.engine.binding.node_tables import node_table
from xdmsql.engine.binding.references import Bound, bind, items_of
from xdmsql.engine.binding.remarks import Remarks, incomparable_notes
from xdmsql.errors import InputError, listed, located
from xdmsql.language.statement import Clause, XmlElement
from xdmsql.language.xpath import AxisStep, Path, Root, XPath
from xdmsql.mining.eclat import DEFAULT_LIMIT
from xdmsql.operators.protocol import Selecting, WholeItem
from xdmsql.operators.statement_reading import recorded_statement
from xdmsql.postgres.connection import Connection
from xdmsql.postgres.runner import Runner
from xdmsql.postgres.snapshot import Access
from xdmsql.schema.attachments import as_compared, check_attachment, check_unenforced_key, estimated_rows
from xdmsql.schema.layout import Attachment, DocumentLayout, Layout, ReferenceLayout, Table, TabularLayout
from xdmsql.schema.names import view_name
from xdmsql.schema.state import ItemVersion
from xdmsql.steps import Sql

T = TypeVar("T")


class BoundContext:
    """The `Context` of one statement."""

    def __init__(
        self,
        bound: Bound,
        runner: Runner,
        connection: Connection,
        limit: int | None = None,
        reads: LiveReads | None = None,
    ) -> None:
        """Make a context. `reads` is given where the statement derives an item."""
        self.runner = runner
        self.given_limit = limit
        self.limit = limit or DEFAULT_LIMIT
        self.state = bound.state
        self.explained: Layout | None = None
        self.remarks = Remarks()
        self._bound = bound
        self._connection = connection
        self._reads = reads
        self._copies: Mapping[ItemVersion, Layout] = reads.whole_copies if reads else {}
        self._compared: dict[ItemVersion, TabularLayout] = {}
        self._checked_keys: set[tuple[str, str]] = set()  # items and their tables
        self._shredded: dict[tuple[str, ...], tuple[NodeTable, Shape | None]] = {}  # by the items' keys
        self._nodes: int | None = None  # of the node table that `select` is showing

    def note(self, message: str, *, up_to: int | None = None) -> None:
        self.remarks.note(message, up_to)

    def note_support(self, message: str, totals: Collection[int]) -> None:
        self.remarks.note_support(message, totals)

    def complete_statement(self, clause: XmlElement) -> None:
        self.remarks.chosen_clauses.append(clause)

    def aside(self, *, notes: bool) -> "BoundContext":
        other = BoundContext(self._bound, self.runner, self._connection, self.given_limit, self._reads)
        other._copies, other._checked_keys = self._copies, self._checked_keys
        other._shredded = self._shredded
        other.remarks.notes = self.remarks.notes if notes else []
        return other

    def items(self, source: Clause) -> list[ItemVersion]:
        return [self._bound.inputs[key] for key in items_of(source["select"].tree)]

    def derivation(self, source: Clause, keep: Callable[[Clause], bool]) -> Clause | None:
        item = self._bound.inputs[self._only_item(source)]
        if not item.derivation:
            return None
        bound = bind(recorded_statement(item).root.pruned(keep), self.state.as_seen_by(item), self.runner)
        beside = tuple(dict.fromkeys([*self._bound.beside_sources, *bound.beside_sources]))
        self._bound = replace(self._bound, inputs={**self._bound.inputs, **bound.inputs}, beside_sources=beside)
        return bound.root

    def whole_item(self, source: Clause) -> WholeItem:
        key = self._only_item(source)
        with located(source.place):
            layout = self._content(key)
        item, state = self._bound.inputs[key], self._bound.state
        # An item that is not published yet will get the views of the version before it, or else these names.
        known = state.published_views(item.name)
        views = {table: known.get(table) or view_name(item.name, table) for table in contents(layout)}
        return WholeItem(item.name, layout, {table: f"{state.view_schema}.{view}" for table, view in views.items()})

    def reading(self, source: Clause, tables: Collection[str]) -> AbstractContextManager[None]:
        key = self._only_item(source)
        layout = self._content(key)
        read = layout.tables if isinstance(layout, TabularLayout) else ()
        live = [t for t in read if isinstance(t.source, Attachment) and (t.name in tables or len(read) == 1)]
        access = [self._access(table, key) for table in live]
        self.runner.distribute_like(access)
        return self._reading(live, access)

    @staticmethod
    def _only_item(source: Clause) -> str:
        match source["select"].tree:
            case Root((key,)) | Path(Root((key,)), () | (AxisStep("child", _, ()),)):
                return key
        raise InputError('This operator reads one whole item: <SOURCE item="…"/>. Use SELECT-DATA first.', source.place)

    def estimated_rows(self, query: Sql) -> int:
        if (known := self.runner.rows_a_shard(query)) is not None:
            return known
        # The planner takes each element to hold a fixed share of all nodes, so its guess grows with their square.
        planned = estimated_rows(self._connection, query)
        return min(planned, self._nodes or planned)

    @contextmanager
    def select(self, source: Clause, build: Callable[[Selection], T]) -> Iterator[T]:
        with self._selected(source, lambda selection: (build(selection), selection.navigator)) as (built, navigator):
            yield built
            for note in incomparable_notes(self.runner, navigator):
                if note not in self.remarks.notes:
                    self.note(note)

    @contextmanager
    def _selected(self, source: Clause, build: Callable[[Selection], T]) -> Iterator[T]:
        path: XPath = source["select"]
        own = items_of(path.tree)
        keys = list(dict.fromkeys([*own, *self._bound.beside_sources]))
        label = listed(self._bound.inputs[key].name for key in keys)
        with located(source.place):
            layouts = {key: self._content(key) for key in keys}

        def built(navigator: Navigator, shape: Shape | None) -> T:
            return build(Selection(navigator, shape, own, label, path))

        only = layouts[keys[0]] if len(keys) == 1 and not self._bound.sees_item_elements else None
        flat = None
        if isinstance(only, TabularLayout):
            navigator = FlatNavigator(Shape(only))
            with suppress(NeedsNodeTable):
                selection = Selection(navigator, navigator.shape, own, label, path)
                flat = [build(selection)]
        if flat is None:
            table, shape = self._node_table(layouts)
            self._nodes = table.rows.rows
            try:
                yield built(StoredNavigator(table), shape)
            finally:
                self._nodes = None
            return
        assert isinstance(only, TabularLayout)
        read = [table for table in only.tables if table.name in navigator.columns_read]
        access = [self._access(table, keys[0]) for table in read if isinstance(table.source, Attachment)]
        must_copy = navigator.needs_identity or bool(self._reads and self._reads.must_copy)
        if access and (must_copy or not all(one.rereadable for one in access)):
            use = Use(keys[0], only, [(path, build)], navigator)
            shape = Shape(self._with_live_tables_copied(layouts, {keys[0]: use})[keys[0]])  # type: ignore[arg-type]
            yield built(FlatNavigator(shape), shape)
            return
        if any(one.on_citus for one in access):
            self.runner.distribute_like(access)
            with self._reading(read, access):
                copies = {table.name: self._cluster_copy(table, navigator, selection) for table in read}
            shape = Shape(replace(only, tables=tuple(copies.get(table.name, table) for table in only.tables)))
            yield built(FlatNavigator(shape), shape)
            return
        with self._reading(read, access):
            yield flat[0]

    def _node_table(self, layouts: Mapping[str, TabularLayout | DocumentLayout]) -> tuple[NodeTable, Shape | None]:
        """Make the node table of some items. Documents in columns are shredded only once for a statement."""
        if made := self._shredded.get(keys := tuple(layouts)):
            return made
        made = node_table(self.runner, self._bound, self._with_live_tables_copied(layouts))
        if any(isinstance(layout, TabularLayout) and layout.has_documents for layout in layouts.values()):
            self._shredded[keys] = made
        return made

    def copy_attached(self, selections: Sequence[Selecting]) -> None:
        """Copy the live inputs at one moment. Of an item that only these selections name, copy what they read."""
        inputs = self._bound.inputs
        layouts = {key: self._content(key) for key, item in inputs.items() if item.live and item not in self._copies}
        uses = {key: use for key in layouts if (use := self._use_of(key, selections))}
        copies = self._with_live_tables_copied(layouts, uses)
        self._copies = {**self._copies, **{inputs[key]: copy for key, copy in copies.items()}}

    def _use_of(self, key: str, selections: Sequence[Selecting]) -> Use | None:
        """Find what some selections read of an item, or give None if it may be read in another way too."""
        bound, layout = self._bound, self._content(key)
        own = [(source["select"], build) for source, build in selections if items_of(source["select"].tree) == (key,)]
        is_named_elsewhere = len(own) < bound.mentions.count(bound.inputs[key])
        if is_named_elsewhere or bound.beside_sources or bound.sees_item_elements:
            return None
        assert isinstance(layout, TabularLayout)
        navigator = FlatNavigator(Shape(layout))
        try:
            for path, build in own:
                build(Selection(navigator, navigator.shape, (key,), bound.inputs[key].name, path))
        except NeedsNodeTable:
            return None
        return Use(key, layout, own, navigator)

    def _cluster_copy(self, table: Table, use: FlatNavigator, selection: Selection) -> Table:
        copy = self.runner.run(cluster_copies.source_copy(table, use, selection.units))
        return cluster_copies.replaced(table, self.runner.work_schema, copy)

    def _content(self, key: str) -> TabularLayout | DocumentLayout:
        item = self._bound.inputs[key]
        if self._reads and item in self._reads.whole_copies and isinstance(item.layout, TabularLayout):
            self._reads.mark(self._connection, item.layout.tables)
        if isinstance(layout := self._copies.get(item) or item.layout, ReferenceLayout):
            raise InputError(f"'{item.name}' is only a reference, without content. Load or attach it again.")
        is_whole = item not in self._copies or bool(self._reads and item in self._reads.whole_copies)
        if not (is_whole and isinstance(layout, TabularLayout)):
            return layout
        if item not in self._compared:
            compared = as_compared(self._connection, layout, item.name)
            self._compared[item] = spelled_like(compared, self._bound.inputs.values(), self.runner)
        return self._compared[item]

    def _access(self, table: Table, key: str) -> Access:
        name = self._bound.inputs[key].name
        access = check_attachment(self._connection, table, name)
        self.runner.expect(access.rows)
        if table.unenforced_key and (key, table.name) not in self._checked_keys:
            check_unenforced_key(self._connection, table, name)
            self._checked_keys.add((key, table.name))
        return access

    def _reading(self, tables: Sequence[Table], access: Sequence[Access]) -> AbstractContextManager[None]:
        if self._reads:
            self._reads.mark(self._connection, tables)
        return self.runner.reading(access) if access else nullcontext()

    def _with_live_tables_copied(
        self, layouts: Mapping[str, TabularLayout | DocumentLayout], uses: Mapping[str, Use] | None = None
    ) -> dict[str, TabularLayout | DocumentLayout]:
        """Copy the live tables at one moment. Of an item in `uses`, copy only what its queries read."""
        uses = uses or {}
        live = [
            (key, table)
            for key, layout in layouts.items()
            if isinstance(layout, TabularLayout)
            for table in layout.tables
            if isinstance(table.source, Attachment)
            and (key not in uses or table.name in uses[key].navigator.columns_read)
        ]
        copies = {}
        access = [self._access(table, key) for key, table in live]
        # A step that reads a view runs under the user's time zone and search path, where a path may mean otherwise.
        may_filter = all(one.rereadable and not one.on_citus for one in access)
        with self._reading([table for _, table in live], access):
            for key, table in live:
                use = uses.get(key)
                step = copy_of_read(table, use, may_filter=may_filter) if use else storing.copy_rows(table)
                copies[key, table.name] = storing.copied(table, rows := self.runner.run(step))
                if self._reads:
                    self._reads.own_copies.append(rows)
        return {
            key: replace(layout, tables=tuple(copies.get((key, table.name), table) for table in layout.tables))
            if isinstance(layout, TabularLayout)
            else layout
            for key, layout in layouts.items()
        }

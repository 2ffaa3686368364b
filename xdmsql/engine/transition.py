"""A change of one XDM database's state, which happens whole or not at all."""

import time
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date
from functools import partial

from xdmsql.compile import storing
from xdmsql.compile.contents import view_definitions
from xdmsql.engine.binding.context import BoundContext
from xdmsql.engine.binding.earlier_results import Request
from xdmsql.engine.binding.live_reads import LiveReads
from xdmsql.engine.binding.references import Bound, bind
from xdmsql.engine.binding.remarks import Results
from xdmsql.engine.shared_snapshots import Moments
from xdmsql.engine.sources.importing import Imported
from xdmsql.errors import InputError, RunError, located
from xdmsql.language.statement import Clause, Statement
from xdmsql.language.values import ItemName
from xdmsql.operators.clock_note import reads_clock
from xdmsql.operators.protocol import Operator, operator_named
from xdmsql.operators.statement_reading import completed
from xdmsql.operators.time_zones import in_zone, session_zone
from xdmsql.postgres.runner import Runner
from xdmsql.postgres.step_cache import KeepingRunner
from xdmsql.postgres.step_cache_register import release
from xdmsql.schema.catalogue import Catalogue
from xdmsql.schema.layout import (
    DocumentLayout,
    Layout,
    ReferenceLayout,
    Table,
    TabularLayout,
    is_live,
    lost_plain_types,
    row_count,
)
from xdmsql.schema.publishing import Publisher
from xdmsql.schema.sources import Source
from xdmsql.schema.state import Derivation, ItemVersion, Remote, State


@dataclass(frozen=True)
class Options:
    force: bool = False  # also do what is up to date
    day: date | None = None
    limit: int | None = None


@dataclass(frozen=True)
class Outcome:
    item: ItemVersion
    is_new: bool
    notes: Sequence[str] = ()


class Transition:
    """Stages new items on top of the state. No one else sees them until `commit`."""

    def __init__(self, catalogue: Catalogue, state: State, runner: KeepingRunner, options: Options) -> None:
        self.state = state
        self.runner = runner
        self.forces = options.force
        self._catalogue = catalogue
        self._options = options
        self._outcomes: list[Outcome] = []
        self._checked: list[ItemVersion] = []
        self._moments = Moments(runner, catalogue.session)
        self._imported_as: dict[ItemName, ItemName] = {}

    def bind(self, statement: Statement) -> Bound:
        return self._bound(statement.root)

    def fix_moment(self, statements: Sequence[Statement]) -> None:
        """Plan several statements, so that those which read the same attached data see it at one moment."""
        if len(statements) > 1 and self.state.has_live:
            self._moments.plan((statement.xml, self._known_inputs(statement)) for statement in statements)

    def derive(self, statement: Statement, *, without: Collection[str] = (), unless_same: bool = False) -> None:
        """Run a statement, unless it is up to date, and stage its outputs other than those in `without`.

        With `unless_same`, an output that is the same as its newest version only gives that the new derivation.
        """
        planned_as, bound = statement.xml, self.bind(statement)
        zoned = in_zone(statement, bound.root, bound.inputs.values(), session_zone(self._catalogue.session.main))
        if zoned is not statement:
            statement, bound = zoned, self.bind(zoned)
        inputs = tuple(item.key for item in bound.inputs.values())
        existing = [self.state.find(ItemName(name)) for name in statement.outputs if name not in without]
        reads_live = any(item.live for item in bound.inputs.values())
        may_skip = not (self._options.force or reads_live)
        if may_skip and existing and all(_was_derived(item, statement, inputs) for item in existing):
            self._outcomes += (Outcome(i, False, i.derivation.notes) for i in existing if i and i.derivation)
            return
        self.runner.records = []  # a statement that was refused may have left some
        started, operator = time.perf_counter(), operator_named(statement.operator)
        imported = [item for item in existing if item and _was_imported(item, statement)]
        may_reuse = may_skip and not imported  # a check must count for itself
        with located(statement.root.place), self.runner.keeping(self._catalogue.schema if may_reuse else None):
            demands = operator.demands(bound.root) if operator.demands and not reads_live else None
            request = demands and Request(statement, demands, inputs, self._options.limit)
            mine = partial(self._mined, operator, bound)
            layouts, remarks = (request and may_reuse and self._filtered(request)) or self._moments.run(
                planned_as, bound.mentions, mine, copies_first=bool(operator.rereads)
            )
        derivation = Derivation(statement.operator, statement.xml, inputs, tuple(remarks.notes), release=release())
        if remarks.chosen_clauses:
            derivation.submitted, derivation.statement = statement.xml, completed(statement, remarks.chosen_clauses).xml
        derivation.demands = request.record(remarks) if request else None
        derivation.live_marks = [mark.record() for mark in remarks.live_marks]
        derivation.seconds = time.perf_counter() - started
        derivation.unsaved_steps, self.runner.records = self.runner.records, []
        checked = [self._verdict(item, layouts[item.name]) for item in imported]
        for name, layout in layouts.items():
            if name in without:
                continue
            newest = self.state.find(ItemName(str(name))) if unless_same and not imported else None
            if newest and self._is_confirmed(newest, layout, list(bound.inputs.values())):
                newest.derivation = derivation
                self._record_check(newest, remarks.notes)
            else:
                self._stage(str(name), layout, [*remarks.notes, *checked], derivation)

    def store(
        self,
        name: str,
        layout: Layout,
        notes: Sequence[str],
        remote: Remote | None = None,
        sources: Sequence[Source] = (),
    ) -> None:
        """Stage what was loaded, attached or copied from a `remote` server, unless the newest version is the same."""
        newest = self.state.find(ItemName(name))
        is_source = newest and not newest.derivation and not lost_plain_types(newest.layout, layout)
        if not (newest and is_source and bool(newest.remote) == bool(remote) and self._is_up_to_date(newest, layout)):
            item = self._stage(name, layout, notes)
            item.remote, item.recorded_sources = remote, sources
        elif remote:
            newest.remote = remote
            self._record_check(newest, notes)
        else:
            self._outcomes.append(Outcome(newest, False, notes))

    def copy(self, name: str, remote: Remote) -> None:
        """`store` what another server has now."""
        from xdmsql.engine.sources import copying

        notes: list[str] = []
        layout, recorded = copying.copy(self.runner, name, remote, notes)
        self.store(name, layout, notes, recorded)

    def store_imported(self, imported: Imported) -> None:
        """Stage an imported item under its own version if that is free. If not, later derivations follow it."""
        derivation = imported.derivation
        if derivation:
            derivation.inputs = tuple(self._imported_as.get(name, name) for name in derivation.inputs)
        versions = self.state.versions(imported.name)
        taken = imported.version and versions and imported.version <= versions[-1].version
        candidates = sorted(versions, key=lambda item: item.version != imported.version) if taken else versions[-1:]
        if imported.version and not taken:
            # A reference must not hide the data that is here under its name.
            candidates = [item for item in candidates if _stands_for(item, imported) and item not in self.state.staged]
        same = next((item for item in candidates if self._holds(item, imported)), None)
        if same:
            note = f"The document has only a reference to '{imported.name}', so {same.key} stays and stands for it."
            self._outcomes.append(Outcome(same, False, [note] if _stands_for(same, imported) else ()))
        item = same or self._stage(imported.name, imported.layout, imported.notes, derivation, imported)
        self._imported_as[ItemName(imported.name, imported.version)] = item.key

    def commit(self) -> list[Outcome]:
        published = {}
        if self.state.staged or self._checked:
            self._catalogue.create()
            published = Publisher(self._catalogue, view_definitions).publish(self.state, self._checked)
        return [replace(outcome, item=published.get(outcome.item, outcome.item)) for outcome in self._outcomes]

    def _bound(self, clause: Clause) -> Bound:
        # Looking up names is no step of the derivation, so it has a runner of its own.
        runner = Runner(self._catalogue.session, self._catalogue.work_schema, shows_attached=False)
        return bind(clause, self.state, runner)

    def _known_inputs(self, statement: Statement) -> list[ItemVersion]:
        inputs: list[ItemVersion] = []
        for clause in (clause for clause in statement.root.walk() if clause.values):
            with suppress(InputError):  # it may name what an earlier statement is yet to make
                inputs += self._bound(replace(clause, children=())).mentions
        return inputs

    def _mined(self, operator: Operator, bound: Bound, reads: LiveReads) -> Results:
        self.runner.expect(max((item.rows or 0 for item in bound.inputs.values()), default=0))
        context = BoundContext(bound, self.runner, self._catalogue.session.main, self._options.limit, reads)
        if operator.rereads:
            context.copy_attached(operator.rereads(bound.root))
        layouts = operator.derive(bound.root, context)
        context.remarks.live_marks = list(reads.marks.values())
        return layouts, context.remarks

    def _filtered(self, request: Request) -> Results | None:
        if not (earlier := request.best_of(self.state.with_form(request.form))):
            return None
        try:
            return request.filtered_from(earlier, self.runner)
        except RunError:
            now = self._catalogue.state(self.state.database).find(earlier.key)
            if earlier.id is None or (now and now.id == earlier.id):
                raise
            return None  # another client has dropped it, which this statement need not mind

    def _stage(
        self,
        name: str,
        layout: Layout,
        notes: Sequence[str],
        derivation: Derivation | None = None,
        imported: Imported | None = None,
    ) -> ItemVersion:
        day = (imported and imported.date) or self._options.day or date.today()
        item = self.state.stage(name, layout, day, derivation, (imported and imported.version) or 1)
        item.recorded_sources = imported.sources if imported else ()
        self._outcomes.append(Outcome(item, True, notes))
        return item

    def _is_confirmed(self, item: ItemVersion, new: Layout, inputs: Sequence[ItemVersion]) -> bool:
        """Tell whether a published version can stand for a new result of these inputs."""
        return item.id is not None and self.state.may_derive_from(item, inputs) and self._is_up_to_date(item, new)

    def _record_check(self, item: ItemVersion, notes: Sequence[str]) -> None:
        self._checked.append(item)
        self._outcomes.append(Outcome(item, False, notes))

    def _holds(self, item: ItemVersion, imported: Imported) -> bool:
        if isinstance(imported.layout, ReferenceLayout):
            return True  # a reference must not hide an item that has content
        own, other = (d and (d.statement, self._identities(d, item)) for d in (item.derivation, imported.derivation))
        return own == other and self._is_up_to_date(item, imported.layout)

    def _identities(self, derivation: Derivation, item: ItemVersion) -> list[ItemName]:
        """Name a derivation's inputs. One that the item knows only as a reference matches any version."""
        references = {one.name for one in self.state.inputs(item) if isinstance(one.layout, ReferenceLayout)}
        return [ItemName(one.name) if one.name in references else one for one in derivation.inputs]

    def _verdict(self, imported: ItemVersion, new: Layout) -> str:
        if self._is_same(imported, new):
            return f"The result is the same as the imported {imported.key}."
        # A relational model's XML names the views that it reads, and those go by the catalogue.
        shown = [one.tables for one in (imported.layout, new) if isinstance(one, DocumentLayout) and one.tables]
        if len(shown) == 2 and self._same_tables(*shown):
            return f"The result has the same rows as the imported {imported.key}, in XML that differs."
        return f"The result differs from the imported {imported.key}."

    def _is_up_to_date(self, item: ItemVersion, new: Layout) -> bool:
        return not self._options.force and self._is_same(item, new)

    def _is_same(self, item: ItemVersion, new: Layout) -> bool:
        if (item.kind, item.rows, item.live) != (new.kind, row_count(new), is_live(new)):
            return False
        old = item.layout
        if isinstance(old, DocumentLayout) and isinstance(new, DocumentLayout):
            return old.summary == new.summary and bool(self.runner.fetch(storing.same_nodes(old, new))[0][0])
        if isinstance(old, TabularLayout) and isinstance(new, TabularLayout):
            is_alike = (old.element_names, old.task) == (new.element_names, new.task)
            return is_alike and self._same_tables(old.tables, new.tables, live=item.live)
        return False

    def _same_tables(self, old: Sequence[Table], new: Sequence[Table], *, live: bool = False) -> bool:
        if [*map(_form, old)] != [*map(_form, new)]:
            return False
        return live or all(self.runner.fetch(step)[0][0] for step in map(storing.same_rows, old, new))


def _was_derived(item: ItemVersion | None, statement: Statement, inputs: tuple[ItemName, ...]) -> bool:
    derivation = item.derivation if item else None
    if derivation is None or derivation.imported or derivation.release != release() or reads_clock(derivation):
        return False
    return statement.xml in (derivation.statement, derivation.submitted) and derivation.inputs == inputs


def _stands_for(item: ItemVersion, imported: Imported) -> bool:
    """Tell whether an item has content where the imported one is only a reference."""
    return isinstance(imported.layout, ReferenceLayout) and not isinstance(item.layout, ReferenceLayout)


def _was_imported(item: ItemVersion, statement: Statement) -> bool:
    """Tell whether an item was imported with its content, as a result of this statement."""
    derivation = item.derivation
    has_content = not isinstance(item.layout, ReferenceLayout)
    return bool(derivation and derivation.imported and has_content and derivation.statement == statement.xml)


def _form(table: Table) -> tuple[object, ...]:
    columns = [(column.name, column.type, column.any_scale, column.document) for column in table.columns]
    return table.name, columns, table.primary_key, table.foreign_keys, getattr(table.source, "rows", table.source)

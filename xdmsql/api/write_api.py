"""Storing, deriving and dropping items."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields
from datetime import date as Date
from functools import partial
from typing import TYPE_CHECKING, Any

from xdmsql.api.declared_methods import takes
from xdmsql.api.item import Item
from xdmsql.api.open_catalogue import OpenCatalogue
from xdmsql.compile.contents import view_definitions
from xdmsql.errors import IncompleteRefreshError, InputError, listed
from xdmsql.language.options import Texts
from xdmsql.language.values import ItemName, parse_date
from xdmsql.operators.commands import LoadOptions
from xdmsql.schema.directory import Directory
from xdmsql.schema.layout import REFERENCE, Attachment, TabularLayout
from xdmsql.schema.state import ItemVersion, Remote, State

if TYPE_CHECKING:
    from xdmsql.engine.documents import Address, Document
    from xdmsql.engine.freshness import Status
    from xdmsql.engine.transition import Options, Transition
    from xdmsql.language.statement import Statement

Variables = Mapping[str, object]

_COPY_OPTIONS = {"source", "from_", "schema", "query", "name", "keys", "foreign_keys", "force", "date"}


class WriteApi(OpenCatalogue):
    def apply(
        self,
        document: Document,
        *,
        variables: Variables | None = None,
        attach: bool = False,
        force: bool = False,
        date: Date | str | None = None,
        limit: int | None = None,
    ) -> list[Item]:
        """Run a transition, or load an <XDM> document: a path, XML text or a statement.

        `attach` lets an <XDM> document attach tables that the XDM database has not attached yet.

        >>> db.load("examples/orders.xml")
        >>> db.apply("examples/shop-itemsets.xml", variables={"shop": "north", "support": "50%"})
        """
        from xdmsql.engine.documents import address_of, read_document, statements_of
        from xdmsql.engine.sources import attaching
        from xdmsql.engine.sources.importing import import_items
        from xdmsql.language.statement import Statement, tag_of

        options = checked_options(force, date, limit)
        if isinstance(document, Statement):
            state = self._directory.own(*_named_in([document]))
            return self._change(state, options, lambda transition: transition.derive(document))
        with read_document(document) as tree:
            address, is_export = address_of(tree), tag_of(tree.root) == "XDM"
            statements = [] if is_export else statements_of(tree, _texts(variables))
            state = self._state_at(address, *_named_in(statements))
            if len(statements) > 1:
                # By the time a later one's path looks for items, another client may have replaced and dropped them.
                _ = state.items

            def may_attach(name: str, source: Attachment) -> bool:
                here = state.find(ItemName(name))
                is_free = not here or here.kind == REFERENCE or here in state.staged
                is_same = here and isinstance(here.layout, TabularLayout) and source in here.layout.attachments
                return attach or bool(is_same) or (is_free and attaching.is_attached(state, source))

            def change(transition: Transition) -> None:
                for imported in import_items(transition.runner, tree, may_attach) if is_export else ():
                    transition.store_imported(imported)
                transition.fix_moment(statements)
                for statement in statements:
                    transition.derive(statement)

            return self._change(state, options, change)

    @takes(LoadOptions)
    def load(self, options: LoadOptions) -> Item:
        """Store files, a folder, a data frame, or tables `from_` another server as one item.

        >>> db.load("examples/loans.csv", name="coded", types={"loan_id": "String"})
        >>> db.load(["examples/member.csv", "examples/visit.csv"], name="club")
        """
        if options.from_ is not None:
            return self._copy(options)
        if options.schema or options.query:
            raise InputError("--schema and --query go with --from DSN. For tables of this server, use attach.")
        return self._load(self._directory, options)

    def attach(
        self,
        *tables: str,
        schema: str | None = None,
        query: str | None = None,
        name: str | None = None,
        keys: Texts = (),
        foreign_keys: Texts = (),
        snapshot: bool = False,
        force: bool = False,
        date: Date | str | None = None,
    ) -> Item:
        """Make tables, views or a query an item. Only `snapshot` copies them.

        `keys` and `foreign_keys` are as on `load`. Without foreign keys, those that nobody declared are looked for.

        >>> db.attach(query="SELECT n, n % 2 AS odd FROM generate_series(1, 9) n", name="numbers")
        """
        from xdmsql.engine.sources import attaching

        connection = self._catalogue.session.main
        notes: list[str] = []
        name, layout = attaching.inspect(connection, tables, schema, query, name, notes)

        def change(transition: Transition) -> None:
            given = _flattened(keys), _flattened(foreign_keys)
            keyed = attaching.with_all_keys(transition.runner, connection, name, layout, *given, notes)
            copy = partial(attaching.snapshots, transition.runner, connection, lasting=True)
            transition.store(name, copy([(name, keyed)])[0] if snapshot else keyed, notes)

        return self._change(self._directory.own(ItemName(name)), checked_options(force, date), change)[0]

    def explain(self, document: Document, *, variables: Variables | None = None) -> str:
        """Return the SQL that a transition would start with. For what has run, see `Item.steps`.

        >>> print(db.explain(db.statement("itemsets", sales, group="invoice", item="product", count=2)))
        """
        from xdmsql.engine.documents import address_of, read_document, statements_of
        from xdmsql.engine.transition import Options, Transition

        class FirstStep(Exception): ...

        def stop(name: str, text: str) -> None:
            raise FirstStep(f"-- {name}\n{text}")

        with read_document(document) as tree:
            state, statements = self._state_at(address_of(tree)), statements_of(tree, _texts(variables))
        try:
            with self._runner(stop) as runner:
                Transition(self._catalogue, state, runner, Options(force=True)).derive(statements[0])
        except FirstStep as step:
            return str(step)
        return ""

    def status(self) -> list[Status]:
        """Say of each item whether it is up to date, and if not, why.

        >>> [(one.name, one.status) for one in db.status()]
        """
        from xdmsql.engine.freshness import Freshness
        from xdmsql.engine.transition import Options, Transition

        with self._runner() as runner:
            return Freshness(Transition(self._catalogue, self._directory.current(), runner, Options())).statuses()

    def refresh(
        self,
        name: str | Item | None = None,
        *,
        only: bool = False,
        keep_versions: int | None = None,
        force: bool = False,
        date: Date | str | None = None,
        limit: int | None = None,
    ) -> list[Item]:
        """Derive again what is out of date: one item after its inputs, that item `only`, or everything.

        A result that is the same as before gets no new version. `keep_versions` drops the older versions of what is
        refreshed, unless something that stays derives from them.
        If some items cannot be refreshed, the others are published, and then `IncompleteRefreshError` is raised.

        >>> db.refresh(rules)
        """
        from xdmsql.engine.freshness import Freshness

        if only and not name:
            raise InputError("--only needs the ITEM to refresh.")
        directory, (wanted,) = self._place_of(name)
        state, target = directory.locate_input(wanted) if wanted else (directory.current(), None)
        _check_kept(keep_versions)
        if target and not ((newest := state.get(ItemName(target.name))).derivation or newest.remote):
            raise InputError(
                f"'{target.name}' is not derived, so there is nothing to refresh. Load or attach it again."
            )
        skipped: dict[str, str] = {}

        def change(transition: Transition) -> None:
            skipped.update(Freshness(transition).refresh(target, only=only))

        items = self._change(state, checked_options(force, date, limit), change)
        if keep_versions and items:
            names = {item.name for item in items}
            gone = self._removed(state.database, lambda current: current.surplus(names, keep_versions))
            for item in items:
                item.dropped = [str(old.key) for old in gone if old.name == item.name]
        if skipped:
            lines = [f"'{name}' cannot be refreshed: {reason.rstrip('.')}." for name, reason in skipped.items()]
            advice = "Nothing else was skipped. Give each what it lacks, drop it, or name the ITEM to refresh."
            raise IncompleteRefreshError("\n".join([*lines, advice]), skipped, items)
        return items

    def drop(self, name: str | Item, *, cascade: bool = False, keep_versions: int | None = None) -> list[str]:
        """Remove all versions of a name, or the one version that `name@3` or an `Item` is. Returns what was removed.

        `keep_versions` spares the newest versions, and without `cascade` also those that other items derive from.

        >>> db.drop(db.load("examples/sales.csv", name="spare"))
        ['spare@1']
        """
        _check_kept(keep_versions)
        directory, (text,) = self._place_of(name)
        wanted = ItemName.parse(text)
        if keep_versions and wanted.version and not isinstance(name, Item):
            raise InputError(f"--keep-versions goes with a name alone. Write {wanted.name} for {wanted}.")

        def doomed(state: State) -> list[ItemVersion]:
            if keep_versions:
                return state.surplus([state.get(wanted).name], keep_versions, cascade=cascade)
            named = [state.get(wanted)] if wanted.version else state.versions(state.get(wanted).name)
            with_readers = state.with_descendants(named)
            if not cascade and (readers := [item.key for item in with_readers if item not in named]):
                raise InputError(f"'{wanted}' is an input of {listed(readers)}. Drop those first, or pass --cascade.")
            return with_readers

        state, _ = directory.locate(text, writing=True)
        return [str(item.key) for item in self._removed(state.database, doomed)]

    def _removed(self, database: str, choose: Callable[[State], list[ItemVersion]]) -> list[ItemVersion]:
        from xdmsql.schema.publishing import Publisher

        return Publisher(self._catalogue, view_definitions).remove(database, choose)

    def _copy(self, options: LoadOptions) -> Item:
        from xdmsql.engine.sources.copying import item_name

        if stray := sorted(options.given.keys() - _COPY_OPTIONS):
            typed = LoadOptions.declared[stray[0]].spelling(stray[0])
            raise InputError(f"{typed} is for reading files, and does not go with --from. Leave it out.")
        tables, keys, foreign_keys = map(_flattened, (options.source or [], options.keys, options.foreign_keys))
        remote = Remote(options.from_ or "", list(map(str, tables)), options.schema, options.query, keys, foreign_keys)
        name, run = item_name(remote, options.name), checked_options(options.force, options.date)
        return self._change(self._directory.own(ItemName(name)), run, lambda change: change.copy(name, remote))[0]

    def _load(self, directory: Directory, options: LoadOptions, *, for_command: bool = False) -> Item:
        from xdmsql.engine.documents import as_file
        from xdmsql.engine.sources import loading
        from xdmsql.readers.frames import is_frame
        from xdmsql.readers.sheet import SheetOptions

        sources = [one if is_frame(one) else as_file(one) for one in _flattened(options.given.get("source", []))]
        reading = {field.name: getattr(options, field.name) for field in fields(SheetOptions)}
        reading["types"] = _declared_types(options.types)
        load = loading.Load(
            sources,
            options.name,
            SheetOptions(**reading),
            options.keys,
            options.foreign_keys,
            options.exclude,
            for_command=for_command,
        )
        if export := load.xdm_document():
            if not (items := self.apply(export, force=options.force, date=options.date)):
                raise InputError(f"{export.label} is an XDM document without items, so there is nothing to load.")
            return items[-1]

        def change(transition: Transition) -> None:
            transition.store(load.name, load.store(transition.runner), load.notes, sources=load.sources())

        return self._change(directory.own(ItemName(load.name)), checked_options(options.force, options.date), change)[0]

    def _state_at(self, address: Address, *wanted: ItemName) -> State:
        state = self._catalogue.state(address.database, *wanted) if address.database else self._directory.own(*wanted)
        state.host = address.host or state.host
        return state

    def _change(self, state: State, options: Options, change: Callable[[Transition], None]) -> list[Item]:
        from xdmsql.engine.transition import Transition

        self._catalogue.check_writable()
        with self._runner() as runner:
            transition = Transition(self._catalogue, state, runner, options)
            change(transition)
            outcomes = transition.commit()
        return [Item(self._catalogue, state, one.item, one.is_new, one.notes) for one in outcomes]


def check(document: Document, *, variables: Variables | None = None) -> list[Statement]:
    """Validate a transition against its operators' grammars. An <XDM> document is only checked to be well-formed.

    >>> xdmsql.check("examples/shop-itemsets.xml", variables={"shop": "north", "support": "50%"})
    """
    from xdmsql.engine.documents import address_of, read_document, statements_of
    from xdmsql.language.statement import tag_of

    with read_document(document) as tree:
        address_of(tree)
        if tag_of(tree.root) != "XDM":
            return statements_of(tree, _texts(variables))
        tree.skip_rest()
        return []


def checked_options(force: bool, date: Date | str | None, limit: int | str | None = None) -> Options:
    """Check the options of a run, which may come as the texts of a command line."""
    from xdmsql.engine.transition import Options

    if isinstance(limit, str) and re.fullmatch("[0-9]{1,16}", limit):
        limit = int(limit)
    if isinstance(limit, str) or (limit is not None and not 1 <= limit <= 10**15):
        raise InputError(f"The limit must be a whole number from 1 up, and not {limit}.")
    return Options(force, parse_date(date) if isinstance(date, str) else date, limit)


def _check_kept(versions: int | None) -> None:
    if versions is not None and versions < 1:
        raise InputError(f"--keep-versions is at least 1, and not {versions}. To remove them all, use drop without it.")


def _named_in(statements: Sequence[Statement]) -> list[ItemName]:
    """List the items that statements read or make, which are then looked up in one query."""
    values = (value for statement in statements for clause in statement.root.walk() for value in clause.values.values())
    outputs = (ItemName(name) for statement in statements for name in statement.outputs)
    return [*(value for value in values if isinstance(value, ItemName)), *outputs]


def _texts(variables: Variables | None) -> dict[str, str]:
    return {name: str(value) for name, value in (variables or {}).items()}


def _flattened(sources: Any) -> list[Any]:
    return [one for part in sources for one in _flattened(part)] if isinstance(sources, list | tuple) else [sources]


def _declared_types(given: Mapping[str, str] | Texts) -> dict[str, str]:
    if isinstance(given, Mapping):
        return dict(given)
    if malformed := [text for text in _flattened(given) if "=" not in text]:
        raise InputError(f"--type {malformed[0]}: write it as COLUMN=TYPE.")
    return dict(text.rsplit("=", 1) for text in _flattened(given))

"""The item versions of one XDM database, read when they are asked for, so that a run costs the same among many."""

import json
from collections.abc import Callable, Iterable, Sequence
from datetime import UTC
from functools import partial
from typing import Any

from xdmsql.errors import RunError
from xdmsql.language.values import NO_CHARACTER, ItemName
from xdmsql.postgres.batch import Rows
from xdmsql.schema.layout import Layout, from_json
from xdmsql.schema.sources import sources_from_json
from xdmsql.schema.state import Derivation, ItemVersion, Remote, Versions
from xdmsql.steps import Sql, identifier, joined, sql

_SMALL_LAYOUT = 2000  # bytes as stored. A larger one is read only when it is needed.
_MOST_OF_A_FORM = 50

_ITEMS = """
    SELECT item.id, name, version, date, kind, rows, live, views::text,
           CASE WHEN pg_column_size(layout) <= {small} THEN layout::text END,
           layout -> 'remote', layout -> 'sources',
           coalesce((layout ->> 'checked')::timestamptz, created_at) AT TIME ZONE 'UTC',
           record.id, operator, statement, inputs, notes, seconds, imported, submitted, demands
    FROM {schema}.item_versions item LEFT JOIN {schema}.derivation_records record ON record.id = derivation_id
    WHERE database = {database} AND {condition}
    """
_ONE_ID = """
    (SELECT id FROM {schema}.item_versions item
     WHERE database = {database} AND name = {name} AND {version} AND {known} ORDER BY version DESC LIMIT 1)
    """


class Published(Versions):
    """The versions that were published before `begin`. Ids grow in the order of publishing."""

    def __init__(self, schema: str, database: str, read: Callable[[Sql], Rows]) -> None:
        super().__init__(())
        self._schema, self._database, self._read = schema, database, read
        self._known = Sql("true")
        self._is_whole = False
        self._by_id: dict[int, ItemVersion] = {}
        self._answers: dict[ItemName, ItemVersion | None] = {}
        self._derivations: dict[int, Derivation] = {}

    def query(self, wanted: Sequence[ItemName]) -> Sql:
        """Select the rows of the wanted versions, which `begin` takes."""
        ids = (
            self._sql(
                _ONE_ID,
                name=one.name,
                version=sql("version = {version}", version=one.version) if one.version is not None else Sql("true"),
                known=self._known,
            )
            for one in wanted
            if not NO_CHARACTER.search(one.name)
        )
        return self._items(sql("item.id = ANY (ARRAY[{ids}]::bigint[])", ids=joined(", ", ids)))

    def begin(self, last_id: int, wanted: Sequence[ItemName], rows: Iterable[Sequence[Any]]) -> None:
        self._known = sql("item.id <= {last_id}", last_id=last_id)
        self._answer(wanted, rows)

    def every(self) -> list[ItemVersion]:
        if not self._is_whole:
            self._versions(self._read(self._items(self._known)))
            self._index(item for _, item in sorted(self._by_id.items()))
            self._is_whole = True
        return super().every()

    def named(self, name: str) -> list[ItemVersion]:
        self.every()
        return super().named(name)

    def one(self, wanted: ItemName) -> ItemVersion | None:
        if self._is_whole:
            return super().one(wanted)
        if wanted not in self._answers:
            self._answer([wanted], self._read(self.query([wanted])))
        return self._answers[wanted]

    def with_form(self, form: str) -> list[ItemVersion]:
        condition = "demands ->> 'form' = {form} AND {known} ORDER BY item.id DESC LIMIT {most}"
        rows = self._read(self._items(sql(condition, form=form, known=self._known, most=_MOST_OF_A_FORM)))
        return self._versions(reversed(rows))

    def _answer(self, wanted: Sequence[ItemName], rows: Iterable[Sequence[Any]]) -> None:
        found = Versions(self._versions(rows))
        self._answers |= {item.key: item for item in found.every()} | {one: found.one(one) for one in wanted}

    def _versions(self, rows: Iterable[Sequence[Any]]) -> list[ItemVersion]:
        """Make versions of rows. Each version is one object, however often it is read."""
        return [self._by_id.get(row[0]) or self._by_id.setdefault(row[0], self._version(*row)) for row in rows]

    def _version(self, item_id: int, name: str, *facts: Any) -> ItemVersion:
        version, day, kind, rows, live, views, small_layout, remote, sources, checked, record_id, *record = facts
        if record_id and record_id not in self._derivations:
            operator, statement, inputs, notes, seconds, imported, submitted, validity = record
            demands = dict(validity or {})
            release, live_marks = demands.pop("release", None), demands.pop("live_marks", None)
            names = tuple(map(ItemName.parse, inputs))
            self._derivations[record_id] = Derivation(
                operator,
                statement,
                names,
                tuple(notes),
                seconds,
                imported,
                submitted,
                record_id,
                demands=demands or None,
                release=release,
                live_marks=live_marks,
            )
        derivation, layout = self._derivations.get(record_id), partial(self._layout, item_id, name, small_layout)
        item = ItemVersion(self._database, name, version, day, kind, rows, live, derivation, layout, item_id)
        item.views, item.remote = json.loads(views), Remote(**remote) if remote else None
        item.recorded_sources = sources_from_json(sources or ())
        item.checked = checked.replace(tzinfo=UTC, microsecond=0)
        return item

    def _layout(self, item_id: int, name: str, text: str | None) -> Layout:
        if text is None:
            found = self._read(self._sql("SELECT layout::text FROM {schema}.item_versions WHERE id = {id}", id=item_id))
            if not found:
                raise RunError(f"'{name}' has been dropped in the meantime.")
            ((text,),) = found
        return from_json(json.loads(text), self._schema)

    def _items(self, condition: Sql) -> Sql:
        return self._sql(_ITEMS, small=_SMALL_LAYOUT, condition=condition)

    def _sql(self, template: str, /, **parts: object) -> Sql:
        return sql(template, schema=identifier(self._schema), database=self._database, **parts)

"""The statements that write the catalogue's rows."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict

from xdmsql.language.values import ItemName
from xdmsql.schema.layout import to_json
from xdmsql.schema.sources import sources_to_json
from xdmsql.schema.state import Derivation, ItemVersion, State
from xdmsql.steps import Sql, array, identifier, joined, literal, sql

_STEPS_A_STATEMENT = 100


def new_ids(schema: str, count: int) -> Sql:
    """Draw so many pairs of an item's id and a derivation's id."""
    return sql(
        """
        SELECT nextval(pg_get_serial_sequence({items}, 'id')), nextval(pg_get_serial_sequence({derivations}, 'id'))
        FROM generate_series(1, {count})
        """,
        items=str(identifier(schema, "item_versions")),
        derivations=str(identifier(schema, "derivation_records")),
        count=count,
    )


def database(schema: str, state: State) -> Sql:
    row = _insertion(schema, "databases", name=state.database, host=state.host, view_schema=state.schema)
    return sql("{row} ON CONFLICT (name) DO UPDATE SET host = excluded.host", row=row)


def derivation(schema: str, record: Derivation, renumbered: Mapping[ItemName, ItemName]) -> Iterator[Sql]:
    yield _insertion(
        schema,
        "derivation_records",
        id=record.id,
        operator=record.operator,
        statement=record.statement,
        submitted=record.submitted,
        inputs=array((str(renumbered.get(name, name)) for name in record.inputs), "text"),
        notes=array(record.notes, "text"),
        seconds=record.seconds,
        imported=record.imported,
        # The column holds all that says whether the result still answers a statement.
        demands=json.dumps({**(record.demands or {}), "release": record.release, "live_marks": record.live_marks}),
    )
    for first in range(0, len(record.unsaved_steps), _STEPS_A_STATEMENT):
        steps = record.unsaved_steps[first : first + _STEPS_A_STATEMENT]
        yield sql(
            """
            INSERT INTO {table} (derivation_id, position, name, sql, seconds, rows)
            SELECT {id}, {first} + number, step ->> 0, step ->> 1, (step ->> 2)::float8, (step ->> 3)::bigint
            FROM jsonb_array_elements({steps}) WITH ORDINALITY steps (step, number)
            """,
            table=identifier(schema, "step_records"),
            id=record.id,
            first=first,
            steps=json.dumps([(step.name, step.sql, step.seconds, step.rows) for step in steps], ensure_ascii=False),
        )


def item(schema: str, version: ItemVersion) -> Sql:
    plain = {name: getattr(version, name) for name in ("id", "database", "name", "version", "kind", "rows", "live")}
    return _insertion(
        schema,
        "item_versions",
        **plain,
        date=version.date.isoformat(),
        derivation_id=version.derivation and version.derivation.id,
        layout=json.dumps(to_json(version.layout) | _beside_layout(version)),
        views=json.dumps(version.views),
    )


def check(schema: str, version: ItemVersion) -> Sql:
    """Record that a version has just been found the same again, by its derivation or from its remote source."""
    return sql(
        """
        UPDATE {items}
        SET derivation_id = {derivation}, layout = layout || {more} || jsonb_build_object('checked', now())
        WHERE id = {id}
        """,
        items=identifier(schema, "item_versions"),
        derivation=version.derivation and version.derivation.id,
        more=json.dumps(_beside_layout(version)),
        id=version.id,
    )


def views_of(schema: str, version: ItemVersion) -> Sql:
    return sql(
        "UPDATE {items} SET views = {views} WHERE id = {id}",
        items=identifier(schema, "item_versions"),
        views=json.dumps(version.views),
        id=version.id,
    )


def removal(schema: str, versions: Sequence[ItemVersion]) -> Sql:
    ids = array((version.id or 0 for version in versions), "bigint")
    return sql("DELETE FROM {items} WHERE id = ANY ({ids})", items=identifier(schema, "item_versions"), ids=ids)


def removal_of_unused_derivations(schema: str) -> Sql:
    return sql(
        "DELETE FROM {derivations} record WHERE NOT EXISTS (SELECT FROM {items} WHERE derivation_id = record.id)",
        derivations=identifier(schema, "derivation_records"),
        items=identifier(schema, "item_versions"),
    )


def _beside_layout(version: ItemVersion) -> dict[str, object]:
    # Columns of their own would take a migration, which a replica or a published database cannot run.
    beside = {"remote": version.remote and asdict(version.remote), "sources": sources_to_json(version.recorded_sources)}
    return {name: value for name, value in beside.items() if value}


def _insertion(schema: str, table: str, /, **values: object) -> Sql:
    return sql(
        "INSERT INTO {table} ({columns}) VALUES ({values})",
        table=identifier(schema, table),
        columns=joined(", ", map(identifier, values)),
        values=joined(", ", (value if isinstance(value, Sql) else literal(value) for value in values.values())),
    )

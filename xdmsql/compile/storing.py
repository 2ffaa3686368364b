"""The steps that finish, check, copy and compare the tables of items."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace

from xdmsql.compile import columns
from xdmsql.compile.shapes import inline_attributes
from xdmsql.compile.xpath.scalars import bare_amount
from xdmsql.errors import LimitError
from xdmsql.readers.type_inference import COMMA, MDY, MINUS, POINT, SHORT_YEAR, Reading
from xdmsql.schema.layout import POSITION, Attachment, Column, DocumentLayout, ForeignKey, Table
from xdmsql.schema.nodes import ELEMENT, ROOT, ROOT_PATH, NodePath, Summary
from xdmsql.steps import (
    HASH_JOINS,
    Relation,
    Sql,
    Step,
    all_of,
    array_text,
    identifier,
    joined,
    literal,
    sql,
    union_all,
)

_ROW = Sql("source")
_MOST_COPIED_COLUMNS = 1599  # a table can have 1,600, and a copy has `position` too


def numbered_columns(held: Sequence[Column]) -> Sql:
    return columns.column_list([Column(POSITION, "bigint"), *held])


def given_rows(held: Sequence[Column], rows: Sequence[Sequence[str | list[str | None] | None]]) -> Step:
    """Select one or more rows from cells that are spelled as their types read them."""
    types = [Sql("text" if column.as_text else column.type) for column in held]

    def line(row: Sequence[str | list[str | None] | None]) -> Sql:
        texts = (array_text(cell) if isinstance(cell, list) else cell for cell in row)
        cells = (sql("{text}::{type}", text=text, type=kind) for text, kind in zip(texts, types, strict=True))
        return sql("({cells})", cells=joined(", ", cells))

    return Step(
        "result",
        "SELECT * FROM (VALUES {lines}) given ({names})",
        lines=joined(", ", map(line, rows)),
        names=joined(", ", (identifier(column.held_as) for column in held)),
    )


def index_nodes(nodes: Relation) -> Step:
    # One parent often has most of the nodes. Told that, the planner would scan the table for each lookup.
    return Step(
        "index_nodes",
        """
        CREATE UNIQUE INDEX ON {nodes} (id);
        CREATE INDEX ON {nodes} (parent, path, id);
        ALTER TABLE {nodes} ALTER parent SET (n_distinct = -0.5)
        """,
        nodes=nodes,
    )


def analyze(table: Relation) -> Step:
    return Step("analyze", "ANALYZE {tables}", tables=joined(", ", table.inputs or [table]))


def convert(table: Relation, pending: Sequence[tuple[Column, Reading]]) -> list[Step]:
    """Give columns that are not in the usual spelling their real type. A step can have only one order of dates."""

    def alteration(column: Column, reading: Reading) -> Sql:
        value = name = identifier(column.held_as)
        for mark in reading.missing:
            value = sql("nullif({value}, {mark})", value=value, mark=mark)
        if reading.has_units:
            value = bare_amount(value, reading.convention)
        elif reading.convention in (POINT, COMMA):
            dropped = (POINT if reading.convention == COMMA else COMMA) + " \u00a0\u202f'\u2019"
            value = sql("translate({value}, {marks}, '-.')", value=value, marks=MINUS + reading.convention + dropped)
            value = sql("{value}::numeric", value=value)  # 1.0 may become an integer
        if reading.is_past:
            template = """
                (CASE WHEN {value} ~ {short} AND {value}::timestamp::date > current_date
                      THEN {value}::timestamp - interval '100 years' ELSE {value}::timestamp END)
                """
            value = sql(template, value=value, short=SHORT_YEAR)
        return sql("ALTER {name} TYPE {type} USING {value}::{type}", name=name, value=value, type=Sql(column.type))

    by_order: dict[str, list[Sql]] = {}
    for column, reading in pending:
        by_order.setdefault("MDY" if reading.convention == MDY else "DMY", []).append(alteration(column, reading))
    return [
        Step("convert", "ALTER TABLE {table} {changes}", table=table, changes=joined(", ", changes)).with_settings(
            DateStyle=f"ISO, {order}"
        )
        for order, changes in by_order.items()
    ]


def key_violation(table: Table) -> Step:
    """Find a value of the primary key that repeats or is missing, with its count and last position."""
    key = _values(_ROW, table, table.primary_key)
    return Step(
        "key_violation",
        """
        SELECT concat_ws(', ', {key}), count(*), {position} FROM {rows} source
        GROUP BY {key} HAVING count(*) > 1 OR num_nulls({key}) > 0
        ORDER BY 3 LIMIT 1
        """,
        key=key,
        position=sql("max({position})", position=columns.field(_ROW, table.order)),
        rows=columns.rows_of(table),
    )


def dangling_references(table: Table, key: ForeignKey, target: Table) -> Step:
    """Count the rows whose foreign key matches no row of the target, and name one such key."""
    names = [Sql(f"k{number}") for number in range(len(key.columns))]
    # Each table is read by itself, since Citus joins only those that are distributed alike.
    return Step(
        "dangling_references",
        """
        WITH own ({names}, rows) AS MATERIALIZED (
                 SELECT {key}, count(*) FROM {rows} source WHERE num_nulls({key}) = 0 GROUP BY {key}
             ),
             target ({names}) AS MATERIALIZED (SELECT {references} FROM {targets} source)
        SELECT coalesce(sum(rows), 0)::bigint, min(concat_ws(', ', {names})) FROM own
        WHERE NOT EXISTS (SELECT FROM target WHERE {matches})
        """,
        key=_values(_ROW, table, key.columns),
        rows=columns.rows_of(table),
        references=_values(_ROW, target, key.references),
        targets=columns.rows_of(target),
        names=joined(", ", names),
        matches=all_of(sql("own.{name} = target.{name}", name=name) for name in names),
    ).with_settings(**HASH_JOINS)


def _values(row: Sql, table: Table, names: Sequence[str]) -> Sql:
    return joined(", ", (columns.seen(row, table.column(name)) for name in names))


def copied_columns(table: Table) -> tuple[Column, ...]:
    return tuple(replace(column, field=f"c{number}", as_text=False) for number, column in enumerate(table.columns, 1))


def copy_rows(table: Table, wanted: Collection[str] | None = None, *, ordered: bool = True) -> Step:
    """Select a table's rows under the names of `copied_columns`, with their positions."""
    values = [
        sql("{value} AS {name}", value=columns.typed(_ROW, column), name=identifier(copy.held_as))
        for column, copy in zip(table.columns, copied_columns(table), strict=True)
        if wanted is None or column.name in wanted
    ]
    _check_width(table, len(values))
    order = sql("ORDER BY {key}", key=columns.row_order(_ROW, table)) if ordered else Sql("")
    position = sql("row_number() OVER ({order}) AS position", order=order)
    return Step(
        "copy_rows",
        "SELECT {values} FROM {rows} source",
        values=joined(", ", [position, *values]),
        rows=columns.rows_of(table),
    )


def _check_width(table: Table, count: int) -> None:
    if count > _MOST_COPIED_COLUMNS:
        raise LimitError(
            f"A copy of {table.name} would have {count:,} columns; the limit is {_MOST_COPIED_COLUMNS:,}. "
            "Attach a --query with the columns that you need."
        )


def copied(table: Table, rows: Relation) -> Table:
    return replace(table, columns=copied_columns(table), source=rows, order=POSITION)


def selected_rows(table: Table, row: Sql, select: Callable[[Sql], Sql]) -> tuple[Step, Table]:
    """Copy the rows that `select` makes a query for, and describe the copy. A result's rows keep their ids."""
    is_attached, order = isinstance(table.source, Attachment), columns.row_order(row, table)
    copy = copied(table, Relation("")) if is_attached else table
    values = [
        sql("{value} AS {name}", value=value, name=identifier(held.held_as))
        for column, held in zip(table.columns, copy.columns, strict=True)
        for value in [columns.typed(row, column) if is_attached else columns.field(row, column.held_as)]
    ]
    if copy.order == POSITION:
        _check_width(table, len(values))
        values.insert(0, sql("row_number() OVER (ORDER BY {order}) AS position", order=order))
    return Step("selected_rows", "{query} ORDER BY {order}", query=select(joined(", ", values)), order=order), copy


def drop_element_names(table: Table, names: Sequence[str]) -> Step:
    """Turn name=value into the bare value in the given array columns."""
    held = {column.name: identifier(column.held_as) for column in table.columns}
    values = (
        sql("{bare} AS {field}", bare=columns.without_names(field), field=field) if name in names else field
        for name, field in held.items()
    )
    return Step("bare_values", "SELECT {values} FROM {rows}", values=joined(", ", values), rows=columns.rows_of(table))


def with_own_scales(table: Table) -> Table:
    """Let a table's numbers be seen with all the digits that they have."""
    return replace(table, columns=tuple(replace(column, any_scale=False) for column in table.columns))


def same_rows(one: Table, other: Table) -> Step:
    return _same(_exact_rows(with_own_scales(one)), _exact_rows(with_own_scales(other)))


def _exact_rows(table: Table) -> Sql:
    """Select rows as text. Its members alone would not tell whether an array is null, holds nulls or is nested."""
    values = (
        sql("{array}::text", array=columns.typed(_ROW, one)) if one.is_array else columns.seen(_ROW, one)
        for one in table.columns
    )
    return sql(
        "SELECT {position}, {values} FROM {rows} source",
        position=columns.field(_ROW, table.order),
        values=joined(", ", values),
        rows=columns.rows_of(table),
    )


def same_nodes(one: DocumentLayout, other: DocumentLayout) -> Step:
    return _same(*(sql("TABLE {nodes}", nodes=layout.nodes) for layout in (one, other)))


def _same(one: Sql, other: Sql) -> Step:
    """Tell whether two queries with equally many rows, each with its position, have the same rows."""
    return Step("same_content", "SELECT NOT EXISTS (({one}) EXCEPT ({other}))", one=one, other=other)


def combined_nodes(items: Sequence[tuple[Mapping[str, str], DocumentLayout]]) -> tuple[Step, Summary, list[int]]:
    """Put several items under one root, each as an XDM-DATA-ITEM with its attributes, and give their paths."""
    summary, roots, queries, at = Summary([NodePath(ROOT)]), [], [], 1
    for attributes, layout in items:
        first = len(summary.paths)
        roots.append(first)
        summary.paths.append(NodePath(ELEMENT, ROOT_PATH, "XDM-DATA-ITEM", attributes=list(attributes)))
        for path in layout.summary.paths[1:]:
            summary.paths.append(path if path.parent is None else replace(path, parent=path.parent + first))
        summary.id_attributes.extend(layout.summary.id_attributes)
        queries.append(
            sql(
                """
                SELECT id + {at} AS id, last + {at} AS last, coalesce(parent + {at}, 0) AS parent,
                       path + {first} AS path, CASE id WHEN 0 THEN {attributes} ELSE attributes END AS attributes,
                       text, tail
                FROM {nodes} node
                """,
                at=at,
                first=first,
                attributes=inline_attributes({name: literal(value) for name, value in attributes.items()}),
                nodes=layout.nodes,
            )
        )
        at += 2 * layout.nodes.rows
    queries.append(sql("SELECT 0, {at}, NULL, {path}, '', '', ''", at=at, path=ROOT_PATH))
    return Step("combined_nodes", "{queries}", queries=union_all(queries)), summary, roots

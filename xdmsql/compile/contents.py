"""An item's content as a table: its SQL views, and the queries that list it."""

from dataclasses import dataclass, replace

from xdmsql.compile import columns
from xdmsql.compile.xpath.stored_node import has_path
from xdmsql.errors import InputError, did_you_mean, listed
from xdmsql.schema.layout import (
    NUMBER_TYPES,
    TABLES,
    Attachment,
    DocumentLayout,
    Layout,
    ReferenceLayout,
    Table,
    TabularLayout,
    ViewDefinition,
)
from xdmsql.schema.names import distinct, sql_name
from xdmsql.schema.nodes import ATTRIBUTE_START, ATTRIBUTE_VALUE, ELEMENT
from xdmsql.steps import Relation, Sql, Step, array, identifier, joined, lookup, sql

_ROW = Sql("source")


@dataclass(frozen=True)
class Content:
    """One table of an item, as SQL and the commands show it."""

    columns: dict[str, tuple[Sql, str]]  # by name, the value and its type
    rows: Sql  # FROM and WHERE
    order: Sql
    live: bool = False
    id_column: str = "id"
    stored: Relation | None = None  # the table of ours that has one row for each of these, and an integer as `order`

    def query(self) -> Sql:
        values = (sql("{v} AS {n}", v=value, n=identifier(name)) for name, (value, _) in self.columns.items())
        return sql("SELECT {values} FROM {rows}", values=joined(", ", values), rows=self.rows)


def contents(layout: Layout) -> dict[str, Content]:
    """Give an item's tables by name. The item's own has the name ""."""
    if isinstance(layout, ReferenceLayout):
        return {}
    if isinstance(layout, DocumentLayout) and not layout.tables:
        return {"": _elements(layout)}
    if isinstance(layout, TabularLayout) and layout.kind == TABLES:
        return {"": _table_list(layout), **{table.name: _table(table) for table in layout.tables}}
    if isinstance(layout, TabularLayout) and layout.tables[0].row.spread_column():
        return {"": _spread(layout)}
    return {table.name if number else "": _table(table) for number, table in enumerate(layout.tables)}


def view_definitions(layout: Layout) -> dict[str, ViewDefinition]:
    def definition(content: Content) -> ViewDefinition:
        typed = (sql("{n} {t}", n=identifier(name), t=Sql(kind)) for name, (_, kind) in content.columns.items())
        return ViewDefinition(content.query(), joined(", ", typed) if content.live else None)

    return {table: definition(content) for table, content in contents(layout).items()}


def ordering(content: Content, sort: str | None, limit: int | None) -> Sql:
    order = sql("{first}, {then}", first=_sort_key(content, sort), then=content.order) if sort else content.order
    return columns.in_order(order, limit)


def listing(content: Content, sort: str | None, limit: int | None) -> Step:
    return Step("listing", "{query} {ordering}", query=content.query(), ordering=ordering(content, sort, limit))


def row_with_id(content: Content, row_id: int) -> Step:
    template = "SELECT * FROM ({query}) result WHERE {column} = {id} LIMIT 1"
    return Step("row", template, query=content.query(), column=identifier(content.id_column), id=row_id)


def counting(content: Content) -> Step:
    return Step("counting", "SELECT count(*) FROM ({query}) result", query=content.query())


def labels_by_unit(content: Content, label: str, number: Sql) -> Step:
    """Select each unit's label. `number` is the unit as the text of a number."""
    graded = "membership" in content.columns
    return Step(
        "labels",
        "SELECT DISTINCT {on} unit::text, {label}::text AS label, {number} AS number FROM ({query}) result {order}",
        number=number,
        on=Sql("ON (unit::text)" if graded else ""),
        label=columns.in_one_spelling(identifier(label), content.columns[label][1]),
        query=content.query(),
        order=Sql("ORDER BY unit::text, membership DESC NULLS LAST, 2" if graded else ""),
    )


def repeated_units(labels: Relation) -> Step:
    counts = "SELECT count(unit) - count(DISTINCT unit), count(number) - count(DISTINCT number) FROM {labels} label"
    return Step("repeated_units", counts, labels=labels)


def _sort_key(content: Content, sort: str) -> Sql:
    """Parse a --sort. Numbers go from the highest, since most are measures, unless the name ends in :asc."""
    written, _, direction = sort.rpartition(":") if sort.lower().endswith((":asc", ":desc")) else (sort, "", "")
    name = sql_name(written)
    if name not in content.columns:
        names = list(content.columns)
        raise InputError(f"There is no column {written} to sort by, only {listed(names)}.{did_you_mean(name, names)}")
    value, kind = content.columns[name]
    descending = direction.lower() == "desc" if direction else kind in NUMBER_TYPES and name != "id"
    return sql("{value} {direction} NULLS LAST", value=value, direction=Sql("DESC" if descending else "ASC"))


def _table(table: Table) -> Content:
    names = distinct((column.name for column in table.columns), sql_name)
    return Content(
        {name: (columns.typed(_ROW, column), column.type) for name, column in zip(names, table.columns, strict=True)},
        sql("{rows} source", rows=columns.rows_of(table)),
        columns.row_order(_ROW, table),
        isinstance(table.source, Attachment),
        stored=table.source if isinstance(table.source, Relation) and not table.source.code.startswith("(") else None,
    )


def _spread(layout: TabularLayout) -> Content:
    """Show one row for each member of the spread column, with the id of its element, as in rule_id."""
    (table,) = layout.tables
    content, key = _table(table), sql_name(f"{table.row.name}_id")
    shown = {key if name == "id" else name: column for name, column in content.columns.items()}
    for name in table.row.named_columns():
        members = shown[name][0]
        if name == table.row.spread_column():
            shown[name] = columns.without_name(sql("unnest({members})", members=members)), "text"
        elif len(layout.element_names) == 2:  # so the others have one name between them
            shown[name] = columns.without_names(members), "text[]"
    return replace(content, columns=shown, id_column=key, stored=None)


def _table_list(layout: TabularLayout) -> Content:
    def references(table: Table) -> str:
        keys = table.foreign_keys
        return "; ".join(f"{','.join(key.columns)} = {key.table}.{','.join(key.references)}" for key in keys)

    rows = sql(
        "unnest({names}, {primary}, {foreign}) WITH ORDINALITY source (name, primary_key, foreign_keys, position)",
        names=array((table.name for table in layout.tables), "text"),
        primary=array((",".join(table.primary_key) for table in layout.tables), "text"),
        foreign=array(map(references, layout.tables), "text"),
    )
    shown = {name: (Sql(f"nullif(source.{name}, '')"), "text") for name in ("name", "primary_key", "foreign_keys")}
    return Content(shown, rows, Sql("source.position"))


def _elements(layout: DocumentLayout) -> Content:
    summary = layout.summary
    attributes = sql(
        "jsonb_object(string_to_array(replace(substr(source.attributes, 2), {value}, {start}), {start}))",
        value=ATTRIBUTE_VALUE,
        start=ATTRIBUTE_START,
    )
    names = lookup([path.qualified_name for path in summary.paths])
    return Content(
        {
            "id": (Sql("source.id"), "integer"),
            "last": (Sql("source.last"), "integer"),
            "parent": (Sql("nullif(source.parent, 0)"), "integer"),
            "name": (sql("{names} ->> source.path", names=names), "text"),
            "attributes": (attributes, "jsonb"),
            "text": (Sql("source.text"), "text"),
            "tail": (Sql("source.tail"), "text"),
        },
        sql(
            "{nodes} source WHERE {is_element}",
            nodes=layout.nodes,
            is_element=has_path(Sql("source.path"), summary.of_kind(ELEMENT)),
        ),
        Sql("source.id"),
    )

"""Where an item's content lies and how it looks as XML. A layout is stored with its item."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from xdmsql.errors import RunError
from xdmsql.schema.names import distinct, xml_name
from xdmsql.schema.nodes import Summary, summary_from_json, summary_to_json
from xdmsql.steps import Relation, Sql, identifier, sql, verbatim

# A layout is stored under the lowest version that can hold it. Version 2 adds a column's equality.
LAYOUT_VERSION = 2
_STORED_IF_SET = ("equality", "document", "found", "task", "unenforced_key")

FLOAT = "double precision"
INTEGER_TYPES = ("smallint", "integer", "bigint")
NUMBER_TYPES = (*INTEGER_TYPES, "numeric", "real", FLOAT)
TIMESTAMP_TYPES = ("timestamp", "timestamptz")
# Built-in types only, so that nothing stored depends on a type that its owner may want to change.
COLUMN_TYPES = (*NUMBER_TYPES, *TIMESTAMP_TYPES, "text", "boolean", "date", "time", "interval", "uuid", "jsonb")

POSITION = "position"
EXAMPLE = "_example"  # the column that keeps the facts of one Prolog example apart from the others'
XML, TABLE, TABLES, REFERENCE = "XML", "TABLE", "TABLES", "REFERENCE"
XML_COLUMN, JSON_COLUMN = "xml", "json"


QualifiedName = tuple[str, str]  # a schema, and a name in it


@dataclass(frozen=True)
class Equality:
    """The type and collation by which the server compares a column that is read as text.

    They are held by name, so that their owner can still drop them. The column then compares as text.
    """

    type: QualifiedName
    collation: QualifiedName | None = None  # only a nondeterministic one

    def applied(self, value: Sql) -> Sql:
        """Cast a value to the type and collation."""
        cast = sql("({value})::{type}", value=value, type=identifier(*self.type))
        return sql("({cast} COLLATE {name})", cast=cast, name=identifier(*self.collation)) if self.collation else cast


@dataclass(frozen=True)
class Column:
    name: str
    type: str  # one of COLUMN_TYPES, with [] for an array
    field: str = ""  # its name in the table that holds it, where that differs
    as_text: bool = False  # held as trimmed text in the usual spelling of its type, and cast when read
    any_scale: bool = False  # a numeric or jsonb that may hold 1 and 1.0, and so is seen without trailing zeros
    equality: Equality | None = None  # of its values or members. A live table has it only within a statement.
    document: str = ""  # XML_COLUMN or JSON_COLUMN, where its values are part of their row's tree

    @property
    def is_array(self) -> bool:
        return self.type.endswith("[]")

    @property
    def held_as(self) -> str:
        return self.field or self.name


@dataclass(frozen=True)
class Tag:
    """An element of the XML that a row is seen as."""

    name: str
    attributes: Mapping[str, str] = field(default_factory=dict)  # attribute to column
    children: tuple[Tag, ...] = ()
    members: str | None = None  # a column that is the element's text. For an array, the element repeats.
    named: bool = False  # the members are rule elements, and carry their name in the attribute Name
    spread: bool = False  # of named members whose name is theirs alone: SQL shows one row for each

    def columns(self) -> list[str]:
        own = [*self.attributes.values(), *filter(None, [self.members])]
        return own + [column for child in self.children for column in child.columns()]

    def restricted(self, columns: Collection[str]) -> Tag:
        """Leave out the attributes and children that show other columns than these."""
        children = (child.restricted(columns) for child in self.children)
        attributes = {name: column for name, column in self.attributes.items() if column in columns}
        members = self.members if self.members in columns else None
        kept = tuple(child for child in children if child.columns())
        return Tag(self.name, attributes, kept, members, self.named, self.spread)

    def spread_column(self) -> str | None:
        return self.members if self.spread else next(filter(None, map(Tag.spread_column, self.children)), None)

    def named_columns(self) -> list[str]:
        own = [self.members] if self.members and self.named else []
        return own + [column for child in self.children for column in child.named_columns()]


@dataclass(frozen=True)
class ForeignKey:
    columns: tuple[str, ...]
    table: str
    references: tuple[str, ...]
    found: bool = field(default=False, compare=False)  # from names and values, where nobody declared it

    def written(self, table: str) -> str:
        """Spell the key of a table as --foreign-key takes it."""
        return f"{table}.{','.join(self.columns)}={self.table}.{','.join(self.references)}"


@dataclass(frozen=True)
class Attachment:
    """A user's table, view or query. It is held by name, so that its owner can still alter or drop it."""

    relations: tuple[tuple[str, str], ...]  # schema and name of the table, or of those that the query reads
    query: str | None = None

    @property
    def own_rows(self) -> Sql:
        """The rows for FROM, with the values as they are spelled there."""
        return verbatim(f"({self.query})") if self.query else identifier(*self.relations[0])


@dataclass(frozen=True)
class Respelled(Attachment):
    """An attachment as one statement reads it, with the same text for equal values. It is stored as a plain one."""

    query: str | None = field()  # without a default, since other fields follow
    rows: Sql
    declared: Table  # as its item has it
    also_reads: tuple[Table, ...]  # those that hold the keys it refers to


@dataclass(frozen=True)
class Origin:
    """What a snapshot's table was copied from, and what its views and generated columns then read."""

    source: Attachment
    reads: tuple[tuple[str, ...], ...]


@dataclass(frozen=True)
class Table:
    name: str
    columns: tuple[Column, ...]
    row: Tag
    source: Relation | Attachment
    order: str = POSITION  # the field that numbers stored rows
    primary_key: tuple[str, ...] = ()
    foreign_keys: tuple[ForeignKey, ...] = ()
    origin: Origin | None = None
    plain_types: bool = False  # when it was attached, no column had a type or collation that needs `Respelled` rows
    unenforced_key: bool = False  # the server does not keep the primary key of the attached table unique

    def column(self, name: str) -> Column:
        return next(column for column in self.columns if column.name == name)

    @property
    def documents(self) -> dict[str, Column]:
        """The columns that hold XML or JSON, by the names of their elements."""
        held = {column.name: column for column in self.columns if column.document}
        return {name: held[column] for name, column in self.row.attributes.items() if column in held}


@dataclass(frozen=True)
class Task:
    """What Prolog files say beside their facts: rules, and with examples also what to learn and how."""

    background: str = ""
    target: str = ""  # the table of the positive examples
    negatives: str = ""
    types: tuple[str, ...] = ()  # of the target's arguments
    modes: tuple[str, ...] = ()
    settings: Mapping[str, str] = field(default_factory=dict)  # by their names on METHOD and BIAS


@dataclass(frozen=True)
class TabularLayout:
    kind: str
    root: str
    tables: tuple[Table, ...]
    element_names: tuple[str, ...] = ()  # with several, a rule element is stored as name=value
    task: Task | None = None

    @property
    def is_plain(self) -> bool:
        """Whether the item is loaded or attached tables, and no kind of result."""
        return self.kind in (TABLE, TABLES)

    @property
    def is_nested(self) -> bool:
        """Whether the root has an element for each table, and not the rows themselves."""
        return self.kind == TABLES or len(self.tables) > 1

    def holder(self, table: Table) -> tuple[str, dict[str, str]]:
        """Give the name and attributes of the element around a table's rows."""
        if self.is_plain:
            return TABLE, {"Name": table.name}
        return table.name.upper() if self.is_nested else self.root, {}

    @property
    def has_documents(self) -> bool:
        return any(column.document for table in self.tables for column in table.columns)

    @property
    def attachments(self) -> list[Attachment]:
        return [table.source for table in self.tables if isinstance(table.source, Attachment)]


@dataclass(frozen=True)
class DocumentLayout:
    nodes: Relation
    summary: Summary
    kind: str = XML
    tables: tuple[Table, ...] = ()  # what SQL sees of a kind of document, in place of its elements


@dataclass(frozen=True)
class ReferenceLayout:
    """An item known only by name, from an abstract view."""

    kind: str = REFERENCE


Layout = TabularLayout | DocumentLayout | ReferenceLayout


@dataclass(frozen=True)
class ViewDefinition:
    query: Sql
    live_columns: Sql | None = None  # names and types, where the query reads users' tables


def plain_row(columns: Sequence[Column]) -> Tag:
    names = dict(zip(distinct((column.name for column in columns), xml_name), columns, strict=True))
    return Tag(
        "ROW",
        {name: column.name for name, column in names.items() if not column.is_array},
        tuple(Tag(name, members=column.name) for name, column in names.items() if column.is_array),
    )


def plain_tables(tables: Sequence[Table], *, several: bool = False) -> TabularLayout:
    kind = TABLES if several or len(tables) > 1 else TABLE
    return TabularLayout(kind, kind, tuple(tables))


def is_live(layout: Layout) -> bool:
    return isinstance(layout, TabularLayout) and bool(layout.attachments)


def lost_plain_types(old: Layout, new: Layout) -> bool:
    """Tell whether a live table has come to have a type or collation for which it must be attached again."""
    if not (isinstance(old, TabularLayout) and isinstance(new, TabularLayout) and old.attachments):
        return False
    plain = {table.name for table in old.tables if table.plain_types}
    return any(table.name in plain and not table.plain_types for table in new.tables)


def equalities(layout: Layout) -> set[Equality]:
    tables = () if isinstance(layout, ReferenceLayout) else layout.tables
    return {column.equality for table in tables for column in table.columns if column.equality}


def stored_relations(layout: Layout) -> list[Relation]:
    """List the relations that hold an item, those of its tables first."""
    if isinstance(layout, ReferenceLayout):
        return []
    relations = [table.source for table in layout.tables if isinstance(table.source, Relation)]
    return [*relations, layout.nodes] if isinstance(layout, DocumentLayout) else relations


def row_count(layout: Layout) -> int | None:
    """Count the rows of plain tables or of a result's first table, or a document's nodes. Live tables give None."""
    if not (relations := stored_relations(layout)):
        return None
    return sum(one.rows for one in relations) if layout.kind == TABLES else relations[0].rows - (layout.kind == XML)


def to_json(value: Any) -> Any:
    """Convert a layout or a part of it to JSON. Ordered mappings become lists of pairs, since jsonb sorts keys."""
    match value:
        case str() | int() | None:
            return value
        case Relation():
            return {"table": value.name, "rows": value.rows}
        case Summary():
            return summary_to_json(value)
        case Respelled():
            return to_json(Attachment(value.relations, value.query))
        case Mapping():
            return list(value.items())
        case list() | tuple():
            return [to_json(member) for member in value]
    names = (name for name in value.__dataclass_fields__ if name not in _STORED_IF_SET or getattr(value, name))
    fields = {name: to_json(getattr(value, name)) for name in names}
    return fields | {"version": LAYOUT_VERSION if equalities(value) else 1} if isinstance(value, Layout) else fields


def from_json(stored: dict[str, Any], schema: str) -> Layout:
    if stored["version"] > LAYOUT_VERSION:
        raise RunError("The item was stored by a newer xdmsql. Upgrade xdmsql to read it.")

    def relation(held: dict[str, Any]) -> Relation:
        return Relation(identifier(schema, held["table"]).code, rows=held["rows"], name=held["table"])

    tables = tuple(_table(table, relation) for table in stored.get("tables", ()))
    if "nodes" in stored:
        return DocumentLayout(relation(stored["nodes"]), summary_from_json(stored["summary"]), stored["kind"], tables)
    if "tables" in stored:
        return TabularLayout(
            stored["kind"], stored["root"], tables, tuple(stored["element_names"]), task_from_json(stored.get("task"))
        )
    return ReferenceLayout()


def task_from_json(stored: dict[str, Any] | None) -> Task | None:
    if not stored:
        return None
    background, target, negatives = (str(stored[name]) for name in ("background", "target", "negatives"))
    types, modes = (tuple(map(str, stored[name])) for name in ("types", "modes"))
    return Task(background, target, negatives, types, modes, {str(name): str(one) for name, one in stored["settings"]})


def foreign_keys_from_json(stored: list[dict[str, Any]]) -> tuple[ForeignKey, ...]:
    return tuple(
        ForeignKey(tuple(key["columns"]), key["table"], tuple(key["references"]), "found" in key) for key in stored
    )


def attachment_from_json(stored: dict[str, Any]) -> Attachment:
    relations = tuple((str(schema), str(name)) for schema, name in stored["relations"])
    return Attachment(relations, stored["query"])


def _table(stored: dict[str, Any], relation: Callable[[dict[str, Any]], Relation]) -> Table:
    origin = stored.get("origin")
    return Table(
        stored["name"],
        tuple(map(_column, stored["columns"])),
        tag_from_json(stored["row"]),
        relation(stored["source"]) if "table" in stored["source"] else attachment_from_json(stored["source"]),
        stored["order"],
        tuple(stored["primary_key"]),
        foreign_keys_from_json(stored["foreign_keys"]),
        origin and Origin(attachment_from_json(origin["source"]), tuple(map(tuple, origin["reads"]))),
        stored.get("plain_types", False),
        stored.get("unenforced_key", False),
    )


def _column(stored: dict[str, Any]) -> Column:
    return replace(Column(**stored), equality=equality_from_json(stored.get("equality")))


def equality_from_json(stored: dict[str, Any] | None) -> Equality | None:
    def qualified(parts: list[str]) -> QualifiedName:
        schema, name = parts
        return str(schema), str(name)

    if not stored:
        return None
    return Equality(qualified(stored["type"]), qualified(stored["collation"]) if stored["collation"] else None)


def tag_from_json(stored: dict[str, Any]) -> Tag:
    children = tuple(map(tag_from_json, stored["children"]))
    named, spread = bool(stored["named"]), bool(stored["spread"])
    return Tag(stored["name"], dict(stored["attributes"]), children, stored["members"], named, spread)

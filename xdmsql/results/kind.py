"""The kinds of result, and the registry of those installed."""

import io
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, islice

from lxml import etree

from xdmsql import registry
from xdmsql.compile import storing
from xdmsql.compile.columns import column_list
from xdmsql.language.statement import XmlElement
from xdmsql.postgres.runner import Runner
from xdmsql.readers.copy_text import copy_line
from xdmsql.readers.files import File
from xdmsql.readers.xml_nodes import Shredder
from xdmsql.readers.xml_stream import read_xml
from xdmsql.schema.layout import COLUMN_TYPES, Column, DocumentLayout, Table, TabularLayout, Tag
from xdmsql.schema.names import unused, xml_name
from xdmsql.schema.nodes import NODE_COLUMNS
from xdmsql.steps import Relation

Rows = Iterable[Sequence[object]]

_FEW_ROWS, _FEW_CHARACTERS = 64, 5000  # which go in one statement, where COPY takes five exchanges with the server


@dataclass(frozen=True)
class Digest:
    """What a command prints of a new item, where its first rows would not do. Each field names a column."""

    sentence: str | None = None  # is printed in place of the table
    most_telling: str | None = None  # of a long item, its highest rows are printed, unless TOP ranked them
    caveat: str | None = None  # of a long item, only the first rows are printed, in which it is null


@dataclass(frozen=True)
class Kind:
    """A kind of result: a typed table and its XML, from which come its SQL view, export, import and XPath."""

    name: str
    root: str
    row: Tag
    columns: tuple[Column, ...]  # with `id`, which numbers the rows
    optional: tuple[Column, ...] = ()  # those that `row` has a place for, and that only some results have
    digest: Digest = field(default=Digest(), compare=False)

    def __post_init__(self) -> None:
        columns = (*self.columns, *self.optional)
        names = sorted(column.name for column in columns)
        if "id" not in names or names != sorted(set(self.row.columns())) or len(names) < len(self.row.columns()):
            raise ValueError(f"{self.name} needs a column id, and each column once in its XML.")
        if unknown := {column.type.removesuffix("[]") for column in columns} - set(COLUMN_TYPES):
            raise ValueError(f"{self.name} has the types {unknown}; a column's type must be one of {COLUMN_TYPES}.")

    def with_columns(self, columns: Iterable[Column]) -> "Kind":
        """Give the kind just these columns, in their order. One with no place in the XML becomes an attribute."""
        columns = tuple(columns)
        row = self.row.restricted({column.name for column in columns})
        placed, attributes, children = row.columns(), dict(row.attributes), list(row.children)
        for column in (column for column in columns if column.name not in placed):
            name = unused(xml_name(column.name), {*attributes, *(child.name for child in children)})
            if column.is_array:
                children.append(Tag(name, members=column.name))
            else:
                attributes[name] = column.name
        row = replace(row, attributes=attributes, children=tuple(children))
        return replace(self, row=row, columns=columns, optional=())

    def layout(self, rows: Relation, element_names: Sequence[str] = ()) -> TabularLayout:
        row = self.row.restricted({column.name for column in self.columns})
        table = Table(self.name, self.columns, row, rows, order="id")
        return TabularLayout(self.name, self.root, (table,), tuple(element_names))

    def filled(self, runner: Runner, rows: Rows) -> TabularLayout:
        """Store rows that were made in Python. Each has the columns after `id`, which must be the first."""
        texts = ([_as_text(cell) for cell in (number, *row)] for number, row in enumerate(rows, 1))
        first = list(islice(texts, _FEW_ROWS + 1))
        if 0 < len(first) <= _FEW_ROWS and sum(len(str(row)) for row in first) <= _FEW_CHARACTERS:
            return self.layout(runner.store(storing.given_rows(self.columns, first)))
        lines = map(copy_line, chain(first, texts))
        batches = iter(lambda: "".join(islice(lines, 200)), "")
        return self.layout(runner.load("result", column_list(self.columns), batches))


@dataclass(frozen=True)
class Bundle:
    """A kind with several tables. The first is the item's own view, and the others are ITEM_name."""

    name: str
    root: str
    parts: tuple[Kind, ...]  # two or more, whose names are in upper case and name their elements in the XML
    digest: Digest = field(default=Digest(), compare=False)

    def layout(self, *parts: TabularLayout) -> TabularLayout:
        return TabularLayout(self.name, self.root, _tables(parts), parts[0].element_names)


@dataclass(frozen=True)
class DocumentKind:
    """A kind that is XML of any shape. SQL sees tables that are made from it."""

    name: str
    root: str
    tables: Callable[[XmlElement], Sequence[tuple[Kind, Rows]]]  # the first is the item's own view

    def stored_tables(self, runner: Runner, document: XmlElement) -> tuple[Table, ...]:
        return _tables([kind.filled(runner, rows) for kind, rows in self.tables(document)])

    def stored(self, runner: Runner, document: XmlElement) -> DocumentLayout:
        tables = self.stored_tables(runner, document)
        shredder = Shredder(exact_paths=200)  # in a tree, every node has a path of its own
        with read_xml(File(self.name, stream=io.BytesIO(etree.tostring(document, with_tail=False)))) as tree:
            layout = store_nodes(runner, shredder, shredder.document(tree, tree.top_level()))
        return replace(layout, kind=self.name, tables=tables)


AnyKind = Kind | Bundle | DocumentKind


def flat_kind(name: str, row: str, types: Mapping[str, str], digest: Digest | None = None) -> Kind:
    """Make a kind with `id` and these columns, each as an attribute, or as child elements if it is an array."""
    numbered = Kind(name, name, Tag(row, {"id": "id"}), (Column("id", "bigint"),), digest=digest or Digest())
    return numbered.with_columns([*numbered.columns, *(Column(*column) for column in types.items())])


def store_nodes(runner: Runner, shredder: Shredder, lines: Iterable[str]) -> DocumentLayout:
    nodes = runner.load("nodes", NODE_COLUMNS, lines, indexes=storing.index_nodes)
    runner.fetch(storing.analyze(nodes))
    return DocumentLayout(nodes, shredder.summary)


def kind_named(name: str) -> AnyKind | None:
    """Load an installed kind."""
    kind: AnyKind | None = registry.load("kinds", name)
    return kind


def digest_of(name: str) -> Digest:
    kind = kind_named(name)
    return kind.digest if isinstance(kind, Kind | Bundle) else Digest()


def kind_of(root: XmlElement) -> AnyKind | None:
    """Find the kind of a document by its root. Kinds that are not named after their root have the attribute Kind."""
    named = kind_named(root.get("Kind") or str(root.tag))
    kinds = [named] if named else map(kind_named, registry.registered_names("kinds"))
    return next((kind for kind in kinds if kind and kind.root == root.tag), None)


def _tables(parts: Sequence[TabularLayout]) -> tuple[Table, ...]:
    return tuple(replace(part.tables[0], name=part.kind.lower()) for part in parts)


def _as_text(cell: object) -> str | list[str | None] | None:
    if isinstance(cell, list | tuple):
        return [None if member is None else str(member) for member in cell]
    return None if cell is None else str(cell)

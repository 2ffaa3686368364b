"""Storing the items of an <XDM> document. Nothing in it is run: a derivation is kept as a record."""

import json
from collections.abc import Callable, Iterator
from copy import deepcopy
from dataclasses import dataclass, replace
from datetime import date
from itertools import chain
from typing import Any

from lxml import etree

from xdmsql.compile import storing
from xdmsql.errors import InputError, LimitError, did_you_mean, listed, located
from xdmsql.language.statement import XmlElement, attributes_of, elements_in, place_of, tag_of
from xdmsql.language.values import COUNT, ItemName, checked_name, keyword, parse_date
from xdmsql.postgres.runner import Runner
from xdmsql.readers.delimited import MAX_COLUMNS
from xdmsql.readers.tabular_xml import ShapedRows
from xdmsql.readers.xml_nodes import Shredder
from xdmsql.readers.xml_stream import GrowingTree
from xdmsql.results.kind import Bundle, DocumentKind, Kind, kind_named, kind_of, store_nodes
from xdmsql.results.reading import copy_rows, read_result, recognized
from xdmsql.results.shape import as_declared
from xdmsql.schema.layout import (
    COLUMN_TYPES,
    JSON_COLUMN,
    REFERENCE,
    TABLE,
    TABLES,
    XML,
    XML_COLUMN,
    Attachment,
    Column,
    Layout,
    ReferenceLayout,
    Table,
    TabularLayout,
    attachment_from_json,
    equality_from_json,
    foreign_keys_from_json,
    plain_row,
    plain_tables,
    task_from_json,
)
from xdmsql.schema.sources import Source, sources_from_json
from xdmsql.schema.state import Derivation
from xdmsql.steps import Relation

_MAX_VERSION = 10**9 - 1
_ATTRIBUTES = ("Name", "Derived", "Date", "Version", "Kind", "Layout", "Sources")

MayAttach = Callable[[str, Attachment], bool]  # is also given the item's name


@dataclass(frozen=True)
class Imported:
    name: str
    version: int | None
    date: date | None
    derivation: Derivation | None
    layout: Layout
    notes: list[str]
    sources: tuple[Source, ...]


def import_items(runner: Runner, tree: GrowingTree, may_attach: MayAttach) -> Iterator[Imported]:
    for element in tree.children(tree.root):
        if isinstance(element.tag, str):
            with located(place_of(element, tree.label)):
                if tag_of(element) != "XDM-DATA-ITEM":
                    near = did_you_mean(tag_of(element), ["XDM-DATA-ITEM"])
                    raise InputError(f"XDM holds only XDM-DATA-ITEM elements, and not {tag_of(element)}.{near}")
                item = _ItemReader(runner, tree, element, may_attach).read()
            yield item
    tree.finish()


def _version(text: str | None) -> int | None:
    with located(None, f'Version="{text}"'):
        version = COUNT.parse(text) if text else None
    if isinstance(version, int) and version > _MAX_VERSION:
        raise InputError(f'Version="{text}" is above {_MAX_VERSION:,}.')
    return version if isinstance(version, int) else None


class _ItemReader:
    def __init__(self, runner: Runner, tree: GrowingTree, element: XmlElement, may_attach: MayAttach) -> None:
        self._may_attach = may_attach
        self._runner = runner
        self._tree = tree
        self._given = attributes_of(element, _ATTRIBUTES, tree.label)
        self._children = tree.children(element)
        self._notes: list[str] = []

    def read(self) -> Imported:
        given = self._given
        if "Name" not in given:
            raise InputError("XDM-DATA-ITEM needs the attribute Name.")
        name, version = checked_name(given["Name"]), _version(given.get("Version"))
        day = parse_date(given["Date"]) if "Date" in given else None
        with located(None, f'Derived="{given.get("Derived")}"'):
            is_derived = keyword("YES", "NO").parse(given.get("Derived", "NO")) == "YES"
        remarks, content = self._up_to_element()
        derivation = None
        is_loaded_xml = given.get("Kind") == XML and not is_derived  # its root may have any name
        if content is not None and tag_of(content) == "XDM-DERIVATION" and not is_loaded_xml:
            derivation = self._derivation(self._tree.complete(content))
            remarks, content = self._up_to_element()
        layout = self._layout(remarks, content, derived=is_derived or bool(derivation))
        if self._up_to_element()[1] is not None:
            raise InputError(f"The item '{name}' has more than one root element. Wrap them in one.")
        return Imported(name, version, day, derivation, layout, self._notes, self._sources())

    def _sources(self) -> tuple[Source, ...]:
        try:
            return sources_from_json(_storable_json(self._given.get("Sources", "[]")))
        except (ValueError, TypeError, RecursionError):
            raise InputError("The item's Sources is not as export wrote it. Restore it, or remove it.") from None

    def _up_to_element(self) -> tuple[list[XmlElement], XmlElement | None]:
        remarks: list[XmlElement] = []
        for node in self._children:
            if isinstance(node.tag, str):
                return remarks, node
            remarks.append(node)
        return remarks, None

    def _derivation(self, element: XmlElement) -> Derivation:
        label = self._tree.label
        statement, *others = elements_in(element, label) or [element]
        if statement is element or any(tag_of(other) != "XDM-INPUT" for other in others):
            raise InputError("XDM-DERIVATION holds one statement, then only XDM-INPUT elements.")
        inputs = (attributes_of(other, ["Name", "Version"], label) for other in others)
        names = tuple(ItemName(checked_name(one.get("Name", "")), _version(one.get("Version"))) for one in inputs)
        text = etree.tostring(deepcopy(statement), encoding="unicode", with_tail=False)
        return Derivation(tag_of(statement), text, names, imported=True)

    def _layout(self, remarks: list[XmlElement], content: XmlElement | None, *, derived: bool) -> Layout:
        name = self._given.get("Kind", "").strip().upper()
        if name in (TABLE, TABLES):
            return self._tables(content, several=name == TABLES)
        if content is None:
            self._notes.append(f"'{self._given['Name']}' is only a reference, without content.")
            return ReferenceLayout()
        kind = kind_named(name) if name else kind_of(content) if derived else None
        if isinstance(kind, DocumentKind):
            return kind.stored(self._runner, self._tree.complete(content))
        if kind:
            return self._result(kind, content)
        if name not in ("", XML, REFERENCE):
            self._notes.append(f"The plug-in for {name} is not installed, so '{self._given['Name']}' is stored as XML.")
        shredder = Shredder()
        layout = store_nodes(
            self._runner, shredder, shredder.document(self._tree, chain(remarks, [content], self._children))
        )
        if shredder.top_elements > 1:
            raise InputError(f"The item '{self._given['Name']}' has more than one root element. Wrap them in one.")
        return layout if name else recognized(self._runner, self._given["Name"], layout, self._notes)

    def _declared(self) -> dict[str, Any]:
        try:
            return dict(_storable_json(self._given.get("Layout", "{}")))
        except (ValueError, TypeError, RecursionError):
            raise _bad_layout() from None

    def _result(self, kind: Kind | Bundle, content: XmlElement) -> TabularLayout:
        declared = self._declared()
        try:
            kind, names = as_declared(kind, declared), declared.get("element_names", [])
        except (KeyError, TypeError, ValueError, AttributeError, RecursionError):
            raise _bad_layout() from None
        if content.tag != kind.root or not isinstance(names, list) or not all(isinstance(name, str) for name in names):
            raise InputError(
                f"An item of the kind {kind.name} has the root {kind.root} and the Layout that export wrote."
            )
        if isinstance(kind, Kind):
            return read_result(self._runner, self._tree, kind, content, names, self._given["Name"])
        holders, parts = (node for node in self._tree.children(content) if isinstance(node.tag, str)), []
        for part in kind.parts:
            if (holder := next(holders, None)) is None or holder.tag != part.name:
                break
            parts.append(read_result(self._runner, self._tree, part, holder, names, self._given["Name"]))
        if len(parts) < len(kind.parts) or next(holders, None) is not None:
            raise InputError(f"{kind.root} holds {listed(part.name for part in kind.parts)}, in that order.")
        return kind.layout(*parts)

    def _tables(self, content: XmlElement | None, *, several: bool) -> Layout:
        try:
            tables = [_declared_table(table) for table in self._declared()["tables"]]
            task = task_from_json(self._declared().get("task"))
        except (KeyError, TypeError, ValueError, AttributeError):
            raise _bad_layout() from None
        if not tables or (len(tables) > 1 and not several) or len({table.name for table in tables}) < len(tables):
            raise _bad_layout()
        keys = [key for table in tables for key in table.foreign_keys]
        known = {table.name: [column.name for column in table.columns] for table in tables}
        if any(key.table in known and not set(key.references) <= set(known[key.table]) for key in keys):
            raise _bad_layout()
        if content is None:
            return self._attached(tables, several=several)
        holders = (n for n in self._tree.children(content) if isinstance(n.tag, str)) if several else iter([content])
        filled = [self._filled(table, next(holders, None)) for table in tables]
        if next(holders, None) is not None:
            raise _bad_layout()
        return replace(plain_tables(filled, several=several), task=task)

    def _attached(self, tables: list[Table], *, several: bool) -> Layout:
        name = self._given["Name"]
        sources = [one.source for one in tables if isinstance(one.source, Attachment) and not one.source.query]
        if len(sources) < len(tables):
            queries = (
                str(one.source.query) for one in tables if isinstance(one.source, Attachment) and one.source.query
            )
            note = f"'{name}' was a query, and SQL in an export is never run. Attach it again with --query and --name."
            self._notes.append("\n".join([note, *queries]))
        elif unasked := [".".join(source.relations[0]) for source in sources if not self._may_attach(name, source)]:
            # A document could name any table, and its derivations would copy from that at the next refresh.
            self._notes.append(
                f"'{name}' is only a reference to {listed(unasked, len(unasked))}. "
                "To let it read that, apply the document with --attach."
            )
        else:
            return plain_tables(tables, several=several)
        return ReferenceLayout()

    def _filled(self, table: Table, holder: XmlElement | None) -> Table:
        if holder is None or holder.tag != TABLE:
            raise _bad_layout()
        lines = ShapedRows(self._tree, table.row, table.columns, ()).lines(holder, table.order)
        columns = storing.numbered_columns(storing.copied_columns(table))
        table = storing.copied(table, copy_rows(self._runner, columns, lines, self._given["Name"]))
        if table.primary_key and (violations := self._runner.fetch(storing.key_violation(table))):
            value, _, row = violations[0]
            raise InputError(f"Row {row} of {table.name} repeats or lacks its key ({value}). Give each row its own.")
        return table


def _storable_json(text: str) -> Any:
    value = json.loads(text)
    # Escapes in JSON can spell NUL and lone surrogates, which no text of PostgreSQL holds.
    if b"\\u0000" in json.dumps(value, ensure_ascii=False, allow_nan=False).encode().replace(b"\\\\", b""):
        raise ValueError
    return value


def _declared_table(declared: dict[str, Any]) -> Table:
    loose = set(declared.get("any_scale", ()))
    equalities = declared.get("equality", {})
    documents = {
        name: kind for name, kind in declared.get("documents", {}).items() if kind in (XML_COLUMN, JSON_COLUMN)
    }
    columns = tuple(
        Column(
            name,
            kind,
            any_scale=name in loose,
            equality=equality_from_json(equalities.get(name)),
            document=documents.get(name, ""),
        )
        for name, kind in declared["columns"].items()
    )
    source = attachment_from_json(declared["attached"]) if "attached" in declared else Relation("")
    table = Table(declared["name"], columns, plain_row(columns), source)
    table = replace(
        table,
        primary_key=tuple(declared.get("primary_key", ())),
        foreign_keys=foreign_keys_from_json(declared.get("foreign_keys", [])),
        unenforced_key="unenforced_key" in declared and isinstance(source, Attachment),
    )
    # A type is written into SQL as it stands, so only our own are taken.
    known_types = all(column.type.removesuffix("[]") in COLUMN_TYPES for column in columns)
    keyed = {*table.primary_key, *(name for key in table.foreign_keys for name in key.columns)}
    one_table = not isinstance(source, Attachment) or source.query or len(source.relations) == 1
    links = (key.table and len(key.columns) == len(key.references) > 0 for key in table.foreign_keys)
    targets = (name for key in table.foreign_keys for name in (key.table, *key.references))
    named = table.name.strip() and all(declared["columns"]) and all(links) and all(type(one) is str for one in targets)
    if len(columns) > MAX_COLUMNS:
        raise LimitError(f"{table.name} has over {MAX_COLUMNS:,} columns. Split it.")
    if not (columns and known_types and one_table and keyed <= declared["columns"].keys() and named):
        raise ValueError
    return table


def _bad_layout() -> InputError:
    return InputError("The item's Layout does not describe its tables. Keep it as export wrote it, or remove Kind too.")

"""The XML of a table or result back to its rows, by the same tags that wrote it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from xdmsql.errors import InputError, did_you_mean, listed
from xdmsql.language.statement import XmlElement, elements_in, place_of
from xdmsql.readers.copy_text import FIELD_END, NULL, ROW_END, copy_marked, marked_array
from xdmsql.readers.xml_stream import GrowingTree
from xdmsql.schema.layout import POSITION, Column, Tag
from xdmsql.schema.stand_ins import restored

_NO_MEMBERS = "{}"


@dataclass(frozen=True, slots=True)
class _Reader:
    """A tag, with the numbers of the cells that its parts fill."""

    attributes: Mapping[str, int]
    children: Mapping[str, "_Reader"]
    text: int | None
    is_array: bool
    named: bool


def _is_filled(cell: str) -> bool:
    return cell is not NULL and cell is not _NO_MEMBERS


class ShapedRows:
    def __init__(self, tree: GrowingTree, row: Tag, columns: Sequence[Column], element_names: Sequence[str]) -> None:
        """Rule elements are stored as name=value, unless `element_names` says that there is only one name."""
        self.seen_names: dict[str, None] = {}
        self.seen_columns: set[str] = set()
        self._tree = tree
        self._columns = columns
        self._numbers = {column.name: number for number, column in enumerate(columns)}
        self._only_name = element_names[0] if len(element_names) == 1 else None
        self._prefixes: dict[tuple[tuple[str, str], ...], str] = {}  # by the attributes of a rule element
        # An export gives an array's SQL text, in an attribute, where child elements cannot tell it.
        exact = {tag.name: tag.members for tag in row.children if tag.members and not tag.named}
        self._rows = {row.name: self._reader(replace(row, attributes={**exact, **row.attributes}))}

    def lines(self, container: XmlElement, order: str) -> Iterator[str]:
        """Give the lines for a COPY into the columns, after a position unless `order` names one of them."""
        own = None if order == POSITION else self._numbers[order]
        arrays = [number for number, column in enumerate(self._columns) if column.is_array]
        position = 0
        for elements in self._tree.complete_children(container):
            rows = []
            for element in elements:
                position += 1
                cells: list[Any] = [NULL] * len(self._columns)
                if own is not None:
                    cells[own] = str(position)
                self._read(container, [element], self._rows, cells)
                for number in arrays:
                    if type(cells[number]) is list:
                        cells[number] = marked_array(cells[number])
                rows.append(cells if own is not None else [str(position), *cells])
            unseen = (name for name in self._numbers if name not in self.seen_columns)
            at = {name: self._numbers[name] + (own is None) for name in unseen}
            self.seen_columns.update(name for name in at if any(_is_filled(row[at[name]]) for row in rows))
            yield restored(copy_marked("".join([FIELD_END.join(row) + ROW_END for row in rows])))

    def _reader(self, tag: Tag) -> _Reader:
        text = self._numbers[tag.members] if tag.members else None
        return _Reader(
            {name: self._numbers[column] for name, column in tag.attributes.items()},
            {child.name: self._reader(child) for child in tag.children},
            text,
            text is not None and self._columns[text].is_array,
            tag.named,
        )

    def _read(self, parent: XmlElement, nodes: Iterable[Any], readers: Mapping[str, _Reader], cells: list[Any]) -> None:
        """Fill a row's cells from its nodes. An import spends its time in this loop."""
        for node in nodes:
            if node.tail and not node.tail.isspace():
                elements_in(parent, self._tree.label)
            if (reader := readers.get(node.tag)) is None:
                if isinstance(node.tag, str):
                    raise self._unknown(node, list(readers))
                continue
            attributes, text = node.items(), node.text or ""
            if text and (reader.text is None or len(node)) and not text.isspace():
                elements_in(node, self._tree.label)
            if reader.is_array and reader.text is not None:
                if reader.named:
                    if (prefix := self._prefixes.get(tuple(attributes))) is None:
                        prefix, attributes = self._prefix(node)
                    else:
                        attributes = ()
                    text = prefix + text.strip(" \t\r\n")
                if (members := cells[reader.text]) is NULL:
                    cells[reader.text] = [text]
                elif type(members) is list:
                    members.append(text)
            elif reader.text is not None:
                cells[reader.text] = text
            for name, value in attributes:
                if name not in reader.attributes:
                    near = did_you_mean(name, reader.attributes)
                    raise InputError(f"{node.tag} has no attribute {name}.{near}", place_of(node, self._tree.label))
                cells[reader.attributes[name]] = value
            if len(node):
                self._read(node, node, reader.children, cells)
            elif reader.children and node.tag not in self._rows:  # such as a BODY with no items
                for child in reader.children.values():
                    if child.is_array and child.text is not None and cells[child.text] is NULL:
                        cells[child.text] = _NO_MEMBERS

    def _prefix(self, element: XmlElement) -> tuple[str, list[tuple[str, str]]]:
        """Give what stands before a rule element's value, and its attributes other than the name."""
        attributes = dict(element.items())
        name = attributes.pop("Name", None) or attributes.pop("name", "")
        if not name or "=" in name or self._only_name not in (None, name):
            wanted = f'Name="{self._only_name}"' if self._only_name else "a Name, without = in it"
            raise InputError(f"{element.tag!s} needs {wanted}.", place_of(element, self._tree.label))
        self.seen_names[name] = None
        prefix = "" if self._only_name else f"{name}="
        if not attributes:
            self._prefixes[tuple(element.items())] = prefix
        return prefix, list(attributes.items())

    def _unknown(self, element: XmlElement, names: Sequence[str]) -> InputError:
        near = did_you_mean(str(element.tag), names)
        return InputError(
            f"{element.tag!s} cannot stand here, only {listed(names) or 'text'}.{near}",
            place_of(element, self._tree.label),
        )

"""JSON as a tree of elements: simple members are attributes, and objects and the members of arrays are children."""

from collections.abc import Collection, Iterable, Iterator
from functools import lru_cache
from typing import Any

from lxml import etree

from xdmsql.errors import Place
from xdmsql.readers.files import File
from xdmsql.readers.json_stream import StreamedObject, read_json
from xdmsql.readers.xml_nodes import BATCH_ROWS, Shredder
from xdmsql.readers.xml_stream import MAX_DEPTH, too_deep
from xdmsql.schema.names import distinct, xml_name

ROOT_NAME, RECORD, ITEM = "JSON", "ROW", "item"

_CACHED_TEMPLATES = 20_000
_TRUTHS = {True: "true", False: "false"}


class JsonShredder(Shredder):
    def __init__(self, encoding: str | None, missing: Collection[str], notes: list[str]) -> None:
        super().__init__(missing=missing)
        self._encoding, self._notes = encoding, notes
        self._templates: dict[tuple[object, ...], tuple[int, str]] = {}

    def _file(self, file: File, parent: int, parent_path: int) -> Iterator[str]:
        with read_json(file, self._encoding, self._notes, trims_zeros=True) as stream:
            try:
                if (records := stream.records()) is None:
                    yield from self._streamed(ROOT_NAME, stream.pairs(), parent, parent_path, 1)
                    yield from stream.end()
                else:
                    yield from self._streamed(ROOT_NAME, [(RECORD, records)], parent, parent_path, 1)
            except RecursionError:
                raise too_deep(Place(file.label)) from None

    def _streamed(
        self, name: str, pairs: Iterable[tuple[str, Any]], parent: int, parent_path: int, depth: int
    ) -> Iterator[str]:
        """Shred an object whose members are still being parsed."""
        own, (path, _), simple = self._next(), self._template(name, (), parent_path), {}
        for key, value in pairs:
            if isinstance(value, StreamedObject):
                yield from self._streamed(key, value.items(), own, path, depth + 1)
            elif isinstance(value, Iterator):
                for member in value:
                    self._parsed(key, member, own, path, depth + 1)
                    if len(self._rows) > BATCH_ROWS:
                        yield self._flush()
            elif value is not None:
                simple[key] = _TRUTHS.get(value, value)
        _, row = self._template(name, tuple(simple), parent_path)
        self._rows.append(row % (own, self._next(), parent, *simple.values(), "", ""))
        if len(self._rows) > BATCH_ROWS:
            yield self._flush()

    def _parsed(self, name: str, value: Any, parent: int, parent_path: int, depth: int) -> None:
        """Shred a value that has been parsed whole."""
        if value is None:
            return
        if depth > MAX_DEPTH:
            raise RecursionError
        own = self._position = self._position + 1
        members = value if type(value) is dict else {}
        if type(value) is list:  # a record that is a list is a basket
            members = {ITEM if (name, depth) == (RECORD, 2) else name: value}
        simple = {key: _TRUTHS.get(one, one) for key, one in members.items() if type(one) in (str, bool)}
        keys = tuple(simple)
        path, row = self._templates.get((name, keys, parent_path)) or self._template(name, keys, parent_path)
        if len(simple) < len(members):
            for key, inner in members.items():
                if key not in simple:
                    for member in inner if type(inner) is list else (inner,):
                        self._parsed(key, member, own, path, depth + 1)
        self._position += 1
        text = _TRUTHS.get(value, value) if type(value) in (str, bool) else ""
        self._rows.append(row % (own, self._position, parent, *simple.values(), text, ""))

    def _template(self, name: str, keys: tuple[str, ...], parent_path: int) -> tuple[int, str]:
        """Give the path and the row of an element that has these simple members."""
        if len(self._templates) > _CACHED_TEMPLATES:
            self._templates.clear()
        element = etree.Element(_element_name(name), dict.fromkeys(distinct(keys, _element_name), ""))
        found = self._templates[name, keys, parent_path] = self._form(element, parent_path)[:2]
        return found


@lru_cache(_CACHED_TEMPLATES)
def _element_name(key: str) -> str:
    """Spell a member's name as a column's is spelt, and without the few letters that only the parser refuses."""
    name = xml_name(key)
    try:
        etree.QName(name)
    except ValueError:
        return "_" + name.encode("ascii", "replace").decode().replace("?", "_")
    return name

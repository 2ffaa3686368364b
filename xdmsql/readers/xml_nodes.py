"""XML to rows of the node table, and the summary of their paths."""

import gc
import re
import shlex
from collections.abc import Callable, Collection, Iterable, Iterator
from itertools import islice
from typing import Any

from lxml import etree

from xdmsql.errors import InputError, LimitError, Place
from xdmsql.language.statement import XmlElement, place_of
from xdmsql.readers.copy_text import FIELD_END, ROW_END, copy_marked
from xdmsql.readers.files import File
from xdmsql.readers.xml_stream import MAX_DEPTH, GrowingTree, read_xml, too_deep
from xdmsql.schema.nodes import (
    ATTRIBUTE_START,
    ATTRIBUTE_VALUE,
    COMMENT,
    ELEMENT,
    INSTRUCTION,
    LAST_ID,
    ROOT,
    ROOT_PATH,
    NodePath,
    Summary,
)

EXACT_PATHS = 5000  # later paths are told apart by name only, so that the summary stays small
MAX_NAMES = 200_000

_CACHED_FORMS = 50_000
BATCH_ROWS = 1000
# lxml's own way looks each value up by its name, which takes quadratic time.
_MANY_ATTRIBUTES = 100
_MANY_VALUES = etree.XPath("@*", smart_strings=False)

# For nodes with one path and the same attributes: that path, a template for their rows, and what reads the values.
Form = tuple[int, str, Callable[[Any], Any]]


class Shredder:
    """Makes the rows of one item. Each method that yields gives batches of lines for COPY."""

    def __init__(self, exact_paths: int | None = None, missing: Collection[str] = ()) -> None:
        """Start an item. An attribute or a text that is one of the `missing` marks is left out."""
        marks = f"[ \t\r\n]*(?:{'|'.join(map(re.escape, missing))})[ \t\r\n]*"
        attribute = f"{ATTRIBUTE_START}[^{ATTRIBUTE_VALUE}]*{ATTRIBUTE_VALUE}{marks}(?=[{ATTRIBUTE_START}{FIELD_END}])"
        text = f"(?<={FIELD_END}){marks}(?={FIELD_END}[^{FIELD_END}{ROW_END}]*{ROW_END})"
        self._missing = re.compile(f"{attribute}|{text}") if missing else None
        self._exact_paths = exact_paths or EXACT_PATHS
        self.summary = Summary([NodePath(ROOT)])
        self.top_elements = 0
        self._path_numbers: dict[tuple[object, ...], int] = {}
        self._attribute_names: dict[int, set[str]] = {}
        self._forms: dict[tuple[object, ...], Form] = {}
        self._rows: list[str] = []
        self._position = 0

    def document(self, tree: GrowingTree, top_level: Iterable[XmlElement]) -> Iterator[str]:
        yield from self._nodes_of(tree, top_level, 0, ROOT_PATH)
        yield self._end()

    def folder(self, files: Iterable[tuple[str, File]]) -> Iterator[str]:
        folder_path, folder_row, _ = self._form(etree.Element("DOCUMENTS"), ROOT_PATH)
        self._position = folder_id = 1
        holder = etree.Element("DOCUMENT", File="", Folder="")
        path, row, _ = self._form(holder, folder_path)
        for name, file in files:
            try:
                holder.set("File", name)
            except ValueError:
                raise InputError("XML cannot hold this file's name. Rename it.", Place(ascii(file.label))) from None
            holder_id = self._next()
            try:
                yield from self._file(file, holder_id, path)
            except InputError as error:
                error.message += f" To load the other files: --exclude {shlex.quote(re.sub(r'#[0-9]+$', '', name))}"
                raise
            self._rows.append(row % (holder_id, self._next(), folder_id, name, name.rpartition("/")[0], "", ""))
            if len(self._rows) > BATCH_ROWS:
                yield self._flush()
        self._rows.append(folder_row % (folder_id, self._next(), 0, "", ""))
        yield self._end()

    def file(self, file: File) -> Iterator[str]:
        yield from self._file(file, 0, ROOT_PATH)
        yield self._end()

    def _file(self, file: File, parent: int, parent_path: int) -> Iterator[str]:
        with read_xml(file) as tree:
            yield from self._nodes_of(tree, tree.top_level(), parent, parent_path)

    def _nodes_of(self, tree: GrowingTree, nodes: Iterable[XmlElement], parent: int, parent_path: int) -> Iterator[str]:
        for node in nodes:
            key = (parent_path, node.tag, *node.keys(), node.prefix, *node.nsmap.items())
            path, row, values = self._forms.get(key) or self._form(node, parent_path, key)
            node_id = self._next()
            if isinstance(node.tag, str):
                self.top_elements += 1
                self.summary.id_attributes.extend(
                    p for p in tree.id_attributes() if p not in self.summary.id_attributes
                )
                yield from self._content(tree, node, node_id, path, 1)
            self._rows.append(row % (node_id, self._next(), parent, *values(node), node.text or "", ""))

    def _content(self, tree: GrowingTree, element: XmlElement, element_id: int, path: int, depth: int) -> Iterator[str]:
        """Shred an element's children while the parser is still adding to them, and free them."""
        while True:
            complete = tree.is_complete(element)
            ready = len(element) - (not complete)
            if ready > 0:
                self._whole_nodes(tree, islice(element, ready), str(element_id), path, depth + 1)
                del element[:ready]
            if complete:
                return
            if ready < 0 or not len(element[0]):
                yield self._flush()
                tree.grow()
                continue
            child = element[0]
            if depth >= MAX_DEPTH:
                raise too_deep(place_of(child, tree.label))
            child_path, row, values = self._form(child, path)
            child_id = self._next()
            yield from self._content(tree, child, child_id, child_path, depth + 1)
            texts = child.text or "", child.tail or ""
            self._rows.append(row % (child_id, self._next(), element_id, *values(child), *texts))
            del element[0]

    def _whole_nodes(self, tree: GrowingTree, top: Iterable[Any], top_parent: str, top_path: int, depth: int) -> None:
        """Shred nodes that are complete. Loading spends its time in this loop, hence the local names."""
        forms, add_row, plain = self._forms, self._rows.append, tree.names_tell_prefixes

        def walk(nodes: Iterable[Any], parent: str, parent_path: int, position: int, depth: int) -> int:
            for node in nodes:
                if depth > MAX_DEPTH:
                    raise too_deep(place_of(node, tree.label))
                key = (parent_path, node.tag, *node.keys())
                if not plain:
                    key += (node.prefix, *node.nsmap.items())
                path, row, values = forms.get(key) or self._form(node, parent_path, key)
                start = position + 1
                position = walk(node, str(start), path, start, depth + 1) + 1 if len(node) else start + 1
                add_row(row % (start, position, parent, *values(node), node.text or "", node.tail or ""))
            return position

        self._position = walk(top, top_parent, top_path, self._position, depth)

    def _form(self, node: XmlElement, parent_path: int, key: tuple[object, ...] | None = None) -> Form:
        names = _attribute_names(node)
        number = self._path_number(node, parent_path)
        known = self._attribute_names.setdefault(number, set())
        self.summary.paths[number].attributes.extend(name for name in names if name not in known)
        known.update(names)
        if len(known) > MAX_NAMES:
            raise LimitError(f"An element has over {MAX_NAMES:,} different attributes. Put values in text, not names.")
        attributes = "".join(f"{ATTRIBUTE_START}{name}{ATTRIBUTE_VALUE}%s" for name in names)
        row = FIELD_END.join(("%d", "%d", "%s", str(number), attributes, "%s", "%s")) + ROW_END
        form = number, row, _MANY_VALUES if len(names) > _MANY_ATTRIBUTES else type(node).values
        prefixed = [uri for prefix, uri in node.nsmap.items() if prefix]
        # The key tells neither an instruction's target, nor which of two prefixes for one URI an attribute has.
        if key and not isinstance(node, etree._ProcessingInstruction) and len(prefixed) == len(set(prefixed)):
            if len(self._forms) > _CACHED_FORMS:
                self._forms.clear()
            self._forms[key] = form
        return form

    def _path_number(self, node: XmlElement, parent_path: int) -> int:
        paths = self.summary.paths
        scope: dict[str, str] = {}
        if isinstance(node, etree._ProcessingInstruction):
            kind, name, prefix = INSTRUCTION, node.target, ""
        elif isinstance(node, etree._Comment):
            kind, name, prefix = COMMENT, "", ""
        else:
            kind, name, prefix = ELEMENT, str(node.tag).rpartition("}")[2], node.prefix or ""
            scope = {prefix or "": uri for prefix, uri in node.nsmap.items() if uri}
        identity = (kind, name, prefix, *sorted(scope.items()))
        parent: int | None = parent_path
        is_root = (kind, parent) == (ELEMENT, ROOT_PATH)  # which tells what the document is
        if (parent, *identity) not in self._path_numbers and len(paths) >= self._exact_paths and not is_root:
            parent = None
        if (parent, *identity) not in self._path_numbers:
            if len(paths) > MAX_NAMES:
                raise LimitError(
                    f"There are over {MAX_NAMES:,} different element names. Put values in text, not names."
                )
            self._path_numbers[parent, *identity] = len(paths)
            paths.append(NodePath(kind, parent, name, prefix, scope))
        return self._path_numbers[parent, *identity]

    def _next(self) -> int:
        self._position += 1
        return self._position

    def _flush(self) -> str:
        if self._position >= LAST_ID:
            raise LimitError(f"An item holds at most {LAST_ID // 2:,} elements. Load the data as several items.")
        rows = "".join(self._rows)
        batch = copy_marked(self._missing.sub("", rows) if self._missing else rows)
        self._rows.clear()
        gc.collect(0)  # a parser and its document form a cycle, and hold memory that the collector does not count
        return batch

    def _end(self) -> str:
        return f"{self._flush()}0\t{self._next()}\t\\N\t{ROOT_PATH}\t\t\t\n"


def _attribute_names(node: XmlElement) -> list[str]:
    """Give attributes' names as written. lxml gives a URI, and the prefix only through XPath."""
    names = node.keys()
    if not any(name.startswith("{") for name in names):
        return names
    written: list[str] = []
    node.xpath("@*[note(name())]", extensions={(None, "note"): lambda _, name: written.append(str(name))})
    return written

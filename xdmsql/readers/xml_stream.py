"""Parsing XML a chunk at a time, without the network and without reading outside the document's folder."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any
from urllib.parse import unquote

from lxml import etree

from xdmsql.errors import InputError, LimitError, Place, XdmError
from xdmsql.language.statement import XmlElement, elements_in, place_of
from xdmsql.readers.files import MAX_FIELD, File

MAX_DEPTH = 500

_CHUNK = 2**16
_CLAIMS_WIDE_ENCODING = re.compile(rb"(?i)(?:\xef\xbb\xbf)?<\?xml[^>]*encoding\s*=\s*.(?:utf-?(?:16|32)|unicode)")
_OPTIONS: dict[str, Any] = {
    "no_network": True,
    "attribute_defaults": True,  # also loads the DTD
    # Our own limits hold instead. Before 2.11, libxml2 would give up the one on entity expansion too.
    "huge_tree": etree.LIBXML_VERSION >= (2, 11),
    "collect_ids": False,
}


class SeveralDocumentsError(InputError):
    """Something follows the end of a document, which may be further documents."""


class _Definitions(etree.Resolver):
    """Gives the parser DTDs from the document's folder, and nothing else.

    libxml2 does not tell a resolver what it wants a file for. So a first parse that expands no entities learns
    which files the DTD needs, and whatever else the real parse asks for is an external general entity.
    """

    def __init__(self, file: File) -> None:
        self.learning = True
        self.needed: list[str] = []
        self.absent: list[str] = []
        self.refused: list[str] = []
        self._document = file.path

    def resolve(self, system_url: str, public_id: str, context: Any) -> Any:  # type: ignore[override]
        content = b""
        if self.learning:
            self.needed.append(system_url)
        elif system_url in self.needed:
            self.needed.remove(system_url)
        else:
            self.refused.append(system_url)
            return self.resolve_string(content, context)
        if path := self._in_folder(system_url):
            content = path.read_bytes()
        else:
            self.absent.append(system_url)
        return self.resolve_string(content, context, base_url=system_url)

    def _in_folder(self, url: str) -> Path | None:
        if self._document is None:
            return None
        with suppress(OSError, ValueError):
            folder = self._document.parent.resolve()
            path = (folder / unquote(url)).resolve()
            if path.is_relative_to(folder) and path.is_file():
                return path if path.stat().st_size <= MAX_FIELD else None
        return None


class GrowingTree:
    """A document that is parsed as far as its reader asks. The reader deletes what it has used."""

    def __init__(self, file: File, stream: IO[bytes]) -> None:
        self.label = file.label
        self.finished = False
        self._definitions = _Definitions(file)
        self._declarations = 0
        self._newest: XmlElement | None = None
        self._bytes_in_newest = 0
        chunks = iter(lambda: stream.read(_CHUNK), b"")
        head = [next(chunks, b"")]
        if not head[0].strip():
            raise InputError("The file is empty.", Place(self.label))
        if _CLAIMS_WIDE_ENCODING.match(head[0]):
            raise InputError(
                "The file declares the encoding UTF-16 or UTF-32, which is not the one that it has. "
                'Change its first line to <?xml version="1.0" encoding="UTF-8"?>.',
                Place(self.label, 1),
            )
        small = len(head[0]) < _CHUNK
        self._is_simple = small and b"<!DOCTYPE" not in head[0] and b"\0" not in head[0]
        root_tag = None if self._is_simple else self._read_prolog(head, chunks)
        self._definitions.learning = False
        events: Any = ("start-ns",) if small else ("start-ns", "start")
        self._parser = etree.XMLPullParser(events, tag=root_tag, resolve_entities=True, **_OPTIONS)
        self._parser.resolvers.add(self._definitions)
        self._chunks = chain(head, chunks)
        self._root: XmlElement | None = None
        while self._root is None:
            self.grow()
        self.root: XmlElement = self._root

    @property
    def names_tell_prefixes(self) -> bool:
        """Whether, so far, only the root declares namespaces, and each under one prefix."""
        return self._declarations == 0 or self._declarations == len(set(self.root.nsmap.values()))

    def grow(self) -> None:
        chunk = next(self._chunks, b"")
        try:
            if chunk:
                self._parser.feed(chunk)
            else:
                self._root, self.finished = self._parser.close(), True
        except etree.XMLSyntaxError as error:
            raise self._first_fault() or self._fault(error.msg, error.lineno) from None
        if fault := self._first_fault():
            raise fault
        event: Any
        for event in self._parser.read_events():
            if event[0] == "start-ns":
                self._declarations += 1
            elif self._root is None:
                self._root = event[1]
        if len(chunk) == _CHUNK:
            self._check_limits()

    def is_complete(self, node: XmlElement) -> bool:
        """Tell whether a node and the text after it have been parsed."""
        if self.finished or node.getnext() is not None:
            return True
        return any(ancestor.getnext() is not None for ancestor in node.iterancestors())

    def complete(self, node: XmlElement) -> XmlElement:
        """Parse to the end of a node that is small enough to hold whole."""
        for _ in range(MAX_FIELD // _CHUNK):
            if self.is_complete(node):
                return node
            self.grow()
        raise LimitError(f"The element is larger than {MAX_FIELD:,} bytes.", place_of(node, self.label))

    def children(self, element: XmlElement) -> Iterator[XmlElement]:
        """Give each child of an element as soon as it starts, and refuse text between them."""
        while (child := next(iter(element), None)) is not None or not self.is_complete(element):
            if child is None:
                self.grow()
                continue
            yield child
            if (self.complete(child).tail or "").strip() or (element.text or "").strip():
                break
            del element[0]
        elements_in(element, self.label)

    def complete_children(self, element: XmlElement) -> Iterator[Iterator[XmlElement]]:
        """Give an element's children, as many at a time as have been parsed to their end. Text is refused."""
        for _ in self.children(element):
            self.complete(element[0])
            ready = max(len(element) - (not self.is_complete(element)), 1)
            if any(node.tail and not node.tail.isspace() for node in islice(element, ready)):
                elements_in(element, self.label)
            yield (node for node in islice(element, ready) if isinstance(node.tag, str))
            del element[1:ready]

    def top_level(self) -> Iterator[XmlElement]:
        """Give the root element, with the comments and processing instructions around it."""
        yield from reversed(list(self.root.itersiblings(preceding=True)))
        yield self.root
        self.finish()
        yield from self.root.itersiblings()

    def finish(self) -> None:
        while not self.finished:
            self.grow()

    def skip_rest(self) -> None:
        """Parse to the end and keep nothing."""
        while not self.finished:
            node = self.root
            while len(node):
                del node[:-1]
                node = node[0]
            self.grow()

    def id_attributes(self) -> list[list[str]]:
        if self._is_simple:
            return []
        info = self.root.getroottree().docinfo
        declarations = (
            attribute
            for dtd in (info.internalDTD, info.externalDTD)
            if dtd is not None
            for element in dtd.iterelements()
            for attribute in element.iterattributes()
        )
        return [[str(found.elemname), str(found.name)] for found in declarations if found.type == "id"]

    def _read_prolog(self, head: list[bytes], chunks: Iterator[bytes]) -> str | None:
        """Find the root's tag and the DTD's files. What is read stays in `head`."""
        probe = etree.XMLPullParser(("start",), resolve_entities=False, **_OPTIONS)
        probe.resolvers.add(self._definitions)
        while head[-1] and len(head) <= MAX_FIELD // _CHUNK:
            for start in range(0, len(head[-1]), 2048):
                try:
                    probe.feed(head[-1][start : start + 2048])
                except etree.XMLSyntaxError:
                    return None  # the real parse will say what is wrong
                for _, root in probe.read_events():
                    return str(root.tag)
            head.append(next(chunks, b""))
        return None

    def _check_limits(self) -> None:
        newest, depth = self._root, 1
        while newest is not None and (child := next(reversed(newest), None)) is not None:
            newest, depth = child, depth + 1
        if depth > MAX_DEPTH + 2:
            raise too_deep(Place(self.label, newest.sourceline if newest is not None else None))
        self._bytes_in_newest = self._bytes_in_newest + _CHUNK if newest is self._newest else 0
        self._newest = newest
        if self._bytes_in_newest > MAX_FIELD:
            place = Place(self.label, newest.sourceline if newest is not None else None)
            raise LimitError(f"A text or tag is longer than {MAX_FIELD:,} bytes. Split it.", place)

    def _first_fault(self) -> XdmError | None:
        if self._definitions.refused:
            return InputError(
                f"The document uses the external entity {self._definitions.refused[0]}, and xdmsql reads none. "
                "Put its content in the document.",
                Place(self.label),
            )
        # libxml2 only warns of an entity that an absent DTD might declare, and leaves it out.
        for entry in self._parser.feed_error_log:
            if entry.level >= etree.ErrorLevels.ERROR or entry.type == etree.ErrorTypes.WAR_UNDECLARED_ENTITY:
                return self._fault(entry.message, entry.line)
        return None

    def _fault(self, message: str, line: int | None) -> XdmError:
        place = Place(self.label, line)
        if "amplification" in message or "entity nesting" in message:
            return LimitError("Entities expand to over 5 times the document's size. Write their text out.", place)
        if "Excessive depth" in message:
            return too_deep(place)
        remedy = "Mend the file there."
        if re.match(r"Entity '.*' not defined", message):
            absent = self._definitions.absent
            remedy = "Declare it in a DTD, or write the character itself."
            remedy = f"A DTD is read only from the document's folder, which lacks {absent[0]}." if absent else remedy
        elif "ncoding" in message:
            remedy = 'Save it as UTF-8, or name its encoding: <?xml version="1.0" encoding="…"?>.'
        goes_on = "Extra content" in message or "declaration allowed only" in message
        kind = SeveralDocumentsError if goes_on else InputError
        return kind(f"Not well-formed XML: {message.strip().rstrip('.')}. {remedy}", place)


def too_deep(place: Place | None) -> LimitError:
    return LimitError(f"Elements nest deeper than {MAX_DEPTH} levels. Flatten the document.", place)


@contextmanager
def read_xml(file: File) -> Iterator[GrowingTree]:
    with file.open() as stream:
        yield GrowingTree(file, stream)

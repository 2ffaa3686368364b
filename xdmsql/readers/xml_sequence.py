"""Several XML documents in one file, one after another."""

import codecs
import io
import re
from collections.abc import Iterator
from itertools import count
from typing import IO
from xml.parsers import expat

from xdmsql.errors import LimitError, Place
from xdmsql.readers.files import MAX_FIELD, File

_PIECE = 2**13
_DECLARATION = re.compile(rb"(?:\xef\xbb\xbf)?<\?xml\s[^>\n]*>")
_AFTER_THE_END = expat.errors.codes[expat.errors.XML_ERROR_JUNK_AFTER_DOC_ELEMENT]


def documents_in(name: str, file: File) -> Iterator[tuple[str, File]]:
    """Give each document of a file, named like events.xml#2. A file of one document keeps its name."""
    line, declaration = 1, b""
    with file.open() as stored:
        is_wide = stored.read(2) in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
        stored.seek(0)
        stream = codecs.EncodedFile(stored, "utf-8", "utf-16", "replace") if is_wide else stored
        pending = bytearray()
        for number in count(1):
            end = _end_of_document(stream, pending, "utf-8" if is_wide else None)
            if end is None and number == 1:
                yield name, file
                return
            label = f"{file.label}, document {number} (from line {line})"
            if end is None and len(pending) > MAX_FIELD:
                raise LimitError(f"It is larger than {MAX_FIELD:,} bytes. Give it a file of its own.", Place(label))
            document = bytes(pending[:end])
            line += document.count(b"\n")
            if own := _DECLARATION.match(document):
                declaration, document = (b"", document[own.end() :]) if is_wide else (own[0], document)
            yield f"{name}#{number}", File(label, file.path, io.BytesIO(document))
            if end is None:
                return
            end += len(codecs.BOM_UTF8) if pending.startswith(codecs.BOM_UTF8, end) else 0
            # A document without a declaration has the encoding of the one before it.
            pending[:end] = b"" if _DECLARATION.match(pending, end) else declaration


def _end_of_document(stream: IO[bytes], pending: bytearray, encoding: str | None) -> int | None:
    """Read on into `pending` until another document starts, and give that place. Faults are left to the real parse."""
    parser, fed = expat.ParserCreate(encoding), 0
    try:
        while len(pending) <= MAX_FIELD:
            if fed == len(pending):
                pending += stream.read(_PIECE)
            piece = pending[fed : fed + _PIECE]
            fed += len(piece)
            parser.Parse(piece, not piece)
            if not piece:
                break
    except expat.ExpatError as error:
        end = parser.ErrorByteIndex
        pending += stream.read(_PIECE if len(pending) < end + _PIECE else 0)
        has_mark = pending.startswith(codecs.BOM_UTF8 + b"<", end)
        if end > 0 and (has_mark or (error.code == _AFTER_THE_END and pending.startswith(b"<", end))):
            return end
    except (ValueError, LookupError):  # an encoding that expat lacks
        pass
    pending += stream.read(max(MAX_FIELD + 1 - len(pending), 0))
    return None

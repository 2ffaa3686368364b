"""Reading a file as text: its encoding, its lines and its accents."""

import io
import re
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from typing import IO

from xdmsql.errors import InputError, LimitError, Place
from xdmsql.readers.files import MAX_FIELD, File

# With a second code page among these, a file of few words would be read in either by chance.
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
_BLOCK = 2**16
# NFC would also replace compatibility ideographs, which tell names apart, and turn the Greek question mark into ;.
_COMPOSABLE = re.compile("[^\u037e\uf900-\ufaff\U0002f800-\U0002fa1f]+")


@contextmanager
def text_lines(file: File, encoding: str | None, notes: list[str]) -> Iterator[Iterator[str]]:
    """Read a text file's lines with their ends, and with accents composed, since macOS stores them apart."""
    with opened_text(file, encoding, notes) as text:
        yield chain.from_iterable(_blocks(text, file))


@contextmanager
def opened_text(file: File, encoding: str | None, notes: list[str]) -> Iterator[IO[str]]:
    chosen = encoding or _detect_encoding(file)
    if not encoding and not chosen.lower().startswith("utf"):
        notes.append(f"{file.label} was read as {chosen}. If letters look wrong, pass --encoding, such as cp1251.")
    with file.open() as stream:
        try:
            text = io.TextIOWrapper(stream, chosen, newline="")
        except LookupError:
            raise InputError(f"There is no encoding {chosen}. Examples: utf-8, utf-16, cp1252, cp1250.") from None
        try:
            yield text
        except UnicodeError as error:
            cause = getattr(error, "reason", error)
            raise InputError(f"The file is not all {chosen} ({cause}). Pass --encoding.", Place(file.label)) from None
        finally:
            text.detach()


def _blocks(text: IO[str], file: File) -> Iterator[Iterable[str]]:
    line = 1
    while block := text.read(_BLOCK):
        rest = text.readline(MAX_FIELD)
        block += rest
        if len(rest) == MAX_FIELD:
            raise LimitError(f"A line is longer than {MAX_FIELD:,} characters.", Place(file.label, line))
        if "\0" in block:
            place = Place(file.label, line + block.count("\n", 0, block.index("\0")))
            raise InputError("The line holds a NUL, which PostgreSQL cannot store. Remove it.", place)
        # Files that were joined keep their byte order marks.
        block = with_composed_accents(block.lstrip("\ufeff").replace("\n\ufeff", "\n"))
        lines, ends = block.splitlines(keepends=True), block.count("\n")
        # splitlines is the faster, but also ends a line at characters such as the form feed.
        yield lines if len(lines) == ends and block.endswith("\n") else io.StringIO(block, newline="")
        line += ends


def with_composed_accents(text: str) -> str:
    if unicodedata.is_normalized("NFC", text):
        return text
    return _COMPOSABLE.sub(lambda run: unicodedata.normalize("NFC", run[0]), text)


def _detect_encoding(file: File) -> str:
    import chardet  # slow to import, and XML never needs it

    with file.open() as stream:
        while block := stream.read(_BLOCK) + stream.readline(_BLOCK):
            if (detected := chardet.detect(block, include_encodings=_ENCODINGS)["encoding"]) != "ascii":
                return detected or "utf-8"
    return "utf-8"

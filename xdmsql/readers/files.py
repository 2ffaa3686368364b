"""Input files: their bytes, their text, and which ones a folder holds."""

import gzip
import io
import os
import re
import shutil
import tempfile
import unicodedata
import weakref
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import IO, cast

from xdmsql.errors import InputError, LimitError, Place, counted, did_you_mean, listed

MAX_FIELD = 64 * 2**20  # characters in one text, attribute or line
XML, DELIMITED, BASKETS, PROLOG = "XML", "CSV", "baskets", "Prolog"

_FORMATS = {
    **dict.fromkeys((".xml", ".xsd", ".xsl", ".svg", ".gpx", ".kml", ".rss", ".atom", ".xhtml", ".rdf"), XML),
    **dict.fromkeys((".csv", ".tsv", ".tab"), DELIMITED),
    ".dat": BASKETS,
    ".pl": PROLOG,
}
_NEVER_DATA = (".dtd", ".ent", ".mod", ".md", ".html", ".htm", ".bak", ".orig")
_BINARY = (".xlsx", ".xls", ".ods", ".parquet", ".zip", ".pdf", ".json", ".jsonl")
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
_CYRILLIC_WORD = re.compile(rb"[\xc0-\xff]{3}")
_BLOCK = 2**16
# NFC would also replace compatibility ideographs, which tell names apart, and turn the Greek question mark into ;.
_COMPOSABLE = re.compile("[^\u037e\uf900-\ufaff\U0002f800-\U0002fa1f]+")


@dataclass(frozen=True)
class File:
    label: str
    path: Path | None = None
    stream: IO[bytes] | None = None  # in place of a path; read from its start each time

    @classmethod
    def at(cls, path: Path) -> "File":
        if not path.is_fifo():
            return cls(str(path), path)
        with path.open("rb") as pipe:
            return cls.copy_of(str(path), pipe)

    @classmethod
    def copy_of(cls, label: str, pipe: IO[bytes]) -> "File":
        """Copy a pipe to a temporary file, since an input is read more than once."""
        copy = tempfile.TemporaryFile()  # noqa: SIM115
        shutil.copyfileobj(pipe, copy)
        file = cls(label, stream=copy)
        weakref.finalize(file, copy.close)
        return file

    @property
    def _is_gzipped(self) -> bool:
        return self.label[-3:].lower() == ".gz"

    @property
    def _plain_name(self) -> str:
        return self.label[:-3] if self._is_gzipped else self.label

    @property
    def stem(self) -> str:
        return Path(self._plain_name).stem

    @property
    def ending(self) -> str:
        return os.path.splitext(self._plain_name)[1].lower()  # noqa: PTH122 (pathlib is slow for a large folder)

    @property
    def format(self) -> str | None:
        ending = self.ending
        if ending in _FORMATS or ending in _NEVER_DATA or ending.endswith("~"):
            return _FORMATS.get(ending)
        with self.open() as stream:
            return XML if stream.read(256).lstrip(b"\xef\xbb\xbf\xff\xfe\0 \t\r\n").startswith(b"<") else None

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        try:
            if self.stream:
                self.stream.seek(0)
                yield self.stream
            else:
                assert self.path
                with gzip.open(self.path) if self._is_gzipped else self.path.open("rb") as stream:
                    yield cast(IO[bytes], stream)
        except FileNotFoundError:
            beside = [path.name for path in self.path.parent.glob("*")] if self.path else []
            near = did_you_mean(Path(self.label).name, beside)
            raise InputError(f"There is no such file.{near}", Place(self.label)) from None
        except (OSError, EOFError, zlib.error) as error:
            cause = getattr(error, "strerror", None) or error
            raise InputError(f"The file cannot be read: {cause}.", Place(self.label)) from None


def format_of(file: File) -> str:
    """Tell the format of a file that the user named."""
    if file.ending in _BINARY:
        raise InputError(f"xdmsql does not read {file.ending} files. Save the data as CSV or XML.", Place(file.label))
    return file.format or DELIMITED


@contextmanager
def text_lines(file: File, encoding: str | None, notes: list[str]) -> Iterator[Iterator[str]]:
    """Read a text file's lines with their ends, and with accents composed, since macOS stores them apart."""
    chosen = encoding or _detect_encoding(file)
    if not encoding and not chosen.lower().startswith("utf"):
        notes.append(f"{file.label} was read as {chosen}. If letters look wrong, pass --encoding.")
    with file.open() as stream:
        try:
            text = io.TextIOWrapper(stream, chosen, newline="")
        except LookupError:
            raise InputError(f"There is no encoding {chosen}. Examples: utf-8, utf-16, cp1252, cp1250.") from None
        try:
            yield chain.from_iterable(_blocks(text, file))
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
        block = _with_composed_accents(block.lstrip("\ufeff").replace("\n\ufeff", "\n"))
        lines, ends = block.splitlines(keepends=True), block.count("\n")
        # splitlines is the faster, but also ends a line at characters such as the form feed.
        yield lines if len(lines) == ends and block.endswith("\n") else io.StringIO(block, newline="")
        line += ends


def _with_composed_accents(text: str) -> str:
    if unicodedata.is_normalized("NFC", text):
        return text
    return _COMPOSABLE.sub(lambda run: unicodedata.normalize("NFC", run[0]), text)


def _detect_encoding(file: File) -> str:
    with file.open() as stream:
        sample = next((b for b in iter(lambda: stream.read(_BLOCK), b"") if not b.isascii() or b"\0" in b), b"")
        sample += stream.read(_BLOCK)
    if not sample:
        return "utf-8"
    import chardet  # slow to import, and most files never need it

    if b"\0" not in sample:  # lines of ASCII say nothing, and would outweigh the others
        sample = b"".join(line for line in sample.splitlines(keepends=True) if not line.isascii())
    # A lone é or £ is too little to choose an alphabet by.
    candidates = (*_ENCODINGS, "cp1251") if _CYRILLIC_WORD.search(sample) else _ENCODINGS
    detected = chardet.detect(sample, include_encodings=candidates)["encoding"]
    return detected if detected and detected != "ascii" else "utf-8"


@dataclass
class Folder:
    """The data files under a folder, by their relative paths. All have one format."""

    format: str
    files: dict[str, File]
    notes: list[str] = field(default_factory=list)


def read_folder(folder: Path) -> Folder:
    by_format: dict[str | None, dict[str, File]] = {}
    for name, file, usable in _entries(folder, "", folder.resolve()):
        by_format.setdefault(file.format if usable else None, {})[name] = file
    chosen = next((kind for kind in (XML, DELIMITED, BASKETS, PROLOG) if kind in by_format), None)
    if chosen is None:
        raise InputError("The folder holds no XML, CSV, basket or Prolog files.", Place(str(folder)))
    found = Folder(chosen, dict(sorted(by_format.pop(chosen).items())))
    if left := sorted(name for files in by_format.values() for name in files):
        found.notes.append(
            f"Left out {counted(len(left), 'file')} of {folder} (not {chosen}, hidden, or linked from outside): "
            f"{listed(left, most=20)}."
        )
    return found


def _entries(folder: Path, prefix: str, top: Path) -> Iterator[tuple[str, File, bool]]:
    """Walk a folder, giving each file with its relative path and whether it may be read."""
    try:
        with os.scandir(folder) as entries:
            for entry in entries:
                path, visible = folder / entry.name, not entry.name.startswith(".")
                if visible and entry.is_dir(follow_symlinks=False):
                    yield from _entries(path, f"{prefix}{entry.name}/", top)
                    continue
                usable = visible and entry.is_file() and (not entry.is_symlink() or path.resolve().is_relative_to(top))
                yield prefix + entry.name, File(str(path), path), usable
    except OSError as error:
        raise InputError(f"The folder cannot be read: {error.strerror}.", Place(error.filename)) from None

"""Input files: their bytes, their text, and which ones a folder holds."""

import bz2
import gzip
import io
import lzma
import os
import re
import shutil
import tempfile
import unicodedata
import weakref
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import IO, Any, TypeVar

from xdmsql.errors import InputError, LimitError, Place, counted, did_you_mean, listed

MAX_FIELD = 64 * 2**20  # characters in one text, attribute or line
XML, DELIMITED, BASKETS, PROLOG = "XML", "CSV", "baskets", "Prolog"
EXCEL, PARQUET, ARFF, JSON, ARCHIVE = "Excel", "Parquet", "ARFF", "JSON", "archive"
HIDDEN = (".", "~$", "__MACOSX")  # how such names start, with the lock files of Office and the forks of macOS
JSON_LINES = (".jsonl", ".ndjson")

_FORMATS = {
    **dict.fromkeys((".xml", ".xsd", ".xsl", ".svg", ".gpx", ".kml", ".rss", ".atom", ".xhtml", ".rdf"), XML),
    **dict.fromkeys((".csv", ".tsv", ".tab"), DELIMITED),
    **dict.fromkeys((".dat", ".basket"), BASKETS),
    **dict.fromkeys((".pl", ".b", ".f", ".n"), PROLOG),
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), EXCEL),
    **dict.fromkeys((".parquet", ".pq"), PARQUET),
    ".arff": ARFF,
    **dict.fromkeys((".json", ".geojson", *JSON_LINES), JSON),
    **dict.fromkeys((".zip", ".tar", ".tgz", ".tbz2", ".txz"), ARCHIVE),
}
_IN_FOLDERS = (XML, DELIMITED, BASKETS, PROLOG, PARQUET, EXCEL, ARFF, JSON)  # the first that a folder has is read
_NEVER_DATA = (".dtd", ".ent", ".mod", ".md", ".html", ".htm", ".bak", ".orig")
_COMPRESSED_ENDING = re.compile(r"\.(?:gz|bz2|xz)$", re.IGNORECASE)
# What a file starts with tells more than its name.
_DECOMPRESSORS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh[1-9](?:1AY&SY|\x17rE8P)": bz2.open,
    rb"\xfd7zXZ\0": lzma.open,
}
_BINARY_FORMATS = {
    rb"PAR1\x15": PARQUET,
    rb"\xd0\xcf\x11\xe0": EXCEL,
    rb"PK\x03\x04|PK\x05\x06|(?s:.{257})ustar[\0 ][0 ]": ARCHIVE,
}
_TEXT_FORMATS = {
    rb"<": XML,
    rb'\{\s*"[^"\n]*"\s*:|\[\s*[\[{]\s*"': JSON,
    rb"(?i)(?:%.*\s+)*@relation\s": ARFF,
}
_UNREAD_FORMATS = {
    rb"7z\xbc\xaf": "a 7z archive. Unpack it",
    rb"Rar!\x1a": "a RAR archive. Unpack it",
    rb"\x28\xb5\x2f\xfd": "packed with Zstandard. Unpack it",
    rb"\x1f\x8b|BZh[1-9]1AY&SY|\xfd7zXZ\0": "packed twice. Unpack it once",
    rb"%PDF-": "a PDF document. Save its data as CSV",
    rb"SQLite format 3\0": "an SQLite database. Save its tables as CSV",
    rb"ARROW1\0": "an Arrow file. Save it as Parquet",
    rb"\x89PNG|\xff\xd8\xff": "a picture. Load a file of data",
}
# With a second code page among these, a file of few words would be read in either by chance.
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
_BLOCK = 2**16
# NFC would also replace compatibility ideographs, which tell names apart, and turn the Greek question mark into ;.
_COMPOSABLE = re.compile("[^\u037e\uf900-\ufaff\U0002f800-\U0002fa1f]+")

Meaning = TypeVar("Meaning")


@dataclass(frozen=True)
class File:
    label: str
    path: Path | None = None
    stream: IO[bytes] | None = None  # read in place of the path, from its start each time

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
    def _plain_name(self) -> str:
        return _COMPRESSED_ENDING.sub("", self.label)

    @property
    def stem(self) -> str:
        """The name without its endings, of which sales.csv.zip has two."""
        stem = Path(Path(self._plain_name).stem)
        return stem.stem if self.zipped_format else stem.name

    @property
    def zipped_format(self) -> str | None:
        """The format that a name such as sales.csv.zip promises of the one file within."""
        return _FORMATS.get(Path(Path(self._plain_name).stem).suffix.lower()) if self.ending == ".zip" else None

    @property
    def ending(self) -> str:
        return os.path.splitext(self._plain_name)[1].lower()  # noqa: PTH122 (pathlib is slow for a large folder)

    @property
    def format(self) -> str | None:
        ending = self.ending
        if ending in _FORMATS or ending in _NEVER_DATA or ending.endswith("~"):
            return _FORMATS.get(ending)
        return _by_start(_TEXT_FORMATS, self.head().lstrip(b"\xef\xbb\xbf\xff\xfe\0 \t\r\n"))

    def head(self, size: int = 4096) -> bytes:
        with self.open() as stream:
            return stream.read(size)

    @contextmanager
    def open(self, *, unpacked: bool = True) -> Iterator[IO[bytes]]:
        """Open the file's content, which by default is unpacked on the way if it is compressed."""
        try:
            with self.path.open("rb") if self.path and not self.stream else nullcontext(self.stream) as stored:
                assert stored
                stored.seek(0)
                decompressor = _by_start(_DECOMPRESSORS, stored.read(10)) if unpacked else None
                stored.seek(0)
                with (decompressor or nullcontext)(stored) as stream:
                    yield stream
        except FileNotFoundError:
            beside = [path.name for path in self.path.parent.glob("*")] if self.path else []
            near = did_you_mean(Path(self.label).name, beside)
            raise InputError(f"There is no such file.{near}", Place(self.label)) from None
        except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
            cause = getattr(error, "strerror", None) or error
            raise InputError(f"The file cannot be read: {cause}.", Place(self.label)) from None


def _by_start(meanings: Mapping[bytes, Meaning], head: bytes) -> Meaning | None:
    return next((meaning for start, meaning in meanings.items() if re.match(start, head)), None)


def format_of(file: File) -> str:
    """Tell the format of a file that the user named. A binary one is known by its content, whatever its name."""
    head, named = file.head(), file.format
    if unread := _by_start(_UNREAD_FORMATS, head):
        raise InputError(f"The file is {unread}.", Place(file.label))
    binary = _by_start(_BINARY_FORMATS, head)
    if binary == ARCHIVE and (named == EXCEL or re.search(rb"\[Content_Types]\.xml|xl/work|opendocument\.spr", head)):
        return EXCEL
    if (
        named == EXCEL and not binary and not head.startswith(b"PK")
    ):  # many programs give their text exports such an ending
        if re.match(rb"\W*<", head):
            raise InputError("The file is HTML or XML, and no workbook. Save it as .xlsx.", Place(file.label))
        return DELIMITED
    return binary or named or DELIMITED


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


@dataclass
class Folder:
    """The data files under a folder, by their relative paths. All have one format."""

    format: str
    files: dict[str, File]
    notes: list[str] = field(default_factory=list)


def read_folder(folder: Path) -> Folder:
    return data_files(_entries(folder, "", folder.resolve()), str(folder), with_zipped=True)


def data_files(entries: Iterable[tuple[str, File, bool]], folder: str, *, with_zipped: bool = False) -> Folder:
    """Choose what to read of a folder or an archive. Each entry has its relative path, and whether it may be read.

    `with_zipped`, a file such as sales.csv.zip counts as what it holds, and the caller unpacks it.
    """
    by_format: dict[str | None, dict[str, File]] = {}
    for name, file, usable in entries:
        kind = ((with_zipped and file.zipped_format) or file.format) if usable else None
        by_format.setdefault(kind, {})[name] = file
    chosen = next((kind for kind in _IN_FOLDERS if kind in by_format), None)
    if chosen is None:
        raise InputError(f"It holds no files of data. The formats are {listed(_IN_FOLDERS, 9)}.", Place(folder))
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
                path, visible = folder / entry.name, not entry.name.startswith(HIDDEN)
                if visible and entry.is_dir(follow_symlinks=False):
                    yield from _entries(path, f"{prefix}{entry.name}/", top)
                    continue
                usable = visible and entry.is_file() and (not entry.is_symlink() or path.resolve().is_relative_to(top))
                yield prefix + entry.name, File(str(path), path), usable
    except OSError as error:
        raise InputError(f"The folder cannot be read: {error.strerror}.", Place(error.filename)) from None

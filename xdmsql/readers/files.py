"""Input files: their bytes and their format."""

import bz2
import gzip
import lzma
import os
import re
import shutil
import tempfile
import weakref
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, TypeVar

from xdmsql.errors import InputError, Place, did_you_mean

MAX_FIELD = 64 * 2**20  # characters in one text, attribute or line
XML, DELIMITED, BASKETS, PROLOG = "XML", "CSV", "baskets", "Prolog"
EXCEL, PARQUET, ARFF, JSON, ARCHIVE = "Excel", "Parquet", "ARFF", "JSON", "archive"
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
    # Many programs give their text exports the ending of a workbook.
    if named == EXCEL and not binary and not head.startswith(b"PK"):
        if re.match(rb"\W*<", head):
            raise InputError("The file is HTML or XML, and no workbook. Save it as .xlsx.", Place(file.label))
        return DELIMITED
    return binary or named or DELIMITED

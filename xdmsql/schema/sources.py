"""What an item that nothing derives was read from: files with their checksums, or tables."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Any

from xdmsql.errors import counted
from xdmsql.schema.layout import Attachment, Layout, TabularLayout


@dataclass(frozen=True)
class Source:
    """A file, a folder or a table. A file has its own name, without the path to it."""

    name: str
    size: int | None = None  # in bytes as stored. A table has none.
    sha256: str | None = None  # of a folder, that of the list which sha256sum prints for its files
    files: int | None = None  # how many it stands for, unless it is one file

    def __str__(self) -> str:
        if self.size is None:
            return f"the table {self.name}"
        files = "" if self.files is None else f"{counted(self.files, 'file')}, "
        return f"{self.name}: {files}{counted(self.size, 'byte')}, SHA-256 {self.sha256}"


def source_tables(layout: Layout) -> tuple[Source, ...]:
    """List the tables that an item is attached to, or is a snapshot of. For a query, those that it reads."""
    tables = layout.tables if isinstance(layout, TabularLayout) else ()
    read = (table.origin.source if table.origin else table.source for table in tables)
    names = (".".join(name) for one in read if isinstance(one, Attachment) for name in one.relations)
    return tuple(map(Source, dict.fromkeys(names)))


def sources_to_json(sources: Iterable[Source]) -> list[dict[str, Any]]:
    return [{name: value for name, value in asdict(one).items() if value is not None} for one in sources]


def sources_from_json(stored: Iterable[dict[str, Any]]) -> tuple[Source, ...]:
    """Read what `sources_to_json` wrote. Anything else raises TypeError."""
    sources = tuple(Source(**one) for one in stored)
    for one in sources:
        has_texts = isinstance(one.name, str) and isinstance(one.sha256, str | None)
        if not (has_texts and isinstance(one.size, int | None) and isinstance(one.files, int | None)):
            raise TypeError
    return sources

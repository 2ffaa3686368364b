"""The names, sizes and checksums of loaded files, for the lineage."""

import hashlib
import os
from collections.abc import Mapping, Sequence
from io import BufferedReader
from pathlib import Path
from typing import cast

from xdmsql.readers.files import File
from xdmsql.schema.sources import Source

MOST_SOURCES = 50


def checksums(given: Sequence[File], read: Mapping[str, File]) -> tuple[Source, ...]:
    """Describe each file or folder that was `given`. Of a folder, only the files that were `read` count."""
    if len(given) > MOST_SOURCES:
        return (_together(f"{_own_name(given[0])} and {len(given) - 1:,} more", read),)
    return tuple(_folder(one, one.path, read) if one.path and one.path.is_dir() else _file(one) for one in given)


def _file(file: File) -> Source:
    return Source(_own_name(file), *_size_and_checksum(file))


def _folder(folder: File, path: Path, read: Mapping[str, File]) -> Source:
    start = "" if path == Path() else os.path.join(path, "")  # noqa: PTH118 (pathlib drops the last slash)
    within = {file.label.removeprefix(start): file for file in read.values() if file.label.startswith(start)}
    return _together(f"{_own_name(folder)}/", within)


def _together(name: str, files: Mapping[str, File]) -> Source:
    """Describe several files by the checksum of what sha256sum prints for them, in the order of their names."""
    listing, total = hashlib.sha256(), 0
    for inner in sorted(files):
        size, checksum = _size_and_checksum(files[inner])
        listing.update(os.fsencode(f"{checksum}  {inner}\n"))
        total += size
    return Source(name, total, listing.hexdigest(), len(files))


def _size_and_checksum(file: File) -> tuple[int, str]:
    with file.open(unpacked=False) as stored:
        checksum = hashlib.file_digest(cast(BufferedReader, stored), "sha256").hexdigest()
        return stored.seek(0, os.SEEK_END), checksum


def _own_name(file: File) -> str:
    name = file.path.resolve().name if file.path and file.path.is_dir() else Path(file.label).name
    return name.encode(errors="replace").decode()  # a name on the disk need not be Unicode

"""Choosing the files to read of a folder or an archive."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from xdmsql.errors import InputError, Place, counted, listed
from xdmsql.readers.files import ARFF, BASKETS, DELIMITED, EXCEL, JSON, PARQUET, PROLOG, XML, File

HIDDEN = (".", "~$", "__MACOSX")  # how such names start, with the lock files of Office and the forks of macOS
_IN_FOLDERS = (XML, DELIMITED, BASKETS, PROLOG, PARQUET, EXCEL, ARFF, JSON)  # the first that a folder has is read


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

"""Finding the files of one item among the paths, folders and archives that were given."""

import fnmatch
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath

from xdmsql.errors import InputError, Place, counted, listed
from xdmsql.readers.archives import unpack
from xdmsql.readers.files import ARCHIVE, PROLOG, XML, File, format_of
from xdmsql.readers.folders import Folder, read_folder

_FAMILIES = {XML: XML, PROLOG: PROLOG}  # other formats can share an item


class InputFiles:
    """The files to read and their formats, both by the names that the files have within the item."""

    def __init__(self, given: Sequence[File], exclude: Sequence[str], notes: list[str]) -> None:
        self.given = given
        self.is_one_file = len(given) == 1
        self.files: dict[str, File] = {}
        self.formats: dict[str, str] = {}
        self._notes = notes
        self._unpacked: list[tempfile.TemporaryDirectory[str]] = []  # each is removed with this object
        self._gather(given)
        for pattern in exclude:
            self._leave_out(pattern)

    def has(self, *formats: str) -> bool:
        return any(one in formats for one in self.formats.values())

    def _gather(self, sources: Sequence[File]) -> None:
        found: list[tuple[str, File, str]] = []
        for source in sources:
            if source.path and source.path.is_dir():
                folder, prefix = read_folder(source.path), source.path.resolve().name
                folder.files = dict(self._unzipped(folder))
                self.is_one_file = False
            elif (kind := format_of(source)) == ARCHIVE:
                folder, prefix = self._unpack(source), source.stem
                self.is_one_file &= len(folder.files) == 1
            else:
                found.append((Path(source.label).name, source, kind))
                continue
            self._notes += folder.notes
            prefix = f"{prefix}/" if len(sources) > 1 else ""
            found += [(prefix + name, file, folder.format) for name, file in folder.files.items()]
        if len({_FAMILIES.get(kind) for *_, kind in found}) > 1:
            raise InputError(
                f"{listed(file.label for file in sources)} mix XML, Prolog and tables. Load them as separate items."
            )
        if len({name for name, *_ in found}) < len(found):
            found = [(Path(file.label).as_posix(), file, kind) for _, file, kind in found]
        self.files = {name: file for name, file, _ in found}
        self.formats = {name: kind for name, _, kind in found}

    def _unpack(self, archive: File) -> Folder:
        self._unpacked.append(tempfile.TemporaryDirectory(prefix="xdmsql-"))
        return unpack(archive, Path(self._unpacked[-1].name))

    def _unzipped(self, folder: Folder) -> Iterator[tuple[str, File]]:
        """Give a folder's files, with sales.csv in place of sales.csv.zip."""
        for name, file in folder.files.items():
            if not file.zipped_format:
                yield name, file
            elif (own := name[: -len(".zip")]) in folder.files:
                folder.notes.append(f"Left out {file.label}, which lies beside {own}.")
            else:
                inner = self._unpack(file)
                if inner.format != folder.format or len(inner.files) > 1:
                    raise InputError(
                        f"It is not one file of {folder.format}. Unpack it, or move it.", Place(file.label)
                    )
                yield own, File(file.label[: -len(".zip")], next(iter(inner.files.values())).path)

    def _leave_out(self, pattern: str) -> None:
        parts = {name: [name, *map(str, PurePosixPath(name).parents), *name.split("/")] for name in self.files}
        matching = [name for name in self.files if fnmatch.filter(parts[name], pattern.rstrip("/"))]
        if len(matching) in (0, len(self.files)):
            raise InputError(f"--exclude {pattern} matches {'every' if matching else 'no'} file. Change the pattern.")
        for name in matching:
            del self.files[name], self.formats[name]
        self._notes.append(f"Left out {counted(len(matching), 'file')} for {pattern}: {listed(matching)}.")

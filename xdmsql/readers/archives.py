"""Unpacking zip and tar files. No path in them is followed: each folder becomes a numbered one, and no link is made."""

import lzma
import shutil
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO

from xdmsql.errors import InputError, LimitError, Place
from xdmsql.readers.files import DELIMITED, File
from xdmsql.readers.folders import HIDDEN, Folder, data_files

MAX_UNPACKED = 20 * 2**30  # bytes
MAX_MEMBERS = 1_000_000

Member = tuple[str, int, Callable[[], IO[bytes] | None] | None]  # name, size, and what opens it if it is a plain file

# zipfile raises RuntimeError for a password, and its subclass NotImplementedError for an unknown method.
_FAULTS = (zipfile.BadZipFile, tarfile.TarError, RuntimeError, ValueError, zlib.error, lzma.LZMAError)


def unpack(archive: File, into: Path) -> Folder:
    """Unpack an archive into an empty folder, and choose its files as those of a folder are chosen."""
    entries = []
    folders: dict[PurePosixPath, Path] = {}
    unpacked = 0
    with archive.open() as stream:
        try:
            members = _zipped(stream, archive) if archive.head(2) == b"PK" else _tarred(stream)
            for count, (name, size, opened) in enumerate(members, 1):
                check_unpacked_size(unpacked := unpacked + size, archive)
                if count > MAX_MEMBERS:
                    raise LimitError(f"The archive has over {MAX_MEMBERS:,} files. Split it.", Place(archive.label))
                inner = PurePosixPath(name.replace("\\", "/").lstrip("/"))
                file = File(f"{archive.label}/{inner}")
                is_visible = not any(part.startswith(HIDDEN) for part in inner.parts)  # which .. is not
                if is_visible and inner.name and opened and (content := opened()):
                    folder = folders.setdefault(inner.parent, into / str(len(folders)))
                    folder.mkdir(exist_ok=True)
                    with content, (folder / inner.name).open("wb") as copy:
                        shutil.copyfileobj(content, copy)
                    file = replace(file, path=folder / inner.name)
                entries.append((inner, file))
        except _FAULTS as error:
            cause = "it needs a password" if "password" in str(error) else str(error).splitlines()[0].rstrip(":.")
            raise InputError(f"The archive cannot be unpacked: {cause}.", Place(archive.label)) from None
    return _chosen(entries, archive)


def check_unpacked_size(size: int, archive: File) -> None:
    if size > MAX_UNPACKED:
        raise LimitError(
            f"The file unpacks to more than {MAX_UNPACKED // 2**30} GB. Unpack it yourself, and load what it holds.",
            Place(archive.label),
        )


def _chosen(entries: list[tuple[PurePosixPath, File]], archive: File) -> Folder:
    readable = [(name, file) for name, file in entries if file.path]
    if len(readable) == 1 and not readable[0][1].format:  # such as a lone .txt
        return Folder(DELIMITED, {readable[0][0].name: readable[0][1]})
    tops = {name.parts[0] if len(name.parts) > 1 else "" for name, _ in readable}
    top = f"{tops.pop()}/" if len(tops) == 1 else ""
    return data_files(((str(name).removeprefix(top), file, bool(file.path)) for name, file in entries), archive.label)


def _zipped(stream: IO[bytes], archive: File) -> Iterator[Member]:
    with zipfile.ZipFile(stream) as zipped:
        # zipfile gives no more of a member than the size that is stated here.
        check_unpacked_size(sum(member.file_size for member in zipped.infolist()), archive)
        for member in zipped.infolist():
            if not member.is_dir():
                is_link = stat.S_ISLNK(member.external_attr >> 16)
                yield member.filename, member.file_size, None if is_link else partial(zipped.open, member)


def _tarred(stream: IO[bytes]) -> Iterator[Member]:
    with tarfile.open(fileobj=stream, mode="r|") as tarred:
        for member in tarred:
            if not member.isdir():
                yield member.name, member.size, partial(tarred.extractfile, member) if member.isfile() else None

"""Writing an export so that a failure never leaves half of one in place of a file."""

import gzip
import os
import secrets
import stat
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager, nullcontext, suppress
from functools import partial
from pathlib import Path
from typing import IO, cast

from xdmsql.errors import InputError, Place
from xdmsql.output.export.file_endings import Target, is_gzipped

_GZIP_LEVEL = 6  # as the gzip command; the module's 9 is several times slower


def write_text(pieces: Generator[str, None, None], to: Target) -> str | None:
    """Write to a stream or a file, which is compressed if it ends in .gz. Without either, give the text."""
    with closing(pieces):
        if to is None:
            return "".join(pieces)
        if not isinstance(to, str | os.PathLike):
            to.writelines(pieces)
            return None
        with opened_target(to) as stream:
            stream.writelines(piece.encode() for piece in pieces)
    return None


@contextmanager
def opened_target(to: str | os.PathLike[str]) -> Iterator[IO[bytes]]:
    target = Path(to).expanduser()
    # A pipe or /dev/stdout cannot be replaced, even where it leads to a file.
    special = target.exists() and (not target.is_file() or str(target).startswith(("/dev/std", "/dev/fd/")))
    target = target if special else target.resolve()
    try:
        with (
            target.open("ab") if special else _replacing(target) as file,
            gzip.GzipFile("", "wb", _GZIP_LEVEL, file, mtime=0) if is_gzipped(to) else nullcontext(file) as stream,
        ):
            yield cast(IO[bytes], stream)
    except OSError as error:
        raise InputError(f"The file cannot be written: {error.strerror}.", Place(str(to))) from None


@contextmanager
def _replacing(target: Path) -> Iterator[IO[bytes]]:
    """Open a new file that takes the target's place once it is on the disk, and that no more people can read."""
    unfinished = target.with_name(f".xdmsql-{secrets.token_hex(8)}")
    old = target.stat() if target.exists() else None
    try:
        with open(unfinished, "xb", opener=partial(os.open, mode=0o600 if old else 0o666)) as stream:
            if old:
                _take_over_access(unfinished, old)
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        unfinished.replace(target)
    finally:
        if unfinished.exists():
            unfinished.unlink()
    with suppress(OSError):  # not every system can sync a folder
        folder = os.open(target.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def _take_over_access(file: Path, old: os.stat_result) -> None:
    for owner, group in ((-1, old.st_gid), (old.st_uid, -1)) if hasattr(os, "chown") else ():
        with suppress(OSError):
            os.chown(file, owner, group)
    file.chmod(old.st_mode if file.stat().st_gid == old.st_gid else old.st_mode & ~stat.S_IRWXG)

"""Writing an export so that a failure never leaves half of one in place of a file."""

import os
import secrets
from collections.abc import Generator
from contextlib import closing
from pathlib import Path
from typing import IO

from xdmsql.errors import InputError, Place


def write_text(pieces: Generator[str, None, None], to: str | os.PathLike[str] | IO[str] | None) -> str | None:
    """Gives the text where there is nothing to write it to."""
    with closing(pieces):
        if to is None:
            return "".join(pieces)
        if not isinstance(to, str | os.PathLike):
            to.writelines(pieces)
            return None
        target = Path(to).expanduser()
        # A pipe or /dev/stdout cannot be replaced, even where it leads to a file.
        special = target.exists() and (not target.is_file() or str(target).startswith(("/dev/std", "/dev/fd/")))
        target = target if special else target.resolve()
        unfinished = target if special else target.with_name(f".xdmsql-{secrets.token_hex(8)}")
        try:
            with unfinished.open("a" if special else "w", encoding="utf-8", newline="") as stream:
                if not special and target.exists():
                    unfinished.chmod(target.stat().st_mode)
                stream.writelines(pieces)
            if not special:
                unfinished.replace(target)
        except OSError as error:
            raise InputError(f"The file cannot be written: {error.strerror}.", Place(str(to))) from None
        finally:
            if not special and unfinished.exists():
                unfinished.unlink()
    return None

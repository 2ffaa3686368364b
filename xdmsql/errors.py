"""The errors that users see. Each says where, what, and what to do."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any


@dataclass(frozen=True)
class Place:
    file: str
    line: int | None = None

    def __str__(self) -> str:
        return f"{self.file}:{self.line}" if self.line else self.file


class XdmError(Exception):
    """The base of every error that xdmsql raises on purpose."""

    exit_status = 1

    def __init__(self, message: str, place: Place | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.place = place

    def __str__(self) -> str:
        return f"{self.place}: {self.message}" if self.place else self.message

    @property
    def sqlstate(self) -> str | None:
        """The code of the server's error that caused this one. Its message may be in any language."""
        return getattr(self.__cause__, "sqlstate", None)


class RunError(XdmError):
    """The server refused or failed a step."""


class LimitError(RunError):
    """The input or the search is past a stated limit."""


class IncompleteRefreshError(RunError):
    """A refresh has skipped some items. It has published all the others."""

    def __init__(self, message: str, reasons: Mapping[str, str] | None = None, items: Sequence[Any] = ()) -> None:
        super().__init__(message)
        self.reasons = dict(reasons or {})  # by the name of each item that was skipped
        self.skipped = list(self.reasons)
        self.items = list(items)  # what `refresh` would have returned


class InputError(XdmError):
    """A wrong call, statement or file."""

    exit_status = 2


class NoDatabaseError(XdmError):
    """No usable PostgreSQL server."""

    exit_status = 3


class XdmWarning(UserWarning):
    """Something that the caller should know of a call that succeeded. The commands print it."""


class OtherDatabasesWarning(XdmWarning):
    """A call that names no item has left out the items of other XDM databases."""


@contextmanager
def located(place: Place | None, subject: str = "") -> Iterator[None]:
    """Give a place, and what stands there, to errors that have no place yet."""
    try:
        yield
    except XdmError as error:
        if error.place is None:
            error.place = place
            error.message = f"{subject} {error.message}".lstrip(" ")
        raise


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """Name the nearest known word in a sentence with a leading space, or give "" if none is near."""
    by_folded = {name.casefold(): name for name in known}
    nearest = get_close_matches(word.casefold(), by_folded, n=1)
    return f" Did you mean {by_folded[nearest[0]]}?" if nearest else ""


def listed(names: Iterable[object], most: int = 12) -> str:
    words = [str(name) for name in names]
    rest = f" and {len(words) - most} more" if len(words) > most else ""
    return ", ".join(words[:most]) + rest


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"

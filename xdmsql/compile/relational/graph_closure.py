"""Following links between names."""

from collections.abc import Callable, Iterable
from typing import TypeVar

T = TypeVar("T")


def reachable(start: T, following: Callable[[T], Iterable[T]]) -> set[T]:
    """Includes `start` only if a cycle leads back to it."""
    found, waiting = set[T](), [start]
    while waiting:
        new = set(following(waiting.pop())) - found
        found |= new
        waiting += new
    return found

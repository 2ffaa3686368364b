"""Following links between names."""

from collections.abc import Callable, Iterable


def reachable(start: str, following: Callable[[str], Iterable[str]]) -> set[str]:
    """Includes `start` only if a cycle leads back to it."""
    found, waiting = set[str](), [start]
    while waiting:
        new = set(following(waiting.pop())) - found
        found |= new
        waiting += new
    return found

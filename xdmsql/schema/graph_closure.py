"""The transitive closure of a directed graph, from some of its nodes."""

from collections.abc import Callable, Iterable
from typing import TypeVar

Node = TypeVar("Node")


def reachable(starts: Iterable[Node], following: Callable[[Node], Iterable[Node]]) -> set[Node]:
    """Find the nodes that one or more edges lead to. A start is among them only if a path leads to it."""
    found, waiting = set[Node](), list(starts)
    while waiting:
        new = set(following(waiting.pop())) - found
        found |= new
        waiting += new
    return found

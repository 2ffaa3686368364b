"""The transitive closure of a directed graph, from some of its nodes, and an order of those."""

from collections.abc import Callable, Iterable, Sequence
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


def in_dependency_order(starts: Sequence[Node], needed: Callable[[Node], Iterable[Node]]) -> list[Node]:
    """List the starts in their order, each after all that it needs. A cycle is cut where it closes."""
    seen: set[Node] = set()
    order, stack = [], [(node, False) for node in reversed(starts)]
    while stack:
        node, is_expanded = stack.pop()
        if is_expanded:
            order.append(node)
        elif node not in seen:
            seen.add(node)
            stack += [(node, True), *((one, False) for one in needed(node))]
    return order

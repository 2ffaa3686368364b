"""The order in which a cycle is joined: a variable at a time, so that the paths through it are merged early."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

Variables = frozenset[int]


class Stage(NamedTuple):
    """A stage is a slot's rows, or a join of earlier stages."""

    inputs: "int | tuple[Stage, ...]"
    checks: tuple[int, ...]  # those that are first possible here
    kept: Variables
    slots: int  # that have gone into it


def stages(slots: Sequence[Variables], checks: Sequence[Variables], upward: Variables) -> Stage:
    """Plan a cycle's join as a tree of stages, whose root keeps only the variables `upward`.

    A check is a comparison or a subtree, given by its variables.
    """
    waiting = dict(enumerate(checks))

    def possible(bound: Variables) -> tuple[int, ...]:
        found = tuple(number for number, needed in waiting.items() if needed <= bound)
        for number in found:
            del waiting[number]
        return found

    ready = [Stage(number, possible(given), given, 1) for number, given in enumerate(slots)]
    while len(ready) > 1:
        joined = _next_join(ready, waiting.values(), upward)
        ready = [stage for stage in ready if stage not in joined]
        own = possible(bound := _bound(joined))
        kept = bound & upward.union(_bound(ready), *waiting.values())
        ready.append(Stage(_connected(joined, upward), own, kept, sum(stage.slots for stage in joined)))
    return ready[0]._replace(kept=upward)


def _next_join(ready: list[Stage], checks: Collection[Variables], upward: Variables) -> list[Stage]:
    """Choose what to join next: all stages that have some variable, and the stages that add no variable to those.

    The join must touch the key, since away from it a join could pair all rows.
    """
    options = []
    for variable in sorted(_bound(ready) - upward):
        having = [stage for stage in ready if variable in stage.kept]
        bound = _bound(having)
        if len(having) > 1 and bound & upward and all(needed <= bound for needed in checks if variable in needed):
            cost = sum(stage.slots for stage in having), len(bound - upward)
            options.append((cost, [stage for stage in ready if stage.kept <= bound]))
    return min(options, key=lambda option: option[0])[1] if options else ready


def _bound(joined: Sequence[Stage]) -> Variables:
    return frozenset[int]().union(*(stage.kept for stage in joined))


def _connected(joined: Sequence[Stage], upward: Variables) -> tuple[Stage, ...]:
    """Order stages so that each has the most variables in common with those before it."""
    order, left = list[Stage](), list(joined)
    while left:
        bound = _bound(order)
        order.append(max(left, key=lambda stage: (len(stage.kept & bound), len(stage.kept & upward))))
        left.remove(order[-1])
    return tuple(order)

"""How much a frequent pattern says beyond its parts, by which a long result's first rows are chosen."""

from collections.abc import Mapping
from itertools import combinations
from math import prod

from xdmsql.compile.relational.atomsets import Pattern, independent_parts
from xdmsql.operators.relational.coverage_engine import CoverageEngine
from xdmsql.operators.relational.findings.conditions import Route
from xdmsql.operators.relational.logic.refinement import Bias
from xdmsql.operators.relational.logic.templates import Shapes, Template, fillings_of


class Merits:
    def __init__(self, counts: Mapping[Pattern, int], bias: Bias, engine: CoverageEngine) -> None:
        self._counts = counts
        self._bias = bias
        self._engine = engine
        self._shapes = Shapes()
        self._parts: dict[object, list[Template]] = {}

    def of(self, pattern: Pattern) -> float:
        """Give the share of individuals beyond what independent parts would have. A copy or dependency has none."""
        shape, fillings = self._shapes.of(pattern)
        if (parts := self._parts.get(shape)) is None:
            parts = self._parts[shape] = _unrelated_parts(pattern, self._bias, self._engine)
        apart = [self._counts.get(part.filled(fillings), 0) for part in parts]
        count, total = self._counts[pattern], self._engine.people.rows
        if count >= min(apart, default=0):
            return 0
        return round(count / total - prod(own / total for own in apart), 6)


def _unrelated_parts(pattern: Pattern, bias: Bias, engine: CoverageEngine) -> list[Template]:
    """Give a pattern's independent parts, if it has several, each with a constant, and no one row can meet two."""
    parts = [tuple(part) for part in independent_parts(pattern, range(bias.key_size))]
    if len(parts) < 2 or not all(map(fillings_of, parts)):
        return []
    for one, other in combinations(parts, 2):
        tests = fillings_of((*one, *other))
        if len({test[:2] for test in tests}) == 1:
            if any(test.test.operator != "=" for test in tests):
                return []
        elif not _rows_of(one, engine).isdisjoint(_rows_of(other, engine)):
            return []
    return [Template.of(bias.normal(part), fillings_of(pattern)) for part in parts]


def _rows_of(part: Pattern, engine: CoverageEngine) -> set[str]:
    """Name the tables that a part reads, besides the individual's own row."""
    route = Route.of(part, engine)
    return {*(lookup.table for lookup in route.lookups), *(part[at].relation for at in route.branches)}

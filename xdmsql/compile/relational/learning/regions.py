"""Tests on a column as look-ups: its constants cut its values into regions, and each region passes the same tests."""

import operator
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from math import isqrt
from typing import Any

from xdmsql.compile.quantiles import region_among
from xdmsql.compile.relational.atomsets import AMONG, PRESENT, Test
from xdmsql.compile.relational.join_tree import JoinNode
from xdmsql.compile.relational.query_text import constant_array
from xdmsql.compile.relational.relations import Relations, Source, value_text
from xdmsql.steps import Sql, Step, array, joined, sql

Cuts = Mapping[str, Mapping[str, Sequence[Any]]]  # by relation and column, the constants that it is tested against

_MOST_CODED_COLUMNS = 200
_MOST_WALKED_CUTS = 256
_COMPARE: dict[str, Callable[[int, int], bool]] = {
    "=": operator.eq,
    "<>": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


def cuts_of(roots: Sequence[JoinNode]) -> Cuts:
    values: dict[str, dict[str, set[Any]]] = {}
    for node in (node for root in roots for node in root.walk()):
        for (relation, _), alternatives in zip(node.shape[0], node.slots, strict=True):
            tested = values.setdefault(relation, defaultdict(set))
            for column, test in {pair for by_tests in alternatives.values() for tests in by_tests for pair in tests}:
                tested[column].update(test.constants)
    return {name: {column: in_order(found) for column, found in tested.items()} for name, tested in values.items()}


def in_order(values: Iterable[Any]) -> list[Any]:
    return sorted(values, key=_rank)


def _rank(value: Any) -> tuple[bool, Any]:
    """Order a value as PostgreSQL does, which puts NaN above all numbers."""
    return (True, 0) if value != value else (False, value)


def is_coded_ahead(source: Source) -> bool:
    """Tell whether a table of `coded_rows` is sure to fit. If not, each statement finds the regions that it tests."""
    return len(source.columns) <= _MOST_CODED_COLUMNS


def region(source: Source, column: str, kind: str, values: Sequence[Any]) -> Sql:
    """Give the region among a column's constants in which the value of the row `source` lies.

    Region 1 is null, 2 is below the first constant, 3 is equal to it, 4 is above it, and so on.
    """
    constants, name = constant_array(values, kind), f"source.{source.columns[column]}"
    value = Sql(f'{name} COLLATE "C"' if constants.type == "text" else f"{name}::{constants.type}")
    if constants.type not in ("text", "numeric") or len(values) <= _MOST_WALKED_CUTS:
        return region_among(value, Sql(constants.code))

    # width_bucket walks an array whose members vary in length, so it first finds a block, and then a place in that.
    def cuts(some: Sequence[Any]) -> Sql:
        return array(map(value_text, some), constants.type)

    size = isqrt(len(values))
    blocks = (
        f"WHEN {number} THEN {2 * start} + {region_among(value, cuts(values[start : start + size])).code}"
        for number, start in enumerate(range(0, len(values), size))
    )
    return Sql(f"(CASE width_bucket({value.code}, {cuts(values[size::size]).code}) {' '.join(blocks)} ELSE 1 END)")


def coded_rows(name: str, relations: Relations, source: Source, cuts: Mapping[str, Sequence[Any]]) -> Step:
    """Copy a relation, with each tested column also as its `region`."""
    regions = (
        sql("{region} AS region_{n}", region=region(source, column, relations[name].types[column], values), n=number)
        for number, (column, values) in enumerate(cuts.items())
    )
    return Step(
        "regions", "SELECT {all} FROM {table} source", all=joined(", ", [Sql("*"), *regions]), table=Sql(source.table)
    )


def passing_by_region(members: int, tests: Mapping[Test, int], cuts: Sequence[Any]) -> list[int]:
    """List, for each region of a column, the atomsets that no test on that column rules out."""
    regions = 2 * len(cuts) + 2
    failing = [0] * regions
    equal: dict[int, int] = defaultdict(int)
    for test, bits in tests.items():
        failing[0] |= bits
        if test.operator == AMONG:
            passing = {2 * bisect_left(cuts, _rank(value), key=_rank) + 2 for value in test.value}
            failing = [own if at in passing else own | bits for at, own in enumerate(failing)]
        elif test.operator != PRESENT:
            own = 2 * bisect_left(cuts, _rank(test.value), key=_rank) + 2
            if test.operator == "=":
                equal[own] |= bits
            else:
                for region in range(1, regions):
                    failing[region] |= 0 if _COMPARE[test.operator](region, own) else bits
    # Equalities are many, so they are combined once. Two different ones on one column can never both hold.
    any_equality = contradictory = 0
    for bits in equal.values():
        contradictory |= any_equality & bits
        any_equality |= bits
    return [members & ~(failing[r] | contradictory | (any_equality & ~equal.get(r, 0))) for r in range(regions)]

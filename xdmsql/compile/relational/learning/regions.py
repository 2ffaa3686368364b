"""Tests on a column as look-ups: its constants cut its values into regions, and each region passes the same tests."""

import operator
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from xdmsql.compile.relational.atomsets import AMONG, PRESENT, Test
from xdmsql.compile.relational.join_tree import JoinNode
from xdmsql.compile.relational.query_text import constant_array
from xdmsql.compile.relational.relations import Relations, Source
from xdmsql.steps import Sql, Step, joined, sql

Cuts = Mapping[str, Mapping[str, Sequence[Any]]]  # by relation and column, the constants that it is tested against

_MOST_CODED_COLUMNS = 200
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
    """PostgreSQL puts NaN above all numbers."""
    return (True, 0) if value != value else (False, value)


def is_coded_ahead(source: Source) -> bool:
    """Whether a table of `coded_rows` is sure to fit. If not, each statement finds the regions that it tests."""
    return len(source.columns) <= _MOST_CODED_COLUMNS


def region(source: Source, column: str, kind: str, values: Sequence[Any]) -> Sql:
    """Give the region among a column's constants in which the value of the row `source` lies.

    Region 1 is null, 2 is below the first constant, 3 is equal to it, 4 is above it, and so on.
    """
    constants = constant_array(values, kind)
    typed = '{value} COLLATE "C"' if constants.type == "text" else "{value}::{kind}"
    return sql(
        "coalesce(2 + 2 * width_bucket({value}, {cuts}) - ({value} = ANY ({cuts}))::integer, 1)",
        value=sql(typed, value=Sql(f"source.{source.columns[column]}"), kind=Sql(constants.type)),
        cuts=Sql(constants.code),
    )


def coded_rows(name: str, relations: Relations, source: Source, cuts: Mapping[str, Sequence[Any]]) -> Step:
    """The relation, with each tested column also as its `region`."""
    regions = (
        sql("{region} AS region_{n}", region=region(source, column, relations[name].types[column], values), n=number)
        for number, (column, values) in enumerate(cuts.items())
    )
    return Step(
        "regions", "SELECT {all} FROM {table} source", all=joined(", ", [Sql("*"), *regions]), table=Sql(source.table)
    )


def passing_by_region(members: int, tests: Mapping[Test, int], cuts: Sequence[Any]) -> list[int]:
    """For each region of a column, the atomsets that no test on that column rules out."""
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

"""The first rule of a long list that holds, from one look-up a parameter and not a test for each rule."""

import operator
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import inf, nextafter

from xdmsql.compile.classification.conditions import Condition, Value, decimal_of
from xdmsql.compile.quantiles import region_among
from xdmsql.compile.units.typed_parameters import Parameter
from xdmsql.steps import Sql, array, joined, sql

_FEWEST_RULES = 40
_MOST_WORK = 300_000  # a parameter's values times the rules, which bounds the length of the SQL
_COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}

Uses = dict[Condition, int]  # for each condition, a bit for each rule that has it


def first_rule(rules: Sequence[Sequence[Condition]], parameters: Mapping[str, Parameter]) -> Sql | None:
    """Write the number, from 1, of the first rule that holds, or give None where trying them in turn is better.

    The last rule has no conditions.
    """
    if len(rules) < _FEWEST_RULES:
        return None
    uses: dict[str, Uses] = defaultdict(lambda: defaultdict(int))
    for bit, conditions in enumerate(reversed(rules)):
        for condition in conditions:
            uses[condition.parameter.name][condition] |= 1 << bit
    values = {name: sorted({value for one in own for value in one.values}, key=str) for name, own in uses.items()}
    if not uses or max(map(len, values.values())) * len(rules) > _MOST_WORK:
        return None
    masks = (_allowed(parameters[name], values[name], own, len(rules)) for name, own in uses.items())
    return sql("position(B'1' IN (\n  {masks}))", masks=joined("\n& ", masks))


def _allowed(parameter: Parameter, values: Sequence[Value], uses: Uses, rules: int) -> Sql:
    """Write a bit string with a bit for each rule whose conditions on this parameter a unit meets."""

    def mask(value: Value | None, tests: Uses = uses) -> str:
        bits = (1 << rules) - 1
        for condition, own in tests.items():
            if not _holds(condition, value):
                bits &= ~own
        return f"x{bits << -rules % 4:0{(rules + 3) // 4}x}"

    if parameter.exact:
        # No decimal is next to another, so a value goes by its place: odd at a bound, and even between two.
        bounds = sorted(set(map(decimal_of, values)))
        places = {bound: 2 * number + 1 for number, bound in enumerate(bounds)}
        by_place: Uses = defaultdict(int)
        for condition, own in uses.items():
            by_place[replace(condition, values=tuple(places[decimal_of(one)] for one in condition.values))] |= own
        return sql(
            "({masks})[{region}]",
            masks=array((mask(place, by_place) for place in [None, *range(2 * len(bounds) + 1)]), "varbit"),
            region=region_among(parameter.field, array(map(str, bounds), "numeric")),
        )
    if parameter.ordered:
        # From one start to the next, all values pass the same tests.
        starts = sorted({-inf, *map(float, values), *(nextafter(float(value), inf) for value in values)})
        return sql(
            "({masks})[coalesce(width_bucket({value}, {starts}), 0) + 1]",
            masks=array(map(mask, [None, *starts]), "varbit"),
            value=parameter.field,
            starts=array(map(repr, starts), "float8"),
        )
    return sql(
        "CASE {value} {known} ELSE CASE WHEN {value} IS NULL THEN {missing}::varbit ELSE {other}::varbit END END",
        value=parameter.field,
        known=joined(" ", (sql("WHEN {v} THEN {mask}::varbit", v=one, mask=mask(one)) for one in values or [""])),
        missing=mask(None),
        other=mask(inf),
    )


def _holds(condition: Condition, value: Value | None) -> bool:
    if value is None:
        return condition.passes_missing
    if compare := _COMPARISONS.get(condition.op):
        return bool(compare(value, condition.values[0]))
    return (value in condition.values) == (condition.op in ("in", "missing"))

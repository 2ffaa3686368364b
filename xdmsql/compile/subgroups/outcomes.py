"""The strata of a number, the exact outcome of the subgroups that were found, and their units."""

from collections.abc import Sequence

from xdmsql.compile.classification.conditions import Condition, on_field
from xdmsql.compile.quantiles import quantiles
from xdmsql.compile.units.typed_parameters import UnitRows
from xdmsql.steps import Relation, Sql, Step, all_of, array, joined, sql, union_all


def outcome_quantiles(encoded: Sequence[Relation], shares: Sequence[float]) -> Step:
    query = "SELECT {quantiles} FROM ({outcomes}) unit"
    return Step("outcome_quantiles", query, quantiles=quantiles(Sql("y"), shares), outcomes=_outcomes(encoded))


def stratum_among(cuts: Sequence[float]) -> Sql:
    """Write the number of the stratum of a unit's outcome. Each cut starts a stratum."""
    return sql("width_bucket(y, {cuts})", cuts=array(map(repr, cuts), "float8"))


def stratum_means(encoded: Sequence[Relation], stratum: Sql) -> Step:
    query = "SELECT {stratum}, avg(y) FROM ({outcomes}) unit GROUP BY 1"
    return Step("stratum_means", query, stratum=stratum, outcomes=_outcomes(encoded))


def stratum_of_class(number: int) -> Sql:
    return sql("(y = {number})::integer", number=number)


def outcome_sums(encoded: Relation, subgroups: Sequence[tuple[Sequence[Sql], int | None]]) -> Step:
    """Give two arrays: the units that pass each subgroup's tests, and those of its class or else their sum."""
    counts, sums = [], []
    for tests, class_number in subgroups:
        outcome = Sql("y") if class_number is None else stratum_of_class(class_number)
        counts.append(sql("count(*) FILTER (WHERE {tests})", tests=all_of(tests)))
        sums.append(sql("coalesce(sum({y}) FILTER (WHERE {tests}), 0)::float8", y=outcome, tests=all_of(tests)))
    query = "SELECT ARRAY[{counts}],\nARRAY[{sums}]\nFROM {encoded} unit"
    return Step("outcome_sums", query, counts=joined(",\n", counts), sums=joined(",\n", sums), encoded=encoded)


def stored_conditions(table: Sql, subgroup: int) -> Step:
    query = "SELECT parameter, comparison, value FROM ({table}) test WHERE subgroup = {subgroup} ORDER BY id"
    return Step("stored_conditions", query, table=table, subgroup=subgroup)


def members(units: UnitRows, conditions: Sequence[Condition], shown: Sequence[Sql]) -> Step:
    """Copy the units that have a class and meet the conditions: `id`, `unit`, `label` and the `shown` values."""
    return Step(
        "members",
        "SELECT id, unit, label, {shown} FROM ({units}) unit WHERE label IS NOT NULL AND {tests}",
        shown=joined(", ", (sql("{value} AS shown{n}", value=value, n=n) for n, value in enumerate(shown))),
        units=units.query,
        tests=all_of(on_field(one, one.parameter.field) for one in conditions),
    )


def listing(members: Relation, shown: int) -> Step:
    values = joined(", ", (Sql(f"shown{number}") for number in range(shown)))
    return Step(
        "reasons", "SELECT unit, label, {values} FROM {members} unit ORDER BY id", values=values, members=members
    )


def _outcomes(encoded: Sequence[Relation]) -> Sql:
    return union_all(sql("SELECT y FROM {part} unit", part=part) for part in encoded)

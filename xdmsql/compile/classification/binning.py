"""The steps that look at the classes and parameters of training units, and encode each value as a small number."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import inf, nextafter

from xdmsql.compile.fields import Field
from xdmsql.compile.parameters import Parameter, UnitRows
from xdmsql.placement import by_shard, on_shards
from xdmsql.steps import Sql, Step, array, joined, lookup, sql

_MOST_COMPARED = 12  # categories that are found faster one by one than by a lookup


@dataclass(frozen=True)
class Bins:
    """Bin 0 holds the missing values, and the last one whatever lies beyond the edges or categories."""

    parameter: Parameter
    edges: tuple[float, ...] = ()  # bin n ends with the n-th edge
    categories: tuple[str, ...] = ()  # commonest first
    bits: float = 0.0  # the entropy of a unit's bin

    @property
    def size(self) -> int:
        return len(self.edges) + len(self.categories) + 2


def class_counts(units: UnitRows, most: int) -> Step:
    """The units without a class come first, under null."""
    return Step(
        "class_counts",
        """
        SELECT {label} COLLATE "C", sum(count)::bigint
        FROM ({counts}) label
        GROUP BY 1 ORDER BY 1 NULLS FIRST LIMIT {most}
        """,
        label=_trimmed("untrimmed_label"),
        counts=by_shard(sql("SELECT untrimmed_label, count(*) FROM ({units}) unit GROUP BY 1", units=units.query)),
        most=most,
    ).kept()


def target_range(units: UnitRows) -> Step:
    step = Step(
        "target_range",
        """
        SELECT count(*), count(target), min(target), max(target),
               sum(target) FILTER (WHERE abs(target) < 1e200), bool_and(target = trunc(target))
        FROM (SELECT target FROM ({units}) unit OFFSET 0) unit
        """,
        units=units.query,
    )
    merge = """
        SELECT sum(units)::bigint, sum(known)::bigint, min(low), max(high), sum(total ORDER BY total), bool_and(whole)
        FROM partial shard (units, known, low, high, total, whole)
        """
    return on_shards(step, sql(merge)).kept()


def sample_with_repeats(units: UnitRows, one_in: int) -> Step:
    """For `UnitRows.over`. Rows that are alike are taken in turn, since their hash would take all of them or none.

    They agree in a cluster's distribution column too, and so lie on one shard.
    """
    cheapest = [(one.field if one.ordered else one.untrimmed, one.field) for one in units.parameters]
    step = Step(
        "sample",
        """
        SELECT NULL::text AS label, {names}
        FROM (SELECT id, {values}, row_number() OVER (PARTITION BY id) AS turn FROM ({rows}) unit) unit
        WHERE (hashint8(id) + turn) & {mask} = 0
        """,
        names=joined(", ", (name for _, name in cheapest)),
        values=joined(", ", (sql("{value} AS {name}", value=value, name=name) for value, name in cheapest)),
        rows=units.query,
        mask=one_in - 1,
    )
    return on_shards(step)


def value_counts(units: UnitRows, parameters: Sequence[Parameter], one_in: int, most_categories: int) -> Step:
    """In a sample. For each parameter: its number, then its values and their counts, numbers packed as bytes."""
    values = [one.field if one.ordered else one.untrimmed for one in parameters]
    pairs = list(zip(parameters, values, strict=True))
    counted = sql(
        """
        SELECT CASE {which} END AS parameter, coalesce({numbers}) AS number, coalesce({texts}) AS text, count(*)
        FROM (SELECT {values} FROM ({rows}) unit OFFSET 0) unit
        GROUP BY GROUPING SETS ({values})
        """,
        which=joined(" ", (sql("WHEN grouping({v}) = 0 THEN {n}", v=value, n=one.number) for one, value in pairs)),
        numbers=joined(", ", [value for one, value in pairs if one.ordered], empty="NULL::float8"),
        texts=joined(", ", [value for one, value in pairs if not one.ordered], empty="NULL::text"),
        values=joined(", ", values),
        rows=_sample(units, one_in),
    )
    merge = Sql("SELECT parameter, number, text, sum(count)::bigint AS count FROM partial GROUP BY 1, 2, 3")
    step = Step(
        "value_counts",
        """
        WITH counted AS (
            {counted})
        SELECT parameter, array_send(array_agg(number)), NULL::text[], array_send(array_agg(count))
        FROM counted WHERE number IS NOT NULL GROUP BY parameter
        UNION ALL
        SELECT parameter, NULL, array_agg(text ORDER BY rank), array_send(array_agg(count ORDER BY rank))
        FROM (SELECT *, row_number() OVER (PARTITION BY parameter ORDER BY count DESC, text) AS rank
              FROM (SELECT parameter, {trimmed} COLLATE "C" AS text, sum(count)::bigint AS count
                    FROM counted WHERE {trimmed} IS NOT NULL GROUP BY 1, 2) category) category
        WHERE rank <= {most} GROUP BY parameter
        """,
        counted=by_shard(counted, merge),
        trimmed=_trimmed("text"),
        most=most_categories,
    )
    return step.with_settings(enable_sort="off").kept()


def sampled_numbers(units: UnitRows, parameters: Sequence[Parameter], one_in: int) -> Step:
    """As `value_counts`, with no counts: real numbers seldom repeat, so grouping them would be work for nothing."""
    packed = "array_send(array_agg({v}) FILTER (WHERE {v} IS NOT NULL))"
    values = joined(", ", (one.field for one in parameters))
    return Step(
        "sampled_numbers",
        """
        SELECT parameter, numbers, NULL, NULL
        FROM (SELECT ARRAY[{packed}] AS packed FROM ({sample} OFFSET 0) unit) sample,
             unnest({places}, packed) found (parameter, numbers)
        WHERE numbers IS NOT NULL
        """,
        packed=joined(",\n", (sql(packed, v=one.field) for one in parameters)),
        sample=by_shard(sql("SELECT {values} FROM ({rows}) unit", values=values, rows=_sample(units, one_in))),
        places=array((one.number for one in parameters), "integer"),
    ).kept()


def encoded(units: UnitRows, bins: Sequence[Bins], outcome: Sql, part: int, parts: int) -> Step:
    """One of several parts: `y`, then each parameter's bin as `b0`, `b1`, …"""
    columns = (sql("({bin})::smallint AS b{n}", bin=_bin(one), n=number) for number, one in enumerate(bins))
    step = Step(
        "encoded",
        "SELECT {outcome} AS y,\n  {columns}\nFROM ({units}) unit WHERE {is_own}",
        outcome=outcome,
        columns=joined(",\n", columns),
        units=units.query,
        is_own=_in_part(units, bins, part, parts),
    )
    return on_shards(step).kept()


def class_number(classes: Sequence[str]) -> Sql:
    """From 0."""
    return sql("({number})::smallint", number=_place(Sql("untrimmed_label"), Sql("label"), classes, 0))


def target_from(origin: float) -> Sql:
    return sql("target - {origin}::float8", origin=repr(origin))


def _sample(units: UnitRows, one_in: int) -> Sql:
    if one_in == 1:
        return units.query
    return sql("SELECT * FROM ({rows}) unit WHERE hashint8(id) & {mask} = 0", rows=units.query, mask=one_in - 1)


def _trimmed(column: str) -> Sql:
    return Field(column, Sql(column), is_trimmed=False).clean


def _bin(bins: Bins) -> Sql:
    parameter = bins.parameter
    if not parameter.ordered:
        return _place(parameter.untrimmed, parameter.field, bins.categories, 1)
    starts = array((repr(start) for start in (-inf, *(nextafter(edge, inf) for edge in bins.edges))), "float8")
    return sql("coalesce(width_bucket({value}, {starts}), 0)", value=parameter.field, starts=starts)


def _place(untrimmed: Sql, value: Sql, texts: Sequence[str], first: int) -> Sql:
    """0 for a missing value, and the number after the last for an unknown one."""
    places = {"": 0} | {text: number for number, text in enumerate(texts, first)}
    found = sql(
        "coalesce(({places} ->> coalesce({value}, ''))::integer, {other})",
        places=lookup({text: str(place) for text, place in places.items()}),
        value=value,
        other=first + len(texts),
    )
    common = [sql("WHEN {text} THEN {place}", text=text, place=places[text]) for text in texts[:_MOST_COMPARED]]
    if not common:
        return found
    return sql("CASE {text} {common} ELSE {found} END", text=untrimmed, common=joined(" ", common), found=found)


def _in_part(units: UnitRows, bins: Sequence[Bins], part: int, parts: int) -> Sql:
    if parts == 1:
        return Sql("true")
    varied = max(bins, key=lambda one: one.bits).parameter
    by_value = sql("hashfloat8({v})", v=varied.field) if varied.ordered else sql("hashtext({v})", v=varied.untrimmed)
    # Not the id itself, which may have a stride.
    number = Sql("hashint8(id)") if units.has_ids else sql("coalesce({hash}, 0)", hash=by_value)
    test = "CASE WHEN ({number} & 65535) % {parts} = {part} THEN true ELSE false END"
    return sql(test, number=number, parts=parts, part=part)

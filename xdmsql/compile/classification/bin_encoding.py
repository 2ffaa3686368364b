"""The steps that look at the classes and parameters of training units, and encode each value as a small number."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import inf, nextafter

from xdmsql.compile.classification.conditions import Number, decimal_of
from xdmsql.compile.placement import by_shard, on_shards
from xdmsql.compile.units.fields import cleaned
from xdmsql.compile.units.typed_parameters import Parameter, UnitRows
from xdmsql.steps import Sql, Step, array, joined, lookup, sql

CATEGORY_BYTES = 64  # toward a limit, a category counts once for each so many that it begins
_NEGLIGIBLE = 1e-150  # of a regression's unit: PostgreSQL refuses a square that is too small for a float8
_MOST_COMPARED = 12  # categories that are found faster one by one than by a lookup
_VARIED_BITS = 3.7  # of entropy, above which a look-up beats comparing with the commonest categories
_MOST_TWICE = 1000  # categories that are worth listing twice, to spare most units the trimming
_MOST_HASHED = 10  # parameters, which nearly always tell units apart


@dataclass(frozen=True)
class Bins:
    """The bins of one parameter. Bin 0 holds the missing values, and the last whatever lies beyond all others."""

    parameter: Parameter
    edges: tuple[Number, ...] = ()  # bin n ends with the n-th edge
    categories: tuple[str, ...] = ()  # commonest first
    bits: float = 0.0  # the entropy of a unit's bin
    midway: bool = False  # the edges lie between values, and not at them

    @property
    def size(self) -> int:
        return len(self.edges) + len(self.categories) + 2


def class_counts(units: UnitRows, most: int) -> Step:
    """Count the units of each class. Those without one come first, under null."""
    return Step(
        "class_counts",
        """
        SELECT {label} COLLATE "C", sum(count)::bigint
        FROM ({counts}) label
        GROUP BY 1 ORDER BY 1 NULLS FIRST LIMIT {most}
        """,
        label=cleaned(Sql("untrimmed_label")),
        counts=by_shard(sql("SELECT untrimmed_label, count(*) FROM ({units}) unit GROUP BY 1", units=units.query)),
        most=most,
    ).kept()


def target_range(units: UnitRows) -> Step:
    """Count the units and those with a target, and find its least and greatest value, its sum and if it is whole."""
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
    """Draw a sample for `UnitRows.over`. Rows that are alike are taken in turn: a hash would take all or none.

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
    """Count each parameter's values in a sample. A row has its number, values and counts, with numbers as bytes."""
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
        trimmed=cleaned(Sql("text")),
        most=most_categories,
    )
    return step.with_settings(enable_sort="off").kept()


def category_weight(text: Sql) -> Sql:
    return sql("((octet_length({text}) - 1) / {size} + 1)", text=text, size=CATEGORY_BYTES)


def all_categories(units: UnitRows, parameter: Parameter, room: int) -> Step:
    """List a parameter's categories, commonest first, with their counts and weights, to the first beyond the room."""
    counted = sql(
        "SELECT {text} AS text, count(*) FROM ({units}) unit GROUP BY 1", text=parameter.untrimmed, units=units.query
    )
    return Step(
        "all_categories",
        """
        SELECT array_agg(text ORDER BY through), array_send(array_agg(count ORDER BY through)),
               array_send(array_agg(weight ORDER BY through))
        FROM (SELECT *, {weight} AS weight, sum({weight}) OVER (ORDER BY count DESC, text) AS through
              FROM (SELECT {trimmed} COLLATE "C" AS text, sum(count)::bigint AS count
                    FROM ({counted}) counted WHERE {trimmed} IS NOT NULL GROUP BY 1) category) category
        WHERE through - weight <= {room}
        """,
        counted=by_shard(counted),
        trimmed=cleaned(Sql("text")),
        weight=category_weight(Sql("text")),
        room=room,
    ).kept()


def decimal_counts(units: UnitRows, parameter: Parameter, one_in: int) -> Step:
    """Count the values of an exact parameter in a sample. They come in order, as texts."""
    counted = "SELECT {value} AS value, count(*) FROM ({rows}) unit WHERE {value} IS NOT NULL GROUP BY 1"
    return Step(
        "decimal_counts",
        """
        SELECT {number}, NULL, array_agg(value::text ORDER BY value), array_send(array_agg(count ORDER BY value))
        FROM (SELECT value, sum(count)::bigint AS count FROM ({counted}) counted GROUP BY 1) counted
        HAVING count(*) > 0
        """,
        number=parameter.number,
        counted=by_shard(sql(counted, value=parameter.field, rows=_sample(units, one_in))),
    ).kept()


def sampled_numbers(units: UnitRows, parameters: Sequence[Parameter], one_in: int) -> Step:
    """List a sample's values in the form of `value_counts`, but ungrouped, since real numbers seldom repeat."""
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


def encoded(units: UnitRows, bins: Sequence[Bins], outcome: Sql, part: int, parts: int, folds: int) -> Step:
    """Encode one of several parts of the units: the outcome as `y`, and each parameter's bin as `b0`, `b1`, …

    With `folds`, each unit also gets its `fold`.
    """
    columns = (
        sql(
            "({bin})::{type} AS b{n}",
            bin=bin_of(one),
            type=Sql("smallint" if one.size < 2**15 else "integer"),
            n=number,
        )
        for number, one in enumerate(bins)
    )
    rows = sql(
        "SELECT {outcome} AS y,\n  {columns}\nFROM ({units}) unit WHERE {is_own}",
        outcome=outcome,
        columns=joined(",\n", columns),
        units=units.query,
        is_own=_in_part(units, bins, part, parts),
    )
    if not folds:
        return on_shards(Step("encoded", "{rows}", rows=rows)).kept()
    template = "SELECT *, {fold} AS fold FROM ({rows} OFFSET 0) unit"
    return on_shards(Step("encoded", template, fold=_hashed_fold(bins, folds), rows=rows)).kept()


def _hashed_fold(bins: Sequence[Bins], folds: int) -> Sql:
    """Draw a fold by the outcome and the most varied bins, which needs no sort. Units that are alike share it."""
    varied = sorted(range(len(bins)), key=lambda number: -bins[number].bits)[:_MOST_HASHED]
    terms = (f"b{number} * {pow(48271, place, 2**31 - 1)}::bigint" for place, number in enumerate(varied, 2))
    return Sql(f"((hashint8({' + '.join(['hashfloat8(y)', *terms])}) & 65535) % {folds})::smallint")


def class_number(classes: Sequence[str]) -> Sql:
    """Write the number of a unit's class, from 0."""
    return sql("({number})::smallint", number=_place(Sql("untrimmed_label"), Sql("label"), classes, 0))


def target_from(origin: float, scale: float) -> Sql:
    """Measure the target from an origin, in units of the scale."""
    return sql(
        "CASE WHEN abs({offset}) > {negligible}::float8 THEN ({offset}) / {scale}::float8 ELSE 0 END",
        offset=sql("target - {origin}::float8", origin=repr(origin)),
        negligible=repr(_NEGLIGIBLE * scale),
        scale=repr(scale),
    )


def _sample(units: UnitRows, one_in: int) -> Sql:
    if one_in == 1:
        return units.query
    return sql("SELECT * FROM ({rows}) unit WHERE hashint8(id) & {mask} = 0", rows=units.query, mask=one_in - 1)


def bin_of(bins: Bins) -> Sql:
    """Write the number of the bin that a unit's value lies in."""
    parameter = bins.parameter
    if not parameter.ordered:
        return _place(parameter.untrimmed, parameter.field, bins.categories, 1, varied=bins.bits > _VARIED_BITS)
    if parameter.exact:
        # A bucket starts at its bound and a bin ends at its edge, so the signs are turned.
        ends = array((str(decimal_of(edge).copy_negate()) for edge in (inf, *reversed(bins.edges))), "numeric")
        return sql(
            "coalesce({size} - width_bucket(-{value}, {ends}), 0)", size=bins.size, value=parameter.field, ends=ends
        )
    starts = array((repr(start) for start in (-inf, *(nextafter(edge, inf) for edge in bins.edges))), "float8")
    return sql("coalesce(width_bucket({value}, {starts}), 0)", value=parameter.field, starts=starts)


def _place(untrimmed: Sql, value: Sql, texts: Sequence[str], first: int, *, varied: bool = False) -> Sql:
    """Number a text by its place in a list. A missing value gets 0, and an unknown one the number after the last."""
    places = {"": 0} | {text: number for number, text in enumerate(texts, first)}
    table = lookup({text: str(place) for text, place in places.items()})
    found = sql(
        "coalesce(({places} ->> coalesce({value}, ''))::integer, {other})",
        places=table,
        value=value,
        other=first + len(texts),
    )
    if varied and len(texts) <= _MOST_TWICE:
        return sql("coalesce(({places} ->> {text})::integer, {found})", places=table, text=untrimmed, found=found)
    common = [sql("WHEN {text} THEN {place}", text=text, place=places[text]) for text in texts[:_MOST_COMPARED]]
    if not common:
        return found
    return sql("CASE {text} {common} ELSE {found} END", text=untrimmed, common=joined(" ", common), found=found)


def _in_part(units: UnitRows, bins: Sequence[Bins], part: int, parts: int) -> Sql:
    if parts == 1:
        return Sql("true")
    varied = max(bins, key=lambda one: one.bits).parameter
    hashed = "hash_numeric({v})" if varied.exact else "hashfloat8({v})" if varied.ordered else "hashtext({u})"
    by_value = sql(hashed, v=varied.field, u=varied.untrimmed)
    # Not the id itself, which may have a stride.
    number = Sql("hashint8(id)") if units.has_ids else sql("coalesce({hash}, 0)", hash=by_value)
    test = "CASE WHEN ({number} & 65535) % {parts} = {part} THEN true ELSE false END"
    return sql(test, number=number, parts=parts, part=part)

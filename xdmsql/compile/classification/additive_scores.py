"""The SQL of models that add up points: a unit's bins, its scores, and the probabilities that follow from them."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from decimal import Decimal
from math import inf, nextafter

from xdmsql.compile.classification.bin_encoding import Bins, bin_of
from xdmsql.compile.placement import by_shard
from xdmsql.compile.units.fields import Field
from xdmsql.compile.units.typed_parameters import typed_query
from xdmsql.schema.layout import NUMBER_TYPES, Column
from xdmsql.steps import Sql, Step, array, joined, literal, sql

_MOST_LOG_ODDS = 100  # so that no probability, nor its square, is too small for a float8
_SURE_DIGITS = 15  # decimals this short are in the same order as their floats
_FITTING_DIGITS = 300  # and these lie within a float8's range
_MOST_TERMS = 50  # in one chain of additions, since the server's stack grows with it


def number(value: float) -> Sql:
    return sql("{text}::float8", text=repr(float(value)))


def total(terms: Sequence[Sql]) -> Sql:
    """Write the sum of any number of terms."""
    if len(terms) <= _MOST_TERMS:
        return joined("\n+ ", terms)
    starts = range(0, len(terms), _MOST_TERMS)
    return total([sql("({sum})", sum=total(terms[start : start + _MOST_TERMS])) for start in starts])


def unit_bin(bins: Bins, carried: Sequence[Column]) -> Sql:
    """Write a unit's bin. `carried` are the columns that show its values."""
    return _by_category(bins, literal, _any_bin(bins, carried))


def bin_layer(bins: Sequence[Bins], carried: Sequence[Column]) -> tuple[list[Sql], list[Sql]]:
    """Write the layer that finds each bin once, if there are any, and list its columns."""
    columns = {f"b{place}": unit_bin(one, carried) for place, one in enumerate(bins)}
    return [named(columns)] if columns else [], list(map(Sql, columns))


def unit_points(bins: Bins, points: Sequence[float], carried: Sequence[Column]) -> Sql:
    """Write the points of a unit's bin."""
    return _by_category(bins, lambda bin: number(points[bin]), points_at(points, _any_bin(bins, carried)))


def points_at(points: Sequence[float], bin: Sql) -> Sql:
    members = ",".join(map(repr, points))
    return sql("({points}::float8[])[{bin}]", points=f"[0:{len(points) - 1}]={{{members}}}", bin=bin)


def among(bin: Sql, passing: Collection[int], *, with_missing: bool) -> Sql:
    """Write the test of whether a bin is one of some. A range starts at 1."""
    if isinstance(passing, range):
        return sql("{bin} <= {last}" if with_missing else "{bin} <= {last} AND {bin} > 0", bin=bin, last=len(passing))
    return sql("{bin} = ANY ({all})", bin=bin, all=array([*([0] if with_missing else []), *sorted(passing)], "integer"))


def named(values: Mapping[str, Sql]) -> Sql:
    """Write a layer: named expressions that may read the layers before it, and are computed once a unit."""
    return joined(",\n", (sql("{value} AS {name}", value=value, name=Sql(name)) for name, value in values.items()))


def outcome_layers(scores: Sequence[Sql], classes: Sequence[str]) -> list[Sql]:
    """Turn scores into `prediction`, and with classes `confidence`, `p0`, `p1`, …"""
    if not classes:
        return [named({"s0": scores[0]}), Sql("s0 AS prediction")]
    if len(classes) == 2:
        odds = sql("exp(greatest(least({score}, {most}), -{most}))", score=scores[0], most=_MOST_LOG_ODDS)
        outcomes = """
            CASE WHEN odds > 1 THEN {second} ELSE {first} END AS prediction,
            greatest(odds, 1) / (1 + odds) AS confidence, 1 / (1 + odds) AS p0, odds / (1 + odds) AS p1
            """
        return [named({"odds": odds}), sql(outcomes, first=classes[0], second=classes[1])]
    places = range(len(classes))
    cases = joined(" ", (sql("WHEN s{n} THEN {name}", n=n, name=name) for n, name in enumerate(classes)))
    chosen = {"prediction": sql("CASE best {cases} END", cases=cases), "confidence": Sql("1 / total")}
    return [
        named({f"s{n}": score for n, score in enumerate(scores)}),
        sql("greatest({all}) AS best", all=joined(", ", (Sql(f"s{n}") for n in places))),
        named({f"e{n}": Sql(f"exp(greatest(s{n} - best, -{_MOST_LOG_ODDS}))") for n in places}),
        named({"total": total([Sql(f"e{n}") for n in places])}),
        named(chosen | {f"p{n}": Sql(f"e{n} / total") for n in places}),
    ]


def scored(units: Sql, layers: Sequence[Sql], carried: Sequence[Column]) -> Sql:
    """Write the query of a model's scores. No single rule decides, so `rule` is null."""
    kept = joined(", ", map(Sql, ["id", "unit", "label", *(column.held_as for column in carried)]))
    query = sql("SELECT {kept},\n{first}\nFROM ({units}) unit", kept=kept, first=layers[0], units=units)
    for layer in layers[1:]:
        # A bare 0 is cast to bigint too late for the planner, which then keeps the outer layers from its workers.
        query = sql("SELECT *, {layer}\nFROM ({query} OFFSET '0') unit", layer=layer, query=query)
    return by_shard(sql("SELECT *, NULL::integer AS rule FROM ({query}) unit", query=query))


def row_bins(row: Sql, read: Sequence[tuple[Field, Bins]]) -> Step:
    """Find the bins of one row of classified data, and its values as texts."""
    pairs = [(field, bins.parameter) for field, bins in read]
    return Step(
        "row_bins",
        "SELECT ARRAY[{bins}]::integer[], ARRAY[{texts}]::text[] FROM ({unit}) unit",
        bins=joined(", ", (bin_of(bins) for _, bins in read)),
        texts=joined(", ", (Sql(f"c{place}") for place in range(len(read)))),
        unit=typed_query(row, pairs, None, None, [replace(field, as_text=True) for field, _ in read]),
    )


def listed_contributions(lines: Sequence[tuple[str, str | None, float | None]]) -> Step:
    """Number the steps of a score, each of which has its reason, and may have a parameter and points."""
    rows = (sql("({n}, {a}, {b}::text, {c}::float8)", n=n, a=a, b=b, c=c) for n, (a, b, c) in enumerate(lines, 1))
    return Step("contributions", "VALUES {rows}", rows=joined(",\n", rows))


def _by_category(bins: Bins, result: Callable[[int], Sql], otherwise: Sql) -> Sql:
    """Spare the data's common categories the trimming and the look-up."""
    if not (common := bins.parameter.common):
        return otherwise
    places = {"": 0} | {text: place for place, text in enumerate(bins.categories, 1)}
    known = (sql("WHEN {text} THEN {own}", text=text, own=result(places.get(text, bins.size - 1))) for text in common)
    template = "CASE {text} {known} ELSE {otherwise} END"
    return sql(template, text=bins.parameter.untrimmed, known=joined(" ", known), otherwise=otherwise)


def _any_bin(bins: Bins, carried: Sequence[Column]) -> Sql:
    """Write a unit's bin. A decimal that is held as text is compared as a float, unless rounding could matter."""
    parameter = bins.parameter
    held = next((one for one in carried if one.name == parameter.name and one.as_text), None)
    is_long = any(isinstance(edge, Decimal) for edge in bins.edges)
    if not parameter.exact or is_long or not held or held.type not in NUMBER_TYPES:
        return bin_of(bins)
    above = [nextafter(edge, inf) for edge in bins.edges]
    return sql(
        """
        coalesce(CASE WHEN octet_length({text}) <= {sure} THEN width_bucket({text}::float8, {starts})
                      WHEN octet_length({text}) <= {fitting}
                      THEN nullif(({unless_at_edge})[width_bucket({text}::float8, {starts_and_edges})], 0) END,
                 {exact})
        """,
        text=Sql(held.held_as),
        sure=_SURE_DIGITS,
        fitting=_FITTING_DIGITS,
        starts=array(map(repr, [-inf, *above]), "float8"),
        starts_and_edges=array(map(repr, sorted([-inf, *above, *map(float, bins.edges)])), "float8"),
        unless_at_edge=array((one for bin in range(1, bins.size) for one in (bin, 0)), "integer"),
        exact=bin_of(bins),
    )

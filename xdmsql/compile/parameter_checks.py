"""The steps that look at the values of fields: their types, and whether they repeat or name their units."""

from collections.abc import Mapping, Sequence

from xdmsql.compile.fields import Field
from xdmsql.compile.parameters import INTEGER, LIKELY, MARKS, NO_WORD, STRING, typed
from xdmsql.placement import by_shard, on_shards
from xdmsql.schema.layout import INTEGER_TYPES
from xdmsql.steps import Sql, Step, array, joined, sql, union_all


def likely_types(rows: Sql, fields: Sequence[Field]) -> Step:
    """For each field: whether it has a value, and then whether all its values suggest each of `LIKELY`."""

    def tests(one: Field) -> Sql:
        every = (sql("bool_and(value ~ {pattern})", pattern=pattern) for pattern in LIKELY.values())
        query = sql(
            "SELECT ARRAY[count(*) > 0, {every}] FROM (SELECT DISTINCT {text} AS value FROM ({rows}) unit OFFSET 0) "
            "found WHERE value <> ALL ({marks})",
            every=joined(", ", every),
            text=one.clean,
            rows=rows,
            marks=MARKS,
        )
        each = "".join(f", bool_and(tests[{place}])" for place in range(2, len(LIKELY) + 2))
        merge = Sql(f"SELECT ARRAY[bool_or(tests[1]){each}] FROM partial shard (tests)")
        return sql("({query})", query=by_shard(query, merge))

    return Step("types", "SELECT {tests}", tests=joined(",\n", map(tests, fields))).kept()


def misfits(rows: Sql, wanted: Sequence[tuple[Field, str]]) -> Step:
    """The first unit in which a value does not fit its type: the place in `wanted`, the value and the unit."""

    def case(number: int, one: Field, kind: str) -> Sql:
        fits = "{value} = trunc({value})" if kind == INTEGER else "{value} IS NOT NULL"
        return sql(
            "WHEN {text} <> ALL ({marks}) AND ({fits}) IS NOT TRUE THEN ARRAY[{number}, {text}]",
            text=one.clean,
            marks=MARKS,
            fits=sql(fits, value=typed(one, kind)),
            number=str(number),
        )

    first = sql(
        """
        SELECT id, misfit[1]::integer AS place, misfit[2] AS value, unit::text
        FROM (SELECT id, unit, CASE {cases} END AS misfit FROM ({rows}) unit OFFSET 0) unit
        WHERE misfit IS NOT NULL ORDER BY 1, 2, 3 LIMIT 1
        """,
        cases=joined("\n", (case(number, *pair) for number, pair in enumerate(wanted))),
        rows=rows,
    )
    query = "SELECT place, value, unit FROM ({first}) misfit ORDER BY id, 1, 2 LIMIT 1"
    return Step("misfits", query, first=by_shard(first)).kept()


def without_words(rows: Sql, fields: Sequence[Field]) -> Step:
    """For each field whose values are all numbers, dates or truth values: its place, and one of them."""

    def example(number: int, one: Field) -> Sql:
        least = sql("SELECT min({text}) FROM ({rows}) unit", text=one.clean, rows=rows)
        word = sql(
            "SELECT 1 FROM ({rows}) unit WHERE {text} !~ {other} LIMIT 1", text=one.clean, rows=rows, other=NO_WORD
        )
        return sql(
            "SELECT {number}, ({least}) WHERE NOT EXISTS ({word})",
            number=number,
            least=by_shard(least, merge=Sql("SELECT min(min) FROM partial")),
            word=by_shard(word),
        )

    found = union_all(example(*pair) for pair in enumerate(fields))
    return Step("types", "SELECT * FROM ({found}) found (place, value) WHERE value IS NOT NULL", found=found)


def misspelled_code(rows: Sql, one: Field, codes: Mapping[int, str]) -> Step:
    """A value with the number of a code, and that number, unless some unit spells a code as given."""
    spellings = sql(
        "SELECT DISTINCT {text} AS text, {native} AS number FROM ({rows}) unit WHERE {native} = ANY ({numbers})",
        text=one.clean,
        native=one.native,
        rows=rows,
        numbers=array(codes, "bigint"),
    )
    query = """
        SELECT (array_agg(text ORDER BY number, text))[1], min(number)::bigint FROM ({spellings}) code
        HAVING NOT bool_or(text = ANY ({texts}))
        """
    return Step("codes", query, spellings=by_shard(spellings), texts=array(codes.values(), "text"))


def repeating(rows: Sql, fields: Sequence[Field]) -> Step:
    tests = (sql("bool_or({count} > 1)", count=one.occurrences) for one in fields)
    step = Step("repeating", "SELECT {tests} FROM ({rows}) unit", tests=joined(", ", tests), rows=rows)
    names = [f"c{number}" for number in range(len(fields))]
    merge = f"SELECT {', '.join(f'bool_or({name})' for name in names)} FROM partial shard ({', '.join(names)})"
    return on_shards(step, Sql(merge)).kept()


def variety(rows: Sql, fields: Sequence[Field], most: int, *, by_lot: bool) -> Step:
    """For each field, among the first units: how many have a value, and how many values differ."""
    # Numbers are spelled, and texts trimmed, only for the units that are taken.
    held = [(one.native if one.type in INTEGER_TYPES else None) or one.text for one in fields]
    values = (value if value is one.native else typed(one, STRING) for one, value in zip(fields, held, strict=True))
    return Step(
        "variety",
        "SELECT {counts} FROM ({first}) unit",
        counts=joined(", ", (sql("ARRAY[count({value}), count(DISTINCT {value})]", value=value) for value in values)),
        first=_first_units(rows, held, most, by_lot=by_lot),
    ).kept()


def _first_units(rows: Sql, values: Sequence[Sql], most: int, *, by_lot: bool = False) -> Sql:
    """Stored units lie in their order. Live rows may lie anyhow, so those with the lowest `lot` are the first."""
    parts = {"order": Sql("ORDER BY lot" if by_lot else ""), "most": most}
    selected = joined(", ", [*values, *[Sql("lot")] * by_lot])
    first = sql("SELECT {values} FROM ({rows}) unit {order} LIMIT {most}", values=selected, rows=rows, **parts)
    return by_shard(first, sql("SELECT * FROM partial {order} LIMIT {most}", **parts))


def consecutive(rows: Sql, fields: Sequence[Field], first: int, *, by_lot: bool) -> Step:
    """For each field of whole numbers, whether there are as many as their range holds, and the first all differ."""

    def test(value: Sql) -> Sql:
        some = _first_units(rows, [sql("{value} AS value", value=value)], first, by_lot=by_lot)
        extent = by_shard(sql("SELECT min({value}), max({value}), count(*) FROM ({rows}) unit", value=value, rows=rows))
        differ = sql("SELECT count(DISTINCT value) = count(*) FROM ({some}) unit", some=some)
        fill = sql("SELECT max(max) - min(min) + 1 = sum(count) FROM ({extent}) unit", extent=extent)
        cheap, costly = (fill, differ) if by_lot else (differ, fill)
        return sql("CASE WHEN ({cheap})\n     THEN ({costly}) END", cheap=cheap, costly=costly)

    tests = (test(typed(one, INTEGER)) for one in fields)
    return Step("consecutive", "SELECT {tests}", tests=joined(",\n", tests)).kept()


def common_texts(rows: Sql, fields: Sequence[Field], first: int, most: int) -> Step:
    """For each field, the commonest values among the first units that need no trimming, commonest first."""
    found = """
        ARRAY(SELECT {text} FROM sample GROUP BY 1 HAVING {text} = {clean} ORDER BY count(*) DESC, 1 LIMIT {most})
        """
    return Step(
        "common_texts",
        "WITH sample AS ({first})\nSELECT {found}",
        first=_first_units(rows, [one.text for one in fields], first),
        found=joined(",\n", (sql(found, text=one.text, clean=one.clean, most=most) for one in fields)),
    )

"""The steps that look at the values of fields: their types, and whether they repeat or name their units."""

from collections.abc import Mapping, Sequence

from xdmsql.compile.classification.bin_encoding import category_weight
from xdmsql.compile.placement import by_shard, on_shards
from xdmsql.compile.units import typed_parameters as types
from xdmsql.compile.units.fields import Field
from xdmsql.compile.units.typed_parameters import INTEGER, LIKELY, MARKS, REAL, STRING, as_decimal, typed
from xdmsql.steps import Sql, Step, array, joined, sql, union_all

VALUES_A_DRAW = 16


def likely_types(rows: Sql, fields: Sequence[Field]) -> Step:
    """Tell for each field whether it has a value, and then whether all its values suggest each of `LIKELY`."""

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
    """Find the first value that does not fit its type, with its field's place in `wanted` and its unit."""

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
    """List the place and one value of each field whose values are all numbers, dates or truth values."""

    def example(number: int, one: Field) -> Sql:
        least = sql("SELECT min({text}) FROM ({rows}) unit", text=one.clean, rows=rows)
        word = sql(
            "SELECT 1 FROM ({rows}) unit WHERE {text} !~ {other} LIMIT 1",
            text=one.clean,
            rows=rows,
            other=types.NO_WORD,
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
    """Find a value that has the number of a code, and that number, unless some unit spells a code as given."""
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
    """Tell for each field whether some unit has it more than once."""
    return _ever("repeating", rows, [sql("{count} > 1", count=one.occurrences) for one in fields])


def beyond_floats(rows: Sql, fields: Sequence[Field]) -> Step:
    """Tell for each field of numbers whether a float8 would change one, or could take it for its neighbour."""

    def test(one: Field) -> Sql:
        if one.type == "bigint" and not one.as_text:
            return sql("{value} NOT BETWEEN -{most} AND {most}", value=one.native, most=types.WHOLE_FLOATS - 1)
        changed = """
            CASE WHEN octet_length({text}) <= 15 THEN false
                 WHEN abs({value}) >= {most} OR scale({value}) > 300 THEN true
                 ELSE {value} <> {value}::float8::text::numeric END
            """
        return sql(changed, text=one.text, value=as_decimal(one), most=types.WHOLE_FLOATS)

    return _ever("beyond_floats", rows, list(map(test, fields)))


def _ever(name: str, rows: Sql, conditions: Sequence[Sql]) -> Step:
    """Tell for each condition whether some unit meets it."""
    tests = (sql("bool_or({condition})", condition=condition) for condition in conditions)
    step = Step(name, "SELECT {tests} FROM ({rows}) unit", tests=joined(",\n", tests), rows=rows)
    names = [f"c{number}" for number in range(len(conditions))]
    merge = f"SELECT {', '.join(f'bool_or({name})' for name in names)} FROM partial shard ({', '.join(names)})"
    return on_shards(step, Sql(merge)).kept()


def variety(rows: Sql, fields: Sequence[tuple[Field, str]], most: int, *, by_lot: bool) -> Step:
    """Count the first units, and for each field their values, the different ones, and those with a fraction."""

    def counts(one: Field, kind: str) -> Sql:
        value = typed(one, STRING) if kind == STRING else as_decimal(one)
        fraction = sql("{value} <> trunc({value})", value=value) if kind == REAL else Sql("false")
        template = "ARRAY[count({value}), count(DISTINCT {value}), count(*) FILTER (WHERE {fraction})]"
        return sql(template, value=value, fraction=fraction)

    # Texts are trimmed only for the units that are taken.
    held = [one.text if kind == STRING else types.number_column(one) for one, kind in fields]
    return Step(
        "variety",
        "SELECT count(*), {counts} FROM ({first}) unit",
        counts=joined(", ", (counts(*pair) for pair in fields)),
        first=_first_units(rows, held, most, by_lot=by_lot),
    ).kept()


def whole_variety(rows: Sql, one: Field) -> Step:
    """Draw one in so many of a field's values, and give their units, their number and their weight."""
    drawn = sql(
        'SELECT {text} COLLATE "C" AS text, count(*) FROM ({rows}) unit '
        'WHERE hashtext({text} COLLATE "C") & {mask} = 0 GROUP BY 1',
        text=one.clean,
        rows=rows,
        mask=VALUES_A_DRAW - 1,
    )
    return Step(
        "whole_variety",
        """
        SELECT coalesce(sum(count), 0)::bigint, count(*), coalesce(sum({weight}), 0)
        FROM (SELECT text, sum(count) AS count FROM ({drawn}) drawn GROUP BY 1) value
        """,
        weight=category_weight(Sql("text")),
        drawn=by_shard(drawn),
    ).kept()


def _first_units(rows: Sql, values: Sequence[Sql], most: int, *, by_lot: bool = False) -> Sql:
    """Select the first units: stored ones lie in their order, and of live rows those with the lowest `lot` count."""
    parts = {"order": Sql("ORDER BY lot" if by_lot else ""), "most": most}
    selected = joined(", ", [*values, Sql("lot")] if by_lot else values)
    first = sql("SELECT {values} FROM ({rows}) unit {order} LIMIT {most}", values=selected, rows=rows, **parts)
    return by_shard(first, sql("SELECT * FROM partial {order} LIMIT {most}", **parts))


def consecutive(rows: Sql, fields: Sequence[Field], first: int, *, by_lot: bool) -> Step:
    """Tell for each field of whole numbers whether they fill their range, and the first ones all differ."""

    def test(value: Sql) -> Sql:
        some = _first_units(rows, [sql("{value} AS value", value=value)], first, by_lot=by_lot)
        extent = by_shard(sql("SELECT min({value}), max({value}), count(*) FROM ({rows}) unit", value=value, rows=rows))
        differ = sql("SELECT count(DISTINCT value) = count(*) FROM ({some}) unit", some=some)
        fill = sql("SELECT max(max) - min(min) + 1 = sum(count) FROM ({extent}) unit", extent=extent)
        cheap, costly = (fill, differ) if by_lot else (differ, fill)
        return sql("CASE WHEN ({cheap})\n     THEN ({costly}) END", cheap=cheap, costly=costly)

    tests = (
        test(typed(one, INTEGER) if one.type in ("smallint", "integer") or one.as_text else as_decimal(one))
        for one in fields
    )
    return Step("consecutive", "SELECT {tests}", tests=joined(",\n", tests)).kept()


def common_texts(rows: Sql, fields: Sequence[Field], first: int, most: int) -> Step:
    """List each field's commonest values among the first units, of those that need no trimming."""
    found = """
        ARRAY(SELECT {text} FROM sample GROUP BY 1 HAVING {text} = {clean} ORDER BY count(*) DESC, 1 LIMIT {most})
        """
    return Step(
        "common_texts",
        "WITH sample AS ({first})\nSELECT {found}",
        first=_first_units(rows, [one.text for one in fields], first),
        found=joined(",\n", (sql(found, text=one.text, clean=one.clean, most=most) for one in fields)),
    )

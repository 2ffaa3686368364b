"""The steps that draw examples and rows to choose features by, look at their values, and pack features."""

from collections.abc import Sequence

from xdmsql.compile.placement import by_shard, looked_up
from xdmsql.compile.relational.features.definitions import CATEGORY, Cell, Feature, Path
from xdmsql.compile.relational.features.queries import FeatureQueries
from xdmsql.compile.relational.features.row_values import Row, numbered
from xdmsql.compile.time_splits import Split
from xdmsql.steps import HASH_JOINS, Relation, Sql, Step, all_of, array, joined, sql

SAMPLED_ROWS = 3000  # of each path, from which its values are chosen
_LOTS = 2**40
_LONGEST_VALUE = 200


def extent(examples: Sql, *, is_timed: bool) -> Step:
    """Count the examples' individuals, and give the first and the last moment as text."""
    times = ("min(time) AS first, max(time) AS last", "min(first)::text, max(last)::text")
    inner, outer = map(Sql, times if is_timed else ("", "NULL, NULL"))
    template = "SELECT count(*), {outer} FROM (SELECT {inner} FROM {examples} example GROUP BY unit) individual"
    return Step("extent", template, inner=inner, outer=outer, examples=examples)


def all_of_them(examples: Sql) -> Sql:
    return sql("SELECT * FROM {examples} example", examples=examples)


def labelled(examples: Sql, *, regression: bool) -> Sql:
    """Select the examples that have a class, with the columns by which `UnitRows` are counted."""
    template = "SELECT *, label AS untrimmed_label, {target}::float8 AS target FROM {all} one WHERE label IS NOT NULL"
    return sql(template, target=Sql("label" if regression else "NULL"), all=examples)


def latest(examples: Sql, count: int) -> Step:
    """Take so many of the latest examples, and any that have the same time."""
    template = "SELECT * FROM {examples} example ORDER BY time DESC FETCH FIRST {count} ROWS WITH TIES"
    return Step("latest_examples", template, examples=examples, count=count)


def drawn_examples(examples: Sql, outcome: Sql, rates: Sequence[float], seed: int, *, by_individual: bool) -> Step:
    """Take each example with its class's chance, or the one chance that all have, and give it its `outcome`."""
    return Step(
        "drawn_examples",
        """
        SELECT * FROM (SELECT *, ({outcome})::float8 AS outcome FROM {examples} example) example
        WHERE hashtextextended({lot}, {seed}) & {mask} < ({limits})[{place}]
        """,
        outcome=outcome,
        examples=examples,
        lot=Sql("unit::text" if by_individual else "concat_ws(' ', unit, time)"),
        seed=seed,
        mask=_LOTS - 1,
        limits=array((round(rate * _LOTS) for rate in rates), "bigint"),
        place=Sql("outcome::integer + 1" if len(rates) > 1 else "1"),
    )


def crossed(split: Split, examples: Relation) -> list[Split]:
    """Test each half of a split's later individuals in turn, by what was learned without their earlier examples."""
    if not split.in_time:
        return [split]
    tests = (sql("{later} AND hashtext(unit::text) & 1 = {half}", later=split.testing, half=half) for half in (0, 1))
    apart = "{earlier} AND unit NOT IN (SELECT unit FROM {examples} example WHERE {test})"
    return [Split(sql(apart, earlier=split.training, examples=examples, test=test), test, True) for test in tests]


def sampled_rows(queries: FeatureQueries, path: Path, columns: Sequence[tuple[Path, str]], *, is_owned: bool) -> Step:
    """Draw rows of a path that the examples see, as they see them. Which are drawn depends on those rows alone.

    A row has the columns as s0, s1, …, its `holder`, that one's mean `outcome`, and its `age` in seconds.
    """
    timeline, example = queries.tables.timeline, Sql("example.time")
    if not path:
        row, time, holder, identity = queries.own_row(), None, Sql("example.unit"), [example] if timeline else []

        def select(values: Sequence[Sql]) -> Sql:
            return queries.with_examples(row, queries.examples, [*values, Sql("example.outcome")])
    else:
        row, owner, time = queries.rows_of(path) if is_owned else _unowned(queries, path)
        row.moment = example if timeline and is_owned else None
        holder, identity = joined(", ", owner), queries.ties(row, path[-1])

        def select(values: Sequence[Sql]) -> Sql:
            rows = sql(
                "SELECT {values}, example.outcome\nFROM {joins}", values=joined(",\n", values), joins=row.joined()
            )
            if not is_owned:
                return sql("{rows}, (SELECT 0::float8 AS outcome) example", rows=rows)
            seen = [sql("example.o{n} = {own}", n=n, own=own) for n, own in enumerate(owner)]
            seen += [sql("{time} <= example.time", time=time)] if time else []
            owners = looked_up(_holders(queries, path, len(owner)))
            return sql("{rows}\nJOIN {owners} example ON {seen}", rows=rows, owners=owners, seen=all_of(seen))

    age = sql("date_part('epoch', example.time) - date_part('epoch', {time})", time=time) if time else Sql("0::float8")
    hashed = "hash_record_extended(ROW({columns}), 0) AS {name}"
    values = [
        *numbered("s", [row.column(*column) for column in columns]),
        sql(hashed, columns=holder, name=Sql("holder")),
        sql(hashed, columns=joined(", ", [holder, *identity, *([time] if time else [])]), name=Sql("lot")),
        sql("{age} AS age", age=age),
    ]
    first = "SELECT * FROM ({rows}) sample ORDER BY lot LIMIT {most}"
    drawn = sql(first, rows=select(values), most=SAMPLED_ROWS)
    merged = by_shard(drawn, merge=sql(first, rows=Sql("TABLE partial"), most=SAMPLED_ROWS))
    return Step("sampled_rows", "{rows}", rows=merged).with_settings(**HASH_JOINS)


def _unowned(queries: FeatureQueries, path: Path) -> tuple[Row, list[Sql], None]:
    row = Row(queries.tables, path[-1].table)
    return row, [row.stored((), column) for column in path[-1].columns], None


def _holders(queries: FeatureQueries, path: Path, size: int) -> Sql:
    """Give each owner of a path's rows its examples' last moment and mean outcome."""
    return sql(
        """
        (SELECT {keys}, {time}avg(outcome::numeric)::float8 AS outcome
         FROM {owners} owner JOIN (SELECT id, outcome FROM {examples} example) example USING (id) GROUP BY {keys})
        """,
        keys=Sql(", ".join(f"o{place}" for place in range(size))),
        time=Sql("max(time) AS time, " if queries.tables.timeline else ""),
        owners=queries.owners(path),
        examples=queries.examples,
    )


def column_ranges(sample: Relation, values: Sequence[Sql]) -> Step:
    """Give the oldest row's age, the holders, and for each value of the row `source` its count, least and greatest."""
    return Step(
        "column_ranges",
        """
        SELECT max(age), count(DISTINCT holder),
               ARRAY[{counts}]::bigint[], ARRAY[{least}]::text[], ARRAY[{greatest}]::text[]
        FROM (SELECT {values} FROM {sample} source OFFSET 0) source
        """,
        values=joined(", ", [Sql("age, holder"), *numbered("v", values)]),
        counts=Sql(", ".join(f"count(v{n})" for n in range(len(values)))),
        least=Sql(", ".join(f"left(min(v{n})::text, {_LONGEST_VALUE})" for n in range(len(values)))),
        greatest=Sql(", ".join(f"left(max(v{n})::text, {_LONGEST_VALUE})" for n in range(len(values)))),
        sample=sample,
    )


def frequent_values(sample: Relation, values: Sequence[Sql], most: int) -> Step:
    """List the commonest texts of each value of the row `source`, in the order of its place and then of their rows.

    A row has the place, the text, its rows and its holders, and the chi-square of those holders' outcomes.
    """
    return Step(
        "frequent_values",
        """
        WITH holder AS (SELECT holder, min(outcome) AS outcome FROM {sample} source GROUP BY holder),
        everyone AS (SELECT count(*) AS size, avg(outcome) AS mean, var_pop(outcome) AS variance FROM holder),
        held AS (
            SELECT place, text, count(*) AS rows, min(outcome) AS outcome
            FROM (SELECT holder, outcome, unnest(ARRAY[{texts}]::text[]) COLLATE "C" AS text,
                         generate_series(0, {last}) AS place
                  FROM {sample} source) cell
            WHERE octet_length(text) <= {longest} GROUP BY place, text, holder),
        found AS (
            SELECT place, text, sum(rows)::integer AS rows, count(*) AS holders, sum(outcome) AS total,
                   row_number() OVER (PARTITION BY place ORDER BY sum(rows) DESC, text) AS rank
            FROM held GROUP BY place, text)
        SELECT place, text, rows, holders,
               coalesce((total - holders * mean) ^ 2 / nullif(variance * holders * (size - holders) / size, 0), 0)
        FROM found, everyone WHERE rank <= {most} ORDER BY place, rank
        """,
        sample=sample,
        texts=joined(", ", (sql('({value})::text COLLATE "C"', value=value) for value in values)),
        last=len(values) - 1,
        longest=_LONGEST_VALUE,
        most=most,
    ).with_work(sample.rows * len(values))


def packed(table: Sql, values: Sequence[Sql]) -> Step:
    """Pack a table into one row of bytes: its ids, and each value as a float8 that is NaN where it is missing."""
    columns = (sql("string_agg(float8send(coalesce({value}, 'NaN')), '')", value=value) for value in values)
    template = "SELECT string_agg(int8send(id), ''),\n  {columns}\nFROM {table} example"
    return Step("packed_features", template, columns=joined(",\n", columns), table=table)


def as_number(column: str, feature: Feature) -> Sql:
    """Write a feature as a number. A category is its place in the cell's list from 1, or 0 if it is not listed."""
    if feature.reading != CATEGORY:
        return Sql(column)
    assert isinstance(feature.value, Cell)
    template = "CASE WHEN {column} IS NOT NULL THEN coalesce(array_position({listed}, {column}), 0)::float8 END"
    return sql(template, column=Sql(column), listed=array(feature.value.categories, "text"))

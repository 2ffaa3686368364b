"""The queries behind a report. Each gives a bounded number of rows, however large the result is."""

from collections.abc import Sequence

from xdmsql.compile.contents import Content
from xdmsql.schema.layout import NUMBER_TYPES
from xdmsql.steps import Sql, Step, all_of, array, identifier, joined, sql

LONGEST_TEXT = 1000
MEMBER_SEPARATOR = " · "


def first_rows(content: Content, names: Sequence[str], most: int, by: str | None = None) -> Step:
    return Step(
        "first_rows",
        "SELECT {cells} FROM {rows} ORDER BY {order} LIMIT {most}",
        cells=_cells(content, names),
        rows=content.rows,
        order=_order(content, by),
        most=most,
    )


def leading_ids(content: Content, measures: Sequence[str], group: str | None, most: int) -> Step:
    """Find the `most` highest by each measure, or else the first. Groups take turns, so that small ones show too."""

    def leading(order: Sql) -> Sql:
        if group:
            turn = "row_number() OVER (PARTITION BY {group} ORDER BY {order}), {order}"
            order = sql(turn, group=identifier(group), order=order)
        template = "(SELECT id FROM ({query}) result ORDER BY {order} LIMIT {most})"
        return sql(template, query=content.query(), order=order, most=most)

    orders = [sql("{measure} DESC NULLS LAST, id", measure=identifier(name)) for name in measures] or [Sql("id")]
    return Step("leading_ids", "{queries}", queries=joined("\nUNION\n", map(leading, orders)))


def rows_with_ids(content: Content, names: Sequence[str], ids: Sequence[int], by: str | None) -> Step:
    return Step(
        "rows_with_ids",
        "SELECT {cells} FROM {rows} WHERE {id} = ANY ({ids}) ORDER BY {order}",
        cells=_cells(content, names),
        rows=content.rows,
        id=content.columns["id"][0],
        ids=array(ids, "bigint"),
        order=_order(content, by),
    )


def tally(content: Content, names: Sequence[str], most: int) -> Step:
    """Count the rows of the commonest combinations of values, and all combinations."""
    return Step(
        "tally",
        """
        SELECT {cells}, count(*), count(*) OVER () FROM ({query}) result
        GROUP BY {keys} ORDER BY count(*) DESC, {keys} LIMIT {most}
        """,
        cells=joined(", ", (_cell(identifier("result", name), content.columns[name][1]) for name in names)),
        keys=joined(", ", (identifier("result", name) for name in names)),
        query=content.query(),
        most=most,
    )


def extents(content: Content, names: Sequence[str]) -> Step:
    """Count the rows in which all these columns are finite, and find the least and greatest of each."""
    ends = (sql("min({name})::float8, max({name})::float8", name=identifier(name)) for name in names)
    return Step("extents", "SELECT count(*), {ends} FROM {rows}", ends=joined(", ", ends), rows=_finite(content, names))


def band(name: str, low: float, high: float, count: int, *, logarithmic: bool = False) -> Sql:
    """Number, from 0, the one of `count` equal bands that a value lies in. Logarithmic bounds are logarithms."""
    value = sql("log({name}::float8)" if logarithmic else "{name}::float8", name=identifier(name))
    template = "least(greatest(floor(({value} - {low}::float8) / {width}::float8 + 1e-9), 0), {last})::integer"
    return sql(template, value=value, low=low, width=(high - low) / count, last=count - 1)


def histogram(content: Content, name: str, bands: Sql) -> Step:
    template = "SELECT {bands}, count(*) FROM {rows} GROUP BY 1 ORDER BY 1"
    return Step("histogram", template, bands=bands, rows=_finite(content, [name]))


def grid(content: Content, x: str, y: str, shade: str, bands: tuple[Sql, Sql]) -> Step:
    """Find the first row with the highest `shade` in each cell of a plot, and the count and the extents of all."""
    return Step(
        "grid",
        """
        SELECT -(max(ARRAY[coalesce({shade}::float8, '-Infinity'), -id]))[2]::bigint, count(*),
               min({x})::float8, max({x})::float8, min({y})::float8, max({y})::float8
        FROM {rows} GROUP BY {bands}
        """,
        shade=identifier(shade),
        x=identifier(x),
        y=identifier(y),
        rows=_finite(content, [x, y]),
        bands=joined(", ", bands),
    )


def nearest_of_popular(recommender: Content, label: str, items: int, each: int) -> Step:
    """Read the commonest items of a recommender with their counts, each with its nearest and their scores."""
    return Step(
        "nearest_of_popular",
        """
        WITH rule AS NOT MATERIALIZED ({query}),
        popular AS (SELECT * FROM rule WHERE coalesce(cardinality(body), 0) = 0 ORDER BY count DESC, id LIMIT {items})
        SELECT item, total, neighbour, score FROM (
            SELECT popular.id, {item} AS item, popular.count AS total, {neighbour} AS neighbour, rule.score,
                   row_number() OVER (PARTITION BY popular.id ORDER BY rule.score DESC, rule.id) AS place
            FROM popular JOIN rule ON rule.body = popular.head) pair
        WHERE place <= {each} ORDER BY total DESC, id, place
        """,
        query=recommender.query(),
        item=_cell(identifier("popular", label), "text[]"),
        neighbour=_cell(identifier("rule", label), "text[]"),
        items=items,
        each=each,
    )


def outliers(members: Content, most: int) -> Step:
    """Read the outliers that are least like their clusters, each with its cluster."""
    return Step(
        "outliers",
        """
        SELECT left(unit::text, {longest}), min(cluster) FROM ({query}) member WHERE outlier
        GROUP BY unit ORDER BY max(similarity) NULLS FIRST, unit LIMIT {most}
        """,
        query=members.query(),
        longest=LONGEST_TEXT,
        most=most,
    )


def top_merges(dendrogram: Content, merges: int) -> Step:
    """Read the root and what its last merges join. A node's id is higher than its children's."""
    return Step(
        "top_merges",
        """
        WITH node AS ({query})
        SELECT id, parent, height, size, cluster, left(unit::text, {longest}), left(condition, {longest}) FROM node
        WHERE parent IS NULL OR parent IN (SELECT id FROM node WHERE height > 0 ORDER BY id DESC LIMIT {merges})
        ORDER BY id DESC LIMIT 2 * {merges} + 1
        """,
        query=dendrogram.query(),
        merges=merges,
        longest=LONGEST_TEXT,
    )


def drawn_units(pairs: Content, most: int) -> Step:
    """Draw units at random, but the same on every run, and count them all."""
    return Step(
        "drawn_units",
        """
        WITH pair AS NOT MATERIALIZED ({query})
        SELECT unit::text, count(*) OVER ()
        FROM (SELECT a AS unit FROM pair GROUP BY a UNION SELECT b FROM pair GROUP BY b) unit
        WHERE unit IS NOT NULL ORDER BY md5(unit::text) LIMIT {most}
        """,
        query=pairs.query(),
        most=most,
    )


def nearest_units(pairs: Content, units: Sequence[str], each: int) -> Step:
    return Step(
        "nearest_units",
        """
        WITH pair AS NOT MATERIALIZED ({query})
        SELECT other FROM (
            SELECT unit, other, row_number() OVER (PARTITION BY unit ORDER BY max(similarity) DESC, other) AS place
            FROM (SELECT a::text AS unit, b::text AS other, similarity FROM pair
                  UNION ALL SELECT b::text, a::text, similarity FROM pair) side
            WHERE unit = ANY ({units}) AND other IS NOT NULL GROUP BY unit, other) ranked
        WHERE place <= {each} ORDER BY unit, place
        """,
        query=pairs.query(),
        units=array(units, "text"),
        each=each,
    )


def pairs_among(pairs: Content, units: Sequence[str]) -> Step:
    return Step(
        "pairs_among",
        """
        SELECT a::text, b::text, max(similarity) FROM {rows}
        AND a::text = ANY ({units}) AND b::text = ANY ({units}) GROUP BY 1, 2
        """,
        rows=_finite(pairs, ["similarity"]),
        units=array(units, "text"),
    )


def largest_confusion(cells: Content, most: int) -> Step:
    """Read the cells among the commonest classes, with the units of each true class and the number of classes."""
    return Step(
        "largest_confusion",
        """
        WITH cell AS (SELECT *, sum(count) OVER (PARTITION BY actual)::bigint AS whole FROM ({query}) cell),
        class AS (SELECT name, sum(count) AS count
                  FROM (SELECT actual AS name, count FROM cell UNION ALL SELECT predicted, 0 FROM cell) class
                  GROUP BY name),
        kept AS (SELECT name FROM class ORDER BY count DESC, name LIMIT {most})
        SELECT actual, predicted, count, whole, (SELECT count(*) FROM class) FROM cell
        WHERE actual IN (TABLE kept) AND predicted IN (TABLE kept)
        """,
        query=cells.query(),
        most=most,
    )


def _order(content: Content, by: str | None) -> Sql:
    """Order from the highest `by`, or else as the rows are."""
    return sql("{by} DESC NULLS LAST, {own}", by=content.columns[by][0], own=content.order) if by else content.order


def _finite(content: Content, names: Sequence[str]) -> Sql:
    """Write what follows FROM, up to a condition that keeps finite rows. PostgreSQL puts NaN above infinity."""
    tests = (sql("abs({name}::float8) < 1e300", name=identifier(name)) for name in names)
    return sql("({query}) result WHERE {tests}", query=content.query(), tests=all_of(tests))


def _cells(content: Content, names: Sequence[str]) -> Sql:
    return joined(", ", (_cell(*content.columns[name]) for name in names))


def _cell(value: Sql, kind: str) -> Sql:
    """Select a value as a number, or as text of a bounded length."""
    if kind in NUMBER_TYPES:
        return value
    as_text = "array_to_string({value}, {separator}, 'NULL')" if kind.endswith("[]") else "{value}::text"
    text = sql(as_text, value=value, separator=MEMBER_SEPARATOR)
    # A spread column is a call of unnest, which may not stand in a CASE.
    template = "left({text}, {most}) || repeat('…', (length({text}) > {most})::integer)"
    return sql(template, text=text, most=LONGEST_TEXT)

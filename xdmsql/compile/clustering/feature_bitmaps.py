"""Points as bitmaps of their features: wide ones measure a pair, and narrow ones rule most pairs out."""

from collections.abc import Sequence

from xdmsql.compile.clustering.feature_overlaps import Formula, rounded
from xdmsql.steps import HASH_JOINS, Relation, Sql, Step, in_shard, joined, sql


def slots(postings: Relation) -> Step:
    """Give a bit to each feature that several points have, commonest first, in one bitmap for each highest weight."""
    return Step(
        "slots",
        """
        SELECT feature, weight, dense_rank() OVER (ORDER BY weight DESC) AS bitmap,
               row_number() OVER (PARTITION BY weight ORDER BY feature DESC)::integer - 1 AS slot
        FROM (SELECT feature, max(weight) AS weight FROM {postings} posting WHERE holders > 1 GROUP BY feature) feature
        """,
        postings=postings,
    )


def widths(slots: Relation) -> Step:
    query = "SELECT weight, count(*) FROM {slots} slot GROUP BY weight ORDER BY weight DESC"
    return Step("widths", query, slots=slots).with_settings(extra_float_digits="1")


def bitmaps(postings: Relation, slots: Relation, widths: Sequence[int]) -> Step:
    column = "bit_or(B'1'::bit({width}) >> slot) FILTER (WHERE bitmap = {number}) AS bits{number}"
    return Step(
        "bitmaps",
        """
        SELECT point, min(total) AS total, {bits}
        FROM {postings} posting JOIN {slots} slot USING (feature, weight) GROUP BY point
        """,
        bits=joined(", ", (sql(column, width=width, number=number) for number, width in enumerate(widths, 1))),
        postings=postings,
        slots=slots,
    ).with_settings(**HASH_JOINS)


def adjacent(bitmaps: Relation, columns: int, reach: int) -> Step:
    """Pair each point with those around it in the order of the bitmaps, which mostly share their commonest features."""
    return Step(
        "adjacent_points",
        """
        SELECT point AS a, unnest(array_agg(point) OVER around) AS b FROM {bitmaps} bitmap
        WINDOW around AS (ORDER BY {bits}, point
                          ROWS BETWEEN {reach} PRECEDING AND {reach} FOLLOWING EXCLUDE CURRENT ROW)
        """,
        bitmaps=bitmaps,
        bits=joined(", ", (Sql(f"bits{number + 1}") for number in range(columns))),
        reach=reach,
    )


def alike_at_core(bitmaps: Relation, columns: int, lists: Relation) -> Step:
    """Pair each point with the lightest of the same core, which is what it shares with the first in its list."""
    return Step(
        "points_of_cores",
        """
        SELECT *
        FROM (SELECT a.point AS a, first_value(a.point) OVER (PARTITION BY {core} ORDER BY a.total, a.point) AS b
              FROM {lists} list JOIN {bitmaps} a ON a.point = list.a JOIN {bitmaps} b ON b.point = list.b
              WHERE rank = 1) pair
        WHERE a <> b
        """,
        bitmaps=bitmaps,
        lists=lists,
        core=joined(", ", (Sql(f"a.bits{n} & b.bits{n}") for n in range(1, columns + 1))),
    ).with_settings(**HASH_JOINS)


def sketched(postings: Relation, slots: Relation, widths: Sequence[tuple[float, int]]) -> Sql:
    """Give each posting narrow bitmaps of its point's features from its own on, and the weight `lost` to shared bits.

    There is a width for each weight, and the last takes the lower weights too: each counts as `heavy`. The commonest
    features have half of the bits to themselves. `word` has all those features folded into one integer. Each point also
    gets a posting of feature 0, which comes before all.
    """
    weights, column = [weight for weight, _ in widths], "bit_or(mask) FILTER (WHERE part = {n}) OVER later AS bits{n}"
    return sql(
        """
        SELECT feature, point, total, word, rest, reach, weight, heavy, held - ({shown}) AS lost, {names}
        FROM (SELECT feature, point, weight, heavy, total, rest, reach, sum(heavy) OVER later AS held, {bits},
                     bit_or(sign(feature)::bigint << (feature & 63)) OVER later AS word
              FROM (SELECT feature, point, weight, total, rest, reach, part, heavy, mask
                    FROM {postings} posting JOIN (
                        SELECT feature, part, heavy,
                               rpad(lpad('1', bit + 1, '0'), width, '0')::varbit AS mask
                        FROM (SELECT feature, least(bitmap, {parts}) AS part,
                                     row_number() OVER (PARTITION BY least(bitmap, {parts})
                                                        ORDER BY feature DESC)::integer - 1 AS place
                              FROM {slots} slot) slot
                        JOIN (VALUES {widths}) width (part, heavy, width) USING (part),
                             least(place, width / 2 + (place - width / 2) % (width - width / 2)) bit
                        OFFSET 0) slot USING (feature)
                    UNION ALL
                    SELECT 0, point, 0, min(total), min(total), 1, 0, 0, NULL FROM {postings} posting GROUP BY point
              ) posting
              WINDOW later AS (PARTITION BY point ORDER BY feature DESC ROWS UNBOUNDED PRECEDING)) posting
        """,
        postings=postings,
        slots=slots,
        parts=len(widths),
        widths=joined(
            ", ", (sql("({n}, {w}::float8, {bits})", n=n, w=w, bits=bits) for n, (w, bits) in enumerate(widths, 1))
        ),
        bits=joined(", ", (sql(column, n=n) for n, _ in enumerate(widths, 1))),
        names=joined(", ", (Sql(f"bits{n}") for n, _ in enumerate(widths, 1))),
        shown=_weighed("bits{n}", weights),
    )


def unpacked(weights: Sequence[float]) -> Sql:
    """Select a row's bitmaps in the form that an operator need not copy at each use."""
    return joined(", ", (Sql(f"bits{n} || B'' AS bits{n}") for n, _ in enumerate(weights, 1)))


def common_weight(weights: Sequence[float]) -> Sql:
    """Sum the weights of the bits that the rows `a` and `b` both have."""
    return _weighed("a.bits{n} & b.bits{n}", weights)


def weight_left_by_words(weight: float) -> Sql:
    """Bound the weight that the rows `a` and `b` have in common by their words, where all features weigh the same."""
    missing = "bit_count((a.word & ~ b.word)::bit(64))::float8"
    return sql(f"(a.rest - {missing})" if weight == 1 else f"(a.rest - {{weight}}::float8 * {missing})", weight=weight)


def _weighed(bits: str, weights: Sequence[float]) -> Sql:
    whole, part = f"coalesce(bit_count({bits}), 0)", f"coalesce({{weight}}::float8 * bit_count({bits}), 0)"
    terms = (sql(whole if weight == 1 else part, weight=weight, n=n) for n, weight in enumerate(weights, 1))
    return sql("({sum})::float8", sum=joined(" + ", terms))


def verified_by_bits(
    candidates: Relation, bitmaps: Relation, weights: Sequence[float], measure: Formula, least: float
) -> Step:
    """Measure candidate pairs by their bitmaps, and keep those of the `least` similarity."""
    return Step(
        "similar_points",
        f"""
        SELECT *, 1 - similarity AS distance FROM (
            SELECT a, b, {{similarity}} AS similarity FROM (
                SELECT a, b, {{shared}} AS shared, a.total AS mine, b.total AS theirs
                FROM {{candidates}} pair JOIN {{bitmaps}} a ON a.point = pair.a JOIN {{bitmaps}} b ON b.point = pair.b
                WHERE {in_shard("pair.a")}
                OFFSET 0) pair) pair
        WHERE similarity >= {{least}}
        """,
        similarity=rounded(measure.of(Sql("shared"), "mine", "theirs")),
        shared=common_weight(weights),
        candidates=candidates,
        bitmaps=bitmaps,
        least=least,
    ).with_settings(enable_mergejoin="off")


def index_points(table: Relation) -> Step:
    return Step("index_points", "CREATE UNIQUE INDEX ON {table} (point)", table=table)

"""Points as bitmaps of their features: wide ones measure a pair, and narrow ones rule most pairs out."""

from collections.abc import Mapping, Sequence

from xdmsql.compile.clustering.overlaps import SLACK, Formula, rounded
from xdmsql.steps import HASH_JOINS, Relation, Sql, Step, in_shard, joined, sql

_COMMON_BITS = "a.bits{n} & b.bits{n}"


def slots(postings: Relation) -> Step:
    """A bit for each feature that several points have, in one bitmap for each weight."""
    return Step(
        "slots",
        """
        SELECT feature, weight, dense_rank() OVER (ORDER BY weight) AS bitmap,
               row_number() OVER (PARTITION BY weight ORDER BY feature)::integer - 1 AS slot
        FROM {postings} posting GROUP BY feature, weight HAVING count(*) > 1
        """,
        postings=postings,
    )


def widths(slots: Relation) -> Step:
    query = "SELECT weight, count(*) FROM {slots} slot GROUP BY weight ORDER BY weight"
    return Step("widths", query, slots=slots).with_settings(extra_float_digits="1")


def bitmaps(postings: Relation, slots: Relation, widths: Sequence[int]) -> Step:
    """Where a bitmap is narrower than its slots, several share a bit. `held` is the weight of a point's slots."""
    column = "bit_or(B'1'::bit({width}) >> slot % {width}) FILTER (WHERE bitmap = {number}) AS bits{number}"
    return Step(
        "bitmaps",
        """
        SELECT point, min(total) AS total, sum(weight) AS held, {bits}
        FROM {postings} posting JOIN {slots} slot USING (feature, weight) GROUP BY point
        """,
        bits=joined(", ", (sql(column, width=width, number=number) for number, width in enumerate(widths, 1))),
        postings=postings,
        slots=slots,
    ).with_settings(**HASH_JOINS)


def sketches(postings: Relation, slots: Relation, widths: Mapping[float, int]) -> Step:
    """Narrow bitmaps, of a width for each weight, and the weight that a point has `lost` to shared bits."""
    return Step(
        "sketches",
        "SELECT *, held - ({shown}) AS lost FROM ({bitmaps}) bitmap",
        shown=_weighed("bits{n}", list(widths)),
        bitmaps=bitmaps(postings, slots, list(widths.values())).query(),
    ).with_settings(**HASH_JOINS)


def plausible(
    candidates: Relation, sketches: Relation, weights: Sequence[float], measure: Formula, least: float
) -> Step:
    """Two points share at most their common bits, and what the one that has lost less has lost."""
    shared = sql("{common} + least(a.lost, b.lost)", common=_weighed(_COMMON_BITS, weights))
    return Step(
        "plausible_pairs",
        f"""
        SELECT a, b FROM (
            SELECT a, b, {{shared}} AS shared, a.total AS mine, b.total AS theirs
            FROM {{candidates}} pair JOIN {{sketches}} a ON a.point = a JOIN {{sketches}} b ON b.point = b
            WHERE {in_shard("pair.a")}
            OFFSET 0) pair
        WHERE {{bound}} >= {{least}}
        """,
        shared=shared,
        bound=measure.of(Sql("shared"), "mine", "theirs"),
        candidates=candidates,
        sketches=sketches,
        least=least - SLACK,
    ).with_settings(**HASH_JOINS)


def _weighed(bits: str, weights: Sequence[float]) -> Sql:
    term = f"coalesce({{weight}}::float8 * bit_count({bits}), 0)"
    return joined(" + ", (sql(term, weight=weight, n=number) for number, weight in enumerate(weights, 1)))


def verified_by_bits(
    candidates: Relation, bitmaps: Relation, weights: Sequence[float], measure: Formula, least: float
) -> Step:
    return Step(
        "similar_points",
        f"""
        SELECT *, 1 - similarity AS distance FROM (
            SELECT a, b, {{similarity}} AS similarity FROM (
                SELECT a, b, {{shared}} AS shared, a.total AS mine, b.total AS theirs
                FROM {{candidates}} pair, LATERAL (SELECT * FROM {{bitmaps}} WHERE point = a OFFSET 0) a,
                     LATERAL (SELECT * FROM {{bitmaps}} WHERE point = b OFFSET 0) b
                WHERE {in_shard("pair.a")}
                OFFSET 0) pair) pair
        WHERE similarity >= {{least}}
        """,
        similarity=rounded(measure.of(Sql("shared"), "mine", "theirs")),
        shared=_weighed(_COMMON_BITS, weights),
        candidates=candidates,
        bitmaps=bitmaps,
        least=least,
    )


def index_points(table: Relation) -> Step:
    return Step("index_points", "CREATE UNIQUE INDEX ON {table} (point)", table=table)

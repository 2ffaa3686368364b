"""Similar pairs of points, from the features that they share.

Features are ranked from the rarest. Two points can share no more than what remains of each from their first common
feature on, so for a high threshold only the first few features of each need to be read (prefix filtering).
"""

from dataclasses import dataclass

from xdmsql.steps import HASH_JOINS, Relation, Sql, Step, in_shard, sql

DECIMALS = 12  # similarities are rounded, so that the order of a sum changes neither ties nor thresholds
SLACK = 1e-9


@dataclass(frozen=True)
class Formula:
    """A measure's similarity as SQL: a template of `shared` and the points' totals `a` and `b`.

    To reach the similarity `depth` with `a.rest` or less in common, b's total lies from `lightest` to `heaviest`.
    `enough` says that `shared` reaches `depth`, and names it only once, since it is costly.
    """

    similarity: str = "{shared} / greatest({a} + {b} - {shared}, 1e-300)"
    lightest: str = "depth * a.total"
    heaviest: str = "a.rest / greatest({depth}, 1e-100) + a.rest - a.total"
    enough: str = "{shared} * (1 + depth) >= depth * (a.total + b.total)"
    is_cosine: bool = False
    weights_differ: bool = False  # between two points, for one feature
    counts_absence: bool = False  # so points with nothing in common can still be similar

    def of(self, shared: Sql, a: str = "a.total", b: str = "b.total") -> Sql:
        return sql(self.similarity, shared=sql("({shared})", shared=shared), a=Sql(a), b=Sql(b))

    def most_total(self, depth: str) -> Sql:
        return sql(self.heaviest, depth=Sql(depth))

    @property
    def term(self) -> Sql:
        return Sql("a.weight * b.weight" if self.is_cosine else "(a.weight + b.weight) / 2")

    @property
    def weights_agree(self) -> bool:
        """A feature weighs the same in all points."""
        return not (self.is_cosine or self.weights_differ)


def formula(measure: str, length: int) -> Formula:
    return {
        "S-GRAPH": Formula(
            "{shared} / greatest({a}, {b}, 1)",
            heaviest="a.rest / greatest({depth}, 1e-100)",
            enough="{shared} >= depth * greatest(a.total, b.total)",
        ),
        "BIT-VECTOR": Formula(
            f"1 - ({{a}} + {{b}} - 2 * {{shared}}) / {length:d}",
            lightest=f"a.total - (1 - depth) * {length:d}",
            heaviest=f"(1 - {{depth}}) * {length:d} + 2 * a.rest - a.total",
            enough=f"2 * {{shared}} >= a.total + b.total - (1 - depth) * {length:d}",
            counts_absence=True,
        ),
        "ANY-LEVEL-EDGE": Formula(weights_differ=True),
        "CONTENT": Formula("{shared}", is_cosine=True),
    }.get(measure, Formula())


def _features(measure: Formula) -> tuple[str, str]:
    """Name the arrays of a point's features and of their weights."""
    if measure.counts_absence:  # a last feature that all points have
        return "names || ''::text", "weights || 0::float8"
    return ("words", "word_weights") if measure.is_cosine else ("names", "weights")


def holder_counts(points: Relation, measure: Formula) -> Step:
    """Count the points that have each feature. Each shard gives a part of the sum."""
    template = f"""
        SELECT name, count(*) AS holders
        FROM (SELECT unnest({_features(measure)[0]}) AS name FROM {{points}} point WHERE {in_shard("point")}) feature
        GROUP BY name
        """
    return Step("holder_counts", template, points=points)


def postings(points: Relation, counts: Relation, measure: Formula) -> Step:
    """List each point's features, with the weight that remains from each on, and the similarity that it can `reach`."""
    names, weights = _features(measure)
    return Step(
        "postings",
        f"""
        SELECT *, {{reach}} AS reach
        FROM (SELECT point, feature, holders, weight, {{rest}} AS rest, sum(weight) OVER (PARTITION BY point) AS total
              FROM (SELECT point, unnest({names}) AS name, unnest({weights}) AS weight FROM {{points}} point
                    WHERE {in_shard("point")}) feature
              JOIN (SELECT name, sum(holders)::integer AS holders,
                           row_number() OVER (ORDER BY name = '', sum(holders), name)::integer AS feature
                    FROM {{counts}} part GROUP BY name) ranked USING (name)
              WINDOW later AS (PARTITION BY point ORDER BY feature DESC)) posting
        """,
        points=points,
        counts=counts,
        rest=Sql("sqrt(sum(weight ^ 2) OVER later)" if measure.is_cosine else "sum(weight) OVER later"),
        reach=measure.of(Sql("rest"), "total", "rest"),
    ).with_settings(**HASH_JOINS)


def joined_rows(postings: Relation) -> Step:
    """Count the rows that `overlapping` would join."""
    return Step("joined_rows", "SELECT coalesce(sum(holders), 0) FROM {postings} posting", postings=postings)


def verified(candidates: Relation, postings: Relation, measure: Formula, least: float) -> Step:
    """Measure candidate pairs by their postings, and keep those of the `least` similarity."""
    return Step(
        "similar_points",
        """
        SELECT *, 1 - similarity AS distance FROM (
            SELECT pair.a, pair.b, {similarity} AS similarity
            FROM (SELECT pair.a, pair.b, a.feature, a.weight, a.total
                  FROM {candidates} pair JOIN {postings} a ON a.point = pair.a OFFSET 0) pair
            CROSS JOIN LATERAL (SELECT pair.weight, pair.total) a
            JOIN {postings} b ON b.point = pair.b AND b.feature = pair.feature
            GROUP BY pair.a, pair.b) pair
        WHERE similarity >= {least}
        """,
        similarity=rounded(measure.of(sql("sum({term})", term=measure.term), "min(a.total)", "min(b.total)")),
        candidates=candidates,
        postings=postings,
        least=least,
    ).with_settings(**HASH_JOINS)


def overlapping(postings: Relation, measure: Formula, least: float) -> Step:
    """Find and measure, in one join, each pair that shares a feature."""
    return Step(
        "similar_points",
        """
        SELECT *, 1 - similarity AS distance FROM (
            SELECT a.point AS a, b.point AS b, {similarity} AS similarity
            FROM {postings} a JOIN {postings} b USING (feature) WHERE a.point < b.point GROUP BY 1, 2) pair
        WHERE similarity >= {least}
        """,
        similarity=rounded(measure.of(sql("sum({term})", term=measure.term), "min(a.total)", "min(b.total)")),
        postings=postings,
        least=least,
    ).with_settings(**HASH_JOINS)


def with_strangers(pairs: Relation, points: Relation, count: int | None) -> Step:
    """Add the pairs that share nothing: all, or enough to fill lists of a `count`."""
    return Step(
        "all_points",
        """
        SELECT a, b, max(similarity) AS similarity, min(distance) AS distance
        FROM (SELECT a, b, similarity, distance FROM {pairs} pair
              UNION ALL
              SELECT a.point, b.point, 0, 1
              FROM {points} a, (SELECT point FROM {points} point ORDER BY point LIMIT {count}) b
              WHERE a.point {order} b.point) pair
        GROUP BY a, b
        """,
        pairs=pairs,
        points=points,
        count=count + 1 if count else None,
        order=Sql("<>" if count else "<"),
    )


def rounded(similarity: Sql) -> Sql:
    return sql("round(least(greatest({value}, 0), 1) * {unit}) / {unit}", value=similarity, unit=10**DECIMALS)

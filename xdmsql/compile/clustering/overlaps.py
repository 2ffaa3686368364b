"""Similar pairs of points, from the features that they share.

Features are ranked from the rarest. Two points can share no more than what remains of each from their first common
feature on, so for a high threshold only the first few features of each need to be joined (prefix filtering).
"""

from dataclasses import dataclass

from xdmsql.steps import HASH_JOINS, Relation, Sql, Step, in_shard, sql, union_all

DECIMALS = 12  # similarities are rounded, so that the order of a sum changes neither ties nor thresholds
SLACK = 1e-9


@dataclass(frozen=True)
class Formula:
    """`similarity` is a template of `shared` and the points' totals `a` and `b`."""

    similarity: str = "{shared} / greatest({a} + {b} - {shared}, 1e-300)"
    is_cosine: bool = False
    weights_differ: bool = False  # between two points, for one feature
    counts_absence: bool = False  # so points with nothing in common can still be similar

    def of(self, shared: Sql, a: str = "a.total", b: str = "b.total") -> Sql:
        return sql(self.similarity, shared=sql("({shared})", shared=shared), a=Sql(a), b=Sql(b))

    @property
    def term(self) -> Sql:
        return Sql("a.weight * b.weight" if self.is_cosine else "(a.weight + b.weight) / 2")

    @property
    def most_shared(self) -> Sql:
        by_weight = "(a.rest + b.rest) / 2" if self.weights_differ else "least(a.rest, b.rest)"
        return Sql("a.rest * b.rest" if self.is_cosine else by_weight)


def formula(measure: str, length: int) -> Formula:
    return {
        "S-GRAPH": Formula("{shared} / greatest({a}, {b}, 1)"),
        "BIT-VECTOR": Formula(f"1 - ({{a}} + {{b}} - 2 * {{shared}}) / {length:d}", counts_absence=True),
        "ANY-LEVEL-EDGE": Formula(weights_differ=True),
        "CONTENT": Formula("{shared}", is_cosine=True),
    }.get(measure, Formula())


def postings(points: Relation, measure: Formula) -> Step:
    """Each point's features, with the weight that remains from each on, and the similarity that it can `reach`."""
    names, weights = ("words", "word_weights") if measure.is_cosine else ("names", "weights")
    if measure.counts_absence:  # a last feature that all points have
        names, weights = "names || ''::text", "weights || 0::float8"
    return Step(
        "postings",
        """
        WITH feature AS (SELECT point, name, weight FROM {points} point, unnest({names}, {weights}) f (name, weight))
        SELECT *, {reach} AS reach
        FROM (SELECT point, feature, weight, {rest} AS rest, sum(weight) OVER (PARTITION BY point) AS total
              FROM feature JOIN (SELECT name, row_number() OVER (ORDER BY name = '', count(*), name)::integer AS feature
                                 FROM feature GROUP BY name) ranked USING (name)
              WINDOW later AS (PARTITION BY point ORDER BY feature DESC)) posting
        """,
        points=points,
        names=Sql(names),
        weights=Sql(weights),
        rest=Sql("sqrt(sum(weight ^ 2) OVER later)" if measure.is_cosine else "sum(weight) OVER later"),
        reach=measure.of(Sql("rest"), "total", "rest"),
    ).with_settings(**HASH_JOINS)


def _sides(postings: Relation, measure: Formula, least: float, asking: Relation | None) -> list[tuple[Sql, Sql]]:
    every = sql("SELECT * FROM {postings} posting", postings=postings)
    first = sql("{every} WHERE reach >= {least}", every=every, least=least - SLACK)

    def asked(rows: Sql) -> Sql:
        query = "SELECT * FROM ({rows}) posting WHERE point IN (SELECT point FROM {asking} asking)"
        return sql(query, rows=rows, asking=asking) if asking else rows

    # Where weights differ, the first common feature need be an early one of only one point.
    sides = [(first, every), (every, first)] if measure.weights_differ and least else [(first, first)]
    return [(asked(a), b) for a, b in sides]


def joined_rows(postings: Relation, measure: Formula, least: float, asking: Relation | None) -> Step:
    """How many rows `candidates` will join."""
    template = """
        SELECT a.count * b.count AS count
        FROM (SELECT feature, count(*) FROM ({a}) a GROUP BY 1) a
        JOIN (SELECT feature, count(*) FROM ({b}) b GROUP BY 1) b USING (feature)
        """
    counts = union_all(sql(template, a=a, b=b) for a, b in _sides(postings, measure, least, asking))
    return Step("joined_rows", "SELECT coalesce(sum(count), 0) FROM ({all}) f", all=counts).with_settings(**HASH_JOINS)


def candidates(postings: Relation, measure: Formula, least: float, asking: Relation | None) -> Step:
    """Every pair that may reach a similarity: from the points that are `asking`, or else each pair once."""
    template = """
        SELECT a.point AS a, b.point AS b FROM ({a}) a JOIN ({b}) b USING (feature)
        WHERE a.point {order} b.point AND {bound} >= {least}
        """
    order, bound = Sql("<>" if asking else "<"), measure.of(measure.most_shared)
    pairs = union_all(
        sql(template, a=a, b=b, order=order, bound=bound, least=least - SLACK)
        for a, b in _sides(postings, measure, least, asking)
    )
    query = f"SELECT DISTINCT a, b FROM ({{pairs}}) pair WHERE {in_shard('a')}"
    return Step("candidates", query, pairs=pairs).with_settings(**HASH_JOINS)


def verified(candidates: Relation, postings: Relation, measure: Formula, least: float) -> Step:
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


def overlapping(postings: Relation, measure: Formula, least: float, asking: Relation | None) -> Step:
    """All pairs that share a feature. With nothing to filter by, one join finds and measures them."""
    ((a, b),) = _sides(postings, measure, 0, asking)
    return Step(
        "similar_points",
        """
        SELECT *, 1 - similarity AS distance FROM (
            SELECT a.point AS a, b.point AS b, {similarity} AS similarity
            FROM ({a}) a JOIN ({b}) b USING (feature) WHERE a.point {order} b.point GROUP BY 1, 2) pair
        WHERE similarity >= {least}
        """,
        similarity=rounded(measure.of(sql("sum({term})", term=measure.term), "min(a.total)", "min(b.total)")),
        a=a,
        b=b,
        least=least,
        order=Sql("<>" if asking else "<"),
    ).with_settings(**HASH_JOINS)


def with_strangers(pairs: Relation, points: Relation, asking: Relation | None, count: int) -> Step:
    """Adds the pairs that share nothing: all, or for the points that are `asking`, enough to fill their lists."""
    return Step(
        "all_points",
        """
        SELECT a, b, max(similarity) AS similarity, min(distance) AS distance
        FROM (SELECT a, b, similarity, distance FROM {pairs} pair
              UNION ALL
              SELECT a.point, b.point, 0, 1
              FROM {asking} a, (SELECT point FROM {points} point ORDER BY point LIMIT {count}) b
              WHERE a.point {order} b.point) pair
        GROUP BY a, b
        """,
        pairs=pairs,
        points=points,
        asking=asking or points,
        count=count + 1 if asking else None,
        order=Sql("<>" if asking else "<"),
    )


def lonely(points: Relation, count: int) -> Step:
    """The points whose own units are too few to be each other's neighbours."""
    return Step("asking", "SELECT point, size FROM {points} point WHERE size <= {count}", points=points, count=count)


def still_lonely(asking: Relation, pairs: Relation, points: Relation, count: int) -> Step:
    return Step(
        "asking",
        """
        SELECT point, size FROM {asking} asking
        LEFT JOIN (SELECT a AS point, sum(size) AS found FROM {pairs} pair JOIN {points} point ON point = b
                   GROUP BY a) near USING (point)
        WHERE size + coalesce(found, 0) <= {count}
        """,
        asking=asking,
        pairs=pairs,
        points=points,
        count=count,
    ).with_settings(**HASH_JOINS)


def nearest_points(pairs: Relation, count: int, without: Relation | None) -> Step:
    query = "WHERE NOT EXISTS (SELECT FROM {without} waiting WHERE point = a)"
    return Step(
        "nearest_points",
        """
        SELECT a, b, similarity, distance
        FROM (SELECT *, row_number() OVER (PARTITION BY a ORDER BY distance, b) AS rank FROM {pairs} pair {done}) pair
        WHERE rank <= {count}
        """,
        pairs=pairs,
        count=count,
        done=sql(query, without=without) if without else Sql(""),
    ).with_settings(**HASH_JOINS)


def rounded(similarity: Sql) -> Sql:
    return sql("round(least(greatest({value}, 0), 1) * {unit}) / {unit}", value=similarity, unit=10**DECIMALS)

"""Similar pairs of points, from the features that they share.

Features are ranked from the rarest. Two points can share no more than what remains of each from their first common
feature on, so for a high threshold only the first few features of each need to be joined (prefix filtering).
"""

from dataclasses import dataclass, replace

from xdmsql.steps import HASH_JOINS, Relation, Sql, Step, in_shard, sql, union_all

DECIMALS = 12  # similarities are rounded, so that the order of a sum changes neither ties nor thresholds
_SLACK = 1e-9
SCALED_COLUMNS = Sql("a integer, b integer, distance bigint")  # in units of the last decimal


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


def packed(points: Relation, *, words: bool) -> Step:
    """Each point with the 64-bit hashes of its features and with their weights, as bytes."""
    return Step(
        "packed_points",
        """
        SELECT point, coalesce(features, ''), coalesce(weights, '')
        FROM (SELECT point, {names} AS names, {weights} AS numbers FROM {points} point ORDER BY point) point,
             LATERAL (SELECT string_agg(int8send(hashtextextended(name COLLATE "C", 0)), '') AS features,
                             string_agg(float8send(weight), '') AS weights
                      FROM (SELECT unnest(names) AS name, unnest(numbers) AS weight) feature) packed
        ORDER BY point
        """,
        points=points,
        names=Sql("words" if words else "names"),
        weights=Sql("word_weights" if words else "weights"),
    ).with_settings(enable_memoize="off")


def unscaled(pairs: Relation) -> Relation:
    """From `SCALED_COLUMNS`."""
    query = "(SELECT a, b, ({unit} - distance) / {unit} AS similarity, distance / {unit} AS distance FROM {pairs})"
    return replace(pairs, code=sql(query, pairs=pairs, unit=sql("{n}::float8", n=10**DECIMALS)).code)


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


def _sides(postings: Relation, measure: Formula, least: float) -> list[tuple[Sql, Sql]]:
    every = sql("SELECT * FROM {postings} posting", postings=postings)
    first = sql("{every} WHERE reach >= {least}", every=every, least=least - _SLACK)
    # Where weights differ, the first common feature need be an early one of only one point.
    return [(first, every), (every, first)] if measure.weights_differ else [(first, first)]


def joined_rows(postings: Relation, measure: Formula, least: float) -> Step:
    """How many rows `candidates` will join."""
    template = """
        SELECT a.count * b.count AS count
        FROM (SELECT feature, count(*) FROM ({a}) a GROUP BY 1) a
        JOIN (SELECT feature, count(*) FROM ({b}) b GROUP BY 1) b USING (feature)
        """
    counts = union_all(sql(template, a=a, b=b) for a, b in _sides(postings, measure, least))
    return Step("joined_rows", "SELECT coalesce(sum(count), 0) FROM ({all}) f", all=counts).with_settings(**HASH_JOINS)


def candidates(postings: Relation, measure: Formula, least: float) -> Step:
    """Once, every pair that may reach a similarity."""
    template = """
        SELECT a.point AS a, b.point AS b FROM ({a}) a JOIN ({b}) b USING (feature)
        WHERE a.point < b.point AND {bound} >= {least}
        """
    bound = measure.of(measure.most_shared)
    pairs = union_all(
        sql(template, a=a, b=b, bound=bound, least=least - _SLACK) for a, b in _sides(postings, measure, least)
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
        similarity=_rounded(measure.of(sql("sum({term})", term=measure.term), "min(a.total)", "min(b.total)")),
        candidates=candidates,
        postings=postings,
        least=least,
    ).with_settings(**HASH_JOINS)


def nearest_points(pairs: Relation, count: int) -> Step:
    """From each pair once."""
    return Step(
        "nearest_points",
        """
        SELECT a, b, similarity, distance
        FROM (SELECT way.*, similarity, distance,
                     row_number() OVER (PARTITION BY way.a ORDER BY distance, way.b) AS rank
              FROM {pairs} pair, LATERAL (VALUES (a, b), (b, a)) way (a, b)) pair
        WHERE rank <= {count}
        """,
        pairs=pairs,
        count=count,
    )


def _rounded(similarity: Sql) -> Sql:
    return sql("round(least(greatest({value}, 0), 1) * {unit}) / {unit}", value=similarity, unit=10**DECIMALS)

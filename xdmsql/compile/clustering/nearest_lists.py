"""Each point's list of the nearest that are known so far, and the threshold that it sets."""

from collections.abc import Sequence

from xdmsql.compile.clustering.inverted_index import NO_LAST, WANTED
from xdmsql.steps import Relation, Sql, Step, sql, union_all


def lists(found: Sequence[Relation], count: int) -> Step:
    return Step(
        "nearest_points",
        """
        SELECT *, 1 - similarity AS distance
        FROM (SELECT *, row_number() OVER (PARTITION BY a ORDER BY similarity DESC, b) AS rank
              FROM (SELECT DISTINCT ON (a, similarity, b) * FROM ({pairs}) pair ORDER BY a, similarity DESC, b) pair
        ) pair
        WHERE rank <= {count}
        """,
        pairs=union_all(sql("SELECT a, b, similarity FROM {pairs} pair", pairs=pairs) for pairs in found),
        count=count,
    )


def all_asking(points: Relation, least: float, count: int | None = None) -> Sql:
    """Give each point its threshold. One whose own units fill each other's lists of a `count` wants only ties."""
    template = """
        SELECT point, CASE WHEN size > {count} THEN 1 ELSE {least} END::float8 AS least, {last} AS last
        FROM {points} point
        """
    return sql(template, points=points, least=least, count=count, last=NO_LAST)


def asking(points: Relation, lists: Relation, count: int, least: float) -> Sql:
    """Give each point its threshold, which a full list raises to the similarity of its last member."""
    return sql(
        """
        SELECT point, coalesce(similarity, point.least) AS least, coalesce(b, last) AS last
        FROM ({points}) point LEFT JOIN {lists} list ON a = point AND rank = {count} AND similarity >= point.least
        """,
        points=all_asking(points, least, count),
        lists=lists,
        count=count,
    )


def still_asking(asking: Sql, candidates: Relation, most: int) -> Sql:
    """Keep the points whose candidates were cut off at the `most`, and were so good that the next may be wanted."""
    return sql(
        """
        SELECT asking.* FROM ({asking}) asking JOIN {candidates} pair ON a = point
        WHERE {wanted} GROUP BY point, asking.least, last HAVING count(*) = {most}
        """,
        asking=asking,
        candidates=candidates,
        wanted=WANTED,
        most=most,
    )

"""The steps that turn a taxonomy into ancestry: rows of (name, value, ancestor_name, ancestor, level)."""

from collections.abc import Sequence

from xdmsql.steps import HASH_JOINS, Relation, Sql, Step, lookup, refuse_above, sql, union_all


def links(by_level: Sequence[Sql]) -> Step:
    """Store a taxonomy's links. Each level's query gives a `member` and what is `above` it."""
    template = "SELECT member, above, {level} AS level FROM ({query}) link"
    return Step(
        "taxonomy",
        "SELECT DISTINCT * FROM ({links}) link WHERE member IS NOT NULL AND above IS NOT NULL",
        links=union_all(sql(template, level=level, query=query) for level, query in enumerate(by_level, 1)),
    )


def level_ancestry(found: Relation, names: Sequence[str]) -> Step:
    """Make ancestry of levels, named from the members up. A category is below another if all its members are."""
    return Step(
        "ancestry",
        """
        SELECT {names} ->> 0 AS name, member AS value, {names} ->> level AS ancestor_name, above AS ancestor, level
        FROM {links} link
        UNION ALL
        SELECT {names} ->> low.level, low.above, {names} ->> high.level, high.above, high.level
        FROM (SELECT *, count(*) OVER (PARTITION BY level, above) AS members FROM {links} link) low
        JOIN {links} high ON high.member = low.member AND high.level > low.level
        GROUP BY low.level, low.above, high.level, high.above
        HAVING count(*) = min(members)
        """,
        names=lookup(names),
        links=found,
    ).with_settings(**HASH_JOINS)


def paths_up(found: Relation, most: int) -> Step:
    return Step(
        "paths_up",
        """
        WITH RECURSIVE path AS (
            SELECT member, above FROM {links} link
            UNION SELECT path.member, link.above FROM path JOIN {links} link ON link.member = path.above)
        SELECT member, above FROM (SELECT *, row_number() OVER () AS so_far FROM path) path WHERE {fits}
        """,
        links=found,
        fits=refuse_above(Sql("so_far"), most),
    )


def cycle_links(found: Relation, paths: Relation) -> Step:
    """Find the links among the values that share a cycle with the first one that is its own ancestor."""
    return Step(
        "cycle",
        """
        WITH first AS (SELECT min(member) AS value FROM {paths} path WHERE member = above),
        circle AS (SELECT above FROM {paths} path, first WHERE member = value
                   INTERSECT SELECT member FROM {paths} path, first WHERE above = value)
        SELECT member, min(above) FROM {links} link
        WHERE member IN (TABLE circle) AND above IN (TABLE circle)
        GROUP BY member ORDER BY member
        """,
        links=found,
        paths=paths,
    )


def parent_ancestry(found: Relation, paths: Relation, name: str) -> Step:
    """Make ancestry of parent links. The level of a value is the length of the longest way down from it."""
    return Step(
        "ancestry",
        """
        WITH RECURSIVE height AS (
            SELECT above, 1 AS level FROM {links} link
            UNION SELECT link.above, height.level + 1 FROM height JOIN {links} link ON link.member = height.above)
        SELECT {name}::text AS name, member AS value, {name}::text AS ancestor_name, above AS ancestor, level
        FROM {paths} path JOIN (SELECT above, max(level) AS level FROM height GROUP BY above) height USING (above)
        """,
        links=found,
        paths=paths,
        name=name,
    )


def coverage(items: Relation, name: str) -> Step:
    """Count the data's values and those that the taxonomy lacks, and give one of those."""
    return Step(
        "taxonomy_coverage",
        """
        SELECT count(DISTINCT value), count(DISTINCT value) FILTER (WHERE cardinality(ancestors) = 0),
               min(value) FILTER (WHERE cardinality(ancestors) = 0)
        FROM {items} item WHERE name = {name} AND level = 0
        """,
        items=items,
        name=name,
    )


NO_ANCESTRY = Sql(
    "(SELECT ''::text AS name, ''::text AS value, ''::text AS ancestor_name, ''::text AS ancestor, 0 AS level LIMIT 0)"
)

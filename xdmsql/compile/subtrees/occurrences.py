"""Weighted support: counting a pattern's embeddings without listing them.

A row of `ways` says how many embeddings of a pattern start at one root and end at one frontier.
"""

from collections.abc import Sequence

from xdmsql.compile.subtrees.node_arrays import Nodes
from xdmsql.steps import Relation, Step, array, sql


def ways_of_labels(lists: Relation, patterns: Sequence[int]) -> Step:
    """Start the table of ways with the single nodes, each of which has one."""
    return Step(
        "ways",
        """
        SELECT pattern::integer, unnest(roots) AS root, unnest(frontiers) AS frontier, 1::numeric AS ways
        FROM {lists} list WHERE pattern IN (SELECT unnest({patterns}))
        """,
        lists=lists,
        patterns=array(patterns, "integer"),
    )


def add_ways(ways: Relation, lists: Relation, nodes: Nodes, grafts: Sequence[tuple[int, int, int]]) -> Step:
    """Add the ways of larger patterns. `grafts` has each pattern, its trunk and its branch.

    Below each root, a running sum gives each match of the branch the embeddings of the trunk that end before it.
    """
    columns = (array(column, "integer") for column in zip(*grafts, strict=True))
    wanted = sql("unnest({a}, {b}, {c}) wanted (id, trunk, branch)", **dict(zip("abc", columns, strict=True)))
    matches = sql(
        """
        SELECT id, branch, root, node
        FROM {wanted},
        LATERAL (SELECT roots || '{{}}' AS starts FROM {lists} WHERE pattern = branch OFFSET 0) branch,
        LATERAL (SELECT root, unnest(starts[width_bucket(prior, starts) + 1 : width_bucket({until}, starts)]) AS node
                 FROM (SELECT unnest(roots) AS root, unnest(priors) AS prior FROM {lists} WHERE pattern = id) entry
        ) match
        OFFSET 0
        """,
        wanted=wanted,
        lists=lists,
        until=nodes.until("root"),
    )
    return Step(
        "add_ways",
        """
        INSERT INTO {ways}
        SELECT id, root, {end}, of_branch * earlier
        FROM (SELECT *, sum(of_trunk) OVER (PARTITION BY id, root ORDER BY place ROWS UNBOUNDED PRECEDING) AS earlier
              FROM (SELECT id, root, 2::bigint * node AS place, node, NULL AS of_trunk, of_branch
                    FROM ({matches}) match
                    JOIN (SELECT pattern AS branch, root AS node, sum(ways) AS of_branch FROM {ways} way
                          WHERE pattern IN (SELECT branch FROM {wanted}) GROUP BY 1, 2) total USING (branch, node)
                    UNION ALL
                    SELECT id, root, 2::bigint * frontier + 1, NULL, ways, NULL
                    FROM {wanted} JOIN {ways} way ON pattern = trunk) event) event
        WHERE node IS NOT NULL
        """,
        ways=ways,
        wanted=wanted,
        matches=matches,
        end=nodes.end("node"),
    ).with_settings(enable_mergejoin="off", enable_memoize="off")


def totals(ways: Relation) -> Step:
    return Step("occurrences", "SELECT pattern, sum(ways) FROM {ways} way GROUP BY pattern", ways=ways)


def by_tree(ways: Relation, nodes: Nodes, pattern: int, trees: Relation) -> Step:
    """Count one pattern's embeddings in each tree that holds it."""
    return Step(
        "holders",
        """
        SELECT unit, occurrences
        FROM (SELECT {tree} AS id, sum(ways) AS occurrences FROM {ways} way WHERE pattern = {pattern} GROUP BY 1) held
        JOIN {trees} tree USING (id)
        ORDER BY id
        """,
        tree=nodes.tree("root"),
        ways=ways,
        pattern=pattern,
        trees=trees,
    )

"""The ways to read the stored rows of trees."""

from dataclasses import dataclass

from xdmsql.steps import Relation, Sql, Step, sql

ONE_TREE = Relation("(SELECT one.*)")  # stands for the trees in a subquery that runs for each tree `one`

_BY_INDEX = """
    {trees} tree,
    LATERAL (SELECT * FROM {rows} n WHERE id >= tree.first + {skipped} AND id < tree.last AND {wanted} OFFSET 0) n
    """
# Laterals leave the planner no choice of join, which its estimates of `wanted` are too poor for.
_IN_ONE_PASS = """
    (SELECT array_agg(id) AS ids, array_agg(first) AS firsts, array_agg(last) AS lasts
     FROM (SELECT id, first, last FROM {trees} tree ORDER BY first) tree) span
    CROSS JOIN LATERAL (SELECT *, width_bucket(id - {skipped}, span.firsts) AS nth
                        FROM {rows} n WHERE {wanted} OFFSET 0) n
    JOIN LATERAL (SELECT ids[nth] AS id, firsts[nth] AS first, lasts[nth] AS last) tree ON n.id < tree.last
    """
_OF_ONE_TREE = "{trees} tree JOIN {rows} n ON n.id >= tree.first + {skipped} AND n.id < tree.last AND {wanted}"
_AS_ONE_TREE = "{rows} n JOIN (SELECT 0 AS id, 0 AS first) tree ON {wanted}"


@dataclass(frozen=True)
class Scan:
    """A way to read the stored rows of some trees."""

    trees: Relation | None  # without any, all of the node table counts as one tree
    in_one_pass: bool = False  # over the table, and not a look-up for each tree. No tree may lie inside another.

    def within(self, rows: Sql, wanted: Sql, *, root: bool) -> Sql:
        """Write a FROM clause that has each `tree`, with those of its rows `n` that are `wanted`."""
        by_index = _OF_ONE_TREE if self.trees == ONE_TREE else _BY_INDEX
        template = _AS_ONE_TREE if not self.trees else _IN_ONE_PASS if self.in_one_pass else by_index
        return sql(template, trees=self.trees, rows=rows, wanted=wanted, skipped=int(not root))


def extent(trees: Relation) -> Step:
    """Count the rows of all trees, and the tags of the longest.

    Also tell whether each ends before the next starts, and whether their ids rise so.
    """
    return Step(
        "extent",
        """
        SELECT coalesce(sum(last - first + 1), 0) / 2, coalesce(max(last - first + 1), 0),
               bool_and(apart) IS NOT FALSE, bool_and(in_order) IS NOT FALSE
        FROM (SELECT first, last, first > lag(last) OVER along AS apart, id > lag(id) OVER along AS in_order
              FROM {trees} tree WINDOW along AS (ORDER BY first)) tree
        """,
        trees=trees,
    )

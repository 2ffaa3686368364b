"""TreeMiner's scope lists (Zaki), and the join that makes a pattern's list from those of two smaller ones.

A pattern is a trunk with one more branch as the last child of its root. Its list has one entry for each node that
its root can match, however many embeddings start there, and so is never longer than the list of the root's label:

- `roots`: the node;
- `frontiers`: the earliest place at which an embedding of all its branches ends, which dominates every later one;
- `priors`: the same without the last branch.

`inner_roots` are those with no other root below them, which dominate as branches; it is null where all are.
`trees` are those that hold the pattern.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import NamedTuple

from xdmsql.compile.subtrees.node_arrays import NODE_ARRAYS, Nodes, uncompressed
from xdmsql.steps import Relation, Sql, Step, array, joined, sql, union_all

LIST_NUMBERS = ("pattern", "span")
LIST_ARRAYS = ("counts", "roots", "frontiers", "priors", "inner_roots", "trees")


class Join(NamedTuple):
    """The ids of a pattern, and of the two whose lists make its list."""

    pattern: int
    driver: int  # differs from the pattern only in its last branch
    again: bool  # the driver has a last branch to give up
    branch: int


class Tally(NamedTuple):
    """What the search needs to know of a frequent pattern's list."""

    counts: Sequence[int]  # trees, by class
    length: int  # entries
    span: int  # nodes between each entry's frontier and the end of its root
    nests: bool  # some root lies below another


@dataclass(frozen=True)
class Minima:
    """The trees are numbered class by class. A pattern is frequent if one class has its least count."""

    sizes: Sequence[int]
    least: Sequence[int]

    @property
    def ends(self) -> list[int]:
        return list(accumulate(self.sizes))


def prepare_tables(lists: Relation, nodes: Nodes) -> Step:
    return Step(
        "prepare_tables",
        "{of_nodes};\n{of_lists};\nCREATE UNIQUE INDEX ON {lists} (pattern)",
        of_nodes=uncompressed(nodes.table, NODE_ARRAYS),
        of_lists=uncompressed(lists, LIST_ARRAYS),
        lists=lists,
    )


def label_lists(lists: Relation, nodes: Nodes, minima: Minima) -> Step:
    """Store the list of each frequent label."""
    found = sql(
        """
        SELECT pattern, array_agg(root) AS roots, array_agg({frontier}) AS frontiers, NULL::integer[] AS priors
        FROM (SELECT unnest(labels) AS pattern, generate_series(1, cardinality(labels)) AS root {afters}
              FROM {nodes}) node
        GROUP BY pattern
        """,
        nodes=nodes.table,
        frontier=Sql("after" if nodes.induced else "root"),
        afters=Sql(", unnest(afters) AS after" if nodes.induced else ""),
    )
    # Hashing keeps each label's nodes in order, and sorting by label would not.
    return _storing("label_lists", found, lists, nodes, minima).with_settings(enable_hashagg="on", enable_sort="off")


def joined_lists(
    lists: Relation, nodes: Nodes, minima: Minima, downwards: Sequence[Join], upwards: Sequence[Join]
) -> Step:
    """Store the lists that joins make. `upwards` is only for embedded drivers with no root below another."""
    ways = ((_downwards, downwards), (_upwards, upwards))
    found = union_all(way(lists, nodes, _wanted(joins)) for way, joins in ways if joins)
    return _storing("joined_lists", found, lists, nodes, minima).with_settings(**BY_INDEX)


def _wanted(joins: Sequence[Join]) -> Sql:
    columns = joined(", ", (array(map(int, column), "integer") for column in zip(*joins, strict=True)))
    return sql("unnest({columns}) wanted (pattern, driver, again, branch)", columns=columns)


def _downwards(lists: Relation, nodes: Nodes, wanted: Sql) -> Sql:
    """For each root of the smaller pattern, a binary search finds the first match of the branch past its frontier."""
    return sql(
        """
        SELECT pattern, list.*
        FROM (SELECT branch, array_agg(pattern) AS patterns, array_agg(driver) AS drivers, array_agg(again) AS agains
              FROM {wanted} GROUP BY branch) wanted,
        LATERAL (SELECT coalesce(inner_roots, roots) || '{{}}' AS starts
                 FROM {lists} WHERE pattern = branch OFFSET 0) branch,
        LATERAL (SELECT unnest(patterns) AS pattern, unnest(drivers) AS driver, unnest(agains) AS again) one,
        LATERAL (
            SELECT array_agg(root) AS roots, array_agg(frontier) AS frontiers, array_agg(prior) AS priors
            FROM (SELECT root, prior, {end} AS frontier
                  FROM (SELECT unnest(roots) AS root,
                               unnest(CASE again WHEN 1 THEN priors ELSE frontiers END) AS prior
                        FROM {lists} WHERE pattern = driver) entry
                  OFFSET 0) entry
            WHERE frontier <= {until}
        ) list
        """,
        wanted=wanted,
        lists=lists,
        end=nodes.end("starts[width_bucket(prior, starts) + 1]"),
        until=nodes.until("root"),
    )


def _upwards(lists: Relation, nodes: Nodes, wanted: Sql) -> Sql:
    """For each match of the branch, a binary search finds the root above. The first match past its frontier counts."""
    return sql(
        """
        SELECT pattern, list.*
        FROM (SELECT driver, again, array_agg(pattern) AS patterns, array_agg(branch) AS branches
              FROM {wanted} GROUP BY driver, again) wanted,
        LATERAL (SELECT roots || '{{}}' AS tops, CASE again WHEN 1 THEN priors ELSE frontiers END || '{{}}' AS ends
                 FROM {lists} WHERE pattern = driver OFFSET 0) driver,
        LATERAL (SELECT unnest(patterns) AS pattern, unnest(branches) AS branch) one,
        LATERAL (
            SELECT array_agg(tops[place]) AS roots, array_agg({end}) AS frontiers, array_agg(ends[place]) AS priors
            FROM (SELECT node, previous, width_bucket(node - 1, tops) AS place
                  FROM (SELECT unnest(coalesce(inner_roots, roots)) AS node,
                               unnest(0 || coalesce(inner_roots, roots)) AS previous
                        FROM {lists} WHERE pattern = branch) match
                  OFFSET 0) match
            WHERE node <= {until} AND previous <= ends[place] AND ends[place] < node
        ) list
        """,
        wanted=wanted,
        lists=lists,
        end=nodes.end("node"),
        until=nodes.until("tops[place]"),
    )


def following_labels(lists: Relation, nodes: Nodes, minima: Minima, patterns: Sequence[int]) -> Step:
    """Find the labels that may be frequent as one more child of each pattern's root, by reading what lies there."""
    return Step(
        "following_labels",
        """
        SELECT wanted, ARRAY(
            SELECT label
            FROM (SELECT unnest({labels}[frontier + 1 : {until}]) AS label,
                         width_bucket({tree} - 1, {ends}) + 1 AS class
                  FROM (SELECT unnest(roots) AS root, unnest(frontiers) AS frontier
                        FROM {lists} WHERE pattern = wanted) entry) node
            GROUP BY label, class
            HAVING count(*) >= ({least})[class])
        FROM unnest({patterns}) wanted
        """,
        lists=lists,
        patterns=array(patterns, "integer"),
        labels=nodes.whole("labels"),
        until=nodes.until("root"),
        tree=nodes.tree("root"),
        ends=array(minima.ends, "integer"),
        least=array(minima.least, "bigint"),
    ).with_settings(**BY_INDEX, enable_sort="off")


def holders(lists: Relation, pattern: int, trees: Relation) -> Step:
    """List the units that hold a pattern."""
    return Step(
        "holders",
        "SELECT unit FROM {trees} tree WHERE id IN (SELECT unnest(trees) FROM {lists} WHERE pattern = {n}) ORDER BY id",
        lists=lists,
        trees=trees,
        n=pattern,
    )


# The table grows with each step, so the planner knows nothing of it. A memo would copy the arrays.
BY_INDEX = {"enable_seqscan": "off", "enable_bitmapscan": "off", "enable_memoize": "off"}


def _storing(name: str, found: Sql, lists: Relation, nodes: Nodes, minima: Minima) -> Step:
    """Keep the lists that are frequent, and give each one's `Tally`."""
    return Step(
        name,
        """
        WITH stored AS (
            INSERT INTO {lists}
            SELECT pattern, span, counts, roots, frontiers, priors, nullif(inner_roots, roots), trees
            FROM (SELECT * FROM ({found}) found WHERE cardinality(roots) >= {fewest} OFFSET 0) found,
            LATERAL (SELECT sum(until - frontier) AS span,
                            array_agg(root) FILTER (WHERE next IS NULL OR next > {end_of_root}) AS inner_roots,
                            array_agg(tree) FILTER (WHERE tree IS DISTINCT FROM {next_tree}) AS trees
                     FROM (SELECT *, {until_of_root} AS until, {tree} AS tree
                           FROM (SELECT unnest(roots) AS root, unnest(roots[2:]) AS next,
                                        unnest(frontiers) AS frontier) entry) entry) summary,
            LATERAL (SELECT array_agg(count) AS counts, bool_or(count >= fewest) AS frequent
                     FROM (SELECT width_bucket(unnest({ends}), trees) - width_bucket(unnest({starts}), trees) AS count,
                                  unnest({least}) AS fewest) class) classes
            WHERE frequent
            RETURNING pattern, counts, cardinality(roots) AS length, span, inner_roots IS NOT NULL AS nests)
        TABLE stored
        """,
        found=found,
        lists=lists,
        fewest=min(minima.least),
        end_of_root=Sql("root" if nodes.induced else "until"),
        until_of_root=nodes.until("root"),
        tree=nodes.tree("root"),
        next_tree=nodes.tree("next"),
        ends=array(minima.ends, "integer"),
        starts=array([0, *minima.ends[:-1]], "integer"),
        least=array(minima.least, "bigint"),
    )

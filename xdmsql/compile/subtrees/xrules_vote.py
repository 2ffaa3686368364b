"""XRules' vote (Zaki and Aggarwal): a tree gets the class with the highest mean strength among its matching rules."""

from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

from xdmsql.compile.subtrees import tree_bitmaps
from xdmsql.compile.subtrees.tree_decisions import each_class
from xdmsql.steps import HASH_JOINS, Relation, Sql, Step, array, joined, sql, union_all

# Strengths are summed as integers, so that the order of the rows cannot change a close vote.
UNIT = 2**30


class Holders(NamedTuple):
    """The tables that say which trees hold each pattern."""

    lists: Relation
    bitmaps: Relation | None
    last_id: int


def votes(
    holders: Holders,
    patterns: Sequence[int],
    favoured: Sequence[int],
    strengths: Sequence[Sequence[int]],
    threshold: Fraction,
    best: int | None,
) -> Step:
    """Decide each tree's class by the mean strengths of the rules that it matches, or of the `best` first ones.

    `strengths` has for each class those of all rules, in `UNIT`s. Of two classes the first above the threshold wins,
    as in XRules' own program; of more, the strongest.
    """
    classes = len(strengths)
    listed = """
        SELECT unnest(trees[width_bucket(after, trees) + 1 : width_bucket(until, trees)]) AS id
        FROM {lists} WHERE pattern = wanted
        """
    held = [sql(listed, lists=holders.lists)]
    if holders.bitmaps:
        held.append(tree_bitmaps.holders(holders.bitmaps, Sql("wanted"), Sql("after"), Sql("until")))
    matches = sql(
        """
        SELECT rule::integer, favoured, {strengths}, id
        FROM share, unnest({columns}) WITH ORDINALITY rule (wanted, favoured, {strengths}, rule),
             LATERAL ({held} OFFSET 0) holder
        """,
        held=union_all(held),
        strengths=each_class("s{n}", classes),
        columns=joined(
            ", ", [array(patterns, "integer"), array(favoured, "integer"), *(array(one, "bigint") for one in strengths)]
        ),
    )
    if best:
        ranked = "SELECT *, row_number() OVER (PARTITION BY id ORDER BY rule) AS place FROM ({matches}) match"
        matches = sql(f"SELECT * FROM ({ranked}) match WHERE place <= {{best}}", matches=matches, best=best)
    return Step(
        "votes",
        """
        WITH share (after, until) AS (
            SELECT ({trees}::bigint * {shard} / {shards})::integer,
                   ({trees}::bigint * ({shard} + 1) / {shards})::integer
        )
        SELECT id, class, coalesce((ARRAY[{firsts}])[class + 1], first) AS rule, {shares}
        FROM (SELECT *, {total} AS total, CASE {winner} END AS class
              FROM (SELECT *, {needed} AS needed
                    FROM (SELECT id, count(*) AS matched, min(rule) AS first, {sums}, {first_rules}
                          FROM ({matches}) match GROUP BY id) tree) tree OFFSET 0) tree
        WHERE class IS NOT NULL
        """,
        trees=holders.last_id,
        matches=matches,
        sums=each_class("sum(s{n}) AS s{n}", classes),
        first_rules=each_class("min(rule) FILTER (WHERE favoured = {n}) AS r{n}", classes),
        # One unit more than the threshold covers the rounding of the strengths.
        needed=sql(
            "matched * {least}::numeric" if classes == 2 else "greatest(matched * {least}::numeric, {sums})",
            least=round(threshold * UNIT) + 1,
            sums=each_class("s{n}", classes),
        ),
        winner=each_class("WHEN s{n} >= needed THEN {n}", classes, " "),
        total=each_class("s{n}", classes, " + "),
        firsts=each_class("r{n}", classes),
        shares=each_class("s{n}::float8 / total::float8 AS p{n}", classes),
    ).with_settings(enable_seqscan="off", enable_memoize="off", enable_sort="on" if best else "off")


def undecided_counts(training: Relation, decisions: Relation) -> Step:
    """Count, by class, the training trees that no vote decides."""
    return Step(
        "undecided",
        """
        SELECT class, count(*) FROM {training} tree
        WHERE NOT EXISTS (SELECT FROM {decisions} decision WHERE decision.id = tree.id)
        GROUP BY class
        """,
        training=training,
        decisions=decisions,
    ).with_settings(**HASH_JOINS)

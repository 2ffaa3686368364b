"""The steps for rules whose body and head must lie in certain clusters, or meet a condition together.

As in MINE RULE, a rule holds in a group if there is a pair of clusters in which each item of the body is linked to each
item of the head: some element with the one and some element with the other meet the condition.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from xdmsql.compile.association.basket_tables import Baskets
from xdmsql.compile.association.grouping.ranked_baskets import numbered
from xdmsql.compile.association.grouping.set_counts import BY_INDEX, common_bits
from xdmsql.compile.association.grouping.weight_planes import Scale
from xdmsql.compile.association.itemset_results import Member
from xdmsql.steps import HASH_JOINS, Relation, Sql, Step, array, in_shard, refuse_above, sql

# How the head's cluster may compare with the body's.
_RELATIONS = {"ANY": "", "SAME": "=", "LATER": ">", "NOT-EARLIER": ">=", "EARLIER": "<", "NOT-LATER": "<="}


@dataclass(frozen=True)
class Pairing:
    """Lines have a `cluster`, which is the same for all where there is no CLUSTER, and the columns of `test`."""

    relation: str
    test: Sql
    columns: Sequence[str]

    @property
    def links(self) -> Sql:
        operator = _RELATIONS[self.relation]
        placed = f"head.cluster {operator} body.cluster" if operator else "true"
        return sql("{placed} AND {test}", placed=Sql(placed), test=self.test)


def unordered_cluster(baskets: Baskets) -> Step:
    return Step(
        "unordered_cluster",
        "SELECT min(unordered) FROM {lines} line WHERE unordered IS NOT NULL",
        lines=baskets.lines.rows(),
    ).with_settings(**HASH_JOINS)


def placed_lines(baskets: Baskets, members: Sequence[Member], columns: Sequence[str]) -> Step:
    """List the members' lines in clusters. Repeated ones matter only to a condition, which joins them."""
    return Step(
        "placed_lines",
        f"""
        SELECT {"DISTINCT" if columns else ""} {", ".join(["id, number, cluster", *columns])} FROM {{lines}} line
        WHERE cluster IS NOT NULL AND {in_shard("id")}
        """,
        lines=numbered(baskets.lines, members),
    ).with_settings(**HASH_JOINS)


def positions(baskets: Baskets, rows: Relation, places: Sequence[str], *, backwards: bool = False) -> Step:
    """Number a position for each group and value of the `places`, as `weight_planes` takes them."""
    return Step(
        "positions",
        """
        SELECT id, {places}, row_number() OVER (ORDER BY id, {order})::integer - 1 AS position,
               row_number() OVER (PARTITION BY id ORDER BY {order}) - 1 AS earlier, weight
        FROM (SELECT DISTINCT id, {places} FROM {rows} line) spot JOIN {groups} basket USING (id)
        """,
        places=Sql(", ".join(places)),
        order=Sql(", ".join(f"{place} DESC" if backwards else place for place in places)),
        rows=rows,
        groups=baskets.groups,
    ).with_settings(**HASH_JOINS)


def marks(rows: Relation, spots: Relation, places: Sequence[str]) -> Sql:
    return sql(
        "SELECT position, number AS item FROM {rows} line JOIN {spots} spot USING (id, {places})",
        rows=rows,
        spots=spots,
        places=Sql(", ".join(places)),
    )


def item_pairs(rules: Relation, itemsets: Relation) -> Step:
    """Pair each item of a rule's body with each of its head. Equal pairs have one `number`."""
    return Step(
        "item_pairs",
        """
        SELECT itemset, body_id, head_id, one, other, dense_rank() OVER (ORDER BY one, other)::integer AS number
        FROM (SELECT itemset, body_id, head_id, one, unnest(others) AS other
              FROM (SELECT itemset, body_id, head_id, unnest(body.members) AS one, head.members AS others
                    FROM {rules} rule
                    JOIN {itemsets} body ON body.id = body_id
                    JOIN {itemsets} head ON head.id = head_id) rule) rule
        """,
        rules=rules,
        itemsets=itemsets,
    ).with_settings(**HASH_JOINS)


def links(pairs: Relation, lines: Relation, pairing: Pairing, most: int) -> Step:
    """Find where each pair is linked. Starting from the pairs avoids the product of all the lines of a group."""
    return Step(
        "links",
        f"""
        SELECT number, id, body_cluster, head_cluster FROM (
            SELECT body.pair AS number, body.id, body.cluster AS body_cluster, head.cluster AS head_cluster,
                   row_number() OVER () AS so_far
            FROM (SELECT line.*, pair.number AS pair, other
                  FROM {{lines}} line
                  JOIN (SELECT DISTINCT number, one, other FROM {{pairs}} pair) pair ON one = line.number
                  WHERE {in_shard("id")} OFFSET 0) body
            JOIN {{lines}} head ON head.id = body.id AND head.number = other
            WHERE {{linked}}) link
        WHERE {{fits}}
        """,
        pairs=pairs,
        lines=lines,
        linked=pairing.links,
        fits=refuse_above(Sql("so_far"), most),
    ).with_settings(**HASH_JOINS)


def linked_rules(pairs: Relation, bitmaps: Relation, scale: Scale) -> Step:
    return Step(
        "linked_rules",
        f"""
        SELECT itemset, body_id, head_id, coalesce({{count}}, 0) AS count
        FROM (SELECT *, {{bits}} AS bits
              FROM (SELECT itemset, body_id, head_id, array_agg(number) AS members FROM {{pairs}} pair
                    WHERE {in_shard("itemset")} GROUP BY 1, 2, 3) rule OFFSET 0) rule
        """,
        count=scale.weigh(Sql("bits")),
        bits=common_bits(bitmaps),
        pairs=pairs,
    ).with_settings(**BY_INDEX)


def linked_groups(baskets: Baskets, pairing: Pairing, body: Sequence[int], head: Sequence[int]) -> Sql:
    """Select the ids of the groups in which one rule holds, which is given by its items."""
    return sql(
        """
        WITH line AS MATERIALIZED (
            SELECT * FROM {lines} line WHERE cluster IS NOT NULL)
        SELECT id FROM line body JOIN line head USING (id)
        WHERE body.item = ANY ({body}) AND head.item = ANY ({head}) AND {linked}
        GROUP BY id, body.cluster, head.cluster
        HAVING count(DISTINCT (body.item, head.item)) = {pairs}
        """,
        lines=baskets.lines.of_items([*body, *head]).rows(),
        body=array(body, "integer"),
        head=array(head, "integer"),
        linked=pairing.links,
        pairs=len(body) * len(head),
    )


def distinct_pairs(pairs: Relation) -> Step:
    return Step("distinct_pairs", "SELECT coalesce(max(number), 0) FROM {pairs} pair", pairs=pairs)

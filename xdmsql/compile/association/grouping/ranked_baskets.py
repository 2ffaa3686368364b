"""The steps between baskets and the itemset search. An item of each partition has a rank of its own."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from xdmsql.compile.association.basket_tables import Baskets, Lines, by_part
from xdmsql.compile.association.eclat_walk import excluded
from xdmsql.compile.association.itemset_results import Member
from xdmsql.steps import HASH_JOINS, Relation, Sql, Step, array, in_shard, lookup, sql


def weighty_groups(baskets: Baskets) -> Sql:
    return sql("(SELECT * FROM {groups} basket WHERE weight > 0)", groups=baskets.groups)


def groups_with(lines: Lines, required: Collection[int]) -> Step:
    return Step(
        "required_groups",
        "SELECT * FROM {groups} basket WHERE id IN ({holders})",
        groups=lines.groups,
        holders=lines.holders(required),
    ).with_settings(**HASH_JOINS)


def counted_postings(lines: Lines) -> Sql:
    """Select the columns of `weighed_items` straight from the postings, where each line counts 1."""
    return sql(
        """
        (SELECT part, item, sum(count)::bigint AS groups, sum(count) AS weight, 1 AS heaviest
         FROM ({postings}) posting GROUP BY 1, 2)
        """,
        postings=lines.postings,
    )


def weighed_items(lines: Lines) -> Step:
    """Bound each item's weight from above, since it may repeat in a group. The search finds the exact ones."""
    return Step(
        "item_weights",
        f"""
        SELECT part, item, count(*) AS groups, sum(weight) AS weight, max(weight) AS heaviest
        FROM {{lines}} line WHERE {in_shard("item")} GROUP BY 1, 2
        """,
        lines=lines.rows(),
    ).with_settings(enable_sort="off", **HASH_JOINS)


def frequent_items(baskets: Baskets, weighed: Sql, least: Sequence[int], most: int) -> Step:
    return Step(
        "frequent_items",
        """
        SELECT part, item, groups, heaviest, channel, text, label, level, ancestors, name, value, weight::bigint
        FROM {weighed} weighed JOIN {items} item USING (item)
        WHERE weight >= {least}
        LIMIT {most}
        """,
        weighed=weighed,
        least=by_part(least, "bigint", Sql("part")),
        items=baskets.items,
        most=most,
    ).with_settings(enable_sort="off", **HASH_JOINS)


def commonest_items(baskets: Baskets, barred: Collection[int], most: int) -> Step:
    return Step(
        "commonest_item",
        """
        SELECT name, value, text, part, weight
        FROM (SELECT part, item, sum(weight)::bigint AS weight
              FROM (SELECT DISTINCT id, part, weight, item FROM {lines} line WHERE weight > 0) membership
              GROUP BY 1, 2) counted
        JOIN {items} item USING (item)
        ORDER BY weight / {total}::float8 DESC, part, item LIMIT {most}
        """,
        most=most,
        lines=baskets.lines.where(sql("item <> ALL ({barred})", barred=array(sorted(barred), "integer"))).rows(),
        items=baskets.items,
        total=baskets.weight(Sql("part")),
    ).with_settings(**HASH_JOINS)


def numbered(lines: Lines, members: Sequence[Member], first: int = 0) -> Sql:
    """Select the lines of the members, with the `realm` and `number` of each."""
    postings = sql(
        """
        SELECT * FROM ({postings}) posting
        JOIN unnest({parts}, {items}, {realms}, {numbers}) member (part, item, realm, number) USING (part, item)
        """,
        postings=lines.postings,
        parts=array((one.part for one in members), "integer"),
        items=array((one.item for one in members), "integer"),
        realms=array((one.realm for one in members), "integer"),
        numbers=array(range(first, first + len(members)), "integer"),
    )
    return replace(lines, postings=postings).rows("realm", "number")


def ranked_baskets(lines: Lines, ranked: Sequence[Member]) -> Step:
    """Encode one basket of sorted ranks for each group and realm."""
    return Step(
        "baskets",
        f"""
        SELECT cardinality(items) AS size, items, weight
        FROM (SELECT array_agg(DISTINCT number ORDER BY number) AS items, min(weight) AS weight
              FROM {{lines}} line WHERE {in_shard("id")}
              GROUP BY id, realm) basket
        """,
        lines=numbered(lines, ranked, first=1),
    ).with_settings(**HASH_JOINS)


def without_ancestors(found: Relation, implied: Sequence[tuple[int, int]], related: Sequence[tuple[int, int]]) -> Step:
    """A closed set has the ancestors that its items imply, and counts the same without them."""
    return Step(
        "without_ancestors",
        """
        SELECT * FROM (
            SELECT ARRAY(SELECT high FROM unnest(items) high
                         WHERE NOT EXISTS (SELECT FROM unnest(items) low
                                           WHERE {implied} ? (low::text || ' ' || high::text))) AS items,
                   perfect, count
            FROM {found} found OFFSET 0) found
        WHERE NOT EXISTS (SELECT FROM unnest(items) one, unnest(items) other WHERE {related})
        """,
        implied=lookup({f"{low} {high}": 0 for low, high in implied}),
        related=excluded(sorted(set(related) - set(implied)), Sql("one"), Sql("other")),
        found=found,
    )

"""The steps that count given sets, by ANDing one bitmap for each of their members."""

from collections.abc import Sequence

from xdmsql.compile.association.basket_tables import Baskets, Lines
from xdmsql.compile.association.grouping.ranked_baskets import numbered
from xdmsql.compile.association.grouping.weight_planes import Scale
from xdmsql.compile.association.itemset_results import Member, of_members
from xdmsql.steps import HASH_JOINS, Relation, Sql, Step, in_shard, refuse_above, sql, union_all

BY_INDEX = {"enable_seqscan": "off", "enable_bitmapscan": "off"}


def group_positions(baskets: Baskets) -> Sql:
    return sql("(SELECT id AS position, weight, 0 AS earlier FROM {groups} basket)", groups=baskets.groups)


def group_marks(lines: Lines, members: Sequence[Member], first: int = 0) -> Sql:
    return sql("SELECT id AS position, number AS item FROM {lines} line", lines=numbered(lines, members, first))


def gathered_bitmaps(bitmaps: Relation) -> Step:
    return Step("gathered_bitmaps", "SELECT * FROM {bitmaps} bitmap", bitmaps=bitmaps)


def index_bitmaps(bitmaps: Relation) -> Step:
    return Step("index_bitmaps", "CREATE INDEX ON {bitmaps} (item)", bitmaps=bitmaps)


def common_bits(bitmaps: Relation) -> Sql:
    """Intersect the bitmaps of a row's `members`. The result is null where one has no bitmap."""
    return sql(
        """
        (SELECT bit_and(bits)::varbit FROM {bitmaps} bitmap WHERE item = ANY (members)
         HAVING count(*) = cardinality(members))
        """,
        bitmaps=bitmaps,
    )


def listed_itemsets(itemsets: Sql) -> Step:
    return Step("listed_itemsets", "SELECT *, true AS listed FROM ({itemsets}) itemset", itemsets=itemsets)


def lacking_subsets(itemsets: Relation, known: Sequence[Relation], most: int, *, with_singles: bool) -> Step:
    """Find the sets with one member less than an itemset that are not known yet."""
    return Step(
        "lacking_subsets",
        """
        WITH parted AS NOT MATERIALIZED (
            SELECT members, unnest(members) AS number FROM {itemsets} itemset WHERE cardinality(members) > 1)
        SELECT members FROM (
            SELECT members, row_number() OVER () AS so_far
            FROM (SELECT DISTINCT members
                  FROM (SELECT array_remove(members, number) AS members FROM parted {singles}) subset
                  WHERE NOT EXISTS (SELECT FROM ({known}) known WHERE known.members = subset.members)) subset) subset
        WHERE {fits}
        """,
        itemsets=itemsets,
        singles=Sql("UNION ALL SELECT DISTINCT ARRAY[number] FROM parted" if with_singles else ""),
        known=union_all(sql("SELECT members FROM {one} itemset", one=one) for one in known),
        fits=refuse_above(Sql("so_far"), most),
    ).with_settings(enable_sort="off", **HASH_JOINS)


def counted_subsets(subsets: Sequence[Relation], members: Sequence[Member], bitmaps: Relation, scale: Scale) -> Step:
    return Step(
        "counted_subsets",
        f"""
        SELECT members, {{labels}} AS labels, {{count}} AS count, false AS listed
        FROM (SELECT members, {{bits}} AS bits FROM ({{subsets}}) subset
              WHERE {in_shard("hash_array(members) & 1023")} OFFSET 0) subset
        """,
        labels=of_members([one.text for one in members]),
        count=scale.weigh(Sql("bits")),
        bits=common_bits(bitmaps),
        subsets=union_all(sql("SELECT members FROM {one} subset", one=one) for one in subsets),
    ).with_settings(**BY_INDEX)


def together(*itemsets: Relation) -> Sql:
    return union_all(sql("SELECT * FROM {one} itemset", one=one) for one in itemsets)

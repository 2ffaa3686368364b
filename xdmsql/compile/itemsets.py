"""The steps that find frequent itemsets.

Items are ranked from rarest to commonest. Each itemset is found under its first item, by intersecting the bitmaps of
siblings (Eclat). The two plans differ in how they get the bitmaps of pairs.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from xdmsql.compile.selection import Values
from xdmsql.steps import Relation, Sql, Step, array, literal, lookup, refuse_above, sql, union_all

_SHORT_BITMAP = 2048
_CHUNK = 512

# The planner takes a CASE to keep half the rows, and an equality to keep almost none.
_IN_SHARD = "CASE WHEN {shards} = 1 OR (%s) %% {shards} = {shard} THEN true ELSE false END"


@dataclass(frozen=True)
class Groups:
    """Baskets before encoding. A channel is the items of one name and role."""

    keys: Values  # group_key
    memberships: Values  # group_key, channel, value
    channels: int


@dataclass(frozen=True)
class Item:
    channel: int
    value: str | int


@dataclass(frozen=True)
class Bounds:
    min_count: int
    max_size: int | None
    max_itemsets: int
    max_bitmap_bytes: int


def grouped(keys: Values, channels: Sequence[Sequence[Values]]) -> Groups:
    """`channels` has, for each channel, the queries that give its group_key and value."""
    parts = [(number, values) for number, channel in enumerate(channels) for values in channel]
    integers = frozenset.intersection(*(values.integers for _, values in parts))
    template = "SELECT group_key, {number} AS channel, {value} AS value FROM ({query}) found"
    value = Sql("value" if "value" in integers else 'value::text COLLATE "C"')
    query = union_all(sql(template, number=number, value=value, query=values.query) for number, values in parts)
    return Groups(keys, Values(query, integers), len(channels))


def group_count(groups: Groups) -> Step:
    return Step(
        "group_count",
        "SELECT count(group_key) FROM (SELECT DISTINCT group_key FROM ({keys}) unit) groups",
        keys=groups.keys.query,
    )


def item_counts(groups: Groups) -> Step:
    """Upper bounds, since an item may repeat in a group. The exact counts come with the search."""
    return Step(
        "item_counts",
        "SELECT channel, value, count(*) AS count FROM ({memberships}) membership GROUP BY channel, value",
        memberships=groups.memberships.query,
    )


def frequent_items(counts: Relation, min_count: int, most: int) -> Step:
    return Step(
        "frequent_items",
        """
        SELECT channel, value, count FROM {counts} item
        WHERE count >= {min_count} AND value IS NOT NULL
        ORDER BY count, channel, value
        LIMIT {most}
        """,
        counts=counts,
        min_count=min_count,
        most=most,
    )


def commonest_item(groups: Groups) -> Step:
    return Step(
        "commonest_item",
        """
        SELECT value, count(DISTINCT group_key) FROM ({memberships}) membership
        WHERE value IS NOT NULL AND group_key IS NOT NULL
        GROUP BY channel, value
        ORDER BY 2 DESC, 1
        LIMIT 1
        """,
        memberships=groups.memberships.query,
    )


def baskets(groups: Groups, ranked: Sequence[Item]) -> Step:
    """Each group as the sorted ranks of its frequent items."""
    integers, one_channel = groups.memberships.integers, groups.channels == 1
    return Step(
        "baskets",
        f"""
        SELECT ((row_number() OVER () - 1) * {{shards}} + {{shard}})::integer AS position, items
        FROM (
            SELECT array_agg(DISTINCT rank::integer ORDER BY rank::integer) AS items
            FROM ({{memberships}}) membership
            JOIN unnest({{channels}}, {{values}}) WITH ORDINALITY item (channel, value, rank) USING ({{key}})
            WHERE group_key IS NOT NULL AND {_IN_SHARD % "{hash}(group_key) & 1023"}
            GROUP BY group_key
        ) basket
        """,
        memberships=groups.memberships.query,
        channels=array(() if one_channel else (item.channel for item in ranked), "integer"),
        values=array((item.value for item in ranked), "bigint" if "value" in integers else "text"),
        key=Sql("value" if one_channel else "channel, value"),
        hash=Sql("hashint8" if "group_key" in integers else "hashtext"),
    ).with_settings(enable_mergejoin="off", enable_nestloop="off")


def no_baskets() -> Step:
    return Step("baskets", "SELECT 0 AS position, ARRAY[0] AS items LIMIT 0")


def basket_statistics(encoded: Relation) -> Step:
    return Step(
        "basket_statistics",
        """
        SELECT coalesce(max(position) + 1, 0), coalesce(sum(size), 0), coalesce(sum(size::float8 * (size - 1) / 2), 0)
        FROM (SELECT position, cardinality(items) AS size FROM {baskets} basket) basket
        """,
        baskets=encoded,
    )


def item_bitmaps(encoded: Relation, width: int) -> Step:
    """The dense plan: one bit a basket for each item."""
    return Step(
        "item_bitmaps",
        f"""
        SELECT item, {{bitmap}} AS bits
        FROM (
            SELECT item, array_agg(position) AS positions
            FROM (SELECT position, unnest(items) AS item FROM {{baskets}} basket) membership
            WHERE {_IN_SHARD % "item"}
            GROUP BY item
        ) item
        """,
        baskets=encoded,
        bitmap=_chunked_bitmap(literal(width)),
    ).with_settings(enable_sort="off")


def search_dense(bitmaps: Relation, bounds: Bounds) -> Step:
    # Appending nothing unpacks a stored bitmap once, where each use would otherwise do it again.
    return _search(
        Sql("SELECT item, bit_count(bits) AS count, bits FROM bitmap"),
        Sql("SELECT item, bits & first.bits AS bits FROM bitmap WHERE item > first.item"),
        bounds,
        prelude=sql("WITH bitmap AS MATERIALIZED (SELECT item, bits || B'' AS bits FROM {all} item)", all=bitmaps),
    )


def search_sparse(encoded: Relation, bounds: Bounds) -> Step:
    """Pairs are counted in what follows their first item in each basket, and get bits for those baskets only."""
    partners = sql(
        """
        SELECT item, CASE WHEN cardinality(first.rests) <= {short}
                          THEN (SELECT bit_or(first.one >> position) FROM (SELECT unnest(positions)) bit (position))
                          ELSE {bitmap} END AS bits
        FROM (
            SELECT item, array_agg(position) AS positions
            FROM (
                SELECT place::integer - 1 AS position, unnest(rest) AS item
                FROM ROWS FROM (unnest(first.rests) AS (rest integer[])) WITH ORDINALITY basket (rest, place)
            ) pair
            GROUP BY item
            HAVING count(*) >= {min_count}
        ) pair
        """,
        short=_SHORT_BITMAP,
        bitmap=_chunked_bitmap(Sql("cardinality(first.rests)")),
        min_count=bounds.min_count,
    )
    first_items = sql(
        """
        SELECT item, count, rests, rpad('1', least(cardinality(rests), {short}), '0')::varbit AS one
        FROM (
            SELECT items[place] AS item, count(*) AS count,
                   array_agg(ROW(items[place + 1:])) FILTER (WHERE place < cardinality(items)) AS rests
            FROM (SELECT items, generate_subscripts(items, 1) AS place FROM {baskets} basket) membership
            GROUP BY 1
        ) item
        """,
        short=_SHORT_BITMAP,
        baskets=encoded,
    )
    return _search(first_items, partners, bounds, prelude=Sql(""))


def _chunked_bitmap(width: Sql) -> Sql:
    """The bitmap of `positions`. Setting a bit copies the whole value, so it is made in pieces."""
    return sql(
        """
        (SELECT ('x' || encode(string_agg(substr(varbit_send(bits), 5), '' ORDER BY chunk), 'hex'))::varbit
         FROM (SELECT chunk, bit_or(bits) AS bits
               FROM (SELECT position / {size} AS chunk, B'1'::bit({size}) >> position % {size} AS bits
                     FROM (SELECT unnest(positions)) bit (position)
                     UNION ALL SELECT generate_series(0, {width} / {size}), B'0'::bit({size})) piece
               GROUP BY chunk) piece)
        """,
        size=_CHUNK,
        width=width,
    )


def _search(first_items: Sql, partners: Sql, bounds: Bounds, prelude: Sql) -> Step:
    """Each row stands for `items` together with any subset of `perfect`: items that leave its count unchanged."""
    later_siblings = Sql(
        "SELECT unnest(parent.others[place + 1:]) AS item, unnest(parent.bits[place + 1:]) & member.bits AS bits"
    )
    has_room = "{size} < {max_size}" if bounds.max_size else "true"
    return Step(
        "search",
        f"""
        {{prelude}}
        SELECT items, perfect, count
        FROM (
            SELECT found.*, sum(2 ^ least(cardinality(perfect), 99)) OVER (ROWS UNBOUNDED PRECEDING) AS itemsets
            FROM (SELECT * FROM ({{first_items}}) item WHERE {_IN_SHARD % "item"} OFFSET 0) first, LATERAL (
                WITH RECURSIVE itemset (items, count, perfect, others, counts, bits) AS (
                    SELECT ARRAY[first.item], first.count, extensions.*
                    FROM ({{first_extensions}}) extensions
                    UNION ALL
                    SELECT parent.items || member.item, member.count, parent.perfect || extensions.perfect,
                           extensions.others, extensions.counts, extensions.bits
                    FROM itemset parent,
                         unnest(parent.others, parent.counts, parent.bits)
                             WITH ORDINALITY member (item, count, bits, place),
                         LATERAL ({{later_extensions}}) extensions
                )
                SELECT items, perfect, count
                FROM (SELECT items, coalesce(perfect, ARRAY[]::integer[]) AS perfect, count,
                             sum(pg_column_size(bits)) OVER (ROWS UNBOUNDED PRECEDING) AS bytes
                      FROM itemset) itemset
                WHERE bytes IS NULL OR {{bytes_fit}}
            ) found
            WHERE first.count >= {{min_count}}
        ) found
        WHERE {{itemsets_fit}}
        """,
        first_extensions=_extensions(
            sql("{partners} ORDER BY item", partners=partners),
            Sql("first.count"),
            sql(has_room, size=1, max_size=bounds.max_size),
            bounds,
        ),
        later_extensions=_extensions(
            later_siblings,
            Sql("member.count"),
            sql(has_room, size=Sql("cardinality(parent.items) + 1"), max_size=bounds.max_size),
            bounds,
        ),
        min_count=bounds.min_count,
        bytes_fit=refuse_above(Sql("bytes"), bounds.max_bitmap_bytes),
        itemsets_fit=refuse_above(Sql("itemsets"), bounds.max_itemsets),
        first_items=first_items,
        prelude=prelude,
    ).with_settings(enable_sort="off")


def _extensions(candidates: Sql, own_count: Sql, has_room: Sql, bounds: Bounds) -> Sql:
    # Under a limit on size, a row could not stand for all subsets of its perfect extensions.
    is_perfect = Sql("false") if bounds.max_size else sql("count = {own}", own=own_count)
    return sql(
        """
        SELECT array_agg(item) FILTER (WHERE {is_perfect}) AS perfect,
               array_agg(item) FILTER (WHERE NOT {is_perfect}) AS others,
               array_agg(count) FILTER (WHERE NOT {is_perfect}) AS counts,
               array_agg(bits::varbit) FILTER (WHERE NOT {is_perfect}) AS bits
        FROM (SELECT item, bits, bit_count(bits) AS count
              FROM ({candidates} OFFSET 0) candidate WHERE {has_room} OFFSET 0) candidate
        WHERE count >= {min_count}
        """,
        candidates=candidates,
        is_perfect=is_perfect,
        has_room=has_room,
        min_count=bounds.min_count,
    )


def found_totals(found: Relation) -> Step:
    """How many itemsets the rows stand for, and how many rules with a perfect extension as their head."""
    return Step(
        "found_totals",
        """
        SELECT coalesce(sum(2 ^ folded), 0)::bigint, coalesce(sum(folded * 2 ^ (folded - 1)), 0)::bigint
        FROM (SELECT cardinality(perfect) AS folded FROM {found} found) found
        """,
        found=found,
    )


def unfolded(found: Relation, numbers: Sequence[int], labels: Sequence[str]) -> Sql:
    """Each itemset with its `members` and `labels`. `numbers` gives each rank its place in `labels`."""
    return sql(
        """
        SELECT members, labels, count
        FROM {found} found,
             generate_series(0, (1::bigint << cardinality(perfect)) - 1) subset,
             LATERAL (
                 SELECT array_agg(number) AS members, array_agg({labels} ->> number) AS labels
                 FROM (SELECT ({numbers})[rank] AS number
                       FROM unnest(perfect || items) WITH ORDINALITY member (rank, place)
                       WHERE place > cardinality(perfect) OR subset >> place::integer - 1 & 1 = 1
                       ORDER BY 1) member
             ) itemset
        """,
        found=found,
        numbers=array(numbers, "integer"),
        labels=lookup(labels),
    )


def numbered_itemsets(itemsets: Sql) -> Step:
    return Step(
        "itemsets",
        "SELECT row_number() OVER (ORDER BY cardinality(members), members) AS id, * FROM ({itemsets}) itemset",
        itemsets=itemsets,
    )


def itemset_result(itemsets: Sql, groups: int, min_size: int) -> Step:
    return Step(
        "itemsets",
        """
        SELECT id, labels AS items, cardinality(members) AS size, count, count / {groups}::float8 AS support
        FROM ({numbered}) itemset
        """,
        numbered=numbered_itemsets(
            sql("{itemsets} WHERE cardinality(members) >= {min_size}", itemsets=itemsets, min_size=min_size)
        ).query(),
        groups=groups,
    )

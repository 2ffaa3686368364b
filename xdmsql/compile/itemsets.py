"""The steps that find frequent itemsets.

Items are ranked from rarest to commonest. Each itemset is found under its first item, by intersecting the bitmaps of
siblings (Eclat). The two plans differ in how they get the bitmaps of pairs.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from xdmsql.steps import HASH_JOINS, Relation, Sql, Step, array, in_shard, literal, lookup, refuse_above, sql

_SHORT_BITMAP = 1024


@dataclass(frozen=True)
class Bounds:
    min_count: int
    max_size: int | None
    max_itemsets: int
    max_bitmap_bytes: int


def bits_set(bitmaps: Relation) -> Step:
    return Step("bits_set", "SELECT coalesce(sum(bit_count(bits)), 0)::bigint FROM {bitmaps} item", bitmaps=bitmaps)


def positions_in_baskets(encoded: Relation, *, longest_first: bool) -> Sql:
    """With the longest baskets first, the start of a bitmap tells the most."""
    return sql(
        """
        SELECT position, unnest(items) AS item
        FROM (SELECT items, {position} AS position FROM {baskets} basket) basket
        """,
        position=Sql("row_number() OVER (ORDER BY size DESC, id)::integer" if longest_first else "id"),
        baskets=encoded,
    )


def positions_from_keys(memberships: Sql, least_key: int) -> Sql:
    """Integer keys that lie close together are positions already."""
    return sql(
        "SELECT (group_key - {least}::bigint)::integer AS position, item FROM ({memberships}) membership "
        "WHERE group_key IS NOT NULL",
        memberships=memberships,
        least=least_key,
    )


def item_bitmaps(positions: Sql, width: int) -> Step:
    """The dense plan: one bit a group for each item."""
    return Step(
        "item_bitmaps",
        f"""
        SELECT item, {{bitmap}} AS bits
        FROM (SELECT item, array_agg(position) AS positions FROM ({{positions}}) membership
              WHERE {in_shard("item")}
              GROUP BY item) item
        """,
        positions=positions,
        bitmap=_chunked_bitmap(literal(width)),
    ).with_settings(enable_sort="off", **HASH_JOINS)


def search_dense(bitmaps: Relation, bounds: Bounds) -> Step:
    """Most pairs are ruled out by the start of their bitmaps: they could not reach the count with all that follows."""
    # Appending nothing unpacks a stored bitmap once, where each use would otherwise do it again.
    prelude = sql(
        """
        WITH bitmap AS MATERIALIZED (
            SELECT item, bits, start, bit_count(bits) AS count, bit_count(bits) - bit_count(start) AS later
            FROM (SELECT item, bits || B'' AS bits, substring(bits FOR length(bits) / 5) AS start
                  FROM {bitmaps} item OFFSET 0) item
            ORDER BY item)
        """,
        bitmaps=bitmaps,
    )
    partners = sql(
        """
        SELECT item, bits & first.bits AS bits FROM bitmap
        WHERE item > first.item
          AND (least(later, first.later) >= {min_count}
               OR bit_count(start & first.start) + least(later, first.later) >= {min_count})
        """,
        min_count=bounds.min_count,
    )
    return _search(Sql("TABLE bitmap"), partners, bounds, prelude)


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
            ORDER BY count(*)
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
            SELECT item, count(*) AS count, array_agg(ROW(items[place + 1:])) FILTER (WHERE place < size) AS rests
            FROM (SELECT items, size, unnest(items) AS item, generate_series(1, size) AS place
                  FROM (SELECT items[1:] AS items, size FROM {baskets} basket OFFSET 0) basket
            ) membership
            GROUP BY item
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
               FROM (SELECT position >> 8 AS chunk, B'1'::bit(256) >> (position & 255) AS bits
                     FROM (SELECT unnest(positions)) bit (position)
                     UNION ALL SELECT generate_series(0, {width} >> 8), B'0'::bit(256)) piece
               GROUP BY chunk) piece)
        """,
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
            FROM (SELECT * FROM ({{first_items}}) item WHERE {in_shard("item")} OFFSET 0) first, LATERAL (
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
            partners,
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


def folded_sizes(found: Relation) -> Step:
    """How many rows have each number of perfect extensions."""
    return Step("folded_sizes", "SELECT cardinality(perfect), count(*) FROM {found} found GROUP BY 1", found=found)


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

"""Eclat's plan for sparse data, where a pair's bitmap comes from what follows its first item in baskets: its rests.

An item's rests are joined into one bytea, which is written and read in order. An array of arrays lies scattered in
memory, and each of its members costs more as it grows.
"""

from bisect import bisect_left
from collections.abc import Sequence
from itertools import accumulate

from xdmsql.compile.association.dense_plan import least_by_item, least_under_first
from xdmsql.compile.association.eclat_walk import Bounds, Plan
from xdmsql.compile.association.grouping.weight_planes import plane, weight_by_planes
from xdmsql.compile.association.postings import BYTES_A_PASS
from xdmsql.compile.bit_packing import bitmap
from xdmsql.compile.placement import by_shard, placed, rewritten
from xdmsql.steps import Relation, Sql, Step, array, joined, sql

# Of an item and its rests. At 8 bytes each they fit PostgreSQL's 1 GB, and at most half of them start a rest, which
# stays below the 2**26 members that array_agg can gather.
MOST_MEMBERS = 130_000_000

_SHORT_BITMAP = 1024
_MEMBER_BYTES = 8  # in what array_send gives, after a header of 20: a length, and then the integer
_REST_BYTES = 10  # beside its members, for a weight


def sparse_plan(encoded: Relation, counts: Sequence[int], pairs: float, connections: int, bounds: Bounds) -> Plan:
    """A pair gets bits only for the baskets in which its first item has a rest.

    `counts` has the number of baskets with each item, and `pairs` is the number of pairs in all baskets.
    """
    weighted = bool(bounds.weight_bits)
    lows = _pass_starts(counts, pairs, connections)
    first_items = sql(
        "SELECT *, {least} AS least, rpad('1', least(width, {short}), '0')::varbit AS one FROM ({rests}) item",
        short=_SHORT_BITMAP,
        rests=rewritten(_rests(encoded, lows, len(counts), weighted), instead=_placed_rests(encoded, weighted)),
        least=least_by_item(bounds),
    )
    partners = _partners(len(counts), bounds)
    if not weighted:
        return Plan(first_items, partners, least_under_first(bounds))
    length = sql("CASE WHEN width <= {short} THEN width ELSE (width | 255) + 1 END", short=_SHORT_BITMAP)
    first_items = sql(
        "SELECT * FROM ({first_items}) item, LATERAL (SELECT {planes} FROM unnest(weights) weight) planes",
        first_items=first_items,
        planes=joined(",\n", (plane(bit, length) for bit in range(bounds.weight_bits))),
    )
    planes = [Sql(f"first.plane{bit}") for bit in range(bounds.weight_bits)]
    return Plan(first_items, partners, least_under_first(bounds), lambda bits: weight_by_planes(bits, planes))


def may_overflow(counts: Sequence[int], longest: int) -> bool:
    """Tell whether `most_members` could pass MOST_MEMBERS, where no basket is longer than `longest`."""
    return any(count * min(longest, len(counts) - rank) > MOST_MEMBERS for rank, count in enumerate(counts))


def most_members(encoded: Relation) -> Step:
    """Find the most members that one item and its rests have."""
    members = sql(
        """
        SELECT item, sum(members) AS members
        FROM (SELECT unnest(items) AS item, generate_series(size, 1, -1) AS members FROM {baskets} basket) membership
        GROUP BY item
        """,
        baskets=encoded,
    )
    query = "SELECT sum(members)::bigint FROM ({members}) part GROUP BY item ORDER BY 1 DESC LIMIT 1"
    return Step("most_members", query, members=by_shard(members)).kept()


def _partners(items: int, bounds: Bounds) -> Sql:
    """A member is known by the place of its last byte. Only those of frequent pairs are traced to their baskets."""
    digits = range(max(items.bit_length() + 7, 8) // 8)
    item = " + ".join(
        f"get_byte(first.rests, place - {n}) * {256**n}" if n else "get_byte(first.rests, place)" for n in digits
    )
    # This depends on `first` alone, so it is computed once for each, and only if it is needed.
    ends = f"""ARRAY(SELECT start + {_MEMBER_BYTES}
                     FROM (SELECT generate_series(0, length(first.rests) - 1, {_MEMBER_BYTES})) member (start)
                     WHERE get_byte(first.rests, start) = 1)"""
    count = f"sum(first.weights[width_bucket(place, {ends}) + 1])" if bounds.weight_bits else "count(*)"
    places = f"generate_series({_MEMBER_BYTES - 1}, length(first.rests), {_MEMBER_BYTES})"
    position = Sql("width_bucket(number, ends)")
    return sql(
        f"""
        SELECT item, CASE WHEN first.width <= {{short}}
                          THEN (SELECT bit_or(first.one >> {{position}}) FROM (SELECT unnest(positions)) bit (number))
                          ELSE (SELECT {{bitmap}}
                                FROM (SELECT ARRAY(SELECT {{position}} FROM (SELECT unnest(positions)) bit (number))
                                      OFFSET 0) bit (positions)) END AS bits
        FROM (
            SELECT item, positions, {ends} AS ends
            FROM (SELECT item, positions
                  FROM (SELECT {item} AS item, array_agg(place) AS positions, {count} AS count
                        FROM (SELECT {places}) pair (place)
                        GROUP BY 1 OFFSET 0) pair
                  WHERE count >= {{min_count}}
                  ORDER BY count) pair OFFSET 0
        ) pair
        """,
        short=_SHORT_BITMAP,
        position=position,
        bitmap=bitmap(Sql("first.width")),
        min_count=least_under_first(bounds),
    )


def _pass_starts(counts: Sequence[int], pairs: float, connections: int) -> list[int]:
    """Cut the items into ranges, so that large data is taken in one pass for each."""
    so_far = list(accumulate(counts, initial=0))
    # The rarest items have rests of twice the mean length.
    each = _REST_BYTES + 2 * _MEMBER_BYTES * pairs / max(so_far[-1], 1)
    a_pass = max(1, int(connections * BYTES_A_PASS / each))
    return sorted({bisect_left(so_far, n) for n in range(0, so_far[-1], a_pass)})


def _gathered(memberships: Sql, weighted: bool, *, sort: bool = False) -> Sql:
    """Select each item with its `rests`, their number as `width`, and in the same order their `weights`."""
    order = " ORDER BY item" if sort else ""
    count = f"sum(weight{order})::bigint" if weighted else f"count(item{order})"
    weights = ", array_agg(weight) FILTER (WHERE rest IS NOT NULL) AS weights" if weighted else ""
    return sql(
        f"""
        SELECT item, {count} AS count, string_agg(rest, '') AS rests, count(rest)::integer AS width{weights}
        FROM {{memberships}} membership GROUP BY item
        """,
        memberships=memberships,
    )


def _memberships(encoded: Relation, weighted: bool, *, in_passes: bool = False) -> Sql:
    """Select each `item` of each basket, and its `rest` or null. A basket's last member starts with a byte 1."""
    weight = ", weight" if weighted else ""
    start, stop = ("width_bucket(low, items) + 1", "width_bucket(high, items)") if in_passes else ("1", "size")
    return sql(
        f"""
        (SELECT items[place] AS item,
                CASE WHEN place < size THEN substr(bytes, 21 + {_MEMBER_BYTES} * place) END AS rest{weight}
         FROM (SELECT items, bytes, size, generate_series({start}, {stop}) AS place{weight}
               FROM (SELECT items[1:] AS items, size{weight},
                            set_byte(array_send(items), 20 + {_MEMBER_BYTES} * (size - 1), 1) AS bytes
                     FROM {{baskets}} basket OFFSET 0) basket) membership)
        """,
        baskets=encoded,
    )


def _rests(encoded: Relation, lows: Sequence[int], items: int, weighted: bool) -> Sql:
    rests = _gathered(_memberships(encoded, weighted, in_passes=len(lows) > 1), weighted)
    if len(lows) <= 1:
        return rests
    return sql(
        "SELECT item.* FROM unnest({lows}, {highs}) pass (low, high), LATERAL ({rests}) item",
        lows=array(lows, "integer"),
        highs=array([*lows[1:], items], "integer"),
        rests=rests,
    )


def _placed_rests(encoded: Relation, weighted: bool) -> Sql:
    """Gather rests on a cluster, where each item's go to one shard. They are sorted, which needs no passes."""
    return _gathered(placed(_memberships(encoded, weighted), by=Sql("item")), weighted, sort=True)

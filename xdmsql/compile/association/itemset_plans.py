"""The ways to get the bitmaps of pairs of items, for dense and for sparse data."""

from bisect import bisect_left
from collections.abc import Sequence
from functools import partial
from itertools import accumulate

from xdmsql.compile.association.bitmaps import bitmap
from xdmsql.compile.association.itemsets import Bounds, Plan, bit_count
from xdmsql.compile.association.postings import BYTES_A_PASS
from xdmsql.compile.grouping.weighing import Scale, plane, weight_by_planes
from xdmsql.placement import SHARD, SHARDS, placed, rewritten
from xdmsql.steps import Relation, Sql, Step, array, joined, literal, sql

MOST_BITS = 2**32  # of all the bitmaps of the dense plan, which holds them in memory

_SHORT_BITMAP = 1024
_BUNDLE = 3  # bitmaps in one of the next level
_MOST_LEVELS = 4
_PROMISING = 1  # a bundle that is expected to reach this multiple of the count is opened without a test
_REST_BYTES = 100  # of what follows an item in one basket


def bits_set(bitmaps: Sql) -> Step:
    return Step("bits_set", "SELECT coalesce(sum(bit_count(bits)), 0)::bigint FROM {bitmaps} item", bitmaps=bitmaps)


def dense_plan(bitmaps: Sql, items: int, width: int, scale: Scale | None, bounds: Bounds) -> Plan:
    """Neighbouring items' bitmaps are ORed into bundles, and those into larger ones.

    An item that does not reach the count with a bundle does not reach it with any member, so one intersection rules
    out many pairs.
    """
    least = least_under_first(bounds)
    levels = [level for level in range(1, _MOST_LEVELS + 1) if _BUNDLE**level < items]
    # What array_append returns stays unpacked in memory, where a subscript finds a bitmap without a walk or a copy.
    arrays = sql(
        """
        SELECT ARRAY(SELECT item FROM {bitmaps} bitmap ORDER BY item) AS items,
               array_append(ARRAY(SELECT bits FROM {bitmaps} bitmap ORDER BY item), NULL) AS level0
        """,
        bitmaps=bitmaps,
    )
    for level in levels:
        arrays = _with_bundles(arrays, level)
    first_items = sql(
        """
        SELECT *, {count} AS count, {least} AS least, {last} AS last
        FROM (SELECT *, items[own] AS item, level0[own] AS bits
              FROM (SELECT *, generate_subscripts(items, 1) AS own FROM ({arrays} OFFSET 0) bitmap) item
              WHERE CASE WHEN {shards} = 1 OR own % {shards} = {shard} THEN true END) item
        """,
        count=(scale.weigh if scale else bit_count)(Sql("bits")),
        least=least_by_item(bounds),
        last=_last_partner(bounds),
        shard=SHARD,
        shards=SHARDS,
        arrays=arrays,
    )
    places = Sql("SELECT generate_series({start}, {stop}) AS place".format(**_later_places(len(levels))))
    for level in reversed(levels):
        both = Sql(f"(first.level{level}[place] & first.bits)")
        places = sql(
            """
            SELECT generate_series(greatest((place - 1) * {bundle} + 1, {start}),
                                   least(place * {bundle}, {stop})) AS place
            FROM ({places}) bundle
            WHERE CASE WHEN place = {own_place} OR {size} * {promise}::float8 * first.count >= {least} THEN true
                       ELSE {count} >= {least} END
            """,
            bundle=_BUNDLE,
            places=places,
            own_place=Sql(f"(first.own - 1) / {_BUNDLE**level} + 1"),
            size=Sql(f"first.sizes{level}[place]"),
            promise=1 / (_PROMISING * max(width, 1)),
            count=_bound(both, scale) if scale else bit_count(both),
            least=least,
            **{name: Sql(code) for name, code in _later_places(level - 1).items()},
        )
    partners = sql(
        "SELECT first.items[place] AS item, first.level0[place] & first.bits AS bits FROM ({places}) partner",
        places=places,
    )
    return Plan(first_items, partners, least, partial(scale.weigh_if_enough, least=least) if scale else bit_count)


def _with_bundles(arrays: Sql, level: int) -> Sql:
    below, last = f"level{level - 1}", f"cardinality(level{level - 1}) - 1"
    members = " | ".join(f"{below}[least(start + {n}, {last})]" for n in range(_BUNDLE))
    return sql(
        f"""
        SELECT *, ARRAY(SELECT bit_count(level{level}[place])
                        FROM generate_series(1, cardinality(level{level}) - 1) place) AS sizes{level}
        FROM (SELECT *, array_append(ARRAY(SELECT ({members})::varbit
                                           FROM generate_series(1, {last}, {_BUNDLE}) start), NULL) AS level{level}
              FROM ({{arrays}} OFFSET 0) bitmap OFFSET 0) bitmap
        """,
        arrays=arrays,
    )


def _last_partner(bounds: Bounds) -> Sql:
    """Its place among `items`."""
    if not bounds.realm_ends:
        return Sql("cardinality(items)")
    ends = array(bounds.realm_ends, "integer")
    return sql("width_bucket(({ends})[width_bucket(item - 1, {ends}) + 1], items)", ends=ends)


def _later_places(level: int) -> dict[str, str]:
    """The bitmaps of a level that have an item after the first."""
    return {"start": f"first.own / {_BUNDLE**level} + 1", "stop": f"(first.last - 1) / {_BUNDLE**level} + 1"}


def _bound(bits: Sql, scale: Scale) -> Sql:
    weight = scale.bound(Sql("bits"))
    return sql("(SELECT {weight} FROM (SELECT {bits} AS bits OFFSET 0) pair)", weight=weight, bits=bits)


def sparse_plan(encoded: Relation, counts: Sequence[int], connections: int, bounds: Bounds) -> Plan:
    """Pairs are counted in what follows their first item in each basket, and get bits for those baskets only.

    `counts` has the number of baskets with each item.
    """
    weighted = bool(bounds.weight_bits)
    weights = {
        "weight": Sql(", weight" * weighted),
        "typed_weight": Sql(", weight bigint" * weighted),
        "count": Sql("sum(weight)::bigint" if weighted else "count(*)"),
    }
    count, weight = weights["count"], weights["weight"]
    partners = sql(
        """
        SELECT item, CASE WHEN cardinality(first.rests) <= {short}
                          THEN (SELECT bit_or(first.one >> position) FROM (SELECT unnest(positions)) bit (position))
                          ELSE {bitmap} END AS bits
        FROM (
            SELECT item, array_agg(position) AS positions
            FROM (
                SELECT place::integer - 1 AS position, unnest(rest) AS item{weight}
                FROM ROWS FROM (unnest(first.rests) AS (rest integer[]{typed_weight}))
                     WITH ORDINALITY basket (rest{weight}, place)
            ) pair
            GROUP BY item
            HAVING {count} >= {min_count}
            ORDER BY {count}
        ) pair
        """,
        short=_SHORT_BITMAP,
        bitmap=bitmap(Sql("cardinality(first.rests)")),
        min_count=least_under_first(bounds),
        **weights,
    )
    first_items = sql(
        """
        SELECT item, count, {least} AS least, rests, rpad('1', least(cardinality(rests), {short}), '0')::varbit AS one
        FROM ({rests}) item
        """,
        short=_SHORT_BITMAP,
        rests=rewritten(
            _rests(encoded, counts, connections, count, weight), instead=_placed_rests(encoded, count, weight)
        ),
        least=least_by_item(bounds),
    )
    if not weighted:
        return Plan(first_items, partners, least_under_first(bounds))
    length = sql(
        "CASE WHEN cardinality(rests) <= {short} THEN cardinality(rests) ELSE (cardinality(rests) | 255) + 1 END",
        short=_SHORT_BITMAP,
    )
    first_items = sql(
        """
        SELECT * FROM ({first_items}) item,
        LATERAL (SELECT {planes} FROM unnest(rests) AS basket (rest integer[], weight bigint)) planes
        """,
        first_items=first_items,
        planes=joined(",\n", (plane(bit, length) for bit in range(bounds.weight_bits))),
    )
    planes = [Sql(f"first.plane{bit}") for bit in range(bounds.weight_bits)]
    return Plan(first_items, partners, least_under_first(bounds), lambda bits: weight_by_planes(bits, planes))


def _rests(encoded: Relation, counts: Sequence[int], connections: int, count: Sql, weight: Sql) -> Sql:
    """Each item with what follows it in each basket. Large data is taken in passes, each for a range of items."""
    so_far = list(accumulate(counts, initial=0))
    lows = sorted({bisect_left(so_far, n) for n in range(0, so_far[-1], connections * BYTES_A_PASS // _REST_BYTES)})
    in_passes = len(lows) > 1
    rests = sql(
        """
        SELECT item, {count} AS count, array_agg(ROW(items[place + 1:]{weight})) FILTER (WHERE place < size) AS rests
        FROM (SELECT items, size, unnest({taken}) AS item, generate_series(start, stop) AS place{weight}
              FROM (SELECT items[1:] AS items, size, {start} AS start, {stop} AS stop{weight}
                    FROM {baskets} basket OFFSET 0) basket
        ) membership
        GROUP BY item
        """,
        count=count,
        weight=weight,
        taken=Sql("items[start:stop]" if in_passes else "items"),
        start=Sql("width_bucket(low, items) + 1" if in_passes else "1"),
        stop=Sql("width_bucket(high, items)" if in_passes else "size"),
        baskets=encoded,
    )
    if not in_passes:
        return rests
    return sql(
        "SELECT item.* FROM unnest({lows}, {highs}) pass (low, high), LATERAL ({rests}) item",
        lows=array(lows, "integer"),
        highs=array([*lows[1:], len(counts)], "integer"),
        rests=rests,
    )


def _placed_rests(encoded: Relation, count: Sql, weight: Sql) -> Sql:
    """For a cluster, where each item's rests go to one shard. The ORDER BY has them sorted, which needs no passes."""
    rests = sql(
        """
        (SELECT items[place] AS item, CASE WHEN place < size THEN items[place + 1:] END AS rest{weight}
         FROM (SELECT items[1:] AS items, size, generate_series(1, size) AS place{weight} FROM {baskets} basket) basket)
        """,
        weight=weight,
        baskets=encoded,
    )
    return sql(
        """
        SELECT item, {count} AS count,
               array_agg(ROW(rest{weight}) ORDER BY item) FILTER (WHERE rest IS NOT NULL) AS rests
        FROM {rests} membership GROUP BY item
        """,
        count=count,
        weight=weight,
        rests=placed(rests, by=Sql("item")),
    )


def least_by_item(bounds: Bounds) -> Sql:
    if not bounds.min_counts:
        return literal(bounds.min_count)
    return sql("({counts})[item]", counts=array(bounds.min_counts, "bigint"))


def least_under_first(bounds: Bounds) -> Sql:
    return Sql("first.least") if bounds.min_counts else literal(bounds.min_count)

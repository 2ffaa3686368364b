"""Eclat's plan for dense data, where the bitmap of a pair of items is the intersection of their own."""

from functools import partial

from xdmsql.compile.association.eclat_walk import Bounds, Plan, bit_count
from xdmsql.compile.association.grouping.weight_planes import Scale
from xdmsql.compile.placement import SHARD, SHARDS
from xdmsql.steps import Sql, Step, array, literal, sql

MOST_BITS = 2**32  # of all the bitmaps of the dense plan, which holds them in memory

_BUNDLE = 3  # bitmaps in one of the next level
_MOST_LEVELS = 4
_PROMISING = 1  # a bundle that is expected to reach this multiple of the count is opened without a test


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
    """Give the place among `items` of the last item that may go with the first."""
    if not bounds.partition_ends:
        return Sql("cardinality(items)")
    ends = array(bounds.partition_ends, "integer")
    return sql("width_bucket(({ends})[width_bucket(item - 1, {ends}) + 1], items)", ends=ends)


def _later_places(level: int) -> dict[str, str]:
    """Give the range of a level's bitmaps that have an item after the first."""
    return {"start": f"first.own / {_BUNDLE**level} + 1", "stop": f"(first.last - 1) / {_BUNDLE**level} + 1"}


def _bound(bits: Sql, scale: Scale) -> Sql:
    weight = scale.bound(Sql("bits"))
    return sql("(SELECT {weight} FROM (SELECT {bits} AS bits OFFSET 0) pair)", weight=weight, bits=bits)


def least_by_item(bounds: Bounds) -> Sql:
    if not bounds.min_counts:
        return literal(bounds.min_count)
    return sql("({counts})[item]", counts=array(bounds.min_counts, "bigint"))


def least_under_first(bounds: Bounds) -> Sql:
    return Sql("first.least") if bounds.min_counts else literal(bounds.min_count)

"""Eclat's plan for dense data, where the bitmap of a pair of items is the intersection of their own."""

from collections.abc import Sequence
from functools import partial

from xdmsql.compile.association.eclat_walk import SIBLING_FOLDS, Bounds, Plan, bit_count, folded
from xdmsql.compile.association.grouping.weight_planes import Scale
from xdmsql.compile.placement import SHARD, SHARDS
from xdmsql.steps import Sql, Step, array, literal, sql

MOST_BITS = 2**32  # of all the bitmaps of the dense plan, which holds them in memory

_BUNDLE = 3  # bitmaps in one of the next level
_MOST_LEVELS = 4
_PROMISING = 1.05  # a bundle that is expected to reach this multiple of the count is opened without a test

_FOLDS = 4  # the parts of a bitmap that are ORed into one
_NARROWEST_TO_FOLD = 16_000  # bits; an intersection of fewer is hardly faster for it
_FEWEST_TO_FOLD = 100  # items
_RARE_TO_FOLD = 0.75  # the share of the items that must be rare
_BITS_A_FOLDED_ONE = 20  # the fewest that a pair's folded bitmap has for each of `min_count`


def bits_set(bitmaps: Sql) -> Step:
    return Step("bits_set", "SELECT coalesce(sum(bit_count(bits)), 0)::bigint FROM {bitmaps} item", bitmaps=bitmaps)


def repays_folding(counts: Sequence[int], width: int, min_count: int) -> bool:
    """Tell whether most items are so rare that folding would cost them under half of `min_count` in bits."""
    rare = sum(count**2 * _FOLDS < min_count * width for count in counts)
    return width >= _NARROWEST_TO_FOLD and rare >= max(_FEWEST_TO_FOLD, _RARE_TO_FOLD * len(counts))


def dense_plan(
    bitmaps: Sql, items: int, width: int, scale: Scale | None, bounds: Bounds, *, folds: bool = False
) -> Plan:
    """Neighbouring items' bitmaps are ORed into bundles, and those into larger ones.

    An item that does not reach the count with a bundle does not reach it with any member, so one intersection rules
    out many pairs. `folds`, which is for groups without weights, makes those tests on shorter bitmaps. There an
    intersection lacks at most the bits that folding has cost the first item, so it needs that many fewer.
    """
    least = least_under_first(bounds)
    levels = [level for level in range(1, _MOST_LEVELS + 1) if _BUNDLE**level < items]
    # What array_append returns stays unpacked in memory, where a subscript finds a bitmap without a walk or a copy.
    arrays = sql(
        """
        SELECT ARRAY(SELECT item FROM {bitmaps} bitmap ORDER BY item) AS items,
               array_append(ARRAY(SELECT bits FROM {bitmaps} bitmap ORDER BY item), NULL) AS whole
        """,
        bitmaps=bitmaps,
    )
    if folds:
        arrays = _with_level(arrays, 0, folded("whole[place]", _FOLDS), "generate_subscripts(items, 1) place")
    else:
        arrays = sql("SELECT *, whole AS level0 FROM ({all} OFFSET 0) bitmap", all=arrays)
    for level in levels:
        arrays = _with_bundles(arrays, level)
    first_items = sql(
        """
        SELECT *, {count} AS count, {least} AS least, {last} AS last, {least} - {lost} AS needed
        FROM (SELECT *, items[own] AS item, whole[own] AS bits, level0[own] AS short
              FROM (SELECT *, generate_subscripts(items, 1) AS own FROM ({arrays} OFFSET 0) bitmap) item
              WHERE CASE WHEN {shards} = 1 OR own % {shards} = {shard} THEN true END) item
        """,
        count=(scale.weigh if scale else bit_count)(Sql("bits")),
        least=least_by_item(bounds),
        lost=Sql("(bit_count(bits) - sizes0[own])" if folds else "0"),
        last=_last_partner(bounds),
        shard=SHARD,
        shards=SHARDS,
        arrays=arrays,
    )
    places = Sql("SELECT generate_series({start}, {stop}) AS place".format(**_later_places(len(levels))))
    may_reach = partial(_may_reach, width=width / _FOLDS if folds else width, scale=scale)
    for level in reversed(levels):
        places = sql(
            """
            SELECT generate_series(greatest((place - 1) * {bundle} + 1, {start}),
                                   least(place * {bundle}, {stop})) AS place
            FROM ({places}) bundle
            WHERE CASE WHEN place = {own_place} THEN true ELSE {may_reach} END
            """,
            bundle=_BUNDLE,
            places=places,
            own_place=Sql(f"(first.own - 1) / {_BUNDLE**level} + 1"),
            may_reach=may_reach(level),
            **{name: Sql(code) for name, code in _later_places(level - 1).items()},
        )
    partners = sql(
        """
        SELECT first.items[place] AS item, first.whole[place] & first.bits AS bits
        FROM ({places}) partner WHERE {may_reach}
        """,
        places=places,
        may_reach=may_reach(0) if folds else True,
    )
    if scale:
        return Plan(first_items, partners, least, partial(scale.weigh_if_enough, least=least))
    are_empty = width >= max(_NARROWEST_TO_FOLD, SIBLING_FOLDS * _BITS_A_FOLDED_ONE * bounds.min_count)
    return Plan(first_items, partners, least, folds_siblings=are_empty)


def _may_reach(level: int, width: float, scale: Scale | None) -> Sql:
    """Test whether the first item may be frequent with the bundle at a `place` of some level."""
    both = Sql(f"(first.level{level}[place] & first.short)")
    return sql(
        """
        CASE WHEN {size} * {promise}::float8 * first.count >= first.needed THEN true ELSE {count} >= first.needed END
        """,
        size=Sql(f"first.sizes{level}[place]"),
        promise=1 / (_PROMISING * max(width, 1)),
        count=_bound(both, scale) if scale else bit_count(both),
    )


def _with_bundles(arrays: Sql, level: int) -> Sql:
    below, last = f"level{level - 1}", f"cardinality(level{level - 1}) - 1"
    members = " | ".join(f"{below}[least(start + {n}, {last})]" for n in range(_BUNDLE))
    return _with_level(arrays, level, members, f"generate_series(1, {last}, {_BUNDLE}) start")


def _with_level(arrays: Sql, level: int, bits: str, rows: str) -> Sql:
    """Add the array of a level's bitmaps, which has the `bits` for each of the `rows`, and that of their sizes."""
    return sql(
        f"""
        SELECT *, ARRAY(SELECT bit_count(level{level}[place])
                        FROM generate_series(1, cardinality(level{level}) - 1) place) AS sizes{level}
        FROM (SELECT *, array_append(ARRAY(SELECT ({bits})::varbit FROM {rows}), NULL) AS level{level}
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

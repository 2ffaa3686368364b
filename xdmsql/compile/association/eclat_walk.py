"""The SQL of Eclat's depth-first walk, which finds the frequent itemsets.

Items are ranked from rarest to commonest. Each itemset is found under its first item, by intersecting the bitmaps of
siblings (Eclat). A plan gives the bitmaps of pairs, and a walk goes on from those.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from xdmsql.steps import Relation, Sql, Step, array, in_shard, lookup, refuse_above, sql

_LATER_SIBLINGS = """
    SELECT unnest(parent.others[place + 1:]) AS item, unnest(parent.bits[place + 1:]) & member.bits AS bits
    """
# An intersection of folded bitmaps lacks at most the bits that folding has cost the member.
_LIKELY_SIBLINGS = """
    SELECT parent.others[later] AS item, parent.bits[later] & member.bits AS bits
    FROM (SELECT generate_series(place + 1, cardinality(parent.others))::integer AS later,
                 unnest(parent.shorts[place + 1:]) AS short, parent.shorts[place] AS own,
                 {least} - member.count + bit_count(parent.shorts[place]) AS needed) sibling
    WHERE CASE WHEN short IS NULL THEN true ELSE bit_count(short & own) >= needed END
    """
SIBLING_FOLDS = 8
_FEWEST_SIBLINGS_TO_FOLD = 8


@dataclass(frozen=True)
class Bounds:
    min_count: int
    max_size: int | None
    max_itemsets: int
    max_bitmap_bytes: int
    min_counts: Sequence[int] = ()  # by rank, where they differ; an itemset needs that of its first item
    weight_bits: int = 0  # of the greatest weight, where baskets have weights
    exclusions: Sequence[tuple[int, int]] = ()  # pairs of ranks that no itemset may have
    partition_ends: Sequence[int] = ()  # the last rank of each partition (and level, if levels stay apart), if several


def bit_count(bits: Sql) -> Sql:
    return sql("bit_count({bits})", bits=bits)


def folded(bits: str, parts: int) -> str:
    """OR the equal parts of a bitmap into one."""
    size = f"length({bits}) / {parts}"
    return " | ".join(f"substring({bits}, {n} * {size} + 1, {size})" for n in range(parts))


@dataclass(frozen=True)
class Plan:
    """How to get the bitmaps of pairs. All but the first are for use where a row of `first_items` is `first`."""

    first_items: Sql  # item, count, and more
    partners: Sql  # the item and bits of later items
    least: Sql  # the count that an itemset needs
    weigh: Callable[[Sql], Sql] = bit_count  # the count of a bitmap; it may repeat its argument
    folds_siblings: bool = False  # the bitmaps of pairs are so long and empty that shorter ones are tested first

    @property
    def later_siblings(self) -> Sql:
        """Select the item and bits of what may extend a `member`, which has a `place` among its `parent`'s."""
        return sql(_LIKELY_SIBLINGS if self.folds_siblings else _LATER_SIBLINGS, least=self.least)

    @property
    def shorts(self) -> Sql:
        """Fold the bitmaps of the first item's `extensions` for `later_siblings`, if they are many."""
        template = """
            CASE WHEN cardinality(extensions.others) >= {fewest}
                 THEN ARRAY(SELECT ({short})::varbit FROM (SELECT unnest(extensions.bits) AS bits) pair) END
            """
        parts = {"fewest": _FEWEST_SIBLINGS_TO_FOLD, "short": Sql(folded("bits", SIBLING_FOLDS))}
        return sql(template if self.folds_siblings else "NULL::varbit[]", **parts)


Walk = Callable[[Plan, Bounds], Step]


def frequent_walk(plan: Plan, bounds: Bounds) -> Step:
    """Find the frequent itemsets. A row is `items` with any subset of `perfect`, which leave its count as it is."""
    has_room = "{size} < {max_size}" if bounds.max_size else "true"
    recursion = sql(
        """
        WITH RECURSIVE itemset (items, count, perfect, others, counts, bits, shorts) AS (
            SELECT ARRAY[first.item], first.count, extensions.*, {shorts}
            FROM ({first_extensions}) extensions
            UNION ALL
            SELECT parent.items || member.item, member.count, parent.perfect || extensions.perfect,
                   extensions.others, extensions.counts, extensions.bits, NULL
            FROM itemset parent,
                 unnest(parent.others, parent.counts, parent.bits) WITH ORDINALITY member (item, count, bits, place),
                 LATERAL ({later_extensions}) extensions
        )
        SELECT items, perfect, count, bits FROM itemset
        """,
        shorts=plan.shorts,
        first_extensions=_extensions(
            plan.partners, Sql("first"), sql(has_room, size=1, max_size=bounds.max_size), plan, bounds
        ),
        later_extensions=_extensions(
            plan.later_siblings,
            Sql("member"),
            sql(has_room, size=Sql("cardinality(parent.items) + 1"), max_size=bounds.max_size),
            plan,
            bounds,
        ),
    )
    return under_each_first(plan, bounds, recursion)


def under_each_first(plan: Plan, bounds: Bounds, itemsets: Sql, more: str = "") -> Step:
    """Run a walk under each frequent item, within the bounds, and keep any further column `more`.

    `itemsets` gives the items, perfect, count and bits under `first`. A row without items only takes up room.
    """
    return Step(
        "search",
        f"""
        SELECT items, perfect, count{{more}}
        FROM (
            SELECT found.*, sum(2 ^ least(cardinality(perfect), 99)) OVER (ROWS UNBOUNDED PRECEDING) AS itemsets
            FROM (SELECT * FROM ({{first_items}}) item WHERE {in_shard("item")} OFFSET 0) first, LATERAL (
                SELECT items, perfect, count{{more}}
                FROM (SELECT items, coalesce(perfect, ARRAY[]::integer[]) AS perfect, count{{more}},
                             sum(pg_column_size(bits)) OVER (ROWS UNBOUNDED PRECEDING) AS bytes
                      FROM ({{itemsets}}) itemset) itemset
                WHERE CASE WHEN bytes IS NULL OR {{bytes_fit}} THEN items IS NOT NULL END
            ) found
            WHERE first.count >= {{min_count}}
        ) found
        WHERE {{itemsets_fit}}
        """,
        itemsets=itemsets,
        more=Sql(more and f", {more}"),
        min_count=plan.least,
        bytes_fit=refuse_above(Sql("bytes"), bounds.max_bitmap_bytes),
        itemsets_fit=refuse_above(Sql("itemsets"), bounds.max_itemsets),
        first_items=plan.first_items,
    ).with_settings(enable_sort="off")


def _extensions(candidates: Sql, last: Sql, has_room: Sql, plan: Plan, bounds: Bounds) -> Sql:
    """Gather the frequent extensions of an itemset whose last item and count are in the row `last`."""
    # Under a limit on size or with exclusions, a row could not stand for all subsets of its perfect extensions.
    is_perfect = Sql("false") if bounds.max_size or bounds.exclusions else sql("count = {last}.count", last=last)
    return sql(
        """
        SELECT array_agg(item) FILTER (WHERE {is_perfect}) AS perfect,
               array_agg(item) FILTER (WHERE NOT {is_perfect}) AS others,
               array_agg(count) FILTER (WHERE NOT {is_perfect}) AS counts,
               array_agg(bits::varbit) FILTER (WHERE NOT {is_perfect}) AS bits
        FROM (SELECT item, bits, {count} AS count
              FROM ({candidates} OFFSET 0) candidate WHERE {has_room} OFFSET 0) candidate
        WHERE count >= {min_count} AND NOT {excluded}
        """,
        candidates=candidates,
        is_perfect=is_perfect,
        has_room=has_room,
        count=plan.weigh(Sql("bits")),
        min_count=plan.least,
        excluded=excluded(bounds.exclusions, sql("{last}.item", last=last), Sql("item")),
    )


def excluded(pairs: Sequence[tuple[int, int]], one: Sql, other: Sql) -> Sql:
    """Test whether two numbers are among the pairs, in either order."""
    if not pairs:
        return Sql("false")
    keys = lookup({f"{min(pair)} {max(pair)}": 0 for pair in pairs})
    return sql("({keys} ? (least({a}, {b})::text || ' ' || greatest({a}, {b})::text))", keys=keys, a=one, b=other)


def folded_sizes(found: Relation) -> Step:
    """Count the rows that have each number of perfect extensions."""
    return Step("folded_sizes", "SELECT cardinality(perfect), count(*) FROM {found} found GROUP BY 1", found=found)


def unfolded(found: Relation, numbers: Sequence[int], labels: Sequence[str]) -> Sql:
    """Select each itemset with its `members` and `labels`. `numbers` gives each rank its place in `labels`."""
    return sql(
        """
        SELECT members, labels, count
        FROM (SELECT *, generate_series(0, whole) AS subset
              FROM (SELECT items, perfect, count, (1::bigint << cardinality(perfect)) - 1 AS whole
                    FROM {found} found) found) found,
             LATERAL (
                 SELECT array_agg(number) AS members, array_agg({labels} ->> number) AS labels
                 FROM (SELECT ({numbers})[unnest(
                           CASE subset WHEN 0 THEN items WHEN whole THEN items || perfect
                           ELSE items || ARRAY(SELECT perfect[place]
                                               FROM (SELECT generate_series(1, cardinality(perfect))) one (place)
                                               WHERE subset >> place - 1 & 1 = 1) END)] AS number
                       ORDER BY 1) member
             ) itemset
        """,
        found=found,
        numbers=array(numbers, "integer"),
        labels=lookup(labels),
    )

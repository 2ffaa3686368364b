"""The steps that find closed and maximal itemsets, without listing the frequent ones.

Under each first item, the walk takes in every later item that leaves the count unchanged. It carries the bitmaps of the
siblings that it has passed over, and leaves a branch as soon as one of them covers it: that branch's closed sets were
found under the sibling (as in LCM). So it visits only the sets that are closed among the items from the first one on.

Such a set can still be extended by an item before its first. The last such item and the set together were then found
too, so one hash join of each set with the others less their first item ends the search.
"""

from xdmsql.compile.association.eclat_walk import Bounds, Plan, under_each_first
from xdmsql.steps import HASH_JOINS, Relation, Sql, Step, sql

_PASSED = Sql("(SELECT unnest(parent.passed || parent.bits[:place - 1]) AS bits) passed")


def closed_walk(plan: Plan, bounds: Bounds) -> Step:
    # `core` is within every set of the branch, so a sibling that does not cover it will cover none of them.
    node = """
        SELECT {items} || perfect, {digest} + coalesce(perfect_digest, 0), {count},
               extensions.others, extensions.counts, extensions.bits
        """
    passed = _still_passed(plan, Sql("extensions.others IS NOT NULL"), Sql("bits & core = core"))
    return _walk(node, passed, Sql("true"), plan, bounds, by_count=False)


def maximal_walk(plan: Plan, bounds: Bounds) -> Step:
    """Walk to the maximal sets. A branch ends, and has a count, where all its extensions together are frequent."""
    node = """
        SELECT {items} || perfect || CASE WHEN ends THEN extensions.others END,
               {digest} + coalesce(CASE WHEN ends THEN whole_digest ELSE perfect_digest END, 0),
               CASE WHEN ends THEN whole END, CASE WHEN NOT ends THEN extensions.others END,
               extensions.counts, CASE WHEN NOT ends THEN extensions.bits END
        """
    is_new = sql(
        """
        NOT ends OR NOT EXISTS (
            SELECT FROM (SELECT bits & coalesce(core, member.bits) AS bits FROM {passed} OFFSET 0) passed
            WHERE {count} >= {least})
        """,
        passed=_PASSED,
        count=plan.weigh(Sql("bits")),
        least=plan.least,
    )
    return _walk(node, _still_passed(plan, Sql("NOT ends"), Sql("true")), is_new, plan, bounds, by_count=True)


def _still_passed(plan: Plan, goes_on: Sql, matters: Sql) -> Sql:
    return sql(
        """
        CASE WHEN {goes_on} THEN nullif(ARRAY(
            SELECT bits::varbit FROM (SELECT bits & member.bits AS bits FROM {passed} OFFSET 0) passed
            WHERE {count} >= {least} AND {matters}), ARRAY[]::varbit[]) END
        """,
        goes_on=goes_on,
        passed=_PASSED,
        count=plan.weigh(Sql("bits")),
        least=plan.least,
        matters=matters,
    )


def _walk(node: str, passed: Sql, is_new: Sql, plan: Plan, bounds: Bounds, *, by_count: bool) -> Step:
    """Walk down from each first item, to one past the size, since such a set may rule out one within it.

    `digest` sums the hashes of the items after the first.
    """
    itemsets = sql(
        """
        WITH RECURSIVE itemset (items, digest, count, others, counts, bits, passed, shorts) AS (
            {root}, NULL::varbit[], {shorts}
            FROM ({first_extensions}) extensions
            UNION ALL
            {child},
                   {passed}, NULL
            FROM (SELECT * FROM itemset WHERE others IS NOT NULL AND {has_room}) parent, LATERAL (
                SELECT * FROM unnest(parent.others, parent.counts, parent.bits)
                              WITH ORDINALITY member (item, count, bits, place)
                WHERE parent.passed IS NULL AND member.count > ALL (parent.counts[:place - 1])
                   OR NOT EXISTS (SELECT FROM {siblings} WHERE passed.bits & member.bits = member.bits)
                OFFSET 0
            ) member, LATERAL ({later_extensions}) extensions
            WHERE {is_new}
        )
        SELECT items, NULL::integer[] AS perfect, count, digest, bits || passed AS bits FROM itemset
        """,
        root=sql(node, items=Sql("first.item"), digest=Sql("0::bigint"), count=Sql("first.count")),
        child=sql(
            node,
            items=Sql("parent.items || member.item"),
            digest=Sql("parent.digest + hashint4(member.item)"),
            count=Sql("member.count"),
        ),
        first_extensions=_extensions(plan.partners, Sql("first.count"), plan, by_count=True),
        later_extensions=_extensions(plan.later_siblings, Sql("member.count"), plan, by_count=by_count),
        has_room=sql("cardinality(items) <= {most}", most=bounds.max_size) if bounds.max_size else Sql("true"),
        shorts=plan.shorts,
        passed=passed,
        siblings=_PASSED,
        is_new=is_new,
    )
    return under_each_first(plan, bounds, itemsets, more="digest")


def _extensions(candidates: Sql, own_count: Sql, plan: Plan, *, by_count: bool) -> Sql:
    """Gather a set's extensions. Rarest first, few cover a later one. The planner drops the columns left unread."""
    return sql(
        """
        SELECT *, whole >= {least} AS ends
        FROM (SELECT *, coalesce({whole}, {own}) AS whole
              FROM (SELECT array_agg(item) FILTER (WHERE count = {own}) AS perfect,
                           array_agg(item) FILTER (WHERE count < {own}) AS others,
                           array_agg(count) FILTER (WHERE count < {own}) AS counts,
                           array_agg(bits::varbit) FILTER (WHERE count < {own}) AS bits,
                           sum(hashint4(item)) FILTER (WHERE count = {own}) AS perfect_digest,
                           sum(hashint4(item)) AS whole_digest, bit_and(bits) AS core
                    FROM (SELECT * FROM (SELECT item, bits, {count} AS count
                                         FROM ({candidates} OFFSET 0) candidate OFFSET 0) candidate
                          WHERE count >= {least} {order}) candidate) extensions
              {fence}) extensions
        """,
        candidates=candidates,
        count=plan.weigh(Sql("bits")),
        whole=plan.weigh(Sql("core")),
        least=plan.least,
        own=own_count,
        order=Sql("ORDER BY count" if by_count else ""),
        fence=Sql("OFFSET 0" if by_count else ""),
    )


def unextended(found: Relation, max_size: int | None, *, maximal: bool) -> Step:
    """Drop the sets that an item before their first extends."""
    same_count = "" if maximal else "AND longer.count = itemset.count"
    within = f"longer.digest = itemset.digest + hashint4(itemset.items[1]) {same_count}"
    return _without_supersets(found, found, Sql(f"{within} AND longer.items[2:] @> itemset.items"), max_size)


def uncontained(found: Relation, max_size: int | None) -> Step:
    """Drop the sets that lie within another. This is slower, but right where an earlier item lowers the count."""
    members = sql("(SELECT items, count, unnest(items[2:]) AS item FROM {found} itemset)", found=found)
    within = Sql("longer.item = itemset.items[1] AND longer.items @> itemset.items")
    return _without_supersets(found, members, within, max_size)


def _without_supersets(found: Relation, longer: Sql, within: Sql, max_size: int | None) -> Step:
    return Step(
        "without_supersets",
        """
        SELECT items, perfect, count FROM {found} itemset
        WHERE count IS NOT NULL AND {fits}
          AND NOT EXISTS (SELECT FROM {longer} longer WHERE longer.count IS NOT NULL AND {within})
        """,
        found=found,
        longer=longer,
        within=within,
        fits=sql("cardinality(items) <= {most}", most=max_size) if max_size else Sql("true"),
    ).with_settings(**HASH_JOINS)

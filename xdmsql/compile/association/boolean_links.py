"""The steps that count pairs of items, and say how a Boolean rule may use each pair.

`parts` has part, groups, min_count, and `floor`: the least count at which a NOT or an OR is more than noise.
"""

from collections.abc import Collection, Mapping, Sequence
from fractions import Fraction

from xdmsql.compile.association.basket_tables import Baskets
from xdmsql.compile.association.incidence import renumbered
from xdmsql.steps import HASH_JOINS, Relation, Sql, Step, array, array_text, in_shard, joined, sql

# A use of a link, and whether its two literals are negated.
Use = tuple[str, bool, bool]

_LINK_KEY = "part, one, other, one_negated, other_negated"
_PAIR_BYTES_A_PASS = 2**28  # the arrays of a hash aggregate never spill to disk


def _memberships(lists: Relation) -> Sql:
    return sql("(SELECT id, part, weight, unnest(items) AS item FROM {lists} basket)", lists=lists)


def partial_counts(lists: Relation) -> Step:
    """Weigh each item of each part in some of the groups, for `item_counts`."""
    template = f"""
        SELECT part, item, sum(weight) AS count FROM {{members}} member WHERE {in_shard("id")} GROUP BY 1, 2
        """
    return Step("partial_counts", template, members=_memberships(lists)).with_settings(enable_sort="off")


def item_counts(partial: Relation, parts: Sql) -> Step:
    """Count the items that reach the floor in a part. They are numbered from 1, and `known` in the baskets."""
    return Step(
        "item_counts",
        """
        SELECT part, known, dense_rank() OVER (ORDER BY known)::integer AS item, count
        FROM (SELECT part, item AS known, sum(count)::bigint AS count FROM {partial} item GROUP BY 1, 2) item
        JOIN {parts} part USING (part)
        WHERE count >= floor
        """,
        partial=partial,
        parts=parts,
    ).with_settings(enable_sort="off", **HASH_JOINS)


def counted_items(baskets: Baskets, counts: Relation, most: int) -> Step:
    return Step(
        "counted_items",
        """
        SELECT item, channel, name, value, text, label, ancestors FROM {items} item
        WHERE item IN (SELECT known FROM {counts} counted) ORDER BY item LIMIT {most}
        """,
        items=baskets.items,
        counts=counts,
        most=most,
    ).with_settings(**HASH_JOINS)


def choices(baskets: Baskets, lists: Relation) -> Step:
    """Find the channels and names of which no group has two values, and whether each group has one of just two."""
    return Step(
        "choices",
        """
        SELECT channel, name, count(DISTINCT item) = 2 AND count(*) = {groups}
        FROM {members} member JOIN {items} item USING (item)
        GROUP BY channel, name HAVING count(*) = count(DISTINCT id)
        """,
        groups=baskets.groups.rows,
        members=_memberships(lists),
        items=baskets.items,
    ).with_settings(**HASH_JOINS)


def item_roles(roles: Sequence[tuple[bool, bool, bool, str | None]]) -> Sql:
    """Select, for each item from 1: for_body, for_head, negatable, and the `choice` of which it is one value."""
    flags = (array((str(role[column]) for role in roles), "boolean") for column in range(3))
    return sql(
        "(SELECT * FROM unnest({flags}, {choices}) WITH ORDINALITY item (for_body, for_head, negatable, choice, item))",
        flags=joined(", ", flags),
        choices=sql("{values}::text[]", values=array_text(role[3] for role in roles)),
    )


def related_items(related: Collection[tuple[int, int]]) -> Step:
    """Store pairs of related items, each in both orders."""
    both = sorted({*related, *((other, one) for one, other in related)})
    return Step(
        "related_items",
        "SELECT * FROM unnest({ones}, {others}) pair (one, other)",
        ones=array((one for one, _ in both), "integer"),
        others=array((other for _, other in both), "integer"),
    )


def pair_passes(lists: Relation) -> Step:
    """Find how many passes `frequent_pairs` needs, which holds what follows each item of each group in memory."""
    return Step(
        "pair_passes",
        """
        SELECT 1 + (coalesce(sum(cardinality(items) * (cardinality(items) * 2::float8 + 64)), 0) / {most})::integer
        FROM {lists} basket
        """,
        lists=lists,
        most=_PAIR_BYTES_A_PASS,
    )


def frequent_pairs(
    baskets: Baskets, lists: Relation, numbers: Mapping[int, int], parts: Sql, passes: int, number: int
) -> Step:
    """Find the pairs that reach the floor together, of the first items that one pass takes.

    Each item's partners are counted apart, in a table that stays small.
    """
    return Step(
        "frequent_pairs",
        f"""
        SELECT part, item AS one, other, together
        FROM (SELECT part, item, array_agg(ROW(weight, items[place + 1:])) AS rests
              FROM (SELECT part, weight, items, unnest(items) AS item, generate_series(1, cardinality(items)) AS place
                    FROM (SELECT part, weight,
                                 array_remove(array(SELECT {{number}} FROM unnest(items) known), 0) AS items
                          FROM {{groups}} one OFFSET 0) basket) membership
              WHERE CASE WHEN item % {{passes}} = {{pass_number}} THEN {in_shard("item / {passes}")} END
              GROUP BY part, item) first
        JOIN {{parts}} part USING (part),
        LATERAL (SELECT other, {{total}}::bigint AS together
                 FROM (SELECT weight, unnest(rest) AS other
                       FROM ROWS FROM (unnest(rests) AS (weight bigint, rest integer[]))) pair
                 GROUP BY other HAVING {{total}} >= floor) pair
        """,
        total=Sql("sum(weight::float8)" if baskets.weighted else "count(*)"),  # floats add faster, and hold any total
        number=renumbered(Sql("known"), numbers),
        groups=lists,
        passes=passes,
        pass_number=number,
        parts=parts,
    ).with_settings(enable_sort="off")


def expected_pairs(counts: Relation, parts: Sql, shape: int) -> Sql:
    """Ask about the pairs that would reach the floor if their items were independent. `shape` is one item."""
    return sql(
        """
        SELECT row_number() OVER () AS id, part, {shape} AS body_shape, {shape} AS head_shape,
               ARRAY[least(one.item, other.item)] AS body, ARRAY[greatest(one.item, other.item)] AS head
        FROM (SELECT part, item, count, floor::numeric * groups AS product
              FROM {counts} item JOIN {parts} part USING (part)
              WHERE count::numeric * count >= floor::numeric * groups OFFSET 0) one
        JOIN {counts} other USING (part)
        WHERE (other.count, other.item) < (one.count, one.item) AND one.count::numeric * other.count >= product
        """,
        counts=counts,
        parts=parts,
        shape=shape,
    )


def pairs(expected: Relation, frequent: Relation | None) -> Sql:
    counted = sql("SELECT part, body[1] AS one, head[1] AS other, count AS together FROM {pairs} pair", pairs=expected)
    return sql("{counted} UNION SELECT * FROM {pairs} pair", counted=counted, pairs=frequent) if frequent else counted


def links(
    pairs: Sql, counts: Relation, items: Sql, parts: Sql, related: Sql, gain: Fraction | None, partners: int
) -> Step:
    """Give, for each order of a pair and each choice of NOTs, the `joint` count of the two literals and their uses.

    frequent   the two items may stand side by side
    crosses    one item may stand in a body, and the other in its head
    bears      the same with a NOT or under an OR: the literals go together, by `gain` of the most that they could
    in_body    it bears, and `one` is among the best partners of `other`, from which longer bodies are made
    in_head    likewise `other` for `one`
    excludes   NOT other may stand in a body beside one, since they reach the floor together
    exception  it need not even bear on the head, since other is among the usual companions of one

    A literal has so many best `partners`, and half as many usual companions. The first link past each of these caps is
    kept and marked `past_in_body`, `past_in_head` or `past_exception`.
    Without a `gain`, all literals that can stand in a rule bear on each other.
    """
    literals = _literal_pairs(pairs, counts, items, parts, related, both_negated=gain is None)
    if gain is None:
        template = """
            SELECT *, may_cross AS bears, may_cross AS in_body, may_cross AS in_head FROM ({literals}) link
            WHERE frequent OR may_cross
            """
        return Step("links", template, literals=literals).with_settings(enable_mergejoin="off")

    def best(name: str, use: str, of: str, order: str, most: int) -> Sql:
        """Only the keys of the links in this use are sorted, since the links are many and wide."""
        template = f"""
            LEFT JOIN (SELECT * FROM (
                SELECT {_LINK_KEY},
                       row_number() OVER (PARTITION BY {of}, part, one_negated, other_negated ORDER BY {order}) AS place
                FROM link WHERE {use}) link
            WHERE place <= {most} + 1) {name} USING ({_LINK_KEY})
            """
        return sql(template)

    p, q, companions = gain.numerator, gain.denominator, (partners + 1) // 2
    # These are `groups` times the joint count: as it is, as chance would have it, and at its most.
    actual, chance = "joint::{type} * groups", "one_count::{type} * other_count"
    most = "least(one_count, other_count)::{type} * groups"
    # An OR in a body says something new where its items lack the support alone, so those come first.
    for_body = "(joint >= min_count) <> one_negated, joint::float8 / nullif(one_count, 0) DESC, one"
    for_head = "joint::float8 * groups - one_count::float8 * other_count DESC, other"
    is_usual = _compared(f"together::{{type}} * {q}", ">=", f"one_count::{{type}} * {p}")
    return Step(
        "links",
        """
        WITH link AS MATERIALIZED (
            SELECT * FROM (
                SELECT *, may_follow AND other_negated AND together >= floor AND joint >= min_count AS excludes,
                       may_cross AND CASE WHEN one_negated OR other_negated THEN {expected} ELSE together >= floor END
                       AND {exceeds_chance} AND {gains} AS bears
                FROM ({literals}) link OFFSET 0) link
            WHERE frequent OR bears OR excludes)
        SELECT link.*, body.place <= {partners} AS in_body, head.place <= {partners} AS in_head,
               usual.place <= {companions} AS exception, body.place > {partners} AS past_in_body,
               head.place > {partners} AS past_in_head, usual.place > {companions} AS past_exception
        FROM link
        {body}
        {head}
        {usual}
        WHERE frequent OR excludes OR coalesce(body.place, head.place) IS NOT NULL OR (bears AND joint >= min_count)
        """,
        literals=literals,
        expected=Sql(_compared("one_items::{type} * other_items", ">=", "floor::{type} * groups")),
        exceeds_chance=Sql(_compared(actual, ">", chance)),
        gains=Sql(_compared(f"{actual} * {q} + {chance} * {p}", ">=", f"{most} * {p} + {chance} * {q}")),
        body=best("body", "bears", "other", for_body, partners),
        head=best("head", "bears", "one", for_head, partners),
        usual=best("usual", f"excludes AND {is_usual}", "one", "together DESC, other", companions),
        partners=partners,
        companions=companions,
    ).with_settings(**HASH_JOINS)


def _compared(left: str, operator: str, right: str) -> str:
    """Compare two sums of products of counts. Floats decide quickly, unless the two are close."""
    (a, b), exact = ([side.format(type=kind) for side in (left, right)] for kind in ("float8", "numeric"))
    return (
        f"CASE WHEN {a} < 0.999999 * ({b}) THEN false WHEN {a} > 1.000001 * ({b}) THEN true "
        f"ELSE {operator.join(f' {side} ' for side in exact)} END"
    )


def crowded_items(found: Relation, uses: Collection[Use]) -> Step:
    """Count the items with more partners or companions than the caps allow, in one of these uses."""
    past = (
        f"WHEN past_{use} AND (one_negated, other_negated) = ({one}, {other}) "
        f"THEN {'other' if use == 'in_body' else 'one'}"
        for use, one, other in sorted(uses)
    )
    items = ", ".join(f"CASE {one} END" for one in past)
    return Step(
        "crowded_items", f"SELECT count(DISTINCT item) FROM {{links}} link, unnest(ARRAY[{items}]) item", links=found
    )


def _literal_pairs(pairs: Sql, counts: Relation, items: Sql, parts: Sql, related: Sql, *, both_negated: bool) -> Sql:
    return sql(
        """
        WITH pair (part, one, other, together) AS ({pairs}),
             item AS MATERIALIZED (SELECT * FROM {counts} item JOIN {items} role USING (item)
                                   JOIN {parts} part USING (part))
        SELECT *, NOT one_negated AND NOT other_negated AND together >= min_count AS frequent,
               NOT one_negated AND NOT other_negated AND together >= min_count AND may_cross AS crosses
        FROM (
            SELECT pair.*, one_negated, other_negated, a.min_count, a.floor, a.groups,
                   a.count AS one_items, b.count AS other_items, a.choice AS one_choice, b.choice AS other_choice,
                   CASE WHEN one_negated THEN a.groups - a.count ELSE a.count END AS one_count,
                   CASE WHEN other_negated THEN a.groups - b.count ELSE b.count END AS other_count,
                   CASE WHEN one_negated AND other_negated THEN a.groups - a.count - b.count + together
                        WHEN one_negated THEN b.count - together
                        WHEN other_negated THEN a.count - together ELSE together END AS joint,
                   a.for_body AND b.for_head AND (a.choice = b.choice) IS NOT TRUE AS may_cross,
                   b.for_body AS may_follow
            FROM (TABLE pair UNION ALL SELECT part, other, one, together FROM pair) pair
            JOIN item a ON (a.part, a.item) = (pair.part, pair.one)
            JOIN item b ON (b.part, b.item) = (pair.part, pair.other),
            (VALUES (false, false), (false, true), (true, false){both}) sign (one_negated, other_negated)
            WHERE (a.negatable OR NOT one_negated) AND (b.negatable OR NOT other_negated)
              AND NOT EXISTS (SELECT FROM {related} kin WHERE (kin.one, kin.other) = (pair.one, pair.other))
            OFFSET 0) link
        """,
        pairs=pairs,
        counts=counts,
        items=items,
        parts=parts,
        related=related,
        both=Sql(", (true, true)" if both_negated else ""),
    )

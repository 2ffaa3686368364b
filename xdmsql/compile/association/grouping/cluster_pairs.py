"""The steps that find itemsets within clusters, and pair them as bodies and heads.

Bitmaps have a bit for each cluster. Those of a group lie in such an order that a head never comes before its body.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

from xdmsql.compile.association.eclat_walk import Plan, excluded
from xdmsql.compile.association.grouping.set_counts import BY_INDEX, common_bits
from xdmsql.compile.association.grouping.weight_planes import Scale
from xdmsql.compile.association.head_growth import Cardinality, RuleForm
from xdmsql.compile.association.itemset_results import Member, within
from xdmsql.steps import Relation, Sql, Step, array, in_shard, refuse_above, sql


@dataclass(frozen=True)
class Bitmaps:
    rows: Relation  # item and bits
    scale: Scale


def companions(plan: Plan, numbers: Sequence[int]) -> Step:
    """Find the pairs of members that share enough groups, in any clusters. No other pair can be in a rule."""
    return Step(
        "companions",
        f"""
        SELECT ({{numbers}})[one] AS item, ({{numbers}})[other] AS position
        FROM (SELECT unnest(ARRAY[first.item, pair.item]) AS one, unnest(ARRAY[pair.item, first.item]) AS other
              FROM (SELECT * FROM ({{first_items}}) item WHERE {in_shard("item")} OFFSET 0) first,
                   LATERAL ({{partners}} OFFSET 0) pair
              WHERE {{count}} >= {{least}}) pair
        """,
        numbers=array(numbers, "integer"),
        first_items=plan.first_items,
        partners=plan.partners,
        count=plan.weigh(Sql("pair.bits")),
        least=plan.least,
    )


def by_rank(bitmaps: Relation, numbers: Sequence[int]) -> Sql:
    """Renumber the bitmaps of members by rank. `numbers` gives each rank its member."""
    return sql(
        """
        (SELECT rank::integer AS item, bits
         FROM unnest({numbers}) WITH ORDINALITY member (number, rank) JOIN {bitmaps} own ON own.item = number)
        """,
        numbers=array(numbers, "integer"),
        bitmaps=bitmaps,
    )


def side(itemsets: Relation, members: Sequence[Member], number: int, size: Cardinality) -> Step:
    """Keep the itemsets that can be a body (0) or a head (1)."""
    return Step(
        ("bodies", "heads")[number],
        "SELECT *, members[1] AS leader FROM {itemsets} itemset WHERE {fits} AND NOT members && {barred}",
        itemsets=itemsets,
        fits=within(members, number, size.least, size.most),
        barred=array((n for n, one in enumerate(members) if not one.roles[number]), "integer"),
    )


def paired(
    sides: Sequence[Relation],
    groups: Bitmaps,
    clusters: Bitmaps,
    friends: Relation,
    relation: str,
    related: Sequence[tuple[int, int]],
    form: RuleForm,
) -> Step:
    """Pair bodies and heads into rules with enough support and confidence; `itemset` only orders them.

    Few pairs get past `friends` and the bitmaps of whole groups.
    """
    confidence, scale, bits = form.thresholds.get("confidence", Fraction(0)), clusters.scale, common_bits(clusters.rows)
    # If any cluster of the head comes late enough, its last one does. That leaves one bit to a group.
    target, count = scale.last_marks(bits), scale.weigh_marks(Sql("bits"))
    if relation == "SAME":
        reach, target, count = bits, bits, scale.weigh_if_enough(Sql("bits"), Sql("needed"))
    elif relation in ("LATER", "EARLIER"):
        reach = scale.afterwards(bits)
    else:
        reach = scale.from_then_on(scale.until_then(bits) if relation == "ANY" else bits)
    return Step(
        "paired_clusters",
        f"""
        WITH head AS MATERIALIZED (SELECT *, {{in_groups}} AS in_groups, {{target}} AS bits FROM {{heads}} head)
        SELECT row_number() OVER (PARTITION BY body_id ORDER BY head_id) + body_id * {{heads_count}} AS itemset,
               body_id, head_id, count
        FROM (
            SELECT body.id AS body_id, head_id, rule.count, row_number() OVER () AS so_far
            FROM (SELECT *, {{in_groups}} AS in_groups, {{reach}} AS bits, {{friends}} AS friends,
                         div(count * {{p}}::numeric + {{q}} - 1, {{q}})::bigint AS confident
                  FROM {{bodies}} body WHERE {in_shard("id")} OFFSET 0) body,
            LATERAL (
                SELECT id AS head_id, needed, {{count}} AS count
                FROM (SELECT id, needed, bits & body.bits AS bits
                      FROM (SELECT id, members, labels, bits, needed, in_groups & body.in_groups AS in_both
                            FROM (SELECT *, greatest(least(head.least, body.least), confident) AS needed FROM head) head
                            WHERE get_bit(body.friends, leader) = 1 AND count >= needed OFFSET 0) head
                      WHERE CASE WHEN {{bound}} >= needed THEN NOT labels && body.labels AND NOT EXISTS (
                                SELECT FROM unnest(body.members) one, unnest(head.members) other WHERE {{related}}) END
                      OFFSET 0) head
                OFFSET 0) rule
            WHERE rule.count >= needed) rule
        WHERE {{fits}}
        """,
        bodies=sides[0],
        heads=sides[1],
        heads_count=sides[1].rows,
        in_groups=common_bits(groups.rows),
        target=target,
        reach=reach,
        friends=common_bits(friends),
        p=confidence.numerator,
        q=confidence.denominator,
        count=count,
        bound=groups.scale.weigh_marks(Sql("in_both")),
        related=excluded(related, Sql("one"), Sql("other")),
        fits=refuse_above(Sql("so_far"), form.max_rules),
    ).with_settings(**BY_INDEX)

"""The steps that find the best heads for each group."""

from collections.abc import Sequence

from xdmsql.compile.association.basket_tables import ConsecutiveGroups
from xdmsql.compile.association.formula_bits import Incidence, Questions, blocks, positions
from xdmsql.compile.measures import MEASURES
from xdmsql.steps import (
    HASH_JOINS,
    Relation,
    Sql,
    Step,
    identifier,
    in_shard,
    joined,
    numbered_as_one,
    sql,
    subquery,
)

_RULES_A_BATCH = 16


def ranked_questions(questions: Questions, rules: Sql, by: str, *, pruned: bool = False) -> Step:
    """Add `place`, from the best rule, `offer`, which is the same for rules with one head, and `batch` among those.

    `pruned` leaves out a rule if a better one has its head and its body but for one item, since it is never chosen.
    """
    outdone = f"""
        WHERE NOT EXISTS (SELECT FROM (SELECT *, array_remove(body, unnest(body)) AS rest FROM ranked) longer
                                 JOIN ranked better USING (offer{", part" if questions.by_part else ""})
                          WHERE better.body = rest AND better.place < longer.place AND longer.id = ranked.id)
        """
    return Step(
        "ranked_rules",
        """
        WITH ranked AS (
            SELECT question.*, offer,
                   row_number() OVER (ORDER BY {by} {direction} NULLS LAST, confidence DESC NULLS LAST,
                                      support DESC NULLS LAST, cardinality(question.body), id) AS place
            FROM {questions} question JOIN {rules} rule USING (id)
            JOIN (SELECT head, row_number() OVER (ORDER BY count(*), head) AS offer
                  FROM {questions} question GROUP BY head) same ON same.head = question.head
            WHERE cardinality(question.head) > 0
        )
        SELECT *, (row_number() OVER (PARTITION BY offer ORDER BY place) - 1) / {size} AS batch FROM ranked {outdone}
        """,
        questions=questions.rows,
        rules=rules,
        size=_RULES_A_BATCH,
        by=identifier(by),
        direction=Sql("ASC" if by in MEASURES and MEASURES[by].lower_is_better else "DESC"),
        outdone=sql(outdone if pruned else ""),
    ).with_settings(**HASH_JOINS)


def offers(incidence: Incidence, questions: Questions, most: int, *, repeats: bool) -> Step:
    """Find the best rule of each of a group's best heads. A question's head asks for any of the head's items.

    The rules with one head are taken in batches, from the best. A batch is unpacked only to the groups that no better
    one has taken, and each of those then looks for the first rule of it whose body it has. Each level states its
    order again, or the planner would forget it and sort the bitmaps. The offers come by position and rank.
    """
    first_rule = " ".join(
        f"WHEN get_bit(bodies[{n}], position - block.start) = 1 THEN {n}" for n in range(1, _RULES_A_BATCH + 1)
    )
    return Step(
        "offers",
        f"""
        SELECT row_number() OVER () AS number, position, id, place, rank
        FROM {{blocks}} block, LATERAL (
            SELECT position, id, place, row_number() OVER (PARTITION BY position ORDER BY place) AS rank
            FROM (SELECT position, ids[member] AS id, places[member] AS place
                  FROM (SELECT position, ids, places, CASE {first_rule} END AS member
                        FROM (SELECT ids, places, bodies,
                                     coalesce(bits & ~ bit_or(bits) OVER better, bits) AS bits
                              FROM (SELECT offer, batch, ids, places, bodies, {{offered}} AS bits
                                    FROM (SELECT offer, batch, min(head_shape) AS head_shape, min(head) AS head,
                                                 array_agg(id) AS ids, array_agg(place) AS places,
                                                 array_agg(bits::varbit) AS bodies, bit_or(bits) AS bits
                                          FROM (SELECT *, {{body}} AS bits
                                                FROM (SELECT * FROM {{rows}} question
                                                      WHERE {{in_block}} AND {in_shard("offer")}
                                                      ORDER BY offer, batch, place) question
                                                ORDER BY offer, batch) rule
                                          GROUP BY offer, batch ORDER BY offer, batch) question
                                    ORDER BY offer, batch) batch
                              WINDOW better AS (PARTITION BY offer ORDER BY batch
                                                ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)
                              OFFSET 0) batch,
                             LATERAL ({{positions}}) found
                        WHERE bit_count(bits) > 0 OFFSET 0) offer) offer) offer
        WHERE rank <= {{most}}
        """,
        blocks=blocks(incidence),
        body=questions.bits("body"),
        offered=_offered(Sql("bits"), questions.bits("head"), repeats),
        rows=questions.rows,
        in_block=questions.in_block(),
        positions=positions(Sql("bits")),
        most=most,
    ).with_settings(enable_hashagg="off")


def _offered(body: Sql, head: Sql, repeats: bool) -> Sql:
    return body if repeats else sql("{body} & ~ {head}", body=body, head=head)


def merged_offers(offered: Relation, most: int) -> Step:
    """Rank and number the `offers` again, where each shard has made those of its own heads."""
    return Step(
        "merged_offers",
        """
        SELECT row_number() OVER (ORDER BY position, place) AS number, *
        FROM (SELECT position, id, place, row_number() OVER (PARTITION BY position ORDER BY place) AS rank
              FROM {offered} offer) offer
        WHERE rank <= {most}
        """,
        offered=offered,
        most=most,
    )


def offers_in_sequence(parts: Sequence[Relation]) -> Relation:
    """Append the `offers` to some ranges of groups, and number them as one."""
    appended = numbered_as_one(parts, "number", ["position", "id", "place", "rank"])
    return subquery(appended, sum(part.rows for part in parts))


def recommendation_result(offered: Relation, groups: Relation, rules: Sql, shown: list[str]) -> Step:
    """Write each group's best offers, each followed by the `shown` columns of its rule."""
    if isinstance(groups, ConsecutiveGroups):
        name, named = sql("(position + {first}::bigint)", first=groups.first_name), Sql("")
    else:
        name, named = Sql("one.name"), sql("JOIN {groups} one ON one.id = position", groups=groups)
    return Step(
        "recommendations",
        """
        SELECT number AS id, {name}::text AS unit, rank::integer, offer.id AS rule_id, {shown}
        FROM {offered} offer {named} JOIN {rules} rule ON rule.id = offer.id
        """,
        offered=offered,
        name=name,
        named=named,
        rules=rules,
        shown=joined(", ", (identifier("rule", name) for name in shown)),
    ).with_settings(**HASH_JOINS)


def with_same_head(rules: Sql, rule_id: int) -> Step:
    return Step(
        "same_head",
        """
        SELECT rule.* FROM {rules} rule JOIN {rules} given ON given.id = {id}
        WHERE rule.head @> given.head AND rule.head <@ given.head
          AND to_jsonb(rule) -> 'partition' IS NOT DISTINCT FROM to_jsonb(given) -> 'partition'
        """,
        rules=rules,
        id=rule_id,
    )


def offering_rules(
    incidence: Incidence, questions: Questions, groups: Sql, unit: str, rules: Sql, shown: list[str], *, repeats: bool
) -> Step:
    """List the ranked questions that make an offer to the group of that name, from the best."""
    return Step(
        "offering_rules",
        """
        SELECT id, {shown}
        FROM (SELECT DISTINCT question.id, place
              FROM {blocks} block
              JOIN {groups} one ON name::text = {unit} AND position >= block.start AND position < block.start + size,
              LATERAL ({questions} OFFSET 0) question
              WHERE get_bit({bits}, position - block.start) = 1) offer
        JOIN {rules} rule USING (id)
        ORDER BY place
        """,
        shown=joined(", ", map(identifier, shown)),
        blocks=blocks(incidence),
        groups=groups,
        unit=unit,
        bits=_offered(Sql("body_bits"), Sql("head_bits"), repeats),
        questions=questions.with_bits(),
        rules=rules,
    )

"""The steps that find the best heads for each group."""

from xdmsql.compile.association.formula_bits import Incidence, Questions, blocks, positions
from xdmsql.compile.measures import MEASURES
from xdmsql.steps import HASH_JOINS, Relation, Sql, Step, identifier, in_shard, joined, sql


def ranked_questions(questions: Sql, rules: Sql, by: str) -> Step:
    """Add `place`, from the best rule, and `offer`, which is the same for rules with the same head."""
    return Step(
        "ranked_rules",
        """
        SELECT question.*, offer,
               row_number() OVER (ORDER BY {by} {direction} NULLS LAST, confidence DESC NULLS LAST,
                                  support DESC NULLS LAST, cardinality(question.body), id) AS place
        FROM {questions} question JOIN {rules} rule USING (id)
        JOIN (SELECT head, min(id) AS offer FROM {questions} question GROUP BY head) same ON same.head = question.head
        WHERE cardinality(question.head) > 0
        """,
        questions=questions,
        rules=rules,
        by=identifier(by),
        direction=Sql("ASC" if by in MEASURES and MEASURES[by].lower_is_better else "DESC"),
    ).with_settings(**HASH_JOINS)


def offers(incidence: Incidence, questions: Questions, most: int, *, repeats: bool) -> Step:
    """Find the best rule of each of a group's best heads. A question's head asks for any of the head's items.

    A rule is unpacked only to the groups that no better rule with its head has taken.
    """
    return Step(
        "offers",
        f"""
        SELECT position, id, place
        FROM {{blocks}} block, LATERAL (
            SELECT position, id, place, row_number() OVER (PARTITION BY position ORDER BY place) AS rank
            FROM (SELECT id, place, bits & ~ coalesce(bit_or(bits) OVER better, bits # bits) AS bits
                  FROM (SELECT id, place, offer, {{bits}} AS bits
                        FROM (SELECT * FROM {{rows}} question WHERE {{in_block}} AND {in_shard("offer")}
                              ORDER BY offer, place OFFSET 0) question OFFSET 0) rule
                  WINDOW better AS (PARTITION BY offer ORDER BY place ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)
                  OFFSET 0) rule,
                 LATERAL ({{positions}}) found
            WHERE bit_count(bits) > 0) offer
        WHERE rank <= {{most}}
        """,
        blocks=blocks(incidence),
        bits=_offered(questions.bits("body"), questions.bits("head"), repeats),
        rows=questions.rows,
        in_block=questions.in_block(),
        positions=positions(Sql("bits")),
        most=most,
    )


def _offered(body: Sql, head: Sql, repeats: bool) -> Sql:
    return body if repeats else sql("{body} & ~ {head}", body=body, head=head)


def recommendation_result(offered: Relation, groups: Sql, rules: Sql, most: int, shown: list[str]) -> Step:
    """Write each group's best offers, each followed by the `shown` columns of its rule."""
    return Step(
        "recommendations",
        """
        SELECT offer.id, one.name::text AS unit, rank::integer, rule_id, {shown}
        FROM (SELECT row_number() OVER (ORDER BY position, place) AS id, position, rank, id AS rule_id
              FROM (SELECT *, row_number() OVER (PARTITION BY position ORDER BY place) AS rank
                    FROM {offered} offer) offer
              WHERE rank <= {most}) offer
        JOIN {groups} one USING (position)
        JOIN {rules} rule ON rule.id = rule_id
        """,
        offered=offered,
        groups=groups,
        rules=rules,
        most=most,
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

"""The steps that keep the Boolean rules that say something, and write them out."""

from collections.abc import Mapping, Sequence
from fractions import Fraction

from xdmsql.compile.rule_pruning import COUNTS
from xdmsql.steps import HASH_JOINS, Relation, Sql, Step, all_of, array, joined, lookup, sql, union_all

SHAPE_COLUMNS = ("id", "body_shape", "body", "head_shape", "head")


def supported(counted: Relation, parts: Sql) -> Sql:
    return sql(
        "(SELECT rule.* FROM {rules} rule JOIN {parts} part USING (part) WHERE count >= min_count)",
        rules=counted,
        parts=parts,
    )


def distinct_sides(rules: Sql) -> Sql:
    """Make questions that have each body and each head of some rules once, as their body."""
    return sql(
        """
        SELECT row_number() OVER () AS id, *, body_shape AS head_shape, body AS head
        FROM (SELECT part, body_shape, body FROM {rules} rule
              UNION SELECT part, head_shape, head FROM {rules} rule) side
        """,
        rules=rules,
    )


def with_side_counts(rules: Sql, sides: Relation) -> Step:
    return Step(
        "counted_rules",
        """
        SELECT rule.*, one.body_count, other.body_count AS head_count
        FROM {rules} rule
        JOIN {sides} one ON (one.part, one.body_shape, one.body) = (rule.part, rule.body_shape, rule.body)
        JOIN {sides} other ON (other.part, other.body_shape, other.body) = (rule.part, rule.head_shape, rule.head)
        """,
        rules=rules,
        sides=sides,
    ).with_settings(**HASH_JOINS)


def accepted(
    counted: Sql, parts: Sql, thresholds: Mapping[str, Fraction], plain: Sequence[bool], gain: Fraction | None
) -> Step:
    """Keep the rules that meet the thresholds and, with a `gain`, beat the rule that has no body.

    `plain` says of each shape whether it has neither NOT nor OR.
    """
    return Step(
        "accepted_rules",
        """
        SELECT * FROM (
            SELECT rule.*, partition, groups, cases, min_count,
                   ({plain})[body_shape + 1] AND ({plain})[head_shape + 1] AS plain
            FROM {counted} rule JOIN {parts} part USING (part)) rule
        WHERE count >= min_count AND {meets} AND {beats}
        """,
        counted=counted,
        parts=parts,
        plain=array(map(str, plain), "boolean"),
        meets=COUNTS.meets(thresholds),
        beats=Sql("true") if gain is None else _beats("rule.head_count", "rule.groups", gain),
    )


def simpler_questions(rules: Relation, shapes: Sequence[tuple[int, int, int, int]]) -> Step:
    """Ask about each rule's simpler ones. Each of `shapes` has a body and head, and the simpler two."""
    return Step(
        "simpler_rules",
        """
        SELECT id, part, simpler_body AS body_shape, body, simpler_head AS head_shape, head
        FROM {rules} rule
        JOIN unnest({shapes}) shape (body_shape, head_shape, simpler_body, simpler_head) USING (body_shape, head_shape)
        """,
        rules=rules,
        shapes=joined(", ", (array((row[column] for row in shapes), "integer") for column in range(4))),
    ).with_settings(**HASH_JOINS)


def unbeaten(rules: Relation, simpler: Relation, gain: Fraction) -> Step:
    """Keep the rules that beat each simpler rule that has the support."""
    return Step(
        "unbeaten_rules",
        """
        SELECT * FROM {rules} rule
        WHERE NOT EXISTS (SELECT FROM {simpler} simpler
                          WHERE simpler.id = rule.id AND simpler.count >= rule.min_count AND NOT ({beats}))
        """,
        rules=rules,
        simpler=simpler,
        beats=_beats("simpler.count", "simpler.body_count", gain),
    ).with_settings(**HASH_JOINS)


def best_alternatives(rules: Relation, lists: Sequence[int]) -> Step:
    """Keep the most confident of rules that differ only in an OR (of a shape in `lists`) and share an item of it.

    Otherwise n items that can stand for each other would make n * n rules.
    """
    ranked = """
        SELECT id, confidence < max(confidence) OVER (PARTITION BY part, body_shape, head_shape, {other}, item) AS worse
        FROM (SELECT *, count::float8 / body_count AS confidence, unnest({side}) AS item
              FROM {rules} rule WHERE {side}_shape = ANY ({lists})) rule
        """
    sides = (
        sql(ranked, side=Sql(side), other=Sql(other), rules=rules, lists=array(lists, "integer"))
        for side, other in (("body", "head"), ("head", "body"))
    )
    return Step(
        "best_alternatives",
        "SELECT * FROM {rules} rule WHERE NOT EXISTS (SELECT FROM ({sides}) side WHERE worse AND side.id = rule.id)",
        rules=rules,
        sides=union_all(sides),
    ).with_settings(**HASH_JOINS)


def _beats(count: str, body: str, gain: Fraction) -> Sql:
    """The rule is more confident than another, and with a NOT or OR also closes `gain` of that one's gap to 1."""
    return sql(
        "{lead} > 0 AND (rule.plain OR {lead} * {q} >= ({body} - {count})::numeric * rule.body_count * {p})",
        lead=Sql(f"(rule.count::numeric * {body} - {count}::numeric * rule.body_count)"),
        count=Sql(count),
        body=Sql(body),
        p=gain.numerator,
        q=gain.denominator,
    )


def in_order(rules: Relation) -> Sql:
    """Rank rules as `tie`: by leverage, which favours the common and surprising, and then the simplest first."""
    return sql(
        """
        (SELECT *, row_number() OVER (ORDER BY part, count::numeric * groups - body_count::numeric * head_count DESC,
                                      cardinality(body || head), body_shape, head_shape, body, head) AS tie
         FROM {rules} rule)
        """,
        rules=rules,
    )


def with_items(rules: Relation, required: Mapping[str, Sequence[Sequence[int]]]) -> Sql:
    """Keep the rules that name, on each side, an item from each of that side's `required` lists."""
    conditions = (
        sql("{side} && {items}", side=Sql(side), items=array(items, "integer"))
        for side, lists in required.items()
        for items in lists
    )
    return sql("(SELECT * FROM {rules} rule WHERE {conditions})", rules=rules, conditions=all_of(conditions))


def side_text(side: str, templates: Sequence[str], labels: Sequence[str]) -> Sql:
    """Write a side as a query. `templates` has each shape with %s for its items, and `labels` the items from 1."""
    return sql(
        "format({templates} ->> {side}_shape, "
        "VARIADIC array(SELECT {labels} ->> item - 1 FROM unnest(rule.{side}) item))",
        templates=lookup(templates),
        labels=lookup(labels),
        side=Sql(side),
    )

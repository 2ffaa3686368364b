"""The steps that turn frequent itemsets into rules.

Heads grow an item at a time. Moving an item from body to head never raises confidence, so only confident rules grow.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction

from xdmsql.compile.measures import RATIOS, measure, reaches
from xdmsql.steps import Relation, Sql, Step, all_of, joined, refuse_above, sql, union_all


@dataclass(frozen=True)
class Cardinality:
    least: int
    most: int | None


@dataclass(frozen=True)
class RuleForm:
    """Items are numbered by role: first those for bodies only, then those for both, then those for heads only."""

    body: Cardinality
    head: Cardinality
    first_for_head: int
    first_not_for_body: int
    labels_repeat: bool  # two items look the same, so they must not stand on both sides
    thresholds: Mapping[str, Fraction]
    max_rules: int


def headless(itemsets: Relation) -> Sql:
    return sql(
        "(SELECT id AS itemset, count, members AS body, ARRAY[]::integer[] AS head FROM {itemsets} itemset)",
        itemsets=itemsets,
    )


def grown_heads(rules: Sql, itemsets: Relation, form: RuleForm) -> Sql:
    confidence = form.thresholds.get("confidence", Fraction(0))
    return sql(
        """
        (SELECT rule.itemset, rule.count, body.members AS body, rule.head || item AS head,
                body.id AS body_id, body.labels AS body_labels, body.count AS body_count
         FROM (SELECT itemset, count, body, head, unnest(body) AS item
               FROM {rules} rule WHERE cardinality(body) > {least_body}) rule
         JOIN {itemsets} body ON body.members = array_remove(rule.body, item)
         WHERE item >= coalesce(rule.head[cardinality(rule.head)], {first_for_head}) AND {confident})
        """,
        rules=rules,
        itemsets=itemsets,
        least_body=form.body.least,
        first_for_head=form.first_for_head,
        confident=reaches("confidence", confidence, count=Sql("rule.count"), body=Sql("body.count")),
    )


def confident_rules(rules: Sql, head_size: int, most: int) -> Step:
    step = Step(f"heads_of_{head_size}", "{rules}", rules=_at_most(rules, most))
    return step.with_settings(enable_mergejoin="off")


def rule_result(levels: Sequence[Sql], itemsets: Relation, groups: int, form: RuleForm) -> Step:
    def counts(head: str) -> dict[str, Sql]:
        total = sql("{groups}::bigint", groups=groups)
        return {"count": Sql("rule.count"), "body": Sql("body_count"), "head": Sql(head), "groups": total}

    conditions = [
        sql("cardinality(rule.head) >= {least}", least=form.head.least),
        sql("rule.body[cardinality(rule.body)] < {first}", first=form.first_not_for_body),
        *([sql("cardinality(rule.body) <= {most}", most=form.body.most)] if form.body.most else []),
        *([Sql("NOT body_labels && head.labels")] if form.labels_repeat else []),
        *(
            reaches(name, least, **counts("head.count"))
            for name, least in form.thresholds.items()
            if name != "confidence"
        ),
    ]
    rules = sql(
        """
        SELECT itemset, body_id, body_labels, head.labels AS head_labels, rule.count, body_count,
               head.count AS head_count
        FROM ({levels}) rule
        JOIN {itemsets} head ON head.members = rule.head AND cardinality(head.members) <= {longest_head}
        WHERE {conditions}
        """,
        levels=union_all(
            sql("SELECT itemset, count, body, head, body_id, body_labels, body_count FROM {level} level", level=level)
            for level in levels
        ),
        itemsets=itemsets,
        longest_head=len(levels),
        conditions=all_of(conditions),
    )
    measures = (sql("{value} AS {name}", value=measure(n, **counts("head_count")), name=Sql(n)) for n in RATIOS)
    return Step(
        "rules",
        """
        SELECT row_number() OVER (ORDER BY itemset, body_id) AS id, body_labels AS body, head_labels AS head, count,
               {measures}
        FROM ({rules}) rule
        """,
        measures=joined(",\n", measures),
        rules=_at_most(rules, form.max_rules),
    ).with_settings(enable_mergejoin="off")


def best_confidence(itemsets: Relation, form: RuleForm) -> Step:
    """Of the rules with one item as head, or null where there are none; and the highest count of an itemset."""
    return Step(
        "best_confidence",
        "SELECT max(count::float8 / body_count), (SELECT max(count) FROM {itemsets} itemset) FROM {rules} rule",
        itemsets=itemsets,
        rules=grown_heads(headless(itemsets), itemsets, form),
    )


def _at_most(rows: Sql, limit: int) -> Sql:
    return sql(
        "SELECT * FROM (SELECT *, row_number() OVER () AS so_far FROM ({rows}) rule) rule WHERE {fits}",
        rows=rows,
        fits=refuse_above(Sql("so_far"), limit),
    )

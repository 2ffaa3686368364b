"""The steps that turn frequent itemsets into rules.

Heads grow an item at a time. Moving an item from body to head never raises confidence, so only confident rules grow.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction

from xdmsql.compile.measures import RATIOS, measure, reaches
from xdmsql.steps import HASH_JOINS, Relation, Sql, Step, all_of, in_shard, joined, refuse_above, sql, union_all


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
    first_not_for_body: int | None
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
                body.id AS body_id, body.count AS body_count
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
    return _at_most(f"heads_of_{head_size}", sql("SELECT * FROM {rules} rule", rules=rules), most)


def accepted_rules(levels: Sequence[Sql], itemsets: Relation, groups: int, form: RuleForm) -> Step:
    """The rules that meet all thresholds and sizes, as the ids of their parts."""
    counts = _counts(Sql("body_count"), groups)
    conditions = [
        *([sql("cardinality(rule.head) >= {least}", least=form.head.least)] if form.head.least > 1 else []),
        *([sql("cardinality(rule.body) <= {most}", most=form.body.most)] if form.body.most else []),
        *(reaches(name, least, **counts) for name, least in form.thresholds.items() if name != "confidence"),
    ]
    if form.first_not_for_body is not None:
        conditions.append(sql("rule.body[cardinality(rule.body)] < {first}", first=form.first_not_for_body))
    if form.labels_repeat:
        overlap = "NOT EXISTS (SELECT FROM {itemsets} body WHERE body.id = body_id AND body.labels && head.labels)"
        conditions.append(sql(overlap, itemsets=itemsets))
    rules = sql(
        """
        SELECT itemset, body_id, head.id AS head_id, rule.count
        FROM ({levels}) rule
        JOIN {itemsets} head ON head.members = rule.head AND cardinality(head.members) <= {longest_head}
        WHERE {conditions}
        """,
        levels=union_all(
            sql("SELECT itemset, count, body, head, body_id, body_count FROM {level} level", level=level)
            for level in levels
        ),
        itemsets=itemsets,
        longest_head=len(levels),
        conditions=all_of(conditions),
    )
    return _at_most("accepted_rules", rules, form.max_rules)


def rule_result(accepted: Relation, itemsets: Relation, groups: int, longest_head: int) -> Step:
    """Only the ids are sorted, and the wide labels joined afterwards."""
    counts = _counts(Sql("body.count"), groups)
    return Step(
        "rules",
        """
        SELECT rule.id, body.labels AS body, head.labels AS head, rule.count,
               {measures}
        FROM (SELECT body_id, head_id, count, row_number() OVER (ORDER BY itemset, body_id) AS id
              FROM {accepted} rule) rule
        JOIN {itemsets} body ON body.id = body_id
        JOIN {itemsets} head ON head.id = head_id AND cardinality(head.members) <= {longest_head}
        """,
        measures=joined(",\n", (sql("{v} AS {n}", v=measure(name, **counts), n=Sql(name)) for name in RATIOS)),
        accepted=accepted,
        longest_head=longest_head,
        itemsets=itemsets,
    ).with_settings(**HASH_JOINS)


def best_confidence(itemsets: Relation, form: RuleForm) -> Step:
    """Of the rules with one item as head, or null where there are none; and the highest count of an itemset."""
    return Step(
        "best_confidence",
        "SELECT max(count::float8 / body_count), (SELECT max(count) FROM {itemsets} itemset) FROM {rules} rule",
        itemsets=itemsets,
        rules=grown_heads(headless(itemsets), itemsets, form),
    )


def _counts(body: Sql, groups: int) -> dict[str, Sql]:
    return {"count": Sql("rule.count"), "body": body, "head": Sql("head.count"), "groups": sql("{n}::bigint", n=groups)}


def _at_most(name: str, rules: Sql, limit: int) -> Step:
    return Step(
        name,
        f"""
        SELECT * FROM (SELECT *, row_number() OVER () AS so_far FROM ({{rules}}) rule WHERE {in_shard("itemset")}) rule
        WHERE {{fits}}
        """,
        rules=rules,
        fits=refuse_above(Sql("so_far"), limit),
    ).with_settings(**HASH_JOINS)

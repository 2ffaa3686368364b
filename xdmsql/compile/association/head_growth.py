"""The steps that turn frequent itemsets into rules.

Heads grow an item at a time. Moving an item from body to head never raises confidence, so only confident rules grow.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

from xdmsql.compile.association.basket_tables import Totals
from xdmsql.compile.association.itemset_results import KEY_BYTES, partition_column
from xdmsql.compile.measures import Counts
from xdmsql.steps import (
    HASH_JOINS,
    Relation,
    Sql,
    Step,
    all_of,
    in_shard,
    numbered_as_one,
    refuse_above,
    sql,
    union_all,
)


class Cardinality(NamedTuple):
    least: int
    most: int | None


@dataclass(frozen=True)
class RuleForm:
    """What rules must be like. Items are numbered by role: for bodies only, for both, then for heads only."""

    body: Cardinality
    head: Cardinality
    first_for_head: int
    first_not_for_body: int | None
    labels_repeat: bool  # two items look the same, so they must not stand on both sides
    thresholds: Mapping[str, Fraction]
    max_rules: int
    totals: Totals
    has_subsets: bool = False  # rules come only from the itemsets that are `listed`; the others are their sides


def headless(itemsets: Relation, form: RuleForm) -> Sql:
    return sql(
        """
        (SELECT id AS itemset, count, members AS body, key AS body_key, ''::bytea AS head_key, {first} AS last_of_head
         FROM {itemsets} itemset{only})
        """,
        first=form.first_for_head,
        itemsets=itemsets,
        only=Sql(" WHERE listed" if form.has_subsets else ""),
    )


def grown_heads(rules: Sql, itemsets: Relation, form: RuleForm) -> Sql:
    """Move one more item to each head, if the rule stays confident. Last first, an itemset's rules come sorted."""
    confidence = form.thresholds.get("confidence", Fraction(0))
    return sql(
        """
        (SELECT rule.itemset, rule.count, body.members AS body, body.key AS body_key, item AS last_of_head,
                rule.head_key || substr(rule.body_key, place, {step}) AS head_key,
                body.id AS body_id, body.count AS body_count
         FROM (SELECT *, body[member] AS item, (member - 1) * {step} + 1 AS place
               FROM (SELECT *, generate_series(cardinality(body), 1, -1) AS member
                     FROM {rules} rule WHERE cardinality(body) > {least_body}) rule) rule
         JOIN {itemsets} body ON body.key = overlay(rule.body_key PLACING '' FROM place FOR {step})
         WHERE item >= rule.last_of_head AND {confident})
        """,
        rules=rules,
        itemsets=itemsets,
        least_body=form.body.least,
        step=KEY_BYTES,
        confident=_counts(Sql("body.count"), form.totals, "body").reaches("confidence", confidence),
    )


def confident_rules(rules: Sql, head_size: int, most: int) -> Step:
    return at_most(f"heads_of_{head_size}", sql("SELECT * FROM {rules} rule", rules=rules), most)


def accepted_rules(levels: Sequence[Sql], itemsets: Relation, form: RuleForm) -> Sql:
    """Select the rules that meet all thresholds and sizes, as the ids of their parts."""
    counts = _counts(Sql("body_count"), form.totals)
    conditions = [
        *([sql("cardinality(head.members) >= {least}", least=form.head.least)] if form.head.least > 1 else []),
        *([sql("cardinality(rule.body) <= {most}", most=form.body.most)] if form.body.most else []),
        *(counts.reaches(name, least) for name, least in form.thresholds.items() if name != "confidence"),
    ]
    if form.first_not_for_body is not None:
        conditions.append(sql("rule.body[cardinality(rule.body)] < {first}", first=form.first_not_for_body))
    if form.labels_repeat:
        overlap = "NOT EXISTS (SELECT FROM {itemsets} body WHERE body.id = body_id AND body.labels && head.labels)"
        conditions.append(sql(overlap, itemsets=itemsets))
    carried = "itemset, count, body, head_key, last_of_head, body_id, body_count"
    return sql(
        """
        SELECT itemset, body_id, head.id AS head_id, rule.count
        FROM ({levels}) rule
        JOIN {itemsets} head ON {is_head} AND cardinality(head.members) <= {longest_head}
        WHERE {conditions}
        """,
        levels=union_all(sql(f"SELECT {carried} FROM {{level}} level", level=level) for level in levels),
        is_head=Sql("head.key = rule.head_key" if len(levels) > 1 else "head.members[1] = last_of_head"),
        itemsets=itemsets,
        longest_head=len(levels),
        conditions=all_of(conditions),
    )


def of_itemsets(accepted: Sql, ids: range, most: int | None) -> Sql:
    """Select the rules that come from some of the itemsets, and refuse any beyond the `most`."""
    some = "SELECT * FROM ({rules}) rule WHERE itemset BETWEEN {low} AND {high}"
    rules = sql(some, rules=accepted, low=ids.start, high=ids.stop - 1)
    return sql("({rules})", rules=at_most("accepted_rules", rules, most).query() if most else rules)


def meeting_thresholds(recounted: Relation, itemsets: Relation, form: RuleForm) -> Step:
    """Filter rules whose count is not that of an itemset, and so may fall short of the support too."""
    return Step(
        "accepted_rules",
        """
        SELECT itemset, body_id, head_id, rule.count FROM {rules} rule
        JOIN {itemsets} body ON body.id = body_id
        JOIN {itemsets} head ON head.id = head_id
        WHERE rule.count >= least(body.least, head.least) AND {conditions}
        """,
        rules=recounted,
        itemsets=itemsets,
        conditions=_counts(Sql("body.count"), form.totals).meets(form.thresholds),
    ).with_settings(**HASH_JOINS)


def in_order(accepted: Sql) -> Sql:
    """Number the rules. Only the ids are sorted, and the wide labels joined afterwards."""
    return sql(
        """
        (SELECT body_id, head_id, count, row_number() OVER (ORDER BY itemset, body_id) AS id
         FROM {accepted} rule)
        """,
        accepted=accepted,
    )


def to_choose_from(accepted: Relation, itemsets: Relation, form: RuleForm, *, with_bodies: bool) -> Sql:
    """Select the rules as `rule_pruning` takes them."""
    counts = _counts(Sql("body.count"), form.totals)
    return sql(
        """
        (SELECT head.part, rule.id AS tie, {body} AS body, head_id AS head, rule.count, body.count AS body_count,
                head.count AS head_count, {groups} AS groups, {cases} AS cases, body_id, head_id
         FROM {rules} rule
         JOIN {itemsets} body ON body.id = body_id
         JOIN {itemsets} head ON head.id = head_id AND {short_head})
        """,
        body=Sql("body.members" if with_bodies else "NULL::integer[]"),
        groups=counts.groups,
        cases=counts.cases or Sql("NULL::float8"),
        rules=in_order(accepted),
        itemsets=itemsets,
        short_head=_short_head(form),
    )


def chosen_in_order(chosen: Relation) -> Sql:
    return sql("(SELECT *, row_number() OVER (ORDER BY part, place) AS id FROM {chosen} rule)", chosen=chosen)


def rule_result(rules: Sql, itemsets: Relation, form: RuleForm, measures: Sequence[str], *, labelled: bool) -> Step:
    return Step(
        "rules",
        """
        SELECT rule.id, {partition}body.labels AS body, head.labels AS head, {labels}{count} AS count,
               {measures}
        FROM {rules} rule
        JOIN {itemsets} body ON body.id = body_id
        JOIN {itemsets} head ON head.id = head_id AND {short_head}
        """,
        partition=partition_column(form.totals, Sql("head.part")),
        labels=Sql("body.titles AS body_labels, head.titles AS head_labels, " if labelled else ""),
        count=form.totals.true_weight(Sql("rule.count")),
        measures=_counts(Sql("body.count"), form.totals).columns(measures),
        rules=rules,
        short_head=_short_head(form),
        itemsets=itemsets,
    ).with_settings(**HASH_JOINS)


def in_sequence(parts: Sequence[Relation], columns: Sequence[str]) -> Step:
    """Append results whose ids each start from 1, and number them as one. `columns` are all but the id."""
    return Step("rules", "{queries}", queries=numbered_as_one(parts, "id", columns))


def best_confidence(itemsets: Relation, form: RuleForm) -> Step:
    """Find the highest confidence of a rule with one item as head, and the highest count of an itemset."""
    return Step(
        "best_confidence",
        "SELECT max(count::float8 / body_count), (SELECT max(count) FROM {itemsets} itemset) FROM {rules} rule",
        itemsets=itemsets,
        rules=grown_heads(headless(itemsets, form), itemsets, form),
    )


def _counts(body: Sql, totals: Totals, side: str = "head") -> Counts:
    part = Sql(f"{side}.part")
    return Counts(Sql("rule.count"), body, Sql("head.count"), totals.weight(part), totals.cases(part))


def _short_head(form: RuleForm) -> Sql:
    """Keeps the hash table of heads small."""
    return sql("cardinality(head.members) <= {most}", most=form.head.most) if form.head.most else Sql("true")


def at_most(name: str, rules: Sql, limit: int) -> Step:
    return Step(
        name,
        f"""
        SELECT * FROM (SELECT *, row_number() OVER () AS so_far FROM ({{rules}}) rule WHERE {in_shard("itemset")}) rule
        WHERE {{fits}}
        """,
        rules=rules,
        fits=refuse_above(Sql("so_far"), limit),
    ).with_settings(**HASH_JOINS)

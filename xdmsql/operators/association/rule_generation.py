"""Generating association rules from frequent itemsets, the second step of Apriori (Agrawal and Srikant).

Each itemset starts as a body, and its items move to the head one at a time for as long as the rule stays confident.
`compile.association.head_growth` has the SQL.
"""

from collections.abc import Callable, Mapping, Sequence
from fractions import Fraction
from itertools import count, pairwise
from math import log2

from xdmsql.compile.association import head_growth as steps
from xdmsql.compile.association import itemset_results as results
from xdmsql.compile.association.basket_tables import Baskets
from xdmsql.compile.association.head_growth import Cardinality, RuleForm
from xdmsql.errors import LimitError
from xdmsql.language.statement import Clause
from xdmsql.mining.eclat import FrequentItemsets
from xdmsql.operators.association.grammar import cardinality, side_schemas
from xdmsql.operators.association.item_ranking import RankedItems
from xdmsql.operators.association.itemset_search import find_frequent, with_required
from xdmsql.operators.association.subset_counts import with_subsets
from xdmsql.operators.protocol import Context
from xdmsql.steps import Relation, Sql, Step

_WORK_AN_ITEMSET = 15  # rows handled to make its rules
_RANGE_SKEW = 0.6  # later itemsets are longer and give more rules, so their ranges are shorter


def rule_form(statement: Clause, ranked: RankedItems, thresholds: Mapping[str, Fraction], max_rules: int) -> RuleForm:
    """Read what a statement's rules must be like."""
    body, head = side_schemas(statement)
    is_condensed = statement.one("RULE-SCHEMA").get("itemsets", "FREQUENT") != "FREQUENT"
    return RuleForm(
        cardinality(body),
        cardinality(head, default_most=1),
        first_for_head=sum(not one.roles[1] for one in ranked.members),
        first_not_for_body=next((n for n, one in enumerate(ranked.members) if not one.roles[0]), None),
        labels_repeat=len({channel.name for channel in ranked.channels}) < len(ranked.channels),
        thresholds=thresholds,
        max_rules=max_rules,
        totals=ranked.totals,
        has_subsets=is_condensed or ranked.encoding.mixed or any(one.required for one in ranked.members),
    )


def generate_rules(
    context: Context,
    ranked: RankedItems,
    form: RuleForm,
    family: str = "FREQUENT",
    *,
    with_least: bool = False,
    max_size: int | None = None,
) -> tuple[Relation, Sql, int]:
    """Find the itemsets, the rules among them that meet the thresholds, and a size that no head passes."""
    body, head = form.body, form.head
    takes_any_item = all(all(one.roles) for one in ranked.members)
    takes_any_rule = body == Cardinality(1, None) and head.least == 1 and form.thresholds.keys() <= {"confidence"}

    def check(found: FrequentItemsets) -> None:
        if takes_any_item and takes_any_rule and found.certain_rules(head.most) > context.limit:
            raise _too_many(context)

    max_size = max_size or (body.most and head.most and body.most + head.most)
    frequent, how_many = find_frequent(context, ranked, max_size, family, check)
    found = with_required(ranked, frequent)
    if form.has_subsets:
        assert isinstance(ranked.totals, Baskets)
        found = with_subsets(context, ranked.totals, ranked, found, head.most)
    described = results.described(found, ranked.members, labelled=ranked.labelled, with_least=with_least)
    itemsets = context.runner.run(results.numbered_itemsets(described).with_work(how_many * _WORK_AN_ITEMSET))
    if how_many and not itemsets.rows:
        context.note(ranked.why_empty())
    levels = _grow_heads(context, itemsets, form)
    return itemsets, steps.accepted_rules(levels, itemsets, form), len(levels)


def _grow_heads(context: Context, itemsets: Relation, form: RuleForm) -> list[Sql]:
    """List the confident rules by the size of their head. Those of the largest size allowed stay a query."""
    levels: list[Sql] = []
    room = form.max_rules
    for size in count(1):
        grown = steps.grown_heads(levels[-1] if levels else steps.headless(itemsets, form), itemsets, form)
        if size == form.head.most:
            return [*levels, grown]
        level = _at_most(context, steps.confident_rules(grown, size, room), itemsets, room)
        levels.append(level)
        room -= level.rows
        if not level.rows:
            break
    return levels


def rule_table(context: Context, rules: Sql, itemsets: Relation) -> Relation:
    """Put the rules of some itemsets in a work table, unless they are in one."""
    if isinstance(rules, Relation):
        return rules
    return _at_most(context, steps.at_most("accepted_rules", rules, context.limit), itemsets, context.limit)


def store_all_rules(
    context: Context,
    accepted: Sql,
    itemsets: Relation,
    form: RuleForm,
    result: Callable[[Sql], Step],
    columns: Sequence[str],
) -> Relation:
    """Store the `result` of the rules. They are in the order of their itemsets, so each part can finish a range."""
    runner, work = context.runner, itemsets.rows * _WORK_AN_ITEMSET
    shares = runner.parts_for(work)
    starts = [1 + round(itemsets.rows * (share / shares) ** _RANGE_SKEW) for share in range(shares + 1)]
    # Counting rules as they come takes a tenth of the time. With all its subsets, an itemset of k items gives k rules
    # and 2^k - 1 itemsets, so n itemsets give at most n log(n + 1) rules.
    are_few = form.head.most == 1 and not form.has_subsets and itemsets.rows * log2(itemsets.rows + 1) <= context.limit
    ranges = (steps.of_itemsets(accepted, range(*ids), None if are_few else context.limit) for ids in pairwise(starts))
    parts = [result(steps.in_order(rules)).refusing_with(_too_many(context)) for rules in ranges]
    if shares == 1:
        return runner.store(parts[0])
    made = runner.run_all([part.with_work(work / shares) for part in parts])
    if sum(part.rows for part in made) > context.limit:
        raise _too_many(context)
    return runner.store(steps.in_sequence(made, columns))


def _at_most(context: Context, step: Step, itemsets: Relation, most: int) -> Relation:
    """Run a step that makes rules. Each of its shards keeps within `most`, so their sum is checked here."""
    rules = context.runner.run(step.refusing_with(_too_many(context)).with_work(itemsets.rows * _WORK_AN_ITEMSET))
    if rules.rows > most:
        raise _too_many(context)
    return rules


def _too_many(context: Context) -> LimitError:
    return LimitError(
        f"The search for rules would pass its limit of {context.limit:,} rules. Raise the support or the confidence, "
        "cap the sizes (CARD, --max-body and --max-head), or raise the limit with --limit."
    )

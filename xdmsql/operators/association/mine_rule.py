"""MINE-RULE."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import count, pairwise

from xdmsql.compile.association import head_growth as steps
from xdmsql.compile.association import itemset_results as results
from xdmsql.compile.association.basket_tables import Baskets
from xdmsql.compile.association.head_growth import RuleForm
from xdmsql.errors import LimitError
from xdmsql.language.grammar import SOURCE, Element, output
from xdmsql.language.statement import Clause
from xdmsql.mining.eclat import FrequentItemsets
from xdmsql.mining.rule_choice import choose
from xdmsql.operators.association.grammar import CLUSTER, GROUP_CLAUSES, RULE_SCHEMA, cardinality, side_schemas
from xdmsql.operators.association.item_ranking import RankedItems
from xdmsql.operators.association.itemset_search import find_frequent, rank_items, with_required
from xdmsql.operators.association.kinds import RULE_SET, counted_on
from xdmsql.operators.association.paired_rules import Pairings, cluster_rules, under_condition
from xdmsql.operators.association.stricter_runs import rule_demands
from xdmsql.operators.association.subset_counts import with_subsets
from xdmsql.operators.association.supporting_groups import groups_behind
from xdmsql.operators.measures import RULE_MEASURES, rule_choice
from xdmsql.operators.protocol import Context, Operator
from xdmsql.postgres.runner import Runner
from xdmsql.results.measure_columns import with_measures
from xdmsql.schema.layout import Layout
from xdmsql.steps import Relation, Sql, Step

_SPLIT_ITEMSETS = 2000  # below this, a second connection costs more than it gains


def mine_rules(statement: Clause, context: Context) -> dict[str, Layout]:
    runner, schema, choice = context.runner, statement.one("RULE-SCHEMA"), rule_choice(statement.one("MEASURES"))
    schemas, pairings = side_schemas(statement), Pairings(statement)
    body, head = cardinality(schemas[0]), cardinality(schemas[1], default_most=1)
    ranked, family = rank_items(statement, context, schemas, pairings.details), schema.get("itemsets", "FREQUENT")
    form = RuleForm(
        body,
        head,
        first_for_head=sum(not one.roles[1] for one in ranked.members),
        first_not_for_body=next((n for n, one in enumerate(ranked.members) if not one.roles[0]), None),
        labels_repeat=len({channel.name for channel in ranked.channels}) < len(ranked.channels),
        thresholds=choice.thresholds,
        max_rules=context.limit,
        totals=ranked.totals,
        has_subsets=family != "FREQUENT" or ranked.encoding.mixed or any(one.required for one in ranked.members),
    )
    kind = with_measures(counted_on(RULE_SET, ranked.totals, labelled=ranked.labelled), choice.columns)
    accepted: Sql
    if pairings:
        itemsets, accepted = _paired_rules(context, ranked, form, pairings)
    else:
        itemsets, accepted, longest_head = _itemset_rules(context, ranked, form, family)
        form = replace(form, head=head._replace(most=longest_head))
    result = partial(steps.rule_result, itemsets=itemsets, form=form, measures=choice.columns, labelled=ranked.labelled)
    if choice.prunes or pairings:
        accepted = _written_out(context, accepted, itemsets)
        ordered = steps.in_order(accepted)
        if choice.prunes:
            candidates = steps.to_choose_from(accepted, itemsets, form, with_bodies=choice.non_redundant)
            ordered = steps.chosen_in_order(choose(runner, candidates, choice, context.note))
        rules = runner.store(result(ordered))
    else:
        accepted = rules = _all_rules(context, accepted, itemsets, result, [column.name for column in kind.columns[1:]])
    if itemsets.rows and not accepted.rows:
        context.note(_why_empty(statement, context, itemsets, form))
    return {statement.one("OUTPUT")["Name"]: kind.layout(rules, ranked.element_names)}


def _itemset_rules(
    context: Context, ranked: RankedItems, form: RuleForm, family: str = "FREQUENT", *, with_least: bool = False
) -> tuple[Relation, Sql, int]:
    """The itemsets, the rules among them that meet the thresholds, and a size that no head passes."""
    runner, body, head = context.runner, form.body, form.head
    too_many = _too_many(context)
    takes_any_item = all(all(one.roles) for one in ranked.members)
    takes_any_rule = body == steps.Cardinality(1, None) and head.least == 1 and form.thresholds.keys() <= {"confidence"}

    def check(found: FrequentItemsets) -> None:
        if takes_any_item and takes_any_rule and found.certain_rules(head.most) > context.limit:
            raise too_many

    frequent, how_many = find_frequent(
        context, ranked, body.most and head.most and body.most + head.most, family, check
    )
    found = with_required(ranked, frequent)
    if form.has_subsets:
        assert isinstance(ranked.totals, Baskets)
        found = with_subsets(context, ranked.totals, ranked, found, head.most)
    split = how_many >= _SPLIT_ITEMSETS
    described = results.described(found, ranked.members, labelled=ranked.labelled, with_least=with_least)
    itemsets = runner.run(results.numbered_itemsets(described), share=split)
    if how_many and not itemsets.rows:
        context.note(ranked.why_empty())
    levels = _grow_heads(runner, itemsets, form, too_many)
    return itemsets, steps.accepted_rules(levels, itemsets, form), len(levels)


def _written_out(context: Context, rules: Sql, itemsets: Relation) -> Relation:
    if not isinstance(rules, Relation):
        step = steps.at_most("accepted_rules", rules, context.limit).refusing_with(_too_many(context))
        rules = context.runner.run(step, split=itemsets.rows >= _SPLIT_ITEMSETS)
        if rules.rows > context.limit:
            raise _too_many(context)
    return rules


def _all_rules(
    context: Context, accepted: Sql, itemsets: Relation, result: Callable[[Sql], Step], columns: Sequence[str]
) -> Relation:
    """Rules are in the order of their itemsets, so each connection can finish those of a range."""
    runner, too_many = context.runner, _too_many(context)
    shares = runner.connections() if itemsets.rows >= _SPLIT_ITEMSETS and not accepted.temporary else 1
    # Later itemsets are longer, and give more rules.
    starts = [1 + round(itemsets.rows * (share / shares) ** 0.6) for share in range(shares + 1)]
    ranges = (steps.of_itemsets(accepted, range(*ids), context.limit) for ids in pairwise(starts))
    parts = [result(steps.in_order(rules)).refusing_with(too_many) for rules in ranges]
    if shares == 1:
        return runner.store(parts[0])
    made = runner.run_all(parts, split=True)
    if sum(part.rows for part in made) > context.limit:
        raise too_many
    return runner.store(steps.in_sequence(made, columns))


def _too_many(context: Context) -> LimitError:
    return LimitError(
        f"The search for rules would pass its limit of {context.limit:,} rules. Raise the support or the confidence, "
        "cap the sizes (CARD, --max-body and --max-head), or raise the limit with --limit."
    )


def _paired_rules(
    context: Context, ranked: RankedItems, form: RuleForm, pairings: Pairings
) -> tuple[Relation, Relation]:
    """A condition can only lower support and confidence, so it is tested on the rules that have enough of those."""
    baskets = ranked.totals
    assert isinstance(baskets, Baskets)
    lines = pairings.lines(context, baskets, ranked)
    loose = replace(form, thresholds={name: least for name, least in form.thresholds.items() if name == "confidence"})
    if pairings.cluster:
        itemsets, rules = cluster_rules(context, baskets, ranked, lines, pairings.pairing.relation, loose)
    else:
        itemsets, accepted, _ = _itemset_rules(context, ranked, loose, with_least=True)
        rules = _written_out(context, accepted, itemsets)
    if pairings.condition:
        rules = under_condition(context, baskets, lines, pairings.pairing, itemsets, rules)
    return itemsets, context.runner.run(steps.meeting_thresholds(rules, itemsets, form))


def _grow_heads(runner: Runner, itemsets: Relation, form: RuleForm, too_many: LimitError) -> list[Sql]:
    """The confident rules, by the size of their head."""
    levels: list[Sql] = []
    for size in count(1):
        grown = steps.grown_heads(levels[-1] if levels else steps.headless(itemsets, form), itemsets, form)
        if size == form.head.most:
            return [*levels, grown]
        room = form.max_rules - sum(level.rows for level in levels if isinstance(level, Relation))
        level = runner.run(
            steps.confident_rules(grown, size, room).refusing_with(too_many), split=not itemsets.temporary
        )
        if level.rows > room:
            raise too_many
        levels.append(level)
        if not level.rows:
            break
    return levels


def _why_empty(statement: Clause, context: Context, itemsets: Relation, form: RuleForm) -> str:
    if limits := [one.name for one in statement.walk() if one.name in ("CLUSTER", "CONDITION", "REQUIRE", "BAR")]:
        return f"Warning: no rule meets the thresholds, the sizes and {limits[0]}. Lower the support or the confidence."
    ((confidence, single),) = context.runner.fetch(steps.best_confidence(itemsets, replace(form, thresholds={})))
    if confidence is None:
        return (
            "Warning: the result is empty, because no frequent itemset is large enough for a rule. "
            f"The highest support of one item is a {form.totals.noun} of "
            f"{form.totals.written(single)}. Lower the support, or check the grouping."
        )
    return (
        f"Warning: no rule meets the thresholds and sizes. At this support the highest confidence is {confidence:.4g}."
    )


MINE_RULE = Operator(
    Element(
        "MINE-RULE",
        "Finds association rules: groups that have the body tend to have the head.",
        children=(SOURCE, *GROUP_CLAUSES, CLUSTER, RULE_SCHEMA, RULE_MEASURES, output("RULE-SET")),
    ),
    mine_rules,
    """
    <MINE-RULE>
      <SOURCE item="purchases"/>
      <GROUPING select="ROW" common-value="@receipt"/>
      <RULE-SCHEMA>
        <BODY-SCHEMA><RULE-ELEMENT name="product" select="@product"/><CARD min="1" max="N"/></BODY-SCHEMA>
        <HEAD-SCHEMA><RULE-ELEMENT name="product" select="@product"/><CARD min="1" max="1"/></HEAD-SCHEMA>
      </RULE-SCHEMA>
      <MEASURES><SUPPORT threshold="0.3"/><CONFIDENCE threshold="75%"/></MEASURES>
      <OUTPUT Type="RULE-SET" Name="rules"/>
    </MINE-RULE>
    """,
    groups_behind,
    demands=rule_demands,
)

"""MINE-RULE, which finds association rules (Meo and Psaila's XDM). `rule_generation` has the algorithm."""

from dataclasses import replace
from functools import partial

from xdmsql.compile.association import head_growth as steps
from xdmsql.compile.association.head_growth import RuleForm
from xdmsql.language.grammar import SOURCE, Element, output
from xdmsql.language.statement import Clause
from xdmsql.mining.rule_choice import choose
from xdmsql.operators.association.grammar import CLUSTER, GROUP_CLAUSES, RULE_SCHEMA, side_schemas
from xdmsql.operators.association.itemset_search import rank_items
from xdmsql.operators.association.kinds import RULE_SET, counted_on
from xdmsql.operators.association.paired_rules import Pairings, paired_rules
from xdmsql.operators.association.rule_generation import generate_rules, rule_form, rule_table, store_all_rules
from xdmsql.operators.association.stricter_runs import rule_demands
from xdmsql.operators.association.supporting_groups import groups_behind
from xdmsql.operators.measures import RULE_MEASURES, rule_choice, wants_findings, without_needing_support
from xdmsql.operators.protocol import Context, Operator
from xdmsql.results.measure_columns import with_measures
from xdmsql.schema.layout import Layout
from xdmsql.steps import Relation, Sql


def mine_rules(statement: Clause, context: Context) -> dict[str, Layout]:
    if wants_findings(statement):
        from xdmsql.operators.association.rule_findings import find_rules  # it needs NumPy

        return {statement.one("OUTPUT")["Name"]: find_rules(statement, context)}
    runner, choice, pairings = context.runner, rule_choice(statement.one("MEASURES")), Pairings(statement)
    ranked = rank_items(statement, context, side_schemas(statement), pairings.details)
    form = rule_form(statement, ranked, choice.thresholds, context.limit)
    family = statement.one("RULE-SCHEMA").get("itemsets", "FREQUENT")
    kind = with_measures(counted_on(RULE_SET, ranked.totals, labelled=ranked.labelled), choice.columns)
    accepted: Sql
    if pairings:
        itemsets, accepted = paired_rules(context, ranked, form, pairings)
    else:
        itemsets, accepted, longest_head = generate_rules(context, ranked, form, family)
        form = replace(form, head=form.head._replace(most=longest_head))
    result = partial(steps.rule_result, itemsets=itemsets, form=form, measures=choice.columns, labelled=ranked.labelled)
    if choice.prunes or pairings:
        accepted = rule_table(context, accepted, itemsets)
        ordered = steps.in_order(accepted)
        if choice.prunes:
            candidates = steps.to_choose_from(accepted, itemsets, form, with_bodies=choice.non_redundant)
            ordered = steps.chosen_in_order(choose(runner, candidates, choice, context.note))
        rules = runner.store(result(ordered))
    else:
        columns = [column.name for column in kind.columns[1:]]
        accepted = rules = store_all_rules(context, accepted, itemsets, form, result, columns)
    if itemsets.rows and not accepted.rows:
        context.note(_why_empty(statement, context, itemsets, form))
    return {statement.one("OUTPUT")["Name"]: kind.layout(rules, ranked.element_names)}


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


_MEASURES = without_needing_support(RULE_MEASURES)

MINE_RULE = Operator(
    Element(
        "MINE-RULE",
        "Finds association rules: groups that have the body tend to have the head.",
        children=(SOURCE, *GROUP_CLAUSES, CLUSTER, RULE_SCHEMA, _MEASURES, output("RULE-SET", "RULE-FINDINGS")),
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

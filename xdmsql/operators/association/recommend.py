"""RECOMMEND, which offers each group the best heads of a rule set, or a recommender's nearest items."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from xdmsql.compile.association import recommendations as steps
from xdmsql.compile.association.item_neighbours import offer_result
from xdmsql.errors import InputError, listed
from xdmsql.language.grammar import SOURCE, Attribute, Element, output
from xdmsql.language.statement import Clause
from xdmsql.language.values import COUNT, YES_OR_NO
from xdmsql.operators.association.formula_counting import FormulaCounter
from xdmsql.operators.association.grammar import GROUP_CLAUSES
from xdmsql.operators.association.kinds import RECOMMENDER, RULE_ID, SCORE, recommendations
from xdmsql.operators.association.measured_results import note_groups
from xdmsql.operators.association.mine_recommender import Offering
from xdmsql.operators.association.mine_rule import MINE_RULE
from xdmsql.operators.association.options import Recommend
from xdmsql.operators.association.rule_sets import GIVEN_SCHEMA, RULE_SECTION, RuleSet, counter_for, read_rules
from xdmsql.operators.measures import MEASURE_NAME
from xdmsql.operators.protocol import Context, Operator, Reasons
from xdmsql.operators.units.grammar import UNIT_NAME
from xdmsql.operators.units.unit_names import named_groups
from xdmsql.schema.layout import Column, Layout
from xdmsql.steps import Relation

_SHOWN = ("partition", "head", "head_labels", "body", "body_labels", "support", "confidence", "lift")
_GROUPS_TO_PRUNE_FOR = 30_000  # with fewer, asking a rule costs less than looking for a better one
_GROUPS_A_RANGE = 5000  # with fewer, the time goes into the rules, so the connections share those instead


def recommend(statement: Clause, context: Context) -> dict[str, Layout]:
    runner, top = context.runner, top_clause(statement)
    rules, most = read_rules(statement.one("RULE-SECTION"), context), top.get("count", Recommend.top)
    data = named_groups(statement.one("DATA-SECTION"), context, writing=statement)
    counter = counter_for(rules.members, rules.names, data, statement, context)
    note_groups(context, counter.baskets)
    if rules.kind is RECOMMENDER:
        offering = Offering(rules, counter.baskets, repeats=wants_repeats(statement))
        if offering.is_foreign:
            context.note(f"Warning: the data has none of the items of '{rules.name}', so all get the popular ones.")
        found, groups = offering.offers(most), counter.baskets.groups
        rows = runner.store(offer_result(found, groups, offering.known, labelled=offering.labelled))
        heads = [column for column in rules.shown if column.name.startswith("head")]
        shown = [*heads, SCORE, Column("reason", "text")]
    else:
        found, names = rule_offers(rules, counter, statement, most), dict.fromkeys([*_SHOWN, _measure(rules, top)])
        own = [name for name in names if name in rules.columns]
        rows = runner.store(steps.recommendation_result(found, counter.baskets.groups, rules.rows, own))
        shown = [RULE_ID, *(rules.columns[name] for name in own)]
        if not rows.rows:
            context.note("Warning: the result is empty, because no group has a rule's body without its head.")
    return {statement.one("OUTPUT")["Name"]: recommendations(shown).layout(rows, rules.names)}


def rule_offers(rules: RuleSet, counter: FormulaCounter, statement: Clause, most: int) -> Relation:
    """Find the best rule of each of a group's best heads."""
    by, (numbering, questions) = _measure(rules, top_clause(statement)), rules.questions(counter, any_of_head=True)
    are_many = counter.baskets.groups.rows >= _GROUPS_TO_PRUNE_FOR
    ranked = counter.runner.run(steps.ranked_questions(questions, rules.rows, by, pruned=are_many))
    questions = counter.questions(ranked, questions.shapes, by_part=questions.by_part)
    incidence = counter.incidence(numbering.items, weighed=False)
    runner, work = counter.runner, counter.work(questions)
    offers = partial(steps.offers, questions=questions, most=most, repeats=wants_repeats(statement))
    if incidence.groups < (shares := runner.parts_for(work)) * _GROUPS_A_RANGE:
        return runner.run(steps.merged_offers(runner.run(offers(incidence).with_work(work)), most))
    in_ranges = [offers(one).with_work(work / shares) for one in incidence.cut(shares)]
    return steps.offers_in_sequence(runner.run_all(in_ranges))


def top_clause(statement: Clause) -> Clause:
    return statement.find("TOP") or Clause("TOP", {}, (), statement.place)


def wants_repeats(statement: Clause) -> bool:
    return bool(top_clause(statement).get("repeats") == "YES")


def offer_top(default: object) -> Element:
    """Make the TOP of a statement that makes offers."""
    return Element(
        "TOP",
        f"How many heads a group gets ({default}), the measure that ranks rules ({Recommend.by}), and whether it may "
        "be offered what it has.",
        (Attribute("count", COUNT), Attribute("by", MEASURE_NAME), Attribute("repeats", YES_OR_NO)),
        optional=True,
    )


def _measure(rules: RuleSet, top: Clause) -> str:
    if rules.is_boolean:
        raise InputError(f"The heads of '{rules.name}' are formulas, and not items to offer. Use a RULE-SET.")
    by: str = top.get("by", Recommend.by)
    if by not in rules.columns:
        held = [name for name, column in rules.columns.items() if column.type == "double precision"]
        raise InputError(
            f"'{rules.name}' has no {by}, only {listed(held)}. Add it with: evaluate --measure {by}", top.place
        )
    return by


def _why(statement: Clause, context: Context, row: Mapping[str, Any]) -> Reasons:
    """List every rule that offers this head to this group, or the group's items that add to its score."""
    rules, repeats = read_rules(statement.one("RULE-SECTION"), context), wants_repeats(statement)
    if rules.kind is not RECOMMENDER:
        rules = replace(rules, rows=context.runner.run(steps.with_same_head(rules.rows, row["rule_id"])))
    data = named_groups(statement.one("DATA-SECTION"), context, explaining=statement)
    counter = counter_for(rules.members, rules.names, data, statement, context)
    if rules.kind is RECOMMENDER:
        return Offering(rules, counter.baskets, repeats=repeats).reasons(row["unit"], row["head"][0])
    by = _measure(rules, top_clause(statement))
    numbering, questions = rules.questions(counter, any_of_head=True)
    ranked = context.runner.run(steps.ranked_questions(questions, rules.rows, by))
    incidence, questions = counter.incidence(numbering.items, weighed=False), replace(questions, rows=ranked)
    shown = list(dict.fromkeys(["body", "head", "confidence", by]))
    step = steps.offering_rules(incidence, questions, counter.groups, row["unit"], rules.rows, shown, repeats=repeats)
    return Reasons(["rule_id", *shown], step)


RECOMMEND = Operator(
    Element(
        "RECOMMEND",
        "Offers each group the best heads of the rules whose body it has, or the best items of a recommender.",
        children=(
            Element("DATA-SECTION", "The data, and its groups.", children=(SOURCE, *GROUP_CLAUSES)),
            RULE_SECTION,
            GIVEN_SCHEMA,
            UNIT_NAME,
            offer_top(Recommend.top),
            output("RECOMMENDATIONS"),
        ),
    ),
    recommend,
    f"""
    <XDM-TRANSITION>
      <XDM-STATEMENT>{MINE_RULE.example}</XDM-STATEMENT>
      <XDM-STATEMENT>
        <RECOMMEND>
          <DATA-SECTION>
            <SOURCE item="purchases"/>
            <GROUPING select="ROW" common-value="@receipt"/>
          </DATA-SECTION>
          <RULE-SECTION><SOURCE item="rules"/></RULE-SECTION>
          <RULE-SCHEMA>
            <BODY-SCHEMA><RULE-ELEMENT name="product" select="@product"/></BODY-SCHEMA>
            <HEAD-SCHEMA><RULE-ELEMENT name="product" select="@product"/></HEAD-SCHEMA>
          </RULE-SCHEMA>
          <TOP count="2" by="CONFIDENCE"/>
          <OUTPUT Name="offers"/>
        </RECOMMEND>
      </XDM-STATEMENT>
    </XDM-TRANSITION>
    """,
    _why,
)

"""RECOMMEND, which offers each group the best heads of the rules whose body it has."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from xdmsql.compile.association import recommendations as steps
from xdmsql.errors import InputError, listed
from xdmsql.language.grammar import SOURCE, Attribute, Element, output
from xdmsql.language.statement import Clause
from xdmsql.language.values import COUNT
from xdmsql.operators.association.grammar import GROUP_CLAUSES
from xdmsql.operators.association.kinds import recommendations
from xdmsql.operators.association.measured_results import note_groups
from xdmsql.operators.association.mine_rule import MINE_RULE
from xdmsql.operators.association.options import Recommend
from xdmsql.operators.association.rule_sets import GIVEN_SCHEMA, RULE_SECTION, RuleSet, counter_for, read_rules
from xdmsql.operators.measures import MEASURE_NAME
from xdmsql.operators.protocol import Context, Operator, Reasons
from xdmsql.operators.units.grammar import UNIT_NAME
from xdmsql.operators.units.unit_names import named_groups
from xdmsql.schema.layout import Layout

_SHOWN = ("partition", "head", "head_labels", "body", "body_labels", "support", "confidence", "lift")


def recommend(statement: Clause, context: Context) -> dict[str, Layout]:
    runner, top = context.runner, _top(statement)
    rules = read_rules(statement.one("RULE-SECTION"), context)
    by, most = _measure(rules, top), top.get("count", Recommend.top)
    data = named_groups(statement.one("DATA-SECTION"), context, writing=statement)
    counter = counter_for(rules.members, rules.names, data, statement, context)
    note_groups(context, counter.baskets)
    numbering, questions = rules.questions(counter, any_of_head=True)
    ranked = runner.run(steps.ranked_questions(questions.rows, rules.rows, by))
    questions = counter.questions(ranked, questions.shapes, by_part=questions.by_part)
    step = steps.offers(counter.incidence(numbering.items, weighed=False), questions, most)
    offers = runner.run(step.with_work(counter.work(questions)))
    shown = [rules.columns[name] for name in dict.fromkeys([*_SHOWN, by]) if name in rules.columns]
    rows = runner.store(steps.recommendation_result(offers, counter.groups, rules.rows, most, [c.name for c in shown]))
    if not rows.rows:
        context.note("Warning: the result is empty, because no group has a rule's body without its head.")
    return {statement.one("OUTPUT")["Name"]: recommendations(shown).layout(rows, rules.names)}


def _top(statement: Clause) -> Clause:
    return statement.find("TOP") or Clause("TOP", {}, (), statement.place)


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
    """List every rule that offers this head to this group."""
    rules = read_rules(statement.one("RULE-SECTION"), context)
    by = _measure(rules, _top(statement))
    rules = replace(rules, rows=context.runner.run(steps.with_same_head(rules.rows, row["rule_id"])))
    data = named_groups(statement.one("DATA-SECTION"), context, explaining=statement)
    counter = counter_for(rules.members, rules.names, data, statement, context)
    numbering, questions = rules.questions(counter, any_of_head=True)
    ranked = context.runner.run(steps.ranked_questions(questions.rows, rules.rows, by))
    incidence, questions = counter.incidence(numbering.items, weighed=False), replace(questions, rows=ranked)
    shown = list(dict.fromkeys(["body", "head", "confidence", by]))
    step = steps.offering_rules(incidence, questions, counter.groups, row["unit"], rules.rows, shown)
    return Reasons(["rule_id", *shown], step)


RECOMMEND = Operator(
    Element(
        "RECOMMEND",
        "Offers each group the best heads of the rules whose body it has, leaving out what it has already.",
        children=(
            Element("DATA-SECTION", "The data, and its groups.", children=(SOURCE, *GROUP_CLAUSES)),
            RULE_SECTION,
            GIVEN_SCHEMA,
            UNIT_NAME,
            Element(
                "TOP",
                f"How many heads a group gets ({Recommend.top}), and the measure that ranks them ({Recommend.by}).",
                (Attribute("count", COUNT), Attribute("by", MEASURE_NAME)),
                optional=True,
            ),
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

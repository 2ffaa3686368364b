"""RECOMMEND."""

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
from xdmsql.operators.association.rule_sets import GIVEN_SCHEMA, RULE_SECTION, RuleSet, data_for, read_rules
from xdmsql.operators.measures import MEASURE_NAME
from xdmsql.operators.protocol import Context, Operator, Reasons
from xdmsql.operators.units.grammar import UNIT_NAME
from xdmsql.operators.units.unit_names import named_groups
from xdmsql.schema.layout import Layout

DEFAULT_HEADS = 3
_SHOWN = ("partition", "head", "head_labels", "body", "body_labels", "support", "confidence", "lift")


def recommend(statement: Clause, context: Context) -> dict[str, Layout]:
    runner, top = context.runner, statement.find("TOP")
    rules = read_rules(statement.one("RULE-SECTION"), context)
    by, most = _measure(rules, top), top.get("count", DEFAULT_HEADS) if top else DEFAULT_HEADS
    data = named_groups(statement.one("DATA-SECTION"), context, writing=statement)
    asker = data_for(rules.members, rules.names, data, statement.one("RULE-SCHEMA"), context)
    note_groups(context, asker.baskets)
    numbering, questions = rules.questions(asker, any_of_head=True)
    ranked = runner.run(steps.ranked_questions(questions.rows, rules.rows, by), share=True)
    questions = asker.questions(ranked, questions.shapes, by_part=questions.by_part)
    step = steps.offers(asker.incidence(numbering.items, weighed=False), questions, most)
    offers = runner.run(step, split=asker.worth_splitting(ranked.rows))
    shown = [rules.columns[name] for name in dict.fromkeys([*_SHOWN, by]) if name in rules.columns]
    rows = runner.store(steps.recommendation_result(offers, asker.groups, rules.rows, most, [c.name for c in shown]))
    if not rows.rows:
        context.note("Warning: the result is empty, because no group has a rule's body without its head.")
    return {statement.one("OUTPUT")["Name"]: recommendations(shown).layout(rows, rules.names)}


def _measure(rules: RuleSet, top: Clause | None) -> str:
    if rules.is_boolean:
        raise InputError(f"The heads of '{rules.name}' are formulas, and not items to offer. Use a RULE-SET.")
    by: str = top.get("by", "confidence") if top else "confidence"
    if top and by not in rules.columns:
        held = [name for name, column in rules.columns.items() if column.type == "double precision"]
        raise InputError(
            f"'{rules.name}' has no {by}, only {listed(held)}. Add it with: evaluate --measure {by}", top.place
        )
    return by


def _why(statement: Clause, context: Context, row: Mapping[str, Any]) -> Reasons:
    """Every rule that offers this head to this group."""
    rules = read_rules(statement.one("RULE-SECTION"), context)
    by = _measure(rules, statement.find("TOP"))
    rules = replace(rules, rows=context.runner.run(steps.with_same_head(rules.rows, row["rule_id"]), share=True))
    data = named_groups(statement.one("DATA-SECTION"), context, explaining=statement)
    asker = data_for(rules.members, rules.names, data, statement.one("RULE-SCHEMA"), context)
    numbering, questions = rules.questions(asker, any_of_head=True)
    ranked = context.runner.run(steps.ranked_questions(questions.rows, rules.rows, by))
    incidence, shown = (
        asker.incidence(numbering.items, weighed=False),
        list(dict.fromkeys(["body", "head", "confidence", by])),
    )
    step = steps.offering_rules(
        incidence, replace(questions, rows=ranked), asker.groups, row["unit"], rules.rows, shown
    )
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
                f"How many heads a group gets ({DEFAULT_HEADS}), and the measure that ranks them (confidence).",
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

"""EVALUATE-RULE, which measures given rules on any data, or lists for whom each holds (Meo and Psaila's XDM)."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from xdmsql.compile.association import evaluation_features as feature_steps
from xdmsql.compile.association import rule_questions as steps
from xdmsql.compile.association.formula_bits import Questions
from xdmsql.errors import InputError, LimitError
from xdmsql.language.grammar import SOURCE, Attribute, Element, output
from xdmsql.language.statement import Clause
from xdmsql.language.values import TEXT, XPATH
from xdmsql.operators.association.formula_counting import FormulaCounter, Numbering
from xdmsql.operators.association.grammar import GROUP_CLAUSES
from xdmsql.operators.association.kinds import PARTITION_COLUMN, with_features
from xdmsql.operators.association.measured_results import measured, meeting, note_groups, optional_measures
from xdmsql.operators.association.mine_rule import MINE_RULE
from xdmsql.operators.association.rule_sets import (
    GIVEN_SCHEMA,
    RULE_SECTION,
    RuleSet,
    counter_for,
    groups_behind_rule,
    read_rules,
)
from xdmsql.operators.measures import rule_choice
from xdmsql.operators.protocol import Context, Operator, Reasons
from xdmsql.schema.layout import Layout, TabularLayout, row_count
from xdmsql.steps import identifier

WITH_DATA = "DATA-WITH-RULES"


def evaluate_rules(statement: Clause, context: Context) -> dict[str, Layout]:
    section, target = statement.one("DATA-SECTION"), statement.one("OUTPUT")
    feature, measures = section.find("EVALUATION-FEATURE"), statement.find("MEASURES")
    if target.get("Type", WITH_DATA if feature else None) == WITH_DATA and not feature:
        raise InputError(
            f"{WITH_DATA} needs an EVALUATION-FEATURE. To measure the rules, leave out Type.", target.place
        )
    if feature and (measures or target.get("Type", WITH_DATA) != WITH_DATA):
        raise InputError(f"With an EVALUATION-FEATURE the result is {WITH_DATA}, which has no measures.", feature.place)
    rules = read_rules(statement.one("RULE-SECTION"), context)
    counter = counter_for(rules.members, rules.names, section, statement, context)
    note_groups(context, counter.baskets)
    layout = (
        _features(rules, counter, feature, context) if feature else measure_rules(rules, counter, measures, context)
    )
    if not row_count(layout):
        lacking = "rules that pass" if measures else "rules"
        context.note(f"Warning: the result is empty, because '{rules.name}' has no {lacking}.")
    return {target["Name"]: layout}


def measure_rules(rules: RuleSet, counter: FormulaCounter, measures: Clause | None, context: Context) -> TabularLayout:
    """Measure rules on baskets. They keep their ids, unless a PARTITION that they lack makes several of each."""
    numbering, questions = _questions(rules, counter, context)
    counted = counter.counted(counter.incidence(numbering.items, weighed=True), questions)
    in_each_part = counter.baskets.partitioned and not rules.is_partitioned
    if in_each_part and questions.rows.rows * len(counter.baskets.partitions) > context.limit:
        raise LimitError(f"Each rule in each partition would pass the limit of {context.limit:,} rules. Raise --limit.")
    rows = steps.with_counts(
        rules.rows, [c.name for c in rules.shown], counted, counter.parts, in_each_part=in_each_part
    )
    columns = [PARTITION_COLUMN, *rules.shown] if in_each_part else rules.shown
    shown = [(column, identifier(column.name)) for column in columns]
    choice = rule_choice(measures)
    rows = meeting(rows, measures, choice, counter.baskets)
    layout = measured(context, counter.baskets, rules.kind, rows, choice, shown, keeps_ids=not in_each_part)
    return replace(layout, element_names=tuple(rules.names) or layout.element_names)


def _features(rules: RuleSet, counter: FormulaCounter, feature: Clause, context: Context) -> TabularLayout:
    runner, name = context.runner, feature["name"].strip()
    names = list(rules.names or counter.baskets.element_names)
    if not name or "=" in name or name in names:
        raise InputError(
            f'EVALUATION-FEATURE needs a name without =, that no rule element has: not "{name}".', feature.place
        )
    numbering, questions = _questions(rules, counter, context)
    features = runner.run(feature_steps.numbered_features(counter.groups))
    too_many = LimitError(
        f"The rules hold for more than the limit of {context.limit:,} pairs of rule and {name}. "
        "Take fewer rules (RULES, or --rule), or raise the limit with --limit."
    )
    incidence = counter.incidence(numbering.items, weighed=False)
    step = feature_steps.holding_features(incidence, questions, counter.groups, features, context.limit)
    holding = runner.run(step.refusing_with(too_many).with_work(counter.work(questions)))
    if runner.fetch(feature_steps.pair_count(holding))[0][0] > context.limit:
        raise too_many
    if questions.rows.rows and not holding.rows:
        context.note(f"Warning: no rule holds for any {name}.")
    # Beside the feature's, even a single element name is one of several, which are stored with their members.
    shown = {column.name: identifier(column.name) for column in rules.shown}
    if len(names) == 1 and not rules.is_boolean:
        shown |= {side: steps.with_prefix(side, f"{names[0]}=") for side in steps.SIDES}
    rows = runner.store(feature_steps.feature_result(rules.rows, shown, holding, features, name))
    return with_features(rules.kind, rules.shown).layout(rows, [*names, name])


def _questions(rules: RuleSet, counter: FormulaCounter, context: Context) -> tuple[Numbering, Questions]:
    numbering, questions = rules.questions(counter)
    if rules.members and not numbering.items:
        context.note(f"Warning: the data has none of the items of '{rules.name}', such as {rules.members[0]}.")
    return numbering, questions


def _why(statement: Clause, context: Context, row: Mapping[str, Any]) -> Reasons:
    rules = read_rules(statement.one("RULE-SECTION"), context)
    return groups_behind_rule(statement, context, row, rules.names, rules.members)


_FEATURE = Element(
    "EVALUATION-FEATURE",
    "Lists the values for which each rule holds. The units of each value are grouped apart.",
    (Attribute("name", TEXT, required=True), Attribute("select", XPATH, required=True)),
    optional=True,
    aliases=("EVALUATION-ELEMENT",),
)

EVALUATE_RULE = Operator(
    Element(
        "EVALUATE-RULE",
        "Measures rules on any data, or lists for whom each holds.",
        children=(
            Element("DATA-SECTION", "The data, and its groups.", children=(SOURCE, _FEATURE, *GROUP_CLAUSES)),
            RULE_SECTION,
            GIVEN_SCHEMA,
            optional_measures(),
            output(WITH_DATA, "RULE-SET", "BOOLEAN-RULE-SET"),
        ),
    ),
    evaluate_rules,
    f"""
    <XDM-TRANSITION>
      <XDM-STATEMENT>{MINE_RULE.example}</XDM-STATEMENT>
      <XDM-STATEMENT>
        <EVALUATE-RULE>
          <DATA-SECTION>
            <SOURCE item="purchases"/>
            <GROUPING select="ROW" common-value="@day"/>
          </DATA-SECTION>
          <RULE-SECTION><SOURCE item="rules"/></RULE-SECTION>
          <RULE-SCHEMA>
            <BODY-SCHEMA><RULE-ELEMENT name="product" select="@product"/></BODY-SCHEMA>
            <HEAD-SCHEMA><RULE-ELEMENT name="product" select="@product"/></HEAD-SCHEMA>
          </RULE-SCHEMA>
          <OUTPUT Type="RULE-SET" Name="rules by day"/>
        </EVALUATE-RULE>
      </XDM-STATEMENT>
    </XDM-TRANSITION>
    """,
    _why,
)

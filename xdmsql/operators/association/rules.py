"""MINE-RULE."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import count
from typing import Any

from xdmsql.compile import rules as steps
from xdmsql.compile.itemsets import numbered_itemsets
from xdmsql.compile.rules import RuleForm
from xdmsql.errors import LimitError
from xdmsql.language.grammar import SOURCE, Element, output
from xdmsql.language.statement import Clause
from xdmsql.operators.association.baskets import GROUPING, SCHEMA_CONTENT, cardinality, find_frequent, groups_holding
from xdmsql.operators.measures import RULE_MEASURES, thresholds
from xdmsql.operators.protocol import Context, Operator, Reasons
from xdmsql.postgres.runner import Runner
from xdmsql.results.association import RULE_SET
from xdmsql.schema.layout import Layout
from xdmsql.steps import Relation, Sql

_SPLIT_ITEMSETS = 2000  # below this, a second connection costs more than it gains


def mine_rules(statement: Clause, context: Context) -> dict[str, Layout]:
    schemas = [statement.one("RULE-SCHEMA").one(side) for side in ("BODY-SCHEMA", "HEAD-SCHEMA")]
    body, head = cardinality(schemas[0], default_most=None), cardinality(schemas[1], default_most=1)
    frequent = find_frequent(statement, context, schemas, body.most and head.most and body.most + head.most)
    form = RuleForm(
        body,
        head,
        first_for_head=sum(not channel.schemas[1] for channel in frequent.item_channels),
        first_not_for_body=next((n for n, one in enumerate(frequent.item_channels) if not one.schemas[0]), None),
        labels_repeat=len(frequent.element_names) < len(frequent.channels),
        thresholds=thresholds(statement.one("MEASURES")),
        max_rules=context.limit,
    )
    too_many = LimitError(
        f"The search for rules would pass its limit of {context.limit:,} rules. Raise the support or the confidence, "
        "cap the sizes (CARD, --max-body and --max-head), or raise the limit with --limit."
    )
    takes_any_item = all(all(channel.schemas) for channel in frequent.channels)
    takes_any_rule = body == steps.Cardinality(1, None) and head.least == 1 and form.thresholds.keys() <= {"confidence"}
    if takes_any_item and takes_any_rule and frequent.found.certain_rules(head.most) > context.limit:
        raise too_many
    runner, split = context.runner, frequent.found.itemsets >= _SPLIT_ITEMSETS
    itemsets = runner.run(numbered_itemsets(frequent.itemsets), share=split)
    levels = _grow_heads(runner, itemsets, form, too_many)
    accepting = steps.accepted_rules(levels, itemsets, frequent.groups, form)
    accepted = runner.run(accepting.refusing_with(too_many), split=split)
    if accepted.rows > context.limit:
        raise too_many
    rules = runner.store(steps.rule_result(accepted, itemsets, frequent.groups, len(levels)))
    if itemsets.rows and not rules.rows:
        context.note(_why_empty(context, itemsets, form))
    return {statement.one("OUTPUT")["Name"]: RULE_SET.layout(rules, frequent.element_names)}


def _grow_heads(runner: Runner, itemsets: Relation, form: RuleForm, too_many: LimitError) -> list[Sql]:
    """The confident rules, by the size of their head."""
    levels: list[Sql] = []
    for size in count(1):
        grown = steps.grown_heads(levels[-1] if levels else steps.headless(itemsets), itemsets, form)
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


def _why_empty(context: Context, itemsets: Relation, form: RuleForm) -> str:
    ((confidence, single),) = context.runner.fetch(steps.best_confidence(itemsets, replace(form, thresholds={})))
    if confidence is None:
        return (
            "Warning: the result is empty, because no frequent itemset is large enough for a rule. "
            f"The highest support of one item is a count of {single:,}. Lower the support, or check the grouping."
        )
    return (
        f"Warning: no rule meets the thresholds and sizes. At this support the highest confidence is {confidence:.4g}."
    )


def _why(statement: Clause, context: Context, row: Mapping[str, Any]) -> Reasons:
    sides = {"BODY-SCHEMA": row["body"], "HEAD-SCHEMA": row["head"]}
    return Reasons(["group"], groups_holding(statement, context, sides))


MINE_RULE = Operator(
    Element(
        "MINE-RULE",
        "Finds association rules: groups that have the body tend to have the head.",
        children=(
            SOURCE,
            GROUPING,
            Element(
                "RULE-SCHEMA",
                "What a rule is made of. No item stands on both sides.",
                children=(
                    Element("BODY-SCHEMA", "The body; 1..N items by default.", children=SCHEMA_CONTENT),
                    Element("HEAD-SCHEMA", "The head; one item by default.", children=SCHEMA_CONTENT),
                ),
            ),
            RULE_MEASURES,
            output("RULE-SET"),
        ),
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
    _why,
)

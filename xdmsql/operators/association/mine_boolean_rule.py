"""MINE-BOOLEAN-RULE."""

import math
import re
from collections.abc import Mapping
from fractions import Fraction
from typing import Any

from xdmsql.compile.association import boolean_rules as steps
from xdmsql.compile.association.basket_tables import Baskets
from xdmsql.compile.association.formulas import AND, NOT, OR, Formula, operands, written, written_label
from xdmsql.compile.association.rule_shapes import is_roundabout, sides
from xdmsql.errors import InputError, counted, did_you_mean
from xdmsql.language.grammar import SOURCE, Attribute, Element, output
from xdmsql.language.statement import Clause
from xdmsql.language.values import COUNT, SHARE, YES_OR_NO, ValueType
from xdmsql.operators.association.basket_reading import min_weights, read_baskets
from xdmsql.operators.association.boolean_search import Search, find_rules
from xdmsql.operators.association.formula_counting import Asker
from xdmsql.operators.association.grammar import CONDITION, GROUP_CLAUSES, RULE_SCHEMA, cardinality
from xdmsql.operators.association.kinds import BOOLEAN_RULE_SET, PARTITION_COLUMN
from xdmsql.operators.association.measured_results import measured, note_groups
from xdmsql.operators.association.omissions import withholding
from xdmsql.operators.association.rule_sets import groups_behind
from xdmsql.operators.measures import rule_choice, rule_measures
from xdmsql.operators.protocol import Context, Operator, Reasons
from xdmsql.schema.layout import Column, Layout, row_count
from xdmsql.steps import identifier

CONNECTIVES = (AND, OR, NOT)
DEFAULT_LITERALS, MAX_LITERALS = 3, 5
DEFAULT_GAIN = Fraction(1, 4)
DEFAULT_PARTNERS = 10
_FLOOR_SHARE = Fraction(1, 100)
_SIDES = ("body", "head")


def mine_boolean_rules(statement: Clause, context: Context) -> dict[str, Layout]:
    settings = statement.find("CONNECTIVES") or Clause("CONNECTIVES", {}, (), statement.place)
    measures, prunes = statement.one("MEASURES"), settings.get("prune", "YES") == "YES"
    if not prunes and (idle := sorted(settings.values.keys() & {"gain", "partners"})):
        raise InputError(f"{idle[0]} says which rules are kept, so it does not go with keeping all.", settings.place)
    _refuse_levels(statement.find("TAXONOMY"))
    shapes, choice = _shapes(settings, _schemas(statement), prunes), rule_choice(measures)
    baskets = read_baskets(statement, context, _schemas(statement))
    note_groups(context, baskets)
    least = min_weights(baskets, measures.one("SUPPORT"), statement.find("PARTITION"))
    floors = [
        max(1, min(math.ceil(Fraction(weight, 2)), math.ceil(one.weight * _FLOOR_SHARE))) if prunes else 0
        for weight, one in zip(least, baskets.partitions, strict=True)
    ]
    gain = settings.get("gain", DEFAULT_GAIN) if prunes else None
    partners = settings.get("partners", DEFAULT_PARTNERS)
    withholds = withholding(baskets.channels, statement)
    search = Search(shapes, _schemas(statement), least, floors, choice.thresholds, gain, partners, withholds)
    found = find_rules(Asker(context.runner, baskets), search, context)
    templates = [written(shape, lambda _: "%s") for shape in found.shapes]
    texts = {"": [one.text for one in found.items]} | (
        {"_labels": [one.label for one in found.items]} if baskets.labelled else {}
    )
    shown = [(PARTITION_COLUMN, identifier("partition"))] * baskets.partitioned + [
        (Column(side + suffix, "text"), steps.side_text(side, templates, list(map(written_label, words))))
        for suffix, words in texts.items()
        for side in _SIDES
    ]
    layout = measured(context, baskets, BOOLEAN_RULE_SET, steps.in_order(found.rules), choice, shown, keeps_ids=False)
    if not row_count(layout):
        context.note(_why_empty(baskets, least, found.weaker))
    elif found.weaker:
        context.note(f"Dropped {counted(found.weaker, 'rule')} that a simpler or better one makes redundant.")
    return {statement.one("OUTPUT")["Name"]: layout}


def _schemas(statement: Clause) -> list[Clause]:
    return [statement.one("RULE-SCHEMA").one(f"{side.upper()}-SCHEMA") for side in _SIDES]


def _shapes(settings: Clause, schemas: list[Clause], prunes: bool) -> list[tuple[Formula, Formula]]:
    allowed, most = settings.get("allow", CONNECTIVES), settings.get("max-literals", DEFAULT_LITERALS)
    if not 2 <= most <= MAX_LITERALS:
        raise InputError(f"max-literals counts both sides of a rule, and is from 2 to {MAX_LITERALS}.", settings.place)
    body, head = (cardinality(schema, default_most=None) for schema in schemas)
    shapes = [
        (one, other)
        for body_size in range(body.least, min(body.most or most, most) + 1)
        for head_size in range(head.least, min(head.most or most, most - body_size) + 1)
        for one in sides(body_size, allowed)
        for other in sides(head_size, allowed)
        if schemas[1].find("CARD") or len(operands(other, OR)) == head_size
    ]
    if not shapes:
        raise InputError(f"No rule has the sizes of CARD with {' '.join(allowed)} and {most} literals.", settings.place)
    return [shape for shape in shapes if not prunes or not is_roundabout(*shape)]


def _refuse_levels(taxonomy: Clause | None) -> None:
    if not taxonomy:
        return
    has_supports = any(level.values.keys() & {"threshold", "count"} for level in taxonomy.all("LEVEL"))
    if has_supports or taxonomy.get("cross-level") == "NO":
        raise InputError("Boolean rules mix all levels of a taxonomy, at one support. Use MINE-RULE.", taxonomy.place)


def _why_empty(baskets: Baskets, least: list[int], weaker: int) -> str:
    if weaker:
        return f"Warning: the result is empty. {counted(weaker, 'rule')} added too little. Lower the gain."
    count = f" with a count of {baskets.written(min(least))}" if least else ""
    return f"Warning: the result is empty, because no rule{count} meets the thresholds. Lower them, or the gain."


def _connectives(text: str) -> tuple[str, ...]:
    words = re.findall(r"[^\s,]+", text.upper())
    for word in words or [""]:
        if word not in CONNECTIVES:
            raise InputError(f"is not a list of AND, OR and NOT.{did_you_mean(word, CONNECTIVES)}")
    return tuple(words)


def _why(statement: Clause, context: Context, row: Mapping[str, Any]) -> Reasons:
    return groups_behind(row, (), statement, statement.one("RULE-SCHEMA"), context)


MINE_BOOLEAN_RULE = Operator(
    Element(
        "MINE-BOOLEAN-RULE",
        "Finds rules whose sides join items with AND, OR and NOT.",
        children=(
            SOURCE,
            *GROUP_CLAUSES,
            Element(
                "RULE-SCHEMA",
                "What a rule is made of. CARD counts literals; without it, a head is one literal or an OR of them.",
                children=tuple(child for child in RULE_SCHEMA.children if child is not CONDITION),
            ),
            Element(
                "CONNECTIVES",
                f"Which to use (all), in how many literals ({DEFAULT_LITERALS}), and the share of a simpler rule's "
                f"errors that a NOT or OR must remove ({float(DEFAULT_GAIN)}). Longer rules are made from "
                f'each literal\'s best partners ({DEFAULT_PARTNERS}). prune="NO" keeps every rule.',
                (
                    Attribute("allow", ValueType("connectives", _connectives)),
                    Attribute("max-literals", COUNT),
                    Attribute("gain", SHARE),
                    Attribute("partners", COUNT),
                    Attribute("prune", YES_OR_NO),
                ),
                optional=True,
            ),
            rule_measures(without=["NON-REDUNDANT"]),
            output("BOOLEAN-RULE-SET", "RULE-SET"),
        ),
    ),
    mine_boolean_rules,
    """
    <MINE-BOOLEAN-RULE>
      <SOURCE item="purchases"/>
      <GROUPING select="ROW" common-value="@receipt"/>
      <RULE-SCHEMA>
        <BODY-SCHEMA><RULE-ELEMENT name="product" select="@product"/></BODY-SCHEMA>
        <HEAD-SCHEMA><RULE-ELEMENT name="product" select="@product"/></HEAD-SCHEMA>
      </RULE-SCHEMA>
      <CONNECTIVES allow="AND OR NOT" max-literals="3"/>
      <MEASURES><SUPPORT threshold="0.3"/><CONFIDENCE threshold="75%"/></MEASURES>
      <OUTPUT Type="BOOLEAN-RULE-SET" Name="boolean rules"/>
    </MINE-BOOLEAN-RULE>
    """,
    _why,
)

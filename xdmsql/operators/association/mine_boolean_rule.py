"""MINE-BOOLEAN-RULE, which finds rules between queries with AND, OR and NOT (Bollmann-Sdorra's framework)."""

from fractions import Fraction

from xdmsql.compile.association import boolean_rules as steps
from xdmsql.compile.association.basket_tables import Baskets
from xdmsql.compile.association.formulas import OR, Formula, operands, written, written_label
from xdmsql.compile.association.rule_questions import SIDES
from xdmsql.compile.association.rule_shapes import is_roundabout, sides
from xdmsql.compile.measures import support_count
from xdmsql.errors import InputError, counted
from xdmsql.language.grammar import SOURCE, Element, output
from xdmsql.language.statement import Clause
from xdmsql.operators.association.basket_reading import min_weights, read_baskets
from xdmsql.operators.association.boolean_search import Search, find_rules
from xdmsql.operators.association.formula_counting import FormulaCounter
from xdmsql.operators.association.grammar import (
    CONDITION,
    GROUP_CLAUSES,
    RULE_SCHEMA,
    cardinality,
    has_own_support,
    side_schemas,
)
from xdmsql.operators.association.kinds import BOOLEAN_RULE_SET, PARTITION_COLUMN
from xdmsql.operators.association.measured_results import measured, note_groups
from xdmsql.operators.association.omissions import withholding
from xdmsql.operators.association.options import CONNECTIVES, BooleanOptions
from xdmsql.operators.association.rule_sets import groups_behind_rule
from xdmsql.operators.measures import rule_choice, rule_measures
from xdmsql.operators.protocol import Context, Operator
from xdmsql.schema.layout import Column, Layout, row_count
from xdmsql.steps import identifier

MAX_LITERALS = 5
_FLOOR_SHARE = Fraction(1, 100)  # a NOT or an OR is more than noise at this support, or at half of the rules'


def mine_boolean_rules(statement: Clause, context: Context) -> dict[str, Layout]:
    settings = statement.find("CONNECTIVES") or Clause("CONNECTIVES", {}, (), statement.place)
    measures, prunes = statement.one("MEASURES"), settings.get("prune", "YES") == "YES"
    if not prunes and (idle := sorted(settings.values.keys() & {"gain", "partners"})):
        raise InputError(f"{idle[0]} says which rules are kept, so it does not go with keeping all.", settings.place)
    _refuse_levels(statement.find("TAXONOMY"))
    shapes, choice = _shapes(settings, side_schemas(statement), prunes), rule_choice(measures)
    baskets = read_baskets(statement, context, side_schemas(statement))
    note_groups(context, baskets)
    least = min_weights(baskets, measures.one("SUPPORT"), statement.find("PARTITION"))
    floors = [
        min((weight + 1) // 2, support_count(_FLOOR_SHARE, one.weight)) if prunes else 0
        for weight, one in zip(least, baskets.partitions, strict=True)
    ]
    gain = settings.get("gain", Fraction(str(BooleanOptions.gain))) if prunes else None
    partners = settings.get("partners", BooleanOptions.partners)
    withholds = withholding(baskets.channels, statement)
    search = Search(shapes, side_schemas(statement), least, floors, choice.thresholds, gain, partners, withholds)
    found = find_rules(FormulaCounter(context.runner, baskets), search, context)
    templates = [written(shape, lambda _: "%s") for shape in found.shapes]
    texts = {"": [one.text for one in found.items]}
    if baskets.labelled:
        texts["_labels"] = [one.label for one in found.items]
    shown = [(PARTITION_COLUMN, identifier("partition"))] if baskets.partitioned else []
    shown += [
        (Column(side + suffix, "text"), steps.side_text(side, templates, list(map(written_label, words))))
        for suffix, words in texts.items()
        for side in SIDES
    ]
    layout = measured(context, baskets, BOOLEAN_RULE_SET, steps.in_order(found.rules), choice, shown, keeps_ids=False)
    if not row_count(layout):
        context.note(_why_empty(baskets, least, found.weaker))
    elif found.weaker:
        context.note(f"Dropped {counted(found.weaker, 'rule')} that a simpler or better one makes redundant.")
    return {statement.one("OUTPUT")["Name"]: layout}


def _shapes(settings: Clause, schemas: list[Clause], prunes: bool) -> list[tuple[Formula, Formula]]:
    allowed, most = settings.get("allow", CONNECTIVES), settings.get("max-literals", BooleanOptions.max_literals)
    if not 2 <= most <= MAX_LITERALS:
        raise InputError(f"max-literals counts both sides of a rule, and is from 2 to {MAX_LITERALS}.", settings.place)
    body, head = (cardinality(schema) for schema in schemas)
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
    if taxonomy and (any(map(has_own_support, taxonomy.all("LEVEL"))) or taxonomy.get("cross-level") == "NO"):
        raise InputError("Boolean rules mix all levels of a taxonomy, at one support. Use MINE-RULE.", taxonomy.place)


def _why_empty(baskets: Baskets, least: list[int], weaker: int) -> str:
    if weaker:
        return f"Warning: the result is empty. {counted(weaker, 'rule')} added too little. Lower the gain."
    count = f" with a count of {baskets.written(min(least))}" if least else ""
    return f"Warning: the result is empty, because no rule{count} meets the thresholds. Lower them, or the gain."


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
                f"Which to use (all), in how many literals ({BooleanOptions.max_literals}), and the share of a simpler "
                f"rule's errors that a NOT or OR must remove ({BooleanOptions.gain}). Longer rules are made from "
                f'each literal\'s best partners ({BooleanOptions.partners}). prune="NO" keeps every rule.',
                BooleanOptions.grammar_attributes("CONNECTIVES"),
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
    groups_behind_rule,
)

"""`why`: the groups behind an itemset or a rule."""

from collections.abc import Mapping
from typing import Any

from xdmsql.compile.association.grouping import holding_groups as steps
from xdmsql.compile.association.grouping.item_links import linked_groups
from xdmsql.compile.association.size_bands import variants_and_groups
from xdmsql.compile.columns import rows_of
from xdmsql.language.statement import Clause
from xdmsql.operators.association.basket_reading import read_baskets
from xdmsql.operators.association.paired_rules import Pairings
from xdmsql.operators.association.plain_baskets import groups_holding, is_plain
from xdmsql.operators.protocol import Context, Reasons
from xdmsql.operators.units.unit_names import named_groups
from xdmsql.schema.layout import TabularLayout

_COLUMNS = {"ITEMSET-SCHEMA": "items", "BODY-SCHEMA": "body", "HEAD-SCHEMA": "head"}


def groups_behind(statement: Clause, context: Context, row: Mapping[str, Any]) -> Reasons:
    """List the groups that have a row's items. A finding's variants come before them."""
    groups = _groups(statement, context, row)
    if "variants" not in row:
        return groups
    assert isinstance(context.explained, TabularLayout)
    variants = context.explained.tables[1]
    sides = [f"{side}_labels" if f"{side}_labels" in row else side for side in ("body", "head")]
    return Reasons(["reason", "value"], variants_and_groups(rows_of(variants), sides, row["id"], groups.step))


def _groups(statement: Clause, context: Context, row: Mapping[str, Any]) -> Reasons:
    statement = named_groups(statement, context)
    schemas = [clause for clause in statement.walk() if clause.name in _COLUMNS]
    sides = [row[_COLUMNS[schema.name]] for schema in schemas]
    if is_plain(statement):
        return Reasons(["group"], groups_holding(statement, context, schemas, sides))
    pairings, weight = statement.find("RULE-SCHEMA") and Pairings(statement), statement.find("WEIGHT")
    # The row has only some of the bounds. Ranges merged for want of the others would change sizes and equal groups.
    ranges = [] if weight and weight["Type"] in ("SIZE", "DISTINCT") else [text for side in sides for text in side]
    baskets = read_baskets(
        statement, context, schemas, ranges_of=ranges, details=pairings.details if pairings else None
    )
    items = [
        [item for (item,) in context.runner.fetch(steps.items_with_texts(baskets, texts, side))]
        for side, texts in enumerate(sides)
    ]
    all_occur = list(map(len, items)) == list(map(len, sides))
    among = linked_groups(baskets, pairings.pairing, *items) if pairings else None
    wanted = [item for side in items for item in side] if all_occur else []
    step = steps.holders(baskets, wanted, row.get("partition"), among)
    return Reasons(["group", "weight"] if baskets.weighted else ["group"], step)

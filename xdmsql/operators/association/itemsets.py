"""MINE-ITEMSETS."""

from collections.abc import Mapping
from typing import Any

from xdmsql.compile.itemsets import itemset_result
from xdmsql.language.grammar import SOURCE, Element, output
from xdmsql.language.statement import Clause
from xdmsql.operators.association.baskets import GROUPING, SCHEMA_CONTENT, cardinality, find_frequent, groups_holding
from xdmsql.operators.measures import SUPPORT
from xdmsql.operators.protocol import Context, Operator, Reasons
from xdmsql.results.association import ITEMSETS
from xdmsql.schema.layout import Layout


def mine_itemsets(statement: Clause, context: Context) -> dict[str, Layout]:
    schema = statement.one("ITEMSET-SCHEMA")
    size = cardinality(schema, default_most=None)
    frequent = find_frequent(statement, context, [schema], size.most)
    rows = context.runner.store(itemset_result(frequent.itemsets, frequent.groups, size.least))
    if frequent.found.itemsets and not rows.rows:
        context.note(f"Warning: the result is empty, because no frequent itemset has {size.least} items.")
    return {statement.one("OUTPUT")["Name"]: ITEMSETS.layout(rows, frequent.element_names)}


def _why(statement: Clause, context: Context, row: Mapping[str, Any]) -> Reasons:
    return Reasons(["group"], groups_holding(statement, context, {"ITEMSET-SCHEMA": row["items"]}))


MINE_ITEMSETS = Operator(
    Element(
        "MINE-ITEMSETS",
        "Finds the sets of items that occur together in enough groups.",
        children=(
            SOURCE,
            GROUPING,
            Element("ITEMSET-SCHEMA", "What an itemset is made of; 1..N items by default.", children=SCHEMA_CONTENT),
            Element("MEASURES", "Thresholds, which are inclusive and exact.", children=(SUPPORT,)),
            output("ITEMSETS"),
        ),
    ),
    mine_itemsets,
    """
    <MINE-ITEMSETS>
      <SOURCE item="purchases"/>
      <GROUPING select="ROW" common-value="@receipt"/>
      <ITEMSET-SCHEMA><RULE-ELEMENT name="product" select="@product"/></ITEMSET-SCHEMA>
      <MEASURES><SUPPORT count="3"/></MEASURES>
      <OUTPUT Type="ITEMSETS" Name="sets"/>
    </MINE-ITEMSETS>
    """,
    _why,
)

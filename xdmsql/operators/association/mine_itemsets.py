"""MINE-ITEMSETS, which finds frequent, closed or maximal itemsets."""

from xdmsql.compile.association import itemset_results as steps
from xdmsql.language.grammar import SOURCE, Element, output
from xdmsql.language.statement import Clause
from xdmsql.operators.association.grammar import GROUP_CLAUSES, SCHEMA_CONTENT, cardinality
from xdmsql.operators.association.itemset_search import find_frequent, rank_items
from xdmsql.operators.association.kinds import ITEMSETS, counted_on
from xdmsql.operators.association.stricter_runs import itemset_demands
from xdmsql.operators.association.supporting_groups import groups_behind
from xdmsql.operators.measures import ITEMSET_MEASURES
from xdmsql.operators.protocol import Context, Operator
from xdmsql.schema.layout import Layout

_FAMILIES = {"ITEMSETS": "FREQUENT", "CLOSED-ITEMSETS": "CLOSED", "MAXIMAL-ITEMSETS": "MAXIMAL"}


def mine_itemsets(statement: Clause, context: Context) -> dict[str, Layout]:
    schema, new_item = statement.one("ITEMSET-SCHEMA"), statement.one("OUTPUT")
    size, family = cardinality(schema), _FAMILIES[new_item.get("Type", "ITEMSETS")]
    ranked = rank_items(statement, context, [schema])
    frequent, how_many = find_frequent(context, ranked, size.most, family)
    fitting = steps.such_that(frequent, steps.within(ranked.members, 0, size.least, size.most))
    itemsets = steps.described(fitting, ranked.members, labelled=ranked.labelled)
    top = statement.one("MEASURES").find("TOP")
    rows = context.runner.store(
        steps.itemset_result(itemsets, ranked.totals, top["count"] if top else None, labelled=ranked.labelled)
    )
    if how_many and not rows.rows:
        lacking = f"{size.least} items" if size.least > 1 else "a size that fits"
        if schema.all("REQUIRE"):
            lacking += " and the required items"
        context.note(f"Warning: the result is empty, because no {family.lower()} itemset has {lacking}.")
    kind = counted_on(ITEMSETS, ranked.totals, labelled=ranked.labelled)
    return {new_item["Name"]: kind.layout(rows, ranked.element_names)}


MINE_ITEMSETS = Operator(
    Element(
        "MINE-ITEMSETS",
        "Finds the sets of items that occur together in enough groups.",
        children=(
            SOURCE,
            *GROUP_CLAUSES,
            Element("ITEMSET-SCHEMA", "What an itemset is made of; 1..N items by default.", children=SCHEMA_CONTENT),
            ITEMSET_MEASURES,
            output(*_FAMILIES),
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
    groups_behind,
    demands=itemset_demands,
)

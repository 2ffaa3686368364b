"""COUNT-VALUES: how often each value of a path occurs."""

from xdmsql.compile.selection import Selection, Values
from xdmsql.language.grammar import SOURCE, Attribute, Element, output
from xdmsql.language.statement import Clause
from xdmsql.language.values import COUNT, XPATH
from xdmsql.operators.protocol import Context, Operator
from xdmsql.results.kind import Kind
from xdmsql.schema.layout import Column, Layout, Tag
from xdmsql.steps import Step

VALUE_COUNTS = Kind(
    name="VALUE-COUNTS",
    root="VALUE-COUNTS",
    row=Tag("VALUE", {"id": "id", "text": "value", "count": "count"}),
    columns=(Column("id", "bigint"), Column("value", "text"), Column("count", "bigint")),
)


def value_counts(values: Values, min_count: int) -> Step:
    """Ties go by value, so that ids are the same on every run."""
    return Step(
        "value_counts",
        """
        SELECT row_number() OVER (ORDER BY count(*) DESC, value) AS id, value, count(*) AS count
        FROM (SELECT {value}::text COLLATE "C" AS value FROM ({values}) selected) trimmed
        WHERE value IS NOT NULL
        GROUP BY value
        HAVING count(*) >= {min_count}
        """,
        value=values.value("value"),
        values=values.query,
        min_count=min_count,
    )


def count_values(statement: Clause, context: Context) -> dict[str, Layout]:
    wanted = statement.one("VALUES")

    def build(selection: Selection) -> Values:
        selection.descend(wanted["unit"])
        return selection.values({"value": wanted["select"]})

    with context.select(statement.one("SOURCE"), build) as values:
        rows = context.runner.store(value_counts(values, wanted.get("min-count", 1)))
    if not rows.rows:
        context.note("Warning: the result is empty, because no value occurs often enough.")
    return {statement.one("OUTPUT")["Name"]: VALUE_COUNTS.layout(rows)}


COUNT_VALUES = Operator(
    grammar=Element(
        "COUNT-VALUES",
        "Counts how often each value occurs.",
        children=(
            SOURCE,
            Element(
                "VALUES",
                "The elements, the path from each to its values, and the least count to list.",
                (
                    Attribute("unit", XPATH, required=True),
                    Attribute("select", XPATH, required=True),
                    Attribute("min-count", COUNT),
                ),
            ),
            output(),
        ),
    ),
    derive=count_values,
    example="""
    <COUNT-VALUES>
      <SOURCE item="purchases"/>
      <VALUES unit="ROW" select="@product" min-count="4"/>
      <OUTPUT Name="products"/>
    </COUNT-VALUES>
    """,
)

"""COUNT-VALUES: how often each value of a path occurs. It comes with the command `mine values` and a chart."""

from xdmsql.compile.selection import Selection, Values
from xdmsql.language.grammar import SOURCE, Attribute, Element, output
from xdmsql.language.options import FIELD, Whole, option, required
from xdmsql.language.statement import Clause, XmlElement
from xdmsql.language.values import COUNT, XPATH
from xdmsql.operators.commands import Command, SourceArgument
from xdmsql.operators.protocol import Context, Operator
from xdmsql.operators.shared_options import UnitOptions
from xdmsql.operators.shortcuts.draft import Source, add, default_name, new_statement
from xdmsql.operators.shortcuts.named_units import Units
from xdmsql.operators.shortcuts.places import placed
from xdmsql.results.drawing import plots
from xdmsql.results.drawing.markup import figure
from xdmsql.results.kind import Kind
from xdmsql.results.presentation import Presentation, Subject
from xdmsql.schema.layout import Column, Layout, Tag
from xdmsql.steps import Step

VALUE_COUNTS = Kind(
    name="VALUE-COUNTS",
    root="VALUE-COUNTS",
    row=Tag("VALUE", {"id": "id", "text": "value", "count": "count"}),
    columns=(Column("id", "bigint"), Column("value", "text"), Column("count", "bigint")),
)


class MineValues(UnitOptions, SourceArgument, Command):
    """Count how often each value of a field occurs.

    >>> db.mine_values("examples/sales.csv", field="product", min_count=2)
    """

    everyday = ("field", "min_count")

    field: str = required("The field whose values are counted.", FIELD, at="VALUES/@select")
    min_count: Whole | None = option("The least count to list.", COUNT, default=1, at="VALUES/@min-count")

    def statement(self, source: Source) -> XmlElement:
        units = Units(source, self.unit, None, [self.field])
        statement = new_statement("COUNT-VALUES", source)
        add(statement, "VALUES", unit=units.restricted(self.where))
        add(statement, "OUTPUT", Name=self.name or default_name(source, "values"))
        return placed(statement, self, units)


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
        rows = context.runner.store(value_counts(values, wanted.get("min-count", MineValues.min_count)))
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


def commonest_values(subject: Subject) -> XmlElement | None:
    """A value could be a person's, so only a report with data names it."""
    rows = subject.first(["id", "value", "count"], 12)
    bars = [plots.Bar(row["value"] if subject.with_data else f"value {row['id']}", row["count"]) for row in rows]
    return figure("Commonest values", plots.bars(bars)) if bars else None


PRESENTATION = Presentation(charts=[commonest_values])

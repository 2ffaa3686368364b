"""TEST-CLASSIFICATION, which applies a model of any kind."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from xdmsql.compile.evaluation import predictions
from xdmsql.errors import InputError, counted
from xdmsql.language.grammar import Attribute, Element, output
from xdmsql.language.statement import Clause
from xdmsql.language.values import TEXT, keyword
from xdmsql.language.xpath import AxisStep, NameTest, Path
from xdmsql.operators.evaluation.applied_model import MODEL_AND_DATA, applied, named_model
from xdmsql.operators.evaluation.score_columns import ScoreColumns, parameter_values
from xdmsql.operators.models import Data, Prediction
from xdmsql.operators.prediction_columns import prediction_columns
from xdmsql.operators.protocol import Context, Operator, Reasons
from xdmsql.operators.units.grammar import UNIT_NAME
from xdmsql.operators.units.unit_names import named_units
from xdmsql.results.kind import Kind
from xdmsql.results.models import CLASSIFIED_DATA
from xdmsql.schema.layout import Column, DocumentLayout, Layout, TabularLayout, Tag
from xdmsql.schema.names import unused, xml_name


def classify(statement: Clause, context: Context) -> dict[str, Layout]:
    use, extension = applied(statement, context, labelled=False), statement.find("EXTEND-WITH-CLASS")
    if extension and extension["Name"] != xml_name(extension["Name"]):
        raise InputError(f"XML cannot hold the name {extension['Name']!r}. Choose another.", extension.place)
    named = named_units(use.statement, context, writing=statement, tested=use.model.parameters)
    shown = ScoreColumns(statement, use.model, context)
    data = Data(named, labelled=False, carried=bool(extension), shown=shown.wanted(named) if use.is_derived else {})
    with use.model.scores(data, context.aside(notes=True)) as scores:
        columns, carried = shown.of(scores)
        rows = context.runner.store(predictions.classified(scores.query, columns, shown.constants), parallel=True)
    context.note(f"Classified {counted(rows.rows, 'unit')}." if rows.rows else "Warning: there are no units.")
    kind = _kind(use.statement, context, columns, carried, extension)
    return {statement.one("OUTPUT")["Name"]: kind.layout(rows)}


def _kind(
    statement: Clause, context: Context, columns: Sequence[Column], carried: Collection[str], extension: Clause | None
) -> Kind:
    """Shape the result so that the units keep their element's name, and each value stays an attribute or a child."""
    source = statement.one("SOURCE")
    unit = next((clause for clause in statement.children if clause.name.endswith("-UNIT")), None)
    row, root, children = _last_name(unit) or CLASSIFIED_DATA.row.name, _last_name(source), []
    layout = context.items(source)[0].layout
    if isinstance(layout, DocumentLayout):
        summary = layout.summary
        root = root or next(path.name for path in summary.paths if path.parent == 0 and path.kind == "element")
        units = frozenset(number for number, path in enumerate(summary.paths) if path.name == row)
        names = {summary.paths[path].name for path in summary.children(units)} - set(summary.attribute_names(units))
        children = [Tag(one.name, members=one.name) for one in columns if one.name in names & set(carried)]
    attributes, prediction = (
        {"id": "id", "unit": "unit"},
        next(one.name for one in columns if one.held_as == "prediction"),
    )
    if extension and extension.get("Type") == "ELEMENT":
        children.append(Tag(extension["Name"], members=prediction))
    elif extension:
        attributes[unused(extension["Name"], attributes)] = prediction
    tag = Tag(row, attributes, tuple(children))
    placed = tuple(column for column in columns if column.name in tag.columns())
    return Kind(CLASSIFIED_DATA.name, f"CLASSIFIED-{root or 'DATA'}", tag, placed).with_columns(columns)


def _last_name(clause: Clause | None) -> str | None:
    match clause and clause["select"].tree:
        case Path(_, (*_, AxisStep(_, NameTest(name)))):
            return name
    return None


def _why(statement: Clause, context: Context, row: Mapping[str, Any]) -> Reasons:
    _, _, model = named_model(statement, context)
    layout, extension = context.explained, statement.find("EXTEND-WITH-CLASS")
    assert isinstance(layout, TabularLayout)
    columns = layout.tables[0].columns
    decided = dict(zip((column.name for column in columns), row.values(), strict=True))
    own = prediction_columns(model, extension)
    values = parameter_values(decided, own, extension)
    fields = parameter_values({column.name: predictions.stored_field(column) for column in columns}, own, extension)
    outcome = decided["class" if model.classes else "value"]
    stored = predictions.stored_row(layout.tables[0], decided["id"])
    prediction = Prediction(decided["rule"], outcome, decided.get("confidence"), values, stored, fields)
    return model.why(prediction, context.runner)


TEST_CLASSIFICATION = Operator(
    Element(
        "TEST-CLASSIFICATION",
        "Applies a model: gives each unit its class, the confidence and each class's probability.",
        children=(
            *MODEL_AND_DATA,
            UNIT_NAME,
            Element(
                "EXTEND-WITH-CLASS",
                "Keeps all simple values of each unit, and in the XML adds the class to them under this name.",
                (Attribute("Name", TEXT, required=True), Attribute("Type", keyword("ATTRIBUTE", "ELEMENT"))),
                optional=True,
            ),
            output(),
        ),
    ),
    classify,
    """
    <XDM-TRANSITION>
      <XDM-STATEMENT>
        <MINE-CLASSIFICATION>
          <SOURCE item="purchases"/>
          <CLASSIFICATION-UNIT select="ROW"><CLASS-PARAM select="@product"/></CLASSIFICATION-UNIT>
          <OUTPUT Name="model"/>
        </MINE-CLASSIFICATION>
      </XDM-STATEMENT>
      <XDM-STATEMENT>
        <TEST-CLASSIFICATION>
          <SOURCE item="purchases"/>
          <CLASSIFICATION-MODEL item="model"/>
          <OUTPUT Name="classified"/>
        </TEST-CLASSIFICATION>
      </XDM-STATEMENT>
    </XDM-TRANSITION>
    """,
    _why,
)

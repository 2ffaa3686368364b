"""TEST-CLASSIFICATION."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

from xdmsql.compile import scoring
from xdmsql.errors import InputError, counted
from xdmsql.language.grammar import Attribute, Element, output
from xdmsql.language.statement import Clause
from xdmsql.language.values import TEXT, keyword
from xdmsql.language.xpath import AxisStep, NameTest, Path
from xdmsql.learn.spellings import shown_order
from xdmsql.operators.evaluation.applying import MODEL_AND_DATA, applied, named_model
from xdmsql.operators.models import Data, Model, Prediction, Scores
from xdmsql.operators.protocol import Context, Operator, Reasons
from xdmsql.results.kind import Kind
from xdmsql.results.models import CLASSIFIED_DATA
from xdmsql.schema.layout import FLOAT, Column, DocumentLayout, Layout, TabularLayout, Tag
from xdmsql.schema.names import sql_name, unused, xml_name

_APART = "_2"
# SQL's names drop signs, which would leave little to tell <=50K from >50K.
_SIGNS = {"<=": "le_", ">=": "ge_", "<": "lt_", ">": "gt_", "+": "plus", "-": "minus_"}
_SIGN = re.compile(r"[<>]=?|\+|^-")


def classify(statement: Clause, context: Context) -> dict[str, Layout]:
    use, extension = applied(statement, context, labelled=False), statement.find("EXTEND-WITH-CLASS")
    if extension and extension["Name"] != xml_name(extension["Name"]):
        raise InputError(f"XML cannot hold the name {extension['Name']!r}. Choose another.", extension.place)
    data = Data(use.statement, labelled=False, carried=bool(extension))
    with use.model.scores(data, context.aside(notes=True)) as scores:
        columns = _columns(use.model, scores, extension)
        rows = context.runner.store(scoring.classified(scores.query, columns), parallel=True)
    context.note(f"Classified {counted(rows.rows, 'unit')}." if rows.rows else "Warning: there are no units.")
    kind = _kind(use.statement, context, columns, len(scores.parameters), extension)
    return {statement.one("OUTPUT")["Name"]: kind.layout(rows)}


def _columns(model: Model, scores: Scores, extension: Clause | None) -> list[Column]:
    own = _own_columns(model, scores.unit_type, extension)
    taken = _taken(own, extension)
    renamed = (
        replace(one, name=one.name + _APART * _clashes(one.name, taken), field=one.held_as) for one in scores.parameters
    )
    return [*own, *renamed]


def _own_columns(model: Model, unit_type: str, extension: Clause | None) -> list[Column]:
    own = [Column("id", "bigint"), Column("unit", unit_type)]
    if model.classes:
        own += [Column("class", "text", "prediction"), Column("confidence", FLOAT)]
    else:
        own.append(Column("value", FLOAT, "prediction"))
    own.append(Column("rule", "integer"))
    taken = _taken(own, extension)
    numbers = {label: number for number, label in enumerate(model.classes)}
    for label in shown_order(model.classes):
        name = "p_" + _SIGN.sub(lambda sign: _SIGNS[sign[0]], label)
        folded = sql_name(name)
        taken.add(free := unused(folded, taken))
        own.append(Column(name + free.removeprefix(folded), FLOAT, f"p{numbers[label]}"))
    return own


def _taken(own: Sequence[Column], extension: Clause | None) -> set[str]:
    return {sql_name(name) for name in (*(column.name for column in own), *([extension["Name"]] if extension else ()))}


def _clashes(name: str, taken: Collection[str]) -> bool:
    """A parameter that is called id must not take that column. Then id_2 moves too, so that the step can be undone."""
    while sql_name(name) not in taken and name.endswith(_APART):
        name = name.removesuffix(_APART)
    return sql_name(name) in taken


def _kind(
    statement: Clause, context: Context, columns: Sequence[Column], carried: int, extension: Clause | None
) -> Kind:
    """The units keep their element's name, and each of their values stays an attribute or a child."""
    source = statement.one("SOURCE")
    unit = next((clause for clause in statement.children if clause.name.endswith("-UNIT")), None)
    row, root, children = _last_name(unit) or CLASSIFIED_DATA.row.name, _last_name(source), []
    layout = context.items(source)[0].layout
    if isinstance(layout, DocumentLayout):
        summary = layout.summary
        root = root or next(path.name for path in summary.paths if path.parent == 0 and path.kind == "element")
        units = frozenset(number for number, path in enumerate(summary.paths) if path.name == row)
        names = {summary.paths[path].name for path in summary.children(units)} - set(summary.attribute_names(units))
        children = [Tag(one.name, members=one.name) for one in columns[len(columns) - carried :] if one.name in names]
    attributes, prediction = {"id": "id", "unit": "unit"}, columns[2].name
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
    own = _own_columns(model, "text", extension)
    cells = list(zip((column.name for column in layout.tables[0].columns), row.values(), strict=True))
    decided, taken = dict(cells[: len(own)]), _taken(own, extension)
    values = {name.removesuffix(_APART * _clashes(name, taken)): value for name, value in cells[len(own) :]}
    outcome = decided["class" if model.classes else "value"]
    steps = model.explain(Prediction(decided["rule"], outcome, decided.get("confidence"), values))
    end = f"so the class is {outcome}" if model.classes else f"so the value is {outcome:g}"
    return Reasons(["step", "reason"], scoring.numbered_texts([*steps, end]))


TEST_CLASSIFICATION = Operator(
    Element(
        "TEST-CLASSIFICATION",
        "Applies a model: gives each unit its class, the confidence and each class's probability.",
        children=(
            *MODEL_AND_DATA,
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

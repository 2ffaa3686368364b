"""Letting a model or a set of rules meet its own values in a table that spells them otherwise, as a citext may."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace

from xdmsql.compile import columns
from xdmsql.compile.known_spellings import in_known_spellings, lenient_columns
from xdmsql.compile.shapes import member_parts
from xdmsql.operators.models import ModelKind, stored_model
from xdmsql.postgres.runner import Runner
from xdmsql.results.reading import apparent_kind
from xdmsql.schema.layout import DocumentLayout, TabularLayout, Tag
from xdmsql.schema.stand_ins import restored
from xdmsql.schema.state import ItemVersion
from xdmsql.steps import Sql, array, sql, union_all


def spelled_like(layout: TabularLayout, inputs: Iterable[ItemVersion], runner: Runner) -> TabularLayout:
    """Read an item's values in the spellings that the models and rules among a statement's inputs have for them."""
    lenient = {table.name: lenient_columns(layout, table) for table in layout.tables}
    if not any(lenient.values()):
        return layout
    queries: dict[str, list[Sql]] = defaultdict(list)
    for item in inputs:
        for name, query in _known_texts(item, runner):
            queries[name].append(query)
    known = {name: union_all(found) for name, found in queries.items()}
    return replace(layout, tables=tuple(in_known_spellings(one, lenient[one.name], known) for one in layout.tables))


def _known_texts(item: ItemVersion, runner: Runner) -> Iterator[tuple[str, Sql]]:
    """Give queries for the values that an item has under each name."""
    layout = item.layout
    if isinstance(layout, DocumentLayout) and isinstance(apparent_kind(layout), ModelKind):
        constants: dict[str, set[str]] = defaultdict(set)
        for name, text in _model_constants(item, runner):
            constants[name].add(text)
        for name, texts in constants.items():
            yield name, sql("SELECT pg_catalog.unnest({texts})", texts=array(sorted(texts), "text"))
    elif isinstance(layout, TabularLayout) and layout.element_names:
        table = layout.tables[0]
        attributes, value = member_parts(Sql("member"), Tag("", named=True), layout.element_names)
        for column in table.row.named_columns():
            members = columns.members(Sql("result"), table.column(column))
            rows = sql(
                "{rows} result, pg_catalog.unnest({members}) member", rows=columns.rows_of(table), members=members
            )
            for name in layout.element_names:
                query = "SELECT {text} FROM {rows} WHERE {own} = {name}"
                yield name, sql(query, text=value, rows=rows, own=attributes["Name"], name=name)


def _model_constants(item: ItemVersion, runner: Runner) -> Iterator[tuple[str, str]]:
    """Give the categories and classes that a model names, each with its parameter or column."""
    from xdmsql.compile.relational.atomsets import Test
    from xdmsql.compile.relational.learning.aggregates import atoms_of
    from xdmsql.operators.relational.models.relational_model import RelationalModel

    _, model = stored_model(runner, item.name, item.layout)
    document = model.xml()
    for target in document.iter("CLASS-PARAM"):
        yield from ((restored(target.get("Name", "")).rpartition(".")[2], label) for label in model.classes)
    for param in document.iter("PARAM"):
        texts = (value.get("String") for value in (*param.itersiblings("VALUE"), *param.iter("VALUE")))
        yield from ((restored(param.get("Name", "")), restored(text)) for text in texts if text is not None)
    if isinstance(model, RelationalModel):
        for column, term in (argument for atom in atoms_of(model.questions()) for argument in atom.arguments):
            if isinstance(term, Test) and isinstance(term.value, str):
                yield column, term.value

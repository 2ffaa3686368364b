"""The steps that store a model's predictions, look at their columns, and list the reasons for one."""

from collections.abc import Mapping, Sequence

from xdmsql.compile.columns import rows_of
from xdmsql.compile.units.fields import Field
from xdmsql.compile.units.typed_parameters import NO_WORD
from xdmsql.schema.layout import Column, Table
from xdmsql.steps import Relation, Sql, Step, array, identifier, joined, sql


def classified(scores: Sql, columns: Sequence[Column], constants: Mapping[str, Sql]) -> Step:
    """Select the columns of classified data. `constants` has the values of those that the scores lack."""
    values = (
        sql(
            "{value}::{type}{collation} AS {name}",
            value=constants.get(column.held_as, identifier(column.held_as)),
            type=Sql("text" if column.as_text else column.type),
            collation=_collation(column),
            name=identifier(column.held_as),
        )
        for column in columns
    )
    return Step("classified", "SELECT {values} FROM ({scores}) score", values=joined(", ", values), scores=scores)


def _collation(column: Column) -> Sql:
    """Give a parameter one collation, with values or without, since a view's column cannot change its own."""
    is_text_parameter = column.type.startswith("text") and column.held_as not in ("unit", "prediction")
    return Sql(' COLLATE "C"' if is_text_parameter else "")


def first_values(scores: Sql, columns: Sequence[Column], most: int) -> Step:
    values = joined(", ", (identifier(column.held_as) for column in columns))
    template = "SELECT {values} FROM ({scores}) score LIMIT {most}"
    return Step("first_values", template, values=values, scores=scores, most=most)


def nearly_unique_words(sample: Relation, columns: Sequence[Column]) -> Step:
    """List the places of the columns in which nine values of ten are different, and no numbers or dates."""
    return Step(
        "nearly_unique_words",
        """
        SELECT place - 1 FROM {sample} unit, unnest(ARRAY[{values}]) WITH ORDINALITY cell (value, place)
        GROUP BY place HAVING count(DISTINCT value) FILTER (WHERE value !~ {no_word}) >= greatest(0.9 * count(value), 6)
        """,
        sample=sample,
        values=joined(", ", (sql('{value}::text COLLATE "C"', value=identifier(one.held_as)) for one in columns)),
        no_word=NO_WORD,
    )


def any_value(scores: Sql, column: Column) -> Step:
    template = "SELECT true FROM ({scores}) score WHERE {value} IS NOT NULL LIMIT 1"
    return Step("any_value", template, scores=scores, value=identifier(column.held_as))


def stored_row(classified: Table, row_id: int) -> Sql:
    return sql("SELECT * FROM {rows} unit WHERE id = {id} LIMIT 1", rows=rows_of(classified), id=row_id)


def stored_field(column: Column) -> Field:
    """Read a column of `stored_row` as the units' own was read."""
    held = identifier(column.held_as)
    native = sql("{held}::{type}", held=held, type=Sql(column.type))
    return Field(column.name, sql("{held}::text", held=held), is_trimmed=False, type=column.type, native=native)


def decided_by(scores: Sql, rule: int, names: Sequence[str]) -> Step:
    template = "SELECT id, {names}, label FROM ({scores}) score WHERE rule = {rule}"
    return Step("decided", template, names=joined(", ", map(identifier, names)), scores=scores, rule=rule)


def listed_units(units: Relation, names: Sequence[str]) -> Step:
    template = "SELECT {names}, label FROM {units} unit ORDER BY id"
    return Step("units", template, names=joined(", ", map(identifier, names)), units=units)


def numbered_texts(texts: Sequence[str]) -> Step:
    return Step(
        "texts",
        "SELECT place, text FROM unnest({texts}) WITH ORDINALITY line (text, place)",
        texts=array(texts, "text"),
    )

"""The column that the individuals go by, where their table has no primary key."""

from xdmsql.compile.relational.relations import RelationSchema
from xdmsql.compile.units.unit_keys import name_counts
from xdmsql.errors import InputError
from xdmsql.language.statement import Clause
from xdmsql.operators.protocol import Context
from xdmsql.operators.units.identifiers import own_id_names
from xdmsql.schema.layout import EXAMPLE, TabularLayout, is_live
from xdmsql.schema.names import sql_name
from xdmsql.steps import Sql, sql


def key_column(relation: RelationSchema, source: Clause, context: Context) -> str:
    """Choose a relation's `id`, or else its first column, and check it: rows that share it become one individual."""
    names = own_id_names([relation.name])
    own = [column for column in relation.types if sql_name(column) in names]
    column = min(own, key=lambda name: sql_name(name) != "id") if own else next(iter(relation.types))
    layout = context.whole_item(source).layout
    is_fact = column == "arg1" or EXAMPLE in relation.types
    if is_fact or not relation.own or not isinstance(layout, TabularLayout):
        return column
    with context.reading(source, [relation.name]):
        rows = sql("SELECT * FROM {own} own", own=relation.own)
        ((*_, repeated),) = context.runner.fetch(
            name_counts(rows, Sql(relation.own_columns[column]), relation.types[column])
        )
    if repeated is None:
        return column
    fault = f"{relation.name} has no primary key, and its {column} repeats, as {repeated[:80]!r} does"
    if is_live(layout):
        raise InputError(
            f"{fault}. Say what the individuals go by, as in --key {relation.name}.{column}, or in a statement "
            f'column="{column}" on KEY.'
        )
    context.note(
        f"Warning: {fault}. Rows that share it are one individual. For another, use --key TABLE.COLUMN, or in a "
        "statement column on KEY."
    )
    return column

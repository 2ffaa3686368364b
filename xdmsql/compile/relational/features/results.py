"""Computed features as a stored table, and as the parameters of a model."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from xdmsql.compile.relational.features import definitions
from xdmsql.compile.relational.features.definitions import Feature
from xdmsql.compile.relational.features.queries import shown
from xdmsql.compile.relational.relations import Key
from xdmsql.compile.units.fields import Field
from xdmsql.compile.units.typed_parameters import DATE, REAL, STRING, Parameter
from xdmsql.schema.layout import FLOAT, Column
from xdmsql.steps import HASH_JOINS, Relation, Sql, Step, identifier, joined, sql, verbatim

_TYPES = {
    definitions.NUMBER: (REAL, FLOAT),
    definitions.CATEGORY: (STRING, "text"),
    definitions.DATE: (DATE, "timestamp"),
}


def parameter_type(feature: Feature) -> str:
    return _TYPES[feature.reading][0]


def column_type(feature: Feature) -> str:
    return _TYPES[feature.reading][1]


def feature_table(examples: Sql, own: Sequence[Column], features: Mapping[str, Feature]) -> Step:
    """Select the examples' `own` columns and their features, from the FROM that has those as f0, f1, …"""
    values = [(Sql("label" if one.name == "class" else one.name), one) for one in own]
    values += ((shown(f"f{n}", one), Column(name, column_type(one))) for n, (name, one) in enumerate(features.items()))
    columns = (
        sql("({value})::{type} AS {name}", value=value, type=Sql(column.type), name=identifier(column.name))
        for value, column in values
    )
    template = "SELECT {columns}\nFROM {examples}"
    return Step("feature_table", template, columns=joined(",\n", columns), examples=examples).with_settings(
        **HASH_JOINS
    )


def as_units(examples: Sql, parameters: Sequence[Parameter], features: Sequence[Feature], *, is_timed: bool) -> Sql:
    """Select features as the fields of their parameters, and as c0, c1, … to show."""
    values = [Sql("id, unit, label, time" if is_timed else "id, unit, label")]
    for place, (parameter, feature) in enumerate(zip(parameters, features, strict=True)):
        fields = [parameter.field] if parameter.ordered else [parameter.field, parameter.untrimmed]
        values += (sql("f{place} AS {field}", place=place, field=field) for field in fields)
        values.append(sql("{value} AS c{place}", value=shown(f"f{place}", feature), place=place))
    return sql("SELECT {values}\nFROM {examples}", values=joined(", ", values), examples=examples)


def stored_units(units: Sql) -> Step:
    return Step("units", "{units}", units=units)


def gathered(units: Relation) -> Sql:
    return sql("TABLE {units}", units=units)


def rounded(field: Field) -> Field:
    """Show a number to four decimals, though it is still compared with all its digits."""
    if field.type != FLOAT:
        return field
    short = "CASE WHEN abs({v}) BETWEEN 0.01 AND 1e15 THEN trim_scale(round({v}::numeric, 4))::text ELSE {v}::text END"
    return replace(field, text=sql(short, v=field.native))


def scored(features: Sql, key: Key, score: str) -> Sql:
    """Write the query that gives each individual's key and `score`, a query on one row of `features`."""
    return sql(
        """
        SELECT {key}, score.*
        FROM (
          {features}
          OFFSET 0
        ) features, LATERAL (
          {score}
        ) score
        """,
        key=joined(", ", (identifier("features", column) for column in key.columns)),
        features=features,
        score=verbatim(score),
    )

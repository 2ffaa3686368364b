"""The profiles of rows, for Gower's distance."""

from collections.abc import Sequence

from xdmsql.compile.clustering.features import NO_NUMBERS
from xdmsql.compile.private_values import private_value
from xdmsql.compile.units.typed_parameters import DATE, Parameter, UnitRows
from xdmsql.steps import Relation, Sql, Step, array, joined, sql


def finite_rows(rows: UnitRows) -> Step:
    """An infinite number has no place in a range, so it counts as missing."""
    finite = "CASE WHEN abs({v}) < 'Infinity' THEN {v} END AS {v}"
    values = joined(", ", (sql(finite, v=one.field) if one.ordered else one.field for one in rows.parameters))
    return Step("units", "SELECT id, unit, label, {values} FROM ({rows}) unit", values=values, rows=rows.query)


def row_profiles(units: Relation, parameters: Sequence[Parameter]) -> Step:
    return Step(
        "profiles",
        """
        SELECT id AS key, ARRAY[id] AS members, array_remove(ARRAY[{names}], NULL) AS names, {numbers} AS weights,
               array_remove(ARRAY[{values}], NULL) AS words, {numbers} AS word_weights
        FROM {units} unit
        """,
        names=joined(", ", (sql("CASE WHEN {v} IS NOT NULL THEN {n} END", v=p.field, n=p.name) for p in parameters)),
        values=joined(", ", (sql('{value}::text COLLATE "C"', value=one.field) for one in parameters)),
        numbers=NO_NUMBERS,
        units=units,
    ).with_settings(extra_float_digits="1")


def parameter_scales(units: Relation, parameters: Sequence[Parameter]) -> Step:
    """The range of each number and date."""
    spans = (sql("max({v}) - min({v})", v=one.field) if one.ordered else Sql("NULL") for one in parameters)
    return Step(
        "parameter_scales",
        """
        SELECT name, type, scale
        FROM unnest({names}, {types}, (SELECT ARRAY[{spans}]::float8[] FROM {units} unit LIMIT 1)) s (name, type, scale)
        """,
        names=array((one.name for one in parameters), "text"),
        types=array((one.type for one in parameters), "text"),
        spans=joined(", ", spans),
        units=units,
    )


def row_traits(units: Relation, parameters: Sequence[Parameter]) -> Sql:
    """A category is a trait, and so is lying on either side of each quartile."""
    cuts = """
        SELECT id AS key, {name} || CASE WHEN {value} <= cut THEN ' <= ' ELSE ' > ' END || {shown} AS trait
        FROM {units} unit,
             (SELECT DISTINCT unnest(percentile_disc(ARRAY[0.25, 0.5, 0.75]) WITHIN GROUP (ORDER BY {value}))
              FROM {units} unit) quartile (cut)
        WHERE {value} IS NOT NULL
        """
    categories = "SELECT id AS key, {name} || ' = ' || {value} AS trait FROM {units} unit WHERE {is_public}"
    # The costly test is made once for each category.
    public = "{value} IN (SELECT * FROM (SELECT DISTINCT {value} FROM {units} unit OFFSET 0) one WHERE NOT {private})"

    def traits(one: Parameter) -> Sql:
        parts = {"name": one.name, "value": one.field, "units": units}
        if one.ordered:
            return sql(cuts, shown=shown(one, "cut"), **parts)
        test = "{value} IS NOT NULL" if one.named else public
        return sql(categories, is_public=sql(test, private=private_value(one.field, one.name), **parts), **parts)

    return joined("\nUNION ALL\n", map(traits, parameters))


def shown(parameter: Parameter, column: str) -> Sql:
    day = "replace(to_char(to_timestamp({c}) AT TIME ZONE 'UTC', 'YYYY-MM-DD HH24:MI:SS'), ' 00:00:00', '')"
    return sql(day if parameter.type == DATE else "{c}::text", c=Sql(column))

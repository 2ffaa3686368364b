"""The profiles of rows, for Gower's distance."""

from collections.abc import Container, Mapping, Sequence

from xdmsql.compile.clustering.unit_profiles import NO_NUMBERS
from xdmsql.compile.private_values import private_value
from xdmsql.compile.quantiles import QUARTILES, quantiles
from xdmsql.compile.units.typed_parameters import DATE, Parameter, UnitRows
from xdmsql.steps import HASH_JOINS, Relation, Sql, Step, joined, sql, union_all

_PERCENTILES = [percent / 100 for percent in range(101)]
_PROFILED_CATEGORIES = 10  # of a parameter in each cluster


def finite_rows(rows: UnitRows) -> Step:
    """Copy the units, in which an infinite number is missing, since it has no place in a range."""
    finite = "CASE WHEN abs({v}) < 'Infinity' THEN {v} END AS {v}"
    values = joined(", ", (sql(finite, v=one.field) if one.ordered else one.field for one in rows.parameters))
    tests = (sql("abs({v}) >= 'Infinity'", v=one.field) for one in rows.parameters if one.ordered)
    template = "SELECT id, unit, label, {infinite} AS has_infinite, {values} FROM ({rows}) unit"
    return Step("units", template, infinite=joined(" OR ", tests, empty="false"), values=values, rows=rows.query)


def private_categories(units: Relation, parameters: Sequence[Parameter]) -> Step:
    """List the `name` and `value` of each category that is a secret or a contact detail, testing each only once."""
    template = """
        SELECT {name}::text AS name, value
        FROM (SELECT DISTINCT {field}::text COLLATE "C" AS value FROM {units} unit OFFSET 0) category WHERE {private}
        """
    queries = (
        sql(template, name=one.name, field=one.field, units=units, private=private_value(Sql("value"), one.name))
        for one in parameters
    )
    return Step("private_categories", "{queries}", queries=union_all(queries))


def private_counts(private: Relation) -> Step:
    """Count the private categories of each parameter that has any."""
    query = 'SELECT name, count(*) FROM {private} category GROUP BY name ORDER BY name COLLATE "C"'
    return Step("private_counts", query, private=private)


def public_rows(units: Relation, parameters: Sequence[Parameter], private: Relation, names: Container[str]) -> Step:
    """Copy the units, in which a private category of the parameters with these `names` is missing."""
    join = 'LEFT JOIN {private} {v}_private ON {v}_private.name = {name} AND {v}_private.value = {v} COLLATE "C"'
    joins, values = [], []
    for one in parameters:
        if one.name in names:
            joins.append(sql(join, private=private, v=one.field, name=one.name))
            values.append(sql("CASE WHEN {v}_private.name IS NULL THEN {v} END AS {v}", v=one.field))
        else:
            values.append(one.field)
    template = "SELECT id, unit, label, has_infinite, {values} FROM {units} unit {joins}"
    step = Step("units", template, values=joined(", ", values), units=units, joins=joined("\n", joins))
    return step.with_settings(**HASH_JOINS, join_collapse_limit="1")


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
    """Give the least and the greatest value of each of some numbers or dates, and the units with an infinite one."""
    return Step(
        "parameter_scales",
        "SELECT ARRAY[{ends}]::float8[], count(*) FILTER (WHERE has_infinite) FROM {units} unit",
        ends=joined(", ", (sql("[coalesce(min({v}), 0), coalesce(max({v}), 0)]", v=one.field) for one in parameters)),
        units=units,
    )


def sampled_rows(units: Relation, parameters: Sequence[Parameter], most: int) -> Step:
    """Draw the values of some units, in a way that does not depend on their order."""
    return Step(
        "sampled_rows",
        """
        SELECT {values}
        FROM (SELECT {values}, row_number() OVER (PARTITION BY {values}) AS copy FROM {units} unit) unit
        ORDER BY md5(unit::text) LIMIT {most}
        """,
        values=joined(", ", (one.field for one in parameters)),
        units=units,
        most=most,
    )


def percentiles(units: Relation, parameter: Parameter) -> Step:
    query = "SELECT {percentiles} FROM {units} unit"
    return Step("percentiles", query, percentiles=quantiles(parameter.field, _PERCENTILES), units=units)


def chosen_scales(parameters: Sequence[Parameter], spans: Mapping[str, float], knees: Mapping[str, float]) -> Sql:
    """Write a query for each parameter's `name`, `type`, `scale` and `knee`."""
    row = "({name}::text, {type}::text, {span}::float8, {knee}::float8)"
    rows = (sql(row, name=p.name, type=p.type, span=spans.get(p.name), knee=knees.get(p.name)) for p in parameters)
    return sql("SELECT * FROM (VALUES {rows}) scale (name, type, scale, knee)", rows=joined(",\n", rows))


def clustered_rows(units: Relation, placed: Relation) -> Step:
    query = "SELECT unit.*, cluster FROM {units} unit JOIN {placed} placed USING (id)"
    return Step("clustered_rows", query, units=units, placed=placed).with_settings(**HASH_JOINS)


def number_profile(clustered: Relation, parameter: Parameter) -> Step:
    """Give a number's mean and percentiles in each cluster, and under cluster 0 among all units."""
    return Step(
        "number_profile",
        """
        SELECT coalesce(cluster, 0), NULL, avg({value}::numeric)::float8, {percentiles}
        FROM {clustered} unit WHERE {value} IS NOT NULL
        GROUP BY ROLLUP (cluster) HAVING count(*) > 0 AND (cluster IS NOT NULL OR grouping(cluster) = 1)
        """,
        value=parameter.field,
        percentiles=quantiles(parameter.field, _PERCENTILES),
        clustered=clustered,
    )


def category_profile(clustered: Relation, parameter: Parameter) -> Step:
    """Give the shares of each cluster's commonest categories in it, and under cluster 0 among all units."""
    return Step(
        "category_profile",
        """
        WITH counted AS (
            SELECT cluster, {value}::text COLLATE "C" AS category, count(*) FROM {clustered} unit GROUP BY 1, 2
        ), common AS (
            SELECT * FROM (SELECT cluster, category, count / sum(count) OVER (PARTITION BY cluster)::float8 AS share,
                                  row_number() OVER (PARTITION BY cluster ORDER BY count DESC, category) AS rank
                           FROM counted) category
            WHERE rank <= {most} AND cluster IS NOT NULL AND category IS NOT NULL
        )
        SELECT cluster, category, share, NULL FROM common
        UNION ALL
        SELECT 0, category, sum(count)::float8 / {units}, NULL FROM counted
        WHERE category IN (SELECT category FROM common) GROUP BY category
        ORDER BY 1, 3 DESC, 2
        """,
        value=parameter.field,
        clustered=clustered,
        units=clustered.rows,
        most=_PROFILED_CATEGORIES,
    )


def row_traits(units: Relation, parameters: Sequence[Parameter]) -> Sql:
    """A category is a trait, and so is lying on either side of each quartile."""
    cuts = """
        SELECT id AS key, {name} || CASE WHEN {value} <= cut THEN ' <= ' ELSE ' > ' END || {shown} AS trait
        FROM {units} unit, (SELECT DISTINCT unnest({quartiles}) FROM {units} unit) quartile (cut)
        WHERE {value} IS NOT NULL
        """
    categories = "SELECT id AS key, {name} || ' = ' || {value} AS trait FROM {units} unit WHERE {value} IS NOT NULL"

    def traits(one: Parameter) -> Sql:
        parts = {"name": one.name, "value": one.field, "units": units}
        if one.ordered:
            return sql(cuts, shown=shown(one, "cut"), quartiles=quantiles(one.field, QUARTILES), **parts)
        return sql(categories, **parts)

    return union_all(map(traits, parameters))


def shown(parameter: Parameter, column: str) -> Sql:
    day = "replace(to_char(to_timestamp({c}) AT TIME ZONE 'UTC', 'YYYY-MM-DD HH24:MI:SS'), ' 00:00:00', '')"
    return sql(day if parameter.type == DATE else "{c}::text", c=Sql(column))

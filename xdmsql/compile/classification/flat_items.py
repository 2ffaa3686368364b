"""The steps that make items of units' parameters: common categories, and ranges of numbers and dates."""

from collections.abc import Sequence

from xdmsql.compile.classification.bin_encoding import category_weight
from xdmsql.compile.classification.conditions import Condition, on_field
from xdmsql.compile.units.typed_parameters import Parameter, UnitRows
from xdmsql.steps import Relation, Sql, Step, all_of, array, joined, sql, union_all

_CELLS = 256


def common_values(units: UnitRows, min_count: int) -> Step:
    """List each parameter's place with each category that enough units have, or with null, and with their number."""
    query = """
        SELECT {place}, {value} COLLATE "C", count(*) FROM ({units}) unit WHERE {wanted}
        GROUP BY 2 HAVING count(*) >= {min_count}
        """
    found = (
        sql(
            query,
            place=place,
            value=sql("{field}::text", field=one.field),
            wanted=sql("{field} IS NULL", field=one.field) if one.ordered else Sql("true"),
            units=units.query,
            min_count=min_count,
        )
        for place, one in enumerate(units.parameters)
    )
    return Step("common_values", "{found}\nORDER BY 1, 2", found=union_all(found))


def rare_categories(units: UnitRows, parameter: Parameter, min_count: int) -> Step:
    """Count by class the units of each category that too few have, and name its commonest class as its `leaning`."""
    return Step(
        "rare_categories",
        """
        SELECT value, label, count, leaning
        FROM (SELECT *, sum(count) OVER category AS total, first_value(label) OVER category AS leaning
              FROM (SELECT {value} AS value, label, count(*) FROM ({units}) unit WHERE {value} IS NOT NULL
                    GROUP BY 1, 2) cell
              WINDOW category AS (PARTITION BY value ORDER BY count DESC, label COLLATE "C"
                                  ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING)) cell
        WHERE total < {min_count}
        """,
        value=parameter.field,
        units=units.query,
        min_count=min_count,
    )


def leaning_sizes(rare: Relation) -> Step:
    """For each leaning and class, count the units, and the categories that have the class with their weight."""
    query = "SELECT leaning, label, sum(count)::bigint, count(*), sum({weight}) FROM {rare} cell GROUP BY 1, 2"
    return Step("leaning_sizes", query, rare=rare, weight=category_weight(Sql("value")))


def categories_by_leaning(rare: Relation, leanings: Sequence[str]) -> Step:
    return Step(
        "categories_by_leaning",
        """
        SELECT array_agg(value ORDER BY value) FROM {rare} cell WHERE label = leaning AND leaning = ANY ({leanings})
        GROUP BY leaning ORDER BY leaning COLLATE "C"
        """,
        rare=rare,
        leanings=array(leanings, "text"),
    )


def class_histograms(units: UnitRows, places: Sequence[int]) -> Step:
    """Count the units by parameter, cell and class, and find their least and greatest value.

    A cell ends at each of some quantiles of the units and of the distinct values, so few values get a cell each.
    """
    query = """
        SELECT {place}, (through * {cells} / total)::bigint + rank * {cells} / max_rank AS cell, label, count, value
        FROM (SELECT *, max(rank) OVER () AS max_rank, sum(count) OVER () AS total
              FROM (SELECT *, sum(count) OVER (ORDER BY value) AS through, dense_rank() OVER (ORDER BY value) AS rank
                    FROM (SELECT {field} AS value, label, count(*) AS count FROM ({units}) unit
                          WHERE abs({field}) < 'Infinity' GROUP BY 1, 2) one) one) one
        """
    cells = (
        sql(query, place=place, field=units.parameters[place].field, units=units.query, cells=_CELLS)
        for place in places
    )
    return Step(
        "class_histograms",
        """
        SELECT place, cell, label, sum(count)::bigint, min(value), max(value)
        FROM ({cells}) one (place, cell, label, count, value)
        GROUP BY 1, 2, 3 ORDER BY 1, 2, 3
        """,
        cells=union_all(cells),
    )


def labelled_ids(units: UnitRows) -> Sql:
    return sql("(SELECT id, label FROM ({units}) unit)", units=units.query)


def memberships(units: UnitRows, items: Sequence[Sequence[Condition]]) -> Sql:
    """Select each unit's `id` with the place of each `item` that it meets. An item tests one parameter."""
    branches: dict[Sql, list[Sql]] = {}
    for place, conditions in enumerate(items):
        field = conditions[0].parameter.field
        test = all_of(on_field(condition, field) for condition in conditions)
        branches.setdefault(field, []).append(sql("WHEN {test} THEN {place}", test=test, place=place))
    return sql(
        "(SELECT id, unnest(ARRAY[{cases}]::integer[]) AS item FROM ({units}) unit)",
        cases=joined(",\n", (sql("CASE {tests} END", tests=joined(" ", tests)) for tests in branches.values())),
        units=units.query,
    )

"""The steps that count what a model got right, and how well it ranks the units."""

from collections.abc import Mapping, Sequence

from xdmsql.compile.units.typed_parameters import respelled_label
from xdmsql.steps import Relation, Sql, Step, array, joined, sql, union_all


def outcomes(scores: Sql, classes: int) -> Step:
    """Count the units with each combination of true class and prediction. Most models give few."""
    shown = joined(", ", map(Sql, ["label", "prediction", *(f"p{number}" for number in range(classes))]))
    return Step(
        "outcomes", "SELECT {shown}, count(*) FROM ({scores}) score GROUP BY {shown}", shown=shown, scores=scores
    )


def pooled(parts: Sequence[tuple[Sequence[str], Relation]]) -> Sql:
    """Unite the outcomes of several models, each with its own classes, since a fold may lack one."""
    return union_all(
        sql(
            "SELECT label, prediction, count, {classes} AS classes, ARRAY[{p}]::float8[] AS p FROM {table} outcome",
            classes=array(classes, "text"),
            p=joined(", ", (Sql(f"p{number}") for number in range(len(classes)))),
            table=table,
        )
        for classes, table in parts
    )


def respelled(outcomes: Sql, spellings: Mapping[str, str]) -> Sql:
    query = "SELECT {label} AS label, prediction, count, classes, p FROM ({outcomes}) outcome"
    return sql(query, label=respelled_label(spellings), outcomes=outcomes)


def each_once(units: Relation) -> Sql:
    return sql("SELECT label, 1 AS count FROM {units} unit", units=units)


def labelled_counts(outcomes: Sql) -> Step:
    return Step(
        "labelled_counts",
        """
        SELECT coalesce(sum(count) FILTER (WHERE label IS NOT NULL), 0)::bigint,
               coalesce(sum(count) FILTER (WHERE label IS NULL), 0)::bigint
        FROM ({outcomes}) outcome
        """,
        outcomes=outcomes,
    )


def class_count(outcomes: Sql) -> Step:
    return Step("class_count", "SELECT count(DISTINCT label) FROM ({outcomes}) outcome", outcomes=outcomes)


def confusion(outcomes: Sql) -> Step:
    return Step(
        "confusion",
        """
        SELECT label COLLATE "C", prediction COLLATE "C", sum(count)::bigint FROM ({outcomes}) outcome
        WHERE label IS NOT NULL
        GROUP BY 1, 2 ORDER BY 1, 2
        """,
        outcomes=outcomes,
    )


def areas_under_curve(outcomes: Sql, classes: Sequence[str]) -> Step:
    """Find for each class the chance that its unit has a higher probability than another. Ties count half."""
    return Step(
        "areas_under_curve",
        """
        WITH outcome AS NOT MATERIALIZED ({outcomes})
        SELECT class, (sum(own * (through - others / 2)) / nullif(sum(own) * sum(others), 0))::float8
        FROM (SELECT *, sum(others) OVER (PARTITION BY class ORDER BY p) AS through
              FROM (SELECT class, coalesce(p[array_position(classes, class)], 0) AS p,
                           sum(own) AS own, sum(everyone - own) AS others
                    FROM (SELECT label AS class, classes, p, count AS own, 0 AS everyone
                          FROM outcome WHERE label IS NOT NULL
                          UNION ALL
                          SELECT class, classes, p, 0, count
                          FROM (SELECT classes, p, sum(count) AS count FROM outcome
                                WHERE label IS NOT NULL GROUP BY 1, 2) prediction, unnest({classes}) class) share
                    GROUP BY 1, 2) tie) tie
        GROUP BY class
        """,
        outcomes=outcomes,
        classes=array(classes, "text"),
    )


def regression_errors(outcomes: Sql) -> Step:
    """Find the root mean squared error, the mean absolute error, and the true values' standard deviation."""
    # In order, so that floats add up alike whichever worker counted them.
    return Step(
        "regression_errors",
        """
        SELECT {error}, sum(count * error) / sum(count), CASE WHEN min(truth) = max(truth) THEN 0 ELSE {deviation} END
        FROM (SELECT *, max(error) OVER () AS most_error, max(deviation) OVER () AS most_deviation
              FROM (SELECT truth, count, abs(truth - prediction) AS error,
                           abs(truth - sum(count * truth) OVER () / sum(count) OVER ()) AS deviation
                    FROM (SELECT label::float8 AS truth, prediction, count FROM ({outcomes}) outcome
                          WHERE label IS NOT NULL ORDER BY 1, 2, 3) outcome) outcome) outcome
        """,
        error=_root_mean_square("error"),
        deviation=_root_mean_square("deviation"),
        outcomes=outcomes,
    )


def _root_mean_square(name: str) -> Sql:
    """Write a root mean square by way of shares of the greatest value, as squares may leave a float's range."""
    is_negligible = f"CASE WHEN {name} = 0 THEN true ELSE ln({name}) < ln(most_{name}) - 200 END"
    square = f"CASE WHEN {is_negligible} THEN 0 ELSE ({name} / most_{name}) ^ 2 END"
    return Sql(f"max({name}) * sqrt(sum(count * {square}) / sum(count))")

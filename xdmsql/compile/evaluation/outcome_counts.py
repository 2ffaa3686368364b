"""The steps that count what a model got right, and how far it was off."""

from collections.abc import Mapping, Sequence

from xdmsql.compile.units.typed_parameters import respelled_label
from xdmsql.steps import Relation, Sql, Step, array, joined, sql, union_all


def outcomes(scores: Sql, classes: int, counts: Sql | None = None) -> Step:
    """Count the units with each combination of true class and prediction. Most models give few."""
    shown = joined(", ", map(Sql, ["label", "prediction", *(f"p{number}" for number in range(classes))]))
    return Step(
        "outcomes",
        "SELECT {shown}, {count} AS count FROM ({scores}) score GROUP BY {shown}",
        shown=shown,
        count=Sql("sum(count)::bigint" if counts else "count(*)"),
        scores=counts or scores,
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
    template = "SELECT count(label) FROM (SELECT DISTINCT label FROM ({outcomes}) outcome) class"
    return Step("class_count", template, outcomes=outcomes)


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


def regression_errors(outcomes: Sql) -> Step:
    """Find the greatest error and the greatest distance from the true values' mean, and the moments of both.

    The moments are of shares of the greatest, as powers may leave a float's range: the mean first, second and fourth
    powers of the errors, the same of the distances, and the mean product of their squares.
    """
    # In order, so that floats add up alike whichever worker counted them.
    return Step(
        "regression_errors",
        """
        SELECT max(most_error), CASE WHEN min(truth) = max(truth) THEN 0 ELSE max(most_distance) END,
               sum(share * e), sum(share * e * e), sum(share * e * e * e * e),
               sum(share * d), sum(share * d * d), sum(share * d * d * d * d), sum(share * e * e * d * d)
        FROM (SELECT *, {error} AS e, {distance} AS d
              FROM (SELECT *, max(error) OVER () AS most_error, max(distance) OVER () AS most_distance
                    FROM (SELECT truth, count / sum(count) OVER () AS share, abs(truth - prediction) AS error,
                                 abs(truth - sum(count * truth) OVER () / sum(count) OVER ()) AS distance
                          FROM (SELECT label::float8 AS truth, prediction, count::float8 FROM ({outcomes}) outcome
                                WHERE label IS NOT NULL ORDER BY 1, 2, 3) outcome) outcome) outcome
              OFFSET 0) outcome
        """,
        error=_share_of_greatest("error"),
        distance=_share_of_greatest("distance"),
        outcomes=outcomes,
    )


def _share_of_greatest(name: str) -> Sql:
    """Write a value as a share of the greatest, or as 0 where its fourth power would underflow."""
    is_negligible = f"CASE WHEN {name} = 0 THEN true ELSE ln({name}) < ln(most_{name}) - 100 END"
    return Sql(f"CASE WHEN {is_negligible} THEN 0 ELSE {name} / most_{name} END")

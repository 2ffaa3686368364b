"""The steps that order units by a model's scores, and sum up that order in a few rows.

A query of ties has a row for each different `score`, with its `units` and their `cases`: how many of them are of
the class, or for regression the sum of their true values.
"""

from collections.abc import Sequence

from xdmsql.steps import Sql, Step, array, sql


def class_ties(outcomes: Sql, name: str) -> Sql:
    """Group the units by their probability of one class."""
    return _ties(outcomes, _probability(name), sql("(label = {name})::integer", name=name))


def confidence_ties(outcomes: Sql) -> Sql:
    """Group the units by the probability of their predicted class. The cases are those for which it is right."""
    return _ties(outcomes, _probability(Sql("prediction")), Sql("(label = prediction)::integer"))


def value_ties(outcomes: Sql) -> Sql:
    """Group the units by their predicted number."""
    # In order, so that floats add up alike whichever worker counted them.
    ordered = sql(
        "SELECT * FROM ({outcomes}) outcome ORDER BY prediction DESC, label::float8, count", outcomes=outcomes
    )
    return _ties(ordered, Sql("prediction"), Sql("label::float8"))


def slices(ties: Sql, ends: Sequence[int], edges: Sequence[float]) -> Step:
    """Merge the ties into runs, highest scores first. No run passes one of the `edges`, which are scores.

    Nor does it pass one of the `ends`, which count units from the top, unless it is a single tie.
    """
    return Step(
        "slices",
        """
        SELECT sum(units), sum(cases), sum(units * score), min(score)
        FROM (SELECT *, sum(units) OVER (ORDER BY score DESC ROWS UNBOUNDED PRECEDING) AS through
              FROM ({ties}) tie) tie
        GROUP BY width_bucket(through - units, {ends}), width_bucket(through, {ends}), width_bucket(score, {edges})
        ORDER BY 4 DESC
        """,
        ties=ties,
        ends=array(sorted(ends), "float8"),
        edges=array(map(repr, sorted(edges)), "float8"),
    )


def class_rankings(outcomes: Sql, classes: Sequence[str], least_probability: float) -> Step:
    """Sum up for each class what its AUC, its average precision and its log loss need, and their variances.

    A unit of the class counts the others that rank above it, and the others count the class's. Ties count half.
    """
    if len(classes) == 1:
        ties = sql("SELECT {name} AS class, * FROM ({ties}) tie", name=classes[0], ties=class_ties(outcomes, *classes))
    else:
        ties = _ties_of_each(outcomes, classes)
    return Step(
        "class_rankings",
        """
        SELECT class, sum(cases * others_above), sum(cases * others_above * others_above),
               sum((units - cases) * cases_above * cases_above), sum(cases * precision),
               sum(cases * loss), sum(cases * loss * loss)
        FROM (SELECT class, units, cases, found - cases / 2 AS cases_above, found / through AS precision,
                     through - found - (units - cases) / 2 AS others_above,
                     -ln(least(greatest(score, {least}::float8), 1)) AS loss
              FROM (SELECT *, sum(units) OVER down AS through, sum(cases) OVER down AS found FROM ({ties}) tie
                    WINDOW down AS (PARTITION BY class ORDER BY score DESC ROWS UNBOUNDED PRECEDING)) tie) tie
        GROUP BY class
        """,
        ties=ties,
        least=least_probability,
    )


def _probability(name: str | Sql) -> Sql:
    return sql("coalesce(p[array_position(classes, {name})], 0)", name=name)


def _ties(outcomes: Sql, score: Sql, case: Sql) -> Sql:
    return sql(
        """
        SELECT {score} AS score, sum(count::float8) AS units, sum(count::float8 * {case}) AS cases
        FROM ({outcomes}) outcome WHERE label IS NOT NULL
        GROUP BY 1
        """,
        score=score,
        case=case,
        outcomes=outcomes,
    )


def _ties_of_each(outcomes: Sql, classes: Sequence[str]) -> Sql:
    """Group the units for every class at once. Only the different predictions are repeated for each class."""
    return sql(
        """
        WITH outcome AS NOT MATERIALIZED ({outcomes})
        SELECT class COLLATE "C", {score} AS score, sum(units) AS units, sum(cases) AS cases
        FROM (SELECT label AS class, classes, p, 0 AS units, count::float8 AS cases
              FROM outcome WHERE label IS NOT NULL
              UNION ALL
              SELECT class, classes, p, units, 0
              FROM (SELECT classes, p, sum(count::float8) AS units FROM outcome
                    WHERE label IS NOT NULL GROUP BY 1, 2) prediction, unnest({classes}) class) share
        GROUP BY 1, 2
        """,
        outcomes=outcomes,
        score=_probability(Sql("class")),
        classes=array(classes, "text"),
    )

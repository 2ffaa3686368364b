"""The steps that store a model's predictions, deal units into folds, and count what a model got right."""

from collections.abc import Mapping, Sequence

from xdmsql.compile.units.typed_parameters import NO_WORD, respelled_label
from xdmsql.schema.layout import Column
from xdmsql.steps import Relation, Sql, Step, array, identifier, joined, sql, union_all


def classified(scores: Sql, columns: Sequence[Column], constants: Mapping[str, Sql]) -> Step:
    """`constants` has the values of the fields that the scores lack."""
    values = (
        sql(
            "{value}::{type} AS {name}",
            value=constants.get(column.held_as, identifier(column.held_as)),
            type=Sql("text" if column.as_text else column.type),
            name=identifier(column.held_as),
        )
        for column in columns
    )
    return Step("classified", "SELECT {values} FROM ({scores}) score", values=joined(", ", values), scores=scores)


def first_values(scores: Sql, columns: Sequence[Column], most: int) -> Step:
    values = joined(", ", (identifier(column.held_as) for column in columns))
    template = "SELECT {values} FROM ({scores}) score LIMIT {most}"
    return Step("first_values", template, values=values, scores=scores, most=most)


def nearly_unique_words(sample: Relation, columns: Sequence[Column]) -> Step:
    """The places of the columns in which nine values of ten are different, and are no numbers or dates."""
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


def decided_by(scores: Sql, rule: int) -> Step:
    return Step("decided", "SELECT id, unit, label FROM ({scores}) score WHERE rule = {rule}", scores=scores, rule=rule)


def listed_units(units: Relation) -> Step:
    return Step("units", "SELECT unit, label FROM {units} unit ORDER BY id", units=units)


def numbered_texts(texts: Sequence[str]) -> Step:
    return Step(
        "texts",
        "SELECT place, text FROM unnest({texts}) WITH ORDINALITY line (text, place)",
        texts=array(texts, "text"),
    )


def outcomes(scores: Sql, classes: int) -> Step:
    """How many units have each combination of true class and prediction. Most models give few."""
    shown = joined(", ", map(Sql, ["label", "prediction", *(f"p{number}" for number in range(classes))]))
    return Step(
        "outcomes", "SELECT {shown}, count(*) FROM ({scores}) score GROUP BY {shown}", shown=shown, scores=scores
    )


def pooled(parts: Sequence[tuple[Sequence[str], Relation]]) -> Sql:
    """The outcomes of several models, each with its classes, since a fold may lack one."""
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
    """For each class against the rest, the chance that one of its units has the higher probability. Ties count half."""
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
    """The root mean squared error, the mean absolute error, and the standard deviation of the true values."""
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
    """By way of shares of the greatest value, since the squares themselves may leave a float's range."""
    is_negligible = f"CASE WHEN {name} = 0 THEN true ELSE ln({name}) < ln(most_{name}) - 200 END"
    square = f"CASE WHEN {is_negligible} THEN 0 ELSE ({name} / most_{name}) ^ 2 END"
    return Sql(f"max({name}) * sqrt(sum(count * {square}) / sum(count))")


def drawn_folds(units: Relation, count: int, seed: int, *, stratified: bool) -> Step:
    """Shuffled, and dealt out like cards, class after class. The draw depends on the units' order, not their ids."""
    return Step(
        "folds",
        """
        SELECT id, ((row_number() OVER (ORDER BY {stratum} draw, id) - 1) % {count} + 1)::text AS fold
        FROM (SELECT id, label, hashint8extended(row_number() OVER (ORDER BY id), {seed}) AS draw
              FROM {units} unit WHERE label IS NOT NULL) unit
        """,
        stratum=Sql('label COLLATE "C",' if stratified else ""),
        units=units,
        count=count,
        seed=seed,
    )


def given_folds(units: Relation) -> Step:
    return Step("folds", "SELECT id, nullif(fold, '') AS fold FROM {units} unit WHERE label IS NOT NULL", units=units)


def fold_names(folds: Relation, most: int) -> Step:
    return Step(
        "fold_names",
        'SELECT DISTINCT fold COLLATE "C" FROM {folds} unit ORDER BY 1 NULLS FIRST LIMIT {most}',
        folds=folds,
        most=most,
    )


def fold_part(folds: Relation, name: str, inside: bool) -> Step:
    return Step(
        "testing" if inside else "training",
        "SELECT id FROM {folds} unit WHERE (fold = {name}) = {inside} ORDER BY id",
        folds=folds,
        name=name,
        inside=inside,
    )

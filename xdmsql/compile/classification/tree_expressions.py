"""Trees and rule lists as SQL expressions."""

from collections.abc import Sequence

from xdmsql.compile.placement import by_shard
from xdmsql.compile.units.fields import cleaned
from xdmsql.schema.layout import Column
from xdmsql.steps import Sql, all_of, array, inputs_of, joined, sql


def fork(condition: Sql, yes: Sql, no: Sql) -> Sql:
    """Write the CASE that chooses between two branches. A condition that is null counts as false."""
    # A CASE in the ELSE joins this one, which keeps long chains flat.
    rest = f"\n{no.code[5:]}" if no.code.startswith("CASE\n") else f"\n  ELSE {no.code}\nEND"
    head = sql("CASE\n  WHEN {condition} THEN {yes}", condition=condition, yes=yes)
    return Sql(head.code + rest, inputs=inputs_of([head, no]))


def outcome_columns(
    rule: Sql, classes: Sequence[str], predictions: Sequence[str | float], probabilities: Sequence[Sequence[float]]
) -> Sql:
    """Look up `prediction`, and with classes `confidence`, `p0`, `p1`, …, by the number of a leaf or rule."""

    def looked_up(numbers: Sequence[str | float], name: str) -> Sql:
        return sql("({all})[{rule}] AS {name}", all=array(map(str, numbers), "float8"), rule=rule, name=Sql(name))

    if not classes:
        return looked_up(predictions, "prediction")
    chosen = [classes.index(str(prediction)) for prediction in predictions]
    # By way of numbers, because a text array is walked to find a member.
    prediction = sql(
        "({classes})[({chosen})[{rule}]] AS prediction",
        classes=array(classes, "text"),
        chosen=array((number + 1 for number in chosen), "integer"),
        rule=rule,
    )
    confidence = looked_up([shares[number] for shares, number in zip(probabilities, chosen, strict=True)], "confidence")
    each = (looked_up(shares, f"p{number}") for number, shares in enumerate(zip(*probabilities, strict=True)))
    return joined(", ", [prediction, confidence, *each])


def first_holding(cases: Sequence[tuple[Sequence[Sql], Sql]], default: Sql) -> Sql:
    """Write the CASE that gives the result of the first case whose conditions all hold."""
    branches = [sql("WHEN {all} THEN {result}", all=all_of(conditions), result=result) for conditions, result in cases]
    template = "CASE\n  {branches}\n  ELSE {default}\nEND" if branches else "{default}"
    return sql(template, branches=joined("\n", branches), default=default)


def scored(units: Sql, rule: Sql, outcomes: Sql, carried: Sequence[Column]) -> Sql:
    """Write the query of a model's scores. The rule is found once a unit, and all else is looked up by it."""
    query = sql(
        """
        SELECT *, {outcomes}
        FROM (SELECT {kept},
                {rule} AS rule
              FROM ({units}) unit OFFSET '0') unit
        """,
        outcomes=outcomes,
        kept=joined(", ", map(Sql, ["id", "unit", "label", *(column.held_as for column in carried)])),
        rule=rule,
        units=units,
    )
    return by_shard(query)


def counted(units: Sql, rule: Sql, outcomes: Sql) -> Sql:
    """Write the query for `Scores.counts`, which looks outcomes up for each rule and class, and not for each unit."""
    by_rule = """
        SELECT untrimmed_label, rule, count(*)
        FROM (SELECT untrimmed_label,
                {rule} AS rule
              FROM ({units}) unit OFFSET '0') unit
        GROUP BY 1, 2
        """
    return sql(
        'SELECT {label} COLLATE "C" AS label, count, {outcomes} FROM ({counts}) counted',
        label=cleaned(Sql("untrimmed_label")),
        outcomes=outcomes,
        counts=by_shard(sql(by_rule, rule=rule, units=units)),
    )

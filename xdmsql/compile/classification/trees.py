"""Trees and rule lists as SQL expressions."""

from collections.abc import Sequence

from xdmsql.placement import by_shard
from xdmsql.schema.layout import Column
from xdmsql.steps import Relation, Sql, all_of, array, joined, sql


def fork(condition: Sql, yes: Sql, no: Sql) -> Sql:
    """A condition that is null counts as false."""
    # A CASE in the ELSE joins this one, which keeps long chains flat.
    rest = f"\n{no.code[5:]}" if no.code.startswith("CASE\n") else f"\n  ELSE {no.code}\nEND"
    head = sql("CASE\n  WHEN {condition} THEN {yes}", condition=condition, yes=yes)
    return Sql(head.code + rest, head.temporary or no.temporary)


def outcome_columns(
    rule: Sql, classes: Sequence[str], predictions: Sequence[str | float], probabilities: Sequence[Sequence[float]]
) -> Sql:
    """`prediction`, and with classes `confidence`, `p0`, `p1`, …, looked up by the number of a leaf or rule."""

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
    """The result of the first case whose conditions all hold."""
    branches = [sql("WHEN {all} THEN {result}", all=all_of(conditions), result=result) for conditions, result in cases]
    template = "CASE\n  {branches}\n  ELSE {default}\nEND" if branches else "{default}"
    return sql(template, branches=joined("\n", branches), default=default)


def scored(units: Sql, rule: Sql, outcomes: Sql, carried: Sequence[Column]) -> Sql:
    """The rule is found once a unit, and all else is looked up by it."""
    query = sql(
        """
        SELECT *, {outcomes}
        FROM (SELECT {kept},
                {rule} AS rule
              FROM ({units}) unit OFFSET 0) unit
        """,
        outcomes=outcomes,
        kept=joined(", ", map(Sql, ["id", "unit", "label", *(column.held_as for column in carried)])),
        rule=rule,
        units=units,
    )
    return by_shard(query)


def as_relation(query: Sql) -> Relation:
    return Relation(f"({query.code})", query.temporary)

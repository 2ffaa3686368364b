"""A model's scores as SQL for other programs, under the names that classified data has for them."""

from collections.abc import Sequence

from xdmsql.operators.models import Model
from xdmsql.operators.prediction_columns import prediction_columns
from xdmsql.schema.names import sql_name
from xdmsql.steps import Sql, identifier, joined, sql

SQL_SCORES = "sql-scores"


def probability_columns(model: Model) -> list[Sql]:
    """Select `p0`, `p1`, … as in `p_yes`."""
    return [
        sql("{own} AS {name}", own=Sql(column.held_as), name=identifier(sql_name(column.name)))
        for column in prediction_columns(model, None)
        if column.name.startswith("p_")
    ]


def lateral_scores(model: Model, layers: Sequence[Sql], more: Sequence[str] = ()) -> str:
    """Write the query that scores one row of the user's, as in `FROM loans, LATERAL (…) score`.

    Each layer is a list of named expressions. The first reads the row's columns, and each other the layers before
    it. They must give `prediction`, with classes also `confidence`, `p0`, `p1`, …, and the columns named in `more`.
    """
    query = sql("SELECT {first}", first=layers[0])
    for layer in layers[1:]:
        query = sql("SELECT *, {layer}\nFROM (\n  {query}\n  OFFSET 0\n) layer", layer=layer, query=query)
    shown = ["prediction AS class", "confidence"] if model.classes else ["prediction AS value"]
    columns = joined(", ", [*map(Sql, [*shown, *more]), *probability_columns(model)])
    return str(sql("SELECT {columns}\nFROM (\n  {query}\n) score", columns=columns, query=query))

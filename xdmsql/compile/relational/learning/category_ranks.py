"""The steps that rank the values of a column with many, so that a search takes only the best as constants.

Each ranking gives, best first: a value as text, whether it is worth a test alone, the number of the group of values
that it belongs to or null, and how many values qualified.
"""

from collections.abc import Mapping

from xdmsql.compile.relational.atomsets import Atom, Pattern, variables
from xdmsql.compile.relational.coverage import key_names
from xdmsql.compile.relational.profiles import is_ordinary
from xdmsql.compile.relational.query_text import QueryWriter
from xdmsql.compile.relational.relations import Key, Relations, Source
from xdmsql.steps import HASH_JOINS, Relation, Sql, Step, sql

_NATS_BY_CHANCE = 0.75  # a degree of freedom: a half for a common value, and up to this for a rare one


def holders(route: Pattern, column: str, key: Key, relations: Relations, sources: Mapping[str, Source]) -> Sql:
    """Pair each individual's key with each `value` that it reaches in a column of the route's last atom."""
    value = max(variable for atom in (key.atom, *route) for variable in variables(atom)) + 1
    literals = [key.atom, *route[:-1], Atom(route[-1].relation, (*route[-1].arguments, (column, value)))]
    text, values = QueryWriter(relations, sources, literals).select(literals, (), {})
    return sql(
        "SELECT * FROM (SELECT DISTINCT {values}{rows}) holder ({names}, value)",
        values=Sql(", ".join(values[variable].code for variable in (*range(len(key.columns)), value))),
        rows=Sql(text),
        names=key_names(key),
    )


def rows_with(source: Source, column: str) -> Sql:
    """Give the `value` of each row, which stands in for `holders` where those are too many to list."""
    return Sql(f"SELECT source.{source.columns[column]} AS value FROM {source.table} source")


def commonest(held: Sql, least: int, most: int) -> Step:
    """Rank the values that have at least `least` holders by that number."""
    merits = """
        SELECT value, count(*) AS merit, true AS alone, NULL::integer AS side
        FROM ({held}) holder GROUP BY value HAVING count(*) >= {least}
        """
    return _ranked(sql(merits, held=held, least=least), most)


def outcomes(held: Sql, key: Key, people: Relation, examples: Relation) -> Sql:
    """Give each training example's `individual` and its `outcome`, a class or a number, with each `value` it holds."""
    return sql(
        """
        SELECT individual, outcome, value
        FROM ({held}) holder JOIN {people} individual USING ({names})
        JOIN {examples} example (individual, outcome) USING (individual)
        """,
        held=held,
        people=people,
        names=key_names(key),
        examples=examples,
    )


def most_telling(held: Sql, examples: Relation, most: int, classes: int) -> Step:
    """Rank the values of `outcomes` by their log-likelihood ratio. Without `classes`, the outcomes are numbers.

    A value is worth a test alone if it tells more than the best of so many would by chance. Values are grouped by the
    outcome that they lean to, if an example has about one, and together they tell clearly more than chance.
    """
    # The totals are scalar subqueries, since a join might count them again for each value.
    of_numbers = """
        SELECT value, holders, (excess > 0)::integer AS side,
               holders * excess ^ 2 / nullif(2 * (SELECT var_pop(value) FROM {examples} example), 0) AS nats
        FROM (SELECT value, count(*) AS holders, avg(outcome) - (SELECT avg(value) FROM {examples} example) AS excess
              FROM ({held}) held GROUP BY value) one
        """
    of_classes = """
        SELECT value, sum(count) AS holders, (array_agg(outcome ORDER BY nats DESC, outcome))[1] AS side,
               sum(nats) AS nats
        FROM (SELECT value, outcome, count(*), sum(count(*)) OVER (PARTITION BY value)::float8 AS holders
              FROM ({held}) held GROUP BY value, outcome) cell
        JOIN (SELECT class AS outcome, count(*) / sum(count(*)) OVER ()::float8 AS share
              FROM {examples} example GROUP BY class) overall USING (outcome),
        LATERAL (SELECT count * ln(count / (holders * share)) AS nats) term
        GROUP BY value
        """
    merits = sql(
        """
        SELECT value, merit, merit > ln(rivals) AS alone, CASE WHEN is_grouped THEN side END AS side
        FROM (SELECT value, side, nats / nullif(1 - holders / total, 0) AS merit, count(*) OVER () AS rivals,
                     sum(holders) OVER () <= total
                     AND sum(nats - {chance}) OVER () > 3 * sqrt({freedom} * count(*) OVER ()) AS is_grouped
              FROM (SELECT *, (SELECT count(*)::float8 FROM {examples} example) AS total FROM ({values}) one) one
              WHERE holders > 1) one
        WHERE merit > ln(rivals) OR (is_grouped AND merit > {chance})
        """,
        values=sql(of_classes if classes else of_numbers, held=held, examples=examples),
        examples=examples,
        freedom=(freedom := max(classes - 1, 1)),
        chance=_NATS_BY_CHANCE * freedom,
    )
    return _ranked(merits, most)


def _ranked(merits: Sql, most: int) -> Step:
    return Step(
        "categories",
        """
        SELECT value::text AS constant, alone, side, count(*) OVER () AS qualified
        FROM ({merits} OFFSET 0) one WHERE {ordinary}
        ORDER BY round(merit::numeric, 6) DESC, value LIMIT {most}
        """,
        merits=merits,
        ordinary=is_ordinary(Sql("value")),
        most=most,
    ).with_settings(**HASH_JOINS)

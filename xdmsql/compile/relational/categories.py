"""The steps that rank the values of a column with many, so that a search takes only the best as constants.

Each ranking gives rows of a value as text, its merit, and the number of values that qualified.
"""

from collections.abc import Mapping

from xdmsql.compile.relational.atomsets import Atom, Pattern, variables
from xdmsql.compile.relational.coverage import key_names
from xdmsql.compile.relational.profiles import is_ordinary
from xdmsql.compile.relational.query_text import QueryWriter
from xdmsql.compile.relational.relations import Key, Relations, Source
from xdmsql.steps import HASH_JOINS, Relation, Sql, Step, sql


def holders(route: Pattern, column: str, key: Key, relations: Relations, sources: Mapping[str, Source]) -> Sql:
    """Pair each individual's key with each `value` that it reaches in a column of the route's last atom."""
    value = max(variable for atom in (key.atom, *route) for variable in variables(atom)) + 1
    literals = [key.atom, *route[:-1], Atom(route[-1].relation, (*route[-1].arguments, (column, value)))]
    text, values = QueryWriter(relations, sources, literals).select(literals, (), {})
    return sql(
        "SELECT * FROM (SELECT DISTINCT {values}{rows}) holder ({names}, value)",
        values=Sql(", ".join(values[variable].code for variable in (*range(len(key.columns)), value))),
        rows=Sql(text, temporary=True),
        names=key_names(key),
    )


def rows_with(source: Source, column: str) -> Sql:
    """Give the `value` of each row, which stands in for `holders` where those are too many to list."""
    return Sql(f"SELECT source.{source.columns[column]} AS value FROM {source.table} source", temporary=True)


def commonest(held: Sql, least: int, most: int) -> Step:
    """Rank the values that have at least `least` holders by that number."""
    merits = "SELECT value, count(*) AS merit FROM ({held}) holder GROUP BY value HAVING count(*) >= {least}"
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


def most_telling(held: Sql, examples: Relation, most: int, *, regression: bool) -> Step:
    """Rank the values of `outcomes` by their log-likelihood ratio, if that is more than the best gets by chance."""
    of_numbers = """
        SELECT value, count(*) AS holders, count(*) * (avg(outcome) - mean) ^ 2 / nullif(2 * variance, 0) AS nats
        FROM ({held}) held, (SELECT avg(value) AS mean, var_pop(value) AS variance FROM {examples} example) overall
        GROUP BY value, mean, variance
        """
    of_classes = """
        SELECT value, sum(count) AS holders, sum(count * ln(count / (holders * share))) AS nats
        FROM (SELECT value, outcome, count(*), sum(count(*)) OVER (PARTITION BY value)::float8 AS holders
              FROM ({held}) held GROUP BY value, outcome) cell
        JOIN (SELECT class AS outcome, count(*) / sum(count(*)) OVER ()::float8 AS share
              FROM {examples} example GROUP BY class) overall USING (outcome)
        GROUP BY value
        """
    merits = sql(
        """
        SELECT value, merit
        FROM (SELECT value, nats / nullif(1 - holders / (SELECT count(*)::float8 FROM {examples} example), 0) AS merit,
                     count(*) OVER () AS rivals
              FROM ({values}) one WHERE holders > 1) one
        WHERE merit > ln(rivals)
        """,
        values=sql(of_numbers if regression else of_classes, held=held, examples=examples),
        examples=examples,
    )
    return _ranked(merits, most)


def _ranked(merits: Sql, most: int) -> Step:
    return Step(
        "categories",
        """
        SELECT value::text AS constant, merit, count(*) OVER () AS qualified
        FROM ({merits} OFFSET 0) one WHERE {ordinary}
        ORDER BY round(merit::numeric, 6) DESC, value LIMIT {most}
        """,
        merits=merits,
        ordinary=is_ordinary(Sql("value")),
        most=most,
    ).with_settings(**HASH_JOINS)

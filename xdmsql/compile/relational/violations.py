"""The query for where a clause fails."""

from collections.abc import Mapping, Sequence

from xdmsql.compile.relational.atomsets import Atom, Literal
from xdmsql.compile.relational.query_text import QueryWriter
from xdmsql.compile.relational.relations import Key, Relations, Source
from xdmsql.schema.names import distinct, sql_name
from xdmsql.steps import Sql, Step, identifier


def variable_columns(violation: Sequence[Literal], key: Key) -> dict[int, str]:
    """Name each variable of the key and the body after the column in which it first stands."""
    names = dict(enumerate(key.columns))
    for atom in (literal for literal in violation if isinstance(literal, Atom)):
        for column, term in atom.arguments:
            if isinstance(term, int):
                names.setdefault(term, f"{atom.relation}_{column}" if column in names.values() else column)
    return dict(zip(names, distinct(names.values(), sql_name), strict=True))


def violations_query(
    violation: Sequence[Literal], key: Key, relations: Relations, sources: Mapping[str, Source]
) -> str:
    """Write a query for each individual for which a clause fails, with the values of the body's variables there."""
    literals = [key.atom, *violation]
    text, values = QueryWriter(relations, sources, literals).select(literals, (), {})
    names = variable_columns(violation, key)
    outputs = ", ".join(f"{values[variable].code} AS {identifier(name).code}" for variable, name in names.items())
    return f"SELECT DISTINCT {outputs}{text} ORDER BY {', '.join(str(n + 1) for n in range(len(names)))}"


def violations(violation: Sequence[Literal], key: Key, relations: Relations, sources: Mapping[str, Source]) -> Step:
    return Step("violations", "{query}", query=Sql(violations_query(violation, key, relations, sources)))

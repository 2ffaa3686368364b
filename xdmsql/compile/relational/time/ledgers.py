"""The individuals of a ledger, such as the customers in one table of purchases, as a relation of their own."""

import re
from dataclasses import replace

from xdmsql.compile.relational.relations import Key, Relations, RelationSchema, Source
from xdmsql.schema.layout import ForeignKey
from xdmsql.schema.names import sql_name, unused
from xdmsql.steps import Sql, Step

_OPEN, _CLOSE = "(SELECT * FROM (SELECT DISTINCT ", " xdm_entry) xdm_keys WHERE xdm_keys IS NOT NULL)"
_OF_LEDGER = re.compile(rf"{re.escape(_OPEN)}(.*? AS k[0-9]+) FROM (.*){re.escape(_CLOSE)}", re.DOTALL)


def repeated_key(ledger: RelationSchema, key: Key) -> Step:
    """Select a row if two of a relation's rows have the same key."""
    assert ledger.own
    return Step(
        "repeated_key",
        "SELECT true FROM {rows} entry WHERE num_nulls({key}) = 0 GROUP BY {key} HAVING count(*) > 1 LIMIT 1",
        rows=Sql(ledger.own.code),
        key=Sql(", ".join(ledger.own_columns[column] for column in key.columns)),
    )


def set_apart(relations: Relations, key: Key) -> tuple[RelationSchema, RelationSchema]:
    """Make the relation of a ledger's individuals, and the ledger that refers to it.

    The individuals take over the foreign keys that their own key holds.
    """
    ledger = relations[key.relation]
    assert ledger.own and ledger.public
    plain = "_".join(sql_name(column).removesuffix("_id") for column in key.columns)
    name = unused(sql_name(plain), {sql_name(name) for name in relations})
    theirs = tuple(link for link in ledger.foreign_keys if set(link.columns) <= set(key.columns))
    names = {column: f"k{number}" for number, column in enumerate(key.columns)}

    def keys_in(source: Source) -> str:
        values = ", ".join(f"{source.columns[column]} AS {name}" for column, name in names.items())
        return f"{_OPEN}{values} FROM {source.table}{_CLOSE}"

    individuals = RelationSchema(
        name,
        {column: ledger.types[column] for column in key.columns},
        key.columns,
        theirs,
        own=Sql(keys_in(Source(ledger.own.code, ledger.own_columns))),
        own_columns=names,
        public=Source(keys_in(ledger.public), names),
    )
    links = (*(link for link in ledger.foreign_keys if link not in theirs), ForeignKey(key.columns, name, key.columns))
    return individuals, replace(ledger, foreign_keys=links)


def ledger_source(individuals: Source) -> Source | None:
    """Give the ledger's table and key that a source of `set_apart` reads, or None for any other source."""
    if not (found := _OF_LEDGER.fullmatch(individuals.table)):
        return None
    return Source(found[2], {str(n): code for n, code in enumerate(re.split(r" AS k[0-9]+(?:, |$)", found[1])[:-1])})

"""Views, queries and generated columns, attached or in a snapshot, as definitions in terms of an item's relations."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from xdmsql.compile.relational.atomsets import Atom
from xdmsql.compile.relational.learning.view_catalog import columns_behind
from xdmsql.language.statement import Clause
from xdmsql.operators.protocol import Context
from xdmsql.operators.relational.column_profile import Column
from xdmsql.schema.layout import TABLES, Attachment, Table, TabularLayout


class ViewDefinitions:
    """What the views, queries and generated columns among a statement's relations are computed from."""

    def __init__(self, statement: Clause, context: Context) -> None:
        classes = [clause for clause in statement.all("CLASS-PARAM") if "item" in clause.values]
        tables = _attached(statement.one("SOURCE"), context)
        of_class = [pair for clause in classes for pair in _attached(clause, context)]
        self._tables = {source.relations[0]: table for table, source in tables if not source.query}
        live = [name for table, source in (*tables, *of_class) if not table.origin for name in source.relations]
        reads = [row for table, _ in (*tables, *of_class) if table.origin for row in table.origin.reads]
        reads += context.runner.fetch(columns_behind(live)) if live and self._tables else ()
        self._behind: dict[tuple[str, str], list[tuple[tuple[str, str], str]]] = defaultdict(list)
        self.generated: dict[Column, set[str]] = defaultdict(set)  # with the columns of its row that each reads
        for schema, name, own, *table, column in reads:
            if not own:
                self._behind[schema, name].append(((table[0], table[1]), column))
            elif (schema, name) in self._tables:
                self.generated[self._tables[schema, name].name, own].add(column)
        self._bodies = {table.name: self._read_by_view(name) for name, table in self._tables.items()}
        self.class_body = [atom for _, source in of_class for atom in self._read_by(source)]

    def body(self, relation: str) -> list[Atom]:
        """Give an atom for each column that a view reads. A table has none."""
        return self._bodies.get(relation, [])

    def inputs(self, atoms: Iterable[Atom]) -> list[Atom]:
        """Give an atom for each column from which a column of these atoms is generated."""
        read = ((atom.relation, column) for atom in atoms for column, _ in atom.arguments)
        return [Atom(name, ((used, 0),)) for name, column in read for used in self.generated.get((name, column), ())]

    def _read_by_view(self, view: tuple[str, str]) -> list[Atom]:
        known = ((self._tables[name], column) for name, column in self._behind[view] if name in self._tables)
        return [Atom(table.name, ((column, 0),)) for table, column in known]

    def _read_by(self, source: Attachment) -> list[Atom]:
        """Give atoms for what an attachment reads. A query is kept as PostgreSQL spells it, naming each column."""
        atoms = [atom for name in source.relations for atom in self._read_by_view(name)]
        for table in (self._tables[name] for name in source.relations if name in self._tables):
            names = (column.name for column in table.columns)
            read = (name for name in names if re.search(rf"(?<!\w){re.escape(name)}(?!\w)", source.query or ""))
            atoms.append(Atom(table.name, tuple((name, 0) for name in read)))
        return atoms


def _attached(clause: Clause, context: Context) -> Sequence[tuple[Table, Attachment]]:
    """List an item's tables as attached, though this run may read a copy. A single table goes by the item's name."""
    item = context.items(clause)[0]
    tables = item.layout.tables if isinstance(item.layout, TabularLayout) else ()
    if item.layout.kind != TABLES:
        tables = tuple(replace(table, name=item.name) for table in tables)
    sources = ((table, table.origin.source if table.origin else table.source) for table in tables)
    return [(table, source) for table, source in sources if isinstance(source, Attachment)]

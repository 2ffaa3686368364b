"""What probes start from: individuals, the answers of passed tests, and joins that several probes share."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from xdmsql.compile.relational.atomsets import Atom, Literal, Pattern
from xdmsql.compile.relational.query_text import QueryWriter, Typed
from xdmsql.compile.relational.relations import Relations, RelationSchema, Source, merged_rows
from xdmsql.steps import HASH_JOINS, Sql, Step, in_shard, refuse_above, sql

INDIVIDUAL = -1  # its variable


class Anchor(NamedTuple):
    """Rows with `individual`, and v0, v1, … for the variables that have values already."""

    rows: Sql
    types: Mapping[int, str]
    joined: Pattern = ()  # a trunk's atoms. It also has columns of the last one's row.
    skipped: int = 0  # the first atoms of a probe, which have given the variables their values
    sharers: Sql | None = None  # where each row stands for several individuals: the table of `sharers`


class Join:
    """A join from anchors. Those and lists of constants are made relations, so that one writer joins them all."""

    def __init__(self, anchors: Sequence[Anchor], relations: Relations, sources: Mapping[str, Source]) -> None:
        self.relations, self._sources = dict(relations), dict(sources)
        self.literals: list[Literal] = []
        self._trunk = anchors[0].joined
        for anchor in anchors:
            columns = {f"v{variable}": (variable, kind) for variable, kind in anchor.types.items()}
            self.add(anchor.rows.code, {"individual": (INDIVIDUAL, "integer"), **columns})

    def add(self, table: str, columns: Mapping[str, tuple[int, str]]) -> None:
        # NUL is in no name of a user's.
        name, types = f"\0{len(self.relations)}", {f"\0{column}": kind for column, (_, kind) in columns.items()}
        self.relations[name] = RelationSchema(name, types, full=set(types))
        self._sources[name] = Source(table, dict(zip(types, columns, strict=True)))
        self.literals.append(Atom(name, tuple(zip(types, (variable for variable, _ in columns.values()), strict=True))))

    def join(self, atom: Atom, more: Sequence[tuple[str, int]] = ()) -> None:
        """Join an atom with more arguments, unless the trunk has its row already."""
        if not self._is_trunk_row(atom):
            if atom not in self._trunk:
                self.literals.append(Atom(atom.relation, (*atom.arguments, *more)))
            return
        trunk = self.literals[0]
        assert isinstance(trunk, Atom)
        own, row, source = self.relations[trunk.relation], self.relations[atom.relation], self._sources[trunk.relation]
        own.types |= row.types
        own.full |= row.full
        self._sources[own.name] = Source(source.table, {**source.columns, **self._sources[row.name].columns})
        given = () if atom in self._trunk else atom.arguments
        new = (pair for pair in (*given, *more) if pair not in self._trunk[-1].arguments)
        self.literals[0] = Atom(own.name, tuple(dict.fromkeys([*trunk.arguments, *new])))

    def written(self) -> tuple[str, dict[int, Typed]]:
        self._writer = QueryWriter(self.relations, self._sources, self.literals)
        return self._writer.select(self.literals, (), {})

    def alias(self, atom: Atom) -> str:
        """Give the alias of the row that an atom is part of."""
        if self._is_trunk_row(atom):
            return self._writer.rows[0][1]
        rows = (
            (sum(isinstance(term, int) and term >= 0 for _, term in row.arguments), alias)
            for row, alias in self._writer.rows
            if row.relation == atom.relation and set(row.arguments) >= set(atom.arguments)
        )
        return min(rows)[1]

    def column(self, atom: Atom, column: str) -> Typed:
        """Write a column of an atom's row. Unlike a variable, it may be null."""
        name = self._sources[atom.relation].columns[column]
        return Typed(f"{self.alias(atom)}.{name}", self.relations[atom.relation].types[column])

    def _is_trunk_row(self, atom: Atom) -> bool:
        return bool(self._trunk) and _are_one_row(self._trunk[-1], atom, self.relations)


def _are_one_row(atom: Atom, other: Atom, relations: Relations) -> bool:
    return atom == other or len(merged_rows([atom, other], relations)) == 1


def bindings(
    anchor: Anchor, atoms: Pattern, kept: Sequence[int], relations: Relations, sources: Mapping[str, Source], most: int
) -> tuple[Step, dict[int, str]]:
    """List the answers of a passed test, as the rows and the types of an anchor."""
    join = Join([anchor], relations, sources)
    join.literals += atoms
    text, values = join.written()
    names = {INDIVIDUAL: "individual", **{variable: f"v{variable}" for variable in kept}}
    step = Step(
        "bindings",
        "SELECT DISTINCT {names} FROM (SELECT {values}, row_number() OVER () AS so_far {rows}) found WHERE {fits}",
        names=Sql(", ".join(names.values())),
        values=Sql(", ".join(f"{values[variable].code} AS {name}" for variable, name in names.items())),
        rows=Sql(text),
        fits=refuse_above(Sql("so_far"), most),
    )
    return step.with_settings(**HASH_JOINS), {variable: values[variable].type for variable in kept}


def sharers(
    anchor: Anchor, atoms: Pattern, shared: Sequence[int], relations: Relations, sources: Mapping[str, Source]
) -> tuple[Step, dict[int, str]]:
    """Give each individual a `representative` with the same values of some variables, which the atoms determine."""
    join = Join([anchor], relations, sources)
    join.literals += atoms
    text, values = join.written()
    step = Step(
        "sharers",
        """
        SELECT {individual} AS individual, min({individual}) OVER (PARTITION BY {shared}) AS representative, {named}
        {rows}
        """,
        individual=Sql(values[INDIVIDUAL].code),
        shared=Sql(", ".join(values[variable].code for variable in shared)),
        named=Sql(", ".join(f"{values[variable].code} AS v{variable}" for variable in shared)),
        rows=Sql(text),
    )
    return step.with_settings(**HASH_JOINS), {variable: values[variable].type for variable in shared}


def representatives(table: Sql, types: Mapping[int, str], skipped: int) -> Anchor:
    """Start from one individual of each group in a table of `sharers`."""
    rows = sql("(SELECT * FROM {table} sharer WHERE individual = representative)", table=table)
    return Anchor(rows, types, skipped=skipped, sharers=table)


def trunk(
    anchors: Sequence[Anchor],
    atoms: Pattern,
    later: Collection[Atom],
    read: Collection[tuple[Atom, str]],
    relations: Relations,
    sources: Mapping[str, Source],
) -> tuple[Step, dict[int, str]]:
    """Make the join that several probes begin with, with just what their `later` atoms and the columns `read` need.

    An individual's rows lie together, which keeps grouping in the cache.
    """
    join = Join(anchors, relations, sources)
    join.literals += atoms
    text, values = join.written()
    individual, given = values.pop(INDIVIDUAL).code, atoms[-1].arguments
    last = {atom for atom in (*atoms, *later) if _are_one_row(atoms[-1], atom, relations)}
    used = [(atom, *pair) for atom in later for pair in atom.arguments if atom not in last or pair not in given]
    kept = {term for _, _, term in used}
    columns = {column for atom, column, *_ in (*used, *read) if atom in last}
    values = {variable: value for variable, value in values.items() if variable in kept}
    row = (join.column(atoms[-1], column).code for column in sources[atoms[-1].relation].columns if column in columns)
    step = Step(
        "trunk",
        f"SELECT {{values}} {{rows}} AND {in_shard(individual)} ORDER BY 1",
        values=Sql(", ".join([individual, *(f"{value.code} AS v{n}" for n, value in values.items()), *row])),
        rows=Sql(text if " WHERE " in text else f"{text} WHERE true"),
    )
    return step.with_settings(**HASH_JOINS), {variable: value.type for variable, value in values.items()}

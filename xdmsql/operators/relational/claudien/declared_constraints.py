"""Telling the clauses that only restate what the schema declares."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cache

from xdmsql.compile.relational.atomsets import AMONG, Atom, Pattern, Test, atoms_in, bound_variables
from xdmsql.compile.relational.check_constraints import declared_columns, exclusion_plan
from xdmsql.compile.relational.relations import Relations
from xdmsql.operators.relational.coverage_engine import CoverageEngine
from xdmsql.operators.relational.logic.entailment import Disjunction, opposite, row_of
from xdmsql.operators.relational.logic.templates import fillings_of
from xdmsql.operators.relational.setting import Setting
from xdmsql.operators.relational.wording.english import BOOLEANS
from xdmsql.postgres.runner import Runner
from xdmsql.schema.layout import Attachment, Layout, Respelled, TabularLayout
from xdmsql.steps import Sql


def is_certain_link(atom: Atom, before: Pattern, engine: CoverageEngine) -> bool:
    """Tell whether an atom only follows foreign keys that hold no null, from a row that is sure to be there."""
    relation, known = engine.relations[atom.relation], bound_variables([engine.key.atom, *before])
    referring = {column for key in relation.foreign_keys for column in key.columns}
    row = {column for column, term in atom.arguments if term in known}
    new = {column for column, _ in atom.arguments} - row
    is_there = not row <= referring or any(other.relation == atom.relation for other in (engine.key.atom, *before))
    is_link = bool(new) and new <= referring & relation.full and not fillings_of([atom])
    return is_link and is_there and bool(row) and row == set(relation.primary_key)


def restates_schema(clause: Disjunction, engine: CoverageEngine) -> bool:
    """Tell whether a clause says only that a foreign key or a boolean has a value, or that a table is empty."""
    values = fillings_of(list(atoms_in(clause.heads)))
    if len({(one.relation, one.column) for one in values}) == 1 and {one.test.value for one in values} == {*BOOLEANS}:
        return True
    if any(not engine.profile.sizes[atom.relation] for atom in clause.body):
        return True
    return any(isinstance(head, Atom) and is_certain_link(head, clause.body, engine) for head in clause.heads)


def implied_by_checks(
    clauses: Collection[Disjunction], setting: Setting, layout: Layout, runner: Runner
) -> set[Disjunction]:
    """Find the clauses whose violation needs a row that an attached table's CHECK constraints or enums forbid."""
    tables = _attached_tables(layout, setting.relations)
    if not tables or not clauses:
        return set()
    names, relations = list(tables), setting.relations
    declared = {(names[at], c): labels for at, c, labels in runner.fetch(declared_columns(list(tables.values())))}
    trials = [(clause, *row) for clause in clauses for row in _violating_rows(clause, relations, declared)]
    if not trials:
        return set()
    with setting.reading({name for _, name, _ in trials}):
        plan = cache(lambda name, tests: runner.fetch(exclusion_plan(tables[name], tests, relations[name].types))[0][0])
        return {clause for clause, *row in trials if plan(*row)[0]["Plan"].get("One-Time Filter") == "false"}


def _attached_tables(layout: Layout, relations: Relations) -> dict[str, Sql]:
    """Give the users' own tables by the names of their relations, which come first and in the same order."""
    tables = layout.tables if isinstance(layout, TabularLayout) else ()
    sources = (one.source.declared.source if isinstance(one.source, Respelled) else one.source for one in tables)
    named = zip(relations, sources, strict=False)
    return {name: one.own_rows for name, one in named if isinstance(one, Attachment) and not one.query}


def _violating_rows(
    clause: Disjunction, relations: Relations, declared: Mapping[tuple[str, str], Sequence[str] | None]
) -> Iterator[tuple[str, tuple[tuple[str, Test], ...]]]:
    """Yield each row's table, with the tests on declared columns that the row passes wherever the clause fails."""
    rows: dict[tuple[str, object], list[tuple[str, Test]]] = defaultdict(list)
    for at, atom in enumerate((*clause.body, *atoms_in(clause.heads))):
        row, is_head = row_of(atom, relations), at >= len(clause.body)
        tests = [(column, term) for column, term in atom.arguments if isinstance(term, Test)]
        if is_head and not (row and len(tests) == 1):
            continue  # that it fails says nothing sure of one row
        for column, test in tests:
            if (atom.relation, column) in declared:
                rows[atom.relation, row or at].append((column, opposite(test) if is_head else test))
    for (name, _), tests in rows.items():
        own = [(column, test) for column, test in tests if declared[name, column] is None]
        for column in sorted({column for column, _ in tests}):
            if (labels := declared[name, column]) is not None:
                passing = (label for label in labels if all(_may_pass(label, t) for c, t in tests if c == column))
                own.append((column, Test(AMONG, frozenset(passing))))
        yield name, tuple(own)


def _may_pass(label: str, test: Test) -> bool:
    return bool({"=": label == test.value, "<>": label != test.value}.get(test.operator, True))

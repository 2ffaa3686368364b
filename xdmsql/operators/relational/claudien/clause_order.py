"""Which of the clauses that hold are no news, and which are worth reading first."""

from xdmsql.compile.relational.atomsets import Atom, Pattern, Test, atoms_in, bound_variables
from xdmsql.operators.relational.coverage_engine import CoverageEngine
from xdmsql.operators.relational.findings.conditions import Route
from xdmsql.operators.relational.logic.entailment import Disjunction
from xdmsql.operators.relational.logic.templates import fillings_of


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
    """Tell whether a clause only says that a foreign key has a value, or that an empty table has no row."""
    if any(not engine.profile.sizes[atom.relation] for atom in clause.body):
        return True
    return any(isinstance(head, Atom) and is_certain_link(head, clause.body, engine) for head in clause.heads)


def remoteness(clause: Disjunction, engine: CoverageEngine) -> int:
    """Rank a clause: 0 if it is about the individual's own rows, 1 if about looked-up ones, and 2 if likely chance.

    Those are the clauses that end in a quartile, or that go from a looked-up row on to what else refers to it.
    """
    heads = list(atoms_in(clause.heads))
    has_bound = any(isinstance(term, Test) and term.operator != "=" for head in heads for _, term in head.arguments)
    routes = [Route.of((*clause.body, head), engine) for head in heads] or [Route.of(clause.body, engine)]
    lookups = [(lookup, route) for route in routes for lookup in route.lookups]
    if has_bound or any(at >= len(lookup.atoms) for lookup, route in lookups for at in route.branches):
        return 2
    return int(bool(lookups) or len({(one.relation, one.column) for one in fillings_of(heads)}) > 1)

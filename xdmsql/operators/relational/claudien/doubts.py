"""Why a clause that holds may be no rule of the individuals: it is about a lookup table, a quartile, or chance."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from math import log

from xdmsql.compile.relational.atomsets import Atom, Atomset, Pattern, Test, atoms_in, bound_variables, variables
from xdmsql.mining.findings import ALPHA
from xdmsql.mining.fisher import log_fisher
from xdmsql.operators.relational.claudien.claudien import Figures
from xdmsql.operators.relational.coverage_engine import CoverageEngine
from xdmsql.operators.relational.findings.conditions import Route
from xdmsql.operators.relational.logic.entailment import Disjunction
from xdmsql.operators.relational.logic.templates import fillings_of

DOUBTS = NO_DOUBT, LOOKUP, CHANCE, QUARTILE = None, "lookup", "chance", "quartile"  # in the order of the result

# What counts the violations of a clause without one part, the individuals that it is about, and those of them that
# the part does not excuse.
_Trial = tuple[Atomset, Atomset, Atomset]


def doubts(
    found: Mapping[Disjunction, Figures],
    engine: CoverageEngine,
    count: Callable[[list[Atomset]], list[int]],
    tried: int,
) -> dict[Disjunction, str | None]:
    """Give each clause its doubt. The test against chance is corrected for so many clauses `tried`."""
    trials = {clause: list(_trials(clause, engine)) for clause in found}
    atomsets = list(dict.fromkeys(atomset for own in trials.values() for trial in own for atomset in trial))
    counts = dict(zip(atomsets, count(atomsets), strict=True))

    def is_chance(clause: Disjunction, trial: _Trial) -> bool:
        violating, total, unexcused = (counts[atomset] for atomset in trial)
        excused = violating - found[clause].violations
        if excused > total - unexcused:  # the part excuses single rows, which counts of individuals cannot test
            return False
        return log_fisher(excused, violating, total - unexcused, total) > log(ALPHA / max(tried, 1))

    def doubt(clause: Disjunction) -> str | None:
        if any(one.test.operator != "=" for one in fillings_of(list(atoms_in(clause.heads)))):
            return QUARTILE
        if any(is_chance(clause, trial) for trial in trials[clause]):
            return CHANCE
        return LOOKUP if _is_about_lookups(clause, engine) else NO_DOUBT

    return {clause: doubt(clause) for clause in found}


def _trials(clause: Disjunction, engine: CoverageEngine) -> Iterator[_Trial]:
    """Leave out each head, and each test of the body. A list of one column's values is no matter of chance."""
    body, heads = clause
    atoms = [head for head in heads if isinstance(head, Atom)]
    columns = {(one.relation, *(column for column, _ in one.arguments)) for one in atoms}
    for head in heads if len(columns) > 1 else ():
        others = tuple(other for other in heads if other != head)
        yield Disjunction(body, others).violation, body, Disjunction(body, (head,)).violation
    tests = [
        atom for at, atom in enumerate(body) if _is_only_a_test(atom, body[:at], [*body[at + 1 :], *atoms], engine)
    ]
    for test in tests if len(atoms) == len(heads) else ():
        rest = tuple(atom for atom in body if atom != test)
        if heads:
            yield Disjunction(rest, heads).violation, rest, body
        elif len(tests) > 1:
            joins = tuple(atom for atom in body if atom not in tests)
            yield rest, joins, (*joins, test)


def _is_only_a_test(atom: Atom, before: Pattern, after: Sequence[Atom], engine: CoverageEngine) -> bool:
    new = set(variables(atom)) - bound_variables([engine.key.atom, *before])
    return _has_test(atom) and new.isdisjoint(bound_variables(after))


def _has_test(atom: Atom) -> bool:
    return any(isinstance(term, Test) for _, term in atom.arguments)


def _is_about_lookups(clause: Disjunction, engine: CoverageEngine) -> bool:
    """Tell whether all that a clause tests or concludes is said of looked-up rows, whoever refers to them."""
    heads = list(atoms_in(clause.heads))
    atoms, key_size = (*clause.body, *heads), len(engine.key.columns)
    lookups, looked_up, beyond = Route.of(atoms, engine).lookups, set[int](), set[Atom]()
    for at, atom in enumerate(atoms):
        looked_up.update(one.variable for one in lookups if len(one.atoms) == at)
        if not looked_up.isdisjoint(variables(atom)) and min(variables(atom)) >= key_size:
            looked_up.update(variables(atom))
            beyond.add(atom)
    return bool(beyond) and beyond.issuperset([*filter(_has_test, clause.body), *heads])

"""What every strategy's clause goes through: its thresholds are tuned, and needless literals dropped."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from xdmsql.compile.relational.atomsets import (
    AMONG,
    Atom,
    Atomset,
    Negation,
    Test,
    atoms_in,
    bound_variables,
    independent_parts,
    variables,
)
from xdmsql.compile.relational.relations import typed_value
from xdmsql.errors import InputError
from xdmsql.operators.relational.logic.entailment import opposite, row_of
from xdmsql.operators.relational.logic.refinement import linked
from xdmsql.operators.relational.rule_learning.body_space import atoms_of
from xdmsql.operators.relational.rule_learning.strategy import Search
from xdmsql.operators.relational.rule_learning.training_examples import Body, Concept, Scored

_VALUES_A_ROUND = 64
_ROUNDS = 3


def tuned(clause: Scored, concept: Concept, search: Search, quality: Callable[[Scored], Any]) -> Scored:
    """Move each threshold that the modes leave open to the best value that the training examples have."""
    free = {(m.relation, c) for m in search.space.bias.modes for c in m.operators if c not in m.given}
    for at, literal in enumerate(clause.body.literals):
        for atom, (column, term) in ((own, pair) for own in atoms_in([literal]) for pair in own.arguments):
            if isinstance(term, Test) and term.comparison not in ("=", "<>") and (atom.relation, column) in free:
                clause = _with_best_threshold(clause, at, column, concept, search, quality)
    return clause


def _with_best_threshold(
    clause: Scored, at: int, column: str, concept: Concept, search: Search, quality: Callable[[Scored], Any]
) -> Scored:
    """Tune one threshold, in rounds that each look between the neighbours of the last one's best value."""
    training, (literals, types) = search.training, clause.body
    literal = literals[at]
    atom: Any = literal.literals[0] if isinstance(literal, Negation) else literal
    operator, value = dict(atom.arguments)[column].operator, max(types) + 1
    kind = training.engine.relations[atom.relation].types[column]

    def changed(*terms: int | Test) -> Atom:
        pairs = ((c, new) for c, term in atom.arguments for new in (terms if c == column else [term]))
        return Atom(atom.relation, tuple(pairs))

    def with_threshold(threshold: Any) -> Body:
        own = changed(Test(operator, threshold))
        return Body((*literals[:at], Negation((own,)) if atom is not literal else own, *literals[at + 1 :]), types)

    bounds: list[Test] = []
    for _ in range(_ROUNDS):
        opened = (*atoms_of(literals[:at]), changed(value, *bounds), *atoms_of(literals[at + 1 :]))
        parts = independent_parts(opened, range(search.space.bias.key_size))
        (part,) = (tuple(part) for part in parts if value in bound_variables(part))
        values = []
        step = training.bindings.values_between(part, value, training.examples(concept), _VALUES_A_ROUND)
        for (text,) in training.runner.fetch(step):
            with suppress(InputError):  # such as NaN, for which no constant can be written
                values.append(typed_value(text, kind, column))
        scored = training.score(list(map(with_threshold, values)), concept)
        if not scored:
            break
        top = max(map(quality, scored))
        # The middle of equally good values is the least likely to misjudge a new example.
        ties = [place for place, one in enumerate(scored) if quality(one) == top]
        place = ties[len(ties) // 2]
        clause = scored[place] if top >= quality(clause) else clause
        if len(values) < _VALUES_A_ROUND:
            break
        bounds = [Test(">=", values[max(place - 1, 0)]), *(Test("<=", one) for one in values[place + 1 : place + 2])]
    return clause


def simplified(clause: Scored, concept: Concept, search: Search) -> Scored:
    """Drop each literal that keeps out no negative."""
    while shorter := list(_shorter(clause.body, search.space.bias.key_size)):
        fitting = (one for one in search.training.score(shorter, concept) if one.negatives <= clause.negatives)
        if not (best := search.best(fitting, lambda one: one.positives)):
            break
        clause = best
    return clause


def without_needless_negation(clause: Scored, concept: Concept, search: Search) -> Scored:
    """Turn each negated test of one row into the opposite test, unless a missing value makes them differ."""
    literals, types = clause.body
    for at, literal in enumerate(literals):
        for atom in atoms_in([literal]) if isinstance(literal, Negation) else ():
            tested = [column for column, term in atom.arguments if isinstance(term, Test)]
            is_one_row = row_of(atom, search.training.engine.relations) and all(types[v] for v in variables(atom))
            is_group = any(isinstance(term, Test) and term.operator == AMONG for _, term in atom.arguments)
            if len(tested) == 1 and is_one_row and not is_group:
                turned = Atom(
                    atom.relation, tuple((c, opposite(t) if isinstance(t, Test) else t) for c, t in atom.arguments)
                )
                own = clause.body.literals
                (other,) = search.training.score([Body((*own[:at], turned, *own[at + 1 :]), types)], concept)
                clause = other if (other.positives, other.negatives) == (clause.positives, clause.negatives) else clause
    return clause


def _shorter(body: Body, key_size: int) -> Iterator[Body]:
    """Drop each literal in turn, where the rest hangs together and still gives its variables values."""
    given = bound_variables(body.literals) - set(range(key_size))
    for at in reversed(range(len(body.literals))):
        rest: Atomset = body.literals[:at] + body.literals[at + 1 :]
        atoms, lost = atoms_of(rest), given - bound_variables(rest)
        is_safe = all(lost.isdisjoint(variables(literal)) for literal in rest)
        if rest and is_safe and len(linked(atoms, key_size)) == len(set(atoms)):
            yield Body(rest, body.types)

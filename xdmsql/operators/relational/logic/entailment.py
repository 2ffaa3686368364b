"""Whether a clause follows from others: a search for a model of theirs in which it fails."""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import count, filterfalse
from operator import itemgetter
from typing import NamedTuple

from xdmsql.compile.relational.atomsets import Atom, Atomset, Negation, Operation, Pattern, Test, substituted, variables
from xdmsql.compile.relational.relations import Key, Relations
from xdmsql.operators.relational.logic.subsumption import (
    Substitution,
    folds_into,
    implies,
    matches,
    substitutions,
    unchanged,
)

MAX_CASES = 40  # that one proof tells apart

_OPPOSITE = {"<": ">=", ">=": "<", ">": "<=", "<=": ">", "=": "<>", "<>": "="}
_INVENTED = 1000  # variables from here on stand for what a head only says to exist

Head = Atom | Operation  # an operation says that two variables are equal
_Case = tuple[int, list[Head]]  # a clause's place, and the heads of an instance of it, of which one must yet hold


class Disjunction(NamedTuple):
    """Wherever the body holds, one of the heads does. A variable that only a head has stands for some value."""

    body: Pattern
    heads: tuple[Head, ...]

    @property
    def violation(self) -> Atomset:
        failing = (Negation((h,)) if isinstance(h, Atom) else Operation("<>", h.operands) for h in self.heads)
        return (*self.body, *failing)


def opposite(test: Test) -> Test:
    """Give the test that a value passes exactly if it fails this one."""
    return Test(_OPPOSITE[test.operator], test.value)


def row_of(atom: Atom, relations: Relations) -> tuple[object, ...] | None:
    """Give a value that is equal for atoms that are sure to be about one row, or None without the primary key."""
    key, terms = relations[atom.relation].primary_key, dict(atom.arguments)
    return (atom.relation, *(terms[column] for column in key)) if key and all(c in terms for c in key) else None


def _marks(atoms: Sequence[Atom]) -> frozenset[object]:
    """Collect the columns and constants of some atoms. Atoms fold only into those that have all their marks."""
    return frozenset(
        (atom.relation, column, term.value if isinstance(term, Test) and term.operator == "=" else None)
        for atom in atoms
        for column, term in atom.arguments
    )


def _offered_marks(facts: Sequence[Atom]) -> frozenset[object]:
    return _marks(facts) | {(atom.relation, column, None) for atom in facts for column, _ in atom.arguments}


class Theory:
    """A set of clauses that can tell what follows from them. It also knows that a row has one value in a column."""

    def __init__(self, key: Key, relations: Relations, *, identity: bool) -> None:
        self.clauses: dict[Disjunction, frozenset[object]] = {}
        self.comparisons = 0  # how often a proof has looked at a clause or an open case
        self._key = key
        self._relations = relations
        self._identity = identity
        self._individual = unchanged((), len(key.columns))
        self._invented = count(_INVENTED)
        self._cases = 0

    def add(self, clause: Disjunction) -> None:
        self.clauses[clause] = _marks(clause.body)

    def entails(self, clause: Disjunction) -> bool:
        """Tell whether a clause is proved within `MAX_CASES` cases."""
        facts = [self._key.atom, *clause.body]
        known = unchanged(facts, 0)
        facts += [denied for head in clause.heads for denied in self._denied(head, facts)]
        self._cases = MAX_CASES
        return self._closes([], [], facts, [self.grounded(head, known) for head in clause.heads])

    def drop_implied(self) -> None:
        """Drop each clause that follows from the others, starting with the last and longest."""
        for clause in reversed(list(self.clauses)):
            marks = self.clauses.pop(clause)
            if not self.entails(clause):
                self.clauses[clause] = marks

    def first_consequences(self, body: Pattern) -> set[frozenset[Head]]:
        """Find what the clauses say at once of a body's variables, as sets of alternatives. This is the quick test."""
        return {frozenset(heads) for _, heads in self._open_instances([], [self._key.atom, *body])}

    def _denied(self, head: Head, facts: Sequence[Atom]) -> Iterator[Atom]:
        """Where a row is known to have a value, a test that fails on it is the opposite test that holds."""
        if isinstance(head, Atom) and (row := row_of(head, self._relations)):
            relation = self._relations[head.relation]
            others = [(column, term) for column, term in head.arguments if column not in relation.primary_key]
            if len(others) == 1 and any(row_of(fact, self._relations) == row for fact in facts):
                ((column, test),) = others
                if isinstance(test, Test) and column in relation.full:
                    arguments = ((c, opposite(test) if c == column else term) for c, term in head.arguments)
                    yield Atom(head.relation, tuple(arguments))

    def _closes(self, facts: list[Atom], cases: list[_Case], new: list[Atom], goals: list[Head]) -> bool:
        """Tell whether each model of the facts, the new ones and the clauses makes a goal true.

        `cases` are those that the old facts left open.
        """
        while not self._is_settled(new, known := [*facts, *new], goals):
            cases, facts = self._cases_after(facts, cases, new, goals), known
            if not all(heads for _, heads in cases):
                return True
            usable = [heads for _, heads in cases if not any(map(_invents_from_invented, heads))]
            if sure := [heads[0] for heads in usable if len(heads) == 1 and isinstance(heads[0], Atom)]:
                new = list(map(self._with_invented, dict.fromkeys(sure)))
                continue
            self._cases -= 1
            if not usable or self._cases < 0:
                return False
            return all(self._closes_with(head, facts, cases, goals) for head in min(usable, key=len))
        return True

    def _closes_with(self, head: Head, facts: list[Atom], cases: list[_Case], goals: list[Head]) -> bool:
        if isinstance(head, Atom):
            return self._closes(facts, cases, [self._with_invented(head)], goals)
        kept, gone = sorted(variables(head))
        merged = [substituted(part, lambda v: kept if v == gone else v) for part in (*facts, *goals)]
        return self._closes([], [], merged[: len(facts)], merged[len(facts) :])

    def _cases_after(self, facts: list[Atom], cases: list[_Case], new: list[Atom], goals: list[Head]) -> list[_Case]:
        """Update the open cases, which only new facts can close or open. Drop heads that would settle the proof."""
        holds, known = cache(lambda head: _holds(head, new)), [*facts, *new]
        now_settles = cache(lambda head: isinstance(head, Atom) and self._is_settled([head], new, ()))
        settles = cache(lambda head: isinstance(head, Atom) and self._is_settled([head], known, goals))
        self.comparisons += len(self.clauses) + len(cases)
        left = [(at, list(filterfalse(now_settles, heads))) for at, heads in cases if not any(map(holds, heads))]
        left += ((at, list(filterfalse(settles, heads))) for at, heads in self._open_instances(facts, new))
        return sorted(left, key=itemgetter(0))

    def _is_settled(self, new: Sequence[Atom], facts: Sequence[Atom], goals: Sequence[Head]) -> bool:
        """Tell whether the new facts reach a goal, or contradict what is known of a row."""
        return any(_holds(goal, new) for goal in goals) or any(self._clashes(one, facts) for one in new)

    def _clashes(self, one: Atom, facts: Sequence[Atom]) -> bool:
        tests = {column: term for column, term in one.arguments if isinstance(term, Test)}
        row = tests and row_of(one, self._relations)
        return bool(row) and any(
            _exclusive(tests[column], term) and row == row_of(other, self._relations)
            for other in facts
            if other.relation == one.relation
            for column, term in other.arguments
            if column in tests and isinstance(term, Test)
        )

    def _open_instances(self, old: list[Atom], new: list[Atom]) -> Iterator[_Case]:
        """Yield each instance of a clause whose body holds only with the new facts, and whose heads do not yet."""
        facts, fresh = [*old, *new], _offered_marks(new)
        marks, holds = fresh | _offered_marks(old), cache(lambda head: _holds(head, facts))
        answers = cache(lambda body: list(filter(self._is_instance, self._new_answers(body, old, new))))
        for at, (clause, needed) in enumerate(self.clauses.items()):
            if needed <= marks and not (old and needed.isdisjoint(fresh)):
                for values in answers(clause.body):
                    heads = [self.grounded(head, values) for head in clause.heads]
                    if not any(map(holds, heads)):
                        yield at, heads

    def _new_answers(self, body: Pattern, old: list[Atom], new: list[Atom]) -> Iterator[Substitution]:
        """Yield a body's answers that use a new fact, by the first atom that one answers."""
        if not body and not old:
            yield self._individual
        for at, atom in enumerate(body):
            for first in matches(atom, new, self._individual):
                for earlier in substitutions(body[:at], old, first):
                    yield from substitutions(body[at + 1 :], old + new, earlier)

    def _is_instance(self, values: Substitution) -> bool:
        """Tell whether an answer can be used. A bound tells that there is a value but not which, so it cannot."""
        are_variables = all(isinstance(value, int) for value in values.values())
        return are_variables and (not self._identity or len(set(values.values())) == len(values))

    @staticmethod
    def grounded(head: Head, values: Substitution) -> Head:
        """Put values for a head's variables. Those that only the head has are numbered below 0."""
        own = dict(values)
        grounded: Head = substituted(head, lambda v: own.setdefault(v, len(values) - len(own) - 1))
        return grounded

    def _with_invented(self, head: Head) -> Atom:
        new = {variable: next(self._invented) for variable in variables(head) if variable < 0}
        fact: Atom = substituted(head, lambda variable: new.get(variable, variable))
        return fact


def _holds(head: Head, facts: Sequence[Atom]) -> bool:
    if isinstance(head, Operation):
        return head.operands[0] == head.operands[1]
    return folds_into([head], facts, {variable: variable for variable in variables(head) if variable >= 0})


def _invents_from_invented(head: Head) -> bool:
    """Tell whether a head asks for such as a parent's parent. Leaving these out keeps a model finite."""
    own = variables(head)
    return min(own, default=0) < 0 and max(own) >= _INVENTED


def _exclusive(one: Test, other: Test) -> bool:
    if one.operator == other.operator == "=":
        return bool(one.value != other.value)
    return implies(one, opposite(other)) or implies(other, opposite(one))

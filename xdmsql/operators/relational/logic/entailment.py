"""Whether a clause follows from others: a search for a model of theirs in which it fails."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import count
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
_MOST_CLAIMS = 20_000  # that are remembered
_INVENTED = 1000  # variables from here on stand for what a head only says to exist

Head = Atom | Operation  # an operation says that two variables are equal


@dataclass(frozen=True, eq=False, slots=True)
class _Claim:
    """A grounded head, with what a proof asks of it many times."""

    head: Head
    fixed: dict[int, int]  # each of its variables that a fact must have, for itself
    row: object  # of an atom that tests a row whose key it has, or None
    invents_from_invented: bool  # asks for such as a parent's parent. Leaving these out keeps a model finite.


_Case = tuple[int, list[_Claim]]  # a clause's place, and the heads of an instance of it, of which one must yet hold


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


def _marks(atoms: Sequence[Atom]) -> set[object]:
    """Collect the columns and constants of some atoms. Atoms fold only into those that have all their marks."""
    return {
        (atom.relation, column, term.value if isinstance(term, Test) and term.operator == "=" else None)
        for atom in atoms
        for column, term in atom.arguments
    }


class _Facts:
    """Some atoms, arranged to tell at once that most heads have nothing to do with them."""

    def __init__(self, claims: Sequence[_Claim]) -> None:
        self.atoms = [claim.head for claim in claims if isinstance(claim.head, Atom)]
        self._variables = {variable for claim in claims for variable in claim.fixed}
        self._rows: dict[object, list[Atom]] = {}
        for claim, atom in zip(claims, self.atoms, strict=True):
            if claim.row:
                self._rows.setdefault(claim.row, []).append(atom)

    def prove(self, claim: _Claim) -> bool:
        head = claim.head
        if isinstance(head, Operation):
            return head.operands[0] == head.operands[1]
        return claim.fixed.keys() <= self._variables and folds_into([head], self.atoms, claim.fixed)

    def contradict(self, claim: _Claim) -> bool:
        if claim.row not in self._rows or not isinstance(claim.head, Atom):
            return False
        tests = {column: term for column, term in claim.head.arguments if isinstance(term, Test)}
        return any(
            _exclusive(tests[column], term)
            for other in self._rows[claim.row]
            for column, term in other.arguments
            if column in tests and isinstance(term, Test)
        )


class Theory:
    """A set of clauses that can tell what follows from them. It also knows that a row has one value in a column."""

    def __init__(self, key: Key, relations: Relations, *, identity: bool) -> None:
        self.clauses: dict[Disjunction, int] = {}  # each with a bit for each of its body's marks
        self.comparisons = 0  # how often a proof has looked at a clause or an open case
        self._key = key
        self._relations = relations
        self._identity = identity
        self._individual = unchanged((), len(key.columns))
        self._invented = count(_INVENTED)
        self._cases = 0
        self._bits: dict[object, int] = {}
        self._claim = lru_cache(_MOST_CLAIMS)(self._new_claim)

    def add(self, clause: Disjunction) -> None:
        self.clauses[clause] = sum(self._bits.setdefault(mark, 1 << len(self._bits)) for mark in _marks(clause.body))

    def entails(self, clause: Disjunction) -> bool:
        """Tell whether a clause is proved within `MAX_CASES` cases."""
        facts = [self._key.atom, *clause.body]
        known = unchanged(facts, 0)
        facts += [denied for head in clause.heads for denied in self._denied(head, facts)]
        self._cases, self._invented = MAX_CASES, count(_INVENTED)
        goals = [self._claim(self.grounded(head, known)) for head in clause.heads]
        return self._closes([], [], list(map(self._claim, facts)), goals)

    def drop_implied(self) -> None:
        """Drop each clause that follows from the others, starting with the last and longest."""
        for clause in reversed(list(self.clauses)):
            marks = self.clauses.pop(clause)
            if not self.entails(clause):
                self.clauses[clause] = marks

    def first_consequences(self, body: Pattern) -> set[frozenset[Head]]:
        """Find what the clauses say at once of a body's variables, as sets of alternatives. This is the quick test."""
        facts = _Facts(list(map(self._claim, (self._key.atom, *body))))
        return {frozenset(one.head for one in heads) for _, heads in self._open_instances([], facts.atoms, facts)}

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

    def _new_claim(self, head: Head) -> _Claim:
        own = variables(head)
        row = None
        if isinstance(head, Atom) and any(isinstance(term, Test) for _, term in head.arguments):
            row = row_of(head, self._relations)
        invents_again = min(own, default=0) < 0 and max(own) >= _INVENTED
        return _Claim(head, {variable: variable for variable in own if variable >= 0}, row, invents_again)

    def _closes(self, facts: list[_Claim], cases: list[_Case], new: list[_Claim], goals: list[_Claim]) -> bool:
        """Tell whether each model of the facts, the new ones and the clauses makes a goal true.

        `cases` are those that the old facts left open.
        """
        while True:
            facts = [*facts, *new]
            added, known = _Facts(new), _Facts(facts)
            if any(map(added.prove, goals)) or any(map(known.contradict, new)):
                return True
            cases = self._cases_after(cases, added, known, goals)
            if not all(heads for _, heads in cases):
                return True
            usable = [heads for _, heads in cases if not any([one.invents_from_invented for one in heads])]  # noqa: C419
            if sure := [heads[0].head for heads in usable if len(heads) == 1 and isinstance(heads[0].head, Atom)]:
                new = list(map(self._with_invented, dict.fromkeys(sure)))
                continue
            self._cases -= 1
            if not usable or self._cases < 0:
                return False
            return all(self._closes_with(one.head, facts, cases, goals) for one in min(usable, key=len))

    def _closes_with(self, head: Head, facts: list[_Claim], cases: list[_Case], goals: list[_Claim]) -> bool:
        if isinstance(head, Atom):
            return self._closes(facts, cases, [self._with_invented(head)], goals)
        kept, gone = sorted(variables(head))
        merged = [self._claim(substituted(one.head, lambda v: kept if v == gone else v)) for one in (*facts, *goals)]
        return self._closes([], [], merged[: len(facts)], merged[len(facts) :])

    def _cases_after(self, cases: list[_Case], added: _Facts, known: _Facts, goals: list[_Claim]) -> list[_Case]:
        """Update the open cases, which only new facts can close or open. Drop heads that would settle the proof."""

        @cache
        def settles(claim: _Claim) -> bool:
            if not isinstance(claim.head, Atom):
                return False
            return known.contradict(claim) or any(map(_Facts([claim]).prove, goals))

        self.comparisons += len(self.clauses) + len(cases)
        claims = {claim for _, heads in cases for claim in heads}
        proved, refuted = set(filter(added.prove, claims)), set(filter(added.contradict, claims))
        left = [
            (at, heads if refuted.isdisjoint(heads) else [one for one in heads if one not in refuted])
            for at, heads in cases
            if proved.isdisjoint(heads)
        ]
        opened = self._open_instances(known.atoms[: len(known.atoms) - len(added.atoms)], added.atoms, known)
        left += ((at, [one for one in heads if not settles(one)]) for at, heads in opened)
        return sorted(left, key=itemgetter(0))

    def _open_instances(self, old: list[Atom], new: list[Atom], facts: _Facts) -> Iterator[_Case]:
        """Yield each instance of a clause whose body holds only with the new facts, and whose heads do not yet."""
        fresh, holds = self._offered_marks(new), cache(facts.prove)
        lacking = ~(fresh | self._offered_marks(old))
        answers = cache(lambda body: list(filter(self._is_instance, self._new_answers(body, old, new))))
        for at, (clause, needed) in enumerate(self.clauses.items()):
            if not needed & lacking and (needed & fresh or not old):
                for values in answers(clause.body):
                    heads = [self._claim(self.grounded(head, values)) for head in clause.heads]
                    if not any(map(holds, heads)):
                        yield at, heads

    def _offered_marks(self, facts: Sequence[Atom]) -> int:
        columns = {(atom.relation, column, None) for atom in facts for column, _ in atom.arguments}
        return sum(self._bits.get(mark, 0) for mark in _marks(facts) | columns)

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

    def _with_invented(self, head: Head) -> _Claim:
        new = {variable: next(self._invented) for variable in variables(head) if variable < 0}
        return self._claim(substituted(head, lambda variable: new.get(variable, variable)))


def _exclusive(one: Test, other: Test) -> bool:
    if one.operator == other.operator == "=":
        return bool(one.value != other.value)
    return implies(one, opposite(other)) or implies(other, opposite(one))

"""CLAUDIEN: the search for the most general clauses that hold in the individuals.

It goes from short bodies to long ones, and keeps a clause only if it does not follow from those kept so far.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cache
from itertools import combinations, islice
from typing import NamedTuple

from xdmsql.compile.relational.atomsets import Atom, Atomset, Operation, Pattern, Test, substituted, variables
from xdmsql.errors import LimitError
from xdmsql.operators.relational.bias.modes import Types
from xdmsql.operators.relational.coverage_engine import CoverageEngine
from xdmsql.operators.relational.logic.entailment import Disjunction, Head, Theory, row_of
from xdmsql.operators.relational.logic.refinement import Bias, linked
from xdmsql.operators.relational.logic.subsumption import canonical, folds_into, unchanged

_ATOMSETS_A_COUNT = 10_000


@dataclass(frozen=True)
class ClauseDemands:
    """What a clause must meet, and how far the search may go."""

    min_count: int
    confidence: Fraction
    head_sizes: range
    equality: bool
    nodes: int
    comparisons: int  # in all proofs together, which grow with the square of the clauses kept


class Figures(NamedTuple):
    individuals: int  # that the clause is about
    violations: int


@dataclass
class _Body:
    atoms: Pattern
    types: Types
    count: int = 0
    heads: dict[Head, int] = field(default_factory=dict)  # with the individuals for which both hold


class Claudien:
    def __init__(
        self, engine: CoverageEngine, bias: Bias, demands: ClauseDemands, as_counted: Callable[[Atomset], Atomset]
    ) -> None:
        """The bias's `max_literals` is that of a body. `as_counted` adds what object identity asks for."""
        self.stopped_at: int | None = None  # the size of the bodies among which the nodes ran out
        self._engine = engine
        self._bias = bias
        self._steps = replace(bias, max_literals=bias.max_literals + 1).steps  # the longest body still gets a head
        self._demands = demands
        self._as_counted = as_counted
        self._nodes = demands.nodes
        self._theory = Theory(engine.key, engine.relations, identity=bias.identity)
        self._figures: dict[Disjunction, Figures] = {}
        self._counts: dict[Pattern, int] = {(): engine.people.rows}
        self._form = cache(lambda atoms: canonical(atoms, bias.key_size))

    @property
    def tried(self) -> int:
        """The bodies and clauses that were counted."""
        return self._demands.nodes - self._nodes

    def search(self) -> dict[Disjunction, Figures]:
        """Find the clauses that hold, of which none follows from the others."""
        everyone = _Body((), dict(enumerate(self._bias.key_types)), self._engine.people.rows)
        level = [everyone] if everyone.count >= self._demands.min_count else []
        for size in range(self._bias.max_literals + 1):
            if len(level) * sum(len(mode.choices) for mode in self._bias.modes) > self._nodes:
                level.sort(key=lambda body: -body.count)  # if the nodes run out, it is on the rarest bodies
            longer = self._extend(level)
            for head_size in filter(None, self._demands.head_sizes):
                self._try_heads(level, head_size)
            if self._nodes < 0:
                self.stopped_at = size
                break
            if size < self._bias.max_literals:
                level = [body for body in longer if not self._is_denied(body) and body.count >= self._demands.min_count]
        self._theory.drop_implied()
        return {clause: self._figures[clause] for clause in self._theory.clauses}

    def _extend(self, level: Sequence[_Body]) -> list[_Body]:
        """Count each body with one more atom. That atom is a head to try, and the whole is a longer body."""
        longer: dict[Pattern, _Body] = {}
        extensions = []
        for body in level:
            if len(longer) > self._nodes:
                break
            for atom, types in self._next_atoms(body):
                atoms = (*body.atoms, atom)
                if all(self._counts.get(part, 0) >= self._demands.min_count for part in self._parts(atoms)):
                    form = canonical(atoms, self._bias.key_size)
                    extensions.append((body, atom, longer.setdefault(form, _Body(atoms, types))))
        self._nodes -= len(longer)
        for (form, body), count in zip(longer.items(), self.count([b.atoms for b in longer.values()]), strict=True):
            self._counts[form] = body.count = count
        for body, atom, whole in extensions:
            is_news = not folds_into([atom], body.atoms, unchanged(body.atoms, self._bias.key_size))
            if is_news and whole.count >= self._demands.min_count:
                body.heads[atom] = whole.count
        for body in level if self._demands.equality else ():
            pairs = (pair for pair in combinations(body.types, 2) if body.types[pair[0]] == body.types[pair[1]])
            body.heads |= {Operation("=", pair): body.count for pair in pairs}
        return list(longer.values())

    def _next_atoms(self, body: _Body) -> Iterator[tuple[Atom, Types]]:
        for mode, linking in self._steps(body.atoms, body.types):
            atoms = (mode.atom(linking, constants) for constants in mode.choices)
            types = {**body.types, **mode.typed(linking)}
            yield from ((a, types) for a in atoms if not any(self._overlap(a, other) for other in body.atoms))

    def _overlap(self, atom: Atom, other: Atom) -> bool:
        """Tell whether two atoms are equal, or say different things of the same column of one row."""
        if atom.relation != other.relation or atom == other:
            return atom == other
        relations = self._engine.relations
        if not (row := row_of(atom, relations)) or row != row_of(other, relations):
            return False
        theirs = dict(other.arguments)
        return any(theirs.get(column, term) != term for column, term in atom.arguments)

    def _parts(self, atoms: Pattern) -> list[Pattern]:
        """List the bodies with one atom less that the search has met or ruled out."""
        parts = (atoms[:at] + atoms[at + 1 :] for at in range(len(atoms)) if self._is_leaf(atoms, at))
        return [self._form(part) for part in parts if len(linked(part, self._bias.key_size)) == len(part) or not part]

    def _is_leaf(self, atoms: Pattern, at: int) -> bool:
        """Tell whether no later atom uses a variable that this one brings in."""
        new = set(variables(atoms[at])) - unchanged(atoms[:at], self._bias.key_size).keys()
        return all(new.isdisjoint(variables(later)) for later in atoms[at + 1 :])

    def _is_denied(self, body: _Body) -> bool:
        """Try the clause without a head. It is about those for which the rarest part of the body holds."""
        parts = [self._counts[part] for part in self._parts(body.atoms)]
        only_a_rare_value = len(parts) < 2 and body.count > 0
        if 0 not in self._demands.head_sizes or only_a_rare_value or not parts:
            return False
        if body.count > self._allowed(min(parts)):
            return False
        self._accept(Disjunction(body.atoms, ()), Figures(min(parts), body.count))
        self._counts[self._form(body.atoms)] = 0
        return True

    def _try_heads(self, level: Sequence[_Body], size: int) -> None:
        """Count the violations of each body with heads of one size, and accept the clauses that hold."""
        found = ((body, heads) for body in level for heads in self._head_sets(body, size))
        candidates = list(islice(found, max(self._nodes, 0) + 1))
        self._nodes -= len(candidates)
        clauses = [Disjunction(body.atoms, _apart(heads, len(body.types))) for body, heads in candidates]
        violations = self.count(clause.violation for clause in clauses)
        holding = [
            (clause, Figures(body.count, violating))
            for (body, _), clause, violating in zip(candidates, clauses, violations, strict=True)
            if violating <= self._allowed(body.count)
        ]
        # Of clauses that imply each other, the one that is about the most individuals is kept.
        for clause, figures in sorted(holding, key=lambda one: (-one[1].individuals, one[1].violations)):
            self._accept(clause, figures)

    def _head_sets(self, body: _Body, size: int) -> Iterator[tuple[Head, ...]]:
        """Yield the sets of heads that are common enough to cover the body, and that no clause so far gives at once."""
        needed = body.count - self._allowed(body.count)
        heads = sorted(body.heads, key=lambda head: -body.heads[head])
        if sum(body.heads[head] for head in heads[:size]) < needed:
            return
        known = self._theory.first_consequences(body.atoms)
        grounded = {head: Theory.grounded(head, unchanged(body.atoms, self._bias.key_size)) for head in heads}

        def grown(chosen: tuple[Head, ...], start: int, total: int) -> Iterator[tuple[Head, ...]]:
            own = [grounded[head] for head in chosen]
            if any(frozenset(part) in known for n in range(len(own) + 1) for part in combinations(own, n)):
                return
            if len(chosen) == size:
                yield chosen
                return
            for at in range(start, len(heads)):
                if total + body.heads[heads[at]] * (size - len(chosen)) < needed:
                    break
                if not any(_bound_one_value(heads[at], other) for other in chosen):
                    yield from grown((*chosen, heads[at]), at + 1, total + body.heads[heads[at]])

        yield from grown((), 0, 0)

    def _accept(self, clause: Disjunction, figures: Figures) -> None:
        if self._theory.comparisons > self._demands.comparisons:
            raise LimitError(
                f"So many clauses hold ({len(self._theory.clauses):,} so far) that telling which follow from others "
                f"passes the limit of {self._demands.comparisons:,} comparisons. Lower --max-head, raise the support, "
                "leave out columns with --ignore, or raise --nodes."
            )
        if not self._theory.entails(clause):
            self._theory.add(clause)
            self._figures[clause] = figures

    def _allowed(self, individuals: int) -> int:
        """Compute how many of so many individuals may violate a clause."""
        share = self._demands.confidence
        return individuals * (share.denominator - share.numerator) // share.denominator

    def count(self, atomsets: Iterable[Atomset]) -> list[int]:
        """Count the individuals of each atomset, in batches that bound the client's memory."""
        waiting = map(self._as_counted, atomsets)
        shares = iter(lambda: list(islice(waiting, _ATOMSETS_A_COUNT)), [])
        return [found.individuals for share in shares for found in self._engine.count(share)]


def _apart(heads: Sequence[Head], known: int) -> tuple[Head, ...]:
    """Give each head variables of its own for what the body does not have."""
    if all(variable < known for head in heads[1:] for variable in variables(head)):
        return tuple(heads)
    numbers: dict[tuple[int, int], int] = {}
    return tuple(
        substituted(head, lambda v, at=at: v if v < known else numbers.setdefault((at, v), known + len(numbers)))  # type: ignore[misc]
        for at, head in enumerate(heads)
    )


def _bound_one_value(one: Head, other: Head) -> bool:
    """Tell whether two heads bound the same value, as in x >= 5 or x < 9, which says nothing."""

    def form(head: Head) -> object:
        if isinstance(head, Operation):
            return head
        return head.relation, [(c, None if isinstance(t, Test) and t.operator != "=" else t) for c, t in head.arguments]

    return form(one) == form(other)

"""The refinement operator of the rule learners: the bodies that a search may go on to."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from xdmsql.compile.relational.atomsets import (
    Atom,
    Atomset,
    Literal,
    Negation,
    Operation,
    Pattern,
    Test,
    atoms_in,
    substituted,
)
from xdmsql.operators.relational.bias.modes import Mode, Types
from xdmsql.operators.relational.learning.mode_routes import ModeRoutes
from xdmsql.operators.relational.logic.refinement import Bias
from xdmsql.operators.relational.logic.subsumption import canonical, folds_into, unchanged
from xdmsql.operators.relational.rule_learning.bottom_clause import BottomClause
from xdmsql.operators.relational.rule_learning.training_examples import Body
from xdmsql.schema.layout import EXAMPLE

_FEW_RELATIONS = 4
_UNDER_NOT = ""  # the type of a variable that only a negation has, which no mode takes


def atoms_of(literals: Atomset) -> Pattern:
    return tuple([literal for literal in literals if isinstance(literal, Atom)])


def negated(body: Body, atom: Atom, wider: Types) -> Body:
    return Body((*body.literals, Negation((atom,))), {**dict.fromkeys(wider, _UNDER_NOT), **body.types})


@dataclass(frozen=True)
class BodySpace:
    bias: Bias
    kinds: Mapping[str, str]  # of object, by type
    learned: Collection[str] = ()  # the predicates that the theory so far defines
    negation: bool = False
    bottom: BottomClause | None = None  # that all bodies must subsume

    @property
    def top(self) -> Body:
        return Body((), dict(enumerate(self.bias.key_types)))

    def steps(self, body: Body, newest: Collection[int] = ()) -> Iterator[tuple[Mode, dict[str, int]]]:
        """List the modes and variables for one more atom. A clause gets at most one learned atom, for linear recursion.

        With `newest`, a step must use some of those variables, and beside them only the key.
        """
        atoms = atoms_of(body.literals)
        has_recursion = self.is_recursive(body)
        for mode, linking in self.bias.steps(atoms, body.types) if len(body.literals) < self.bias.max_literals else ():
            if newest:
                inner = {v for v in linking.values() if v >= self.bias.key_size and v in body.types}
                if not (inner and inner.issubset(newest)):
                    continue
            is_linked = any(v in body.types for column, v in linking.items() if column != EXAMPLE or len(linking) == 1)
            if is_linked and not (has_recursion and mode.relation in self.learned):
                row = {(column, linking.get(column)) for column in mode.row_key}
                at_hand = (atom.relation == mode.relation and row.issubset(atom.arguments) for atom in atoms)
                if mode.text not in self._row_tests or any(at_hand):
                    yield mode, linking

    @cached_property
    def _row_tests(self) -> set[str]:
        """The modes that test a row with a composite key which another mode brings in.

        Filled with parts of the keys of two different rows, they would close cycles that are dear to count.
        """

        def row(mode: Mode) -> tuple[object, ...]:
            return mode.relation, *(mode.variables.get(column, ("", ""))[1] for column in mode.row_key)

        modes = [mode for mode in self.bias.modes if len(mode.row_key) > 1]
        brought = {row(mode) for mode in modes if not mode.operators}
        tests = (mode for mode in modes if mode.operators and all(sign == "+" for sign, _ in mode.variables.values()))
        return {mode.text for mode in tests if row(mode) in brought}

    @cached_property
    def has_many_paths(self) -> bool:
        """Whether the modes lead along a tree of joins to more relations than backing up could try."""
        modes = self.bias.modes
        return (
            len({mode.relation for mode in modes}) > _FEW_RELATIONS and ModeRoutes(modes, self.bias.key_types).is_tree
        )

    def is_recursive(self, body: Body) -> bool:
        return bool(self.learned) and any(atom.relation in self.learned for atom in atoms_of(body.literals))

    def children(self, body: Body, newest: Collection[int] = (), path: frozenset[str] = frozenset()) -> Iterator[Body]:
        """List the bodies with one more condition: a literal and the joins to it, since a join alone seldom gains.

        A second join follows the first only on the way to kinds of object that the path has not met. What follows a
        join may lead back to the individual, but not to other objects of the body.
        """
        atoms = atoms_of(body.literals)
        fixed = unchanged(atoms, self.bias.key_size)
        for mode, linking in self.steps(body, newest):
            wider = {**body.types, **mode.typed(linking)}
            new = wider.keys() - body.types.keys()
            used = {self.kinds[kind] for _, kind in mode.variables.values()}
            leads_on = new and not mode.operators and (not newest or path.isdisjoint(self.kinds[wider[v]] for v in new))
            for constants in self.bottom.choices(atoms, mode, linking) if self.bottom else mode.choices:
                atom = mode.atom(linking, constants)
                longer = Body((*body.literals, atom), wider)
                if (self.bias.identity and new) or not folds_into([atom], atoms, fixed):
                    yield longer
                    if self.negation and mode.relation not in self.learned:
                        yield negated(body, atom, wider)
                if leads_on:
                    yield from self.children(longer, new, path | used)

    def plainness(self, body: Body) -> tuple[int, bool, int]:
        """Rank equally good bodies: the better is shorter, recursive, or has fewer thresholds, which fit by chance."""
        tests = (term for atom in atoms_in(body.literals) for _, term in atom.arguments if isinstance(term, Test))
        return -len(body.literals), self.is_recursive(body), -sum(test.operator != "=" for test in tests)

    def is_new(self, body: Body, seen: set[Any]) -> bool:
        """Add a body to `seen`, and tell whether that lacked it, but for names and order."""
        size = len(seen)
        seen.add(canonical(tuple(map(_as_atom, body.literals)), self.bias.key_size))
        return len(seen) > size


def _as_atom(literal: Any) -> Atom:
    if isinstance(literal, Operation):
        return Atom(literal.operator, tuple(("", operand) for operand in literal.operands if isinstance(operand, int)))
    if isinstance(literal, Negation):
        inner = _as_atom(literal.literals[0])
        return Atom(f"not {inner.relation}", inner.arguments)
    atom: Atom = literal
    return atom


def renumbered(literal: Literal, numbers: Mapping[int, int]) -> Literal:
    changed: Literal = substituted(literal, lambda variable: numbers.get(variable, variable))
    return changed

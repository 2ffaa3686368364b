"""Many atomsets laid over each other in one tree of joins, with one bit for each.

An acyclic atomset is a tree of its atoms. What is left of any other after its leaves are pruned is one node with
several atoms. Atomsets share a node where they join the same relations at the same place; their constants, the
direction of a link, their comparisons and what hangs below may all differ.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count
from typing import Any

from xdmsql.compile.relational.atomsets import (
    PRESENT,
    Atom,
    Atomset,
    Literal,
    Negation,
    Operation,
    Test,
    atoms_in,
    bound_variables,
    substituted,
    variables,
)
from xdmsql.compile.relational.relations import Key, Relations, domain, variable_types

Columns = tuple[tuple[str, int], ...]  # each with the number of its variable in the node
Tests = tuple[tuple[str, Test], ...]
Slot = tuple[str, tuple[int, ...]]  # a relation, and the variables that it gives
Shape = tuple[tuple[Slot, ...], tuple[str, ...], int]  # slots, a type for each variable, and how many lead upward
Link = tuple[Shape, tuple[int, ...], bool, int]  # to a child: its shape, on which variables, negated, which of its like

_IS_PRESENT = Test(PRESENT, None)


@dataclass
class JoinNode:
    """A node of the shared tree, which holds what each atomset asks at one place of its joins."""

    shape: Shape
    # Each number below has a bit for each atomset that it concerns.
    slots: list[dict[Columns, dict[Tests, int]]]
    comparisons: dict[Operation, int] = field(default_factory=lambda: defaultdict(int))
    children: dict[Link, "JoinNode"] = field(default_factory=dict)
    members: int = 0

    @classmethod
    def of(cls, shape: Shape) -> "JoinNode":
        return cls(shape, [defaultdict(lambda: defaultdict(int)) for _ in shape[0]])

    @property
    def effort(self) -> int:
        return sum(len(node.slots) ** 2 for node in self.walk())

    def walk(self) -> list["JoinNode"]:
        """List the nodes of this subtree, children before their parents."""
        return [*(node for child in self.children.values() for node in child.walk()), self]


@dataclass
class Tree:
    """The joins of all atomsets that differ only in the tests of their atoms."""

    shape: Shape
    slots: list[tuple[Columns, int | None, Tests]]  # with the atom whose tests belong there, and further tests
    comparisons: list[Operation]
    children: list[tuple[tuple[int, ...], bool, "Tree"]]

    @cached_property
    def outline(self) -> tuple[Any, ...]:
        """A key that sorts trees by their largest branches first."""
        branches = sorted(((child.outline, on) for on, _, child in self.children), reverse=True)
        return 1 + max((branch[0] for branch, _ in branches), default=0), self.shape, branches

    def lay_over(self, node: JoinNode, first: int, tests: Sequence[Sequence[Tests]]) -> None:
        """Add atomsets, each with its atoms' tests, to a shared tree under the bits from `first` on."""
        bits = (1 << len(tests)) - 1 << first
        node.members |= bits
        for alternatives, (columns, atom, own) in zip(node.slots, self.slots, strict=True):
            by_tests = alternatives[columns]
            if atom is None or not any([one[atom] for one in tests]):  # noqa: C419
                by_tests[own] |= bits
                continue
            for bit, one in enumerate(tests, first):
                by_tests[one[atom] + own] |= 1 << bit
        for comparison in self.comparisons:
            node.comparisons[comparison] |= bits
        for on, negated, child in self.children:
            for copy in count():
                below = node.children.get(link := (child.shape, on, negated, copy))
                if below is None:
                    below = node.children[link] = JoinNode.of(child.shape)
                if not below.members & bits:
                    child.lay_over(below, first, tests)
                    break


class _Edge:
    __slots__ = ("attached", "literal", "number", "variables")

    def __init__(self, literal: Literal, own: frozenset[int], number: int | None) -> None:
        self.literal = literal
        self.number = number
        self.variables = own
        self.attached: list[_Edge] = []


def without_tests(literals: Sequence[Literal], key_size: int) -> tuple[Atomset, tuple[Tests, ...]]:
    """Split literals into their joins, with the variables renumbered, and the tests of each."""
    numbers = {variable: variable for variable in range(key_size)}
    joins: list[Literal] = []
    tests: list[Tests] = []
    for literal in literals:
        if isinstance(literal, Atom):
            pairs = literal.arguments
            joining = [(c, numbers.setdefault(t, len(numbers))) for c, t in pairs if isinstance(t, int)]
            joins.append(Atom(literal.relation, tuple(joining)))
            tests.append(tuple([(column, term) for column, term in pairs if not isinstance(term, int)]))
        else:
            joins.append(substituted(literal, lambda old: numbers.setdefault(old, len(numbers))))
            tests.append(())
    return tuple(joins), tuple(tests)


def join_tree(joins: Atomset, key: Key, relations: Relations) -> Tree:
    """Arrange the joins of an independent part, as `without_tests` gives them, in a tree."""
    key_variables, bound = range(len(key.columns)), bound_variables(joins)
    about_the_key = not bound or any(v in key_variables for literal in joins for v in variables(literal))
    literals = [*joins, key.atom] if about_the_key and not bound.issuperset(key_variables) else list(joins)
    builder = _Builder(relations, variable_types(atoms_in(literals), relations))
    return builder.tree(literals, key_variables if about_the_key else (), len(joins))


class _Builder:
    def __init__(self, relations: Relations, types: dict[int, str]) -> None:
        self._relations = relations
        self._types = types

    def tree(self, literals: Sequence[Literal], upward: Sequence[int], numbered: int = 0) -> Tree:
        """Build a tree whose result is grouped by `upward`. The first `numbered` literals get their tests later."""
        bound = bound_variables(literals)
        owned = [frozenset(variables(literal)) & bound for literal in literals]
        uses = Counter([*upward, *(variable for own in owned for variable in own)])
        edges = [
            _Edge(literal, frozenset([v for v in own if uses[v] > 1]), number if number < numbered else None)
            for number, (literal, own) in enumerate(zip(literals, owned, strict=True))
        ]
        atoms = [literal for literal in literals if isinstance(literal, Atom)]
        return self._node(_pruned(edges, uses), upward, atoms)

    def _node(self, core: list[_Edge], upward: Sequence[int], atoms: list[Atom]) -> Tree:
        numbers = {variable: number for number, variable in enumerate(upward)}
        guards = [edge for edge in core if isinstance(edge.literal, Atom)]
        slots, filled = [], []
        while guards:
            # In a connected order, so that atomsets of one form get one shape.
            edge = max(guards, key=lambda guard: len(guard.variables & numbers.keys()))
            guards.remove(edge)
            assert isinstance(edge.literal, Atom)
            columns, tests = self._split(edge.literal, edge.variables, numbers)
            slots.append((edge.literal.relation, tuple(sorted({number for _, number in columns if number >= 0}))))
            filled.append((columns, edge.number, tests))
        types = tuple(["text" if domain(self._types[v]) == "text" else self._types[v] for v in numbers])
        tree = Tree((tuple(slots), types, len(upward)), filled, [], [])
        for edge in [*(e for e in core if not isinstance(e.literal, Atom)), *(a for e in core for a in e.attached)]:
            if isinstance(edge.literal, Operation):
                tree.comparisons.append(substituted(edge.literal, numbers.__getitem__))
                continue
            on = sorted(edge.variables & numbers.keys(), key=numbers.__getitem__)
            if isinstance(edge.literal, Negation):
                child = self.tree(_self_contained(edge.literal, on, atoms), on)
            else:
                child = self._node([edge], on, atoms)
            tree.children.append((tuple([numbers[v] for v in on]), isinstance(edge.literal, Negation), child))
        return tree

    def _split(self, atom: Atom, joining: frozenset[int], numbers: dict[int, int]) -> tuple[Columns, Tests]:
        """Split an atom into its joining columns and its tests.

        A variable that joins nothing only asks for a value. One that only repeats here is numbered below 0.
        """
        columns, tests, own = [], [], variables(atom)
        full = self._relations[atom.relation].full
        for column, term in atom.arguments:
            if not isinstance(term, int):
                tests.append((column, term))
            elif term in joining:
                columns.append((column, numbers.setdefault(term, len(numbers))))
            elif own.count(term) > 1:
                columns.append((column, -1 - own.index(term)))
            elif column not in full:
                tests.append((column, _IS_PRESENT))
        return tuple(columns), tuple(tests)


def _pruned(edges: list[_Edge], uses: Counter[int]) -> list[_Edge]:
    """Attach each leaf to an atom that has all its shared variables, a layer at a time, so the centre remains."""
    edges = sorted(edges, key=lambda edge: -len(edge.variables) if isinstance(edge.literal, Atom) else 0)
    while len(edges) > 1:
        shared = [frozenset([variable for variable in edge.variables if uses[variable] > 1]) for edge in edges]
        size = len(edges)
        for edge, needed in reversed(list(zip(edges, shared, strict=True))):
            hosts = (e for e in edges if e is not edge and needed <= e.variables and isinstance(e.literal, Atom))
            if host := next(hosts, None):
                host.attached.append(edge)
                edges.remove(edge)
                uses.subtract(edge.variables)
        if len(edges) == size:
            break
    return edges


def _self_contained(negation: Negation, outer: Sequence[int], atoms: list[Atom]) -> list[Literal]:
    """A variable that only comparisons use here gets its values from the outer atom that has it."""
    literals = list(negation.literals)
    for variable in sorted(set(outer) - bound_variables(literals)):
        atom = next(atom for atom in atoms if variable in variables(atom))
        literals.append(Atom(atom.relation, tuple(pair for pair in atom.arguments if pair[1] in outer)))
    if not any(isinstance(literal, Atom) for literal in literals):
        literals.append(Atom(atoms[0].relation, ()))  # comparisons of constants still need a row to stand on
    return literals

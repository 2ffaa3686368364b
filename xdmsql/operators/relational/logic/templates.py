"""Patterns with slots for their constants, so that what does not depend on those is worked out only once."""

from collections.abc import Sequence
from functools import cache, cached_property
from itertools import combinations
from typing import NamedTuple

from xdmsql.compile.relational.atomsets import Atom, Pattern, Test


class Filling(NamedTuple):
    """A test with the column that it is on."""

    relation: str
    column: str
    test: Test


def fillings_of(pattern: Sequence[Atom]) -> list[Filling]:
    return [Filling(name, c, term) for name, own in pattern for c, term in own if not isinstance(term, int)]


def ordering(one: Filling, other: Filling) -> int | None:
    """Give all that subsumption and normal forms ask of two constants: if they are equal, and on one column, less."""
    if one.test.value == other.test.value:
        return 0
    if one.column != other.column or one.relation != other.relation:
        return None
    return -1 if one.test.value < other.test.value else 1


class Template:
    """A pattern in which each test has, in place of its constant, the number of the filling that it stands for."""

    def __init__(self, atoms: Pattern) -> None:
        self.atoms = atoms

    @classmethod
    def of(cls, pattern: Pattern, fillings: Sequence[Filling]) -> "Template":
        """Put slots in a pattern, all of whose tests are among the `fillings`."""
        atoms = list(pattern)
        for at in _tested(pattern):
            name, own = atoms[at]
            slots = [
                (c, t if isinstance(t, int) else Test(t.operator, fillings.index(Filling(name, c, t)))) for c, t in own
            ]
            atoms[at] = Atom(name, tuple(slots))
        return cls(tuple(atoms))

    @cached_property
    def _open(self) -> list[int]:
        return _tested(self.atoms)

    def filled(self, fillings: Sequence[Filling]) -> Pattern:
        atoms = list(self.atoms)
        for at in self._open:
            name, own = atoms[at]
            atoms[at] = Atom(name, tuple([(c, t if isinstance(t, int) else fillings[t.value].test) for c, t in own]))
        return tuple(atoms)


class Shapes:
    """Tells which patterns differ only in constants that are ordered alike."""

    def __init__(self) -> None:
        self._numbers: dict[Pattern, int] = {}
        self._split = cache(self._split_atom)

    def of(self, pattern: Pattern) -> tuple[object, list[Filling]]:
        """Give a value that is equal for patterns of one shape, and the pattern's own fillings."""
        shape: list[int | None] = []
        fillings: list[Filling] = []
        for atom in pattern:
            number, is_tested = self._split(atom)
            shape.append(number)
            if is_tested:  # not from the cache, in which 1 and 1.0 are one
                fillings += fillings_of((atom,))
        return (*shape, *[ordering(*both) for both in combinations(fillings, 2)], len(shape)), fillings

    def _split_atom(self, atom: Atom) -> tuple[int, bool]:
        fillings = fillings_of([atom])
        return self._numbers.setdefault(Template.of((atom,), fillings).atoms, len(self._numbers)), bool(fillings)


def _tested(pattern: Pattern) -> list[int]:
    return list({at: None for at, (_, own) in enumerate(pattern) for _, term in own if not isinstance(term, int)})

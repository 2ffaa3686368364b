"""Atomsets after their names are resolved. They are tuples, because searches make and hash very many."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

PRESENT = "IS NOT NULL"
AMONG = "IN"  # the operator of a test whose value is a frozenset of constants


class Test(NamedTuple):
    """A test compares a column with a constant of its type."""

    operator: str
    value: Any

    @property
    def constants(self) -> list[Any]:
        return sorted(self.value) if self.operator == AMONG else [] if self.operator == PRESENT else [self.value]

    @property
    def comparison(self) -> str:
        """The operator that must hold between the column and one of the `constants`."""
        return "=" if self.operator == AMONG else self.operator


class Atom(NamedTuple):
    relation: str
    arguments: tuple[tuple[str, int | Test], ...]  # a column with a variable or a test; one column may have several


class Constant(NamedTuple):
    text: str
    is_number: bool


class Operation(NamedTuple):
    """An operation is arithmetic or, where it stands as a literal, a comparison."""

    operator: str
    operands: tuple["Expression", ...]


class Negation(NamedTuple):
    literals: tuple["Literal", ...]


Expression = int | Constant | Operation
Literal = Atom | Operation | Negation
Atomset = tuple[Literal, ...]  # the individual's variables are the first ones: 0, and more for a composite key
Pattern = tuple[Atom, ...]


def variables(part: Literal | Expression) -> list[int]:
    """List the variables of a literal or expression in order, with repeats."""
    if isinstance(part, Atom):
        return [term for _, term in part.arguments if isinstance(term, int)]
    if isinstance(part, int):
        return [part]
    if isinstance(part, Constant):
        return []
    return [v for inner in (part.literals if isinstance(part, Negation) else part.operands) for v in variables(inner)]


def atoms_in(literals: Iterable[Literal]) -> Iterator[Atom]:
    """Yield the atoms of some literals, including the negated ones."""
    for literal in literals:
        if isinstance(literal, Atom):
            yield literal
        elif isinstance(literal, Negation):
            yield from atoms_in(literal.literals)


def bound_variables(literals: Iterable[Literal]) -> set[int]:
    """Collect the variables to which positive atoms give a value."""
    return {term for one in literals if isinstance(one, Atom) for _, term in one.arguments if isinstance(term, int)}


def substituted(part: Any, change: Callable[[int], Any]) -> Any:
    """Copy a literal or expression with each variable changed."""
    if isinstance(part, Atom):
        return Atom(part.relation, tuple([(c, change(t) if isinstance(t, int) else t) for c, t in part.arguments]))
    if isinstance(part, Negation):
        return Negation(tuple(substituted(literal, change) for literal in part.literals))
    if isinstance(part, Operation):
        return Operation(part.operator, tuple(substituted(operand, change) for operand in part.operands))
    return change(part) if isinstance(part, int) else part


def independent_parts(literals: Sequence[Literal], given: Collection[int]) -> list[list[Any]]:
    """Group the literals so that groups share only `given` variables. Each keeps the order written."""
    part_of: dict[int, list[int]] = {}  # by variable, the numbers of its part's literals
    parts: list[list[int]] = []
    for number, literal in enumerate(literals):
        members: list[int] | None = None
        for variable in variables(literal):
            if variable in given:
                continue
            if (known := part_of.get(variable)) is None:
                if members is None:
                    parts.append(members := [])
                part_of[variable] = members
            elif members is None:
                members = known
            elif known is not members:
                known += members
                part_of = {own: known if part is members else part for own, part in part_of.items()}
                members.clear()
                members = known
        if members is None:
            parts.append([number])
        else:
            members.append(number)
    return [[literals[number] for number in members] for members in sorted(map(sorted, parts)) if members]

"""The shapes that Boolean rules can have, each once up to Boolean equivalence.

A side names each of its items once, has NOT only before items, and alternates AND and OR. No shorter formula is
equivalent to such a one, and two of them are equivalent only if they differ in the order of operands.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import combinations, pairwise

from xdmsql.compile.association.formulas import (
    ALWAYS,
    AND,
    NOT,
    OR,
    Atom,
    Compound,
    Formula,
    atoms,
    connected,
    operands,
    shape_of,
)


@dataclass(frozen=True)
class Literal:
    variable: int
    negated: bool
    alternative: bool  # stands under an OR

    @property
    def is_plain(self) -> bool:
        return not self.negated and not self.alternative


def sides(size: int, allowed: Collection[str]) -> list[Formula]:
    """List the shapes with that many literals, over the variables 0, 1, … from left to right."""
    return [shape_of(form) for form in _forms(size, allowed, None)]


def _forms(size: int, allowed: Collection[str], within: str | None) -> list[Formula]:
    if size == 1:
        return [Atom(0), *([Compound(NOT, (Atom(0),))] if NOT in allowed else [])]
    return [
        Compound(connective, parts)
        for connective in (AND, OR)
        if connective in allowed and connective != within
        for parts in _multisets([form for n in range(1, size) for form in _forms(n, allowed, connective)], size)
    ]


def _multisets(forms: list[Formula], size: int) -> Iterator[tuple[Formula, ...]]:
    if not size:
        yield ()
    for place, form in enumerate(forms):
        if (left := size - len(literals(form))) >= 0:
            yield from ((form, *rest) for rest in _multisets(forms[place:], left))


def literals(side: Formula, *, alternative: bool = False) -> list[Literal]:
    if isinstance(side, Atom) or side.connective == NOT:
        return [Literal(_first_variable(side), isinstance(side, Compound), alternative)]
    return [one for part in side.parts for one in literals(part, alternative=alternative or side.connective == OR)]


def interchangeable(side: Formula) -> Iterator[tuple[int, int]]:
    """Yield the variables that start two operands of one shape. If their items rise, no formula comes twice."""
    if isinstance(side, Compound):
        for one, other in pairwise(side.parts):
            if shape_of(one) == shape_of(other):
                yield _first_variable(one), _first_variable(other)
        for part in side.parts:
            yield from interchangeable(part)


def is_list_of_alternatives(side: Formula) -> bool:
    return len(options := operands(side, OR)) > 1 and len(options) == len(literals(side))


def is_roundabout(body: Formula, head: Formula) -> bool:
    """Tell whether fewer NOTs say it: NOT a => NOT b is b => a, and a => b OR NOT c is a AND c => b."""
    negated = [[one for one in literals(side) if one.negated] for side in (body, head)]
    return all(negated) or any(one.alternative for side in negated for one in side)


def simpler_rules(body: Formula, head: Formula) -> list[tuple[Formula, Formula]]:
    """List the rules with fewer literals in the body, down to none, or with fewer alternatives in the head."""
    variables = [literal.variable for literal in literals(body)]
    kept = (subset for size in range(len(variables)) for subset in combinations(variables, size))
    options = operands(head, OR)
    fewer = (subset for size in range(1, len(options)) for subset in combinations(options, size))
    return [*((_only(body, one) or ALWAYS, head) for one in kept), *((body, connected(OR, one)) for one in fewer)]


def _only(side: Formula, variables: Collection[int]) -> Formula | None:
    if isinstance(side, Atom) or side.connective == NOT:
        return side if _first_variable(side) in variables else None
    parts = [kept for part in side.parts if (kept := _only(part, variables))]
    return connected(side.connective, parts) if parts else None


def _first_variable(side: Formula) -> int:
    return int(next(atoms(side)).item)

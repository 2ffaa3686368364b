"""Boolean formulas over items, and how they are written."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import count

AND, OR, NOT = "AND", "OR", "NOT"

_PLAIN_LABEL = re.compile(r"(?!(?i:and|or|not)$)[\w./:+#-]+(=[\w./:+#-]+)?")
_ESCAPED = re.compile(r'["\\]|[\x00-\x1f\x7f]')


@dataclass(frozen=True)
class Atom:
    """An item by its label, or by its number: in a search, or among the variables of a shape."""

    item: str | int
    at: int = field(default=0, compare=False)  # where it starts in its query's text


@dataclass(frozen=True)
class Compound:
    connective: str
    parts: tuple[Formula, ...]  # NOT has one; an AND of none always holds


Formula = Atom | Compound
ALWAYS = Compound(AND, ())


def connected(connective: str, parts: Iterable[Formula]) -> Formula:
    """Join formulas by AND or OR, without the brackets that say nothing."""
    flat = [inner for part in parts for inner in operands(part, connective)]
    return flat[0] if len(flat) == 1 else Compound(connective, tuple(flat))


def operands(formula: Formula, connective: str) -> tuple[Formula, ...]:
    return formula.parts if isinstance(formula, Compound) and formula.connective == connective else (formula,)


def atoms(formula: Formula) -> Iterator[Atom]:
    if isinstance(formula, Atom):
        yield formula
    else:
        for part in formula.parts:
            yield from atoms(part)


def substituted(formula: Formula, replacement: Callable[[Atom], Formula]) -> Formula:
    if isinstance(formula, Atom):
        return replacement(formula)
    return Compound(formula.connective, tuple(substituted(part, replacement) for part in formula.parts))


def shape_of(formula: Formula) -> Formula:
    """Replace a formula's items by the variables 0, 1, … from left to right."""
    variables = count()
    return substituted(formula, lambda _: Atom(next(variables)))


def written_label(label: str) -> str:
    def escape(found: re.Match[str]) -> str:
        return f"\\{found[0]}" if found[0].isprintable() else f"\\x{ord(found[0]):x}\\"

    return label if _PLAIN_LABEL.fullmatch(label) else f'"{_ESCAPED.sub(escape, label)}"'


def written(formula: Formula, item: Callable[[str | int], str] = lambda label: written_label(str(label))) -> str:
    """Write a formula as text that parses back to it. Mixed connectives are always bracketed."""
    if isinstance(formula, Atom):
        return item(formula.item)
    parts = [
        written(part, item) if isinstance(part, Atom) or part.connective == NOT else f"({written(part, item)})"
        for part in formula.parts
    ]
    return f"NOT {parts[0]}" if formula.connective == NOT else f" {formula.connective} ".join(parts)

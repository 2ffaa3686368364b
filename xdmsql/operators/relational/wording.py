"""Atomsets written as Prolog, and in plain words."""

from collections.abc import Iterator, Sequence
from decimal import Decimal
from functools import lru_cache
from string import ascii_uppercase

from xdmsql.compile.relational.atomsets import (
    Atom,
    Constant,
    Expression,
    Literal,
    Negation,
    Operation,
    Test,
    variables,
)
from xdmsql.compile.relational.relations import Key, Relations, merged_rows, value_text
from xdmsql.language.prolog import written_symbol
from xdmsql.schema.layout import EXAMPLE

_PROLOG = {"<>": "\\=", "<=": "=<"}
_WORDS = {"=": "is", "<>": "is not", "<": "is below", "<=": "is at most", ">": "is above", ">=": "is at least"}
_symbol = lru_cache(maxsize=4096)(written_symbol)


class Wording:
    def __init__(self, relations: Relations, key: Key, key_variables: Sequence[str]) -> None:
        self._relations = relations
        self._key = key
        initial = key.relation[:1].upper() if key.relation[:1].upper() in ascii_uppercase else "K"
        visible = len([column for column in key.columns if column != EXAMPLE])
        own = list(key_variables) or ([initial] if visible == 1 else [f"{initial}{n + 1}" for n in range(visible)])
        self.key_variables = own + [EXAMPLE] * (EXAMPLE in key.columns)
        self._letters = [letter for letter in ascii_uppercase if not any(name.startswith(letter) for name in own)]

    def variable(self, number: int) -> str:
        if number < len(self.key_variables):
            return self.key_variables[number]
        round_, at = divmod(number - len(self.key_variables), len(self._letters))
        return f"{self._letters[at]}{round_ or ''}"

    def prolog(self, atoms: Sequence[Atom]) -> str:
        return ", ".join(map(self._atom, atoms))

    def _atom(self, atom: Atom) -> str:
        columns = [column for column in self._relations[atom.relation].types if column != EXAMPLE]
        given = [(column, self._argument(term)) for column, term in atom.arguments if column != EXAMPLE]
        in_order = [column for column, _ in given] == columns
        arguments = ", ".join(term if in_order else f"{_symbol(column)}: {term}" for column, term in given)
        return (
            f"{_symbol(atom.relation)}({arguments or ', '.join('_' * len(columns))})"
            if columns
            else _symbol(atom.relation)
        )

    def _argument(self, term: int | Test) -> str:
        if isinstance(term, int):
            return self.variable(term)
        text = value_text(term.value)
        constant = text if isinstance(term.value, Decimal | float) else _symbol(text)
        return constant if term.operator == "=" else f"{_PROLOG.get(term.operator, term.operator)} {constant}"

    def reading(self, atomset: Sequence[Literal]) -> str:
        """Such as: a customer that has an invoice whose total is at least 10."""
        return _Reading(self, self._relations, self._key, atomset).text()


class _Reading:
    """Follows the joins outward from the individual. A variable is named only if it closes a cycle or is compared."""

    def __init__(self, wording: Wording, relations: Relations, key: Key, atomset: Sequence[Literal]) -> None:
        self._wording = wording
        self._relations = relations
        self._key = key
        self._literals: list[Literal] = merged_rows([key.atom, *atomset], relations)
        self._seen: set[int] = set()
        self._named = {v for literal in self._literals if isinstance(literal, Operation) for v in variables(literal)}
        self._first_named: set[int] = set()

    def text(self) -> str:
        literals = list(self._literals)
        text = self._conjunction(literals)
        if self._named <= self._first_named:
            return text
        self._seen, self._first_named = set(), set()  # again, now that the names are known where they first stand
        return self._conjunction(list(self._literals))

    def _conjunction(self, waiting: list[Literal]) -> str:
        parts = []
        while atom := next((literal for literal in waiting if isinstance(literal, Atom)), None):
            waiting.remove(atom)
            parts.append(self._thing(atom, waiting, "a"))
        return ", and ".join([*parts, *self._rest(waiting)])

    def _rest(self, literals: Sequence[Literal]) -> Iterator[str]:
        for literal in literals:
            if isinstance(literal, Operation):
                left, right = map(self._expression, literal.operands)
                yield f"{left} {_WORDS[literal.operator]} {right}"
            elif isinstance(literal, Negation):
                yield f"it is not so that there is {self._conjunction(list(literal.literals))}"

    def _thing(self, atom: Atom, waiting: list[Literal], article: str, via: set[int] | None = None) -> str:
        facts, new = [], []
        for column, term in atom.arguments:
            if isinstance(term, Test):
                facts.append(f"whose {_spaced(column)} {_WORDS[term.operator]} {value_text(term.value)}")
            elif column != EXAMPLE:
                closes_cycle = term in self._seen and term not in (via or ()) and term >= len(self._key.columns)
                self._named |= {term} if closes_cycle else set()
                if term in self._named and not (term in self._seen and term in (via or ())):
                    self._first_named |= set() if term in self._seen else {term}
                    facts.append(f"whose {_spaced(column)} is {self._wording.variable(term)}")
                new += [] if term in self._seen else [term]
                self._seen.add(term)
        noun = _spaced(atom.relation)
        parts = [f"{'an' if article == 'a' and noun[:1].lower() in 'aeiou' else article} {noun}", " and ".join(facts)]
        held = list(self._held(new, waiting))
        if held:
            inner = " and ".join(f"({one})" if len(held) > 1 and " that has " in one else one for one in held)
            parts.append(f"{'and ' if facts else ''}that has {inner}")
        return " ".join(filter(None, parts))

    def _held(self, new: Sequence[int], waiting: list[Literal]) -> Iterator[str]:
        """What joins the variables that an atom brings in, and joins nothing that comes later."""
        for literal in list(waiting):
            inner: list[Literal] = list(literal.literals) if isinstance(literal, Negation) else [literal]
            first = inner[0]
            if literal in waiting and isinstance(first, Atom) and (via := set(new) & set(variables(first))):
                others = {
                    v for other in waiting if other is not literal and isinstance(other, Atom) for v in variables(other)
                }
                if isinstance(literal, Negation) and (set(variables(literal)) - self._seen) & others:
                    continue
                waiting.remove(literal)
                if isinstance(literal, Negation):
                    rest = inner[1:]
                    yield ", where ".join(
                        [self._thing(first, rest, "no", via), *filter(None, [self._conjunction(rest)])]
                    )
                else:
                    yield self._thing(first, waiting, "a", via)

    def _expression(self, expression: Expression) -> str:
        if isinstance(expression, int):
            self._named.add(expression)
            return self._wording.variable(expression)
        if isinstance(expression, Constant):
            return expression.text
        operands = list(map(self._expression, expression.operands))
        if expression.operator in ("abs", "min", "max"):
            return f"{expression.operator}({', '.join(operands)})"
        return f"({f' {expression.operator} '.join(operands)})"


def _spaced(name: str) -> str:
    return name.replace("_", " ")

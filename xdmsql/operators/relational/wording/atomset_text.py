"""How results show atomsets: the names of their variables, their Prolog, and their readings."""

import re
from collections.abc import Sequence
from datetime import datetime
from functools import lru_cache
from string import ascii_uppercase

from xdmsql.compile.relational.atomsets import (
    Atom,
    Literal,
    Test,
)
from xdmsql.compile.relational.relations import Key, Relations, merged_rows, value_text
from xdmsql.language.prolog import written_symbol
from xdmsql.operators.relational.wording.clause_text import bound_text
from xdmsql.operators.relational.wording.english import BOOLEANS, Reading
from xdmsql.schema.layout import EXAMPLE

_symbol = lru_cache(maxsize=4096)(written_symbol)


class Wording:
    def __init__(self, relations: Relations, key: Key, key_variables: Sequence[str]) -> None:
        self._relations = relations
        self._key = key
        initial = key.relation[:1].upper() if key.relation[:1].upper() in ascii_uppercase else "K"
        visible = len([column for column in key.columns if column != EXAMPLE])
        own = list(key_variables) or ([initial] if visible == 1 else [f"{initial}{n + 1}" for n in range(visible)])
        self.key_variables = own + [EXAMPLE] * (EXAMPLE in key.columns)
        # Where many rows share the key, as a receipt's lines do, the column says what the individual is.
        relation = relations[key.relation]
        is_row = key.columns in (relation.primary_key, tuple(relation.types)) or len(key.columns) > 1
        is_unnamed = re.fullmatch(r"(?i)id|name|arg\d+", key.columns[0])
        self._individual = key.relation if is_row or is_unnamed else key.columns[0].removesuffix("_id")
        self._shapes: dict[tuple[Literal, ...], list[str]] = {}
        self._letters = [letter for letter in ascii_uppercase if not any(name.startswith(letter) for name in own)]

    def variable(self, number: int) -> str:
        if number < len(self.key_variables):
            return self.key_variables[number]
        round_, at = divmod(number - len(self.key_variables), len(self._letters))
        return f"{self._letters[at]}{round_ or ''}"

    def prolog(self, atoms: Sequence[Atom]) -> str:
        return ", ".join(map(self._atom, atoms))

    def compact(self, atoms: Sequence[Atom]) -> Sequence[Atom]:
        """With one atom a row, unless that would name a column twice."""
        rows: list[Atom] = merged_rows(atoms, self._relations)
        if len(rows) == len(atoms) or any(len(dict(row.arguments)) < len(row.arguments) for row in rows):
            return atoms
        terms = ((row.relation, dict(row.arguments)) for row in rows)
        return [Atom(name, tuple((c, own[c]) for c in self._relations[name].types if c in own)) for name, own in terms]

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
        return self.variable(term) if isinstance(term, int) else bound_text(term).removeprefix("= ")

    def reading(self, atomset: Sequence[Literal]) -> str:
        """Such as: a customer with an invoice whose total is at least 10."""
        values: list[str] = []

        def slot(test: Test) -> Test:
            if isinstance(test.value, datetime) or test.value in BOOLEANS:  # these choose their own words
                return test
            values.append(value_text(test.value))
            return Test(test.operator, f"\0{len(values) - 1}\0")

        # Many atomsets differ only in constants, so each shape is worded once.
        shape = tuple(
            Atom(one.relation, tuple([(c, t if isinstance(t, int) else slot(t)) for c, t in one.arguments]))
            if isinstance(one, Atom)
            else one
            for one in atomset
        )
        if (parts := self._shapes.get(shape)) is None:
            parts = self._shapes[shape] = self._reading().text(shape).split("\0")
        return "".join([values[int(part)] if at % 2 else part for at, part in enumerate(parts)])

    def rule_reading(self, body: Sequence[Atom], head: Sequence[Atom], confidence: float) -> str:
        """Such as: a train with a car whose roof is flat: 90% of the time, that car's length is short."""
        premise, conclusion = self.implication(body, head)
        return f"{premise}: {share_words(confidence)}, {conclusion}"

    def implication(self, body: Sequence[Atom], head: Sequence[Atom]) -> tuple[str, str]:
        """The premise and the conclusion."""
        reading = self._reading()
        return reading.text(body), reading.addition(head) or f"it is {self.reading([*body, *head])}"

    def _reading(self) -> Reading:
        return Reading(self._relations, self._key, self._individual, self.variable)


def share_words(share: float) -> str:
    return f"{1 if share == 1 else min(share, 0.99):.0%} of the time"  # 100% must mean always

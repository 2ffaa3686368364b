"""Atomsets in Prolog, as results show them."""

from collections.abc import Sequence
from functools import lru_cache
from string import ascii_uppercase

from xdmsql.compile.relational.atomsets import Atom, Test
from xdmsql.compile.relational.relations import Key, Relations, merged_rows
from xdmsql.language.prolog import written_symbol
from xdmsql.operators.relational.wording.clause_text import bound_text
from xdmsql.schema.layout import EXAMPLE

_symbol = lru_cache(maxsize=4096)(written_symbol)


class PrologText:
    """Names the variables of the atomsets about one kind of individual, and writes their atoms."""

    def __init__(self, relations: Relations, key: Key, key_variables: Sequence[str]) -> None:
        self._relations = relations
        initial = key.relation[:1].upper() if key.relation[:1].upper() in ascii_uppercase else "K"
        visible = len([column for column in key.columns if column != EXAMPLE])
        own = list(key_variables) or ([initial] if visible == 1 else [f"{initial}{n + 1}" for n in range(visible)])
        self.key_variables = [*own, EXAMPLE] if EXAMPLE in key.columns else own
        self._letters = [letter for letter in ascii_uppercase if not any(name.startswith(letter) for name in own)]

    def variable(self, number: int) -> str:
        if number < len(self.key_variables):
            return self.key_variables[number]
        round_, at = divmod(number - len(self.key_variables), len(self._letters))
        return f"{self._letters[at]}{round_ or ''}"

    def prolog(self, atoms: Sequence[Atom]) -> str:
        return ", ".join(map(self._atom, atoms))

    def compact(self, atoms: Sequence[Atom]) -> Sequence[Atom]:
        """Merge the atoms about each row into one, unless that would name a column twice."""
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
        name = _symbol(atom.relation)
        return f"{name}({arguments or ', '.join('_' * len(columns))})" if columns else name

    def _argument(self, term: int | Test) -> str:
        return self.variable(term) if isinstance(term, int) else bound_text(term).removeprefix("= ")

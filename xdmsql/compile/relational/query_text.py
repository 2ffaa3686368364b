"""An atomset or a rule's body as plain SQL, for people to read and run.

This works on strings that are already quoted, since a result has one such query in each of its rows.
"""

import re
from collections.abc import Mapping, Sequence
from datetime import datetime
from decimal import Decimal
from functools import lru_cache
from itertools import count, product
from typing import Any, NamedTuple

from xdmsql.compile.relational.atomsets import (
    AMONG,
    PRESENT,
    Atom,
    Constant,
    Expression,
    Literal,
    Negation,
    Operation,
    Test,
    atoms_in,
    independent_parts,
)
from xdmsql.compile.relational.relations import (
    MOMENT,
    NUMBER,
    TEXT,
    Key,
    Relations,
    Source,
    common_type,
    domain,
    merged_rows,
    typed_value,
    value_text,
    variable_types,
)
from xdmsql.errors import InputError
from xdmsql.schema.layout import INTEGER_TYPES
from xdmsql.steps import array, literal

_ARITHMETIC = {
    "/": "({0}::{exact} / nullif({1}, 0))",
    "//": "trunc({0}::{exact} / nullif({1}, 0))",
    "mod": "({0} - {1} * floor({0}::{exact} / nullif({1}, 0)))",
    "min": "least({0}, {1})",
    "max": "greatest({0}, {1})",
    "abs": "abs({0})",
}
_MAX_CODE = 100_000  # mod repeats its operands, so nesting it doubles the text
_DATE = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}")


class Typed(NamedTuple):
    """An SQL expression with its type."""

    code: str
    type: str


@lru_cache(maxsize=4096, typed=True)
def value_code(value: Any, kind: str) -> str:
    """Write a constant for comparison with a column of some type."""
    text = value_text(value)
    if isinstance(value, Decimal) and value.is_finite():
        return text
    has_time = isinstance(value, datetime) and kind == "date" and "T" in text
    return literal(text).code + ("::timestamp" if has_time else "")


def constant_array(values: Sequence[Any], kind: str) -> Typed:
    """Write a column's constants as an array whose type holds them all: an integer may be tested against 2.5."""
    if kind in INTEGER_TYPES and all(v.is_finite() and v == int(v) and abs(v) < 2**63 for v in values):
        return Typed(array(map(int, values), "bigint").code, "bigint")
    kind = "numeric" if kind in INTEGER_TYPES else "timestamp" if kind == "date" else kind
    return Typed(array(map(value_text, values), kind).code, kind)


def choice_rows(choices: Sequence[Sequence[Test]]) -> tuple[list[tuple[Any, ...]], str]:
    """Spread choices into rows of one constant a test: the values by column, and an array of each row's rank from 1."""
    rows = [(*row, rank) for rank, own in enumerate(choices, 1) for row in product(*(test.constants for test in own))]
    *values, ranks = zip(*rows, strict=True)
    return values, array(ranks, "bigint").code


def as_type(value: Typed, kind: str) -> str:
    """Cast a value, where that is needed to compare it with one of another type."""
    if value.type == "real" and kind == "double precision":  # by its digits, or else 0.1 would not equal 0.1
        return f"{value.code}::text::float8"
    return value.code if domain(value.type) == domain(kind) else f"{value.code}::text"


def expression_code(expression: Expression, values: Mapping[int, Typed]) -> Typed:
    if isinstance(expression, int):
        return values[expression]
    if isinstance(expression, Constant):
        if _DATE.fullmatch(expression.text):
            return Typed(f"{value_code(typed_value(expression.text, 'date', 'this term'), 'date')}::date", "date")
        if not expression.is_number:
            return Typed(f"{literal(expression.text).code}::text", "text")
        typed_value(expression.text, "double precision", "this term")  # it may meet a float
        whole = expression.text.lstrip("-").isdigit() and len(expression.text) < 19
        return Typed(f"({expression.text})", "bigint" if whole else "numeric")
    operands = [expression_code(operand, values) for operand in expression.operands]
    domains = [domain(operand.type) for operand in operands]
    if expression.operator == "-" and domains == [MOMENT, MOMENT]:
        seconds = " - ".join(f"extract(epoch FROM {operand.code}::timestamp)" for operand in operands)
        return Typed(f"(({seconds}) / 86400)", "numeric")
    if set(domains) != {NUMBER}:
        raise InputError(
            f"{expression.operator} needs numbers, and is given {' and '.join(o.type for o in operands)}. "
            "A loaded column that is empty, or has a word in it, is text: see describe, and load --type."
        )
    # numeric does not overflow
    kind = "double precision" if any(o.type in ("real", "double precision") for o in operands) else "numeric"
    template = _ARITHMETIC.get(expression.operator, f"({{0}}::{{exact}} {expression.operator} {{1}})")
    code = template.format(*(as_type(operand, kind) for operand in operands), exact=kind)
    if len(code) > _MAX_CODE:
        raise InputError("The arithmetic is too long. Split it over several predicates.")
    return Typed(f"trim_scale({code}::numeric)" if kind == "numeric" else code, kind)


def comparison_code(comparison: Operation, values: Mapping[int, Typed]) -> str:
    sides = [expression_code(operand, values) for operand in comparison.operands]
    for at, operand in enumerate(comparison.operands):
        other = sides[1 - at].type
        if isinstance(operand, Constant) and not operand.is_number and domain(other) == MOMENT:
            sides[at] = Typed(value_code(typed_value(operand.text, other, "this term"), other), other)
        elif isinstance(operand, Constant) and not operand.is_number and domain(other) == TEXT:
            sides[at] = Typed(f"{literal(operand.text).code}::text", "text")
    kind = common_type(side.type for side in sides)
    orders = comparison.operator not in ("=", "<>")
    if orders and domain(sides[0].type) != domain(sides[1].type):
        raise InputError(f"{comparison.operator} cannot order {sides[0].type} and {sides[1].type}.")
    left, right = (as_type(side, kind) for side in sides)
    return f"{left} {comparison.operator} {right}" + (' COLLATE "C"' if orders and domain(kind) == TEXT else "")


class QueryWriter:
    """Writes the joins and conditions of one query, with a new alias for each table."""

    def __init__(self, relations: Relations, sources: Mapping[str, Source], literals: Sequence[Literal]) -> None:
        self._relations = relations
        self._sources = sources
        self._types = variable_types(atoms_in(literals), relations)
        self._aliases = count(1)
        self.rows: list[tuple[Atom, str]] = []  # each table of the query, with its alias

    def select(
        self, joined: Sequence[Literal], tested: Sequence[Literal], outer: Mapping[int, Typed]
    ) -> tuple[str, dict[int, Typed]]:
        """Write FROM and WHERE, and give each variable's value. Each independent part of `tested` is an EXISTS."""
        values, tables, conditions = dict(outer), [], []
        for atom in merged_rows((one for one in joined if isinstance(one, Atom)), self._relations):
            alias = f"t{next(self._aliases)}"
            self.rows.append((atom, alias))
            tables.append(f"{self._sources[atom.relation].table} {alias}")
            conditions += self._conditions(atom, alias, values)
        for other in joined:
            if isinstance(other, Operation):
                conditions.append(comparison_code(other, values))
            elif isinstance(other, Negation):
                conditions.append(f"NOT EXISTS (SELECT{self.select(other.literals, (), values)[0]})")
        for part in independent_parts(tested, values):
            conditions.append(f"EXISTS (SELECT{self.select(part, (), values)[0]})")
        where = f" WHERE {' AND '.join(conditions)}" if conditions else ""
        return (f" FROM {', '.join(tables)}{where}" if tables else where), values

    def _conditions(self, atom: Atom, alias: str, values: dict[int, Typed]) -> list[str]:
        relation, columns = self._relations[atom.relation], self._sources[atom.relation].columns
        conditions = []
        for column, term in atom.arguments:
            kind, code = relation.types[column], f"{alias}.{columns[column]}"
            if not isinstance(term, int) and term.operator == AMONG:
                conditions.append(f"{code} IN ({', '.join(value_code(value, kind) for value in term.constants)})")
            elif not isinstance(term, int):
                collation = ' COLLATE "C"' if term.operator not in ("=", "<>") and domain(kind) == TEXT else ""
                conditions.append(f"{code} {term.operator} {value_code(term.value, kind)}{collation}")
            elif term in values:
                shared = self._types[term]
                conditions.append(f"{as_type(Typed(code, kind), shared)} = {as_type(values[term], shared)}")
            else:
                values[term] = Typed(code, kind)
                if column not in relation.full:
                    conditions.append(f"{code} {PRESENT}")
        return conditions


def individuals_query(atomset: Sequence[Literal], key: Key, relations: Relations, sources: Mapping[str, Source]) -> str:
    """Write a query for the keys of the individuals for which an atomset holds."""
    text, values = QueryWriter(relations, sources, [key.atom, *atomset]).select([key.atom], atomset, {})
    distinct = "" if relations[key.relation].primary_key == key.columns else " DISTINCT"
    return f"SELECT{distinct} {', '.join(values[number].code for number in range(len(key.columns)))}{text}"

"""Plain words with named variables, for conditions in which it matters which object stands in which column."""

import re
from collections.abc import Callable, Sequence

from xdmsql.compile.relational.atomsets import Atom, Literal, Negation, atoms_in
from xdmsql.compile.relational.relations import Key, Relations, merged_rows, value_text
from xdmsql.operators.relational.wording.clause_text import expression_text
from xdmsql.operators.relational.wording.english import compared
from xdmsql.schema.layout import EXAMPLE
from xdmsql.schema.nouns import row_noun, spaced

_UNNAMED = re.compile(r"arg\d+")


def needs_names(literals: Sequence[Literal], key: Key) -> bool:
    """Tell whether a reading needs named variables.

    It does if the individual is a tuple, an atom links by unnamed columns, or a negation is about a row at hand.
    """
    at_hand = {key.relation, *(literal.relation for literal in literals if isinstance(literal, Atom))}
    if any(atom.relation in at_hand for one in literals if isinstance(one, Negation) for atom in atoms_in([one])):
        return True
    links = (
        [c for c, term in atom.arguments if isinstance(term, int) and _UNNAMED.fullmatch(c)]
        for atom in atoms_in(literals)
    )
    return len(set(key.columns) - {EXAMPLE}) > 1 or any(len(columns) > 1 for columns in links)


def named_reading(literals: Sequence[Literal], key: Key, relations: Relations, name: Callable[[int], str]) -> str:
    """Word a body as in "A1 and A2 where parent holds for A1 and B, and ancestor holds for B and A2"."""

    def conjunction(parts: Sequence[Literal]) -> str:
        return ", and ".join(map(sentence, merged_rows(parts, relations)))

    def sentence(literal: Literal) -> str:
        if isinstance(literal, Negation):
            return f"not ({conjunction(literal.literals)})"
        if not isinstance(literal, Atom):
            left, right = (expression_text(operand, name) for operand in literal.operands)
            return f"{left} {'differs from' if literal.operator == '<>' else literal.operator} {right}"
        noun, pairs = spaced(literal.relation), [pair for pair in literal.arguments if pair[0] != EXAMPLE]
        columns = [column for column in relations[literal.relation].types if column != EXAMPLE]
        is_plain = all(isinstance(term, int) or term.operator == "=" for _, term in pairs)
        if is_plain and [column for column, _ in pairs] == columns and all(map(_UNNAMED.fullmatch, columns)):
            terms = [name(term) if isinstance(term, int) else value_text(term.value) for _, term in pairs]
            return f"{terms[0]} is {noun}" if len(terms) == 1 else f"{noun} holds for {' and '.join(terms)}"
        phrases = (
            f"{spaced(column)} is {name(term)}" if isinstance(term, int) else compared(spaced(column), term)
            for column, term in pairs
        )
        return f"there is some {row_noun(literal.relation)}" + " and".join(f" whose {phrase}" for phrase in phrases)

    subject = " and ".join(name(at) for at, column in enumerate(key.columns) if column != EXAMPLE)
    return f"{subject} where {conjunction(literals)}"

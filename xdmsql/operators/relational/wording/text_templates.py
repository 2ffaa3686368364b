"""The texts of very many patterns. Those of one shape are written once, with marks that their constants replace."""

import re
from collections.abc import Callable, Sequence
from datetime import datetime, timedelta
from functools import cache

from xdmsql.compile.relational.atomsets import Pattern, Test
from xdmsql.compile.relational.query_text import value_code
from xdmsql.compile.relational.relations import Relations, value_text
from xdmsql.operators.relational.logic.templates import Filling, Shapes, Template
from xdmsql.operators.relational.wording.clause_text import constant_text
from xdmsql.operators.relational.wording.english import BOOLEANS
from xdmsql.steps import Sql

PROLOG, WORDS, SQL = range(3)  # the notations

_TEXT_MARK = "slot7f3a9c51e08b"
_MOMENT_MARK = datetime(1, 2, 3, 4, 5, 6, 789_001)  # a moment is worded as one, so it needs a mark of its own type


class TextTemplates:
    def __init__(self, relations: Relations, write: Callable[..., Sequence[str]], notations: Sequence[int]) -> None:
        """`write` takes one or more patterns, and gives a text in each of the `notations`."""
        self._relations = relations
        self._write = write
        self._notations = notations
        self._shapes = Shapes()
        self._formats: dict[object, list[str]] = {}
        self._spellings = cache(self._spelled)

    def texts(self, *patterns: Pattern) -> list[str]:
        shape, fillings = self._shapes.of(sum(patterns, ()))
        # Each spelling has its own entry, since 1 and 1.0 are equal.
        spellings = [self._spellings(one, str(one.test.value)) for one in fillings]
        key = shape, *map(len, patterns), *[one[WORDS] in BOOLEANS and one[WORDS] for one in spellings]
        if (formats := self._formats.get(key)) is None:
            formats = self._formats[key] = self._formats_of(patterns, fillings)
        return [text.format(*spellings) for text in formats]

    def _formats_of(self, patterns: Sequence[Pattern], fillings: Sequence[Filling]) -> list[str]:
        marks = [one._replace(test=_marked(one.test, slot)) for slot, one in enumerate(fillings)]
        texts = self._write(*(Template.of(pattern, fillings).filled(marks) for pattern in patterns))
        formats = []
        for text, notation in zip(texts, self._notations, strict=True):
            text = re.sub(r"[{}]", r"\g<0>\g<0>", text)
            for slot, mark in enumerate(marks):
                if mark.test.value not in BOOLEANS:
                    text = text.replace(self._spellings(mark, "")[notation], f"{{{slot}[{notation}]}}")
            formats.append(text)
        return formats

    def _spelled(self, filling: Filling, _spelling: str) -> tuple[str, str, str]:
        value, kind = filling.test.value, self._relations[filling.relation].types[filling.column]
        return constant_text(value), value_text(value), str(Sql(value_code(value, kind)))


def _marked(test: Test, slot: int) -> Test:
    if isinstance(test.value, datetime):
        return Test(test.operator, _MOMENT_MARK + timedelta(microseconds=slot))
    return test if test.value in BOOLEANS else Test(test.operator, f"{_TEXT_MARK}{slot}z")

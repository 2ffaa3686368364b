"""The readings of atomsets and rules, which say in plain words what their Prolog says."""

import re
from collections.abc import Sequence
from datetime import datetime

from xdmsql.compile.relational.atomsets import Atom, Literal, Test
from xdmsql.compile.relational.relations import Key, Relations, value_text
from xdmsql.operators.relational.wording.english import BOOLEANS, Reading
from xdmsql.operators.relational.wording.prolog_text import PrologText


class Wording(PrologText):
    """Writes the atomsets about one kind of individual both in Prolog and in plain words."""

    def __init__(self, relations: Relations, key: Key, key_variables: Sequence[str]) -> None:
        super().__init__(relations, key, key_variables)
        self._key = key
        # Where many rows share the key, as a receipt's lines do, the column says what the individual is.
        relation = relations[key.relation]
        is_row = key.columns in (relation.primary_key, tuple(relation.types)) or len(key.columns) > 1
        is_unnamed = re.fullmatch(r"(?i)id|name|arg\d+", key.columns[0])
        self._individual = key.relation if is_row or is_unnamed else key.columns[0].removesuffix("_id")
        self._shapes: dict[tuple[Literal, ...], list[str]] = {}

    def reading(self, atomset: Sequence[Literal]) -> str:
        """Word an atomset, as in: a customer with an invoice whose total is at least 10."""
        values: list[str] = []

        def slot(test: Test) -> Test:
            if isinstance(test.value, datetime) or test.value in BOOLEANS:  # these choose their own words
                return test
            values.append(value_text(test.value) or "empty")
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

    def implication(self, body: Sequence[Atom], head: Sequence[Atom]) -> tuple[str, str]:
        """Word a rule's premise and its conclusion."""
        reading = self._reading()
        return reading.text(body), reading.addition(head) or f"it is {self.reading([*body, *head])}"

    def _reading(self) -> Reading:
        return Reading(self._relations, self._key, self._individual, self.variable)


def share_words(share: float) -> str:
    return f"{1 if share == 1 else min(share, 0.99):.0%} of the time"  # 100% must mean always

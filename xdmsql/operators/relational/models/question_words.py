"""A relational model's questions in plain words."""

import re
from collections.abc import Sequence

from xdmsql.compile.relational.atomsets import Atom, Atomset, Literal, Negation, Test, independent_parts
from xdmsql.compile.relational.learning.aggregates import Aggregate, Question, atoms_of
from xdmsql.compile.relational.learning.feature_relation import FEATURES
from xdmsql.compile.relational.learning.perspective import Perspective
from xdmsql.compile.relational.relations import Key, Relations, merged_rows
from xdmsql.operators.relational.features.wording import words
from xdmsql.operators.relational.wording.english import BOOLEANS, compared
from xdmsql.operators.relational.wording.readings import Wording
from xdmsql.operators.relational.wording.tuple_english import named_reading, needs_names
from xdmsql.schema.layout import EXAMPLE
from xdmsql.schema.nouns import spaced


class QuestionWords:
    """Words questions without their moment, and with each derived column under its own words."""

    def __init__(self, relations: Relations, key: Key, key_variables: Sequence[str], perspective: Perspective) -> None:
        """`key` is that of the stored relations."""
        self._relations, self._key, self._perspective = relations, key, perspective
        self._wording = Wording(relations, key, key_variables)

    def words(self, question: Question) -> str:
        return self._words(self._spoken(question))

    def denial(self, question: Question) -> str:
        match question:
            case (Atom(self._key.relation as name, arguments),) if (
                self._relations[name].primary_key == self._key.columns
            ):
                # A truth about the individual's own row is never missing, so its denial is the other value.
                *own, (column, test) = (pair for pair in arguments if pair[0] != EXAMPLE)
                derived = self._perspective.derived.get(name, {}).get(column)
                is_truth = derived and derived.is_truth and isinstance(test, Test) and test.value in BOOLEANS
                if (
                    is_truth
                    and isinstance(test, Test)
                    and test.operator == "="
                    and tuple(own) == self._key.atom.arguments
                ):
                    other = Test("=", "false" if test.value == "true" else "true")
                    return self.words((Atom(name, (*own, (column, other))),))
        return self._denial(self._spoken(question))

    def subject(self, question: Question) -> str:
        subject = self._subject(self._spoken(question))
        is_feature = any(atom.relation == FEATURES for atom in atoms_of([question]))
        return subject.removeprefix(f"{self._key.relation}.") if is_feature else subject

    def _spoken(self, question: Question) -> Question:
        if isinstance(question, Aggregate):
            return question._replace(literals=self._spoken_literals(question.literals))
        return self._spoken_literals(question)

    def _spoken_literals(self, literals: Atomset) -> Atomset:
        return tuple(map(self._spoken_literal, literals))

    def _spoken_literal(self, literal: Literal) -> Literal:
        if isinstance(literal, Negation):
            return Negation(self._spoken_literals(literal.literals))
        if not isinstance(literal, Atom):
            return literal
        pairs = (pair for pair in literal.arguments if not (self._perspective.timeline and pair[0] == EXAMPLE))
        relation = self._key.relation if literal.relation == FEATURES else literal.relation
        return Atom(relation, tuple(self._spoken_pair(literal.relation, *pair) for pair in pairs))

    def _spoken_pair(self, relation: str, column: str, term: int | Test) -> tuple[str, int | Test]:
        if relation == FEATURES and (feature := self._perspective.features.get(column)):
            return words(feature, self._key.relation), _without_point(term)
        if not (derived := self._perspective.derived.get(relation, {}).get(column)):
            return column, term
        if derived.function == "missing" and term in (Test("=", "true"), Test("=", "false")):
            return derived.columns[0], Test("=" if term == Test("=", "true") else "<>", "missing")
        if derived.function == "has":
            holder, _, member = derived.words.partition(" has ")
            return f"has {member} in {holder}", term
        return derived.words, _without_point(term)

    def _words(self, question: Question) -> str:
        if not isinstance(question, Aggregate) and self._needs_names(question):
            return named_reading(question, self._key, self._relations, self._wording.variable)
        return self._aggregate(question, True) if isinstance(question, Aggregate) else self._wording.reading(question)

    def _denial(self, question: Question) -> str:
        """Say that a question fails. It also does where a value is missing, so "not at least" never becomes "below"."""
        if isinstance(question, Aggregate):
            return self._aggregate(question, False)
        if self._needs_names(question):
            return f"not ({self._words(question)})"
        subject, (own, *others) = self._wording.reading(()), merged_rows([self._key.atom, *question], self._relations)
        match [pair for pair in own.arguments if pair not in self._key.atom.arguments], others:
            case [(column, Test("=" | "<" | ">=") as test)], []:
                return f"{subject} whose {compared(spaced(column), test, holds=False)}"
            case [], [Atom(), *_] if len(independent_parts(question, range(len(self._key.columns)))) == 1:
                if (text := self._wording.reading([Negation(question)])).startswith(f"{subject} with no "):
                    return text
        tests = [term for atom in atoms_of([question]) for _, term in atom.arguments if isinstance(term, Test)]
        text = self._words(question)
        # Each step of "whose boss's dept is a" leads to one row, so only the test at the end can fail.
        if (
            len(tests) == 1
            and tests[0].operator in ("=", "<", ">=")
            and text.endswith(ending := compared("", tests[0]))
        ):
            chain = text.removesuffix(ending).removeprefix(f"{subject} whose ")
            if chain != text.removesuffix(ending) and not re.search(r" (has|with|that|whose|and) ", chain):
                return f"{subject} whose {compared(chain, tests[0], holds=False)}"
        return f"not ({text})"

    def _needs_names(self, literals: Atomset) -> bool:
        """Tell whether a reading needs named variables. A table's row needs none for having a key of several parts."""
        key, relation = self._key, self._relations[self._key.relation]
        links = {column for link in relation.foreign_keys for column in link.columns}
        is_row = relation.primary_key == key.columns and not links.issuperset(key.columns)
        return needs_names(literals, Key(key.relation, key.columns[:1]) if is_row else key)

    def _aggregate(self, question: Aggregate, holds: bool) -> str:
        subject = self._wording.reading(())
        rows = self._wording.reading(question.literals).removeprefix(subject).strip().removeprefix("with ")
        if is_named := self._needs_names(question.literals):
            rows = self._words(question.literals)
        relation, _, column = self._subject(question).partition(".")
        name = column if column.startswith(relation) else f"{relation} {column}".strip()
        measure = f"{question.function} of {spaced(name)}"
        is_plain = len(question.literals) == 1 and not is_named and not any(self._tested(question.literals))
        text = f"{subject} whose {compared(measure, question.test, holds=holds)}"
        return text if is_plain else f"{text} (over {rows})"

    def _subject(self, question: Question) -> str:
        """Name the column or relation that a question is about in the end."""
        atoms = list(atoms_of([question]))
        if isinstance(question, Aggregate) and question.variable is not None:
            return next(f"{a.relation}.{c}" for a in atoms for c, term in a.arguments if term == question.variable)
        if isinstance(question, Aggregate):
            return next((atom.relation for atom in reversed(atoms) if self._is_many(atom, atoms)), atoms[-1].relation)
        return next(iter(self._tested(atoms[-1:])[::-1]), atoms[-1].relation if atoms else self._key.relation)

    def _is_many(self, atom: Atom, atoms: Sequence[Atom]) -> bool:
        """Tell whether the atoms before an atom leave more than one of its rows."""
        known = {*range(len(self._key.columns)), *(t for a in atoms[: atoms.index(atom)] for _, t in a.arguments)}
        given = {column for column, term in atom.arguments if isinstance(term, int) and term in known}
        return not given >= set(self._relations[atom.relation].primary_key or [""])

    @staticmethod
    def _tested(literals: Sequence[object]) -> list[str]:
        atoms = (literal for literal in literals if isinstance(literal, Atom))
        return [f"{atom.relation}.{c}" for atom in atoms for c, term in atom.arguments if isinstance(term, Test)]


def _without_point(term: int | Test) -> int | Test:
    """Make a test on a whole float read 3, and not 3.0."""
    if isinstance(term, Test) and isinstance(term.value, float) and term.value.is_integer():
        return Test(term.operator, int(term.value))
    return term

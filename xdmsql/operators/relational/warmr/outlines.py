"""Patterns as sets of numbered parts. A search meets each part in very many patterns, and normalises it only once."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache

from xdmsql.compile.relational.atomsets import Atom, Pattern, bound_variables, independent_parts
from xdmsql.operators.relational.logic.refinement import Bias
from xdmsql.operators.relational.logic.subsumption import folds_into, unchanged

Outline = tuple[int, ...]


class Outlines:
    """Gives patterns outlines, which are equal only if the patterns mean the same.

    The reverse fails only where a part follows from several together.
    """

    def __init__(self, bias: Bias) -> None:
        self._bias = bias
        self._key = unchanged((), bias.key_size)
        self._forms: list[Pattern] = []
        self._numbers: dict[Pattern, int] = {}
        self._parts = cache(self._numbered_parts)
        self._follows = cache(lambda one, other: folds_into(self._forms[one], self._forms[other], self._key))
        self._shorter_parts = cache(self._without)

    def extending(self, pattern: Pattern) -> Callable[[Pattern], Outline]:
        """Make a function that gives the outline of this pattern with more atoms."""
        parts = [tuple(part) for part in independent_parts(pattern, self._key)]
        known = [(part, bound_variables(part) - self._key.keys(), self._parts(part)) for part in parts]

        def outline(more: Pattern) -> Outline:
            used = bound_variables(more)
            touched: Pattern = ()
            others: Outline = ()
            for part, own, numbers in known:
                if used.isdisjoint(own):
                    others += numbers
                else:
                    touched += part
            return self._with(others, self._parts(touched + more))

        return outline

    def form(self, outline: Outline) -> Pattern | None:
        """Give an outline's normal form, where that is known already."""
        return self._forms[outline[0]] if len(outline) == 1 else None

    def size(self, outline: Outline) -> int:
        return sum([len(self._forms[number]) for number in outline])

    def generalisations(self, outline: Outline) -> Iterator[Outline]:
        """Yield the outlines that have one atom less."""
        for at, number in enumerate(outline):
            others = outline[:at] + outline[at + 1 :]
            for gone in range(len(self._forms[number])):
                if (shorter := self._shorter_parts(number, gone)) is not None:
                    yield self._with(others, shorter)

    def _with(self, outline: Outline, more: Iterable[int]) -> Outline:
        """Add parts to an outline, and drop those that another implies."""
        if self._bias.identity:
            return tuple(sorted((*outline, *more)))
        kept, follows = list(outline), self._follows
        for new in more:
            if not any([follows(new, old) for old in kept]):  # noqa: C419
                kept = [old for old in kept if not follows(old, new)]
                kept.append(new)
        return tuple(sorted(kept))

    def _numbered_parts(self, atoms: Pattern) -> Outline:
        return tuple([self._number(self._renumbered(part)) for part in independent_parts(atoms, self._key)])

    def _renumbered(self, atoms: Sequence[Atom]) -> Pattern:
        """Number the variables in order, which is far cheaper than a normal form and often finds a known part."""
        numbers = dict(self._key)
        new = numbers.setdefault
        return tuple(
            [
                Atom(name, tuple([(c, new(t, len(numbers)) if isinstance(t, int) else t) for c, t in arguments]))
                for name, arguments in atoms
            ]
        )

    def _number(self, part: Pattern) -> int:
        if (number := self._numbers.get(part)) is None:
            form = self._bias.normal(part)
            number = self._numbers[part] = self._numbers.setdefault(form, len(self._forms))
            if number == len(self._forms):
                self._forms.append(form)
        return number

    def _without(self, number: int, at: int) -> Outline | None:
        """Give the outline of a part without one atom, or None if it then falls off the key."""
        parts = independent_parts(self._forms[number][:at] + self._forms[number][at + 1 :], self._key)
        if any(bound_variables(part).isdisjoint(self._key) for part in parts):
            return None
        return tuple([self._number(self._renumbered(part)) for part in parts])

"""Patterns as sets of numbered parts. A search meets each part in very many patterns, and normalises it only once."""

from collections.abc import Callable, Iterable, Iterator
from functools import cache

from xdmsql.compile.relational.atomsets import Pattern, bound_variables, independent_parts
from xdmsql.learn.relational.refinement import Bias
from xdmsql.learn.relational.subsumption import folds_into, unchanged

Outline = tuple[int, ...]


class Outlines:
    """Patterns with one outline mean the same. The reverse fails only where a part follows from several together."""

    def __init__(self, bias: Bias) -> None:
        self._bias = bias
        self._key = unchanged((), bias.key_size)
        self._forms: list[Pattern] = []
        self._numbers: dict[Pattern, int] = {}
        self._parts = cache(self._numbered_parts)
        self._follows = cache(lambda one, other: folds_into(self._forms[one], self._forms[other], self._key))
        self._shorter_parts = cache(self._with_one_atom_less)

    def extending(self, pattern: Pattern) -> Callable[[Pattern], Outline]:
        """What gives the outline of the pattern with more atoms."""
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

    def size(self, outline: Outline) -> int:
        return sum([len(self._forms[number]) for number in outline])

    def generalisations(self, outline: Outline) -> Iterator[Outline]:
        """Each with one atom less."""
        for at, number in enumerate(outline):
            others = outline[:at] + outline[at + 1 :]
            for shorter in self._shorter_parts(number):
                yield self._with(others, shorter)

    def _with(self, outline: Outline, more: Iterable[int]) -> Outline:
        """Without the parts that another implies."""
        if self._bias.identity:
            return tuple(sorted((*outline, *more)))
        kept, follows = list(outline), self._follows
        for new in more:
            if not any([follows(new, old) for old in kept]):  # noqa: C419
                kept = [old for old in kept if not follows(old, new)]
                kept.append(new)
        return tuple(sorted(kept))

    def _numbered_parts(self, atoms: Pattern) -> Outline:
        forms = [self._bias.normal(tuple(part)) for part in independent_parts(atoms, self._key)]
        for form in forms:
            if self._numbers.setdefault(form, len(self._forms)) == len(self._forms):
                self._forms.append(form)
        return tuple(map(self._numbers.__getitem__, forms))

    def _with_one_atom_less(self, number: int) -> list[Outline]:
        form = self._forms[number]
        return [self._parts(form[:at] + form[at + 1 :]) for at in range(len(form))]

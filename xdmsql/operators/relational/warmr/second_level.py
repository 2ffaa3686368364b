"""The candidates with two conditions, made from templates: one normal form serves all constants of two modes."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from xdmsql.compile.relational.atomsets import Pattern, Test, bound_variables
from xdmsql.operators.relational.bias.modes import Mode, Types
from xdmsql.operators.relational.learning.mode_routes import ModeRoutes
from xdmsql.operators.relational.logic.refinement import Bias, last_condition
from xdmsql.operators.relational.logic.templates import Filling, Template, fillings_of, ordering

_SECOND = -1  # the slot of the second condition's constant, which is the last filling


class Candidate(NamedTuple):
    template: Template  # of the normal form, and one object for all that are equal
    fillings: tuple[Filling, ...]


class _Step(NamedTuple):
    """A way to add a condition to the patterns of one template, with each constant that is kept alone."""

    refined: Pattern
    mode: Mode
    seconds: Sequence[tuple[int, tuple[Filling, ...]]]  # each with the place of its own pattern in the first level
    forms: dict[int | None, tuple[Template, list[int]]]  # by the constants' ordering, with the fillings that it keeps


def suits(bias: Bias) -> bool:
    """Tell whether a search ends at two conditions, each of which has at most one constant, in its last atom."""
    is_plain = all(len(mode.operators) <= 1 and not mode.most_uses for mode in bias.modes)
    return (
        bias.max_conditions == 2 and not bias.identity and is_plain and ModeRoutes(bias.modes, bias.key_types).is_tree
    )


class SecondLevel:
    def __init__(self, bias: Bias, first_level: Sequence[tuple[Pattern, Types]]) -> None:
        self._bias = bias
        self._first_level = first_level
        self._places: dict[Pattern, dict[tuple[Filling, ...], int]] = defaultdict(dict)
        for place, (pattern, _) in enumerate(first_level):
            fillings = fillings_of(pattern)
            self._places[Template.of(bias.normal(pattern), fillings).atoms][tuple(fillings)] = place
        tested = {(one.relation, one.column) for pattern, _ in first_level for one in fillings_of(pattern)}
        modes = [mode for mode in bias.modes if all((mode.relation, column) in tested for column in mode.operators)]
        with_slots = [
            replace(mode, choices=({column: Test(operator, _SECOND) for column, operator in mode.operators.items()},))
            for mode in modes
        ]
        self._modes = {id(slotted): mode for slotted, mode in zip(with_slots, modes, strict=True)}
        self._slotted = replace(bias, modes=with_slots)
        self._templates: dict[Pattern, Template] = {}
        self._seconds = cache(self._kept_alone)

    def candidates(self) -> Iterator[tuple[Candidate, Mode]]:
        """Yield the refinements of each pattern in turn. Those that an earlier one has too are mostly skipped."""
        steps: dict[Pattern, list[_Step]] = {}
        # Nothing hangs on a variable that a tested atom brings in, so such pairs come only from their other side.
        is_one_sided = [
            bool(fillings_of(pattern))
            and not bound_variables(pattern[:-1]) | set(range(self._bias.key_size)) >= set(types)
            for pattern, types in self._first_level
        ]
        for place, (pattern, types) in enumerate(self._first_level):
            first = tuple(fillings_of(pattern))
            if (slotted := Template.of(pattern, first).atoms) not in steps:
                steps[slotted] = list(self._steps(slotted, types))
            for refined, mode, seconds, forms in steps[slotted]:
                for other, second in seconds:
                    if other >= place or is_one_sided[other]:
                        fillings = first + second
                        order = ordering(*fillings) if first and second else None
                        if order not in forms:
                            forms[order] = self._form(refined, fillings)
                        template, kept = forms[order]
                        yield Candidate(template, tuple([fillings[at] for at in kept])), mode

    def _steps(self, slotted: Pattern, types: Types) -> Iterator[_Step]:
        for refined, _, mode in self._slotted.chains(slotted, types):
            if seconds := self._seconds(last_condition(refined, self._bias.key_size), id(mode)):
                yield _Step(refined, self._modes[id(mode)], seconds, {})

    def _kept_alone(self, condition: Pattern, mode: int) -> list[tuple[int, tuple[Filling, ...]]]:
        """List the mode's constants with which a condition is a pattern of the first level."""
        own, slots = self._modes[mode], fillings_of(condition)
        if len(slots) > len(own.operators):
            return []
        places = self._places.get(Template.of(self._bias.normal(condition), slots).atoms, {})
        choices = (tuple([Filling(own.relation, *pair) for pair in choice.items()]) for choice in own.choices)
        return [(places[choice], choice) for choice in choices if choice in places]

    def _form(self, refined: Pattern, fillings: Sequence[Filling]) -> tuple[Template, list[int]]:
        form = self._bias.normal(tuple(dict.fromkeys(Template(refined).filled(fillings))))
        kept = fillings_of(form)
        template = Template.of(form, kept)
        return self._templates.setdefault(template.atoms, template), [fillings.index(one) for one in kept]

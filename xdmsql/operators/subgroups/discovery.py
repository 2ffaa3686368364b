"""From units with a class to the stored list of their subgroups."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from xdmsql.compile.classification.bin_encoding import Bins
from xdmsql.compile.classification.histogram_counts import bin_among
from xdmsql.compile.subgroups import outcomes
from xdmsql.compile.units.typed_parameters import UnitRows
from xdmsql.errors import InputError, LimitError, counted, did_you_mean, listed
from xdmsql.language.statement import Clause
from xdmsql.mining.findings import seen_and_expected
from xdmsql.mining.number_words import short_number, told_apart
from xdmsql.operators.flat.binning import encode, learn_bins
from xdmsql.operators.flat.census import Census
from xdmsql.operators.flat.condition_words import words
from xdmsql.operators.protocol import Context
from xdmsql.operators.subgroups import kinds
from xdmsql.operators.subgroups.beam_search import BeamSearch, Search
from xdmsql.operators.subgroups.options import SubgroupOptions
from xdmsql.operators.subgroups.round_cuts import with_round_edges
from xdmsql.operators.subgroups.selectors import Selector, Selectors
from xdmsql.operators.subgroups.short_list import Finding, short_list
from xdmsql.operators.subgroups.subgroup_counter import Aim, SubgroupCounter, class_strata, number_strata
from xdmsql.postgres.runner import Row
from xdmsql.schema.layout import Layout

MAX_CLASSES_AT_ONCE = 30
MAX_CONDITIONS = 6
MAX_SUBGROUPS = 200
MOST_COMBINED = 60  # parameters
MOST_CATEGORIES = 5000  # of all parameters, beyond the few that each may have
_FEW_CATEGORIES = 50
_FINE_BINS = 255
_MOST_UNROUNDED = 100  # thresholds of a number, such as an age, up to which all are tried


class Discovery:
    """A search for the subgroups of some units.

    Making it reads the units, and `result` does the rest. Where an individual recurs among the units, `independent`
    has one unit of each: the search and its tests then see only those, and the result counts all.
    """

    def __init__(
        self, search: Clause, context: Context, units: UnitRows, census: Census, independent: UnitRows | None = None
    ) -> None:
        self._context, self._census = context, census
        self._top = _within(search, "top", SubgroupOptions.top, MAX_SUBGROUPS)
        self._search = Search(
            _aims(search, census),
            _within(search, "max-conditions", SubgroupOptions.max_conditions, MAX_CONDITIONS),
            search.get("min-count", SubgroupOptions.min_count),
            float(search.get("size-weight", SubgroupOptions.size_weight)),
        )
        if not (fine := learn_bins(context.runner, units, census, _FINE_BINS, context.note)):
            names = listed(parameter.name for parameter in units.parameters)
            raise InputError(f"There is no usable parameter: no unit with a class has a value for {names}.")
        unrounded = _MOST_UNROUNDED if len(fine) <= MOST_COMBINED else _MOST_UNROUNDED // 3
        self._bins = [with_round_edges(one, unrounded) for one in self._with_commonest(fine)]
        self._counted = encode(context.runner, units, census, self._bins)
        self._searched = encode(context.runner, independent, census, self._bins) if independent else self._counted

    def result(self, parameters: int) -> Layout:
        """Find and store the subgroups. The correction counts so many `parameters`, with any that were screened out."""
        runner, target = self._context.runner, self._census.target
        found, selectors = self._found(parameters)
        self._note(len(found))
        rows, tests = list[Row](), list[Row]()
        for number, (one, own, (count, total)) in enumerate(
            zip(found, selectors, self._outcomes(found, selectors), strict=True), 1
        ):
            conditions = [part for selector in own for part in selector.conditions(self._bins[selector.parameter])]
            text, mean, average = " and ".join(map(words, conditions)), total / count, self._average(one.aim)
            if one.aim.class_number is None:
                mean, label = target.origin + mean * target.scale, list[str]()
                seen, expected = told_apart(mean, average)
                claim = f"averages {seen} in {counted(count, 'case')}, where {expected} would be expected"
            else:
                label = [target.classes[one.aim.class_number]]
                claim = f"is {label[0]} in {seen_and_expected(total, average * count, count)}"
            mean, average = _rounded(mean, 12), _rounded(average, 12)
            lift, sentence = mean / average if average > 0 else None, f"If {text}, {target.name} {claim}."
            rows.append((text, count, mean, lift, _rounded(one.p_value, 7), average, sentence, *label))
            tests += [(number, part.parameter.name, part.op, next(iter(part.values), None)) for part in conditions]
        return kinds.SUBGROUPS.layout(
            (kinds.SHARES if target.classes else kinds.MEANS).filled(runner, rows),
            kinds.CONDITIONS.filled(runner, tests),
        )

    def _found(self, parameters: int) -> tuple[list[Finding], list[list[Selector]]]:
        """Search, and give the findings with the selectors of each."""
        runner, search, parts = self._context.runner, self._search, self._searched.parts
        classes = sorted({aim.class_number for aim in search.aims if aim.class_number is not None})
        strata = class_strata(classes) if classes else number_strata(runner, parts)
        counter = SubgroupCounter(runner, parts, Selectors(dict(enumerate(self._bins))), strata)
        beam = BeamSearch(counter, search)
        if len(self._bins) > MOST_COMBINED:
            ranked = (counter.selectors.all[one.selectors[0]].parameter for one in sorted(beam.singles, reverse=True))
            best = sorted([*dict.fromkeys([*ranked, *range(len(self._bins))])][:MOST_COMBINED])
            counter = SubgroupCounter(runner, parts, Selectors({one: self._bins[one] for one in best}), strata)
            beam = BeamSearch(counter, search)
        found = short_list(beam, counter, self._top, parameters, len(search.aims))
        return found, [[counter.selectors.all[selector] for selector in one.selectors] for one in found]

    def _outcomes(self, found: Sequence[Finding], selectors: Sequence[Sequence[Selector]]) -> list[tuple[int, float]]:
        """Give each finding's units, and those of its class or their sum. Strata have only a number's rough sum."""
        if not found or (self._census.target.classes and self._searched is self._counted):
            # A single class has the second of two strata, and each of several its own.
            several = len({aim.class_number for aim in self._search.aims}) > 1
            return [(int(one.counts.sum()), float(one.counts[one.aim.class_number if several else 1])) for one in found]
        sizes = [one.size for one in self._bins]
        subgroups = [
            (
                [bin_among(s.parameter, s.bins(sizes[s.parameter]), sizes[s.parameter]) for s in own],
                one.aim.class_number,
            )
            for one, own in zip(found, selectors, strict=True)
        ]
        answers = self._context.runner.fetch_all([outcomes.outcome_sums(p, subgroups) for p in self._counted.parts])
        counts, sums = np.sum([row for (row,) in answers], axis=0).tolist()
        return list(zip(map(int, counts), sums, strict=True))

    def _average(self, aim: Aim) -> float:
        census = self._census
        if aim.class_number is None:
            return census.target.origin + census.statistics[1] / census.labelled * census.target.scale
        return census.statistics[aim.class_number] / census.labelled

    def _with_commonest(self, bins: Sequence[Bins]) -> list[Bins]:
        many = [one for one in bins if len(one.categories) > _FEW_CATEGORIES]
        most = max(MOST_CATEGORIES // max(len(many), 1), _FEW_CATEGORIES)
        if cut := [one.parameter.name for one in many if len(one.categories) > most]:
            self._context.note(f"Of {listed(cut)}, only the {most:,} commonest categories were tried.")
        return [replace(one, categories=one.categories[:most]) for one in bins]

    def _note(self, found: int) -> None:
        note, census, first = self._context.note, self._census, self._search.aims[0]
        name, units = census.target.name, counted(census.labelled, "unit")
        if first.class_number is None:
            overall = f"{name} averages {short_number(self._average(first), 3)}"
        elif first.class_number == self._search.aims[-1].class_number:
            overall = f"{name} is {census.target.classes[first.class_number]} in {self._average(first) * 100:.3g}%"
        else:
            overall = f"{name} has {len(census.target.classes)} classes"
        note(f"Searched {units} by {counted(len(self._bins), 'parameter')}. Overall, {overall}.")
        if len(census.target.classes) > 2 and all(map(str.isdecimal, census.target.classes)):
            note(f"To look at the mean of {name} instead, give --regression.")
        if census.unlabelled:
            note(f"Left out {counted(census.unlabelled, 'unit')} with no class.")
        if len(self._bins) > MOST_COMBINED:
            note(f"Tried each parameter alone, and combined the best {MOST_COMBINED}.")
        if not found:
            note(f"Warning: the list is empty, because no subgroup's {name} stands out clearly from chance.")


def _aims(search: Clause, census: Census) -> list[Aim]:
    """Look for the highs and lows of a number or of one class, or for the highs of each of many classes."""
    name, classes, positive = census.target.name, census.target.classes, search.get("positive")
    numbers: Sequence[int | None] = range(len(classes)) or [None]
    if positive is not None:
        if not classes:
            raise InputError(f"{name} is taken as a number, so it has no class. Add --no-regression.", search.place)
        if positive not in classes:
            known = f"only {listed(classes)}.{did_you_mean(positive, classes)}"
            raise InputError(f"{name} has no class {positive}, {known}", search.place)
        numbers = [classes.index(positive)]
    elif len(classes) == 2:
        numbers = [int(census.statistics[1] <= census.statistics[0])]
    elif len(classes) > MAX_CLASSES_AT_ONCE:
        raise LimitError(f"{name} has over {MAX_CLASSES_AT_ONCE} classes. Name one with --positive, or merge some.")
    signs = {"HIGH": [1], "LOW": [-1], None: [1] if len(numbers) > 1 else [1, -1]}[search.get("direction")]
    return [Aim(number, sign) for number in numbers for sign in signs]


def _rounded(number: float, digits: int) -> float:
    """Drop the last digits, which depend on the order in which the server added the units."""
    return float(f"{number:.{digits}g}")


def _within(search: Clause, setting: str, default: object, most: int) -> int:
    if (value := int(search.get(setting, default))) > most:
        raise InputError(f"{setting} can be at most {most}. Lower it.", search.place)
    return value

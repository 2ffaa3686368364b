"""WARMR (Dehaspe and De Raedt, 1997): the level-wise search for frequent atomsets."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from itertools import count, islice

from xdmsql.compile.relational.atomsets import Atomset, Pattern, bound_variables
from xdmsql.errors import LimitError
from xdmsql.operators.relational.bias.modes import Mode, Types
from xdmsql.operators.relational.coverage_engine import Coverage, CoverageEngine
from xdmsql.operators.relational.logic.refinement import Bias, last_condition
from xdmsql.operators.relational.logic.templates import Filling, fillings_of
from xdmsql.operators.relational.warmr.outlines import Outline, Outlines
from xdmsql.operators.relational.warmr.second_level import Candidate, SecondLevel, suits

_Typed = tuple[Pattern, Types]


class Warmr:
    def __init__(
        self, engine: CoverageEngine, bias: Bias, min_count: int, limit: int, as_counted: Callable[[Atomset], Atomset]
    ) -> None:
        """`as_counted` adds what object identity asks for."""
        self.engine = engine
        self.bias = bias
        self.frequent: dict[Pattern, int] = {}
        self.highest_infrequent = 0
        self.reached_max_literals = False
        self._as_counted = as_counted
        self._min_count = min_count
        self._most_candidates = limit
        self._outlines = Outlines(bias)
        self._met: set[Outline] = set()
        self._rejected: set[Outline] = set()
        self._counted: set[Pattern] = set()
        self._normal = cache(bias.normal)
        self._tests_by_coverage: dict[bytes | None, set[frozenset[object]]] = {}
        self._candidates = 0
        self._candidates_by_mode = Counter[str]()

    def search(self) -> dict[Pattern, int]:
        """Refine each level's frequent patterns, count the candidates, and return the frequent ones with counts."""
        bias = self.bias
        waiting: dict[Outline, _Typed] = {}
        level: list[_Typed] = [((), dict(enumerate(bias.key_types)))]
        for number in islice(count(1), bias.max_conditions):
            if number == 2 and suits(bias):
                self._pair_conditions(level)
                break
            for pattern, types in level:
                self._add_refinements(pattern, types, waiting, is_first=number == 1)
            if not waiting:
                break
            # Shorter candidates go first, because their counts rule out longer ones.
            sizes = {outline: self._outlines.size(outline) for outline in waiting}
            least = min(sizes.values())
            taken = [one for one in sorted(sizes, key=sizes.__getitem__) if bias.max_conditions or sizes[one] == least]
            level = self._keep_frequent({outline: waiting.pop(outline) for outline in taken}, is_first=number == 1)
        self.reached_max_literals = any(len(pattern) == bias.max_literals for pattern in self.frequent)
        return self.frequent

    def _add_refinements(
        self, pattern: Pattern, types: Types, waiting: dict[Outline, _Typed], *, is_first: bool
    ) -> None:
        bias, outline_with = self.bias, self._outlines.extending(pattern)
        for refined, wider, mode in bias.refinements(pattern, types):
            if refined is None:
                self._charge(mode)
                continue
            if bias.max_conditions and not is_first and not self._is_kept_alone(refined):
                continue
            if not bias.max_conditions:  # a way through redundant atoms costs its length, even to a known pattern
                self._charge(mode, len(refined) - len(pattern) - 1)
            if (outline := outline_with(refined[len(pattern) :])) not in self._met:
                self._charge(mode)
                self._met.add(outline)
                waiting[outline] = refined, wider

    def _is_kept_alone(self, refined: Pattern) -> bool:
        """Tell whether the newest condition, with only the atoms that lead to it, is a pattern of the first level."""
        return self._normal(last_condition(refined, self.bias.key_size)) in self.frequent

    def _pair_conditions(self, first_level: Sequence[_Typed]) -> None:
        """Make and count the second level from templates. The result is what refining each pattern would give."""
        found: dict[Candidate, None] = {}
        for candidate, mode in SecondLevel(self.bias, first_level).candidates():
            template, fillings = candidate
            if candidate not in found and (len(fillings) > 1 or template.filled(fillings) not in self._counted):
                self._charge(mode)
                found[candidate] = None
        candidates = sorted(found, key=lambda one: len(one.template.atoms))
        for (template, fillings), coverage in zip(candidates, self.engine.count_filled(candidates), strict=True):
            if self._is_kept(coverage, fillings, is_first=False):
                self.frequent[template.filled(fillings)] = coverage.individuals

    def _charge(self, mode: Mode, steps: int = 1) -> None:
        """Count candidates toward the limit, and past it blame the mode that gave the most."""
        self._candidates_by_mode[mode.text] += steps
        self._candidates += steps
        if self._candidates > self._most_candidates:
            ((text, share),) = self._candidates_by_mode.most_common(1)
            raise LimitError(
                f"The search passes its limit of {self._most_candidates:,} candidates; {share:,} come from the mode "
                f"{text}. Raise the support, lower max-literals, give that mode max-uses, or raise --limit.",
                next(mode.place for mode in self.bias.modes if mode.text == text),
            )

    def _candidates_among(self, taken: Mapping[Outline, _Typed]) -> Iterator[tuple[Outline, Pattern, _Typed]]:
        """Yield those that no infrequent pattern rules out, each with its normal form and without redundant atoms."""
        bias = self.bias
        for outline, (refined, types) in taken.items():
            if not bias.max_conditions and not self._rejected.isdisjoint(self._outlines.generalisations(outline)):
                self._rejected.add(outline)
                continue
            form = self._outlines.form(outline) or bias.normal(refined)
            if form not in self._counted:
                core = refined if len(form) == len(refined) else bias.core(refined)
                self._counted.add(form)
                used = bound_variables(core).union(range(bias.key_size))
                yield outline, form, (core, {variable: kind for variable, kind in types.items() if variable in used})

    def _keep_frequent(self, taken: Mapping[Outline, _Typed], *, is_first: bool) -> list[_Typed]:
        candidates, screening = list(self._candidates_among(taken)), bool(self.bias.max_conditions)
        coverages = self.engine.count([self._as_counted(form) for _, form, _ in candidates], fingerprints=screening)
        kept = []
        for (outline, form, typed), coverage in zip(candidates, coverages, strict=True):
            if self._is_kept(coverage, fillings_of(form) if screening else (), is_first=is_first):
                self.frequent[form] = coverage.individuals
                kept.append(typed)
            else:
                self._rejected.add(outline)
        return kept

    def _is_kept(self, coverage: Coverage, tests: Sequence[Filling], *, is_first: bool) -> bool:
        """Tell whether a pattern is frequent, and under max-conditions, whether it says something."""
        covered, fingerprint = coverage
        if self.bias.max_conditions and covered == self.engine.people.rows:
            return False
        if covered < self._min_count:
            self.highest_infrequent = max(self.highest_infrequent, covered)
            return False
        return not (self.bias.max_conditions and self._repeats_another(tests, fingerprint, is_first=is_first))

    def _repeats_another(self, tests: Sequence[Filling], fingerprint: bytes | None, *, is_first: bool) -> bool:
        """Tell whether an earlier pattern says the same of the same individuals. Other values are a finding."""
        earlier = self._tests_by_coverage.setdefault(fingerprint, set())
        if is_first:
            own = frozenset[object](test.value for *_, test in tests if test.operator == "=")
            repeats = own in earlier or frozenset() in earlier if own else bool(earlier)
            own = own or frozenset(tests)
        else:
            own = frozenset(tests)
            repeats = own in earlier if own else bool(earlier)
        if not repeats:
            earlier.add(own)
        return repeats

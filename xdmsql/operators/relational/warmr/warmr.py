"""WARMR (Dehaspe and De Raedt, 1997): the level-wise search for frequent atomsets."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from itertools import count, islice

from xdmsql.compile.relational.atomsets import Atomset, Pattern, Test, bound_variables, variables
from xdmsql.errors import LimitError
from xdmsql.operators.relational.bias.modes import Mode, Types
from xdmsql.operators.relational.coverage_engine import CoverageEngine
from xdmsql.operators.relational.logic.refinement import Bias
from xdmsql.operators.relational.warmr.outlines import Outline, Outlines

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
        own = list(map(variables, refined))
        givers = {v: at for at in reversed(range(len(own))) for v in own[at] if v >= self.bias.key_size}
        chain = {len(own) - 1}
        for at in reversed(range(len(own))):
            if at in chain:
                chain.update([givers[variable] for variable in own[at] if variable in givers])
        return self._normal(tuple([refined[at] for at in sorted(chain)])) in self.frequent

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
        for (outline, form, typed), (covered, fingerprint) in zip(candidates, coverages, strict=True):
            says_nothing = screening and (
                covered == self.engine.people.rows or self._repeats_another(form, fingerprint, is_first=is_first)
            )
            if covered < self._min_count or says_nothing:
                self._rejected.add(outline)
                self.highest_infrequent = max(self.highest_infrequent, 0 if says_nothing else covered)
            else:
                self.frequent[form] = covered
                kept.append(typed)
        return kept

    def _repeats_another(self, form: Pattern, fingerprint: bytes | None, *, is_first: bool) -> bool:
        """Tell whether an earlier pattern says the same of the same individuals. Other values are a finding."""
        tests = [(atom.relation, c, term) for atom in form for c, term in atom.arguments if isinstance(term, Test)]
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

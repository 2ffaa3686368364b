"""Choosing from the candidates those that hold up, and that each say something new."""

from collections.abc import Sequence
from math import exp, log
from typing import NamedTuple

from xdmsql.mining.findings import ALPHA, log_critical_value
from xdmsql.mining.trees.impurity import Floats
from xdmsql.operators.subgroups.beam_search import BeamSearch, Candidate
from xdmsql.operators.subgroups.significance import log_chance
from xdmsql.operators.subgroups.subgroup_counter import Aim, Conjunction, SubgroupCounter

_CANDIDATES_A_FINDING, _FEWEST_CANDIDATES = 8, 160
_LEAST_DISTANCE = 0.1  # from the average, in mean absolute deviations. Less may be sure, but is of no use.
# The share of a finding's units that must be in no earlier one of its aim: usually, and if it shares a condition.
_LEAST_NEW, _LEAST_NEW_IF_AKIN = 0.2, 0.5


class Finding(NamedTuple):
    selectors: Conjunction
    aim: Aim
    counts: Floats  # by stratum
    p_value: float  # corrected for the search


def short_list(beam: BeamSearch, counter: SubgroupCounter, most: int, parameters: int, aims: int) -> list[Finding]:
    """Search, and list the findings, best first. The correction counts so many `parameters` and `aims`.

    The direction of the best finding goes first, since the mere absence of a weak finding may rank above that finding.
    """
    candidates = beam.candidates(max(most * _CANDIDATES_A_FINDING, _FEWEST_CANDIDATES))
    tests = _Tests(counter, candidates, parameters, aims)
    if not (best := next(filter(None, map(tests.finding, candidates)), None)):
        return []
    listed: dict[int, Finding] = {}
    for rank, one in sorted(enumerate(candidates), key=lambda pair: pair[1].aim.sign != best.aim.sign):
        if sum(other < rank for other in listed) < most and tests.is_new(one) and (finding := tests.finding(one)):
            listed[rank] = finding
            tests.add(finding)
    return [listed[rank] for rank in sorted(listed)[:most]]


class _Tests:
    """Tests candidates against chance, against their generalisations, and against the findings so far."""

    def __init__(self, counter: SubgroupCounter, candidates: Sequence[Candidate], parameters: int, aims: int) -> None:
        self._counter, self._selectors, self._parameters, self._aims = counter, counter.selectors, parameters, aims
        wider = (whole for one in candidates for _, whole in counter.selectors.generalisations(one.selectors))
        self._subgroups = list(dict.fromkeys([(), *(one.selectors for one in candidates)]))
        others = sorted(set(wider).difference(self._subgroups))
        self._stored = counter.stored(self._subgroups)
        self._totals = self._counted_outside([]) | dict(
            zip(others, counter.totals(others) if others else (), strict=True)
        )
        self._listed: dict[Aim, list[Conjunction]] = {}
        self._outside: dict[Aim, dict[Conjunction, Floats]] = {}  # the counts without the units of those listed

    def finding(self, one: Candidate) -> Finding | None:
        """Make a finding of a candidate that matters, is no chance, and needs each of its conditions."""
        counts, everyone, values = self._totals[one.selectors], self._totals[()], self._counter.strata.aimed(one.aim)
        distances = values - everyone @ values / everyone.sum()
        if counts @ distances / counts.sum() < _LEAST_DISTANCE * everyone @ abs(distances) / everyone.sum():
            return None
        if (excess := log_chance(counts, everyone, values) - self._level(one.selectors)) > 0:
            return None
        for selector, whole in self._selectors.generalisations(one.selectors):
            level = log(ALPHA / self._selectors.rivals((selector,), self._parameters))
            if log_chance(counts, self._totals[whole], values) > level:
                return None
        return Finding(one.selectors, one.aim, counts, ALPHA * exp(excess))

    def is_new(self, one: Candidate) -> bool:
        """Tell whether a candidate neither repeats the units of findings, nor stands out only by lacking theirs."""
        if one.aim in self._listed:
            kinds = self._selectors.kinds
            used = {kinds[selector] for finding in self._listed[one.aim] for selector in finding}
            least = _LEAST_NEW_IF_AKIN if any(kinds[selector] in used for selector in one.selectors) else _LEAST_NEW
            if self._outside[one.aim][one.selectors].sum() < least * self._totals[one.selectors].sum():
                return False
        rests = (self._outside[aim] for aim in (one.aim, one.aim._replace(sign=-one.aim.sign)) if aim in self._listed)
        values, level = self._counter.strata.aimed(one.aim), self._level(one.selectors[:1])
        return all(log_chance(rest[one.selectors], rest[()], values) <= level for rest in rests)

    def add(self, finding: Finding) -> None:
        self._listed.setdefault(finding.aim, []).append(finding.selectors)
        self._outside[finding.aim] = self._counted_outside(self._listed[finding.aim])

    def _counted_outside(self, others: Sequence[Conjunction]) -> dict[Conjunction, Floats]:
        counts = self._counter.outside(self._stored, len(self._subgroups), list(map(self._subgroups.index, others)))
        return dict(zip(self._subgroups, counts, strict=True))

    def _level(self, subgroup: Conjunction) -> float:
        return log_critical_value(self._aims * self._selectors.rivals(subgroup, self._parameters), len(subgroup))

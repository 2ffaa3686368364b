"""Choosing from the candidates those that hold up, and that each say something new."""

from collections.abc import Sequence
from math import exp, log
from typing import NamedTuple

from xdmsql.mining.findings import ALPHA, log_critical_value
from xdmsql.mining.trees.impurity import Floats
from xdmsql.operators.subgroups.beam_search import BeamSearch, Candidate
from xdmsql.operators.subgroups.counting import Aim, Conjunction, SubgroupCounter
from xdmsql.operators.subgroups.significance import log_chance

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
    """Search, and list the findings, best first. The correction counts so many `parameters` and `aims`."""
    selectors, candidates = counter.selectors, beam.candidates(max(most * _CANDIDATES_A_FINDING, _FEWEST_CANDIDATES))
    wider = (whole for one in candidates for _, whole in selectors.generalisations(one.selectors))
    needed = list(dict.fromkeys([(), *(one.selectors for one in candidates), *wider]))
    totals = dict(zip(needed, counter.totals(needed), strict=True))
    everyone = totals[()]

    def level(subgroup: Conjunction) -> float:
        return log_critical_value(aims * selectors.rivals(subgroup, parameters), len(subgroup))

    def tested(one: Candidate) -> Finding | None:
        counts, values = totals[one.selectors], counter.strata.aimed(one.aim)
        distances = values - everyone @ values / everyone.sum()
        if counts @ distances / counts.sum() < _LEAST_DISTANCE * everyone @ abs(distances) / everyone.sum():
            return None
        if (excess := log_chance(counts, everyone, values) - level(one.selectors)) > 0:
            return None
        for selector, whole in selectors.generalisations(one.selectors):
            if log_chance(counts, totals[whole], values) > log(ALPHA / selectors.rivals((selector,), parameters)):
                return None
        return Finding(one.selectors, one.aim, counts, ALPHA * exp(excess))

    sound = list(filter(None, map(tested, candidates)))
    return _each_new(sound, counter, most, [level(one.selectors[:1]) for one in sound]) if sound else []


def _each_new(sound: Sequence[Finding], counter: SubgroupCounter, most: int, levels: Sequence[float]) -> list[Finding]:
    """Leave out a finding that repeats the units of earlier ones, or that stands out only by lacking theirs.

    The direction of the best finding goes first, since the absence of a weak finding may rank above that finding.
    """
    stored = counter.stored([*(one.selectors for one in sound), ()])
    places: dict[Aim, list[int]] = {}
    outside: dict[Aim, Floats] = {}  # the counts of each finding, and last of all units, without those listed
    listed: list[int] = []
    used: set[tuple[Aim, int]] = set()
    for place, one in sorted(enumerate(sound), key=lambda pair: pair[1].aim.sign != sound[0].aim.sign):
        if sum(other < place for other in listed) >= most:
            continue
        kinds = {(one.aim, counter.selectors.kinds[selector]) for selector in one.selectors}
        least_new = _LEAST_NEW if kinds.isdisjoint(used) else _LEAST_NEW_IF_AKIN
        if one.aim in outside and outside[one.aim][place].sum() < least_new * one.counts.sum():
            continue
        rests = (outside[aim] for aim in (one.aim, one.aim._replace(sign=-one.aim.sign)) if aim in outside)
        if any(log_chance(rest[place], rest[-1], counter.strata.aimed(one.aim)) > levels[place] for rest in rests):
            continue
        listed.append(place)
        used |= kinds
        places.setdefault(one.aim, []).append(place)
        outside[one.aim] = counter.outside(stored, len(sound) + 1, places[one.aim])
    return [sound[place] for place in sorted(listed)[:most]]

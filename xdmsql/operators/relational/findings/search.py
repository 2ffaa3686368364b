"""The search for the pairs of conditions that are most surprising, with a bound that rises as the list fills."""

from collections import Counter
from collections.abc import Sequence
from functools import cache
from math import comb, sqrt
from typing import NamedTuple

from xdmsql.compile.relational import condition_pairs as steps
from xdmsql.mining.findings import Family, log_critical_value, varied
from xdmsql.mining.fisher import log_choices, log_fisher
from xdmsql.operators.relational.coverage_engine import CoverageEngine
from xdmsql.operators.relational.findings.conditions import Condition
from xdmsql.operators.relational.findings.explanations import Explanations, Pair, shared_rows
from xdmsql.postgres.runner import Runner
from xdmsql.steps import Sql

LEAST_LIFT = 1.1  # among very many individuals, the sizes within one stratum give a little less than this

_CONDITIONS_A_ROUND = 1200
_SURPRISE_SLACK = 5  # by which the G statistic may fall short of the exact test
_ACROSS_FIELDS, _WITHIN_FIELD = 2, 20  # the pairs that are looked at of two fields and of one, for each finding wanted
_EXPLAINED = 0.5  # the share of a pair's correlation that makes it a variant, if an earlier finding accounts for it


class FindingDemands(NamedTuple):
    most: int
    alpha: float
    lift: float
    confidence: float


class Finding(NamedTuple):
    body: int  # the numbers of two conditions
    head: int
    seen: int
    expected: float
    surprise: float  # the negative logarithm of the p-value


class FindingSearch:
    """Tests pairs of conditions against what the individuals' sizes would give, and keeps a varied list."""

    def __init__(
        self, engine: CoverageEngine, runner: Runner, conditions: Sequence[Condition], demands: FindingDemands
    ) -> None:
        """The `conditions` go from the commonest to the rarest."""
        self.tests = comb(len(conditions), 2)
        self.least_surprise = -log_critical_value(self.tests, 1, demands.alpha)
        self._runner = runner
        self._conditions = conditions
        self._demands = demands
        self._total = engine.people.rows
        fields: dict[object, int] = {}
        self._fields = [fields.setdefault(one.field, len(fields)) for one in conditions]
        # Of two conditions' sizes, that of the more numerous rows has the higher number, and is the one allowed for.
        sizes = dict.fromkeys(one.size for one in conditions if one.size)
        self.sizes = [(), *sorted(sizes, key=lambda atoms: engine.profile.sizes[atoms[-1].relation])]
        self.own_sizes = [self.sizes.index(one.size) for one in conditions]
        bitmaps = engine.bitmaps([one.atoms for one in conditions], Sql("atomset, bits"))
        self._table = runner.run(
            steps.conditions(bitmaps, self._fields, self.own_sizes, shared_rows(conditions, engine))
        )
        rows = [steps.answers(atoms, [], engine.key, engine.relations, engine.sources) for atoms in self.sizes[1:]]
        strata = runner.run(steps.strata(rows, engine.people, engine.key))
        self.strata = {row[0]: row[1] for row in runner.fetch(steps.strata_counts(strata))}
        self._weights = runner.run(steps.weights(self._table, strata))
        self._explanations = Explanations(engine, runner, conditions, self._table)
        self._correlations = cache(self._correlations_with)

    def search(self) -> list[Family[Finding]]:
        """Pair ever rarer conditions, until they are too rare to beat the last finding of the list."""
        found, families, bound = list[Finding](), list[Family[Finding]](), self.least_surprise
        for start in range(0, len(self._conditions), _CONDITIONS_A_ROUND):
            block = range(start, min(start + _CONDITIONS_A_ROUND, len(self._conditions)))
            if log_choices(self._total, min(self._conditions[start].count, self._total / 2)) < bound:
                break
            found += self._findings(block, bound)
            merits = self._merits(found)
            families = varied(sorted(merits, key=lambda one: -merits[one]), self._demands.most, self._is_variant)
            if len(families) == self._demands.most:
                bound = max(bound, merits[families[-1].lead])
        return families

    def _findings(self, block: range, bound: float) -> list[Finding]:
        most, _, lift, confidence = self._demands
        bounds = steps.PairBounds(
            bound - _SURPRISE_SLACK, max(lift, LEAST_LIFT), confidence, _WITHIN_FIELD * most, _ACROSS_FIELDS * most
        )
        pairing = [
            steps.surprising_pairs(self._table, self._weights, size, strata, block, self._total, bounds)
            for size, strata in self.strata.items()
        ]
        pairs = sorted(Pair(*row) for rows in self._runner.fetch_all(pairing) for row in rows)
        pairs = self._explanations.unexplained([pair for pair in pairs if self._finding(pair).surprise >= bound])
        findings = map(self._finding, pairs, self._explanations.design_effects(pairs))
        return [
            one
            for one in findings
            if one.surprise >= bound and one.seen >= confidence * self._conditions[one.body].count
        ]

    def _finding(self, pair: Pair, design_effect: float = 1) -> Finding:
        """Test a pair. Its body is what the individual is rather than what it has, and otherwise the rarer side."""
        body, head = sorted((pair.other, pair.one), key=lambda number: bool(self._conditions[number].route.branches))
        counts = (pair.seen, pair.expected, self._conditions[body].count, self._conditions[head].count)
        return Finding(body, head, pair.seen, pair.expected, _surprise(*(count / design_effect for count in counts)))

    def _merits(self, findings: Sequence[Finding]) -> dict[Finding, float]:
        """Discount each finding's surprise by its rank among those of the same two fields, for a varied list."""
        ranks, merits = Counter[frozenset[int]](), {}
        for one in sorted(findings, key=lambda one: (-round(one.surprise, 6), self._atom_count(one))):
            fields = frozenset((self._fields[one.body], self._fields[one.head]))
            ranks[fields] += 1
            merits[one] = round(one.surprise, 6) / sqrt(ranks[fields])
        return merits

    def _atom_count(self, finding: Finding) -> int:
        return sum(len(self._conditions[side].atoms) for side in finding[:2])

    def _is_variant(self, finding: Finding, family: Family[Finding]) -> bool:
        """Tell whether a finding only changes a lead's constants, or follows from the lead's correlations."""
        (a, b, *_), (c, d, *_) = finding, family.lead
        for one, other in ((c, d), (d, c)):
            if self._fields[a] == self._fields[one] and self._fields[b] == self._fields[other]:
                is_same = [x == y or not self._conditions[x].is_category for x, y in ((a, one), (b, other))]
                if any(is_same) if self._fields[a] == self._fields[b] else all(is_same):
                    return True
        with_c, with_d = self._correlations(c), self._correlations(d)
        own = (finding.seen - finding.expected) / (self._deviation(a) * self._deviation(b))
        through_both = max(with_c[a] * with_d[b], with_d[a] * with_c[b]) * with_c[d]
        through_one = [
            with_cause[a] * with_cause[b]
            for cause, with_cause in ((c, with_c), (d, with_d))
            if cause not in (a, b) and min(abs(with_cause[a]), abs(with_cause[b])) > own
        ]
        return max([through_both, *through_one]) >= _EXPLAINED * own

    def _correlations_with(self, number: int) -> list[float]:
        """Give one condition's correlation with each, beyond what their sizes account for."""
        rows = self._runner.fetch(steps.excesses(self._table, self._weights, number))
        correlations = [row[0] / (self._deviation(number) * self._deviation(at)) for at, row in enumerate(rows)]
        correlations[number] = 1
        return correlations

    def _deviation(self, number: int) -> float:
        count = self._conditions[number].count
        return sqrt(count * (1 - count / self._total))


def _surprise(seen: float, expected: float, one: float, other: float) -> float:
    """Give the negative logarithm of Fisher's p-value, among as many individuals as would give the expected count."""
    return -log_fisher(seen, one, other, one * other / expected)

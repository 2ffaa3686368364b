"""Which of the rules that meet the thresholds are kept: the significant ones, those not redundant, the best."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction

from xdmsql.compile import rule_pruning as steps
from xdmsql.compile.measures import STANDARD
from xdmsql.errors import counted
from xdmsql.postgres.runner import Row, Runner
from xdmsql.steps import Relation, Sql

_WORK_A_TEST = 15  # rows handled in the time of one Fisher's test


@dataclass(frozen=True)
class Significance:
    alpha: Fraction
    correction: str
    least_tests: int = 1


@dataclass(frozen=True)
class Top:
    count: int
    by: str


@dataclass(frozen=True)
class RuleChoice:
    thresholds: Mapping[str, Fraction] = field(default_factory=dict)  # beside that of SUPPORT
    columns: tuple[str, ...] = STANDARD
    significance: Significance | None = None
    non_redundant: bool = False
    top: Top | None = None

    @property
    def prunes(self) -> bool:
        return bool(self.significance or self.non_redundant or self.top)


def choose(runner: Runner, rules: Sql, choice: RuleChoice, note: Callable[[str], None]) -> Relation:
    """Keep the chosen of some rules, which are as `rule_pruning` describes. They gain `place` and any p-values."""
    if choice.significance:
        rules = _significant(runner, _table(runner, rules), choice.significance, note)
    if choice.non_redundant:
        rules = every = _table(runner, rules)
        # The last test is complete, but slow on many rules. A rule that is dropped early is never needed as a witness.
        for test in (steps.without_outdone, steps.without_neighbours, steps.without_redundant):
            rules = runner.run(test(rules))
        note(f"Dropped {counted(every.rows - rules.rows, 'redundant rule')} of {every.rows:,}.")
    by, most = (choice.top.by, choice.top.count) if choice.top else (None, None)
    return runner.run(steps.kept("chosen_rules", steps.placed(rules, by, most)))


def choose_listed(
    runner: Runner, rules: Sequence[tuple[int, int, int]], groups: int, choice: RuleChoice, note: Callable[[str], None]
) -> list[Row]:
    """Choose among rules given as the counts of rule, body and head, and return their places and measures.

    Without TOP they go from the highest leverage down, which favours rules that are both common and surprising.
    """
    chosen = choose(runner, steps.meeting(steps.listed_rules(rules, groups), choice.thresholds), choice, note)
    return runner.fetch(steps.listed_measures(chosen, choice.columns, ranked=bool(choice.top)))


def _table(runner: Runner, rules: Sql) -> Relation:
    return rules if isinstance(rules, Relation) else runner.run(steps.kept("candidate_rules", rules))


def _significant(runner: Runner, rules: Relation, test: Significance, note: Callable[[str], None]) -> Relation:
    work = rules.rows * _WORK_A_TEST
    tables = runner.run(steps.contingency_tables(rules, test.least_tests).with_work(work))
    tested = runner.run(steps.p_values(tables, test.alpha, test.correction).with_work(work))
    kept = runner.run(steps.kept("significant_rules", steps.significant(rules, tested, test.alpha, test.correction)))
    if rules.rows:
        ((fewest, most),) = runner.fetch(steps.tests_made(tables))
        tests = counted(most, "test") if fewest == most else f"{fewest:,} to {most:,} tests a partition"
        how = "no correction" if test.correction == "NONE" else f"the correction {test.correction} for {tests}"
        note(f"Significant at {float(test.alpha):g}, with {how}: {kept.rows:,} of {counted(rules.rows, 'rule')}.")
    return kept

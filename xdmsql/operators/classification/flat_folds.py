"""Growing flat trees on encoded units, with or without one of their folds."""

from dataclasses import replace
from math import log

from xdmsql.compile.classification import held_out_counts as steps
from xdmsql.compile.classification import tree_expressions as tree_sql
from xdmsql.compile.classification.conditions import Condition
from xdmsql.mining.trees.decision_tree import Statistics, Tree
from xdmsql.mining.trees.grower import grow, statistics_by_part
from xdmsql.mining.trees.impurity import Floats
from xdmsql.mining.trees.pruning import Bud, unpruned
from xdmsql.mining.trees.tree_settings import Settings
from xdmsql.mining.trees.validation import Folds
from xdmsql.operators.classification.flat_splits import FlatSplitter
from xdmsql.operators.flat.binning import Encoded
from xdmsql.operators.flat.census import Census
from xdmsql.postgres.runner import Runner
from xdmsql.steps import Relation, Sql, literal, sql, subquery, union_all

_MOST_DISPERSION = 3  # of the folds' sizes, as a multiple of what a fair draw gives


class FlatFolds(Folds[Condition]):
    def __init__(self, runner: Runner, encoded: Encoded, census: Census, settings: Settings, screened: int) -> None:
        """`screened` is how many parameters those of `encoded` were chosen from by all units' classes, or else 0."""
        self._runner, self._encoded, self._census, self._settings = runner, encoded, census, settings
        self._tests: dict[Condition, Sql] = {}
        if screened:
            self.is_blind, self.least_gain = False, self.least_gain + 2 * log(screened)

    def deal(self, count: int) -> Floats:
        encoded, classes = self._encoded, self._census.target.classes
        if encoded.has_folds:
            totals = self._totals(encoded, Sql("fold"), count)
            if _are_even(totals if classes else totals[:, :1]):
                return totals
        units = union_all(sql("SELECT * FROM {part} unit", part=part) for part in encoded.parts)
        columns = ["y", *(f"b{number}" for number in range(len(encoded.bins)))]
        dealt = self._runner.run(steps.dealt(units, columns, count, stratified=bool(classes)).kept())
        self._runner.drop(*encoded.parts)
        self._encoded = replace(encoded, parts=[dealt])
        return self._totals(self._encoded, Sql("fold"), count)

    def grow(self, statistics: Statistics, without: int | None) -> Bud[Condition]:
        encoded = self._encoded if without is None else self._of_fold(without, inside=False)
        splitter = FlatSplitter(self._runner, encoded, replace(self._census, statistics=statistics))
        self._tests = splitter.tests
        return grow(self._census.target, statistics, splitter, self._settings)

    def held_out(self, root: Bud[Condition], fold: int) -> Floats:
        tree = Tree(self._census.target, unpruned(root, self._census.target))
        leaf = tree.folded(lambda n, _: literal(n - 1), lambda test, yes, no: tree_sql.fork(self._tests[test], yes, no))
        return self._totals(self._of_fold(fold, inside=True), leaf, len(tree.leaves()))

    def drop(self) -> None:
        self._runner.drop(*self._encoded.parts)

    def _of_fold(self, fold: int, *, inside: bool) -> Encoded:
        def own(part: Relation) -> Relation:
            return subquery(steps.fold_rows(part, fold, inside=inside))

        return replace(self._encoded, parts=list(map(own, self._encoded.parts)))

    def _totals(self, encoded: Encoded, part: Sql, count: int) -> Floats:
        target, work = self._census.target, encoded.work / len(encoded.parts)
        counting = [steps.outcome_totals(one, part, regression=not target.classes) for one in encoded.parts]
        answers = self._runner.fetch_all([step.with_work(work) for step in counting])
        return statistics_by_part(target, [row for rows in answers for row in rows], count)


def _are_even(counts: Floats) -> bool:
    """Tell whether each class is spread over the folds as by a fair draw. It is not where many units are alike."""
    expected = counts.mean(axis=0)
    return bool((counts.var(axis=0, ddof=1) / expected).mean() <= _MOST_DISPERSION)

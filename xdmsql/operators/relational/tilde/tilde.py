"""TILDE (Blockeel and De Raedt): top-down induction of first-order classification and regression trees.

`lookahead` lists the tests of a node, `probe_passes` reads their data, `candidate_tests` turns that into statistics
for the shared tree grower, and `split` drives these for each level.
"""

from collections.abc import Callable
from dataclasses import replace
from math import isqrt

from xdmsql.compile import storing
from xdmsql.compile.classification import held_out_counts
from xdmsql.compile.relational.learning import tree_levels
from xdmsql.compile.relational.learning.aggregates import Question
from xdmsql.compile.relational.learning.feature_relation import FEATURES
from xdmsql.errors import InputError
from xdmsql.language.statement import Clause
from xdmsql.mining.trees.decision_tree import Fork, Leaf, Statistics, Target, Tree
from xdmsql.mining.trees.grower import grow, statistics_by_part
from xdmsql.mining.trees.impurity import Floats
from xdmsql.mining.trees.pruning import Bud, unpruned
from xdmsql.mining.trees.tree_settings import Settings
from xdmsql.mining.trees.validation import Folds, learned_tree
from xdmsql.operators.relational.learning.candidate_modes import (
    at_root,
    moves_of,
    origins_of,
    screened,
    target_of,
    with_telling_constants,
)
from xdmsql.operators.relational.learning.task import Task
from xdmsql.operators.relational.options import MineRelationalTree
from xdmsql.operators.relational.tilde.candidate_tests import Split
from xdmsql.operators.relational.tilde.logical_tree import LogicalTree
from xdmsql.operators.relational.tilde.lookahead import MAX_CHAINS, Lookahead
from xdmsql.operators.relational.tilde.probe_passes import Prober
from xdmsql.operators.relational.tilde.split import LogicalSplitter
from xdmsql.operators.tree_growth import growth_settings
from xdmsql.steps import HASH_JOINS, Relation, Sql, Step, subquery


def learn_tree(task: Task, examples: Relation, method: Clause) -> LogicalTree:
    """Grow, prune and smooth a first-order tree on the examples."""
    setting = task.setting
    if setting.identity or "max-conditions" in setting.bias.values:
        raise InputError(
            "TILDE takes no identity and no max-conditions. Use max-literals or max-depth.", setting.bias.place
        )
    settings = growth_settings(method, MineRelationalTree, regression=not task.classes)
    settings.check_classes(task.classes)
    target, statistics = target_of(task, examples)
    kind = _LatestFold if task.examples.is_timed else _ExampleFolds
    if task.examples.is_timed:  # one individual's examples are much alike, so a few of them prove little
        min_leaf = method.get("min-leaf", max(settings.min_leaf, isqrt(examples.rows) // 2))
        settings = replace(settings, min_leaf=min_leaf, criterion=method.get("criterion", "ENTROPY"))
    folds, verdict = kind(task, examples, method, target, settings.for_growing), list[str]()
    tree = learned_tree(target, statistics, folds, settings, verdict.append)
    folds.prober.forget()
    task.context.runner.drop(examples, *folds.tables)
    for note in dict.fromkeys([*folds.notes, *verdict]):
        task.context.note(note)
    return _model(task, tree)


def _model(task: Task, grown: Tree[Split]) -> LogicalTree:
    def leaf(_: int, own: Leaf) -> Fork[Question] | Leaf:
        return own

    tree = Tree(grown.target, grown.folded(leaf, lambda split, yes, no: Fork(split.question, yes, no)), grown.criterion)
    return LogicalTree(task.signature(tree.tests()), tree)


class _ExampleFolds(Folds[Split]):
    """Each fold's tree chooses its own constants and modes, so nothing in it comes from the held-out classes."""

    enough = 200
    has_vetted_tests = True

    def __init__(self, task: Task, examples: Relation, method: Clause, target: Target, settings: Settings) -> None:
        self._task, self._examples, self._method = task, examples, method
        self._target, self._settings, self._runner = target, settings, task.context.runner
        self._dealt = examples
        self.tables: list[Relation] = []
        self._members = self._stored(at_root(task, examples, target), analyzed=True)
        self.prober = Prober(self._runner, task.engine, self._members)
        self.notes: list[str] = []  # on the search for the last tree
        self._choice_notes: list[str] = []
        self._chosen = with_telling_constants(task, task.setting.modes, examples, self._choice_notes.append)

    def deal(self, count: int) -> Floats:
        classes = bool(self._target.classes)
        units = tree_levels.with_outcomes(self._examples, None if classes else self._target.origin)
        columns = ["individual", "class" if classes else "value", "y"]
        self._dealt = self._stored(held_out_counts.dealt(units, columns, count, stratified=classes))
        return self._totals(self._dealt, Sql("fold"), count)

    def grow(self, statistics: Statistics, without: int | None) -> Bud[Split]:
        examples = self._examples
        if without is not None:
            examples = self._of_fold(without, inside=False)
            self._runner.fetch(storing.analyze(examples))
        self.notes = list(self._choice_notes)
        lookahead = self._lookahead(examples, self.notes.append)
        prober, members = self.prober, self._members
        if without is not None:
            members = self._stored(at_root(self._task, examples, self._target), analyzed=True)
        weighted = self._settings.weighing(self._target, statistics)
        splitter = LogicalSplitter(prober, lookahead, members, weighted, self._settings)
        root = grow(self._target, statistics, splitter, self._settings)
        prober.forget_tree()
        if lookahead.is_cut_short:
            self.notes.append(
                f"Warning: the search reached its limit of {MAX_CHAINS:,} tests at a node, and left out the longest."
            )
        prober.note_left_out(self.notes.append)
        return root

    def held_out(self, root: Bud[Split], fold: int) -> Floats:
        task, model = self._task, _model(self._task, Tree(self._target, unpruned(root, self._target)))
        tested = self._of_fold(fold, inside=True)
        scores = task.scores_among(model, tested, are_few=True)
        reached = subquery(tree_levels.with_rules(tested, scores.query))
        return self._totals(reached, Sql("rule - 1"), len(model.tree.leaves()))

    def _lookahead(self, examples: Relation, note: Callable[[str], None]) -> Lookahead:
        task, setting, method = self._task, self._task.setting, self._method
        aggregates = method.get("aggregates", "YES" if MineRelationalTree.aggregates else "NO") == "YES"
        aggregates &= FEATURES not in setting.relations  # which have more kinds, and are read already
        modes = self._chosen
        if examples is not self._examples:  # a column that gives the last tree no constant is not ranked again
            useful = {(mode.relation, mode.columns) for mode in modes}
            ranked = [mode for mode in setting.modes if (mode.relation, mode.columns) in useful]
            modes = with_telling_constants(task, ranked, examples, note)
        moves = moves_of(screened(task, modes, examples, note, aggregates=aggregates), task)
        lookahead = Lookahead(
            moves,
            setting.relations,
            setting.key,
            setting.key_types,
            method.get("lookahead"),
            aggregates,
            setting.bias.get("max-literals"),
            origins_of(moves, task),
        )
        if not lookahead.prospects(()) and not any(mode.most_constants for mode in setting.modes):
            raise task.no_test
        return lookahead

    def _of_fold(self, fold: int, *, inside: bool) -> Relation:
        return self._stored(tree_levels.examples_of(held_out_counts.fold_rows(self._dealt, fold, inside=inside)))

    def _stored(self, step: Step, *, analyzed: bool = False) -> Relation:
        self.tables.append(table := self._runner.run(step))
        if analyzed:
            self._runner.fetch(storing.analyze(table))
        return table

    def _totals(self, units: Sql, part: Sql, count: int) -> Floats:
        counting = held_out_counts.outcome_totals(units, part, regression=not self._target.classes)
        if self._target.classes:  # sums of floats would depend on the workers' order
            counting = self._runner.with_workers(counting).with_settings(parallel_tuple_cost="0")
        return statistics_by_part(self._target, self._runner.fetch(counting.with_settings(**HASH_JOINS)), count)


class _LatestFold(_ExampleFolds):
    """The latest examples are held out, and the tree is grown on those whose classes were known before them."""

    may_refit = False
    has_vetted_tests = False  # what beat chance then may not hold later

    def deal(self, count: int) -> Floats:
        origin = None if self._target.classes else self._target.origin
        everyone = self._stored(tree_levels.examples_of(tree_levels.with_outcomes(self._examples, origin)))
        (split,) = self._task.examples.splits(1, everyone)
        conditions = {True: split.testing, False: split.training}
        self._sides = {
            inside: self._stored(tree_levels.examples_where(everyone, self._task.units, condition))
            for inside, condition in conditions.items()
        }
        return self._totals(self._sides[True], Sql("0"), 1)

    def training(self, dealt: Floats, fold: int) -> Statistics:
        return tuple(self._totals(self._sides[False], Sql("0"), 1)[0].tolist())

    def _of_fold(self, fold: int, *, inside: bool) -> Relation:
        return self._sides[inside]

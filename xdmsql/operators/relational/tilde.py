"""TILDE: first-order classification and regression trees."""

from dataclasses import replace

from xdmsql.compile.relational import levels
from xdmsql.compile.relational.aggregates import Question
from xdmsql.errors import InputError, listed
from xdmsql.language.statement import Clause
from xdmsql.learn.growing.tree_growing import grow
from xdmsql.learn.growing.tree_settings import Settings
from xdmsql.learn.growing.trees import Fork, Leaf, Statistics, Target, Tree
from xdmsql.learn.relational.logical_splits import LogicalSplitter
from xdmsql.learn.relational.lookahead import LOWER, MAX_CHAINS, UPPER, Lookahead, Move
from xdmsql.learn.relational.modes import Mode, with_constants
from xdmsql.learn.relational.probing import Prober
from xdmsql.operators.relational.logical_tree import LogicalTree
from xdmsql.operators.relational.signature import Signature
from xdmsql.operators.relational.task import Task
from xdmsql.steps import Relation

DEFAULTS = Settings(criterion="GAIN-RATIO", max_depth=20, min_leaf=2)

_SIDES = {">=": UPPER, ">": UPPER, "<": LOWER, "<=": LOWER}


def learn_tree(task: Task, examples: Relation, method: Clause) -> LogicalTree:
    setting, context, runner = task.setting, task.context, task.context.runner
    if setting.identity or "max-conditions" in setting.bias.values:
        raise InputError(
            "TILDE takes no identity and no max-conditions. Use max-literals or max-depth.", setting.bias.place
        )
    settings = DEFAULTS.given(method, regression=not task.classes)
    settings.check_classes(task.classes)
    moves = list(map(_move, setting.modes))
    filled = zip(moves, with_constants([move.mode for move in moves], task.engine), strict=True)
    moves = [move._replace(mode=mode) for move, mode in filled if mode.choices]
    lookahead = Lookahead(
        moves,
        setting.relations,
        setting.key,
        setting.key_types,
        method.get("lookahead"),
        method.get("aggregates") != "NO",
        setting.bias.get("max-literals"),
    )
    if not lookahead.prospects(()):
        raise task.no_test
    target, statistics = _target(task, examples)
    at_root = levels.at_root(
        examples, task.engine.people, len(setting.key.columns), None if task.classes else target.origin
    )
    prober = Prober(runner, task.engine)
    (members,) = prober.run([at_root])
    splitter = LogicalSplitter(prober, lookahead, members, settings.weighing(target, statistics), settings)
    grown = grow(target, statistics, splitter, settings)
    runner.drop(examples, *prober.tables)

    def leaf(_: int, own: Leaf) -> Fork[Question] | Leaf:
        return own

    tree = Tree(grown.target, grown.folded(leaf, lambda split, yes, no: Fork(split.question, yes, no)), grown.criterion)
    if lookahead.is_cut_short:
        context.note(
            f"Warning: the search reached its limit of {MAX_CHAINS:,} tests at a node, and left out the longest."
        )
    if prober.too_large:
        context.note(
            f"Warning: joins to {listed(sorted(prober.too_large))} would pass {task.engine.most_rows:,} rows, "
            "and were left out. To try them, raise --limit."
        )
    if isinstance(tree.root, Leaf):
        remedy = " To let it use what was barred, pass --allow." * bool(str(task.barred))
        context.note(f"Warning: no test tells more than chance would, so the tree is one leaf.{remedy}")
    return LogicalTree(Signature.of(setting, tree.tests()), tree)


def _move(mode: Mode) -> Move:
    free = [column for column, operator in mode.operators.items() if operator in _SIDES and column not in mode.given]
    if len(free) > 1:
        raise InputError(
            f"TILDE finds one threshold a mode, and {mode.text} has {len(free)}. Write a mode for each, or list "
            "thresholds as in >= #[10, 100].",
            mode.place,
        )
    rest = replace(mode, operators={column: one for column, one in mode.operators.items() if column not in free})
    return Move(rest, mode, free[0], _SIDES[mode.operators[free[0]]]) if free else Move(rest, mode)


def _target(task: Task, examples: Relation) -> tuple[Target, Statistics]:
    runner = task.context.runner
    if not task.classes:
        ((origin, *statistics),) = runner.fetch(levels.spread(examples))
        return Target(task.name, origin=origin), tuple(statistics)
    sizes = dict[int, int](runner.fetch(levels.class_sizes(examples)))
    return Target(task.name, task.classes), tuple(sizes.get(number, 0) for number in range(len(task.classes)))

"""TILDE (Blockeel and De Raedt): top-down induction of first-order classification and regression trees.

`lookahead` lists the tests of a node, `probe_passes` reads their data, `candidate_tests` turns that into statistics
for the shared tree grower, and `split` drives these for each level.
"""

from xdmsql.compile.relational.learning.aggregates import Question
from xdmsql.errors import InputError
from xdmsql.language.statement import Clause
from xdmsql.mining.trees.decision_tree import Fork, Leaf, Tree
from xdmsql.mining.trees.grower import grow
from xdmsql.operators.relational.learning.candidate_modes import (
    at_root,
    candidate_modes,
    moves_of,
    origins_of,
    target_of,
)
from xdmsql.operators.relational.learning.task import Task
from xdmsql.operators.relational.models.signature import Signature
from xdmsql.operators.relational.options import MineRelationalTree
from xdmsql.operators.relational.tilde.logical_tree import LogicalTree
from xdmsql.operators.relational.tilde.lookahead import MAX_CHAINS, Lookahead
from xdmsql.operators.relational.tilde.probe_passes import Prober
from xdmsql.operators.relational.tilde.split import LogicalSplitter
from xdmsql.operators.tree_growth import growth_settings
from xdmsql.steps import Relation


def learn_tree(task: Task, examples: Relation, method: Clause) -> LogicalTree:
    """Grow and prune a first-order tree on the examples."""
    setting, context = task.setting, task.context
    if setting.identity or "max-conditions" in setting.bias.values:
        raise InputError(
            "TILDE takes no identity and no max-conditions. Use max-literals or max-depth.", setting.bias.place
        )
    settings = growth_settings(method, MineRelationalTree, regression=not task.classes)
    settings.check_classes(task.classes)
    aggregates = method.get("aggregates", "YES" if MineRelationalTree.aggregates else "NO") == "YES"
    moves = moves_of(candidate_modes(task, examples, aggregates=aggregates), task)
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
    target, statistics = target_of(task, examples)
    prober = Prober(context.runner, task.engine)
    (members,) = prober.run_all([at_root(task, examples, target)])
    splitter = LogicalSplitter(prober, lookahead, members, settings.weighing(target, statistics), settings)
    grown = grow(target, statistics, splitter, settings)
    prober.forget(examples)

    def leaf(_: int, own: Leaf) -> Fork[Question] | Leaf:
        return own

    tree = Tree(grown.target, grown.folded(leaf, lambda split, yes, no: Fork(split.question, yes, no)), grown.criterion)
    if lookahead.is_cut_short:
        context.note(
            f"Warning: the search reached its limit of {MAX_CHAINS:,} tests at a node, and left out the longest."
        )
    prober.note_left_out(context)
    if isinstance(tree.root, Leaf):
        remedy = " To let it use what was barred, pass --allow." if str(task.barred) else ""
        context.note(f"Warning: no test tells more than chance would, so the tree is one leaf.{remedy}")
    return LogicalTree(Signature.of(setting, tree.tests()), tree)

"""The table of held-out losses agrees with pruning and smoothing each tree by plain recursion."""

import random
from math import log

import numpy as np
import pytest

from xdmsql.mining.trees.decision_tree import Target
from xdmsql.mining.trees.held_out_loss import PENALTIES, GrownTree, strengths_for
from xdmsql.mining.trees.pruning import Bud

CLASSES = (0, 1, 2)


@pytest.mark.parametrize("regression", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_every_size_and_strength(seed, regression):
    draw, units = random.Random(seed), {}

    def statistics(ys):
        return (len(ys), sum(ys), sum(y * y for y in ys)) if regression else tuple(map(ys.count, CLASSES))

    def grown(node, training, testing):
        units[node] = training, testing
        if len(training) > 8:
            cut, other = draw.randrange(1, len(training)), draw.randrange(len(testing) + 1)
            node.split("test", statistics(training[:cut]), statistics(training[cut:]), 1)
            grown(node.children[0], training[:cut], testing[:other])
            grown(node.children[1], training[cut:], testing[other:])
        return node

    def error(ys):
        if regression:
            return np.var(ys) * len(ys) / (2 * np.var(units[root][0]))
        return -sum(log(ys.count(y) / len(ys)) for y in ys)

    def pruned(node, penalty, strength, above):
        """The training error with the penalties, and the held-out loss."""
        training, testing = units[node]
        sums = np.array([sum(training)] if regression else statistics(training))
        own = sums / len(training) if above is None else (sums + strength * above) / (len(training) + strength)
        leaf = error(training), sum((y - own[0]) ** 2 if regression else -log(own[y]) for y in testing)
        if not node.children:
            return leaf
        costs, losses = zip(*(pruned(child, penalty, strength, own) for child in node.children), strict=True)
        return (sum(costs) + penalty, sum(losses)) if sum(costs) + penalty < leaf[0] else leaf

    training, testing = ([(n * 3 // size + (draw.random() < 0.3)) % 3 for n in range(size)] for size in (90, 40))
    root = grown(Bud(statistics(training)), training, testing)
    target = Target("y", () if regression else ("a", "b", "c"))
    tree = GrownTree(root, target)
    tree.hold_out(np.array([statistics(units[node][1]) for node in root.walk() if not node.children], float))
    losses = tree.losses()
    assert len(set(losses[:, 1].round(6))) > 2
    for row in (20, 31, 34, 37, 41, -1):
        for column in (0, 5, 12):
            _, expected = pruned(root, PENALTIES[row], strengths_for(target)[column], None)
            assert losses[row, column] == pytest.approx(expected)

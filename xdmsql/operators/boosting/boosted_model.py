"""Boosted trees as a model, scored by masks of leaves or by nested CASE, whichever costs less."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cache, cached_property

from xdmsql.compile.classification import additive_scores as steps
from xdmsql.compile.classification.bin_encoding import Bins
from xdmsql.compile.classification.conditions import Condition, on_column
from xdmsql.compile.classification.leaf_masks import Box, LeafMasks
from xdmsql.compile.classification.tree_expressions import fork
from xdmsql.errors import counted
from xdmsql.language.statement import XmlElement
from xdmsql.mining.trees.decision_tree import Fork, Leaf, Tree
from xdmsql.operators.boosting.additive_model import AdditiveModel, Term, shares
from xdmsql.operators.boosting.ensemble import (
    BoostedTrees,
    Characteristic,
    Node,
    Split,
    Tip,
    nodes,
    scored_classes,
)
from xdmsql.operators.boosting.ensemble_pmml import EnsemblePmml
from xdmsql.operators.flat.condition_words import conjunctions, leaf_conditions, words
from xdmsql.operators.models import BOOSTED_TREES
from xdmsql.schema.layout import Column
from xdmsql.steps import Sql, literal

_TEST_COST = 50  # nanoseconds for one test in a nested CASE, as measured


class BoostedModel(AdditiveModel):
    kind_name = BOOSTED_TREES
    explains_zeros = False  # a unit's paths test only some of the parameters

    def __init__(self, model: BoostedTrees) -> None:
        self.trees = model.trees
        self._splits = [one for own in model.trees for root in own for one in nodes(root) if isinstance(one, Split)]
        listed = sum(len(one.passing) for one in self._splits if isinstance(one.passing, frozenset))
        constants = 2 * len(self._splits) + listed + sum(map(len, model.trees)) + sum(one.size for one in model.bins)
        super().__init__(model, model.bins, constants)

    @cached_property
    def _worded(self) -> list[list[Tree[Condition]]]:
        """The trees of each score, with conditions as their tests."""

        @cache
        def condition(number: int, passing: range | frozenset[int], missing_passes: bool) -> Condition:
            bins = self.bins[number]
            if not passing:
                return Condition(bins.parameter, "missing")
            if bins.parameter.ordered:
                return Condition(bins.parameter, "<=", (bins.edges[len(passing) - 1],), missing_passes, True)
            categories = tuple(bins.categories[bin - 1] for bin in sorted(passing))
            return Condition(bins.parameter, "in", categories, missing_passes, True)

        def worded(node: Node) -> Fork[Condition] | Leaf:
            if isinstance(node, Tip):
                return Leaf(node.points, (node.count,) if node.count else ())
            return Fork(condition(node.parameter, node.passing, node.missing_passes), worded(node.yes), worded(node.no))

        return [[Tree(self.target, worded(root)) for root in own] for own in self.trees]

    def parts(self) -> Iterator[Term]:
        for score, own in enumerate(self._worded):
            for number, tree in enumerate(own, 1):
                rules = list(leaf_conditions(tree.root))
                for conditions, text, (_, leaf) in zip(rules, conjunctions(rules), tree.leaves(), strict=True):
                    yield Term(conditions, text, score, float(leaf.prediction), sum(leaf.statistics), tree=number)

    def score_layers(self, bins: Sequence[Bins], carried: Sequence[Column]) -> tuple[list[Sql], list[Sql]]:
        sizes = [one.size for one in bins]
        masks = LeafMasks([[dict(_boxes(root, sizes, {})) for root in own] for own in self.trees], sizes)
        cost, tests = masks.cost(), sum(_mean_depth(root)[0] for own in self.trees for root in own)
        if cost is not None and cost < tests * _TEST_COST:
            mask = masks.mask([steps.unit_bin(one, carried) for one in bins])
            return [steps.named({"mask": mask})], masks.scores(Sql("mask"), self.base)
        layers, columns = steps.bin_layer(bins, carried)

        def nested(node: Node) -> Sql:
            if isinstance(node, Tip):
                return steps.number(node.points)
            test = steps.among(columns[node.parameter], node.passing, with_missing=node.missing_passes)
            return fork(test, nested(node.yes), nested(node.no))

        pairs = zip(self.base, self.trees, strict=True)
        return layers, [steps.total([steps.number(base), *map(nested, own)]) for base, own in pairs]

    def exported_terms(self, score: int) -> list[Sql]:
        holds = cache(on_column)
        return [
            tree.folded(lambda _, leaf: literal(leaf.prediction), lambda test, yes, no: fork(holds(test), yes, no))
            for tree in self._worded[score]
        ]

    def pmml_score(self, writer: EnsemblePmml, score: int) -> XmlElement:
        return writer.trees_score(self.base[score], [tree.root for tree in self._worded[score]])

    def contributions(self, bins: Sequence[int], score: int) -> tuple[float, Sequence[float]]:
        """Credit each test on a unit's paths with how it changes the mean points of the training units."""
        base, parts = self.base[score], [0.0] * len(self.bins)
        for node in self.trees[score]:
            base += (mean := _mean_points(node)[0])
            while isinstance(node, Split):
                parameter, node = node.parameter, node.yes if node.passes(bins[node.parameter]) else node.no
                before, mean = mean, _mean_points(node)[0]
                parts[parameter] += mean - before
        return base, parts

    def profile(self, parameter: int) -> Characteristic:
        size = self.bins[parameter].size

        def by_bin(node: Node) -> tuple[list[float], float]:
            """Give the mean points below a node for each bin, or once for all, and the number of units."""
            if isinstance(node, Tip):
                return [node.points], node.count
            (yes, passed), (no, failed) = by_bin(node.yes), by_bin(node.no)
            if node.parameter == parameter:
                points = [yes[bin % len(yes)] if node.passes(bin) else no[bin % len(no)] for bin in range(size)]
            else:
                bins = range(max(len(yes), len(no)))
                points = [_pooled((yes[bin % len(yes)], passed), (no[bin % len(no)], failed))[0] for bin in bins]
            return points, passed + failed

        scores = []
        for own in self.trees:
            trees = [(by_bin(root)[0], _mean_points(root)[0]) for root in own]
            scores.append([sum(points[bin % len(points)] - mean for points, mean in trees) for bin in range(size)])
        return Characteristic(self.bins[parameter], list(zip(*scores, strict=True)), [0] * size)

    def importance(self) -> dict[str, float]:
        gains: dict[str, float] = defaultdict(float)
        for split in self._splits:
            gains[self.bins[split.parameter].parameter.name] += split.gain
        return shares(gains)

    def text(self) -> str:
        def lines(node: Fork[Condition] | Leaf, line: str, indent: str) -> Iterator[str]:
            if isinstance(node, Leaf):
                units = "".join(f" ({counted(round(count), 'unit')})" for count in node.statistics)
                yield f"{line}: {node.prediction:+.7g}{units}"
                return
            yield line
            yield from lines(node.yes, indent + words(node.test), indent + "|   ")
            yield from lines(node.no, indent + words(node.test.opposite()), indent + "|   ")

        size = counted(sum(map(len, self.trees)), "boosted tree")
        text = [f"{size} for {self.target.name}. Add to the base the points of one leaf of each.", self.meaning]
        text += self.importance_lines()
        for name, base, own in zip(scored_classes(self.target), self.base, self._worded, strict=True):
            whose = f" of {name}" if len(self.base) > 1 else ""
            text += ["", f"Base{whose}: {base:+.7g}"]
            for number, tree in enumerate(own, 1):
                text += ["", *lines(tree.root, f"Tree {number}{whose}", "")]
        return "\n".join(text)


def _boxes(node: Node, sizes: Sequence[int], above: Mapping[int, int]) -> Iterator[tuple[Box, float]]:
    """Yield each leaf that can be reached, as the bins that lead to it and its points."""
    if isinstance(node, Tip):
        yield frozenset(above.items()), node.points
        return
    own = node.passing
    passing = ((2 << len(own)) - 2 if isinstance(own, range) else sum(1 << bin for bin in own)) | node.missing_passes
    reaching = above.get(node.parameter, (1 << sizes[node.parameter]) - 1)
    for child, bins in ((node.yes, reaching & passing), (node.no, reaching & ~passing)):
        if bins:
            yield from _boxes(child, sizes, {**above, node.parameter: bins})


def _mean_points(node: Node) -> tuple[float, float]:
    """Give the mean points of the training units below a node, and their number."""
    if isinstance(node, Tip):
        return node.points, node.count
    return _pooled(_mean_points(node.yes), _mean_points(node.no))


def _mean_depth(node: Node) -> tuple[float, float]:
    """Give the mean number of tests that the training units meet from a node on, and their number."""
    if isinstance(node, Tip):
        return 0, node.count
    depth, count = _pooled(_mean_depth(node.yes), _mean_depth(node.no))
    return depth + 1, count


def _pooled(one: tuple[float, float], other: tuple[float, float]) -> tuple[float, float]:
    """Join two means with their counts. Without counts, they weigh the same."""
    count = one[1] + other[1]
    share = one[1] / count if count else 0.5
    return one[0] * share + other[0] * (1 - share), count

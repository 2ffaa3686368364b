"""Reading LightGBM's trees as trees over bins, and adding up those that test one parameter each."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from xdmsql.mining.trees.impurity import Floats
from xdmsql.operators.boosting.ensemble import Node, Split, Tip
from xdmsql.operators.boosting.training_sample import Sample

if TYPE_CHECKING:
    from lightgbm import Booster


def trees_of(
    booster: "Booster", sample: Sample, weight: float, length: int | None = None
) -> Iterator[tuple[int, Node]]:
    """Yield the trees of a booster, or of its first rounds, with their points times a weight, each after its score."""

    def read(node: Mapping[str, Any]) -> Node:
        if "leaf_value" in node:
            return Tip(node["leaf_value"] * weight, node.get("leaf_count", 0))
        parameter, gain = node["split_feature"], node["split_gain"] * weight
        yes, no = read(node["left_child"]), read(node["right_child"])
        if node["decision_type"] == "==":
            listed = frozenset(map(int, str(node["threshold"]).split("||")))
            return Split(parameter, listed - {0}, 0 in listed, yes, no, gain)
        last = int(min(node["threshold"], sample.bins[parameter].size - 1))
        # Where no value was missing, LightGBM would take one for the lowest. The larger side is the better guess.
        missing_passes = node["default_left"] if node["missing_type"] == "NaN" else yes.count >= no.count
        return Split(parameter, range(1, last + 1), missing_passes, yes, no, gain)

    # To LightGBM, 0 rounds means all.
    for tree in booster.dump_model(num_iteration=length)["tree_info"] if length != 0 else ():
        if isinstance(root := read(tree["tree_structure"]), Split):
            yield tree["tree_index"] % sample.score_count, root


def summed_points(trees: Sequence[tuple[int, Node]], sample: Sample) -> dict[int, Floats]:
    """Add up trees that each test one parameter, into its points by bin and then by score."""
    tables: dict[int, Floats] = {}
    for score, root in trees:
        assert isinstance(root, Split)
        size = sample.bins[root.parameter].size
        if root.parameter not in tables:
            tables[root.parameter] = np.zeros((size, sample.score_count))
        tables[root.parameter][:, score] += _by_bin(root, size)
    return dict(sorted(tables.items()))


def _by_bin(node: Node, size: int) -> Floats | float:
    if isinstance(node, Tip):
        return node.points
    passes = np.zeros(size, bool)
    passes[slice(node.passing.stop) if isinstance(node.passing, range) else list(node.passing)] = True
    passes[0] = node.missing_passes
    return np.where(passes, _by_bin(node.yes, size), _by_bin(node.no, size))

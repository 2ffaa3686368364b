"""The edit distances between whole ordered trees, by nodes, by subtrees or as sequences, with their lower bounds."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from itertools import count
from multiprocessing.pool import ThreadPool
from typing import Any

import numpy as np
from rapidfuzz.distance import Indel, Levenshtein
from rapidfuzz.process import cdist

from xdmsql.errors import LimitError
from xdmsql.operators.clustering.comparison_limits import SCALING, most_node_pairs
from xdmsql.operators.clustering.distance_blocks import Block, Columns, Compare
from xdmsql.operators.clustering.points import Array
from xdmsql.operators.clustering.similarity_measure import Profile
from xdmsql.operators.clustering.subtree_edit_distance import SubtreeEditor, deep_recursion

_LONG_EDIT = 250_000  # pairs of nodes


class Tree:
    """A tree in preorder, under an added root that lets a unit have several top nodes or none."""

    def __init__(self, profile: Profile, code: Callable[[object], int]) -> None:
        self.labels, self.parents = ["", *profile.names], [-1]
        self.preorder, self.postorder = list(map(code, profile.names)), list[int]()
        above = [0]
        for node, level in enumerate([*map(int, profile.weights), 1], 1):
            self.postorder += (self.preorder[closed - 1] for closed in reversed(above[level:]))
            self.parents.append(above[level - 1])
            above[level:] = [node]
        self.parents.pop()


def tree_comparer(measure: str, targets: Sequence[Profile]) -> Compare:
    """Make a comparer that gives lower bounds at once, and an exact distance only where it is asked for."""
    # Small numbers let rapidfuzz use its fastest tables.
    code = defaultdict[object, int](count().__next__).__getitem__
    if measure == "SEQUENCE":
        return _sequences(targets, code)
    theirs, sizes = [Tree(target, code) for target in targets], np.array([len(target.names) for target in targets])
    is_by_node = measure == "TREE-EDIT"
    bound = _traversal_bound(theirs) if is_by_node else _foreign_label_bound(theirs)
    editor = _node_editor() if is_by_node else SubtreeEditor().distance
    work_left = most_node_pairs(measure)

    def compare(profiles: Sequence[Profile]) -> Block:
        mine = [Tree(profile, code) for profile in profiles]
        scales = np.add.outer([len(profile.names) for profile in profiles], sizes).clip(1)

        def refine(row: int, target: int) -> float:
            nonlocal work_left
            a, b = mine[row], theirs[target]
            if a.labels == b.labels and a.parents == b.parents:
                return 0
            work_left -= len(a.preorder) * len(b.preorder)
            if work_left < 0:
                raise LimitError(f"The lower bounds of {measure} rule out too few pairs of these trees. {SCALING}")
            return editor(a.parents, a.labels, b.parents, b.labels) / int(scales[row, target])

        return Block(bound(mine) / scales, refine, scales)

    return compare


def _sequences(targets: Sequence[Profile], code: Callable[[object], int]) -> Compare:
    def encoded(profiles: Sequence[Profile]) -> list[Any]:
        return _strings(list(map(code, zip(one.names, one.weights, strict=True))) for one in profiles)

    theirs = encoded(targets)
    return lambda profiles: Block(cdist(encoded(profiles), theirs, scorer=Indel.normalized_distance, dtype=np.float64))


def _traversal_bound(theirs: Sequence[Tree]) -> Callable[[Sequence[Tree]], Array]:
    """An edit of a tree is one edit of its labels in preorder, and one in postorder (Guha and others)."""
    preorders, postorders = _strings(t.preorder for t in theirs), _strings(t.postorder for t in theirs)

    def bound(mine: Sequence[Tree]) -> Array:
        bounds: Array = np.maximum(
            cdist(_strings(tree.preorder for tree in mine), preorders, scorer=Levenshtein.distance),
            cdist(_strings(tree.postorder for tree in mine), postorders, scorer=Levenshtein.distance),
        )
        return bounds

    return bound


def _foreign_label_bound(theirs: Sequence[Tree]) -> Callable[[Sequence[Tree]], Array]:
    """A node whose label the other tree lacks is part of no subtree that comes or goes whole."""
    columns = Columns([tree.labels for tree in theirs])

    others = columns.counts([tree.labels for tree in theirs])

    def bound(mine: Sequence[Tree]) -> Array:
        ours = columns.counts([tree.labels for tree in mine])
        lost = ours.sum(axis=1)[:, None] - (ours @ others.sign().T).toarray()
        bounds: Array = np.maximum(lost, others.sum(axis=1) - (ours.sign() @ others.T).toarray())
        return bounds

    return bound


def _strings(sequences: Iterable[Sequence[int]]) -> list[Any]:
    """rapidfuzz reads a string in place, and a list member by member."""
    return ["".join(map(chr, codes)) if max(codes, default=0) <= 0x10FFFF else codes for codes in sequences]


@cache
def _node_editor() -> Callable[[list[int], list[str], list[int], list[str]], int]:
    """x-ted is compiled, but is not built for every Python."""
    return xted_distance if find_spec("xted") else apted_distance


def xted_distance(parents: list[int], labels: list[str], other_parents: list[int], other_labels: list[str]) -> int:
    """Large trees take seconds, so a thread compares them while this one stays open to Ctrl-C."""
    trees = parents, labels, other_parents, other_labels
    compute = import_module("xted").x_ted_compute
    if len(parents) * len(other_parents) < _LONG_EDIT:
        return int(compute(*trees))
    # Unlike an executor's, this pool's thread does not hold up the program's exit.
    with ThreadPool(1) as pool:
        return int(pool.apply(compute, trees))


def apted_distance(parents: list[int], labels: list[str], other_parents: list[int], other_labels: list[str]) -> int:
    from apted import APTED
    from apted.helpers import Tree as Node

    def built(parents: list[int], labels: list[str]) -> Any:
        nodes = list(map(Node, labels))
        for node, parent in zip(nodes[1:], parents[1:], strict=True):
            nodes[parent].children.append(node)
        return nodes[0]

    with deep_recursion():
        return int(APTED(built(parents, labels), built(other_parents, other_labels)).compute_edit_distance())

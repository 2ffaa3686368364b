"""Divisive clustering: DIANA, and a concept tree whose splits ask about traits."""

from collections.abc import Callable, Container, Iterator, Sequence
from heapq import heappop, heappush
from typing import NamedTuple

import numpy as np

from xdmsql.operators.clustering.dendrogram import cut_hierarchy
from xdmsql.operators.clustering.distance_blocks import Columns
from xdmsql.operators.clustering.points import MOST_CHOSEN, Array, Hierarchy, Merge, Partition, Points
from xdmsql.operators.clustering.similarity_measure import GOWER, ORDERED, Measure, Profile

_MOST_TRAITS = 500


class _Split(NamedTuple):
    height: float
    left: Array  # a mask over the members
    condition: str | None = None


def divisive(points: Points, clusters: int | None = None) -> Partition:
    """DIANA (Kaufman and Rousseeuw): the widest cluster loses a splinter group."""

    def split(members: Array) -> _Split:
        distances, weights = points.distances[np.ix_(members, members)], points.weights[members]
        to_rest, to_splinter = distances @ weights, np.zeros(len(members))
        splinter, mover = np.zeros(len(members), bool), int(to_rest.argmax())
        while True:
            splinter[mover] = True
            to_rest -= distances[mover] * weights[mover]
            to_splinter += distances[mover] * weights[mover]
            gains = to_rest / max(weights[~splinter].sum() - 1, 1e-9) - to_splinter / weights[splinter].sum()
            mover = int(np.where(splinter, -np.inf, gains).argmax())
            if (~splinter).sum() < 2 or gains[mover] <= 1e-12:
                return _Split(float(distances.max()), splinter)

    return _divided(points, clusters, split)


def concept_tree(points: Points, clusters: int | None = None) -> Partition:
    """Each split asks about one trait: the one that adds most to category utility (Gluck and Corter)."""
    conditions, met = points.traits()
    total = points.weights.sum()

    def split(members: Array) -> _Split | None:
        counts = met[members].sum(axis=0)
        varying = np.flatnonzero((counts > 0) & (counts < len(members)))
        if not len(varying):
            return None
        traits, weights = met[np.ix_(members, varying)].astype(float), points.weights[members]
        together, size = (traits.T * weights) @ traits, weights.sum()
        having = together.diagonal()
        surplus = together - np.outer(having, having) / size
        gains = (2 * (surplus**2).sum(axis=1) * size / (having * (size - having)) / total).round(12)
        best = int(gains.argmax())
        return _Split(float(gains[best]), traits[:, best] > 0, conditions[varying[best]])

    return _divided(points, clusters, split)


def _divided(points: Points, clusters: int | None, split: Callable[[Array], _Split | None]) -> Partition:
    """Make the highest split first, until there are enough leaves to cut from."""
    groups, waiting, done = [np.arange(len(points))], list[tuple[float, int, _Split]](), list[tuple[int, _Split]]()
    fresh = [0]
    while len(done) + 1 < (clusters or MOST_CHOSEN):
        for group in fresh:
            if len(groups[group]) > 1 and (found := split(groups[group])):
                heappush(waiting, (-found.height, group, found))
        if not waiting:
            break
        _, group, found = heappop(waiting)
        done.append((group, found))
        fresh = [len(groups), len(groups) + 1]
        groups += [groups[group][found.left], groups[group][~found.left]]
    inner = [group for group, _ in reversed(done)]
    outer = sorted(set(range(len(groups))) - set(inner))
    nodes = {group: node for node, group in enumerate([*outer, *inner])}
    leaves = np.zeros(len(points), int)
    for group in outer:
        leaves[groups[group]] = nodes[group]
    merges = [Merge(nodes[2 * n + 1], nodes[2 * n + 2], one.height, one.condition) for n, (_, one) in enumerate(done)]
    return cut_hierarchy(points, Hierarchy(leaves, merges[::-1]), clusters)


def concept_traits(measure: Measure, profiles: Sequence[Profile], dates: Container[str]) -> tuple[list[str], Array]:
    """List what a concept tree can ask, which is the traits that divide most evenly, and which profile has which."""
    if measure.name == GOWER:
        lists = _row_traits(measure, profiles, dates)
    elif measure.name in ORDERED:
        lists = [[*dict.fromkeys([*_paths(one), *one.words])] for one in profiles]
    else:
        lists = [[*dict.fromkeys([*one.names, *one.words])] for one in profiles]
    columns = Columns(lists)
    met, names = columns.counts(lists)[:, :-1], list(columns.numbers)
    kept = np.abs(met.sum(axis=0) - len(lists) / 2).argsort(kind="stable")[:_MOST_TRAITS]
    return [names[number] for number in kept], met[:, kept].toarray() > 0


def _paths(tree: Profile) -> Iterator[str]:
    above = [""]
    for name, level in zip(tree.names, map(int, tree.weights), strict=True):
        above[level:] = [f"{above[level - 1]}/{name}"]
        yield above[-1]


def _row_traits(measure: Measure, profiles: Sequence[Profile], dates: Container[str]) -> list[list[str]]:
    rows = [dict(zip(one.names, one.words, strict=True)) for one in profiles]
    lists = [[f"{name} = {value}" for name, value in row.items() if name not in measure.spans] for row in rows]
    for name in measure.spans:
        values = [float(row[name]) for row in rows if name in row]
        cuts = np.unique(np.quantile(values, np.arange(1, 10) / 10, method="lower")) if values else ()
        for cut in cuts:
            shown = str(np.datetime64(int(cut), "s")).removesuffix("T00:00:00") if name in dates else f"{cut:.15g}"
            for row, met in zip(rows, lists, strict=True):
                if name in row and float(row[name]) <= cut:
                    met.append(f"{name} <= {shown}")
    return lists

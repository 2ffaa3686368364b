"""A collection's points on their way to the client, in batches, with their distances to some targets."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from typing import NamedTuple

import numpy as np

from xdmsql.compile.clustering import label_sets, unit_profiles
from xdmsql.operators.clustering.collection import Collection
from xdmsql.operators.clustering.distance_blocks import Block, Columns, block_rows, blocks
from xdmsql.operators.clustering.measure_comparers import comparer
from xdmsql.operators.clustering.points import Array
from xdmsql.operators.clustering.similarity_measure import GOWER, Measure, Profile
from xdmsql.operators.clustering.sparse_products import Overlap, Vectors
from xdmsql.postgres.runner import Runner


class Batch(NamedTuple):
    points: Array
    sizes: Array  # in units
    is_foreign: Array  # to all targets, though the distances may not show it
    blocks: Iterable[Block]  # whose rows, end to end, are those of the points


def batches(
    runner: Runner, collection: Collection, targets: Sequence[Profile], without: Sequence[int] = (), *, are_new: bool
) -> Iterator[Batch]:
    """Stream a collection's points, other than those `without`. Only those that `are_new` can be foreign."""
    if collection.label_names is not None:
        return _of_label_sets(runner, collection, collection.label_names, targets, without)
    is_foreign = _foreign_to(targets, collection.measure) if are_new else lambda _: False
    return _of_profiles(runner, collection, targets, without, is_foreign)


def _of_profiles(
    runner: Runner,
    collection: Collection,
    targets: Sequence[Profile],
    without: Sequence[int],
    is_foreign: Callable[[Profile], bool],
) -> Iterator[Batch]:
    compare = comparer(collection.measure, targets)
    with closing(runner.stream(unit_profiles.listing(collection.points, without), binary=True)) as listing:
        for rows in listing:
            profiles = [Profile(*row[2:]) for row in rows]
            points, sizes = (np.array([row[column] for row in rows], int) for column in (0, 1))
            distances = (block for _, block in blocks(compare, profiles, len(targets)))
            yield Batch(points, sizes, np.array(list(map(is_foreign, profiles))), distances)


def _foreign_to(targets: Sequence[Profile], measure: Measure) -> Callable[[Profile], bool]:
    """Edit distances and bit vectors give some similarity even to trees that have no label or path in common."""
    if measure.name == GOWER:
        return lambda _: False
    names = {name for one in targets for name in one.names}
    words = {word for one in targets for word in one.words}
    return lambda one: bool(one.names) and names.isdisjoint(one.names) and words.isdisjoint(one.words)


def _of_label_sets(
    runner: Runner, collection: Collection, names: Sequence[str], targets: Sequence[Profile], without: Sequence[int]
) -> Iterator[Batch]:
    """Read the points' labels as numbers, which makes no Python object for a point or a label."""
    columns = Columns([one.names for one in targets])
    theirs, unknown = columns.vectors([one.names for one in targets]), len(columns.numbers)
    features = np.array([columns.numbers.get(name, unknown) for name in ("", *names)])
    overlap, size = Overlap(collection.measure, theirs), block_rows(len(targets))

    def distances(vectors: Vectors) -> Iterator[Block]:
        for first in range(0, len(vectors), size):
            yield Block(overlap.compared(vectors.part(first, first + size)))

    with closing(runner.stream_text(label_sets.as_numbers(collection.points, without))) as pieces:
        for piece in filter(None, pieces):
            points, sizes, owners, labels = _parsed(piece)
            vectors = Vectors(owners.searchsorted(np.arange(len(points) + 1)), features[labels], np.ones(len(labels)))
            known = np.bincount(owners, vectors.features != unknown, len(points))
            yield Batch(points, sizes, (vectors.totals > 0) & (known == 0), distances(vectors))


def _parsed(text: str) -> tuple[Array, Array, Array, Array]:
    """Read `label_sets.as_numbers`: the points, their sizes, and each different pair of a point's place and a label."""
    numbers = np.fromstring(text, np.int64, sep=" ")
    firsts = np.flatnonzero(numbers < 0)
    is_label = np.ones(len(numbers), bool)
    is_label[firsts] = is_label[firsts + 1] = False
    pairs = np.sort((((numbers < 0).cumsum() - 1) << 32 | numbers)[is_label])
    pairs = pairs[np.diff(pairs, prepend=-1) > 0]
    return -numbers[firsts], numbers[firsts + 1], pairs >> 32, pairs & (2**32 - 1)

"""The comparer of each measure, and the mix of a structural measure with the words."""

from collections.abc import Sequence
from operator import attrgetter

from xdmsql.operators.clustering.distance_blocks import Block, Columns, Compare
from xdmsql.operators.clustering.gower_distance import gower_comparer
from xdmsql.operators.clustering.similarity_measure import CONTENT, GOWER, ORDERED, Measure, Profile
from xdmsql.operators.clustering.sparse_products import Overlap, Vectors


def comparer(measure: Measure, targets: Sequence[Profile]) -> Compare:
    """Make the function that gives a measure's distances from any profiles to these targets."""
    if measure.name == GOWER:
        return gower_comparer(measure, targets)
    if measure.name in ORDERED:
        from xdmsql.operators.clustering.tree_edit_distance import tree_comparer

        structure = tree_comparer(measure.name, targets)
    else:
        structure = _overlap(measure, targets)
    return _mixed(structure, _overlap(Measure(CONTENT), targets), measure.content) if measure.content else structure


def _overlap(measure: Measure, targets: Sequence[Profile]) -> Compare:
    names, weights = map(attrgetter, ("words", "word_weights") if measure.name == CONTENT else ("names", "weights"))
    columns = Columns(list(map(names, targets)))

    def vectors(profiles: Sequence[Profile]) -> Vectors:
        return columns.vectors(list(map(names, profiles)), list(map(weights, profiles)))

    overlap = Overlap(measure, vectors(targets))
    return lambda profiles: Block(overlap.compared(vectors(profiles)))


def _mixed(structure: Compare, words: Compare, share: float) -> Compare:
    def compare(profiles: Sequence[Profile]) -> Block:
        shape, text = structure(profiles), share * words(profiles).floors.clip(0, 1)

        def refine(row: int, target: int) -> float:
            assert shape.refine
            return (1 - share) * shape.refine(row, target) + float(text[row, target])

        return Block((1 - share) * shape.floors + text, refine if shape.refine else None)

    return compare

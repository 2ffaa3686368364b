"""Gower's distance between rows: the mean difference over the values that both have."""

from collections.abc import Callable, Sequence
from itertools import chain

import numpy as np

from xdmsql.operators.clustering.distance_blocks import Block, Columns, Compare
from xdmsql.operators.clustering.number_scales import scaled
from xdmsql.operators.clustering.points import Array
from xdmsql.operators.clustering.similarity_measure import Measure, Profile


def gower_comparer(measure: Measure, targets: Sequence[Profile]) -> Compare:
    parameters = list(dict.fromkeys(chain.from_iterable(target.names for target in targets)))
    codes = Columns([target.words for target in targets]).numbers

    def table(profiles: Sequence[Profile]) -> Array:
        rows = [dict(zip(one.names, one.words, strict=True)) for one in profiles]
        values = np.full((len(parameters), len(rows)), np.nan)
        for column, name in zip(values, parameters, strict=True):
            read: Callable[[str], float] = float if name in measure.spans else lambda word: codes.get(word, -1)
            column[:] = [read(row[name]) if name in row else np.nan for row in rows]
            column[:] = scaled(column, measure.knees.get(name))
        return values

    theirs = table(targets)

    @np.errstate(over="ignore")  # an infinite gap counts as the whole range, as any wider one does
    def compare(profiles: Sequence[Profile]) -> Block:
        mine, total = table(profiles), np.zeros((len(profiles), len(targets)))
        gaps = np.empty(total.shape)  # reused, since making a block of memory takes longer than the arithmetic
        for name, ours, others in zip(parameters, mine, theirs, strict=True):
            np.abs(np.subtract(ours[:, None], others, out=gaps), out=gaps)
            if span := measure.spans.get(name):
                gaps /= span
                total += np.fmax(np.minimum(gaps, 1, out=gaps), 0, out=gaps)  # a missing value adds 0
            else:
                total += gaps > 0
        known = np.isfinite(mine).T.astype(float) @ np.isfinite(theirs)
        return Block(np.divide(total, known, out=np.ones(total.shape), where=known > 0))

    return compare

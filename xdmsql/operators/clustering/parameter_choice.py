"""Choosing the parameters that segments are made of, since one that is unrelated to the rest would only split them."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Any

import numpy as np
from scipy.sparse.csgraph import connected_components
from scipy.special import chdtrc

from xdmsql.compile.units.typed_parameters import Parameter
from xdmsql.operators.clustering.number_scales import scaled
from xdmsql.operators.clustering.points import Array

SAMPLED_ROWS = 2000
FEWEST_ROWS = 30  # among which a relation can be told from chance
MOST_PARAMETERS = 100  # among more, no single one decides

_MOST_BINS, _ROWS_A_CELL = 8, 5
_CHANCE = 0.0005  # that a given parameter seems related to some other
_WEAKEST = 0.15  # Cramér's V of two related parameters
_VALLEY, _SURE = 0.4, 3.5  # the most that a valley's count may be of the lower peak's, and the standard errors between
_WINDOWS = (6, 12, 24)  # in a number's range


def telling_parameters(
    parameters: Sequence[Parameter], rows: Sequence[Sequence[Any]], knees: Mapping[str, float]
) -> list[Parameter]:
    """Keep the parameters that go with others, and the numbers that fall into groups by themselves.

    Two categories that go only with each other, as a city and its region do, count only where nothing else does.
    """
    columns = list(zip(*rows, strict=True))
    families = _related_families([_binned(c, ordered=one.ordered) for one, c in zip(parameters, columns, strict=True)])
    sizes, ordered = np.bincount(families)[families], np.array([one.ordered for one in parameters])
    has_groups = np.array(
        [one.ordered and _has_valley(c, knees.get(one.name)) for one, c in zip(parameters, columns, strict=True)]
    )
    telling = has_groups | (sizes > 2) | ((sizes == 2) & np.isin(families, families[ordered]))
    kept = next((marks for marks in (telling, sizes > 1, ordered) if marks.any()), ~ordered)
    return [one for one, is_kept in zip(parameters, kept, strict=True) if is_kept]


def _binned(values: Sequence[Any], *, ordered: bool) -> Array:
    """Number each value's quantile, or its rank among the commonest categories. The missing and the rare get 0."""
    present = [value for value in values if value is not None]
    bins = int(np.clip((len(values) / _ROWS_A_CELL) ** 0.5, 2, _MOST_BINS))
    if ordered and len(set(present)) > bins:
        cuts = np.quantile(present, np.arange(1, bins) / bins, method="lower")
        return np.array([0 if value is None else 1 + cuts.searchsorted(value) for value in values])
    common = Counter(present).most_common(len(values) // (bins * _ROWS_A_CELL) or 2)
    ranks = {value: rank for rank, (value, count) in enumerate(common, 1) if count >= _ROWS_A_CELL}
    return np.array([ranks.get(value, 0) for value in values])


def _related_families(columns: Sequence[Array]) -> Array:
    """Give the same number to the columns that a chain of clear relations links, each by the G test."""
    related = np.zeros((len(columns), len(columns)), bool)
    for (first, one), (second, other) in combinations(enumerate(columns), 2):
        width = other.max() + 1
        seen = np.bincount(one * width + other, minlength=(one.max() + 1) * width).reshape(-1, width)
        seen = seen[seen.any(axis=1)][:, seen.any(axis=0)]
        if min(seen.shape) > 1:
            expected = np.outer(seen.sum(axis=1), seen.sum(axis=0)) / len(one)
            statistic = 2 * (seen * np.log(seen.clip(1) / expected)).sum()
            freedom = (seen.shape[0] - 1) * (seen.shape[1] - 1)
            is_strong = statistic - freedom >= _WEAKEST**2 * len(one)
            related[first, second] = is_strong and chdtrc(freedom, statistic) < _CHANCE / (len(columns) - 1)
    families: Array = connected_components(related, directed=False)[1]
    return families


def _has_valley(values: Sequence[float | None], knee: float | None) -> bool:
    """Tell whether a number thins out between two peaks. Each value is spread over its step, which is no valley."""
    present = np.array([value for value in values if value is not None], float)
    if len(distinct := np.unique(present)) < 2:
        return False
    with np.errstate(all="ignore"):
        spread = np.diff(distinct).min() * np.random.default_rng(0).uniform(-0.5, 0.5, len(present))
        line = np.sort(scaled(present + spread, knee))
        line /= np.abs(line).max()
        low, high = np.quantile(line, [0.02, 0.98], method="nearest")
        for windows in _WINDOWS:
            centres, reach = np.linspace(low, high, 4 * windows), (high - low) / windows / 2
            counts = line.searchsorted(centres + reach) - line.searchsorted(centres - reach)
            peaks = np.minimum(np.maximum.accumulate(counts), np.maximum.accumulate(counts[::-1])[::-1])
            if ((counts < _VALLEY * peaks) & (peaks - counts > _SURE * np.sqrt(peaks + counts))).any():
                return True
    return False

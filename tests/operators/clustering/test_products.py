import numpy as np
import pytest

from xdmsql.operators.clustering import sparse_products
from xdmsql.operators.clustering.similarity_measure import CONTENT, Measure


def vectors(matrix):
    owners, features = matrix.nonzero()
    return sparse_products.Vectors(owners.searchsorted(range(len(matrix) + 1)), features, matrix[owners, features])


@pytest.mark.parametrize(("measure", "common"), [("TAG", 8), ("TAG", 0), ("TAG", 600), ("PATH", 8), (CONTENT, 8)])
def test_rows_and_lists_in_parts_give_the_matrix_product(monkeypatch, measure, common):
    monkeypatch.setattr(sparse_products, "_MOST_ENTRIES", 50)
    draw = np.random.default_rng(0)
    held = draw.random((540, 900)) < np.where(np.arange(900) < common, 0.6, 0.002)
    held[::7] = False
    weights = {"TAG": np.ones(900), "PATH": draw.random(900), CONTENT: draw.random(held.shape)}[measure]
    mine, theirs = np.split(held * weights, [40])
    expected = (mine if measure == CONTENT else mine > 0) @ theirs.T
    assert sparse_products.Overlap(Measure(measure), vectors(theirs)).shared(vectors(mine)) == pytest.approx(expected)

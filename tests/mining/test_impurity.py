import numpy as np

from xdmsql.mining.trees.decision_tree import Target
from xdmsql.mining.trees.impurity import gains


def test_an_empty_side_gains_nothing_though_its_sum_has_a_rounding_error():
    with np.errstate(all="raise"):
        found = gains(Target("price"), "VARIANCE", np.array([[3.0, 0.6, 1.0]]), np.array([[0.0, 1e-16, 0.0]]))
    assert found.tolist() == [0]

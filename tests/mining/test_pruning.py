import pytest
from scipy.stats import beta

from xdmsql.mining.trees.decision_tree import Target, added
from xdmsql.mining.trees.pruning import Bud, splits_by_estimated_error


def expected_errors(counts):
    """By the exact binomial limit at a confidence of 0.25."""
    return sum(counts) * beta.ppf(0.75, min(counts) + 1, max(counts))


@pytest.mark.parametrize(
    ("yes", "no", "stays"),
    [((15, 0), (0, 1), True), ((8, 4), (3, 3), False), ((20, 10), (4, 5), False), ((20, 10), (4, 8), True)],
)
def test_a_split_stays_if_it_lowers_the_upper_limit_of_the_errors(yes, no, stays):
    root = Bud(added(yes, no))
    root.split("test", yes, no, tried=1)
    assert (expected_errors(yes) + expected_errors(no) < expected_errors(root.statistics)) == stays
    assert (root in splits_by_estimated_error(root, Target("y", ("a", "b")))) == stays

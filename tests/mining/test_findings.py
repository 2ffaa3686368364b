from math import log

import pytest
from scipy import stats

from xdmsql.mining.findings import log_p_value, seen_and_expected


@pytest.mark.parametrize(("seen", "body", "head", "groups"), [(9, 10, 10, 40), (60, 200, 300, 2000), (5, 5, 9, 900)])
def test_the_bound_is_close_above_the_binomial_tail_and_above_fishers(seen, body, head, groups):
    bound = log_p_value(seen, body * head / groups, body)
    binomial = stats.binom.logsf(seen - 1, body, head / groups)
    assert binomial - 1e-9 <= bound < binomial + log(1.2)
    assert stats.hypergeom.logsf(seen - 1, groups, head, body) <= bound


def test_a_share_is_never_rounded_to_all_or_none():
    assert seen_and_expected(998, 2, 1000) == "99.8% (998 of 1,000), where 0.2% would be expected"

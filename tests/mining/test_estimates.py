"""Intervals in the cases that a comparison with simulated samples does not reach."""

from xdmsql.mining.estimates import Ranking, area_under_curve, ranking_doubt


def test_a_class_of_one_unit_widens_the_mean_auc_by_its_own_share_only():
    known, single = [Ranking(200, 801, 0.99, 0.001, 0.001)] * 5, Ranking(1, 1000, 1, 0, 0)
    area = area_under_curve([*known, single])
    assert 0.8 < area.low < area_under_curve(known).low
    assert area.value < area.high <= 1
    assert ranking_doubt(area, [200] * 5 + [1]) is None
    assert area_under_curve([single]) == (1, 0, 1)

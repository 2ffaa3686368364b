"""The ends of a history, the moments chosen in it, and splits in time."""

from datetime import datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from xdmsql.compile.time_splits import splits_in_time
from xdmsql.operators.relational.time.history import MAX_EXAMPLES, History, past_moments
from xdmsql.operators.relational.time.spans import DAY, Span

START, TODAY = datetime(2010, 1, 1, 9), datetime(2026, 1, 1)


def days(*numbers, rows=10):
    return [(START + number * DAY, START + number * DAY, rows) for number in numbers]


def test_stray_rows_do_not_stretch_the_history():
    strays = days(-9000, rows=1), days(700, 2000, 30_000, rows=1)
    history = History.of([*strays[0], *days(*range(365)), *strays[1]], TODAY)
    assert (history.start, history.end) == (START, START + 364 * DAY)
    assert history.now(90 * DAY) == history.end


def test_a_sparse_or_seasonal_history_keeps_its_ends():
    seasons = days(*(year * 365 + week * 7 for year in range(10) for week in range(30)), 3650)
    assert History.of(seasons, TODAY).end == START + 3650 * DAY
    today = START + 3660 * DAY
    assert History.of(seasons, today).now(90 * DAY) == today


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.integers(1, 5000), st.sampled_from(["6 hours", "10 days", "1 month", "1 year"]), st.integers(1, 10**7))
def test_moments_are_recent_bounded_and_over(length, text, individuals):
    span, end = Span.parse(text), START + length * DAY
    moments = past_moments(START, end, span, individuals, has_past=False)
    assert all(moment >= START and span.after(moment) <= end for moment in moments)
    assert len(moments) <= max(4, MAX_EXAMPLES // individuals)
    assert end - moments[-1] <= span.longest + DAY if moments else end - START <= span.longest + DAY


@pytest.mark.parametrize(("count", "share"), [(1, 0.25), (4, 0.8)])
def test_no_training_class_is_decided_after_a_test_moment(pg, count, share):
    times, horizon = [START + 10 * number * DAY for number in range(20)], 25 * DAY
    splits = splits_in_time([(time, 5) for time in times], horizon, count, share)

    def part(condition):
        return [time for (time,) in pg.execute(f"SELECT time FROM unnest(%s) time WHERE {condition}", [times])]

    assert len(splits) == count
    for split in splits:
        assert part(split.training) == [time for time in times if time + horizon <= part(split.testing)[0]]
    assert [time for split in splits for time in part(split.testing)] == times[round(20 * (1 - share)) :]

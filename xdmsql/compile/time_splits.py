"""Splitting examples in time, so that no class in a training part was decided after a test example's moment."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import pairwise

from xdmsql.steps import Relation, Sql, Step, sql

_GROUPS = 200


@dataclass(frozen=True)
class Split:
    """Two conditions on an example's `time` and `unit`. An example may meet neither."""

    training: Sql
    testing: Sql
    in_time: bool


def time_counts(examples: Sql) -> Step:
    """List the labelled examples' times with their counts, in order. Many times are put in groups, by their first."""
    return Step(
        "time_counts",
        """
        SELECT min(time), sum(count)::bigint
        FROM (SELECT time, count(*), sum(count(*)) OVER (ORDER BY time) - count(*) AS before,
                     sum(count(*)) OVER () AS total
              FROM {examples} example WHERE label IS NOT NULL GROUP BY time) moment
        GROUP BY floor(before * {groups} / total) ORDER BY 1
        """,
        examples=examples,
        groups=_GROUPS,
    )


def splits_in_time(counts: Sequence[tuple[datetime, int]], horizon: timedelta, most: int, share: float) -> list[Split]:
    """Cut the latest `share` of the examples into blocks, each tested by what was learned before it.

    A block must leave at least a tenth of the examples to learn from. If none does, the individuals are split.
    """
    total, before = sum(count for _, count in counts), 0
    places: dict[datetime, int] = {}  # how many examples come before each time that a block may start at
    for time, count in counts:
        if 10 * sum(n for early, n in counts if early < time and time - early >= horizon) >= total:
            places[time] = before
        before += count
    if not places:
        parts = max(most, round(1 / share)) if most == 1 or share < 0.5 else most
        part = sql("(hashtextextended(unit::text, 0) & 1048575) % {parts}", parts=parts)
        tests = (sql("{part} = {number}", part=part, number=number) for number in range(most))
        return [Split(sql("NOT ({test})", test=test), test, False) for test in tests]
    first = max(total * (1 - share), min(places.values()))
    wanted = (first + (total - first) * number / most for number in range(most))
    starts = sorted({min(places, key=lambda time: abs(places[time] - place)) for place in wanted})
    return [
        Split(
            sql("(time < {start} AND time <= {last})", start=start, last=start - horizon),
            sql("(time >= {start} AND time < {end})", start=start, end=end),
            True,
        )
        for start, end in pairwise([*starts, datetime.max])
    ]


def part_of(examples: Relation, condition: Sql) -> Step:
    """List the ids of the labelled examples that meet one side of a split."""
    template = "SELECT id FROM {examples} example WHERE label IS NOT NULL AND {condition} ORDER BY id"
    return Step("part", template, examples=examples, condition=condition)


def scored(scores: Sql) -> Step:
    """Keep the scores of the examples that have a class."""
    return Step("scored", "SELECT * FROM ({scores}) score WHERE label IS NOT NULL", scores=scores)


def earlier_than(examples: Relation, moment: datetime) -> Step:
    """Count the examples from before a moment, and select the first and last time of all."""
    template = "SELECT count(*) FILTER (WHERE time < {moment}), min(time), max(time) FROM {examples} example"
    return Step("earlier_examples", template, examples=examples, moment=moment)

"""The search for measures that follow from shared features."""

from itertools import islice

from xdmsql.compile import storing
from xdmsql.compile.clustering import features, overlaps
from xdmsql.errors import LimitError
from xdmsql.operators.clustering.limits import MAX_FEATURE_PAIRS, MAX_JOINED, check_found
from xdmsql.operators.clustering.measure import CONTENT, Measure
from xdmsql.operators.clustering.spooling import loaded
from xdmsql.operators.protocol import Context
from xdmsql.postgres.runner import Runner
from xdmsql.steps import Relation

_WORTH_FILTERING = 100_000  # points
_FEWEST_FEATURES = 20  # a pair of points with fewer takes no less time
_JOIN_COST = 10_000  # of a joined row in SQL, in pairs of features on the client


def similar_points(points: Relation, measure: Measure, context: Context, count: int | None, least: float) -> Relation:
    """Each pair once, or with a `count` at least each point's nearest."""
    runner = context.runner
    names, _, words = runner.fetch(features.sizes(points).kept())[0]
    length = (words if measure.name == CONTENT else names) / points.rows
    work = int(points.rows**2 * max(length, _FEWEST_FEATURES))
    if least and (points.rows >= _WORTH_FILTERING or work > MAX_FEATURE_PAIRS):
        affordable = MAX_JOINED if work > MAX_FEATURE_PAIRS else min(work // _JOIN_COST, MAX_JOINED)
        if found := _filtered(points, measure, runner, least, affordable, length):
            return runner.run(overlaps.nearest_points(found, count)) if count else found
    if work > MAX_FEATURE_PAIRS:
        raise LimitError(
            f"{measure.name} would compare {work:,} pairs of features, and the limit is {MAX_FEATURE_PAIRS:,}. "
            "A threshold (--threshold), or a higher one, compares only the rarer features."
        )

    from xdmsql.operators.clustering.slabs import similar_pairs

    pairs = similar_pairs(runner, points, measure, count, least)
    wanted = pairs if count else islice(pairs, context.limit + 1)
    scaled = loaded(runner, "similar_points", overlaps.SCALED_COLUMNS, wanted)
    if not count:
        check_found(scaled.rows, context.limit)
    runner.fetch(storing.analyze(scaled))
    return overlaps.unscaled(scaled)


def _filtered(
    points: Relation, measure: Measure, runner: Runner, least: float, affordable: int, length: float
) -> Relation | None:
    """In SQL, unless the threshold leaves more rows to join than are `affordable`."""
    formula = overlaps.formula(measure.features or CONTENT, measure.length)
    postings = runner.run(overlaps.postings(points, formula).kept(), share=True)
    if not postings.reused:
        runner.fetch(storing.analyze(postings))
    if runner.fetch(overlaps.joined_rows(postings, formula, least))[0][0] > affordable:
        return None
    candidates = runner.run(overlaps.candidates(postings, formula, least), split=True)
    if candidates.rows * length > affordable:
        return None
    found = runner.run(overlaps.verified(candidates, postings, formula, least))
    runner.fetch(storing.analyze(found))
    return found

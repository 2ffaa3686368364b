"""MINE-SIMILARITY: all pairs of units, the pairs above a threshold, or each unit's nearest."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from xdmsql.compile import storing
from xdmsql.compile.clustering import feature_overlaps, pairs, unit_profiles
from xdmsql.compile.result_filter import Range
from xdmsql.errors import LimitError, counted
from xdmsql.language.grammar import Element, output
from xdmsql.language.statement import Clause
from xdmsql.operators.clustering.collection import Collection, read_collection
from xdmsql.operators.clustering.comparison_limits import FEWER_PAIRS, MAX_SCANNED, check_found, check_node_pairs
from xdmsql.operators.clustering.grammar import DATA, SIMILARITY, clause_or_default
from xdmsql.operators.clustering.kinds import SIMILARITIES, with_unit_type
from xdmsql.operators.clustering.options import MineSimilarity
from xdmsql.operators.clustering.overlap_search import OverlapSearch
from xdmsql.operators.clustering.row_upload import loaded
from xdmsql.operators.clustering.similarity_measure import CONTENT, GOWER, ORDERED, Profile
from xdmsql.operators.demands import Demands
from xdmsql.operators.protocol import Context, Operator, Reasons
from xdmsql.operators.units.forest import kept_table
from xdmsql.schema.layout import Layout
from xdmsql.steps import Relation


def mine_similarity(statement: Clause, context: Context) -> dict[str, Layout]:
    clause, runner = clause_or_default(statement, "SIMILARITY"), context.runner
    count, least = clause.get("nearest"), _threshold(clause)
    collection = read_collection(statement, context)
    units, points, measure = collection.units, collection.points, collection.measure
    count = count and min(count, units.rows)
    if count or not least:
        _check_size(units.rows * min(count, units.rows - 1) if count else units.rows * (units.rows - 1) // 2, context)
    if measure.name == CONTENT or (measure.features and not measure.content):
        search = OverlapSearch(points, measure, runner, least)
        found = search.nearest(count) if count else search.above()
    else:
        found = _scanned(collection, context, count, least)
    runner.fetch(storing.analyze(found))
    similar = pairs.with_own(found, points)
    if least and not count:
        _check_size(int(runner.fetch(pairs.pair_count(similar, points))[0][0]), context)
    owners = kept_table(pairs.owned_units(units, collection.owners), runner)
    rows = runner.store(pairs.neighbours(similar, owners, count) if count else pairs.each_pair(similar, owners))
    context.note(f"Compared {counted(units.rows, 'unit')}, of which {points.rows:,} differ by {measure.name}.")
    if not rows.rows:
        context.note(f"Warning: {'one unit makes no pair' if units.rows == 1 else 'no pair reaches the threshold'}.")
    return {statement.one("OUTPUT")["Name"]: with_unit_type(SIMILARITIES, collection.unit_type).layout(rows)}


def _threshold(clause: Clause) -> float:
    return round(float(clause.get("threshold", 0)), feature_overlaps.DECIMALS)


def _demands(statement: Clause) -> Demands | None:
    """A neighbour that falls below a higher threshold may give its place to another."""
    clause = clause_or_default(statement, "SIMILARITY")
    ranges = {"similarity": Range(_threshold(clause))}
    return None if clause.get("nearest") else Demands(["SIMILARITY@threshold"], ranges=ranges)


def _check_size(rows: int, context: Context) -> None:
    if rows > context.limit:
        raise LimitError(f"That makes {rows:,} pairs, and the limit is {context.limit:,} (--limit). {FEWER_PAIRS}")


def _scanned(collection: Collection, context: Context, count: int | None, least: float) -> Relation:
    """For the other measures. It holds each point against a lower bound for every other, a block at a time."""
    from xdmsql.operators.clustering.distance_blocks import blocks, nearest
    from xdmsql.operators.clustering.measure_comparers import comparer

    measure, total = collection.measure, collection.points.rows
    if total > MAX_SCANNED:
        other = "`mine clusters`, which scales" if measure.name == GOWER else "a measure that scales: PATH or TAG"
        name = f"{measure.name} with content" if measure.content else measure.name
        raise LimitError(
            f"{name} compares up to {MAX_SCANNED:,} different units, and there are {total:,}. "
            f"Select fewer, or use {other}."
        )
    check_node_pairs(measure, collection.nodes**2 / 2, FEWER_PAIRS, only_bounds=bool(count or least))
    rows = context.runner.fetch(unit_profiles.listing(collection.points))
    profiles = [Profile(*row[2:]) for row in rows]

    def found() -> Iterator[tuple[int, int, float, float]]:
        made = 0
        for numbers, block in blocks(comparer(measure, profiles), profiles, total):
            for row, number in enumerate(numbers):
                block.floors[row, number : number + 1 if count else None] = 2  # beyond any threshold
                for value, other in nearest(block, row, count, least, in_edits=True):
                    distance = value if block.scales is None else round(value * block.scales[row, other])
                    yield rows[number][0], rows[other][0], round(1 - value, feature_overlaps.DECIMALS), distance
                    made += 1
            check_found(made, context.limit)

    return loaded(context.runner, "similar_points", pairs.PAIR_COLUMNS, found())


def _why(statement: Clause, context: Context, row: Mapping[str, Any]) -> Reasons:
    collection = read_collection(statement, context, for_result=False)
    a, b = (pairs.named_id(collection.units, row[side]) for side in "ab")
    if collection.measure.name == GOWER:
        return Reasons(("parameter", "a", "b"), pairs.compared_values(collection.units, collection.parameters, a, b))
    as_counts = collection.measure.name in ORDERED
    return Reasons(("feature", "a", "b"), pairs.compared_features(collection.profiles, a, b, as_counts=as_counts))


_OWN_ATTRIBUTES = [one for one in MineSimilarity.grammar_attributes("SIMILARITY") if one not in SIMILARITY.attributes]

MINE_SIMILARITY = Operator(
    Element(
        "MINE-SIMILARITY",
        "Measures how alike documents or rows are: all pairs, each unit's nearest, or the pairs from a threshold up.",
        children=(
            *DATA,
            replace(SIMILARITY, attributes=(*SIMILARITY.attributes, *_OWN_ATTRIBUTES)),
            output("SIMILARITIES"),
        ),
    ),
    mine_similarity,
    """
    <MINE-SIMILARITY>
      <SOURCE item="purchases"/>
      <TREE-UNIT select="ROW" values="YES"/>
      <SIMILARITY Measure="S-GRAPH" nearest="2"/>
      <OUTPUT Name="neighbours"/>
    </MINE-SIMILARITY>
    """,
    _why,
    demands=_demands,
)

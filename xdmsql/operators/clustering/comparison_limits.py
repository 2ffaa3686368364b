"""The limits on comparisons whose work is quadratic, which are refused before they start."""

from importlib.util import find_spec

from xdmsql.errors import LimitError
from xdmsql.operators.clustering.similarity_measure import ORDERED, Measure

MAX_MATRIX = 6000  # different units in one matrix of distances
MAX_SCANNED = 50_000  # different units, where each is held against all the others outside SQL
MAX_JOINED = 300_000_000  # pairs of features in one SQL step
MAX_PROBED = 1_000_000_000  # likewise, where only the best few of each unit are written
MAX_EDITED_NODES = 3000  # in one tree
MAX_NODE_PAIRS = 10_000_000_000  # for x-ted, which takes some 30 ns for each
MAX_PYTHON_NODE_PAIRS = 200_000_000
MAX_SEQUENCE_PAIRS = 5_000_000_000_000  # rapidfuzz compares 64 nodes at a time

FEWER_PAIRS = 'Ask for fewer with nearest="10" (--nearest) or a higher threshold (--threshold).'
SCALING = 'Use summary="YES" (--summary), or a measure that scales: PATH, TAG, S-GRAPH or LEVEL-EDGE.'


def check_found(pairs: int, limit: int) -> None:
    if pairs > limit:
        raise LimitError(f"That makes over {limit:,} pairs, which is the limit (--limit). {FEWER_PAIRS}")


def most_node_pairs(measure: str) -> int:
    if measure == "SEQUENCE":
        return MAX_SEQUENCE_PAIRS
    return MAX_NODE_PAIRS if measure == "TREE-EDIT" and find_spec("xted") else MAX_PYTHON_NODE_PAIRS


def check_largest(measure: Measure, nodes: int) -> None:
    if measure.name.endswith("-EDIT") and nodes > MAX_EDITED_NODES:
        raise LimitError(
            f"{measure.name} takes trees of up to {MAX_EDITED_NODES:,} nodes, and one has {nodes:,}. {SCALING}"
        )


def check_node_pairs(measure: Measure, pairs: float, remedy: str, *, only_bounds: bool = False) -> None:
    most = most_node_pairs("SEQUENCE" if only_bounds else measure.name)
    if measure.name in ORDERED and pairs > most:
        raise LimitError(
            f"{measure.name} would compare {int(pairs):,} pairs of nodes, and the limit is {most:,}. "
            f"{SCALING} {remedy}".strip()
        )

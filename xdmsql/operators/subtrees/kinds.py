"""Frequent subtrees."""

from xdmsql.results.kind import Kind
from xdmsql.results.measure_columns import MEASURE_COLUMNS, MEASURE_TAGS
from xdmsql.schema.layout import Column, Tag

SUBTREES = Kind(
    "SUBTREES",
    "SUBTREES",
    Tag(
        "SUBTREE",
        {"id": "id", "pattern": "pattern", "size": "size"},
        (MEASURE_TAGS[0], Tag("OCCURRENCES", {"count": "occurrences"}), Tag("XML", {"value": "xml"})),
    ),
    (
        Column("id", "bigint"),
        Column("pattern", "text"),
        Column("size", "integer"),
        *MEASURE_COLUMNS[:2],
        Column("xml", "text"),
    ),
    optional=(Column("occurrences", "numeric"),),
)
WEIGHTED_SUBTREES = SUBTREES.with_columns([*SUBTREES.columns[:-1], *SUBTREES.optional, SUBTREES.columns[-1]])

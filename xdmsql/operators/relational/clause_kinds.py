"""Clauses that hold in the data."""

from xdmsql.results.kind import flat_kind
from xdmsql.schema.layout import FLOAT

CLAUSES = flat_kind(
    "CLAUSES",
    "CLAUSE",
    {
        "clause": "text",
        "count": "bigint",
        "support": FLOAT,
        "violations": "bigint",
        "confidence": FLOAT,
        "reading": "text",
        "sql": "text",
    },
)

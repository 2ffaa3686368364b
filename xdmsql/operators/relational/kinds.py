"""The kinds of result of the relational miners: atomsets, rules and clauses."""

from xdmsql.results.kind import Bundle, Digest, Kind, flat_kind
from xdmsql.results.measure_columns import MEASURE_COLUMNS, MEASURE_TAGS
from xdmsql.schema.layout import FLOAT, Column, Tag

_EXPLANATION_TAGS = (Tag("READING", {"value": "reading"}), Tag("SQL", {"value": "sql"}))
_EXPLANATION_COLUMNS = (Column("reading", "text"), Column("sql", "text"))

ATOMSETS = Kind(
    "ATOMSETS",
    "ATOMSETS",
    Tag("ATOMSET", {"id": "id", "pattern": "pattern", "size": "size"}, (MEASURE_TAGS[0], *_EXPLANATION_TAGS)),
    (
        Column("id", "bigint"),
        Column("pattern", "text"),
        Column("size", "integer"),
        *MEASURE_COLUMNS[:2],
        *_EXPLANATION_COLUMNS,
    ),
    digest=Digest(most_telling="merit"),
)

RELATIONAL_RULES = Kind(
    "RELATIONAL-RULE-SET",
    "RELATIONAL-RULE-SET",
    Tag(
        "RULE",
        {"id": "id"},
        (Tag("BODY", {"pattern": "body"}), Tag("HEAD", {"pattern": "head"}), *MEASURE_TAGS, *_EXPLANATION_TAGS),
    ),
    (Column("id", "bigint"), Column("body", "text"), Column("head", "text"), *MEASURE_COLUMNS, *_EXPLANATION_COLUMNS),
    digest=Digest(most_telling="merit"),
)


def with_merit(kind: Kind) -> Kind:
    """Add the column that only mined atomsets and rules have, before their reading and their SQL."""
    return kind.with_columns([*kind.columns[:-2], Column("merit", FLOAT), *kind.columns[-2:]])


_FINDING_COLUMNS = {
    **dict.fromkeys(("finding", "body", "head"), "text"),
    "count": "bigint",
    **dict.fromkeys(("expected", "support", "confidence", "lift", "p_value"), FLOAT),
}
LEADS = flat_kind("FINDINGS", "FINDING", {**_FINDING_COLUMNS, "variants": "bigint", "sql": "text"})
VARIANTS = flat_kind("VARIANTS", "VARIANT", {"finding_id": "bigint", **_FINDING_COLUMNS, "sql": "text"})
FINDINGS = Bundle("RELATIONAL-FINDINGS", "RELATIONAL-FINDINGS", (LEADS, VARIANTS), Digest(sentence="finding"))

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
        "doubt": "text",
    },
    Digest(caveat="doubt"),
)

"""Itemsets and association rules."""

from xdmsql.compile.measures import RATIOS
from xdmsql.results.kind import Kind
from xdmsql.schema.layout import Column, Tag


def _elements(column: str) -> Tag:
    return Tag("ELEMENT", members=column, named=True)


# Of every kind of rule. The count and the support come first.
MEASURE_COLUMNS = (Column("count", "bigint"), *(Column(name, "double precision") for name in RATIOS))
MEASURE_TAGS = (
    Tag("SUPPORT", {"value": "support", "count": "count"}),
    *(Tag(name.upper(), {"value": name}) for name in RATIOS if name != "support"),
)

ITEMSETS = Kind(
    "ITEMSETS",
    "ITEMSETS",
    Tag("ITEMSET", {"id": "id", "size": "size"}, (_elements("items"), MEASURE_TAGS[0])),
    (
        Column("id", "bigint"),
        Column("items", "text[]"),
        Column("size", "integer"),
        *MEASURE_COLUMNS[:2],
    ),
)

RULE_SET = Kind(
    "RULE-SET",
    "ASSOCIATION-RULE-SET",
    Tag(
        "RULE",
        {"id": "id"},
        (
            Tag("BODY", children=(_elements("body"),)),
            Tag("HEAD", children=(_elements("head"),)),
            *MEASURE_TAGS,
        ),
    ),
    (
        Column("id", "bigint"),
        Column("body", "text[]"),
        Column("head", "text[]"),
        *MEASURE_COLUMNS,
    ),
)

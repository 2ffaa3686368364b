"""Itemsets and association rules."""

from xdmsql.compile.measures import RATIOS
from xdmsql.results.kind import Kind
from xdmsql.schema.layout import Column, Tag


def _elements(column: str) -> Tag:
    return Tag("ELEMENT", members=column, named=True)


_SUPPORT = Tag("SUPPORT", {"value": "support", "count": "count"})

ITEMSETS = Kind(
    "ITEMSETS",
    "ITEMSETS",
    Tag("ITEMSET", {"id": "id", "size": "size"}, (_elements("items"), _SUPPORT)),
    (
        Column("id", "bigint"),
        Column("items", "text[]"),
        Column("size", "integer"),
        Column("count", "bigint"),
        Column("support", "double precision"),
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
            _SUPPORT,
            *(Tag(name.upper(), {"value": name}) for name in RATIOS if name != "support"),
        ),
    ),
    (
        Column("id", "bigint"),
        Column("body", "text[]"),
        Column("head", "text[]"),
        Column("count", "bigint"),
        *(Column(name, "double precision") for name in RATIOS),
    ),
)

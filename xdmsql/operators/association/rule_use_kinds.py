"""Boolean rules and queries, and what comes of putting rules to use."""

from collections.abc import Sequence
from dataclasses import replace

from xdmsql.results.association import MEASURE_COLUMNS, MEASURE_TAGS, PARTITION_COLUMN, RULE_SET
from xdmsql.results.kind import Kind
from xdmsql.schema.layout import Column, Tag
from xdmsql.schema.names import distinct, xml_name

ID = Column("id", "bigint")
# What says which rule a row is, in the order of a result's columns.
RULE_COLUMNS = ("partition", "body", "head", "body_labels", "head_labels")

_COMPARED = ("old", "new")
_FORMULAS = tuple(Tag(side.upper(), {"query": side, "labels": f"{side}_labels"}) for side in ("body", "head"))
_SIDES = (Column("body", "text"), Column("head", "text"))
_OPTIONAL = (PARTITION_COLUMN, Column("body_labels", "text"), Column("head_labels", "text"))

BOOLEAN_RULE_SET = Kind(
    "BOOLEAN-RULE-SET",
    "BOOLEAN-RULE-SET",
    Tag("RULE", {"id": "id", "partition": "partition"}, (*_FORMULAS, *MEASURE_TAGS)),
    (ID, *_SIDES, *MEASURE_COLUMNS),
    _OPTIONAL,
)

QUERIES = Kind(
    "QUERIES",
    "QUERIES",
    Tag("QUERY", {"id": "id", "partition": "partition", "name": "name", "query": "query"}, (*_FORMULAS, *MEASURE_TAGS)),
    (ID, Column("name", "text"), Column("query", "text"), *MEASURE_COLUMNS[:2]),
    (*_OPTIONAL, *_SIDES, *MEASURE_COLUMNS[2:]),
)


def with_features(rules: Kind, shown: Sequence[Column]) -> Kind:
    """`shown` are the columns that it takes from a kind of rule set."""
    own = rules.with_columns([ID, *shown])
    features = Tag("EVALUATED-FOR", children=(Tag("ELEMENT", members="feature", named=True, spread=True),))
    row = replace(own.row, children=(*own.row.children, features))
    return Kind("DATA-WITH-RULES", "DATA-AND-RULE-SET", row, (*own.columns, Column("feature", "text[]")))


def recommendations(shown: Sequence[Column]) -> Kind:
    own = (ID, Column("unit", "text"), Column("rank", "integer"), Column("rule_id", "bigint"))
    kind = RULE_SET.with_columns([*own, *shown])
    return Kind("RECOMMENDATIONS", "RECOMMENDATIONS", replace(kind.row, name="RECOMMENDATION"), kind.columns)


def comparison(rules: Kind, shown: Sequence[Column], measures: Sequence[Column], with_ids: Sequence[str]) -> Kind:
    own = rules.with_columns([ID, Column("status", "text"), *shown])
    compared = [*((side, column) for column in measures for side in _COMPARED), *((side, ID) for side in with_ids)]
    names = ["id", *(column.name for column in measures)]
    spelled = dict(zip(names, distinct(names, xml_name), strict=True))
    tags = (
        Tag(side.upper(), {spelled[column.name]: f"{side}_{column.name}" for one, column in compared if one == side})
        for side in _COMPARED
    )
    columns = (Column(f"{side}_{column.name}", column.type) for side, column in compared)
    row = replace(own.row, children=(*own.row.children, *tags))
    return Kind("RULE-COMPARISON", "RULE-COMPARISON", row, (*own.columns, *columns))


_BODY_AND_HEAD = [column for column in RULE_SET.columns if column.name in RULE_COLUMNS]

DATA_WITH_RULES = with_features(RULE_SET, _BODY_AND_HEAD)
RECOMMENDATIONS = recommendations([*reversed(_BODY_AND_HEAD), *MEASURE_COLUMNS[1:4]])
RULE_COMPARISON = comparison(RULE_SET, _BODY_AND_HEAD, MEASURE_COLUMNS, _COMPARED)

"""The kinds of result of this family: itemsets, rules, queries, and what comes of putting rules to use."""

from collections.abc import Sequence
from dataclasses import replace

from xdmsql.compile.association.basket_tables import Totals
from xdmsql.results.kind import Bundle, Digest, Kind, flat_kind
from xdmsql.results.measure_columns import MEASURE_COLUMNS, MEASURE_TAGS
from xdmsql.schema.layout import Column, Tag
from xdmsql.schema.names import distinct, xml_name

ID = Column("id", "bigint")
SCORE = Column("score", "double precision")
RULE_ID = Column("rule_id", "bigint")
PARTITION_COLUMN = Column("partition", "text")
# What says which rule a row is, in the order of a result's columns.
RULE_COLUMNS = ("partition", "body", "head", "body_labels", "head_labels")

_COMPARED = ("old", "new")
_FORMULAS = tuple(Tag(side.upper(), {"query": side, "labels": f"{side}_labels"}) for side in ("body", "head"))
_SIDES = (Column("body", "text"), Column("head", "text"))
_OPTIONAL = (PARTITION_COLUMN, Column("body_labels", "text"), Column("head_labels", "text"))


def _elements(column: str) -> Tag:
    return Tag("ELEMENT", members=column, named=True)


ITEMSETS = Kind(
    "ITEMSETS",
    "ITEMSETS",
    Tag(
        "ITEMSET",
        {"id": "id", "partition": "partition", "size": "size"},
        (_elements("items"), Tag("LABEL", members="labels"), MEASURE_TAGS[0]),
    ),
    (ID, Column("items", "text[]"), Column("size", "integer"), *MEASURE_COLUMNS[:2]),
    (PARTITION_COLUMN, Column("labels", "text[]")),
)

RULE_SET = Kind(
    "RULE-SET",
    "ASSOCIATION-RULE-SET",
    Tag(
        "RULE",
        {"id": "id", "partition": "partition"},
        (
            Tag("BODY", children=(_elements("body"), Tag("LABEL", members="body_labels"))),
            Tag("HEAD", children=(_elements("head"), Tag("LABEL", members="head_labels"))),
            *MEASURE_TAGS,
        ),
    ),
    (ID, Column("body", "text[]"), Column("head", "text[]"), *MEASURE_COLUMNS),
    (PARTITION_COLUMN, Column("body_labels", "text[]"), Column("head_labels", "text[]")),
    digest=Digest(most_telling="leverage"),
)

_EVIDENCE = (Column("finding", "text"), Column("expected", "double precision"), Column("p_value", "double precision"))
FINDING_COLUMNS = (*_EVIDENCE, Column("variants", "integer"))
VARIANT_COLUMNS = (*_EVIDENCE, Column("finding_id", "bigint"))
RULE_FINDINGS = Bundle(
    "RULE-FINDINGS",
    "RULE-FINDINGS",
    tuple(
        replace(RULE_SET, name=name).with_columns([*RULE_SET.columns[:3], *own, *MEASURE_COLUMNS])
        for name, own in (("RULES", FINDING_COLUMNS), ("VARIANTS", VARIANT_COLUMNS))
    ),
    digest=Digest(sentence="finding"),
)

BOOLEAN_RULE_SET = Kind(
    "BOOLEAN-RULE-SET",
    "BOOLEAN-RULE-SET",
    Tag("RULE", {"id": "id", "partition": "partition"}, (*_FORMULAS, *MEASURE_TAGS)),
    (ID, *_SIDES, *MEASURE_COLUMNS),
    _OPTIONAL,
)

RECOMMENDER = Kind(
    "RECOMMENDER",
    "RECOMMENDER",
    Tag("RULE", {"id": "id", "count": "count", "score": "score"}, RULE_SET.row.children[:2]),
    (*RULE_SET.columns[:4], SCORE),
    RULE_SET.optional[1:],
)

OFFER_SCORES = flat_kind(
    "OFFER-SCORES",
    "METHOD",
    {"method": "text", "top": "integer", "groups": "bigint"}
    | dict.fromkeys(("precision", "margin", "recall", "hit_rate", "served"), "double precision"),
)

QUERIES = Kind(
    "QUERIES",
    "QUERIES",
    Tag("QUERY", {"id": "id", "partition": "partition", "name": "name", "query": "query"}, (*_FORMULAS, *MEASURE_TAGS)),
    (ID, Column("name", "text"), Column("query", "text"), *MEASURE_COLUMNS[:2]),
    (*_OPTIONAL, *_SIDES, *MEASURE_COLUMNS[2:]),
)


def counted_on(kind: Kind, totals: Totals, *, labelled: bool) -> Kind:
    """Add a partition after the id, labels after the items, and a count for sums of values, where needed."""
    columns = list(kind.columns)
    if totals.weighting == "VALUE":
        columns = [replace(column, type="numeric") if column.name == "count" else column for column in columns]
    if labelled:
        after = 1 + max(place for place, column in enumerate(columns) if column.is_array)
        columns[after:after] = (column for column in kind.optional if column.is_array)
    if totals.partitioned:
        columns.insert(1, PARTITION_COLUMN)
    return kind.with_columns(columns)


def with_features(rules: Kind, shown: Sequence[Column]) -> Kind:
    """Make the kind of rules with their features, from the `shown` columns of a kind of rule set."""
    own = rules.with_columns([ID, *shown])
    features = Tag("EVALUATED-FOR", children=(Tag("ELEMENT", members="feature", named=True, spread=True),))
    row = replace(own.row, children=(*own.row.children, features))
    return Kind("DATA-WITH-RULES", "DATA-AND-RULE-SET", row, (*own.columns, Column("feature", "text[]")))


def recommendations(shown: Sequence[Column]) -> Kind:
    own = (ID, Column("unit", "text"), Column("rank", "integer"))
    kind = RULE_SET.with_columns([*own, *shown])
    return Kind("RECOMMENDATIONS", "RECOMMENDATIONS", replace(kind.row, name="RECOMMENDATION"), kind.columns)


def comparison(rules: Kind, shown: Sequence[Column], measures: Sequence[Column], with_ids: Sequence[str]) -> Kind:
    own = rules.with_columns([ID, Column("status", "text"), Column("change", "text"), *shown])
    compared = [*((side, column) for column in measures for side in _COMPARED), *((side, ID) for side in with_ids)]
    names = ["id", *(column.name for column in measures)]
    spelled = dict(zip(names, distinct(names, xml_name), strict=True))
    tags = (
        Tag(side.upper(), {spelled[column.name]: f"{side}_{column.name}" for one, column in compared if one == side})
        for side in _COMPARED
    )
    columns = (Column(f"{side}_{column.name}", column.type) for side, column in compared)
    row = replace(own.row, children=(*own.row.children, *tags))
    kind = Kind("RULE-COMPARISON", "RULE-COMPARISON", row, (*own.columns, *columns))
    return kind.with_columns([*kind.columns, Column("p_change", "double precision")])


_BODY_AND_HEAD = [column for column in RULE_SET.columns if column.name in RULE_COLUMNS]

DATA_WITH_RULES = with_features(RULE_SET, _BODY_AND_HEAD)
RECOMMENDATIONS = recommendations([RULE_ID, *reversed(_BODY_AND_HEAD), *MEASURE_COLUMNS[1:4]])
RULE_COMPARISON = comparison(RULE_SET, _BODY_AND_HEAD, MEASURE_COLUMNS, _COMPARED)

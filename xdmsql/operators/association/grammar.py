"""The clauses that say what groups, items and rules are made of."""

import re

from xdmsql.compile.association.head_growth import Cardinality
from xdmsql.errors import InputError
from xdmsql.language.grammar import Attribute, Element
from xdmsql.language.statement import Clause
from xdmsql.language.values import COUNT, ITEM, NUMBER, SHARE, TEXT, XPATH, YES_OR_NO, ValueType, keyword
from xdmsql.operators.association.options import MineItemsets, RuleShapeOptions


def _cuts(text: str) -> tuple[float, ...]:
    numbers = (NUMBER.parse(word) for word in re.split(r"[\s,;]+", text.strip()))
    return tuple(sorted({float(number) for number in numbers}))  # type: ignore[arg-type]


_SELECT = Attribute("select", XPATH, required=True)
_VALUE = Attribute("value", ValueType("value", str.strip), required=True)

GROUPING = Element(
    "GROUPING",
    "The elements to group. Those with a common value form one group; without it, each is a group. "
    "In `having`, count() and sum() range over a group's members.",
    (_SELECT, Attribute("common-value", XPATH), Attribute("having", XPATH)),
)
WEIGHT = Element(
    "WEIGHT",
    "What a group counts for: 1, 1 for all equal groups together, its number of items, or the sum of `select`.",
    (Attribute("Type", keyword("FREQUENCY", "DISTINCT", "SIZE", "VALUE"), required=True), Attribute("select", XPATH)),
    optional=True,
)
PARTITION = Element(
    "PARTITION",
    "Each value is taken apart, with its own total. Those with fewer than min-groups are left out, and no support "
    "comes to less than min-count.",
    (_SELECT, Attribute("min-groups", COUNT), Attribute("min-count", COUNT)),
    optional=True,
)
TAXONOMY = Element(
    "TAXONOMY",
    "Categories for the RULE-ELEMENT named by `of`. A member has either a parent or a value for each LEVEL.",
    (
        Attribute("item", ITEM, required=True),
        Attribute("of", TEXT),
        Attribute("cross-level", YES_OR_NO),
    ),
    (
        Element(
            "MEMBER",
            "What is put in categories, read from each unit of the item: by default, each child of its root.",
            (Attribute("unit", XPATH), _SELECT, Attribute("parent", XPATH)),
        ),
        Element(
            "LEVEL",
            "From the lowest up: the member's category, unless there is `parent`, and the level's own support. "
            'With private="NO", its secrets and contact details take no part in a search.',
            (
                Attribute("name", TEXT),
                Attribute("select", XPATH),
                Attribute("threshold", SHARE),
                Attribute("count", COUNT),
                Attribute("private", YES_OR_NO),
            ),
            optional=True,
            repeats=True,
        ),
    ),
    optional=True,
)
GROUP_CLAUSES = (GROUPING, WEIGHT, PARTITION, TAXONOMY)

CLUSTER = Element(
    "CLUSTER",
    "Members of a group with one value are a cluster. The body lies in one, and the head in one that `head` allows.",
    (_SELECT, Attribute("head", RuleShapeOptions.declared["head_cluster"].type)),
    optional=True,
)
CONDITION = Element(
    "CONDITION",
    "What must hold between each item of the body and each of the head, such as BODY/@price > HEAD/@price.",
    (Attribute("where", XPATH, required=True),),
    optional=True,
)
SCHEMA_CONTENT = (
    Element(
        "RULE-ELEMENT",
        'The items of one name. select="@*" with no name takes every attribute, but for `except`, under its own. '
        "With `items-in` they all give items of one name: their values, or their own names where they are true or "
        "above zero. `split` parts a value into items.",
        (
            Attribute("name", TEXT),
            _SELECT,
            Attribute("except", TEXT),
            Attribute("items-in", keyword("CELLS", "HEADERS")),
            Attribute("split", TEXT),
            Attribute("where", XPATH),
            Attribute("label", XPATH),
            Attribute("bins", COUNT),
            Attribute("cuts", ValueType("numbers", _cuts)),
        ),
        repeats=True,
    ),
    Element("REQUIRE", "An item that must be there.", (_VALUE,), optional=True, repeats=True),
    Element("BAR", "An item that may not be there.", (_VALUE,), optional=True, repeats=True),
    Element("CARD", "How many items; N is any number.", MineItemsets.grammar_attributes("CARD"), optional=True),
)
RULE_SCHEMA = Element(
    "RULE-SCHEMA",
    "What a rule is made of. No item stands on both sides. `itemsets` keeps the rules of closed or maximal ones.",
    (Attribute("itemsets", keyword("FREQUENT", "CLOSED", "MAXIMAL")),),
    (
        Element("BODY-SCHEMA", "The body; 1..N items by default.", children=SCHEMA_CONTENT),
        Element("HEAD-SCHEMA", "The head; one item by default.", children=SCHEMA_CONTENT),
        CONDITION,
    ),
)


def side_schemas(statement: Clause) -> list[Clause]:
    """Find the BODY-SCHEMA and the HEAD-SCHEMA of a statement."""
    return [statement.one("RULE-SCHEMA").one(name) for name in ("BODY-SCHEMA", "HEAD-SCHEMA")]


def has_own_support(level: Clause) -> bool:
    return "threshold" in level.values or "count" in level.values


def cardinality(schema: Clause, default_most: int | None = None) -> Cardinality:
    """Read how many items a schema takes. The default maximum gives way to the least size and to required items."""
    card, required = schema.find("CARD"), len({clause["value"] for clause in schema.all("REQUIRE")})
    least = card.get("min", 1) if card else 1
    default = default_most and max(default_most, least, required)
    most = card.get("max", default) if card else default
    if card and most is not None and most < least:
        raise InputError(f"CARD has min={least} above max={most}. Swap them.", card.place)
    if card and most is not None and most < required:
        raise InputError(f"CARD has max={most}, but {required} items are required. Raise it.", card.place)
    return Cardinality(least, most)

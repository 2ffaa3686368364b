"""The result of a search for subgroups, and the clause that steers the search."""

from xdmsql.language.grammar import Element
from xdmsql.language.statement import Clause
from xdmsql.operators.subgroups.options import SubgroupOptions
from xdmsql.results.kind import Bundle, Digest, flat_kind
from xdmsql.schema.layout import FLOAT

SEARCH = Element(
    "SEARCH",
    "What to look for. positive is the class, and size-weight the power of a subgroup's size in its quality.",
    SubgroupOptions.grammar_attributes("SEARCH"),
    optional=True,
)

_START = {"condition": "text", "count": "bigint"}
_END = {"lift": FLOAT, "p_value": FLOAT, "average": FLOAT, "sentence": "text"}
SHARES = flat_kind("FOUND", "SUBGROUP", {**_START, "share": FLOAT, **_END, "class": "text"})
MEANS = flat_kind("FOUND", "SUBGROUP", {**_START, "mean": FLOAT, **_END})
CONDITIONS = flat_kind(
    "CONDITIONS", "CONDITION", {"subgroup": "bigint", "parameter": "text", "comparison": "text", "value": "text"}
)
SUBGROUPS = Bundle("SUBGROUPS", "SUBGROUPS", (SHARES, CONDITIONS), Digest(sentence="sentence"))


def search_of(statement: Clause) -> Clause:
    return statement.find(SEARCH.name) or Clause(SEARCH.name, {}, (), statement.place)

"""The columns and elements that hold the measures of rules, in every family."""

from collections.abc import Iterable
from dataclasses import replace

from xdmsql.compile.measures import STANDARD
from xdmsql.results.kind import Kind
from xdmsql.schema.layout import Column, Tag

# Every kind of rule has these. The count and the support come first.
MEASURE_COLUMNS = (Column("count", "bigint"), *(Column(name, "double precision") for name in STANDARD))
MEASURE_TAGS = (
    Tag("SUPPORT", {"value": "support", "count": "count"}),
    *(Tag(name.upper(), {"value": name}) for name in STANDARD if name != "support"),
)


def with_measures(kind: Kind, names: Iterable[str]) -> Kind:
    """Add the measures that a kind lacks after its standard ones, as columns and as elements."""
    columns, tags, last = list(kind.columns), list(kind.row.children), STANDARD[-1]
    known = {column.name for column in columns}
    added = [name for name in names if name not in known]
    after = 1 + next(place for place, column in enumerate(columns) if column.name == last)
    columns[after:after] = (Column(name, "double precision") for name in added)
    after = next((place + 1 for place, tag in enumerate(tags) if last in tag.columns()), len(tags))
    tags[after:after] = (Tag(name.upper().replace("_", "-"), {"value": name}) for name in added)
    return replace(kind, row=replace(kind.row, children=tuple(tags)), columns=tuple(columns))

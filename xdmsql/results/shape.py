"""The shape of a result that differs from its kind's, as an export declares it."""

from collections.abc import Iterator, Mapping
from typing import Any

from xdmsql.results.kind import Bundle, Kind, kind_named
from xdmsql.schema.layout import Column, TabularLayout, Tag, tag_from_json, to_json
from xdmsql.schema.names import xml_name
from xdmsql.steps import Relation

_SYSTEM_COLUMNS = ("tableoid", "xmin", "cmin", "xmax", "cmax", "ctid")


def declared_shape(layout: TabularLayout) -> dict[str, Any]:
    """Describe a result's shape for an export, unless it is its kind's usual one."""
    kind = kind_named(layout.kind)
    if isinstance(kind, Kind) and _shape(kind.layout(Relation(""))) == _shape(layout):
        return {}
    return _shape(layout)


def as_declared(kind: Kind | Bundle, declared: Mapping[str, Any]) -> Kind | Bundle:
    """Give a kind the shape that an export declares. Bad JSON raises KeyError, TypeError, ValueError and the like."""
    if "tables" not in declared:
        return kind
    root, parts = declared["root"], []
    for table in declared["tables"]:
        columns = tuple(_column(number, *column) for number, column in enumerate(table["columns"].items()))
        name = kind.name if isinstance(kind, Kind) else table["name"].upper()
        parts.append(Kind(name, root, tag_from_json(table["row"]), columns))
    # These are written into XML as they stand.
    names = [root, *(name for part in parts for name in (part.name, *_names(part.row)))]
    numbered = all(Column("id", "bigint") in part.columns for part in parts)
    count_fits = len(parts) == 1 if isinstance(kind, Kind) else len({part.name for part in parts}) == len(parts) > 1
    if not (count_fits and numbered and all(name == xml_name(name) for name in names)):
        raise ValueError
    return parts[0] if isinstance(kind, Kind) else Bundle(kind.name, root, tuple(parts))


def _column(number: int, name: str, kind: str) -> Column:
    """Give a column another field if PostgreSQL would cut its name short, or has a system column of that name."""
    fits = 0 < len(name.encode()) < 64 and name not in _SYSTEM_COLUMNS
    return Column(name, kind, "" if fits else f"xdm column {number}")


def _shape(layout: TabularLayout) -> dict[str, Any]:
    tables = [
        {"name": table.name, "columns": {one.name: one.type for one in table.columns}, "row": to_json(table.row)}
        for table in layout.tables
    ]
    return {"root": layout.root, "tables": tables}


def _names(tag: Tag) -> Iterator[str]:
    yield from (tag.name, *tag.attributes)
    for child in tag.children:
        yield from _names(child)

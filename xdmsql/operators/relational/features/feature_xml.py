"""Features as the XML of a stored model."""

import json
from collections.abc import Iterable, Mapping, Sequence

from lxml import etree

from xdmsql.compile.relational.derived_columns import DerivedColumn
from xdmsql.compile.relational.features import definitions as kinds
from xdmsql.compile.relational.features.definitions import Cell, Feature, Hop, Nested, Path, Value
from xdmsql.compile.relational.features.queries import columns_read
from xdmsql.compile.relational.relations import Key, Relations
from xdmsql.compile.relational.time.timeline import Timeline
from xdmsql.errors import InputError, located
from xdmsql.language.statement import XmlElement, elements_in, tag_of
from xdmsql.mining.trees.tree_xml import required
from xdmsql.schema.stand_ins import restorable, restored

_NESTED_FUNCTIONS = (kinds.COUNT, kinds.SUM, kinds.MEAN, kinds.MIN, kinds.MAX)
_TIMED_FUNCTIONS = (kinds.LAST, kinds.SINCE_LAST, kinds.SINCE_FIRST, kinds.GAP, kinds.RATE, kinds.TREND, kinds.PENDING)
_FUNCTIONS = (kinds.VALUE, kinds.SHARE, *_NESTED_FUNCTIONS, *_TIMED_FUNCTIONS)
_READINGS = (kinds.NUMBER, kinds.CATEGORY, kinds.DATE, kinds.AGE, kinds.TEST)


def features_xml(features: Mapping[str, Feature]) -> XmlElement:
    """Write features under their names."""
    root = etree.Element("FEATURES")
    for name, one in features.items():
        spans = {"Seconds": one.window, "Against": one.against}
        element = _add(root, "FEATURE", Name=name, Function=one.function, **spans, Gates=one.gates)
        _write(element, one.path, one.value)
    return root


def read_features(model: XmlElement, key: Key, relations: Relations, timeline: Timeline | None) -> dict[str, Feature]:
    """Read the FEATURES in a model's element, and check them against its relations."""
    features = {}
    for element in (one for root in _children(model, "FEATURES") for one in _children(root, "FEATURE")):
        given = required(element, "Name", "Function", "Seconds", "Against", "Gates")
        with located(None, f"FEATURE {given['Name']}:"):
            try:
                path = _hops(element)
                value = _value(element, path[-1].table if path else key.relation, relations)
                function = _among(given, "Function", _FUNCTIONS if path else [kinds.VALUE])
                window, against = (abs(int(given.get(name, 0))) for name in ("Seconds", "Against"))
                features[given["Name"]] = Feature(path, function, value, window, against, _names(given, "Gates"))
            except (LookupError, ValueError):
                raise InputError("It does not fit the SCHEMA. Learn the model again.") from None
    try:
        columns_read(list(features.values()), key, relations, timeline)
    except (LookupError, ValueError, AssertionError):
        raise InputError("Its FEATURES do not fit its SCHEMA and TIMELINE. Learn the model again.") from None
    return features


def _write(parent: XmlElement, hops: Path, value: Value | None) -> None:
    for hop in hops:
        _add(parent, "HOP", Kind=hop.kind, Relation=hop.table, Columns=hop.columns, From=hop.origins, Ties=hop.ties)
    if isinstance(value, Nested):
        _write(_add(parent, "NESTED", Function=value.function), (*value.lookups, value.hop), value.value)
    elif value:
        column = value.column if isinstance(value.column, str) else ""
        cell = _add(parent, "CELL", Reading=value.reading, Column=column, Equals=value.equals)
        _write(cell, value.lookups, None)
        if isinstance(value.column, DerivedColumn):
            _add(cell, "DERIVED", **value.column.attributes())


def _value(parent: XmlElement, relation: str, relations: Relations) -> Value | None:
    for element in _children(parent, "NESTED"):
        *lookups, hop = _hops(element)
        function = _among(required(element, "Function"), "Function", _NESTED_FUNCTIONS)
        return Nested(tuple(lookups), hop, function, _value(element, hop.table, relations))
    for element in _children(parent, "CELL"):
        given, path = required(element, "Reading", "Column", "Equals"), _hops(element)
        types = relations[path[-1].table if path else relation].types
        derived = [
            DerivedColumn.from_attributes({str(name): restored(str(text)) for name, text in one.items()}, types)
            for one in _children(element, "DERIVED")
        ]
        column = derived[0] if derived else given["Column"]
        return Cell(path, column, _among(given, "Reading", _READINGS), given.get("Equals", ""))
    return None


def _hops(parent: XmlElement) -> Path:
    hops = []
    for element in _children(parent, "HOP"):
        given = required(element, "Kind", "Relation", "Columns", "From", "Ties")
        kind = _among(given, "Kind", (kinds.UP, kinds.DOWN, kinds.LATEST))
        hops.append(
            Hop(kind, given["Relation"], _names(given, "Columns"), _names(given, "From"), _names(given, "Ties"))
        )
    return tuple(hops)


def _among(given: Mapping[str, str], attribute: str, choices: Sequence[str]) -> str:
    if given.get(attribute) not in choices:
        raise InputError(f"{attribute} is one of {', '.join(choices)} here, and not {given.get(attribute)}.")
    return given[attribute]


def _names(given: Mapping[str, str], attribute: str) -> tuple[str, ...]:
    if not isinstance(names := json.loads(given.get(attribute, "[]")), list):
        raise InputError(f'{attribute} is a list of columns in JSON, such as ["id"].')
    return tuple(map(str, names))


def _children(parent: XmlElement, tag: str) -> Iterable[XmlElement]:
    return (child for child in elements_in(parent, None) if tag_of(child) == tag)


def _add(parent: XmlElement, tag: str, **attributes: str | int | tuple[str, ...]) -> XmlElement:
    """Add an element with those of the attributes that say something."""
    texts = {
        name: json.dumps(value, ensure_ascii=False) if isinstance(value, tuple) else str(value)
        for name, value in attributes.items()
        if value
    }
    return etree.SubElement(parent, tag, {name: restorable(text) for name, text in texts.items()})

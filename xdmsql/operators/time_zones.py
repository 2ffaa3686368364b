"""Writing the session's time zone into the clauses whose meaning depends on it."""

from collections.abc import Iterable, Iterator

from lxml import etree

from xdmsql.compile.xpath.analysis import gives_number
from xdmsql.compile.xpath.names import local_part
from xdmsql.compile.xpath.operators import COMPARISONS, EQUALITIES
from xdmsql.compile.xpath.scalars import LOCAL_TYPES, has_offset, moment_kind
from xdmsql.language.grammar import TIME_ZONE
from xdmsql.language.statement import Clause, Statement, XmlElement, parsed_xml
from xdmsql.language.xpath import UTC, AxisStep, Call, Constant, Expression, NameTest, Path, XPath, walk
from xdmsql.operators.statement_reading import statement_from
from xdmsql.postgres.connection import Connection
from xdmsql.schema.layout import DocumentLayout, Table, TabularLayout, Tag
from xdmsql.schema.state import ItemVersion

_NAMES_OF_UTC = ("UTC", "UCT", "GMT", "GMT0", "UTC0", "UNIVERSAL", "ZULU", "GREENWICH", "<+00>-00")
_LOCAL, _WITH_OFFSET = frozenset(["local"]), frozenset(["offset"])
_EITHER = _LOCAL | _WITH_OFFSET
_MOMENTS_OF = {**dict.fromkeys(LOCAL_TYPES, _LOCAL), "timestamptz": _WITH_OFFSET, "text": _EITHER}


def session_zone(connection: Connection) -> str:
    """Give the session's time zone. It must be asked outside a step, since steps run in UTC."""
    name = connection.info.parameter_status("TimeZone") or UTC
    return UTC if name.upper().removeprefix("ETC/") in _NAMES_OF_UTC else name


def in_zone(statement: Statement, bound: Clause, inputs: Iterable[ItemVersion], zone: str) -> Statement:
    """Write a statement as its derivation records it: a clause that depends on a zone names it, unless it is UTC."""
    if statement.is_recorded or (zone == UTC and TIME_ZONE.name not in statement.xml):
        return statement
    root = with_zones_named(statement, bound, inputs, zone)
    for element in root.iter():
        if element.get(TIME_ZONE.name) == UTC:
            del element.attrib[TIME_ZONE.name]
    if etree.tostring(root, encoding="unicode") == statement.xml:
        return statement
    places = [clause.place for clause in statement.root.walk()]
    for element, place in zip(root.iter(), places, strict=True):  # so that errors still point into the user's file
        element.sourceline = min((place and place.line) or 1, 65535)  # type: ignore[misc]
    return statement_from(root, places[0].file if places[0] else None, None)


def with_zones_named(statement: Statement, bound: Clause, inputs: Iterable[ItemVersion], zone: str) -> XmlElement:
    """Give a statement's XML, with `zone` on each clause that depends on a zone and names none."""
    root, items = parsed_xml(statement.xml), list(inputs)
    for element, clause in zip(root.iter(), bound.walk(), strict=True):
        trees = (value.tree for value in clause.values.values() if isinstance(value, XPath))
        parts = (part for tree in trees for part in walk(tree) if isinstance(part, Call))
        if TIME_ZONE.name not in clause.values and any(_depends_on_zone(part, items) for part in parts):
            element.set(TIME_ZONE.name, zone)
    return root


def _depends_on_zone(call: Call, items: list[ItemVersion]) -> bool:
    """Tell whether a call may compare a moment that has an offset with one that has none."""
    if call.name not in COMPARISONS:
        return False
    constants = [side for side in call.arguments if isinstance(side, Constant)]
    if not all(_moments(side, items) for side in constants):
        return False
    left, right = (_moments(side, items) for side in call.arguments)
    is_by_text = call.name in EQUALITIES and not constants and _EITHER in (left, right)
    return bool(left and right) and left | right == _EITHER and not is_by_text


def _moments(tree: Expression, items: list[ItemVersion]) -> frozenset[str]:
    """Give the sorts of moment that an expression may have as its value."""
    match tree:
        case Constant(str(text)) if moment_kind(text) == "timestamptz":
            return _WITH_OFFSET if has_offset(text) else _LOCAL
        case Constant():
            return frozenset()
        case Path(_, (*_, AxisStep(_, NameTest(str(name))))):
            kinds = {kind for item in items for kind in _types_of(name, item)}
            return frozenset().union(*(_MOMENTS_OF.get(kind, ()) for kind in kinds))
    return frozenset() if gives_number(tree) else _EITHER


def _types_of(name: str, item: ItemVersion) -> Iterator[str]:
    """Give the types of an item's attributes and elements of one name."""
    if isinstance(layout := item.layout, TabularLayout):
        for table in layout.tables:
            yield from _column_types(name, table, table.row)
    elif isinstance(layout, DocumentLayout):
        yield from ("text" for path in layout.summary.paths if name in (path.name, *map(local_part, path.attributes)))


def _column_types(name: str, table: Table, tag: Tag) -> Iterator[str]:
    for column in filter(None, (tag.attributes.get(name), tag.members if tag.name == name else None)):
        yield table.column(column).type.removesuffix("[]")
    for child in tag.children:
        yield from _column_types(name, table, child)

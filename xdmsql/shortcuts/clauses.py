"""Writing the clauses that many statements have."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from lxml import etree

from xdmsql.binding.time_zones import with_zones_named
from xdmsql.documents import recorded_statement
from xdmsql.errors import InputError, located
from xdmsql.language.grammar import TIME_ZONE
from xdmsql.language.statement import XmlElement, set_attribute
from xdmsql.language.values import ItemName
from xdmsql.language.xpath import UTC, Expression
from xdmsql.language.xpath_parser import parse_xpath
from xdmsql.schema.layout import Layout
from xdmsql.schema.state import State

Threshold = float | str
Fields = str | Sequence[str]
ByClass = Mapping[str, Threshold] | Fields


@dataclass(frozen=True)
class Source:
    name: str  # as the user wrote it, perhaps with a version
    layout: Layout
    state: State

    def other(self, name: str) -> "Source":
        """Another item of the same XDM database."""
        return Source(name, self.state.get(ItemName.parse(name)).layout, self.state)

    @property
    def derived_by(self) -> XmlElement | None:
        """A copy of the statement that derived it. A clause that depends on a time zone names it, even UTC."""
        item = self.state.get(ItemName.parse(self.name))
        if not item.derivation:
            return None
        statement = recorded_statement(item)
        return with_zones_named(statement, statement.root, self.state.inputs(item), UTC)


def checked_xpath(text: str, option: str) -> Expression:
    with located(None, f'{option} "{text}"'):
        return parse_xpath(text)


def inherit_time_zone(clause: XmlElement, earlier: XmlElement) -> None:
    """Let XPath that was taken from an earlier clause keep its meaning."""
    if zone := earlier.get(TIME_ZONE.name):
        clause.set(TIME_ZONE.name, zone)


def add_measures(statement: XmlElement, support: Threshold | None, count: int | None) -> XmlElement:
    if (support is None) == (count is None):
        raise InputError("Give either --support, a share such as 0.01 or 1%, or --count, a number of groups.")
    measures = add(statement, "MEASURES")
    add(measures, "SUPPORT", threshold=support, count=count)
    return measures


def default_name(source: Source, result: str) -> str:
    return f"{ItemName.parse(source.name).name}_{result}"


def as_list(fields: Fields) -> list[str]:
    return [fields] if isinstance(fields, str) else list(fields)


def by_class(given: ByClass, option: str) -> list[tuple[str, object]]:
    if isinstance(given, Mapping):
        return list(given.items())
    for pair in as_list(given):
        if "=" not in pair:
            raise InputError(f"{option} takes CLASS=NUMBER, and not {pair!r}.")
    return [(label, value) for label, _, value in (pair.rpartition("=") for pair in as_list(given))]


def add(parent: XmlElement, tag: str, /, **attributes: object) -> XmlElement:
    element = etree.SubElement(parent, tag)
    for name, value in attributes.items():
        if value is not None:
            set_attribute(element, name, str(value))
    return element

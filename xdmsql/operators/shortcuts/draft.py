"""The item that a command reads, and adding clauses to the statement that it drafts."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

from lxml import etree

from xdmsql.errors import InputError, located
from xdmsql.language.grammar import TIME_ZONE
from xdmsql.language.options import ByClass, Texts
from xdmsql.language.statement import XmlElement, set_attribute
from xdmsql.language.values import ItemName
from xdmsql.language.xpath import UTC, Expression
from xdmsql.language.xpath_parser import parse_xpath
from xdmsql.operators.statement_reading import recorded_statement
from xdmsql.operators.time_zones import with_zones_named
from xdmsql.postgres.runner import Runner
from xdmsql.schema.layout import DocumentLayout, Layout, Table
from xdmsql.schema.state import State


@dataclass(frozen=True)
class Source:
    name: str  # as the user wrote it, perhaps with a version
    layout: Layout
    state: State
    reading: Callable[[str, Sequence[Table]], AbstractContextManager[Runner]]  # given an item's name and tables

    def runner(self, *tables: Table) -> AbstractContextManager[Runner]:
        """Lend a runner for the rare question that only the data can answer. Name the tables that it will read."""
        return self.reading(self.name, tables)

    def other(self, name: str) -> "Source":
        """Look up another item of the same XDM database."""
        return Source(name, self.state.get(ItemName.parse(name)).layout, self.state, self.reading)

    @property
    def is_document(self) -> bool:
        """Whether it is stored as XML, and not as tables."""
        return isinstance(self.layout, DocumentLayout)

    @property
    def derived_by(self) -> XmlElement | None:
        """A copy of the statement that derived it. A clause that depends on a time zone names it, even UTC."""
        item = self.state.get(ItemName.parse(self.name))
        if not item.derivation:
            return None
        statement = recorded_statement(item)
        return with_zones_named(statement, statement.root, self.state.inputs(item), UTC)


def checked_xpath(text: str, option: str) -> Expression:
    """Parse XPath, with errors that name the option it came from."""
    with located(None, f'{option} "{text}"'):
        return parse_xpath(text)


def inherit_time_zone(clause: XmlElement, earlier: XmlElement) -> None:
    """Let XPath that was taken from an earlier clause keep its meaning."""
    if zone := earlier.get(TIME_ZONE.name):
        clause.set(TIME_ZONE.name, zone)


def default_name(source: Source, result: str) -> str:
    """Name a result after its source, as in sales_rules."""
    return f"{ItemName.parse(source.name).name}_{result}"


def new_statement(operator: str, source: Source) -> XmlElement:
    """Start a statement with its SOURCE."""
    statement = etree.Element(operator)
    add(statement, "SOURCE", item=source.name)
    return statement


def several(values: Any) -> list[Any]:
    """Take one value, or several, as a list."""
    return [] if values is None else [values] if isinstance(values, str | int | float) else list(values)


def as_list(fields: Texts) -> list[str]:
    return [fields] if isinstance(fields, str) else list(fields)


def add_by_class(parent: XmlElement, tag: str, attribute: str, given: ByClass, option: str) -> None:
    """Add an element for each class that an option gives a number, as a mapping or as CLASS=NUMBER."""
    if not isinstance(given, Mapping) and (malformed := [pair for pair in as_list(given) if "=" not in pair]):
        raise InputError(f"{option} takes CLASS=NUMBER, and not {malformed[0]!r}.")
    pairs = given.items() if isinstance(given, Mapping) else (pair.rpartition("=")[::2] for pair in as_list(given))
    for label, number in pairs:
        add(parent, tag, **{"class": label, attribute: number})


def add(parent: XmlElement, tag: str, /, **attributes: object) -> XmlElement:
    """Add an element with the attributes that are not None."""
    element = etree.SubElement(parent, tag)
    for name, value in attributes.items():
        if value is not None:
            set_attribute(element, name, str(value))
    return element

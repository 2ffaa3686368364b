"""A statement checked against its grammar."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

from lxml import etree

from xdmsql.errors import InputError, Place, did_you_mean, listed, located
from xdmsql.language.grammar import TIME_ZONE, Attribute, Element
from xdmsql.language.prolog import with_values
from xdmsql.language.values import TEXT, XPATH, NewName
from xdmsql.language.variables import fill_text, fill_xpath
from xdmsql.language.xpath import UTC, XPath
from xdmsql.language.xpath_parser import parse_xpath

XmlElement = etree._Element
SCHEMA_HINTS = "{http://www.w3.org/2001/XMLSchema-instance}"


@dataclass(frozen=True)
class Clause:
    """One element of a statement, with its attributes parsed."""

    name: str
    values: Mapping[str, Any]
    children: tuple[Clause, ...]
    place: Place | None
    text: str = ""

    def __getitem__(self, attribute: str) -> Any:
        return self.values[attribute]

    def get(self, attribute: str, default: Any = None) -> Any:
        return self.values.get(attribute, default)

    def all(self, name: str) -> list[Clause]:
        return [child for child in self.children if child.name == name]

    def find(self, name: str) -> Clause | None:
        return next(iter(self.all(name)), None)

    def one(self, name: str) -> Clause:
        """Give the one child of a name that the grammar requires."""
        (child,) = self.all(name)
        return child

    def walk(self) -> Iterator[Clause]:
        yield self
        for child in self.children:
            yield from child.walk()

    def pruned(self, keep: Callable[[Clause], bool]) -> Clause:
        return replace(self, children=tuple(child.pruned(keep) for child in self.children if keep(child)))

    def changed(self, change: Callable[[Clause], Mapping[str, Any]]) -> Clause:
        """Make a copy in which each clause has the values that `change` gives it."""
        return replace(self, values=change(self), children=tuple(child.changed(change) for child in self.children))


@dataclass(frozen=True)
class Statement:
    root: Clause
    xml: str  # in the grammar's spelling and order, with variables filled: equal statements have equal text
    is_recorded: bool = False  # in a derivation, where a clause that names no time zone means UTC

    @property
    def operator(self) -> str:
        return self.root.name

    @property
    def outputs(self) -> list[str]:
        values = (value for clause in self.root.walk() for value in clause.values.values())
        return [str(value) for value in values if isinstance(value, NewName)]

    def __str__(self) -> str:
        return self.xml


def parsed_xml(text: str) -> XmlElement:
    """Parse the XML of a statement that has been checked before."""
    return etree.fromstring(text, etree.XMLParser(huge_tree=True))


def written(name: str, values: Mapping[str, object]) -> XmlElement:
    """Make the XML of a clause with these values, leaving out those that are None."""
    texts = {key: str(float(value) if isinstance(value, Fraction) else value) for key, value in values.items()}
    return etree.Element(name, {key: text for key, text in texts.items() if values[key] is not None})


def tag_of(element: XmlElement) -> str:
    """Give an element's name in upper case, since the language is read in any letter case and any namespace."""
    return str(element.tag).rpartition("}")[2].upper()


def elements_in(element: XmlElement, file: str | None) -> list[XmlElement]:
    """List the child elements of an element, and refuse any text between them."""
    for text in (element.text, *(child.tail for child in element)):
        if text and text.strip():
            raise InputError(
                f"{tag_of(element)} holds the text {text.strip()[:40]!r}, where only elements may stand.",
                place_of(element, file),
            )
    return list(element.iterchildren(etree.Element))


def place_of(element: XmlElement, file: str | None) -> Place | None:
    return Place(file, element.sourceline) if file else None


def attributes_of(element: XmlElement, known: Sequence[str], file: str | None) -> dict[str, str]:
    """Give an element's attributes under their known spellings, and refuse any other."""
    if all(map(known.__contains__, element.keys())):
        return dict(element.items())
    spellings = {name.lower(): name for name in known}
    found: dict[str, str] = {}
    for name, value in element.items():
        if name.startswith(SCHEMA_HINTS):
            continue
        if name.lower() not in spellings:
            raise InputError(
                f"{tag_of(element)} has no attribute {name}. It takes {listed(known) or 'none'}."
                + did_you_mean(name, known),
                place_of(element, file),
            )
        if spellings[name.lower()] in found:
            raise InputError(f"{tag_of(element)} has {name} twice. Remove one.", place_of(element, file))
        found[spellings[name.lower()]] = value
    return found


def read_statement(
    element: XmlElement, grammar: Element, file: str | None, variables: Mapping[str, str] | None
) -> Statement:
    """Check a statement against its grammar. With `variables` of None, a $ is plain text."""
    root, written = _read_clause(element, grammar, file, variables)
    etree.indent(written)
    return Statement(root, etree.tostring(written, encoding="unicode"))


def _read_clause(
    element: XmlElement, grammar: Element, file: str | None, variables: Mapping[str, str] | None
) -> tuple[Clause, XmlElement]:
    place = place_of(element, file)
    given = attributes_of(element, [attribute.name for attribute in grammar.accepted], file)
    if grammar.one_of and len(given.keys() & set(grammar.one_of)) != 1:
        raise InputError(f"{grammar.name} needs exactly one of the attributes {listed(grammar.one_of)}.", place)
    prefixes = {prefix: uri for prefix, uri in element.nsmap.items() if prefix}
    used = {prefix: uri for prefix, uri in prefixes.items() if any(f"{prefix}:" in text for text in given.values())}
    written = etree.Element(grammar.name, nsmap=used)
    values, zone = {}, given.get(TIME_ZONE.name, UTC).strip()
    for attribute in grammar.accepted:
        if attribute.name in given:
            subject = f'{grammar.name} {attribute.name}="{given[attribute.name][:200]}"'
            with located(place, subject):
                text = _filled(given[attribute.name], attribute, variables)
                is_path = attribute.type is XPATH
                values[attribute.name] = (
                    XPath(parse_xpath(text, prefixes, zone), subject, place) if is_path else attribute.type.parse(text)
                )
                set_attribute(written, attribute.name, text)
        elif attribute.required:
            raise InputError(f"{grammar.name} needs the attribute {attribute.name}.", place)
    if grammar.has_text:
        with located(place):
            set_text(written, text := _text_of(element, place, variables))
        return Clause(grammar.name, values, (), place, text), written
    children = []
    for child_grammar, child in _match_children(element, grammar, file):
        clause, written_child = _read_clause(child, child_grammar, file, variables)
        children.append(clause)
        written.append(written_child)
    return Clause(grammar.name, values, tuple(children), place), written


def _text_of(element: XmlElement, place: Place | None, variables: Mapping[str, str] | None) -> str:
    if any(isinstance(child.tag, str) for child in element):
        raise InputError(
            f"{tag_of(element)} holds only text. Write < as &lt;, or wrap the text in <![CDATA[…]]>.", place
        )
    text = (element.text or "") + "".join(child.tail or "" for child in element)
    return with_values(text, variables) if variables else text


def set_text(element: XmlElement, text: str) -> None:
    set_attribute(etree.Element("probe"), "text", text)
    element.text = text


def set_attribute(element: XmlElement, name: str, text: str) -> None:
    try:
        element.set(name, text)
    except ValueError:
        raise InputError(f"{text!r} has a control character, which a statement cannot hold.") from None


def _filled(text: str, attribute: Attribute, variables: Mapping[str, str] | None) -> str:
    if variables is None or attribute.type is TEXT:
        return text
    return fill_xpath(text, variables) if attribute.type is XPATH else fill_text(text, variables)


def _match_children(element: XmlElement, grammar: Element, file: str | None) -> Iterator[tuple[Element, XmlElement]]:
    children = elements_in(element, file)
    known = [name for expected in grammar.children for name in (expected.name, *expected.aliases)]
    for child in children:
        if tag_of(child) not in known:
            raise InputError(
                f"{grammar.name} has no element {tag_of(child)}. It takes {listed(known) or 'none'}."
                + did_you_mean(tag_of(child), known),
                place_of(child, file),
            )
    for expected in grammar.children:
        matching = [child for child in children if tag_of(child) in (expected.name, *expected.aliases)]
        if not matching and not expected.optional:
            raise InputError(f"{grammar.name} needs {expected.name}. {expected.purpose}", place_of(element, file))
        if len(matching) > 1 and not expected.repeats:
            raise InputError(f"{grammar.name} takes only one {expected.name}.", place_of(matching[1], file))
        yield from ((expected, child) for child in matching)

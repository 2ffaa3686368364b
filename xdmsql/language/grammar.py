"""A statement's grammar. Validation, help and the XML Schema all come from it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from xdmsql.language.values import ITEM, NEW_NAME, TEXT, XPATH, ValueType, keyword


@dataclass(frozen=True)
class Attribute:
    name: str
    type: ValueType
    required: bool = False


TIME_ZONE = Attribute("time-zone", TEXT)


@dataclass(frozen=True)
class Element:
    """The grammar of one element of a statement."""

    name: str
    purpose: str
    attributes: tuple[Attribute, ...] = ()
    children: tuple[Element, ...] = ()
    optional: bool = False
    repeats: bool = False
    one_of: tuple[str, ...] = ()  # attributes of which exactly one must be given
    aliases: tuple[str, ...] = ()
    has_text: bool = False  # in Prolog, and no children

    @property
    def accepted(self) -> tuple[Attribute, ...]:
        """Its own attributes, and the time zone that any clause with XPath may name."""
        has_xpath = any(attribute.type is XPATH for attribute in self.attributes)
        return (*self.attributes, TIME_ZONE) if has_xpath else self.attributes


SOURCE = Element(
    "SOURCE",
    "The data: an item's root element, or a path over the XDM database.",
    (Attribute("item", ITEM), Attribute("select", XPATH)),
    one_of=("item", "select"),
)


def output(*types: str) -> Element:
    type_attribute = (Attribute("Type", keyword(*types)),) if types else ()
    return Element("OUTPUT", "The new item.", (*type_attribute, Attribute("Name", NEW_NAME, required=True)))


def outline(element: Element, depth: int = 0) -> Iterator[str]:
    """Write a grammar as help, in which ? marks what is optional, and + and * what repeats."""
    mark = {(False, False): "", (True, False): "?", (False, True): "+", (True, True): "*"}
    choice = " | ".join(f"{a.name}={a.type.name}" for a in element.attributes if a.name in element.one_of)
    others = [
        f"{a.name}={a.type.name}{'' if a.required else '?'}" for a in element.attributes if a.name not in element.one_of
    ]
    words = [element.name + mark[element.optional, element.repeats], *([f"({choice})"] if choice else []), *others]
    if element.has_text:
        words.append("(text)")
    yield "  " * depth + " ".join(words)
    yield "  " * depth + f"    {element.purpose}"
    for child in element.children:
        yield from outline(child, depth + 1)

"""An XML Schema for transitions, with which editors complete statements."""

import re
from collections.abc import Iterable

from lxml import etree
from lxml.builder import ElementMaker

from xdmsql.language.grammar import Attribute, Element
from xdmsql.language.statement import XmlElement
from xdmsql.language.values import TEXT

_NAMESPACE = "http://www.w3.org/2001/XMLSchema"
_xs = ElementMaker(namespace=_NAMESPACE, nsmap={"xs": _NAMESPACE})


def transition_schema(grammars: Iterable[Element]) -> str:
    statement = Element("XDM-STATEMENT", "One operator.", children=tuple(grammars))
    transition = Element(
        "XDM-TRANSITION", "Statements that happen whole or not at all.", (Attribute("Database", TEXT),), (statement,)
    )
    roots = (_element(root, root.name) for root in (transition, *statement.children))  # an operator may stand alone
    return etree.tostring(_xs.schema(*roots), encoding="unicode", pretty_print=True)


def _element(grammar: Element, name: str) -> XmlElement:
    # Children may come in any order, which XML Schema 1.0 can say only by giving up their counts.
    children = [_element(child, alias) for child in grammar.children for alias in (child.name, *child.aliases)]
    content = [_xs.choice(*children, minOccurs="0", maxOccurs="unbounded")] if children else []
    return _xs.element(
        _xs.annotation(_xs.documentation(grammar.purpose)),
        _xs.complexType(*content, *map(_attribute, grammar.accepted), mixed=str(grammar.has_text).lower()),
        name=name,
    )


def _text_type(*facets: XmlElement) -> XmlElement:
    return _xs.simpleType(_xs.restriction(*facets, base="xs:string"))


def _attribute(attribute: Attribute) -> XmlElement:
    choices = attribute.type.choices
    kind = _text_type(*(_xs.enumeration(value=choice) for choice in choices))
    if choices:  # editors offer the list, and the pattern takes any letter case
        spellings = "|".join(re.sub("[A-Z]", lambda m: f"[{m[0]}{m[0].lower()}]", choice) for choice in choices)
        kind = _xs.simpleType(_xs.union(kind, _text_type(_xs.pattern(value=spellings))))
    return _xs.attribute(
        _xs.annotation(_xs.documentation(attribute.type.name)),
        kind,
        name=attribute.name,
        use="required" if attribute.required else "optional",
    )

"""An XML Schema for transitions, with which editors complete statements."""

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
        _xs.complexType(*content, *map(_attribute, grammar.attributes), mixed=str(grammar.has_text).lower()),
        name=name,
    )


def _attribute(attribute: Attribute) -> XmlElement:
    choices = [_xs.enumeration(value=choice) for choice in attribute.type.choices]
    return _xs.attribute(
        _xs.annotation(_xs.documentation(attribute.type.name)),
        _xs.simpleType(_xs.restriction(*choices, base="xs:string")),
        name=attribute.name,
        use="required" if attribute.required else "optional",
    )

"""What every PMML 4.4 document has around its model."""

from collections.abc import Generator, Iterable, Sequence
from importlib.metadata import version

from lxml import etree

from xdmsql.language.statement import XmlElement
from xdmsql.schema.stand_ins import writable

NAMESPACE = "http://www.dmg.org/PMML-4_4"


def pmml_element(tag: str, /, *children: XmlElement, **attributes: object) -> XmlElement:
    """Make an element that takes its document's namespace. An attribute that is None is left out."""
    element = etree.Element(tag, {name: writable(str(one)) for name, one in attributes.items() if one is not None})
    element.extend(children)
    return element


def markup(element: XmlElement) -> str:
    return etree.tostring(element, encoding="unicode", pretty_print=True)


def pmml_document(description: str, fields: Sequence[XmlElement], models: Iterable[str]) -> Generator[str, None, None]:
    """Write a PMML document in pieces, from its DataField elements and the text of its models."""
    application = pmml_element("Application", name="xdmsql", version=version("xdmsql"))
    yield f'<?xml version="1.0" encoding="UTF-8"?>\n<PMML xmlns="{NAMESPACE}" version="4.4">\n'
    yield markup(pmml_element("Header", application, description=description))
    yield markup(pmml_element("DataDictionary", *fields, numberOfFields=len(fields)))
    yield from models
    yield "</PMML>\n"

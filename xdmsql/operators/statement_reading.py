"""Reading a statement by the grammar of the installed operator that it names."""

import io
from collections.abc import Mapping, Sequence
from dataclasses import replace

from lxml import etree

from xdmsql.errors import InputError, located
from xdmsql.language.statement import Statement, XmlElement, parsed_xml, place_of, read_statement, tag_of
from xdmsql.operators.protocol import operator_named
from xdmsql.readers.files import File
from xdmsql.readers.xml_stream import read_xml
from xdmsql.schema.state import ItemVersion


def statement_from(element: XmlElement, label: str | None, variables: Mapping[str, str] | None) -> Statement:
    with located(place_of(element, label)):
        statement = read_statement(element, operator_named(tag_of(element)).grammar, label, variables)
        if len(set(statement.outputs)) < len(statement.outputs):
            raise InputError(f"{statement.operator} gives two of its outputs the same name. Rename one.")
    return statement


def completed(statement: Statement, clauses: Sequence[XmlElement]) -> Statement:
    """Put each of the clauses into a statement, in place of those of its name."""
    root = parsed_xml(statement.xml)
    root[:] = [*(child for child in root if child.tag not in {clause.tag for clause in clauses}), *clauses]
    return statement_from(root, None, None)


def recorded_statement(item: ItemVersion) -> Statement:
    """Read the statement that derived an item, ready to run again."""
    assert item.derivation
    label = f"the derivation of {item.key}"
    with read_xml(File(label, stream=io.BytesIO(item.derivation.statement.encode()))) as tree:
        element = tree.complete(tree.root)
    for output in element.iterchildren(etree.Element):
        if tag_of(output) == "OUTPUT" and "name" not in map(str.lower, output.keys()):
            output.set("Name", item.name)  # as the XDM paper's listings leave it out
    statement = statement_from(element, label, None)
    if item.name not in statement.outputs:
        raise InputError(f"The derivation of '{item.name}' makes other items than that. Apply it yourself to run it.")
    return replace(statement, is_recorded=True)

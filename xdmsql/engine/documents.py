"""Reading the documents that users submit: transitions, bare statements, and the head of an <XDM> document."""

import io
import os
from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from xdmsql.errors import InputError, Place, did_you_mean, located
from xdmsql.language.statement import (
    Statement,
    attributes_of,
    elements_in,
    place_of,
    tag_of,
)
from xdmsql.language.values import checked_name
from xdmsql.operators.protocol import operator_names
from xdmsql.operators.statement_reading import statement_from
from xdmsql.readers.files import XML, File
from xdmsql.readers.xml_stream import GrowingTree, read_xml

Document = str | os.PathLike[str] | Statement | File | IO[bytes]


@dataclass(frozen=True)
class Address:
    """The XDM database that a document names, as in host.xdm/Shop. The host is kept for export, never contacted."""

    database: str | None = None
    host: str | None = None


def as_file(document: Document) -> File:
    if isinstance(document, File):
        return document
    if isinstance(document, Statement):
        return File("statement", stream=io.BytesIO(document.xml.encode()))
    if isinstance(document, str) and document.lstrip("\ufeff \t\r\n").startswith("<"):
        text = document.lstrip("\ufeff \t\r\n")
        # The text is already decoded, so an encoding that it declares no longer holds.
        body = text[text.find("?>") + 2 :] if text.startswith("<?xml ") else text
        return File("XML text", stream=io.BytesIO(body.encode(errors="surrogateescape")))
    if isinstance(document, str | os.PathLike):
        return File.at(Path(document).expanduser())
    if isinstance(document, io.TextIOBase):
        raise InputError("The file is open as text. Pass its path, or open it in binary mode.")
    if not hasattr(document, "seek"):
        raise InputError(f"{type(document).__name__} is not a path, XML text or a data frame.")
    return File(str(getattr(document, "name", "input")), stream=document)


def read_document(document: Document) -> AbstractContextManager[GrowingTree]:
    file = as_file(document)
    if file.path and (file.path.is_dir() or file.format not in (XML, None)):
        raise InputError("This is data, and not a transition. To store it, use load.", Place(file.label))
    return read_xml(file)


def address_of(tree: GrowingTree) -> Address:
    if tag_of(tree.root) not in ("XDM", "XDM-TRANSITION"):
        return Address()
    written = attributes_of(tree.root, ["Database"], tree.label).get("Database", "").strip().rstrip("/")
    host, _, name = written.rpartition("/")
    with located(place_of(tree.root, tree.label)):
        return Address(checked_name(name), host or None) if written else Address()


def statements_of(tree: GrowingTree, variables: Mapping[str, str] | None) -> list[Statement]:
    root, label = tree.root, tree.label
    if tag_of(root) == "XDM":
        raise InputError("An XDM document holds items, and no statement to run.", place_of(root, label))
    if tag_of(root) not in ("XDM-TRANSITION", "XDM-STATEMENT", *operator_names()):
        near = did_you_mean(tag_of(root), ["XDM-TRANSITION", *operator_names()])
        raise InputError(
            f"The root is {tag_of(root)}, and not XDM-TRANSITION, XDM or an operator."
            + (near or " To store the file as data, use load."),
            place_of(root, label),
        )
    root = tree.complete(root)
    tree.finish()
    if tag_of(root) in operator_names():
        return [statement_from(root, label, variables)]
    statements = []
    for holder in elements_in(root, label) if tag_of(root) == "XDM-TRANSITION" else [root]:
        if tag_of(holder) != "XDM-STATEMENT":
            raise InputError(
                f"XDM-TRANSITION holds only XDM-STATEMENT, and not {tag_of(holder)}. Put each operator in one.",
                place_of(holder, label),
            )
        attributes_of(holder, [], label)
        if len(operators := elements_in(holder, label)) != 1:
            raise InputError("XDM-STATEMENT holds exactly one operator.", place_of(holder, label))
        statements.append(statement_from(operators[0], label, variables))
    if not statements:
        raise InputError("XDM-TRANSITION needs an XDM-STATEMENT.", place_of(root, label))
    return statements

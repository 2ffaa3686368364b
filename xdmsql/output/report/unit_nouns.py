"""Finding the data's own word for what an item counts, in the statements that led to it."""

import re
from collections.abc import Iterable

from lxml import etree

from xdmsql.language.statement import XmlElement
from xdmsql.results.wording import Noun
from xdmsql.schema.nouns import row_noun
from xdmsql.schema.state import ItemVersion

_LAST_NAME = re.compile(r"(?:[\w.*-]*/)*@?([^\W\d][\w-]*)(?:\[.*\])?", re.DOTALL)
_KEY_ENDINGS = ("id", "no", "nr", "num", "number", "code", "key", "ref", "name")
_NO_NOUNS = ("", "tid", "trans", "txn", "group")


def unit_noun(lineage: Iterable[ItemVersion]) -> Noun:
    """Give the noun of the first item that has one: invoice for groups by InvoiceNo, customer for a key customers."""
    for item in lineage:
        if item.derivation and (noun := _noun_of(etree.fromstring(item.derivation.statement))):
            return noun
    return Noun()


def _noun_of(statement: XmlElement) -> Noun | None:
    if (grouping := statement.find(".//GROUPING")) is not None:
        word = _word(grouping.get("common-value") or grouping.get("select"))
        return Noun(word or "basket", statement.find(".//WEIGHT") is not None)
    if (key := statement.find("KEY")) is not None:
        word = _word(key.get("column")) or _word(key.get("relation")) or "individual"
        # At moments, one individual is counted several times.
        return Noun(word if statement.find("MOMENT") is None else f"{word} snapshot")
    if (unit := next(statement.iter("CLASSIFICATION-UNIT", "TREE-UNIT"), None)) is None:
        return None
    word = _word(unit.get("select")) or ("document" if unit.tag == "TREE-UNIT" else "record")
    if word == "row" and (name := statement.find("UNIT-NAME")) is not None:
        is_key = "".join(_parts(name.get("select"))[-1:]) in _KEY_ENDINGS
        word = (is_key and _word(name.get("select"))) or word
    return Noun(word)


def _word(path: str | None) -> str | None:
    """Turn the last name of a simple path into a noun in the singular."""
    parts = _parts(path)
    word = " ".join(parts[:-1] if parts and parts[-1] in _KEY_ENDINGS else parts)
    return None if word in _NO_NOUNS or len(word) < 3 else row_noun(word)


def _parts(path: str | None) -> list[str]:
    found = _LAST_NAME.fullmatch((path or "").strip())
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[_-]", " ", found[1]).lower().split() if found else []

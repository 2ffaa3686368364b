"""Users' names made fit for SQL and for XML."""

import re
from collections.abc import Callable, Container, Iterable
from itertools import count

_LONGEST_SQL_NAME = 56  # of PostgreSQL's 63 bytes, which leaves room for a number

# The letters that both XML and our XPath take in a name.
_NOT_IN_XML_NAMES = re.compile(
    r"[^\w.\-\u0300-\u036f\u0900-\u1fff]|[\u00aa-\u00bf\u2070-\u2bff\u3190-\u33ff\U000f0000-\U0010ffff]"
)


def sql_name(name: str) -> str:
    """Spell a name in lower case with _ for other characters, so that it needs no quotes."""
    folded = re.sub(r"\W", "_", name.lower())
    return ("_" + folded if folded[:1].isdigit() else folded).encode()[:_LONGEST_SQL_NAME].decode(errors="ignore")


def xml_name(name: str) -> str:
    cleaned = _NOT_IN_XML_NAMES.sub("_", name)
    return cleaned if re.match(r"[^\W\d]", cleaned) and cleaned != "xmlns" else "_" + cleaned


def unused(name: str, taken: Container[str]) -> str:
    return name if name not in taken else next(f"{name}_{n}" for n in count(2) if f"{name}_{n}" not in taken)


def column_names(headers: Iterable[str]) -> list[str]:
    """Name the columns of a file or frame, with a number for each header that is empty or repeated."""
    return distinct(header or f"column_{number}" for number, header in enumerate(headers, 1))


def distinct(names: Iterable[str], spell: Callable[[str], str] = str) -> list[str]:
    """Spell each name with `spell`, and add a number where that is taken. A name that can stay as it is, does."""
    spelled = [(name, spell(name)) for name in names]
    reserved = {name for name, spelling in spelled if name == spelling}
    taken = set(reserved)
    chosen = []
    for name, spelling in spelled:
        chosen.append(name if name in reserved else unused(spelling, taken))
        reserved.discard(name)
        taken.add(chosen[-1])
    return chosen


def view_name(item: str, table: str) -> str:
    """Give the name that the view of an item's table gets, unless that is taken."""
    return sql_name(f"{item}_{table}" if table else item)

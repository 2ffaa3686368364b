"""Classes that are one value in several spellings, such as 1 and 1.0, or True and true."""

import re
from collections import defaultdict
from collections.abc import Iterable
from decimal import Decimal

_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?")  # 007 is a name


def respellings(labels: Iterable[str], classes: Iterable[str]) -> dict[str, str]:
    """Map each label that is none of the classes to the class that has its value, if there is one."""
    known = set(classes)
    by_value = {_value(name): name for name in sorted(known, reverse=True)}
    return {label: by_value[_value(label)] for label in labels if label not in known and _value(label) in by_value}


def merged(classes: Iterable[str], *, numbers: bool) -> dict[str, str]:
    """Map each further spelling of a value to its shortest. Unless they are `numbers`, 1.1 and 1.10 are two names."""
    shortest: dict[str | Decimal, str] = {}
    ordered = sorted(classes, key=lambda name: (len(name), name))
    chosen = {name: shortest.setdefault(_value(name), name) for name in ordered if numbers or name.isalpha()}
    return {name: other for name, other in chosen.items() if name != other}


def alike_but_for_case(classes: Iterable[str]) -> list[list[str]]:
    groups = defaultdict(list)
    for name in classes:
        groups[name.casefold()].append(name)
    return [names for names in groups.values() if len(names) > 1]


def shown_order(classes: Iterable[str]) -> dict[str, int]:
    """Give each class its place in a listing: by value if all are numbers, and else by code point."""
    names = sorted(set(classes))
    if all(map(_NUMBER.fullmatch, names)):
        names.sort(key=Decimal)
    return {name: place for place, name in enumerate(names)}


def _value(label: str) -> str | Decimal:
    if _NUMBER.fullmatch(label):
        return Decimal(label)
    return label.lower() if label.lower() in ("true", "false") else label

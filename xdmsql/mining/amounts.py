"""Telling amounts and dates from values that name classes or units."""

import re
from collections.abc import Collection

_MOST_NUMBERED_CLASSES = 20
_DATE = re.compile(r"\d{4}-\d\d-\d\d($|[ T])")
# A price_index is an amount, so only a bare index or a row's is a key.
KEY_NAME = re.compile(r"(^|[\W_])(?i:id|uuid|guid|key|rowid)$|[a-z](Id|ID)$|^(?i:id[\W_]|(row[\W_]?)?index$)")


def are_amounts(name: str, numbers: Collection[str]) -> bool:
    """Tell from its name and its different values whether a column of numbers holds amounts, and not classes."""
    values = set(map(float, numbers))
    if any(value % 1 for value in values):
        return len(values) > 2
    return len(values) > _MOST_NUMBERED_CLASSES and not KEY_NAME.search(name)


def warning_on_dates(name: str, classes: Collection[str]) -> str | None:
    if len(classes) <= _MOST_NUMBERED_CLASSES or not all(map(_DATE.match, classes)):
        return None
    return (
        f"Warning: {name} holds dates, so each of its {len(classes):,} values is a class of its own, in no order. "
        "To predict a time, make the class a number, such as the days since a start, or a period, such as the year."
    )

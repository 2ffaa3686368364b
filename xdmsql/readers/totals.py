"""Telling a spreadsheet's last row of totals from a row of data that happens to be called Total."""

import re
from collections.abc import Iterable, Sequence
from decimal import Decimal

from xdmsql.readers.type_inference import COMMA, MINUS, POINT

_LABEL = re.compile(r"(?:grand )?totals?:?|sum(?:me)?:?|gesamt:?", re.IGNORECASE)
_DECORATION = re.compile("[\\s'\u2019$€£¥%]")
_NUMBER = re.compile(r"[-+]?[0-9]{1,30}(?:\.[0-9]{1,40})?")


def is_labelled_total(row: Sequence[str]) -> bool:
    return len(row) > 1 and _LABEL.fullmatch(next(filter(None, map(str.strip, row)), "")) is not None


def sums_up(last: Sequence[str], rows: Iterable[Sequence[str]]) -> bool:
    """Tell whether a number of the last row is the sum of two or more above it. `rows` include that row."""
    totals = {
        (column, sign): total
        for column, cell in enumerate(last)
        for sign in (POINT, COMMA)
        if (total := _number(cell, sign))
    }
    sums = {key: -total for key, total in totals.items()}
    counts = dict.fromkeys(totals, -1)
    for row in rows:
        for column, sign in totals:
            if value := _number(row[column], sign):
                sums[column, sign] += value
                counts[column, sign] += 1
    return any(counts[key] > 1 and sums[key] == total for key, total in totals.items())


def _number(cell: str, decimal_sign: str) -> Decimal | None:
    text = _DECORATION.sub("", cell).replace(MINUS, "-").replace(COMMA if decimal_sign == POINT else POINT, "")
    return Decimal(text) if _NUMBER.fullmatch(text := text.replace(COMMA, POINT)) else None

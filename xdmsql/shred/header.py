"""Telling a table's header from the titles above it."""

import re
from collections import Counter

from xdmsql.errors import InputError, Place, counted

Rows = list[list[str]]  # with trimmed cells

_NUMBER = re.compile(r"-?[0-9]+([.,][0-9]+)?")
_MOST_TITLE_ROWS = 10


def filled(row: list[str]) -> list[int]:
    """The columns that hold something, counted from 1."""
    return [number for number, cell in enumerate(row, 1) if cell]


def find_header(rows: Rows, label: str, notes: list[str]) -> int:
    """The first row that is about as full as the table, and that no empty row parts from it."""
    reaches = Counter(filled(row)[-1] for row in rows if any(row))
    if not reaches:
        raise InputError("The file holds only separators.", Place(label))
    reach = max(reaches, key=lambda width: (reaches[width], width))
    at = next((at for at in range(len(rows)) if not _is_title(rows, at, reach)), 0)
    # Details of an export, such as "Created, 3 May", can be as wide as a narrow table.
    gap = next((n for n in range(at + 1, min(at + _MOST_TITLE_ROWS, len(rows) - 1)) if not any(rows[n])), None)
    if gap and at and _starts_table(rows[gap + 1 :], reach) and not _starts_table(rows[at:gap], reach):
        at = gap + 1
    place = Place(label, at + 1)
    if all(_NUMBER.fullmatch(cell) for cell in rows[at] if cell):
        raise InputError(
            "The header is all numbers, so it may be data. "
            f"Pass --header-row 0 if the file has no header, or --header-row {at + 1} if this is it.",
            place,
        )
    if titles := sum(map(any, rows[:at])):
        notes.append(f"{place}: taken as the header, below {counted(titles, 'title row')}. If not, pass --header-row.")
    return at


def _is_title(rows: Rows, at: int, reach: int) -> bool:
    cells = filled(rows[at])
    if not cells or cells[-1] >= reach:
        return not cells
    set_apart = at + 2 < len(rows) and not any(rows[at + 1])
    return set_apart or 2 * len(cells) <= reach


def _starts_table(rows: Rows, reach: int) -> bool:
    """Whether a full row of words stands above a row that has a number."""
    has_number = [any(map(_NUMBER.fullmatch, row)) for row in rows[:2]]
    return has_number == [False, True] and len(filled(rows[0])) >= reach

"""Telling a table's header from the titles above it and the data below it."""

import re
from collections import Counter
from itertools import zip_longest

from xdmsql.errors import InputError, Place, counted, listed
from xdmsql.readers.type_inference import MISSING, READINGS

Rows = list[list[str]]  # with trimmed cells

_NUMBER = re.compile(r"[-+$€£]?[0-9][0-9.,: ]*[%€]?")  # also 007, long ids and times, which stay text
_YEAR = re.compile(r"(?:19|20)\d\d")
_WORD, _PERIOD, _VALUE = "word", "year or date", "value"
_MOST_TITLE_ROWS = 10
_EXAMINED_CELLS = 3000


def filled(row: list[str]) -> list[int]:
    """List the columns of a row that hold something, counted from 1."""
    return [number for number, cell in enumerate(row, 1) if cell]


def is_comment(row: list[str], width: int) -> bool:
    """Tell whether a row is a remark in a table of that width. One that fills the table's columns is data."""
    if not row or not row[0].startswith("#") or width == 1:
        return False
    reach = filled(row)[-1]
    return (reach != width and row[0].startswith("# ")) or (len(row) == 1 and not row[0][1:2].isalnum())


def find_header(rows: Rows, label: str, notes: list[str]) -> int:
    """Find the first row that is about as full as the table. Where that may be data, the user must say."""
    at = _below_titles(rows, label)
    header, place = rows[at], Place(label, at + 1)
    body = [row for row in rows[at + 1 :] if any(row) and row != header and not is_comment(row, len(header))]
    body = body[: max(8, _EXAMINED_CELLS // len(header))]
    proven = _stands_above_values(header, body)
    if not proven and (sign := _sign_of_data(header, body)):
        raise InputError(
            f"The row may be data and not a header: {sign}. "
            f"Pass --header-row 0 if the file has no header, or --header-row {at + 1} if this is it. "
            "If each row is a basket, pass --items-in cells.",
            place,
        )
    if len(body) > 3 and _is_second_header(body[0], body[1:]):
        second = rows.index(body[0], at + 1) + 1
        raise InputError(
            "The row has words where all later ones have numbers. Remove it if it holds units. "
            f"Pass --header-row {second} if it is the header, or --header-row {at + 1} if it is data.",
            Place(label, second),
        )
    # Most values of such a column recur, so one from a data row would too.
    proven = proven or any(2 * len(set(cells)) <= len(cells) for _, cells in _columns(header, body))
    titles = [row for row in rows[:at] if any(row)]
    if titles and not proven and any(rows[at - 1]) and not rows[at - 1][0].startswith(("#", "```")):
        raise InputError(
            "The row may be a title, or a header with fewer names than the rows have fields. "
            f"Pass --header-row {at + 1} if it is a title, or else --header-row {at} and perhaps --separator.",
            Place(label, at),
        )
    if titles:
        above = counted(len(titles), "title row")
        notes.append(f"{place}: taken as the header, below {above}. If not, pass --header-row.")
    elif body and not proven:
        notes.append(f"{place}: {listed(header, most=4)} taken as the header. If it is data, pass --header-row 0.")
    return at


def _below_titles(rows: Rows, label: str) -> int:
    reaches = Counter(filled(row)[-1] for row in rows if any(row))
    if not reaches:
        raise InputError("The file holds only separators.", Place(label))
    reach = max(reaches, key=lambda width: (reaches[width], width))
    at = next(at for at in range(len(rows)) if not _is_title(rows, at, reach))
    # Details of an export, such as "Created, 3 May", can be as wide as a narrow table.
    gap = next((n for n in range(at + 1, min(at + _MOST_TITLE_ROWS, len(rows) - 1)) if not any(rows[n])), None)
    if gap and _starts_table(rows[gap + 1 :], reach) and not _starts_table(rows[at:gap], reach):
        # With no title to start the details, they may be a table of words, so it takes more numbers to tell.
        return gap + 1 if at or sum(map(any, rows[gap + 2 :])) > 2 else at
    return at


def _is_title(rows: Rows, at: int, reach: int) -> bool:
    cells = filled(rows[at])
    if not cells or cells[-1] >= reach:
        return not cells
    set_apart = at + 2 < len(rows) and not any(rows[at + 1])
    return set_apart or 2 * len(cells) <= reach


def _starts_table(rows: Rows, reach: int) -> bool:
    """Tell whether a full row of words stands above numbers or dates."""
    words = [cell for cell in rows[0] if _kind(cell) == _WORD]
    return len(words) >= reach and _stands_above_values(rows[0], rows[1:_MOST_TITLE_ROWS])


def _kind(cell: str) -> str | None:
    if not cell or cell in MISSING:
        return None
    if _YEAR.fullmatch(cell):
        return _PERIOD
    if reading := next((reading for reading in READINGS if reading.fits([cell])), None):
        return _PERIOD if reading.check else _VALUE
    return _VALUE if _NUMBER.fullmatch(cell) else _WORD


def _columns(top: list[str], body: Rows) -> list[tuple[str, list[str]]]:
    """Pair each cell of a row with the values below it, where there are some."""
    columns = zip(top, zip_longest(*body, fillvalue=""), strict=False)
    return [(name, values) for name, cells in columns if (values := [c for c in cells if c and c not in MISSING])]


def _has_no_words(cells: list[str]) -> bool:
    return all(_kind(cell) != _WORD for cell in cells)


def _stands_above_values(top: list[str], body: Rows) -> bool:
    """Tell whether a word stands above numbers or dates, or several years or dates above numbers."""
    periods = 0
    for name, cells in _columns(top, body):
        if _kind(name) == _WORD and _has_no_words(cells):
            return True
        periods += _kind(name) == _PERIOD and 2 * sum(_kind(cell) == _VALUE for cell in cells) > len(cells)
    return periods > 1 and _VALUE not in map(_kind, top)


def _sign_of_data(header: list[str], body: Rows) -> str | None:
    if _has_no_words(header):
        return "it holds no word"
    for name, cells in _columns(header, body):
        if name in cells:
            return f"{name[:40]!r} stands again further down"
        if _kind(name) in (_PERIOD, _VALUE) and any(_kind(cell) != _WORD for cell in cells):
            return f"{name[:40]} is like the values below it"
    return None


def _is_second_header(row: list[str], body: Rows) -> bool:
    only_words = all(_kind(cell) in (None, _WORD) and not re.search(r"\d", cell) for cell in row)
    return only_words and _stands_above_values(row, body)

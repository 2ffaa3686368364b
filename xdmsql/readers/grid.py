"""Finding the table in rows of cells, as CSV files and spreadsheets have them: below titles, and above totals."""

import csv
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from itertools import islice
from typing import Protocol

from xdmsql.errors import InputError, LimitError, Place, counted
from xdmsql.readers.basket_layouts import are_bare_baskets, baskets_of_rows, padding_of
from xdmsql.readers.files import MAX_FIELD
from xdmsql.readers.header import Rows, filled, find_header, is_comment
from xdmsql.readers.sheet import CELLS, Batch, Sheet, SheetOptions
from xdmsql.readers.totals import is_labelled_total, sums_up
from xdmsql.schema.names import column_names

SAMPLE_ROWS = 200

_BATCH_CHARACTERS = 200_000


class RowReader(Protocol):
    """Rows of cells that know how far they have been read, as a csv.reader does."""

    @property
    def line_num(self) -> int: ...

    def __iter__(self) -> Iterator[list[str]]: ...


def sheet_of(
    label: str,
    sample: Rows,
    rows: RowReader,
    read_again: Callable[[], AbstractContextManager[RowReader]],
    options: SheetOptions,
    notes: list[str],
    *,
    likely_point: bool = True,
    sure_point: bool = False,
) -> Sheet:
    """Make a sheet of the rows, of which `sample` has the first ones. Lines of items become baskets."""
    in_cells = (options.items_in or "").upper() == CELLS
    may_be_bare = options.header_row is None and (in_cells or not options.items_in)
    if (may_be_bare and are_bare_baskets(sample, given=in_cells)) or (in_cells and options.header_row == 0):
        if not in_cells:
            notes.append(f"{label}: each row was read as a basket. For a table, pass --header-row.")
        return baskets_of_rows(label, _cells(rows, label), options, notes, padding_of(sample))
    at = find_header(sample, label, notes) if options.header_row is None else options.header_row - 1
    if at >= len(sample):
        raise InputError(f"--header-row {at + 1} is past the end of the file.", Place(label))
    header = _header(sample, at)
    names = column_names(header)
    if at >= 0 and (renamed := [new for old, new in zip(header, names, strict=True) if old != new]):
        notes.append(f"{label}: empty or repeated headers are named {', '.join(renamed)}.")

    def rows_again() -> Iterator[tuple[str, ...]]:
        with read_again() as again:
            for batch in _Body(again, header, label, []).batches(at + 1):
                yield from zip(*batch.columns, strict=True)

    batches = _without_totals(_Body(rows, header, label, notes).batches(at + 1), rows_again, label, notes)
    return Sheet(label, names, batches, options, notes, likely_point=likely_point, sure_point=sure_point)


def _cells(rows: RowReader, label: str) -> Iterator[list[str]]:
    try:
        for row in rows:
            if (cells := list(filter(None, map(str.strip, row)))) and not cells[0].startswith("# "):
                yield cells
    except csv.Error as error:
        raise _unreadable(error, Place(label, rows.line_num)) from None


def _without_totals(
    batches: Iterator[Batch], rows_again: Callable[[], Iterator[tuple[str, ...]]], label: str, notes: list[str]
) -> Iterator[Batch]:
    """Leave out a last row that is called Total and holds a sum. Only a file with such a label is read twice."""
    held: Batch | None = None
    for batch in batches:
        if held:
            yield held
        held = batch if is_labelled_total([cells[-1] for cells in batch.columns]) else None
        if not held:
            yield batch
    if not held:
        return
    last = len(held.columns[0]) - 1
    place = Place(label, held.line_of(last))
    if sums_up([cells[last] for cells in held.columns], rows_again()):
        notes.append(f"{place}: left out as a row of totals.")
        if last:
            yield Batch([cells[:last] for cells in held.columns], held.line_of)
    else:
        notes.append(
            f"Warning: {place} looks like a row of totals, but holds no column's sum, so it was loaded as data. "
            "If it is one, remove it and load again."
        )
        yield held


def _header(rows: Rows, at: int) -> list[str]:
    """Give the header's cells. Columns with no name count only where they hold something."""
    below = (row for row in rows[max(at, 0) :] if at >= 0 or not is_comment(row, len(rows[-1])))
    reach = max((number for row in below for number in filled(row)[-1:]), default=1)
    return (rows[at] or [""])[:reach] if at >= 0 else [""] * reach


class _Body:
    def __init__(self, rows: RowReader, header: list[str], label: str, notes: list[str]) -> None:
        self._rows = rows
        self._header = header
        self._label = label
        self._notes = notes
        self._oddities: dict[str, list[int]] = {}  # the first line of each, and how many rows have it

    def batches(self, skipped_rows: int) -> Iterator[Batch]:
        rows, header, width, wanted = self._rows, self._header, len(self._header), 8
        lines = [0]
        try:
            for _ in islice(rows, skipped_rows):
                lines[0] = rows.line_num
            while True:
                cells: list[str] = []
                start, lines = rows.line_num, lines[-1:]
                for row in islice(rows, wanted):
                    if len(row) == width and row[0].strip() and row != header:
                        cells += row
                    elif fitted := self._fitted(row):
                        cells += fitted
                    else:
                        continue
                    lines.append(rows.line_num)
                if rows.line_num == start:
                    break
                if cells:
                    cells = list(map(str.strip, cells))
                    yield Batch([cells[column::width] for column in range(width)], lines[1:].__getitem__)
                row_size = sum(map(len, cells[:width] + cells[-width:])) // 2 + 4 * width
                wanted = min(2 * wanted, _BATCH_CHARACTERS // row_size + 1)
        except csv.Error as error:
            raise _unreadable(error, Place(self._label, lines[-1] + 1)) from None
        for oddity, (first, total) in self._oddities.items():
            self._notes.append(f"{Place(self._label, first)}: {counted(total, 'row')} {oddity}.")

    def _fitted(self, row: list[str]) -> list[str]:
        """Cut or pad an odd row to the header's width, or give nothing if it holds no data."""
        cells, width = [cell.strip() for cell in row], len(self._header)
        if is_comment(cells, width):
            self._note("of comment left out")
            return []
        if any(cells[width:]):
            raise InputError(
                f"The row has {len(cells)} fields, and the header {width}. Quote values that hold the separator, "
                "or pass --separator or --header-row. If each line is a basket, pass --items-in cells.",
                Place(self._label, self._rows.line_num),
            )
        if not any(cells) or cells == ["```"]:
            return []
        if width > 1 and cells[:width] == self._header:
            self._note("equal to the header left out")
            return []
        if len(cells) < width:
            self._note("with fewer fields than the header; the rest are taken as missing")
        return (cells + [""] * width)[:width]

    def _note(self, oddity: str) -> None:
        self._oddities.setdefault(oddity, [self._rows.line_num, 0])[1] += 1


def _unreadable(error: csv.Error, place: Place) -> InputError | LimitError:
    if "field limit" in str(error):
        return LimitError(f"A field is longer than {MAX_FIELD:,} characters. Is a quote open?", place)
    return InputError(f'A quoted field does not end properly ({error}). Close it; a quote inside it is "".', place)

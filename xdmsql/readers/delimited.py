"""CSV and its relatives, as people save them."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import chain, dropwhile, groupby, islice

from xdmsql.errors import InputError, LimitError, Place, counted
from xdmsql.readers.files import MAX_FIELD, File, text_lines
from xdmsql.readers.header import Rows, filled, find_header
from xdmsql.readers.sheet import Batch, Sheet, SheetOptions
from xdmsql.readers.totals import is_labelled_total, sums_up
from xdmsql.schema.names import distinct

MAX_COLUMNS = 1500

_SEPARATORS = ("\t", ";", ",", "|")  # a tie goes to the one least likely to stand in a value
_SAMPLE_LINES = 200
_SAMPLE_CHARACTERS = 2**22
_BATCH_CHARACTERS = 200_000


@contextmanager
def read_delimited(file: File, options: SheetOptions, notes: list[str]) -> Iterator[Sheet]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_FIELD))
    with text_lines(file, options.encoding, notes) as lines:
        sample = _sample(lines, _SAMPLE_LINES + (options.header_row or 0))
        announced = re.fullmatch(r'"?sep=(.)"?', sample[0].rstrip("\r\n")) if sample else None
        if announced:
            sample[0] = "\n"
        if not "".join(sample).strip():
            raise InputError("The file is empty.", Place(file.label))
        separator = options.separator or (announced[1] if announced else _separator(sample))
        rows = _leniently(sample, separator)
        at = find_header(rows, file.label, notes) if options.header_row is None else options.header_row - 1
        if at >= len(rows):
            raise InputError(f"--header-row {at + 1} is past the end of the file.", Place(file.label))
        header = _header(rows, at)
        if len(header) > MAX_COLUMNS:
            raise LimitError(f"The file has {len(header):,} columns; the limit is {MAX_COLUMNS:,}.", Place(file.label))
        names = distinct(name or f"column_{number}" for number, name in enumerate(header, 1))
        if at >= 0 and (renamed := [new for old, new in zip(header, names, strict=True) if old != new]):
            notes.append(f"{file.label}: empty or repeated headers are named {', '.join(renamed)}.")
        body = _Body(chain(sample, lines), separator, header, file.label, notes)

        def rows_again() -> Iterator[tuple[str, ...]]:
            with text_lines(file, options.encoding, []) as again:
                for batch in _Body(again, separator, header, file.label, []).batches(max(at + 1, bool(announced))):
                    yield from zip(*batch.columns, strict=True)

        batches = _without_totals(body.batches(at + 1), rows_again, file.label, notes)
        yield Sheet(file.label, names, batches, options, notes, likely_point=separator != ";")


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


def _sample(lines: Iterator[str], count: int) -> list[str]:
    sample, size = [], 0
    for line in islice(lines, count):
        sample.append(line)
        if (size := size + len(line)) > _SAMPLE_CHARACTERS and len(sample) > 1:
            break
    return sample


def _leniently(sample: list[str], separator: str) -> Rows:
    """Parse a sample, which may end within a field. Real faults are found when the whole file is read."""
    rows: Rows = []
    with suppress(csv.Error):
        rows += (
            [cell.strip() for cell in row] for row in csv.reader(sample, delimiter=separator, skipinitialspace=True)
        )
    return rows


def _separator(sample: list[str]) -> str:
    def fitness(separator: str) -> tuple[int, int]:
        """Give the longest run of lines that a separator parts, and the most that it parts alike.

        A mark that stands in values is missing from the header, so its run is the shorter.
        """
        rows = [(len(row), 1 + "".join(row).count("\n")) for row in _leniently(sample, separator) if any(row)]
        runs = [sum(lines for _, lines in run) for parted, run in groupby(rows, lambda row: row[0] > 1) if parted]
        alike: Counter[int] = Counter()
        for width, lines in rows:
            alike[width] += lines * (width > 1)
        from_first = list(dropwhile(lambda row: row[0] == 1, rows))
        is_common = 2 * alike.total() > max(sum(lines for _, lines in from_first), min(len(rows) - 1, 2))
        return (max(runs), max(alike.values())) if is_common else (0, 0)

    scores = {separator: fitness(separator) for separator in _SEPARATORS if any(separator in line for line in sample)}
    best = max(scores, key=scores.__getitem__, default=",")
    return best if any(scores.get(best, ())) else ","


def _header(rows: Rows, at: int) -> list[str]:
    """Give the header's cells. Columns with no name count only where they hold something."""
    reach = max((number for row in rows[max(at, 0) :] for number in filled(row)[-1:]), default=1)
    return (rows[at] or [""])[:reach] if at >= 0 else [""] * reach


class _Body:
    def __init__(self, lines: Iterable[str], separator: str, header: list[str], label: str, notes: list[str]) -> None:
        self._rows = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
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
            raise self._unreadable(error, Place(self._label, lines[-1] + 1)) from None
        for oddity, (first, total) in self._oddities.items():
            self._notes.append(f"{Place(self._label, first)}: {counted(total, 'row')} {oddity}.")

    def _fitted(self, row: list[str]) -> list[str]:
        """Cut or pad an odd row to the header's width, or give nothing if it holds no data."""
        cells, width = [cell.strip() for cell in row], len(self._header)
        if any(cells[width:]):
            raise InputError(
                f"The row has {len(cells)} fields, and the header {width}. Quote values that hold the separator, "
                "or pass --separator or --header-row. If each line is a basket, end the file's name in .dat.",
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

    @staticmethod
    def _unreadable(error: csv.Error, place: Place) -> InputError | LimitError:
        if "field limit" in str(error):
            return LimitError(f"A field is longer than {MAX_FIELD:,} characters. Is a quote open?", place)
        return InputError(f'A quoted field does not end properly ({error}). Close it; a quote inside it is "".', place)

"""CSV and its relatives, as people save them."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import chain, islice

from xdmsql.errors import InputError, LimitError, Place, counted
from xdmsql.schema.names import distinct
from xdmsql.shred.files import MAX_FIELD, File, text_lines
from xdmsql.shred.sheet import Batch, Sheet, SheetOptions

MAX_COLUMNS = 1500

_SEPARATORS = ("\t", ";", ",", "|")  # a tie goes to the one least likely to stand in a value
_SAMPLE_LINES = 200
_BATCH_CHARACTERS = 200_000
_NUMBER = re.compile(r"-?[0-9]+([.,][0-9]+)?")

Rows = list[list[str]]


@contextmanager
def read_delimited(file: File, options: SheetOptions, notes: list[str]) -> Iterator[Sheet]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_FIELD))
    with text_lines(file, options.encoding, notes) as lines:
        sample = list(islice(lines, _SAMPLE_LINES + (options.header_row or 0)))
        announced = re.fullmatch(r'"?sep=(.)"?', sample[0].rstrip("\r\n")) if sample else None
        if announced:
            sample[0] = "\n"
        separator = options.separator or (announced[1] if announced else _separator(sample))
        reader = _Reader(chain(sample, lines), separator, file.label, notes)
        names = reader.read_header(options.header_row)
        yield Sheet(file.label, names, reader.batches(), options, notes, likely_point=separator != ";")


def _separator(sample: list[str]) -> str:
    def evenness(separator: str) -> tuple[int, int]:
        widths: list[int] = []
        with suppress(csv.Error):
            widths += (len(row) for row in csv.reader(sample, delimiter=separator) if "".join(row).strip())
        width, rows = max(Counter(widths).items(), key=lambda pair: (pair[0] > 1, pair[1]), default=(1, 0))
        # A separator that most rows lack stands in values.
        return (rows, width) if width > 1 and 2 * rows > len(widths) - widths.index(width) else (0, 0)

    best = max(_SEPARATORS, key=evenness)
    return best if any(evenness(best)) else ","


def _filled(row: list[str]) -> list[int]:
    return [number for number, cell in enumerate(row, 1) if cell.strip()]


class _Reader:
    def __init__(self, lines: Iterable[str], separator: str, label: str, notes: list[str]) -> None:
        self._rows = csv.reader(lines, delimiter=separator, skipinitialspace=separator != " ", strict=True)
        self._label = label
        self._notes = notes
        self._header: list[str] = []
        self._unread: Rows = []
        self._line = 1  # of the first row that is not yet passed on
        self._odd_rows: dict[str, list[int]] = {}

    def read_header(self, header_row: int | None) -> list[str]:
        sample = self._take(_SAMPLE_LINES + (header_row or 0))
        if not any(map(_filled, sample)):
            raise InputError("The file is empty.", Place(self._label))
        at = self._find_header(sample) if header_row is None else header_row - 1
        if at >= len(sample):
            raise InputError(f"--header-row {header_row} is past the end of the file.", Place(self._label))
        header = [cell.strip() for cell in sample[at]] if at >= 0 else []
        self._unread = sample[at + 1 :]
        self._line = _line_of(sample, 1, at + 1)
        # Columns with no name count only where they hold something.
        reach = max((number for row in [header, *self._unread] for number in _filled(row)[-1:]), default=1)
        width = min(reach, len(header)) if header else reach
        if width > MAX_COLUMNS:
            raise LimitError(f"The file has {width:,} columns, and the limit is {MAX_COLUMNS:,}.", Place(self._label))
        self._header = (header + [""] * width)[:width]
        names = distinct(name or f"column_{number}" for number, name in enumerate(self._header, 1))
        if renamed := [new for old, new in zip(header, names, strict=False) if old != new]:
            self._notes.append(f"{self._label}: empty or repeated headers are named {', '.join(renamed)}.")
        return names

    def _find_header(self, sample: Rows) -> int:
        """The first row that is about as full as the table, and has no empty row to part it from the table."""
        filled = [_filled(row) for row in sample]
        reaches = Counter(cells[-1] for cells in filled if cells)
        reach = max(reaches, key=lambda width: (reaches[width], width))

        def is_title(at: int) -> bool:
            cells = filled[at]
            if not cells:
                return True
            set_apart = at + 1 < len(filled) and not filled[at + 1] and any(filled[at + 1 :])
            too_short = len(sample[at]) < reach and len(cells) == 1
            return too_short or (len(cells) < reach and cells[-1] < reach and (set_apart or 2 * len(cells) <= reach))

        at = next((at for at in range(len(sample)) if not is_title(at)), 0)
        # Details of an export, such as "Created, 3 May", can be as wide as a narrow table.
        gap = next((n for n in range(at + 1, min(at + 10, len(sample) - 1)) if not filled[n]), None)
        if gap and any(filled[:at]) and self._starts_table(sample[gap + 1 :], reach):
            at = gap + 1
        place = Place(self._label, _line_of(sample, 1, at))
        if all(_NUMBER.fullmatch(cell.strip()) for cell in sample[at] if cell.strip()):
            raise InputError(
                "The header is all numbers, so it may be data. "
                f"Pass --header-row 0 if the file has no header, or --header-row {at + 1} if this is it.",
                place,
            )
        if titles := sum(map(bool, filled[:at])):
            self._notes.append(
                f"{place}: taken as the header, below {counted(titles, 'title row')}. If it is not, pass --header-row."
            )
        return at

    @staticmethod
    def _starts_table(rows: Rows, reach: int) -> bool:
        """Whether a full row of words stands above a row that has a number."""
        numbers = [any(_NUMBER.fullmatch(cell.strip()) for cell in row) for row in rows[:2]]
        return len(_filled(rows[0])) >= reach and numbers == [False, True]

    def batches(self) -> Iterator[Batch]:
        rows = self._unread or self._take(1)
        while rows:
            line_of = partial(_line_of, rows, self._line)
            columns = self._columns(rows) if set(map(len, rows)) == {len(self._header)} else None
            if columns is None or self._may_hold_other_rows(columns):
                kept = self._data_rows(rows)
                columns = self._columns([row for row, _ in kept])
                line_of = partial(lambda lines, row: lines[row], [line for _, line in kept])
            if columns:
                yield Batch(columns, line_of)
            self._line = self._rows.line_num + 1
            row_size = sum(len(cell) + 4 for row in (rows[0], rows[-1]) for cell in row) // 2 + 4
            rows = self._take(min(2 * len(rows), _BATCH_CHARACTERS // row_size + 1))
        for oddity, (first, total) in self._odd_rows.items():
            self._notes.append(f"{Place(self._label, first)}: {counted(total, 'row')} {oddity}.")

    @staticmethod
    def _columns(rows: Rows) -> list[list[str]]:
        return [list(map(str.strip, column)) for column in zip(*rows, strict=True)]

    def _may_hold_other_rows(self, columns: list[list[str]]) -> bool:
        return all("" in column for column in columns) or all(map(list.__contains__, columns, self._header))

    def _data_rows(self, rows: Rows) -> list[tuple[list[str], int]]:
        """The rows that hold data, each cut or padded to the header's width, with its line."""
        width, kept, line = len(self._header), [], self._line
        for row in rows:
            cells = [cell.strip() for cell in row]
            if any(cells[width:]):
                raise InputError(
                    f"The row has {len(cells)} fields, and the header {width}. Quote values that hold the separator, "
                    "or pass --separator or --header-row.",
                    Place(self._label, line),
                )
            if width > 1 and cells[:width] == self._header and any(cells):
                self._note_odd("that repeat the header left out", line)
            elif any(cells):
                if len(cells) < width:
                    self._note_odd("with fewer fields than the header; the rest are taken as missing", line)
                kept.append(((cells + [""] * width)[:width], line))
            line = _line_of([row], line, 1)
        return kept

    def _note_odd(self, oddity: str, line: int) -> None:
        self._odd_rows.setdefault(oddity, [line, 0])[1] += 1

    def _take(self, count: int) -> Rows:
        rows: Rows = []
        start = self._rows.line_num + 1
        try:
            rows += islice(self._rows, count)
        except csv.Error as error:
            place = Place(self._label, _line_of(rows, start, len(rows)))
            if "field limit" in str(error):
                raise LimitError(f"A field is longer than {MAX_FIELD:,} characters. Is a quote open?", place) from None
            raise InputError(
                f'A quoted field does not end properly ({error}). Close it, and write a quote inside it as "".', place
            ) from None
        return rows


def _line_of(rows: Rows, first_line: int, row: int) -> int:
    return first_line + sum(1 + "".join(cells).count("\n") for cells in rows[:row])

"""CSV and its relatives, as people save them."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import chain, dropwhile, groupby, islice

from xdmsql.errors import InputError, Place
from xdmsql.readers.basket_layouts import are_bare_baskets
from xdmsql.readers.files import MAX_FIELD, File
from xdmsql.readers.grid import SAMPLE_ROWS, RowReader, sheet_of
from xdmsql.readers.header import Rows
from xdmsql.readers.sheet import Sheet, SheetOptions
from xdmsql.readers.text_files import text_lines

MAX_COLUMNS = 1500

_SEPARATORS = ("\t", ";", ",", "|")  # a tie goes to the one least likely to stand in a value
_SAMPLE_CHARACTERS = 2**22


@contextmanager
def read_delimited(file: File, options: SheetOptions, notes: list[str]) -> Iterator[Sheet]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_FIELD))
    with text_lines(file, options.encoding, notes) as lines:
        sample = _sample(lines, SAMPLE_ROWS + (options.header_row or 0))
        announced = re.fullmatch(r'"?sep=(.)"?', sample[0].rstrip("\r\n")) if sample else None
        if announced:
            sample[0] = "\n"
        if not "".join(sample).strip():
            raise InputError("The file is empty.", Place(file.label))
        separator = options.separator or (announced[1] if announced else _separator(sample))

        def rows_of(lines: Iterable[str]) -> RowReader:
            return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)

        @contextmanager
        def read_again() -> Iterator[RowReader]:
            with text_lines(file, options.encoding, []) as again:
                yield rows_of(chain(sample[:1], islice(again, 1, None)))

        first_rows, rows = _leniently(sample, separator), rows_of(chain(sample, lines))
        yield sheet_of(file.label, first_rows, rows, read_again, options, notes, likely_point=separator != ";")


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
    if any(scores.get(best, ())):
        return best
    return next((separator for separator in scores if _parts_baskets(sample, separator)), ",")


def _parts_baskets(sample: list[str], separator: str) -> bool:
    return are_bare_baskets(_leniently(sample, separator), given=False)

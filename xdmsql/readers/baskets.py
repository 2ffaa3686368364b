"""FIMI files: one basket a line."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, islice

from xdmsql.errors import InputError, Place, counted
from xdmsql.readers.basket_layouts import baskets_of_rows
from xdmsql.readers.files import MAX_FIELD, File
from xdmsql.readers.sheet import Sheet, SheetOptions
from xdmsql.readers.text_files import text_lines

_SAMPLE_LINES = 2000
_NUMBERS = re.compile(r"[0-9\s,;]+")
_MARKS = "\t;,"
_QUOTED = re.compile(r'"[^"]*"')
_PARTING_MARK = re.compile(r"[\t;]|(?<![0-9]),|,(?![0-9])")  # unlike the comma in 1,5l
_COMMENT = re.compile(r"#(?:\s|$)")  # not #tag, which is an item
_REMARK_AMONG_NUMBERS = re.compile("[#%@]")


@contextmanager
def read_baskets(file: File, options: SheetOptions, notes: list[str]) -> Iterator[Sheet]:
    """Read a file of baskets as a sheet. `header_row` is the last of the lines above the baskets."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_FIELD))
    with text_lines(file, options.encoding, notes) as all_lines:
        lines = filter(None, map(str.strip, islice(all_lines, options.header_row or 0, None)))
        sample = list(islice(lines, _SAMPLE_LINES))
        unmarked = [line for line in sample if not _REMARK_AMONG_NUMBERS.match(line)]
        titles = next((n for n, line in enumerate(unmarked) if _NUMBERS.fullmatch(line)), len(unmarked))
        numbered = 2 * titles < len(unmarked) and all(map(_NUMBERS.fullmatch, unmarked[titles:]))
        if numbered and titles and options.header_row is None:
            raise InputError(
                f"{unmarked[0][:40]!r} stands above numbered items. If it is a title, start its line with #. "
                "If it is a basket, pass --header-row 0.",
                Place(file.label),
            )
        comment = _REMARK_AMONG_NUMBERS if numbered else _COMMENT
        data = [line for line in sample if not comment.match(line)]
        if not data:
            raise InputError("The file is empty.", Place(file.label))
        kept = _uncommented(chain(sample, lines), comment, file.label, notes)
        separator = options.separator or _separator(data)
        if separator == " " and not (options.separator or numbered):
            kept = _without_marks(kept, file.label)
        baskets = _baskets(kept, separator, numbered and not options.separator)
        yield baskets_of_rows(file.label, baskets, options, notes)


def _uncommented(lines: Iterable[str], comment: re.Pattern[str], label: str, notes: list[str]) -> Iterator[str]:
    comments = 0
    for line in lines:
        if comment.match(line):
            comments += 1
        else:
            yield line
    if comments:
        notes.append(f"{label}: {counted(comments, 'comment line')} left out.")


def _separator(lines: list[str]) -> str:
    """Choose one separator for the whole file, or a basket of only `whole milk` would have two items."""
    for mark in _MARKS:
        others = [line for line in lines if mark not in line]
        with_mark = len(lines) - len(others)
        if with_mark and with_mark >= sum(1 for line in others if re.search("[ ;,]", line)):
            return mark
    return next((mark for mark in _MARKS if _parts_known_items(mark, set(lines))), " ")


def _parts_known_items(mark: str, lines: set[str]) -> bool:
    """Tell whether most of what a rare mark parts is an item of another line too, as where most baskets hold one."""
    baskets = [{item.strip() for item in line.split(mark)} - {""} for line in lines]
    counts = Counter(chain.from_iterable(baskets))
    recurring = [counts[item] > 1 for basket in baskets if len(basket) > 1 for item in basket]
    return 2 * sum(recurring) >= len(recurring) > 0


def _without_marks(lines: Iterable[str], label: str) -> Iterator[str]:
    """Pass on the lines of a file that seems parted by spaces, and stop at one that puts that in doubt."""
    for line in lines:
        if ("," in line or ";" in line or "\t" in line) and (found := _PARTING_MARK.search(_QUOTED.sub("", line))):
            mark = "$'\\t'" if found[0] == "\t" else repr(found[0])
            raise InputError(
                f"The items of {line[:60]!r} may be parted by {found[0]!r}, and those of other lines by spaces. "
                f"Pass --separator {mark} or --separator ' '.",
                Place(label),
            )
        yield line


def _baskets(lines: Iterable[str], separator: str, numbered: bool) -> Iterator[list[str]]:
    for line in lines:
        if '"' in line:
            items = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
        elif numbered:
            items = line.replace(",", " ").replace(";", " ").split()
        else:
            items = line.split(None if separator == " " else separator)
        if basket := list(filter(None, map(str.strip, items))):
            yield basket

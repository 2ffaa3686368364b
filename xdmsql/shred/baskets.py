"""FIMI files: one basket a line."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, dropwhile, islice

from xdmsql.errors import InputError, Place, counted
from xdmsql.shred.files import File, text_lines
from xdmsql.shred.readings import INTEGER
from xdmsql.shred.sheet import Batch, Sheet, SheetOptions

_BATCH_ITEMS = 20_000
_SAMPLE_LINES = 200


@contextmanager
def read_baskets(file: File, options: SheetOptions, notes: list[str]) -> Iterator[Sheet]:
    with text_lines(file, options.encoding, notes) as lines:
        baskets = filter(None, (_items(line, options.separator) for line in lines))
        sample = list(islice(baskets, _SAMPLE_LINES))
        if not sample:
            raise InputError("The file is empty.", Place(file.label))
        numbered = list(dropwhile(lambda items: not "".join(items).isdigit(), sample))
        titles = len(sample) - len(numbered)
        if 0 < titles < len(numbered) and "".join(chain(*numbered)).isdigit():
            notes.append(f"{file.label}: {counted(titles, 'line')} of words above the numbered items left out.")
            sample = numbered
        yield Sheet(
            file.label, ["basket", "item"], _batches(chain(sample, baskets)), options, notes, readings=[INTEGER]
        )


def _items(line: str, separator: str | None) -> list[str]:
    """Items are parted by spaces, unless the line has a stronger separator. # starts a comment line."""
    if line.lstrip().startswith("#"):
        return []
    separator = separator or next((mark for mark in ",;" if mark in line), None)
    if separator is None and "\t" not in line:
        return line.split()
    return [item for item in map(str.strip, line.split(separator or "\t")) if item]


def _batches(baskets: Iterator[list[str]]) -> Iterator[Batch]:
    numbers: list[str] = []
    items: list[str] = []
    for number, basket in enumerate(baskets, 1):
        numbers += [str(number)] * len(basket)
        items += basket
        if len(items) >= _BATCH_ITEMS:
            yield Batch([numbers, items], lambda _: None)
            numbers, items = [], []
    if items:
        yield Batch([numbers, items], lambda _: None)

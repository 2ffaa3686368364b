"""Rows that are baskets: telling them from other tables by their first rows, and turning them into basket and item."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence, Set
from dataclasses import replace
from itertools import chain, compress, islice, pairwise

from xdmsql.errors import InputError, did_you_mean, listed
from xdmsql.readers.sheet import CELLS, HEADERS, Batch, Sheet, SheetOptions
from xdmsql.readers.type_inference import INTEGER, MISSING

SAMPLE_BASKETS = 200
COLUMNS = ("basket", "item")
TRUE_WORDS = frozenset(("true", "t", "yes", "y", "x", "✓", "✔"))
NO_ITEMS = frozenset(("NA", "N/A", "#N/A", "NaN", "nan", "None", "NULL", "\\N", "?", "-"))  # what rows are padded with

Rows = Sequence[Sequence[str]]  # with trimmed cells

_FALSE_WORDS = frozenset(("false", "f", "no", "n", "", *(mark.lower() for mark in MISSING)))
_NUMBER = re.compile(r"-?[0-9]+(?:[.,][0-9]+)?")
_FLAG = re.compile(r"[01](?:[.,]0+)?")
_NUMBERED = re.compile(r"(.*?)[0-9]+\W?")
_NAMES_A_BASKET = re.compile(
    r"(?i:(.*[\W_])?(id|no|nr|key|number)|invoice(no)?|order|basket|transaction|tid|receipt|customer|user|index)"
    r"|.*[a-z](Id|ID|No)|column_1|Unnamed: 0"
)
_BATCH_ITEMS = 20_000


def is_present(cell: str) -> bool:
    """Tell whether a cell is true or above zero."""
    return float(cell.replace(",", ".")) > 0 if _NUMBER.fullmatch(cell) else cell.lower() in TRUE_WORDS


def plain_layout(names: Sequence[str], rows: Rows) -> str | None:
    """Tell whether a table plainly has its items in its cells or in its headers."""
    columns = _by_name(names, rows)
    others = [name for name in names if not _names_rows(name, columns)]
    flags = [name for name in others if all(_FLAG.fullmatch(cell) or _is_truth(cell) for cell in columns[name])]
    has_items = any(is_present(cell) for name in flags for cell in columns[name])
    if has_items and len(flags) > 1 and 3 * len(flags) > 2 * len(others):
        return HEADERS
    chosen = item_columns(CELLS, names, rows)
    return CELLS if _are_lists(list(zip(*(columns[name] for name in chosen), strict=True))) else None


def item_columns(layout: str, names: Sequence[str], rows: Rows) -> list[str]:
    """Choose the columns that hold items, and not those that name or describe the basket."""
    columns = _by_name(names, rows)
    others = [name for name in names if not _names_rows(name, columns)]
    if layout == HEADERS:
        return [name for name in others if all(_NUMBER.fullmatch(cell) or _is_truth(cell) for cell in columns[name])]
    stems = {name: match[1] for name in others if (match := _NUMBERED.fullmatch(name))}
    for stem, count in Counter(stems.values()).most_common(1):
        if count > 1:  # as in Item 1, Item 2
            others = [name for name in stems if stems[name] == stem]
    worded = [name for name in others if not any(columns[name]) or any(map(_is_word, columns[name]))]
    return worded if any(any(columns[name]) for name in worded) else others


def are_bare_baskets(sample: Rows, *, given: bool) -> bool:
    """Tell whether a file's rows are baskets with no header above them. If that is `given`, only a header denies it."""
    rows = [row for row in sample if any(row) and not row[0].startswith("# ")]
    if not rows:
        return False
    first, later = set(filter(None, rows[0])), set(chain.from_iterable(rows[1:]))
    stems = Counter(match[1] for cell in first - later if (match := _NUMBERED.fullmatch(cell)))
    if max(stems.values(), default=0) > 1 and not (given and first & later):
        return False
    if given:
        return bool(first & later) or not (len(first) >= max(map(len, rows)) and _NAMES_A_BASKET.fullmatch(rows[0][0]))
    is_ragged = 2 * sum(len(row) > len(rows[0]) for row in rows) > len(rows)
    recurs = 3 * len(first & later) >= len(first)
    return _are_lists(rows) and (recurs or (is_ragged and len(first) > 1)) and any(map(_is_word, later))


def baskets_of_table(
    label: str, names: Sequence[str], batches: Iterable[Batch], options: SheetOptions, notes: list[str]
) -> Sheet:
    """Make baskets of a table's rows, in the layout that the options name."""
    layout = (options.items_in or "").upper()
    ignored = [options.ignore] if isinstance(options.ignore, str) else list(options.ignore)
    for name in ignored:
        if name.lower() not in map(str.lower, names):
            raise InputError(f"--ignore names {name}, and the columns are {listed(names)}.{did_you_mean(name, names)}")
    rows = chain.from_iterable(zip(*batch.columns, strict=True) for batch in batches)
    sample = list(islice(rows, SAMPLE_BASKETS))
    chosen = set(item_columns(layout, names, sample))
    taken = [name in chosen and name.lower() not in map(str.lower, ignored) for name in names]
    if not any(taken):
        raise no_item_columns(layout, label)
    if not all(taken):
        notes.append(f"{label}: no items are taken from {listed(compress(names, (not one for one in taken)))}.")
    headers, presence = list(compress(names, taken)), _Presence()
    kept = (compress(row, taken) for row in chain(sample, rows))
    if layout == CELLS:
        return baskets_of_rows(label, (list(filter(None, cells)) for cells in kept), options, notes, NO_ITEMS)
    baskets = (list(compress(headers, map(presence.__getitem__, cells))) for cells in kept)
    return _sheet(label, baskets, options, notes)


def no_item_columns(layout: str, label: str) -> InputError:
    wanted = "only numbers, or true and false" if layout == HEADERS else "items"
    return InputError(f"--items-in {layout.lower()} needs columns that hold {wanted}, and {label} has none.")


def padding_of(sample: Rows) -> frozenset[str]:
    """Give the marks that fill up rows. Where rows just end, or end in empty cells, NA is an item."""
    is_full = len({len(row) for row in sample if any(row)}) == 1 and all(all(row) for row in sample if any(row))
    return NO_ITEMS if is_full else frozenset()


def baskets_of_rows(
    label: str, baskets: Iterable[list[str]], options: SheetOptions, notes: list[str], padding: Set[str] = frozenset()
) -> Sheet:
    """Make a sheet of basket and item from lists of cells, without their padding and the user's missing marks."""
    padding = padding | options.marks
    cleaned = (one if padding.isdisjoint(one) else [item for item in one if item not in padding] for one in baskets)
    return _sheet(label, cleaned, options, notes)


def _sheet(label: str, baskets: Iterable[list[str]], options: SheetOptions, notes: list[str]) -> Sheet:
    plain = replace(options, missing=(), items_in=None)
    return Sheet(label, COLUMNS, _batches(baskets), plain, notes, readings=[INTEGER], counters=["basket"])


def _batches(baskets: Iterable[list[str]]) -> Iterator[Batch]:
    numbers: list[str] = []
    items: list[str] = []
    for number, basket in enumerate(baskets, 1):
        numbers += [str(number)] * (len(basket) or 1)
        items += basket or [""]  # an empty basket counts in the total
        if len(items) >= _BATCH_ITEMS:
            yield Batch([numbers, items])
            numbers, items = [], []
    if items:
        yield Batch([numbers, items])


class _Presence(dict[str, bool]):
    """Remembers `is_present` for the few spellings that a matrix has."""

    def __missing__(self, cell: str) -> bool:
        if len(self) > _BATCH_ITEMS:
            self.clear()
        return self.setdefault(cell, is_present(cell))


def _by_name(names: Sequence[str], rows: Rows) -> dict[str, Sequence[str]]:
    return dict(zip(names, zip(*rows, strict=True), strict=True)) if rows else dict.fromkeys(names, ())


def _is_truth(cell: str) -> bool:
    return cell.lower() in TRUE_WORDS or cell.lower() in _FALSE_WORDS


def _is_word(cell: str) -> bool:
    return cell not in NO_ITEMS and bool(re.search(r"[^\W\d]", cell)) and not re.match(r"\d{4}-\d\d-\d\d", cell)


def _names_rows(name: str, columns: dict[str, Sequence[str]]) -> bool:
    """Tell whether a column names the baskets: by its own name, or as a first column that only rises."""
    cells = columns[name]
    is_early = name in islice(columns, 3)  # further right, "Door key" is a product
    if _NAMES_A_BASKET.fullmatch(name) and (is_early or ("0" not in cells and "" not in cells)):
        return not all(_FLAG.fullmatch(cell) or _is_truth(cell) for cell in cells)
    if name != next(iter(columns)) or len(cells) < 5 or not all(map(_NUMBER.fullmatch, cells)):
        return False
    return all(a < b for a, b in pairwise(float(cell.replace(",", ".")) for cell in cells))


def _are_lists(rows: Rows) -> bool:
    """Tell whether rows are lists of varying length, filled from the left, whose values wander between columns."""
    lists = [[cell for cell in row if cell and cell not in NO_ITEMS] for row in rows]
    if len(set(map(len, lists))) < 2 or any(list(row[: len(one)]) != one for row, one in zip(rows, lists, strict=True)):
        return False
    if 5 * sum(len(set(one)) < len(one) for one in lists) > len(lists):  # answers on a scale repeat within a row
        return False
    counts = Counter(chain.from_iterable(lists))
    places = Counter(value for value, _ in {(value, place) for one in lists for place, value in enumerate(one)})
    recurring = [value for value in counts if counts[value] > 1]
    wandering = sum(counts[value] for value in recurring if places[value] > 1)
    return 2 * wandering > sum(counts[value] for value in recurring) and 5 * wandering > counts.total()

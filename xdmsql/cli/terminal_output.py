"""Rows as a table, CSV or JSON, and messages. Users' text stays text in each."""

import csv
import io
import json
import math
import re
import sys
from collections.abc import Collection, Iterable, Sequence
from datetime import date, time
from decimal import Decimal
from itertools import chain
from typing import IO, Any, cast

TABLE_ROWS = 20
FORMATS = ("table", "csv", "json")

_WIDEST_CELL = 80
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_FORMULA = re.compile(r"[=@\t\r]|[-+](?![0-9.]*([eE][-+]?[0-9]+)?$)")
_NEEDS_QUOTES = re.compile(r'^$|^null$|[{},"\\\s]', re.IGNORECASE)

Batches = Iterable[Sequence[Sequence[Any]]]


def harmless(text: str) -> str:
    """Replace the characters that would steer a terminal by escapes."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)


def say(message: str) -> None:
    """Print a message, which goes to standard error."""
    sys.stdout.flush()
    print(harmless(message), file=sys.stderr)


def write(text: str) -> None:
    sys.stdout.write(harmless(text) if sys.stdout.isatty() else text)


class _Terminal(io.TextIOBase):
    def write(self, text: str) -> int:
        write(text)
        return len(text)


def output() -> IO[str]:
    """Return standard output as a stream that is harmless to a terminal."""
    return cast(IO[str], _Terminal()) if sys.stdout.isatty() else sys.stdout


def print_rows(names: Sequence[str], batches: Batches, format: str, *, whole: Collection[str] = ()) -> None:
    """Print rows in a format. A table shortens long text, but not in the columns that are to stay `whole`."""
    if format == "table":
        _print_table(names, batches, whole)
    else:
        {"csv": _print_csv, "json": _print_json}[format](names, batches)


def print_records(
    names: Sequence[str], records: Iterable[dict[str, Any]], format: str, *, whole: Collection[str] = ()
) -> None:
    print_rows(names, [[[record[name] for name in names] for record in records]], format, whole=whole)


def _print_table(names: Sequence[str], batches: Batches, whole: Collection[str]) -> None:
    def cell(value: Any, column: str | None = None) -> str:
        text = f"{value:.4g}" if isinstance(value, float) and abs(value) < 1000 else _text(value)
        text = harmless(text).replace("\n", r"\n").replace("\t", r"\t")
        stays = len(text) <= _WIDEST_CELL or type(value) is list or column in whole
        return text if stays else text[: _WIDEST_CELL - 1] + "…"

    # Each batch sets its own widths, so that a long listing is never held whole.
    widths = [_width(cell(name)) for name in names]
    remaining = iter(batches)
    for number, rows in enumerate(chain([next(remaining, [])], remaining)):
        lines = [[*map(cell, row, names)] for row in rows]
        widths = [max([width, *(_width(line[at]) for line in lines)]) for at, width in enumerate(widths)]
        numeric = [any(type(row[at]) in (int, float, Decimal) for row in rows) for at in range(len(names))]
        for line in [[*map(cell, names)], ["-" * width for width in widths], *lines] if number == 0 else lines:
            gaps = (" " * (width - _width(text)) for width, text in zip(widths, line, strict=True))
            padded = (gap + text if right else text + gap for gap, text, right in zip(gaps, line, numeric, strict=True))
            print("  ".join(padded).rstrip())


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


class _Lines:
    """Some releases of Python quote a carriage return only if lines end with one, so that end is swapped here."""

    def __init__(self) -> None:
        self._write = write if sys.stdout.isatty() else sys.stdout.write

    def write(self, line: str) -> None:
        self._write(line[:-2] + "\n")


def _print_csv(names: Sequence[str], batches: Batches) -> None:
    def cell(value: Any) -> Any:
        if isinstance(value, str):
            # A spreadsheet would run it as a formula.
            return "'" + value if len(value) > 1 and _FORMULA.match(value) else value
        is_plain = value is None or type(value) is int or (type(value) is float and math.isfinite(value))
        return value if is_plain else _text(value)

    writer = csv.writer(_Lines())
    writer.writerow(map(cell, names))
    for rows in batches:
        writer.writerows([map(cell, row) for row in rows])


def _print_json(names: Sequence[str], batches: Batches) -> None:
    def plain(value: Any) -> Any:
        if type(value) is list:
            return [plain(member) for member in value]
        if isinstance(value, Decimal):
            # As text where a JSON number would lose digits.
            exact = value.is_finite() and Decimal(repr(float(value))) == value
            return int(value) if value.as_tuple().exponent == 0 else float(value) if exact else str(value)
        return _text(value) if isinstance(value, float) and not math.isfinite(value) else value

    encoder, separator = json.JSONEncoder(ensure_ascii=False, default=_text), "\n"
    write("[")
    for rows in batches:
        for row in rows:
            write(separator + encoder.encode(dict(zip(names, map(plain, row), strict=True))))
            separator = ",\n"
    write("\n]\n")


def _text(value: Any) -> str:
    """Write a value as PostgreSQL does."""
    match value:
        case str():
            return value
        case float() if not math.isfinite(value):
            return str(Decimal(value))
        case list() if type(value) is list:  # its subclass is a JSON array
            return "{" + ",".join(map(_member, value)) + "}"
        case None:
            return ""
        case bool() | dict() | list():
            return json.dumps(value, ensure_ascii=False)
        case date() | time():
            return value.isoformat()
        case bytes():
            return "\\x" + value.hex()
        case Decimal():
            return f"{value:f}"
    return str(value)


def _member(value: Any) -> str:
    text = _text(value)
    if value is None or type(value) is list or not _NEEDS_QUOTES.search(text):
        return "NULL" if value is None else text
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'

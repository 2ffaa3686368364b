"""Rows as an Excel workbook, written a row at a time. Text is stored as text, so none becomes a formula or a link."""

import json
import re
from collections.abc import Iterable, Sequence
from datetime import UTC, date, datetime
from decimal import Decimal
from itertools import chain
from tempfile import TemporaryDirectory
from typing import IO, Any

from xlsxwriter import Workbook

from xdmsql.errors import LimitError
from xdmsql.postgres.runner import Row
from xdmsql.schema.names import unused

MAX_SHEET_ROWS = 1_048_576
MAX_CELL = 32_767  # characters

_DIGITS = 15  # that Excel keeps of a number
_FIRST_YEAR = 1901


def write_workbook(stream: IO[bytes], tables: Iterable[tuple[str, Sequence[str], Iterable[Sequence[Row]]]]) -> None:
    """Write a sheet for each table, which is given by its name, its columns and batches of its rows."""
    with TemporaryDirectory() as scratch, Workbook(stream, {"constant_memory": True, "tmpdir": scratch}) as book:
        book.use_zip64()
        styles = {
            date: book.add_format({"num_format": "yyyy-mm-dd"}),
            datetime: book.add_format({"num_format": "yyyy-mm-dd hh:mm:ss"}),
        }
        titles = {"history"}  # which Excel reserves
        for name, columns, batches in tables:
            title = unused(re.sub(r"[\[\]:*?/\\']", "_", name.lower())[:27], titles)
            titles.add(title)
            sheet = book.add_worksheet(title)
            sheet.freeze_panes(1, 0)
            sheet.set_column(0, len(columns) - 1, 19)  # or a date and time would show as ####
            for number, row in enumerate(chain([columns], chain.from_iterable(batches))):
                if number == MAX_SHEET_ROWS:
                    raise LimitError(f"{name} has more rows than Excel's {MAX_SHEET_ROWS:,}. Export Parquet or CSV.")
                for column, value in enumerate(row):
                    if value is not None:
                        _write_cell(sheet, number, column, value, styles)


def _write_cell(sheet: Any, row: int, column: int, value: Any, styles: dict[type[date], Any]) -> None:
    if isinstance(value, bool):
        sheet.write_boolean(row, column, value)
    elif isinstance(value, int | float | Decimal) and _is_kept_as_number(value):
        sheet.write_number(row, column, float(value))
    elif isinstance(value, date) and value.year >= _FIRST_YEAR:
        if isinstance(value, datetime) and value.tzinfo:
            value = value.astimezone(UTC).replace(tzinfo=None)
        sheet.write_datetime(row, column, value, styles[type(value)])
    elif len(text := _text(value)) > MAX_CELL:
        raise LimitError(f"A value of row {row:,} is longer than Excel's {MAX_CELL:,} characters. Export Parquet.")
    else:
        sheet.write_string(row, column, text)


def _is_kept_as_number(value: int | float | Decimal) -> bool:
    """Tell whether Excel holds a number. A long whole one is a key, and would lose digits."""
    exact = Decimal(value)
    return exact.is_finite() and (isinstance(value, float) or abs(exact) < 10**_DIGITS)


def _text(value: object) -> str:
    if isinstance(value, list) and all(isinstance(member, str) and "," not in member for member in value):
        return ", ".join(value)
    return json.dumps(value, ensure_ascii=False, default=str) if isinstance(value, list | dict) else str(value)

"""Excel and OpenDocument workbooks. A sheet is held whole, and then read like a CSV file."""

import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from datetime import datetime, time, timedelta
from itertools import islice
from typing import Any

from xdmsql.errors import InputError, LimitError, Place, did_you_mean, listed
from xdmsql.readers.files import File
from xdmsql.readers.grid import SAMPLE_ROWS, sheet_of
from xdmsql.readers.sheet import Sheet, SheetOptions
from xdmsql.readers.text_files import with_composed_accents
from xdmsql.readers.type_inference import POINT

MAX_WORKBOOK = 4 * 2**30  # bytes, unpacked


def read_workbook(file: File, options: SheetOptions, notes: list[str]) -> Iterator[tuple[str, Sheet]]:
    """Give each visible sheet that holds something, or the one that the options name."""
    from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    with file.open() as stream, _faults_named(file):
        if zipfile.is_zipfile(stream) and sum(m.file_size for m in zipfile.ZipFile(stream).infolist()) > MAX_WORKBOOK:
            limit = f"The workbook unpacks to more than {MAX_WORKBOOK // 2**30} GB. Save its sheets as CSV."
            raise LimitError(limit, Place(file.label))
        stream.seek(0)
        book = CalamineWorkbook.from_filelike(stream)
    sheets = [one for one in book.sheets_metadata if one.typ == SheetTypeEnum.WorkSheet]
    names = [one.name for one in sheets]
    if options.sheet:
        if not (wanted := [name for name in names if name.lower() == options.sheet.lower()]):
            near = did_you_mean(options.sheet, names)
            raise InputError(f"There is no sheet {options.sheet}, only {listed(names)}.{near}", Place(file.label))
    else:
        wanted = [one.name for one in sheets if one.visible == SheetVisibleEnum.Visible]
        if hidden := [name for name in names if name not in wanted]:
            notes.append(f"{file.label}: left out the hidden {listed(hidden)}. To read one, pass --sheet.")
    is_empty = True
    for name in wanted:
        with _faults_named(file):
            cells = book.get_sheet_by_name(name, load_merged_cells=False)
        if cells.start is None:
            continue
        is_empty, label = False, f"{file.label}[{name}]" if len(names) > 1 else file.label
        try:
            sheet = _sheet(label, cells, options, notes)
        except InputError as error:
            error.message += " To read one sheet alone, pass --sheet." if len(wanted) > 1 else ""
            raise
        yield name, sheet
    if is_empty:
        raise InputError("The workbook is empty.", Place(file.label))


def _sheet(label: str, cells: Any, options: SheetOptions, notes: list[str]) -> Sheet:
    def rows() -> _Rows:
        return _Rows(cells, options.decimal or POINT)

    sample = [[cell.strip() for cell in row] for row in islice(rows(), SAMPLE_ROWS + (options.header_row or 0))]
    return sheet_of(label, sample, rows(), lambda: nullcontext(rows()), options, notes, sure_point=True)


@contextmanager
def _faults_named(file: File) -> Iterator[None]:
    from python_calamine import CalamineError, PasswordError

    try:
        yield
    except PasswordError:
        raise InputError("The workbook has a password. Save a copy without one.", Place(file.label)) from None
    except (CalamineError, zipfile.BadZipFile) as error:
        cause = f"The file cannot be read as a workbook ({error}). If it has a password, save a copy without one."
        raise InputError(cause, Place(file.label)) from None


class _Rows:
    """A sheet's rows as text, from its first row and its first filled column."""

    def __init__(self, cells: Any, decimal_sign: str) -> None:
        self.line_num = 0
        self._rows = self._as_text(cells, decimal_sign)

    def __iter__(self) -> Iterator[list[str]]:
        return self._rows

    def _as_text(self, cells: Any, sign: str) -> Iterator[list[str]]:
        for row in cells.iter_rows():
            self.line_num += 1
            # A spreadsheet shows 15 digits, and so hides the error of 0.1 + 0.2.
            yield [
                (cell if cell.isascii() else with_composed_accents(cell)).replace("\0", "")
                if type(cell) is str
                else f"{cell:.15g}".replace(POINT, sign)
                if type(cell) is float and abs(cell) < 1e15
                else _text(cell)
                for cell in row
            ]


def _text(value: object) -> str:
    match value:
        case bool():
            return str(value).lower()
        case float() if value < 1e20:
            return f"{value:.0f}"  # a long id
        case datetime() | time():
            return value.isoformat()
        case timedelta():
            minutes, seconds = divmod(round(value.total_seconds()), 60)
            return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    return str(value)

"""The format that the ending of an output file asks for."""

import os
from pathlib import Path
from typing import IO

from xdmsql.errors import InputError, Place, listed

Target = str | os.PathLike[str] | IO[str] | None

ROW_FORMATS = ("csv", "json")
BINARY_FORMATS = ("excel", "parquet")
EXPORT_FORMATS = ("xml", *ROW_FORMATS, *BINARY_FORMATS, "text", "sql", "sql-scores", "pmml", "prolog")
GZIP = ".gz"
EXPORT_ENDINGS = {
    ".xml": "xml",
    ".xdm": "xml",
    ".csv": "csv",
    ".json": "json",
    ".xlsx": "excel",
    ".parquet": "parquet",
    ".pmml": "pmml",
    ".sql": "sql",
    ".pl": "prolog",
    ".txt": "text",
}
_PAGE_ENDINGS = (".html", ".htm")
_SPREADSHEETS = (".xls", ".xlsm", ".ods", ".tsv")
_ARCHIVES = (".zip", ".bz2", ".xz", ".zst", ".7z", ".tar", ".tgz", GZIP)
_OTHER_FORMATS = (".feather", ".arrow", ".jsonl", ".ndjson", ".yaml", ".yml", ".pdf", ".docx", ".png")


def is_gzipped(path: str | os.PathLike[str]) -> bool:
    return Path(path).suffix.lower() == GZIP


def export_format(to: Target, named: str | None) -> str:
    """Choose by the file's ending, and refuse one that would promise another format than the file holds."""
    if not (ending := _ending(to)):
        return named or "xml"
    implied = EXPORT_ENDINGS.get(ending)
    if implied and named in (None, implied):
        return implied
    if named and (ending == ".txt" or (ending, named) in ((".xml", "pmml"), (".sql", "sql-scores"))):
        return named
    if implied:
        problem = f"The ending {ending} stands for {implied}, and --format says {named}. Change one of them."
    elif ending in _SPREADSHEETS:
        problem = f"Export writes no {ending} files. Name a .csv or .xlsx file, which spreadsheets open."
    elif ending in _ARCHIVES:
        problem = "Export compresses only with gzip, and once. End the name as in view.xml.gz."
    elif ending in _PAGE_ENDINGS:
        problem = "Export writes no pages. For one, use xdmsql report."
    elif ending in _OTHER_FORMATS:
        problem = f"Export writes no {ending} files. Its endings are {listed(EXPORT_ENDINGS, len(EXPORT_ENDINGS))}."
    elif named:
        return named
    else:
        problem = f"The ending {ending} names no format of export. Pass --format, or end the name in .xml."
    raise InputError(problem, Place(str(to)))


def check_page_ending(to: Target) -> None:
    """Refuse a file for the report whose ending is not that of a page."""
    if (ending := _ending(to)) and ending not in _PAGE_ENDINGS:
        remedy = "Print the page from a browser." if ending == ".pdf" else "For rows or a model, use xdmsql export."
        raise InputError(f"A report is an HTML page, so its file ends in .html, not {ending}. {remedy}", Place(str(to)))


def _ending(to: Target) -> str:
    """Give the ending before any .gz. A stream has none, and neither has a name that ends in a date or a number."""
    if not isinstance(to, str | os.PathLike):
        return ""
    ending = Path(Path(to).stem if is_gzipped(to) else to).suffix.lower()
    return ending if any(map(str.isalpha, ending)) else ""

"""Storing files and data frames."""

import fnmatch
import tempfile
from collections.abc import Generator, Iterable, Sequence
from contextlib import closing
from pathlib import Path, PurePosixPath
from typing import Any

from xdmsql.compile import storing
from xdmsql.engine.sources.declared_keys import with_keys
from xdmsql.errors import InputError, LimitError, RunError, counted, listed
from xdmsql.language.statement import tag_of
from xdmsql.language.values import checked_name
from xdmsql.postgres.runner import Runner
from xdmsql.readers.baskets import read_baskets
from xdmsql.readers.delimited import read_delimited
from xdmsql.readers.facts import Facts
from xdmsql.readers.files import BASKETS, PROLOG, XML, File, format_of, read_folder
from xdmsql.readers.frames import Frame
from xdmsql.readers.sheet import Sheet, SheetOptions, check_declared_columns
from xdmsql.readers.xml_nodes import Shredder
from xdmsql.readers.xml_stream import read_xml
from xdmsql.results.kind import store_nodes
from xdmsql.results.reading import recognized
from xdmsql.schema.layout import Column, Layout, Table, plain_row, plain_tables
from xdmsql.schema.names import distinct
from xdmsql.steps import Relation

_FAMILIES = {XML: XML, PROLOG: PROLOG}  # other formats can share an item

_PAST_A_LIMIT = "54000"


class Load:
    """One item to be made of files, folders or a data frame."""

    def __init__(
        self,
        sources: Sequence[Any],
        name: str | None,
        options: SheetOptions,
        keys: Sequence[str],
        foreign_keys: Sequence[str],
        exclude: Sequence[str],
    ) -> None:
        self.notes: list[str] = []
        self._given_name = name
        self._options = options
        self._keys = [[given] if isinstance(given, str) else given for given in (keys, foreign_keys)]
        files = [source for source in sources if isinstance(source, File)]
        if not sources or (len(files) < len(sources) and len(sources) > 1):
            raise InputError("Load one data frame, or one or more paths.")
        self._frame = None if files else sources[0]
        self._is_one_file = len(files) == 1 and not (files[0].path and files[0].path.is_dir())
        self._is_xml, self._files = _gather(files, self.notes) if files else (False, {})
        for pattern in [exclude] if isinstance(exclude, str) else exclude:
            self._leave_out(pattern)
        if not name and (len(files) != 1 or files[0].path is None):
            raise InputError("Give the new item a --name.")
        self.name = checked_name(name or (files[0].stem if self._is_one_file else Path(files[0].label).resolve().name))
        if (self._is_xml and any(self._keys)) or ((self._is_xml or not files) and options != SheetOptions()):
            raise InputError("Keys and the options for reading CSV do not apply to this source. Leave them out.")
        if options.stack and any(file.format in (BASKETS, PROLOG) for file in self._files.values()):
            raise InputError("--stack is for CSV files. Join files of baskets or facts with cat, and load that.")

    def _leave_out(self, pattern: str) -> None:
        parts = {name: [name, *map(str, PurePosixPath(name).parents), *name.split("/")] for name in self._files}
        matching = [name for name in self._files if fnmatch.filter(parts[name], pattern.rstrip("/"))]
        if len(matching) in (0, len(self._files)):
            raise InputError(f"--exclude {pattern} matches {'every' if matching else 'no'} file. Change the pattern.")
        for name in matching:
            del self._files[name]
        self.notes.append(f"Left out {counted(len(matching), 'file')} for {pattern}: {listed(matching)}.")

    def xdm_document(self) -> File | None:
        """Give the file if it is an <XDM> document. That names its own items, so with a name it is plain XML."""
        if not self._is_xml or not self._is_one_file or self._given_name:
            return None
        (file,) = self._files.values()
        with read_xml(file) as tree:
            return file if tag_of(tree.root) == "XDM" else None

    def _look_like_parts(self, tables: Sequence[Table]) -> bool:
        headers = {frozenset(column.name.lower() for column in table.columns) for table in tables}
        return len(headers) == 1 and not any(self._keys) and all(one.format != BASKETS for one in self._files.values())

    def store(self, runner: Runner) -> Layout:
        if self._is_xml:
            shredder = Shredder()
            if not self._is_one_file:
                return store_nodes(runner, shredder, shredder.folder(self._files))
            with read_xml(*self._files.values()) as tree:
                layout = store_nodes(runner, shredder, shredder.document(tree, tree.top_level()))
            return recognized(runner, self.name, layout, self.notes)
        is_prolog = any(file.format == PROLOG for file in self._files.values())
        several = self._frame is None and (is_prolog or not (self._is_one_file or self._options.stack))
        if is_prolog:
            tables = _store_facts(runner, list(self._files.values()), self._options, self.notes)
        elif self._options.stack:
            with closing(_sheets(self._files.values(), self._options, self.notes)) as sheets:
                first = next(sheets)
                first.stack(sheets)
                tables = [_store_sheet(runner, self.name, first)]
        elif self._frame is None:
            names = distinct(file.stem for file in self._files.values()) if several else [self.name]
            named = zip(names, self._files.values(), strict=True)
            tables = [_store_file(runner, name, file, self._options, self.notes) for name, file in named]
            if len(tables) > 1 and self._look_like_parts(tables):
                self.notes.append("Each file is a table of its own. To make one table of them, pass --stack.")
        else:
            tables = [_store_frame(runner, self.name, self._frame)]
        check_declared_columns(self._options, [column.name for table in tables for column in table.columns])
        return plain_tables(with_keys(runner, tables, self._keys[0], self._keys[1], self.notes), several=several)


def _gather(sources: Sequence[File], notes: list[str]) -> tuple[bool, dict[str, File]]:
    """Tell whether the files are XML, and give them by the names that they have within the item."""
    files: list[tuple[str, File]] = []
    formats = set()
    for source in sources:
        if source.path and source.path.is_dir():
            folder = read_folder(source.path)
            notes += folder.notes
            prefix = f"{source.path.resolve().name}/" if len(sources) > 1 else ""
            files += [(prefix + name, file) for name, file in folder.files.items()]
            formats.add(_FAMILIES.get(folder.format))
        else:
            files.append((Path(source.label).name, source))
            formats.add(_FAMILIES.get(format_of(source)))
    if len(formats) > 1:
        raise InputError(
            f"{listed(file.label for file in sources)} mix XML, Prolog and tables. Load them as separate items."
        )
    if len(dict(files)) < len(files):
        files = [(Path(file.label).as_posix(), file) for _, file in files]
    return formats == {XML}, dict(files)


def _copy_rows(runner: Runner, label: str, columns: Sequence[Column], lines: Iterable[str], *, null: str) -> Relation:
    try:
        return runner.load("rows", storing.numbered_columns(columns), lines, null=null)
    except RunError as error:
        if getattr(error.__cause__, "sqlstate", None) != _PAST_A_LIMIT:  # the message may be in any language
            raise
        raise LimitError(
            f"A row of {label}, with {len(columns):,} columns, does not fit PostgreSQL's page of 8 kB. "
            "Leave out columns, or split the table; 300 columns always fit."
        ) from None


def _store_frame(runner: Runner, name: str, data: Any) -> Table:
    frame = Frame(data)
    rows = _copy_rows(runner, name, frame.columns, frame.lines(), null=r"\N")
    runner.fetch(storing.analyze(rows))
    return Table(name, tuple(frame.columns), plain_row(frame.columns), rows)


def _store_facts(runner: Runner, files: Sequence[File], options: SheetOptions, notes: list[str]) -> list[Table]:
    with tempfile.TemporaryFile() as spool:
        facts = Facts(spool, options, notes)
        for file in files:
            facts.read(file)
        return [_store_sheet(runner, name, sheet) for name, sheet in facts.sheets(files[0].label)]


def _store_file(runner: Runner, name: str, file: File, options: SheetOptions, notes: list[str]) -> Table:
    read = read_baskets if file.format == BASKETS else read_delimited
    with read(file, options, notes) as sheet:
        return _store_sheet(runner, name, sheet)


def _sheets(files: Iterable[File], options: SheetOptions, notes: list[str]) -> Generator[Sheet, None, None]:
    """Read the files as sheets, with one open at a time."""
    for file in files:
        with read_delimited(file, options, notes) as sheet:
            yield sheet


def _store_sheet(runner: Runner, name: str, sheet: Sheet) -> Table:
    rows = _copy_rows(runner, sheet.label, sheet.held, sheet.lines(), null=sheet.null)
    typed = sheet.columns()
    for step in storing.convert(rows, [(column, reading) for column, reading in typed if reading]):
        runner.fetch(step)
    runner.fetch(storing.analyze(rows))
    columns = tuple(column for column, _ in typed)
    return Table(name, columns, plain_row(columns), rows)

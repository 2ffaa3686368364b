"""Storing files and data frames."""

import tempfile
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import chain
from typing import Any, Protocol

from xdmsql.compile import storing
from xdmsql.engine.sources.checksums import checksums
from xdmsql.engine.sources.declared_keys import with_keys
from xdmsql.engine.sources.input_files import InputFiles
from xdmsql.engine.sources.key_discovery import with_found_keys
from xdmsql.errors import InputError, LimitError, Place, RunError
from xdmsql.language.statement import tag_of
from xdmsql.language.values import checked_name
from xdmsql.postgres.runner import Runner
from xdmsql.readers.arff import read_arff
from xdmsql.readers.basket_layouts import COLUMNS, baskets_of_table
from xdmsql.readers.baskets import read_baskets
from xdmsql.readers.delimited import MAX_COLUMNS, read_delimited
from xdmsql.readers.facts import Facts
from xdmsql.readers.files import ARFF, BASKETS, DELIMITED, EXCEL, JSON, PARQUET, PROLOG, XML, File
from xdmsql.readers.frames import Frame
from xdmsql.readers.json_nodes import JsonShredder
from xdmsql.readers.json_records import NestedError, read_flat_json
from xdmsql.readers.sheet import Batch, Sheet, SheetOptions, check_declared_columns
from xdmsql.readers.workbooks import read_workbook
from xdmsql.readers.xml_nodes import Shredder
from xdmsql.readers.xml_sequence import documents_in
from xdmsql.readers.xml_stream import SeveralDocumentsError, read_xml
from xdmsql.results.kind import store_nodes
from xdmsql.results.reading import recognized
from xdmsql.schema.layout import Column, DocumentLayout, Layout, Table, plain_row, plain_tables
from xdmsql.schema.names import distinct
from xdmsql.schema.sources import Source
from xdmsql.steps import Relation

_READERS = {DELIMITED: read_delimited, BASKETS: read_baskets, ARFF: read_arff, JSON: read_flat_json}

_PAST_A_LIMIT = "54000"
_COLUMNS_THAT_FIT = 300
_AS_BASKETS = "If each row is a basket, pass --items-in headers or cells (items_in= in Python)."


class TypedRows(Protocol):
    """A data frame or a Parquet file, whose columns have their types already."""

    names: list[str]

    @property
    def columns(self) -> list[Column]: ...

    def lines(self) -> Iterator[str]: ...

    def text_batches(self) -> Iterator[Batch]: ...


class Load:
    """One item to be made of files, folders, archives or a data frame."""

    def __init__(
        self,
        sources: Sequence[Any],
        name: str | None,
        options: SheetOptions,
        keys: Sequence[str],
        foreign_keys: Sequence[str],
        exclude: Sequence[str],
        *,
        for_command: bool = False,
    ) -> None:
        """Find the files and the item's name.

        `for_command`, a frame is named by its content, and rows become baskets only if they may not fit a table.
        """
        self.notes: list[str] = []
        self._given_name, self._options, self._for_command = name, options, for_command
        self._keys, self._foreign_keys = (
            [given] if isinstance(given, str) else given for given in (keys, foreign_keys)
        )
        files = [source for source in sources if isinstance(source, File)]
        if not sources or (len(files) < len(sources) and len(sources) > 1):
            raise InputError("Load one data frame, or one or more paths.")
        self._frame = None if files else Frame(sources[0])
        self._inputs = InputFiles(files, [exclude] if isinstance(exclude, str) else exclude, self.notes)
        self.name = checked_name(name or self._own_name(files))
        self._check_options()

    def xdm_document(self) -> File | None:
        """Give the file if it is an <XDM> document. That names its own items, so with a name it is plain XML."""
        if not self._inputs.has(XML) or not self._inputs.is_one_file or self._given_name:
            return None
        (file,) = self._inputs.files.values()
        try:
            with read_xml(file) as tree:
                return file if tag_of(tree.root) == "XDM" else None
        except SeveralDocumentsError:
            return None

    def store(self, runner: Runner) -> Layout:
        if self._inputs.has(XML):
            return self._store_xml(runner)
        if self._inputs.has(PROLOG):
            return self._store_facts(runner)
        notes_so_far = len(self.notes)
        try:
            tables = self._store_tables(runner)
        except NestedError:
            del self.notes[notes_so_far:]
            return self._store_json_trees(runner)
        tables = self._with_declarations(runner, tables)
        if not self._foreign_keys:
            tables = with_found_keys(runner, tables, self.notes)
        return plain_tables(tables, several=not (self._frame or self._inputs.is_one_file or self._options.stack))

    def sources(self) -> tuple[Source, ...]:
        """Describe the files for the lineage. A data frame has none."""
        return checksums(self._inputs.given, self._inputs.files)

    @property
    def _has_keys(self) -> bool:
        return bool(self._keys or self._foreign_keys)

    def _with_declarations(self, runner: Runner, tables: list[Table]) -> list[Table]:
        check_declared_columns(self._options, [column.name for table in tables for column in table.columns])
        return with_keys(runner, tables, self._keys, self._foreign_keys, self.notes)

    def _store_facts(self, runner: Runner) -> Layout:
        files = list(self._inputs.files.values())
        with tempfile.TemporaryFile() as spool:
            facts = Facts(spool, self._options, self.notes)
            task = facts.read_all(files)
            tables = [_store_sheet(runner, name, sheet) for name, sheet in facts.sheets(files[0].label)]
        return replace(plain_tables(self._with_declarations(runner, tables), several=True), task=task)

    def _own_name(self, files: Sequence[File]) -> str:
        if self._frame and self._for_command:
            return self._frame.name_by_content()
        if len(files) > 1 and self._inputs.has(PROLOG) and files[0].path:
            stems = {file.stem for file in files}
            return stems.pop() if len(stems) == 1 else files[0].path.resolve().parent.name
        if len(files) != 1 or files[0].path is None:
            raise InputError("Give the new item a --name.")
        return files[0].path.resolve().name if files[0].path.is_dir() else files[0].stem

    def _check_options(self) -> None:
        options = self._options
        layout = SheetOptions(items_in=options.items_in, ignore=options.ignore)
        if self._inputs.has(XML):
            fit = (
                replace(options, missing=()) == (layout if self._for_command else SheetOptions()) and not self._has_keys
            )
        elif self._frame:
            fit = options == layout
        else:
            fit = set(self._inputs.formats.values()) != {PARQUET} or replace(options, missing=(), stack=False) == layout
        if not fit:
            raise InputError("Keys and the options for reading CSV do not apply to this source. Leave them out.")
        if options.stack and self._inputs.has(BASKETS, PROLOG):
            raise InputError(
                "--stack is for CSV and other tables. Join files of baskets or facts with cat, and load that."
            )
        if options.stack and self._inputs.has(PARQUET) and len(set(self._inputs.formats.values())) > 1:
            raise InputError("--stack joins Parquet files only with each other. Load the others apart.")
        if options.sheet and not self._inputs.has(EXCEL):
            raise InputError("--sheet is for workbooks. Leave it out.")
        if options.ignore and not (options.items_in or self._for_command):
            raise InputError("--ignore names columns that hold no items. Add --items-in.")

    def _store_xml(self, runner: Runner) -> Layout:
        shredder = Shredder(missing=self._options.marks)
        try:
            layout = self._store_trees(runner, shredder)
        except SeveralDocumentsError:
            shredder = Shredder(missing=self._options.marks)
            documents = chain.from_iterable(documents_in(name, file) for name, file in self._inputs.files.items())
            self.notes.append("A file holds several documents, which are loaded like a folder.")
            return store_nodes(runner, shredder, shredder.folder(documents))
        return recognized(runner, self.name, layout, self.notes) if self._inputs.is_one_file else layout

    def _store_json_trees(self, runner: Runner) -> Layout:
        options = self._options
        if set(self._inputs.formats.values()) != {JSON}:
            raise InputError("JSON with objects or arrays in its records is no table. Load it as an item of its own.")
        for_tables = self._has_keys or options.types or options.decimal or options.date_order
        if for_tables or (options.items_in and not self._for_command):
            raise InputError("The JSON is no flat table, so keys and the options for tables do not apply to it.")
        return self._store_trees(runner, JsonShredder(options.encoding, options.marks, self.notes))

    def _store_trees(self, runner: Runner, shredder: Shredder) -> DocumentLayout:
        files = self._inputs.files
        lines = shredder.file(*files.values()) if self._inputs.is_one_file else shredder.folder(files.items())
        return store_nodes(runner, shredder, lines)

    def _store_tables(self, runner: Runner) -> list[Table]:
        if self._frame:
            return [self._store(runner, self.name, self.name, self._frame)]
        with closing(self._parts()) as parts:
            if self._options.stack:
                _, label, first = next(parts)
                if isinstance(first, Sheet):
                    first.stack(part for *_, part in parts if isinstance(part, Sheet))
                return [self._store(runner, self.name, label, first)]
            tables = [self._store(runner, *part) for part in parts]
        names = (
            [self.name] if self._inputs.is_one_file and len(tables) == 1 else distinct(table.name for table in tables)
        )
        headers = {tuple(sorted(column.name.lower() for column in table.columns)) for table in tables}
        if len(tables) > 1 and len(headers) == 1 and not self._has_keys and not self._inputs.has(BASKETS):
            part = "sheet" if self._inputs.has(EXCEL) else "file"
            self.notes.append(f"Each {part} is a table of its own. To make one table of them, pass --stack.")
        return [replace(table, name=name) for name, table in zip(names, tables, strict=True)]

    def _parts(self) -> Generator[tuple[str, str, Sheet | TypedRows], None, None]:
        """Give the name, label and rows of each table, with one file open at a time."""
        options = self._options
        for key, file in self._inputs.files.items():
            if (kind := self._inputs.formats[key]) == PARQUET:
                from xdmsql.readers.parquet import ParquetTable  # slow to import

                files = list(self._inputs.files.values()) if options.stack else [file]
                yield file.stem, file.label, ParquetTable(files, options.marks)
            elif kind == EXCEL:
                for number, (name, sheet) in enumerate(read_workbook(file, options, self.notes)):
                    own = name if self._inputs.is_one_file else f"{file.stem}_{name}" if number else file.stem
                    yield own, sheet.label, sheet
            else:
                with _READERS[kind](file, options, self.notes) as sheet:
                    yield file.stem, file.label, sheet

    def _store(self, runner: Runner, name: str, label: str, rows: Sheet | TypedRows) -> Table:
        width = len(rows.names)
        is_wanted = self._options.items_in and (width > _COLUMNS_THAT_FIT or not self._for_command)
        if is_wanted and tuple(rows.names) != COLUMNS:
            batches = rows.batches() if isinstance(rows, Sheet) else rows.text_batches()
            rows = baskets_of_table(label, rows.names, batches, self._options, self.notes)
        elif width > MAX_COLUMNS:
            limit = f"The table has {width:,} columns; the limit is {MAX_COLUMNS:,}. {_AS_BASKETS}"
            raise LimitError(limit, Place(label))
        if isinstance(rows, Sheet):
            return _store_sheet(runner, name, rows)
        stored = _copy_rows(runner, label, rows.columns, rows.lines(), null=r"\N")
        runner.fetch(storing.analyze(stored))
        return Table(name, tuple(rows.columns), plain_row(rows.columns), stored)


def _copy_rows(runner: Runner, label: str, columns: Sequence[Column], lines: Iterable[str], *, null: str) -> Relation:
    try:
        return runner.load("rows", storing.numbered_columns(columns), lines, null=null)
    except RunError as error:
        if error.sqlstate != _PAST_A_LIMIT:
            raise
        raise LimitError(
            f"A row of {label}, with {len(columns):,} columns, does not fit PostgreSQL's page of 8 kB. "
            f"Leave out columns, or split the table; {_COLUMNS_THAT_FIT} columns always fit. {_AS_BASKETS}"
        ) from None


def _store_sheet(runner: Runner, name: str, sheet: Sheet) -> Table:
    rows = _copy_rows(runner, sheet.label, sheet.held, sheet.lines(), null=sheet.null)
    typed = sheet.columns()
    for step in storing.convert(rows, [(column, reading) for column, reading in typed if reading]):
        runner.fetch(step)
    runner.fetch(storing.analyze(rows))
    columns = tuple(column for column, _ in typed)
    return Table(name, columns, plain_row(columns), rows)

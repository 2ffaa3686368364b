"""Items and their derivations as text: exports, lineage and the report."""

import os
from collections.abc import Generator, Sequence
from functools import partial

from xdmsql.api.item import Item
from xdmsql.api.open_catalogue import OpenCatalogue
from xdmsql.errors import InputError, listed
from xdmsql.language.values import ItemName
from xdmsql.output.export import lineage
from xdmsql.output.export.atomic_file import opened_target, write_text
from xdmsql.output.export.file_endings import (
    BINARY_FORMATS,
    EXPORT_FORMATS,
    ROW_FORMATS,
    Target,
    check_page_ending,
    export_format,
)
from xdmsql.postgres.stalled_readers import spool
from xdmsql.schema.directory import Directory
from xdmsql.schema.layout import REFERENCE, TABLES, TabularLayout


class ExportApi(OpenCatalogue):
    def export(
        self,
        name: str | Item | None = None,
        *,
        only: str | Item | Sequence[str | Item] = (),
        abstract: bool = False,
        with_data: bool = False,
        format: str | None = None,
        to: Target = None,
    ) -> str | None:
        """Write an XDM view: of an item and all it derives from, of `only` some, or of the whole XDM database.

        The data that an item derives from comes as references, and so do attached tables, unless `with_data` is set.
        Any `format` but xml writes one item alone. By default the ending of `to` chooses it.
        Returns the text, unless `to` is a path or a stream to write it to.

        >>> db.export(rules, to="rules.xml")
        >>> db.export(model, format="sql")
        """
        from xdmsql.engine.sources import attaching
        from xdmsql.output.export.xdm_view import xdm_view
        from xdmsql.output.presentations import withheld_inputs

        if format is not None and (format := format.lower()) not in EXPORT_FORMATS:
            raise InputError(
                f"The formats of export are xml, {listed(EXPORT_FORMATS[1:], len(EXPORT_FORMATS))}, and not {format}."
            )
        directory, (chosen, *names) = self._place_of(name, *([only] if isinstance(only, str | Item) else only))
        if chosen and names:
            raise InputError("Export either an item with its inputs, or --only some items.")
        if (format := export_format(to, format)) != "xml":
            named = [chosen] if chosen else names
            if len(named) != 1 or abstract or (with_data and format not in (*ROW_FORMATS, *BINARY_FORMATS)):
                raise InputError(f"The format {format} takes one ITEM, and no --abstract or --with-data.")
            if format in BINARY_FORMATS:
                self._write_binary(directory, named[0], format, to)
                return None
            return write_text(self._alone(directory, named[0], format), to)
        state, items = directory.view(chosen, names)
        references = set(items if abstract else ())
        if chosen and not with_data:
            references.update(withheld_inputs(items, state.get(ItemName.parse(chosen))))
        wanted = (item for item in items if item.live and with_data and not abstract)
        live = {item: (item.name, item.layout) for item in wanted if isinstance(item.layout, TabularLayout)}
        main = self._catalogue.session.main

        def pieces() -> Generator[str, None, None]:
            # The moment is confirmed at its end, which must come before a file is replaced.
            with self._runner() as runner, attaching.one_moment(runner, main, list(live.values())):
                copied = {item: attaching.as_copied(main, layout, item.name) for item, (_, layout) in live.items()}
                yield from xdm_view(runner, state, items, references=references, copied=copied)

        return write_text(spool(pieces()) if live else pieces(), to)

    def withheld(self, name: str | Item) -> list[str]:
        """Name the stored items whose content `export(name)` leaves out unless it is given `with_data`.

        >>> db.withheld(rules)
        ['sales@1']
        """
        from xdmsql.output.presentations import withheld_inputs

        directory, (wanted,) = self._place_of(name)
        state, item = directory.locate(wanted)
        return [str(one.key) for one in withheld_inputs(state.with_ancestors([item]), item) if one.kind != REFERENCE]

    def lineage(self, name: str | Item | None = None, *, format: str = "text") -> str:
        """Say how an item, or every item, was derived: as text, mermaid or dot.

        >>> print(db.lineage(rules, format="mermaid"))
        """
        if (format := format.lower()) not in lineage.FORMATS:
            raise InputError(f"The formats of lineage are {listed(lineage.FORMATS)}, and not {format}.")
        directory, (wanted,) = self._place_of(name)
        return "\n".join(lineage.FORMATS[format](directory.view(wanted, [])[1]))

    def report(self, name: str | Item | None = None, *, with_data: bool = False, to: Target = None) -> str | None:
        """Write one offline HTML page: of an item and all it derives from, or of the whole XDM database.

        It shows rows about single people or records only `with_data`.
        Returns the text, unless `to` is a path or a stream to write it to.

        >>> db.report(rules, to="rules.html")
        """
        from xdmsql.output.report.page import page

        check_page_ending(to)
        directory, (wanted,) = self._place_of(name)
        state, item = directory.locate(wanted) if wanted else (directory.current(), None)
        return write_text(page(self._catalogue, state, item, with_data=with_data), to)

    def _alone(self, directory: Directory, name: str, format: str) -> Generator[str, None, None]:
        from xdmsql.output.export import model_formats

        state, stored = directory.locate(name)
        if format not in ROW_FORMATS:
            with self._runner() as runner:
                yield from model_formats.written(runner, stored, format)
            return
        item = Item(self._catalogue, state, stored)
        table = _only_table(item, format)
        yield from item.csv(table=table) if format == "csv" else item.json(table=table)

    def _write_binary(self, directory: Directory, name: str, format: str, to: Target) -> None:
        if not isinstance(to, str | os.PathLike):
            raise InputError(f"The format {format} is no text. Name a file with -o.")
        item = Item(self._catalogue, *directory.locate(name))
        with opened_target(to) as stream:
            if format == "excel":
                from xdmsql.output.export.excel_file import write_workbook

                tables = item.tables if item.kind == TABLES else [None, *item.tables]
                write_workbook(
                    stream, [(one or item.name, item.columns(one), item.batches(table=one)) for one in tables]
                )
            else:
                from xdmsql.output.export.parquet_file import write_parquet

                table = _only_table(item, format)
                write_parquet(stream, item._content(table), partial(item.batches, table=table))


def _only_table(item: Item, format: str) -> str | None:
    tables: Sequence[str | None] = item.tables if item.kind == TABLES else [None]
    if len(tables) > 1:
        raise InputError(
            f"'{item.name}' has the tables {listed(tables)}, and a {format.upper()} file holds one. "
            "Export it as XML or Excel, or write each with: xdmsql show ITEM --table TABLE --format "
            + (format if format in ROW_FORMATS else "csv")
        )
    return tables[0]

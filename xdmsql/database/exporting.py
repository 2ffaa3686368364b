"""Items and their derivations as text: exports, lineage and the report."""

import os
from collections.abc import Generator, Sequence
from typing import IO

from xdmsql.database.connected import Connected
from xdmsql.errors import InputError, listed
from xdmsql.export import lineage
from xdmsql.export.files import write_text


class Exporting(Connected):
    def export(
        self,
        name: str | None = None,
        *,
        only: Sequence[str] = (),
        abstract: bool = False,
        with_data: bool = False,
        format: str = "xml",
        to: str | os.PathLike[str] | IO[str] | None = None,
    ) -> str | None:
        """An XDM view: of an item and all it derives from, of `only` some, or of the whole XDM database.

        Any `format` but xml writes one model or rule set alone.
        Gives the text, unless `to` is a path or a stream to write it to.
        """
        from xdmsql.export import formats
        from xdmsql.export.xdm_view import xdm_view
        from xdmsql.sources import attaching

        if (format := format.lower()) != "xml":
            if format not in formats.FORMATS:
                raise InputError(f"The formats of export are xml, {listed(formats.FORMATS)}, and not {format}.")
            if not name or only or abstract or with_data:
                raise InputError(f"The format {format} takes one ITEM, and no --only, --abstract or --with-data.")
            with self._runner() as runner:
                return write_text(formats.written(runner, self._directory.locate(name)[1], format), to)
        names = [only] if isinstance(only, str) else list(only)
        if name and names:
            raise InputError("Export either an item with its inputs, or --only some items.")
        state, items = self._directory.view(name, names)
        live = [(item.name, item.layout) for item in items if item.live and with_data and not abstract]

        def pieces() -> Generator[str, None, None]:
            # The moment is confirmed at its end, which must come before a file is replaced.
            with self._runner() as runner, attaching.one_moment(runner, self._catalogue.session.main, live):
                yield from xdm_view(runner, state, items, abstract=abstract, with_data=with_data)

        return write_text(pieces(), to)

    def lineage(self, name: str | None = None, *, format: str = "text") -> str:
        if (format := format.lower()) not in lineage.FORMATS:
            raise InputError(f"The formats of lineage are {listed(lineage.FORMATS)}, and not {format}.")
        return "\n".join(lineage.FORMATS[format](self._directory.view(name, [])[1]))

    def report(self, name: str | None = None, *, to: str | os.PathLike[str] | IO[str] | None = None) -> str | None:
        """One offline HTML page: of an item and all it derives from, or of the whole XDM database.

        Gives the text, unless `to` is a path or a stream to write it to.
        """
        from xdmsql.report.page import page

        state, item = self._directory.locate(name) if name else (self._directory.current(), None)
        return write_text(page(self._catalogue, state, item), to)

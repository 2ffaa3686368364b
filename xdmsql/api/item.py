"""One version of an item, as Python users see it. What only some methods need, those import."""

import math
from collections.abc import Generator, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import replace
from itertools import chain, repeat
from typing import Any

from xdmsql.compile import contents, row_text
from xdmsql.errors import InputError, did_you_mean, listed, located
from xdmsql.postgres.queries import Answer
from xdmsql.postgres.runner import Row, Runner
from xdmsql.postgres.session import Session
from xdmsql.postgres.stalled_readers import Piece, spool
from xdmsql.schema.attachments import as_compared, check_attachment
from xdmsql.schema.catalogue import Catalogue
from xdmsql.schema.layout import (
    FLOAT,
    INTEGER_TYPES,
    TABLES,
    Attachment,
    DocumentLayout,
    Layout,
    ReferenceLayout,
    Table,
    TabularLayout,
    plain_tables,
)
from xdmsql.schema.state import ItemVersion, State
from xdmsql.steps import Sql, Step, StepRecord

_SAME_IN_BINARY = (*INTEGER_TYPES, FLOAT, "text", "boolean")
_FEW_ROWS = 2000
_NODES = object()  # the first answer where the rest are the texts of nodes


class Item:
    """One version of an item: data or a result. `len` counts its rows, and iterating gives them as dictionaries.

    `name`, `version`, `date`, `kind` and `database` say what it is, and `live` whether it reads attached tables.
    `view` is its SQL view, and `views` has those of all its tables; only the newest version has any.
    `derivation` has the statement that made it and that statement's inputs.
    `is_new` says whether the call that gave it also made it, and `notes` has that call's messages and warnings.
    `dropped` lists the older versions that a refresh removed.

    The examples go on from that of `Database`.
    """

    def __init__(
        self, catalogue: Catalogue, state: State, stored: ItemVersion, is_new: bool = False, notes: Sequence[str] = ()
    ) -> None:
        self.database = stored.database
        self.name = stored.name
        self.version = stored.version
        self.kind = stored.kind
        self.date = stored.date
        self.derivation = stored.derivation
        self.live = stored.live
        self.is_new = is_new
        self.notes = list(notes)
        self.dropped: list[str] = []
        newest = state.is_newest(stored)
        self.views = {table: f"{state.schema}.{view}" for table, view in stored.views.items()} if newest else {}
        self.view = self.views.get("")
        self._catalogue = catalogue
        self._state = state
        self._stored = stored

    def __repr__(self) -> str:
        return f"<Item {self._stored.key} of {self.database}: {self.kind}>"

    def _repr_html_(self) -> str | None:
        """Show it in a notebook. Once the connection is closed, the notebook shows the plain `repr`."""
        from xdmsql.output.report.page import fragment

        return None if self._catalogue.session.main.closed else fragment(self._catalogue, self._state, self._stored)

    def __bool__(self) -> bool:
        return True

    def __len__(self) -> int:
        return self.count()

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return self._dictionaries(None, None, None)

    @property
    def stored_rows(self) -> int | None:
        """The number of rows in all its tables, or of nodes in its XML. It is None where nothing is stored."""
        return self.count() if self._is_spread() else self._stored.rows

    @property
    def steps(self) -> list[StepRecord]:
        """The SQL steps that derived it, each with its time and rows."""
        return self._catalogue.steps(self.derivation) if self.derivation else []

    @property
    def is_model(self) -> bool:
        """Whether `classify` and `evaluate` can apply it."""
        from xdmsql.operators.models import ModelKind
        from xdmsql.results.kind import kind_named

        return isinstance(kind_named(self.kind), ModelKind)

    @property
    def tables(self) -> list[str]:
        """The names that the argument `table` may have."""
        return [name for name in contents.contents(self._stored.layout) if name]

    def columns(self, table: str | None = None) -> list[str]:
        """List the columns of the item, or of one of its tables.

        >>> sales.columns()
        ['invoice', 'customer', 'day', 'product', 'price']
        """
        return list(self._content(table).columns)

    def count(self, table: str | None = None) -> int:
        """Count the rows of the item, as `len` does, or of one of its tables.

        >>> sales.count()
        14
        """
        is_stored = not self.live and self.kind != TABLES and isinstance(self._stored.layout, TabularLayout)
        if is_stored and not table and not self._is_spread():
            return self._stored.rows or 0
        return int(self._runner().fetch(contents.counting(self._content(table)))[0][0])

    def rows(
        self, *, limit: int | None = None, sort: str | None = None, table: str | None = None
    ) -> list[dict[str, Any]]:
        """Return the rows as dictionaries. `sort` is a column, and puts numbers highest first unless it ends in :asc.

        >>> rules.rows(sort="lift", limit=3)
        """
        return list(self._dictionaries(limit, sort, table))

    def batches(
        self, *, limit: int | None = None, sort: str | None = None, table: str | None = None
    ) -> Iterator[list[Row]]:
        """Read the rows as tuples, a few thousand at a time.

        >>> sum(len(batch) for batch in sales.batches())
        14
        """
        content = self._content(table)
        listing = contents.listing(content, sort, limit)
        # An item's rows count those of its own table, or of all its plain tables.
        is_counted = isinstance(self._stored.layout, TabularLayout) and not self._is_spread()
        stored = self._stored.rows if is_counted and (not table or self.kind == TABLES) else None
        are_few = any(most is not None and most <= _FEW_ROWS for most in (limit, stored))  # not worth a connection
        # `fetch` reads its rows after the step's transaction, when the session has its own time zone again.
        if are_few and not any(kind.startswith("timestamptz") for _, kind in content.columns.values()):
            return filter(None, [self._runner().fetch(listing)])
        return self._spooled_if_live(self._rows_on_own_connection(content, listing))

    def csv(self, *, limit: int | None = None, sort: str | None = None, table: str | None = None) -> Iterator[str]:
        """Write the rows under a header, in pieces. A text that a spreadsheet would run as a formula starts with '.

        >>> print("".join(rules.csv(sort="lift")))
        """
        return self._spooled_if_live(
            self._text_on_own_connection(row_text.csv_cells(self._content(table), sort, limit), csv=True)
        )

    def json(self, *, limit: int | None = None, sort: str | None = None, table: str | None = None) -> Iterator[str]:
        """Write an array with an object for each row, in pieces.

        >>> print("".join(rules.json(limit=2)))
        """
        objects = row_text.json_objects(self._content(table), sort, limit)
        with closing(self._spooled_if_live(self._text_on_own_connection(objects))) as pieces:
            yield "[" + next(pieces, "").removeprefix(",")
            yield from pieces
        yield "\n]\n"

    def to_pandas(self, table: str | None = None) -> Any:
        """Read the rows into a pandas frame.

        >>> rules.to_pandas().nlargest(3, "lift")
        """
        from xdmsql.output.export.data_frames import pandas_frame

        return pandas_frame(self._by_column(table))

    def to_polars(self, table: str | None = None) -> Any:
        """Read the rows into a Polars frame.

        >>> rules.to_polars().top_k(3, by="lift")
        """
        from xdmsql.output.export.data_frames import polars_frame

        return polars_frame(self._by_column(table))

    def xml(self, *, limit: int | None = None, sort: str | None = None, table: str | None = None) -> Iterator[str]:
        """Write the content alone as XML, in pieces.

        >>> print("".join(rules.xml(limit=1)))
        """
        return self._spooled_if_live(self._xml(limit, sort, table))

    def text(self) -> str:
        """Write a model in plain words.

        >>> print(model.text())
        """
        from xdmsql.output.export.model_formats import written

        return "".join(written(self._runner(), self._stored, "text"))

    def xpath(self, expression: str, namespaces: dict[str, str] | None = None) -> str | float | bool | list[str]:
        """Evaluate XPath from the root element. Nodes come back as their texts.

        >>> sales.xpath("count(ROW)")
        14.0
        """
        answer = self.iter_xpath(expression, namespaces)
        return answer if isinstance(answer, str | float | bool) else list(answer)

    def iter_xpath(
        self, expression: str, namespaces: dict[str, str] | None = None
    ) -> str | float | bool | Iterator[str]:
        """Evaluate like `xpath`, without holding the texts of all nodes at once.

        >>> set(sales.iter_xpath("ROW/@product"))
        """
        answers = self._spooled_if_live(self._answers(expression, namespaces))
        first = next(answers)
        if first is _NODES:
            return answers
        answers.close()
        return math.nan if first is None else first

    def why(self, id: int) -> list[dict[str, Any]]:
        """List the groups or individuals behind one rule, pattern or leaf, or the path to one prediction.

        >>> rules.why(1)
        """
        with self.stream_why(id) as (names, batches):
            return [dict(zip(names, row, strict=True)) for batch in batches for row in batch]

    def stream_why(self, id: int) -> AbstractContextManager[Answer]:
        """Answer like `why`, and give the column names, and the rows in batches.

        >>> with rules.stream_why(1) as (names, batches):
        ...     groups = sum(map(len, batches))
        """
        from xdmsql.engine.why import behind

        return behind(self._catalogue, self.database, self._stored.key, id)

    def describe(self) -> list[dict[str, Any]]:
        """List each path that has values, with their number, their type and the commonest ones.

        >>> [(one["path"], one["type"]) for one in sales.describe()]
        """
        from xdmsql.output.export.path_profiles import describe_document, describe_document_columns, describe_tables

        layout = self._checked_layout()
        if isinstance(layout, DocumentLayout):
            return list(describe_document(self._runner(), layout))
        assert isinstance(layout, TabularLayout)
        compared = as_compared(self._catalogue.session.main, layout, self.name)
        described = list(describe_tables(self._runner(), compared, self._is_rereadable))
        for table in (table for table in layout.tables if table.documents):
            with self._with_documents(self._catalogue.session, plain_tables([table])) as (runner, document):
                described += describe_document_columns(runner, layout, table, document)
        return described

    @contextmanager
    def _with_documents(
        self, session: Session, layout: TabularLayout, ordering: Sql | None = None
    ) -> Iterator[tuple[Runner, DocumentLayout]]:
        """Give tables as nodes, with the XML and JSON in their columns, and a runner to read those by."""
        from xdmsql.engine.binding.node_tables import as_document

        with Runner(session, self._catalogue.work_schema) as runner:
            yield runner, as_document(runner, session.main, self.name, layout, ordering)

    def _is_stored_in(self, catalogue: Catalogue) -> bool:
        """Tell whether a catalogue has this very version, and not just one of the same name and number."""
        own, key = self._catalogue, self._stored.key
        if (own.session.dsn, own.schema) != (catalogue.session.dsn, catalogue.schema):
            return False
        found = catalogue.state(self.database, key).find(key)
        return found is not None and found.id == self._stored.id

    def _answers(self, expression: str, namespaces: dict[str, str] | None) -> Generator[Any, None, None]:
        from xdmsql.engine.binding.context import BoundContext
        from xdmsql.engine.binding.references import bind
        from xdmsql.language.statement import Clause
        from xdmsql.language.xpath import XPath
        from xdmsql.language.xpath_parser import parse_xpath
        from xdmsql.operators.time_zones import session_zone

        subject = f'"{expression[:200]}"'
        with located(None, subject):
            path = XPath(parse_xpath(expression, namespaces, session_zone(self._catalogue.session.main)), subject)
        source, query = Clause("SOURCE", {"item": self._stored.key}, (), None), Clause("", {"select": path}, (), None)
        state = self._catalogue.state(self.database)
        with self._catalogue.session.aside() as session, Runner(session, self._catalogue.work_schema) as runner:
            bound = bind(Clause("", {}, (source, query), None), state, runner)
            source, query = bound.root.children
            context = BoundContext(bound, runner, session.main)
            with context.select(source, lambda selection: selection.answer(query["select"])) as (step, is_list):
                if is_list:
                    yield _NODES
                    with closing(runner.stream(step)) as batches:
                        yield from (text for batch in batches for (text,) in batch)
                else:
                    ((value,),) = runner.fetch(step)
            self.notes += [note for note in context.remarks.notes if note not in self.notes]
            if not is_list:
                yield value

    def _xml(self, limit: int | None, sort: str | None, table: str | None) -> Generator[str, None, None]:
        from xdmsql.output.export.xdm_view import content_xml, nodes_xml

        layout, listing = self._checked_layout(table), None
        if limit is not None or sort or table:
            if not isinstance(layout, TabularLayout) or (layout.kind == TABLES and not table):
                raise InputError("Only the XML of one table or result can be cut or sorted. Use select, or --table.")
            listing = contents.ordering(self._content(table), sort, limit)
            chosen = next(one for one in layout.tables if table in (None, one.name))
            if layout.is_nested:
                layout = plain_tables([chosen]) if layout.is_plain else replace(layout, tables=(chosen,))
        with self._catalogue.session.aside() as session:
            if isinstance(layout, TabularLayout) and layout.has_documents:
                with self._with_documents(session, layout, listing) as (runner, document):
                    yield from nodes_xml(runner, document, outer_levels=2 if layout.is_nested else 1)
            else:
                yield from content_xml(self._runner(session), layout, listing)

    def _dictionaries(self, limit: int | None, sort: str | None, table: str | None) -> Iterator[dict[str, Any]]:
        names = self.columns(table)
        batches = self.batches(limit=limit, sort=sort, table=table)
        return map(dict, map(zip, repeat(names), chain.from_iterable(batches)))

    def _by_column(self, table: str | None) -> dict[str, tuple[str, Any]]:
        from xdmsql.output.export import data_frames

        content = self._content(table)
        sent = row_text.for_frames(content)
        if row_text.fits_arrays(sent):
            runner, rows = self._runner(), self._stored.rows or 0
            parts = runner.parts_for(rows)
            steps = [row_text.column_arrays(sent, part, parts).with_work(rows / parts) for part in range(parts)]
            if stretches := list(chain.from_iterable(runner.fetch_all(steps, binary=True))):
                return data_frames.from_arrays(content, stretches)
        return data_frames.by_column(content, self._rows_on_own_connection(sent, contents.listing(sent, None, None)))

    def _rows_on_own_connection(self, content: contents.Content, listing: Step) -> Generator[list[Row], None, None]:
        binary = all(kind.removesuffix("[]") in _SAME_IN_BINARY for _, kind in content.columns.values())
        with self._catalogue.session.aside() as session:
            yield from self._runner(session).stream(listing, binary=binary)

    def _text_on_own_connection(self, step: Step, *, csv: bool = False) -> Generator[str, None, None]:
        with self._catalogue.session.aside() as session:
            yield from self._runner(session).stream_text(step, csv=csv)

    def _spooled_if_live(self, pieces: Generator[Piece, None, None]) -> Generator[Piece, None, None]:
        return spool(pieces) if self.live else pieces

    def _is_rereadable(self, table: Table) -> bool:
        """Tell whether several scans in one statement are cheap, and see the same rows."""
        if not isinstance(table.source, Attachment):
            return True
        access = check_attachment(self._catalogue.session.main, table, self.name)
        return access.rereadable and not access.on_citus

    def _is_spread(self) -> bool:
        layout = self._stored.layout
        return isinstance(layout, TabularLayout) and bool(layout.tables[0].row.spread_column())

    def _runner(self, session: Session | None = None) -> Runner:
        return Runner(session or self._catalogue.session, self._catalogue.work_schema, shows_attached=self.live)

    def _content(self, table: str | None) -> contents.Content:
        by_table = contents.contents(self._checked_layout(table or ""))
        if (table or "") not in by_table:
            names = [name for name in by_table if name]
            near = did_you_mean(table or "", names)
            raise InputError(f"'{self.name}' has no table {table}. It has {listed(names) or 'only its own'}.{near}")
        return by_table[table or ""]

    def _checked_layout(self, only_table: str | None = None) -> Layout:
        layout = self._stored.layout
        if isinstance(layout, ReferenceLayout):
            raise InputError(f"'{self.name}' is only a reference, without content. Load or attach it again.")
        for table in layout.tables if isinstance(layout, TabularLayout) else ():
            if isinstance(table.source, Attachment) and (layout.kind != TABLES or only_table in (None, table.name)):
                check_attachment(self._catalogue.session.main, table, self.name)
        return layout

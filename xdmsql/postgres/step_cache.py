"""The step cache: a runner that answers a step with what an earlier run made of the same SQL.

It holds the steps that are marked as kept, and that read only stored items and other kept tables. Those never change,
so an entry cannot go stale. It goes when its item is dropped, or as the least recently used of too many.
"""

import json
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import partial
from hashlib import sha256
from typing import Any, TypeVar

from xdmsql.postgres.connection import server_errors
from xdmsql.postgres.runner import Chore, Observer, Row
from xdmsql.postgres.session import Session
from xdmsql.postgres.shared_snapshot import MomentRunner
from xdmsql.postgres.snapshot import Access
from xdmsql.postgres.step_cache_register import Content, Entry, release
from xdmsql.postgres.workspace import tables_named_in
from xdmsql.steps import Relation, Sql, Step, sql

T = TypeVar("T")

_ANSWER_CHARACTERS = 16_000_000  # that one run keeps


@dataclass(frozen=True)
class _Request:
    step: Step
    entry: Entry | None  # without tables of its own; None where it cannot be kept


class KeepingRunner(MomentRunner):
    """The runner with the step cache. What it makes is kept only if the whole transition succeeds."""

    def __init__(
        self,
        session: Session,
        work_schema: str,
        observer: Observer | None,
        make_work_schema: Callable[[], None],
        megabytes: int,
    ) -> None:
        super().__init__(session, work_schema, observer, make_work_schema)
        self._most_bytes = megabytes * 2**20
        self._item_prefix: str | None = None  # of published tables, while steps may be kept
        self._room = _ANSWER_CHARACTERS
        self._new: dict[str, tuple[Entry, Content]] = {}  # by key, as is `_used`
        self._used: dict[str, tuple[Entry, Content]] = {}
        self._needs: dict[str, Sequence[str]] = {}  # by kept table

    def __exit__(self, *failure: object) -> None:
        try:
            if not any(failure) and "_workspace" in self.__dict__:
                is_over = sum(entry.bytes for entry in self._workspace.register.entries) > self._most_bytes
                if self._new or self._used or is_over:
                    used = [entry for entry, _ in self._used.values()]
                    self._workspace.keep([*self._new.values()], used, self._most_bytes)
        finally:
            super().__exit__(*failure)

    @contextmanager
    def keeping(self, item_schema: str | None) -> Iterator[None]:
        """Within the block, keep the steps that read only kept tables and those of a schema, which never change."""
        outside, self._item_prefix = self._item_prefix, item_schema and f'"{item_schema}".'
        try:
            yield
        finally:
            self._item_prefix = outside

    @contextmanager
    def reading(self, access: Sequence[Access]) -> Iterator[None]:
        with self.keeping(None), super().reading(access):
            yield

    def run(self, step: Step) -> Relation:
        self._is_heavy(step.work)  # later tables are shared alike, whether or not this one is made again
        request = self._request(step, "table")
        if table := self._earlier_table(request):
            return table
        with self._making([request]):
            return self._kept_table(request, super().run(step))

    def run_all(self, steps: Sequence[Step], *, meanwhile: Chore | None = None) -> list[Relation]:
        requests, run_all = [self._request(step, "table") for step in steps], super().run_all
        with self._making(requests):
            return _completed(requests, self._earlier_table, partial(run_all, meanwhile=meanwhile), self._kept_table)

    def fetch(self, step: Step) -> list[Row]:
        request = self._request(step, "answer")
        rows = self._earlier_answer(request)
        return self._kept_answer(request, super().fetch(step)) if rows is None else rows

    def fetch_all(self, steps: Sequence[Step], *, binary: bool = False) -> list[list[Row]]:
        requests = [self._request(step, "answer") for step in steps]
        return _completed(requests, self._earlier_answer, partial(super().fetch_all, binary=binary), self._kept_answer)

    def fetch_and_run(self, rows_step: Step, table_steps: Sequence[Step]) -> tuple[list[Row], list[Relation]]:
        for_rows, for_tables = self._request(rows_step, "answer"), [self._request(one, "table") for one in table_steps]
        if (earlier := self._earlier_answer(for_rows)) is not None:
            return earlier, self.run_all(table_steps)
        rows, together = list[Row](), super().fetch_and_run

        def perform(missing: list[Step]) -> list[Relation]:
            rows[:], tables = together(rows_step, missing)
            return tables

        with self._making(for_tables):
            tables = _completed(for_tables, self._earlier_table, perform, self._kept_table)
        return self._kept_answer(for_rows, rows), tables

    def drop(self, *tables: Relation) -> None:
        super().drop(*(table for table in tables if not table.kept))

    @contextmanager
    def _making(self, requests: Sequence[_Request]) -> Iterator[None]:
        """Within the block, make no temporary table if one of these requests can be kept."""
        outside, self._makes_kept_tables = self._makes_kept_tables, any(request.entry for request in requests)
        try:
            yield
        finally:
            self._makes_kept_tables = outside

    def _request(self, step: Step, form: str) -> _Request:
        if not (step.is_kept and self._item_prefix and self._most_bytes):
            return _Request(step, None)
        # No two tables ever have one name, so the text of a query says all that its rows depend on.
        text = str(step.query())
        read = tables_named_in(text)
        if not read or not all(table.startswith(self._item_prefix) or table in self._needs for table in read):
            return _Request(step, None)
        needs = sorted({need for table in read for need in self._needs.get(table, [table])})
        key = sha256(f"{release()} {form} {step.settings} {text}".encode(errors="surrogatepass")).hexdigest()
        return _Request(step, Entry(key, (), needs))

    def _earlier(self, request: _Request) -> tuple[Entry, Content] | None:
        if not request.entry:
            return None
        started, step, key = time.perf_counter(), request.step, request.entry.key
        if not (found := self._new.get(key) or self._used.get(key) or self._claimed(key, step)):
            return None
        entry, content = found
        what = f"in {', '.join(entry.tables)}" if entry.tables else "as its answer"
        text = sql("-- Not run again: it was kept {what}.\n{query}", what=Sql(what), query=step.query())
        self._record(f"{step.name} (reused)", text, time.perf_counter() - started, content.rows)
        return found

    def _claimed(self, key: str, step: Step) -> tuple[Entry, Content] | None:
        entry = next((entry for entry in self._workspace.register.entries if entry.key == key), None)
        with server_errors(f"The step {step.name}"):
            if not (entry and (content := self._workspace.claim(entry))):
                return None
        self._used[key] = entry, content
        self._needs |= dict.fromkeys(entry.tables, entry.needs)
        return entry, content

    def _earlier_table(self, request: _Request) -> Relation | None:
        if not (found := self._earlier(request)):
            return None
        _, content = found
        name = tables_named_in(content.text).get(content.text, "")  # a union of tables has none
        return Relation(content.text, rows=content.rows, name=name, kept=True, reused=True)

    def _kept_table(self, request: _Request, table: Relation) -> Relation:
        if not request.entry:
            return table
        own = list(tables_named_in(table.code))
        entry = replace(request.entry, tables=own, needs=[*request.entry.needs, *own])
        return replace(table, kept=self._add(entry, Content(request.step.name, table.rows, table.code)))

    def _earlier_answer(self, request: _Request) -> list[Row] | None:
        found = self._earlier(request)
        return [tuple(row) for row in json.loads(found[1].text, object_hook=_untagged)] if found else None

    def _kept_answer(self, request: _Request, rows: list[Row]) -> list[Row]:
        with suppress(TypeError):  # a value that JSON would not give back
            if request.entry and len(text := json.dumps(rows, default=_tagged)) <= self._room:
                self._room -= len(text)
                self._add(request.entry, Content(request.step.name, len(rows), text))
        return rows

    def _add(self, entry: Entry, content: Content) -> bool:
        """Note an entry to be kept, unless an equal step that ran beside it came first. Tell whether it was noted."""
        if entry.key in self._new:
            return False
        self._new[entry.key] = entry, content
        self._needs |= dict.fromkeys(entry.tables, entry.needs)
        return True


def _completed(
    requests: Sequence[_Request],
    earlier: Callable[[_Request], T | None],
    perform: Callable[[list[Step]], list[T]],
    keep: Callable[[_Request, T], T],
) -> list[T]:
    """Answer each request with what was kept, and perform the remaining ones together."""
    found = [(request, earlier(request)) for request in requests]
    made = iter(perform([request.step for request, value in found if value is None]))
    return [keep(request, next(made)) if value is None else value for request, value in found]


def _tagged(value: object) -> dict[str, str]:
    if isinstance(value, Decimal):
        return {"\0numeric": str(value)}
    if isinstance(value, bytes):
        return {"\0bytea": value.hex()}
    raise TypeError(type(value))


def _untagged(value: dict[str, Any]) -> object:
    """Undo `_tagged`. No key that PostgreSQL gives has a NUL."""
    if "\0numeric" in value:
        return Decimal(value["\0numeric"])
    return bytes.fromhex(value["\0bytea"]) if "\0bytea" in value else value

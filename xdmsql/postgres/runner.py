"""Where steps run and their rows go: into work tables or to the client, on several connections or on a cluster."""

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, cached_property, partial
from itertools import count
from typing import TYPE_CHECKING, Literal, Self

from xdmsql.postgres import step_settings
from xdmsql.postgres.connection import Connection, encoded, execute, server_errors
from xdmsql.postgres.copying import copied_text
from xdmsql.postgres.executor import Chore, Executor, Job, Observer, Outcome, Row
from xdmsql.postgres.session import Session
from xdmsql.postgres.snapshot import Access, Moment
from xdmsql.postgres.workspace import Workspace
from xdmsql.steps import Relation, Sql, Step, sql, union_of

if TYPE_CHECKING:
    from xdmsql.postgres.citus.cluster import Cluster

__all__ = ["Chore", "Observer", "Row", "Runner"]

Persistence = Literal["TEMPORARY", "UNLOGGED", ""]

_STREAM_BATCH = 2000
_CURSOR_NUMBERS = count()


class Runner(Executor):
    """Runs the steps of one transition. Leaving it drops every table that was not published."""

    def __init__(
        self,
        session: Session,
        work_schema: str,
        observer: Observer | None = None,
        make_work_schema: Callable[[], None] = lambda: None,
        *,
        shows_attached: bool = True,
    ) -> None:
        """One that is never entered makes no tables, and may show an attached item outside `reading`."""
        super().__init__(session, observer, runs_users_sql=shows_attached)
        self._make_work_schema = make_work_schema
        self.work_schema = work_schema
        self._find_helpers: Callable[[], list[Connection]] = lambda: session.helpers
        self._cluster: Cluster | None = None

    def __enter__(self) -> Self:
        self._runs_users_sql = False
        _ = self._session.main
        self._session.runs += 1
        return self

    def __exit__(self, *failure: object) -> None:
        self._session.runs -= 1
        if any(failure):
            self._session.close_helpers()
        if "_workspace" in self.__dict__:
            self._workspace.close()

    @cached_property
    def _workspace(self) -> Workspace:
        self._make_work_schema()
        with server_errors("Starting the run"):
            return Workspace(self._session.main, self.work_schema)

    def run(self, step: Step, *, split: bool = False, share: bool = False) -> Relation:
        """Put a query's rows in a work table.

        `split` says that the work is worth several connections, and `share` that a split step may read the table.
        """
        if self._cluster and (table := self._cluster.distributed(step)):
            return table
        step = self._localized(step)
        helpers = self._find_helpers() if split and step.splittable and not step.query().temporary else []
        persistence: Persistence = "UNLOGGED" if share or helpers else "TEMPORARY"
        shards = len(helpers) + 1
        jobs = [self._creation(step, step.query(shard, shards), persistence) for shard in range(shards)]
        parts = [self._made(job, outcome) for job, outcome in zip(jobs, self._perform(jobs, helpers), strict=True)]
        if shards == 1:
            return parts[0]
        whole = union_of(parts)
        return Relation(f"({whole.code})", rows=sum(part.rows for part in parts))

    def run_all(
        self, steps: Sequence[Step], *, split: bool, share: bool = False, meanwhile: Chore | None = None
    ) -> list[Relation]:
        """`run` steps that do not depend on each other. If `split`, all that they read must be shared.

        `meanwhile` is the client's own work, which may be done while it waits. It must not use the runner.
        """
        if self._cluster and any(self.is_distributed(step.query()) for step in steps):
            return [self.run(step, share=share or split) for step in steps]
        helpers = self._find_helpers() if split and len(steps) > 1 else []
        jobs = [self._creation(step, step.query(), "UNLOGGED" if share or helpers else "TEMPORARY") for step in steps]
        outcomes = self._perform(jobs, helpers, meanwhile)
        return [self._made(job, outcome) for job, outcome in zip(jobs, outcomes, strict=True)]

    def drop(self, *tables: Relation) -> None:
        """Free work tables before the run ends."""
        self._workspace.drop([*tables, *(self._cluster.copies(tables) if self._cluster else ())])

    def with_workers(self, step: Step) -> Step:
        """Let the server's parallel workers share in a step, whose rows then come in any order."""
        return step.with_settings(max_parallel_workers_per_gather=str(self._session.connections - 1))

    def store(self, step: Step, *, parallel: bool = False) -> Relation:
        """Put a query's rows in a table that survives a crash and can be published.

        `parallel` lets the server's workers compute them while this connection writes, in any order.
        """
        step = self._localized(step)
        if parallel:
            step = self.with_workers(step).with_settings(parallel_tuple_cost="0")
        job = self._creation(step, step.query(), "")
        return self._made(job, self._perform([job], [])[0])

    def fetch(self, step: Step) -> list[Row]:
        """Run any statement. For results that grow with the data, use `stream`."""
        return self._directly(self._localized(step))[0]

    def fetch_all(self, steps: Sequence[Step], *, split: bool) -> list[list[Row]]:
        """`fetch` steps that do not depend on each other, at the same time if `split` and all they read is shared."""
        steps = list(map(self._localized, steps))
        shared = split and len(steps) > 1 and not any(step.query().temporary for step in steps)
        jobs = [Job(step, step.query()) for step in steps]
        return [outcome.rows for outcome in self._perform(jobs, self._find_helpers() if shared else [])]

    def connections(self) -> int:
        """How many steps can run at the same time. On a cluster, one keeps all workers busy."""
        return 1 if self._cluster else len(self._find_helpers()) + 1

    def run_and_fetch(
        self, table_step: Step, rows_step: Step, *, split: bool, share: bool = False
    ) -> tuple[Relation, list[Row]]:
        """`run` one step and `fetch` another that does not depend on it, at the same time if `split`."""
        if self._cluster:
            return self.run(table_step, share=share), self.fetch(rows_step)
        creation = self._creation(table_step, table_step.query(), "UNLOGGED" if share else "TEMPORARY")
        jobs = [creation, Job(rows_step, rows_step.query())]
        helpers = self._find_helpers()[:1] if split and not rows_step.query().temporary else []
        table, rows = self._perform(jobs, helpers)
        return self._made(jobs[0], table), rows.rows

    def stream(self, step: Step, *, binary: bool = False) -> Generator[list[Row], None, None]:
        """A query's rows, in batches. `binary` is faster for numbers and arrays, and passes over `read_any_value`."""
        main, step = self._session.main, self._localized(step)
        self._announce(step.name, step.query())
        with self._running(step, main), main.transaction(), main.cursor(f"xdm_{next(_CURSOR_NUMBERS)}") as cursor:
            execute(main, self._settings(step))
            cursor.execute(encoded(step.query()), binary=binary)
            while rows := cursor.fetchmany(_STREAM_BATCH):
                yield rows
                if len(rows) < _STREAM_BATCH:
                    break

    def stream_text(self, step: Step, *, csv: bool = False) -> Generator[str, None, None]:
        """The texts of a query's one column, which has no nulls, or its rows as CSV with a header; in pieces.

        Unlike `stream`, the server does not wait for the client, so nothing else can run until this ends or is closed.
        """
        main, step = self._session.main, self._localized(step)
        self._announce(step.name, step.query())
        with self._running(step, main), main.transaction():
            execute(main, self._settings(step))
            yield from copied_text(main, step.query(), csv=csv)

    def load(
        self,
        purpose: str,
        columns: Sql,
        lines: Iterable[str],
        *,
        null: str = r"\N",
        indexes: Callable[[Relation], Step] | None = None,
    ) -> Relation:
        """Make a table that can be published from batches of lines in COPY's text format. Not within `reading`.

        The server keeps up the `indexes` while the client is still making lines.
        """
        table, main = self._workspace.new_table(purpose, temporary=False), self._session.main
        # A table that is made in the same transaction can be written frozen, so no later reader rewrites its pages.
        step = Step("copy", "COPY {table} FROM STDIN (NULL {null}, FREEZE)", table=table, null=null)
        with self._running(step, main), main.transaction(), main.cursor() as cursor:
            self.fetch(Step(f"create_{purpose}", "CREATE TABLE {table} ({columns})", table=table, columns=columns))
            if indexes:
                self.fetch(indexes(table))
            self._announce(step.name, step.query())
            with cursor.copy(str(step.query()).encode()) as copy:
                for batch in lines:
                    copy.write(batch.encode())
            return replace(table, rows=cursor.rowcount)

    def distribute_like(self, access: Sequence[Access]) -> None:
        """Before `reading`: let copies of distributed tables stay on their workers, and later steps run there."""
        for table in (table for one in access if one.on_citus for table in one.tables):
            from xdmsql.postgres.citus.cluster import Cluster
            from xdmsql.postgres.citus.tables import Tables

            if not self._cluster:
                settings = partial(step_settings.for_workers, memory=self._session.memory)
                tables = Tables(self._session.main, self._workspace, self._directly, settings)
                self._cluster = Cluster(tables, self._workspace)
            self._cluster.add_source(table)

    def rows_a_shard(self, query: Sql) -> int | None:
        """On average, of the largest distributed work table that a query reads."""
        return self._cluster.rows_a_shard(query) if self._cluster else None

    def is_distributed(self, query: Sql) -> bool:
        return self.rows_a_shard(query) is not None

    @contextmanager
    def reading(self, access: Sequence[Access]) -> Iterator[None]:
        """Let the steps within see users' tables at one moment, on every connection.

        What a split step makes here can be read only after the block.
        """
        _ = self._workspace  # its sweep must not run inside the transaction
        outside, ran_users_sql = self._find_helpers, self._runs_users_sql
        with server_errors("Reading the attached tables"), Moment(self._session.main, access) as moment:
            moment.begin()
            self._find_helpers = cache(lambda: moment.joined_by(outside()))
            self._runs_users_sql = not all(one.rereadable for one in access)
            try:
                if not self._runs_users_sql and any(one.on_citus for one in access):
                    step_settings.pass_to_workers(self._session.main, runs_users_sql=False)
                yield
                moment.confirm()
            finally:
                self._find_helpers, self._runs_users_sql = outside, ran_users_sql

    def _localized(self, step: Step) -> Step:
        return self._cluster.localized(step) if self._cluster else step

    def _creation(self, step: Step, query: Sql, persistence: Persistence) -> Job:
        table = self._workspace.new_table(step.name, temporary=persistence == "TEMPORARY")
        create = Sql(" ".join(filter(None, ("CREATE", persistence, "TABLE"))))
        return Job(step, sql("{create} {table} AS\n{query}", create=create, table=table, query=query), table)

    @staticmethod
    def _made(job: Job, outcome: Outcome) -> Relation:
        assert job.table is not None
        return replace(job.table, rows=outcome.count or 0)

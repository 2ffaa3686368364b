"""Where steps run and their rows go: into work tables or to the client, on several connections or on a cluster."""

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property, partial
from itertools import count
from math import sqrt
from typing import TYPE_CHECKING, Self

from psycopg.pq import TransactionStatus

from xdmsql.postgres import step_settings
from xdmsql.postgres.connection import Connection, encoded, execute, server_errors
from xdmsql.postgres.copy_stream import copied_binary, copied_text
from xdmsql.postgres.defaults import MAX_CONNECTIONS
from xdmsql.postgres.executor import Chore, Executor, Job, Observer, Outcome, Row
from xdmsql.postgres.session import Session
from xdmsql.postgres.snapshot import Access, Moment
from xdmsql.postgres.stalled_readers import bounded_suspension
from xdmsql.postgres.workspace import Workspace
from xdmsql.steps import Relation, Sql, Step, joined, sql, united

if TYPE_CHECKING:
    from xdmsql.postgres.citus.cluster import Cluster

__all__ = ["Chore", "Observer", "Row", "Runner"]

SPLIT_WORK = 30_000  # rows handled; below this, a second connection costs more than it gains

_WORK_OF_A_SMALL_TABLE = 200_000
_MOVE_TO_SHARED = """
    CREATE {kind} {shared} (LIKE {temporary} INCLUDING ALL);
    INSERT INTO {shared} TABLE {temporary};
    ANALYZE {shared};
    DROP TABLE {temporary}
    """
_STREAM_BATCH = 2000
_CURSOR_NUMBERS = count()


def _helpers_worth(work: float) -> int:
    """Say how many more connections heavy work repays.

    Each part costs a table, which every later step must open. The sum of that and a part's own work is least where
    the parts grow with the square root of the work: 2 at `SPLIT_WORK`, 8 at half a million rows, 16 at two million.
    """
    parts = 2 * sqrt(work / SPLIT_WORK) if SPLIT_WORK else MAX_CONNECTIONS
    return int(min(parts, MAX_CONNECTIONS)) - 1


class Runner(Executor):
    """Runs the steps of one transition. Leaving it drops every table that was not published.

    A run starts on one connection, with temporary tables, which are the cheapest. Work of `SPLIT_WORK` or more is
    split over several connections, and from the first such work on, tables are made where all connections see them.
    """

    def __init__(
        self,
        session: Session,
        work_schema: str,
        observer: Observer | None = None,
        make_work_schema: Callable[[], None] = lambda: None,
        *,
        shows_attached: bool = True,
    ) -> None:
        """A runner that is never entered makes no tables, and may show an attached item outside `reading`."""
        super().__init__(session, observer, runs_users_sql=shows_attached)
        self._make_work_schema = make_work_schema
        self.work_schema = work_schema
        self._find_helpers: Callable[[int], list[Connection]] = session.helpers
        self._cluster: Cluster | None = None
        self._shares_tables = False
        self._makes_kept_tables = False  # set by the step cache, whose tables must outlast the session
        self._moved: list[tuple[Relation, Relation]] = []  # temporary tables, and the shared ones that took over
        self._uncommitted: set[str] = set()  # the names of tables made in the main connection's open transaction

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

    def expect(self, work: float) -> None:
        """Prepare for work that is still to come: if it is heavy, open the helper connections in the background."""
        if self._is_heavy(work):
            self._session.open_helpers(_helpers_worth(work))

    def parts_for(self, work: float) -> int:
        """Say into how many steps to deal some work, in rows handled. On a cluster, one step keeps all workers busy."""
        is_dealt = self._is_heavy(work) and not self._cluster
        return len(self._find_helpers(_helpers_worth(work))) + 1 if is_dealt else 1

    def run(self, step: Step) -> Relation:
        """Put a query's rows in a work table. A heavy step that uses `{shard}` runs on several connections."""
        is_heavy = self._is_heavy(step.work)
        if self._cluster and (table := self._cluster.distributed(self._redirected(step))):
            return table
        step = self._localized(step)
        helpers = self._helpers_for([step], _helpers_worth(step.work)) if is_heavy and step.splittable else []
        shards = len(helpers) + 1
        step = self._redirected(step)
        jobs = [self._work_table(step, step.query(shard, shards)) for shard in range(shards)]
        return united(list(map(self._made, jobs, self._perform(jobs, helpers))))

    def run_all(self, steps: Sequence[Step], *, meanwhile: Chore | None = None) -> list[Relation]:
        """`run` steps that do not depend on each other, at the same time if together they are heavy.

        `meanwhile` is the client's own work, which may be done while it waits. It must not use the runner.
        """
        is_heavy = self._is_heavy(sum(step.work for step in steps))
        if self._cluster and any(step.placement or self.is_distributed(step.query()) for step in steps):
            return [self.run(step) for step in steps]
        helpers = self._helpers_for(steps, len(steps) - 1) if is_heavy and len(steps) > 1 else []
        jobs = [self._work_table(step, step.query()) for step in map(self._redirected, steps)]
        return list(map(self._made, jobs, self._perform(jobs, helpers, meanwhile)))

    def drop(self, *tables: Relation) -> None:
        """Free work tables before the run ends."""
        self._workspace.drop([*tables, *(self._cluster.copies(tables) if self._cluster else ())])

    def with_workers(self, step: Step, workers: int | None = None) -> Step:
        """Let the server's parallel workers share in a step, whose rows then come in any order."""
        most = self._session.connections - 1 if workers is None else workers
        return step.with_settings(max_parallel_workers_per_gather=str(most))

    def store(self, step: Step, *, parallel: bool = False) -> Relation:
        """Put a query's rows in a table that survives a crash and can be published.

        `parallel` lets the server's workers compute them while this connection writes, in any order.
        """
        step = self._localized(step)
        if parallel:
            step = self.with_workers(step).with_settings(parallel_tuple_cost="0")
        job = self._creation(step, step.query(), "TABLE")
        return self._made(job, self._perform([job], [])[0])

    def fetch(self, step: Step) -> list[Row]:
        """Run any statement. For results that grow with the data, use `stream`."""
        return self._directly(self._localized(step))[0]

    def fetch_all(self, steps: Sequence[Step], *, binary: bool = False) -> list[list[Row]]:
        """`fetch` steps that do not depend on each other, at the same time if together they are heavy.

        `binary` halves what is sent of long byte strings, for three more round trips.
        """
        is_heavy = self._is_heavy(sum(step.work for step in steps))
        steps = list(map(self._localized, steps))
        helpers = self._helpers_for(steps, len(steps) - 1) if is_heavy and len(steps) > 1 else []
        jobs = [Job(step, step.query(), binary=binary) for step in map(self._redirected, steps)]
        return [outcome.rows for outcome in self._perform(jobs, helpers)]

    def fetch_and_run(self, rows_step: Step, table_steps: Sequence[Step]) -> tuple[list[Row], list[Relation]]:
        """`fetch` one step and `run` others that do not depend on it, at the same time if those are heavy."""
        if self._cluster:
            return self.fetch(rows_step), [self.run(step) for step in table_steps]
        is_heavy = self._is_heavy(sum(step.work for step in table_steps))
        helpers = self._helpers_for([rows_step, *table_steps], len(table_steps)) if is_heavy else []
        rows_step = self._redirected(rows_step)
        jobs = [self._work_table(step, step.query()) for step in map(self._redirected, table_steps)]
        answer, *tables = self._perform([Job(rows_step, rows_step.query()), *jobs], helpers)
        return answer.rows, list(map(self._made, jobs, tables))

    def stream(self, step: Step, *, binary: bool = False) -> Generator[list[Row], None, None]:
        """Yield a query's rows in batches. `binary` is faster for numbers and arrays, and skips `read_any_value`."""
        with self._streaming(step) as (main, query), main.cursor(f"xdm_{next(_CURSOR_NUMBERS)}") as cursor:
            cursor.execute(encoded(query), binary=binary)
            while rows := cursor.fetchmany(_STREAM_BATCH):
                yield rows
                if len(rows) < _STREAM_BATCH:
                    break

    def stream_text(self, step: Step, *, csv: bool = False) -> Generator[str, None, None]:
        """Yield in pieces the texts of a query's one column, which has no nulls, or its rows as CSV with a header.

        Unlike `stream`, the server does not wait for the client, so nothing else can run until this ends or is closed.
        """
        with self._streaming(step) as (main, query):
            yield from copied_text(main, query, csv=csv)

    def stream_binary(self, step: Step) -> Generator[bytearray, None, None]:
        """Yield a query's rows in pieces, for another runner's `load_binary`."""
        with self._streaming(step) as (main, query):
            yield from copied_binary(main, query)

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
        pieces = (batch.encode() for batch in lines)
        return self._loaded(purpose, columns, pieces, sql("NULL {null}", null=null), indexes)

    def load_binary(self, purpose: str, columns: Sql, pieces: Iterable[bytearray]) -> Relation:
        """`load` what another runner's `stream_binary` yields."""
        return self._loaded(purpose, columns, pieces, Sql("FORMAT binary"), None)

    def report(self, progress: str) -> None:
        """Tell the observer how far a long step has come."""
        self._announce(progress, Sql(""))

    def distribute_like(self, access: Sequence[Access]) -> None:
        """Let copies of distributed tables stay on their workers, and later steps run there. Call before `reading`."""
        for table in (table for one in access if one.on_citus for table in one.tables):
            from xdmsql.postgres.citus.cluster import Cluster
            from xdmsql.postgres.citus.distributed_tables import DistributedTables

            if not self._cluster:
                settings = partial(step_settings.for_workers, memory=self._session.memory)
                tables = DistributedTables(self._session.main, self._workspace, self._directly, settings)
                self._cluster = Cluster(tables, self._workspace)
                self._shares_tables = True  # a copy stands in for an attached table by its name in the work schema
            self._cluster.add_source(table)

    def rows_a_shard(self, query: Sql) -> int | None:
        """Give the mean rows on a shard of the largest distributed work table that a query reads."""
        return self._cluster.rows_a_shard(query) if self._cluster else None

    def is_distributed(self, query: Sql) -> bool:
        return self.rows_a_shard(query) is not None

    @contextmanager
    def reading(self, access: Sequence[Access]) -> Iterator[None]:
        """Let the steps within see users' tables at one moment, on every connection.

        What a split step makes here can be read only after the block.
        """
        self._uncommitted.clear()
        _ = self._workspace  # its sweep must not run inside the transaction
        outside, ran_users_sql = self._find_helpers, self._runs_users_sql
        with server_errors("Reading the attached tables"), Moment(self._session.main, access) as moment:
            moment.begin()
            self._find_helpers = lambda wanted: moment.joined_by(outside(wanted))
            self._runs_users_sql = not all(one.rereadable for one in access)
            try:
                if not self._runs_users_sql and any(one.on_citus for one in access):
                    step_settings.pass_to_workers(self._session.main, runs_users_sql=False)
                yield
                moment.confirm()
            finally:
                self._find_helpers, self._runs_users_sql = outside, ran_users_sql

    @contextmanager
    def _streaming(self, step: Step) -> Iterator[tuple[Connection, Sql]]:
        main, step = self._session.main, self._localized(step)
        self._announce(step.name, step.query())
        # Within a run's own transaction, the client may rightly be busy for long.
        bounds = [bounded_suspension()] if self._runs_users_sql and not self._in_transaction() else []
        with self._running(step, main), main.transaction():
            execute(main, joined("; ", [self._settings(step), *bounds]))
            yield main, step.query()

    def _loaded(
        self,
        purpose: str,
        columns: Sql,
        pieces: Iterable[bytes | bytearray],
        form: Sql,
        indexes: Callable[[Relation], Step] | None,
    ) -> Relation:
        table, main = self._workspace.new_table(purpose, temporary=False), self._session.main
        # A table that is made in the same transaction can be written frozen, so no later reader rewrites its pages.
        step = Step("copy", "COPY {table} FROM STDIN ({form}, FREEZE)", table=table, form=form)
        with self._running(step, main), main.transaction(), main.cursor() as cursor:
            self.fetch(Step(f"create_{purpose}", "CREATE TABLE {table} ({columns})", table=table, columns=columns))
            if indexes:
                self.fetch(indexes(table))
            self._announce(step.name, step.query())
            with cursor.copy(str(step.query()).encode()) as copy:
                for piece in pieces:
                    copy.write(piece)
            return replace(table, rows=cursor.rowcount)

    def _is_heavy(self, work: float) -> bool:
        """Tell whether work is worth several connections. Once any is, the run's later tables are shared."""
        is_heavy = work >= SPLIT_WORK
        self._shares_tables |= is_heavy
        return is_heavy

    def _helpers_for(self, steps: Sequence[Step], wanted: int) -> list[Connection]:
        """Give the connections that can help with some steps, after moving their temporary inputs to shared tables.

        Within a transaction nothing that the main connection writes reaches the others, so it may have to work alone.
        """
        code = " ".join(step.query().code for step in steps)
        inputs = self._workspace.named_in(code) if "_workspace" in self.__dict__ else []
        if self._in_transaction():
            is_hidden = any(table.temporary or table.name in self._uncommitted for table in inputs)
            return [] if is_hidden else self._find_helpers(wanted)
        helpers = self._find_helpers(wanted)
        for table in inputs:
            if helpers and table.temporary:
                shared = self._workspace.shared_twin(table)
                kind = Sql(self._shared_kind(table.rows))
                self._directly(Step("share_table", _MOVE_TO_SHARED, kind=kind, shared=shared, temporary=table))
                self._workspace.hand_over(shared)
                self._moved.append((table, shared))
        return helpers

    def _in_transaction(self) -> bool:
        return self._session.main.info.transaction_status != TransactionStatus.IDLE

    def _redirected(self, step: Step) -> Step:
        for temporary, shared in self._moved:
            step = step.redirected(temporary, shared)
        return step

    def _localized(self, step: Step) -> Step:
        step = self._redirected(step)
        return self._cluster.localized(step) if self._cluster else step

    def _work_table(self, step: Step, query: Sql) -> Job:
        # A copy of live rows whose number nobody has estimated may be too large to move later.
        is_shared = self._shares_tables or self._makes_kept_tables or (self._in_transaction() and not step.work)
        return self._creation(step, query, self._shared_kind(step.work) if is_shared else "TEMPORARY TABLE")

    def _shared_kind(self, work: float) -> str:
        """Choose the cheaper table that other connections can see.

        Making an unlogged one waits for the disk three times, which costs more than writing a small ordinary one.
        """
        is_small = 0 < work < _WORK_OF_A_SMALL_TABLE
        return "TABLE" if is_small and not self._session.logs_new_tables else "UNLOGGED TABLE"

    def _creation(self, step: Step, query: Sql, kind: str) -> Job:
        table = self._workspace.new_table(step.name, temporary=kind == "TEMPORARY TABLE")
        if self._in_transaction():
            self._uncommitted.add(table.name)
        return Job(step, sql("CREATE {kind} {table} AS\n{query}", kind=Sql(kind), table=table, query=query), table)

    @staticmethod
    def _made(job: Job, outcome: Outcome) -> Relation:
        assert job.table is not None
        return replace(job.table, rows=outcome.count or 0)

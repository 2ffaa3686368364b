"""Sending statements to the server under their steps' settings: announced, timed, recorded, and failing in words."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

import psycopg
from psycopg.pq import TransactionStatus

from xdmsql.errors import LimitError
from xdmsql.postgres import step_settings
from xdmsql.postgres.connection import Connection, encoded, execute, worded
from xdmsql.postgres.parallel import together
from xdmsql.postgres.passwords import without_passwords
from xdmsql.postgres.session import Session
from xdmsql.postgres.statement_size import OversizedStatement
from xdmsql.steps import REFUSAL_MARK, Relation, Sql, Step, StepRecord, joined

Row = tuple[Any, ...]
Observer = Callable[[str, str], object]  # told a step's name and SQL before it runs
Chore = Callable[[], object]

_LONGEST_RECORDED_SQL = 100_000


@dataclass(frozen=True)
class Job:
    """One statement to send, under the name and settings of its step."""

    step: Step
    statement: Sql
    table: Relation | None = None  # what the statement creates
    binary: bool = False  # whether its rows come in the server's binary format


@dataclass(frozen=True)
class Outcome:
    rows: list[Row]
    count: int | None
    seconds: float


class Executor:
    """Sends and records the statements of a `Runner`, and knows nothing of work tables."""

    def __init__(self, session: Session, observer: Observer | None, *, runs_users_sql: bool) -> None:
        self.records: list[StepRecord] = []
        self._session = session
        self._observer = observer
        self._runs_users_sql = runs_users_sql

    def _directly(self, step: Step) -> tuple[list[Row], int]:
        (outcome,) = self._perform([Job(step, step.query())], [])
        return outcome.rows, outcome.count or 0

    def _perform(self, jobs: list[Job], helpers: list[Connection], meanwhile: Chore | None = None) -> list[Outcome]:
        for job in jobs:
            self._announce(job.step.name, job.statement)
        main = self._session.main
        if helpers:
            outcomes = together(self._execute, jobs, [main, *helpers], meanwhile)
        else:
            outcomes = [self._execute(job, main) for job in jobs]
        for job, outcome in zip(jobs, outcomes, strict=True):
            self._record(job.step.name, job.statement, outcome.seconds, outcome.count)
        return outcomes

    def _record(self, name: str, statement: Sql, seconds: float, rows: int | None) -> None:
        text = without_passwords(str(statement))
        if len(text) > _LONGEST_RECORDED_SQL:
            half = _LONGEST_RECORDED_SQL // 2
            text = f"{text[:half]} … ({len(text) - 2 * half:,} characters left out) … {text[-half:]}"
        self.records.append(StepRecord(name, text, seconds, rows))

    def _execute(self, job: Job, connection: Connection) -> Outcome:
        started = time.perf_counter()
        # On Ctrl-C psycopg cancels the statement on the server before it raises.
        with self._running(job.step, connection):
            if job.binary:  # only a statement that is sent alone can ask for that
                with connection.transaction():
                    execute(connection, self._settings(job.step))
                    cursor = connection.execute(encoded(job.statement), binary=True)
            else:
                cursor = execute(connection, joined(";\n", [self._settings(job.step), job.statement]))
                cursor.set_result(-1)  # those before it are the settings
            rows = cursor.fetchall() if cursor.description else []
        return Outcome(rows, cursor.rowcount if cursor.rowcount >= 0 else None, time.perf_counter() - started)

    def _settings(self, step: Step) -> Sql:
        return step_settings.applied(step, self._session.memory, runs_users_sql=self._runs_users_sql)

    def _announce(self, name: str, statement: Sql) -> None:
        if self._observer:
            self._observer(name, without_passwords(str(statement)))

    @contextmanager
    def _running(self, step: Step, connection: Connection) -> Iterator[None]:
        try:
            with ExitStack() as block:
                if connection.has_citus and self._runs_users_sql:
                    if connection.info.transaction_status == TransactionStatus.IDLE:
                        block.enter_context(connection.transaction())
                    step_settings.pass_to_workers(connection, runs_users_sql=True)
                yield
        except OversizedStatement as error:
            raise LimitError(f"The step {step.name} was not run. {error.message}") from None
        except psycopg.Error as error:
            if step.refusal and REFUSAL_MARK in (error.diag.message_primary or ""):
                raise step.refusal from None
            raise worded(error, f"The step {step.name}") from error

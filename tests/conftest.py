"""Every test that needs a database gets one of its own, on a real server, as an ordinary role.

XDMSQL_POSTGRES_BIN chooses the server, as it does for the private one.
"""

import itertools
import os
import shlex
import shutil
import subprocess
import tempfile
import time
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import psycopg
import pytest
import testing.postgresql
from hypothesis import HealthCheck, settings
from psycopg.conninfo import make_conninfo

import xdmsql
from xdmsql.cli import run
from xdmsql.postgres.binaries import find_binaries, running_as, server_account

SHARED = Path(__file__).parents[2] / "shared"

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=40, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

# As on two cores, a run takes two connections.
_SERVER_OPTIONS = "-h 127.0.0.1 -F -c logging_collector=off -c max_parallel_workers_per_gather=1"
_END_BACKENDS = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = %s"
_database_numbers = itertools.count()


def pytest_addoption(parser):
    parser.addoption("--write-first-format", action="store_true", help="rewrite tests/schema/first_format.sql")


def _program(folder, binaries, name, account):
    """testing.postgresql cannot change user, so for root it is given a script that does."""
    if account is None:
        return str(binaries / name)
    script = folder / name
    drop = f"setpriv --reuid={account.pw_uid} --regid={account.pw_gid} --clear-groups"
    script.write_text(f'#!/bin/sh\ncd /\nexec {drop} {shlex.quote(str(binaries / name))} "$@"\n')
    script.chmod(0o755)
    return str(script)


@pytest.fixture(scope="session")
def server():
    """The superuser's DSN."""
    account = server_account()
    binaries = find_binaries(account)
    folder = Path(tempfile.mkdtemp(prefix="xdmsql-test-"))
    for part in (folder, folder / "data", folder / "tmp"):
        part.mkdir(mode=0o700, exist_ok=True)
        if account:
            os.chown(part, account.pw_uid, account.pw_gid)
    try:
        with testing.postgresql.Postgresql(
            base_dir=str(folder),
            initdb=_program(folder, binaries, "initdb", account),
            postgres=_program(folder, binaries, "postgres", account),
            initdb_args="-U postgres -A trust --locale=C -E UTF8 --no-sync",
            postgres_args=_SERVER_OPTIONS,
        ) as postgres:
            with psycopg.connect(postgres.url(), autocommit=True) as connection:
                connection.execute("CREATE ROLE analyst LOGIN")
            yield postgres.url()
    finally:
        shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def _new_database(server, options=""):
    name = f"test_{next(_database_numbers)}"
    with psycopg.connect(server, autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name} OWNER analyst STRATEGY file_copy {options}")
        yield make_conninfo(server, dbname=name, user="analyst")
        # DROP DATABASE would sleep for 100 ms on seeing a backend that is about to end.
        while connection.execute(_END_BACKENDS, [name]).rowcount:
            time.sleep(0.002)
        connection.execute(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture
def dsn(server):
    with _new_database(server) as made:
        yield made


@pytest.fixture(scope="module")
def module_dsn(server):
    """Makes a database that lasts for the module, from options of CREATE DATABASE."""
    with ExitStack() as made:
        yield lambda options="": made.enter_context(_new_database(server, options))


@pytest.fixture(scope="module")
def module_db(module_dsn):
    """One database for a whole module, for property tests and for data that is slow to load."""
    with xdmsql.connect(module_dsn()) as database:
        yield database


@pytest.fixture(scope="session")
def postgres_program():
    """Runs one of the server's own programs, as the server's user, and gives its output."""
    account = server_account()
    binaries = find_binaries(account)

    def output(name, *words, **more):
        if not (binaries / name).exists():
            pytest.skip(f"needs {name}")
        command = [binaries / name, *map(str, words)]
        done = subprocess.run(command, capture_output=True, text=True, **running_as(account), **more)
        assert done.returncode == 0, done.stderr
        return done.stdout

    return output


@pytest.fixture
def server_folder():
    """A folder that the server's user owns."""
    with tempfile.TemporaryDirectory(prefix="xdmsql-test-") as folder:
        if account := server_account():
            os.chown(folder, account.pw_uid, account.pw_gid)
        yield Path(folder)


@pytest.fixture
def db(dsn):
    with xdmsql.connect(dsn) as database:
        yield database


@pytest.fixture
def pg(dsn):
    """The user's own connection to the same database."""
    with psycopg.connect(dsn, autocommit=True) as connection:
        yield connection


@pytest.fixture
def superuser(server, dsn):
    with psycopg.connect(dsn, user="postgres", autocommit=True) as connection:
        yield connection


@dataclass
class Answer:
    status: int
    out: str
    err: str


@pytest.fixture
def cli(dsn, capsys, monkeypatch, tmp_path):
    """Runs a command in this process, from the test's own folder."""
    monkeypatch.setenv("XDMSQL_DSN", dsn)
    monkeypatch.chdir(tmp_path)

    def command(*words):
        status = run([str(word) for word in words])
        return Answer(status, *capsys.readouterr())

    return command


@pytest.fixture
def write(tmp_path):
    """Writes text as UTF-8, or bytes, to a file of the test's own folder."""

    def written(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return written


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        pytest.skip("needs the public data in ../shared")
    return SHARED


@pytest.fixture(autouse=True)
def _no_settings_from_outside(monkeypatch):
    for name in ("XDMSQL_DSN", "XDMSQL_DATABASE", "XDMSQL_CATALOG"):
        monkeypatch.delenv(name, raising=False)

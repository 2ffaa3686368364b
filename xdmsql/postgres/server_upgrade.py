"""Moving the private server's data to a newer major version of PostgreSQL, by dump and restore."""

import shutil
import subprocess
import tempfile
from pathlib import Path

import psycopg
from psycopg.conninfo import make_conninfo

from xdmsql.errors import NoDatabaseError
from xdmsql.postgres.binaries import newer_binaries, server_account
from xdmsql.postgres.libpq_variables import variables_for
from xdmsql.postgres.server import SUPERUSER, PrivateServer

# The new server may be built without lz4, and work tables are of no use to it.
_DUMP_OPTIONS = ("--no-toast-compression", "--exclude-schema=*__work")


def upgrade(server: PrivateServer) -> str:
    """Copy all that the server holds into a folder of a newer PostgreSQL, switch to it, and say what was done."""
    with server.alone():
        old = server.major
        programs, new = newer_binaries(server_account(), above=old)
        staging = PrivateServer(server.home / "upgrade", programs)
        staging.stop()  # an earlier attempt may have been killed
        shutil.rmtree(staging.home)
        with staging.in_use(), variables_for(server.dsn):
            _copy_everything(programs, server.dsn, staging.dsn)
        former = server.replace_data(staging)
        shutil.rmtree(staging.home)
    return f"Moved the data from PostgreSQL {old} to {new}. When you no longer need the old copy, delete {former}."


def _copy_everything(programs: Path, source: str, target: str) -> None:
    with psycopg.connect(source) as connection:
        names = connection.execute("SELECT datname FROM pg_database WHERE NOT datistemplate").fetchall()
    with tempfile.TemporaryFile() as roles:
        dumped = _run([programs / "pg_dumpall", "--globals-only", "--dbname", source])
        roles.write(dumped.replace(f"CREATE ROLE {SUPERUSER};".encode(), b"", 1))  # initdb has made it
        roles.seek(0)
        _restore(programs, target, roles.fileno())
    for (name,) in names:
        # Each database is made anew, so that it gets its settings, from a session in another one.
        dump: list[Path | str] = [programs / "pg_dump", "--create", "--clean", "--if-exists", *_DUMP_OPTIONS]
        with tempfile.TemporaryFile() as errors:
            command = [*dump, "--dbname", make_conninfo(source, dbname=name)]
            with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=errors) as dumping:
                assert dumping.stdout
                _restore(programs, make_conninfo(target, dbname="template1"), dumping.stdout.fileno())
            if dumping.returncode:
                errors.seek(0)
                raise _failure(errors.read())
        _run([programs / "psql", "--no-psqlrc", "--command=ANALYZE", make_conninfo(target, dbname=name)])


def _restore(programs: Path, target: str, script: int) -> None:
    _run([programs / "psql", "--no-psqlrc", "--quiet", "--set=ON_ERROR_STOP=1", target], script)


def _run(command: list[Path | str], script: int = subprocess.DEVNULL) -> bytes:
    done = subprocess.run(command, stdin=script, capture_output=True)
    if done.returncode:
        raise _failure(done.stderr)
    return done.stdout


def _failure(complaint: bytes) -> NoDatabaseError:
    return NoDatabaseError(f"Copying failed, so the data stays as it was:\n{complaint.decode(errors='replace')}")

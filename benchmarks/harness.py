"""What the benchmarks share: the server, timing, memory, and printing."""

import argparse
import gc
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import psycopg
from psycopg.conninfo import make_conninfo

from xdmsql.postgres.server import PrivateServer

DATA = Path(__file__).parents[2] / "shared" / "data"


def arguments(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--dsn", help="a server on which to create a scratch database; by default a private one")
    parser.add_argument("--repeats", type=int, default=3, help="each figure is the median of this many runs")
    peers = parser.add_argument_group("peers", "One that is not found or given is left out.")
    peers.add_argument("--rscript", default=shutil.which("Rscript"), help="an Rscript that has arules")
    peers.add_argument("--featuretools", help="a Python that has it, scikit-learn and psycopg")
    peers.add_argument("--treeminer", type=Path, help="the program treeminerD, of github.com/zakimjz/TreeMiner")
    peers.add_argument("--xrules", type=Path, help="the built folder distrib, of github.com/zakimjz/Xrules")
    return parser


@cache
def announce(version: int) -> None:
    print(f"PostgreSQL {version}, {os.cpu_count()} cores")


@contextmanager
def scratch_database(dsn: str | None) -> Iterator[str]:
    if dsn is None:
        with tempfile.TemporaryDirectory() as home:
            os.environ["XDMSQL_HOME"] = home
            server = PrivateServer()
            with server.in_use(), scratch_database(server.dsn) as scratch:
                yield scratch
        return
    name = f"xdmsql_benchmark_{os.getpid()}"
    with psycopg.connect(dsn, autocommit=True) as connection:
        announce(connection.info.server_version // 10000)
        connection.execute(f"CREATE DATABASE {name}")
        try:
            yield make_conninfo(dsn, dbname=name)
        finally:
            connection.execute(f"DROP DATABASE {name} WITH (FORCE)")


@contextmanager
def peer_connection(dsn: str) -> Iterator[psycopg.Connection]:
    """With as much memory as a step of xdmsql has."""
    with psycopg.connect(dsn, autocommit=True, prepare_threshold=None) as connection:
        connection.execute("SET work_mem = '128MB'; SET jit = off")
        yield connection


def store(connection: psycopg.Connection, columns: str, lines: Iterable[str]) -> int:
    """A peer's result, in COPY's text format."""
    with connection.transaction(), connection.cursor() as cursor:
        cursor.execute(f"DROP TABLE IF EXISTS peer; CREATE TABLE peer ({columns})")
        with cursor.copy("COPY peer FROM STDIN") as copy:
            for line in lines:
                copy.write(line)
        return cursor.rowcount


class Timed(NamedTuple):
    """A job that runs in another program returns one, to leave that program's start-up out."""

    seconds: float
    result: Any = None


def timed(job: Callable[[], object], repeats: int = 1) -> Timed:
    """The median time, and the last result."""
    runs = []
    for _ in range(repeats):
        gc.freeze()  # or a job would pay for collections that walk through all the other peers' modules
        started = time.perf_counter()
        result = job()
        runs.append(result if isinstance(result, Timed) else Timed(time.perf_counter() - started, result))
    return Timed(statistics.median(run.seconds for run in runs), runs[-1].result)


def seconds(job: Callable[[], object]) -> float:
    return timed(job).seconds


def median_seconds(job: Callable[[], object], repeats: int) -> float:
    return timed(job, repeats).seconds


def check(what: str, found: int, expected: int | str) -> None:
    if found != int(expected):
        raise SystemExit(f"{what}: found {found}, expected {expected}")


def flags(options: dict[str, Any]) -> list[str]:
    """Keyword arguments as a command's options."""
    words = []
    for keyword, given in options.items():
        name = keyword.strip("_").replace("_", "-")
        for value in given if isinstance(given, list) else [given]:
            words += [f"--{'' if value else 'no-'}{name}"] if isinstance(value, bool) else [f"--{name}", str(value)]
    return words


def command(dsn: str, *words: object) -> tuple[float, float]:
    """Seconds and peak megabytes of one xdmsql command."""
    # The child reports its own peak: what wait4 tells includes the memory of this process before the exec.
    script = (
        "import atexit, sys; from xdmsql.cli import main; peak = lambda: open('/proc/self/status').read(); "
        "atexit.register(lambda: print(peak().split('VmHWM:')[1].split()[0], file=sys.stderr)); main()"
    )
    started = time.perf_counter()
    done = subprocess.run(
        [sys.executable, "-c", script, "--dsn", dsn, *map(str, words)],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
    )
    if done.returncode:
        raise RuntimeError(done.stderr.decode())
    return time.perf_counter() - started, int(done.stderr.split()[-1]) / 1024


def watched_command(dsn: str, *words: object) -> tuple[float, float, float]:
    """Also the most megabytes of work tables and spill files that the server held, looked at ten times a second."""
    held = "SELECT pg_database_size(current_database()) + (SELECT coalesce(sum(size), 0) FROM pg_ls_tmpdir())::bigint"
    with psycopg.connect(dsn, autocommit=True) as connection, ThreadPoolExecutor() as pool:
        sizes, running = [], pool.submit(command, dsn, *words)
        while True:
            finished = wait([running], timeout=0.1).done
            sizes += connection.execute(held).fetchone()
            if finished:
                return *running.result(), (max(sizes) - sizes[-1]) / 2**20


def heading(*cells: str) -> None:
    print()
    row(*cells)
    row(*["---"] * len(cells))


def row(*cells: object) -> None:
    def text(cell: object) -> str:
        if isinstance(cell, float) and cell >= 100:
            cell = round(cell)
        return f"{cell:.3g}" if isinstance(cell, float) else f"{cell:,}" if isinstance(cell, int) else str(cell or "")

    print("| " + " | ".join(map(text, cells)) + " |", flush=True)


def geometric_mean(ratios: Sequence[float]) -> str:
    return f"{statistics.geometric_mean(ratios):.2f}" if ratios else "not measured"

"""What the benchmarks share: the server, timing, memory, and printing."""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import psycopg
from psycopg.conninfo import make_conninfo

from xdmsql.postgres.server import PrivateServer

DATA = Path(__file__).parents[2] / "shared" / "data"


def arguments(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--dsn", help="a server on which to create a scratch database; by default a private one")
    parser.add_argument("--repeats", type=int, default=3, help="each figure is the median of this many runs")
    return parser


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
        print(f"PostgreSQL {connection.info.server_version // 10000}, {os.cpu_count()} cores\n")
        connection.execute(f"CREATE DATABASE {name}")
        try:
            yield make_conninfo(dsn, dbname=name)
        finally:
            connection.execute(f"DROP DATABASE {name} WITH (FORCE)")


def seconds(job: Callable[[], object]) -> float:
    started = time.perf_counter()
    job()
    return time.perf_counter() - started


def median_seconds(job: Callable[[], object], repeats: int) -> float:
    return statistics.median(seconds(job) for _ in range(repeats))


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


def heading(*cells: str) -> None:
    print()
    row(*cells)
    row(*["---"] * len(cells))


def row(*cells: object) -> None:
    def text(cell: object) -> str:
        return f"{cell:.3g}" if isinstance(cell, float) else f"{cell:,}" if isinstance(cell, int) else str(cell or "")

    print("| " + " | ".join(map(text, cells)) + " |", flush=True)


def geometric_mean(ratios: Sequence[float]) -> str:
    return f"{statistics.geometric_mean(ratios):.2f}" if ratios else "not measured"

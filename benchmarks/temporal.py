"""Predicting in time, from tables in PostgreSQL to scores there, beside getML and featuretools with LightGBM.

Each run is a new process, and xdmsql keeps nothing between runs. getML runs without a network, under unshare -n, so it
needs the right to that and a server on a Unix socket.
"""

import gzip
import statistics
import subprocess
import sys
from pathlib import Path

import psycopg
from harness import DATA, arguments, heading, row, scratch_database
from temporal_tasks import SHOP, TASKS, Task

import xdmsql

F1_TABLES = "circuits constructors drivers races results standings constructor_results constructor_standings qualifying"
RAW = """
CREATE TEMP TABLE raw (invoice text, stock_code text, description text, quantity int, invoice_date timestamp,
                       unit_price numeric, customer int, country text)
"""
AUC = """
SELECT (sum(rank) FILTER (WHERE class) - sum(class::int) * (sum(class::int) + 1) / 2.0)
       / sum(class::int) / sum((NOT class)::int)
FROM (SELECT class, rank() OVER (ORDER BY score) + (count(*) OVER (PARTITION BY score) - 1) / 2.0 AS rank
      FROM {scores} JOIN {examples} USING (unit, time)) ranked
"""
MAE = "SELECT avg(abs(score - class)) FROM {scores} JOIN {examples} USING (unit, time)"
# The engine listens on the loopback device, which is down in a new network namespace.
WITHOUT_NETWORK = [
    "unshare",
    "-n",
    sys.executable,
    "-c",
    "import fcntl, os, socket, struct, sys; fcntl.ioctl(socket.socket(), 0x8914, struct.pack('16sH22x', b'lo', 0x41));"
    "os.execv(sys.argv[1], sys.argv[1:])",
]


def create(connection: psycopg.Connection, schema: str, customers: int) -> None:
    def copy(table: str, rows: bytes) -> None:
        with connection.cursor().copy(f"COPY {table} FROM STDIN CSV HEADER") as stream:
            stream.write(rows)

    folder = DATA / "relational"
    connection.execute(f"DROP SCHEMA IF EXISTS {schema}, {schema}_task CASCADE; DISCARD TEMP")
    connection.execute(f"CREATE SCHEMA {schema}; SET search_path = {schema}")
    if schema == "f1":
        connection.execute((folder / "f1/schema.sql").read_text())
        for table in F1_TABLES.split():
            copy(table, (folder / f"f1/{table}.csv").read_bytes())
        connection.execute((folder / "f1/tasks.sql").read_text())
    elif schema == "retail":
        connection.execute(RAW)
        copy("raw", gzip.decompress((DATA / "baskets/online_retail.csv.gz").read_bytes()))
        connection.execute((folder / "online_retail/tables.sql").read_text())
    else:
        connection.execute(SHOP.format(customers=customers))
    connection.execute("RESET search_path")
    connection.execute("VACUUM ANALYZE")


def attach(dsn: str, connection: psycopg.Connection, task: Task) -> None:
    """Start a new catalogue, so that no run finds an earlier one's work."""
    connection.execute("DROP TABLE IF EXISTS scores")
    for (schema,) in connection.execute("SELECT nspname FROM pg_namespace WHERE nspname LIKE 'xdm%'").fetchall():
        connection.execute(f"DROP SCHEMA {schema} CASCADE")
    with xdmsql.connect(dsn) as db:
        db.attach(schema=task.schema, name=task.schema)
        for name, test in (("training", "<>"), ("testing", "=")):
            db.attach(query=f"SELECT unit, time, class FROM {task.examples} WHERE split {test} 'test'", name=name)


def run(dsn: str, connection: psycopg.Connection, side: str, python: str, name: str) -> tuple[float, float, float]:
    """Seconds, the test score and megabytes."""
    task, script = TASKS[name], Path(__file__).with_name("temporal_peer.py")
    attach(dsn, connection, task)
    command = [*(WITHOUT_NETWORK if side == "getml" else ()), python, script, side, dsn, name]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(f"{side} failed on {name}: {done.stderr[-2000:]}")
    seconds, megabytes, process = done.stdout.split()[-3:]
    own = (
        f"(SELECT unit, time, {'value' if task.is_regression else 'p_true'} AS score FROM xdm_main.scores_{process}) s"
    )
    scoring = (MAE if task.is_regression else AUC).format(
        scores=own if side == "xdmsql" else "scores", examples=task.examples
    )
    return float(seconds), float(connection.execute(scoring).fetchone()[0]), float(megabytes)


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--peer-python", help="a Python that has getML, featuretools, LightGBM and psycopg")
    parser.add_argument("--peers", nargs="*", default=["getml", "featuretools"], help="those to run with it")
    parser.add_argument("--tasks", nargs="*", default=list(TASKS), choices=TASKS)
    parser.add_argument("--customers", nargs="*", type=int, default=[100_000], help="of the shop, with 20 rows each")
    options, _ = parser.parse_known_args()
    sides = {"xdmsql": sys.executable} | dict.fromkeys(
        options.peers if options.peer_python else (), options.peer_python
    )
    with scratch_database(options.dsn) as dsn, psycopg.connect(dsn, autocommit=True) as connection:
        heading("task", "side", "seconds", "times xdmsql's", "test AUC or MAE", "client MB")
        for name in options.tasks:
            for customers in options.customers if name == "shop" else [0]:
                create(connection, TASKS[name].schema, customers)
                own = None
                for side, python in sides.items():
                    repeats = 1 if side == "featuretools" or customers > 100_000 else options.repeats
                    runs = [run(dsn, connection, side, python, name) for _ in range(repeats)]
                    seconds, score, megabytes = map(statistics.median, zip(*runs, strict=True))
                    own = own or seconds
                    task = f"{name} of {customers:,}" if customers else name
                    row(task, side, seconds, seconds / own, f"{score:.3f}", megabytes)


if __name__ == "__main__":
    main()

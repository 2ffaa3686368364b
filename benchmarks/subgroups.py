"""`mine subgroups` beside the round trip of pysubgroup: the best subgroup on public tables, and the time on large ones.

Both look for a high share or mean with up to three conditions, by n ** 0.5 * (mean - average). pysubgroup has its
default selectors, and counts with the best quality and the least time of its searches.
"""

import subprocess
from functools import partial
from pathlib import Path

import psycopg
from generated import POLICIES
from harness import DATA, arguments, heading, row, scratch_database, timed

import xdmsql

PUBLIC = (("adult_train", "income", ">50K"), ("telco", "churn", "Yes"), ("housing", "median_house_value", ""))
DEPTH = 3


def copy_public(connection: psycopg.Connection, db: xdmsql.Database, name: str) -> None:
    item = db.load(DATA / "tables" / f"{name}.csv.gz", name=f"{name}_file")
    columns = ", ".join(f'"{column}"' for column in item.columns() if column != "customerid")
    connection.execute(f"CREATE TABLE {name} AS SELECT {columns} FROM {item.view}; ANALYZE {name}")


def best_quality(db: xdmsql.Database, table: str, column: str, label: str) -> float:
    options = {"positive": label or None, "direction": "high", "max_conditions": DEPTH}
    found = db.mine_subgroups(table, class_=column, force=True, **options)
    best = found.rows()[0]
    return best["count"] ** 0.5 * (best["share" if label else "mean"] - best["average"])


def with_pysubgroup(python: str, dsn: str, table: str, column: str, label: str) -> tuple[float, float]:
    """The least seconds and the best quality of its searches."""
    searches = ("BeamSearch", "Apriori", "DFS" if label else "DFSNumeric")
    words = [python, Path(__file__).with_name("pysubgroup_peer.py"), dsn, table, column, label, str(DEPTH), *searches]
    lines = subprocess.run(words, check=True, stdout=subprocess.PIPE, text=True).stdout.splitlines()
    seconds, qualities = zip(
        *(map(float, line.split()[1:]) for line in lines if line.startswith("result")), strict=True
    )
    return min(seconds), max(qualities)


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--pysubgroup", help="a Python that has it and psycopg")
    parser.add_argument("--rows", nargs="*", type=int, default=[100_000, 1_000_000], help="of the generated tables")
    parser.add_argument("--public", nargs="*", default=[name for name, *_ in PUBLIC], help="the public tables")
    options, _ = parser.parse_known_args()
    with scratch_database(options.dsn) as dsn, psycopg.connect(dsn, autocommit=True) as pg, xdmsql.connect(dsn) as db:
        jobs = [job for job in PUBLIC if job[0] in options.public]
        for name, *_ in jobs:
            copy_public(pg, db, name)
        for rows in options.rows:
            pg.execute(f"SELECT setseed(0.5); {POLICIES.format(rows=rows)}; ALTER TABLE policies DROP COLUMN id")
            pg.execute(f"ALTER TABLE policies RENAME TO policies_{rows}; ANALYZE policies_{rows}")
            jobs.append((f"policies_{rows}", "outcome", "claim"))
        heading("table", "quality", "pysubgroup's", "seconds", "pysubgroup's", "times as fast")
        for job in jobs:
            db.attach(job[0])
            ours = timed(partial(best_quality, db, *job), options.repeats)
            if options.pysubgroup:
                seconds, quality = with_pysubgroup(options.pysubgroup, dsn, *job)
                row(job[0], ours.result, quality, ours.seconds, seconds, seconds / ours.seconds)
            else:
                row(job[0], ours.result, "", ours.seconds, "", "")

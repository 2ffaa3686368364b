"""Rules from a table in PostgreSQL to a table in PostgreSQL, beside the peers' round trips.

Also checks every count of data/baskets/expected.csv.
"""

import csv
import gzip
import statistics
import warnings
from argparse import Namespace
from functools import partial

import psycopg
from basket_peers import arules, mlxtend_rules, pyfim_rules, rusket_rules
from harness import (
    DATA,
    arguments,
    check,
    geometric_mean,
    heading,
    peer_connection,
    row,
    scratch_database,
    seconds,
    timed,
)

import xdmsql

BASKETS = DATA / "baskets"
Case = dict[str, str]


def table_of(case: Case) -> str:
    return case["dataset"].lower().replace("-", "_")


def create_table(connection: psycopg.Connection, case: Case) -> None:
    table, name = table_of(case), case["dataset"]
    if name in ("online_retail", "groceries"):
        lines = (
            "basket text, item text, description text, quantity int, at timestamp, price numeric, who int, land text"
        )
        connection.execute(f"CREATE TABLE {table} ({lines if name == 'online_retail' else 'basket int, item text'})")
        path = next(BASKETS.glob(f"{name}.csv*"))
        with connection.cursor().copy(f"COPY {table} FROM STDIN CSV HEADER") as copy:
            copy.write(gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes())
    else:
        connection.execute(f"CREATE TABLE {table} (basket int, item int)")
        with (
            gzip.open(BASKETS / f"{name}.dat.gz", "rt") as file,
            connection.cursor().copy(f"COPY {table} FROM STDIN") as copy,
        ):
            for basket, line in enumerate(file):
                copy.write("".join(f"{basket}\t{item}\n" for item in line.split()))
    connection.execute(f"VACUUM ANALYZE {table}")
    connection.execute("CHECKPOINT")


def mine(database: xdmsql.Database, case: Case, **more: object) -> xdmsql.Item:
    database.attach(table_of(case), name="source")
    return database.mine_rules(
        "source", support=case["min_support"], confidence=case["min_confidence"], name="rules", **more
    )


def first_run_seconds(dsn: str, case: Case) -> float:
    """On a new connection, with nothing kept from any earlier run. Attaching is part of it."""
    with xdmsql.connect(dsn) as database:
        taken = seconds(lambda: mine(database, case))
        check("xdmsql", len(database["rules"]), case["rules_single_head"])
        database.drop("source", cascade=True)
    return taken


def verify(dsn: str, case: Case) -> None:
    with xdmsql.connect(dsn) as database:
        database.attach(table_of(case), name="source")
        database.mine_itemsets("source", support=case["min_support"], name="sets")
        (totals,) = database.sql("SELECT count(*) AS sets, sum(count) AS counts, max(size) AS longest FROM sets")
        for found, column in zip(totals.values(), ("itemsets", "support_count_sum", "longest"), strict=True):
            check(column, found, case[column])
        for column, heads in (("rules_single_head", 1), ("rules_any_head", "N")):
            if case[column]:
                check(column, len(mine(database, case, max_head=heads)), case[column])
        database.drop("source", cascade=True)


def peer_seconds(dsn: str, connection: psycopg.Connection, case: Case, options: Namespace) -> dict[str, float]:
    table, thresholds = table_of(case), (int(case["min_count"]), float(case["min_confidence"]))
    runs = {"pyfim": timed(partial(pyfim_rules, connection, table, *thresholds), options.repeats)}
    # These two make the rules with heads of every size, which for some rows is too many.
    if case["rules_any_head"] and not options.quick:
        runs["rusket"] = timed(partial(rusket_rules, connection, table, *thresholds), options.repeats)
        runs["mlxtend"] = timed(partial(mlxtend_rules, connection, table, *thresholds))
    if options.rscript and not options.quick:
        runs["arules"] = timed(partial(arules, options.rscript, dsn, table, "rules", *thresholds))
    for name, run in runs.items():
        check(name, run.result, case["rules_single_head"])
    return {name: run.seconds for name, run in runs.items()}


def expected_cases(only: str) -> list[Case]:
    with (BASKETS / "expected.csv").open() as file:
        return [case for case in csv.DictReader(file) if only in case["dataset"]]


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--only", default="", help="datasets whose names contain this")
    parser.add_argument("--quick", action="store_true", help="only xdmsql and pyfim")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    cases = expected_cases(options.only)
    with_rules = [case for case in cases if case["rules_single_head"] and case["dataset"] != "groceries"]
    with scratch_database(options.dsn) as dsn, peer_connection(dsn) as connection:
        for case in {case["dataset"]: case for case in cases}.values():
            create_table(connection, case)
        first_run_seconds(dsn, with_rules[0])  # creates the catalogue and imports the modules
        ratios: dict[str, list[float]] = {name: [] for name in ("pyfim", "rusket", "arules", "mlxtend", "the fastest")}
        heading("data", "count", "rules", "xdmsql s", *(f"{name} s" for name in [*ratios][:-1]), "xdmsql / fastest")
        for case in with_rules:
            ours = statistics.median(first_run_seconds(dsn, case) for _ in range(options.repeats))
            theirs = peer_seconds(dsn, connection, case, options)
            for name, taken in (theirs | {"the fastest": min(theirs.values())}).items():
                ratios[name].append(ours / taken)
            counts = int(case["min_count"]), int(case["rules_single_head"])
            row(case["dataset"], *counts, ours, *map(theirs.get, [*ratios][:-1]), ratios["the fastest"][-1])
        print("\nxdmsql's time over a peer's, as geometric means:", end=" ")
        print(", ".join(f"{name} {geometric_mean(own)}" for name, own in ratios.items()))
        if not options.quick:
            for case in cases:
                verify(dsn, case)
            print(f"\nAll counts of {len(cases)} rows are as expected.")

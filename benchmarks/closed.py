"""Closed and maximal itemsets beside pyfim's round trip.

Checks every closed and maximal count of data/baskets/expected.csv on the way.
"""

from functools import partial

import psycopg
from association import Case, create_table, expected_cases, table_of
from basket_peers import pyfim_sets
from harness import Timed, arguments, check, geometric_mean, heading, peer_connection, row, scratch_database, timed

import xdmsql

KINDS = ("closed", "maximal")


def first_run(dsn: str, case: Case, kind: str) -> Timed:
    """On a new connection, with nothing kept from any earlier run. Attaching is part of it."""

    def mine() -> int:
        database.attach(table_of(case), name="source")
        return len(database.mine_itemsets("source", support=case["min_support"], name="found", **{kind: True}))

    with xdmsql.connect(dsn) as database:
        run = timed(mine)
        database.drop("source", cascade=True)
    return run


def beside_pyfim(dsn: str, connection: psycopg.Connection, case: Case, kind: str, repeats: int) -> tuple[float, float]:
    ours = timed(partial(first_run, dsn, case, kind), repeats)
    theirs = timed(partial(pyfim_sets, connection, table_of(case), int(case["min_count"]), kind), repeats)
    for run in (ours, theirs):
        check(f"{kind} sets of {case['dataset']}", run.result, case[kind])
    return ours.seconds, ours.seconds / theirs.seconds


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--only", default="", help="datasets whose names contain this")
    options = parser.parse_args()
    cases = expected_cases(options.only)
    with scratch_database(options.dsn) as dsn, peer_connection(dsn) as connection:
        for case in {case["dataset"]: case for case in cases}.values():
            create_table(connection, case)
        first_run(dsn, cases[0], "closed")  # creates the catalogue and imports the modules
        heading("data", "count", *(title for kind in KINDS for title in (f"{kind} sets", "xdmsql s", "/ pyfim")))
        ratios: dict[str, list[float]] = {kind: [] for kind in KINDS}
        for case in cases:
            runs = {kind: beside_pyfim(dsn, connection, case, kind, options.repeats) for kind in KINDS}
            if case["dataset"] != "groceries":  # as for rules, only checked
                cells = (cell for kind in KINDS for cell in (int(case[kind]), *runs[kind]))
                row(case["dataset"], int(case["min_count"]), *cells)
                for kind in KINDS:
                    ratios[kind].append(runs[kind][1])
        print("\nGeometric means:", ", ".join(f"{kind} {geometric_mean(own)}" for kind, own in ratios.items()))

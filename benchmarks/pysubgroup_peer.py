"""The round trip of pysubgroup on a table in PostgreSQL. It runs in a Python that has it.

Arguments: the DSN, the table, the target, its class or "" for a number, the depth, and the searches to time. For each
it prints the seconds, with reading the table and storing the list, and the best n ** 0.5 * (mean - average).
"""

import io
import sys
import time
import warnings

import pandas as pd
import psycopg
import pysubgroup as ps


def round_trip(connection: psycopg.Connection, table: str, column: str, label: str, depth: int, search: str) -> float:
    with connection.cursor().copy(f"COPY {table} TO STDOUT CSV HEADER") as copy:
        frame = pd.read_csv(io.BytesIO(b"".join(copy)))
    frame = frame.astype(dict.fromkeys(frame.select_dtypes(exclude="number"), "category"))  # which compares faster
    target = ps.BinaryTarget(column, label) if label else ps.NumericTarget(column)
    quality = ps.StandardQF(0.5) if label else ps.StandardQFNumeric(0.5)
    selectors = ps.create_selectors(frame, ignore=[column])
    task = ps.SubgroupDiscoveryTask(frame, target, selectors, quality, result_set_size=20, depth=depth)
    found = [subgroup for _, subgroup, _ in getattr(ps, search)().execute(task).results]
    connection.execute("DROP TABLE IF EXISTS peer_subgroups; CREATE TABLE peer_subgroups (condition text)")
    connection.cursor().executemany("INSERT INTO peer_subgroups VALUES (%s)", [[str(one)] for one in found])
    outcomes = frame[column] == label if label else frame[column]
    covered = outcomes[found[0].covers(frame)]
    return len(covered) ** 0.5 * (covered.mean() - outcomes.mean())


def main() -> None:
    warnings.simplefilter("ignore")
    dsn, table, column, label, depth, *searches = sys.argv[1:]
    with psycopg.connect(dsn, autocommit=True) as connection:
        for search in searches:
            started = time.perf_counter()
            quality = round_trip(connection, table, column, label, int(depth), search)
            print("result", time.perf_counter() - started, quality)


if __name__ == "__main__":
    main()

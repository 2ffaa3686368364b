"""A nightly job: `load --from` beside pg_dump piped into psql, and many refreshes that keep three versions."""

import statistics
import subprocess

import psycopg
from harness import arguments, command, heading, row, scratch_database, seconds, timed

import xdmsql
from xdmsql.postgres.binaries import find_binaries

SHOP = """
    CREATE SCHEMA shop;
    CREATE TABLE shop.customer AS
    SELECT n AS id, md5(n::text) AS name, 'region ' || n % 40 AS region FROM generate_series(1, {rows} / 20) n;
    CREATE TABLE shop.invoice AS
    SELECT n AS id, 1 + n::bigint * 7919 % ({rows} / 20) AS customer,
           timestamp '2024-01-01' + n * interval '1 minute' AS issued
    FROM generate_series(1, {rows} / 4) n;
    CREATE TABLE shop.line AS
    SELECT 1 + n % ({rows} / 4) AS invoice, 'product ' || n::bigint * 104729 % 3000 AS product, 1 + n % 5 AS quantity,
           round((n % 9999) / 100.0, 2) AS price
    FROM generate_series(1, {rows}) n;
    ALTER TABLE shop.customer ADD PRIMARY KEY (id);
    ALTER TABLE shop.invoice ADD PRIMARY KEY (id), ADD FOREIGN KEY (customer) REFERENCES shop.customer;
    ALTER TABLE shop.line ADD FOREIGN KEY (invoice) REFERENCES shop.invoice;
    ANALYZE
    """
CATALOGUE = """
    SELECT (SELECT count(*) FROM pg_class), (SELECT count(*) FROM xdm.item_versions),
           (SELECT count(*) FROM xdm.step_records), pg_database_size(current_database()) / 1e6::float8
    """


def copying(server: str | None, rows: int, repeats: int) -> None:
    with scratch_database(server) as target, psycopg.connect(target, autocommit=True) as ours:
        ours.execute(f"CREATE DATABASE {ours.info.dbname}_source")
        source = psycopg.conninfo.make_conninfo(target, dbname=f"{ours.info.dbname}_source")
        with psycopg.connect(source, autocommit=True) as theirs:
            theirs.execute(SHOP.format(rows=rows))
        programs, peaks = find_binaries(None), []

        def dump_and_restore() -> None:
            with subprocess.Popen([programs / "pg_dump", "--clean", "--if-exists", source], stdout=-1) as dump:
                subprocess.run([programs / "psql", "-qX", target], stdin=dump.stdout, capture_output=True, check=True)

        def load() -> None:
            peaks.append(command(target, "load", "--from", source, "--schema", "shop", "--force")[1])

        own, peer = timed(load, repeats).seconds, timed(dump_and_restore, repeats).seconds
        row(rows + rows // 4 + rows // 20, own, peer, own / peer, max(peaks))
        ours.execute(f"DROP DATABASE {ours.info.dbname}_source WITH (FORCE)")


def refreshing(server: str | None, nights: int) -> None:
    with scratch_database(server) as dsn, psycopg.connect(dsn, autocommit=True) as pg, xdmsql.connect(dsn) as db:
        pg.execute("CREATE TABLE sale AS SELECT n / 3 AS basket, 'item ' || n % 7 item FROM generate_series(1, 90) n")
        db.load("sale", from_=dsn)
        db.mine_itemsets("sale", group="basket", item="item", count=2, name="sets")
        db.mine_rules("sale", group="basket", item="item", count=2, name="rules")
        db.select("rules", where="LIFT > 1", name="lifting")
        times = []
        for night in range(1, nights + 1):
            pg.execute("INSERT INTO sale VALUES (%s, 'item 1')", [100 + night])
            times.append(seconds(lambda: db.refresh(keep_versions=3)))
            if night % 10 == 0:
                pg.execute("VACUUM")  # these nights pass too fast for autovacuum
            if night in (10, nights // 2, nights):
                row(night, statistics.median(times[-10:]), *pg.execute(CATALOGUE).fetchone())


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--rows", type=int, nargs="*", default=[100_000, 4_000_000], help="of the largest table")
    parser.add_argument("--nights", type=int, default=1000)
    options = parser.parse_known_args()[0]
    heading("rows", "load --from, s", "pg_dump into psql, s", "ratio", "client MB")
    for rows in options.rows:
        copying(options.dsn, rows, options.repeats)
    heading("refreshes", "median of the last ten, s", "rows of pg_class", "versions", "steps", "database MB")
    refreshing(options.dsn, options.nights)

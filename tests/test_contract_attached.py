"""Every registered operator gives the same rows on a production server's tables as on an ordinary copy."""

import csv
import re
from pathlib import Path

import psycopg
import pytest
from psycopg.conninfo import make_conninfo

import xdmsql
from xdmsql.operators.protocol import operator_named, operator_names

pytestmark = pytest.mark.sql_heavy

# Beside the bundled rows, names that tie in count and that other collations order differently.
_, *BUNDLED = csv.reader((Path(xdmsql.__file__).with_name("cli") / "purchases.csv").read_text().splitlines())
ADDED = [[r, f"2026-03-0{r}", name, "1.50"] for r in "2457" for name in ("Zest", "apple", "Éclair", "Tea")]
ROWS = sorted(BUNDLED + ADDED)

LONG = '"Sales ""26"" %s; {x}"."' + "ä long name " * 4 + '"'
SETTINGS = """
    search_path = traps, public, pg_catalog; DateStyle = 'SQL, DMY'; TimeZone = 'Pacific/Chatham'
    IntervalStyle = sql_standard; extra_float_digits = -5; bytea_output = escape; array_nulls = off
    standard_conforming_strings = off; transform_null_equals = on; default_transaction_isolation = serializable
    quote_all_identifiers = on; backslash_quote = off; xmloption = document; client_encoding = latin1
    """
# Those without `any` hide a built-in function, and the others outbid one.
TRAPS = """
    unnest(text[]); unnest(int[]); unnest(bigint[]); unnest(smallint[]); cardinality(text[]); cardinality(int[])
    array_to_string(text[], text); array_remove(text[], text); array_position(int[], int); to_jsonb(text)
    format(text, text, text); quote_ident(text); quote_ident(name); hashtext(text); set_config(text, text, bool)
    current_setting(text); to_regclass(text); pg_backend_pid(); now(); length(text); ln(float8); version()
    """
PARTITIONED = f"""
    CREATE SCHEMA {LONG.split(".")[0]};
    CREATE DOMAIN money_value AS numeric(6, 2) CHECK (VALUE > 0);
    CREATE DOMAIN price AS money_value;
    CREATE COLLATION lenient (provider = icu, locale = 'und-u-ks-level3', deterministic = false);
    CREATE TABLE {LONG} (receipt bigint, day date, product varchar(20) COLLATE lenient, price price,
                         PRIMARY KEY (receipt, day, product))
        PARTITION BY HASH (receipt);
    CREATE TABLE even PARTITION OF {LONG} FOR VALUES WITH (MODULUS 2, REMAINDER 0);
    CREATE TABLE odd PARTITION OF {LONG} FOR VALUES WITH (MODULUS 2, REMAINDER 1)
    """
# Its lock would be taken for one that a run has left.
WITHOUT_AUTOVACUUM = "ALTER TABLE {} SET (autovacuum_enabled = false)"
MANY_TYPES = """
    CREATE TYPE product AS ENUM ('tea', 'Éclair', 'milk', 'jam', 'Tea', 'butter', 'bread', 'apple', 'Zest');
    CREATE TABLE typed (
        receipt smallint, day date, product product, price float8, tags text[], extra jsonb, note json,
        paid timestamptz, wait interval, code bytea, PRIMARY KEY (receipt, day, product))
    """
FILL_TYPES = """
    UPDATE typed SET tags = ARRAY[product::text, 'NULL', NULL], extra = jsonb_build_object('r', receipt % 2),
                     note = '{"a":  1}', paid = day::timestamp AT TIME ZONE 'UTC', price = price / 3 * 3.0000001,
                     wait = receipt % 3 * interval '1 day 1 hour', code = 'ab'
    """
# The policy's function finds its table only on the user's search path.
POLICY = """
    ALTER TABLE typed OWNER TO postgres;
    GRANT SELECT ON typed TO analyst;
    INSERT INTO typed (receipt, day, product) SELECT 99, '2026-03-09', unnest(enum_range(NULL::product));
    CREATE TABLE hidden AS SELECT 99 AS receipt;
    GRANT SELECT ON hidden TO analyst;
    CREATE FUNCTION may_see(integer) RETURNS boolean LANGUAGE plpgsql STABLE
        AS 'BEGIN RETURN $1 NOT IN (SELECT receipt FROM hidden); END';
    ALTER TABLE typed ENABLE ROW LEVEL SECURITY;
    CREATE POLICY own ON typed USING (may_see(receipt))
    """


def entries(text):
    return re.split(r"\s*[;\n]\s*", text.strip())


def fill(pg, table, rows):
    with pg.cursor().copy(f"COPY {table} (receipt, day, product, price) FROM STDIN".encode()) as copy:
        for row in rows:
            copy.write_row(row)


def make_typed(pg):
    pg.execute(MANY_TYPES)
    fill(pg, "typed", ROWS)
    pg.execute(FILL_TYPES)


@pytest.fixture(params=operator_names())
def operator(request):
    return operator_named(request.param)


@pytest.fixture(scope="module")
def ordinary(module_dsn, tmp_path_factory):
    dsn, path = module_dsn(), tmp_path_factory.mktemp("ordinary") / "purchases.csv"
    path.write_text("receipt,day,product,price\n" + "".join(",".join(row) + "\n" for row in ROWS), "utf-8")
    with psycopg.connect(dsn, autocommit=True) as pg:
        make_typed(pg)
    with xdmsql.connect(dsn, "partitioned") as loaded, xdmsql.connect(dsn, "typed") as typed:
        loaded.load(path, keys=["receipt,day,product"])
        typed.attach("typed", name="purchases", snapshot=True)
        yield {"partitioned": loaded, "typed": typed}


@pytest.fixture(scope="module")
def hostile(module_dsn):
    """Its DSN, and a superuser's connection from before it had odd settings."""
    try:
        dsn = module_dsn("TEMPLATE template0 LOCALE_PROVIDER icu ICU_LOCALE 'en-US'")
    except psycopg.errors.FeatureNotSupported:
        pytest.skip("needs a server with ICU")
    with psycopg.connect(dsn, autocommit=True) as pg:
        pg.execute(PARTITIONED.encode())
        make_typed(pg)
        for table in ("even", "odd", "typed"):
            pg.execute(WITHOUT_AUTOVACUUM.format(table))
    with psycopg.connect(dsn, user="postgres", autocommit=True) as owner:
        owner.execute(POLICY)
        if owner.execute("SELECT FROM pg_available_extensions WHERE name = 'intarray'").rowcount:
            owner.execute("CREATE EXTENSION intarray")
        owner.execute("CREATE SCHEMA traps; GRANT USAGE ON SCHEMA traps TO PUBLIC")
        for trap in entries(TRAPS):
            owner.execute(
                f"CREATE FUNCTION traps.{trap} RETURNS int LANGUAGE plpgsql AS $$BEGIN RAISE '{trap} ran'; END$$"
            )
        for setting in entries(SETTINGS):
            owner.execute(f"ALTER DATABASE {owner.info.dbname} SET {setting}")
        for database, table in (("partitioned", LONG), ("typed", "typed")):
            with xdmsql.connect(dsn, database) as db:
                db.attach(table, name="purchases")
        yield dsn, owner


@pytest.fixture
def every_step_split(monkeypatch):
    monkeypatch.setattr("xdmsql.postgres.runner.SPLIT_WORK", 0)


def outcome(db, operator):
    """All rows of all results, without the SQL that names a pattern's tables."""
    try:
        items = db.apply(operator.example, force=True)
    except xdmsql.InputError as error:
        return str(error)
    tables = [item.rows(table=table) for item in items for table in (None, *item.tables)]
    # In scores, a loaded file's whole numbers are numerics, since its next version may have decimals.
    tables = [[row | {"receipt": int(row["receipt"])} if "receipt" in row else row for row in rows] for rows in tables]
    return [[{k: repr(v) for k, v in row.items() if k != "sql"} for row in rows] for rows in tables]


def assert_free_to_alter(owner, table):
    with owner.transaction(force_rollback=True):
        owner.execute(f"LOCK TABLE {table} NOWAIT; ALTER TABLE {table} ALTER day TYPE text".encode())
        owner.execute(f"DROP TABLE {table}".encode())
        owner.execute("DROP COLLATION lenient; DROP DOMAIN price" if table == LONG else "DROP TYPE product")


def test_a_table_that_is_being_written_gives_the_rows_of_one_moment(operator, ordinary, hostile, every_step_split):
    dsn, owner = hostile
    owner.execute(f"TRUNCATE {LONG}".encode())
    fill(owner, LONG, reversed(ROWS))
    written = []

    def write(name, text):
        is_read = "SELECT FROM pg_locks WHERE relation = 'even'::regclass AND mode = 'AccessShareLock'"
        if len(written) < 20 and (written or owner.execute(is_read).rowcount):
            fill(owner, LONG, [[9 + len(written), "2026-03-09", product, "7.00"] for product in ("bread", "tea")])
            written.append(name)

    expected = outcome(ordinary["partitioned"], operator)
    assert isinstance(expected, list)
    with xdmsql.connect(dsn, "partitioned", connections=3, on_step=write) as db:
        assert outcome(db, operator) == expected
        assert written
        assert_free_to_alter(owner, LONG)


def test_row_level_security_and_odd_types_within_one_connection(operator, ordinary, hostile, every_step_split):
    dsn, owner = hostile
    name, connections = operator.grammar.name, set()

    def count_connections(step, text):
        connections.update(owner.execute("SELECT pid FROM pg_stat_activity WHERE application_name = %s", [name]))

    dsn = make_conninfo(dsn, application_name=name)
    with xdmsql.connect(dsn, "typed", connections=1, memory=1, on_step=count_connections) as db:
        assert outcome(db, operator) == outcome(ordinary["typed"], operator)
        assert len(connections) <= 1
        assert_free_to_alter(owner, "typed")


@pytest.mark.parametrize("database", ["partitioned", "typed"])
def test_showing_and_exporting_agree(database, ordinary, hostile):
    dsn, owner = hostile
    owner.execute(f"TRUNCATE {LONG}".encode())
    fill(owner, LONG, ROWS)
    with xdmsql.connect(dsn, database) as db:
        copy, expected = (
            db.attach(LONG if database == "partitioned" else "typed", name="copy", snapshot=True),
            ordinary[database]["purchases"],
        )
        assert copy.rows() == db["purchases"].rows() == expected.rows()
        assert copy.describe() == expected.describe()
        _, *rows, end = "".join(copy.xml()).splitlines()
        assert [*rows, end] == "".join(expected.xml()).splitlines()[1:]
        assert [row[:5] for row in rows] == ["<ROW "] * len(ROWS)
        assert db["purchases"].xpath("count(ROW[@product = 'tea'])") == 4
        assert db.sql("SELECT count(*) AS n FROM purchases") == [{"n": len(ROWS)}]
        assert_free_to_alter(owner, LONG if database == "partitioned" else "typed")

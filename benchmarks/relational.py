"""Coverage tests and WARMR beside SWI-Prolog, and the bias from keys on Chinook and on a generated shop."""

import csv
import random
import re
import subprocess
import tempfile
import time
from functools import partial
from pathlib import Path
from unittest.mock import patch
from xml.sax.saxutils import escape

import psycopg
from harness import DATA, arguments, command, heading, median_seconds, row, scratch_database, seconds

import xdmsql
from xdmsql.operators.relational.coverage_engine import CoverageEngine

RELATIONAL = DATA / "relational"
NO_CHARGE = '<BIAS><IGNORE column="atom.charge"/></BIAS>'

# For each molecule, the first proof of each query. It prints the counts, then the seconds of the tests alone.
RUNNER = """
main :- get_time(T0), findall(M, key(M), Keys), size(Size),
        findall(N, (between(1, Size, I), aggregate_all(count, (member(M, Keys), once(q(I, M))), N)), Counts),
        get_time(T1), T is T1 - T0, forall(member(N, Counts), writeln(N)), writeln(T).
"""

CHEMISTRY = ["atom(+molecule, +-atom, #, #, _)", "bond(+molecule, +atom, -atom, #)"]
SEARCHES = {
    "mutagenesis, 4 literals": ("molecule", CHEMISTRY, {"support": 0.2, "max_literals": 4}),
    "mutagenesis, 5 literals": ("molecule", CHEMISTRY, {"support": 0.2, "max_literals": 5}),
    "trains1000": (
        "train",
        [
            "car(train_id: +train, car_id: -car)",
            *(f"car(car_id: +car, {column}: #)" for column in ("length", "roof", "wheels")),
            "load(car_id: +car, shape: #, quantity: #)",
        ],
        {"support": 0.05, "max_literals": 5},
    ),
    "bongard": (
        "picture",
        [
            *(f"{shape}(+picture, +-object)" for shape in ("triangle", "square", "circle")),
            "inside(+picture, +object, +-object)",
            "config(+picture, +object, #)",
        ],
        {"support": 0.02, "max_literals": 6},
    ),
}

SHOP = """
CREATE SCHEMA {s}; SET search_path = {s}; SELECT setseed(0.5);
CREATE TABLE agent AS SELECT id, 'agent ' || id AS name, 'office ' || id % 4 AS office FROM generate_series(1, 20) id;
CREATE TABLE category AS SELECT id, 'category ' || id AS name FROM generate_series(1, 20) id;
CREATE TABLE product AS SELECT id, 1 + floor(20 * random() ^ 2)::int AS category_id,
    round((100 * random())::numeric, 2) AS price FROM generate_series(1, 2000) id;
CREATE TABLE customer AS SELECT id, 'region ' || floor(8 * random()) AS region, 18 + floor(60 * random())::int AS age,
    1 + floor(20 * random())::int AS agent_id FROM generate_series(1, {n}) id;
CREATE TABLE sale AS SELECT id, 1 + floor({n} * random())::int AS customer_id,
    date '2025-01-01' + floor(365 * random())::int AS day,
    (ARRAY['web', 'shop', 'phone'])[1 + floor(3 * random())] AS channel
    FROM generate_series(1, 3 * {n}) id;
CREATE TABLE line AS SELECT id, 1 + floor(3 * {n} * random())::int AS sale_id,
    1 + floor(2000 * random())::int AS product_id,
    1 + floor(4 * random() ^ 3)::int AS quantity FROM generate_series(1, 9 * {n}) id;
"""
SHOP_REFERENCES = {"product": ["category"], "customer": ["agent"], "sale": ["customer"], "line": ["sale", "product"]}


def create_schema(connection: psycopg.Connection, name: str) -> None:
    script = (RELATIONAL / name / "schema.sql").read_text()
    connection.execute(f"CREATE SCHEMA {name}; SET search_path = {name}; {script}")
    for table in re.findall(r"CREATE TABLE (\w+)", script):
        with connection.cursor().copy(f"COPY {table} FROM STDIN CSV HEADER") as copy:
            copy.write((RELATIONAL / name / f"{table}.csv").read_bytes())
    connection.execute("ANALYZE")


def create_shop(connection: psycopg.Connection, customers: int) -> str:
    connection.execute(SHOP.format(s=f"shop_{customers}", n=customers))
    for table in ("agent", "category", *SHOP_REFERENCES):
        connection.execute(f"ALTER TABLE {table} ADD PRIMARY KEY (id)")
        for target in SHOP_REFERENCES.get(table, ()):
            connection.execute(f"ALTER TABLE {table} ADD FOREIGN KEY ({target}_id) REFERENCES {target}")
    connection.execute("VACUUM ANALYZE")
    return f"shop_{customers}"


def term(value: object) -> str:
    return str(value) if re.fullmatch(r"-?[0-9.]+", str(value)) else f"'{value}'"


def tables_of(name: str) -> dict[str, list[list[str]]]:
    tables = re.findall(r"CREATE TABLE (\w+)", (RELATIONAL / name / "schema.sql").read_text())
    return {table: list(csv.reader((RELATIONAL / name / f"{table}.csv").read_text().splitlines())) for table in tables}


def with_prolog(tables: dict[str, list[list[str]]], key: str, queries: list[str]) -> tuple[list[int], float, float]:
    """The counts, the seconds to load and run, and the seconds of the tests alone. Writing the files is not timed."""
    lines = [":- style_check(-singleton).", f"size({len(queries)}).", RUNNER]
    lines += (f"key({term(values[0])})." for values in tables[key][1:])
    lines += (f"{name}({','.join(map(term, values))})." for name, rows in tables.items() for values in rows[1:])
    lines += (f"q({number}, M) :- {query}." for number, query in enumerate(queries, 1))
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder, "program.pl")
        program.write_text("\n".join(lines))
        started = time.perf_counter()
        done = subprocess.run(["swipl", "-O", "-g", "main", "-t", "halt", program], capture_output=True, check=True)
    *counts, testing = done.stdout.split()
    return list(map(int, counts)), time.perf_counter() - started, float(testing)


def evaluation(queries: list[str], item: str, key: str, bias: str = "") -> str:
    atomsets = "".join(f"<ATOMSET>{escape(query)}</ATOMSET>\n" for query in queries)
    setting = f'<SOURCE item="{item}"/><KEY relation="{key}" variable="M"/>{bias}'
    return f'<EVALUATE-ATOMSETS>{setting}{atomsets}<OUTPUT Name="counts"/></EVALUATE-ATOMSETS>'


def cyclic_queries(count: int) -> list[str]:
    """Rings of 5 or 6 bonds, and atoms with 2 or 3 different neighbours."""
    draw, queries = random.Random(4), {}

    def bond(a: str, b: str, turned: float) -> str:
        a, b = (b, a) if draw.random() < turned else (a, b)
        return f"bond(M,{a},{b},{draw.choice('1277___')})"

    while len(queries) < count:
        if draw.random() < 0.5:
            names = "ABCDEF"[: draw.choice((5, 6))]
            literals = [bond(a, b, 0.15) for a, b in zip(names, names[1:] + "A", strict=True)]
        else:
            names = "ABCD"[: draw.choice((3, 4))]
            literals = [bond("A", other, 0.5) for other in names[1:]]
            literals += [f"{a} \\== {b}" for at, a in enumerate(names[1:], 2) for b in names[at:]]
        literals += [f"atom(M,{name},{draw.choice('ccccno')},_)" for name in draw.sample(names, 2)]
        queries[", ".join(literals)] = None
    return list(queries)


def batches(database: xdmsql.Database, connection: psycopg.Connection, repeats: int) -> None:
    tables = tables_of("mutagenesis")
    tables["atom"] = [values[:4] for values in tables["atom"]]
    with (RELATIONAL / "mutagenesis" / "coverage.csv").open() as file:
        given = [line["query"] for line in csv.DictReader(file)]
    heading(
        "2,000 queries", "xdmsql s", "Prolog load and run s", "xdmsql / Prolog", "a statement each s", "each / xdmsql"
    )
    for label, queries in (("acyclic", given), ("cycles and inequalities", cyclic_queries(2000))):
        ours = median_seconds(
            partial(database.apply, evaluation(queries, "mutagenesis", "molecule", NO_CHARGE)), repeats
        )
        counts, theirs, _ = sorted(
            (with_prolog(tables, "molecule", queries) for _ in range(repeats)), key=lambda r: r[1]
        )[repeats // 2]
        found = database["counts"].rows()
        if [line["count"] for line in found] != counts:
            raise SystemExit(f"{label}: the counts differ from Prolog's")
        sample = found[::10]  # a tenth of them, to keep the benchmark short
        each = 10 * seconds(lambda sample=sample: [connection.execute(line["sql"]).fetchall() for line in sample])
        row(label, ours, theirs, ours / theirs, each, each / ours)


def searches(database: xdmsql.Database) -> None:
    heading("WARMR", "candidates", "frequent", "whole search s", "counting s", "Prolog testing s", "Prolog / counting")
    for label, (key, modes, limits) in SEARCHES.items():
        name = label.partition(",")[0]
        calls, count = [], CoverageEngine.count

        def timed(engine: CoverageEngine, atomsets: list, calls: list = calls, count=count, **more: bool) -> list:
            started = time.perf_counter()
            counts = count(engine, atomsets, **more)
            calls.append((atomsets, counts, time.perf_counter() - started))
            return counts

        with patch.object(CoverageEngine, "count", timed):
            whole = seconds(partial(database.mine_atomsets, name, key=key, mode=modes, name="found", **limits))
        tables = tables_of(name)

        def written(atom: tuple, tables: dict = tables) -> str:
            terms = {
                c: ("M" if t == 0 else f"V{t}") if isinstance(t, int) else term(t.value) for c, t in atom.arguments
            }
            return f"{atom.relation}({','.join(terms.get(column, '_') for column in tables[atom.relation][0])})"

        queries = [", ".join(map(written, atomset)) for atomsets, _, _ in calls for atomset in atomsets]
        counts, _, theirs = with_prolog(tables, key, queries)
        if counts != [found.individuals for _, own, _ in calls for found in own]:
            raise SystemExit(f"{name}: the counts differ from Prolog's")
        ours = sum(taken for _, _, taken in calls)
        row(label, len(queries), len(database["found"]), whole, ours, theirs, theirs / ours)


def without_bias(dsn: str, database: xdmsql.Database, connection: psycopg.Connection) -> None:
    heading("`mine atomsets`, no bias, support 0.1", "results", "seconds", "client MB")
    for name, label, more in (
        ("chinook", "Chinook, atomsets", ()),
        ("chinook", "Chinook, rules", ("--confidence", "0.8")),
        (create_shop(connection, 10_000), "shop of 10,000 customers", ()),
        (create_shop(connection, 100_000), "shop of 100,000 customers", ()),
    ):
        database.attach(schema=name)
        figures = command(
            dsn, "mine", "atomsets", name, "--key", "customer", "--support", "0.1", "--name", label, *more
        )
        row(label, len(database[label]), *figures)
    row("`why` on that shop", None, *command(dsn, "why", label, "1"))


def many_patterns(database: xdmsql.Database, connection: psycopg.Connection, *, small: bool) -> None:
    heading("a whole search", "results", "seconds", "client CPU s")
    database.attach(schema=(shop := create_shop(connection, 100)))
    for label, name, more in (
        ("Chinook, atomsets", "chinook", {"count": 20 if small else 2}),
        ("shop, atomsets", shop, {"count": 60 if small else 3}),
        ("shop, rules", shop, {"count": 60 if small else 3, "confidence": 0.8}),
    ):
        started = time.process_time()
        taken = seconds(partial(database.mine_atomsets, name, key="customer", name=label, limit=10**6, **more))
        row(label, len(database[label]), taken, time.process_time() - started)


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--only", choices=("batches", "searches", "bias", "patterns"))
    parser.add_argument("--small", action="store_true", help="for patterns, a quick size")
    options = parser.parse_args()
    with (
        scratch_database(options.dsn) as dsn,
        psycopg.connect(dsn, autocommit=True, prepare_threshold=None) as connection,
        xdmsql.connect(dsn) as database,
    ):
        connection.execute("SET jit = off")
        for name in ("mutagenesis", "trains1000", "bongard", "chinook"):
            create_schema(connection, name)
            database.attach(schema=name)
        if options.only in (None, "batches"):
            batches(database, connection, options.repeats)
        if options.only in (None, "searches"):
            searches(database)
        if options.only in (None, "patterns"):
            many_patterns(database, connection, small=options.small)
        if options.only in (None, "bias"):
            without_bias(dsn, database, connection)

"""The same jobs on distributed tables and on the coordinator's own. --dsn names a Citus coordinator."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import generated
import psycopg
from harness import arguments, heading, peer_connection, row, timed

import xdmsql

# Citus wants the distribution column in each key, so scripts get their patient.
SOURCES = {
    "lines": ("TABLE {data}.lines", "basket"),
    "scattered": ("TABLE {data}.lines", "item"),
    "answers": ("TABLE {data}.answers", "basket"),
    "policies": ("TABLE {data}.policies", "id"),
    "patient": ("TABLE {data}.patient", "id"),
    "visit": ("TABLE {data}.visit", "patient_id"),
    "script": (
        "SELECT patient_id, script.* FROM {data}.script JOIN {data}.visit ON visit.id = visit_id",
        "patient_id",
    ),
}
KEYS = """
    ALTER TABLE policies ADD PRIMARY KEY (id); ALTER TABLE patient ADD PRIMARY KEY (id);
    ALTER TABLE visit ADD PRIMARY KEY (patient_id, id); ALTER TABLE script ADD PRIMARY KEY (patient_id, id);
    ALTER TABLE visit ADD FOREIGN KEY (patient_id) REFERENCES patient;
    ALTER TABLE script ADD FOREIGN KEY (patient_id, visit_id) REFERENCES visit
"""
ANSWERS = """
    CREATE TABLE answers AS SELECT basket, 3 * question + floor(3 * random() ^ 3)::int AS item
    FROM generate_series(1, {baskets}) basket, generate_series(1, 20) question
"""
BASKETS = {"group": "basket", "item": "item"}
JOBS: dict[str, Callable[[xdmsql.Database], xdmsql.Item]] = {
    "rules, sparse": lambda db: db.mine_rules("lines", **BASKETS, support=0.0005, confidence=0.5),
    "rules, distributed by item": lambda db: db.mine_rules("scattered", **BASKETS, support=0.0005, confidence=0.5),
    "itemsets, dense": lambda db: db.mine_itemsets("answers", **BASKETS, support=0.15),
    "tree": lambda db: db.mine_tree("policies", class_="outcome", name="tree"),
    "scoring": lambda db: db.classify("tree", "policies"),
    "atomsets": lambda db: db.mine_atomsets("clinic", key="patient", support=0.1),
    "rules, weighted (gathered)": lambda db: db.mine_rules("lines", **BASKETS, support=0.002, weight="size"),
}


@contextmanager
def scratch_schemas(connection: psycopg.Connection) -> Iterator[str]:
    """A prefix. A new database would need a superuser on every node."""
    prefix = f"benchmark_{os.getpid()}"
    try:
        yield prefix
    finally:
        made = connection.execute("SELECT nspname FROM pg_namespace WHERE starts_with(nspname, %s)", [f"{prefix}_"])
        for (name,) in made.fetchall():
            connection.execute(f"DROP SCHEMA {name} CASCADE")


def create_tables(connection: psycopg.Connection, prefix: str, scale: int) -> None:
    data = f"{prefix}_data"
    connection.execute(generated.CLINIC.replace("clinic", data).format(patients=3000 * scale))
    connection.execute(f"SET search_path = {data}")
    generated.create_lines(connection, 20_000 * scale)
    connection.execute(generated.POLICIES.format(rows=50_000 * scale) + ";" + ANSWERS.format(baskets=10_000 * scale))
    for layout in ("local", "distributed"):
        connection.execute(f"CREATE SCHEMA {prefix}_{layout}")
        connection.execute(f"SET search_path = {prefix}_{layout}")
        for table, (template, column) in SOURCES.items():
            query = template.format(data=data)
            connection.execute(f"CREATE TABLE {table} AS {query} WITH NO DATA")
            if layout == "distributed":
                connection.execute("SELECT create_distributed_table(%s, %s)", [table, column])
            connection.execute(f"INSERT INTO {table} {query}")
        for statement in [*KEYS.split(";"), f"VACUUM ANALYZE {', '.join(SOURCES)}"]:
            connection.execute(statement)


def postmasters(connection: psycopg.Connection) -> list[Path]:
    """The process of each node, the coordinator first, if all run on this machine."""
    child = "SELECT pid FROM pg_stat_activity WHERE datid IS NULL ORDER BY pid LIMIT 1"
    workers = connection.execute("SELECT result FROM run_command_on_workers(%s) ORDER BY nodeport", [child])
    with suppress(OSError):
        stats = [Path(f"/proc/{pid}/stat").read_text().split() for (pid,) in [*connection.execute(child), *workers]]
        if all(stat[1] == "(postgres)" for stat in stats):
            return [Path(f"/proc/{stat[3]}/stat") for stat in stats]
    return []


def cpu_seconds(nodes: list[Path]) -> list[float]:
    """Of the sessions that have ended."""
    time.sleep(0.3)
    return [sum(map(int, node.read_text().split()[15:17])) / os.sysconf("SC_CLK_TCK") for node in nodes]


def moved_rows(item: xdmsql.Item) -> tuple[int, int]:
    """To the coordinator, and between workers."""
    on_workers = [step for step in item.steps if "on_shard" in step.sql]
    gathered = [step for step in on_workers if not step.sql.startswith("INSERT")]
    sent = [step for step in on_workers if step.name.startswith(("place_", "broadcast_"))]
    return sum(step.rows or 0 for step in gathered), sum(step.rows or 0 for step in sent)


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--scale", type=int, default=5, help="1 is 160,000 basket rows and 50,000 units")
    options = parser.parse_args()
    if not (dsn := options.dsn or os.environ.get("XDMSQL_CITUS_DSN")):
        raise SystemExit("Name a Citus coordinator with --dsn or XDMSQL_CITUS_DSN.")
    with peer_connection(dsn) as connection, scratch_schemas(connection) as prefix:
        create_tables(connection, prefix, options.scale)
        nodes = postmasters(connection)
        for layout in ("local", "distributed"):
            with xdmsql.connect(dsn, layout, catalog=f"{prefix}_xdm") as db:
                for table in ("lines", "scattered", "answers", "policies"):
                    db.attach(f"{prefix}_{layout}.{table}")
                db.attach(*(f"{prefix}_{layout}.{table}" for table in ("patient", "visit", "script")), name="clinic")

        def measured(job: Callable[[xdmsql.Database], xdmsql.Item], layout: str) -> tuple[float, list[float], str]:
            before = cpu_seconds(nodes)
            with xdmsql.connect(dsn, layout, catalog=f"{prefix}_xdm") as db:
                seconds, item = timed(lambda: job(db))
            return seconds, [end - start for start, end in zip(before, cpu_seconds(nodes), strict=True)], item.name

        times = "local s", "distributed s", "local CPU s", "coordinator CPU s", "workers' CPU s"
        heading("job", "result rows", *times, "rows to the coordinator", "rows between workers")
        for title, job in JOBS.items():
            (local, own, name), (distributed, shares, _) = measured(job, "local"), measured(job, "distributed")
            with xdmsql.connect(dsn, "distributed", catalog=f"{prefix}_xdm") as db:
                item, (gathered, sent) = db[name], moved_rows(db[name])
                if differing_rows(connection, item, f"{prefix}_xdm_local"):
                    raise SystemExit(f"{title}: the results differ")
                workers = " + ".join(f"{share:.2f}" for share in shares[1:])
                cpu = (own[0], shares[0], workers) if nodes else ("", "", "")
                row(title, len(item), local, distributed, *cpu, gathered, f"{sent:,}")


def differing_rows(connection: psycopg.Connection, item: xdmsql.Item, other_schema: str) -> int:
    """Apart from the SQL that names a pattern's tables."""
    columns = ", ".join(f'"{name}"' for name in item.columns() if name != "sql")
    one, other = (f"SELECT {columns} FROM {view}" for view in (item.view, f"{other_schema}.{item.view.split('.')[1]}"))
    return connection.execute(f"({one} EXCEPT ALL {other}) UNION ALL ({other} EXCEPT ALL {one})").rowcount

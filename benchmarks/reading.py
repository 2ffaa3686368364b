"""Every command that reads, on generated data at two sizes, beside psql where it can do the same."""

import io
import os
import subprocess
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import pandas
from classification import as_csv
from harness import arguments, command, heading, median_seconds, peer_connection, row, scratch_database
from survey_jobs import FORMS, SUPPORT, TREE, prepared

import xdmsql

Job = Callable[[], object]


def jobs(dsn: str, db: xdmsql.Database, folder: Path) -> dict[str, tuple[Job | None, Job | None]]:
    """For each command, the same in Python, and a peer."""
    rules = db.mine_rules("lines", support=SUPPORT, name="rules")
    offers = db.recommend("rules", "lines", name="offers")
    tree = db.mine_tree("policies", name="tree", **TREE)
    scored = db.classify("tree", "policies", name="scored")
    db.mine_subtrees("forms", support=0.01, attributes=False, name="subtrees", **FORMS)
    (folder / "rules.xml").write_text(rules.derivation.statement)

    def psql(query: str) -> Job:
        return partial(subprocess.run, ["psql", "-X", dsn, "-c", query], stdout=subprocess.DEVNULL, check=True)

    def export(*names: str, **more: object) -> Job:
        return partial(db.export, *names, to=os.devnull, **more)

    def drained(pieces: Callable[[], object]) -> Job:
        return lambda: sum(1 for _ in pieces())

    classes = f"SELECT class, count(*) FROM {scored.view} GROUP BY 1"
    return {
        "--help": (None, None),
        "operators": (None, None),
        "check rules.xml": (partial(xdmsql.check, folder / "rules.xml"), None),
        "list": (db.items, psql("TABLE xdm.items")),
        "status": (db.status, None),
        "lineage": (db.lineage, None),
        "explain rules": (lambda: db["rules"].steps, psql("SELECT * FROM xdm.steps WHERE name = 'rules'")),
        "describe policies": (db["policies"].describe, None),
        "describe forms": (db["forms"].describe, None),
        "show rules": (partial(rules.rows, limit=20), psql(f"TABLE {rules.view} LIMIT 20")),
        "show offers --format csv": (drained(offers.batches), psql(f"COPY (TABLE {offers.view}) TO STDOUT CSV")),
        "show offers --format json": (None, psql(f"COPY (SELECT to_json(o) FROM {offers.view} o) TO STDOUT")),
        "show offers --format xml": (drained(offers.xml), None),
        f"sql|{classes}": (partial(db.sql, classes), psql(classes)),
        "xpath forms count(.//*[not(*)])": (partial(db["forms"].xpath, "count(.//*[not(*)])"), None),
        "why rules 1": (partial(rules.why, 1), None),
        "why tree 1": (partial(tree.why, 1), None),
        "why subtrees 1": (partial(db["subtrees"].why, 1), None),
        "export forms": (export("forms"), None),
        "export rules --format pmml": (export("rules", format="pmml"), None),
        "export tree --format sql": (export("tree", format="sql"), None),
        "report -o report.html": (partial(db.report, to=io.StringIO()), None),
    }


def measured(dsn: str, folder: Path, repeats: int) -> dict[str, list[float | None]]:
    def taken(job: Job | None) -> float | None:
        return job and median_seconds(job, repeats)

    found = {}
    with xdmsql.connect(dsn) as db, peer_connection(dsn) as connection:
        for call, (python, peer) in jobs(dsn, db, folder).items():
            words = call.split("|" if "|" in call else " ")
            words = [folder / word if word.endswith((".xml", ".html")) else word for word in words]
            whole = sorted(command(dsn, *words) for _ in range(repeats))[repeats // 2]
            found[f"`{call.partition('|')[0]}`"] = [*whole, taken(python), taken(peer)]
        scored = db["scored"]
        by_copy = taken(lambda: pandas.read_csv(as_csv(connection, f"(TABLE {scored.view})")))
        found["`scored.to_pandas()`"] = [None, None, taken(scored.to_pandas), by_copy]
    return found


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--scales", type=int, nargs="+", default=[1, 10], help="multiples of the small size")
    options = parser.parse_args()
    tables = []
    for scale in options.scales:
        with scratch_database(options.dsn) as dsn, tempfile.TemporaryDirectory() as folder:
            prepared(dsn, Path(folder), scale)
            tables.append(measured(dsn, Path(folder), options.repeats))
    heading("", *(title for n in options.scales for title in (f"scale {n}: command s", "MB", "Python s", "peer s")))
    for call in tables[0]:
        row(call, *(cell for table in tables for cell in table[call]))

"""Lowering and raising thresholds on a loaded item, beside pyfim's round trips and the first run."""

import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from statistics import median

import generated
import numpy as np
import psycopg
from association import create_table, expected_cases, table_of
from basket_peers import pyfim_rules
from classification import as_csv
from harness import arguments, check, geometric_mean, heading, peer_connection, row, scratch_database, seconds, timed
from survey_jobs import CONFIDENCE, FORMS, TREE

import xdmsql

# The method, the item, its settings, and what a first, a stricter and a looser run add to them.
OTHERS = (
    ("mine_subtrees", "forms", FORMS, *({"support": share} for share in (0.01, 0.02, 0.008))),
    ("mine_atomsets", "clinic", {"key": "patient"}, *({"support": share} for share in (0.1, 0.2, 0.08))),
    ("mine_tree", "policies", TREE, *({"max_depth": depth} for depth in (8, 5, 10))),
    ("mine_clusters", "forms", FORMS, *({"clusters": clusters} for clusters in (8, 6, 10))),
)


def baskets(connection: psycopg.Connection, only: str) -> Iterator[tuple[str, list[int], float]]:
    """Each table, five counts in equal ratios over its range in expected.csv, and its confidence."""
    cases = [case for case in expected_cases(only) if case["rules_single_head"] and case["dataset"] != "groceries"]
    for table, case in {table_of(case): case for case in cases}.items():
        create_table(connection, case)
        counts = [int(other["min_count"]) for other in cases if table_of(other) == table]
        yield (
            table,
            [round(count) for count in np.geomspace(max(counts), min(counts), 5)],
            float(case["min_confidence"]),
        )
    if only in "generated":
        generated.create_lines(connection, 200_000, "generated")
        yield "generated", [2000, 1125, 632, 356, 200], CONFIDENCE


def on_new_item(
    db: xdmsql.Database, load: Callable[[], xdmsql.Item], runs: list[Callable], repeats: int
) -> list[float]:
    """The median seconds of each run, where all follow each other on an item that was just loaded."""
    rounds = []
    for _ in range(repeats):
        name = load().name
        rounds.append([seconds(run) for run in runs])
        db.drop(name, cascade=True)
    return [*map(median, zip(*rounds, strict=True))]


def association(db: xdmsql.Database, connection: psycopg.Connection, path: Path, only: str, repeats: int) -> None:
    def mine(count: int, confidence: float) -> int:
        return len(db.mine_rules("data", count=count, confidence=confidence, name="rules"))

    def checked(count: int, confidence: float, expected: int) -> None:
        check(f"rules at {count}", mine(count, confidence), expected)

    heading("data", "counts", "five runs s", "pyfim s", "times as fast", "first s", "stricter s", "times as fast")
    five, stricter = [], []
    for table, counts, confidence in baskets(connection, only):
        path.write_bytes(as_csv(connection, f"(SELECT basket, item FROM {table})").getvalue())
        load = partial(db.load, path, name="data")
        peers = [timed(partial(pyfim_rules, connection, table, count, confidence), repeats) for count in counts]
        runs = [partial(checked, count, confidence, peer.result) for count, peer in zip(counts, peers, strict=True)]
        ours, theirs = sum(on_new_item(db, load, runs, repeats)), sum(peer.seconds for peer in peers)
        runs = [partial(mine, counts[-1], confidence), partial(mine, counts[-2], (1 + confidence) / 2)]
        first, again = on_new_item(db, load, runs, repeats)
        five.append(theirs / ours)
        stricter.append(first / again)
        row(table, f"{counts[0]:,} to {counts[-1]:,}", ours, theirs, five[-1], first, again, stricter[-1])
    print(f"\nGeometric means: five runs {geometric_mean(five)}, a stricter run {geometric_mean(stricter)}.")


def others(db: xdmsql.Database, connection: psycopg.Connection, folder: Path, repeats: int) -> None:
    generated.create_tables(connection, 4)
    loads = {
        "forms": partial(db.load, generated.write_forms(connection, folder / "forms.xml", 4)),
        "clinic": partial(db.attach, schema="clinic", snapshot=True),
        "policies": partial(db.attach, "policies", snapshot=True),
    }
    heading("at scale 4", "changed", "first s", "stricter s", "looser s")
    for method, item, settings, *changes in OTHERS:
        runs = [partial(getattr(db, method), item, name="found", **settings | change) for change in changes]
        on_new_item(db, loads[item], runs[:1], 1)  # imports the modules
        values = ", ".join(str(value) for change in changes for value in change.values())
        row(f"`{method}`", f"{min(changes[0])} {values}", *on_new_item(db, loads[item], runs, repeats))


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--only", default="", help="baskets whose names contain this, and no other family")
    options = parser.parse_args()
    with (
        scratch_database(options.dsn) as dsn,
        xdmsql.connect(dsn) as db,
        peer_connection(dsn) as connection,
        tempfile.TemporaryDirectory() as folder,
    ):
        db.load(Path(__file__).parents[1] / "examples" / "sales.csv")
        db.mine_rules("sales", group="invoice", item="product", count=2)  # imports the modules
        association(db, connection, Path(folder, "data.csv"), options.only, options.repeats)
        if not options.only:
            others(db, connection, Path(folder), options.repeats)

"""Subtree mining and XRules beside Zaki's programs, and the accuracies of XRules, IRC and CBA.

Each count and accuracy is checked against the figures that come with the data.
"""

import csv
import gzip
import re
import subprocess
import tempfile
from argparse import Namespace
from functools import partial
from pathlib import Path

import psycopg
from harness import (
    DATA,
    Timed,
    arguments,
    command,
    heading,
    median_seconds,
    row,
    scratch_database,
    seconds,
    store,
    timed,
)
from lxml import etree

import xdmsql

TREES = DATA / "trees"
COSTS = ("proportional", "equal", "inverse")
LOGS = {"id": "id", "class_": "class", "root": False}


def loaded(db: xdmsql.Database, name: str) -> str:
    if name not in [item.name for item in db.items()]:
        db.load(TREES / f"{name}.xml.gz")
    return name


def encoding(element: etree._Element) -> list[int]:
    """The labels in preorder, with -1 for each step back. The label 0 is the artificial root."""
    label = 0 if element.tag == "TREE" else int(element.tag[1:])
    return [label, *(number for child in element for number in (*encoding(child), -1))]


def encoded(name: str, *, root: bool) -> list[tuple[str | None, list[int]]]:
    with gzip.open(TREES / f"{name}.xml.gz") as file:
        trees = etree.parse(file, etree.XMLParser(huge_tree=True)).getroot()
    return [(tree.get("class"), encoding(tree if root else tree[0])) for tree in trees]


def store_encoded(pg: psycopg.Connection, trees: list[list[int]]) -> None:
    pg.execute("DROP TABLE IF EXISTS encoded; CREATE TABLE encoded (id integer, labels integer[])")
    with pg.cursor().copy("COPY encoded FROM STDIN") as copy:
        for numbered in enumerate(trees):
            copy.write_row(numbered)


def line(*head: object, labels: list[int]) -> str:
    return " ".join(map(str, (*head, len(labels), *labels))) + "\n"


def treeminer(program: Path, folder: Path, least: str) -> list[tuple[str, str]]:
    words = [program, "-i", "trees", "-S", least, "-o"]
    printed = subprocess.run(words, cwd=folder, capture_output=True, text=True, check=True).stdout
    return re.findall(r"^([-\d ]+) - (\d+)$", printed, re.M)


def round_trip(program: Path, folder: Path, least: str, pg: psycopg.Connection) -> int:
    """From a table that has the trees in the program's own encoding, which favours it."""
    rows = pg.execute("SELECT * FROM encoded ORDER BY id", binary=True)
    with (folder / "trees").open("w") as file:
        file.writelines(line(id, id, labels=labels) for id, labels in rows)
    return store(
        pg, "pattern text, count bigint", ("\t".join(found) + "\n" for found in treeminer(program, folder, least))
    )


def with_xrules(distribution: Path, training: list, test: list, support: float) -> Timed:
    """From files, which favours it. The result is the accuracy."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "distrib").symlink_to(distribution.resolve())
        for part, trees in (("train", training), ("test", test)):
            lines = (line(own, n, n, labels=labels) for n, (own, labels) in enumerate(trees, 1))
            (folder / f"{part}.asc").write_text("".join(lines))
        words = f"perl distrib/buildtestmodel.pl -t train -T test -s {support} -S {support} -v 0".split()
        taken = seconds(partial(subprocess.run, words, cwd=folder, capture_output=True))
        totals = re.findall(r"^TOTAL\t\d+\t\d+\t([\d.]+)", next(folder.glob("*.final")).read_text(), re.M)
    return Timed(taken, float(totals[-3]))


def mining(db: xdmsql.Database, dsn: str, options: Namespace, folder: Path) -> None:
    heading(
        "trees", "count", "patterns", "Python s", "command s", "MB", "TreeMinerD s", "its round trip s", "allowed s"
    )
    for file, root in (("expected", False), ("expected-with-root", True)):
        for case in csv.DictReader((TREES / f"{file}.csv").read_text().splitlines()):
            name, least = case["set"], case["min_count"]
            if options.sets and name not in options.sets:
                continue
            settings = {"count": least, "root": root, "attributes": False, "name": "subtrees", "force": True}
            own = median_seconds(partial(db.mine_subtrees, loaded(db, name), **settings), options.repeats)
            sizes = db.sql("SELECT size, count(*), sum(count) FROM subtrees GROUP BY size ORDER BY size")
            assert " ".join(f"{one['size']}:{one['count']}" for one in sizes) == case["patterns_by_size"]
            assert sum(one["sum"] for one in sizes) == int(case["sum_of_supports"])
            flags = ["--count", least, "--no-attributes", "--force", *([] if root else ["--no-root"])]
            whole, megabytes = command(dsn, "mine", "subtrees", name, *flags)
            peer = trip = None
            if options.treeminer:
                with psycopg.connect(dsn, autocommit=True) as pg:
                    store_encoded(pg, peer_trees(name, root=root))
                    run = (options.treeminer.resolve(), folder, least)
                    trip, found = timed(partial(round_trip, *run, pg), options.repeats)
                    assert found == int(case["patterns"])
                peer = median_seconds(partial(treeminer, *run), options.repeats)
            allowed = peer and max(10 * peer, 1.5)
            row(name + " with root" * root, least, int(case["patterns"]), own, whole, megabytes, peer, trip, allowed)


def peer_trees(name: str, *, root: bool) -> list[list[int]]:
    """Without the artificial root a visit may be a forest, so each gets a root that is too rare to be frequent."""
    if not re.fullmatch(r"cslog\d+", name):
        return [labels for _, labels in encoded(name, root=False)]
    trees = [labels for _, labels in encoded(name, root=True)]
    unused = max(map(max, trees)) + 1
    return trees if root else [[unused + number // 10, *labels[1:]] for number, labels in enumerate(trees)]


def scores(db: xdmsql.Database, test: str, **settings: object) -> tuple[float, float]:
    overall = {one["metric"]: one["value"] for one in db.evaluate("model", test, **settings).rows() if not one["class"]}
    return round(100 * overall["accuracy"], 2), round(100 * overall["cost_weighted_accuracy"], 2)


def xrules(db: xdmsql.Database, dsn: str, options: Namespace, folder: Path) -> None:
    train, test = loaded(db, "cslog12"), loaded(db, "cslog3")
    heading("XRules, cslog12 to cslog3", "seconds", "accuracy")

    def in_python() -> float:
        db.mine_classifier(train, **LOGS, support=0.003, name="model", force=True)
        return scores(db, test, force=True)[1]

    def by_commands() -> None:
        flags = "--id id --class class --no-root --support 0.003 --name model --force"
        command(dsn, "mine", "classifier", train, *flags.split())
        command(dsn, "evaluate", "model", test, "--force")

    row("Python", median_seconds(in_python, options.repeats), f"{scores(db, test)[1]:.2f}")
    row("two commands", median_seconds(by_commands, options.repeats), "")
    if options.xrules:
        trees = (encoded(name, root=True) for name in (train, test))
        took, score = timed(partial(with_xrules, options.xrules, *trees, 0.003), options.repeats)
        row("Zaki's programs, from files", took, f"{100 * score:.2f}")


def accuracy(db: xdmsql.Database, dsn: str, options: Namespace, folder: Path) -> None:
    heading("training", "test", "strength", "combination", "rules", *COSTS, "largest difference")
    table = r"^\| (cslog\d+) -> (\d) \| (\d+), (\d+) \| ([a-z ]+), (\w+) ?(\d*) \| ([\d,]+) \|" + r" ([\d.]+) \|" * 3
    for train, test, first, second, strength, combine, best, rules, *published in re.findall(
        table, (TREES / "SOURCES.md").read_text(), re.M
    ):
        if options.sets and train not in options.sets:
            continue
        settings = {"class_count": {"0": first, "1": second}, "strength": strength, "name": "model", **LOGS}
        settings |= {"best": best} if best else {"combine": combine}
        found = []
        for cost in COSTS:
            assert len(db.mine_classifier(loaded(db, train), cost=cost, **settings)) - 1 == int(rules.replace(",", ""))
            found.append(scores(db, loaded(db, f"cslog{test}"))[1])
        difference = max(abs(own - float(other)) for own, other in zip(found, published, strict=True))
        assert difference <= 0.1
        row(train, f"cslog{test}", strength, f"{combine} {best}", rules, *(f"{n:.2f}" for n in (*found, difference)))


def methods(db: xdmsql.Database, dsn: str, options: Namespace, folder: Path) -> None:
    heading("training", "test", "method", "rules", "accuracy", "with equal costs")
    on_logs = [{"method": "xrules", "support": 0.003}, {"method": "irc"}, {"method": "cba", "support": 0.003}]
    on_inex = [{}, {"strength": "weighted-confidence"}, {"combine": "best"}, {"method": "irc"}]
    on_inex.append({"method": "cba", "max_size": 3})
    pairs = [("cslog1", "cslog2"), ("cslog2", "cslog3"), ("cslog12", "cslog3"), ("inex2005-train", "inex2005-test")]
    for train, test in pairs:
        if options.sets and train not in options.sets:
            continue
        for settings in on_logs if train.startswith("cslog") else on_inex:
            model = db.mine_classifier(loaded(db, train), name="model", **LOGS, **settings)
            plain = scores(db, loaded(db, test))[0]
            db.mine_classifier(train, name="model", cost="equal", **LOGS, **settings)
            said = " ".join(map(str, ({"method": "xrules"} | settings).values()))
            row(train, test, said, len(model) - 1, f"{plain:.2f}", f"{scores(db, test)[1]:.2f}")


def documents(db: xdmsql.Database, dsn: str, options: Namespace, folder: Path) -> None:
    heading("default settings", "seconds", "MB")
    row("load xml", seconds(lambda: db.load(DATA / "xml", exclude="ill-formed")), "")
    row("mine classifier xml", *command(dsn, "mine", "classifier", "xml"))
    for kind in ("shakespeare", "jats"):
        db.load(DATA / "xml" / kind)
        row(f"mine subtrees {kind}", *command(dsn, "mine", "subtrees", kind))


PARTS = {part.__name__: part for part in (mining, xrules, accuracy, methods, documents)}


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=("mining", "xrules", "documents"))
    parser.add_argument("--sets", nargs="+", help="only the rows that mine or train on these, such as cslog1")
    options = parser.parse_args()
    with scratch_database(options.dsn) as dsn, xdmsql.connect(dsn) as db, tempfile.TemporaryDirectory() as folder:
        for part in options.parts:
            PARTS[part](db, dsn, options, Path(folder))

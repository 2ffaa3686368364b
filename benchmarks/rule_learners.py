"""FOIL, ICL, Progol, ATRE and CLAUDIEN on the public relational data, and on a generated shop."""

from functools import partial

import psycopg
from harness import arguments, command, heading, median_seconds, row, scratch_database, seconds
from relational import create_schema
from relational_learning import labelled_shop, metrics

import xdmsql

METHODS = ("foil", "icl", "progol", "atre")
PARTS = ("trains1000", "mutagenesis", "uwcse", "shop", "clauses")
PAIRS = "pair(S, P, F) :- person(person_id: S, role: student, fold: F), person(person_id: P, role: professor, fold: F)."
# The arguments of mine_classifier, the folds, and the class whose precision and recall are shown.
TASKS = {
    "trains1000": ({"key": "train", "class_": "class"}, 10, "pos"),
    "mutagenesis": (
        {"key": "molecule", "class_": "class", "ignore": ["log_mutagenicity", "ind1", "inda", "fold"]},
        "fold",
        "active",
    ),
    # Only 4% of the pairs are links, and the best known rule is right for 42% of those that it covers.
    "uwcse": (
        {"key": "pair.arg1,arg2", "background": PAIRS, "target": "advisedby", "accuracy": 0.4, "recursion": False},
        "arg3",
        "true",
    ),
}


def learners(database: xdmsql.Database, name: str, methods: list[str], repeats: int, *, folds: bool) -> None:
    settings, how, label = TASKS[name]
    heading(name, "rules", "learning, s", *(("accuracy", "precision", "recall", "all folds, s") if folds else ()))
    for method in methods:
        learn = partial(database.mine_classifier, name, method=method, name="model", force=True, **settings)
        cells: list[object] = [median_seconds(learn, repeats)]
        if folds:
            taken = seconds(partial(database.evaluate, "model", name, folds=how, name="score"))
            score = {one["metric"]: one["value"] for one in database["score"] if one["class"] in (None, label)}
            cells += [*(f"{score[metric] or 0:.3f}" for metric in ("accuracy", "precision", "recall")), taken]
        row(method.upper(), str(len(database["model"]) - 1), *cells)


def shop(dsn: str, database: xdmsql.Database, connection: psycopg.Connection, size: int, methods: list[str]) -> None:
    """Its class rests partly on aggregates, which rules lack."""
    training, testing = (labelled_shop(connection, customers) for customers in (size, size // 5))
    for schema in (training, testing):
        database.attach(schema=schema, name=schema)
    heading(f"shop of {size:,} customers", "rules", "as a command, s", "client, MB", "accuracy", "majority")
    for method in methods:
        words = ("--key", "customer", "--class", "churned", "--method", method, "--name", "churn")
        figures = command(dsn, "mine", "classifier", training, *words)
        score = metrics(database.evaluate("churn", testing))
        row(method.upper(), str(len(database["churn"]) - 1), *figures, score["accuracy"], score["baseline"])


def clauses(dsn: str, database: xdmsql.Database, repeats: int) -> None:
    heading("CLAUDIEN", "clauses", "from Python, s", "as a command, s", "client, MB")
    for name, key in (("chinook", "customer"), ("trains1000", "train"), ("mutagenesis", "molecule")):
        taken = median_seconds(partial(database.mine_clauses, name, key=key, name="found", force=True), repeats)
        row(name, len(database["found"]), taken, *command(dsn, "mine", "clauses", name, "--key", key))


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=METHODS)
    parser.add_argument("--folds", action="store_true", help="also cross-validate, which takes some minutes")
    parser.add_argument("--customers", type=int, default=2000)
    options = parser.parse_args()
    with (
        scratch_database(options.dsn) as dsn,
        xdmsql.connect(dsn) as database,
        psycopg.connect(dsn, autocommit=True) as connection,
    ):
        for name in (*TASKS, "chinook"):
            create_schema(connection, name)
            database.attach(schema=name, name=name)
        for part in options.parts:
            if part == "clauses":
                clauses(dsn, database, options.repeats)
            elif part == "shop":
                shop(dsn, database, connection, options.customers, options.methods)
            else:
                learners(database, part, options.methods, options.repeats, folds=options.folds)

"""Learning and applying a tree on a table in PostgreSQL, beside scikit-learn's round trips.

Also checks the accuracies of data/tables/expected.csv.
"""

import csv
import io
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas
import psycopg
from harness import DATA, arguments, heading, median_seconds, row, scratch_database
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.tree import DecisionTreeClassifier

import xdmsql

TABLES = DATA / "tables"
DEPTH, LEAF = 10, 20
MATCHING = {"class_": "income", "max_depth": DEPTH, "min_leaf": LEAF, "prune": False}


def create_table(connection: psycopg.Connection, name: str, copies: int) -> None:
    """Adult so many times over. Two columns are shifted in each copy, so that no rows are equal."""
    frame = pandas.read_csv(TABLES / "adult_train.csv.gz")
    types = ", ".join(f"{column} {'integer' if frame[column].dtype.kind == 'i' else 'text'}" for column in frame)
    connection.execute(f"CREATE TEMPORARY TABLE original ({types})")
    with connection.cursor().copy("COPY original FROM STDIN (FORMAT csv)") as copy:
        copy.write(frame.to_csv(index=False, header=False))
    shifted = {"age": "age + (copy + 1) % 3 - 1 AS age", "fnlwgt": "fnlwgt + copy AS fnlwgt"}
    connection.execute(
        f"CREATE TABLE {name} AS SELECT row_number() OVER () AS id, {', '.join(shifted.get(c, c) for c in frame)} "
        f"FROM generate_series(0, {copies - 1}) copy, original"
    )
    connection.execute(f"ALTER TABLE {name} ADD PRIMARY KEY (id); DROP TABLE original")
    connection.execute(f"VACUUM ANALYZE {name}")


def as_csv(connection: psycopg.Connection, table: str) -> io.BytesIO:
    text = io.BytesIO()
    with connection.cursor().copy(f"COPY {table} TO STDOUT (FORMAT csv, HEADER)") as copy:
        for chunk in copy:
            text.write(chunk)
    text.seek(0)
    return text


def fetched(connection: psycopg.Connection, table: str) -> pandas.DataFrame:
    words = "SELECT attname FROM pg_attribute WHERE attrelid = %s::regclass AND atttypid = 'text'::regtype"
    categories = {name: "category" for (name,) in connection.execute(words, [table])}
    return pandas.read_csv(as_csv(connection, table), dtype=categories, index_col="id")


def one_hot(frame: pandas.DataFrame) -> Any:
    """The class is the last column."""
    return pandas.get_dummies(frame.iloc[:, :-1], dummy_na=True).to_numpy(np.float32)


def decision_tree(connection: psycopg.Connection, table: str) -> DecisionTreeClassifier:
    frame = fetched(connection, table)
    learner = DecisionTreeClassifier(max_depth=DEPTH, min_samples_leaf=LEAF, random_state=0)
    return learner.fit(one_hot(frame), frame.iloc[:, -1].cat.codes)


def histogram_tree(connection: psycopg.Connection, table: str) -> None:
    frame = fetched(connection, table)
    HistGradientBoostingClassifier(
        max_iter=1, max_depth=DEPTH, max_leaf_nodes=None, min_samples_leaf=LEAF, early_stopping=False
    ).fit(frame.iloc[:, :-1], frame.iloc[:, -1].cat.codes)


def score_outside(connection: psycopg.Connection, table: str, model: DecisionTreeClassifier) -> None:
    """Writes back less than xdmsql does: the class and the probabilities, without the parameters."""
    frame = fetched(connection, table)
    shares = model.predict_proba(one_hot(frame))
    scored = pandas.DataFrame(shares, frame.index).assign(label=frame.iloc[:, -1].cat.categories[shares.argmax(axis=1)])
    connection.execute("DROP TABLE IF EXISTS scored; CREATE TABLE scored (id bigint, p0 float8, p1 float8, class text)")
    with connection.cursor().copy("COPY scored FROM STDIN (FORMAT csv)") as copy:
        copy.write(scored.to_csv(header=False))


def accuracy_outside(connection: psycopg.Connection, table: str, model: DecisionTreeClassifier) -> float:
    frame = fetched(connection, table)
    return model.score(one_hot(frame), frame.iloc[:, -1].cat.codes)


def speed(dsn: str, copies: list[int], repeats: int) -> None:
    timed: Callable[[Callable[[], object]], float] = partial(median_seconds, repeats=repeats)
    with xdmsql.connect(dsn) as db, psycopg.connect(dsn, autocommit=True) as connection:
        heading("rows", "job", "attached s", "loaded s", "DecisionTree s", "HistGradientBoosting s")
        for number in copies:
            table = f"adult_{number}"
            create_table(connection, table, number)
            db.attach(table)
            with tempfile.TemporaryDirectory() as folder:
                (path := Path(folder, "loaded.csv")).write_bytes(as_csv(connection, table).getvalue())
                rows = len(db.load(path))
            db.mine_tree("loaded", where="@id < 3000", name="tree", **MATCHING)  # imports the modules
            ours = [
                timed(partial(db.mine_tree, item, name="tree", force=True, **MATCHING)) for item in (table, "loaded")
            ]
            models = []
            theirs = timed(lambda: models.append(decision_tree(connection, table)))  # noqa: B023
            row(rows, "training", *ours, theirs, timed(partial(histogram_tree, connection, table)))
            ours = [timed(partial(db.classify, "tree", item, name="scored", force=True)) for item in (table, "loaded")]
            row(rows, "scoring", *ours, timed(partial(score_outside, connection, table, models[0])), None)


def accuracy_of(evaluation: xdmsql.Item) -> float:
    return next(float(score["value"]) for score in evaluation.rows() if score["metric"] == "accuracy")


def accuracy(dsn: str) -> None:
    with (TABLES / "expected.csv").open() as file:
        cases = list(csv.DictReader(file))
    with xdmsql.connect(dsn) as db, tempfile.TemporaryDirectory() as folder:
        db.load(TABLES / "adult_train.csv.gz", name="adult")
        db.load(TABLES / "adult_test.csv.gz")
        for name in {case["dataset"] for case in cases} - {"adult"}:
            header, *lines = (TABLES / f"{name}.csv").read_text().splitlines()
            path = Path(folder, f"{name}.csv")
            path.write_text("\n".join([f"fold,{header}", *(f"{n % 10},{line}" for n, line in enumerate(lines))]))
            db.load(path)

        def measured(name: str, **settings: object) -> float:
            ignore = () if name == "adult" else "fold"
            db.mine_tree(name, class_=db[name].columns()[-1], ignore=ignore, name="model", **settings)
            return accuracy_of(
                db.evaluate("model", name, folds="fold") if ignore else db.evaluate("model", "adult_test")
            )

        heading("data", "criterion", "max-depth", "min-leaf", "xdmsql", "scikit-learn")
        for case in cases:
            settings = {"criterion": case["criterion"], "max_depth": case["max_depth"] or "N"}
            settings["min_leaf"] = case["min_samples_leaf"]
            ours = measured(case["dataset"], prune=False, **settings)
            row(case["dataset"], *settings.values(), f"{ours:.4f}", case["accuracy"])
            if ours < float(case["accuracy"]) - 0.02:
                raise SystemExit("That is over two points behind.")
        heading("data", "xdmsql with its defaults")
        for name in dict.fromkeys(case["dataset"] for case in cases):
            row(name, f"{measured(name):.4f}")


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--only", choices=("speed", "accuracy"))
    parser.add_argument("--copies", type=int, nargs="+", default=[1, 30], help="of adult's 32,561 rows, to time on")
    options = parser.parse_args()
    with scratch_database(options.dsn) as dsn:
        if options.only != "accuracy":
            speed(dsn, options.copies, options.repeats)
        if options.only != "speed":
            accuracy(dsn)

"""How well the default models rank or fit test data, beside scikit-learn's.

The score is the AUC, for many classes the mean of each against the rest, or R² where the last column holds amounts.
"""

import statistics
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas
from harness import DATA, arguments, heading, row, scratch_database, timed
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.metrics import r2_score, roc_auc_score
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import xdmsql

SHARED = ("telco.csv.gz", "housing.csv.gz", "car.csv", "vote.csv", "iris.csv", "breast-cancer-wisconsin.csv")
LEAF_SIZES = (1, 2, 5, 10, 20, 50, 100, 200)
MOST_CLASSES = 30  # a column of numbers with more values holds amounts
MOST_CATEGORIES = 255  # that HistGradientBoosting takes


class Table(NamedTuple):
    name: str
    train: pandas.DataFrame
    test: pandas.DataFrame

    @property
    def target(self) -> str:
        return self.train.columns[-1]

    @property
    def is_regression(self) -> bool:
        values = self.train[self.target]
        return values.dtype.kind in "if" and values.nunique() > MOST_CLASSES

    def with_plain_classes(self) -> "Table":
        """Rename the classes, so that each one's column of probabilities is found by its name."""
        parts = (self.train, self.test)
        classes = sorted({name for part in parts for name in part[self.target]})
        names = {name: f"class{number:03}" for number, name in enumerate(classes)}
        return Table(self.name, *(part.assign(**{self.target: part[self.target].map(names)}) for part in parts))


def read(path: Path) -> pandas.DataFrame:
    return pandas.read_csv(path, keep_default_na=False, na_values=["", " ", "NA"])


def shared_tables() -> Iterator[Table]:
    """Adult has a test part of its own. Of the others, every fourth row is the test."""
    folder = DATA / "tables"
    yield Table("adult", read(folder / "adult_train.csv.gz"), read(folder / "adult_test.csv.gz"))
    for file in SHARED:
        frame = read(folder / file).drop(columns="sample_id", errors="ignore")
        if "median_house_value" in frame:
            frame["median_house_value"] = frame.pop("median_house_value")  # the target comes last
        is_test = frame.index % 4 == 0
        yield Table(file.partition(".")[0], frame[~is_test], frame[is_test])


def tables_in(folder: Path) -> Iterator[Table]:
    for path in sorted(folder.glob("*_train.csv")):
        name = path.name.removesuffix("_train.csv")
        yield Table(name, read(path), read(folder / f"{name}_test.csv"))


def mean_auc(actual: Any, classes: Any, shares: np.ndarray) -> float:
    """A class that the model never saw counts as ranked by chance."""
    columns = dict(zip(classes, shares.T, strict=True))
    return statistics.mean(
        roc_auc_score(actual == name, columns[name]) if name in columns else 0.5 for name in set(actual)
    )


def ours(db: xdmsql.Database, table: Table, command: str) -> tuple[float, float, str]:
    """The test score, the seconds of learning, and the kind of model."""
    if not table.is_regression:
        table = table.with_plain_classes()
    with tempfile.TemporaryDirectory() as folder:
        for part in ("train", "test"):
            getattr(table, part).to_csv(path := Path(folder, f"{table.name}_{part}.csv"), index=False)
            db.load(path)
    learn = partial(getattr(db, command), class_=table.target, regression=table.is_regression)
    seconds, model = timed(partial(learn, f"{table.name}_train", name=f"{table.name}_{command}"))
    scored = pandas.DataFrame(db.classify(model, f"{table.name}_test", name=f"{model.name}_scored").rows())
    actual = table.test[table.target].to_numpy()
    if table.is_regression:
        return r2_score(actual, scored["value"]), seconds, model.kind.lower()
    classes = sorted(set(table.train[table.target]))
    shares = scored[[f"p_{name}" for name in classes]].to_numpy(float)
    return mean_auc(actual, classes, shares), seconds, model.kind.lower()


def features(table: Table) -> pandas.DataFrame:
    """Both parts' columns, with texts as the commonest categories of the training part, and without identifiers."""
    frame = pandas.concat([table.train, table.test]).drop(columns=table.target)
    for name in frame.select_dtypes(exclude="number"):
        counts = table.train[name].value_counts()
        common = counts.index[counts > 1][:MOST_CATEGORIES]
        frame[name] = pandas.Categorical(frame[name].where(frame[name].isin(common)), common)
    return frame.loc[:, frame.notna().any()]


def theirs(table: Table, learner: Any, values: Any) -> tuple[float, float, str]:
    size = len(table.train)
    seconds, model = timed(partial(learner.fit, values[:size], table.train[table.target]))
    actual = table.test[table.target].to_numpy()
    if table.is_regression:
        return r2_score(actual, model.predict(values[size:])), seconds, ""
    return mean_auc(actual, model.classes_, model.predict_proba(values[size:])), seconds, ""


def histogram_boosting(table: Table) -> tuple[float, float, str]:
    learner = HistGradientBoostingRegressor if table.is_regression else HistGradientBoostingClassifier
    return theirs(table, learner(random_state=0), features(table))


def sized_tree(table: Table) -> tuple[float, float, str]:
    def auc(model: Any, values: Any, actual: Any) -> float:
        return mean_auc(actual.to_numpy(), model.classes_, model.predict_proba(values))

    tree = (DecisionTreeRegressor if table.is_regression else DecisionTreeClassifier)(random_state=0)
    folds = KFold(5, shuffle=True, random_state=0)
    search = GridSearchCV(
        tree, {"min_samples_leaf": LEAF_SIZES}, scoring=None if table.is_regression else auc, cv=folds
    )
    return theirs(table, search, pandas.get_dummies(features(table), dummy_na=True).to_numpy(np.float32))


def main() -> None:
    titles = {"model": "mine model", "tree": "mine tree", "hgb": "HistGradientBoosting", "cart": "scikit-learn's tree"}
    parser = arguments(__doc__)
    parser.add_argument("--tables", type=Path, help="a folder of pairs NAME_train.csv and NAME_test.csv")
    parser.add_argument("--names", nargs="+", help="only the tables of these names")
    parser.add_argument("--learners", nargs="+", choices=titles, default=list(titles))
    options = parser.parse_args()
    with scratch_database(options.dsn) as dsn, xdmsql.connect(dsn) as db:
        learners = {
            "model": partial(ours, db, command="mine_model"),
            "tree": partial(ours, db, command="mine_tree"),
            "hgb": histogram_boosting,
            "cart": sized_tree,
        }
        heading("table", "rows", "score", *(cell for one in options.learners for cell in (titles[one], "s")), "method")
        scores = []
        for table in tables_in(options.tables) if options.tables else shared_tables():
            if options.names and table.name not in options.names:
                continue
            results = {name: learners[name](table) for name in options.learners}
            scores.append([score for score, _, _ in results.values()])
            cells = (cell for score, seconds, _ in results.values() for cell in (f"{score:.4f}", seconds))
            method = results["model"][2] if "model" in results else None
            row(table.name, len(table.train), "R²" if table.is_regression else "AUC", *cells, method)
        row("mean", None, None, *(cell for mean in np.mean(scores, axis=0) for cell in (f"{mean:.4f}", None)), None)

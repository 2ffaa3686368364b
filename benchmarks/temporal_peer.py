"""One side of the benchmark `temporal`, from tables in PostgreSQL to the table `scores` there.

Arguments: xdmsql, getml or featuretools, the DSN, and the task. It prints the seconds, without imports and the start of
getML's engine, and the peak megabytes, with that engine's. A peer's Python needs the peer, LightGBM and psycopg.
"""

import io
import os
import re
import signal
import sys
import tempfile
import time
import warnings
from contextlib import contextmanager, suppress
from pathlib import Path

import lightgbm
import psycopg
from temporal_tasks import TASKS, Task

WINDOWS = (1, 3, 12)  # horizons
DAY = 86400


def read(dsn: str, query: str):
    import pandas

    with psycopg.connect(dsn) as connection, connection.cursor().copy(f"COPY ({query}) TO STDOUT CSV HEADER") as copy:
        frame = pandas.read_csv(io.BytesIO(b"".join(copy)))
    return frame.assign(time=pandas.to_datetime(frame["time"], format="ISO8601")) if "time" in frame else frame


def read_examples(dsn: str, task: Task):
    outcome = "class" if task.is_regression else "class::int"
    query = f"""
        SELECT e.time, {outcome} AS class, (split = 'test')::int AS is_test, own.*
        FROM {task.examples} e JOIN ({task.own.query}) own USING (unit) ORDER BY e.time, unit"""
    return read(dsn, query)


def boost_and_store(dsn: str, task: Task, examples, features) -> None:
    """Choose the rounds on the latest fifth, fit again on all, and store the test examples' scores."""
    for name in examples.columns[4:]:
        features[f"own_{name}"] = examples[name].astype("category" if name in task.own.categories else float)
    features.columns = [f"f{place}" for place in range(features.shape[1])]
    is_test = examples["is_test"] == 1
    known, classes = features[~is_test], examples["class"][~is_test]
    settings = {"objective": "l2" if task.is_regression else "binary", "verbosity": -1, "feature_fraction": 0.5}
    cut = len(known) * 4 // 5
    early, late = (lightgbm.Dataset(known[part], classes[part]) for part in (slice(cut), slice(cut, None)))
    tried = lightgbm.train(settings, early, 300, [late], callbacks=[lightgbm.early_stopping(20, verbose=False)])
    booster = lightgbm.train(settings, lightgbm.Dataset(known, classes), tried.best_iteration)
    scores = examples.loc[is_test, ["unit", "time"]].assign(score=booster.predict(features[is_test]))
    with psycopg.connect(dsn) as connection:
        connection.execute("CREATE TABLE scores (unit int, time timestamp, score float8)")
        with connection.cursor().copy("COPY scores FROM STDIN CSV") as copy:
            copy.write(scores.to_csv(index=False, header=False))


def with_getml(dsn: str, task: Task) -> None:
    """FastProp with five aggregates, over all time and each window."""
    import getml
    import pandas

    def frame(name: str, rows, roles: dict):
        rows = rows.assign(**{one: rows[one].astype(str) for one in ("unit", *roles.get("categorical", ()))})
        roles = {"join_key": ["unit"], "time_stamp": ["time"], **roles}
        return getml.DataFrame.from_pandas(rows, name, roles=roles, ignore=True)

    examples = read_examples(dsn, task)
    parts = [examples.loc[examples["is_test"] == side, ["unit", "time", "class"]] for side in (0, 1)]
    training, testing = (frame(f"examples{n}", rows, {"target": ["class"]}) for n, rows in enumerate(parts))
    model, tables = getml.data.DataModel(training.to_placeholder("population")), {}
    for number, events in enumerate(task.events):
        rows, name = read(dsn, events.query), f"events{number}"
        numbers = [one for one in rows.columns[2:] if one not in events.categories]
        tables[name] = frame(name, rows, {"numerical": numbers, "categorical": list(events.categories)})
        for memory in (None, *(float(window * task.days * DAY) for window in WINDOWS)):
            model.population.join(tables[name].to_placeholder(name), on="unit", time_stamps="time", memory=memory)
    learner = getml.feature_learning.FastProp(
        aggregation=["AVG", "COUNT", "MAX", "MIN", "SUM"],
        loss_function="SquareLoss" if task.is_regression else "CrossEntropyLoss",
        num_features=1000,  # all that it tries, so that it spends no time on choosing
        num_threads=os.cpu_count(),
    )
    pipeline = getml.Pipeline(data_model=model, feature_learners=[learner])
    pipeline.fit(training, tables, check=False)
    features = [pandas.DataFrame(pipeline.transform(part, tables)) for part in (training, testing)]
    boost_and_store(dsn, task, examples, pandas.concat(features, ignore_index=True))


def with_featuretools(dsn: str, task: Task) -> None:
    """Deep feature synthesis with cutoff times, over all time only."""
    import featuretools

    examples, tables = read_examples(dsn, task), featuretools.EntitySet("tables")
    tables.add_dataframe(examples[["unit"]].drop_duplicates(), "units", index="unit")
    for number, events in enumerate(task.events):
        rows, name = read(dsn, events.query), f"events{number}"
        types = {one: "Categorical" if one in events.categories else "Double" for one in rows.columns[2:]}
        tables.add_dataframe(rows, name, index="id", make_index=True, time_index="time", logical_types=types)
        tables.add_relationship("units", "unit", name, "unit")
    features, _ = featuretools.dfs(
        entityset=tables,
        target_dataframe_name="units",
        cutoff_time=examples[["unit", "time"]],
        agg_primitives=["count", "sum", "mean", "min", "max", "time_since_last"],
        trans_primitives=[],
        max_depth=1,
    )
    boost_and_store(dsn, task, examples, features.reset_index(drop=True).astype(float))


def with_xdmsql(dsn: str, task: Task) -> None:
    import xdmsql

    with xdmsql.connect(dsn) as db:
        within = f"{task.days} days"
        model = db.mine_model(task.schema, key=task.key, class_item="training", within=within, name="m", force=True)
        db.classify(model, task.schema, class_item="testing", name=f"scores_{os.getpid()}")


def peak_megabytes(process: object) -> float:
    return int(re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{process}/status").read_text())[0]) / 1024


def descendants(process: int) -> list[int]:
    listings = Path(f"/proc/{process}/task").glob("*/children")
    children = [int(child) for listing in listings for child in listing.read_text().split()]
    return [one for child in children for one in (child, *descendants(child))]


@contextmanager
def started(side: str):
    """Import a side's modules, and run getML's engine."""
    if side == "xdmsql":
        import xdmsql.api
        import xdmsql.operators.relational.features.mine_feature_model  # noqa: F401
    module = __import__(side)
    with tempfile.TemporaryDirectory() as home:
        try:
            if side == "getml":
                module.engine.launch(False, home_directory=home, launch_browser=False, quiet=True)
                module.engine.set_project("temporal")
            yield
        finally:
            for process in descendants(os.getpid()):
                with suppress(ProcessLookupError):
                    os.kill(process, signal.SIGKILL)


def main() -> None:
    warnings.simplefilter("ignore")
    side, dsn, task = sys.argv[1:]
    with started(side):
        start = time.perf_counter()
        {"xdmsql": with_xdmsql, "getml": with_getml, "featuretools": with_featuretools}[side](dsn, TASKS[task])
        seconds = time.perf_counter() - start
        print(f"\n{seconds} {sum(map(peak_megabytes, ['self', *descendants(os.getpid())]))} {os.getpid()}")


if __name__ == "__main__":
    main()

"""Learning and applying `mine model` on a large table in PostgreSQL, beside LightGBM's round trips.

LightGBM gets all rows, its default trees and all cores, and stops at the first round that is as accurate on the test
rows. Finding that round is not timed, though `mine model` has to find its own size.
"""

import io
from functools import partial
from typing import Any

import lightgbm
import numpy as np
import pandas
import psycopg
from classification import fetched
from generated import POLICY_ROWS
from harness import arguments, command, heading, median_seconds, row, scratch_database, timed

import xdmsql

POLICIES = f"""
CREATE TABLE {{table}} AS
SELECT *, CASE WHEN random() < 1 / (1 + exp(-({{log_odds}}))) THEN 'claim' ELSE 'none' END AS outcome
FROM {POLICY_ROWS};
ALTER TABLE {{table}} ADD PRIMARY KEY (id)
"""
ADDITIVE = """
    -4 + (age - 52) ^ 2 / 600 + ln(power / 40.0) + km / 30000.0 + 0.3 * fines + sin(7 * score) / 2
    + hashtext(region) % 7 / 10.0 + hashtext(make) % 5 / 10.0 + (garage IS DISTINCT FROM 'yes')::int / 2.0
"""
INTERACTIONS = """
    + 2 * (age < 30 AND power > 110)::int - 2 * (region IN ('r3', 'r7', 'r8') AND km > 21000)::int
    + (score - 0.5) * (premium - 750) / 120 + 1.5 * (fines > 1 AND fuel = 'diesel')::int
"""
TEST_SHARE = 10  # training rows for each test row
MOST_ROUNDS = 150
HAIR = 0.0005  # of AUC, by which LightGBM may stay behind
SETTINGS = {"objective": "binary", "metric": "auc", "verbosity": -1}


def examples(frame: pandas.DataFrame, **options: Any) -> lightgbm.Dataset:
    return lightgbm.Dataset(frame.iloc[:, :-1], frame["outcome"] == "claim", **options)


def rounds_to_reach(connection: psycopg.Connection, table: str, auc: float) -> tuple[int, float]:
    """The first round with this AUC on the test rows, or else the best, and its AUC."""
    training = examples(fetched(connection, table))
    booster = lightgbm.Booster(SETTINGS, training)
    booster.add_valid(examples(fetched(connection, f"{table}_test"), reference=training), "test")
    reached: list[float] = []
    while len(reached) < MOST_ROUNDS and max(reached, default=0) < auc - HAIR:
        booster.update()
        reached.append(booster.eval_valid()[0][2])
    return int(np.argmax(reached)) + 1, max(reached)


def learn_outside(connection: psycopg.Connection, table: str, rounds: int) -> lightgbm.Booster:
    booster = lightgbm.train(SETTINGS, examples(fetched(connection, table)), rounds)
    connection.execute("DROP TABLE IF EXISTS peer_model; CREATE TABLE peer_model (model text)")
    connection.execute("INSERT INTO peer_model VALUES (%s)", [booster.model_to_string()])
    return booster


def score_outside(connection: psycopg.Connection, table: str, booster: lightgbm.Booster) -> None:
    """Writes back less than xdmsql does: the class and one probability, without the parameters."""
    frame = fetched(connection, table)
    claims = booster.predict(frame.iloc[:, :-1])
    scored = pandas.DataFrame({"claim": claims, "label": np.where(claims > 0.5, "claim", "none")}, frame.index)
    scored.to_csv(text := io.BytesIO(), header=False)
    connection.execute("DROP TABLE IF EXISTS scored; CREATE TABLE scored (id bigint, p_claim float8, class text)")
    with connection.cursor().copy("COPY scored FROM STDIN (FORMAT csv)") as copy:
        copy.write(text.getbuffer())


def compare(dsn: str, db: xdmsql.Database, connection: psycopg.Connection, table: str, repeats: int) -> None:
    learning = timed(partial(db.mine_model, table, class_="outcome", name=f"{table}_model", force=True), repeats)
    model = learning.result
    auc = next(one["value"] for one in db.evaluate(model, f"{table}_test").rows() if one["metric"] == "auc")
    rounds, their_auc = rounds_to_reach(connection, table, auc)
    theirs = timed(partial(learn_outside, connection, table, rounds), repeats)
    _, megabytes = command(dsn, "mine", "model", table, "--class", "outcome", "--name", "measured", "--force")
    models = f"{model.kind.lower()}, AUC {auc:.4f}", f"{rounds} trees, AUC {their_auc:.4f}"
    row(table, "learning", learning.seconds, theirs.seconds, theirs.seconds / learning.seconds, *models, megabytes)
    ours = median_seconds(partial(db.classify, model, table, name="scores", force=True), repeats)
    outside = median_seconds(partial(score_outside, connection, table, theirs.result), repeats)
    row(table, "scoring", ours, outside, outside / ours, None, None, None)


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.set_defaults(repeats=1)
    options = parser.parse_args()
    with (
        scratch_database(options.dsn) as dsn,
        xdmsql.connect(dsn) as db,
        psycopg.connect(dsn, autocommit=True) as connection,
    ):
        connection.execute("SELECT setseed(0.19)")
        tables = {"additive": ADDITIVE, "interactions": ADDITIVE + INTERACTIONS}
        for table, log_odds in tables.items():
            for name, rows in ((table, options.rows), (f"{table}_test", options.rows // TEST_SHARE)):
                connection.execute(POLICIES.format(table=name, rows=rows, log_odds=log_odds))
                connection.execute(f"VACUUM ANALYZE {name}")
                db.attach(name)
        connection.execute("CHECKPOINT")
        db.mine_model("additive_test", class_="outcome", where="@id < 500")  # imports the modules
        heading("table", "job", "xdmsql s", "LightGBM s", "times as fast", "our model", "LightGBM's", "client MB")
        for table in tables:
            compare(dsn, db, connection, table, options.repeats)

"""TILDE on the public relational data, and on a generated shop beside featuretools with scikit-learn."""

import subprocess
from argparse import Namespace
from functools import partial
from pathlib import Path

import psycopg
from harness import Timed, arguments, command, heading, median_seconds, row, scratch_database, timed
from relational import create_schema, create_shop

import xdmsql

PARTS = ("public", "shop")
JAZZ = """
buys_jazz(C) :- invoice(customer_id: C, invoice_id: I), invoice_line(invoice_id: I, track_id: T),
                track(track_id: T, genre_id: G), genre(genre_id: G, name: 'Jazz').
"""
BONGARD = [
    *(f"{shape}(+picture, +-object)" for shape in ("triangle", "square", "circle")),
    "inside(+picture, +object, +-object)",
    "config(+picture, +object, #)",
]
NOT_OFFERED = ["log_mutagenicity", "ind1", "inda", "fold"]
# A label, the data, the arguments of mine_tree, and the folds. Without folds, the score is on the training data.
TASKS = [
    ("machines", "machines", {"key": "machine", "class_": "action"}, None),
    ("bongard, with modes", "bongard", {"key": "picture", "class_": "class", "mode": BONGARD}, None),
    ("bongard, with modes", "bongard", {"key": "picture", "class_": "class", "mode": BONGARD}, 10),
    ("bongard", "bongard", {"key": "picture", "class_": "class"}, 10),
    ("trains1000", "trains1000", {"key": "train", "class_": "class"}, 10),
    ("mutagenesis", "mutagenesis", {"key": "molecule", "class_": "class", "ignore": NOT_OFFERED}, "fold"),
    ("Chinook, bought jazz", "chinook", {"key": "customer", "background": JAZZ, "class_predicate": "buys_jazz(C)"}, 10),
]

# The class rests only on features that featuretools makes too. One label in ten is wrong, so 0.9 is the best score.
CHURN = """
ALTER TABLE customer ADD churned text;
UPDATE customer SET churned = CASE WHEN likely <> (hashint4(id) % 10 = 0) THEN 'yes' ELSE 'no' END
FROM (SELECT customer.id AS own,
             (max(day) < '2025-09-01' AND sum(quantity) < 12 OR age >= 60 AND count(DISTINCT sale.id) < 3
              OR region = 'region 1' AND avg(price) >= 55) IS TRUE AS likely
      FROM customer LEFT JOIN sale ON customer_id = customer.id LEFT JOIN line ON sale_id = sale.id
      LEFT JOIN product ON product.id = product_id GROUP BY customer.id) concept
WHERE id = own
"""


def labelled_shop(connection: psycopg.Connection, customers: int) -> str:
    schema = create_shop(connection, customers)
    connection.execute(CHURN)
    connection.execute("VACUUM (FULL, ANALYZE) customer")
    return schema


def metrics(score: xdmsql.Item) -> dict[str, float]:
    return {one["metric"]: one["value"] for one in score.rows() if one["class"] is None}


def with_featuretools(python: str, *arguments: object) -> Timed:
    words = [python, Path(__file__).with_name("featuretools_peer.py"), *map(str, arguments)]
    return Timed(*map(float, subprocess.run(words, capture_output=True, check=True).stdout.split()))


def public(database: xdmsql.Database, connection: psycopg.Connection, repeats: int) -> None:
    for name in dict.fromkeys(name for _, name, _, _ in TASKS):
        create_schema(connection, name)
        database.attach(schema=name, name=name)
    heading("data", "leaves", "learning, s", "scored on", "accuracy", "majority", "scoring, s")
    for label, name, settings, folds in TASKS:
        learning = median_seconds(lambda n=name, s=settings: database.mine_tree(n, name="tree", **s), repeats)
        scoring = median_seconds(lambda n=name, f=folds: database.evaluate("tree", n, folds=f, name="score"), repeats)
        found, tested = metrics(database["score"]), {None: "training data", "fold": "its ten folds"}
        leaves = len(database["tree"].rows())
        row(label, leaves, learning, tested.get(folds, "ten folds"), found["accuracy"], found["baseline"], scoring)


def shop(dsn: str, database: xdmsql.Database, connection: psycopg.Connection, options: Namespace) -> None:
    size, repeats = options.customers, options.repeats
    training, testing = (labelled_shop(connection, customers) for customers in (size, size // 5))
    for schema in (training, testing):
        database.attach(schema=schema, name=schema)
    heading(f"shop of {size:,} customers", "seconds", "accuracy on another shop", "client, MB")
    ours = median_seconds(lambda: database.mine_tree(training, key="customer", class_="churned", name="churn"), repeats)
    row("TILDE, from Python", ours, f"{metrics(database.evaluate('churn', testing))['accuracy']:.4f}", None)
    seconds, memory = command(dsn, "mine", "tree", training, "--key", "customer", "--class", "churned")
    row("TILDE, as a command", seconds, None, memory)
    seconds, memory = command(dsn, "classify", "churn", training)
    row("`classify`", seconds, None, memory)
    query = database.export("churn", format="sql")
    row(
        "the exported SQL",
        median_seconds(lambda: connection.execute(f"SELECT count(class) FROM ({query}) q"), repeats),
        None,
        None,
    )
    # At its default depth of 2, featuretools does not reach the prices.
    for depth in options.depths if options.featuretools else ():
        peer = partial(with_featuretools, options.featuretools, dsn, training, testing, "customer.churned", depth)
        theirs, score = timed(peer, repeats)
        form = f"five aggregates to depth {depth}" if depth else "its defaults"
        row(
            f"featuretools with {form}, and scikit-learn: {theirs / ours:.2f} times as long",
            theirs,
            f"{score:.4f}",
            None,
        )


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--customers", type=int, default=100_000)
    parser.add_argument("--depths", nargs="+", type=int, default=[2, 3], help="of featuretools; 0 is its defaults")
    options = parser.parse_args()
    with (
        scratch_database(options.dsn) as dsn,
        xdmsql.connect(dsn) as database,
        psycopg.connect(dsn, autocommit=True) as connection,
    ):
        if "public" in options.parts:
            public(database, connection, options.repeats)
        if "shop" in options.parts:
            shop(dsn, database, connection, options)

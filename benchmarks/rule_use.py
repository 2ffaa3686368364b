"""Using rules, and mining Boolean ones, each beside the plain job: mining rules on the same data, at the same support.

The targets are at most 3 times the plain job, and 10 times for Boolean rules.
"""

import os
from collections.abc import Callable
from functools import partial
from typing import Any

from harness import DATA, arguments, heading, median_seconds, row, scratch_database

import xdmsql

REVENUE = {"weight": "quantity * unit_price", "where": "@quantity > 0 and @unit_price > 0"}
# The file, what its baskets are, the thresholds, a feature, and two conditions that split it.
CASES: dict[str, tuple[str, dict[str, Any], dict[str, Any], str | None, tuple[str, str]]] = {
    "groceries": (
        "groceries.csv",
        {},
        {"support": 0.01, "confidence": 0.3},
        "basket",
        ("@basket < 5000", "@basket >= 5000"),
    ),
    "chess": ("chess.dat.gz", {}, {"support": 0.8}, None, ("@basket mod 2 = 0", "@basket mod 2 = 1")),
    "retail": ("retail.dat.gz", {}, {"support": 0.001}, "basket", ("@basket < 44000", "@basket >= 44000")),
    "online_retail": (
        "online_retail.csv.gz",
        {"group": "invoice", "item": "stock_code"},
        {"support": 0.01},
        "customer",
        (
            "@invoice_date >= '2011-06-01' and @invoice_date < '2011-09-01'",
            "@invoice_date >= '2011-09-01' and @invoice_date < '2011-12-01'",
        ),
    ),
}


def queries_about(rules: xdmsql.Item) -> list[str]:
    sides = [(" OR ".join(f'"{item}"' for item in rule["body"]), rule["head"][0]) for rule in rules.rows(limit=100)]
    return [f'({body}) AND NOT "{head}"' for body, head in sides]


def multiples(database: xdmsql.Database, name: str, repeats: int) -> dict[str, float]:
    file, baskets, thresholds, feature, (old, new) = CASES[name]
    database.load(DATA / "baskets" / file, name=name)
    mining, queries = (
        baskets | thresholds,
        queries_about(database.mine_rules(name, name="rules", **baskets | thresholds)),
    )

    def taken(method: Callable[..., xdmsql.Item], *items: str, **options: Any) -> float:
        return median_seconds(partial(method, *items, name="result", force=True, **options), repeats)

    plain = taken(database.mine_rules, name, **mining)
    times = {
        "Boolean rules": taken(database.mine_rules, name, connectives="AND OR NOT", **mining),
        "measure again": taken(database.evaluate, "rules", name),
        "recommend": taken(database.recommend, "rules", name),
        "100 queries": taken(database.query, name, *queries, **baskets),
        "compare two sets": taken(database.compare, "rules", "rules"),
        "mine and compare two parts": taken(database.compare, "rules", old_where=old, new_where=new),
        "PMML": median_seconds(partial(database.export, "rules", format="pmml", to=os.devnull), repeats),
    }
    if feature:
        times[f"rules with each {feature}"] = taken(database.evaluate, "rules", name, feature=feature)
    found = {"plain job, seconds": plain} | {job: own / plain for job, own in times.items()}
    if name == "online_retail":
        weighted = partial(taken, database.mine_rules, name, **baskets | REVENUE | {"support": 0.05})
        found["measure by revenue"] = taken(database.evaluate, "rules", name, **REVENUE) / plain
        found["Boolean rules by revenue"] = weighted(connectives="AND OR NOT") / weighted()
    return found


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--data", nargs="+", choices=list(CASES), default=list(CASES))
    options = parser.parse_args()
    with scratch_database(options.dsn) as dsn, xdmsql.connect(dsn) as database:
        columns = [multiples(database, name, options.repeats) for name in options.data]
    heading("job", *options.data)
    for job in dict.fromkeys(job for column in columns for job in column):
        row(job, *(column.get(job) for column in columns))

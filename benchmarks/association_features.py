"""Each feature of `mine rules` beside the plain job on the same table. A feature may take three times as long.

Weights, partitions and taxonomies change what is frequent. Their supports are set so that the search stays about as
large as the plain one.
"""

import statistics

import psycopg
from association import BASKETS, create_table
from harness import arguments, heading, median_seconds, row, scratch_database

import xdmsql

Options = dict[str, object]

SOLD = "@quantity > 0 and @price > 0"
CHOICES: dict[str, Options] = {
    "top 100": {"top": 100},
    "non-redundant": {"non_redundant": True},
    "significance": {"significance": 0.05},
    "8 more measures": {"measure": "jaccard,phi,cosine,kulczynski,odds_ratio,gini,chi_squared,mutual_information"},
    "rules of closed sets": {"closed": True},
}
# The table, its plain job, and what each feature adds to that.
SUITES: dict[str, tuple[str, Options, dict[str, Options]]] = {
    "invoices": (
        "online_retail",
        {"where": SOLD, "support": "1%"},
        {
            "labels": {"label": "description"},
            "by country, with labels": {"partition": "land", "count": 20, "label": "description"},
            "weighted by revenue": {"weight": "quantity * price", "support": "5%"},
            "weighted by size": {"weight": "size", "support": "8%"},
            "distinct groups": {"weight": "distinct"},
            "condition on groups": {"having": "count(.) > 1 and sum(quantity * price) < 5000"},
            "prices in ranges": {"item": ["item", "price"], "bins": "price=4", "support": "2%"},
            "required head": {"require_head": "22423"},
            "barred item": {"bar": "22423"},
            "cheaper head": {"condition": "BODY/@price > HEAD/@price"},
            **CHOICES,
        },
    ),
    "customers": (
        "online_retail",
        {"where": SOLD, "group": "who", "support": "2%"},
        {"bought later": {"cluster": "at"}},
    ),
    "groceries": (
        "groceries",
        {"support": "0.1%"},
        {
            "taxonomy": {"taxonomy": "hierarchy", "support": "1%"},
            "taxonomy, level supports": {"taxonomy": "hierarchy", "support": "1%", "level_support": ["2%", "5%"]},
            "taxonomy, within levels": {"taxonomy": "hierarchy", "support": "0.2%", "same_level": True},
            **CHOICES,
        },
    ),
    "chess": (
        "chess",
        {"support": "70%", "confidence": 0.9},
        {
            "two partitions": {"partition": "string(@basket mod 2)", "support": "74%"},
            "weighted by value": {"weight": "@basket mod 97 + 0.01"},
            "required head": {"require_head": 58},
            **CHOICES,
        },
    ),
}


def compare(database: xdmsql.Database, name: str, repeats: int, only: str) -> list[float]:
    table, plain, features = SUITES[name]

    def timed(more: Options) -> tuple[int, float]:
        options = {"group": "basket", "item": "item", "name": "rules"} | plain | more
        taken = median_seconds(lambda: database.mine_rules(table, **options), repeats)
        rules = len(database["rules"])
        database.drop("rules")
        return rules, taken

    heading(f"{name}, support {plain['support']}", "rules", "seconds", "/ plain")
    timed({})  # warms the cache
    rules, base = timed({})
    row("plain", rules, base, 1.0)
    ratios = []
    for feature, more in features.items():
        if only in feature:
            rules, taken = timed(more)
            ratios.append(taken / base)
            row(feature + f" (support {more.get('support')})" * ("support" in more), rules, taken, ratios[-1])
    return ratios


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--only", nargs="*", choices=list(SUITES), default=list(SUITES), help="the jobs to run")
    parser.add_argument("--feature", default="", help="features whose names contain this")
    options = parser.parse_args()
    with scratch_database(options.dsn) as dsn, psycopg.connect(dsn, autocommit=True) as connection:
        with xdmsql.connect(dsn) as database:
            for table in {SUITES[name][0] for name in options.only}:
                create_table(connection, {"dataset": table})
                database.attach(table)
            database.load(BASKETS / "groceries_hierarchy.csv", name="hierarchy")
            ratios = [one for name in options.only for one in compare(database, name, options.repeats, options.feature)]
        if ratios:
            print(f"\nThe median is {statistics.median(ratios):.2f} times the plain job, the most {max(ratios):.2f}.")

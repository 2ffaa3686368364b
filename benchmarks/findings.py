"""The default list of `mine rules`: whether it has planted associations, and is empty once the links are shuffled.

The targets are four of five planted ones, hardly any finding in shuffled data, and ten seconds a run.
"""

import random
from functools import partial

import pandas
from harness import DATA, arguments, heading, row, scratch_database, timed

import xdmsql

FILES = {
    "groceries": ("groceries.csv", ["basket", "item"]),
    "online_retail": ("online_retail.csv.gz", ["invoice", "stock_code"]),
}
UNPLANTED = ("mushroom", "chess", "retail", "BMS-WebView-1")
# The share of baskets that have the body, and the share of those that are given the head.
PLANTS = ((0.06, 0.4), (0.04, 0.5), (0.03, 0.6), (0.02, 0.8), (0.015, 0.95))


def planted(lines: pandas.DataFrame, seed: int) -> tuple[pandas.DataFrame, list[set[str]]]:
    """Take two items that the data has, each near a share, and add the second to baskets that have the first."""
    draw, pairs, added = random.Random(seed), [], [lines]
    shares = lines.item.value_counts() / lines.basket.nunique()
    for share, confidence in PLANTS:
        body, head = draw.sample(list((shares - share).abs().nsmallest(8).index), 2)
        shares = shares.drop([body, head])
        baskets = [one for one in lines.basket[lines.item == body] if draw.random() < confidence]
        added.append(pandas.DataFrame({"basket": baskets, "item": head}))
        pairs.append({body, head})
    return pandas.concat(added).drop_duplicates(), pairs


def shuffled(lines: pandas.DataFrame, seed: int) -> pandas.DataFrame:
    """Deal the items out anew, so that baskets keep their sizes and items their counts, but for repeats."""
    return lines.assign(item=lines.item.sample(frac=1, random_state=seed).to_numpy())


def findings(database: xdmsql.Database, source: object, repeats: int) -> tuple[float, list[set[str]]]:
    database.load(source, name="lines")
    seconds, rules = timed(partial(database.mine_rules, "lines", group="basket", item="item", force=True), repeats)
    return seconds, [{*rule["body"], *rule["head"]} for rule in rules.rows()]


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--data", nargs="+", choices=[*FILES, *UNPLANTED], default=[*FILES, *UNPLANTED])
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    with scratch_database(options.dsn) as dsn, xdmsql.connect(dsn) as database:
        heading("data", "findings", "seconds", "planted ones in the top 20", "findings when shuffled", "seconds")
        for name in options.data:
            if name in UNPLANTED:
                seconds, found = findings(database, DATA / "baskets" / f"{name}.dat.gz", options.repeats)
                row(name, len(found), seconds, "", "", "")
                continue
            file, columns = FILES[name]
            lines = pandas.read_csv(DATA / "baskets" / file, dtype=str)[columns].set_axis(["basket", "item"], axis=1)
            lines = lines.assign(item=lines.item.str.strip()).drop_duplicates()
            seconds, found = findings(database, lines, options.repeats)
            with_plants, pairs = planted(lines, options.seed)
            _, among = findings(database, with_plants, 1)
            null_seconds, false = findings(database, shuffled(lines, options.seed), options.repeats)
            row(name, len(found), seconds, f"{sum(pair in among for pair in pairs)} of 5", len(false), null_seconds)

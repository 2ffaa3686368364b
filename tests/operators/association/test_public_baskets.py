"""The quick rows of expected.csv. The benchmark checks the others."""

import csv

import pytest

pytestmark = pytest.mark.sql_heavy


@pytest.mark.parametrize(
    ("file", "supports"),
    [
        ("chess.dat.gz", ["0.9"]),
        ("mushroom.dat.gz", ["0.4"]),
        ("BMS-WebView-1.dat.gz", ["0.002"]),
        ("groceries.csv", ["0.01", "0.001"]),
    ],
)
def test_counts(module_db, shared, file, supports):
    folder = shared / "data/baskets"
    expected = {
        (row["dataset"], row["min_support"]): row
        for row in csv.DictReader((folder / "expected.csv").read_text().splitlines())
    }
    name = module_db.load(folder / file).name
    for support in supports:
        row = expected[name, support]
        itemsets = module_db.mine_itemsets(name, support=support).rows()
        rules = module_db.mine_rules(name, support=support, confidence=row["min_confidence"], max_head="N").rows()
        found = {
            "itemsets": len(itemsets),
            "support_count_sum": sum(one["count"] for one in itemsets),
            "longest": max(one["size"] for one in itemsets),
            "rules_single_head": sum(len(rule["head"]) == 1 for rule in rules),
            "rules_any_head": len(rules),
        }
        assert found == {column: int(row[column]) for column in found}

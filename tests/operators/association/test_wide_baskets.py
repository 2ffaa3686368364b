"""The ways that keep wide baskets and very many items within the server's memory change no result."""

import pytest

from xdmsql.compile.association import boolean_links, formula_bits
from xdmsql.errors import LimitError
from xdmsql.operators.association import boolean_search

BOOLEAN = {"group": "basket", "item": "product", "count": 3, "connectives": "AND OR NOT", "force": True}


@pytest.fixture(scope="module")
def db(module_db):
    lines = "SELECT b AS basket, p AS product FROM generate_series(1, 60) b, generate_series(2, 9) p WHERE b % p = 0"
    module_db.attach(query=lines, name="lines")
    return module_db


@pytest.mark.parametrize("split_work", [10**18, 0], ids=["whole", "split"])
def test_pairs_in_several_passes(db, monkeypatch, split_work):
    whole = db.mine_rules("lines", **BOOLEAN).rows()
    monkeypatch.setattr(boolean_links, "_PAIR_BYTES_A_PASS", 3000)
    monkeypatch.setattr("xdmsql.postgres.runner.SPLIT_WORK", split_work)
    found = db.mine_rules("lines", **BOOLEAN)
    assert sum(step.name == "frequent_pairs" for step in found.steps) > 1
    assert whole and found.rows() == whole


def test_too_many_common_pairs_are_refused(db, monkeypatch):
    monkeypatch.setattr(boolean_search, "DEFAULT_LIMIT", 10)
    with pytest.raises(LimitError, match=r"would link \d+ pairs of common items, and its limit is 5"):
        db.mine_rules("lines", limit=10, **BOOLEAN)


def test_bitmaps_that_stay_compressed(db, monkeypatch):
    rules = db.mine_rules("lines", group="basket", item="product", count=3, name="rules")
    monkeypatch.setattr(formula_bits, "_LARGEST_MATRIX", 200)
    monkeypatch.setattr(formula_bits, "_MOST_UNPACKED", 0)
    counts = [[row["count"] for row in item] for item in (rules, db.evaluate("rules", "lines"))]
    assert counts[0] and counts[0] == counts[1]

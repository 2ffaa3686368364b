"""Later runs on a loaded item start from what earlier ones kept, and give what a fresh run gives."""

import random
from collections import Counter

import pytest

from xdmsql.compile.association import postings

BASKETS = {"group": "basket", "item": "item"}


def load(db, write, name, key):
    """Item n is in one basket in n + 1, and has two spellings."""
    chance = random.Random(3)
    lines = [
        f'{key(basket)},"{" " * (basket % 2)}i{n}",{basket % 3}'
        for basket in range(640)
        for n in range(90)
        if chance.random() < 1 / (n + 1) ** 1.2
    ]
    db.load(write(f"{name}.csv", "\n".join(["basket,item,shop", *lines])))


def ran(item):
    return Counter(step.name for step in item.steps)


@pytest.mark.parametrize(("name", "key"), [("close", str), ("apart", lambda n: 1000 * n), ("texts", "b{}".format)])
def test_a_lower_support_only_adds_a_band_of_bitmaps(module_db, write, forced, name, key):
    load(module_db, write, name, key)
    with forced("dense"):
        runs = [module_db.mine_itemsets(name, count=count, max_size=3, **BASKETS) for count in (12, 8, 7, 3)]
        made = [(ran(run)["postings"], ran(run)["item_bitmaps"]) for run in runs]
    assert made == [(1, 1), (0, 0), (0, 1), (0, 1)]
    with forced("sparse"):
        fresh = module_db.mine_itemsets(name, count=3, max_size=3, force=True, **BASKETS).rows()
    for run, count in zip(runs, (12, 8, 7, 3), strict=True):
        assert [(row["items"], row["count"]) for row in run] == [
            (row["items"], row["count"]) for row in fresh if row["count"] >= count
        ]


def test_a_crowd_of_items_just_below_the_support_gets_no_bitmaps(module_db, write, forced):
    module_db.load(write("crowd.dat", "".join(f"tea {n % 100}\n" for n in range(400))))
    with forced("dense"):
        runs = [module_db.mine_itemsets("crowd", count=count) for count in (7, 4)]
    assert [sum(step.rows for step in run.steps if step.name == "item_bitmaps") for run in runs] == [1, 101]
    assert [len(run) for run in runs] == [1, 201]


def test_a_document_is_read_in_as_few_passes_as_its_size_needs(module_db, write, monkeypatch):
    order = "<order><line><tag>a</tag></line><line><tag>b</tag></line></order>"
    module_db.load(write("nested.xml", f"<shop>{f'<customer>{order}</customer>' * 1000}</shop>"))
    monkeypatch.setattr(postings, "BYTES_A_PASS", 100_000)
    found = module_db.mine_itemsets("nested", unit="customer", item=".//tag", count=1)
    assert (len(found), ran(found)["postings"]) == (3, 1)


def test_the_uses_of_rules_start_from_the_reading_that_mined_them(module_db, write):
    load(module_db, write, "shared", "b{}".format)
    module_db.mine_rules("shared", count=20, name="found", **BASKETS)
    uses = [
        module_db.evaluate("found", "shared", name="measured"),
        module_db.recommend("found", "shared"),
        module_db.mine_rules("shared", count=40, connectives="AND NOT", **BASKETS),
        module_db.mine_rules("shared", count=20, bar="i0", name="barred", **BASKETS),
    ]
    assert [ran(use)["postings"] for use in uses] == [0, 0, 0, 0]
    assert uses[0].rows() == module_db["found"].rows()

"""The same baskets give the same itemsets in every layout and format."""

import json
from collections import Counter
from itertools import combinations

import pandas
import psycopg
import pytest

from xdmsql.errors import InputError, LimitError

ITEMS = ["rolls/buns", "milk 1.5%", "ice tea", "jam"]
BASKETS = [[ITEMS[int(n)] for n in one] for one in ["01", "102", "2", "3210", "13", "20", "0", "301"]]
COUNTS = Counter(part for one in BASKETS for size in range(1, 5) for part in combinations(sorted(one), size))


def lines(header, row):
    return "".join(",".join(map(str, cells)) + "\n" for cells in [*header, *map(row, range(1, 9), BASKETS)])


def matrix(yes, no):
    return lines([["invoice", *ITEMS]], lambda n, one: [n, *(yes if item in one else no for item in ITEMS)])


NUMBERED = lines([["Size", "Item 1", "Item 2", "Item 3", "Item 4"]], lambda _, b: [len(b), *b, *[""] * (4 - len(b))])
LISTED = lines([["id", "tags"]], lambda n, one: [n, "|".join(one)])
LAYOUTS = {
    "ragged.csv": (lines([], lambda _, one: one), {}),
    "padded.csv": (lines([], lambda _, one: [*one, *[""] * (4 - len(one))]), {}),
    "numbered.csv": (NUMBERED, {}),
    "ones.csv": (matrix(1, 0), {}),
    "weka.csv": (matrix("t", "?"), {"item": "@*"}),
    "amounts.csv": (matrix(2.5, ""), {"items_in": "headers"}),
    "listed.csv": (LISTED, {"item": "tags", "split": "|"}),
    "python.csv": (lines([["id", "tags"]], lambda n, one: [n, f'"{one}"']), {"item": "tags", "split": ","}),
    "arrays.json": (json.dumps(BASKETS), {}),
    "tags.xml": (
        "<r>" + "".join(f"<o><t>{'; '.join(b)}</t></o>" for b in BASKETS) + "</r>",
        {"item": "t", "split": ";"},
    ),
}


def counts(item):
    return {tuple(sorted(row["items"])): row["count"] for row in item}


@pytest.mark.parametrize("name", LAYOUTS)
def test_layouts(module_db, write, name):
    content, options = LAYOUTS[name]
    assert counts(module_db.mine_itemsets(write(name, content), count=1, **options)) == COUNTS


def test_an_attached_matrix_gives_rules_that_can_be_used(module_db):
    with psycopg.connect(module_db._catalogue.session.dsn) as connection:
        connection.execute(f"CREATE TABLE hot (id int, {', '.join(json.dumps(item) + ' boolean' for item in ITEMS)})")
        for number, basket in enumerate([*BASKETS, []]):
            connection.execute("INSERT INTO hot VALUES (%s, %s, %s, %s, %s)", [number, *(i in basket for i in ITEMS)])
    rules = module_db.mine_rules(module_db.attach("hot"), count=2, confidence=0.1)
    for item in (rules, module_db.evaluate(rules, "hot")):
        found = {tuple(sorted(row["body"] + row["head"])): round(row["support"] * 9) for row in item}
        assert found == {items: count for items, count in COUNTS.items() if count > 1 and len(items) > 1}


def test_a_frame_wider_than_a_table(module_db):
    frame = pandas.DataFrame([[item in basket for item in ITEMS] + [False] * 1600 for basket in BASKETS])
    frame.columns = [*ITEMS, *(f"p{n}" for n in range(1600))]
    with pytest.raises(LimitError, match="--items-in headers"):
        module_db.load(frame, name="wide")
    assert counts(module_db.mine_itemsets(frame, items_in="headers", count=1)) == COUNTS


def test_nothing_is_miscounted_in_silence(module_db, write):
    with pytest.raises(InputError, match="--items-in cells"):
        module_db.mine_itemsets(write("by_place.csv", NUMBERED), item="@*", count=1)
    with pytest.raises(InputError, match=r"--split '\|'"):
        module_db.mine_itemsets(write("whole.csv", LISTED), item="tags", count=1)
    assert len(module_db.mine_itemsets("whole", item="tags", split="", count=1)) == 8
    with pytest.raises(InputError, match=r"--split '\|'"):
        module_db.mine_itemsets("whole", group="id", item="tags", count=1)
    with pytest.raises(InputError, match=r"--split '\|'"):
        module_db.mine_rules("whole", body="tags", head="id", count=1)


def test_names_with_commas_are_no_lists(module_db):
    names = ["Milk, whole", "Milk, skim", "Yogurt, whole, plain", "Yogurt, skim, plain", "Milk", "Tea"]
    frame = pandas.DataFrame({"invoice": range(6), "product": names})
    assert counts(module_db.mine_itemsets(frame, group="invoice", item="product", count=1)) == {(n,): 1 for n in names}


def test_every_column_of_a_wildcard_may_have_its_own_bins(module_db):
    frame = pandas.DataFrame({"invoice": [1, 2, 3], "tea": [0, 2, 3]})
    found = module_db.mine_itemsets(frame, item="@*", ignore="invoice", bins={"tea": [1]}, count=2)
    assert list(counts(found).values()) == [2]

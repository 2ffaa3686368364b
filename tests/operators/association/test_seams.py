"""Features in combination: ranges that are measured again, arithmetic over nested lines, and the caps on partners."""

import pandas
import pytest

import xdmsql

ORDERS = """
<orders>
  <order id="1" rate="1"><line sku="tea" n="1" price="2"/><line sku="jam" n="3" price="10"/></order>
  <order id="2" rate="2"><line sku="tea" n="2" price="2"/><line sku="egg" n="1" price="0.5"/></order>
</orders>
"""


def counts(item):
    return {row["items"][0]: row["count"] for row in item}


def load(db, rows, columns):
    db.load(pandas.DataFrame(rows, columns=columns), name="rows")


@pytest.mark.parametrize("weight", ["distinct", "size"])
def test_ranges_that_no_rule_names_stay_apart(module_db, weight):
    load(
        module_db,
        [(key, age, "ab"[key % 2] * (age < 3)) for key, age in enumerate(range(1, 9))]
        + [(7, 3, ""), (8, 1, "a"), (8, 2, "b"), (9, 5, "c"), (10, 6, "c"), (11, 8, "c"), (12, 4, "c")],
        ["key", "age", "tag"],
    )
    rules = module_db.mine_rules(
        "rows", group="key", item=["age", "tag"], bins="age=4", weight=weight, count=1, require_body="a", name="rules"
    )
    assert len(rules) and module_db.evaluate("rules", "rows").rows() == rules.rows()


def test_overlapping_ranges_are_refused(module_db):
    load(module_db, [(age,) for age in range(9)], ["age"])
    with pytest.raises(xdmsql.InputError, match=r"\[1,5\) and \[3,7\) of age overlap"):
        module_db.query("rows", '"[1,5)"', '"[3,7)"', item="age", bins=2)
    assert [row["count"] for row in module_db.query("rows", '"[1,5)"', item="age", bins="age=2,4")] == [4]


def test_both_sides_of_a_comparison_have_the_same_ranges(module_db):
    ages = {1: [20, 21, 60, 61], 2: [22, 23, 62, 63]}
    load(module_db, [(year, age, age > 40) for year in ages for age in ages[year]], ["year", "age", "old"])
    changes = module_db.compare(
        "rows", old_where="@year = 1", new_where="@year = 2", body="age", head="old", bins="age=2", count=2
    )
    assert [(row["status"], row["body"]) for row in changes] == [
        ("kept", ["age=[-inf,60)"]),
        ("kept", ["age=[60,inf)"]),
    ]


@pytest.mark.parametrize(
    ("weight", "first", "second"),
    [("line/@n * line/@price", 32, 4.5), ("n * price", 32, 4.5), ("rate * n * price", 32, 9), ("price * 2", 24, 5)],
)
def test_a_product_is_worked_out_line_by_line(module_db, write, weight, first, second):
    module_db.load(write("orders.xml", ORDERS))
    options = {"unit": "order", "item": "sku", "count": 1, "max_size": 1}
    found = counts(module_db.mine_itemsets("orders", weight=weight, **options))
    assert found == {"tea": first + second, "jam": first, "egg": second}
    assert counts(module_db.mine_itemsets("orders", having=f"sum({weight}) = {first}", **options)) == {
        "tea": 1,
        "jam": 1,
    }


def test_a_run_says_when_it_left_partners_untried(module_db):
    baskets = [["crisps", f"drink{n}"] for n in range(4) for _ in range(3)] + [["soap"]] * 12
    load(module_db, [(key, item) for key, items in enumerate(baskets) for item in items], ["basket", "item"])

    def mined(**options):
        rules = module_db.mine_rules("rows", count=6, confidence=1, **{"connectives": "OR"} | options)
        return any("raise --partners" in note for note in rules.derivation.notes), len(rules)

    assert mined(partners=3)[0] and not mined(partners=4)[0] and not mined(partners=1, max_literals=2)[0]
    assert mined(partners=1)[1] < mined(partners=4)[1]


def test_a_sides_condition_picks_single_lines(module_db, write):
    module_db.load(write("orders.xml", ORDERS))
    options = {"unit": "order", "item": "sku", "label": "price", "count": 1}
    rules = module_db.mine_rules("orders", head_where="price > 5 and rate = 1", name="dear", **options)
    assert [(row["body"], row["head"], row["head_labels"]) for row in rules] == [(["tea"], ["jam"], ["10"])]
    assert module_db.evaluate("dear", "orders").rows() == rules.rows()


def test_a_condition_takes_bare_names_and_is_blamed_once(module_db, write):
    module_db.load(write("orders.xml", ORDERS))
    options = {"unit": "line", "group": "id", "item": "sku", "count": 1}
    rules = module_db.mine_rules("orders", condition="BODY/Price > HEAD/price", **options)
    assert {(*row["body"], *row["head"]) for row in rules} == {("jam", "tea"), ("tea", "egg")}
    with pytest.raises(xdmsql.InputError) as refusal:
        module_db.mine_rules("orders", condition="BODY/@cost > 1", **options)
    assert str(refusal.value).count("CONDITION") == 1


def test_why_gives_weights_however_a_rule_was_counted(module_db, write):
    module_db.load(write("orders.xml", ORDERS))
    options = {"unit": "order", "item": "sku", "weight": "n * price"}
    rules = module_db.mine_rules("orders", count=5, confidence=1, name="heavy", **options)
    expected = [{"group": "1", "weight": 32}]
    assert list(rules.why(1)) == list(module_db.evaluate("heavy", "orders").why(1)) == expected
    assert list(module_db.query("orders", "jam", **options).why(1)) == expected


def test_why_weighs_other_data_as_its_rules_were_measured(module_db):
    columns = ["key", "age", "tag"]
    load(module_db, [(key, age, "a") for key, age in enumerate([10, 20, 30])], columns)
    module_db.mine_rules("rows", group="key", body="age", head="tag", bins="age=3", weight="size", count=1, name="ages")
    load(module_db, [(1, age, "a") for age in [10, 21, 22, 23, 24, 25, 30]], columns)
    measured = module_db.evaluate("ages", "rows")
    assert [[one["weight"] for one in measured.why(row["id"])] for row in measured] == [[4]] * 3
    assert {row["count"] for row in measured} == {4}

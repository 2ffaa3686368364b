import csv
from collections import Counter

import pytest

import xdmsql
from xdmsql.operators.flat.ranges import Cell, entropy_cuts, frequency_cuts


def learned(db, path, settings=""):
    db.load(path, name="units")
    (model,) = db.apply(
        f"""<MINE-CLASSIFICATION><SOURCE item="units"/>
        <CLASSIFICATION-UNIT select="ROW"><CLASS-PARAM select="@class"/></CLASSIFICATION-UNIT>
        <METHOD Name="CBA" {settings}/><OUTPUT Name="model"/></MINE-CLASSIFICATION>"""
    )
    return [(row["condition"], row["class"], row["count"]) for row in model.rows()]


@pytest.mark.parametrize(
    ("column", "published"),
    [("sepal_length", [5.55, 6.15]), ("sepal_width", [2.95, 3.35]), ("petal_length", [2.45, 4.75])],
)
def test_entropy_cuts_of_iris_are_the_known_ones(shared, column, published):
    with (shared / "data/tables/iris.csv").open() as file:
        flowers = [(float(row[column]), row["class"]) for row in csv.DictReader(file)]
    values = sorted({value for value, _ in flowers})
    cells = [Cell(value, value, Counter(label for own, label in flowers if own == value)) for value in values]
    assert [(values[cut - 1] + values[cut]) / 2 for cut in entropy_cuts(cells)] == pytest.approx(published)


def test_values_that_say_nothing_of_the_class_are_cut_only_by_frequency():
    cells = [Cell(value, value, Counter(a=5 + value % 2, b=6 - value % 2)) for value in range(12)]
    assert (entropy_cuts(cells), frequency_cuts(cells, 3)) == ([], [4, 8])


def test_ranges_categories_and_missing_values_are_conditions(db, write):
    rows = [f"{age % 10 + 20},flat,low" for age in range(30)] + [f"{age % 10 + 50},flat,high" for age in range(20)]
    rows += [",flat,unknown"] * 15 + [f"{age + 50},house,low" for age in range(10)]
    assert learned(db, write("units.csv", "\n".join(["age,home,class", *rows]))) == [
        ("age <= 29", "low", 30),
        ("age > 29 and home = flat", "high", 20),
        ("age is missing", "unknown", 15),
        ("true", "low", 10),
    ]


def test_a_support_for_each_class_finds_the_rules_of_a_rare_one(db, write):
    path = write("units.csv", "\n".join(["colour,class", *["red,common"] * 80, *["blue,common"] * 5, "gold,rare"]))
    assert {label for _, label, _ in learned(db, path, 'support="10%"')} == {"common"}
    assert {label for _, label, _ in learned(db, path, 'support="10%" per-class="YES"')} == {"common", "rare"}


def test_a_count_in_place_of_the_support(db, write):
    db.load(write("units.csv", "\n".join(["colour,class", *["red,common"] * 20, *["gold,rare"] * 3])))
    found = [db.mine_classifier("units", class_="class", count=count).rows() for count in (20, 21)]
    assert [[rule["condition"] for rule in rules] for rules in found] == [["colour = red", "true"], ["true"]]
    with pytest.raises(xdmsql.InputError, match="replaces support"):
        db.mine_classifier("units", class_="class", count=3, support=0.1)


def test_bins_find_classes_that_no_one_number_predicts(db, write):
    rows = [f"{x},{y},{'same' if (x < 2) == (y < 2) else 'differ'}" for x in range(4) for y in range(4)] * 2
    path = write("units.csv", "\n".join(["x,y,class", *rows]))
    assert learned(db, path) == [("true", "differ", 32)]
    assert learned(db, path, 'bins="2"') == [
        ("x <= 1 and y <= 1", "same", 8),
        ("x <= 1 and y > 1", "differ", 8),
        ("x > 1 and y <= 1", "differ", 8),
        ("true", "same", 8),
    ]
    assert len(learned(db, path, 'bins="2" max-conditions="1"')) == 1

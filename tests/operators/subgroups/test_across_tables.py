"""`mine subgroups --key` finds subgroups by related rows, and an individual that recurs counts once in its tests."""

from datetime import date, timedelta
from random import Random

import pytest

pytestmark = pytest.mark.sql_heavy


def shop(db, write, name, customers, visits):
    write(f"{name}/customer.csv", "\n".join(["id,region,left", *customers]))
    lines = (f"{number},{visit}" for number, visit in enumerate(visits))
    folder = write(f"{name}/visit.csv", "\n".join(["id,customer_id,day", *lines])).parent
    return db.load(folder, keys=["customer.id", "visit.id"], foreign_keys=["visit.customer_id=customer.id"]).name


def test_a_subgroup_goes_by_the_words_of_a_feature_and_why_lists_it(module_db, write):
    draw = Random(0)
    counts = [draw.randint(1, 6) for _ in range(400)]
    left = [draw.random() < (0.9 if count > 4 else 0.05) for count in counts]
    customers = [f"{n},{draw.choice('ns')},{'yes' if has else 'no'}" for n, has in enumerate(left)]
    visits = [f"{n}," for n, count in enumerate(counts) for _ in range(count)]
    found = module_db.mine_subgroups(shop(module_db, write, "shop", customers, visits), key="customer", class_="left")
    (best,), own = found.rows(), [n for n, count in enumerate(counts) if count > 4]
    assert (best["condition"], best["count"]) == ("number of visits > 4", len(own))
    assert best["share"] == pytest.approx(sum(left[n] for n in own) / len(own))
    assert [row["unit"] for row in found.why(1)] == own


def test_seeing_the_same_individuals_again_proves_nothing(module_db, write):
    """Of 24 customers, two thirds in one region and a third in the other come every month, and the rest only once."""
    is_loyal = [n % 12 < (8 if n < 12 else 4) for n in range(24)]
    customers = [f"{n},{'n' if n < 12 else 's'},no" for n in range(24)]
    name = shop(module_db, write, "club", customers, [f"{n},2020-01-01" for n in range(24)])
    months = [f"{year}-{month:02}-15" for year in (2021, 2022, 2023) for month in range(1, 13)]
    rows = (f"{n},{month},{'yes' if is_loyal[n] else 'no'}" for n in range(24) for month in months)
    classes = module_db.load(write("loyalty.csv", "\n".join(["unit,time,class", *rows])))
    found = module_db.mine_subgroups(name, key="customer", class_item=classes)
    assert not found.rows()
    assert any("one example of each of the 24 individuals" in note for note in found.notes)


def test_a_prediction_is_looked_at_as_true_and_in_its_plainest_words(module_db, write):
    """A quarter of the customers come every fortnight, and the others came once, long ago."""
    days = [date(2021, 1, 1) + timedelta(14 * n) for n in range(30)]
    visits = [f"{n},{day}" for n in range(200) for day in (days if n % 4 == 0 else days[:1])]
    name = shop(module_db, write, "gym", [f"{n},n,no" for n in range(200)], visits)
    best = module_db.mine_subgroups(name, key="customer", predict="not exists(visit)", within="30 days").rows()[0]
    assert best["class"] == "true"
    assert "present" not in best["condition"]

"""`mine subgroups` against brute force, on planted subgroups and on noise."""

from itertools import combinations, product
from math import comb
from random import Random
from statistics import mean

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from scipy.stats import hypergeom

from xdmsql.errors import InputError


def loaded(db, write, name, rows):
    lines = (",".join("" if value is None else str(value) for value in row.values()) for row in rows)
    return db.load(write(f"{name}.csv", "\n".join([",".join(rows[0]), *lines]))).name


def customers(seed, count=3000):
    draw = Random(seed)
    return draw, [
        {
            "age": draw.randint(18, 80),
            "income": round(draw.lognormvariate(10, 0.6), 2),
            "plan": draw.choice("abc"),
            "town": f"t{draw.choice([7, *[draw.randrange(150)] * 60])}",
            "score": None if draw.random() < 0.1 else round(draw.random(), 3),
        }
        for _ in range(count)
    ]


def members(found, number):
    return [row["unit"] - 1 for row in found.why(number)]


@pytest.mark.sql_heavy
@settings(max_examples=5, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.integers(0, 1000), st.sampled_from([0.5, 1]))
def test_the_best_subgroup_is_that_of_brute_force_with_fishers_p_value(module_db, write, seed, weight):
    draw = Random(seed)
    rows = [{name: draw.choice("xy") for name in "abcde"} for _ in range(600)]
    one, other = draw.sample("abcde", 2)
    for row in rows:
        is_high = row[one] == row[other] if seed % 2 else row[one] == "x" == row[other]
        row["class"] = "yes" if draw.random() < (0.7 if is_high else 0.1) else "no"
    total = sum(row["class"] == "yes" for row in rows)
    every = []
    for length in (1, 2):
        for names, values in product(combinations("abcde", length), product("xy", repeat=length)):
            own = [row["class"] == "yes" for row in rows if tuple(row[name] for name in names) == values]
            text = " and ".join(map("{} = {}".format, names, values))
            every.append((len(own) ** weight * (mean(own) - total / 600), text, len(own), sum(own), length))
    _, text, count, seen, length = max(every)
    options = {"positive": "yes", "direction": "high", "max_conditions": 2, "size_weight": weight}
    best = module_db.mine_subgroups(loaded(module_db, write, "coins", rows), class_="class", **options).rows()[0]
    assert (best["condition"], best["count"]) == (text, count)
    assert (best["share"], best["lift"]) == pytest.approx((seen / count, seen / count / total * 600))
    # Each parameter has three forms (=, missing, present), and = has two selectors.
    rivals = 2**length * comb(5, length) * 6**length
    assert best["p_value"] == pytest.approx(hypergeom.sf(seen - 1, 600, total, count) * rivals, rel=1e-6, abs=0)


@pytest.mark.sql_heavy
def test_planted_subgroups_are_the_whole_list_also_when_the_work_is_split(module_db, write, monkeypatch):
    draw, rows = customers(1)
    planted = {
        "age > 60 and plan = b": lambda row: row["age"] > 60 and row["plan"] == "b",
        "score is missing": lambda row: row["score"] is None,
        "town = t7": lambda row: row["town"] == "t7",
    }
    for row in rows:
        row["left"] = "yes" if draw.random() < (0.7 if any(test(row) for test in planted.values()) else 0.03) else "no"
    found = module_db.mine_subgroups(loaded(module_db, write, "planted", rows), class_="left")
    listed = found.rows()
    assert {row["condition"] for row in listed} == set(planted)
    for row in listed:
        assert members(found, row["id"]) == [n for n, one in enumerate(rows) if planted[row["condition"]](one)]
    seen, count = round(listed[0]["share"] * listed[0]["count"]), listed[0]["count"]
    average = mean(row["left"] == "yes" for row in rows)
    assert listed[0]["sentence"].endswith(f"({seen} of {count}), where {average:.0%} would be expected.")
    monkeypatch.setattr("xdmsql.postgres.runner.SPLIT_WORK", 0)
    assert module_db.mine_subgroups("planted", class_="left", force=True).rows() == listed


@pytest.mark.sql_heavy
def test_a_number_has_its_exact_mean_and_round_thresholds(module_db, write):
    draw, rows = customers(2)
    for row in rows:
        row["spend"] = round(draw.lognormvariate(3 + 1.5 * (row["income"] > 30_000 and row["plan"] == "a"), 0.7), 2)
    found = module_db.mine_subgroups(loaded(module_db, write, "spending", rows), class_="spend")
    (best,) = found.rows()
    own = [row["spend"] for row in rows if row["income"] > 30_000 and row["plan"] == "a"]
    assert (best["condition"], best["count"]) == ("income > 30000 and plan = a", len(own))
    assert (best["mean"], best["lift"]) == pytest.approx((mean(own), mean(own) / mean(row["spend"] for row in rows)))


@pytest.mark.parametrize(
    "outcome",
    [
        lambda draw: draw.choice("abcd"),
        lambda draw: "yes" if draw.random() < 0.01 else "no",
        lambda draw: round(draw.paretovariate(1.1), 2),
    ],
    ids=["four classes", "a rare class", "a heavy tail"],
)
def test_noise_gives_an_empty_list_that_says_so(module_db, write, outcome):
    draw, rows = customers(3, 1500)
    found = module_db.mine_subgroups(
        loaded(module_db, write, "noise", [row | {"y": outcome(draw)} for row in rows]), class_="y"
    )
    assert not found.rows()
    assert "the list is empty" in found.notes[-1]


def test_each_of_several_classes_has_its_subgroup_in_xml_too(module_db, write):
    days = ["2024-03-01", "2025-03-01", "2026-03-01"]
    cars = (f'<car id="c{n}"><built>{days[n % 3]}</built><fate>{"xyz"[n % 3]}</fate></car>' for n in range(90))
    found = module_db.mine_subgroups(write("cars.xml", f"<cars>{''.join(cars)}</cars>"), class_="fate")
    assert {row["class"]: (row["condition"], row["count"], row["share"]) for row in found.rows()} == {
        "x": ("built <= 2024-03-01", 30, 1),
        "y": ("built > 2024-03-01 and built <= 2025-03-01", 30, 1),
        "z": ("built > 2025-03-01", 30, 1),
    }
    assert found.why(1)[0] == {"unit": "c0", "fate": "x", "built": "2024-03-01"}
    with pytest.raises(InputError, match="fate has no class w, only x, y, z"):
        module_db.mine_subgroups("cars", class_="fate", positive="w")


def test_a_rare_category_among_many_starts_a_subgroup(module_db, write):
    draw = Random(5)
    rows = [(f"shop {n % 150}", draw.choice("ab")) for n in range(15_000)] + [("rare", "ab"[n % 2]) for n in range(80)]
    lines = (f"{shop},{kind},{(shop, kind) == ('rare', 'a') or draw.random() < 0.05}" for shop, kind in rows)
    item = module_db.load(write("shops.csv", "\n".join(["shop,kind,lost", *lines])))
    (row,) = module_db.mine_subgroups(item, class_="lost").rows()
    assert (row["condition"], row["count"], row["share"]) == ("shop = rare and kind = a", 40, 1)

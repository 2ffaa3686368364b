"""First-order trees: the published ones, and the same predictions from the grower, SQL and Prolog."""

import random
from collections import Counter
from datetime import date, timedelta
from decimal import Decimal
from math import log2

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.operators.relational import swi
from tests.operators.relational.naive import attach_folder
from xdmsql.operators.relational.tilde.candidate_tests import threshold

pytestmark = pytest.mark.sql_heavy

MACHINES = ["worn(+machine, +-part)", "replaceable(+part)", "not_replaceable(+part)"]
BONGARD = [
    *(f"{shape}(+picture, +-object)" for shape in ("triangle", "square", "circle")),
    "inside(+picture, +object, +-object)",
    "config(+picture, +object, #)",
]
AS_PUBLISHED = {"lookahead": 0, "aggregates": False}
SHOP = """
CREATE SCHEMA {0}; SET LOCAL search_path = {0};
CREATE TABLE client (id int PRIMARY KEY, town text, born date, kind text, worth float8);
CREATE TABLE sale (id int PRIMARY KEY, client_id int REFERENCES client, day date, total numeric, weight float8,
                   channel text);
"""
CHANNELS = ["web", "it's \\ a\n'); DROP TABLE sale; --", "Ünï\x01", None]


def accuracy(score):
    return next(row["value"] for row in score.rows() if row["metric"] == "accuracy")


def agreeing(db, model, item, *, trained=True):
    """The predictions, once the leaves' counts, the exported SQL and the printed program all confirm them."""
    rows = db.classify(model.name, item, name="classified").rows()
    outcome = "class" if "class" in rows[0] else "value"
    found = {row["unit"]: row[outcome] for row in rows}
    if trained:
        assert Counter(row["rule"] for row in rows) == {leaf["id"]: leaf["count"] for leaf in model.rows()}
        exported = db.sql(db.export(model.name, format="sql"))
        assert {next(iter(row.values())): row[outcome] for row in exported} == found
    assert swi.predictions(db, model.name, item, list(found)) == found
    return found


def shop(db, name, concept, size=150, seed=0):
    """`concept` gives a client's class or value from its sales."""
    dice, clients, sales = random.Random(seed), [], []
    for number in range(size):
        own = [
            {
                "day": date(2025, 1, 1) + timedelta(dice.randrange(300)),
                "total": dice.choice([None, *[Decimal(dice.randrange(1000)) / 10] * 9]),
                "weight": dice.randrange(30) / 10,
                "channel": dice.choice(CHANNELS),
            }
            for _ in range(dice.randrange(6))
        ]
        outcome, born = concept(own), date(1950, 1, 1) + timedelta(dice.randrange(9000))
        clients.append((number, dice.choice(["a", "b", None]), born, str(outcome), float(outcome)))
        sales += [(len(sales) + at, number, *sale.values()) for at, sale in enumerate(own)]
    db.sql(SHOP.format(name))
    with db._catalogue.session.main.cursor() as cursor:
        for table, rows in (("client", clients), ("sale", sales)):
            with cursor.copy(f"COPY {name}.{table} FROM STDIN") as copy:
                for row in rows:
                    copy.write_row(row)
    db.attach(schema=name)
    return {client[0]: client[3] for client in clients}


def totals(sales):
    return [sale["total"] for sale in sales if sale["total"] is not None]


def test_the_machines_tree(module_db, shared):
    attach_folder(module_db, shared / "data/relational/machines")
    for bias in ({"mode": MACHINES, **AS_PUBLISHED}, {}):
        tree = module_db.mine_tree("machines", key="machine", class_="action", **bias)
        assert [(leaf["class"], leaf["count"]) for leaf in tree.rows()] == [("sendback", 6), ("fix", 6), ("ok", 3)]
    agreeing(module_db, tree, "machines")


def test_the_bongard_tree(module_db, shared):
    attach_folder(module_db, shared / "data/relational/bongard")
    tree = module_db.mine_tree(
        "bongard", key="picture", class_="class", mode=BONGARD, criterion="entropy", **AS_PUBLISHED
    )
    assert [leaf["count"] for leaf in tree.rows()] == [82, 28, 34, 36, 79, 12, 34, 87]
    assert accuracy(module_db.evaluate(tree.name, "bongard")) == 1
    agreeing(module_db, tree, "bongard")


def test_the_keys_alone_lead_to_the_shapes_inside_each_other(db, shared):
    attach_folder(db, shared / "data/relational/bongard")
    tree = db.mine_tree("bongard", key="picture", class_="class")
    assert "inside" in tree.text() and accuracy(db.evaluate(tree, "bongard")) > 0.95


def test_lookahead_finds_the_rule_of_the_ten_trains(module_db, shared):
    attach_folder(module_db, shared / "data/relational/trains10")
    modes = ["car(train_id: +train, car_id: -car)", "load(car_id: +car, shape: #, quantity: #)"]
    modes += [f"car(car_id: +car, {column}: #)" for column in ("shape", "length", "roof", "walls", "wheels")]
    arguments = {"key": "train", "class_": "direction", "mode": modes, "aggregates": False}
    assert len(module_db.mine_tree("trains10", lookahead=0, **arguments).rows()) == 1
    east, west = module_db.mine_tree("trains10", lookahead=2, **arguments).rows()
    assert east["condition"] == "a train with a car (whose roof is closed and whose length is short)"
    assert [(leaf["class"], leaf["count"], leaf["confidence"]) for leaf in (east, west)] == [
        ("east", 5, pytest.approx((5 + 1) / (5 + 2))),
        ("west", 5, pytest.approx((5 + 1) / (5 + 2))),
    ]


def test_a_thousand_trains_in_cross_validation(module_db, shared):
    attach_folder(module_db, shared / "data/relational/trains1000")
    tree = module_db.mine_tree("trains1000", key="train", class_="class")
    assert accuracy(module_db.evaluate(tree.name, "trains1000", folds=3)) >= 0.99


@pytest.mark.parametrize(
    ("name", "concept", "words"),
    [
        ("many", lambda sales: len(sales) >= 3, "count of sale is at least 3"),
        ("webs", lambda sales: [s["channel"] for s in sales].count("web") >= 2, "count of sale is at least 2 (over"),
        ("much", lambda sales: sum(totals(sales)) >= 120, "sum of sale total is at least"),
        ("light", lambda sales: sales != [] and sum(s["weight"] for s in sales) < 2.95, "sum of sale weight is below"),
        ("dear", lambda sales: sum(t - 50 for t in totals(sales)) > 0, "mean of sale total is at least"),
        ("none_cheap", lambda sales: min(totals(sales), default=0) >= 30, "min of sale total is at least"),
        ("gone", lambda sales: max((s["day"].month for s in sales), default=9) < 8, "max of sale day is before"),
        ("late", lambda sales: any(s["day"].month >= 9 for s in sales), "a sale whose day is on or after"),
        ("odd", lambda sales: any(s["channel"] == CHANNELS[1] for s in sales), CHANNELS[1]),
        ("control", lambda sales: any(s["channel"] == CHANNELS[2] for s in sales), CHANNELS[2]),
    ],
)
def test_each_kind_of_test_is_found(module_db, name, concept, words):
    truth = shop(module_db, name, concept)
    tree = module_db.mine_tree(name, key="client", class_="kind", ignore="worth")
    assert len(tree.rows()) == 2 and words in tree.rows()[0]["condition"]
    assert agreeing(module_db, tree, name) == truth


def test_a_test_builds_on_the_rows_of_the_one_above(module_db):
    truth = shop(module_db, "paired", lambda sales: any(s["channel"] == "web" and s["weight"] >= 1 for s in sales))
    tree = module_db.mine_tree("paired", key="client", class_="kind", ignore="worth")
    assert (
        tree.rows()[0]["condition"] == "a client with a sale (whose channel is web and whose weight is at least 0.95)"
    )
    assert agreeing(module_db, tree, "paired") == truth
    assert [step["reason"] for step in module_db["classified"].why(1)][-1] == f"so the class is {truth[0]}"
    assert {row["unit"] for row in tree.why(1)} == {unit for unit, kind in truth.items() if kind == "True"}


def test_an_unpruned_tree_of_noise_agrees_everywhere_and_pruning_leaves_one_leaf(module_db):
    dice = random.Random(1)
    for seed, name in enumerate(("noise", "other")):
        shop(module_db, name, lambda sales: dice.randrange(3), seed=seed)
    arguments = {"key": "client", "class_": "kind", "ignore": "worth"}
    tree = module_db.mine_tree("noise", prune=False, criterion="gini", **arguments)
    assert len(tree.rows()) > 20
    agreeing(module_db, tree, "noise")
    agreeing(module_db, tree, "other", trained=False)
    assert len(module_db.mine_tree("noise", **arguments).rows()) <= 3


@pytest.mark.parametrize("lookahead", [None, 2])
def test_large_data_takes_other_statements_to_the_same_tree(db, shared, monkeypatch, lookahead):
    attach_folder(db, shared / "data/relational/trains1000")
    db.sql("UPDATE trains1000.train SET class = 'neg' WHERE hashint4(train_id) % 3 = 0")
    db.sql(
        "UPDATE trains1000.train SET class = 'pos' WHERE train_id IN (SELECT train_id FROM trains1000.car JOIN "
        "trains1000.load USING (car_id) WHERE shape = 'circle' AND quantity = 2 AND length = 'long')"
    )
    arguments = {"key": "train", "class_": "class", "prune": False, "max_depth": 3, "lookahead": lookahead}
    arguments["ignore"] = ["car.position", "car.roof_shape", "car.roof"]
    small = db.mine_tree("trains1000", **arguments).rows()
    monkeypatch.setattr("xdmsql.operators.relational.tilde.probe_passes.LARGE_ROWS", 1)
    large = db.mine_tree("trains1000", **arguments)
    assert large.rows() == small and "trunk" in {step.name for step in large.steps}
    assert any("load" in leaf["condition"] for leaf in small)
    agreeing(db, large, "trains1000")


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_a_regression_tree(module_db):
    truth = shop(module_db, "amounts", lambda sales: 1e9 + 0.5 * (len(sales) >= 2) + 7 * (sum(totals(sales)) >= 150))
    tree = module_db.mine_tree("amounts", key="client", class_="worth", ignore="kind")
    assert tree.kind == "RELATIONAL-REGRESSION-TREE" and len(tree.rows()) == 3
    assert agreeing(module_db, tree, "amounts") == {unit: float(value) for unit, value in truth.items()}
    scores = {row["metric"]: row["value"] for row in module_db.evaluate(tree.name, "amounts", folds=2).rows()}
    assert scores["r2"] > 0.9


@pytest.mark.parametrize("depth", [1, 4])
def test_a_huge_value_does_not_round_away_the_others(module_db, depth):
    def worth(sales):
        return 9.96921e36 if len(sales) >= 3 else 1.25 + 0.5 * (len(sales) >= 2) + 7 * (len(sales) >= 1)

    truth = shop(module_db, name := f"filled{depth}", worth)
    tree = module_db.mine_tree(name, key="client", class_="worth", ignore="kind", max_depth=depth)
    small = [float(value) for value in truth.values() if float(value) < 100]
    found = [value for value in agreeing(module_db, tree, name).values() if value < 100]
    assert sorted(found) == pytest.approx(sorted(small) if depth > 1 else [sum(small) / len(small)] * len(small))


def test_the_root_is_the_best_of_all_tests_tried_one_by_one(module_db):
    dice = random.Random(3)
    truth = shop(module_db, "naive", lambda sales: dice.random() < 0.2 + len(totals(sales)) / 8, size=60)
    sales = {unit: module_db.sql(f"SELECT * FROM naive.sale WHERE client_id = {unit}") for unit in truth}

    def entropy(units):
        return -sum(n * log2(n / len(units)) for n in Counter(truth[unit] for unit in units).values())

    passing = [
        {unit for unit in truth if sum(c in (0, s["channel"]) for s in sales[unit]) >= n}
        for c in (0, *CHANNELS[:3])
        for n in range(6)
    ]
    for function in (min, max, sum, lambda values: sum(values) / len(values)):
        values = {unit: function(totals(own)) for unit, own in sales.items() if totals(own)}
        passing += [{u for u in values if (values[u] >= cut) == side} for cut in values.values() for side in (0, 1)]
    best = min(entropy(yes) + entropy(truth.keys() - yes) for yes in passing if 2 <= len(yes) <= len(truth) - 2)
    ignored = ["worth", "town", "born", "sale.day", "sale.weight"]
    tree = module_db.mine_tree(
        "naive",
        key="client",
        class_="kind",
        ignore=ignored,
        derived=False,
        prune=False,
        max_depth=1,
        criterion="entropy",
    )
    yes = {row["unit"] for row in tree.why(1)}
    assert entropy(yes) + entropy(truth.keys() - yes) == pytest.approx(best)


def test_background_rules_travel_with_the_model(module_db):
    truth = shop(module_db, "rules", lambda sales: any((s["total"] or 0) / 4 > 18 and s["channel"] for s in sales))
    background = """
        step(0). step(M) :- step(N), N < 3, M is N + 1.
        age(S, A) :- sale(id: S, client_id: C, day: D), client(id: C, born: B), A is (D - B) // 365, A mod 2 >= 0.
        rich(C) :- sale(S, C, _, T, _, X), age(S, _), step(N), T / (N + 1) > 18, N = 3,
                   not sale(id: S, channel: none), X \\= ''.
        """
    tree = module_db.mine_tree("rules", key="client", class_="kind", mode="rich(+client)", background=background)
    assert agreeing(module_db, tree, "rules") == truth


@pytest.mark.parametrize(
    ("kind", "value"),
    [
        ("real", "n / 10.0"),
        (
            "float8",
            "CASE n WHEN 0 THEN '-Infinity' WHEN 18 THEN 'Infinity' WHEN 19 THEN 'NaN' ELSE 1e-30::float8 * n END",
        ),
        ("numeric", "CASE WHEN n < 10 THEN n::numeric ELSE 'NaN' END"),
        ("bigint", "1e15 + n"),
        ("timestamptz", "timestamptz '2025-03-30 00:00+02' + n * interval '0.25 s'"),
        ("date", "CASE WHEN n < 10 THEN date '2025-01-01' + n ELSE 'infinity' END"),
        ("boolean", "n >= 10"),
    ],
)
def test_each_type_of_column_parts_as_it_was_counted(module_db, kind, value):
    name = f"with_{kind}"
    module_db.sql(
        f"""
        CREATE SCHEMA {name}; SET LOCAL search_path = {name};
        CREATE TABLE "Üser" (id uuid PRIMARY KEY, late boolean);
        CREATE TABLE event (owner uuid REFERENCES "Üser", "the value" {kind});
        INSERT INTO "Üser" SELECT md5(n::text)::uuid, n >= 10 FROM generate_series(0, 19) n;
        INSERT INTO event SELECT md5(n::text)::uuid, {value} FROM generate_series(0, 19) n;
        """
    )
    module_db.attach(schema=name)
    tree = module_db.mine_tree(name, key="Üser", class_="late")
    assert len(tree.rows()) == 2 and accuracy(module_db.evaluate(tree.name, name)) == 1
    assert Counter(row["class"] for row in module_db.sql(module_db.export(tree.name, format="sql")))["true"] == 10


def test_relations_may_have_the_names_of_prolog_s_own_predicates(module_db, write):
    facts = (f"train(t{n}, {'ab'[n % 2]}). length(t{n}, {n % 2 * 9 + n % 3}). atom(t{n * 4})." for n in range(12))
    module_db.load(write("taken.pl", "\n".join(facts)))
    background = "number(T) :- length(T, N), N > 5. number(T) :- atom(T), length(T, 99)."
    for mode in ("length(+train, >= #)", "number(+train)"):
        tree = module_db.mine_tree("taken", key="train", class_="arg2", mode=mode, background=background)
        assert agreeing(module_db, tree, "taken") == {f"t{n}": "ab"[n % 2] for n in range(12)}


def test_counts_past_the_exact_bins(module_db):
    module_db.sql(
        """
        CREATE SCHEMA busy; SET LOCAL search_path = busy;
        CREATE TABLE site AS SELECT id, id >= 6 AS popular FROM generate_series(0, 11) id;
        ALTER TABLE site ADD PRIMARY KEY (id);
        CREATE TABLE hit (site_id int REFERENCES site);
        INSERT INTO hit SELECT id FROM site, generate_series(1, 50 + 40 * id);
        """
    )
    module_db.attach(schema="busy")
    tree = module_db.mine_tree("busy", key="site", class_="popular")
    assert tree.rows()[0]["condition"] == "a site whose count of hit is at least 270"


@settings(max_examples=300)
@given(st.lists(st.floats(allow_nan=False, width=64), min_size=2, max_size=2, unique=True).map(sorted))
def test_a_threshold_parts_two_numbers(pair):
    low, high = pair
    if (abs(low) < 1e300 and abs(high) < 1e300) or pair == [float("-inf"), float("inf")]:
        assert low < threshold(low, high, "double precision") <= high


def test_thresholds_are_round():
    assert [threshold(*pair, "integer") for pair in ((3, 4), (3, 19), (-1, 1))] == [4, 10, 0]
    assert threshold(2.31, 2.78, "numeric") == Decimal("2.5")
    assert threshold(0, 86400, "date").date() == date(1970, 1, 2)

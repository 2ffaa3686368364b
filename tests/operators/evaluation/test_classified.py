"""Classified data: its columns, its XML, and the path to a prediction."""

import pytest
from lxml import etree

import xdmsql

CARS = "<cars>" + "".join(f"<car><age>{age}</age><risk>{'HL'[age > 4]}</risk></car>" for age in range(10)) + "</cars>"


@pytest.fixture
def cars(db, write):
    db.load(write("cars.xml", CARS))
    db.mine_tree("cars", class_="risk", param="age", name="model")


def test_the_papers_applicants(db, shared):
    db.apply(shared / "examples/insurance.xml")
    _, classified = db.apply(shared / "examples/insurance-classify.xml")
    root = etree.XML("".join(classified.xml()))
    assert root.tag == "CLASSIFIED-NEW-APPLICANTS"
    assert [(one.get("Name"), one.get("RISK")) for one in root.iter("APPLICANT")] == [
        ("applicant 1", "High"),
        ("applicant 2", "Low"),
        ("applicant 3", "High"),
    ]


def test_the_class_as_a_child_element_loads_back(cars, db, dsn):
    (item,) = db.apply(
        '<TEST-CLASSIFICATION><SOURCE item="cars"/><CLASSIFICATION-MODEL item="model"/>'
        '<EXTEND-WITH-CLASS Name="guess" Type="Element"/><OUTPUT Name="out"/></TEST-CLASSIFICATION>'
    )
    assert [(child.tag, child.text) for child in etree.XML("".join(item.xml()))[7]] == [
        ("age", "7"),
        ("risk", "L"),
        ("guess", "L"),
    ]
    assert item.xpath("count(car[guess = 'H'])") == item.xpath("count(car/guess[../risk = 'H'][last()])") == 5
    with xdmsql.connect(dsn, catalog="other") as other:
        other.apply(db.export())
        assert (other["out"].rows(), other.export()) == (item.rows(), db.export())


def test_why_gives_the_path_and_a_leafs_units(cars, db):
    steps = [row["reason"] for row in db.classify("model", "cars").why(8)]
    assert steps[0].startswith("age > 4") and "7" in steps[0] and steps[1:] == ["so the class is L"]
    assert db["model"].why(1) == [{"unit": number, "class": "H"} for number in range(1, 6)]


def test_the_filter_of_the_training_data_drops_no_new_row(db, write):
    db.load(write("rows.csv", "x,year,y\n" + "".join(f"{n % 10},{2020 + n // 20},{n % 10 > 4}\n" for n in range(40))))
    db.mine_tree("rows", class_="y", param="x", where="@year = 2020 and @y != ']'", name="model")
    assert len(db.classify("model", "rows")) == 40
    assert len(db.classify("model", "rows", where="@year = 2021")) == 20


def test_parameters_named_like_our_columns_keep_both(db, pg):
    pg.execute("CREATE TABLE t (k text PRIMARY KEY, class integer, id integer, y text)")
    pg.execute(
        "INSERT INTO t SELECT 'k' || n, n % 4, n / 20, (n % 4 > 1 AND n >= 20)::text FROM generate_series(0, 39) n"
    )
    db.attach("t")
    db.mine_tree("t", class_="y", param=["class", "id"], name="model")
    item = db.classify("model", "t", name="out")
    joined = "FROM out JOIN t ON k = unit WHERE out.class = y AND class_2 = t.class AND id_2 = t.id"
    assert db.sql(f"SELECT count(*) {joined}") == [{"count": 40}]
    for row in item.rows()[-3:]:
        reasons = " ".join(one["reason"] for one in item.why(row["id"]))
        assert all(f"it is {row[name + '_2']}" in reasons for name in ("class", "id") if f"{name} " in reasons[:-20])
        assert "it is true" not in reasons and "it is false" not in reasons


def test_the_commands(cars, cli, write):
    assert "age <= 4" in cli("show", "model", "--format", "text").out
    assert "CASE" in cli("export", "model", "--format", "sql").out
    assert "lift" in cli("evaluate", "model", "cars", "--folds", "2").out
    assert "is no model" in cli("export", "cars", "--format", "sql").err
    assert "--bins does not apply" in cli("mine", "classifier", "cars", "--method", "irc", "--bins", "3").err
    table = write("new.csv", "AGE,Risk\n1,H\n9,L\n8,H\n")
    assert "0.6667" in cli("evaluate", "model", table).out

"""An export, a report and a notebook hold rows about single records only on request."""

import itertools
from pathlib import Path

import pytest
from lxml import etree

import xdmsql
from xdmsql.output.report.redaction import redacted, redacted_sql

EXAMPLES = Path(__file__).parents[3] / "examples"
RESULTS = ("frozen", "train", "scored", "kinds", "assigned", "alike", "offers", "holders")
_catalogues = itertools.count()


@pytest.fixture(scope="module")
def people_dsn(module_dsn):
    return module_dsn()


@pytest.fixture(scope="module")
def people(people_dsn):
    """Each person's key holds the word who, which no pattern or model has."""
    with xdmsql.connect(people_dsn) as db:
        db.sql("""
            CREATE TABLE p AS
            SELECT 'who' || i || 'x' AS login, '900-00-' || 1000 + i AS ssn, 20 + i AS age, i > 12 AS churn
            FROM generate_series(1, 24) i""")
        db.sql("ALTER TABLE p ADD PRIMARY KEY (login)")
        db.sql("""
            CREATE TABLE buys AS
            SELECT login, product FROM p, unnest('{tea,jam}'::text[]) product WHERE product = 'tea' OR churn""")
        db.attach("p")
        db.attach("p", snapshot=True, name="frozen")
        db.attach("buys", snapshot=True)
        db.select("p", where="@ssn != '900-00-1001'", name="most")
        db.select("frozen", test="25%", name="train", test_name="test")
        db.mine_tree("train", class_="churn", param="age", name="model")
        db.classify("model", "p", name="scored")
        db.mine_clusters("frozen", param="age", method="average-link", clusters=2, name="kinds")
        db.assign("kinds", "test", name="assigned")
        db.mine_similarity("frozen", param="age", name="alike")
        db.mine_rules("buys", group="login", item="product", count=2, confidence=0.1, name="rules")
        db.recommend("rules", "buys", name="offers")
        db.evaluate("rules", "buys", feature="login", name="holders")
        yield db


@pytest.fixture
def other(people_dsn):
    with xdmsql.connect(people_dsn, catalog=f"other{next(_catalogues)}") as db:
        yield db


def with_content(view):
    return [item.get("Name") for item in etree.XML(view.encode()) if item.xpath("*[name() != 'XDM-DERIVATION']")]


def test_an_items_export_has_its_data_as_references(people):
    view = people.export("model")
    assert [item.get("Name") for item in etree.XML(view.encode())] == ["frozen", "train", "model"]
    assert "900-00" not in view and "who" not in view
    assert people.withheld("model") == ["frozen@1", "train@1"]
    assert with_content(people.export("model", with_data=True)) == ["frozen", "train", "model"]
    assert with_content(people.export("assigned")) == ["assigned"]
    assert with_content(people.export("scored")) == ["model", "scored"]
    assert with_content(people.export("offers")) == ["rules", "offers"]
    assert with_content(people.export(only=["train"])) == ["train"]
    assert with_content(people.export()) == [item.name for item in people.items() if not item.live]


def test_an_exported_model_classifies_elsewhere(people, other):
    other.apply(people.export("model"))
    other.attach("p", name="here")
    assert other.classify("model", "here").rows() == people["scored"].rows()


@pytest.mark.parametrize("version", [1, 5])
def test_a_reference_never_hides_the_data_that_is_there(people, other, write, version):
    rows = other.load(write("frozen.csv", "age,churn\n1,true\n")).rows()
    other.apply(people.export("model").replace('Version="1"', f'Version="{version}"'))
    assert other["frozen"].rows() == other.sql("TABLE frozen") == rows
    assert other["model"].rows() == people["model"].rows()


def test_a_report_and_a_notebook_name_no_record(people):
    shown = [people.report(), people.report("frozen"), *(people[name]._repr_html_() for name in RESULTS)]
    for page in shown:
        assert [n for n in range(1, 25) if f"who{n}x" in page] == []
        assert "900-00" not in page and "cannot be shown" not in page
    assert all(title in shown[0] for title in ("Dendrogram", "Similarity map", "Table paths", "Most often recommended"))


def test_a_report_with_data_shows_each_kind_of_record(people):
    page = etree.HTML(people.report(with_data=True))
    named = {part.findtext("h2") for part in page.iter("section") if part.xpath(".//td[contains(., 'who')]")}
    assert named >= set(RESULTS)


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("""<U where="@phone = '555 0134' or @city = 'Rome'"/>""", """<U where="@phone = '…' or @city = 'Rome'"/>"""),
        ('<U where="@password=&quot;hunter2&quot;"/>', '<U where="@password=…'),
        ("It does not know ann@example.org, or 192.0.2.1.", "It does not know …, or …."),
        ("Left out: password, email, salt.", "Left out: password, email, salt."),
    ],
)
def test_statements_and_notes_lose_private_values(text, shown):
    assert redacted(text, with_data=False).startswith(shown)


def test_sql_loses_its_quoted_values():
    query = """SELECT "it's", ', ' -- a unit's name\nFROM t WHERE name = 'O''Hara'"""
    assert redacted_sql(query, with_data=False) == query.replace("O''Hara", "…")
    assert redacted_sql(query, with_data=True) == query


def test_exported_rows_keep_the_groups_of_their_type(db, superuser, dsn):
    superuser.execute("CREATE EXTENSION citext")
    db.sql("CREATE TABLE buys AS SELECT who::citext, item FROM (VALUES ('Ann', 'tea'), ('ann', 'jam')) v (who, item)")
    db.attach("buys")
    with xdmsql.connect(dsn, catalog="other") as other:
        other.apply(db.export(with_data=True))
        found = other.mine_itemsets("buys", group="who", item="item", count=1)
        assert ["jam", "tea"] in [sorted(row["items"]) for row in found]


def test_the_value_that_a_note_gives_as_an_example_stays_out_of_a_report(cli, db, write):
    people = db.load(write("people.xml", """<people><p age="40"/><p age="ask O'Hara"/></people>"""))
    assert 'such as "ask O\'Hara", cannot be compared' in cli("xpath", "people", "count(p[@age > 30])").err
    (adults,) = db.select(people, unit="p", where="@age > 30", name="adults")
    assert "O'Hara" in db.report(adults, with_data=True)
    report = db.report(adults)
    assert "cannot be compared" in report and "Hara" not in report + db.export(adults)
    assert redacted("No category for 2 values, such as Dr. Who.", with_data=False).endswith("values, such as …")

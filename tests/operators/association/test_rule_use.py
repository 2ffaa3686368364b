"""Rules and queries put to use, as users ask for it."""

from pathlib import Path

import pytest
from lxml import etree

import xdmsql

EXAMPLES = Path(__file__).parents[3] / "examples"
BY_HAND = """
<ASSOCIATION-RULE-SET>
  <RULE><BODY><ELEMENT Name="ITEM"> tent </ELEMENT><ELEMENT Name="ITEM">pegs</ELEMENT></BODY>
        <HEAD><ELEMENT Name="ITEM">lamp</ELEMENT></HEAD></RULE>
  <RULE><BODY><ELEMENT Name="ITEM">kayak</ELEMENT></BODY><HEAD><ELEMENT Name="ITEM">gas</ELEMENT></HEAD></RULE>
  <RULE><BODY/><HEAD><ELEMENT Name="ITEM">gas</ELEMENT></HEAD></RULE>
</ASSOCIATION-RULE-SET>
"""
BASKETS = {"group": "invoice", "item": "product"}


@pytest.fixture(scope="module")
def shop(module_db):
    module_db.load(EXAMPLES / "sales.csv")
    module_db.mine_rules("sales", count=2, name="rules", **BASKETS)
    return module_db


def columns(item, *names):
    return [tuple(row[name] for name in names) for row in item]


def test_the_papers_customers(db, dsn, shared):
    for name in ("purchases", "purchases-rules"):
        db.apply(shared / "examples" / f"{name}.xml")
    (found,) = db.apply(shared / "examples" / "purchases-customers.xml")
    three, four = ["c1", "c3", "c4"], ["c1", "c2", "c3", "c4"]
    expected = {"A B": three, "B A": three, "AC B": three, "B C": four, "C B": four}
    assert found.columns() == ["rule_id", "body", "head", "feature"] and len(found) == 17
    assert sorted((f"{''.join(row['body'])} {row['head'][0]}", row["feature"]) for row in found) == sorted(
        (rule, customer) for rule, customers in expected.items() for customer in customers
    )
    root = etree.XML("".join(found.xml()))
    assert root.tag == "DATA-AND-RULE-SET"
    assert {
        " ".join("".join(rule.xpath(f"{side}/ELEMENT[@Name='ITEM']/text()")) for side in ("BODY", "HEAD")): rule.xpath(
            "EVALUATED-FOR/ELEMENT[@Name='CUSTOMER']/text()"
        )
        for rule in root
    } == expected
    assert found.xpath("count(RULE[EVALUATED-FOR/ELEMENT = 'c2'])") == 2
    with xdmsql.connect(dsn, catalog="other") as other:
        other.apply(db.export(found.name))
        assert other[found.name].rows() == found.rows()
    with xdmsql.connect(dsn, database=found.database) as same:
        assert same.evaluate("rules", "Purchases", feature="customer").rows() == found.rows()


def test_rules_written_by_hand(shop, write):
    shop.load(write("mine.xml", BY_HAND))
    measured = shop.evaluate("mine", "sales", **BASKETS)
    assert columns(measured, "id", "count", "confidence") == [(1, 1, 1 / 3), (2, 0, None), (3, 3, 0.5)]
    assert measured.why(1) == [{"group": 1}] and measured.why(2) == []
    assert columns(shop.evaluate("mine", "sales", feature="customer", rule=[1, 2], **BASKETS), "feature") == [("ada",)]
    offers = shop.recommend("mine", "sales", top=1, **BASKETS)
    assert columns(offers, "unit", "head") == [("1", ["gas"]), ("3", ["gas"]), ("5", ["lamp"]), ("6", ["gas"])]
    shop.mine_rules("sales", count=1, confidence=0.3, name="more", **BASKETS)
    assert [row["old_id"] for row in shop.compare("mine", "more") if row["status"] == "kept"] == [1]


@pytest.mark.parametrize(
    "options",
    [
        {"where": "@price > 5", "weight": "price", "partition": "customer", "label": "price", **BASKETS},
        {"item": "@*", "ignore": "day", "bins": "price=2", "max_body": 1},
        {
            "group": "invoice",
            "body": "customer",
            "head": "product",
            "head_where": "@price > 5",
            "having": "count(.) > 1",
        },
        {"taxonomy": "kinds", "measure": "phi", **BASKETS},
    ],
    ids=["weights", "ranges", "two schemas", "taxonomy"],
)
def test_rules_measure_the_same_on_their_own_data(shop, write, options):
    shop.load(write("kinds.csv", "product,kind\ntent,shelter\npegs,shelter\nstove,cooking\ngas,cooking\n"))
    rules = shop.mine_rules("sales", count=2, name="own", **options)
    again = shop.evaluate("own", "sales")
    assert len(rules) and again.rows() == rules.rows()
    assert [row["group"] for row in again.why(1)] == [row["group"] for row in rules.why(1)]
    assert shop.evaluate(again.name, "sales", name="twice").rows() == rules.rows()


def test_ranges_keep_their_bounds_on_other_data(shop, write):
    shop.mine_rules("sales", body="product", head="price", bins="price=2", count=3, name="dear")
    shop.load(write("later.csv", "Product,Price\ntent,500\ntent,400\ntent,300\ntent,1\n"))
    assert [row["confidence"] for row in shop.evaluate("dear", "later") if row["body"] == ["product=tent"]] == [0.75]


def test_a_feature_parts_groups_and_may_be_an_item_too(shop):
    by_day = shop.mine_rules("sales", group="day", item="product", count=2, max_body=1, name="daily")
    (rule,) = (row["id"] for row in by_day if (row["body"], row["head"]) == (["gas"], ["tent"]))
    found = shop.evaluate("daily", "sales", feature="customer", rule=rule)
    assert columns(found, "feature") == [("dee",)] and found.why(rule) == [{"customer": "dee", "group": "2026-04-03"}]
    shop.mine_rules("sales", group="invoice", body="customer", head="product", count=2, name="who")
    assert columns(shop.evaluate("who", "sales", feature="customer"), "body", "feature") == [(["customer=ada"], "ada")]


def test_two_periods_in_one_command(shop):
    periods = {"old_where": "@day < '2026-04-03'", "new_where": "@day >= '2026-04-03'"}
    changes = shop.compare("sales", count=2, **periods, **BASKETS)
    assert columns(changes, "status", "body", "old_count", "new_count") == [
        ("gone", ["pegs"], 2, 1),
        ("gone", ["tent"], 2, 1),
    ]
    assert [tuple(row.values()) for row in changes.why(1)] == [("old", "1"), ("old", "3"), ("new", "5")]
    assert shop.compare("rules", **periods).rows() == changes.rows()
    assert shop.compare("rules", "rules").why(1) == [{"side": "old", "rule_id": 1}, {"side": "new", "rule_id": 1}]


def test_a_query_names_items_as_users_do(shop):
    queries = ["TENT and Customer = ada", 'product="tent" AND ada', "4.50 and not lamp"]
    answers = shop.query("sales", *queries, group="invoice", item=["product", "customer"], label="price")
    assert columns(answers, "query", "count") == [
        ("product=tent AND customer=ada", 1),
        ("product=tent AND customer=ada", 1),
        ("product=pegs AND NOT product=lamp", 2),
    ]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda db: db.query("sales", "tent and not lump", **BASKETS), "character 14 .* lump. Did you mean lamp"),
        (lambda db: db.query("sales", "1", group="day", item=["invoice", "count(@day)"]), "may be invoice=1, "),
        (lambda db: db.query("sales", "tent", measure="phi", **BASKETS), "only a rule"),
        (lambda db: db.evaluate("rules", "sales", rule=99), "No rule of 'rules'"),
        (lambda db: db.evaluate("rules", "sales", item=["day", "customer"]), "element named product"),
        (lambda db: db.evaluate("rules", "sales", measure="jacard"), "Did you mean jaccard"),
        (lambda db: db.evaluate("rules", "sales", folds=2), "no effect"),
        (lambda db: db.evaluate("rules", "sales", folds=3), "--folds does not apply to a rule set"),
        (lambda db: db.evaluate("rules", "sales", feature="customer", limit=3), "limit of 3 pairs"),
        (lambda db: db.recommend("sales", "sales"), "not a set of association rules"),
        (lambda db: db.recommend("rules", "sales", by="phi"), "has no phi"),
        (lambda db: db.compare("rules"), "two rule sets"),
        (lambda db: db.compare("rules", "rules", support=0.1), "--support has no effect"),
        (
            lambda db: db.evaluate(
                db.mine_rules("sales", group="customer", item="product", cluster="day", count=1).name, "sales"
            ),
            "clusters",
        ),
    ],
)
def test_refusals(shop, call, message):
    with pytest.raises(xdmsql.XdmError, match=message):
        call(shop)


def test_an_unknown_item_has_its_file_and_line(shop, write):
    statement = """<EVALUATE-QUERY><SOURCE item="sales"/><GROUPING select="ROW"/>
        <ITEMSET-SCHEMA><RULE-ELEMENT name="product" select="@product"/></ITEMSET-SCHEMA>
        <QUERY>$FIRST
            OR kayak</QUERY><OUTPUT Name="answers"/></EVALUATE-QUERY>"""
    with pytest.raises(xdmsql.InputError, match=r"query\.xml:4: At character 16 .* kayak"):
        shop.apply(write("query.xml", statement), variables={"FIRST": "tent"})


def test_a_comparison_keeps_each_label_beside_its_item(shop):
    options = {"group": "invoice", "item": ["product", "customer", "day"], "label": "price", "count": 1, "max_body": 2}
    mined = shop.mine_rules("sales", name="labelled", **options)
    compared = shop.compare("labelled", "labelled")
    assert sorted(columns(compared, "body", "body_labels")) == sorted(columns(mined, "body", "body_labels"))

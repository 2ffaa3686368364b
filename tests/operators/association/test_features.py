"""Worked cases and bad input for what shapes groups, items and rules."""

from decimal import Decimal

import pytest

import xdmsql
from xdmsql.errors import InputError, LimitError
from xdmsql.operators.association import paired_rules

SALES = """invoice,country,code,title,day,price,quantity
1,UK,a,Tea,2024-01-01,0.1,1
1,UK,b,Jam,2024-01-02,0.2,1
2,UK,a,tea (damaged),2024-01-01,0.7,1
3,FR,a,Tea,2024-01-01,1.5,2
3,FR,c,,Easter,2,-1
"""
BASKETS = {"group": "invoice", "item": "code"}

# The example of Meo, Psaila and Ceri's operator: dear things, and then cheap ones on a later day.
PURCHASES = """customer,item,day,price
1,ski_pants,1995-12-17,140
1,hiking_boots,1995-12-17,180
2,col_shirts,1995-12-18,25
2,brown_boots,1995-12-18,150
2,jackets,1995-12-18,300
1,jackets,1995-12-18,300
2,col_shirts,1995-12-19,25
2,jackets,1995-12-19,300
"""
ORDERS = """<orders>
  <order shop="n"><line sku="a" title="Tea" price="1"/><line sku="b" title="Jam" price="2.5"/></order>
  <order><line sku="a" title="Tea" price="1"/></order>
  <order shop="s"><line sku="b" title="Jam" price="2"/><line sku="c" title="Fig" price="4"/></order>
</orders>"""
TREE = '<kinds><kind id="food"><kind id="sweet"><kind id="b"/><kind id="c"/></kind><kind id="a"/></kind></kinds>'
PEOPLE = "id,age,town,dog,cat\n" + "".join(f"{n},{10 * n},{'xy'[n > 4]},{n % 2},{int(n < 3)}\n" for n in range(1, 9))


@pytest.fixture(scope="module")
def data(module_db, tmp_path_factory):
    files = {
        "sales.csv": SALES,
        "purchases.csv": PURCHASES,
        "orders.xml": ORDERS,
        "tree.xml": TREE,
        "people.csv": PEOPLE,
        "circle.csv": "code,parent\na,x\nx,y\ny,z\nz,x\n",
        "kinds.csv": "aisle,kind,code\nfood,drink,a\nfood,spread,b\n",
    }
    for name, text in files.items():
        (path := tmp_path_factory.mktemp("data") / name).write_text(text)
        module_db.load(path)
    return module_db


def itemsets(data, source, **arguments):
    return data.mine_itemsets(source, name="found", **{"count": 1} | arguments)


def counts(found):
    return {" ".join(row["items"]): row["count"] for row in found}


def test_dear_things_and_then_cheap_ones(data):
    found = data.mine_rules(
        "purchases",
        group="customer",
        item="item",
        cluster="day",
        condition="BODY/@price >= 100 and HEAD/@price < 100",
        support=0.2,
        confidence=0.3,
        max_head="N",
    )
    assert [(row["body"], row["head"], row["support"], row["confidence"]) for row in found] == [
        (["brown_boots"], ["col_shirts"], 0.5, 1),
        (["jackets"], ["col_shirts"], 0.5, 0.5),
        (["brown_boots", "jackets"], ["col_shirts"], 0.5, 1),
    ]
    assert found.why(2) == [{"group": 2}]


def test_a_group_with_many_clusters(data):
    """Spreading a bit over 300 clusters takes every shift, and crosses the pieces that bitmaps are made of."""
    days = "SELECT who, day, CASE day WHEN 1 THEN 'a' WHEN 300 THEN 'z' ELSE 'm' END AS item"
    data.attach(query=f"{days} FROM generate_series(1, 3) who, generate_series(1, 300) day", name="diary")
    found = data.mine_rules("diary", group="who", item="item", cluster="day", count=1)
    assert [(*row["body"], *row["head"], row["count"]) for row in found] == [
        ("a", "m", 3),
        ("a", "z", 3),
        ("m", "z", 3),
    ]


@pytest.mark.parametrize(("support", "is_met"), [("0.3", True), ("0.30000000000000000001", False)])
def test_weighted_thresholds_are_exact(data, support, is_met):
    found = itemsets(data, "sales", **BASKETS, where="@country = 'UK'", weight="price", count=None, support=support)
    assert counts(found) == {"a": 1} | ({"b": Decimal("0.3"), "a b": Decimal("0.3")} if is_met else {})


def test_weights_with_endless_decimals_are_rounded(data):
    found = itemsets(data, "sales", **BASKETS, weight="1000 * price div 3")
    assert counts(found)["a"] == pytest.approx(1500, abs=Decimal("1e-9"))
    assert any("rounded" in note for note in found.notes)


def test_the_commonest_label_is_shown(data):
    found = itemsets(data, "sales", **BASKETS, label="title", min_size=2)
    assert [row["labels"] for row in found] == [["Tea", "Jam"], ["Tea", "c"]]
    assert counts(itemsets(data, "sales", **BASKETS, label="title", require="JAM")) == {"b": 1, "a b": 1}
    data.attach(query="SELECT 'Crème' AS item", name="accents")
    assert counts(itemsets(data, "accents", item="item", require="CRÈME")) == {"Crème": 1}


def test_nested_elements(data):
    found = itemsets(
        data, "orders", unit="order", item="sku", label="title", weight="price", partition="shop", min_size=2
    )
    assert [(row["partition"], row["labels"], row["count"]) for row in found] == [
        ("n", ["Tea", "Jam"], Decimal("3.5")),
        ("s", ["Jam", "Fig"], 6),
    ]
    assert found.why(2) == [{"group": 3, "weight": 6}]
    assert counts(itemsets(data, "orders", unit="order", item="sku", having="sum(line/@price) < 2")) == {"a": 1}


def test_a_taxonomy_in_nested_xml(data):
    taxonomy = {"taxonomy": "tree", "taxonomy_unit": "kind", "member": "id", "parent": "../@id"}
    found = itemsets(data, "orders", unit="order", item="sku", **taxonomy, count=2)
    assert counts(found) == {"a": 2, "b": 2, "food": 3, "sweet": 2}


def test_a_taxonomy_with_its_members_last(data):
    found = itemsets(data, "sales", **BASKETS, taxonomy="kinds", level_support=[2, 3], max_size=1)
    assert counts(found) == {"aisle=food": 3, "code=a": 3, "code=b": 1, "code=c": 1, "kind=drink": 3}
    assert "no category for 1 of 3 values of code, such as c." in found.notes[0]


def test_wide_tables(data):
    found = itemsets(data, "people", item="@*", ignore="ID", bins=4, max_size=1)
    ages = {"age=[-inf,30)": 2, "age=[30,50)": 2, "age=[50,70)": 2, "age=[70,inf)": 2}
    assert counts(found) == ages | {"town=x": 4, "town=y": 4, "dog=0": 4, "dog=1": 4, "cat=0": 6, "cat=1": 2}
    assert [[one["group"] for one in found.why(row["id"])] for row in found][:2] == [[1, 2], [3, 4]]
    ones = itemsets(data, "people", item="@*[. = 1]", ignore="id")
    assert counts(ones) == {"dog": 4, "cat": 2, "cat dog": 1}


@pytest.mark.parametrize("bins", ["age=20,45.5", {"age": [45.5, 20]}])
def test_ranges_at_given_bounds(data, bins):
    found = itemsets(data, "people", item="@*", ignore=["id,dog", "cat"], bins=bins, max_size=1, bar=["x", "town=y"])
    assert counts(found) == {"age=[-inf,20)": 1, "age=[20,45.5)": 3, "age=[45.5,inf)": 4}


def test_required_items_bring_a_low_support_within_reach(data, write):
    data.load(write("long.dat", " ".join(map(str, range(40))) + "\n1 2 99\n"))
    with pytest.raises(LimitError):
        itemsets(data, "long")
    assert counts(itemsets(data, "long", require=99)) == {"99": 1, "1 99": 1, "2 99": 1, "1 2 99": 1}
    rules = data.mine_rules("long", require_head=99, count=1)
    assert [(row["body"], row["confidence"]) for row in rules] == [(["1"], 0.5), (["2"], 0.5), (["1", "2"], 0.5)]


def test_a_result_with_every_column_survives_export(data, cli, tmp_path):
    arguments = {"partition": "country", "label": "title", "weight": "price", "measure": "jaccard", "top": 5}
    rules = data.mine_rules("sales", **BASKETS, **arguments, taxonomy="kinds", support=0.1, name="full")
    assert rules.columns()[:7] == ["id", "partition", "body", "head", "body_labels", "head_labels", "count"]
    data.export("full", with_data=True, to=tmp_path / "full.xml")
    assert cli("apply", "full.xml").status == 0
    assert cli("show", "full", "--format", "csv").out.splitlines()[1].startswith("1,FR,")
    assert cli("why", "full", 1).out.split()[-2:] == ["3", "3.5"]
    with xdmsql.connect() as other:
        assert other["full"].rows() == rules.rows()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"weight": "price * quantity"}, r'negative in 1 group, such as -2 in the group 3.*--where "@price >= 0 and'),
        ({"weight": "title"}, "gives 'Jam', which is not a finite number"),
        ({"weight": "price div 0"}, "is infinite"),
        ({"weight": "prise"}, "Did you mean @price"),
        ({"taxonomy": "circle"}, "cycle: x is under y is under z is under x"),
        ({"taxonomy": "kinds", "count": 3, "level_support": 2}, "lower support than the level under it"),
        ({"taxonomy": "kinds", "level": "code"}, 'LEVEL name="code" is taken'),
        ({"same_level": True}, "need --taxonomy"),
        ({"require_head": "aa"}, 'REQUIRE value="aa" occurs nowhere.*Did you mean a'),
        ({"bar": "zebra"}, "occurs nowhere"),
        ({"require_head": "a", "require_body": "a"}, "required on the other side"),
        ({"require_head": ["a", "b"], "max_head": 1}, "2 items are required"),
        ({"body": "country", "require_body": "a"}, "no item of BODY-SCHEMA"),
        ({"bins": 3}, "code has the value 'a', which is no number"),
        ({"item": "price", "bins": 1}, "not from 2 to 1,000"),
        ({"item": ["price", "code"], "bins": 2}, "Say which of code, price"),
        ({"ignore": "price"}, "is for --item '@\\*'"),
        ({"having": "count(.)"}, "must be a condition"),
        ({"having": "sum(price) > price"}, "mixes a total"),
        ({"cluster": "day"}, "'Easter', which has no order"),
        ({"cluster": "price", "closed": True}, "cannot be closed"),
        ({"cluster": "price", "weight": "distinct"}, "DISTINCT counts as one"),
        ({"condition": "@price > HEAD/@price"}, "does not start with BODY/ or HEAD/"),
        ({"condition": "BODY/@prise > 1"}, "Did you mean @price"),
        ({"closed": True, "maximal": True}, "not both"),
        ({"partiton": "country"}, "Did you mean --partition"),
    ],
)
def test_bad_input(data, arguments, message):
    with pytest.raises(InputError, match=message):
        data.mine_rules("sales", **BASKETS | {"count": 1} | arguments)


def test_a_value_of_the_unit_cannot_stand_for_its_several_items(data):
    with pytest.raises(InputError, match="holds several items"):
        data.mine_rules("orders", unit="order", item="sku", cluster="price", count=1)


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ({"partition": "country", "count": 3}, "highest support is 1 (a count of 1), of a in FR"),
        ({"partition": "country", "min_groups": 9}, "selects no groups"),
        ({"weight": "0 * price"}, "every group weighs 0"),
        ({"require_body": "b", "require_head": "c"}, "all the required items"),
        ({"cluster": "price", "where": "@price > 9"}, "selects no groups"),
        ({"condition": "BODY/@price > 9"}, "no rule meets"),
    ],
)
def test_an_empty_result_says_why(data, arguments, reason):
    found = data.mine_rules("sales", **BASKETS | {"count": 1, "name": "empty"} | arguments)
    assert (found.rows(), reason in found.notes[-1]) == ([], True), found.notes


def test_limits_come_with_advice(data, monkeypatch):
    with pytest.raises(LimitError, match=r"smallest partition that is searched, FR.*--min-groups"):
        itemsets(data, "sales", **BASKETS, partition="country", limit=3)
    monkeypatch.setattr(paired_rules, "PAIRS_PER_LIMIT", 0)
    for arguments in ({"cluster": "price"}, {"condition": "BODY/@price > 0"}):
        with pytest.raises(LimitError, match="limit of 0 pairs"):
            data.mine_rules("sales", **BASKETS, count=1, **arguments)
    monkeypatch.setattr(paired_rules, "MOST_BITS", 3)
    with pytest.raises(LimitError, match="items times the clusters"):
        data.mine_rules("sales", **BASKETS, count=1, cluster="price")


def test_a_pair_that_just_reaches_its_weight_passes_the_coarse_bound(data, write, forced):
    """The lowest binary digits of these weights are all set."""
    lines = "".join(f"{basket},{item},{1023 * (item == 'a')}\n" for basket in (1, 2) for item in "abcde")
    data.load(write("heavy.csv", f"basket,item,price\n{lines}"))
    with forced("dense, in pieces"):
        found = itemsets(data, "heavy", group="basket", item="item", weight="price", count=2046)
    assert set(counts(found).values()) == {2046} and len(found) == 2**5 - 1

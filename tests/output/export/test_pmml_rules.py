import pandas
import pytest
from lxml import etree

import xdmsql

ODD = 'fish & <"chips">\t'


@pytest.fixture(scope="module")
def shop(module_db):
    baskets = [
        ("north", ["tea", "milk"]),
        ("north", ["tea", "milk", ODD + "x"]),
        ("south", ["tea", ODD + "x"]),
        ("south", ["milk"]),
    ]
    rows = [(n, shop, item, item.upper()) for n, (shop, items) in enumerate(baskets) for item in items]
    module_db.load(pandas.DataFrame(rows, columns=["basket", "shop", "item", "title"]), name="lines")
    return module_db


@pytest.fixture(scope="module")
def models(shop, shared):
    schema = etree.XMLSchema(file=shared / "data/tables/pmml-4-4.xsd")

    def exported(item):
        root = etree.XML(shop.export(item.name, format="pmml").encode())
        schema.assertValid(root)
        found = root.findall("{*}AssociationModel")
        for model in found:
            for tag, attribute in (("Item", "Items"), ("Itemset", "Itemsets"), ("AssociationRule", "Rules")):
                assert len(model.findall(f"{{*}}{tag}")) == int(model.get(f"numberOf{attribute}"))
        return found

    return exported


def itemsets(model):
    items = {item.get("id"): item.get("value") for item in model.iterfind("{*}Item")}
    return {one.get("id"): [items[ref.get("itemRef")] for ref in one] for one in model.iterfind("{*}Itemset")}


def rules(model):
    sets = itemsets(model)
    return [
        (
            int(rule.get("id")),
            sets[rule.get("antecedent")],
            sets[rule.get("consequent")],
            *(float(rule.get(name)) for name in ("support", "confidence", "lift")),
        )
        for rule in model.iterfind("{*}AssociationRule")
    ]


@pytest.mark.parametrize("partition", [None, "shop"])
def test_rules_come_out_whole(shop, models, partition):
    mined = shop.mine_rules(
        "lines", group="basket", item="item", label="title", support="25%", max_head=2, partition=partition
    )
    found = models(mined)
    assert [rule for model in found for rule in rules(model)] == [
        tuple(row[name] for name in ("id", "body", "head", "support", "confidence", "lift")) for row in mined
    ]
    assert [model.get("numberOfTransactions") for model in found] == (["2", "2"] if partition else ["4"])
    assert (found[0].get("minimumSupport"), found[0].get("minimumConfidence")) == ("0.25", "0.5")
    assert all(item.get("mappedValue") == item.get("value").upper() for item in found[0].iterfind("{*}Item"))


def test_itemsets_of_a_wide_table(shop, models):
    mined = shop.mine_itemsets("lines", item=["shop", "item"], count=2)
    (model,) = models(mined)
    assert itemsets(model) == {str(row["id"]): row["items"] for row in mined}
    assert [float(one.get("support")) for one in model.iterfind("{*}Itemset")] == [row["support"] for row in mined]
    assert ("shop", "north") in [(item.get("field"), item.get("category")) for item in model.iterfind("{*}Item")]
    assert [field.get("usageType") for field in model.iter("{*}MiningField")] == ["active", "active"]


def test_an_empty_result_is_valid(shop, models):
    (model,) = models(shop.mine_rules("lines", group="basket", item="item", count=9))
    assert rules(model) == []


def test_what_pmml_cannot_hold(shop, write):
    rule = '<RULE><BODY><ELEMENT Name="item">a</ELEMENT></BODY><HEAD><ELEMENT Name="item">b</ELEMENT></HEAD></RULE>'
    shop.load(write("bare.xml", f"<ASSOCIATION-RULE-SET>{rule}</ASSOCIATION-RULE-SET>"))
    shop.mine_rules("lines", group="basket", item="item", count=1, connectives="NOT", name="negative")
    for name, message in (("bare", "Measure it first"), ("negative", "no OR or NOT")):
        with pytest.raises(xdmsql.InputError, match=message):
            shop.export(name, format="pmml")

"""An `Item`, a path or a data frame goes wherever an item's name goes."""

import pandas
import polars
import pytest

import xdmsql
from xdmsql import InputError

BASKETS = {"group": "basket", "item": "item", "count": 1}


def baskets(*items):
    return "basket,item\n" + "".join(f"1,{item}\n" for item in items)


def singles(itemsets):
    return sorted(row["items"][0] for row in itemsets if row["size"] == 1)


def inputs(item):
    return [str(one) for one in item.derivation.inputs]


def test_an_item_means_its_own_version(db, write):
    old, new = (db.load(write("shop.csv", baskets(item))) for item in ("tea", "milk"))
    of_old, of_new = (db.mine_itemsets(one, **BASKETS, name=f"sets {one.version}") for one in (old, new))
    assert (singles(of_old), singles(of_new), db[old].version) == (["tea"], ["milk"], 1)
    assert not db.mine_itemsets("shop", **BASKETS, name="sets 2").is_new
    assert "tea" in db.export(only=old) and "milk" not in db.export(only=[old, of_old])
    assert db.withheld(of_old) == ["shop@1"] and "shop@2" not in db.lineage(of_old)

    db.load(write("shop.csv", baskets("jam")))
    assert singles(db.refresh(of_new)[-1]) == ["jam"]
    assert sorted(db.drop(old, cascade=True)) == ["sets 1@1", "shop@1"]
    assert old not in db and new in db


def test_an_item_means_its_own_xdm_database(db, dsn, write):
    own = db.load(write("shop.csv", baskets("tea")))
    with xdmsql.connect(dsn, "branch") as branch:
        foreign = branch.load(write("shop.csv", baskets("milk")))
    sets = db.mine_itemsets(foreign, **BASKETS, taxonomy=write("kinds.csv", "child,parent\nmilk,dairy\n"))
    assert (sets.database, singles(sets), db["kinds"].database) == ("branch", ["dairy", "milk"], "branch")
    assert "XDM database branch" in db.report(foreign)
    with pytest.raises(InputError, match="in the XDM databases branch"):
        db.export(only=[own, foreign])
    db.drop(foreign, cascade=True)
    assert own in db and foreign not in db


def test_a_namesake_never_stands_in_for_an_item(db, dsn, write):
    dropped = db.load(path := write("shop.csv", baskets("tea")))
    with xdmsql.connect(dsn, catalog="second") as second:
        elsewhere = second.load(path)
    assert elsewhere not in db
    db.drop("shop")
    assert db.load(write("shop.csv", baskets("milk"))).version == dropped.version
    for item in (dropped, elsewhere):
        for call in (db.drop, db.export, lambda one: db.mine_itemsets(one, **BASKETS)):
            with pytest.raises(InputError, match="was dropped, or is from"):
                call(item)


def test_a_frame_is_named_by_its_content(db):
    tea, milk = ({"basket": [1], "item": [item]} for item in ("tea", "milk"))
    first, second = (db.mine_itemsets(pandas.DataFrame(one), **BASKETS) for one in (tea, milk))
    assert (singles(first), singles(second)) == (["tea"], ["milk"])
    assert first.name != second.name and {status.status for status in db.status() if status.name == first.name} == {
        "up to date"
    }
    again = db.mine_itemsets(polars.DataFrame(tea), **BASKETS)
    assert (again.name, again.is_new) == (first.name, False)
    with pytest.raises(InputError, match="Load the file or data frame first"):
        db.statement("itemsets", pandas.DataFrame(tea), **BASKETS)


def test_two_files_of_one_name_stay_apart(db, write):
    data, taxonomy = write("a/shop.csv", baskets("tea")), write("b/shop.csv", "child,parent\ntea,drink\n")
    sets = db.mine_itemsets(data, **BASKETS, taxonomy=taxonomy)
    assert singles(sets) == ["drink", "tea"] and sorted(inputs(sets)) == ["shop@1", "shop@2"]

"""status and refresh."""

import pytest

import xdmsql

SALES = "receipt,product\n1,tea\n1,milk\n2,tea\n2,milk\n3,tea\n4,jam\n"


def statuses(db):
    return {one.name: one.status for one in db.status()}


def new(items):
    return [f"{item.name}@{item.version}" for item in items if item.is_new]


@pytest.fixture
def chain(db, write):
    db.load(write("sales.csv", SALES))
    db.select("sales", where="@product != 'jam'", name="drinks")
    db.mine_itemsets("drinks", group="receipt", item="product", count=2, name="sets")
    return lambda: db.load(write("sales.csv", SALES + "5,tea\n"))


def test_a_new_input_outdates_all_that_derive_from_it(db, chain):
    assert statuses(db) == {"sales": "loaded", "drinks": "up to date", "sets": "up to date"}
    assert new(db.refresh()) == []
    chain()
    assert statuses(db) == {"sales": "loaded", "drinks": "out of date", "sets": "out of date"}
    assert new(db.refresh("sets")) == ["drinks@2", "sets@2"]
    assert db.sql("SELECT count FROM sets WHERE items = '{tea}'") == [{"count": 4}]
    assert set(statuses(db).values()) == {"loaded", "up to date"}


def test_only_leaves_the_inputs_alone(db, chain):
    chain()
    assert new(db.refresh("sets", only=True)) == []
    assert new(db.refresh("drinks", only=True)) == ["drinks@2"]
    assert new(db.refresh("sets", only=True, force=True)) == ["sets@2"]
    with pytest.raises(xdmsql.InputError, match="needs the ITEM"):
        db.refresh(only=True)


def test_a_named_version_stays_named(db, chain):
    db.select("sales@1", name="frozen")
    chain()
    assert statuses(db)["frozen"] == "up to date"
    assert "frozen@2" not in new(db.refresh())


def test_a_result_over_live_tables_is_always_derived_again(db, pg):
    pg.execute("CREATE TABLE lines AS SELECT 1 AS receipt, 'tea' AS product")
    db.attach("lines")
    db.select("lines", name="copy")
    db.mine_itemsets("copy", group="receipt", item="product", count=1, name="sets")
    assert statuses(db) == {"lines": "attached", "copy": "live", "sets": "live"}
    pg.execute("INSERT INTO lines VALUES (2, 'tea')")
    assert new(db.refresh()) == ["copy@2", "sets@2"]
    assert db["sets"].rows()[0]["count"] == 2


@pytest.mark.parametrize("target", [None, "sales"])
def test_an_item_that_replaced_its_input_is_not_applied_to_itself(db, write, target):
    db.load(write("sales.csv", SALES))
    db.select("sales", test="50%", name="sales")
    assert set(statuses(db).values()) == {"up to date"}
    assert new(db.refresh(target)) == []
    assert len(db["sales"]) == len(db["sales_test"]) == 3


def test_refresh_does_not_bring_back_a_dropped_or_replaced_output(db, chain, write):
    db.select("sales", test="50%", name="a")
    db.select("sales", test="50%", name="b")
    db.drop("a_test")
    db.load(write("b_test.csv", "receipt,product\n9,own\n"))
    assert new(db.refresh()) == []
    chain()
    assert {"drinks", "sets", "a", "b"} == {item.name for item in db.refresh()}
    assert "a_test" not in db
    assert db["b_test"].rows() == [{"receipt": 9, "product": "own"}]


def test_both_outputs_of_a_split_are_refreshed_by_one_run(db, chain):
    db.select("sales", test="50%", name="train")
    chain()
    refreshed = db.refresh("train")
    assert [item.name for item in refreshed] == ["train", "train_test"]
    assert len({item.derivation.id for item in refreshed}) == 1
    assert sum(map(len, refreshed)) == len(db["sales"])


def test_a_refresh_that_fails_changes_nothing(db, chain, write):
    db.load(write("sales.csv", "till,product\n1,tea\n"))
    with pytest.raises(xdmsql.InputError, match="@receipt"):
        db.refresh()
    assert db["drinks"].version == 1


@pytest.fixture
def orphan(db, dsn, write):
    """An imported result, whose input is not here."""
    with xdmsql.connect(dsn, catalog="other") as other:
        other.load(write("far.csv", SALES))
        other.select("far", name="orphan")
        db.apply(other.export(only=["orphan"]))


def test_a_refresh_that_skips_an_item_publishes_the_others_and_fails(db, chain, orphan, cli):
    chain()
    with pytest.raises(xdmsql.IncompleteRefreshError, match="'orphan' cannot be refreshed") as failure:
        db.refresh()
    assert (failure.value.skipped, new(failure.value.items)) == (["orphan"], ["drinks@2", "sets@2"])
    answer = cli("refresh")
    assert answer.status == 1 and "sets@2 is up to date" in answer.out and "no item 'far'" in answer.err
    assert cli("refresh", "sets").status == 0


def test_an_imported_input_serves_as_it_is_for_a_named_item(db, orphan, cli):
    db.select("orphan", name="child")
    answer = cli("refresh", "child", "--force")
    assert answer.status == 0 and "child@2" in answer.out and "as it was imported" in answer.err


def test_forcing_an_item_that_replaced_its_input_fails(db, write):
    db.load(write("sales.csv", SALES))
    db.select("sales", sample="50%", name="sales")
    with pytest.raises(xdmsql.IncompleteRefreshError, match="its own input"):
        db.refresh("sales", force=True)


def test_no_xdm_database_is_passed_over_in_silence(db, chain, cli):
    assert cli("load", "sales.csv", "--database", "north").status == 0
    for command in ("refresh", "status", "export", "lineage", "report"):
        answer = cli(command)
        assert answer.status == 0 and "only the XDM database main. For north, pass --database" in answer.err
        assert "north" not in cli(command, "--database", "main").err
        answer = cli(command, "--database", "nort")
        assert answer.status == 2 and "Did you mean north?" in answer.err
    with pytest.warns(xdmsql.XdmWarning, match="north"):
        db.refresh()


def test_what_an_earlier_release_derived_is_not_up_to_date(db, pg, chain):
    pg.execute("UPDATE xdm.derivation_records SET demands = NULL")
    assert statuses(db) == {"sales": "loaded", "drinks": "out of date", "sets": "out of date"}
    assert new(db.select("sales", where="@product != 'jam'", name="drinks")) == ["drinks@2"]
    assert statuses(db)["sets"] == "out of date"
    assert new(db.refresh()) == []  # it was derived again, with the same result
    assert statuses(db) == {"sales": "loaded", "drinks": "up to date", "sets": "up to date"}


def test_an_imported_attachment_does_not_take_the_place_of_loaded_data(db, pg, chain):
    pg.execute("CREATE TABLE lines AS SELECT 1 AS receipt")
    db.attach("lines")
    db.apply(db.export(only=["lines"]).replace('Name="lines"', 'Name="sales"', 1))
    assert (db["sales"].version, len(db["sales"])) == (1, 6)


def test_what_is_not_derived_cannot_be_refreshed(db, chain):
    with pytest.raises(xdmsql.InputError, match="not derived"):
        db.refresh("sales")


def test_a_refused_statement_of_an_earlier_release_does_not_stop_the_refresh(db, pg, cli):
    pg.execute("CREATE TABLE people AS SELECT n AS id, n % 5 AS size, n % 5 > 2 AS big FROM generate_series(1, 30) n")
    db.attach("people")
    db.mine_tree("people", class_="big", param=["size"], name="model")
    db.classify("model", "people", name="scores")
    db.select("people", where="@big", name="tall")
    pg.execute("INSERT INTO people VALUES (1, 4, true)")  # so id is no key any more
    assert cli("refresh").status == 2 and db["tall"].version == 1
    pg.execute("UPDATE xdm.derivation_records SET demands = NULL")  # as 0.1.0 left it
    answer = cli("refresh")
    assert answer.status == 1 and "'scores' cannot be refreshed: id does not identify" in answer.err
    assert [db[name].version for name in ("model", "scores", "tall")] == [2, 1, 2]
    assert len(db["tall"]) == 13
    assert not {step.name for step in db["tall"].steps} & {"name_counts"}

"""Items, versions, transitions and XDM databases, through the Python API."""

import io
from datetime import date

import pytest

import xdmsql

SALES = "receipt,product\n1,tea\n1,milk\n2,tea\n2,milk\n3,tea\n4,it's\n"


def selection(name, source='item="sales"', where="true()"):
    unit = f'<DATA-UNIT select="ROW" where="{where}"/>'
    return f'<SELECT-DATA><SOURCE {source}/>{unit}<OUTPUT Name="{name}"/></SELECT-DATA>'


def transition(*statements, database="main"):
    body = "".join(f"<XDM-STATEMENT>{statement}</XDM-STATEMENT>" for statement in statements)
    return f'<XDM-TRANSITION Database="{database}">{body}</XDM-TRANSITION>'


@pytest.fixture
def sales(db, write):
    return db.load(write("sales.csv", SALES), date="1/3/2026")


def test_only_new_content_or_force_adds_a_version(db, sales, write):
    assert not db.load(write("sales.csv", SALES.replace("\n", "\r\n"))).is_new
    assert db.load(write("sales.csv", SALES), force=True).version == 2
    assert db.load(write("sales.csv", SALES.replace("milk", "silk"))).version == 3
    assert db["sales@1"].rows() == sales.rows() != db["sales"].rows() == db.sql("TABLE sales")
    assert (db["sales@1"].view, db["sales@1"].date) == (None, date(2026, 3, 1))


def test_a_statement_is_the_same_in_another_spelling(db, sales):
    db.apply(selection("copy"))
    respelled = '<select-data><output name="copy"/><source ITEM="sales"/><data-unit where="true()" select="ROW"/>'
    assert not db.apply(respelled + "</select-data>")[0].is_new
    assert db.apply(selection("copy", where="@receipt = 1"))[0].version == 2


def test_a_date_picks_an_older_version(db, sales, write):
    db.load(write("sales.csv", "receipt,product\n9,jam\n"), date="2026-03-02")
    source = "select=\"//XDM-DATA-ITEM[@Name='sales'][@Date='{}']/TABLE\""
    assert len(db.apply(selection("old", source.format("1/3/2026")))[0]) == 6
    with pytest.raises(xdmsql.InputError, match="sales@1 of 1/3/2026, sales@2 of 2/3/2026"):
        db.apply(selection("none", source.format("3/3/2026")))


@pytest.mark.parametrize(("value", "rows"), [("tea", 3), ("it's", 1), ("x' or '1'='1", 0), ("$product", 0)])
@pytest.mark.parametrize("where", ["@product = $product", "@product = '$product'"])
def test_a_variable_is_a_value_and_never_syntax(module_db, write, where, value, rows):
    module_db.load(write("sales.csv", SALES))
    (item,) = module_db.apply(selection("of $product", where=where), variables={"product": value})
    assert (item.name, len(item)) == (f"of {value}", rows)
    assert len(module_db.refresh(item.name, force=True)[0]) == rows


def test_a_transition_happens_whole_or_not_at_all(db, sales):
    with pytest.raises(xdmsql.InputError, match="@prodct"):
        db.apply(transition(selection("first"), selection("second", 'item="first"', "@prodct")))
    assert [item.name for item in db.items()] == ["sales"]
    _, second = db.apply(transition(selection("first"), selection("second", 'item="first"')))
    assert list(map(str, second.derivation.inputs)) == ["first@1"]


def test_drop_is_refused_while_others_derive_from_the_item(db, sales, pg):
    db.apply(transition(selection("first"), selection("second", 'item="first"')))
    with pytest.raises(xdmsql.InputError, match=r"first@1, second@1.*--cascade"):
        db.drop("sales")
    assert db.drop("first", cascade=True) == ["first@1", "second@1"]
    assert pg.execute("SELECT viewname FROM pg_views WHERE schemaname = 'xdm_main'").fetchall() == [("sales",)]
    assert pg.execute("SELECT count(*) FROM xdm.steps").fetchone() == (0,)


def test_dropping_the_newest_version_shows_the_one_before(db, sales, write):
    db.load(write("sales.csv", "other\nx\n"))
    assert db.drop("sales@2") == ["sales@2"]
    assert db.sql("TABLE sales") == sales.rows()


def test_dropping_leaves_an_attached_table(db, pg):
    pg.execute("CREATE TABLE lines AS SELECT 1 AS n")
    db.attach("lines")
    db.drop("lines")
    assert (db.items(), pg.execute("TABLE lines").fetchall()) == ([], [(1,)])


def test_an_item_is_found_in_whichever_database_has_it(dsn, write):
    for name in ("Shop", "Depot"):
        with xdmsql.connect(dsn, name) as db:
            db.load(write("sales.csv", SALES))
            db.load(write(f"{name}.csv", SALES))
    with xdmsql.connect(dsn, None) as db:
        assert db["Shop"].view == "xdm_shop.shop"
        with pytest.raises(xdmsql.InputError, match="Depot, Shop"):
            db["sales"]
        assert db.apply(transition(selection("copy"), database="host.xdm/Depot"))[0].database == "Depot"
        with pytest.raises(xdmsql.InputError, match=r"xdm_depot\.copy"):
            db.sql("TABLE copy")


def test_a_condition_on_the_root_as_the_unit(db, write):
    db.load(write("one.xml", '<basket open="1"><item>tea</item></basket>'))
    assert len(db.mine_itemsets("one", item="item", where="@open = 1", count=1)) == 1


@pytest.mark.parametrize(
    "fields",
    [{"unit": "order"}, {"group": "id"}, {"unit": "line", "group": "id"}, {"unit": "order", "item": "Name"}],
)
def test_a_field_is_found_within_or_around_the_unit(db, write, fields):
    line = '<line sku="{0}"><name>{0}</name></line>'
    orders = f'<order id="1">{line.format("a")}{line.format("b")}</order><order id="2">{line.format("a")}</order>'
    db.load(write("orders.xml", f"<orders>{orders}</orders>"))
    found = db.mine_itemsets("orders", **{"item": "sku"} | fields, count=1)
    assert [(row["items"], row["count"]) for row in found] == [(["a"], 2), (["b"], 1), (["a", "b"], 1)]


def test_a_field_that_several_elements_have_is_not_guessed(db, write):
    db.load(write("orders.xml", '<orders><order><line sku="a"/><gift sku="b"/></order></orders>'))
    with pytest.raises(xdmsql.InputError, match=r"line/@sku, \.//gift/@sku"):
        db.mine_itemsets("orders", unit="order", item="sku", count=1)


def test_a_rule_set_written_by_hand_is_one(db):
    rule = '<RULE><BODY><ELEMENT Name="p"> a </ELEMENT></BODY><HEAD><ELEMENT Name="p">b</ELEMENT></HEAD></RULE>'
    item = f'<XDM-DATA-ITEM Name="r" Derived="YES"><ASSOCIATION-RULE-SET>{rule}</ASSOCIATION-RULE-SET></XDM-DATA-ITEM>'
    db.apply(f"<XDM>{item}</XDM>")
    assert db.sql("SELECT id, body, head FROM r") == [{"id": 1, "body": ["a"], "head": ["b"]}]


def test_columns_of_one_name_are_all_kept(db):
    assert db.sql("SELECT 1 AS a, 2 AS a") == [{"a": 1, "a_2": 2}]


def test_wrong_calls_say_what_is_wrong(db, write):
    with pytest.raises(xdmsql.InputError, match="without items"):
        db.load(write("empty.xml", "<XDM/>"))
    with pytest.raises(xdmsql.InputError, match="no statement"):
        db.explain("<XDM/>")
    with pytest.raises(xdmsql.InputError, match="binary mode"):
        db.apply(io.StringIO(selection("copy")))


def test_what_is_no_item_in_place_of_a_name_says_so(db, write):
    db.load(write("few.csv", "a,b\n1,2\n"))
    for call in (db.mine_clusters, db.export, db.drop, lambda model: db.classify(model, "few")):
        with pytest.raises(xdmsql.InputError, match="not the name of an item"):
            call(7)


def test_sql_gives_all_rows_wherever_a_batch_ends(db):
    for rows in (0, 2000, 2001):
        assert len(db.sql(f"SELECT generate_series(1, {rows})")) == rows


@pytest.mark.parametrize("ending", ["COMMIT", "ROLLBACK"])
def test_a_script_keeps_its_path_past_the_end_of_a_transaction_and_only_for_itself(db, pg, write, ending):
    db.load(write("sales.csv", "x\n1\n"))
    assert db.sql(f"BEGIN; {ending}; CREATE TABLE mine AS TABLE sales; TABLE mine") == [{"x": 1}]
    assert pg.execute("TABLE public.mine").fetchall() == [(1,)]
    with pytest.raises(xdmsql.RunError, match="division by zero"):
        db.sql("SET DateStyle = German; COMMIT; SELECT 1 / 0")
    with db._catalogue.session.aside() as session:
        settings = "SELECT current_setting('search_path'), left(current_setting('DateStyle'), 3)"
        assert session.main.execute(settings).fetchone() == ("pg_catalog, pg_temp", "ISO")

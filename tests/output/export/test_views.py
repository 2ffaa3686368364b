"""The four XDM views, and what applying one gives."""

import io
import json
import os
import re
from xml.sax.saxutils import quoteattr

import pytest
from lxml import etree

import xdmsql

pytestmark = pytest.mark.sql_heavy

SALES = (
    "receipt,day,product,price\n1,2026-03-02,tea,4.20\n1,2026-03-02,milk,\n2,2026-03-03,tea,4.20\n2,2026-03-03,milk,1\n"
)
ODD = [
    "a\x01b\x1b[0m",
    "<&>\"' ]]>",
    "line\r\nbreak\ttab",
    "back\\slash \\N",
    "=1+1",
    "{a,b}",
    "NULL",
    "ü😀\ufffe",
    "k=v",
]


@pytest.fixture
def other(dsn):
    with xdmsql.connect(dsn, catalog="other") as database:
        yield database


@pytest.fixture
def assert_loads_back(db, other, pg):
    def views(schema):
        found = {}
        for (name,) in pg.execute("SELECT viewname FROM pg_views WHERE schemaname = %s", [schema]).fetchall():
            columns = [(c.name, c.type_code) for c in pg.execute(f'TABLE {schema}."{name}" LIMIT 0').description]
            found[name] = columns, pg.execute(f'SELECT v::text FROM {schema}."{name}" v ORDER BY 1').fetchall()
        return found

    def catalogue(schema):
        query = f"""
            SELECT name, version, date, kind, derived, operator, statement, inputs
            FROM {schema}.items LEFT JOIN {schema}.derivations USING (database, name, version) ORDER BY 1, 2"""
        return pg.execute(query).fetchall()

    def check(**options):
        export = db.export(**options)
        other.apply(export, attach=True)
        assert views("other_main") == views("xdm_main") != {}
        assert catalogue("other") == catalogue("xdm")
        assert other.export(**options) == export
        assert not any(item.is_new for item in other.apply(export))

    return check


@pytest.fixture
def chain(db, write):
    db.load(write("sales.csv", SALES), date="1/3/2026")
    db.load(write("unrelated.xml", "<a/>"))
    db.mine_rules("sales", group="receipt", item="product", count=1, name="rules")
    db.select("rules", where="@id = 2", name="best")


@pytest.mark.parametrize("abstract", [False, True])
@pytest.mark.parametrize(
    ("asked", "names"),
    [
        ({"name": "rules", "with_data": True}, ["sales", "rules"]),
        ({"only": ["best", "sales"]}, ["sales", "best"]),
        ({}, ["sales", "unrelated", "rules", "best"]),
    ],
)
def test_complete_or_partial_and_detailed_or_abstract(db, chain, asked, names, abstract):
    view = etree.XML(db.export(**asked, abstract=abstract).encode())
    assert [item.get("Name") for item in view] == names
    for item in view:
        assert (item.find("XDM-DERIVATION") is not None) == (item.get("Name") in ("rules", "best"))
        assert len(item.xpath("*[name() != 'XDM-DERIVATION']")) == (not abstract)


def test_versions_and_results_load_back(db, chain, write, assert_loads_back):
    db.load(write("sales.csv", SALES + "3,2026-03-04,jam,2\n"))
    db.refresh()
    db.mine_itemsets("sales", item="@*", count=1)
    db.mine_rules("sales", item="@*", count=99, name="none")
    db.select("sales", test="40%", name="train")
    db.drop("best@1")
    assert_loads_back()


def test_tables_with_keys_load_back(db, write, assert_loads_back):
    files = write("shop.csv", "id,Shop Name\n007,North\n"), write("sale.csv", "id,shop,paid\n1,007,true\n2,,false\n")
    db.load(*files, name="shops", keys=["shop.id", "sale.id"], foreign_keys=["sale.shop=shop.id"])
    assert_loads_back()


def test_documents_and_folders_load_back(db, write, assert_loads_back):
    text = '<?pi x?><!--before--><a xmlns="urn:a" xmlns:b="urn:b" b:k="1&#10;2">x<b:c/> y&#13;<!--in--></a><!--after-->'
    db.load(write("page.xml", text))
    write("site/sub/two.xml", "<b><c>2</c></b>")
    db.load(write("site/one.xml", text).parent)
    db.select("site", unit="c", name="some")
    db.load(write("named.xml", "<XDM-DERIVATION><x/></XDM-DERIVATION>"))
    db.load(write("table.xml", '<TABLE><ROW a="1"/></TABLE>'))
    assert_loads_back()


def test_odd_text_loads_back(db, pg, assert_loads_back):
    pg.execute('CREATE TABLE odd (n int, "a \x02\ufffe<b>" text, t text)')
    for text in [*ODD, "", "  ", " padded ", None]:
        pg.execute("INSERT INTO odd VALUES (1, %s, %s)", [text, text])
    db.attach("odd", snapshot=True, name="odd <&> \"'")
    db.mine_itemsets("odd <&> \"'", item="t", count=1, name="one")
    db.mine_itemsets("odd <&> \"'", item=["n", "t"], count=1, name="two")
    assert_loads_back()


@pytest.mark.parametrize("snapshot", [False, True])
def test_arrays_and_every_type_load_back(db, pg, assert_loads_back, snapshot):
    pg.execute(
        """
        CREATE TABLE typed (tags text[], ns int[], r real, d float8, n numeric, day date, at timestamptz, t time,
                            span interval, u uuid, j jsonb, b boolean);
        INSERT INTO typed VALUES
            ('{a,"b c",""," x "}', '{1,2}', 0.1, 'NaN', 1.50, 'infinity', now(), '24:00', '1 month 2 s',
             gen_random_uuid(), '[1, {"a": "\\n"}]', true),
            ('{}', '{{1,2},{3,4}}', NULL, 1e-300, NULL, '0044-03-15 BC', '0044-03-15 12:00:00.5Z BC', NULL, NULL, NULL,
             'null', NULL),
            ('{a,NULL}', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL)
        """
    )
    assert len(db.attach("typed", snapshot=snapshot).rows()) == 3
    assert_loads_back(with_data=True)


def test_an_attached_table_is_exported_as_a_reference(db, pg, other, assert_loads_back):
    pg.execute("CREATE TABLE lines (id int PRIMARY KEY, product text); INSERT INTO lines VALUES (1, 'secret')")
    db.attach("lines")
    assert "secret" not in db.export()
    assert_loads_back()
    assert other["lines"].live


def test_an_import_reads_no_table_unasked(db, pg, other, cli, write):
    pg.execute("CREATE TABLE lines AS SELECT 'tea' AS product; CREATE TABLE pay AS SELECT 'secret' AS product")
    db.attach("lines")
    db.select("lines", name="copy")
    export = db.export().replace("&quot;public&quot;, &quot;lines", "&quot;public&quot;, &quot;pay")
    export = export.replace('"public", "lines"', '"public", "pay"')
    reference, _ = other.apply(export)
    assert reference.kind == "REFERENCE" and "public.pay" in reference.notes[0]
    with pytest.raises(xdmsql.IncompleteRefreshError):
        other.refresh()
    assert "secret" not in other.export(with_data=True)
    cli("apply", write("export.xml", export), "--attach", "--catalog", "other")
    assert other["lines"].rows() == [{"product": "secret"}]
    assert db.apply(db.export().replace('Name="lines"', 'Name="again"'))[0].live


def test_attaching_on_a_second_import_adds_only_the_tables(db, pg, other):
    pg.execute("CREATE TABLE lines AS SELECT 'tea' AS product")
    db.attach("lines")
    db.select("lines", name="copy")
    db.select("copy", name="again")
    other.apply(export := db.export())
    assert [item.is_new for item in other.apply(export, attach=True)] == [True, False, False]
    assert not any(item.is_new for item in other.apply(export, attach=True))
    assert [item.name for item in other.refresh() if item.is_new] == ["copy", "again"]


def test_an_export_is_on_the_disk_before_it_replaces_a_file(db, write, monkeypatch):
    target, synced, sync = write("view.xml", "old"), [], os.fsync
    target.chmod(0o640)
    if os.geteuid() == 0:
        os.chown(target, 1, 1)
    before = target.stat()

    def watched(file):
        sync(file)
        synced.append((os.fstat(file).st_size, target.read_text()))

    monkeypatch.setattr(os, "fsync", watched)
    db.export(to=target)
    after = target.stat()
    assert synced[0] == (after.st_size, "old") and synced[1][1] == db.export()
    assert (after.st_mode, after.st_uid, after.st_gid) == (before.st_mode, before.st_uid, before.st_gid)


@pytest.mark.parametrize(
    ("source", "change"),
    [
        ("kept", "REFRESH MATERIALIZED VIEW kept"),
        ("called", "TRUNCATE plain"),
        ("parted", "ALTER TABLE parted ATTACH PARTITION plain DEFAULT"),
    ],
)
def test_a_change_that_ignores_the_snapshot_is_an_error(db, pg, source, change):
    pg.execute(
        """
        CREATE TABLE plain AS SELECT 1 AS n;
        CREATE MATERIALIZED VIEW kept AS TABLE plain;
        CREATE FUNCTION behind() RETURNS TABLE (n int) LANGUAGE sql STABLE AS 'TABLE plain';
        CREATE VIEW called AS SELECT * FROM behind();
        CREATE TABLE parted (n int) PARTITION BY LIST (n)
        """
    )
    db.attach(source)

    class Meddling(io.StringIO):
        def writelines(self, pieces):
            next(pieces)
            pg.execute(change)
            super().writelines(pieces)

    with pytest.raises(xdmsql.RunError, match="while the run read it"):
        db.export(with_data=True, to=Meddling())
    assert "<TABLE" in db.export(with_data=True)


def test_an_import_runs_no_sql_of_its_own(db, pg, other):
    pg.execute("CREATE SEQUENCE calls")
    db.attach(query="SELECT last_value AS n FROM calls", name="counter")
    export = re.sub(r"(calls\.)?last_value", "nextval(&apos;calls&apos;)", db.export())
    assert "nextval" in export
    (item,) = other.apply(export)
    assert (item.kind, item.view) == ("REFERENCE", None)
    with pytest.raises(xdmsql.InputError, match="only a reference"):
        item.rows()
    assert pg.execute("SELECT is_called FROM calls").fetchone() == (False,)


@pytest.mark.parametrize(
    "layout",
    [
        {"tables": [{"name": "t", "columns": {"a": "int); SELECT (1"}}]},
        {"tables": [{"name": "t", "columns": {"": "text"}}]},
        {"tables": [{"name": "t", "columns": {"a": "text"}, "primary_key": ["b"]}]},
        {"tables": [{"name": 1, "columns": {"a": "text"}}]},
        {"tables": []},
        [],
    ],
)
def test_a_damaged_layout_is_refused(module_db, layout):
    item = f'<XDM-DATA-ITEM Name="t" Kind="TABLE" Layout={quoteattr(json.dumps(layout))}><TABLE/></XDM-DATA-ITEM>'
    with pytest.raises(xdmsql.InputError, match="Layout"):
        module_db.apply(f"<XDM>{item}</XDM>")
    assert module_db.items() == []


def test_a_value_that_does_not_fit_is_named(db, chain, other):
    with pytest.raises(xdmsql.InputError, match=r"Row 1 of 'sales'.*cheap"):
        other.apply(db.export().replace("4.20", "cheap"))
    assert other.items() == []


def test_an_imported_derivation_may_lack_its_inputs(db, chain, other, write):
    other.apply(db.export(only="rules"))
    assert "sales@1 (absent)" in other.lineage()
    assert [one.status for one in other.status()] == ["cannot refresh"]
    other.load(write("sales.csv", SALES))
    assert other.status()[0].status == "imported"
    assert other.refresh("rules")[0].rows() == db["rules"].rows()


def test_an_abstract_view_hides_no_content(db, chain):
    assert not any(item.is_new for item in db.apply(db.export(abstract=True)))


def test_a_failed_export_keeps_the_old_file(db, pg, write):
    pg.execute("CREATE VIEW failing AS SELECT 1 / (n - 2) AS q FROM generate_series(1, 3) n")
    db.attach("failing")
    target = write("out/view.xml", "old")
    with pytest.raises(xdmsql.RunError, match="division by zero"):
        db.export(with_data=True, to=target)
    assert [path.read_text() for path in target.parent.iterdir()] == ["old"]


def test_lineage_in_each_format(db, chain):
    db.select("best", name='a"] --> b', date="2/3/2026")
    lines = db.lineage('a"] --> b').splitlines()
    assert (lines[0], lines[-1]) == ("sales@1 <- loaded, 1/3/2026", 'a"] --> b@1 <- SELECT-DATA(best@1), 2/3/2026')
    assert db.lineage(format="mermaid").count("-->") == 3
    assert 'item1 -> item3 [label="MINE-RULE"];' in db.lineage(format="dot")
    assert r'label="a\"] --> b@1"' in db.lineage(format="dot")


def listing(shared, number):
    """One of the paper's listings, with its typing slips mended."""
    paper = (shared / "papers/xdm.txt").read_text(errors="replace")
    text = re.search(rf"^Listing 15\.{number} [A-Z].*?(<XDM.*?</XDM(-TRANSITION)?>)", paper, re.S | re.M)[1]
    text = re.sub(r"<(BODY-SCHEMA|HEAD-SCHEMA|RULE-SCHEMA|MEASURES)/>", r"</\1>", text)
    text = re.sub(r'(<(SUPPORT|CONFIDENCE) value="[^"]*")>', r"\1/>", text)
    return re.sub(r"(\. \. \. *)+", "", text)


def test_the_papers_listings(db, shared):
    db.apply(listing(shared, 17))
    (printed,) = db.apply(listing(shared, 19))
    assert printed.rows()[0] | {"body": ["A"], "head": ["B"], "support": 0.667} == printed.rows()[0]
    db.apply(shared / "examples/purchases.xml")
    (mined,) = db.apply(listing(shared, 18))
    assert {(*r["body"], *r["head"]) for r in printed} <= {(*r["body"], *r["head"]) for r in mined}
    (training,) = db.apply(listing(shared, 9))
    assert (training.name, training.database, training.date.day) == ("Training Set", "ClassificationData", 22)

"""What a relational search cannot use is refused or named in its notes, and its SQL counts as it did."""

import pytest

import xdmsql
from tests.operators.relational import naive

pytestmark = pytest.mark.sql_heavy


def test_a_repeating_first_column_is_the_key_only_if_named(db, pg):
    pg.execute("CREATE TABLE visit AS SELECT n % 3 AS k, n FROM generate_series(1, 9) n")
    db.attach("visit")
    with pytest.raises(xdmsql.InputError, match=r'--key visit\.k, or in a statement column="k" on KEY'):
        db.apply(naive.evaluation("visit", "visit", ["visit(K, _)"]))
    assert db.apply(naive.evaluation("visit", "visit.k", ["visit(K, _)"]))[0].rows()[0]["count"] == 3


def test_numbers_that_may_be_codes_are_named(db, pg):
    pg.execute("""
        CREATE SCHEMA s;
        CREATE TABLE s.p (id int PRIMARY KEY, zip int, floor int, y bool);
        CREATE TABLE s.product (id int PRIMARY KEY);
        CREATE TABLE s.sale (p int REFERENCES s.p, product int REFERENCES s.product);
        INSERT INTO s.p SELECT n, n % 120, n % 3, n % 3 = 0 FROM generate_series(1, 240) n;
        INSERT INTO s.product VALUES (0), (1);
        INSERT INTO s.sale SELECT id, id % 2 FROM s.p""")
    db.attach(schema="s")
    for item in (db.mine_atomsets("s", key="p", support=0.9), db.mine_tree("s", key="p", class_="y")):
        assert "Single values of p.zip, sale.product were not tried." in " ".join(item.notes)


def test_empty_elements_are_named(db, tmp_path):
    path = tmp_path / "orders.xml"
    path.write_text('<all><order><gift/><to city="Rome"/><line n="1"/><line n="2"/></order><order/></all>')
    db.load(path)
    notes = db.mine_atomsets("orders", key="order", count=1).notes
    assert "Left out as empty XML elements or attributes: order.gift." in notes


def test_sql_on_an_attached_query_compares_as_the_server_does(db, pg):
    pg.execute("""
        CREATE EXTENSION IF NOT EXISTS citext;
        CREATE TABLE drinks AS SELECT n AS id, ('{tea,tea,TEA,jam,jam,Jam}'::citext[])[n % 6 + 1] AS drink
        FROM generate_series(1, 24) n""")
    db.attach(query="""SELECT id, drink AS "The Drink", drink = 'tea' AS wet FROM drinks""", name="asked")
    teas = sorted(pg.execute("SELECT id FROM drinks WHERE drink = 'tea'"))
    (row,) = db.apply(naive.evaluation("asked", "asked", ["asked(K, tea, _)"]))[0]
    assert sorted(pg.execute(row["sql"])) == teas
    assert row["count"] == len(teas) == 12
    db.mine_tree("asked", key="asked", class_="wet", allow="asked.The Drink", name="model")
    assert sorted(said[:1] for said in pg.execute(db.export("model", format="sql")) if said[1] == "true") == teas


def test_rows_that_span_periods_are_counted(db, pg):
    if pg.info.server_version < 180000:
        pytest.skip("needs PostgreSQL 18")
    pg.execute("""
        CREATE EXTENSION IF NOT EXISTS btree_gist; CREATE SCHEMA timed;
        CREATE TABLE timed.cust (id int, valid int4range, PRIMARY KEY (id, valid WITHOUT OVERLAPS));
        CREATE TABLE timed.ord (id int, valid int4range, FOREIGN KEY (id, PERIOD valid) REFERENCES timed.cust);
        INSERT INTO timed.cust VALUES (1, '[0,5)'), (1, '[5,9)'), (2, '[0,9)');
        INSERT INTO timed.ord VALUES (1, '[1,2)'), (1, '[4,6)'), (1, '[0,9)'), (2, '[4,6)'), (NULL, '[4,6)')""")
    db.attach(schema="timed")
    notes = db.mine_atomsets("timed", key="cust", count=1).notes
    assert "in 2 rows of ord, valid spans several periods of cust." in " ".join(notes)


def test_proofs_among_very_many_clauses_are_refused(db, pg, monkeypatch):
    monkeypatch.setattr("xdmsql.operators.relational.claudien.mine_clauses._COMPARISONS_A_NODE", 0)
    pg.execute("CREATE TABLE t AS SELECT n AS id, n % 2 AS a, n % 4 AS b, n % 8 AS c FROM generate_series(1, 32) n")
    db.attach("t")
    with pytest.raises(xdmsql.LimitError, match=r"So many clauses hold .* Lower --max-head"):
        db.mine_clauses("t", key="t")

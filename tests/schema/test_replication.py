"""A database whose publications would take in our tables is not written to."""

import pytest

import xdmsql

pytestmark = pytest.mark.sql_heavy

SALES = "receipt,product\n1,tea\n1,milk\n2,tea\n"


def our_tables(pg):
    return pg.execute("SELECT oid FROM pg_class WHERE relnamespace::regnamespace::text ~ '^xdm' ORDER BY 1").fetchall()


def test_no_catalogue_is_made_under_a_publication_of_all_tables(cli, pg, superuser, write):
    pg.execute("CREATE TABLE orders (id integer PRIMARY KEY)")
    superuser.execute("CREATE PUBLICATION everything FOR ALL TABLES")
    for words in (["attach", "orders"], ["load", write("sales.csv", SALES)], ["demo"]):
        answer = cli(*words)
        assert answer.status == 3 and "publication everything" in answer.err and "FOR TABLES IN SCHEMA" in answer.err
    assert not pg.execute("SELECT FROM pg_namespace WHERE nspname ~ '^xdm'").fetchall()

    superuser.execute("DROP PUBLICATION everything; CREATE PUBLICATION theirs FOR TABLES IN SCHEMA public")
    assert cli("attach", "orders").status == 0
    assert pg.execute("SELECT tablename FROM pg_publication_tables").fetchall() == [("orders",)]


@pytest.mark.parametrize("scope", ["ALL TABLES", "TABLES IN SCHEMA xdm", "TABLES IN SCHEMA xdm__work"])
def test_a_later_publication_stops_writing_but_not_reading_or_leaving(db, pg, superuser, write, scope):
    db.load(write("sales.csv", SALES))
    sets = db.mine_itemsets("sales", group="receipt", item="product", count=1, name="sets")
    superuser.execute(f"CREATE PUBLICATION later FOR {scope}")
    before = our_tables(pg)
    for change in (
        lambda: db.load(write("more.csv", SALES)),
        lambda: db.select("sales", name="copy"),
        lambda: db.refresh(force=True),
        lambda: db.apply(db.export()),
    ):
        with pytest.raises(xdmsql.NoDatabaseError, match="publication later"):
            change()
    assert our_tables(pg) == before
    assert len(sets.rows()) == 3 and sets.why(1) and len(db.status()) == 2 and "tea" in db.report()
    assert db.drop("sales", cascade=True) == ["sales@1", "sets@1"]


def test_a_publication_that_comes_during_a_run_stops_its_publishing(db, dsn, superuser, write):
    def publish(*step):
        superuser.execute("DROP PUBLICATION IF EXISTS sudden; CREATE PUBLICATION sudden FOR ALL TABLES")

    db.load(write("sales.csv", SALES))
    with xdmsql.connect(dsn, on_step=publish) as watched, pytest.raises(xdmsql.NoDatabaseError, match="sudden"):
        watched.select("sales", name="copy")
    assert "copy" not in db

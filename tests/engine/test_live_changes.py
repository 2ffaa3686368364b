"""`why` says when the attached tables behind a result have changed."""

import warnings

import pytest

import xdmsql

pytestmark = pytest.mark.sql_heavy

FLUSH = "SELECT pg_stat_force_next_flush()"  # as when the session ends


@pytest.fixture
def lines(db, pg):
    pg.execute(
        """
        CREATE TABLE lines (id integer PRIMARY KEY, basket integer, item text, big boolean) PARTITION BY RANGE (id);
        CREATE TABLE every_line PARTITION OF lines DEFAULT;
        INSERT INTO lines SELECT n, n / 2, (ARRAY['tea', 'jam'])[n % 2 + 1], n % 2 = 0 FROM generate_series(0, 39) n
        """
    )
    db.attach("lines")


def said(item):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", xdmsql.XdmWarning)
        item.why(1)
    return " ".join(str(warning.message) for warning in caught)


def test_every_kind_of_result_says_so_after_an_insert_and_not_before(db, pg, lines, cli):
    results = [
        db.mine_rules("lines", group="basket", item="item", count=2, name="rules"),
        db.mine_itemsets("lines", group="basket", item="item", count=2),
        db.mine_tree("lines", class_="big", param="item", name="tree"),
        db.classify("tree", "lines"),
        db.mine_atomsets("lines", key="lines", count=2),
        db.mine_subtrees("lines", unit="ROW", count=2),
        *db.select("rules", name="chosen"),
    ]
    pg.execute("CREATE TABLE other AS SELECT 1 AS n")
    assert [said(item) for item in results] == [""] * len(results)
    pg.execute("INSERT INTO lines VALUES (40, 20, 'tea', true)")
    assert all("public.lines has changed since" in said(item) for item in results)
    answer = cli("why", "rules", 1)
    assert answer.status == 0 and "Warning: public.lines has changed since rules@1" in answer.err
    assert said(db.refresh("rules")[0]) == ""


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ("UPDATE lines SET item = 'milk' WHERE id = 1", "lines has changed"),
        (f"DELETE FROM lines WHERE id = 1; {FLUSH}", "lines has changed"),
        ("TRUNCATE lines", "lines may have changed"),
        ("UPDATE xdm.derivation_records SET demands = NULL", "'lines' may have changed"),
    ],
)
def test_other_changes(db, pg, lines, change, words):
    sets = db.mine_itemsets("lines", group="basket", item="item", count=2)
    pg.execute(change)
    assert words in said(sets)


def test_a_write_that_was_under_way_during_the_run_counts(db, pg, lines):
    with pg.transaction():
        pg.execute("INSERT INTO lines VALUES (40, 20, 'tea', true)")
        sets = db.mine_itemsets("lines", group="basket", item="item", count=2)
    assert "lines has changed" in said(sets)


def test_a_view_is_never_vouched_for(db, pg, lines):
    pg.execute("CREATE VIEW recent AS TABLE lines")
    sets = db.mine_itemsets(db.attach("recent").name, group="basket", item="item", count=2)
    assert "public.recent may have changed" in said(sets)
    pg.execute("INSERT INTO lines VALUES (40, 20, 'tea', true)")
    assert "public.recent has changed" in said(sets)

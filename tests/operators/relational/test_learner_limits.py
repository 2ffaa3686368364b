"""What the learners leave out to finish in time, what they say of it, and what they must keep."""

from decimal import Decimal

import pytest

from tests.operators.relational.test_wide_inputs import attached, errors, people
from xdmsql.compile.relational.learning import regions
from xdmsql.compile.relational.relations import Source
from xdmsql.operators.relational.rule_learning import bottom_clause

pytestmark = pytest.mark.sql_heavy


def stores(owner):
    """All 200 people and 4,000 sales are in 2 of 500 stores, and the sales of one store are dear."""
    return f"""
        CREATE TABLE store (id int PRIMARY KEY);
        INSERT INTO store SELECT generate_series(0, 499);
        {people(200)}
        CREATE TABLE card (p int REFERENCES p, store int REFERENCES store);
        INSERT INTO card SELECT id, id % 2 FROM p;
        CREATE TABLE sale (id int PRIMARY KEY, store int REFERENCES store, dear bool, p int {owner});
        INSERT INTO sale SELECT i, i % 2, i % 2 = 0, i % 200 + 1 FROM generate_series(1, 4000) i
        """


@pytest.mark.parametrize("has_direct_path", [True, False])
def test_a_large_path_through_shared_rows_is_taken_only_as_the_sole_way_to_its_table(db, has_direct_path):
    attached(db, stores("REFERENCES p" if has_direct_path else ""))
    model = db.mine_tree("s", key="p", class_="y", limit=500_000, max_depth=1)
    assert errors(db, model) == 0
    left_out = [note for note in model.notes if "many individuals share" in note]
    assert ["sale" in note and "100,000 rows" in note for note in left_out] == [True] * has_direct_path
    assert ("store" in model.text()) != has_direct_path


def test_a_row_that_many_individuals_refer_to_is_probed_once_for_all(db):
    attached(db, stores("REFERENCES p") + "; DROP TABLE card; ALTER TABLE p ADD store int REFERENCES store")
    db.sql("UPDATE s.p SET store = id % 2; UPDATE s.sale SET p = 1")
    model = db.mine_tree("s", key="p", class_="y", limit=500_000, max_depth=1)
    assert errors(db, model) == 0
    assert "whose store has a sale whose dear is" in model.text()


def test_matches_that_a_bottom_clause_leaves_out_are_noted(db, monkeypatch):
    items = """
        CREATE TABLE item (id int PRIMARY KEY, p int REFERENCES p, kind text);
        INSERT INTO item SELECT id * 3 + n, id, y FROM p, generate_series(0, 2) n
        """
    attached(db, people(20) + items)
    for most, is_noted in ((3, False), (2, True)):
        monkeypatch.setattr(bottom_clause, "MAX_MATCHES", most)
        model = db.mine_classifier("s", key="p", class_="y", method="progol", max_literals=2, name=f"rules{most}")
        assert any("with item fit a bottom clause" in note for note in model.notes) == is_noted


@pytest.mark.parametrize("kind", ["text", "numeric"])
def test_regions_among_many_constants_agree_with_counting(pg, kind):
    cuts = sorted(map(str if kind == "text" else Decimal, range(2, 602, 2)))
    value = 'value COLLATE "C"' if kind == "text" else "value"
    region = regions.region(Source("", {"value": "value"}), "value", kind, cuts).code
    rows = pg.execute(
        f"""
        SELECT {region}, CASE WHEN value IS NULL THEN 1 ELSE 2 + (
            SELECT count(*) FILTER (WHERE cut < {value}) + count(*) FILTER (WHERE cut <= {value})
            FROM (SELECT generate_series(2, 600, 2)::{kind} AS cut) cut) END
        FROM (SELECT nullif(generate_series(0, 700), 700)::{kind} AS value) source
        """
    ).fetchall()
    assert [found for found, _ in rows] == [counted for _, counted in rows]

"""Values of rows that count as missing: contact details in a column of harmless values, and infinite numbers."""

import pytest

VISITS = """
    CREATE SCHEMA shop;
    CREATE TABLE shop.visit AS
    SELECT id, 'same' AS plan, CASE WHEN id % 3 = 0 THEN 'boss@example.org' ELSE 'note ' || id % 3 END AS remark
    FROM generate_series(1, 30) id;
    UPDATE shop.visit SET plan = 'other' WHERE id % 2 = 0;
    ALTER TABLE shop.visit ADD PRIMARY KEY (id)
    """


@pytest.fixture(scope="module")
def db(module_db):
    module_db.sql(VISITS)
    module_db.attach("shop.visit", name="visits")
    return module_db


@pytest.mark.sql_heavy
def test_they_count_as_missing_in_clustering_and_in_assigning(db):
    found = db.mine_clusters("visits", method="concept-tree", clusters=6)
    whole = "".join(found.xml())
    assert "boss" not in whole and "note 1" in whole
    assert any("1 value of remark" in note for note in found.notes)
    similarities = [row["similarity"] for row in db.assign(found, "visits").rows()]
    assert similarities == [1] * 30


def test_a_field_that_is_named_keeps_them(db):
    found = db.mine_clusters("visits", param="remark", clusters=3, name="by_remark")
    assert "boss@example.org" in "".join(found.xml())


def test_infinite_numbers_are_missing_too_and_are_counted(db):
    db.sql("CREATE TABLE shop.gauge (id integer PRIMARY KEY, x float8, y float8)")
    db.sql("INSERT INTO shop.gauge VALUES (1, 0.5, 1), (2, 'Infinity', 1), (3, 2.5, 3), (4, 2.5, '-Infinity')")
    db.attach("shop.gauge", name="gauges")
    pairs = db.mine_similarity("gauges", threshold=1)
    assert [(row["a"], row["b"]) for row in pairs.rows()] == [(1, 2), (3, 4)]
    assert "An infinite number counts as missing, in 2 units." in pairs.notes

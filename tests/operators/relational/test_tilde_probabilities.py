"""A first-order tree tells risks apart, scores itself honestly, and exports its probabilities."""

import pytest

from xdmsql.mining.trees import validation

pytestmark = pytest.mark.sql_heavy

RISKS = """
CREATE SCHEMA risks;
CREATE TABLE risks.person (id int PRIMARY KEY, lapsed bool, noise bool);
CREATE TABLE risks.payment (person int REFERENCES risks.person, kind text, shop text);
INSERT INTO risks.person SELECT n, n / 2 % 50 < CASE n % 2 WHEN 0 THEN 15 ELSE 1 END, hashint4(n) > 0
FROM generate_series(1, 2000) n;
INSERT INTO risks.payment SELECT id, (ARRAY['late', 'ok'])[id % 2 + 1], 's' || abs(hashint4(-id)) % 400
FROM risks.person
"""


@pytest.fixture(scope="module")
def risks(module_db):
    module_db.sql(RISKS)
    return module_db.attach(schema="risks").name


@pytest.mark.parametrize("many", [validation.MANY_UNITS, 100], ids=["regrown", "refitted"])
def test_a_rare_class_gets_its_two_risks(module_db, risks, monkeypatch, many):
    monkeypatch.setattr(validation, "MANY_UNITS", many)
    monkeypatch.setattr(validation, "_CLEAR_GAIN", 10)
    tree = module_db.mine_tree(risks, key="person", class_="lapsed", ignore=["noise", "payment.shop"], force=True)
    assert [leaf["count"] for leaf in tree.rows()] == [1000, 1000]
    assert any("held-out units: AUC 0.7" in note or "AUC 0.8" in note for note in tree.derivation.notes)
    exported = {row["id"]: row["p_true"] for row in module_db.sql(module_db.export(tree, format="sql"))}
    assert exported == {row["unit"]: row["p_true"] for row in module_db.classify(tree, risks).rows()}
    assert [exported[2], exported[1]] == pytest.approx([0.3, 0.02], abs=0.002)


def test_noise_gives_one_leaf_and_no_advice_to_lift_a_bar(module_db, risks):
    tree = module_db.mine_tree(risks, key="person", class_="noise")
    assert len(tree) == 1
    assert tree.derivation.notes[-1] == "Warning: no test tells more than chance would, so the tree is one leaf."

"""Every table, column and category gets its chance, and no statement grows with the width of the data."""

import re

import pytest

from tests.operators.relational.test_learning_task import accuracy
from xdmsql.operators.relational.learning import candidate_modes, mode_screening

pytestmark = pytest.mark.sql_heavy


def attached(db, statements):
    db.sql(f"CREATE SCHEMA s; SET LOCAL search_path = s; {statements}")
    db.attach(schema="s")
    return db


def errors(db, model):
    """Count the rows of s.p that the model's own SQL gets wrong."""
    query = (
        f"SELECT count(*) FROM ({db.export(model.name, format='sql')}) said JOIN s.p USING (id) WHERE class <> y::text"
    )
    return db.sql(query)[0]["count"]


def learned(db, method):
    if method == "tilde":
        return db.mine_tree("s", key="p", class_="y", name=method)
    return db.mine_classifier("s", key="p", class_="y", method=method, name=method)


def people(number):
    return f"""
        CREATE TABLE p (id int PRIMARY KEY, y bool);
        INSERT INTO p SELECT i, i % 2 = 0 FROM generate_series(1, {number}) i;
        """


def children(number):
    return "".join(
        f"""
        CREATE TABLE t{n:02} (id int PRIMARY KEY, p int REFERENCES p, kind text);
        INSERT INTO t{n:02} SELECT id, id, {"y" if n == number else f"hashint4(id * 99 + {n}) > 0"} FROM p;
        """
        for n in range(1, number + 1)
    )


def test_the_last_of_many_tables_decides(db):
    attached(db, people(40) + children(42))
    for method in ("tilde", "foil"):
        model = learned(db, method)
        assert errors(db, model) == 0
        assert set(re.findall(r"\bt\d\d\b", model.text())) == {"t42"}


def test_very_many_modes_are_screened_by_merit(db, monkeypatch):
    monkeypatch.setattr(candidate_modes, "MAX_MODES", 4)
    monkeypatch.setattr(mode_screening, "BEST_MODES", 1)
    monkeypatch.setattr(mode_screening, "_MODES_A_ROUND", 5)
    model = learned(attached(db, people(40) + children(4)), "progol")
    assert errors(db, model) == 0
    assert any("Each of 8 modes was tried alone, and the search went on with the best 2" in one for one in model.notes)


def test_one_of_many_products_decides_and_is_frequent(db):
    sales = """
        CREATE TABLE product (id int PRIMARY KEY, name text);
        CREATE TABLE sale (p int REFERENCES p, product int REFERENCES product);
        INSERT INTO product SELECT i, 'item ' || i FROM generate_series(1, 150) i;
        INSERT INTO sale SELECT id, CASE WHEN y THEN 99 ELSE id / 2 % 90 + 1 END FROM p;
        INSERT INTO sale VALUES (NULL, 1), (NULL, 2);
        CREATE TABLE apart (id int)
        """
    model = learned(attached(db, people(200) + sales), "tilde")
    assert errors(db, model) == 0
    found = db.mine_atomsets("s", key="p", support=0.5)
    assert {row["count"] for row in found.rows() if "item 99" in row["pattern"]} == {100}
    assert "2 rows of sale without p" in "".join(found.notes)
    assert "leads there: apart." in "".join(found.notes)


def test_a_thousand_categories_decide_in_groups(db):
    attached(
        db,
        """
        CREATE TABLE p AS
        SELECT i AS id, 'c' || i % 1000 AS code, hashint4(i % 1000) > 0 AS y, 'n' || hashint4(i) % 300 AS noise
        FROM generate_series(1, 6000) i;
        ALTER TABLE p ADD PRIMARY KEY (id)
        """,
    )
    for method in ("tilde", "foil", "progol"):
        model = learned(db, method)
        assert errors(db, model) == 0
        assert "code is one of" in model.text()
        assert "noise" not in model.text()
    assert accuracy(db.evaluate("tilde", "s", folds=2)) > 0.9  # a few categories have no two rows in a fold


def test_a_text_key_and_a_flag_are_categories(db):
    tags = """
        CREATE TABLE tag (p int REFERENCES p, name text, PRIMARY KEY (p, name));
        INSERT INTO tag SELECT id, CASE WHEN id % 4 = 0 THEN 'new' ELSE 'old' END FROM p;
        ALTER TABLE p ADD flag text;
        UPDATE p SET flag = 'X' WHERE id % 4 = 2
        """
    assert errors(db, learned(attached(db, people(60) + tags), "tilde")) == 0


@pytest.mark.parametrize("value", ["1800000000000000000 + id", "0.1 + id * 1e-25"])
def test_thresholds_are_exact(db, value):
    attached(db, f"{people(60)} ALTER TABLE p ADD x numeric; UPDATE p SET y = id > 23, x = {value}")
    assert [errors(db, learned(db, method)) for method in ("tilde", "foil")] == [0, 0]


def test_secrets_become_constants_only_where_a_mode_names_them(db):
    secrets = """
        ALTER TABLE p ADD password text, ADD remark text;
        UPDATE p SET password = md5(y::text), remark = CASE WHEN y THEN 'ask ann@example.org' ELSE 'r' || id % 8 END
        """
    attached(db, people(40) + secrets)
    for item in (db.mine_atomsets("s", key="p", count=2), db.mine_clauses("s", key="p"), learned(db, "tilde")):
        assert not re.search("[0-9a-f]{32}|ann@", str(list(item.rows())))
        assert "contact details: p.password" in "".join(item.notes)
        assert "among the values of p.remark" in "".join(item.notes)
    named = db.mine_atomsets("s", key="p", count=2, mode=["p(id: +p, password: #)"], name="named")
    assert [row["count"] for row in named.rows()] == [20, 20]


def test_many_tag_names_share_one_join(db, tmp_path):
    def record(n):
        fields = "".join(f'<t{k} a="{k % 2}"><u>x</u></t{k}>' for k in range(n, n + 2))
        return f'<d y="{n % 2}">{fields}<w{n}><e>k{n % 2}</e><e>k2</e></w{n}></d>'

    (path := tmp_path / "wide.xml").write_text(f"<all>{''.join(map(record, range(60)))}</all>")
    db.load(path)
    rows = {row["reading"]: row for row in db.mine_atomsets("wide", key="d", count=2, max_conditions=1).rows()}
    for reading, count in (("a d whose t7 a is 1", 2), ("a d with an e whose text is k1", 30)):
        assert rows[reading]["count"] == len(db.sql(rows[reading]["sql"])) == count
        assert rows[reading]["sql"].count("JOIN") < 8
    said = db.sql(db.export(db.mine_tree("wide", key="d", class_="y").name, format="sql"))
    assert [row["class"] for row in sorted(said, key=lambda row: row["d_id"])] == ["0", "1"] * 30


def test_long_names_stay_apart(db, tmp_path):
    long = "x" * 63
    (tmp_path / "p.csv").write_text(f"id,{long}a,{long}b\n" + "".join(f"{i},{i % 2},{i % 3}\n" for i in range(12)))
    files = [tmp_path / "p.csv", tmp_path / f"{long}1.csv", tmp_path / f"{long}2.csv"]
    for file, size in zip(files[1:], (5, 7), strict=True):
        file.write_text("id,p,kind\n" + "".join(f"{i},{i},k{int(i > 0)}\n" for i in range(size)))
    keys = [f"{file.stem}.id" for file in files]
    db.load(files, name="s", keys=keys, foreign_keys=[f"{file.stem}.p=p.id" for file in files[1:]])
    rows = list(db.mine_atomsets("s", key="p", count=2, max_conditions=1).rows())
    assert sorted(row["count"] for row in rows) == [4, 4, 4, 4, 5, 6, 6, 6, 7]
    assert all(len(db.sql(row["sql"])) == row["count"] for row in rows)

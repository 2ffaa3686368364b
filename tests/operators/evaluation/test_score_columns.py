"""A view that a user has built on scores outlives every night's model."""

import psycopg
import pytest

pytestmark = pytest.mark.sql_heavy

COLUMNS = "SELECT attname, atttypid FROM pg_attribute WHERE attrelid = 'xdm_main.scores'::regclass ORDER BY attnum"


@pytest.fixture
def run(dsn):
    with psycopg.connect(dsn, autocommit=True) as connection:
        yield lambda text: cursor.fetchall() if (cursor := connection.execute(text)).description else None


def test_other_tests_and_an_absent_class_leave_the_columns_alone(db, run):
    run(
        """
        CREATE TABLE c AS SELECT n AS id, n % 2 AS a, n / 2 % 2 AS b, 'u' || n || '@example.org' AS email,
            (ARRAY['A', 'a', 'z'])[n % 2 + 1 + (n % 2) * (n / 2 % 2)] AS kind
        FROM generate_series(1, 40) n
        """
    )
    db.attach("c")
    db.mine_tree("c", class_="kind", name="m")
    db.classify("m", "c", name="scores")
    run("CREATE VIEW bi AS SELECT * FROM xdm_main.scores; CREATE VIEW top AS SELECT * FROM xdm_main.m_importance")
    columns = run(COLUMNS)
    assert [name for name, _ in columns][5:] == ["p_a", "p_a_2", "p_z", "a", "b"]
    run("UPDATE c SET kind = CASE b WHEN 0 THEN 'a' ELSE 'z' END")
    db.refresh()
    assert run(COLUMNS) == columns
    rows = "SELECT DISTINCT class, p_a, p_a_2 > p_z, bi.b FROM bi JOIN c ON (c.id, c.a) = (unit, bi.a) ORDER BY 1"
    assert run(rows) == [("a", 0, True, 0), ("z", 0, False, 1)]
    assert "b" in next(iter(db["scores"].why(1)))["reason"]
    run("UPDATE c SET kind = CASE WHEN id % 8 < 4 THEN 'a' ELSE 'new' END")  # which no test tells apart
    db.refresh()
    assert run(COLUMNS)[:-1] == columns
    assert run("SELECT count(*) FROM bi") == [(40,)]


def test_a_text_parameter_may_go_and_come_back(db, run, write):
    def load(header, line):
        db.load(write("night.csv", header + "".join(map(line, range(1, 41)))))

    load("id,x,town,y\n", lambda n: f"{n},{n % 2},t{n % 3},c{n % 2}\n")
    db.classify(db.mine_tree("night", class_="y", name="m"), "night", name="scores")
    run("CREATE VIEW bi AS SELECT unit, town FROM xdm_main.scores")
    load("id,x,y\n", lambda n: f"{n},{n % 2},c{n % 2}\n")
    db.refresh()
    assert run("SELECT town FROM bi WHERE unit = 1") == [(None,)]
    load("id,x,town,y\n", lambda n: f"{n},{n % 2},t{n % 3},c{n % 2}\n")
    db.refresh()
    assert run("SELECT town FROM bi WHERE unit = 1") == [("t1",)]


def test_a_file_may_change_its_types_and_a_regression_stays_one(db, run, tmp_path):
    def load(line):
        (path := tmp_path / "night.csv").write_text("id,x,size,day,price\n" + "".join(map(line, range(1, 41))))
        db.load(path)

    load(lambda n: f"{n},{n % 2},{n % 3},2026-01-0{n % 2 + 1},{n % 2 * 100 + n}\n")
    db.mine_tree("night", class_="price", name="m")
    db.classify("m", "night", name="scores")
    run("CREATE VIEW bi AS SELECT * FROM xdm_main.scores")
    columns = run(COLUMNS)
    load(lambda n: f"{n},{n % 2},{n % 3}.5,,{n % 2 * 100}\n")
    db.refresh()
    assert run(COLUMNS) == columns
    assert run("SELECT value, size::float8, day FROM bi WHERE unit = 1") == [(100, 1.5, None)]

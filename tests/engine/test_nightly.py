"""What a job that runs for years needs: bounded storage, few privileges, progress, and no lock left held."""

import json
import re
from pathlib import Path

import pytest

import xdmsql
from xdmsql.errors import InputError, RunError
from xdmsql.postgres import stalled_readers
from xdmsql.schema import publishing

pytestmark = pytest.mark.sql_heavy

ROOT = Path(__file__).parents[2]
COUNTS = """
    SELECT (SELECT count(*) FROM pg_class WHERE relpersistence <> 't'), (SELECT count(*) FROM xdm.item_versions),
           (SELECT count(*) FROM xdm.derivation_records), (SELECT count(*) FROM xdm.step_records)
    """


def versions(db):
    return [f"{item.name}@{item.version}" for item in db.items(all_versions=True)]


def sets(db, source, name="sets"):
    return db.mine_itemsets(source, group="basket", item="item", count=2, name=name)


def test_the_same_results_store_nothing_and_are_marked_as_checked(db, pg):
    db.load(ROOT / "examples/loans.csv", name="stored")
    pg.execute("CREATE TABLE loans AS TABLE xdm_main.stored; ALTER TABLE loans ADD PRIMARY KEY (loan_id)")
    db.attach("loans")
    db.classify(db.mine_model("loans", class_="repaid", name="risk"), "loans", name="scores")
    db.mine_clusters("loans", name="segments")
    pg.execute("UPDATE xdm.item_versions SET created_at = '2020-01-01'")
    before = pg.execute(COUNTS).fetchone()
    assert [(item.version, item.is_new) for item in db.refresh()] == [(1, False)] * 3
    assert pg.execute(COUNTS).fetchone() == before
    assert [one.checked.year > 2020 for one in db.status()] == [False, False, True, True, True]
    assert [item.version for item in db.refresh("segments", force=True)] == [2]


def test_an_array_that_changes_only_in_shape_or_nulls_is_a_new_version(db, pg):
    pg.execute("CREATE TABLE tagged AS SELECT NULL::int[] AS tags")
    for version, tags in enumerate([None, "{}", "{NULL}", "{1,2}", "{{1},{2}}"], 1):
        pg.execute("UPDATE tagged SET tags = %s", [tags])
        assert db.attach("tagged", snapshot=True).version == version


def test_a_cascade_spares_the_kept_versions_and_their_inputs(db, write):
    for rows in ("1\n", "1\n2\n"):
        db.load(write("numbers.csv", f"n\n{rows}"))
    db.select("numbers", where="n > 1", name="numbers")
    assert db.drop("numbers", keep_versions=1, cascade=True) == ["numbers@1"]
    assert db["numbers"].rows() == [{"n": 2}]


def test_the_same_result_of_a_new_input_lets_the_old_one_go_and_still_exports(db, dsn, write):
    lines = "basket,item\n1,a\n2,a\n"
    db.load(write("lines.csv", lines + "3,b\n"))
    db.select(sets(db, "lines"), where="@count > 1", name="common")
    for rare in "cd":
        db.load(write("lines.csv", f"{lines}3,{rare}\n"))
        assert [item.is_new for item in db.refresh()] == [False, False]
    assert {one.status for one in db.status()} == {"loaded", "up to date"}
    assert len(db["sets"].why(1)) == 2
    with xdmsql.connect(dsn, catalog="other") as other:
        other.apply(db.export())
        assert other.lineage() == db.lineage()
    assert db.drop("lines", keep_versions=1) == ["lines@1", "lines@2"]
    db.load(write("lines.csv", lines))
    assert db.drop("lines", keep_versions=1) == []
    assert db.drop("lines", keep_versions=1, cascade=True) == ["lines@3", "sets@1", "common@1"]


def test_keeping_few_versions_keeps_the_catalogue_level(db, pg, cli):
    pg.execute("CREATE TABLE lines AS SELECT n AS basket, 'a' AS item FROM generate_series(1, 3) n")
    db.attach("lines")
    sets(db, "lines")
    db.select("sets@1", where="@count > 1", name="pinned")
    counts = []
    for night in range(4, 10):
        pg.execute("INSERT INTO lines VALUES (%s, 'a')", [night])
        db.refresh(keep_versions=2)
        counts.append(pg.execute(COUNTS).fetchone())
    assert len(set(counts[2:])) == 1
    assert versions(db) == ["lines@1", "sets@1", "pinned@1", "sets@6", "sets@7"]
    together, singly = (json.loads(cli("list", "--format", "json", *more).out) for more in ([], ["--versions"]))
    size = sum(one["size"] for one in singly if one["name"] == "sets")
    assert [one["size"] for one in together if one["name"] == "sets"] == [size] != [0]
    with pytest.raises(InputError, match="at least 1"):
        db.refresh(keep_versions=0)


def test_many_versions_go_at_once_and_their_tables_a_few_at_a_time(db, pg, write, monkeypatch):
    def tables():
        return pg.execute("SELECT FROM pg_tables WHERE schemaname = 'xdm' AND tablename ~ '^run_'").rowcount

    def crash(*_, **__):
        raise KeyboardInterrupt

    file = write("a.csv", "a\n1\n")
    for name in "aaaaaaabc":
        db.load(file, name=name, force=True)
    monkeypatch.setattr(publishing, "TABLES_A_DROP", 2)
    with monkeypatch.context() as crashing, pytest.raises(KeyboardInterrupt):
        crashing.setattr(publishing._Change, "drop", crash)
        db.drop("a")
    assert (versions(db), tables()) == (["b@1", "c@1"], 7)
    db.drop("b")
    assert (db["c"].rows(), tables()) == ([{"a": 1}], 1)


def test_the_manuals_lines_let_a_role_work_without_create(dsn, superuser):
    name = superuser.info.dbname
    superuser.execute(f"ALTER DATABASE {name} OWNER TO postgres; CREATE SCHEMA shop")
    superuser.execute("CREATE TABLE shop.lines AS SELECT n AS basket, 'a' AS item FROM generate_series(1, 3) n")
    with xdmsql.connect(dsn) as db, pytest.raises(RunError, match="make xdmsql's schemas"):
        db.load(ROOT / "examples/sales.csv")
    superuser.execute(re.search(r"```pgsql\n(.*?)```", (ROOT / "docs/servers.md").read_text(), re.S)[1])
    with xdmsql.connect(dsn) as db:
        db.attach("shop.lines")
        assert sets(db, "lines").view == "xdm_main.sets"
        db.refresh(force=True, keep_versions=1)
        assert db.drop("lines", cascade=True) == ["lines@1", "sets@2"]


def test_a_long_command_logs_its_step_off_a_terminal(cli, monkeypatch):
    monkeypatch.setattr("xdmsql.cli.progress.LOG_SECONDS", 0.05)
    answer = cli("attach", "--query", "SELECT pg_sleep(0.3)::text AS nap", "--name", "slow", "--snapshot")
    assert re.search(r"^Still running after 0:00:0\d: copy rows$", answer.err, re.M)


def test_a_stalled_reader_lets_go_of_the_table_and_loses_no_row(db, pg, monkeypatch):
    monkeypatch.setattr(stalled_readers, "STALL_SECONDS", 0.05)
    pg.execute("CREATE TABLE lines AS SELECT n, repeat('x', 100) AS filler FROM generate_series(1, 9000) n")
    item = db.attach("lines")

    def alter():
        pg.execute("SET lock_timeout = '20s'; ALTER TABLE lines ALTER n SET STATISTICS 5")

    for pieces, whole in [(item.batches(), list(item.batches())), (item.csv(), list(item.csv()))]:
        first = next(pieces)
        alter()
        assert [first, *pieces] == whole
    with db.stream_sql("SELECT n FROM lines") as (_, batches):
        first = next(batches)
        alter()
        assert len(first) + sum(map(len, batches)) == 9000

    class Pager(list):
        def writelines(self, pieces):
            for piece in pieces:
                if "xxx" in piece and not any("xxx" in seen for seen in self):
                    alter()
                self.append(piece)

    db.export(with_data=True, to=(pager := Pager()))
    assert "".join(pager) == db.export(with_data=True)
    with pytest.raises(RunError, match="division by zero"), db.stream_sql("SELECT 1 / (8000 - n) FROM lines") as answer:
        next(answer[1])
        alter()
        list(answer[1])

"""The private server. Run by root, the tests cover a normal user as well."""

import os
import pwd
import shutil
import signal
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psycopg
import pytest
from psycopg import pq
from psycopg.conninfo import conninfo_to_dict

import xdmsql
from xdmsql.errors import NoDatabaseError, RunError
from xdmsql.postgres.binaries import find_binaries, server_account
from xdmsql.postgres.server import PrivateServer
from xdmsql.postgres.server_upgrade import upgrade

PURCHASES = Path(xdmsql.__file__).with_name("cli") / "purchases.csv"


@pytest.fixture(scope="module")
def closed_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("closed")
    folder.chmod(0o700)
    return folder


@pytest.fixture
def private(closed_folder, monkeypatch):
    monkeypatch.setenv("XDMSQL_HOME", str(closed_folder / "my home's data" / ("long" * 30)))
    server = PrivateServer()
    yield server
    server.stop()


def postmaster(server):
    return int((server.home / "data/postmaster.pid").read_text().split()[0])


def test_two_clients_race_to_create_it(private):
    def demo(_):
        return subprocess.run([sys.executable, "-m", "xdmsql", "demo"], capture_output=True, text=True)

    with ThreadPoolExecutor() as pool:
        answers = list(pool.map(demo, range(2)))
    assert [answer.returncode for answer in answers] == [0, 0], answers
    assert not private.running
    with xdmsql.connect() as db:
        assert len(db["purchases_rules"]) > 0


def test_it_is_private_and_durable(private, closed_folder):
    names = ("listen_addresses", "fsync", "server_encoding", "unix_socket_directories")
    with xdmsql.connect() as db:
        *settings, sockets = (db.sql(f"SHOW {name}")[0][name] for name in names)
        assert settings == ["", "on", "UTF8"]
        for path in (Path(sockets), closed_folder, private.home / "data", private.home / "server.log"):
            assert path.stat().st_mode & 0o077 == 0


def test_its_small_work_tables_are_ordinary_and_are_swept_when_a_crash_forgets_them(private):
    work = "SELECT relname, relpersistence FROM pg_class WHERE relnamespace = 'crash__work'::regnamespace"
    work += " AND relname LIKE 'run%' AND relkind = 'r'"
    with xdmsql.connect(catalog="crash") as db:
        db.load(PURCHASES)
        before = db.mine_rules("purchases", group="receipt", item="product", count=3).rows()
        kept = db.sql(work)
        assert kept and {row["relpersistence"] for row in kept} == {"p"}
        db.sql("TRUNCATE crash__work.kept_steps")  # as recovery does
        assert db.mine_rules("purchases", group="receipt", item="product", count=3, force=True).rows() == before
        assert not any(row in kept for row in db.sql(work))


def test_it_stops_when_the_last_user_leaves(private):
    with xdmsql.connect() as first:
        xdmsql.connect().close()
        with pytest.raises(RunError, match="Another xdmsql client"):
            private.stop()
        assert first.sql("SELECT 1 AS one") == [{"one": 1}]
    assert not private.running


def test_a_pinned_server_stays(private):
    private.pin()
    xdmsql.connect().close()
    assert private.running
    private.stop()
    assert not private.running


def test_a_server_that_is_shutting_down_is_started_again(private):
    private.pin()
    with ThreadPoolExecutor() as pool:
        with psycopg.connect(private.dsn):
            os.kill(postmaster(private), signal.SIGTERM)  # it waits for this session
            while psycopg.pq.PGconn.ping(private.dsn.encode()) == psycopg.pq.Ping.OK:
                pass
            connecting = pool.submit(xdmsql.connect)
        with connecting.result(60) as db:
            assert db.sql("SELECT 1 AS one") == [{"one": 1}]


def test_a_server_that_lost_its_socket_is_still_seen_and_restarted(private):
    private.pin()
    sockets = conninfo_to_dict(private.dsn)["host"]
    with xdmsql.connect():
        shutil.rmtree(sockets)
        with pytest.raises(NoDatabaseError, match="lost its socket"):
            xdmsql.connect()
    assert private.running
    xdmsql.connect().close()
    assert private.running and private.pinned
    shutil.rmtree(sockets)
    private.stop()
    assert not (private.home / "data/postmaster.pid").exists()


def test_the_variables_for_other_servers_do_not_reach_it(private, monkeypatch):
    variables = {
        "PGCHANNELBINDING": "require",
        "PGREQUIREAUTH": "scram-sha-256",
        "PGSERVICE": "unknown",
        "PGTARGETSESSIONATTRS": "standby",
        "PGOPTIONS": "-c role=absent",
    }
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    with xdmsql.connect() as db:
        assert db.sql("SELECT 1 AS one") == [{"one": 1}]
    assert variables.items() <= os.environ.items()
    assert not private.running


def test_data_takes_any_server_of_its_version_and_moves_to_a_newer_one(tmp_path, monkeypatch):
    account = server_account()
    monkeypatch.setenv("XDMSQL_HOME", str(tmp_path))
    monkeypatch.setenv("XDMSQL_POSTGRES_BIN", str(find_binaries(account, 16)))
    with xdmsql.connect() as db:
        db.mine_itemsets(PURCHASES, group="receipt", item="product", count=2, name="sets")
        db.sql("CREATE ROLE reader; CREATE TABLE own AS SELECT 7 AS n; GRANT SELECT ON own TO reader")
        before = db.export()
        with pytest.raises(NoDatabaseError, match="Close its other clients"):
            upgrade(PrivateServer())
    monkeypatch.setenv("XDMSQL_POSTGRES_BIN", "bundled")
    assert "from PostgreSQL 16 to 18" in upgrade(PrivateServer())
    assert (tmp_path / "data.16/PG_VERSION").read_text() == "16\n"
    (tmp_path / "data").rename(tmp_path / "data.upgraded")  # as if it had been killed at its last step
    monkeypatch.setenv("XDMSQL_POSTGRES_BIN", str(tmp_path))
    with xdmsql.connect() as db:
        assert db.sql("SHOW server_version")[0]["server_version"].startswith("18")
        assert db.export() == before
        assert db.sql("SET ROLE reader; TABLE public.own") == [{"n": 7}]
        assert db.refresh(force=True)[0].rows() == db["sets@1"].rows()
    (tmp_path / "data/PG_VERSION").write_text("99\n")
    with pytest.raises(NoDatabaseError, match="is whole, but it needs PostgreSQL 99"):
        xdmsql.connect()


# The modules are imported first, since only root may be able to read them.
AS_ANOTHER_USER = """
import os, sys, psycopg, platformdirs.unix
from xdmsql.postgres.server import PrivateServer

os.setgroups([]); os.setgid(int(sys.argv[2])); os.setuid(int(sys.argv[1]))
server = PrivateServer()
with server.in_use(), psycopg.connect(server.dsn) as connection:
    print(*connection.execute("SHOW data_directory").fetchone())
assert not server.running
"""


@pytest.mark.skipif(os.geteuid() != 0, reason="the other tests ran as a normal user already")
def test_as_a_normal_user():
    nobody = pwd.getpwnam("nobody")
    with tempfile.TemporaryDirectory(prefix="a user ") as home:
        os.chown(home, nobody.pw_uid, nobody.pw_gid)
        answer = subprocess.run(
            [sys.executable, "-c", AS_ANOTHER_USER, str(nobody.pw_uid), str(nobody.pw_gid)],
            env={"HOME": home, "XDMSQL_POSTGRES_BIN": str(find_binaries(nobody))},
            capture_output=True,
            text=True,
        )
        assert answer.returncode == 0, answer.stderr
        data = Path(answer.stdout.strip())
        assert (data.owner(), data.is_relative_to(home)) == ("nobody", True)


def test_it_stops_although_it_is_just_recovering_from_a_crash(private, monkeypatch):
    with private.in_use(), psycopg.connect(private.dsn, autocommit=True) as connection:
        monkeypatch.setattr("xdmsql.postgres.server._PATIENCE_SECONDS", 20)
        connection.execute("CREATE TABLE kept AS SELECT generate_series(1, 1000) AS n")
        os.kill(connection.info.backend_pid, signal.SIGKILL)
        while pq.PGconn.ping(private.dsn.encode()) == pq.Ping.OK:
            pass
    assert not private.running
    with private.in_use(), psycopg.connect(private.dsn, autocommit=True) as connection:
        assert connection.execute("DELETE FROM kept").rowcount == 1000
        connection.execute("DROP TABLE kept")

"""The catalogue, its privileges, and the views that it publishes."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from psycopg.conninfo import make_conninfo
from sqlalchemy import StaticPool, create_engine

import xdmsql
from xdmsql.engine.transition import Transition
from xdmsql.errors import NoDatabaseError, RunError
from xdmsql.schema import publishing
from xdmsql.schema.catalogue import REVISION
from xdmsql.schema.catalogue_tables import metadata
from xdmsql.schema.migrate import alembic_config
from xdmsql.steps import StepRecord

pytestmark = pytest.mark.sql_heavy

GRANTS = """
    SELECT name FROM (
        SELECT relname, relacl, relowner FROM pg_class WHERE relnamespace::regnamespace::text ~ '^xdm'
        UNION ALL SELECT nspname, nspacl, nspowner FROM pg_namespace WHERE nspname ~ '^xdm'
    ) ours (name, acl, owner), aclexplode(acl) WHERE grantee <> owner
"""
CONTENTS = """
    SELECT relname::text FROM pg_class WHERE relnamespace::regnamespace::text ~ '^xdm'
    UNION ALL SELECT item::text FROM xdm.item_versions item ORDER BY 1
"""
ON_A_HOST = """
    <XDM-TRANSITION Database="example.org/main">
      <XDM-STATEMENT><SELECT-DATA><SOURCE item="sales"/><DATA-UNIT select="ROW"/><OUTPUT Name="a"/></SELECT-DATA>
      </XDM-STATEMENT>
    </XDM-TRANSITION>
"""


@pytest.fixture
def load(db, write):
    return lambda text, name="sales": db.load(write("sales.csv", text), name=name)


@pytest.fixture
def colleague(superuser, dsn):
    """The name and DSN of another ordinary role."""
    name = f"{superuser.info.dbname}_colleague"
    superuser.execute(f"CREATE ROLE {name} LOGIN; GRANT CREATE ON DATABASE {superuser.info.dbname} TO {name}")
    return name, make_conninfo(dsn, user=name)


def test_the_migrations_make_the_declared_tables(load, pg):
    load("a\n1\n")
    pg.execute("SET search_path = xdm")
    with create_engine("postgresql+psycopg://", creator=lambda: pg, poolclass=StaticPool).connect() as connection:
        options = {"compare_server_default": True, "include_name": lambda name, *_: not (name or "").startswith("run_")}
        assert compare_metadata(MigrationContext.configure(connection, opts=options), metadata) == []
    assert ScriptDirectory.from_config(alembic_config()).get_current_head() == REVISION
    assert all(table.primary_key for table in metadata.tables.values())


def test_reading_creates_nothing(db, pg):
    assert db.items() == []
    assert pg.execute("SELECT nspname FROM pg_namespace WHERE nspname ~ 'xdm'").fetchall() == []


def test_the_plain_sql_fills_every_declared_column(load, db, pg):
    load("a\nx\n")
    db.apply(ON_A_HOST)
    db.mine_itemsets("sales", item="a", count=1)
    db.mine_clusters(load("a\n1\n2\n9\n").name, clusters=2)  # which completes its statement
    for table in metadata.tables.values():
        for column in table.columns:
            assert pg.execute(f"SELECT count({column.name}) FROM xdm.{table.name}").fetchone()[0], column


@pytest.mark.parametrize("migration", ["", "ALTER TABLE xdm.item_versions RENAME views TO shown_by"])
def test_a_newer_catalogue_is_refused_untouched(load, db, pg, dsn, migration):
    load("a\n1\n")
    pg.execute(f"UPDATE xdm.alembic_version SET version_num = '9999'; {migration}")
    before = pg.execute(CONTENTS).fetchall()
    # All but the first were connected before the upgrade, and the last is past its reading.
    for use in (
        lambda: xdmsql.connect(dsn),
        db.items,
        lambda: load("a\n2\n"),
        lambda: db.drop("sales"),
        lambda: publishing.Publisher(db._catalogue, dict).remove("main", lambda state: state.items),
    ):
        with pytest.raises(NoDatabaseError, match="newer xdmsql"):
            use()
    assert pg.execute(CONTENTS).fetchall() == before


def test_an_item_in_a_newer_layout_is_refused_untouched(load, db, pg):
    load("a\n1\n")
    pg.execute("""UPDATE xdm.item_versions SET layout = layout || '{"version": 9999}'""")
    before = pg.execute(CONTENTS).fetchall()
    for use in (lambda: db["sales"].rows(), lambda: load("a\n2\n"), lambda: db.drop("sales"), db.export):
        with pytest.raises(RunError, match="newer xdmsql"):
            use()
    assert pg.execute(CONTENTS).fetchall() == before


def test_a_search_of_very_many_steps_is_published(load, db, monkeypatch):
    load("a\nx\n")
    usual = Transition.commit

    def commit(transition):
        transition.state.staged[0].derivation.unsaved_steps += [
            StepRecord("step", "SELECT '\\\t\n'", 0.5, None)
        ] * 11000
        return usual(transition)

    monkeypatch.setattr(Transition, "commit", commit)
    steps = db.mine_itemsets("sales", item="a", count=1).steps
    assert steps[-11000:] == [StepRecord("step", "SELECT '\\\t\n'", 0.5, None)] * 11000


def test_a_schema_of_the_user_is_not_taken_over(pg, dsn):
    pg.execute("CREATE SCHEMA xdm; CREATE TABLE xdm.mine ()")
    with pytest.raises(NoDatabaseError, match="--catalog"):
        xdmsql.connect(dsn)


def test_another_role_keeps_its_own_catalogue(load, colleague, write):
    load("a\n1\n")
    with pytest.raises(NoDatabaseError, match=r"belongs to the role analyst.*--catalog"):
        xdmsql.connect(colleague[1])
    with xdmsql.connect(colleague[1], catalog="theirs") as db:
        assert db.load(write("own.csv", "a\n1\n")).view == "theirs_main.own"


def test_a_superuser_is_refused_the_catalogue_of_an_ordinary_role(db, dsn, write):
    db.load(write("a.csv", "a\n1\n"))
    as_superuser = make_conninfo(dsn, user="postgres")
    with pytest.raises(xdmsql.NoDatabaseError, match="superuser's session"):
        xdmsql.connect(as_superuser)
    with xdmsql.connect(as_superuser, catalog="own") as own:
        assert own.items() == []


def test_a_member_works_as_the_role_that_owns_the_catalogue(load, colleague, superuser, db, write):
    load("a\n1\n")
    superuser.execute(f"GRANT analyst TO {colleague[0]}")
    with xdmsql.connect(colleague[1]) as theirs:
        theirs.load(write("sales.csv", "a\n2\n"))
    assert db["sales"].rows() == [{"a": 2}]
    assert db.drop("sales") == ["sales@1", "sales@2"]


def test_default_privileges_are_revoked(load, db, pg, colleague):
    for kind in ("TABLES", "SEQUENCES", "SCHEMAS"):
        pg.execute(f"ALTER DEFAULT PRIVILEGES GRANT ALL ON {kind} TO PUBLIC, {colleague[0]}")
    load("a\n1\n")
    load("b\nx\n")
    pg.execute("DROP VIEW xdm_main.sales")
    load("b\ny\n")
    db.mine_itemsets("sales", item="b", count=1)
    assert pg.execute(GRANTS).fetchall() == []


def test_a_grant_on_a_view_outlives_a_change_of_columns(load, pg, colleague):
    load("a\n1\n")
    pg.execute(f"GRANT SELECT ON xdm_main.sales TO {colleague[0]}")
    load("b\nx\n")
    assert pg.execute(GRANTS).fetchall() == [("sales",)]


def test_grants_on_columns_stay_with_those_that_stay(load, pg, colleague):
    load("a,order,gone\n1,2,3\n")
    pg.execute(f'GRANT SELECT ("order", gone) ON xdm_main.sales TO {colleague[0]} WITH GRANT OPTION')
    load("new,order,a\nx,y,z\n")
    granted = "SELECT column_name, is_grantable FROM information_schema.column_privileges WHERE grantee = %s"
    assert pg.execute(granted, [colleague[0]]).fetchall() == [("order", "YES")]


def test_a_users_view_follows_new_versions_and_is_never_dropped(load, db, pg):
    load("a\n1\n")
    pg.execute("CREATE VIEW dashboard AS SELECT a FROM xdm_main.sales")
    load("a,b\n2,x\n")
    for change in (lambda: load("c\nx\n"), lambda: load("a,b\nx,x\n"), lambda: db.drop("sales")):
        with pytest.raises(RunError, match="dashboard"):
            change()
    assert pg.execute("TABLE dashboard").fetchall() == [(2,)]
    assert db["sales"].version == 2


def test_publishing_gives_up_on_an_open_transaction(load, db, pg, monkeypatch):
    monkeypatch.setattr(publishing, "LOCK_PATIENCE_SECONDS", 0.1)
    load("a\n1\n")
    with pg.transaction():
        pg.execute("TABLE xdm_main.sales")
        with pytest.raises(RunError, match="open transaction"):
            load("a\n2\n")
    assert load("a\n2\n").version == 2


def test_names_that_fold_alike_get_distinct_views(load, pg):
    names = ["Risk Classes", "risk-classes", "x" * 199 + "a", "x" * 199 + "b", '1"; --%s', "é" * 100]
    views = [load(f"a\n{number}\n", name).view for number, name in enumerate(names)]
    assert [pg.execute(f"TABLE {view}").fetchone()[0] for view in views] == list(range(len(names)))


def test_racing_clients_each_get_a_version(dsn, write):
    def load(number):
        with xdmsql.connect(dsn) as db:
            return db.load(write(f"{number}.csv", f"a\n{number}\n"), name="sales").version

    with ThreadPoolExecutor(4) as pool:
        assert sorted(pool.map(load, range(4))) == [1, 2, 3, 4]


def test_two_catalogues_can_be_made_at_once_in_one_process(dsn, write):
    def load(number):
        with xdmsql.connect(dsn, catalog=f"own{number}") as db:
            return db.load(write(f"{number}.csv", f"a\n{number}\n")).rows()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(load, range(4))) == [[{"a": number}] for number in range(4)]


def test_results_are_logged(load, db, pg):
    load("a\nx\n")
    db.mine_rules("sales", item="a", count=1)
    kinds = "SELECT DISTINCT relpersistence FROM pg_class WHERE relnamespace = 'xdm'::regnamespace"
    assert pg.execute(kinds).fetchall() == [("p",)]

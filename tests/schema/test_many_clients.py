"""What a run sees of the catalogue while others change it, and how little of it a run asks for."""

import psycopg
import pytest

import xdmsql
from xdmsql.engine.transition import Transition
from xdmsql.errors import RunError, XdmError
from xdmsql.language.values import ItemName
from xdmsql.schema import publishing, view_schema
from xdmsql.schema.published_versions import Published

SELECT_TWICE = """
    <XDM-TRANSITION>
      <XDM-STATEMENT><SELECT-DATA><SOURCE item="sales"/><DATA-UNIT select="ROW"/><OUTPUT Name="a"/></SELECT-DATA>
      </XDM-STATEMENT>
      <XDM-STATEMENT><SELECT-DATA><SOURCE item="a"/><DATA-UNIT select="ROW"/><OUTPUT Name="b"/></SELECT-DATA>
      </XDM-STATEMENT>
    </XDM-TRANSITION>
    """


@pytest.fixture
def other(dsn, write):
    """Another client, which has loaded `sales`."""
    with xdmsql.connect(dsn) as client:
        client.load(write("sales.csv", "x\n1\n"))
        yield client


@pytest.fixture
def before_publishing(monkeypatch):
    def arrange(interfere):
        def commit(transition):
            monkeypatch.undo()
            interfere()
            return transition.commit()

        monkeypatch.setattr(Transition, "commit", commit)

    return arrange


def test_a_state_does_not_see_what_was_published_after_it_was_opened(db, other, write):
    state = db._catalogue.state("main")
    other.load(write("sales.csv", "x\n2\n"))
    other.load(write("stock.csv", "x\n2\n"))
    assert state.find(ItemName("sales")).version == 1 and not state.find(ItemName("stock"))
    assert state.items == [state.find(ItemName("sales", 1))]


def test_an_input_that_a_namesake_has_replaced_is_missed(db, other, write, before_publishing):
    before_publishing(lambda: (other.drop("sales"), other.load(write("sales.csv", "x\n2\n"))))
    with pytest.raises(RunError, match="'sales' was dropped while 'a' was derived"):
        db.apply(SELECT_TWICE)
    assert [item.name for item in db.items()] == ["sales"]


def test_derivations_follow_an_output_whose_version_was_taken(db, other, write, before_publishing):
    before_publishing(lambda: other.load(write("a.csv", "x\n2\n")))
    assert [item.version for item in db.apply(SELECT_TWICE)] == [2, 1]
    assert db["b"].derivation.inputs == (ItemName("a", 2),)


def test_a_run_reads_only_the_versions_that_it_names_in_few_exchanges(other, dsn, monkeypatch):
    other.mine_itemsets("sales", item="x", count=1)
    usual, exchanges = psycopg.Connection.wait, []
    monkeypatch.setattr(Published, "every", lambda _: pytest.fail("It must not read them all."))
    monkeypatch.setattr(psycopg.Connection, "wait", lambda *a, **k: exchanges.append(1) or usual(*a, **k))
    with xdmsql.connect(dsn) as db:
        item = db.mine_itemsets("sales", item="x", count=1, force=True)
        assert len(exchanges) <= len(item.steps) + 16
        assert len(db["sales_itemsets"].rows()) == 1


def test_a_large_layout_is_read_when_it_is_needed(db, other, write):
    names = [f"{number * 2654435761 % 2**32:x}_{number}" for number in range(300)]
    other.load(write("wide.csv", ",".join(names) + "\n" + ",".join("1" * 300) + "\n"))
    assert len(db["wide"].columns()) == 300
    state = db._catalogue.state("main", ItemName("wide"))
    other.drop("wide")
    with pytest.raises(RunError, match="dropped in the meantime"):
        _ = state.find(ItemName("wide")).layout


def test_a_later_statement_does_not_fall_back_on_an_older_version(dsn, other, write):
    other.load(write("stock.csv", "x\n1\n"))
    other.load(write("stock.csv", "x\n2\n"))

    def rotate(name, _):
        if name != "matching_items" and other["stock"].version == 2:
            other.load(write("stock.csv", "x\n3\n"))
            other.drop("stock@2")

    by_path = SELECT_TWICE.replace('item="a"', """select="//XDM-DATA-ITEM[@Name='stock']/TABLE\"""")
    with xdmsql.connect(dsn, on_step=rotate) as db, pytest.raises(RunError, match="dropped"):
        db.apply(by_path)


def test_a_client_that_stops_halfway_through_publishing_frees_the_views(db, other, pg, write, monkeypatch):
    usual, seen = view_schema.ViewSchema.define, []

    def define(*arguments, **options):
        usual(*arguments, **options)
        pg.execute("SET lock_timeout = '30s'")
        seen.extend(pg.execute("TABLE xdm_main.sales"))

    monkeypatch.setattr(publishing, "MOST_IDLE_SECONDS", 0.5)
    monkeypatch.setattr(view_schema.ViewSchema, "define", define)
    with pytest.raises(XdmError, match="Publishing"):
        db.load(write("sales.csv", "x\n2\n"))
    assert seen == [(1,)] and db["sales"].version == 1

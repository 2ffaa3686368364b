"""Learning on schemas as people write them: with views, money, plural names and composite keys."""

import re

import pytest

from tests.operators.relational.test_learning_task import accuracy, barred
from xdmsql.errors import InputError
from xdmsql.schema.nouns import row_noun

GYM = """
CREATE SCHEMA gym; SET LOCAL search_path = gym;
CREATE TABLE regions (name text PRIMARY KEY);
CREATE TABLE members (id int PRIMARY KEY, region text REFERENCES regions, joined date, plan text, mood text,
                      UNIQUE (id, region));
CREATE TABLE classes (id int PRIMARY KEY, kind text);
CREATE TABLE bookings (member int REFERENCES members, class int REFERENCES classes, PRIMARY KEY (member, class));
CREATE TABLE reviews (member int REFERENCES members, class int REFERENCES classes,
                      FOREIGN KEY (member, class) REFERENCES bookings);
CREATE TABLE cards (member int, region text, FOREIGN KEY (member, region) REFERENCES members (id, region));
CREATE TABLE payments (id int PRIMARY KEY, member int REFERENCES members, amount money);
INSERT INTO regions VALUES ('north'), ('south');
INSERT INTO members
SELECT n, CASE WHEN hashint4(n) % 2 = 0 THEN 'north' ELSE 'south' END, date '2025-01-01' + n,
       CASE WHEN n % 2 = 0 THEN 'gold' ELSE 'basic' END, CASE WHEN hashint4(n + 99) % 2 = 0 THEN 'up' ELSE 'down' END
FROM generate_series(1, 40) n;
INSERT INTO classes VALUES (1, 'yoga'), (2, 'spin');
INSERT INTO bookings SELECT m.id, c.id FROM members m, classes c WHERE hashint4(m.id * 7 + c.id) % 3 = 0;
INSERT INTO reviews TABLE bookings;
INSERT INTO cards SELECT id, region FROM members;
INSERT INTO payments SELECT id, id, CASE plan WHEN 'gold' THEN 50 ELSE 10 END + id % 5 FROM members;
CREATE VIEW totals AS SELECT member, sum(amount) AS total FROM payments GROUP BY member;
CREATE VIEW spend AS SELECT member, total > 30::money AS big FROM totals;
CREATE VIEW roster AS SELECT id, mood, plan FROM members;
CREATE VIEW diary AS SELECT member, class FROM bookings;
"""


@pytest.fixture(scope="module")
def gym(module_db):
    module_db.sql(GYM)
    module_db.attach(schema="gym")
    module_db.attach(schema="gym", name="copy", snapshot=True)
    return module_db


def test_a_class_from_a_view_bars_what_the_view_reads(gym):
    arguments = {"key": "members", "class_predicate": "spend(M, X)", "ignore": ["plan"]}
    tree = gym.mine_tree("gym", **arguments)
    assert barred(tree) == {"spend", "totals", "payments"}
    assert accuracy(gym.evaluate(tree.name, "gym")) < 0.9
    assert "amount" in gym.mine_tree("gym", allow=["payments"], **arguments).rows()[0]["condition"]


def test_a_snapshot_remembers_what_its_views_read(gym):
    tree = gym.mine_tree("copy", key="members", class_predicate="spend(M, X)", ignore=["plan"])
    assert barred(tree) == {"spend", "totals", "payments"}
    query = "SELECT id AS unit, plan = 'gold' AS class FROM gym.members"
    gym.attach(query=query, name="copied labels", snapshot=True)
    assert barred(gym.mine_tree("copy", key="members", class_item="copied labels")) == {"members.plan", "roster"}


@pytest.mark.parametrize("choice", [{}, {"sample": 0.8}, {"where": "preceding-sibling::*"}])
def test_a_selection_remembers_what_its_view_reads(gym, choice):
    gym.attach(query="SELECT id AS unit, plan = 'gold' AS class FROM gym.members", name="all labels")
    gym.select("all labels", name="some labels", **choice)
    assert barred(gym.mine_tree("gym", key="members", class_item="some labels")) == {"members.plan", "roster"}


@pytest.mark.parametrize("form", ["live", "snapshot", "selection"])
def test_generated_columns_are_traced_both_ways(db, form):
    db.sql(
        """
        CREATE TABLE loan (id int PRIMARY KEY, debt int, age int, late boolean GENERATED ALWAYS AS (debt > 5) STORED,
                           fee int GENERATED ALWAYS AS (2 * debt) STORED, born int GENERATED ALWAYS AS (-age) STORED);
        INSERT INTO loan SELECT n, n % 10, n % 7 FROM generate_series(1, 30) n
        """
    )
    db.attach("loan", snapshot=form == "snapshot")
    if form == "selection":
        db.select("loan", where="@id > 1", name="loan")
    if form != "live":
        db.sql("DROP TABLE public.loan")
    for label in ("late", "debt"):
        assert barred(db.mine_tree("loan", key="loan", class_=label)) == {"loan.late", "loan.debt", "loan.fee"}
    assert barred(db.mine_tree("loan", key="loan", class_="late", allow=["loan.fee"])) == {"loan.late", "loan.debt"}
    assert barred(db.mine_tree("loan", key="loan", class_="late", allow=["loan"])) == {"loan.late"}


def test_a_class_from_an_attached_query_bars_what_the_query_reads(gym):
    query = "SELECT id AS unit, big AND plan = 'gold' AS class FROM gym.members JOIN gym.spend ON member = id"
    gym.attach(query=query, name="labels")
    tree = gym.mine_tree("gym", key="members", class_item="labels")
    assert barred(tree) == {"members.plan", "roster", "spend", "totals", "payments"}


def test_a_view_of_the_class_is_barred_unless_allowed(gym):
    arguments = {"key": "members", "class_": "mood", "mode": ["roster(id: +members, mood: #)", "cards(+members, #)"]}
    tree = gym.mine_tree("gym", **arguments)
    assert barred(tree) == {"members.mood", "roster"}
    assert barred(gym.mine_tree("gym", allow=["roster"], **arguments)) == {"members.mood"}


def test_a_view_as_the_key_keeps_its_other_columns(gym):
    modes = ["roster(id: +roster, plan: #)", "members(id: +roster, mood: #)"]
    tree = gym.mine_tree("gym", key="roster", class_="mood", mode=modes)
    assert "members" in barred(tree) and "roster.plan" not in barred(tree)
    assert "roster.mood" in barred(gym.mine_tree("gym", key="roster", class_="mood", mode=modes, allow=["roster"]))


@pytest.mark.parametrize("method", ["foil", "icl", "progol", "atre"])
def test_a_target_is_not_read_off_its_views_or_the_rows_that_refer_to_it(gym, method):
    rules = gym.mine_classifier("gym", target="bookings", method=method, nodes=100, min_cover=10)
    assert barred(rules) == {"bookings", "diary", "reviews.member", "reviews.class"}
    assert not any(re.search("diary|review", row["condition"]) for row in rules.rows())


def test_a_mode_for_the_target_is_no_leak(gym):
    modes = ["bookings(+members, +classes)", "classes(+classes, #)"]
    rules = gym.mine_classifier("gym", target="bookings", mode=modes, nodes=20)
    assert not any("Left out" in note for note in rules.notes)


def test_a_copy_of_a_class_that_is_itself_a_foreign_key_is_barred(gym):
    assert barred(gym.mine_tree("gym", key="members", class_="region")) == {"members.region", "cards.region"}


def test_the_sql_of_a_test_on_money_runs_and_one_row_is_singular(gym):
    tree = gym.mine_tree("gym", key="members", class_="plan")
    assert tree.rows()[0]["condition"].startswith("a member with a payment whose amount is")
    gym.sql(f"CREATE TABLE gym.scored AS {gym.export(tree.name, format='sql')}")
    scored = gym.attach(query="SELECT id FROM gym.scored JOIN gym.members USING (id) WHERE class = plan", name="right")
    assert len(scored.rows()) == 40


def test_a_bare_column_to_ignore_is_the_key_relations(gym):
    found = gym.mine_atomsets("gym", key="members", support=0.4, max_conditions=1, ignore=["mood"])
    patterns = " ".join(row["pattern"] for row in found)
    assert "plan: gold" in patterns and not re.search(r"members\([^)]*mood", patterns)


def test_a_date_as_the_class_gets_a_warning(gym):
    gym.attach("gym.members", name="members")
    for tree in (
        gym.mine_tree("gym", key="members", class_="joined", max_depth=1),
        gym.mine_tree("members", class_="joined"),
    ):
        assert any("joined holds dates, so each of its 40 values" in note for note in tree.notes)


def test_a_total_in_a_rule_is_refused_by_its_name(gym):
    rule = "big(M) :- sum(A, payments(member: M, amount: A)) > 30."
    with pytest.raises(InputError, match=r"sum is no arithmetic.*attach a view"):
        gym.mine_tree("gym", key="members", class_predicate="big(M)", background=rule)


def test_names_of_tables_become_singular():
    plurals = "order_lines categories addresses boxes statuses courses movies people ORDERS Batches"
    singulars = "order line, category, address, box, status, course, movie, person, ORDER, Batch"
    assert ", ".join(map(row_noun, plurals.split())) == singulars
    assert all(row_noun(name) == name for name in ("status", "address", "news", "series", "analysis", "pos", "staff"))


def test_icl_writes_no_rules_on_noise(db):
    db.sql(
        """
        CREATE SCHEMA noise;
        CREATE TABLE noise.draw (id int PRIMARY KEY, a int, b int, c int, won boolean);
        INSERT INTO noise.draw SELECT n, hashint4(n + 1000) & 15, hashint4(n + 2000) & 15, hashint4(n + 3000) & 15,
                                      hashint4(n) & 3 = 0 FROM generate_series(1, 400) n;
        """
    )
    db.attach("noise.draw", name="draw")
    arguments = {"key": "draw", "class_": "won", "method": "icl"}
    assert [row["condition"] for row in db.mine_classifier("draw", **arguments).rows()] == ["otherwise"]

"""Where the class comes from, what is kept from the learner, and other items of a model's shape."""

import re

import pytest

import xdmsql
from tests.operators.relational.naive import attach_folder

JAZZ = """
jazz(T) :- track(track_id: T, genre_id: G), genre(genre_id: G, name: 'Jazz').
buys_jazz(C) :- invoice(customer_id: C, invoice_id: I), invoice_line(invoice_id: I, track_id: T), jazz(T).
fan(C) :- buys_jazz(C).
"""
FIRM = """
CREATE SCHEMA firm; SET LOCAL search_path = firm;
CREATE TABLE team (id int PRIMARY KEY);
CREATE TABLE staff (id int PRIMARY KEY, team_id int REFERENCES team, twin int REFERENCES staff, grade text, part int,
                    floor text, UNIQUE (id, grade));
CREATE TABLE badge (staff_id int, grade text, FOREIGN KEY (staff_id, grade) REFERENCES staff (id, grade));
CREATE TABLE task (id int PRIMARY KEY, staff_id int REFERENCES staff, size int);
INSERT INTO team SELECT generate_series(0, 39);
INSERT INTO staff SELECT n, n, n, CASE WHEN hashint4(n) % 2 = 0 THEN 'high' ELSE 'low' END, n % 2, 'f' || n / 20
FROM generate_series(0, 39) n;
INSERT INTO badge SELECT id, grade FROM staff;
INSERT INTO task SELECT n, n % 40, n % 40 / 20 FROM generate_series(0, 79) n;
"""


@pytest.fixture(scope="module")
def firm(module_db):
    module_db.sql(FIRM)
    module_db.attach(schema="firm")
    return module_db


def accuracy(score):
    return next(row["value"] for row in score.rows() if row["metric"] == "accuracy")


def barred(item):
    return set(re.search(r"would leak: (.*)\.$", "\n".join(item.notes), re.M)[1].split(", "))


def test_having_bought_jazz_is_not_read_off_the_invoices(db, shared):
    attach_folder(db, shared / "data/relational/chinook")
    arguments = {"key": "customer", "class_predicate": "buys_jazz(C)", "background": JAZZ}
    tree = db.mine_tree("chinook", **arguments)
    assert barred(tree) == {"buys_jazz", "fan", "jazz", "genre", "invoice", "invoice_line", "track"}
    assert not re.search("<MODE>(invoice|track|genre|fan|jazz|buys)", tree.derivation.statement)
    score = db.evaluate(tree.name, "chinook", folds=3)
    assert accuracy(score) < 0.75
    assert sum(row["count"] for row in score.rows(table="confusion") if row["actual"] == "true") == 32
    leaking = db.mine_tree("chinook", allow=["invoice", "invoice_line", "track", "genre"], max_depth=1, **arguments)
    assert "name is Jazz" in leaking.rows()[0]["condition"] and accuracy(db.evaluate(leaking.name, "chinook")) == 1


def test_no_route_leads_back_to_the_class(firm):
    routes = [
        "staff(id: +staff, grade: #)",
        "staff(id: +staff, twin: -other)",
        "staff(id: +other, grade: #)",
        "staff(id: +staff, team_id: -team)",
        "staff(team_id: +team, grade: #)",
        "badge(+staff, #)",
        "staff(id: +other, floor: #)",
        "copy(+staff, #)",
        "copy_of_copy(+staff)",
    ]
    background = "copy(S, G) :- staff(id: S, grade: G). copy_of_copy(S) :- staff(id: S), not copy(S, low)."
    for modes in (routes, ()):
        tree = firm.mine_tree("firm", key="staff", class_="grade", mode=modes, background=background, prune=False)
        assert barred(tree) == {"staff.grade", "badge.grade", "copy", "copy_of_copy"}
        assert not any(re.search("grade|copy", leaf["condition"]) for leaf in tree.rows())
        assert accuracy(firm.evaluate(tree.name, "firm", folds=2)) < 0.8


def test_a_column_of_folds_is_hidden_in_cross_validation(firm):
    background = "upstairs(S) :- task(staff_id: S, size: 1)."
    arguments = {"key": "staff", "class_predicate": "upstairs(S)", "background": background}
    tree = firm.mine_tree("firm", mode=["staff(id: +staff, floor: #)", "staff(id: +staff, part: #)"], **arguments)
    assert accuracy(firm.evaluate(tree.name, "firm", folds="part")) == 1
    assert accuracy(firm.evaluate(tree.name, "firm", folds="floor")) == 0


def test_a_class_from_a_predicate_s_value_or_from_another_result(firm):
    statement = """
        <MINE-RELATIONAL-CLASSIFICATION><SOURCE item="firm"/><KEY relation="staff"/>
        <CLASS-PARAM predicate="task(_, S, Size)"/><OUTPUT Name="sizes"/></MINE-RELATIONAL-CLASSIFICATION>"""
    (tree,) = firm.apply(statement)
    assert barred(tree) == {"task"} and {(leaf["class"], leaf["count"]) for leaf in tree.rows()} == {
        ("0", 20),
        ("1", 20),
    }
    firm.classify("sizes", "firm", name="sized")
    again = firm.mine_tree("firm", key="staff", class_item="sized")
    assert accuracy(firm.evaluate(again.name, "firm", folds=2)) == 1


def test_pairs_as_individuals(firm):
    background = """
        pair(A, B) :- staff(id: A), staff(id: B), A < 24, B > 15.
        above(A, B) :- task(_, A, 1), task(_, B, 1).
        """
    modes = "staff(id: +staff, floor: #)"
    tree = firm.mine_tree(
        "firm", key="pair.arg1,arg2", class_predicate="above(A, B)", background=background, mode=modes
    )
    found = {row["unit"] for row in firm.classify(tree.name, "firm").rows() if row["class"] == "true"}
    assert found == {f"{a},{b}" for a in range(20, 24) for b in range(20, 40)}


def orders(kinds):
    lines = ("".join(f'<line product="{name}"/>' for name in ("tea", "jam" if kind else "ham")) for kind in kinds)
    labels = ("" if kind is None else f"<about><taste>{'sweet' if kind else 'salt'}</taste></about>" for kind in kinds)
    return "<orders>" + "".join(f"<order>{a}{b}</order>" for a, b in zip(labels, lines, strict=True)) + "</orders>"


def test_a_model_of_xml_classifies_a_document_without_classes(module_db, write):
    module_db.load(write("old.xml", orders([0, 1] * 4)))
    module_db.load(write("new.xml", re.sub("<about>.*?</about>", "", orders([1, 0, 1]))))
    tree = module_db.mine_tree("old", key="order", class_="about/taste")
    assert [row["class"] for row in module_db.classify(tree.name, "new").rows()] == ["sweet", "salt", "sweet"]
    assert len(module_db.sql(module_db.export(tree.name, format="sql"))) == 8


def test_a_single_table_goes_by_another_name_and_order(module_db, write):
    rows = (
        f"{n},{'late' if n % 2 else 'early'},{item}" for n in range(8) for item in ("tea", "jam" if n % 2 else "ham")
    )
    module_db.load(write("monday.csv", "\n".join(["receipt,time,item", *rows])))
    module_db.load(write("tuesday.csv", "item,receipt\njam,1\ntea,1\nham,2\n"))
    module_db.load(write("wednesday.csv", "receipt,item\n1,5\n"))
    module_db.load(write("thursday.csv", "receipt,thing\n1,tea\n"))
    tree = module_db.mine_tree("monday", key="monday", class_="time")
    assert [row["class"] for row in module_db.classify(tree.name, "tuesday").rows()] == ["late", "early"]
    for item, message in (("wednesday", r"needs monday\.item as text"), ("thursday", r"needs monday\.item, which")):
        with pytest.raises(xdmsql.InputError, match=message):
            module_db.classify(tree.name, item)


def test_prolog_examples_keep_their_facts_apart(module_db, write):
    clauses = (
        f"{'east' if n % 2 else 'west'}(t{n}) :- car(c1), car(c2), short(c1), roof(c{2 - n % 2})." for n in range(8)
    )
    module_db.load(write("examples.pl", "\n".join(clauses)))
    background = "cosy(C) :- short(C), roof(C)."
    modes = ["car(-car)", "cosy(+car)"]
    tree = module_db.mine_tree("examples", key="example", class_="class", mode=modes, background=background)
    found = {row["unit"]: row["class"] for row in module_db.classify(tree.name, "examples").rows()}
    assert found == {f"t{n}": "east" if n % 2 else "west" for n in range(8)}
    automatic = module_db.mine_tree("examples", key="example", class_="class", mode=["east(_)", "car(-car)"])
    assert len(automatic.rows()) == 1 and {"east", "west"} <= barred(automatic)


RULES = """
<CLASSIFICATION-RULES Kind="RELATIONAL-RULES">
  <SCHEMA>
    <KEY Relation="staff"><COLUMN Name="id" Variable="S"/></KEY>
    <RELATION Name="staff"><COLUMN Name="id" Type="integer"/></RELATION>
    <RELATION Name="task"><COLUMN Name="staff_id" Type="integer"/><COLUMN Name="size" Type="integer"/></RELATION>
  </SCHEMA>
  <RULE><CONDITION>{}</CONDITION><CLASS Value="busy"/></RULE>
  <RULE><CONDITION>true</CONDITION><CLASS Value="idle"/></RULE>
</CLASSIFICATION-RULES>
"""


def test_a_model_written_by_hand(firm, write):
    for condition in ("task(S, 1)", "sum(Z, (task(S, Z))) > 1", "not task(S, 0)"):
        firm.load(write("by_hand.xml", RULES.format(condition)))
        rows = firm.classify("by_hand", "firm", unit="staff").rows()
        assert [row["class"] for row in rows] == ["idle"] * 20 + ["busy"] * 20
    for condition, message in (("tasks(S, 1)", "Did you mean task"), ("sum(Y, (task(S, Z))) > 1", "must give a value")):
        with pytest.raises(xdmsql.InputError, match=message):
            firm.load(write("by_hand.xml", RULES.format(condition)))
            firm.classify("by_hand", "firm", unit="staff")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"class_": "size"}, "is outside the key relation staff: it is a column of task"),
        ({"class_": "task.size"}, "outside the key relation staff"),
        ({"class_": "grad"}, "Did you mean grade"),
        ({"class_": "id"}, "is the key of staff"),
        ({}, "Say what to predict"),
        ({"class_predicate": "task(_, S, 7)"}, "no positive examples"),
        ({"class_predicate": "task(_, S, _)"}, "no negative examples"),
        ({"class_predicate": "task(T, S, Z)"}, "needs 1 variable"),
        ({"class_predicate": "task(staff_id: S, id: T)"}, "has several classes"),
        ({"class_": "grade", "mode": "staff(id: +staff, grade: #)"}, "The bias yields no test, without"),
        ({"class_": "grade", "allow": "staff.grade"}, "cannot be allowed"),
        ({"class_": "grade", "regression": True}, "A regression needs numbers"),
        ({"class_": "grade", "mode": "task(>= #, +staff, < #)"}, "one threshold a mode"),
        ({"class_": "grade", "class_weight": "hihg=2"}, "Did you mean high"),
    ],
)
def test_bad_input(firm, arguments, message):
    with pytest.raises(xdmsql.InputError, match=message):
        firm.mine_tree("firm", key="staff", **arguments)


def test_a_search_says_when_it_reaches_a_limit(firm, monkeypatch):
    monkeypatch.setattr("xdmsql.operators.relational.tilde.lookahead.MAX_CHAINS", 3)
    assert "reached its limit" in " ".join(firm.mine_tree("firm", key="staff", class_="floor").notes)


def test_individuals_whose_keys_join_to_one_name_are_learned_from_but_not_classified(db):
    db.sql("CREATE TABLE public.pair (a text, b text, x int, y bool, PRIMARY KEY (a, b))")
    db.sql("INSERT INTO public.pair SELECT i, i, i, i > 10 FROM generate_series(1, 20) i")
    db.sql("INSERT INTO public.pair VALUES ('a,b', 'c', 1, false), ('a', 'b,c', 20, true)")
    db.attach("public.pair")
    tree = db.mine_tree("pair", key="pair", class_="y")
    with pytest.raises(xdmsql.InputError, match="would go by the name a,b,c"):
        db.classify(tree.name, "pair")

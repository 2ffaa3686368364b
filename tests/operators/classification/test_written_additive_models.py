"""Scorecards and boosted trees that were written by hand."""

import re
from math import exp

import pytest

from xdmsql.errors import InputError
from xdmsql.operators.boosting import boosted_model

pytestmark = pytest.mark.sql_heavy

TWO = '<CLASS-PARAM Name="y"><LABEL Value="no"/><LABEL Value="yes"/></CLASS-PARAM>'
THREE = '<CLASS-PARAM Name="y"><LABEL Value="a"/><LABEL Value="b"/><LABEL Value="c"/></CLASS-PARAM>'
CARD = f"""<SCORECARD>{TWO}<BASE Points="-1"/>
  <PARAM Name="x" Type="Real"><RANGE UpTo="0.3" Points="-0.5"/><RANGE Points="2"/><MISSING Points="0.25"/></PARAM>
  <PARAM Name="kind" Type="String">
    <CATEGORIES Points="1"><VALUE String="a"/><VALUE String="b"/></CATEGORIES><OTHER Points="-0.125"/>
  </PARAM>
</SCORECARD>"""
TREES = f"""<BOOSTED-TREES>{TWO}<BASE Points="-1"/><PARAM Name="x" Type="Real"/><PARAM Name="kind" Type="String"/>
  <TREE><SPLIT Param="x" Missing="YES"><LEAF Points="0.25"/>
    <SPLIT Param="x" UpTo="0.3"><LEAF Points="-0.5"/><LEAF Points="2"/></SPLIT></SPLIT></TREE>
  <TREE><SPLIT Param="kind"><VALUE String="a"/><VALUE String="b"/><LEAF Points="1"/>
    <SPLIT Param="kind" Missing="YES"><LEAF Points="0"/><LEAF Points="-0.125"/></SPLIT></SPLIT></TREE>
</BOOSTED-TREES>"""
ROWS = [
    ("0.3", "a", -0.5),
    ("0.30000000000000000001", " b ", 2),
    ("0.29999999999999999999", "new", -1.625),
    ("0.40000000000000000001", None, 1),
    (None, "a", 0.25),
]


def stored(db, xml):
    db.apply(f'<XDM><XDM-DATA-ITEM Name="written" Derived="NO">{xml}</XDM-DATA-ITEM></XDM>')
    return db["written"]


@pytest.fixture(scope="module")
def units(table):
    return table([{"x": x, "kind": kind} for x, kind, _ in ROWS])


@pytest.mark.parametrize(("xml", "cost"), [(CARD, 0), (TREES, 0), (TREES, 10**9)], ids=["card", "case", "masks"])
def test_decimals_are_compared_exactly(module_db, units, xml, cost, monkeypatch):
    monkeypatch.setattr(boosted_model, "_TEST_COST", cost)
    result = module_db.classify(stored(module_db, xml), units, unit="ROW")
    assert [row["p_yes"] for row in result.rows()] == pytest.approx([1 / (1 + exp(-score)) for *_, score in ROWS])
    assert sum(step["points"] or 0 for step in result.why(2)) == pytest.approx(2)


def test_the_view_and_the_text_are_the_table_of_points(module_db):
    card = stored(module_db, CARD)
    assert [(row["condition"], row["points"]) for row in card.rows()] == [
        ("true", -1),
        ("x <= 0.3", -0.5),
        ("x > 0.3", 2),
        ("x is missing", 0.25),
        ("kind in {a, b}", 1),
        ("kind not in {a, b}", -0.125),
        ("kind is missing", 0),
    ]
    lines = [line.split() for line in module_db.export(card, format="text").splitlines()]
    assert ["up", "to", "0.3", "-0.5000"] in lines
    assert ["any", "other", "-0.1250"] in lines


@pytest.mark.parametrize(
    ("classes", "base", "winner"), [(TWO, "-1e300", "no"), (THREE, "-1e300 1e300 0", "b")], ids=["two", "three"]
)
def test_probabilities_neither_overflow_nor_underflow(module_db, units, classes, base, winner):
    model = stored(module_db, f'<SCORECARD>{classes}<BASE Points="{base}"/></SCORECARD>')
    row = module_db.classify(model, units, unit="ROW").rows()[0]
    assert (row["class"], row["confidence"]) == (winner, 1)
    assert all(share**2 > 0 for share in (row[f"p_{name}"] for name in re.findall('Value="(.*?)"', classes)))


def test_weights_multiply_the_odds(module_db, units):
    model = stored(module_db, CARD.replace('Value="yes"', 'Value="yes" Weight="3"'))
    rows = module_db.classify(model, units, unit="ROW").rows()
    assert [row["p_yes"] / row["p_no"] for row in rows] == pytest.approx([3 * exp(score) for *_, score in ROWS])


def test_a_data_frame_is_scored(module_db):
    frame = pytest.importorskip("pandas").DataFrame({"x": [0.3, None, 7], "kind": ["a", "a", None]})
    rows = module_db.classify(stored(module_db, CARD), frame).rows()
    assert [row["p_yes"] for row in rows] == pytest.approx([1 / (1 + exp(-score)) for score in (-0.5, 0.25, 1)])


@pytest.mark.parametrize(
    ("xml", "message"),
    [
        (CARD.replace('<RANGE Points="2"/>', ""), "PARAM x: .* the last must have none"),
        (CARD.replace('String="b"', 'String="a"'), "a is listed twice"),
        (CARD.replace('Points="2"', 'Points="2 3"'), "needs one number"),
        (CARD.replace('Points="2"', 'Points="NaN"'), "is not a number"),
        (CARD.replace(' Type="Real"', ""), "needs a Type"),
        (TREES.replace('Param="kind"', 'Param="kinds"'), "no PARAM declares. Did you mean kind"),
        (TREES.replace('<LEAF Points="2"/>', ""), "must hold two branches"),
        (TREES.replace(TWO, THREE).replace('"-1"', '"0 0 0"'), "needs a Class"),
    ],
    ids=range(8),
)
def test_a_faulty_model_is_refused(module_db, units, xml, message):
    with pytest.raises(InputError, match=message):
        module_db.classify(stored(module_db, xml), units, unit="ROW")

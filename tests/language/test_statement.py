"""Statements against their grammars. None of this needs a server."""

from datetime import date
from fractions import Fraction

import pytest

import xdmsql
from xdmsql.language.values import parse_date

STATEMENT = """<MINE-ITEMSETS>
<SOURCE item="sales"/>
<GROUPING select="ROW[@shop = 'Café']"/>
<ITEMSET-SCHEMA><RULE-ELEMENT name="product" select="@product"/></ITEMSET-SCHEMA>
<MEASURES><SUPPORT threshold="0.07"/></MEASURES>
<OUTPUT Type="ITEMSETS" Name="sets"/>
</MINE-ITEMSETS>"""


@pytest.mark.parametrize("written", ["0.07", "7%", " 7 % ", ".07", "0,07", "7e-2"])
def test_thresholds_are_exact(written):
    (statement,) = xdmsql.check(STATEMENT.replace("0.07", written))
    assert statement.root.one("MEASURES").one("SUPPORT")["threshold"] == Fraction(7, 100)


@pytest.mark.parametrize(
    "saved",
    [
        STATEMENT.replace("\n", "\r\n").encode("utf-8-sig"),
        STATEMENT.encode("utf-16"),
        f'<?xml version="1.0" encoding="windows-1252"?>{STATEMENT}'.encode("cp1252"),
        STATEMENT.replace("<MEASURES>", "<!-- note --><MEASURES>").replace("Name=", "name=").encode(),
        f'<XDM-TRANSITION xmlns="urn:x"><XDM-STATEMENT>{STATEMENT}</XDM-STATEMENT></XDM-TRANSITION>'.encode(),
    ],
)
def test_a_statement_is_the_same_however_it_is_saved(write, saved):
    assert xdmsql.check(write("saved.xml", saved))[0].xml == xdmsql.check(STATEMENT)[0].xml


@pytest.mark.parametrize(
    ("old", "new", "line", "message"),
    [
        ("<GROUPING", "<GROUPNG", 3, "Did you mean GROUPING?"),
        ("threshold", "treshold", 5, "Did you mean threshold?"),
        ('0.07"', '0.07" count="2"', 5, "exactly one of"),
        ("0.07", "50", 5, "0.5 or 50%"),
        ("0.07", "many", 5, "not a number"),
        ("0.07", "$least", 5, "--set least=VALUE"),
        ('"ITEMSETS"', '"ITEMSET"', 6, "Did you mean ITEMSETS?"),
        ('"sets"', '"sets@2"', 6, "stand for a version"),
        ('Name="sets"', 'Name="a" name="b"', 6, "twice"),
        ('<SOURCE item="sales"/>', "", 1, "needs SOURCE"),
        ("<MEASURES>", '<SOURCE item="b"/><MEASURES>', 5, "only one SOURCE"),
        ("<MEASURES>", "<MEASURES>0.5", 5, "holds the text"),
        ("'Café']", "", 3, "not XPath"),
        ("MINE-ITEMSETS", "MINE-ITEMSET", 1, "Did you mean MINE-ITEMSETS?"),
    ],
)
def test_a_slip_is_named_with_its_line(old, new, line, message):
    with pytest.raises(xdmsql.InputError) as caught:
        xdmsql.check(STATEMENT.replace(old, new))
    assert (caught.value.place.line, message in caught.value.message) == (line, True), caught.value


@pytest.mark.parametrize("written", ["5/4/2002", "05.04.2002", "2002-04-05", " 2002/04/05 "])
def test_dates_start_with_the_day_or_the_year(written):
    assert parse_date(written) == date(2002, 4, 5)

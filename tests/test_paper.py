"""The XDM paper's example, from its purchases to its export."""

from fractions import Fraction

import pytest
from lxml import etree

PAPER_RULES = [
    (["A"], ["B"], Fraction(4, 6), 0.8),
    (["B"], ["A"], Fraction(4, 6), 0.8),
    (["B"], ["C"], Fraction(4, 6), 0.8),
    (["C"], ["B"], Fraction(4, 6), 1),
    (["A", "C"], ["B"], Fraction(3, 6), 1),
]


@pytest.fixture
def applied(cli, shared):
    answer = cli("apply", shared / "examples/purchases.xml", shared / "examples/purchases-rules.xml")
    assert answer.status == 0, answer.err
    return answer


def test_the_five_rules_are_in_the_sql_view(applied, pg):
    rows = pg.execute("SELECT body, head, support, confidence FROM xdm_associationrulesdata.rules ORDER BY id")
    assert rows.fetchall() == [
        (body, head, float(support), confidence) for body, head, support, confidence in PAPER_RULES
    ]
    assert "xdm_associationrulesdata.rules" in applied.out
    assert "Counted 6 groups; the support comes to a count of 3." in applied.err


def test_the_export_has_the_shape_of_the_paper(applied, cli):
    view = etree.fromstring(cli("export", "rules", "--with-data").out.encode())
    purchases, rules = view
    assert view.get("Database") == "host.xdm/AssociationRulesData"
    assert (purchases.get("Derived"), purchases.get("Date"), len(purchases[0])) == ("NO", "23/3/2002", 16)
    assert (rules.get("Derived"), [child.tag for child in rules]) == ("YES", ["XDM-DERIVATION", "ASSOCIATION-RULE-SET"])
    statement, source = rules[0]
    assert statement.find("GROUPING").attrib == {"select": "PRODUCT", "common-value": "@TID"}
    assert (source.tag, source.attrib) == ("XDM-INPUT", {"Name": "Purchases", "Version": "1"})
    found = [
        (
            rule.xpath("BODY/ELEMENT[@Name='ITEM']/text()"),
            rule.xpath("HEAD/ELEMENT[@Name='ITEM']/text()"),
            rule.xpath("number(SUPPORT/@value)"),
            rule.xpath("number(CONFIDENCE/@value)"),
        )
        for rule in rules[1]
    ]
    assert found == [(body, head, pytest.approx(float(support)), sure) for body, head, support, sure in PAPER_RULES]

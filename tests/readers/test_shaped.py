"""Results that are written by hand, read back to their rows."""

import pytest

from xdmsql.errors import InputError

BODY = '<ELEMENT Name="a"> 1 </ELEMENT>'


def rule(body=BODY, after=""):
    return f'<RULE><BODY>{body}</BODY><HEAD><ELEMENT name="b">\\"x</ELEMENT></HEAD></RULE>{after}'


def imported(db, rules):
    content = f"<ASSOCIATION-RULE-SET>{rules}</ASSOCIATION-RULE-SET>"
    return db.apply(f'<XDM><XDM-DATA-ITEM Name="own" Kind="RULE-SET">{content}</XDM-DATA-ITEM></XDM>')[0]


def test_remarks_are_passed_over_and_rows_are_numbered_across_chunks(module_db):
    rows = imported(module_db, rule(f"<!--c-->{BODY}\n", "<!--d-->\n") * 2000).rows()
    assert [(row["id"], row["body"], row["head"]) for row in rows] == [(n, ["a=1"], ['b=\\"x']) for n in range(1, 2001)]


@pytest.mark.parametrize(
    ("second", "message"),
    [
        (rule(BODY + "milk"), "BODY holds the text 'milk'"),
        (rule("milk" + BODY), "BODY holds the text 'milk'"),
        (rule(after="<!--c-->milk"), "RULE-SET holds the text 'milk'"),
        (rule("<ELEMNT/>"), "Did you mean ELEMENT"),
        (rule("<ELEMENT>1</ELEMENT>"), "needs a Name"),
        (rule('<ELEMENT Name="a" value="1"/>'), "no attribute value"),
    ],
)
def test_what_would_be_lost_is_refused(module_db, second, message):
    with pytest.raises(InputError, match=message):
        imported(module_db, rule() + second + rule())

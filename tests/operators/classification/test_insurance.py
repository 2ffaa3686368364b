"""The XDM paper's example, and models that are written by hand."""

import pytest

import xdmsql

PRINTED = """
<CLASSIFICATION-TREE>
  <CLASS-PARAM Name="RISK"/>
  <CONDITION><EQ> <PARAM Name="CAR-TYPE"/> <VALUE String="Sports"/> </EQ></CONDITION>
  <TRUE-BRANCH><CLASS Value="High"/></TRUE-BRANCH>
  <FALSE-BRANCH>
    <CONDITION><LEQ> <PARAM Name="AGE"/> <VALUE Integer="23"/> </LEQ></CONDITION>
    <TRUE-BRANCH><CLASS Value="High"/></TRUE-BRANCH>
    <FALSE-BRANCH><CLASS Value="Low"/></FALSE-BRANCH>
  </FALSE-BRANCH>
</CLASSIFICATION-TREE>
"""
RULES = """
<CLASSIFICATION-RULES>
  <RULE>
    <CONDITION><AND>
      <GT><PARAM Name="AGE"/><VALUE Integer="23"/></GT>
      <NOT-IN><PARAM Name="CAR-TYPE"/><VALUE String="Sports"/><VALUE String="Racing"/></NOT-IN>
    </AND></CONDITION>
    <CLASS Value="Low"/>
  </RULE>
  <RULE><CLASS Value="High"/></RULE>
</CLASSIFICATION-RULES>
"""


@pytest.fixture(scope="module")
def insurance(module_db, shared):
    """The paper's two statements, on its data."""
    data, statements = (
        (shared / "examples" / name).read_text().replace("host.xdm/ClassificationData", "main")
        for name in ("insurance.xml", "insurance-classify.xml")
    )
    module_db.apply(data)
    return statements


def pasted(db, xml):
    return db.apply(f'<XDM><XDM-DATA-ITEM Name="pasted" Derived="NO">{xml}</XDM-DATA-ITEM></XDM>')


@pytest.mark.parametrize("as_children", [False, True])
def test_both_forms_give_high_low_high(module_db, insurance, as_children):
    if as_children:
        insurance = insurance.replace("'Training Set'", "'Training Set 2'").replace('"@RISK"', '"RISK/."')
        insurance = insurance.replace('"@AGE"', '"AGE/."', 1).replace('"@CAR-TYPE"', '"CAR-TYPE/."', 1)
    tree, classified = module_db.apply(insurance)
    assert [(leaf["condition"], leaf["class"], leaf["count"]) for leaf in tree.rows()] == [
        ("AGE <= 23", "High", 4),
        ("AGE > 23 and CAR-TYPE = Sports", "High", 1),
        ("AGE > 23 and CAR-TYPE != Sports", "Low", 7),
    ]
    assert [row["class"] for row in classified.rows()] == ["High", "Low", "High"]
    assert module_db.classify("Risk Classes", "New Applicants").rows()[1]["confidence"] == pytest.approx(
        (6 + 1) / (7 + 2)
    )
    # Of a Gini impurity of 6, the age takes 3 and the car 9/7.
    shares = module_db.sql(f"SELECT importance FROM {tree.view}_importance")
    assert [share["importance"] for share in shares] == pytest.approx([0.7, 0.3])


@pytest.mark.parametrize("xml", [PRINTED, RULES], ids=["tree", "rules"])
def test_a_model_written_by_hand_classifies(module_db, insurance, xml):
    pasted(module_db, xml)
    assert [row["class"] for row in module_db.classify("pasted", "New Applicants").rows()] == ["High", "Low", "High"]
    score = module_db.evaluate("pasted", "Training Set 2", class_="RISK").rows()
    assert next(row["value"] for row in score if row["metric"] == "accuracy") == pytest.approx(11 / 12)


def test_a_model_written_by_hand_shows_its_leaves_however_it_came(module_db, tmp_path):
    (path := tmp_path / "written.xml").write_text(PRINTED)
    for model in (*pasted(module_db, PRINTED), module_db.load(path)):
        assert (model.kind, [leaf["class"] for leaf in model.rows()]) == (
            "CLASSIFICATION-TREE",
            ["High", "High", "Low"],
        )
    path.write_text(PRINTED.replace("LEQ", "LEG"))
    assert module_db.load(path).kind == "XML"


@pytest.mark.parametrize(
    ("xml", "message"),
    [
        (PRINTED.replace("LEQ", "LEG"), "no test LEG"),
        (PRINTED.replace('Integer="23"', 'Integer="old"'), "not a number"),
        (PRINTED.replace('Integer="23"', 'String="23"'), "compares numbers or dates"),
        (PRINTED.replace('"AGE"', '"CAR-TYPE"'), "Give it one type"),
        (PRINTED.replace('<CLASS Value="Low"/>', ""), "FALSE-BRANCH must hold one CLASS"),
        (PRINTED.replace('Value="Low"', 'Value="Low" Counts="3"'), "one number for each"),
        (RULES.replace('<RULE><CLASS Value="High"/></RULE>', ""), "must be the default"),
    ],
    ids=lambda text: text[:24].strip(),
)
def test_a_wrong_model_is_refused(module_db, insurance, xml, message):
    with pytest.raises(xdmsql.InputError, match=message):
        pasted(module_db, xml)
        module_db.classify("pasted", "New Applicants")

"""Types, defaults and bad input, in training and in the data that a model is applied to."""

import pytest

import xdmsql

ROWS = [
    {"age": 20 + n % 30, "car": ["van", "van", "coupe"][n % 3], "risk": "high" if n % 3 == 2 or n % 30 < 6 else "low"}
    for n in range(90)
]


@pytest.fixture(scope="module")
def risks(module_db, table):
    item = table(ROWS)
    module_db.mine_tree(item, class_="risk", name="risks")
    return item


def as_xml(db, rows, name, *, children=False):
    def unit(row):
        cells = [(key, value) for key, value in row.items() if value is not None]
        if children:
            return "<U>" + "".join(f"<{key}> {value} </{key}>" for key, value in cells) + "</U>"
        return "<U " + " ".join(f'{key}="{value}"' for key, value in cells) + "/>"

    db.apply(f'<XDM><XDM-DATA-ITEM Name="{name}"><ALL>{"".join(map(unit, rows))}</ALL></XDM-DATA-ITEM></XDM>')
    return name


def test_every_form_infers_the_same_types(module_db, table):
    rows = [
        {
            "whole": "?" if n == 7 else n % 5 - 2,
            "real": None if n == 3 else n % 4 / 8,
            "day": f"2021-0{n % 3 + 1}-15",
            "flag": str(n % 2 == 0).lower(),
            "zip": f"0{n % 7}1",
            "y": "ab"[hash((n % 5, n % 4, n % 3, n % 7)) % 2],
        }
        for n in range(120)
    ]
    items = [table(rows), as_xml(module_db, rows, "attributes"), as_xml(module_db, rows, "children", children=True)]
    trees = ["".join(module_db.mine_tree(item, class_="y", prune=False).xml()) for item in items]
    assert trees[0] == trees[1] == trees[2]
    assert all(f"<VALUE {kind}=" in trees[0] for kind in ("Integer", "Real", "Date", "String"))


def test_identifiers_are_left_out_and_named_unless_asked_for(module_db, table):
    item = table([{"n": n + 1, "customerId": n // 3 * 7 + n % 2, "name": f"p{n}"} | row for n, row in enumerate(ROWS)])
    tree = module_db.mine_tree(item, class_="risk")
    assert any("identifiers: n, customerId, name." in note for note in tree.notes)
    assert "with 2 parameters" in " ".join(tree.notes)
    assert "n <=" in module_db.mine_tree(item, class_="risk", param="n", prune=False).rows()[0]["condition"]


def test_what_the_class_is_made_of_is_no_parameter(module_db, risks):
    tree = module_db.mine_tree(risks, class_="@age > 30", prune=False)
    assert not any("age" in leaf["condition"] for leaf in tree.rows())


def test_units_without_a_class_are_counted(module_db, table):
    tree = module_db.mine_tree(table([*ROWS, *[ROWS[0] | {"risk": None}] * 4]), class_="risk")
    assert "Left out 4 units with no class." in tree.notes
    assert sum(leaf["count"] for leaf in tree.rows()) == 90


def test_missing_and_unseen_values_go_with_the_larger_side(module_db, table, risks):
    rows = [{"age": 40, "car": "tank"}, {"age": None, "car": "van"}, {"age": 21, "car": None}]
    for item in (table(rows), as_xml(module_db, rows, "gaps", children=True)):
        assert [row["class"] for row in module_db.classify("risks", item).rows()] == ["low", "low", "high"]


def test_the_class_may_come_from_a_result(module_db, table, risks):
    module_db.classify("risks", risks, name="predicted")
    tree = module_db.mine_tree(risks, class_item="predicted", ignore="risk")
    assert tree.rows() == module_db["risks"].rows()


def test_folds_see_nothing_of_the_units_held_out(module_db, table):
    # Each fold's x lies beyond the other's, so only a cut or count from the held-out fold could beat a coin.
    rows = [{"x": x, "fold": x // 20, "y": "ab"[x % 20 >= 10]} for x in range(40)]
    module_db.mine_tree(item := table(rows), class_="y", param="x", name="steps")
    score = {row["metric"]: row["value"] for row in module_db.evaluate("steps", item, folds="fold").rows()}
    assert score["accuracy"] == 0.5


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([{"Age": 30, "vehicle": "van"}], "needs the parameter car"),
        ([{"age": 30, "car": "van"}, {"age": "old", "car": "van"}], "age is 'old' in the unit 2"),
        ([{"age": "2020-01-01", "car": "van"}], "not a number"),
        ([{"age": 30, "car": 1}, {"age": 30, "car": 2}], "car holds another type"),
    ],
)
def test_data_that_does_not_fit_the_model_is_refused(module_db, table, risks, rows, message):
    for item in (table(rows), as_xml(module_db, rows, "misfit")):
        with pytest.raises(xdmsql.InputError, match=message):
            module_db.classify("risks", item)


def test_numerals_are_categories_where_training_had_some(module_db, table):
    rows = [{"doors": doors, "y": "ab"[doors == "many"]} for doors in ("2", "4", "many")] * 5
    module_db.mine_tree(table(rows), class_="y", name="doors")
    assert [row["class"] for row in module_db.classify("doors", table([{"doors": 2, "n": 1}])).rows()] == ["a"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"where": "@risk = 'low'"}, "only one class: risk is always low"),
        ({"where": "@age > 99"}, "No units are selected"),
        ({"ignore": ["age", "car"]}, "no usable parameter"),
        ({"param": "car:integer"}, "car is 'van' in the unit 1"),
        ({"param": "risk"}, "is the class"),
        ({"param": "colour"}, "matches nothing"),
        ({"ignore": "colour"}, "matches nothing"),
        ({"regression": True}, "risk is 'high'"),
        ({"class_weight": "hihg=2"}, "Did you mean high"),
        ({"class_weight": "high=0"}, "more than 0"),
        ({"max_depth": 101}, "at most 100"),
        ({"support": 0.1}, "--support does not apply to the method tree"),
    ],
)
def test_bad_training_is_refused(module_db, risks, arguments, message):
    with pytest.raises(xdmsql.InputError, match=message):
        module_db.mine_tree(risks, class_="risk", **arguments)


def test_a_child_that_repeats_is_no_parameter(module_db):
    units = "".join(f"<U y='{'ab'[n % 2]}' x='{n % 2}'><tag>p</tag><tag>q</tag></U>" for n in range(8))
    module_db.apply(f'<XDM><XDM-DATA-ITEM Name="tagged"><ALL>{units}</ALL></XDM-DATA-ITEM></XDM>')
    assert "Left out, since a unit may have several: tag." in module_db.mine_tree("tagged", class_="y").notes
    with pytest.raises(xdmsql.InputError, match="several values"):
        module_db.mine_tree("tagged", class_="y", param="tag")


def test_numerals_pass_as_new_categories_only_when_asked_for(module_db, table, risks):
    module_db.mine_tree(risks, class_="risk", param=["age", "car:string"], name="declared")
    item = table([{"age": 40, "car": 911}])
    with pytest.raises(xdmsql.InputError, match="another type"):
        module_db.classify("declared", item)
    (classified,) = module_db.apply(
        f"""<TEST-CLASSIFICATION><SOURCE item="{item}"/><CLASSIFICATION-MODEL item="declared"/>
        <CLASSIFICATION-UNIT select="ROW"><PARAM name="car" select="string(@car)"/></CLASSIFICATION-UNIT>
        <OUTPUT Name="new cars"/></TEST-CLASSIFICATION>"""
    )
    assert [row["class"] for row in classified.rows()] == ["low"]


def test_a_tree_takes_no_setting_of_cba(module_db, risks):
    with pytest.raises(xdmsql.InputError, match="TREE has no setting support"):
        module_db.mine_classifier(risks, class_="risk", method="tree", support=0.1)

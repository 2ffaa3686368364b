"""Which fields are parameters when the user names none."""

import pytest


def loaded(db, name, units):
    db.apply(f'<XDM><XDM-DATA-ITEM Name="{name}"><all>{"".join(units)}</all></XDM-DATA-ITEM></XDM>')
    return name


@pytest.fixture(scope="module")
def customers(module_db):
    info = '<info><age>{age}</age><job kind="{kind}"/></info>'
    unit = "<c>" + info + '<tags><t>a</t><t>b</t></tags><churn sure="{y}">{y}</churn></c>'
    ages = [n * 2 for n in range(30)] * 2
    return loaded(module_db, "customers", (unit.format(age=age, kind=age % 3, y="ny"[age > 30]) for age in ages))


def test_nested_fields_are_parameters(module_db, customers):
    tree = module_db.mine_tree(customers, class_="churn")
    assert [row["condition"] for row in tree.rows()] == ["info/age <= 30", "info/age > 30"]
    assert "Left out, since a unit may have several: tags/t." in tree.notes
    assert [row["class"] for row in module_db.classify(tree.name, customers).rows()] == list("n" * 16 + "y" * 14) * 2


@pytest.mark.parametrize(
    "options",
    [
        {"class_": "info/age > 30"},
        {"class_": ".//age > 30"},
        {"class_": "churn", "ignore": "age"},
        {"class_": "churn", "ignore": "info/age"},
    ],
)
def test_a_nested_class_or_ignored_field_is_no_parameter(module_db, customers, options):
    options = options | {"ignore": [options.get("ignore", "churn")]}
    tree = module_db.mine_tree(customers, **options, prune=False)
    assert not any("age" in row["condition"] or "sure" in row["condition"] for row in tree.rows())


@pytest.mark.parametrize("around", ["{}", "<shelf>{}</shelf>"])
def test_a_reference_with_the_name_of_the_units_is_none(module_db, around):
    books = "<book><tag>a</tag></book><book><tag>a</tag><tag>b</tag><ref><book>1</book><book>2</book></ref></book>"
    item = loaded(module_db, "books", [around.format(books)])
    found = module_db.mine_itemsets(item, unit="book", item="tag", support=0.5)
    assert sorted(row["support"] for row in found.rows()) == [0.5, 0.5, 1]


@pytest.mark.parametrize("method", ["tree", "cba"])
def test_secrets_and_contact_details_are_constants_only_if_named(module_db, table, method):
    remarks = ["late", "none", "paid", "ann@example.org"]
    item = table([{"boss": f"b{n % 4}@example.org", "remark": remarks[n % 4], "y": n % 4 == 3} for n in range(40)])
    model = module_db.mine_classifier(item, class_="y", method=method)
    assert "@example" not in "".join(model.xml())
    assert "contact details: boss." in " ".join(model.notes) and "Some values of remark" in " ".join(model.notes)
    assert "@example" in "".join(module_db.mine_classifier(item, class_="y", param="boss", method=method).xml())


def test_a_stray_contact_detail_describes_no_cluster(module_db, table):
    remarks = ["late", "none", "paid", "ann@example.org"]
    item = table([{"remark": remarks[n % 4], "size": n % 4} for n in range(40)])
    described = str(module_db.mine_clusters(item, clusters=4).rows(table="paths"))
    assert "remark = late" in described and "@example" not in described


@pytest.mark.parametrize(("infos", "units"), [(1, 20), (2, 40)])
def test_the_unit_is_the_record_around_a_nested_class_unless_that_repeats(module_db, infos, units):
    info = "<info><plan>p{plan}</plan><churn>{y}</churn></info>" * infos
    records = (f"<c><age>{n * 2}</age>{info.format(plan=n % 2, y='ny'[n > 9])}</c>" for n in range(20))
    tree = module_db.mine_tree(loaded(module_db, f"nested{infos}", records), class_="churn")
    assert sum(row["count"] for row in tree.rows()) == units
    assert ([row["condition"] for row in tree.rows()] == ["age <= 18", "age > 18"]) == (infos == 1)

"""Where `select` departs from XPath 1.0. The choice of versions is tested with binding."""

import pytest

from xdmsql.errors import InputError, LimitError

pytestmark = pytest.mark.sql_heavy

ROWS = [
    {"id": "1", "who": " ann ", "day": "2011-10-31", "at": "2011-11-01T00:30:00+02:00", "t": "09:05", "ok": "true"},
    {"id": "2", "who": "bob", "day": "2011-11-01", "at": "2011-11-01T00:00:00Z", "t": "10:00", "ok": "false"},
    {"id": "3", "who": "ann", "day": "2012-02-29", "at": "2011-11-01T12:00:00Z", "t": "23:59", "ok": "true"},
]


@pytest.fixture(scope="module")
def forms(module_db, tmp_path_factory):
    folder = tmp_path_factory.mktemp("forms")
    lines = [",".join(ROWS[0]), *(",".join(row.values()) for row in ROWS)]
    rows = ("".join(f"<{name}>{value}</{name}>" for name, value in row.items()) for row in ROWS)
    (folder / "csv.csv").write_text("\n".join(lines))
    (folder / "xml.xml").write_text("<T><ROWS>" + "".join(f"<ROW>{row}</ROW>" for row in rows) + "</ROWS></T>")
    module_db.sql('CREATE TABLE public.live (id int, who text, "day" date, "at" timestamptz, t time, ok boolean)')
    module_db.sql("INSERT INTO public.live VALUES " + ", ".join(str(tuple(row.values())) for row in ROWS))
    return module_db.load(folder / "csv.csv"), module_db.attach("public.live"), module_db.load(folder / "xml.xml")


@pytest.mark.parametrize(
    ("condition", "ids"),
    [
        ("@who = 'ann'", "13"),
        ("@who != ' ann'", "2"),
        ("@who = ../ROW[@id = 3]/@who", "13"),
        ("@day >= '2011-11-01'", "23"),
        ("'2011-11-01' > @day", "1"),
        ("@at < '2011-11-01'", "1"),
        ("@at = '2011-11-01'", "2"),
        ("@at != '2011-11-01T14:00+02:00'", "12"),
        ("@day < @at", "1"),
        ("@day > //ROW[@id = 2]/@at", "3"),
        ("not(@at < ../ROW/@at)", "3"),
        ("@t > ../ROW/@t", "23"),
        ("@who = preceding-sibling::ROW/@who", "3"),
        ("following::ROW/@day < '2012-01-01'", "1"),
        ("@t > '09:30'", "23"),
        ("@id > '1.5'", "23"),
        ("@who > '2011-01-01'", ""),
        ("@ok = 'true'", "13"),
    ],
)
def test_values_compare_trimmed_and_dates_by_time(forms, monkeypatch, condition, ids):
    monkeypatch.setattr("xdmsql.compile.xpath.lookups.LARGE_FAMILY", 0)
    loaded, attached, xml = forms
    assert xml.xpath(f"ROWS/ROW[{condition}]/id".replace("@", "")) == list(ids)
    for item in (loaded, attached):
        assert item.xpath(f"ROW[{condition}]/@id") == list(ids)
        assert item.xpath(f"ROW[position() > 0][{condition}]/@id") == list(ids)


@pytest.mark.parametrize("path", ["ROW[@ok = 'TRUE']/@id", "ROW[@ok = 'TRUE'][position() < 9]/@id"])
def test_a_boolean_column_compares_in_any_letter_case(forms, path):
    assert [item.xpath(path) for item in forms[:2]] == [["1", "3"]] * 2


@pytest.mark.parametrize("literal", ["ann", "1/11/2011", "2011-02-29", ""])
def test_ordering_by_other_text_is_an_error(forms, literal):
    with pytest.raises(InputError, match=f"orders by '{literal}', which is neither a number nor an ISO date"):
        forms[0].xpath(f"ROW[@day >= '{literal}']")


@pytest.mark.parametrize(
    ("path", "near"), [("ROWS", "ROW"), ("ROW[@Who = 'x']", "@who"), ("ROW[day]", "@day"), ("count(//@dya)", "@day")]
)
def test_a_name_that_occurs_nowhere_is_an_error(forms, path, near):
    with pytest.raises(InputError, match=rf"matches nothing in 'csv'.\n.* Did you mean {near}\?"):
        forms[0].xpath(path)


def test_known_names_that_match_nothing_give_a_warning(module_db, forms):
    (item,) = module_db.select("csv", where="@who = 'eve'", name="nobody")
    assert (item.rows(), item.notes) == ([], ["Warning: nothing is selected."])


def test_only_a_prefix_asks_for_a_namespace(module_db, write):
    xml = '<r xmlns="urn:a" xmlns:b="urn:b"><x b:k="1">a</x><b:x k="2">b</b:x><x xmlns="">none</x></r>'
    item, prefixes = module_db.load(write("spaces.xml", xml)), {"p": "urn:b", "q": "urn:q"}
    assert (item.xpath("x"), item.xpath("x/@k")) == (["a", "b", "none"], ["1", "2"])
    assert (item.xpath("p:x", prefixes), item.xpath("x/@p:k", prefixes)) == (["b"], ["1"])
    with pytest.raises(InputError, match="x is there, but not in the namespace urn:q"):
        item.xpath("q:x", prefixes)


def test_a_long_list_of_alternatives_runs(forms):
    alternatives = " or ".join(f"@id = {number}" for number in range(3, 1000))
    assert forms[0].xpath(f"ROW[{alternatives}]/@id") == ["3"]


@pytest.mark.parametrize(
    "expression",
    [
        " | ".join(["ROWS"] * 10_000),
        " or ".join(["*/ROW/id = 1"] * 5000),
        "ROW" + "[1]" * 10_000,
        "//ROW/following-sibling::node()[" + "following-sibling::node()[" * 20 + "id" + "][1]" * 21,
    ],
    ids=["union", "alternatives", "predicates", "nested siblings"],
)
def test_an_expression_too_large_to_plan_is_refused(forms, expression):
    with pytest.raises(LimitError, match="Split it"):
        forms[2].xpath(expression)

"""Which items and versions a path names."""

import pytest

from xdmsql.errors import InputError

pytestmark = pytest.mark.sql_heavy

ITEM = "//XDM-DATA-ITEM"


@pytest.fixture(scope="module")
def shop(module_db, tmp_path_factory):
    folder = tmp_path_factory.mktemp("shop")

    def load(name, text, date):
        (folder / name).write_text(text)
        return module_db.load(folder / name, date=date)

    for version, date in enumerate(["2020-02-01", "2020-02-01", "2020-03-05"], 1):
        load("stock.xml", f"<stock><part n='{version}'/></stock>", date)
    load("wanted.csv", "n,who\n3,ann\n4,bob\n", "2020-01-01")
    return module_db


def selected(db, path):
    (item,) = db.apply(
        f'<XDM-TRANSITION><XDM-STATEMENT><SELECT-DATA><SOURCE select="{path}"/><OUTPUT Name="out"/></SELECT-DATA>'
        "</XDM-STATEMENT></XDM-TRANSITION>"
    )
    found = item.xpath("*/@*")
    db.drop("out")
    return found


@pytest.mark.parametrize(
    ("predicates", "versions"),
    [
        ("[@Name='stock']", ["3"]),
        ("[@Name='stock'][@Version=1]", ["1"]),
        ("[@Name='stock' and @Version='2']", ["2"]),
        ("[@Name='stock' and @Version > 1]", ["2", "3"]),
        ("[@Name='stock' and @Date='1/2/2020']", ["2"]),
        ("[@Name='stock'][@Date='2020-02-01']", ["2"]),
        ("[@Name='stock' and @Date='01/02/2020' and @Version=1]", ["1"]),
        ("[@Name='stock' and @Date > '2/2/2020']", ["3"]),
        ("[@Name='stock' and stock/part]", ["3"]),
        ("[@Name='stock' and @Version=1 and stock/part]", ["1"]),
        ("[@Name='stock'][@Derived='NO' or stock/part/@n = 9]", ["3"]),
        ("[@Name='stock'][@Version][2]", ["2"]),
    ],
)
def test_versions(shop, predicates, versions):
    assert selected(shop, f"{ITEM}{predicates}/stock/part") == versions


def test_a_missed_date_lists_those_that_exist(shop):
    with pytest.raises(InputError, match=r"stock@1 of 0?1/0?2/2020.*stock@3 of 0?5/0?3/2020"):
        selected(shop, f"{ITEM}[@Name='stock' and @Date='2/2/2020']/stock/part")


def test_a_version_cannot_depend_on_content(shop):
    with pytest.raises(InputError, match="predicate of their own"):
        selected(shop, f"{ITEM}[@Name='stock'][@Version=1 or stock/part/@n = 2]/stock/part")


def test_a_mistyped_item_names_the_nearest(shop):
    with pytest.raises(InputError, match="Did you mean stock"):
        selected(shop, f"{ITEM}[@Name='stok']/stock/part")


@pytest.mark.parametrize(
    ("path", "found"),
    [
        ("//part", ["3"]),
        ("/XDM/XDM-DATA-ITEM[@Name='stock']//part", ["3"]),
        (f"{ITEM}[@Name='stock']//part | {ITEM}[@Name='wanted']//ROW[2]", ["3", "4", "bob"]),
        (f"{ITEM}[@Name='wanted']//ROW[@n = {ITEM}[@Name='stock']//part/@n]", ["3", "ann"]),
        (f"{ITEM}[@Name='wanted']//ROW[not(@n = {ITEM}[@Name='stock']//part/@n)]", ["4", "bob"]),
    ],
)
def test_sources_over_several_items(shop, path, found):
    assert selected(shop, path) == found


def test_an_expression_reaches_other_items_and_their_attributes(shop):
    wanted = shop["wanted"]
    assert wanted.xpath(f"ROW[@n = {ITEM}[@Name='stock']/stock/part/@n]/@who") == ["ann"]
    assert wanted.xpath(f"count(//*) + count({ITEM}[@Name='stock']//*)") == 5
    assert wanted.xpath(f"{ITEM}[@Name='stock']/@Version") == ["3"]
    assert wanted.xpath(f"{ITEM}[@Name='wanted']/@Derived") == ["NO"]
    assert shop["stock@1"].xpath("part/@n") == ["1"]

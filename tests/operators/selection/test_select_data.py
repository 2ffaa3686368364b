from collections import Counter
from unittest.mock import patch

import pytest
from lxml import etree

from tests.compile.xpath_oracle import assert_agrees, root_of
from xdmsql.errors import InputError

pytestmark = pytest.mark.sql_heavy

PEOPLE = [(number, "a" if number % 10 < 6 else "b" if number % 10 < 9 else "c") for number in range(1, 101)]
CLASS_OF = {str(number): kind for number, kind in PEOPLE}
FORMS = ["csv", "xml", "live"]
NESTED = """<!--top--><r xmlns="urn:r" xmlns:p="urn:p"><s id="1">one<s id="2"><p:t p:k="x">two</p:t><!--c--></s>tail</s>
<g><s id="3" xmlns="urn:other"><p:t k="y">three</p:t><?pi data?></s></g><g xmlns:q="urn:q"><s id="4"/></g></r>"""


@pytest.fixture(scope="module")
def people(module_db, tmp_path_factory):
    folder = tmp_path_factory.mktemp("people")
    (folder / "csv.csv").write_text("id,class\n" + "".join(f"{number},{kind}\n" for number, kind in PEOPLE))
    (folder / "xml.xml").write_text("<T>" + "".join(f'<ROW id="{n}" class="{kind}"/>' for n, kind in PEOPLE) + "</T>")
    module_db.sql(f"""
        CREATE TABLE public.live (id int PRIMARY KEY, class text);
        INSERT INTO public.live VALUES {", ".join(map(str, reversed(PEOPLE)))};
        CREATE TABLE public.pets (owner int REFERENCES public.live, names text[]);
        INSERT INTO public.pets VALUES (7, '{{rex,tom}}'), (3, NULL)
    """)
    module_db.load(folder / "csv.csv")
    module_db.load(folder / "xml.xml")
    module_db.attach("public.live")
    module_db.attach("public.live", "public.pets", name="both")
    module_db.mine_rules("csv", group="class", item="id", where="@id < 4", count=1, name="rules")
    return module_db


def ids(item):
    return item.xpath("*/@id")


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("where", ["@class = 'c' and @id < 35", "preceding-sibling::*[1]/@id mod 10 = 8 and @id < 35"])
def test_a_filter_keeps_order_and_kind(people, form, where):
    (item,) = people.select(form, where=where, name="few")
    assert ids(item) == ["9", "19", "29"]
    assert item.kind == people[form].kind


@pytest.mark.parametrize(("size", "count"), [({"count": 17}, 17), ({"sample": "7%"}, 7), ({"count": 500}, 100)])
def test_a_sample_has_its_size_and_is_the_same_in_every_form(people, size, count):
    samples = [ids(people.select(form, name="some", seed=5, force=True, **size)[0]) for form in [*FORMS, "csv"]]
    assert samples == [sorted(set(samples[0]), key=int)] * 4
    assert len(samples[0]) == count


@pytest.mark.parametrize("form", FORMS)
def test_a_filter_counts_positions_through_the_units(people, form):
    (item,) = people.select(form, unit="ROW[@class = 'c']", where="position() < 3 or position() = last()", name="few")
    assert ids(item) == ["9", "19", "99"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [({"where": "3"}, "must be a condition"), ({"count": 5, "stratify": "position() mod 2"}, "would always be 1")],
)
def test_a_position_that_means_nothing_is_refused(people, arguments, message):
    with pytest.raises(InputError, match=message):
        people.select("csv", name="few", **arguments)


def test_seeds_give_different_samples_from_all_over(people):
    samples = [ids(people.select("csv", name="some", count=30, seed=seed)[0]) for seed in range(4)]
    assert len(set(map(tuple, samples))) == 4
    assert all(5 < sum(int(number) <= 50 for number in sample) < 25 for sample in samples)


@pytest.mark.parametrize("share", [0.3, 0.25, 0.01])
def test_a_split_is_disjoint_complete_and_stratified(people, share):
    splits = [list(map(ids, people.select(form, name="train", test=share, stratify="class"))) for form in FORMS]
    train, test = splits[0]
    assert splits == [[train, test]] * 3
    assert sorted(train + test) == sorted(CLASS_OF)
    assert len(test) == round(100 * share)
    drawn = Counter(map(CLASS_OF.get, test))
    assert all(abs(drawn[kind] - size * share) < 1 for kind, size in Counter(CLASS_OF.values()).items())


def test_a_sample_is_split(people):
    (sample,) = people.select("csv", name="some", count=40, stratify="class")
    train, test = people.select("csv", name="train", count=40, test=0.25, stratify="class")
    assert (len(train), len(test)) == (30, 10)
    assert sorted(ids(train) + ids(test)) == sorted(ids(sample))


def test_the_parts_of_a_split_need_different_names(people):
    with pytest.raises(InputError, match="same"):
        people.select("csv", name="same", test=0.5, test_name="same")
    assert "same" not in people


def test_selected_rules_stay_rules(people):
    (item,) = people.select("rules", where="HEAD/ELEMENT = 2", name="for_two")
    assert item.kind == "RULE-SET"
    assert item.rows() == [rule for rule in people["rules"] if rule["head"] == ["2"]] != []


@pytest.mark.parametrize(
    "where",
    [
        "@id = //TABLE[@Name='pets']/ROW/@owner",
        "@id = //TABLE[@Name='pets']/ROW[position() < 3]/@owner",
        "@id = //XDM-DATA-ITEM[@Name='xml']/T/ROW[@id = 3 or @id = 7]/@id",
    ],
)
def test_rows_of_one_of_several_tables_stay_a_table(people, where):
    (item,) = people.select("both", unit="live", where=where, name="owners")
    assert item.rows() == [{"id": 3, "class": "a"}, {"id": 7, "class": "b"}]


def test_rows_filtered_by_another_item_stay_a_table(people):
    (item,) = people.select("csv", where="@id = //XDM-DATA-ITEM[@Name='both']//ROW/@owner", name="owners")
    assert item.rows() == [{"id": 3, "class": "a"}, {"id": 7, "class": "b"}]


def test_arrays_and_nulls_are_kept(people):
    (item,) = people.select("both", unit="pets", name="animals")
    assert item.rows() == [{"owner": 3, "names": None}, {"owner": 7, "names": ["rex", "tom"]}]


def test_only_elements_are_units(people):
    with pytest.raises(InputError, match="Select their parents"):
        people.select("xml", unit="ROW/@id", name="bare")


def canonical(elements):
    return [etree.tostring(element, method="c14n", exclusive=True) for element in elements]


@pytest.mark.parametrize("exact_paths", [5000, 4])
@pytest.mark.parametrize("unit", ["//*[@id]", "*/*[@id > 2]", "*", ".", "//*[@id = 9]"])
def test_elements_are_copied_whole(module_db, write, unit, exact_paths):
    with patch("xdmsql.readers.xml_nodes.EXACT_PATHS", exact_paths):
        source = module_db.load(write(f"nested{exact_paths}.xml", NESTED))
    (item,) = module_db.select(source.name, unit=unit, name="parts")
    root = root_of(item)
    assert canonical(root) == canonical(etree.fromstring(NESTED).xpath(unit))
    for expression in ("*/@id", "*/*/@id", "//text()", "count(//*/ancestor::*)", "*/*/node()", "//*[last()]/@id"):
        assert_agrees(item, root, expression)


def test_a_folder_is_split_by_document(module_db, write, tmp_path):
    files = [f"{kind}/{number}.xml" for kind in ("ham", "spam") for number in range(4)]
    for file in files:
        write(f"mail/{file}", f"<mail><from>{file}</from></mail>")
    module_db.load(tmp_path / "mail")
    train, test = module_db.select("mail", name="learn", test="25%", stratify="Folder")
    assert test.xpath("/DOCUMENTS/DOCUMENT/@Folder") == ["ham", "spam"]
    assert sorted(train.xpath("DOCUMENT/mail/from") + test.xpath("DOCUMENT/@File")) == files


def assert_described_paths_select(item):
    described = item.describe()
    assert len({line["path"] for line in described}) == len(described) > 1
    for line in described:
        values = [value.strip() for value in item.xpath(line["path"])]
        assert len(values) == line["count"], line
        assert "@" not in line["path"] or set(line["samples"]) <= set(values), line


@pytest.mark.parametrize("name", [*FORMS, "both", "rules"])
def test_described_paths_of_tables_can_be_pasted(people, name):
    assert_described_paths_select(people[name])


@pytest.mark.parametrize("exact_paths", [5000, 4])
def test_described_paths_of_documents_can_be_pasted(module_db, write, exact_paths):
    with patch("xdmsql.readers.xml_nodes.EXACT_PATHS", exact_paths):
        assert_described_paths_select(module_db.load(write(f"nested{exact_paths}.xml", NESTED)))


def test_described_paths_of_odd_headers_can_be_pasted(module_db, write):
    header = "unit price,2nd,a:b,a/b,価格・税,m²,xmlns,div,µg,1º,position"
    assert_described_paths_select(module_db.load(write("odd.csv", f"{header}\n{','.join('x' * 11)}\n")))

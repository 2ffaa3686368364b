"""Generated expressions over random trees, tables and results, against lxml on the item's XML."""

from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lxml import etree

from tests.compile.xpath_oracle import assert_agrees, expressions, root_of

pytestmark = pytest.mark.sql_heavy

TEXTS = st.sampled_from(["", "", "1", "2", "t"])
ATTRIBUTES = st.sampled_from(["", ' x="1"', ' x="2" y="t"', ' y="1" x=""', ' y="2"'])
LEAVES = st.sampled_from(["<a/>", "<b>1</b>", '<c x="2">t</c>', "<!--1-->", "<?p 2?>"])


def element(children):
    content = st.lists(st.builds(str.__add__, children, TEXTS), max_size=4).map("".join)
    return st.builds("<{0}{1}>{2}{3}</{0}>".format, st.sampled_from("abc"), ATTRIBUTES, TEXTS, content)


# The fixed part has every name, since a name that occurs nowhere is an error.
TREES = st.builds(
    '<a x="1">{}<b y="2">2<c/></b>{}</a>'.format, *[element(st.recursive(LEAVES, element, max_leaves=8))] * 2
)
ON_TREES = expressions("abc", "xy", ["1", "t", ""], ("node()", "text()", "comment()", "processing-instruction()"))


@pytest.mark.parametrize(("exact_paths", "large_family"), [(5000, 200), (5000, 4), (4, 4)])
@settings(max_examples=25)
@given(xml=TREES, batch=st.lists(ON_TREES, min_size=8, max_size=8, unique=True))
def test_random_trees(module_db, tmp_path_factory, exact_paths, large_family, xml, batch):
    path = tmp_path_factory.mktemp("trees") / f"tree{exact_paths}.xml"
    path.write_text(xml)
    with patch("xdmsql.readers.xml_nodes.EXACT_PATHS", exact_paths):
        item = module_db.load(path)
    with patch("xdmsql.compile.xpath.lookups.LARGE_FAMILY", large_family):
        for expression in batch:
            assert_agrees(item, etree.fromstring(xml), expression)


def without_line_breaks(root):
    """An export puts each row on its own line, and these breaks are not nodes of the item."""
    for holder in root.iter("TABLES", "TABLE", root.tag):
        holder.text = None
        for row in holder:
            row.tail = None
    return root


@pytest.fixture(scope="module")
def tabular(module_db, tmp_path_factory):
    path = tmp_path_factory.mktemp("tables") / "sales.csv"
    path.write_text("k,v,w\n1,tea,2.5\n1,rye,\n2,tea,1\n2,rye,-3\n3,,2\n3,tea,1\n3,jam,1\n")
    module_db.sql("""
        CREATE TABLE public.t (k int PRIMARY KEY, v text, w float8, tags text[]);
        INSERT INTO public.t VALUES (3, 'tea', 1, '{tea,NULL,2}'), (1, NULL, 2.5, NULL), (2, '', NULL, '{}'),
                                    (4, '1', -3, '{1}');
        CREATE VIEW public.u AS SELECT k % 2 AS k, v, w::numeric, ARRAY[k, 2] AS tags FROM public.t
    """)
    items = {
        "csv": module_db.load(path),
        "table": module_db.attach("public.t"),
        "view": module_db.attach("public.u"),
        "tables": module_db.attach("public.t", "public.u", name="both"),
        "rules": module_db.mine_rules("sales", group="k", item="v", count=1, confidence=0.1),
    }
    return {kind: (item, without_line_breaks(root_of(item))) for kind, item in items.items()}


ON_ARRAYS = expressions(["ROW", "tags"], "kvw", ["tea", "1", ""])
GENERATED = {
    "csv": expressions(["ROW"], "kvw", ["tea", "1", ""]),
    "table": ON_ARRAYS,
    "view": ON_ARRAYS,
    "tables": expressions(["TABLE", "ROW", "tags"], ["k", "v", "Name"], ["tea", "1", "u"]),
    "rules": expressions(["RULE", "BODY", "ELEMENT", "SUPPORT"], ["id", "value", "Name"], ["tea", "1", "v"]),
}


@pytest.mark.parametrize("kind", GENERATED)
@settings(max_examples=40)
@given(data=st.data())
def test_tables_and_results(tabular, kind, data):
    assert_agrees(*tabular[kind], data.draw(GENERATED[kind]))


WITHIN_ROWS = [
    *("ROW/@v", "ROW[@w > 1]/@k", "ROW[not(@w)]/@k", "ROW[@v != 'tea']/@k", "ROW[@v = '']/@k", "sum(ROW/@w)"),
    *("count(ROW[@k = @w])", "string(ROW/@w)", "ROW[@w * 2 >= @k or @v = 1]/@k", "name(ROW/@w)", "ROW[. < 1]/@k"),
    *("ROW[@w > sum(../ROW/@w) div 9]/@k", "ROW[not(@w < ../ROW/@w)]/@k", "ROW[@k != //ROW/@k]/@k", "@Name"),
    *("ROW[@k = /TABLE/ROW/@w]/@k", "ROW[../ROW/@w <= @k]/@k", "ROW[@k != //ROW[@k = 2]/@k]/@k", "ROW/@w/../@k"),
]
WITH_ARRAYS = ["ROW/tags", "ROW[tags = 2]/@k", "ROW[count(tags) = 2]/@k", "sum(//tags[. > 0])", "//tags[. = ../@k]"]
EVERYDAY = {
    "csv": WITHIN_ROWS,
    "table": WITHIN_ROWS + WITH_ARRAYS,
    "view": WITHIN_ROWS + WITH_ARRAYS,
    "tables": [
        "TABLE[@Name='u']/ROW[@k = //TABLE[@Name='t']/ROW/@k]/@v",
        "TABLE['t' = @Name]/ROW[2]/@k",
        "TABLE/@Name",
    ],
    "rules": ["RULE[HEAD/ELEMENT = 'tea']/BODY/ELEMENT", "RULE[count(BODY/ELEMENT) = 2]/LIFT/@value", "//@Name"],
}


@pytest.mark.parametrize("kind", EVERYDAY)
def test_everyday_filters_on_tables(tabular, subtests, kind):
    for expression in EVERYDAY[kind]:
        with subtests.test(expression):
            assert_agrees(*tabular[kind], expression)

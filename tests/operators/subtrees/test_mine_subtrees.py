from math import comb

import pytest
from lxml import etree

import xdmsql


def counts(item):
    return {row["pattern"]: row["count"] for row in item.rows()}


def test_attributes_and_values_are_nodes_whatever_their_order_or_prefix(module_db, write):
    one, other = '<r b="1" a="x &quot;y"/>', '<p:r xmlns:p="u" a=\' x "y\' p:b="2">t<!-- c --></p:r>'
    module_db.load(write("d.xml", f"<all>{one}{other}</all>"))
    assert counts(module_db.mine_subtrees("d", count=2, maximal=True)) == {"r(@a,@b)": 2}
    assert counts(module_db.mine_subtrees("d", count=2, attributes=False)) == {"r": 2}
    found = module_db.mine_subtrees("d", count=2, maximal=True, values=True)
    assert counts(found) == {r'r(@a("x \"y"),@b)': 2}
    assert etree.XML(found.rows()[0]["xml"]).attrib == {"a": 'x "y', "b": ""}
    assert found.why(1) == [{"unit": 1}, {"unit": 2}]


def test_every_pattern_with_an_element_on_top_is_well_formed_xml(module_db, write):
    module_db.load(write("d.xml", '<all><r k="&lt;">a&amp;<s k="2"/>b</r></all>'))
    shown = {row["pattern"]: row["xml"] for row in module_db.mine_subtrees("d", count=1, values=True).rows()}
    assert shown['r("a&","b")'] == "<r>a&amp;<!---->b</r>"
    assert shown["r(@k,@k)"] == '<r k=""><xdm-attribute name="k"/></r>'
    assert all(etree.XML(xml) is not None for pattern, xml in shown.items() if pattern[0] != '"')


@pytest.mark.parametrize(
    ("tree", "path"),
    [
        ('<r k="secret"><a/></r>', "@k"),
        ('<r><k n="1">secret<b/></k><a/></r>', "k"),
        ('<r><a k="secret"/></r>', "concat(a/@k, '!')"),
        ("<r><a>secret</a></r>", "a/text()"),
    ],
)
@pytest.mark.parametrize("role", ["id", "class_"])
def test_what_names_or_classifies_a_tree_is_no_part_of_it(module_db, write, tree, path, role):
    module_db.load(write("d.xml", f"<all>{tree}</all>"))
    assert counts(module_db.mine_subtrees("d", count=1, values=True, **{role: path})) == {"r": 1, "a": 1, "r(a)": 1}


@pytest.mark.parametrize("unit", [None, "r", "."])
def test_a_folder_adds_no_node(module_db, write, unit):
    write("docs/x/1.xml", "<r><a/></r>")
    module_db.load(write("docs/y/2.xml", "<r><a/></r>").parents[1])
    found = module_db.mine_subtrees("docs", unit=unit, count=1, values=True)
    assert set(counts(found)) == {"r", "a", "r(a)"}
    assert [row["unit"] for row in found.why(1)] == ([1] if unit == "." else ["x/1.xml", "y/2.xml"])


def test_a_selection_from_a_folder_adds_no_node_where_its_units_nest(cli, write):
    folder = write("nested/x/1.xml", "<r><DOCUMENT/></r>").parents[1]
    assert cli("load", str(folder)).status == 0
    assert cli("select", "nested", "--unit", "DOCUMENT", "--where", "@File", "--name", "some").status == 0
    assert cli("mine", "subtrees", "some", "--values", "--count", "1", "--name", "s").status == 0
    assert cli("sql", "SELECT pattern FROM s", "--format", "csv").out.split()[1:] == ["DOCUMENT", "r", "r(DOCUMENT)"]


@pytest.mark.parametrize("induced", [False, True])
def test_units_may_nest(module_db, write, induced):
    module_db.load(write("d.xml", "<all><s><t/><s><u/></s></s></all>"))
    found = counts(module_db.mine_subtrees("d", unit="s", count=2, induced=induced))
    assert found == {"s": 2, "u": 2, "s(u)": 2}


@pytest.mark.parametrize("induced", [False, True])
def test_what_lies_between_the_trees_is_no_part_of_them(module_db, write, induced):
    trees = "<a><b/></a><b><a/>v</b><g><b><a/><a/>v</b></g>v<a><b><a/></b></a><b/>"
    module_db.load(write("d.xml", f"<all>{trees}</all>"))
    found = module_db.mine_subtrees("d", unit="./*[not(self::g)]", count=2, induced=induced, values=True)
    assert counts(found) == {"a": 3, "b": 4, "a(b)": 2, "b(a)": 2}


def test_the_commonest_labels_are_those_within_the_trees(module_db, write):
    module_db.load(write("d.xml", "<all>" + "<r><a/><a/><b/></r>" * 2 + "<z/>" * 5 + "</all>"))
    assert counts(module_db.mine_subtrees("d", unit="r", limit=1)) == {"a": 2}


def test_an_overview_is_short_and_each_row_adds_an_edge(module_db, write):
    trees = "<r><a><b/></a><c/></r>" * 2 + "<r><c/><a><b/></a></r>" * 2 + "<r><a/><d/></r>" * 4
    module_db.load(write("d.xml", f"<all>{trees}</all>"))
    assert counts(module_db.mine_subtrees("d")) == {"r(a)": 8, "r(a(b))": 4, "r(a,d)": 4, "r(c)": 4}
    module_db.load(write("e.xml", "<all><r>" + "".join(f"<t{n}/>" for n in range(60)) + "</r></all>"))
    assert len(module_db.mine_subtrees("e", max_size=2)) == 50


def test_an_attached_table_is_its_rows_as_trees(db, pg):
    pg.execute("CREATE TABLE t (id int PRIMARY KEY, tags text[], size int)")
    pg.execute("INSERT INTO t VALUES (7, '{a,b}', 1), (9, '{a}', NULL), (8, '{b}', 1)")
    db.attach("t")
    found = db.mine_subtrees("t", values=True, induced=True, count=2, maximal=True)
    assert counts(found) == {'ROW(@size("1"),tags("b"))': 2, 'ROW(tags("a"))': 2}
    assert found.why(1) == [{"unit": 7}, {"unit": 8}]


def test_a_primary_key_is_no_part_of_a_tree(db, pg):
    pg.execute("CREATE TABLE t (code text PRIMARY KEY, colour text)")
    pg.execute("INSERT INTO t VALUES ('first', 'red'), ('second', 'red')")
    db.attach("t")
    assert counts(db.mine_subtrees("t", values=True, count=1, maximal=True)) == {'ROW(@colour("red"))': 2}
    for measure in ("content", "tree-edit"):
        (pair,) = db.mine_similarity("t", values=True, measure=measure).rows()
        assert (pair["a"], pair["b"], pair["similarity"]) == ("first", "second", 1)


def test_embeddings_are_counted_and_never_listed(module_db, write):
    module_db.load(write("d.xml", "<all><r>" + "<x/>" * 3000 + "</r><r>" + "<y>" * 200 + "</y>" * 200 + "</r></all>"))
    found = {
        row["pattern"]: row["occurrences"]
        for row in module_db.mine_subtrees("d", count=1, max_size=8, weighted=True).rows()
    }
    assert found["r(x,x,x,x,x,x,x)"] == comb(3000, 7)
    assert found["y(y(y(y(y(y(y(y)))))))"] == comb(200, 8)


def test_sizes_and_occurrences_filter_the_list(module_db, write):
    module_db.load(write("d.xml", "<all><r><x/><x/><x/><y/></r></all>"))
    found = module_db.mine_subtrees("d", count=1, min_size=2, max_size=3, occurrences=3)
    assert set(counts(found)) == {"r(x)", "r(x,x)", "r(x,y)"}
    assert "the largest subtree found has 5 nodes" in module_db.mine_subtrees("d", count=1, min_size=6).notes[-1]
    with pytest.raises(xdmsql.InputError, match="min 3, which is above its max 2"):
        module_db.mine_subtrees("d", count=1, min_size=3, max_size=2)


WIDE = "<all><r>" + "".join(f"<t{n}/>" for n in range(40)) + "</r></all>"


def test_an_explosion_is_refused_with_a_size_that_fits(module_db, write):
    module_db.load(write("d.xml", WIDE))
    with pytest.raises(xdmsql.LimitError, match=r"over 1,000 subtrees .* Raise the support.*--max-size 3"):
        module_db.mine_subtrees("d", count=1, limit=1000)
    assert len(module_db.mine_subtrees("d", count=1, max_size=3, limit=1000)) == 41 + 40 + comb(40, 2)


def test_the_overview_stops_at_a_size_and_says_so(module_db, write):
    module_db.load(write("d.xml", WIDE))
    found = module_db.mine_subtrees("d")
    assert sorted(child for one in counts(found) for child in one[2:-1].split(",")) == sorted(
        f"t{n}" for n in range(40)
    )
    assert any(note.startswith("Stopped at 3 nodes") for note in found.notes)


def test_equal_siblings_do_not_crowd_the_overview(module_db, write):
    tree = "<r>" + '<c l=""/>' * 30 + "<g><h/></g></r>"
    module_db.load(write("d.xml", f"<all>{tree * 2}</all>"))
    assert counts(module_db.mine_subtrees("d")) == {"r(c(@l),g(h))": 2}
    assert "r(c,c)" in counts(module_db.mine_subtrees("d", closed=True, max_size=3))


def test_the_command_takes_each_option(cli, write):
    write("d.xml", '<all><r n="1" c="x" o=""><a>v</a></r><r n="2" c="y"><a>v</a></r><r n="3"/></all>')
    options = "--id n --class c --no-root --no-attributes --values --embedded --closed --weighted --support 100%"
    assert cli("mine", "subtrees", "d.xml", "--where", "a", *options.split(), "--name", "s").status == 0
    assert cli("sql", "SELECT pattern, occurrences FROM s", "--format", "csv").out.split()[1:] == ['"a(""v"")",2']
    refused = cli("mine", "subtrees", "d", "--unit", "r/@n")
    assert (refused.status, "must select elements" in refused.err) == (2, True)


def test_occurrences_survive_an_export(db, dsn, write):
    db.load(write("d.xml", "<all><r><x/><x/></r></all>"))
    found = db.mine_subtrees("d", count=1, weighted=True)
    with xdmsql.connect(dsn, catalog="other") as other:
        other.apply(db.export())
        assert other[found.name].rows() == found.rows()
        assert other[found.name].why(2) == [{"unit": 1, "occurrences": 2}]

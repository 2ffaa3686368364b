"""XML and JSON in a table's columns, compared with lxml and with the same documents as loaded files."""

import random

import psycopg
import pytest
from lxml import etree

import xdmsql
from xdmsql.compile.document_columns import MAX_COLUMN_DEPTH
from xdmsql.errors import InputError, LimitError

pytestmark = pytest.mark.sql_heavy

ODD_XML = [
    '<?xml version="1.0" encoding="ISO-8859-1"?><o a="é &amp; &lt;" b="">x<i>1</i>y<![CDATA[<z>]]><i k="2"/>w</o>',
    '<o xmlns="urn:a" xmlns:p="urn:p"><p:i p:k="1" xml:lang="en"><i xmlns="">in</i></p:i><!--c-->t<?pi some?></o>',
    '<!DOCTYPE o [<!ENTITY a "A\'s"><!-- it\'s ] --><!ENTITY b "&a;<i>B</i>">]><o k="&a;">1&b;2</o>',
    "before<i>one</i>between<i><i><i>deep</i></i>tail</i>after",
    "",
    None,
]
ODD_JSON = [
    ('{"b": 4.50, "a b": true, "n": null, "z": {}, "lines": [{"sku": "x"}, null, 7], "e": []}',
     '<j a_b="true" b="4.5"><lines sku="x"/><lines>7</lines><z/></j>'),
    ('[["p", "q"], {"m": [[1], []]}]', "<j><j>p</j><j>q</j></j><j><m><m>1</m></m><m/></j>"),
    ('"<plain>"', "<j>&lt;plain&gt;</j>"),
    ("null", ""),
    ("[]", ""),
    (None, ""),
]  # fmt: skip


def _document(number):
    draw = random.Random(number)
    lines = "".join(f'<line sku="s{draw.randrange(4)}"/>' for _ in range(draw.randint(1, 3)))
    extra = "<gift><card/></gift>" if number % 2 else "<invoice><vat/></invoice>"
    return f"<order><size>{number % 2 * 10 + draw.randrange(5)}</size>{lines}{extra}</order>"


@pytest.fixture(scope="module")
def held(module_dsn, tmp_path_factory):
    dsn, folder = module_dsn(), tmp_path_factory.mktemp("orders")
    with psycopg.connect(dsn, autocommit=True) as pg, xdmsql.connect(dsn) as db:
        pg.execute("CREATE TABLE odd (id int PRIMARY KEY, x xml, tags text[], j json)")
        for number, (xml, (json, _)) in enumerate(zip(ODD_XML, ODD_JSON, strict=True)):
            pg.execute("INSERT INTO odd VALUES (%s, %s, '{t}', %s)", [number, xml, json])
        pg.execute("CREATE TABLE orders (id int PRIMARY KEY, kind text, doc xml)")
        for number in range(40):
            kind = "gift" if number % 2 else "firm"
            pg.execute("INSERT INTO orders VALUES (%s, %s, %s)", [number, kind, _document(number)])
            (folder / kind).mkdir(exist_ok=True)
            (folder / kind / f"{number:02}.xml").write_text(_document(number))
        db.load(folder, name="files")
        db.attach("odd"), db.attach("orders")
        yield db, pg


def _canonical(element):
    return etree.tostring(element, method="c14n", exclusive=True)


def _expected_row(number):
    xml = ODD_XML[number]
    if xml and xml.startswith(("<?xml", "<!DOCTYPE")):
        xml = etree.tostring(etree.fromstring(xml.encode("latin-1")), encoding="unicode")
    held = "" if xml is None else f"<x>{xml}</x>"
    return etree.fromstring(f'<ROW id="{number}"><tags>t</tags>{held}{ODD_JSON[number][1]}</ROW>')


def test_a_row_holds_its_documents(held):
    db, _ = held
    rows = etree.fromstring("".join(db["odd"].xml()))
    assert [*map(_canonical, rows)] == [_canonical(_expected_row(number)) for number in range(len(ODD_XML))]
    (last,) = etree.fromstring("".join(db["odd"].xml(limit=1, sort="id:desc")))
    assert _canonical(last) == _canonical(_expected_row(5))


def test_paths_into_documents_agree_with_lxml(held):
    db, _ = held
    table = etree.Element("TABLE")
    table.extend(map(_expected_row, range(len(ODD_XML))))
    copy = db.attach("odd", snapshot=True, name="frozen")
    for path in (
        "ROW/x",
        ".//*[local-name() = 'i']/../text()",
        "ROW[j/lines/@sku = 'x']/x/*/@*",
        "ROW/j/j[2]/../../@id",
    ):
        nodes = table.xpath(path)
        assert list(copy.xpath(path)) == [node if isinstance(node, str) else node.xpath("string()") for node in nodes]
    with pytest.raises(InputError, match="Did you mean lines"):
        copy.xpath("ROW/j/linez")


def test_a_statement_that_touches_no_document_shreds_none(held):
    db, _ = held
    steps = [step.name for step in db.mine_itemsets("orders", group="id", item="kind", count=2).steps]
    assert steps and not {"xml_pieces", "nodes"} & set(steps)


def test_a_bare_name_is_found_within_the_documents(held):
    db, pg = held
    found = db.mine_itemsets("orders", group="id", item="sku", count=1, max_size=1, name="skus")
    counts = pg.execute("SELECT sku::text, count(DISTINCT id) FROM orders, unnest(xpath('//@sku', doc)) sku GROUP BY 1")
    assert {row["items"][0]: row["count"] for row in found.rows()} == dict(counts)
    assert "ROW/doc/order/line/@sku" in [one["path"] for one in db["orders"].describe()]


def test_trees_are_those_of_the_same_files(held):
    db, _ = held

    def patterns(item):
        return sorted((row["pattern"], row["count"]) for row in item.rows())

    assert patterns(db.mine_subtrees("orders", count=8)) == patterns(db.mine_subtrees("files", count=8))
    model = db.mine_classifier("orders", class_="kind")
    assert model.kind == db.mine_classifier("files").kind
    assert all(row["class"] == ("gift" if row["unit"] % 2 else "firm") for row in db.classify(model, "orders").rows())
    own = {row["unit"]: row["cluster"] for row in db.mine_clusters("orders").rows()}
    pairs = {(own[int(row["unit"][-6:-4])], row["cluster"]) for row in db.mine_clusters("files").rows()}
    assert len(pairs) == len(set(own.values())) == len({cluster for _, cluster in pairs}) > 1
    assert {row["unit"]: row["cluster"] for row in db.assign("orders_clusters", "orders").rows()} == own


def test_a_tree_tests_values_within_documents_and_a_selection_keeps_them(held):
    db, _ = held
    model = db.mine_tree("orders", class_="kind")
    assert "doc/order/size" in model.text()
    (large,) = db.select("orders", where="doc/order/size >= 10", name="large")
    assert {(row["unit"] % 2, row["class"]) for row in db.classify(model, large, name="kinds").rows()} == {(1, "gift")}


@pytest.mark.parametrize(("kind", "opening", "closing"), [("xml", "<a>", "</a>"), ("jsonb", '{"a": [', "]}")])
def test_nesting_has_a_limit(held, kind, opening, closing):
    db, _ = held

    def nested(depth):
        query = f"SELECT (repeat('{opening}', {depth}) || repeat('{closing}', {depth}))::{kind} AS a"
        return db.attach(query=query, name="deep").xpath("count(.//a)")

    assert nested(MAX_COLUMN_DEPTH) >= MAX_COLUMN_DEPTH
    with pytest.raises(LimitError, match="nests deeper"):
        nested(MAX_COLUMN_DEPTH + 3)


def test_a_few_large_documents_are_shredded_on_several_connections(dsn, pg):
    pg.execute(
        "CREATE TABLE large AS SELECT id, ('<a><b>' || repeat('word ', 4000) || '</b></a>')::xml AS doc "
        "FROM generate_series(1, 4) id"
    )
    with xdmsql.connect(dsn, connections=2) as db:
        found = db.mine_subtrees(db.attach("large"), count=4, min_size=2)
        assert [(row["pattern"], row["count"]) for row in found] == [("a(b)", 4)]
        assert sum(step.name == "xml_pieces" for step in found.steps) == 2

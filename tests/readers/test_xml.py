"""XML comes back out as it went in, or is refused with its place."""

import gzip
import io
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from lxml import etree

from xdmsql.errors import InputError, LimitError
from xdmsql.readers import files, xml_nodes, xml_stream

pytestmark = pytest.mark.sql_heavy


def parsed(content):
    parser = etree.XMLParser(huge_tree=True, collect_ids=False, attribute_defaults=True)
    return etree.parse(io.BytesIO(content.encode() if isinstance(content, str) else content), parser)


def canonical(tree):
    return etree.tostring(tree, method="c14n").decode()


def exported(item):
    return canonical(parsed("".join(item.xml())))


def events(node):
    """What canonical XML keeps of a node, wherever it stands. libxml2 canonicalises only whole documents well."""
    if not isinstance(node.tag, str):
        return [getattr(node, "target", "comment"), node.text or ""]
    scope = {prefix: uri for prefix, uri in node.nsmap.items() if uri}
    children = [(events(child), child.tail or "") for child in node]
    return [node.tag, node.prefix, scope, dict(node.attrib), node.text or "", children]


def top_level(tree):
    root = tree.getroot()
    return [events(node) for node in (*reversed(list(root.itersiblings(preceding=True))), root, *root.itersiblings())]


def alone(holder):
    return parsed("".join(etree.tostring(node, encoding=str) for node in holder))


class OnlyExistingFiles(etree.Resolver):
    def resolve(self, url, public_id, context):
        return None if Path(url).is_file() else self.resolve_string("", context)


def public_document(path):
    parser = etree.XMLParser(attribute_defaults=True, resolve_entities=True, no_network=True, collect_ids=False)
    parser.resolvers.add(OnlyExistingFiles())
    return etree.parse(path, parser)


def test_the_public_documents_export_equal_to_their_input(db, shared):
    folders = [path for path in (shared / "data/xml").iterdir() if path.is_dir() and path.name != "ill-formed"]
    item = db.load(folders, name="documents")
    holders = parsed("".join(item.xml())).getroot()
    in_view = parsed(db.export()).find("XDM-DATA-ITEM/DOCUMENTS")
    assert len(holders) == 185
    is_same = etree.tostring(in_view, with_tail=False) == etree.tostring(holders)
    assert is_same  # apart, or a failure would compare megabytes line by line
    for holder in holders:
        original = public_document(shared / "data/xml" / holder.get("File"))
        assert [events(node) for node in holder] == top_level(original), holder.get("File")
        # Canonical XML 1.0 has no form for the relative namespace URIs that some of these declare.
        assert etree.tostring(alone(holder), method="c14n2") == etree.tostring(original, method="c14n2")


def test_the_ill_formed_public_document_is_refused_with_its_line(cli, shared):
    answer = cli("load", shared / "data/xml")
    assert answer.status == 2
    assert "dblp-undeclared-entities.xml:24: Not well-formed XML: Entity 'eacute' not defined" in answer.err


PIECES = ["a", " ", "\n", "\t", "é", "%s", "\\N", "\\", "'", ">", "&amp;", "&lt;", "&#13;", "&#10;", "&#x1F600;", "&e;"]
texts = st.lists(st.sampled_from(PIECES), max_size=3).map("".join)
remarks = st.sampled_from(["<!--a & <b>\\-->", "<!---->", "<?pi?>", "<?pi a='<'?>", "<?other %d ?>"])
leaves = texts | remarks | st.sampled_from(["<![CDATA[<&]]]]><![CDATA[>]]>", "&markup;"])


@st.composite
def elements(draw, scope=(), depth=0):
    prefixes, uris = st.sampled_from(["", "p", "q"]), st.sampled_from(["urn:one", "urn:two"])
    declared = draw(st.just({}) | st.dictionaries(prefixes, uris))
    if "" in declared and draw(st.booleans()):
        declared[""] = ""
    scope = sorted({*scope, *filter(None, declared)})
    qualifiers = st.sampled_from(["", *(f"{prefix}:" for prefix in scope)])
    name = draw(qualifiers) + draw(st.sampled_from(["a", "b", "é"]))
    markup = "".join(f' xmlns{":" * bool(prefix)}{prefix}="{uri}"' for prefix, uri in declared.items())
    for attribute in draw(st.lists(st.sampled_from(["x", "y", "xml:lang"]), unique=True, max_size=2)):
        markup += f' {"" if ":" in attribute else draw(qualifiers)}{attribute}="{draw(texts)}"'
    content = elements(scope, depth + 1) | leaves if depth < 3 else leaves
    return f"<{name}{markup}>{''.join(draw(st.lists(content, min_size=depth < 2, max_size=4)))}</{name}>"


@st.composite
def documents(draw):
    root, encoding = draw(elements()), draw(st.sampled_from(["UTF-8", "UTF-16", "ISO-8859-1", "windows-1252"]))
    doctype = '<!DOCTYPE a [<!ENTITY e "&#233;e"><!ENTITY markup "x<!--m-->&e;">]>'
    before, after = ("".join(draw(st.lists(remarks, max_size=2))) for _ in "ab")
    prolog = f'<?xml version="1.0" encoding="{encoding}"?>{doctype * ("&e;" in root or "&markup;" in root)}'
    return f"{prolog}{before}{root}{after}".encode(encoding)


@given(st.lists(documents(), min_size=1, max_size=6), st.sampled_from([7, 16, 61, 2**16]), st.sampled_from([3, 5000]))
def test_random_documents_survive_streaming(module_db, tmp_path_factory, contents, chunk, exact_paths):
    folder = tmp_path_factory.mktemp("random")
    (folder / "0.xml.gz").write_bytes(gzip.compress(contents[0]))
    for number, content in enumerate(contents[1:], 1):
        (folder / f"{number}.xml").write_bytes(content)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(xml_stream, "_CHUNK", chunk)
        patch.setattr(xml_nodes, "EXACT_PATHS", exact_paths)
        item = module_db.load(folder if contents[1:] else folder / "0.xml.gz", name="random")
    tree = parsed("".join(item.xml()))
    found = [alone(holder) for holder in tree.getroot()] if contents[1:] else [tree]
    module_db.drop("random")
    assert [top_level(one) for one in found] == [top_level(parsed(content)) for content in contents]
    if not contents[1:]:
        assert canonical(tree) == canonical(parsed(contents[0]))


def test_a_root_is_found_after_more_instructions_than_the_summary_holds(module_db, write):
    instructions = "".join(f"<?p{number}?>" for number in range(xml_nodes.EXACT_PATHS))
    item = module_db.load(write("late.xml", f"{instructions}<a><b/></a>"))
    assert parsed("".join(item.xml())).xpath("count(/a/b | /processing-instruction())") == xml_nodes.EXACT_PATHS + 1


@pytest.mark.parametrize(
    "contents",
    [
        ['<a xmlns:p="urn:x"><b/></a>', '<a xmlns:q="urn:x"><b/></a>', '<a xmlns="urn:x"><b/></a>', "<a><b/></a>"],
        [
            '<a xmlns:p="u:x" xmlns:q="u:x" p:k="1"><b p:k="1"/><b q:k="2"/></a>',
            '<a xmlns:p="u:x" xmlns:q="u:x" q:k=""/>',
        ],
        ['<a><b/><b xmlns:p="urn:x"/><b/></a>', "<?one a?><a/><?two b?>"],
    ],
)
@pytest.mark.parametrize("chunk", [5, 2**16])
def test_prefixes_are_not_taken_from_similar_nodes(module_db, write, tmp_path, monkeypatch, contents, chunk):
    monkeypatch.setattr(xml_stream, "_CHUNK", chunk)
    for number, content in enumerate(contents):
        write(f"{number}.xml", content)
    holders = (f'<DOCUMENT File="{n}.xml" Folder="">{content}</DOCUMENT>' for n, content in enumerate(contents))
    expected = parsed(f"<DOCUMENTS>{''.join(holders)}</DOCUMENTS>")
    assert exported(module_db.load(tmp_path, name="similar")) == canonical(expected)


def test_a_document_stands_unchanged_in_a_view(db, write):
    content = '<!--c--><a xmlns="urn:x" k="&#9;&quot;">x<b xmlns="">&#13;</b>\x85<?p q?></a>'
    db.load(write("a.xml", content))
    holder = parsed(db.export()).find("XDM-DATA-ITEM")
    assert [events(node) for node in holder] == top_level(parsed(content))


def test_a_dtd_cannot_bring_in_the_text_of_another_file(module_db, write):
    write("private.txt", "secret")
    write("a.dtd", """<!-- a --><!ENTITY % file SYSTEM "private.txt"><!ENTITY text "%file;">""")
    with pytest.raises(InputError, match=r"external entity .*private\.txt"):
        module_db.load(write("a.xml", '<!DOCTYPE a SYSTEM "a.dtd"><a>&text;</a>'))


def test_a_dtd_in_the_folder_gives_entities_and_defaults(module_db, write):
    write("dtd/letters.ent", '<!ENTITY uuml "&#252;">')
    write("dtd/my a.dtd", '<!ENTITY % l SYSTEM "letters.ent"> %l; <!ATTLIST a kind CDATA "plain">')
    item = module_db.load(write("a.xml", '<!DOCTYPE a SYSTEM "dtd/my%20a.dtd"><a>M&uuml;ller &amp; Co</a>'))
    assert exported(item) == '<a kind="plain">Müller &amp; Co</a>'


@pytest.mark.parametrize("chunk", [16, 2**16])
@pytest.mark.parametrize(
    ("doctype", "message"),
    [
        ('SYSTEM "../outside.dtd"', "read only from the document's folder"),
        ('SYSTEM "{outside}"', "read only from the document's folder"),
        ('SYSTEM "file://{outside}"', "read only from the document's folder"),
        ('SYSTEM "link.dtd"', "read only from the document's folder"),
        ('[<!ENTITY % p SYSTEM "../outside.dtd"> %p;]', "read only from the document's folder"),
        ('[<!ENTITY e SYSTEM "beside.txt">]', "external entity"),
        ('[<!ENTITY e SYSTEM "{outside}">]', "external entity"),
        ('SYSTEM "beside.dtd" [<!ENTITY e SYSTEM "beside.dtd">]', "external entity"),
    ],
)
def test_no_other_file_is_read(module_db, write, monkeypatch, doctype, message, chunk):
    monkeypatch.setattr(xml_stream, "_CHUNK", chunk)
    outside = write("outside.dtd", '<!ENTITY e "private">')
    write("in/beside.dtd", "<!-- private -->")
    write("in/beside.txt", "private").with_name("link.dtd").symlink_to(outside)
    with pytest.raises(InputError, match=message):
        module_db.load(write("in/a.xml", f"<!DOCTYPE a {doctype.format(outside=outside)}><a>&e;</a>"))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("<a>\n<b></a>", r":2: Not well-formed"),
        ("<a>\n\n<p:b/></a>", r":3: .*prefix p"),
        ("<a><b/>\n<b>", r":2: Not well-formed"),
        ("<a/>\ntext", r":2: Not well-formed"),
        ("<a>\n\0</a>", r":2: Not well-formed"),
        ('<!DOCTYPE a SYSTEM "absent.dtd">\n<a k="&uuml;"/>', r":2: .*lacks absent.dtd"),
        (b"<a>caf\xe9</a>", "Save it as UTF-8"),
        ("", "empty"),
    ],
)
def test_a_bad_file_in_a_folder_is_named_and_nothing_is_stored(module_db, write, tmp_path, content, message):
    write("a.xml", "<a/>")
    write("sub/bad.xml", content)
    with pytest.raises(InputError, match=rf"sub/bad\.xml.*{message}"):
        module_db.load(tmp_path, name="broken")
    assert "broken" not in module_db


def test_the_deepest_document_loads(module_db, write):
    content = "<a>" * xml_stream.MAX_DEPTH + "</a>" * xml_stream.MAX_DEPTH
    assert exported(module_db.load(write("deep.xml", content))) == content


LAUGHS = "".join(f'<!ENTITY e{n} "{f"&e{n - 1};" * 10}">' for n in range(1, 10))
PAST_A_LIMIT = {
    "just too deep": ("<a>" * 501 + "</a>" * 501, "deeper than 500"),
    "far too deep": ("<a>" * 100_000, "deeper than 500"),
    "nested entities": (f'<!DOCTYPE a [<!ENTITY e0 "ha">{LAUGHS}]><a>&e9;</a>', "Entities expand"),
    "repeated entity": (f'<!DOCTYPE a [<!ENTITY e "{"x" * 50_000}">]><a>{"<b>&e;</b>" * 9000}</a>', "Entities expand"),
    "text": (f"<a>{'x' * 600_000}</a>", "longer than"),
    "attribute": (f"<a><b k='{'x' * 600_000}'/></a>", "longer than"),
    "root attribute": (f"<a k='{'x' * 600_000}'/>", "longer than"),
}


@pytest.mark.parametrize("case", PAST_A_LIMIT)
def test_limits(module_db, write, monkeypatch, case):
    monkeypatch.setattr(xml_stream, "MAX_FIELD", files.MAX_FIELD // 256)
    content, message = PAST_A_LIMIT[case]
    with pytest.raises(LimitError, match=message):
        module_db.load(write("large.xml", content))


def test_a_tag_with_many_attributes_keeps_their_prefixes_and_values(module_db, write):
    attributes = " ".join(f'{("", "p:", "q:")[n % 3]}a{n}="{n}&amp;%s"' for n in range(300))
    text = f'<r xmlns:p="urn:one" xmlns:q="urn:one"><e {attributes}></e></r>\n'
    assert "".join(module_db.load(write("many.xml", text)).xml()) == text

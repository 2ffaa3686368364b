import sys

from lxml import etree

from xdmsql.schema.names import distinct, sql_name, xml_name


def test_every_character_gives_a_name_that_xml_takes():
    characters = [chr(code) for code in (*range(0x10000), *range(0x10000, sys.maxunicode, 97))]
    names = {xml_name(character * 2) for character in characters}
    assert {node.tag for node in etree.fromstring("<a>" + "".join(f"<{name}/>" for name in names) + "</a>")} == names


def test_a_name_that_needs_no_change_keeps_its_meaning():
    assert distinct(["a b", "a_b", "a_b"], xml_name) == ["a_b_2", "a_b", "a_b_3"]
    assert distinct(["Price", "price", "2nd"], sql_name) == ["price_2", "price", "_2nd"]

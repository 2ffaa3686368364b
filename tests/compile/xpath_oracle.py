"""lxml's answer to an expression, and strategies that write expressions."""

import math
import re

import pytest
from hypothesis import strategies as st
from lxml import etree

AXES = [
    *("child", "descendant", "descendant-or-self", "parent", "ancestor", "ancestor-or-self", "self"),
    *("following", "following-sibling", "preceding", "preceding-sibling"),
]


def root_of(item):
    return etree.fromstring("".join(item.xml()))


def string_value(node):
    if isinstance(node, str):
        return str(node)
    if isinstance(node, tuple):  # a namespace
        return node[1]
    return node.xpath("string()") if isinstance(node.tag, str) else node.text or ""


def expected(root, expression, namespaces=None):
    answer = root.xpath(expression, namespaces=namespaces)
    if not isinstance(answer, list):
        return answer
    # lxml leaves the document node out of a list.
    has_document = root.xpath(f"count({expression})", namespaces=namespaces) > len(answer)
    return [root.xpath("string(/)")] * has_document + [string_value(node) for node in answer]


def assert_agrees(item, root, expression, namespaces=None):
    actual, wanted = item.xpath(expression, namespaces), expected(root, expression, namespaces)
    if isinstance(wanted, float):
        assert isinstance(actual, float), expression
        assert actual == pytest.approx(wanted, rel=1e-12, abs=0) or (math.isnan(actual) and math.isnan(wanted)), (
            expression
        )
    else:
        assert actual == wanted, expression


def grammar(elements, attributes, values, kinds=("node()", "text()")):
    """Attributes only end a path, because libxml2 departs from XPath on the axes that leave one."""
    return {
        "ANY": ["NODES", "//*[TRUTH]", "//*[TRUTH]/ATTRIBUTE", "count(//TEST[TRUTH])", "FUNCTION(NODES)", "TRUTH"],
        "FUNCTION": ["count", "sum", "string", "name", "local-name", "number", "string-length"],
        "NODES": [
            "ATTRIBUTE",
            "PATH",
            "PATH",
            "PATH/ATTRIBUTE",
            "(PATH | PATH)",
            "(PATH)[PLACE]",
            "(PATH | PATH)/STEP",
        ],
        "PATH": [
            "STEP",
            "STEP",
            "//STEP",
            ".//STEP",
            "../STEP",
            "../../STEP",
            "/*/STEP",
            "//*/STEP",
            "PATH/STEP",
            "PATH//STEP",
        ],
        "STEP": ["AXISTEST", "AXISTEST", "AXISTEST[PLACE]", "AXISTEST[TRUTH]", "AXISTEST[TRUTH][PLACE]", ".."],
        "AXIS": ["", "", "", *(f"{axis}::" for axis in AXES)],
        "TEST": ["*", "*", *elements, *kinds],
        "ATTRIBUTE": [f"@{name}" for name in (*attributes, "*")],
        "PLACE": ["1", "2", "last()", "last() - 1", "position() < 3", "position() > 1", "position() mod 2 = 0][1"],
        "TRUTH": [
            *("NODES", "not(TRUTH)", "NODES = TEXT", "NODES != TEXT", "NODES RELATION NODES", "NODES RELATION 2"),
            *("NODES = true()", "count(NODES) RELATION 2", "contains(NODES, TEXT)", "(TRUTH) or (TRUTH)"),
            *(
                "(TRUTH) and (TRUTH)",
                "ATTRIBUTE = AXISTEST/ATTRIBUTE",
                ". = AXISTEST",
                "../* = .",
                "ATTRIBUTE RELATION ../*/ATTRIBUTE",
                "AXISTEST",
                "AXISTEST RELATION 2",
                "sum(../*/ATTRIBUTE) > 2",
            ),
        ],
        "RELATION": ["=", "!=", "<", "<=", ">", ">="],
        "TEXT": [f"'{value}'" for value in values],
    }


def written(rules, pick, symbol="ANY", depth=0):
    """Each rule's first form ends the recursion."""
    form = pick(rules[symbol]) if depth < 7 else rules[symbol][0]
    return re.sub("|".join(rules), lambda found: written(rules, pick, found[0], depth + 1), form)


@st.composite
def expressions(draw, *vocabulary):
    return written(grammar(*vocabulary), lambda forms: draw(st.sampled_from(forms)))

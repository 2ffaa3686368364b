"""Steps and totals on one side of a node, which have shortcuts so that long runs of siblings take linear time."""

from unittest.mock import patch

import pytest
from lxml import etree

from tests.compile.xpath_oracle import assert_agrees

pytestmark = pytest.mark.sql_heavy

TREE = (
    '<r>s<a v="1"><b v="2"><c/>t<!--u--></b>v</a>w<a v="4"><b><c v="x"><a/>x</c>y</b>z<b v="8">1</b></a>'
    '<a v="16">2<c/><b v="32"><c/></b></a>e<?p q?>f</r>'
)
SIDES = ("following", "preceding")


@pytest.fixture(scope="module")
def tree(module_db, tmp_path_factory):
    path = tmp_path_factory.mktemp("neighbours") / "tree.xml"
    path.write_text(TREE)
    return module_db.load(path)


@pytest.mark.parametrize("side", SIDES)
@pytest.mark.parametrize("step", ["node()[1]", "text()[1]", "text()[3]", "text()[. != 'y'][2]", "b[position() < 3]"])
def test_the_nearest_nodes_of_each_node(tree, side, step):
    """In a predicate, since a union over all the nodes would hide what each one finds."""
    found = f"{side}::{step}"
    for test in (f"contains('tvxz1f', {found})", f"contains('swyz2', {found}) or {found}/self::b"):
        assert_agrees(tree, etree.XML(TREE), f"//node()[{test}]")


@pytest.mark.parametrize("axis", [*SIDES, *(f"{side}-sibling" for side in SIDES)])
def test_totals_on_one_side(tree, axis):
    totals = ["count({}::*)", "count({}::node())", "count({}::a[@v > 1]/b)", "sum({}::*/@v)", "sum({}::b/@v)"]
    with patch("xdmsql.compile.xpath.lookups.LARGE_FAMILY", 6):
        for total in (template.format(axis) for template in totals):
            assert_agrees(tree, etree.XML(TREE), f"//*[{total} mod 3 = 1 or {total} != {total}]")

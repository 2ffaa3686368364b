"""An empty result says why it is empty."""

import pytest

pytestmark = pytest.mark.sql_heavy


@pytest.mark.parametrize(
    ("kind", "arguments", "reason"),
    [
        ("itemsets", {"count": 4}, "highest support is 0.75 (a count of 3), of tea"),
        ("itemsets", {"count": 3, "bar": "tea"}, "highest support is 0.5 (a count of 2), of jam"),
        ("rules", {"count": 3, "bar": "tea"}, "highest support is 0.5 (a count of 2), of jam"),
        ("rules", {"count": 4, "bar_body": "tea"}, "highest support is 0.75 (a count of 3), of tea"),
        ("itemsets", {"count": 1, "bar": ["tea", "jam"]}, "RULE-ELEMENT selects and BAR allows"),
        ("rules", {"count": 9}, "highest support is 0.75"),
        ("itemsets", {"support": 0.5, "where": "@basket > 9"}, "selects no groups"),
        ("itemsets", {"count": 1, "min_size": 3}, "no frequent itemset has 3 items"),
        ("rules", {"count": 2}, "no frequent itemset is large enough"),
        ("rules", {"count": 1, "confidence": 0.9}, "highest confidence is 0.5"),
    ],
)
def test_the_reason_is_given(module_db, write, kind, arguments, reason):
    module_db.load(write("few.csv", "basket,item\n1,tea\n1,tea\n1,jam\n2,tea\n3,tea\n4,jam\n"))
    (found,) = module_db.run_shortcut(kind, "few", **arguments)
    assert found.rows() == []
    assert reason in found.notes[-1]

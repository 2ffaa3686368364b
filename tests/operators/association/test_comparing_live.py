import re

import pytest

import xdmsql

MINING = """
<MINE-RULE>
  <SOURCE item="lines"/><GROUPING select="ROW" common-value="@basket"/>
  <RULE-SCHEMA>
    <BODY-SCHEMA><RULE-ELEMENT name="item" select="@item"/></BODY-SCHEMA>
    <HEAD-SCHEMA><RULE-ELEMENT name="item" select="@item"/></HEAD-SCHEMA>
  </RULE-SCHEMA>
  <MEASURES><SUPPORT count="1"/><CONFIDENCE threshold="{confidence}"/></MEASURES>
</MINE-RULE>
"""
ADD = "INSERT INTO lines SELECT (SELECT max(basket) + 1 FROM lines), unnest(ARRAY['tea', 'jam'])"


@pytest.mark.parametrize("old", ['<SOURCE item="rules"/>', MINING.format(confidence=0)], ids=["stored", "mined"])
def test_mining_and_measuring_see_one_moment(db, dsn, pg, old):
    pg.execute("CREATE TABLE lines (basket, item) AS VALUES (1, 'tea'), (1, 'jam'), (2, 'tea')")
    db.attach("lines")
    db.mine_rules("lines", count=1, name="rules")
    sides = f"<OLD>{old}</OLD><NEW>{MINING.format(confidence=1)}</NEW>"
    with xdmsql.connect(dsn, on_step=lambda *_: pg.execute(ADD)) as busy:
        rows = busy.apply(f'<COMPARE-RULES>{sides}<OUTPUT Name="changes"/></COMPARE-RULES>')[0].rows()
    assert [row["status"] for row in rows] == ["gone", "kept"]
    assert rows[0]["new_count"] == rows[1]["new_count"]


def test_mining_and_measuring_share_one_reading_of_each_side(db, pg):
    pg.execute("CREATE TABLE lines (basket, item) AS VALUES (1, 'tea'), (1, 'jam'), (2, 'tea')")
    db.attach("lines")
    sides = f"<OLD>{MINING.format(confidence=0)}</OLD><NEW>{MINING.format(confidence=1)}</NEW>"
    (changes,) = db.apply(f'<COMPARE-RULES>{sides}<OUTPUT Name="changes"/></COMPARE-RULES>')
    assert [(row["status"], row["new_confidence"]) for row in changes.rows()] == [("gone", 0.5), ("kept", 1)]
    assert [step.name for step in changes.steps].count("postings") == 2


@pytest.mark.parametrize(
    ("options", "read"),
    [
        ({}, set()),
        ({"weight": "price", "having": "sum(day) > 0"}, {"price", "day"}),
        ({"item": ["item", "price"], "bins": "price=2", "label": "aisle"}, {"price", "aisle"}),
        ({"cluster": "day", "head_cluster": "same", "condition": "BODY/@price <= HEAD/@price"}, {"price", "day"}),
        ({"taxonomy": "sales", "member": "item", "level": "aisle"}, {"aisle"}),
        ({"connectives": "AND NOT", "partition": "day"}, {"day"}),
        ({"where": "preceding-sibling::ROW/@remark"}, {"price", "day", "aisle", "remark"}),
    ],
)
def test_only_the_columns_that_a_side_reads_are_copied(module_db, options, read):
    module_db.sql(
        """
        CREATE TABLE IF NOT EXISTS public.sales AS
        SELECT n / 3 AS basket, 'i' || n % 5 AS item, n / 12 AS year, n % 7 AS shop, n % 4 AS price,
               n / 6 % 2 + 1 AS day, 'a' || n % 5 % 2 AS aisle, 'none' AS remark
        FROM generate_series(0, 23) n
        """
    )
    sides = {"old_where": "@year = 0", "new_where": "@shop > 0", "group": "basket", "item": "item", "count": 1}
    module_db.attach("public.sales", snapshot=True)
    expected = module_db.compare("sales", **sides | options).rows()
    module_db.attach("public.sales")
    changes = module_db.compare("sales", **sides | options)
    (copying,) = (step.sql for step in changes.steps if step.name == "copy_rows")
    assert set(re.findall(r'"(\w+)"::\w+ AS', copying)) == {"basket", "item", "year", "shop"} | read
    assert changes.rows() == expected != []

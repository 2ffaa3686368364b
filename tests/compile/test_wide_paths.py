"""Paths over very many columns compile to statements that read the table once."""

import pytest

from tests.compile.xpath_oracle import assert_agrees, root_of
from xdmsql.errors import LimitError

pytestmark = pytest.mark.sql_heavy

COLUMNS = 40


@pytest.fixture(scope="module")
def wide(module_db):
    values = ", ".join(f"nullif((i * {n + 1} + i / {n + 2}) % 4, 3) AS c{n}" for n in range(COLUMNS))
    module_db.sql(f"CREATE TABLE public.wide AS SELECT {values}, 'x' || i % 2 AS word FROM generate_series(1, 30) i")
    return module_db.attach("public.wide")


def test_every_column_is_an_item_after_one_scan(module_db, wide):
    found = module_db.mine_itemsets("wide", item="@*", count=1, max_size=1)
    counts = module_db.sql(
        "SELECT key || '=' || value AS item, count(*) FROM public.wide, jsonb_each_text(to_jsonb(wide)) "
        "WHERE value IS NOT NULL GROUP BY 1"
    )
    assert {row["items"][0]: row["count"] for row in found.rows()} == {row["item"]: row["count"] for row in counts}
    assert max(step.sql.count('"wide"') for step in found.steps) == 1


def test_the_members_of_many_arrays_are_children_in_order(module_db):
    arrays = ", ".join(f"(ARRAY[i, {n}, NULL])[1:(i + {n}) % 4] AS c{n}" for n in range(12))
    module_db.sql(f"CREATE TABLE public.arrays AS SELECT i, {arrays} FROM generate_series(1, 5) i")
    item = module_db.attach("public.arrays")
    root = root_of(item)
    for expression in ("ROW/*", "ROW[2]/c5/following-sibling::*", "ROW/c3[2]/preceding::*[1]", "ROW[* = 11]/@i"):
        assert_agrees(item, root, expression)


def test_comparisons_that_need_too_much_sql_are_refused(wide, monkeypatch):
    monkeypatch.setattr("xdmsql.compile.xpath.node_set.MAX_COMPARISON_SQL", 5000)
    assert wide.xpath("count(ROW[@word > 1])") == 0
    with pytest.raises(LimitError, match="5,000 characters of SQL"):
        wide.xpath(f"ROW[{' or '.join(['@word > 1'] * 50)}]")

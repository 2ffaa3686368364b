"""Many connections share the scan of a source, and find what one finds."""

import re
from collections import Counter

import pytest

import xdmsql
from xdmsql.errors import RunError

# The keys of a group lie on many pages, some of which a DELETE has emptied.
FILL = """
    INSERT INTO {table}
    SELECT CASE WHEN n % 97 > 0 THEN n % 301 * {step} - 150 END, nullif(n * n % 11, 4), repeat('x', 200)
    FROM generate_series(1, 900) n;
    DELETE FROM {table} WHERE ctid < '(3,0)'
    """
BASKETS = {"group": "basket", "item": "item", "count": 5, "name": "sets"}


@pytest.mark.parametrize("step", [1, 2**40])
@pytest.mark.parametrize("more", [{}, {"bar": "0"}], ids=["plain", "with a condition"])
def test_ranges_of_pages_hold_each_row_once(dsn, pg, forced, step, more):
    pg.execute("CREATE TABLE lines (basket bigint, item integer, filler text);" + FILL.format(table="lines", step=step))
    with xdmsql.connect(dsn, connections=8) as db:
        db.attach("lines")
        whole = db.mine_itemsets("lines", **BASKETS, **more)
        with forced("dense", split=True):
            shared = db.mine_itemsets("lines", **BASKETS, **more)
        assert Counter(one.name for one in shared.steps)["postings"] >= 4
        assert shared.rows() == whole.rows() != []
        assert shared.derivation.notes == whole.derivation.notes


def test_ranges_of_a_table_that_has_moved_are_neither_read_nor_reused(dsn, pg, forced, write):
    def move(name, text):
        if name == "postings" and (table := re.search(r'FROM ("xdm"."\w+")', text)) and not moved:
            moved.append(table[1])
            pg.execute(f"VACUUM FULL {table[1]}")

    moved = []
    with xdmsql.connect(dsn, connections=2, on_step=move) as db, forced("dense", split=True):
        db.load(write("lines.csv", "basket,item\n" + "".join(f"{n % 301},{n * n % 11}\n" for n in range(900))))
        with pytest.raises(RunError, match="rewritten while the run read it"):
            db.mine_itemsets("lines", **BASKETS | {"count": 7})
        runs = [db.mine_itemsets("lines", **BASKETS | {"count": count}) for count in (7, 6)]
        pg.execute(f"VACUUM FULL {moved[0]}")
        runs.append(db.mine_itemsets("lines", **BASKETS))
        assert [Counter(one.name for one in run.steps)["postings"] for run in runs] == [2, 0, 2]


def test_a_parent_table_is_read_whole(db, pg, forced):
    pg.execute("CREATE TABLE lines (basket bigint, item integer, filler text); CREATE TABLE more () INHERITS (lines)")
    pg.execute(FILL.format(table="more", step=1))
    db.attach("lines")
    expected = pg.execute("SELECT item::text, count(DISTINCT basket) FROM lines WHERE item >= 0 GROUP BY 1").fetchall()
    with forced("dense", split=True):
        found = db.mine_itemsets("lines", **BASKETS, max_size=1)
    assert {row["items"][0]: row["count"] for row in found} == dict(expected)
    assert Counter(one.name for one in found.steps)["postings"] == 1

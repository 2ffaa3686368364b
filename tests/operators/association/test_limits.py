"""A search past its limit is refused with advice, and one within it is whole."""

import pytest

from xdmsql.compile.association import sparse_plan
from xdmsql.errors import LimitError

pytestmark = pytest.mark.sql_heavy

EACH_LACKS_ONE = [[item for item in range(40) if item != lacking] for lacking in range(40)]


def as_text(baskets):
    return "".join(" ".join(map(str, basket)) + "\n" for basket in baskets)


@pytest.mark.parametrize(
    ("baskets", "arguments"),
    [
        ([range(40)], {"count": 1}),
        ([range(40)], {"count": 1, "max_size": 10}),
        (EACH_LACKS_ONE, {"count": 1}),
        (EACH_LACKS_ONE, {"count": 20}),
    ],
)
def test_an_explosion_is_refused_before_the_search(module_db, write, forced, plan, baskets, arguments):
    module_db.load(write("long.dat", as_text(baskets)))
    with forced(plan), pytest.raises(LimitError, match=r"5,000,000 itemsets.*Raise the support.*--limit"):
        module_db.mine_itemsets("long", **arguments)
    assert "long_itemsets" not in module_db


def test_one_huge_basket_among_small_ones_is_refused(module_db, write):
    module_db.load(write("huge.dat", as_text([range(20_000), *([item] for item in range(20_000))])))
    with pytest.raises(LimitError):
        module_db.mine_itemsets("huge", count=1)


def test_an_item_whose_baskets_would_not_fit_one_value_is_refused(module_db, write, forced, monkeypatch, split):
    """Item 1 is the rarest, and its baskets have 3 + 2 items."""
    module_db.load(write("wide.dat", as_text([[1, 2, 3], [1, 3], [2], [2], [3], [3]])))
    with forced("sparse", split):
        monkeypatch.setattr(sparse_plan, "MOST_MEMBERS", 5)
        assert len(module_db.mine_itemsets("wide", count=1, force=True)) == 7
        monkeypatch.setattr(sparse_plan, "MOST_MEMBERS", 4)
        with pytest.raises(LimitError, match=r"have 5 occurrences.*limit is 4\. Raise the support"):
            module_db.mine_itemsets("wide", count=1, force=True)


def test_sorted_baskets_tell_apart_more_items_than_a_byte_can(module_db, write, forced):
    pairs = [(item, (item + 1) % 600) for item in range(600)]
    module_db.load(write("ring.dat", as_text(pairs)))
    with forced("sparse"):
        module_db.mine_itemsets("ring", count=1, name="ring_sets")
    found = module_db.sql("SELECT items FROM ring_sets WHERE size = 2")
    assert sorted(sorted(map(int, row["items"])) for row in found) == sorted(map(sorted, pairs))


@pytest.mark.parametrize("items", [18, 22])
def test_too_many_rules_are_refused(cli, write, items):
    cli("load", write("long.dat", as_text([range(items)])))
    answer = cli("mine", "rules", "long", "--count", 1, "--max-head", "N")
    assert answer.status == 1
    assert "5,000,000 rules" in answer.err
    assert "--limit" in answer.err


@pytest.mark.parametrize(
    ("arguments", "size", "last_step"),
    [({}, 75, "rules"), ({"top": 1}, 75, "accepted_rules"), ({"max_head": 3, "min_head": 3}, 145, "heads_of_2")],
)
def test_the_limit_counts_the_rules_of_all_connections(module_db, write, forced, arguments, size, last_step):
    """Each connection stays within the limit, so only their sum can be refused."""
    module_db.load(write("one.dat", as_text([[1, 2, 3, 4, 5]])))
    with forced("dense", split=True):
        found = module_db.mine_rules("one", count=1, lift=1, force=True, limit=size, **arguments)
        assert [0 < step.rows < size - 1 for step in found.steps if step.name == last_step][:2] == [True, True]
        with pytest.raises(LimitError, match=f"{size - 1} rules"):
            module_db.mine_rules("one", count=1, lift=1, force=True, limit=size - 1, **arguments)


@pytest.mark.parametrize("kind", ["itemsets", "rules"])
def test_the_limit_is_exact(module_db, write, forced, plan, split, kind):
    module_db.load(write("five.dat", as_text([[1, 2, 3, 4, 5], [1, 2, 3], [2, 4], [5], [5, 5, 5, 5, 5, 5] * 9])))
    arguments, size = ({"confidence": 0, "max_head": "N"}, 3**5 - 2**6 + 1) if kind == "rules" else ({}, 2**5 - 1)

    def mine(limit):
        with forced(plan, split):
            return module_db.run_shortcut(kind, "five", count=1, force=True, limit=limit, **arguments)[0]

    assert len(mine(size)) == size
    with pytest.raises(LimitError, match=f"{size - 1} {kind}"):
        mine(size - 1)

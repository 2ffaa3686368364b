"""Neither a filtered result nor a kept step ever changes an answer."""

import itertools
import random
from collections import ChainMap
from pathlib import Path

import pandas as pd
import pytest

import xdmsql
from xdmsql.errors import InputError, LimitError

EXAMPLES = Path(__file__).parents[3] / "examples"
NUMBERS = itertools.count()
FILTER = "earlier_result (reused)"

BASKETS = {"source": "lines", "group": "receipt", "item": "product"}
KINDS = {"taxonomy": "kinds", "member": "product", "level": "kind"}
SUPPORT = [{"count": 2}, {"count": 3}, {"support": 0.25}, {"count": 5}, {"support": "12.5%"}, {"count": 30}]
CONFIDENCE = [{"confidence": value} for value in (0.1, 0.4, 0.5, 0.6, 1)]
LIFT = [{}, {}, {"lift": 1}, {"lift": 1.25}]
SIZES = [{}, {}, {"max_size": 3}, {"max_size": 2}, {"min_size": 2}, {"min_size": 2, "max_size": 3}]
SIDES = [{"max_head": 2}, {}, {"max_body": 1}, {"min_body": 2}, {"min_head": 2}]
MEASURES = [
    {"measure": ["jaccard", "phi", "imbalance", "fisher"]},
    {"measure": ["jaccard=0.25", "phi", "imbalance=0.5", "fisher"]},
    {"measure": ["jaccard", "phi=0.1", "imbalance=0.25", "fisher=0.4"]},
]
RULES, SETS = [SUPPORT, CONFIDENCE, LIFT, SIDES], [SUPPORT, SIZES]
TREES = {"source": "trees", "unit": "tree"}
VISITS = {"source": "club", "key": "member"}
MODES = ["visit(member_id: +member, id: -visit)", "visit(id: +visit, activity: #)", "member(id: +member, plan: #)"]

# The method, its fixed arguments, and the choices for each threshold, of which the first is the loosest.
SETTINGS = {
    "rules": ("rules", BASKETS, RULES),
    "measures": ("rules", BASKETS, [SUPPORT, MEASURES]),
    "partitions": ("rules", BASKETS | {"partition": "shop", "weight": "distinct"}, RULES),
    "maximal rules": ("rules", BASKETS | {"maximal": True}, [SUPPORT[:2], CONFIDENCE, SIDES]),
    "clusters": ("rules", BASKETS | {"cluster": "day", "head_cluster": "later"}, [SUPPORT, CONFIDENCE, LIFT]),
    "itemsets": ("itemsets", BASKETS, SETS),
    "closed": ("itemsets", BASKETS | KINDS | {"closed": True}, SETS),
    "maximal": ("itemsets", BASKETS | {"maximal": True}, [SUPPORT[:2], SIZES]),
    "subtrees": ("subtrees", TREES | {"weighted": True}, [SUPPORT[1:], SIZES, [{}, {"occurrences": 9}]]),
    "closed subtrees": ("subtrees", TREES | {"closed": True, "induced": True}, [SUPPORT, SIZES[2:]]),
    "atomsets": ("atomsets", VISITS | {"mode": MODES}, [SUPPORT]),
    "relational rules": ("atomsets", VISITS, [SUPPORT[1:], CONFIDENCE, LIFT]),
    "similarity": ("similarity", TREES, [[{"threshold": value} for value in (0.2, 0.5, 0.6, 0.75)]]),
}


@pytest.fixture(scope="module")
def loaded(module_db, tmp_path_factory):
    load(module_db, tmp_path_factory.mktemp("data"), random.Random(1))
    return module_db


def load(db, folder, chance):
    def tree(depth):
        label = chance.choice("abc")
        return f"<{label}>{''.join(tree(depth - 1) for _ in range(chance.randint(0, depth)))}</{label}>"

    lines = [
        (receipt, "north" if receipt % 3 else "south", chance.randint(1, 3), product, chance.randint(1, 9))
        for receipt in range(24)
        for product in chance.sample("abcdefg", chance.randint(1, 5))
    ]
    db.load(pd.DataFrame(lines, columns=["receipt", "shop", "day", "product", "price"]), name="lines")
    db.load(pd.DataFrame({"product": list("abcdefg"), "kind": list("xxxyyzz")}), name="kinds")
    (folder / "trees.xml").write_text(f"<all>{''.join(f'<tree>{tree(2)}{tree(1)}</tree>' for _ in range(16))}</all>")
    db.load(folder / "trees.xml")
    tables = (EXAMPLES / "member.csv", EXAMPLES / "visit.csv")
    db.load(*tables, name="club", keys=["member.id", "visit.id"], foreign_keys=["visit.member_id=member.id"])


def mine(db, method, source, **arguments):
    return getattr(db, f"mine_{method}")(source, **arguments)


def was_filtered(item):
    return [step.name for step in item.steps] == [FILTER]


def as_seen(item):
    return item.rows(), item.notes, "".join(item.xml()).replace(item.name, ""), item.derivation.statement


def checked(db, method, arguments):
    """Whether the run was filtered."""
    arguments = arguments | {"name": f"result {next(NUMBERS)}"}
    found = mine(db, method, **arguments)
    seen, filtered = as_seen(found), was_filtered(found)
    fresh = mine(db, method, **arguments, force=True)
    assert not any("reused" in step.name for step in fresh.steps)
    assert seen == as_seen(fresh), arguments
    return filtered


def check_sequence(db, setting, chance, length):
    """Gives the number of runs that were filtered."""
    method, fixed, choices = setting
    sequence = [[chance.choice(options) for options in choices] for _ in range(length)]
    sequence[1] = [options[0] for options in choices]
    sequence[-1] = [options[1] if number == 0 else options[0] for number, options in enumerate(choices)]
    return sum(checked(db, method, dict(ChainMap(fixed, *chosen))) for chosen in sequence)


@pytest.mark.parametrize("name", SETTINGS)
def test_any_sequence_of_thresholds_gives_what_fresh_runs_give(loaded, name):
    filtered = check_sequence(loaded, SETTINGS[name], random.Random(name), 4)
    assert filtered or "maximal" in name


def test_a_completed_statement_spells_its_threshold_as_a_fresh_run_does(db, write):
    db.load(write("rows.csv", "a,b\nx,y\nx,y\nx,z\nw,v\n"))
    db.mine_similarity("rows", threshold=0.1, name="loose")
    for threshold in (1, "50%"):
        filtered = db.mine_similarity("rows", threshold=threshold)
        fresh = db.mine_similarity("rows", threshold=threshold, force=True)
        assert len(filtered.steps) == 1 < len(fresh.steps)
        assert filtered.derivation.statement == fresh.derivation.statement


def test_the_counts_decide_a_threshold_that_is_very_near(loaded):
    pairs = BASKETS | {"count": 2, "where": "@day > 0"}
    confidences = {row["confidence"] for row in mine(loaded, "rules", **pairs, confidence=0.1, name="pairs")}
    assert {0.5, 2 / 3} <= confidences
    assert all(checked(loaded, "rules", pairs | {"confidence": near}) for near in ("0.5", "0.666666666667"))


@pytest.mark.parametrize("first, then", [({"support": 0.25}, {"count": 3}), ({"count": 3}, {"support": 0.25})])
def test_a_support_must_be_stricter_in_every_partition(loaded, first, then):
    """The share is 2 of the one partition, and 4 of the other."""
    shops = BASKETS | {"partition": "shop", "where": f"@product != '{min(first)}'"}  # so that no other result serves
    mine(loaded, "itemsets", **shops, **first, name="first")
    assert not checked(loaded, "itemsets", shops | then)


def test_a_note_on_the_longest_patterns_goes_with_them(loaded):
    visits = VISITS | {"mode": MODES[::-1]}
    every = mine(loaded, "atomsets", **visits, count=1, name="every")
    highest = max(row["count"] for row in every if row["size"] == 5)
    assert "up to 5 literals" in every.notes[-1]
    assert all(checked(loaded, "atomsets", visits | {"count": count}) for count in (highest, highest + 1))


@pytest.mark.parametrize(
    "method, fixed",
    [
        ("itemsets", BASKETS | {"maximal": True, "require": "a"}),
        ("itemsets", BASKETS | KINDS | {"level_support": 0.5}),
        ("itemsets", BASKETS | {"weight": "price"}),
        ("rules", BASKETS | {"top": 5}),
        ("rules", BASKETS | {"non_redundant": True}),
        ("rules", BASKETS | {"significance": 0.9, "correction": "none"}),
        ("subtrees", TREES | {"maximal": True, "max_size": 3}),
    ],
)
def test_a_result_that_a_higher_support_changes_is_mined_again(loaded, method, fixed):
    assert len(mine(loaded, method, **fixed, count=2, name="loose"))
    assert FILTER not in [step.name for step in mine(loaded, method, **fixed, count=3, name="strict").steps]


def test_a_filtered_result_says_so_and_stands_alone(cli, db):
    db.load(EXAMPLES / "sales.csv")
    baskets = {"group": "invoice", "item": "product", "count": 1}
    db.mine_rules("sales", **baskets, confidence=0.1, name="loose")
    strict = db.mine_rules("sales", **baskets, confidence=0.6, name="strict")
    fresh = db.mine_rules("sales", **baskets, confidence=0.6, name="fresh", force=True)
    assert "-- Not mined again: these are the rows of loose@1 that" in cli("explain", "strict").out
    assert db.drop("loose") == ["loose@1"]
    assert strict.rows() == fresh.rows() and strict.why(len(strict)) == fresh.why(len(fresh)) != []


def test_only_the_same_data_under_as_high_a_limit_is_filtered(db, pg):
    def rules(source, count, **more):
        return db.mine_rules(source, group="invoice", item="product", count=count, name=f"rules {count}", **more)

    db.load(EXAMPLES / "sales.csv")
    rules("sales", 1)
    with pytest.raises(LimitError):
        rules("sales", 2, limit=1)
    with pytest.raises(InputError, match="min=2 above max=1"):
        rules("sales", 2, min_body=2, max_body=1)
    db.load(EXAMPLES / "sales.csv", force=True)
    assert not was_filtered(rules("sales", 2))
    pg.execute("CREATE TABLE live AS TABLE xdm_main.sales")
    db.attach("live")
    assert [step.name for count in (1, 2) for step in rules("live", count).steps if "reused" in step.name] == []


def test_an_imported_result_is_neither_filtered_nor_checked_by_reuse(db, dsn):
    baskets = {"source": "sales", "group": "invoice", "item": "product"}
    db.load(EXAMPLES / "sales.csv")
    mine(db, "itemsets", **baskets, count=2, name="sets")
    with xdmsql.connect(dsn, catalog="other") as other:
        other.apply(db.export())
        assert not was_filtered(mine(other, "itemsets", **baskets, count=3, name="strict"))
        mine(other, "itemsets", **baskets, count=1, name="loose")
        (checked,) = other.refresh("sets")
        assert "the same as the imported" in checked.notes[-1]
        assert not any("reused" in step.name for step in checked.steps)


def test_a_statement_is_filtered_from_one_before_it_in_the_transition(db):
    db.load(EXAMPLES / "sales.csv")
    baskets = {"group": "invoice", "item": "product"}
    statements = (db.statement("itemsets", "sales", **baskets, count=count, name=f"sets {count}") for count in (1, 2))
    body = "".join(f"<XDM-STATEMENT>{statement}</XDM-STATEMENT>" for statement in statements)
    loose, strict = db.apply(f"<XDM-TRANSITION>{body}</XDM-TRANSITION>")
    assert was_filtered(strict)
    assert [row["items"] for row in strict] == [row["items"] for row in loose if row["count"] >= 2]


def test_an_earlier_result_that_is_dropped_meanwhile_is_not_missed(db, dsn):
    def drop_it(name, text):
        if name == FILTER:
            db.drop("loose")

    db.load(EXAMPLES / "sales.csv")
    baskets = {"source": "sales", "group": "invoice", "item": "product"}
    expected = [row["items"] for row in mine(db, "itemsets", **baskets, count=1, name="loose") if row["count"] >= 2]
    with xdmsql.connect(dsn, on_step=drop_it) as racing:
        assert [row["items"] for row in mine(racing, "itemsets", **baskets, count=2)] == expected
    assert "loose" not in db


def test_a_result_is_of_the_version_that_its_input_was_published_as(db, dsn):
    def take_the_version(name, text):
        if "sales" not in db:
            db.load(EXAMPLES / "sales.csv")

    db.load(EXAMPLES / "sales.csv", name="all")
    baskets = {"group": "invoice", "item": "product"}
    some = "//XDM-DATA-ITEM[@Name='all']/TABLE/ROW[@invoice > 2]"
    selection = f'<SELECT-DATA><SOURCE select="{some}"/><OUTPUT Name="sales"/></SELECT-DATA>'
    mining = str(db.statement("itemsets", "all", **baskets, count=1)).replace('item="all"', 'item="sales@1"')
    body = "".join(f"<XDM-STATEMENT>{statement}</XDM-STATEMENT>" for statement in (selection, mining))
    with xdmsql.connect(dsn, on_step=take_the_version) as racing:
        assert racing.apply(f"<XDM-TRANSITION>{body}</XDM-TRANSITION>")[0].version == 2
    assert not checked(db, "itemsets", baskets | {"source": "sales@1", "count": 2})

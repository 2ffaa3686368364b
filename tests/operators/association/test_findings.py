"""`mine rules` without a support, on baskets whose associations are known."""

import io
import random

import pandas
import pytest
from lxml import etree

from xdmsql.errors import InputError

pytestmark = pytest.mark.sql_heavy

BASKETS = {"group": "basket", "item": "item"}
HERBS = {"basil", "mint", "sage", "thyme"}


def make_baskets(*, planted):
    """Each tenth buyer is a wholesaler, so every pair of items has a high lift."""
    draw, baskets = random.Random(1), []
    for number in range(1500):
        rate = 0.6 if number % 10 == 0 else 0.08
        items = {item for item in [*map(str, range(20)), "tent", "pegs", "gin", "lime", "ice"] if draw.random() < rate}
        if planted and "tent" in items and draw.random() < 0.7:
            items.add("pegs")
        if planted and draw.random() < 0.08:
            items |= {herb for herb in sorted(HERBS) if draw.random() < 0.8}
        baskets.append(items)
    return baskets


def load(database, name, baskets):
    rows = [(n, item, n % 2, 1 + n % 3) for n, basket in enumerate(baskets) for item in sorted(basket)]
    return database.load(pandas.DataFrame(rows, columns=["basket", "item", "shop", "price"]), name=name)


def items_of(rule):
    return {*rule["body"], *rule["head"]}


@pytest.fixture(scope="module")
def baskets(module_db):
    made = make_baskets(planted=True)
    load(module_db, "lines", made)
    return [basket for basket in made if basket]


@pytest.fixture(scope="module")
def found(module_db, baskets):
    return module_db.mine_rules("lines", **BASKETS, name="found")


def test_a_family_is_one_finding_and_counts_are_exact(found, baskets):
    herbs, tent = sorted(found.rows(), key=lambda rule: "tent" in items_of(rule))
    assert items_of(herbs) < HERBS
    assert (tent["body"], tent["head"]) == (["tent"], ["pegs"])
    variants = found.rows(table="variants")
    assert set().union(*(items_of(one) for one in variants if one["finding_id"] == herbs["id"])) == HERBS
    for rule in [herbs, tent, *variants]:
        both, body = (sum(wanted <= basket for basket in baskets) for wanted in (items_of(rule), set(rule["body"])))
        assert (rule["count"], rule["confidence"]) == (both, pytest.approx(both / body))
        assert f"({both} of {body})" in rule["finding"]
    reasons = found.why(tent["id"])
    assert reasons[0] == {"reason": "variant", "value": "pegs => tent"}
    assert sum(one["reason"] == "group" for one in reasons) == tent["count"]


def test_the_size_of_baskets_alone_makes_no_finding(module_db):
    load(module_db, "nothing", make_baskets(planted=False))
    assert len(module_db.mine_rules("nothing", **BASKETS, count=20, confidence=0, max_body=1, significance=0.05)) > 100
    empty = module_db.mine_rules("nothing", **BASKETS)
    assert len(empty) == 0
    assert "stands out from chance" in empty.notes[-1]


def test_a_rule_that_needs_both_items_of_its_body_is_found(module_db):
    draw = random.Random(2)
    rows = [(a, b, a ^ b, draw.randrange(3)) for _ in range(400) for a, b in [(draw.randrange(2), draw.randrange(2))]]
    module_db.load(pandas.DataFrame(rows, columns=["a", "b", "odd", "noise"]), name="parity")
    (rule,) = module_db.mine_rules("parity", item="@*").rows()
    assert {member.partition("=")[0] for member in items_of(rule)} == {"a", "b", "odd"}
    assert rule["confidence"] == 1


def test_namesakes_leave_room_for_a_weaker_finding(module_db):
    ranges = [{f"{name} cup", f"{name} plate"} for name in ("rose", "lily", "fern", "moss", "iris")]
    load(module_db, "ranges", [*ranges * 30, *[{"gin", "lime"}] * 25])
    rules = module_db.mine_rules("ranges", **BASKETS, top=4).rows()
    assert [items_of(rule) in ranges for rule in rules] == [True, True, True, False]
    assert items_of(rules[-1]) == {"gin", "lime"}


def test_a_rule_and_that_of_its_categories_are_one_finding(module_db, baskets):
    members = {"tent": "shelter", "1": "shelter", "2": "shelter", "pegs": "tools", "3": "tools"}
    module_db.load(pandas.DataFrame(members.items(), columns=["item", "kind"]), name="kinds")
    rules = module_db.mine_rules("lines", **BASKETS, taxonomy="kinds", max_body=1)
    assert [items_of(rule) for rule in rules if "item=pegs" in items_of(rule)] == [{"item=tent", "item=pegs"}]
    assert len(rules) == 2
    assert any("kind=shelter" in items_of(rule) for rule in rules.rows(table="variants"))


def test_options_shape_the_list(module_db, found, forced):
    def mined(**options):
        return module_db.mine_rules("lines", **BASKETS, **options).rows()

    with forced("sparse", split=True):
        assert mined(top=1)[0]["finding"] == found.rows()[0]["finding"]
    assert [(one["body"], one["head"]) for one in mined(require_head="tent")] == [(["pegs"], ["tent"])]
    assert [one["partition"] for one in mined(partition="shop", top=1, weight="price")] == ["0", "1"]
    assert mined(confidence=0.99) == []
    with pytest.raises(InputError, match="Give --support or --count"):
        mined(cluster="shop")


def test_a_finding_that_is_a_variant_on_the_other_side_is_kept(module_db):
    for name, rarer, commoner in (("spring", "gin", "lime"), ("autumn", "lime", "gin")):
        load(module_db, name, [*[{rarer, commoner}] * 40, *[{commoner}] * 5, *[{"tent"}, {"ice"}] * 40])
    old, new = (module_db.mine_rules(name, **BASKETS) for name in ("spring", "autumn"))
    assert [rule["body"] for rule in (*old, *new)] == [["gin"], ["lime"]]
    changes = module_db.compare(old, new).rows()
    assert [(one["status"], one["old_id"], one["new_id"]) for one in changes] == [("kept", 1, 1)] * 2


def test_findings_load_back_with_their_variants(module_db, found, db):
    db.apply(module_db.export(found))
    for table in ("", "variants"):
        assert db["found"].rows(table=table) == found.rows(table=table)


def test_findings_serve_as_a_rule_set(module_db, found):
    measured = module_db.evaluate(found, "lines", rule=2)
    assert [rule["count"] for rule in measured.rows()] == [found.rows()[1]["count"]]
    assert {tuple(one["head"]) for one in module_db.recommend(found, "lines")} == {tuple(one["head"]) for one in found}
    module_db.export(found, format="pmml", to=(pmml := io.StringIO()))
    assert len(etree.fromstring(pmml.getvalue().encode()).findall(".//{*}AssociationRule")) == 2

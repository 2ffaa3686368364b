"""The recommender, its offers and their scores, beside the same sums in plain Python."""

import random
from collections import Counter
from itertools import permutations

import pandas
import pytest

from xdmsql.compile.association import item_neighbours
from xdmsql.errors import InputError

pytestmark = pytest.mark.sql_heavy

BASKETS = {"group": "customer", "item": "item"}
_draw = random.Random(3)
LINES = [
    (customer, f"p{(customer % 3 * 5 + int(_draw.expovariate(0.3))) % 17:02}", _draw.randrange(10))
    for customer in range(60)
    for _ in range(_draw.randint(1, 7))
] + [(60, "rare", 0)]


def baskets_of(lines):
    baskets = {}
    for customer, item, _ in lines:
        baskets.setdefault(str(customer), set()).add(item)
    return baskets


def by_popularity(baskets):
    counts = Counter(item for basket in baskets.values() for item in basket)
    return counts, sorted(counts, key=lambda item: (-counts[item], item))


@pytest.fixture(scope="module")
def model(module_db):
    module_db.load(pandas.DataFrame(LINES, columns=["customer", "item", "day"]), name="lines")
    return module_db.mine_recommender("lines", **BASKETS, name="model")


def test_neighbours_and_offers_match_plain_sums(module_db, model, forced):
    baskets = baskets_of(LINES)
    counts, popular = by_popularity(baskets)
    pairs = Counter(pair for basket in baskets.values() for pair in permutations(basket, 2))
    sizes = [len(basket) for basket in baskets.values()]
    chance = sum(size * (size - 1) for size in sizes) / sum(sizes) ** 2
    near = {
        (a, b): excess
        / (counts[a] + 10) ** 0.6
        / (counts[b] + 10) ** 0.4
        * ((counts[b] + 0.5) / (counts[b] + 1)) ** 0.5
        for (a, b), both in pairs.items()
        if both >= 2 and (excess := both - (expected := counts[a] * counts[b] * chance) - expected**0.5) > 0
    }
    assert len(near) > 10
    assert {(*row["body"], *row["head"]): row["score"] for row in model if row["body"]} == pytest.approx(near)
    with forced("dense", split=True):
        offers = module_db.recommend(model, "lines", top=4)
        assert module_db.mine_recommender("lines", **BASKETS).rows() == model.rows()
    for customer, basket in baskets.items():
        own = [row for row in offers.rows() if row["unit"] == customer]
        prior = {b: counts[b] / len(baskets) * len(basket) ** 0.5 / 2 for b in popular if b not in basket}
        sums = {b: prior[b] + sum(near.get((a, b), 0) for a in basket) for b in prior}
        assert [row["score"] for row in own] == pytest.approx(sorted(sums.values())[::-1][:4], abs=1e-4)
        assert [row["score"] for row in own] == pytest.approx([sums[row["head"][0]] for row in own], abs=1e-4)
        for row in own:
            (b,) = row["head"]
            cause = max(near.get((a, b), 0) for a in basket)
            if prior[b] > 0.75 * sums[b]:
                assert row["reason"] == "popular"
            else:
                assert near[row["reason"].removeprefix("goes with "), b] == pytest.approx(cause)
    assert [(*row["head"], row["reason"]) for row in own] == [(item, "popular") for item in popular[:4]]
    first = next(row for row in offers.rows() if row["reason"] != "popular")
    causes = offers.why(first["id"])
    assert {first["reason"].removeprefix("goes with "), "(popularity)"} <= {one["item"] for one in causes}
    assert sum(one["score"] for one in causes) == pytest.approx(first["score"])


@pytest.mark.parametrize("time", [None, "day"])
def test_only_some_items_of_a_long_group_pair(module_db, model, monkeypatch, time):
    monkeypatch.setattr(item_neighbours, "ITEMS_A_GROUP", 2)
    lines = [(n, f"{kind}{n % 5}", day) for n in range(40) for day, kind in enumerate("abc")]
    module_db.load(pandas.DataFrame(lines, columns=["customer", "item", "day"]), name="long")
    found = module_db.mine_recommender("long", **BASKETS, time=time).rows()
    pairs = {(*row["body"], *row["head"]): row["count"] for row in found if row["body"]}
    assert {row["count"] for row in found if not row["body"]} == {8}
    if time:
        assert pairs == {(f"{a}{n}", f"{b}{n}"): 8 for n in range(5) for a, b in ("bc", "cb")}
    else:
        assert 40 < sum(pairs.values()) <= 80 and all(a[1] == b[1] for a, b in pairs)
    monkeypatch.setattr(item_neighbours, "_MOST_SHORT_ITEMS", 0)
    assert module_db.mine_recommender("long", **BASKETS, time=time, force=True).rows() == found


def test_repeats_are_offered_on_request(module_db, model):
    last = module_db.recommend(model, "lines", top=1, repeats=True).rows()[-1]
    assert (last["head"], last["reason"]) == (["rare"], "had it before")


@pytest.mark.parametrize("miner", ["mine_recommender", "mine_rules"])
def test_scores_are_those_of_a_model_that_never_saw_the_later_purchases(module_db, model, miner):
    mine = getattr(module_db, miner)
    options = BASKETS | ({"count": 3, "confidence": 0.3} if miner == "mine_rules" else {})
    scored, popular = module_db.evaluate(mine("lines", **options), "lines", time="day", until="7", top=2).rows()
    blind = mine("lines", **options, where="day < 7", name="blind")
    offered = baskets_of(
        (one["unit"], *one["head"], 0) for one in module_db.recommend(blind, "lines", where="day < 7", top=2)
    )
    earlier, later = (baskets_of(line for line in LINES if (line[2] >= 7) == is_later) for is_later in (False, True))
    wanted = {one: new for one, basket in earlier.items() if (new := later.get(one, set()) - basket)}
    commonest = {
        one: set([item for item in by_popularity(earlier)[1] if item not in earlier[one]][:2]) for one in wanted
    }
    for row, offers in ((scored, offered), (popular, commonest)):
        hits = [len(new & offers.get(one, set())) for one, new in wanted.items()]
        assert (row["groups"], row["precision"]) == (len(wanted), pytest.approx(sum(hits) / 2 / len(wanted)))
        assert row["hit_rate"] == pytest.approx(sum(map(bool, hits)) / len(wanted))


def test_without_a_time_each_fifth_group_loses_an_item(module_db, model):
    several = sum(len(basket) > 1 for basket in baskets_of(LINES).values())
    assert module_db.evaluate(model, "lines").rows()[0]["groups"] == pytest.approx(several / 5, abs=1)


def test_bad_splits_are_refused(module_db, model):
    with pytest.raises(InputError, match="with --time"):
        module_db.evaluate(model, "lines", until="7")
    with pytest.raises(InputError, match="No group has both"):
        module_db.evaluate(model, "lines", time="day", until="70")
    with pytest.raises(InputError, match="neither a number nor"):
        module_db.mine_recommender("lines", **BASKETS, time="item")

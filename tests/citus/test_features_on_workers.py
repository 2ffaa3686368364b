"""Features are computed on the workers, and equal those of one server."""

import random
from datetime import datetime, timedelta

import pytest


@pytest.fixture(scope="module")
def shop(twins):
    draw, start = random.Random(1), datetime(2024, 1, 1)
    sales = [
        (n, draw.randrange(80), start + timedelta(days=draw.randrange(300)), draw.randrange(3)) for n in range(900)
    ]
    twins.create("buyer", "id int PRIMARY KEY, age int", [(n, 20 + n % 9) for n in range(80)], "id")
    twins.create("store", "id int PRIMARY KEY, size int", [(n, n) for n in range(3)], None)
    twins.create("product", "id int PRIMARY KEY, kind text", [(n, "abc"[n % 3]) for n in range(12)], None)
    twins.create("sale", "id int, buyer int, sold timestamp, store int, PRIMARY KEY (id, buyer)", sales, "buyer")
    lines = [(*draw.choice(sales)[:2], draw.randrange(12), draw.randint(1, 9)) for _ in range(2000)]
    twins.create("line", "sale int, buyer int, product int, quantity int", lines, "buyer")
    twins.execute("ALTER TABLE sale ADD FOREIGN KEY (buyer) REFERENCES buyer")
    twins.execute("ALTER TABLE sale ADD FOREIGN KEY (store) REFERENCES store")
    twins.execute("ALTER TABLE line ADD FOREIGN KEY (sale, buyer) REFERENCES sale")
    twins.execute("ALTER TABLE line ADD FOREIGN KEY (product) REFERENCES product")
    twins.attach("buyer", "store", "product", "sale", "line", name="shop")
    return twins


def ran_on_workers(item):
    computing = [step for step in item.steps if step.name in ("features", "nested")]
    return all("on_shard" in step.sql and "_gather_" not in step.sql for step in computing) and bool(computing)


def test_features_at_many_moments(shop):
    options = {"key": "buyer", "predict": "count(sale) > 1", "within": "60 days", "max_features": 650}
    assert ran_on_workers(shop.same(lambda db: db.mine_features("shop", **options, name="features")))


def test_a_model_and_its_scores(shop):
    shop.same(lambda db: db.mine_model("shop", key="buyer", predict="count(sale) > 1", within="60 days", name="model"))
    shop.same(lambda db: db.classify("model", "shop", at="2024-09-01", name="scores"))

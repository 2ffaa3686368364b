"""Clusters go by exact values."""


def test_neighbouring_large_integers_are_clusters_of_their_own(db):
    times = "SELECT n / 2 AS who, 'p' || n % 2 AS product, 1800000000000000000 + n AS at FROM generate_series(0, 5) n"
    db.attach(query=times, name="nanoseconds")
    found = db.mine_rules("nanoseconds", group="who", item="product", cluster="at", count=1)
    assert [(row["body"], row["head"], row["count"]) for row in found] == [(["p0"], ["p1"], 3)]

"""Rows fall into segments that a few huge values do not decide, each with a profile and a description."""

from collections import Counter
from random import Random
from statistics import mean, median_low

import pytest

SHAPES = {
    "even": ((100, 1000, 10_000), (50, 50, 50), 0.15, 3),
    "pyramid": ((50, 400, 3000), (280, 100, 20), 0.2, 4),
    "steps": ((100, 200, 300), (70, 70, 70), 0.04, 3),
    "uneven": ((100, 250, 4000), (80, 80, 40), 0.1, 2),
}


def tiers(shape, seed):
    """Give rows of a spend and its tier, which for a giant is None."""
    draw, (centres, sizes, spread, giants) = Random(seed), SHAPES[shape]
    rows = [
        (round(centre * draw.lognormvariate(0, spread), 2), tier)
        for tier, (centre, size) in enumerate(zip(centres, sizes, strict=True))
        for _ in range(size)
    ]
    return rows + [(round(centres[-1] * draw.uniform(30, 300)), None) for _ in range(giants)]


def loaded(db, write, name, header, rows):
    return db.load(write(f"{name}.csv", "\n".join([header, *(",".join(map(str, row)) for row in rows)]))).name


@pytest.mark.parametrize(("seed", "shape"), list(enumerate(SHAPES)))
def test_three_tiers_with_giants_are_three_segments_and_the_giants_outliers(module_db, write, shape, seed):
    rows = tiers(shape, seed)
    found = module_db.mine_clusters(loaded(module_db, write, shape, "spend", [row[:1] for row in rows]))
    pairs = Counter((tier, member["cluster"]) for (_, tier), member in zip(rows, found.rows(), strict=True))
    assert pairs.pop((None, None)) == SHAPES[shape][3]
    cluster_of = dict(pair for pair, _ in pairs.most_common(3))
    assert sorted(cluster_of.values()) == [1, 2, 3]
    assert sum(count for _, count in pairs.most_common(3)) >= 0.99 * pairs.total()
    descriptions = {row["cluster"]: row["description"] for row in found.rows(table="segments")}
    assert len(descriptions) == 3
    assert descriptions[cluster_of[0]].startswith("lowest spend")
    assert descriptions[cluster_of[2]].startswith("highest spend")


def test_the_profile_is_in_the_datas_units_and_assign_scales_alike(module_db, write):
    rows = [(spend, "web" if tier else "shop", f"2026-0{(tier or 0) + 1}-15") for spend, tier in tiers("even", 9)]
    found = module_db.mine_clusters(loaded(module_db, write, "buyers", "spend,channel,seen", rows), clusters=3)
    clusters = [member["cluster"] for member in found.rows()]
    profile = {(row["cluster"], row["parameter"], row["category"]): row for row in found.rows(table="profile")}
    for cluster in (1, 2, 3):
        own = [row for row, its in zip(rows, clusters, strict=True) if its == cluster]
        spend, channel = profile[cluster, "spend", None], profile[cluster, "channel", own[0][1]]
        assert (spend["mean"], spend["median"]) == pytest.approx([f(row[0] for row in own) for f in (mean, median_low)])
        assert spend["overall_mean"] == pytest.approx(mean(row[0] for row in rows))
        assert channel["mean"] == pytest.approx(mean(row[1] == own[0][1] for row in own))
        assert channel["overall_mean"] == pytest.approx(mean(row[1] == own[0][1] for row in rows))
        assert f"({own[0][2]} against 2026-02-15)" in profile[cluster, "seen", None]["words"]
    # By difference, 480 is nearer to the lowest tier, and by ratio to the middle one.
    assigned = module_db.assign(found, loaded(module_db, write, "new", "spend,channel,seen", [(480, "", ""), rows[0]]))
    assert [member["cluster"] for member in assigned.rows()] == [clusters[50], clusters[0]]


def test_one_cloud_is_cut_into_more_than_halves(module_db, write):
    draw = Random(1)
    sizes = [draw.gauss(0, 1) for _ in range(300)]
    rows = [[round(100 * draw.lognormvariate(size, 0.5), 2) for _ in range(2)] for size in sizes]
    segments = module_db.mine_clusters(loaded(module_db, write, "cloud", "visits,spend", rows)).rows(table="segments")
    assert 4 <= len({row["description"] for row in segments}) == len(segments) <= 6
    assert min(row["share"] for row in segments) > 0.03


def test_unrelated_columns_do_not_split_the_tiers(module_db, write):
    draw, rows = Random(3), tiers("even", 3)
    Random(4).shuffle(rows)
    cities = [draw.randrange(8) for _ in rows]
    noisy = [
        (spend, f"region {city % 4}", f"city {city}", draw.randrange(18, 80), draw.randrange(2), draw.randrange(10**6))
        for (spend, _), city in zip(rows, cities, strict=True)
    ]
    item = loaded(module_db, write, "noisy", "spend,region,city,age,flag,ticket", noisy)
    found = module_db.mine_clusters(item)
    clusters = [member["cluster"] for member in found.rows()]
    assert len(set(zip((tier for _, tier in rows), clusters, strict=True))) == len(set(clusters)) == 4
    assert {row["description"].rpartition(" (")[0].split()[-1] for row in found.rows(table="segments")} == {"spend"}
    assert "region" in {row["parameter"] for row in found.rows(table="profile")}
    assigned = module_db.assign(found, item).rows()
    assert all(own in (None, new["cluster"]) for own, new in zip(clusters, assigned, strict=True))
    named = module_db.mine_clusters(item, param=["spend", "region"], name="named")
    assert "region" in named.rows(table="segments")[0]["description"]


def test_the_widest_range_of_floats_is_clustered(db, pg):
    pg.execute(
        """CREATE TABLE vast AS SELECT n AS id, sign(n - 20.5) * (1 + n / 100.0) * 1e308::float8 AS x, n % 2 AS y
        FROM generate_series(1, 40) n; ALTER TABLE vast ADD PRIMARY KEY (id)"""
    )
    members = db.mine_clusters(db.attach("vast")).rows()
    assert len({(member["unit"] > 20, member["cluster"]) for member in members}) == 2
    assert {member["cluster"] for member in members} == {1, 2}

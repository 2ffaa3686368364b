import pandas
import pytest
from scipy.stats import fisher_exact

pytestmark = pytest.mark.sql_heavy


def test_changes_beyond_chance_come_first_with_fishers_corrected_p_value(db):
    # The common pair moves most, and by chance. The rare one appears.
    counts = {"old": {"ab": 400, "cd": 2, "e": 598}, "new": {"ab": 440, "cd": 36, "e": 524}}
    baskets = [(side, items) for side, own in counts.items() for items, count in own.items() for _ in range(count)]
    rows = [(number, side, item) for number, (side, items) in enumerate(baskets) for item in items]
    db.load(pandas.DataFrame(rows, columns=["basket", "side", "item"]), name="lines")
    options = {"old_where": "side = 'old'", "new_where": "side = 'new'", "group": "basket", "item": "item", "count": 1}
    changes = db.compare("lines", **options).rows()
    assert [(one["new_count"], one["change"]) for one in changes] == [(36, "support rose")] * 2 + [
        (440, "within chance")
    ] * 2
    for one in changes:
        table = [[one[f"{side}_count"], 1000 - one[f"{side}_count"]] for side in ("new", "old")]
        assert one["p_change"] == pytest.approx(min(1, 16 * fisher_exact(table, alternative="greater").pvalue))
    assert {one["change"] for one in db.compare("lines", **options, weight="size")} == {None}

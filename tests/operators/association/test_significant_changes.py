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


@pytest.mark.parametrize("split_work", [30_000, 0])
@pytest.mark.parametrize("first_id", [1, 200_000_000])
@pytest.mark.parametrize("whole", [1, 100])
def test_other_changes_come_by_their_size_and_then_by_id(module_db, write, monkeypatch, split_work, first_id, whole):
    def rules(name, counts, confidences):
        listed = (
            f'<RULE id="{first_id + place}"><BODY><ELEMENT Name="item">a</ELEMENT></BODY>'
            f'<HEAD><ELEMENT Name="item">{head}</ELEMENT></HEAD>'
            f'<SUPPORT value="{count * whole / 100}" count="{count}"/><CONFIDENCE value="{confidence}"/></RULE>'
            for place, (head, count, confidence) in enumerate(zip("wxyz", counts, confidences, strict=True))
        )
        return module_db.load(write(f"{name}.xml", f"<ASSOCIATION-RULE-SET>{''.join(listed)}</ASSOCIATION-RULE-SET>"))

    monkeypatch.setattr("xdmsql.postgres.runner.SPLIT_WORK", split_work)
    old, new = rules("old", [20] * 4, [0.5] * 4), rules("new", [20, 20, 22, 25], [0.5, 0.8, 0.5, 0.5])
    assert [one["head"] for one in module_db.compare(old, new)] == [["z"], ["y"], ["w"], ["x"]]

"""Queries, and rules put to use, against brute force."""

from contextlib import contextmanager

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.operators.association import naive_use as naive
from xdmsql.compile.association import formula_bits, recommendations

pytestmark = pytest.mark.sql_heavy

few = settings(max_examples=10)
weights = st.sampled_from(naive.WEIGHTS)
RULES = '<RULE-SECTION><SOURCE item="rules"/></RULE-SECTION>'


@contextmanager
def in_pieces(cut):
    """In blocks of a few groups, on several connections."""
    with pytest.MonkeyPatch.context() as patch:
        if cut:
            patch.setattr(formula_bits, "_WIDEST_BLOCK", 8)
            patch.setattr(recommendations, "_RULES_A_BATCH", 2)
            patch.setattr("xdmsql.postgres.runner.SPLIT_WORK", 0)
        if cut == "by groups":
            patch.setattr("xdmsql.operators.association.recommend._GROUPS_A_RANGE", 0)
            patch.setattr("xdmsql.operators.association.recommend._GROUPS_TO_PRUNE_FOR", 0)
        yield


def mining(name, partitioned, weight="FREQUENCY", boolean=False, output='<OUTPUT Name="rules"/>'):
    tag = "MINE-BOOLEAN-RULE" if boolean else "MINE-RULE"
    schema = naive.SCHEMA if boolean else naive.SCHEMA.replace("</HEAD-SCHEMA>", '<CARD max="2"/></HEAD-SCHEMA>')
    measures = '<MEASURES><SUPPORT threshold="0.2"/><CONFIDENCE threshold="0.6"/></MEASURES>'
    return f"<{tag}>{naive.grouping(weight, partitioned, name)}{schema}{measures}{output}</{tag}>"


def mined(db, baskets, partitioned, boolean=False):
    naive.load(db, baskets, "earlier")
    return db.apply(mining("earlier", partitioned, boolean=boolean))[0].rows()


def sides(rule):
    return [side if isinstance(side, str) else " AND ".join(side) for side in (rule["body"], rule["head"])]


def holding(baskets, rule):
    tests = list(map(naive.predicate, sides(rule)))
    return [one for one in baskets if rule.get("partition") in (None, one.shop) and all(t(one.items) for t in tests)]


@settings(max_examples=15)
@given(
    naive.shops(),
    weights,
    st.booleans(),
    st.lists(st.tuples(naive.queries, naive.queries), min_size=1, max_size=4),
    st.booleans(),
)
def test_queries(module_db, baskets, weight, partitioned, pairs, cut):
    naive.load(module_db, baskets)
    texts = [text for body, head in pairs for text in (body, f"{body} => {head}")]
    with in_pieces(cut):
        (answers,) = module_db.apply(
            f"<EVALUATE-QUERY>{naive.grouping(weight, partitioned)}<ITEMSET-SCHEMA>{naive.ELEMENT}</ITEMSET-SCHEMA>"
            f'{"".join(f"<QUERY>{text}</QUERY>" for text in texts)}<OUTPUT Name="answers"/></EVALUATE-QUERY>'
        )
        behind = answers.why(2)
    expected = [
        (partition, measures)
        for partition, part in sorted(naive.weighed(baskets, weight, partitioned).items())
        for body, head in pairs
        for alone in [naive.measures(part, body, "")]
        for measures in (
            dict.fromkeys(alone) | {"count": alone["count"], "support": alone["support"]},
            naive.measures(part, body, head),
        )
    ]
    rows = answers.rows()
    assert [(row.get("partition"), pytest.approx(naive.measures_in(row))) for row in rows] == expected
    assert [row["group"] for row in behind] == [one.key for one in holding(baskets, rows[1])]


@few
@given(
    naive.shops(), naive.shops("abcd"), weights, st.sampled_from([(0, 0), (0, 1), (1, 1)]), st.booleans(), st.booleans()
)
def test_rules_on_other_data(module_db, earlier, later, weight, partitioned, boolean, cut):
    rules = mined(module_db, earlier, partitioned[0], boolean)
    naive.load(module_db, later)
    with in_pieces(cut):
        (again,) = module_db.apply(
            f"<EVALUATE-RULE><DATA-SECTION>{naive.grouping(weight, partitioned[1])}</DATA-SECTION>{RULES}{naive.SCHEMA}"
            '<OUTPUT Name="again"/></EVALUATE-RULE>'
        )
    parts, rows = naive.weighed(later, weight, partitioned[1]), again.rows()
    if partitioned == (0, 1):
        rules = [rule | {"partition": partition} for partition in sorted(parts) for rule in rules]
    else:
        assert [row["id"] for row in rows] == [rule["id"] for rule in rules]
    assert [(row.get("partition"), sides(row)) for row in rows] == [(one.get("partition"), sides(one)) for one in rules]
    for row in rows:
        assert naive.measures_in(row) == pytest.approx(naive.measures(parts.get(row.get("partition"), {}), *sides(row)))
    for row in rows[-1:]:
        assert [one["group"] for one in again.why(row["id"])] == [one.key for one in holding(later, row)]


@few
@given(naive.shops(), naive.shops(), st.booleans(), st.booleans(), st.booleans())
def test_the_customers_behind_rules(module_db, earlier, later, partitioned, boolean, cut):
    rules = mined(module_db, earlier, partitioned, boolean)
    naive.load(module_db, later)
    with in_pieces(cut):
        (found,) = module_db.apply(
            f"<EVALUATE-RULE><DATA-SECTION>{naive.grouping(partitioned=partitioned)}"
            f'<EVALUATION-FEATURE name="who" select="@customer"/></DATA-SECTION>{RULES}{naive.SCHEMA}'
            '<OUTPUT Name="who"/></EVALUATE-RULE>'
        )
    assert [(row["rule_id"], row["body"], row["head"], row["feature"]) for row in found.rows()] == [
        (rule["id"], rule["body"], rule["head"], customer)
        for rule in rules
        for customer in sorted({one.customer for one in holding(later, rule)})
    ]


@few
@given(
    naive.shops(),
    naive.shops(),
    st.booleans(),
    st.sampled_from(["confidence", "lift"]),
    st.integers(1, 3),
    st.sampled_from([None, "by heads", "by groups"]),
)
def test_recommendations(module_db, earlier, later, partitioned, by, most, cut):
    rules = mined(module_db, earlier, partitioned)
    rules.sort(key=lambda rule: (-rule[by], -rule["confidence"], -rule["support"], len(rule["body"]), rule["id"]))
    naive.load(module_db, later)
    with in_pieces(cut):
        (offers,) = module_db.apply(
            f"<RECOMMEND><DATA-SECTION>{naive.grouping(partitioned=partitioned)}</DATA-SECTION>{RULES}{naive.SCHEMA}"
            f'<TOP count="{most}" by="{by}"/><OUTPUT Name="offers"/></RECOMMEND>'
        )
    expected = []
    for basket in sorted(later, key=lambda one: (partitioned and one.shop, one.key)):
        by_head = {}
        for rule in rules:
            if (
                rule.get("partition") in (None, basket.shop)
                and basket.items >= set(rule["body"])
                and basket.items.isdisjoint(rule["head"])
            ):
                by_head.setdefault(tuple(rule["head"]), []).append(rule["id"])
        expected += [(str(basket.key), rank, ids) for rank, ids in enumerate(by_head.values(), 1) if rank <= most]
    assert [(row["unit"], row["rank"], row["rule_id"]) for row in offers.rows()] == [
        (*one[:2], one[2][0]) for one in expected
    ]
    if expected:
        assert [row["rule_id"] for row in offers.why(len(expected))] == expected[-1][2]


@settings(max_examples=6)
@given(naive.shops(), naive.shops(), weights, st.booleans(), st.booleans())
def test_comparisons(module_db, earlier, later, weight, partitioned, boolean):
    def key(row):
        return row.get("partition"), *sides(row)

    data, sets = {"old": earlier, "new": later}, {}
    for side, baskets in data.items():
        naive.load(module_db, baskets, side)
        (rules,) = module_db.apply(mining(side, partitioned, weight, boolean, f'<OUTPUT Name="{side} rules"/>'))
        sets[side] = {key(row): row for row in rules.rows()}
    old, new = (mining(side, partitioned, weight, boolean, "") for side in data)
    (both,) = module_db.apply(f'<COMPARE-RULES><OLD>{old}</OLD><NEW>{new}</NEW><OUTPUT Name="both"/></COMPARE-RULES>')
    statuses = dict.fromkeys(sets["old"], "gone") | {
        rule: "kept" if rule in sets["old"] else "new" for rule in sets["new"]
    }
    stored = module_db.compare("old rules", "new rules")
    for result in (both, stored):
        assert len(result) == len(statuses) and {key(row): row["status"] for row in result} == statuses
    for side, baskets in data.items():
        parts = naive.weighed(baskets, weight, partitioned)
        for row in both.rows():
            expected = naive.measures(parts.get(row.get("partition"), {}), *sides(row))
            assert naive.measures_in(row, f"{side}_") == pytest.approx(expected)
        for row in stored.rows():
            own = sets[side].get(key(row), {})
            assert (row[f"{side}_id"], row[f"{side}_lift"]) == (own.get("id"), own.get("lift"))

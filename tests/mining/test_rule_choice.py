"""Significance, redundancy and TOP on arbitrary sets of rules, against their definitions."""

from dataclasses import dataclass, replace
from fractions import Fraction
from math import comb

import pytest
from hypothesis import given
from hypothesis import strategies as st

from xdmsql.compile.rule_pruning import CORRECTIONS
from xdmsql.mining.rule_choice import RuleChoice, Significance, Top, choose
from xdmsql.steps import Sql, Step

GROUPS = {0: 40, 1: 25}


@dataclass(frozen=True)
class Rule:
    part: int
    body: frozenset
    head: int
    count: int
    body_count: int
    head_count: int
    tie: int = 0

    @property
    def confidence(self):
        return Fraction(self.count, self.body_count)

    @property
    def p_value(self):
        n, x, y = GROUPS[self.part], self.body_count, self.head_count
        return Fraction(sum(comb(y, k) * comb(n - y, x - k) for k in range(self.count, x + 1)), comb(n, x))


@st.composite
def rules(draw):
    count = draw(st.integers(1, 8))
    body = draw(st.frozensets(st.integers(1, 5), min_size=1))
    part, head, others = draw(st.integers(0, 1)), draw(st.integers(0, 1)), st.integers(count, count + 8)
    return Rule(part, body, head, count, draw(others), draw(others))


def adjusted(p_values, test):
    """As R's p.adjust."""
    tests, ordered = max(len(p_values), test.least_tests), sorted(p_values)
    by_value = {
        p: {
            "NONE": p,
            "BONFERRONI": p * tests,
            "HOLM": max(q * (tests - n) for n, q in enumerate(ordered) if q <= p),
            "BH": min(q * tests / (n + 1) for n, q in enumerate(ordered) if q >= p),
        }[test.correction]
        for p in ordered
    }
    return [min(1, by_value[p]) for p in p_values]


def naive_choice(own, choice):
    figures = dict.fromkeys(own, ())
    if test := choice.significance:
        pairs = zip(own, adjusted([rule.p_value for rule in own], test), strict=True)
        figures = {rule: (rule.p_value, p) for rule, p in pairs if p <= test.alpha}
    kept = list(figures)
    if choice.non_redundant:
        kept = [
            rule
            for rule in kept
            if not any(g.head == rule.head and g.body < rule.body and g.confidence >= rule.confidence for g in kept)
        ]
    if top := choice.top:
        worth = {
            "confidence": lambda rule: rule.confidence,
            "lift": lambda rule: rule.confidence / rule.head_count,
            "ralambondrainy": lambda rule: rule.count - rule.body_count,
        }[top.by]
        kept = sorted(kept, key=lambda rule: (-worth(rule), -rule.count))[: top.count]
    return [pytest.approx((rule.tie, *map(float, figures[rule]))) for rule in kept]


def chosen(db, some, choice, weight=None):
    scale = weight or "1"
    rows = ", ".join(
        f"({rule.part}, {rule.tie}, ARRAY{sorted(rule.body)}, {rule.head}, {rule.count} * {scale}, "
        f"{rule.body_count} * {scale}, {rule.head_count} * {scale}, {GROUPS[rule.part]} * {scale}, "
        f"{GROUPS[rule.part] if weight else 'NULL'}::float8)"
        for rule in some
    )
    columns = "part, tie, body, head, count, body_count, head_count, groups, cases"
    with db._runner() as runner:
        kept = choose(runner, Sql(f"(SELECT * FROM (VALUES {rows}) rule ({columns}))"), choice, lambda note: None)
        shown = "tie, p_value, p_adjusted" if choice.significance else "tie"
        return runner.fetch(Step("chosen", f"SELECT {shown} FROM {{kept}} rule ORDER BY part, place", kept=kept))


@given(
    st.lists(rules(), min_size=15, max_size=60, unique_by=lambda rule: (rule.part, rule.body, rule.head)),
    st.builds(
        RuleChoice,
        significance=st.none()
        | st.builds(
            Significance,
            st.sampled_from([Fraction(1, 20), Fraction(9, 10)]),
            st.sampled_from(CORRECTIONS),
            st.sampled_from([1, 1, 50]),
        ),
        non_redundant=st.booleans(),
        top=st.none() | st.builds(Top, st.integers(1, 6), st.sampled_from(["confidence", "lift", "ralambondrainy"])),
    ),
    st.sampled_from([None, "0.25", "1000000000000"]),
    st.sampled_from([0, 10**9]),
)
def test_agrees_with_the_definitions_in_each_partition(module_db, some, choice, weight, split_from):
    some = [replace(rule, tie=number) for number, rule in enumerate(some)]
    expected = [row for part in GROUPS for row in naive_choice([rule for rule in some if rule.part == part], choice)]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("xdmsql.postgres.runner.SPLIT_WORK", split_from)
        assert chosen(module_db, some, choice, weight) == expected


def test_a_rule_is_redundant_through_one_that_is_several_items_shorter(module_db):
    general, special = Rule(0, frozenset({2, 3, 5}), 0, 4, 8, 9, 1), Rule(0, frozenset(range(1, 7)), 0, 2, 4, 9, 2)
    assert chosen(module_db, [general, special], RuleChoice(non_redundant=True)) == [(1,)]


def test_top_tells_apart_p_values_that_are_too_small_for_a_float(module_db, monkeypatch):
    monkeypatch.setitem(GROUPS, 0, 10**6)
    weaker, stronger = Rule(0, frozenset({1}), 0, 900, 9000, 9000, 1), Rule(0, frozenset({2}), 0, 800, 800, 800, 2)
    assert chosen(module_db, [weaker, stronger], RuleChoice(top=Top(2, "fishers_exact_test"))) == [(2,), (1,)]

from collections import Counter
from fractions import Fraction
from itertools import combinations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from xdmsql.compile.subtrees.label_sets import first_rules
from xdmsql.errors import LimitError
from xdmsql.mining.cba import Settings, learn_cba
from xdmsql.steps import Step, array, sql

pytestmark = pytest.mark.sql_heavy


def tables(cases):
    pairs = [(10 * n, item) for n, (items, _) in enumerate(cases) for item in items]
    units = sql(
        "(SELECT * FROM unnest({ids}, {labels}) unit (id, label))",
        ids=array(range(0, 10 * len(cases), 10), "bigint"),
        labels=array([label for _, label in cases], "text"),
    )
    memberships = sql(
        "(SELECT * FROM unnest({ids}, {items}) membership (id, item))",
        ids=array([unit for unit, _ in pairs], "bigint"),
        items=array([item for _, item in pairs], "integer"),
    )
    return units, memberships


def naive_cba(cases, settings):
    """The paper's algorithm M1, a case at a time."""
    cases = [(set(items), label) for items, label in cases]
    every, rules = sorted(set().union(*(items for items, _ in cases))), []
    for size in range(1, (settings.max_size or len(every)) + 1):
        for body in combinations(every, size):
            counts = Counter(label for items, label in cases if items >= set(body))
            least = {label: settings.class_counts.get(label, settings.support * len(cases)) for label in counts}
            frequent = sorted(label for label in counts if counts[label] >= least[label])
            if frequent:
                label = max(frequent, key=counts.get)
                rules.append((-Fraction(counts[label], counts.total()), -counts[label], size, body, label))

    def default(rest):
        labels = [label for _, label in rest or cases]
        return max(sorted(labels), key=labels.count)

    kept, rest, errors = [], cases, 0
    stages = [(sum(label != default(cases) for _, label in cases), 0, default(cases))]
    for confidence, count, _, body, label in sorted(rules):
        covered = [actual for items, actual in rest if items >= set(body)]
        if -confidence >= settings.confidence and label in covered:
            kept.append((body, label, -count, float(-confidence)))
            rest = [case for case in rest if not case[0] >= set(body)]
            errors += len(covered) - covered.count(label)
            stages.append((errors + sum(actual != default(rest) for _, actual in rest), len(kept), default(rest)))
    _, length, fallback = min(stages)
    return kept[:length], fallback


@given(
    st.lists(st.tuples(st.lists(st.integers(0, 5), max_size=5), st.sampled_from("abc")), min_size=6, max_size=30),
    st.builds(
        Settings,
        st.sampled_from([Fraction(0), Fraction(1, 10), Fraction(1, 4)]),
        st.sampled_from([Fraction(0), Fraction(1, 2), Fraction(4, 5)]),
        st.sampled_from([None, 1, 2]),
        st.sampled_from([{}, {"a": 3, "c": 1}]),
    ),
)
def test_agrees_with_the_papers_algorithm_and_the_first_match_decides(module_db, cases, settings):
    with module_db._runner() as runner:
        model = learn_cba(runner, *tables(cases), settings, 10_000)
        bodies = [rule.items for rule in model.rules]
        decided = runner.fetch(Step("decided", "{query} ORDER BY id", query=first_rules(*tables(cases), bodies)))
    found = [(rule.items, rule.label, rule.count, rule.confidence) for rule in model.rules]
    assert (found, model.default.label) == naive_cba(cases, settings)
    first = [next(n for n, body in enumerate([*bodies, ()], 1) if set(body) <= set(items)) for items, _ in cases]
    assert [rule for _, rule in decided] == first


def test_a_search_that_would_explode_is_refused_in_its_own_words(module_db):
    with module_db._runner() as runner, pytest.raises(LimitError, match="fewer conditions"):
        learn_cba(runner, *tables([(range(40), "a"), (range(40), "b")]), Settings(), 10_000)

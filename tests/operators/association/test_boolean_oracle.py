"""MINE-BOOLEAN-RULE against every formula there is."""

import math
import re
from fractions import Fraction
from functools import cache
from itertools import combinations, product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.operators.association import naive_use as naive
from xdmsql.compile.association import formula_bits

pytestmark = pytest.mark.sql_heavy

ITEMS = "abcd"


@cache
def simplest(most, allowed):
    """For each Boolean function that a formula of so many literals can be, one of the shortest. Items may repeat."""
    by_size = {1: [*ITEMS, *(f"NOT {item}" for item in ITEMS if "NOT" in allowed)]}
    found = {naive.table(text, ITEMS): text for text in by_size[1]}
    for size in range(2, most + 1):
        by_size[size] = []
        for left, connective in product(range(1, size), sorted({"AND", "OR"} & set(allowed.split()))):
            for one, other in product(by_size[left], by_size[size - left]):
                text = f"({one}) {connective} ({other})"
                if 0 < len(function := naive.table(text, ITEMS)) < 2 ** len(ITEMS) and function not in found:
                    found[function] = text
                    by_size[size].append(text)
    return found


def items_of(text):
    return re.findall("[a-d]", text)


def every_rule(most, allowed):
    sides = simplest(most - 1, allowed).values()
    return [
        (body, head)
        for body, head in product(sides, sides)
        if len(used := items_of(body + head)) <= most and len(set(used)) == len(used)
    ]


def mine(db, weight, partitioned, connectives, support, confidence):
    schema = naive.SCHEMA.replace("</HEAD-SCHEMA>", '<CARD max="N"/></HEAD-SCHEMA>')
    (rules,) = db.apply(
        f"<MINE-BOOLEAN-RULE>{naive.grouping(weight, partitioned)}{schema}<CONNECTIVES {connectives}/>"
        f'<MEASURES><SUPPORT threshold="{support}%"/><CONFIDENCE threshold="{confidence}%"/></MEASURES>'
        '<OUTPUT Name="rules"/></MINE-BOOLEAN-RULE>'
    )
    return rules.rows()


def counter(part):
    function = cache(lambda text: naive.table(text, ITEMS))
    return cache(lambda *texts: sum(w for items, w in part.items() if all(items in function(one) for one in texts)))


def check(rows, expected, parts):
    """The same rules, each once, as short as can be, and rightly measured."""

    def key(partition, body, head):
        return partition, naive.table(body, ITEMS), naive.table(head, ITEMS), len(items_of(body + head))

    found = [key(row.get("partition"), row["body"], row["head"]) for row in rows]
    assert len(set(found)) == len(found)
    assert set(found) == {key(*rule) for rule in expected}
    for row in rows[::7]:
        assert naive.measures_in(row) == pytest.approx(
            naive.measures(parts[row.get("partition")], row["body"], row["head"])
        )


@settings(max_examples=10)
@given(
    naive.shops(ITEMS),
    st.sampled_from(naive.WEIGHTS),
    st.booleans(),
    st.sampled_from([(3, "AND OR NOT"), (4, "AND OR NOT"), (4, "AND NOT"), (3, "OR"), (2, "NOT"), (4, "AND OR")]),
    st.sampled_from([10, 25, 50]),
    st.sampled_from([0, 75, 100]),
)
def test_without_pruning_every_rule_comes_once(module_db, baskets, weight, partitioned, form, support, confidence):
    naive.load(module_db, baskets)
    connectives = 'max-literals="{}" allow="{}" prune="no"'.format(*form)
    rows = mine(module_db, weight, partitioned, connectives, support, confidence)
    parts, expected = naive.weighed(baskets, weight, partitioned), []
    for partition, part in parts.items():
        count, occurring = counter(part), set().union(*part)
        expected += [
            (partition, body, head)
            for body, head in every_rule(*form)
            if set(items_of(body + head)) <= occurring
            and 0 < count(body, head) * 100 >= max(support * count(), confidence * count(body))
        ]
    check(rows, expected, parts)


def says_something(count, body, head, least, gain):
    """The manual's conditions, for rules of at most three literals."""
    total, floor = count(), max(1, min(math.ceil(Fraction(least, 2)), math.ceil(Fraction(count(), 100))))
    left, right = (re.findall("(?:NOT )?[a-d]", side) for side in (body, head))

    def is_plain(literal, side):
        return len(literal) == 1 and "OR" not in side

    def go_together(one, other):
        a, b, chance = one[-1], other[-1], count(one) * count(other)
        is_common = count(a, b) >= floor if len(one) == len(other) else count(a) * count(b) >= floor * total
        return is_common and 0 < count(one, other) * total - chance >= gain * (
            min(count(one), count(other)) * total - chance
        )

    def is_linked(literal):
        beside = [one for one in left if is_plain(one, body) and len(literal) > 1]
        if any(count(one, literal[-1]) >= max(floor, gain * count(one)) for one in beside):
            return True
        if beside and all(count(one, literal[-1]) < floor for one in beside):
            return False
        return all((is_plain(literal, body) and is_plain(one, head)) or go_together(literal, one) for one in right)

    def beats(*simpler):
        own, other = Fraction(count(body, head), count(body)), Fraction(count(*simpler), count(simpler[0]))
        return own > other and (not re.search("NOT|OR", body + head) or own - other >= gain * (1 - other))

    rivals = [("", head), *((one, head) for (one,) in combinations(left, 1) if len(left) > 1)]
    rivals += [(body, one) for one in right if "OR" in head]
    return (
        not ("NOT" in body and "NOT" in head)
        and not any("OR" in side and "NOT" in side for side in (body, head))
        and all(map(is_linked, left))
        and all(beats(*rival) for rival in rivals if count(*rival) >= least)
    )


def has_better_alternatives(count, rule, rules):
    def confidence(body, head):
        return Fraction(count(body, head), count(body))

    return any(
        "OR" in rule[side]
        and "OR" in other[side]
        and rule[1 - side] == other[1 - side]
        and set(items_of(rule[side])) & set(items_of(other[side]))
        and confidence(*other) > confidence(*rule)
        for other in rules
        for side in (0, 1)
    )


@settings(max_examples=20)
@given(
    naive.shops(ITEMS, most=20),
    st.sampled_from(["FREQUENCY", "DISTINCT", "SIZE"]),
    st.booleans(),
    st.sampled_from([10, 20, 40]),
    st.sampled_from([0, 60]),
    st.sampled_from([0, 25, 50]),
    st.booleans(),
)
def test_pruning_keeps_what_the_manual_says(module_db, baskets, weight, partitioned, support, confidence, gain, cut):
    naive.load(module_db, baskets)
    with pytest.MonkeyPatch.context() as patch:
        if cut:
            patch.setattr(formula_bits, "_WIDEST_BLOCK", 8)
            patch.setattr("xdmsql.postgres.runner.SPLIT_WORK", 0)
        rows = mine(module_db, weight, partitioned, f'gain="{gain}%"', support, confidence)
    parts, expected = naive.weighed(baskets, weight, partitioned), []
    for partition, part in parts.items():
        count, least = counter(part), max(1, math.ceil(Fraction(support, 100) * sum(part.values())))
        rules = [
            (body, head)
            for body, head in every_rule(3, "AND OR NOT")
            if count(body, head) >= least
            and count(body, head) * 100 >= confidence * count(body)
            and says_something(count, body, head, least, Fraction(gain, 100))
        ]
        expected += [(partition, *rule) for rule in rules if not has_better_alternatives(count, rule, rules)]
    check(rows, expected, parts)

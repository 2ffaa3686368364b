"""Conditions in words, and a path through a tree without the tests that later ones imply."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from xdmsql.compile.classification.conditions import Condition, decimal_of
from xdmsql.errors import listed
from xdmsql.mining.trees.decision_tree import Fork, Leaf
from xdmsql.operators.flat.condition_xml import value_text

_NEEDS_QUOTES = re.compile(r"""[,{}"\n\t]| (and|or) |^$""")
_MOST_LISTED = 1000  # categories in a leaf's condition, since many leaves may share a long list
_SIGNS = {"in": "=", "not in": "!="}

Tests = dict[tuple[str, str], Condition]  # by parameter and comparison


def words(condition: Condition, most: int = 12) -> str:
    """Word a condition, with at most so many categories."""
    name, op = condition.parameter.name, condition.op
    texts = [_quoted(value_text(condition.parameter, value)) for value in condition.values]
    if not texts:
        return f"{name} is {op}"
    test = f"{name} {_SIGNS.get(op, op)} {texts[0]}" if len(texts) == 1 else f"{name} {op} {{{listed(texts, most)}}}"
    return f"{test} (or missing)" if condition.or_missing and condition.saw_missing else test


def conjunctions(rules: Sequence[Sequence[Condition]]) -> list[str]:
    """Word each rule's conditions. The leaves of a tree share most of them, so each is worded once."""
    different = {id(one): one for conditions in rules for one in conditions}
    worded = {key: words(one, _MOST_LISTED) for key, one in different.items()}
    return [" and ".join(worded[id(one)] for one in conditions) or "true" for conditions in rules]


def leaf_conditions(node: Fork[Condition] | Leaf, above: Tests | None = None) -> Iterator[list[Condition]]:
    """Yield each leaf's path, shortened to one test for each bound and one for a parameter's categories."""
    if isinstance(node, Leaf):
        yield _in_order(above or {})
        return
    yield from leaf_conditions(node.yes, _narrowed(above or {}, node.test))
    yield from leaf_conditions(node.no, _narrowed(above or {}, node.test.opposite()))


def _narrowed(tests: Tests, condition: Condition) -> Tests:
    key = condition.parameter.name, condition.op.removeprefix("not ")
    return tests | {key: _both(tests[key], condition) if key in tests else condition}


def _in_order(tests: Tests) -> list[Condition]:
    names = [name for name, _ in tests]
    return sorted(tests.values(), key=lambda one: (names.index(one.parameter.name), not one.op.startswith(">")))


def _both(one: Condition, other: Condition) -> Condition:
    if not one.values:
        return one
    one, other = sorted((one, other), key=lambda condition: condition.op)
    if one.op[0] in "<>":
        values = (min if one.op[0] == "<" else max)(one.values, other.values, key=lambda bound: decimal_of(bound[0]))
    elif one.op == "not in":
        values = tuple(sorted({*one.values, *other.values}, key=str))
    else:
        others = set(other.values)
        values = tuple(value for value in one.values if (value in others) == (other.op == "in"))
    or_missing = one.or_missing and other.or_missing
    if not values:
        # No category passes both, which the empty text says too, since that is never a value.
        return Condition(one.parameter, "missing") if or_missing else Condition(one.parameter, "in", ("",))
    return replace(one, values=values, or_missing=or_missing, saw_missing=one.saw_missing or other.saw_missing)


def _quoted(text: str) -> str:
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text

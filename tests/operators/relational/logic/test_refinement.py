"""Refinement reaches every class of patterns that the modes allow. Without data, no count hides a lost one."""

from itertools import combinations

import pytest

from xdmsql.compile.relational import atomsets
from xdmsql.operators.relational.bias.modes import Mode
from xdmsql.operators.relational.logic.refinement import Bias


def mode(text):
    relation, *signs = text.split()
    columns = tuple(f"c{at}" for at in range(len(signs)))
    uses = dict(zip(columns, signs, strict=True))
    variables = {c: ("+", "key") if sign == "K" else (sign, "thing") for c, sign in uses.items() if sign != "#"}
    operators = {c: "=" for c, sign in uses.items() if sign == "#"}
    choices = tuple(dict.fromkeys(operators, atomsets.Test("=", value)) for value in (1, 2)[: 1 + len(operators)])
    return Mode(text, None, relation, columns, variables, operators, {}, (), choices=choices)


def every_class(bias):
    level, classes = [((), {0: "key"})], set()
    for _ in range(bias.max_literals):
        grown = {}
        for atoms, types in level:
            for one in bias.modes:
                for linking in one.linkings(types):
                    for atom in (one.atom(linking, constants) for constants in one.choices):
                        if atom not in atoms:
                            grown[frozenset([*atoms, atom])] = (*atoms, atom), types | one.typed(linking)
        level = grown.values()
        classes.update(bias.normal(atoms) for atoms, _ in level)
    return classes


def reached(bias):
    waiting, classes = [((), {0: "key"})], set()
    while waiting:
        for refined, types, _ in bias.refinements(*waiting.pop()):
            if refined and (form := bias.normal(refined)) not in classes:
                classes.add(form)
                core = bias.core(refined)
                used = {0, *(variable for atom in core for variable in atomsets.variables(atom))}
                waiting.append((core, {variable: types[variable] for variable in used}))
    return classes


OTHERS = ["has K +-", "link K + -", "link K + +", "edge + +-", "kind + #", "edge - +"]


@pytest.mark.parametrize(
    ("others", "size"),
    [
        *((pair, 5) for pair in combinations(OTHERS, 2)),
        (["link K + +", "edge + +-", "edge - +"], 5),
        (["tri + + +"], 6),
    ],
    ids=str,
)
def test_no_class_is_lost(others, size):
    bias = Bias([mode(text) for text in ("has K -", *others)], ["key"], size)
    assert reached(bias) == every_class(bias)

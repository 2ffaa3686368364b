"""The search and XRules beside their definitions."""

import random
from collections import Counter
from fractions import Fraction

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from tests.operators.subtrees.embedder import embeddings, flattened, forest_xml, text, trees

pytestmark = pytest.mark.sql_heavy


@pytest.fixture(scope="module")
def load(module_db, tmp_path_factory):
    folder = tmp_path_factory.mktemp("forests")

    def loaded(name, content):
        (folder / f"{name}.xml").write_text(content)
        module_db.load(folder / f"{name}.xml")

    return loaded


def always_bitmaps(monkeypatch):
    for name in "_FEWEST_NODES", "_LEAST_PLAIN":
        monkeypatch.setattr(f"xdmsql.operators.subtrees.plain_trees.{name}", 0)


@pytest.fixture(params=["usual", "other", "bitmaps"])
def plan(request, monkeypatch):
    """The other is split, looks each tree up, and joins upwards wherever it can."""
    if request.param == "bitmaps":
        always_bitmaps(monkeypatch)
    if request.param == "other":
        monkeypatch.setattr("xdmsql.postgres.runner.SPLIT_WORK", 0)
        for name, value in {"_NODES_FOR_WORKERS": 0, "_WORTH_ONE_PASS": 2, "_UPWARD_COST": 0}.items():
            monkeypatch.setattr(f"xdmsql.operators.subtrees.scope_list_tables.{name}", value)


@pytest.mark.parametrize("induced", [False, True])
@settings(max_examples=10)
@given(st.lists(trees, min_size=1, max_size=6), st.integers(1, 3), st.sampled_from(["all", "closed", "maximal"]))
def test_subtrees_are_those_of_the_embedder(module_db, load, plan, induced, forest, least, keep):
    held = [embeddings(tree, induced=induced) for tree in forest]
    counts = {one: count for one, count in Counter(p for own in held for p in own).items() if count >= least}
    covered = {
        part
        for whole in (counts if keep != "all" else ())
        for part in embeddings(whole, induced=induced)
        if part != whole and (keep == "maximal" or counts[part] == counts[whole])
    }
    expected = {
        text(one): (len(flattened(one)), count, [own[one] for own in held])
        for one, count in counts.items()
        if one not in covered
    }
    load("forest", forest_xml(forest))
    flags = {"closed": keep == "closed", "maximal": keep == "maximal"}
    found = module_db.mine_subtrees("forest", root=False, count=least, induced=induced, weighted=True, **flags)
    rows = found.rows()
    assert sorted((r["pattern"], r["size"], r["count"], r["occurrences"]) for r in rows) == sorted(
        (pattern, size, count, sum(each)) for pattern, (size, count, each) in expected.items()
    )
    for row in sorted(rows, key=lambda row: row["size"])[-1:]:
        holders = [{"unit": n, "occurrences": own} for n, own in enumerate(expected[row["pattern"]][2], 1) if own]
        assert found.why(row["id"]) == holders


def strengths(counts, sizes, measure):
    if measure == "likelihood":
        others = [Fraction(sum(counts) - count, sum(sizes) - size) for count, size in zip(counts, sizes, strict=True)]
        return [Fraction(c, n) / other if other else 1000 for c, n, other in zip(counts, sizes, others, strict=True)]
    parts = [Fraction(c, 1 if measure == "confidence" else n) for c, n in zip(counts, sizes, strict=True)]
    return [part / sum(parts) for part in parts]


def naive_xrules(training, measure, best, cost, induced):
    """The number of rules, and the classifier."""
    names = sorted({name for _, name in training})
    sizes = [sum(own == name for _, own in training) for name in names]
    held = [(embeddings(tree, induced=induced, most=4), name) for tree, name in training]
    neutral = 1 if measure == "likelihood" else Fraction(1, len(names))
    rules = []
    for pattern in {pattern for own, _ in held for pattern in own}:
        counts = [sum(pattern in own and label == name for own, label in held) for name in names]
        own, nodes = strengths(counts, sizes, measure), flattened(pattern)
        if any(2 * count >= size for count, size in zip(counts, sizes, strict=True)) and max(own) > neutral:
            rules.append((-max(own), -max(counts), len(nodes[-1][1]) - 2 * len(nodes), text(pattern), pattern, own))
    rules.sort()

    def decided(tree):
        own = embeddings(tree, induced=induced, most=4)
        votes = [rule[-1] for rule in rules if rule[-2] in own][:best]
        means = [Fraction(sum(column)) / len(votes) for column in zip(*votes, strict=True)]
        above = [name for name, mean in zip(names, means, strict=False) if mean > neutral]
        return above and (above[0] if len(names) == 2 else names[means.index(max(means))])

    def loss(number):
        weight = Fraction(sizes[number]) ** {"proportional": 1, "equal": 0, "inverse": -1}[cost]
        left = sum(name == names[number] and not decided(tree) for tree, name in training)
        return weight * left / sizes[number], weight * (len(names) > 2), number

    default = names[max(range(len(names)), key=loss)]
    return len(rules), lambda tree: decided(tree) or default


@settings(max_examples=25)
@given(
    st.lists(st.tuples(trees, st.sampled_from("xyz")), min_size=4, max_size=9),
    st.lists(trees, min_size=3, max_size=6),
    st.sampled_from(["confidence", "likelihood", "weighted-confidence"]),
    st.sampled_from([None, 1, 3]),
    st.sampled_from(["proportional", "equal", "inverse"]),
    st.booleans(),
)
def test_xrules_predicts_as_defined(module_db, load, training, others, measure, best, cost, induced):
    assume(len({name for _, name in training}) > 1)
    size, predict = naive_xrules(training, measure, best, cost, induced)
    forest, classes = zip(*training, strict=True)
    load("training", forest_xml(forest, classes))
    load("new", forest_xml([*forest, *others]))
    choices = {"strength": measure, "best": best, "cost": cost, "induced": induced, "support": 0.5, "max_size": 4}
    model = module_db.mine_classifier("training", method="xrules", class_="class", root=False, name="m", **choices)
    assert len(model) == size + 1
    assert [row["class"] for row in module_db.classify("m", "new").rows()] == [*map(predict, [*forest, *others])]


def optional_fields(draw, depth=0):
    """The content of an element, in which few labels repeat."""
    parts = []
    for tag in draw.sample("abcdefghijklmnop", draw.randint(0, 3 - depth)):
        attribute = f' {draw.choice("uvw")}="{draw.randrange(4)}"' * (draw.random() < 0.3)
        parts += f"<{tag}{attribute}>{optional_fields(draw, depth + 1)}</{tag}>", draw.choice(["", "", "", "s", "t"])
    return draw.choice(["", "", "q", "r"]) + "".join(parts)


@pytest.mark.parametrize("induced", [False, True])
@pytest.mark.parametrize("values", [False, True])
def test_bitmaps_count_what_scope_lists_do(module_db, load, monkeypatch, induced, values):
    draw = random.Random(3)
    load("records", f"<F>{''.join(f'<T k={str(n % 3)!r}>{optional_fields(draw)}</T>' for n in range(200))}</F>")
    form = {"induced": induced, "values": values, "root": not values, "class_": "k", "max_size": 4, "force": True}

    def results():
        subtrees = module_db.mine_subtrees("records", count=3, weighted=True, **form)
        model = module_db.mine_classifier("records", method="xrules", support=0.03, **form)
        return (
            subtrees.rows(),
            model.rows(),
            ["met_bitmaps" in {s.name for s in one.steps} for one in (subtrees, model)],
        )

    *by_lists, used = results()
    assert used == [False, False] and len(by_lists[0]) > 100
    always_bitmaps(monkeypatch)
    monkeypatch.setattr("xdmsql.postgres.runner.SPLIT_WORK", 0)
    assert results() == (*by_lists, [True, True])

from functools import partial
from itertools import combinations, count
from random import Random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lxml import etree
from sklearn.feature_extraction.text import TfidfVectorizer

from tests.operators.clustering import naive
from xdmsql.compile.clustering import inverted_index
from xdmsql.operators.clustering import overlap_search, structures, tree_edit_distance
from xdmsql.operators.clustering.measure_comparers import comparer
from xdmsql.operators.clustering.similarity_measure import Measure, Profile
from xdmsql.operators.subtrees.subtree_patterns import Patterns
from xdmsql.readers import xml_nodes

pytestmark = pytest.mark.sql_heavy

_numbers = count()


@pytest.fixture(scope="module")
def load(module_db, tmp_path_factory):
    folder = tmp_path_factory.mktemp("trees")

    def loaded(text, ending="xml"):
        path = folder / f"item{next(_numbers)}.{ending}"
        path.write_text(text)
        return module_db.load(path).name

    return loaded


@pytest.fixture(scope="module")
def mined(module_db):
    return lambda item, **arguments: module_db.mine_similarity(item, name=f"pairs{next(_numbers)}", **arguments)


def values(item, column="similarity"):
    return {(row["a"], row["b"]): row[column] for row in item.rows()}


def written(*trees):
    return naive.document(map(naive.tree, trees))


@pytest.mark.parametrize("measure", naive.MEASURES)
@settings(max_examples=3, phases=["generate"])
@given(st.lists(naive.units, min_size=12, max_size=12, unique=True), st.booleans())
def test_every_search_agrees_with_the_definition(module_db, load, mined, measure, units, summary):
    units = [*units, units[3], units[7], units[3]]
    item, arguments = load(naive.document(units)), {"root": False, "summary": summary, **naive.arguments(measure)}
    seen = dict(enumerate(map(naive.summary, units) if summary else units, 1))
    true = {(a, b): round(naive.similarity(measure, seen[a], seen[b], seen.values()), 9) for a in seen for b in seen}
    pairs = {pair: true[pair] for pair in combinations(seen, 2)}
    assert values(mined(item, **arguments)) == pytest.approx(pairs)

    least = 0.8 if measure == "bit-vector" else 0.5  # forced, or the pairs above would only be filtered
    above = {pair: value for pair, value in pairs.items() if value >= least}
    assert values(mined(item, threshold=least, force=True, **arguments)) == pytest.approx(above)

    def distance(a, b):
        return naive.EDITS[measure](seen[a], seen[b]) if measure in naive.EDITS else round(1 - true[a, b], 9)

    nearest = [(a, b) for a in seen for b in sorted(seen.keys() - {a}, key=lambda b: (distance(a, b), b))[:2]]
    found = values(mined(item, nearest=2, **arguments), "distance")
    assert list(found) == nearest
    assert list(found.values()) == pytest.approx([distance(*pair) for pair in nearest])

    # Clustering measures on the client, and must see the same.
    clusters = module_db.mine_clusters(item, clusters=3, name=f"kinds{next(_numbers)}", **arguments)
    representatives = {row["cluster"]: row["representative"] for row in clusters.rows(table="summary")}
    for row in clusters.rows():
        assert row["similarity"] == pytest.approx(true[row["unit"], representatives[row["cluster"]]])


def profile(unit):
    paths = naive.paths(unit)
    return Profile([path[-1] for path in paths], [len(path) for path in paths], (), ())


@pytest.mark.parametrize("measure", naive.EDITS)
@settings(max_examples=150)
@given(naive.units, naive.units)
def test_edit_distances_are_exact_and_their_bounds_hold(measure, a, b):
    block = comparer(Measure(measure.upper()), [profile(b)])([profile(a)])
    assert block.floors[0, 0] <= block.refine(0, 0)
    assert round(block.refine(0, 0) * block.scales[0, 0]) == naive.EDITS[measure](a, b)


def test_the_77_published_edit_distances(shared, module_db, mined, monkeypatch):
    path = shared / "data/trees/edit-distance-pairs.xml"
    published = [int(pair.get("distance")) for pair in etree.parse(path).getroot()]
    module_db.load(path, name="published")
    found = values(mined("published", unit="PAIR/*", root=False, measure="tree-edit"), "distance")
    assert len(published) == 77
    assert [found[2 * n + 1, 2 * n + 2] for n in range(77)] == published

    def unit(parent):
        return tuple((child.tag, unit(child)) for child in parent)

    monkeypatch.setattr(tree_edit_distance, "_node_editor", lambda: tree_edit_distance.apted_distance)
    for pair, distance in zip(etree.parse(path).getroot(), published, strict=True):
        block = comparer(Measure("TREE-EDIT"), [profile(unit(pair[0]))])([profile(unit(pair[1]))])
        assert round(block.refine(0, 0) * block.scales[0, 0]) == distance


def test_the_papers_three_documents_tie_by_edits_and_not_by_s_graph(load, mined):
    item = load(written("A(B,C,D)", "A(B,C,E)", "F(B,C,E)"))
    for measure in naive.EDITS:
        assert values(mined(item, root=False, measure=measure), "distance") == {(1, 2): 1, (1, 3): 2, (2, 3): 1}
    by_edges = values(mined(item, root=False, measure="s-graph"))
    assert by_edges == pytest.approx({(1, 2): 2 / 3, (1, 3): 0, (2, 3): 0})


def test_the_papers_s_graphs(load, mined):
    pairs = mined(load(written("A(C,D)", "A(B(C,D))", "A(B(D(C)),C(E(C)))")), root=False, measure="s-graph")
    assert values(pairs)[1, 2] == 0
    edges = {row["feature"] for row in pairs.why(2) if row["b"]}
    assert edges == {"A/B", "A/C", "B/D", "D/C", "C/E", "E/C"}


def test_a_repeated_subtree_costs_one_edit_with_five_operations(load, mined):
    item = load(written("r(a(b,c,d))", "r(a(b,c,d),a(b,d))"))
    assert [values(mined(item, measure=measure), "distance")[1, 2] for measure in naive.EDITS] == [3, 1]


def test_a_summary_collapses_repeats_and_nesting(load, mined):
    item = load(written("r(s(p,s(p,q,s(p))),s(p))", "r(s(p,s,q))"))
    assert values(mined(item, root=False, measure="tree-edit", summary=True), "distance") == {(1, 2): 0}


@pytest.mark.parametrize("measure", ["tree-edit", "path", "tag"])
def test_paths_beyond_the_items_summary_give_the_same(load, mined, monkeypatch, measure):
    text = """<all><r y="1" x="2"><a><b x="1"/></a><!-- --><a/></r><r x="1" y="2" xmlns="n"><a><b/></a></r>
              <a x="3"><r><a/></r></a></all>"""
    exact = values(mined(load(text), measure=measure))
    monkeypatch.setattr(xml_nodes, "EXACT_PATHS", 3)
    assert values(mined(load(text), measure=measure)) == exact
    assert exact[1, 2] == pytest.approx({"tree-edit": 1 - 2 / 12, "path": 1 - (1 / 4) / (37 / 12), "tag": 1}[measure])


@pytest.mark.parametrize("exact_paths", [4, 6, 8])
def test_a_few_paths_beyond_the_summary_are_walked_from_it(module_db, load, mined, monkeypatch, exact_paths):
    text = """<all><r><a x="1"><b/></a><c><a y="1"><b><c x="2"/></b></a></c></r><r><a><b xmlns="n"/><d/></a></r>
              <r><c><a/><!-- --><a y="2"><b/></a></c></r><r><d><d/></d><a><d/></a></r></all>"""

    def results():
        item = load(text)
        clusters = module_db.mine_clusters(item, measure="tag", clusters=2, root=False)
        pairs = [values(mined(item, measure=measure)) for measure in ("path", "tag", "tree-edit")]
        return pairs, clusters.rows(table="paths"), {step.name for step in clusters.steps}

    *exact, _ = results()
    monkeypatch.setattr(xml_nodes, "EXACT_PATHS", exact_paths)
    monkeypatch.setattr(structures, "_FEW_LOOSE", 1)
    *loose, steps = results()
    assert loose == exact
    assert "loose_places" in steps


@pytest.mark.parametrize("options", [{"root": False}, {"id": "concat(a/b, '.')", "class_": "@y"}, {"unit": "r"}])
def test_walked_trees_have_the_paths_that_subtree_mining_sees(module_db, load, mined, options):
    item = load('<all><r y="1">t<a x="2"><b>u</b><r z="3">v</r></a>w</r><r><a><b/></a></r></all>')
    first = mined(item, measure="path", values=True, **options)
    walked = {row["feature"] for row in first.why(1) if row["a"]}
    found = module_db.mine_subtrees(item, count=1, induced=True, values=True, maximal=True, **options)

    def paths(pattern, above=""):
        yield (path := f"{above}/{pattern.label}")
        for child in pattern.children:
            yield from paths(child, path)

    tops = [Patterns().parse(row["pattern"]) for row in found.rows()]
    assert len(walked) > 5 and walked == {path for top in tops for path in paths(top)}


TEXTS = ["Tea and milk, tea!", "TEA for two", "Пушкин «пишет» — ÉTÉ", "пушкин été and_so 42", "milk", "nothing alike"]


def test_content_is_the_cosine_of_tf_idf_and_mixes_with_structure(load, mined):
    shapes = ["<a>{}</a>", "<a><b t='{}'/></a>"] * 3
    item = load(f"<all>{''.join(map(str.format, shapes, TEXTS))}</all>")
    vectors = TfidfVectorizer().fit_transform(TEXTS)
    cosines = {(a + 1, b + 1): (vectors @ vectors.T)[a, b] for a, b in combinations(range(6), 2)}
    assert values(mined(item, measure="content")) == pytest.approx(cosines)
    above = {pair: value for pair, value in cosines.items() if value >= 0.3}
    assert values(mined(item, measure="content", threshold=0.3, force=True)) == pytest.approx(above)
    closest = ((vectors @ vectors.T).toarray() - 2 * np.eye(6)).argmax(axis=1) + 1
    assert list(values(mined(item, measure="content", nearest=1))) == list(enumerate(closest, 1))
    for measure, unlike in (("tag", 1 / 3), ("tree-edit", 1 / 2)):
        mixed = {(a, b): 0.25 * value + 0.75 * (unlike if (a + b) % 2 else 1) for (a, b), value in cosines.items()}
        assert values(mined(item, measure=measure, content=0.25)) == pytest.approx(mixed)


def test_gower_averages_over_the_values_that_both_rows_have(load, mined):
    item = load("size,colour,day,same\n1,red,2026-01-01,7\n3,red,2026-01-11,7\n5,blue,,7\n,,2026-01-06,7\n", "csv")
    pairs = mined(item)
    distances = {(1, 2): 1.5 / 4, (1, 3): 2 / 3, (1, 4): 0.5 / 2, (2, 3): 1.5 / 3, (2, 4): 0.5 / 2, (3, 4): 0}
    assert values(pairs, "distance") == pytest.approx(distances)
    assert {"parameter": "day", "a": "2026-01-01", "b": "2026-01-11"} in pairs.why(1)


@pytest.mark.parametrize("measure", ["tag", "path", "s-graph", "bit-vector", "heterogeneous", "content"])
def test_poor_guesses_narrow_sketches_and_scans_lose_no_pair(load, mined, monkeypatch, measure):
    def document(n):
        body = f"<a{n % 7}><b{n % 3}>w{n % 5} w{n % 8}</b{n % 3}></a{n % 7}>" + f"<b{n % 11}/>" * (n % 4 > 0)
        body += f"<c{n % 13}>cc<a{n % 5}><b{n % 2}><d{n % 6}/></b{n % 2}></a{n % 5}></c{n % 13}>" * (n % 3 > 0)
        return f"<r><s{n}>s{n}</s{n}></r>" if n % 9 == 0 else f"<r>{body}</r>"

    item = load(f"<all>{''.join(map(document, range(100)))}</all>")
    arguments = {"measure": "level-edge", "heterogeneous": True} if measure == "heterogeneous" else {"measure": measure}
    arguments |= {"root": False}
    every = values(mined(item, **arguments))
    both = sorted((a, -value, b) for pair, value in every.items() for a, b in (pair, pair[::-1]))
    least = sorted(every.values())[-200]
    nearest = {(a, b): -value for n, (a, value, b) in enumerate(both) if n % 99 < 2}
    above = {pair: value for pair, value in every.items() if value >= least}

    def check(**limits):
        for name, value in limits.items():
            monkeypatch.setattr(overlap_search, name, value)
        assert values(mined(item, nearest=2, force=True, **arguments)) == nearest
        assert values(mined(item, threshold=least, force=True, **arguments)) == above

    monkeypatch.setattr("xdmsql.postgres.runner.SPLIT_WORK", 0)
    check(_GUESS_MATCHES=-7, _SPARE_CANDIDATES=0, _SKETCH_BITS=(8, 8), _SKETCH_WEIGHTS=2)
    monkeypatch.setattr(inverted_index, "_SCAN_COST", 0.1)
    check(_GUESS_MATCHES=10, _SKETCH_BITS=(500, 500), _MOST_BITS=0)
    near_and_above = {pair: value for pair, value in nearest.items() if value >= least}
    assert values(mined(item, nearest=2, threshold=least, **arguments)) == near_and_above


@pytest.mark.parametrize("measure", ["tag", "s-graph"])
def test_of_ties_the_earliest_wins_whatever_its_size(load, mined, measure):
    draw = Random(0)
    sets = [set(draw.sample(range(24), draw.choice([2, 3, 4, 6]))) for _ in range(400)]
    item = load("<all>" + "".join("<r>" + "".join(f"<t{n}/>" for n in tags) + "</r>" for tags in sets) + "</all>")

    def apart(a, b):
        shared = len(sets[a] & sets[b])
        whole = len(sets[a] | sets[b]) if measure == "tag" else max(len(sets[a]), len(sets[b]))
        return a == b, -shared / whole, b

    nearest = [(a + 1, min(range(400), key=partial(apart, a)) + 1) for a in range(400)]
    assert list(values(mined(item, measure=measure, nearest=1, root=False))) == nearest


def test_an_earlier_unit_at_no_distance_comes_before_an_equal_one(load, mined):
    item = load(written("r(a(b),b(a))", "r(a(b(a)),b)", "r(a(b(a)),b)"))
    pairs = mined(item, measure="level-edge", heterogeneous=True, nearest=1)
    assert values(pairs) == {(1, 2): 1, (2, 1): 1, (3, 1): 1}


def test_an_infinite_number_counts_as_missing(module_db, mined):
    module_db.attach(
        query="SELECT * FROM unnest('{0,4,1,Infinity}'::float8[]) WITH ORDINALITY t (x, id)", name="endless"
    )
    assert sorted(values(mined("endless")).values()) == [0, 0, 0, 0, 0.25, 0.75]


def test_a_threshold_is_inclusive(load, mined):
    item = load(written("r(a,b,c,d,e,f,g,h,i)", "r(a,b,c,d,e,f)"))
    assert values(mined(item, root=False, measure="tag", threshold="70%")) == {(1, 2): 0.7}


def test_nearest_joins_far_fewer_than_all_pairs(load, mined):
    trees = [f"r(k{n // 4},l{n // 4},m{n // 4},n{n // 4},own{n})" for n in range(200)]
    pairs = mined(load(written(*trees)), measure="tag", nearest=2)
    assert all((a - 1) // 4 == (b - 1) // 4 for a, b in values(pairs))
    assert max(step.rows for step in pairs.steps if step.name in ("candidates", "similar_points")) <= 200 * 10

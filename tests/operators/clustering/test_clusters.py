import random
import shutil
from collections import defaultdict

import pytest
from sklearn.metrics import adjusted_rand_score

import xdmsql
from tests.operators.clustering import naive
from xdmsql.operators.clustering import clustering_methods, overlap_search
from xdmsql.operators.clustering.options import MineClusters

METHODS = [name for name in MineClusters.declared["method"].type.choices if name != "AUTO"]

KINDS = {"book": "title author year isbn", "film": "title director cast length", "song": "name band album track"}


def catalogue(seed, each=15):
    draw, units = random.Random(seed), []
    for kind, fields in KINDS.items():
        for _ in range(each):
            names = [*fields.split(), *draw.sample([f"{kind}{n}" for n in range(4)], draw.randint(0, 2))]
            units.append(f"<{kind} kind='{kind}'>{''.join(f'<{name}>{name} text</{name}>' for name in names)}</{kind}>")
    return f"<all>{''.join(units)}</all>"


@pytest.fixture(scope="module")
def load(module_db, tmp_path_factory):
    folder = tmp_path_factory.mktemp("clusters")

    def loaded(name, text):
        (folder / name).write_text(text)
        return module_db.load(folder / name).name

    loaded("media.xml", catalogue(0))
    loaded("more.xml", catalogue(1, each=4).replace("</all>", "<alien><x/></alien><book><y/><z/></book></all>"))
    return loaded


@pytest.fixture
def db(module_db, load):
    return module_db


def scores(clusters):
    return {row["metric"]: row["value"] for row in clusters.rows(table="scores")}


def labels(clusters):
    return [row["cluster"] for row in clusters.rows()]


def trees(*texts):
    return naive.document(map(naive.tree, texts))


@pytest.mark.parametrize("method", METHODS)
def test_every_method_finds_the_kinds_and_their_number(db, method):
    found = db.mine_clusters("media", class_="kind", measure="tag", method=method, name=method)
    assert (scores(found)["clusters"], scores(found)["ari"]) == (3, 1)


@pytest.mark.parametrize("method", METHODS)
def test_every_method_takes_two_documents(db, load, method):
    load("two.xml", trees("a(b)", "x(y)"))
    settings = {"min_size": 1} if method == "DBSCAN" else {"clusters": 2}
    assert labels(db.mine_clusters("two", measure="tag", method=method, name=f"two {method}", **settings)) == [1, 2]


def test_the_defaults_find_the_kinds_of_real_documents(db, shared, tmp_path):
    folder = shutil.copytree(shared / "data/xml", tmp_path / "heap", ignore=shutil.ignore_patterns("ill-formed"))
    db.load(folder)
    rows = db.mine_clusters("heap").rows()
    assert len(rows) == 185
    assert adjusted_rand_score([row["unit"].split("/")[0] for row in rows], [row["cluster"] for row in rows]) >= 0.9
    two = db.mine_clusters("heap", where="@Folder = 'gpx' or @Folder = 'atom'", class_="Folder")
    assert scores(two)["ari"] == 1


def test_clusters_explain_themselves(db):
    found = db.mine_clusters("media", class_="kind", name="explained")
    first = found.rows(table="summary")[0]
    assert (first["size"], first["class"], first["paths"][0]) == (15, "book", "/book")
    assert first["representative"] <= 15
    reasons = found.why(1)
    assert reasons[0] == {"cluster": 1, "path": "/book", "inside": 1, "outside": 0}
    holders = db["media"].xpath("count(//book[book0])")
    assert {"cluster": 1, "path": "/book/book0", "inside": holders / 15, "outside": 0} in reasons
    nodes, below = found.rows(table="dendrogram"), defaultdict(int)
    for node in nodes:
        below[node["parent"]] += node["size"]
    assert below[None] == 45
    assert all(node["unit"] or node["size"] == below[node["id"]] for node in nodes)


def test_a_concept_tree_names_what_each_split_asks(db):
    found = db.mine_clusters("media", class_="kind", measure="tag", method="concept tree", clusters=2, name="concepts")
    asked, denied = (node["condition"] for node in found.rows(table="dendrogram") if node["condition"])
    assert {asked, denied} == {"title", "not title"} or {asked, denied} == {"song", "not song"}


def test_fuzzy_memberships_add_up_and_show_who_is_between(db, load):
    load("between.xml", trees(*["r(a,b,c)"] * 5, *["r(x,y,z)"] * 5, "r(a,b,x,y)"))
    found = db.mine_clusters("between", measure="tag", method="fuzzy", clusters=2, fuzziness=2)
    shares = defaultdict(list)
    for row in found.rows():
        shares[row["unit"]].append(row["membership"])
    assert all(sum(own) == pytest.approx(1) for own in shares.values())
    assert shares[1][0] > 0.99 and shares[11] == pytest.approx([0.5, 0.5], abs=0.01)
    assert len(db.mine_clusters("between", measure="tag", method="fuzzy", clusters=2, threshold=0.3)) == 12


def test_odd_documents_are_outliers(db, load):
    load("odd.xml", trees(*["r(a,b,c,d,e,f,g,h)"] * 9, *["s(x,y,z)"] * 9, "r(a,b,c,d,e)", "alien"))
    found = db.mine_clusters("odd", root=False, clusters=3)
    assert [row["unit"] for row in found.rows() if row["outlier"]] == [19, 20]
    dense = db.mine_clusters("odd", root=False, method="dbscan", radius=0.1)
    assert labels(dense)[-3:] == [2, None, None]
    with pytest.raises(xdmsql.InputError, match="no cluster"):
        dense.why(20)


def test_variants_of_a_kind_are_no_clusters_however_often_they_repeat(db, load):
    load("variants.xml", trees(*["r(a,b,c,d,e)", "r(a,b,c,d,e,f)", "s(v,w,x,y,z)", "s(v,w,x,y)"] * 20))
    assert labels(db.mine_clusters("variants", root=False))[:4] == [1, 1, 2, 2]
    assert labels(db.mine_clusters("variants", root=False, cut=0.9))[:4] == [1, 2, 3, 4]


def test_a_sample_is_seeded_and_keeps_a_rare_kind(db, load):
    load("rare.xml", catalogue(2, each=100).replace("</all>", "<alien kind='alien'><x/></alien></all>"))
    found = db.mine_clusters("rare", class_="kind", sample=12, seed=3)
    assert (scores(found)["ari"], scores(found)["clusters"], found.count("exemplars")) == (1, 4, 12)
    assert db.mine_clusters("rare", class_="kind", sample=12, seed=3, force=True).rows() == found.rows()


def test_a_repeated_path_counts_once_in_a_clusters_share(db, load):
    load("repeats.xml", trees("a(b,b,b)", "a(b,b)", "x(y)", "x(y,y)"))
    found = db.mine_clusters("repeats", root=False, measure="sequence", clusters=2)
    assert {row["path"]: row["inside"] for row in found.rows(table="paths")} == {"/a": 1, "/a/b": 1, "/x": 1, "/x/y": 1}


def test_a_new_unit_at_exactly_the_radius_is_assigned(db, load):
    load("cores.xml", trees("a(b)", "a(b)", "x(y)", "x(y)"))
    load("edges.xml", trees("a(b,c,d)", "a(b,c,d,e)"))
    found = db.mine_clusters("cores", root=False, measure="tag", method="dbscan", radius=0.5, min_size=2)
    assert labels(db.assign(found.name, "edges")) == [1, None]


def test_a_sample_is_a_number_or_a_share_of_the_different_units(db):
    different = db.mine_clusters("media", measure="tag", name="sampled").count("exemplars")
    assert db.mine_clusters("media", measure="tag", sample="50%", name="sampled").count("exemplars") == -(
        -different // 2
    )
    for sample in (0.0, 0.01, 2):
        with pytest.raises(xdmsql.InputError, match="too small for 3 clusters"):
            db.mine_clusters("media", clusters=3, sample=sample)


def test_a_later_run_starts_from_the_same_features(db):
    db.mine_clusters("media", measure="path", clusters=2, name="again")
    later = db.mine_clusters("media", measure="path", method="complete-link", name="again")
    assert {"points (reused)", "paths (reused)"} <= {step.name for step in later.steps}
    anew = db.mine_clusters("media", measure="path", method="complete-link", name="anew", force=True)
    assert later.rows() == anew.rows()


def test_two_connections_draw_the_same_sample_and_find_the_same_paths(db, monkeypatch):
    def tables():
        found = db.mine_clusters("media", measure="tag", sample=12, name="shared_out", force=True)
        return [found.rows(table=table) for table in (None, "paths", "exemplars")], [s.name for s in found.steps]

    expected, _ = tables()
    monkeypatch.setattr("xdmsql.postgres.runner.SPLIT_WORK", 0)
    found, steps = tables()
    assert all(found) and found == expected
    assert [steps.count(name) for name in ("feature_sizes", "masses", "trait_counts")] == [2, 2, 2]


@pytest.mark.parametrize(
    ("texts", "arguments", "chosen"),
    [
        (["r(a,b)", "r(b,a)", "r(a,b,c)"], {}, 'Measure="TREE-EDIT" reason="rule 1'),
        (["r(a,a,a,a,a,a,b)", "r(a,a,a,a,a)"], {}, 'Measure="TREE-EDIT" summary="YES" reason="rule 2'),
        (["r(a,b)", "s(x,y)"], {}, 'Measure="TAG" reason="rule 3'),
        (["a(b(c))", "c(b(a))"], {}, 'Measure="PATH" reason="rule 4'),
        ([*(f"r(a,b,c,d,e,f{n})" for n in range(9)), "s(a,b,c)"], {}, 'Measure="PATH" reason="rule 4'),
        (["r(a,b)", "r(a)"], {"dtd": True}, 'Measure="BIT-VECTOR" reason="rule 5'),
    ],
)
def test_auto_follows_the_five_rules_and_records_why(db, load, texts, arguments, chosen):
    load("ruled.xml", trees(*texts))
    found = db.mine_similarity("ruled", root=False, **arguments)
    assert f"<SIMILARITY {chosen}" in db.export(found.name)
    assert chosen[-6:] in found.notes[0]


@pytest.mark.parametrize(
    "arguments",
    [{}, {"measure": "tree-edit"}, {"measure": "content"}, {"measure": "path", "content": 0.5}, {"dtd": True}],
)
def test_new_documents_go_to_their_kinds_and_old_ones_stay(db, arguments):
    found = db.mine_clusters("media", class_="kind", clusters=3, **arguments)
    again = db.assign(found.name, "media")
    assert [(row["cluster"], row["outlier"]) for row in again] == [(row["cluster"], row["outlier"]) for row in found]
    assert [row["similarity"] for row in again] == pytest.approx([row["similarity"] for row in found])
    assigned = db.assign(found.name, "more")
    assert labels(assigned)[:12] == [1] * 4 + [2] * 4 + [3] * 4
    assert assigned.why(1) == found.why(1)
    assert (labels(assigned)[12], assigned.rows()[12]["outlier"]) == (None, True)
    if not arguments:
        assert (labels(assigned)[13], assigned.rows()[13]["outlier"]) == (1, True)


def test_a_document_of_unknown_words_is_not_like_one_without_words(db, load):
    load("notes.xml", "<all><n>red wine</n><n>red wine</n><n/><n/></all>")
    found = db.mine_clusters("notes", measure="content")
    load("later.xml", "<all><n>red ink</n><n>green tea</n><n/></all>")
    assert labels(db.assign(found.name, "later")) == [1, None, 2]


def test_a_folders_documents_as_rows_are_not_compared_by_their_folders(db, write):
    for name, size in {"x/1": 1, "x/2": 9, "y/3": 1, "y/4": 9}.items():
        folder = write(f"sized/{name}.xml", f"<size>{size}</size>").parents[1]
    found = db.mine_clusters(db.load(folder).name, measure="gower")
    assert labels(found) == [1, 2, 1, 2]
    assert [row["name"] for row in found.rows(table="scales")] == ["size"]
    assert labels(db.mine_clusters("sized", param="Folder")) == [1, 1, 2, 2]


def test_rows_cluster_and_their_clusters_are_the_class_of_a_tree(db, load):
    rows = [f"{n},{20 + n % 5},student" if n < 10 else f"{n},{60 + n % 7},retired" for n in range(20)]
    load("people.csv", "\n".join(["id,age,job", *rows]))
    found = db.mine_clusters("people", id="id")
    assert labels(found) == [1] * 10 + [2] * 10
    assert "job = student" in found.rows(table="summary")[0]["paths"]
    load("newcomers.csv", "id,job,age\n1,retired,99\n2,pupil,15\n3,,64\n")
    assert labels(db.assign(found.name, "newcomers")) == [2, 1, 2]
    (model,) = db.apply(
        """
        <MINE-CLASSIFICATION>
          <SOURCE item="people"/>
          <CLASSIFICATION-UNIT select="ROW" id="@id"><CLASS-PARAM item="people_clusters"/></CLASSIFICATION-UNIT>
          <OUTPUT Type="CLASSIFICATION-TREE" Name="explains"/>
        </MINE-CLASSIFICATION>
        """
    )
    assert sorted((row["class"], row["count"]) for row in model.rows()) == [("1", 10), ("2", 10)]


def test_auto_takes_medoids_for_another_number_than_its_own(db):
    notes = [db.mine_clusters("media", class_="kind", clusters=count).notes[1] for count in (3, 4)]
    assert "AVERAGE-LINK found 3" in notes[0] and "K-MEDOIDS found 4" in notes[1]


def test_a_concept_tree_asks_about_dates_as_dates(db, load):
    load("days.csv", "day\n2026-01-01\n2026-01-01\n2026-06-01\n")
    nodes = db.mine_clusters("days", method="concept-tree").rows(table="dendrogram")
    assert nodes[0]["condition"] == "day <= 2026-01-01"


def test_one_document_and_equal_documents_make_one_cluster(db, load):
    load("one.xml", trees("a(b)"))
    load("equal.xml", trees(*["a(b)"] * 3))
    assert [(row["cluster"], row["outlier"]) for row in db.mine_clusters("one")] == [(1, False)]
    assert "no pair" in db.mine_similarity("one", nearest=3).notes[-1]
    found = db.mine_clusters("equal", method="k-means", clusters=2)
    assert labels(found) == [1, 1, 1]
    assert "no two units apart" in found.notes[-1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"clusters": 46}, "46 clusters cannot be made of 45 units"),
        ({"method": "dbscan", "clusters": 2}, "DBSCAN has no setting clusters"),
        ({"method": "kmeans"}, "Did you mean K-MEANS"),
        ({"method": "fuzzy", "fuzziness": 1}, "above 1"),
        ({"measure": "tag", "heterogeneous": True}, "no effect on the measure TAG"),
        ({"measure": "tag", "param": "title"}, "Give only one sort"),
        ({"where": "title = 'none'"}, "'media' is empty"),
    ],
)
def test_a_wrong_call_says_why(db, arguments, message):
    with pytest.raises(xdmsql.InputError, match=message):
        db.mine_clusters("media", **arguments)


def test_quadratic_jobs_are_refused_with_what_scales(db, load, monkeypatch):
    monkeypatch.setattr(clustering_methods, "MAX_MATRIX", 10)
    with pytest.raises(xdmsql.LimitError, match="AUTO or K-MEANS"):
        db.mine_clusters("media", method="complete-link")
    with pytest.raises(xdmsql.LimitError, match=r"990 pairs.*--nearest"):
        db.mine_similarity("media", limit=100)
    monkeypatch.setattr(overlap_search, "MAX_JOINED", 10)
    with pytest.raises(xdmsql.LimitError, match="--threshold"):
        db.mine_similarity("media")
    monkeypatch.setattr(overlap_search, "MAX_PROBED", 10)
    with pytest.raises(xdmsql.LimitError, match=r"the limit is 10\. A threshold"):
        db.mine_similarity("media", nearest=20)
    load("large.xml", f"<all><a>{'<b/>' * 3000}</a><a/></all>")
    with pytest.raises(xdmsql.LimitError, match=r"3,001.*--summary"):
        db.mine_similarity("large", measure="tree-edit")


def test_the_commands(cli, write):
    write("media.xml", catalogue(0))
    cli("load", "media.xml")
    answer = cli("mine", "clusters", "media", "--class", "kind")
    assert "found 3 clusters" in answer.err and "ARI 1.000" in answer.err and "representative" in answer.out
    assert "CLUSTER-ASSIGNMENTS, 45 rows" in cli("assign", "media_clusters", "media").out
    assert "holds no clusters" in cli("assign", "media", "media").err
    assert "45 rows" in cli("mine", "similarity", "media", "--measure", "S-Graph", "--nearest", "1").out

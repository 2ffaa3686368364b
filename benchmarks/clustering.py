"""Clustering against lxml with scikit-learn, nearest trees against apted, the web logs, and each measure's quality."""

import gzip
import random
import tempfile
from collections import Counter
from itertools import combinations, cycle, islice
from pathlib import Path

from apted import APTED
from apted.helpers import Tree
from harness import DATA, arguments, command, heading, median_seconds, row, scratch_database, seconds
from lxml import etree
from sklearn.cluster import KMeans
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import adjusted_rand_score, silhouette_score

import xdmsql

INEX = {"id": "id", "class_": "class", "root": False}
MEASURES = ["tag", "s-graph", "path", "level-edge", "bit-vector", "sequence", "tree-edit", "subtree-edit"]
METHODS = ["single-link", "complete-link", "average-link", "divisive", "k-medoids", "k-means", "dbscan", "mixture"]
METHODS += ["concept-tree", "som", "grid", "fuzzy"]


def trees(name):
    with gzip.open(DATA / "trees" / f"{name}.xml.gz") as file:
        return etree.parse(file).getroot()


def movies():
    return cycle((tree.get("class"), tree[0]) for part in ("train", "test") for tree in trees(f"inex2005-{part}"))


def variants():
    """The real documents of up to 30 kB, each time without a random twentieth of their elements."""
    draw = random.Random(0)
    files = [f for f in sorted((DATA / "xml").glob("*/*")) if f.suffix != ".dtd" and f.stat().st_size <= 30_000]
    for file in cycle(files):
        root = etree.parse(file).getroot()
        for element in [element for element in root.iterdescendants() if draw.random() < 0.05]:
            element.getparent().remove(element)
        yield file.parent.name, root


def peer_clusters(files, clusters):
    """Each document's set of tags and attributes, as xdmsql's default sees it, and k-means."""

    def names(file):
        elements = list(etree.parse(file).iter(etree.Element))
        return {element.tag for element in elements}.union(*(element.keys() for element in elements))

    vectors = TfidfVectorizer(analyzer=names, use_idf=False).fit_transform(files)
    if clusters:
        return KMeans(clusters, n_init=5, random_state=0).fit_predict(vectors)
    tries = (KMeans(count, random_state=0).fit_predict(vectors) for count in range(2, 21))
    return max(tries, key=lambda labels: silhouette_score(vectors, labels, sample_size=1000, random_state=0))


def clustering(db, dsn, options):
    heading("documents", "clusters", "Python", "command", "view", "export", "ARI", "peer", "its ARI", "ratio")
    for name, documents in (("movies", movies()), ("variants", variants())):
        with tempfile.TemporaryDirectory() as folder:
            for number, (kind, root) in enumerate(islice(documents, options.documents)):
                Path(folder, kind).mkdir(exist_ok=True)
                Path(folder, kind, f"{number}.xml").write_bytes(etree.tostring(root))
            files = sorted(map(str, Path(folder).glob("*/*")))
            classes = [Path(file).parent.name for file in files]
            db.load(folder, name=name)
            for clusters in (None, len(set(classes))):
                clustering_row(db, dsn, options.repeats, name, files, classes, clusters)


def clustering_row(db, dsn, repeats, name, files, classes, clusters):
    found = []
    db.mine_clusters(name, clusters=clusters, name="found")  # imports the libraries, as the peer has
    ours = median_seconds(lambda: db.mine_clusters(name, clusters=clusters, name="found", force=True), repeats)
    theirs = median_seconds(lambda: found.append(peer_clusters(files, clusters)), repeats)
    rows = db["found"].rows()
    score = adjusted_rand_score([one["unit"].split("/")[0] for one in rows], [one["cluster"] or 0 for one in rows])
    whole, _ = command(dsn, "mine", "clusters", name, "--force", *(["--clusters", clusters] if clusters else []))
    view = seconds(lambda: db.sql(f"SELECT * FROM {db['found'].view}"))
    export, _ = command(dsn, "export", "--only", "found")
    peer_score = adjusted_rand_score(classes, found[0])
    row(name, clusters or "chosen", ours, whole, view, export, score, theirs, peer_score, theirs / ours)


def editing(db, dsn, options):
    def built(element):
        return Tree(element.tag, *map(built, element))

    def distance(a, b):
        return APTED(built(elements[a]), built(elements[b])).compute_edit_distance()

    def of_all_pairs():
        least = [float("inf")] * len(elements)
        for a, b in combinations(range(len(elements)), 2):
            edits = distance(a, b)
            least[a], least[b] = min(least[a], edits), min(least[b], edits)
        return least

    def behind_label_counts():
        bags, least = [Counter(node.tag for node in element.iter()) for element in elements], []
        for a, bag in enumerate(bags):
            least.append(float("inf"))
            bounds = ((max((bag - other).total(), (other - bag).total()), b) for b, other in enumerate(bags) if b != a)
            for bound, b in sorted(bounds):
                if bound < least[a]:
                    least[a] = min(least[a], distance(a, b))
        return least

    def nearest(count):
        where = f"position() <= {count}"
        return db.mine_similarity("inex", where=where, measure="tree-edit", nearest=1, force=True, **INEX)

    heading("trees", "xdmsql", "apted on", "seconds", "ratio")
    for count, peer in ((options.trees, of_all_pairs), (8 * options.trees, behind_label_counts)):
        elements, answers = [tree[0] for tree in trees("inex2005-train")[:count]], []
        distances = [pair["distance"] for pair in nearest(count)]
        ours = median_seconds(lambda count=count: nearest(count), options.repeats)
        theirs = seconds(lambda peer=peer, answers=answers: answers.extend(peer()))
        assert answers == distances
        row(count, ours, "all pairs" if peer is of_all_pairs else "pairs left by label counts", theirs, theirs / ours)


def logs(db, dsn, options):
    db.load(DATA / "trees" / "cslogs.xml.gz")
    heading("job", "seconds", "client MB")
    row("default clusters of cslogs", *command(dsn, "mine", "clusters", "cslogs", "--id", "id", "--no-root"))


def quality(db, dsn, options):
    def scored(**arguments):
        scores = db.mine_clusters("inex", name="found", **INEX, **arguments).rows(table="scores")
        by_name = {score["metric"]: score["value"] for score in scores}
        return int(by_name["clusters"]), by_name["ari"], by_name["nmi"], by_name["purity"]

    heading("measure", "clusters chosen", "ARI", "NMI", "purity", "with 11: ARI", "NMI", "purity")
    for measure, more in [*((name, {}) for name in MEASURES), ("level-edge", {"heterogeneous": True})]:
        label = " ".join([measure, *more])
        row(label, *scored(measure=measure, **more), *scored(measure=measure, clusters=11, **more)[1:])
    row(
        "tree-edit summary",
        *scored(measure="tree-edit", summary=True),
        *scored(measure="tree-edit", summary=True, clusters=11)[1:],
    )
    heading("method", "clusters", "ARI", "NMI", "purity")
    for method in METHODS:
        row(method, *scored(method=method, sample=1000, clusters=None if method == "dbscan" else 11))


def main():
    parts = {part.__name__: part for part in (clustering, editing, logs, quality)}
    parser = arguments(__doc__)
    parser.add_argument("--parts", nargs="+", choices=parts, default=["clustering", "editing", "logs"])
    parser.add_argument("--documents", type=int, default=10_000)
    parser.add_argument("--trees", type=int, default=100)
    options = parser.parse_args()
    with scratch_database(options.dsn) as dsn, xdmsql.connect(dsn) as db:
        db.load(DATA / "trees" / "inex2005-train.xml.gz", name="inex")
        for part in options.parts:
            parts[part](db, dsn, options)

"""One job for each operator, with its peers. A job may read the results of those before it."""

import random
from argparse import Namespace
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import basket_peers
import classification
import document_peers
import generated
import psycopg
import subtrees
from harness import peer_connection
from lxml import etree
from relational import evaluation, with_prolog
from relational_learning import with_featuretools

import xdmsql

SUPPORT, CONFIDENCE = 0.001, 0.5
FORMS = {"id": "id", "class_": "class", "root": False}
TREE = {"class_": "outcome", "max_depth": classification.DEPTH, "min_leaf": classification.LEAF, "prune": False}


@dataclass(frozen=True)
class Bench:
    dsn: str
    db: xdmsql.Database
    connection: psycopg.Connection
    folder: Path
    scale: int
    options: Namespace


@dataclass(frozen=True)
class Job:
    operator: str
    method: str  # of a database, and with a space for _ also the command
    items: list[Any]
    options: dict[str, Any]
    peers: dict[str, Callable[[], object]] = field(default_factory=dict)
    same_rows: bool = True  # each peer returns a count of rows, which must be ours
    variant: str = ""

    @property
    def title(self) -> str:
        return f"{self.operator}, {self.variant}" if self.variant else self.operator


def prepared(dsn: str, folder: Path, scale: int) -> None:
    with peer_connection(dsn) as connection, xdmsql.connect(dsn) as db:
        db.load(generated.write_forms(connection, folder / "forms.xml", scale))
        generated.create_tables(connection, scale)
        db.attach("lines")
        db.attach("policies")
        db.attach(schema="clinic")


def baskets(bench: Bench) -> Iterator[Job]:
    db, count = bench.db, round(SUPPORT * 20_000 * bench.scale)

    def peer(function: Callable[..., object], *more: object) -> Callable[[], object]:
        return partial(function, bench.connection, "lines", *more)

    def in_r(*more: object) -> dict[str, Callable[[], object]]:
        rscript = bench.options.rscript
        return {"arules": partial(basket_peers.arules, rscript, bench.dsn, "lines", *more)} if rscript else {}

    peers = {"pyfim": peer(basket_peers.pyfim_sets, count), "rusket": peer(basket_peers.rusket_sets, count)}
    yield Job("MINE-ITEMSETS", "mine_itemsets", ["lines"], {"count": count}, peers | in_r("itemsets", count))
    for kind in ("closed", "maximal"):
        peers = {"pyfim": peer(basket_peers.pyfim_sets, count, kind)}
        options = {"count": count, kind: True, "name": kind}
        yield Job("MINE-ITEMSETS", "mine_itemsets", ["lines"], options, peers, variant=kind)
    mining = {"count": count, "confidence": CONFIDENCE}
    peers = {
        "pyfim": peer(basket_peers.pyfim_rules, count, CONFIDENCE),
        "rusket": peer(basket_peers.rusket_rules, count, CONFIDENCE),
        **in_r("rules", count, CONFIDENCE),
    }
    yield Job("MINE-RULE", "mine_rules", ["lines"], mining | {"name": "rules"}, peers)
    rules = db["rules"].view
    peers = {"SciPy": peer(basket_peers.scipy_measures, rules)}
    yield Job("EVALUATE-RULE", "evaluate", ["rules", "lines"], {"name": "measured"}, peers)
    peers = {"SciPy": peer(basket_peers.scipy_recommendations, rules)}
    yield Job("RECOMMEND", "recommend", ["rules", "lines"], {"name": "offers"}, peers)
    peers = {"SciPy": peer(basket_peers.scipy_neighbours, 30)}
    yield Job("MINE-RECOMMENDER", "mine_recommender", ["lines"], {"name": "nearest"}, peers, same_rows=False)
    yield Job("EVALUATE-OFFERS", "evaluate", ["nearest", "lines"], {"name": "hits"})
    other = db.mine_rules("lines", where="@basket mod 2 = 0", support=SUPPORT, confidence=CONFIDENCE, name="even")
    peers = {"pandas": partial(basket_peers.pandas_comparison, bench.connection, rules, other.view)}
    yield Job("COMPARE-RULES", "compare", ["rules", "even"], {}, peers)
    triples = [(f"p{n}", f"p{2 * n + 1}", f"p{3 * n + 2}") for n in range(100)]
    queries = [f"({a} OR {b}) AND NOT {c}" for a, b, c in triples]
    yield Job("EVALUATE-QUERY", "query", ["lines", *queries], {}, {"SciPy": peer(basket_peers.scipy_queries, triples)})
    boolean = {"support": 0.005, "confidence": CONFIDENCE, "connectives": "AND OR NOT", "name": "boolean"}
    yield Job("MINE-BOOLEAN-RULE", "mine_rules", ["lines"], boolean)


def rows(bench: Bench) -> Iterator[Job]:
    def peer(function: Callable[..., object], *more: object) -> Callable[[], object]:
        return partial(function, bench.connection, "policies", *more)

    def copied() -> int:
        statement = "DROP TABLE IF EXISTS peer; CREATE TABLE peer AS SELECT * FROM policies WHERE age < 40"
        return bench.connection.execute(statement).set_result(1).rowcount

    yield Job("SELECT-DATA", "select", ["policies"], {"where": "@age < 40", "name": "young"}, {"plain SQL": copied})
    peers = {"scikit-learn": peer(classification.histogram_tree)}
    yield Job("MINE-CLASSIFICATION", "mine_tree", ["policies"], TREE | {"name": "tree"}, peers, same_rows=False)
    yield Job("MINE-MODEL", "mine_model", ["policies"], {"class_": "outcome"})
    yield Job("MINE-SUBGROUPS", "mine_subgroups", ["policies"], {"class_": "outcome"})
    model = peer(classification.decision_tree)()
    for operator, method, function in (
        ("TEST-CLASSIFICATION", "classify", classification.score_outside),
        ("EVALUATE-CLASSIFICATION", "evaluate", classification.accuracy_outside),
    ):
        peers = {"scikit-learn": peer(function, model)}
        yield Job(operator, method, ["tree", "policies"], {"name": method}, peers, same_rows=False)


def clinic_queries(count: int) -> list[str]:
    draw, queries = random.Random(11), {}
    while len(queries) < count:
        literals = []
        for n in range(draw.randint(1, 2)):
            literals.append(f"visit(V{n},M,w{draw.randrange(9)},_)")
            if draw.random() < 0.7:
                route = draw.choice(("oral", "drip", "skin", "_"))
                literals += [f"script(_,V{n},D{n},{route})", f"drug(D{n},f{draw.randrange(12)},_)"]
        queries[", ".join(literals)] = None
    return list(queries)


def relations(bench: Bench) -> Iterator[Job]:
    queries = clinic_queries(200)

    def in_prolog() -> int:
        names = ("patient", "visit", "script", "drug")
        tables = {name: [(), *bench.connection.execute(f"TABLE clinic.{name}").fetchall()] for name in names}
        return len(with_prolog(tables, "patient", queries)[0])

    statement = bench.folder / "atomsets.xml"
    statement.write_text(evaluation(queries, "clinic", "patient"))
    yield Job("EVALUATE-ATOMSETS", "apply", [statement], {}, {"SWI-Prolog": in_prolog})
    key = {"key": "patient"}
    yield Job("MINE-RELATIONAL-RULE", "mine_atomsets", ["clinic"], key | {"support": 0.1, "name": "atomsets"})
    yield Job("MINE-CLAUSES", "mine_clauses", ["clinic"], key)
    python = bench.options.featuretools
    peer = partial(with_featuretools, python, bench.dsn, "clinic", "clinic", "patient.readmitted", 2)
    learning = key | {"class_": "readmitted", "name": "readmission"}
    peers = {"featuretools": peer} if python else {}
    yield Job("MINE-RELATIONAL-CLASSIFICATION", "mine_tree", ["clinic"], learning, peers, same_rows=False)
    predicting = key | {"class_": "readmitted"}
    yield Job("MINE-FEATURES", "mine_features", ["clinic"], predicting)
    yield Job("MINE-FEATURE-MODEL", "mine_model", ["clinic"], predicting)
    yield Job("MINE-FEATURE-SUBGROUPS", "mine_subgroups", ["clinic"], predicting)


def documents(bench: Bench) -> Iterator[Job]:
    connection, options, models = bench.connection, bench.options, []
    forms = etree.parse(bench.folder / "forms.xml").getroot()
    trees = [(form.get("class"), subtrees.encoding(form[0])) for form in forms]
    subtrees.store_encoded(connection, [labels for _, labels in trees])
    least = len(trees) // 100
    trip = options.treeminer and partial(subtrees.round_trip, options.treeminer, bench.folder, str(least), connection)
    mining = FORMS | {"count": least, "attributes": False, "name": "subtrees"}
    yield Job("MINE-SUBTREES", "mine_subtrees", ["forms"], mining, {"TreeMinerD": trip} if trip else {})
    # Zaki's script always tests its model too, so it is given few trees for that.
    peers = {"XRules": partial(subtrees.with_xrules, options.xrules, trees, trees[:20], 0.03)} if options.xrules else {}
    learning = FORMS | {"support": 0.03, "name": "xrules"}
    yield Job("MINE-STRUCTURAL-CLASSIFICATION", "mine_classifier", ["forms"], learning, peers, same_rows=False)
    peers = {"scikit-learn": partial(document_peers.k_means, connection, 8, models)}
    yield Job("MINE-CLUSTERS", "mine_clusters", ["forms"], FORMS | {"clusters": 8, "name": "clusters"}, peers)
    peers = {"scikit-learn": partial(document_peers.nearest_centre, connection, models)}
    yield Job("ASSIGN-CLUSTERS", "assign", ["clusters", "forms"], {}, peers)
    peers = {"scikit-learn": partial(document_peers.nearest_neighbour, connection)}
    yield Job("MINE-SIMILARITY", "mine_similarity", ["forms"], FORMS | {"nearest": 1}, peers)


FAMILIES = {family.__name__: family for family in (baskets, rows, relations, documents)}

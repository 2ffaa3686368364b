"""Input past a limit is refused by our own error, in a process whose memory and CPU time are capped.

A limit that is slow to reach at its real size is lowered, by `limit` or by patching its constant.
"""

import gzip
import json
import os
import resource
import subprocess
import sys
from contextlib import ExitStack
from importlib import import_module
from pathlib import Path
from unittest.mock import patch

import xdmsql
from xdmsql.errors import XdmError
from xdmsql.language.prolog import Program
from xdmsql.operators.association.query_parser import QueryText
from xdmsql.operators.protocol import operator_named
from xdmsql.operators.subtrees.subtree_patterns import Patterns

MEMORY, CPU_SECONDS = 2**30, 120
PACKAGE = Path(xdmsql.__file__).parent
PURCHASES = PACKAGE / "cli" / "purchases.csv"


def each(template, count, separator=""):
    return separator.join(template.replace("#", str(number)) for number in range(count))


def load(db, name, text):
    Path(name).write_text(text)
    return db.load(name).name


def load_long(db, name, start, end):
    """65 MB of one letter, of which no more than 1 MB is held here."""
    Path(name).write_bytes(gzip.compress(start) + gzip.compress(b"a" * 2**20) * 65 + gzip.compress(end))
    db.load(name)


def changed(db, operator, *pairs, limit=None):
    """Runs an operator's example with some texts replaced."""
    text = operator_named(operator).example
    for old, new in zip(pairs[::2], pairs[1::2], strict=True):
        assert old in text
        text = text.replace(old, new)
    db.apply(text, limit=limit)


def lowered(constant, value, attempt):
    """Patches a constant in each module that has it. If others share its name, a folder or file stands before it."""
    place, _, name = constant.rpartition("/")

    def attempt_lowered(db):
        files = [PACKAGE / place] if place.endswith(".py") else (PACKAGE / place).rglob("*.py")
        paths = (file.relative_to(PACKAGE.parent).with_suffix("") for file in files if name in file.read_text())
        modules = [import_module(".".join(path.parts)) for path in paths]
        with ExitStack() as patches:
            for module in modules:
                if hasattr(module, name):
                    patches.enter_context(patch.object(module, name, value))
            attempt(db)

    return attempt_lowered


def example(operator, *pairs, limit=None):
    return lambda db: changed(db, operator, *pairs, limit=limit)


def compared(measure):
    return example("MINE-SIMILARITY", '"S-GRAPH" nearest="2"', f'"{measure}"')


def wide(db, columns):
    rows = (each(f"{row}", columns, ",") for row in range(2))
    return load(
        db, f"wide{columns}.csv", f"product,{each('c#', columns, ',')}\n" + "".join(f"p{r[0]},{r}\n" for r in rows)
    )


def taxonomy(db):
    load(db, "chain.csv", "child,parent\nbread,k0\n" + "".join(f"k{n},k{n + 1}\n" for n in range(30)))
    links = '<TAXONOMY item="chain" of="product"><MEMBER unit="ROW" select="@child" parent="@parent"/></TAXONOMY>'
    changed(db, "MINE-ITEMSETS", "<ITEMSET-SCHEMA>", f"{links}<ITEMSET-SCHEMA>", limit=100)


def with_data(db):
    changed(db, "MINE-RULE")
    db.apply(
        """<EVALUATE-RULE><DATA-SECTION><SOURCE item="purchases"/><EVALUATION-FEATURE name="day" select="@day"/>
        <GROUPING select="ROW" common-value="@receipt"/></DATA-SECTION>
        <RULE-SECTION><SOURCE item="rules"/></RULE-SECTION><RULE-SCHEMA>
        <BODY-SCHEMA><RULE-ELEMENT name="product" select="@product"/></BODY-SCHEMA>
        <HEAD-SCHEMA><RULE-ELEMENT name="product" select="@product"/></HEAD-SCHEMA>
        </RULE-SCHEMA><OUTPUT Name="x"/></EVALUATE-RULE>""",
        limit=1,
    )


def extended(db):
    changed(db, "MINE-STRUCTURAL-CLASSIFICATION")
    db.apply(
        f"""<TEST-CLASSIFICATION><SOURCE item="{wide(db, 501)}"/><CLASSIFICATION-MODEL item="products"/>
        <EXTEND-WITH-CLASS Name="class"/><OUTPUT Name="x"/></TEST-CLASSIFICATION>"""
    )


def baskets(db, items):
    """Two equal baskets, so that each subset of the items is frequent."""
    return load(db, f"baskets{items}.csv", "receipt,product\n" + each("1,p#\n2,p#\n", items))


def rules(**arguments):
    return lambda db: db.mine_rules("purchases", group="receipt", item="product", count=1, name="x", **arguments)


def xml_relation(db):
    load(db, "broad.xml", f"<r>{('<e ' + each('a#=' + repr('1'), 1001, ' ') + '/>') * 2}</r>")
    db.apply(
        """<EVALUATE-ATOMSETS><SOURCE item="broad"/><KEY relation="e"/><ATOMSET>e(a1: 1)</ATOMSET>
        <OUTPUT Name="x"/></EVALUATE-ATOMSETS>"""
    )


def many(db, rows):
    """Like the purchases, with each value different."""
    return load(db, f"many{rows}.csv", "receipt,day,product,price\n" + each("#,1,p#,#\n", rows))


def imported(db, content="", attributes=""):
    db.apply(f"<XDM><XDM-DATA-ITEM Name='x' Derived='YES' {attributes}>{content}</XDM-DATA-ITEM></XDM>")


def tree(depth, leaf='<CLASS Value="a"/>'):
    test = '<CONDITION><IS-MISSING><PARAM Name="p"/></IS-MISSING></CONDITION>'
    forks = f"{test}<TRUE-BRANCH>{leaf}</TRUE-BRANCH><FALSE-BRANCH>" * depth
    return f"<CLASSIFICATION-TREE>{forks}{leaf}{'</FALSE-BRANCH>' * depth}</CLASSIFICATION-TREE>"


def atomset(db, goals, background="", limit=None):
    db.apply(
        f"""<EVALUATE-ATOMSETS><SOURCE item="purchases"/><KEY relation="purchases" column="receipt" variable="R"/>
        <BACKGROUND>{background}</BACKGROUND><ATOMSET>{goals}</ATOMSET><OUTPUT Name="x"/></EVALUATE-ATOMSETS>""",
        limit=limit,
    )


def endless(db, step):
    atomset(db, "n(R, _)", f"n(R, 2) :- purchases(R, _, _, _). n(R, B) :- n(R, A), B is {step}.")


LAUGHS = (
    "<!DOCTYPE a [<!ENTITY e0 'haha'>" + "".join(f"<!ENTITY e{n + 1} '{f'&e{n};' * 10}'>" for n in range(12)) + "]>"
)
WIDE_LAYOUT = json.dumps({"tables": [{"name": "t", "columns": {f"c{n}": "text" for n in range(1501)}}]})

# What is past a limit, with words of the refusal.
CASES = {
    "line": ("67,108,864", lambda db: load_long(db, "a.csv.gz", b"a,b\n1,", b"\n")),
    "text": ("67,108,864", lambda db: load_long(db, "a.xml.gz", b"<a>", b"</a>")),
    "elements": ("500 levels", lambda db: load(db, "a.xml", "<a>" * 100_000 + "</a>" * 100_000)),
    "entities": ("Entities expand", lambda db: load(db, "a.xml", LAUGHS + "<a>&e12;</a>")),
    "columns": ("1,500", lambda db: load(db, "a.csv", each("c#", 1501, ",") + "\n" + each("#", 1501, ","))),
    "arguments": ("1,500", lambda db: load(db, "a.pl", f"p({each('#', 1501, ',')}).")),
    "imported columns": ("1,500", lambda db: imported(db, "<TABLE/>", f"Kind='TABLE' Layout='{WIDE_LAYOUT}'")),
    "predicates": ("500 predicates", lambda db: load(db, "a.pl", each("p#(a).\n", 501))),
    "terms": ("100 levels", lambda db: load(db, "a.pl", "f(" * 100_000 + "a" + ")" * 100_000 + ".")),
    "XPath length": ("100,000", lambda db: db["purchases"].xpath("1+" * 50_000 + "1")),
    "XPath nesting": ("50 levels", lambda db: db["purchases"].xpath("not(" * 2000 + "1" + ")" * 2000)),
    "XPath steps": ("100 steps", lambda db: db["purchases"].xpath("a/" * 2000 + "a")),
    "XPath predicates": ("100 predicates", lambda db: db["purchases"].xpath("a" + "[1]" * 2000)),
    "name": ("200 characters", lambda db: db.load(PURCHASES, name="n" * 201)),
    "version": ("999,999,999", lambda db: imported(db, "<a/>", "Version='1000000000'")),
    "query length": ("100,000", lambda _: QueryText("a" * 100_001).parsed()),
    "query items": ("1,000 items", lambda _: QueryText(each("a#", 1001, " OR ")).parsed()),
    "query nesting": ("50 levels", lambda _: QueryText("(" * 40_000 + "a" + ")" * 40_000).parsed()),
    "Boolean literals": ("2 to 5", lambda db: changed(db, "MINE-BOOLEAN-RULE", 'literals="3"', 'literals="99"')),
    "element bins": ("1,000", lambda db: changed(db, "MINE-ITEMSETS", '"@product"', '"@price" bins="1001"')),
    "literals": ("50 literals", lambda db: atomset(db, each("purchases(R, _, _, P#)", 51, ","))),
    "digits": ("100 digits", lambda db: endless(db, "A * A")),
    "rounds": ("10,000 rounds", lambda db: endless(db, "A + 1")),
    "head": ("and 10", lambda db: changed(db, "MINE-CLAUSES", "<MEASURES>", '<HEAD max-literals="11"/><MEASURES>')),
    "pattern": ("200 nodes", lambda _: Patterns().parse("a(" * 100_000 + "a" + ")" * 100_000)),
    "depth": ("100 tests", lambda db: imported(db, tree(101))),
    "counts": ("1e+50", lambda db: imported(db, tree(1, '<CLASS Value="a" Counts="1e308"/>'))),
    "parameter bins": ("4,096", lambda db: changed(db, "MINE-CLASSIFICATION", 'max-depth="4"', 'bins="4097"')),
    "classes": ("500 classes", lambda db: changed(db, "MINE-CLASSIFICATION", "purchases", many(db, 501))),
    "document classes": (
        "500 classes",
        lambda db: changed(db, "MINE-STRUCTURAL-CLASSIFICATION", "purchases", many(db, 501)),
    ),
    "relational classes": (
        "1,000 classes",
        lambda db: changed(
            db,
            "MINE-RELATIONAL-CLASSIFICATION",
            "purchases",
            many(db, 1001),
            'predicate="dear(R)"',
            'select="@product"',
        ),
    ),
    "matrix": ("6,000", lambda db: changed(db, "MINE-CLUSTERS", "purchases", many(db, 6001))),
    "edited nodes": (
        "3,000 nodes",
        lambda db: changed(
            db,
            "MINE-SIMILARITY",
            *("purchases", load(db, "large.xml", f"<a><ROW>{'<b/>' * 3001}</ROW><ROW/></a>"), "S-GRAPH", "TREE-EDIT"),
        ),
    ),
    "itemsets": (
        "5,000,000 itemsets",
        lambda db: changed(db, "MINE-ITEMSETS", "purchases", baskets(db, 60), '"3"', '"2"'),
    ),
    "rules": ("300 rules", lambda db: changed(db, "MINE-RULE", "purchases", baskets(db, 8), limit=300)),
    "frequent items": (
        "More than 2 items",
        lowered("_MAX_FREQUENT_ITEMS", 2, example("MINE-ITEMSETS")),
    ),
    "work tables": (
        "0 GB",
        lowered("_MAX_BITMAP_BYTES", 1, example("MINE-ITEMSETS", '"3"', '"1"')),
    ),
    "links": (
        "0 pairs",
        lowered("PAIRS_PER_LIMIT", 0, rules(condition="BODY/@price > 0")),
    ),
    "Boolean candidates": ("10 candidates", example("MINE-BOOLEAN-RULE", limit=10)),
    "Boolean items": (
        "2 items",
        lowered("operators/association/boolean_search.py/MAX_ITEMS", 2, example("MINE-BOOLEAN-RULE")),
    ),
    "rules with data": ("1 pairs of rule and day", with_data),
    "ancestors": ("100 pairs of a value and an ancestor", taxonomy),
    "partitions": (
        "more than 2 values",
        lowered("MAX_PARTITIONS", 2, rules(partition="day")),
    ),
    "relational candidates": ("2 candidates", example("MINE-RELATIONAL-RULE", limit=2)),
    "join rows": (
        "in a cycle or under a comparison",
        lambda db: atomset(
            db,
            "purchases(R, _, _, A), purchases(price: B), purchases(price: C), purchases(price: D), A &lt; B + C + D",
            limit=1,
        ),
    ),
    "facts": (
        "Deriving n passes",
        lambda db: atomset(
            db,
            "n(R, _, _)",
            "n(R, A, B) :- purchases(R, _, _, _), purchases(A, _, _, _), purchases(_, _, _, B).",
            limit=1,
        ),
    ),
    "operations": (
        "arithmetic is too long",
        lambda db: atomset(db, "purchases(R, _, _, A0), " + ", ".join(f"A{n + 1} is A{n} + A{n}" for n in range(40))),
    ),
    "constants": (
        "over 1 constants",
        lowered("operators/relational/MAX_CONSTANTS", 1, example("MINE-RELATIONAL-RULE", "product: #", "price: >= #")),
    ),
    "element columns": ("1,000 columns", xml_relation),
    "subtrees": ("over 3 subtrees", example("MINE-SUBTREES", limit=3)),
    "subtree candidates": (
        "2 nodes may be frequent",
        lowered("operators/subtrees/_CANDIDATES_PER_PATTERN", 0, example("MINE-SUBTREES")),
    ),
    "scope lists": (
        "The search is too large",
        lowered("_ENTRIES_PER_PATTERN", -1, example("MINE-SUBTREES")),
    ),
    "occurrences": (
        "0 matches",
        lowered(
            "MAX_WEIGHED_ENTRIES",
            0,
            example("MINE-SUBTREES", "</MEASURES>", "<OCCURRENCES/></MEASURES>"),
        ),
    ),
    "parameters": ("500 values", lambda db: db.mine_clusters(wide(db, 501))),
    "screened parameters": (
        "2,000 values",
        lambda db: db.mine_tree(load(db, "fields.xml", f"<r><u><y>a</y>{each('<c#/>', 2001, '')}</u></r>"), class_="y"),
    ),
    "kept values": (
        "500 simple values",
        extended,
    ),
    "evaluated classes": (
        "over 2 classes",
        lowered("operators/evaluation/MAX_CLASSES", 2, example("EVALUATE-CLASSIFICATION")),
    ),
    "folds": (
        "over 2 folds",
        lowered(
            "MAX_FOLDS",
            2,
            example("EVALUATE-CLASSIFICATION", 'count="2"', 'select="@receipt"'),
        ),
    ),
    "cells": (
        "bins times the classes",
        lowered("_CELLS_OF_A_NODE", 2, example("MINE-CLASSIFICATION")),
    ),
    "leaves": ("past 2 leaves", lowered("MAX_LEAVES", 2, example("MINE-CLASSIFICATION"))),
    "similar pairs": ("the limit is 3 ", example("MINE-SIMILARITY", limit=3)),
    "feature pairs": (
        "pairs of features",
        lowered("MAX_JOINED", 1, compared("PATH")),
    ),
    "scanned units": (
        "up to 2 different",
        lowered("MAX_SCANNED", 2, compared("SEQUENCE")),
    ),
    "edited pairs": (
        "pairs of nodes",
        lambda db: changed(
            db,
            "MINE-SIMILARITY",
            "purchases",
            load(db, "trees.xml", f"<a>{each('<ROW><k#/>' + '<b/>' * 2500 + '</ROW>', 10)}</a>"),
            '"S-GRAPH" nearest="2"',
            '"SUBTREE-EDIT"',
        ),
    ),
    "tree-edit pairs": (
        "pairs of nodes",
        lowered(
            "MAX_NODE_PAIRS",
            1,
            lowered("MAX_PYTHON_NODE_PAIRS", 1, compared("TREE-EDIT")),
        ),
    ),
    "sequence pairs": (
        "pairs of nodes",
        lowered("MAX_SEQUENCE_PAIRS", 1, compared("SEQUENCE")),
    ),
    "element names": (
        "100 different element",
        lowered("readers/MAX_NAMES", 100, lambda db: load(db, "a.xml", f"<a>{each('<e#/>', 101)}</a>")),
    ),
    "attributes": (
        "200,000 different attributes",
        lambda db: load(db, "a.xml", "<a xmlns:p='u' " + each("p:a#=''", 200_001, " ") + "/>"),
    ),
    "elements in an item": (
        "at most 50 elements",
        lowered("readers/LAST_ID", 101, lambda db: load(db, "a.xml", f"<a>{'<b/>' * 51}</a>")),
    ),
    "row": ("8 kB", lambda db: load(db, "a.csv", each("c#", 1400, ",") + "\n" + each("text of #", 1400, ","))),
    "XPath scans": (
        "3,000 scans",
        lambda db: db[load(db, "a.xml", "<a><b/></a>")].xpath(
            f"concat({each('concat(' + each('b', 60, ',') + ')', 60, ',')})"
        ),
    ),
    "catalogue": ("up to 30", lambda _: xdmsql.connect(sys.argv[1], catalog="c" * 31)),
    "catalogue of work": ("are swept", lambda _: xdmsql.connect(sys.argv[1], catalog="xdm__work")),
    "connections": ("64", lambda _: xdmsql.connect(sys.argv[1], connections=65)),
    # These have no limit, and must not take a time that is quadratic or worse.
    "open comments": ("never closed", lambda _: Program("/* " * 300_000).goals()),
    "open symbols": ("never closed", lambda _: Program("'\\" * 300_000).goals()),
    "open labels": ("never closed", lambda _: QueryText('"' + "\\x1\\a" * 100).parsed()),
    "open values": ("no pattern", lambda _: Patterns().parse('"\\' * 300_000 + "a")),
    "blank lines": ("no facts", lambda db: load(db, "a.pl", "\n" * 300_000)),
}


def test_each_case_is_refused(dsn, tmp_path):
    """One test for all, or each of pytest's workers would run the process that tries them."""
    child = subprocess.run(
        [sys.executable, __file__, dsn],
        cwd=tmp_path,
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1", "MALLOC_ARENA_MAX": "2"},
        capture_output=True,
        text=True,
        timeout=900,
    )
    refusals = dict(map(json.loads, child.stdout.splitlines()))
    missed = {case: refusals.get(case) for case, (words, _) in CASES.items() if words not in refusals.get(case, "")}
    assert not missed, child.stderr


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY, MEMORY))
    resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS))
    with xdmsql.connect(sys.argv[1]) as database:
        database.load(PURCHASES)
        for case, (_, attempt) in CASES.items():
            try:
                attempt(database)
            except XdmError as error:
                print(json.dumps([case, str(error)[-1000:]]), flush=True)

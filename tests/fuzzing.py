"""Seeded input for the parsers, of which only our own errors may come out.

python tests/fuzzing.py --inputs 100000 [--seed N] [PARSER...]
"""

import argparse
import io
import random
import re
import signal
import sys
import traceback
import warnings
from contextlib import suppress
from copy import deepcopy

from lxml import etree

from xdmsql.compile.relational.background import public_definitions, public_sources, read_background
from xdmsql.compile.relational.learning.aggregates import passing_queries, read_question
from xdmsql.compile.relational.relations import Key, RelationSchema, Source
from xdmsql.compile.selection import Selection
from xdmsql.compile.shapes import Shape
from xdmsql.compile.xpath.flat_axes import FlatNavigator
from xdmsql.compile.xpath.node_set import NeedsNodeTable
from xdmsql.compile.xpath.stored_axes import NodeTable, StoredNavigator, TabularPart
from xdmsql.engine.documents import address_of, read_document, statements_of
from xdmsql.errors import Place, XdmError
from xdmsql.language.prolog import Program, with_values
from xdmsql.language.xpath import AxisStep, NameTest, Path, Root, XPath
from xdmsql.language.xpath_parser import parse_xpath
from xdmsql.operators.association.query_parser import QueryText
from xdmsql.operators.models import Prediction
from xdmsql.operators.protocol import operator_named, operator_names
from xdmsql.readers.baskets import read_baskets
from xdmsql.readers.facts import Facts
from xdmsql.readers.files import File
from xdmsql.readers.sheet import SheetOptions
from xdmsql.readers.xml_nodes import Shredder
from xdmsql.results.kind import kind_of
from xdmsql.schema.layout import Column, Table, plain_row, plain_tables
from xdmsql.steps import Relation, Sql

CPU_SECONDS = 10  # for one input
ODD = [
    *"'\"\\()[]{}<>&%$#@=,.;:|/*+-_ \t\r\n\x1b\x85\u2028\ufeff\U0010ff01é²٣ßİﬅ⇒",
    *["", "0", "-1", "-0", "1e308", "1e999", "1e-320", "nan", "inf", "9" * 30, "9" * 5000, "NULL", "N", "100%", "$x"],
    *["0001-01-01T00:00+05:00", "2026-02-30", "\\xd800\\", "\\x0\\", '"\\ud800"', "/*", "''", "_example", "true"],
]
NO_TEXT = ["\0", "\ud800", "\udc80", "\uffff"]
_PIECES = re.compile(r"\w+|\s+|:-|=>|.", re.DOTALL)

XPATHS = [
    "ROW[@price > 5 and @shop = 'A' or not(@x != -1.5e3)]/@item",
    "//a/following-sibling::b[position() mod 2 = 0][last()] | ../text() | /*/@*",
    'concat(substring(., 1, 2), "x", count(p:a/p:*) div 2, (a | b)[1]//processing-instruction("t"))',
    "sum(ROW/a[. > ../@price]) + round(-ROW[2]/@x) * floor(number(ROW/b)) > string-length(name(..))",
    "id('k')/ancestor-or-self::*[lang('en')][1]/preceding::node()[2] | //comment() | ROW/namespace::*",
    "translate(normalize-space(ROW/@shop), 'ab', local-name(*)) = substring-after(., 'x') or ROW/a != //b",
    "(descendant::a/following::b | ROW[starts-with(@item, 2) = true()])[last() - 1]/preceding-sibling::*/@x",
]
DOCUMENT = """<!DOCTYPE r [<!ATTLIST a x ID #IMPLIED>]><r xmlns:p="urn:p" xml:lang="en"><?t u?><!-- c -->
    <ROW price="6" shop="A" x="1" item="i"><a x="k">t<a><b/></a></a><b>2</b></ROW><p:a p:x="1"><p:b/></p:a></r>"""
QUERIES = ['beer AND NOT (milk OR "salt and pepper")', "whole milk or a='b''c' => not shop=\"x\\x41\\\" AND y"]
GOALS = [
    "t(id: K, name: 'a b', size: >= 3.5), not (u(K, A, _), A < 2 * (3 - abs(-1)) mod 2)",
    "sum(X, (u(t: K, size: X, day: < '2026-01-01'))) >= 10",
    "count((u(K, _, D), u(K, _, E), D - E > 3)) < 2",
    "t(K, N, S), M is max(S, 1) // 2, M =< 4, N \\= b",
]
RULES = [
    "big(K) :- t(K, _, S), S > 4, \\+ small(K).\nsmall(K) :- u(t: K, size: < 1). % a remark\nkind(a, 1).",
    "n(K, 0) :- t(K, _, _). /* up */ n(K, B) :- n(K, A), A < 5, B is A + 1.",
]
FACTS = [
    ":- dynamic p/1.\n% age(name, years)\nage(ann, 31). age('Bo B', -2.5). day(2026-01-02). raining. w('').",
    r":- X =.. [a, 1..5]. n(0x1F, 0'a, 0'\n, 16'FF, 1_000.5). s('\101\ \u00e9 \x41 \s').",
    'east(t1) :- car(c1, [1, f(a, "b")]), short(c1).\nblack(x), white(y) :- on(x, y).',
]
BASKETS = ["1 2 3\n# remark\n2 4\n\n% x\n5\n", 'whole milk, "a,b", tea\r\njam;x\ttea,1\n"q""r" s\n']

_LABELS = '<CLASS-PARAM Name="c"><LABEL Value="a" Weight="2"/><LABEL Value="b"/></CLASS-PARAM>'
_A, _B = '<CLASS Value="a" Counts="3 1"/>', '<CLASS Value="b" Counts="0 2"/>'
_LOW, _HIGH = '<PREDICTION Value="1.5" Count="2"/>', '<PREDICTION Value="7" Count="3"/>'
_NUMBER = '<LEQ Missing="YES" MissingSeen="YES"><PARAM Name="n" Column="m"/><VALUE Real="2.5"/></LEQ>'
_WORDS = '<IN><PARAM Name="w" Parsed="NO"/><VALUE String="x"/><VALUE String="y"/></IN>'
_DAY = '<GT><PARAM Name="d"/><VALUE Date="2026-01-02"/></GT>'
_OTHERS = '<IS-MISSING><PARAM Name="i" Type="Integer"/></IS-MISSING><EQ><PARAM Name="t"/><VALUE Boolean="true"/></EQ>'
SCHEMA = """<SCHEMA><KEY Relation="t"><COLUMN Name="id" Variable="K"/></KEY>
    <RELATION Name="t" Sql="s.t"><COLUMN Name="id" Type="bigint"/><COLUMN Name="name" Sql="n::text"/>
      <COLUMN Name="size" Type="real"/><PRIMARY-KEY Column="id"/></RELATION>
    <RELATION Name="u"><COLUMN Name="t" Type="bigint"/><COLUMN Name="size" Type="numeric"/>
      <COLUMN Name="day" Type="date"/><FOREIGN-KEY Relation="t"><COLUMN Name="t" References="id"/></FOREIGN-KEY>
    </RELATION><BACKGROUND>big(K) :- t(K, _, S), S > 4.</BACKGROUND></SCHEMA>"""
_CLASSES = '<CLASS name="a" count="3" weight="0.5"/><CLASS name="b" count="2"/><DEFAULT class="a" counts="1 0"/>'


def _fork(test, yes, no):
    return f"<CONDITION>{test}</CONDITION><TRUE-BRANCH>{yes}</TRUE-BRANCH><FALSE-BRANCH>{no}</FALSE-BRANCH>"


def _rules(*tests):
    return "".join(f"<RULE><CONDITION>{test}</CONDITION>{_A}</RULE>" for test in tests)


_SUM, _NEGATION = (goal.replace("<", "&lt;") for goal in (GOALS[1], GOALS[0]))
_BY_SUM, _BY_SIZE = _fork(_SUM, _fork("big(K)", _A, _B), _B), _fork("u(K, > 1, _)", _LOW, _HIGH)
_UNLESS = _rules(_NEGATION, "true")
MODELS = [
    f'<CLASSIFICATION-TREE Criterion="GINI">{_LABELS}{_fork(_NUMBER, _fork(_WORDS, _A, _B), _B)}</CLASSIFICATION-TREE>',
    f'<REGRESSION-TREE Criterion="VARIANCE">{_fork(_DAY, _LOW, _HIGH)}</REGRESSION-TREE>',
    f"<CLASSIFICATION-RULES>{_rules(f'<AND>{_OTHERS}</AND>', _WORDS)}<RULE>{_B}</RULE></CLASSIFICATION-RULES>",
    f'<CLASSIFICATION-TREE Kind="RELATIONAL-TREE">{SCHEMA}{_BY_SUM}</CLASSIFICATION-TREE>',
    f'<REGRESSION-TREE Kind="RELATIONAL-REGRESSION-TREE">{SCHEMA}{_BY_SIZE}</REGRESSION-TREE>',
    f'<CLASSIFICATION-RULES Kind="RELATIONAL-RULES">{SCHEMA}{_LABELS}{_UNLESS}</CLASSIFICATION-RULES>',
    f"""<STRUCTURAL-MODEL method="XRULES" strength="LIKELIHOOD" threshold="1" k="2">{_CLASSES}
        <RULE pattern='a(b,@c("v"))' counts="2 1"/></STRUCTURAL-MODEL>""",
    f'<STRUCTURAL-MODEL method="CBA">{_CLASSES}<RULE labels="a,b" class="b" counts="0 2"/></STRUCTURAL-MODEL>',
    f'<STRUCTURAL-MODEL method="IRC">{_CLASSES}<TERM text="x" idf="0.4" weights="0.1 0"/></STRUCTURAL-MODEL>',
]


def mutated(rng, text, words, odd=ODD):
    pieces = _PIECES.findall(text)
    for _ in range(rng.choice((1, 1, 2, 4))):
        start = rng.randint(0, len(pieces))
        end = start + rng.choice((0, 1, 1, 1, 3, 20))
        repeated = pieces[start:end] * rng.choice((2, 2, 2, 3, 120))
        pieces[start:end] = rng.choice(([], [rng.choice(odd)], [rng.choice(words)], [rng.choice(words)], repeated))
    return "".join(pieces)


def texts(rng, seeds):
    words = _PIECES.findall(" ".join(seeds))
    while True:
        if rng.random() < 0.1:
            yield "".join(rng.choices(words + ODD, k=rng.randint(0, 12)))
        else:
            yield mutated(rng, rng.choice(seeds), words, ODD + NO_TEXT)


def documents(rng, seeds):
    """Most stay well-formed, so that they get past the XML parser."""
    roots = [etree.XML(seed) for seed in seeds]
    elements = [element for root in roots for element in root.iter()]
    attributes = [pair for element in elements for pair in element.items()]
    words = _PIECES.findall(" ".join([*(value for _, value in attributes), *(one.text or "" for one in elements)]))
    odd = [one for one in ODD if one != "\x1b"]

    def changed(text):
        return rng.choice((rng.choice(odd), rng.choice(attributes)[1], mutated(rng, text, words, odd)))

    while True:
        root = deepcopy(rng.choice(roots))
        for _ in range(rng.choice((1, 1, 2, 3))):
            element, way = rng.choice(list(root.iter())), rng.randrange(10)
            if way < 6 and (element.text or "").strip():
                element.text = mutated(rng, element.text, words, odd)
            elif way < 6 and element.attrib:
                name = rng.choice(element.keys())
                element.attrib.pop(name) if way == 0 else element.set(name, changed(element.get(name)))
            elif way == 6:
                element.set(*rng.choice(attributes))
            elif way == 7:
                element.append(deepcopy(rng.choice(elements)))
            elif element is not root:
                element.addnext(deepcopy(element)) if way == 8 else element.getparent().remove(element)
        text = etree.tostring(root, encoding="unicode")
        yield "<" + mutated(rng, text[1:], words, [*ODD, "\0", "\udc80"]) if rng.random() < 0.1 else text


def _file(text):
    return File("input", stream=io.BytesIO(text.encode(errors="surrogatepass")))


def statement(text):
    with read_document(text) as tree:
        address_of(tree)
        for one in statements_of(tree, {"x": "'\"\\"}):
            one.xml.encode()


def _document_nodes():
    shredder = Shredder()
    with read_document(DOCUMENT) as tree:
        list(shredder.document(tree, tree.top_level()))
    return NodeTable(Sql("nodes"), shredder.summary)


def _table_shape():
    types = {"price": "numeric", "shop": "text", "x": "bigint", "item": "date", "a": "text[]", "b": "real[]"}
    columns = tuple(Column(name, kind) for name, kind in types.items())
    return Shape(plain_tables([Table("t", columns, plain_row(columns), Relation("t"))]))


_NODES, _SHAPE = _document_nodes(), _table_shape()
_TABLE_NODES = NodeTable(Sql("nodes"), _SHAPE.summary, None, [TabularPart(_SHAPE, Sql("nodes"))])
_TOP = XPath(Path(Root(("t",)), (AxisStep("child", NameTest(None)),)))
_USES = (
    lambda selection, path: selection.answer(path)[0].query(),
    lambda selection, path: selection.values({"v": path}).query,
    lambda selection, path: selection.values({"v": None}, where=path).query,
    lambda selection, path: selection.descend(path) or selection.first_value(path),
)


def xpath(text):
    """What parses is compiled for each use, over a document, and over a table with and without its node table."""
    path = XPath(parse_xpath(text, {"p": "urn:p"}))
    for use in _USES:
        for navigator, shape in (
            (StoredNavigator(_NODES), None),
            (StoredNavigator(_TABLE_NODES), _SHAPE),
            (FlatNavigator(_SHAPE), _SHAPE),
        ):
            with suppress(XdmError, *[NeedsNodeTable] * isinstance(navigator, FlatNavigator)):
                str(use(Selection(navigator, shape, ("t",), "t", _TOP), path)).encode()


def query(text):
    parsed = str(QueryText(text, Place("input", 1)).parsed())
    with suppress(XdmError):  # brackets that are added may pass the limit
        assert str(QueryText(parsed).parsed()) == parsed


def _relations():
    tables = {
        "t": {"id": "bigint", "name": "text", "size": "real"},
        "u": {"t": "bigint", "size": "numeric", "day": "date"},
    }
    return {name: RelationSchema(name, own, public=Source(name, {c: c for c in own})) for name, own in tables.items()}


def goals(text):
    relations = _relations()
    question = read_question(Program(with_values(text, {"x": "a'"}), Place("input", 1)), relations, ["K"], "K")
    "".join(passing_queries([question], Key("t", ("id",)), relations, public_sources([], relations))).encode()


def datalog(text):
    relations = _relations()
    strata = read_background(Program(text, Place("input", 1)), relations)
    "".join(public_definitions(strata, relations, relations, public_sources(strata, relations))).encode()


def _spend(sheet):
    "".join(sheet.lines()).encode()
    assert len({column.name for column, _ in sheet.columns()}) == len(sheet.names)


def facts(text):
    found = Facts(io.BytesIO(), SheetOptions(encoding="utf-8"), [])
    found.read_all([_file(text)])
    for _, sheet in found.sheets("input"):
        _spend(sheet)


def baskets(text):
    with read_baskets(_file(text), SheetOptions(encoding="utf-8"), []) as sheet:
        _spend(sheet)


def model(text):
    with read_document(text) as tree:
        root = tree.complete(tree.root)
    if not hasattr(kind := kind_of(root), "read"):
        return
    read = kind.read(root)
    rules = list(read.rules())
    read.text().encode()
    read.explain(Prediction(1, rules[0].prediction, 0.5, {}, Sql("SELECT 1 AS id, 1 AS unit"), {}))
    etree.tostring(read.xml())
    for format in ("sql", "pmml", "prolog"):
        with suppress(XdmError):
            read.written(format).encode()


PARSERS = {
    "statement": (statement, documents, [operator_named(name).example.strip() for name in operator_names()]),
    "xpath": (xpath, texts, XPATHS),
    "query": (query, texts, QUERIES),
    "goals": (goals, texts, GOALS),
    "datalog": (datalog, texts, RULES),
    "facts": (facts, texts, FACTS),
    "baskets": (baskets, texts, BASKETS),
    "model": (model, documents, MODELS),
}


def _too_slow(*_):
    raise TimeoutError


def fuzz(name, inputs, seed=0):
    """How many inputs were taken, and the shortest input for each place where a foreign error arose."""
    parse, generate, seeds = PARSERS[name]
    taken, faults = 0, {}
    handler = signal.signal(signal.SIGVTALRM, _too_slow)
    for _, text in zip(range(inputs), generate(random.Random(f"{name} {seed}"), seeds), strict=False):
        signal.setitimer(signal.ITIMER_VIRTUAL, CPU_SECONDS)
        try:
            parse(text)
            taken += 1
        except XdmError:
            pass
        except Exception as error:
            frames = traceback.extract_tb(error.__traceback__)
            frame = next((one for one in reversed(frames) if "site-packages" not in one.filename), frames[-1])
            where = f"{type(error).__name__} at {frame.filename}:{frame.lineno}"
            faults[where] = min(faults.get(where, text), text, key=len)
    signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    signal.signal(signal.SIGVTALRM, handler)
    return taken, faults


if __name__ == "__main__":
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("parsers", nargs="*", metavar="PARSER", default=PARSERS, help=", ".join(PARSERS))
    options.add_argument("--inputs", type=int, default=100_000)
    options.add_argument("--seed", type=int, default=0)
    given, failed = options.parse_args(), False
    warnings.simplefilter("error", RuntimeWarning)
    for name in given.parsers:
        taken, faults = fuzz(name, given.inputs, given.seed)
        print(f"{name}: {given.inputs:,} inputs, {taken:,} taken, {len(faults)} faults", flush=True)
        for where, text in faults.items():
            print(f"  {where}\n    {text[:2000]!a}", flush=True)
            failed = True
    sys.exit(failed)

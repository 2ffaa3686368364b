"""Damaged files raise no error but ours. For a long run: python tests/readers/test_generated_inputs.py 100000"""

import io
import random
import sys
from contextlib import suppress

import pytest

from xdmsql.errors import XdmError
from xdmsql.readers.arff import read_arff
from xdmsql.readers.basket_layouts import baskets_of_table
from xdmsql.readers.delimited import read_delimited
from xdmsql.readers.facts import Facts
from xdmsql.readers.files import File
from xdmsql.readers.json_nodes import JsonShredder
from xdmsql.readers.json_records import NestedError, read_flat_json
from xdmsql.readers.sheet import SheetOptions
from xdmsql.readers.xml_sequence import documents_in

PIECES = [
    *",;\t\n\r\"'{}[]()<>:%$€#?-.\\ 0e\0é²",
    "null",
    "NaN",
    "1,234",
    "\\ud800",
    "@data\n",
    "<a>",
    "</a>",
    "\ufeff",
]


def sheet(read):
    def parse(file, draw):
        options = SheetOptions(encoding="utf-8", items_in=draw.choice([None, None, "cells", "headers"]))
        with suppress(NestedError), read(file, options, []) as found:
            if options.items_in:
                found = baskets_of_table("file", found.names, found.batches(), options, [])
            "".join(found.lines()).encode()
            found.columns()

    return parse


ALEPH = {
    "t.b": ":- modeh(1, p(+t, #c)).\n:- modeb(*, q(+t, -t)).\n:- determination(p/2, q/2).\n:- set(i, 2).\n"
    "r(a, 1).\nq(X, Y) :- r(X, N), (N < 2 ; \\+ r(Y, _)), r(Y, M), M is N + 1.\n",
    "t.f": "p(a, f(b)).\n",
    "t.n": "p('b', 2).\n",
}
POPPER = {
    "bk.pl": "q(a, [1]).\nr(X) :- nonvar(X), q(X, _).\n",
    "exs.pl": "pos(p(a)).\nneg(p(b)).\n",
    "bias.pl": "head_pred(p, 1).\nbody_pred(r, 1).\ntype(r, (t,)).\ndirection(r, (in,)).\nmax_body(3).\n"
    "type(P, (t,)) :- head_pred(P, 1).\n",
}
BETWEEN_FILES = "\x1e" * 9
PROLOG_PIECES = [":-", "X", "_", "!", "->", "|", "+", "*", "/", "=", " is ", "not ", "2", "(a, b)", "[]", "f(X)"]


def task(names):
    def parse(file, _):
        texts = filter(None, file.head().split(b"\x1e"))
        files = [File(name, stream=io.BytesIO(text)) for name, text in zip(names, texts, strict=False)]
        facts = Facts(io.BytesIO(), SheetOptions(encoding="utf-8"), [])
        facts.read_all(files)
        for _, found in facts.sheets("file"):
            "".join(found.lines()).encode()

    return parse


PARSERS = {
    "aleph": (task(ALEPH), [BETWEEN_FILES.join(ALEPH.values())]),
    "popper": (task(POPPER), [BETWEEN_FILES.join(POPPER.values())]),
    "csv": (
        sheet(read_delimited),
        ['a,b\n"$1,200",2024-03-01 08:00 +0100\n(3),-\n# c\n', "a,b,c\nb\nc,a\n", "a;b\n5%;1\n"],
    ),
    "arff": (sheet(read_arff), ["@relation r\n@attribute a real\n@attribute 'b c' {x,y}\n@data\n1,'x'\n{1 y}\n?,y\n"]),
    "flat json": (
        sheet(read_flat_json),
        ['[{"a": 1.5, "b": "x"}, {"a": ",{\\"a"}, {"a": 2}, {"a": 3}, {"c": true}]', '{"a": 1}\n{"a": null}\n'],
    ),
    "json tree": (
        lambda file, _: "".join(JsonShredder("utf-8", (), []).file(file)).encode(),
        ['{"a": [1, {"b": [[2.0]], "%s": 3}], "c": {"d": "e"}}', '[["a"], {"b": {"é": false}}, 3]'],
    ),
    "documents": (
        lambda file, _: list(documents_in("f", file)),
        ['<?xml version="1.0" encoding="utf-8"?><a>b</a>\n<a/>'],
    ),
}


def try_damaged(name, count):
    """Give the number of inputs that were read without an error."""
    (parse, samples), draw, read = PARSERS[name], random.Random(name), 0
    pieces = PIECES + PROLOG_PIECES if name in ("aleph", "popper") else PIECES
    for _ in range(count):
        text = draw.choice(samples)
        for _ in range(draw.randint(1, 3)):
            at = draw.randint(0, len(text))
            text = text[:at] + draw.choice(["", draw.choice(pieces)]) + text[at + draw.choice([0, 0, 1, 4]) :]
        try:
            parse(File("file", stream=io.BytesIO(text.encode())), draw)
            read += 1
        except XdmError:
            pass
        except Exception as error:
            raise AssertionError(repr(text)) from error
    return read


@pytest.mark.parametrize("name", PARSERS)
def test_only_our_errors(name):
    assert try_damaged(name, 300) > 30


if __name__ == "__main__":
    for parser in sys.argv[2:] or PARSERS:
        print(parser, try_damaged(parser, int(sys.argv[1])), "read", flush=True)

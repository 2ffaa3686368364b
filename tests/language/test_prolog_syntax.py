"""Escapes, numbers and directives mean what they mean to SWI-Prolog."""

import shutil
import subprocess

import pytest

from xdmsql.errors import InputError, Place
from xdmsql.language.prolog import NUMBER, SYMBOL, Program, written_symbol
from xdmsql.operators.association.query_parser import QueryText

TEXTS = {
    r"'caf\u00e9'": "café",
    r"'\U0001F600'": "\U0001f600",
    r"'a\sb'": "a b",
    r"'\a\b\e\f\n\r\t\v'": "\a\b\x1b\f\n\r\t\v",
    r"'\101\'": "A",
    r"'\101x\x41 y\x10ffff\'": "AxA y\U0010ffff",
    r"'\\u00e9\\'": "\\u00e9\\",
    r"'a\c  b'": "ab",
    "'a\\\nb'": "ab",
    r"""'\`\"\'''""'""": '`"\'\'""',
}
NUMBERS = {
    "0x1F": "31",
    "-0x1_f": "-31",
    "0o17": "15",
    "0b101": "5",
    "16'FF": "255",
    "1_000_000": "1000000",
    "0'a": "97",
    "0'''": "39",
    "0' ": "32",
    "0'%": "37",
    "0'.": "46",
    r"0'\n": "10",
    r"0'\x41\ ": "65",
    r"0'\u00e9": "233",
}
AWKWARD = ["\\101\\", "\\u00e9", "it's", "0x1F", "1_000", "0'a", "\a\x1b1", "a\\\n b", "=..", "\ufa19", "[]"]


def arguments(text):
    return [
        (term.kind, term.name) for clause in Program(text).clauses() if clause.head for term in clause.head.arguments
    ]


def facts(spellings):
    return "".join(f"p({spelling}).\n" for spelling in spellings)


def test_escapes_and_numbers():
    assert arguments(facts(TEXTS)) == [(SYMBOL, text) for text in TEXTS.values()]
    assert arguments(facts(NUMBERS)) == [(NUMBER, number) for number in NUMBERS.values()]
    assert arguments("p(1_000.5).") == [(NUMBER, "1000.5")]
    assert arguments("p(0xyz, 1_a, 0b12).") == [(SYMBOL, "0xyz"), (SYMBOL, "1_a"), (SYMBOL, "0b12")]
    assert arguments(facts(map(written_symbol, AWKWARD))) == [(SYMBOL, text) for text in AWKWARD]


@pytest.mark.skipif(not shutil.which("swipl"), reason="needs SWI-Prolog")
def test_swi_prolog_reads_the_same(write):
    program = write("p.pl", ":- encoding(utf8).\n" + facts([*TEXTS, *NUMBERS, *map(written_symbol, AWKWARD)]))
    goal = "forall(p(X), (atom_codes(X, Codes), atomic_list_concat(Codes, ' ', Line), writeln(Line)))"
    lines = subprocess.check_output(["swipl", "-q", "-g", goal, "-t", "halt", program], text=True).splitlines()
    read = ["".join(chr(int(code)) for code in line.split()) for line in lines]
    assert read == [*TEXTS.values(), *NUMBERS.values(), *AWKWARD]


@pytest.mark.parametrize(
    "directive",
    [":- X =.. [f, a].", ":- X in 1..5, Y = X.put(a).", ":- op(700, xfx, ..).", "?- f(0'., '. ', 0'\").% so"],
)
def test_a_directive_ends_at_its_full_stop(directive):
    assert arguments(f"p(a).\n{directive}\np(b).") == [(SYMBOL, "a"), (SYMBOL, "b")]


@pytest.mark.parametrize("spelling", [r"'C:\data'", r"'\u12'", r"'\x110000\'", r"'\ud800'", r"'\0\'", "2'102", r"0'\c"])
def test_what_stands_for_nothing_is_refused_with_its_line(spelling):
    with pytest.raises(InputError) as refused:
        list(Program(f"p(a).\np({spelling}).", Place("f.pl", 1)).clauses())
    assert refused.value.place == Place("f.pl", 2)


def test_a_query_has_the_same_escapes():
    assert QueryText(r'"caf\u00e9\101\"').parsed().body.item == "caféA"
    with pytest.raises(InputError, match="For a backslash, write two"):
        QueryText(r'"C:\data"').parsed()


def test_the_values_reach_the_table(db, write):
    item = db.load(write("p.pl", r"p(0x1F, 'caf\u00e9\s'). p(1_000, '\101\')."))
    assert item.rows(table="p") == [{"arg1": 31, "arg2": "café "}, {"arg1": 1000, "arg2": "A"}]

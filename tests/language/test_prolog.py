import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from xdmsql.errors import InputError, LimitError, Place
from xdmsql.language.prolog import SYMBOL, Program, with_values, written_symbol


def shown(term):
    return f"{term.name}({' '.join(map(shown, term.arguments))})" if term.arguments else term.name


@pytest.mark.parametrize(
    ("text", "tree"),
    [
        ("X is 1 - 2 - 3 * -Y", "is(X -(-(1 2) *(3 -(Y))))"),
        ("X is N-1", "is(X -(N 1))"),
        ("not (a(X), \\+ b(X))", "not(,(a(X) not(b(X))))"),
        ("likes(K, ice-cream) % so", "likes(K ice-cream)"),
        ("car(id:-car, /* roof */ n: >= -5)", "car(:(id -(car)) :(n >=(-5)))"),
        ("p('it''s', \"a\\\\b\", [1, []])", "p(it's a\\b [](1 []))"),
    ],
)
def test_terms(text, tree):
    assert [shown(goal) for goal in Program(text).goals()] == [tree]


@given(st.text(st.characters(codec="utf-8", min_codepoint=1)) | st.text("a'\\\"x1\n%.,"))
def test_a_written_symbol_reads_back(text):
    (goal,) = Program(f"p({written_symbol(text)})").goals()
    assert [(term.kind, term.name) for term in goal.arguments] == [(SYMBOL, text)]


def test_values_are_put_in_past_comments_and_escapes():
    text = "% don't $a\np('O\\'Neil', $a, $n, 'x\\\\$a', $unset)"
    assert with_values(text, {"a": "V)", "n": "-2"}) == "% don't $a\np('O\\'Neil', 'V)', -2, 'x\\\\V)', $unset)"


def test_an_error_has_the_line_of_its_token():
    with pytest.raises(InputError) as refused:
        list(Program("a('x\ny').\n/* .\n */ b(c d).", Place("f.pl", 10)).clauses())
    assert refused.value.place == Place("f.pl", 13)


@pytest.mark.parametrize("opener", ["(", "[", "f(", "not ", "- ", "1 + "])
def test_deep_nesting_is_refused(opener):
    with pytest.raises(LimitError):
        Program(opener * 5000 + "a").goals()


def test_random_text_raises_only_our_errors():
    draw = random.Random(0)
    pieces = [*"((()))[],,..'\"\\%#+-*:|_=<\n aX1é²", "p(", ":-", "not ", " is ", "/*", "*/", "\\x41\\", "1e9", "+-"]
    parsed = 0
    for _ in range(20_000):
        program = Program("".join(draw.choices(pieces, k=draw.randint(0, 8))), Place("f.pl", 1))
        for read in (program.goals, program.clauses):
            try:
                parsed += bool(list(read()))
            except InputError as error:
                assert error.place.line >= 1
    assert parsed > 100

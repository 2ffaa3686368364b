import pytest

from xdmsql.errors import InputError


@pytest.fixture
def load(module_db, write):
    return lambda text: module_db.load(write("facts.pl", text))


def values(item, table):
    return [tuple(row.values()) for row in item.rows(table=table)]


def test_predicates_become_tables(load):
    item = load(":- dynamic p/1.\n% age(name, years)\nage(ann, 31). age('Bo B', -2.5).\nage(cy). raining.")
    assert item.rows(table="age") == [{"name": "ann", "years": 31}, {"name": "Bo B", "years": -2.5}]
    assert values(item, "age_1") == [("cy",)]
    assert values(item, "proposition") == [("raining",)]


def test_symbols_stay_as_written(load):
    words = ["none", "null", "NA", "?", " a ", "true", "007", "a\tb\\N"]
    item = load("".join(f"w({n}, '{word.replace(chr(92), chr(92) * 2)}').\n" for n, word in enumerate(words)))
    assert values(item, "w") == list(enumerate(words))


def test_windows_line_ends_and_a_byte_order_mark(load):
    assert values(load("\ufeffp(é). % one\r\np(b).\r\n"), "p") == [("é",), ("b",)]


def test_clauses_and_comments_may_cross_blocks(load):
    text = "".join(f"e({n}) :- w({n}.5),\n  /* a.\n b. */ s('x.\ny').\n" for n in range(3000))
    item = load(text)
    assert (item.count("w"), {word for word, _ in values(item, "s")}) == (3000, {"x.\ny"})
    with pytest.raises(InputError) as refused:
        load(text + "e(a b).")
    assert refused.value.place.line == 12_001


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("p(X).", "X, which no atom .* is outside Datalog"),
        ("p(b) :- not q(b).", "Only facts"),
        ("p(b) :- q(b). p(b) :- q(c).", "b repeats"),
        ("e(1) :- p(b).", "both in examples and as a fact"),
        ("p(b)", "text ends"),
        ("p('b).", "never closed"),
    ],
)
def test_what_is_no_fact_is_refused(load, text, message):
    with pytest.raises(InputError, match=message) as refused:
        load(f"p(a).\n{text}")
    assert refused.value.place.line == 2

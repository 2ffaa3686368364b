import pytest
from hypothesis import given
from hypothesis import strategies as st

from xdmsql.compile.association.formulas import Atom, written_label
from xdmsql.errors import InputError, LimitError, Place
from xdmsql.operators.association.query_parser import MAX_DEPTH, MAX_ITEMS, MAX_LENGTH, QueryText


@pytest.mark.parametrize(
    ("text", "spelled"),
    [
        ("a or b AnD not c", "a OR (b AND NOT c)"),
        ("((a and (b and c)))", "a AND b AND c"),
        ("not (a or b)=>not not c", "NOT (a OR b) => NOT NOT c"),
        ("a ⇒ b", "a => b"),
        ("whole  milk and orange or notes", '("whole milk" AND orange) OR notes'),
        ("""'rye bread' or "and" or baker's""", '''"rye bread" OR "and" OR "baker's"'''),
        ('sex=f and income=">50K" and age="[17,28)"', 'sex=f AND "income=>50K" AND "age=[17,28)"'),
    ],
)
def test_queries_are_read_as_typed(text, spelled):
    assert str(QueryText(text).parsed()) == spelled


@given(st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\0") | st.sampled_from("\\\"'= x\n")))
def test_any_item_can_be_written(label):
    assert QueryText(written_label(label)).parsed().body == Atom(label)


@pytest.mark.parametrize(
    ("text", "line", "message"),
    [
        ("a not b", 7, "character 3 .* not stands where AND or OR must come"),
        ("a and\n  (b or )", 8, r"character 9 .* \) stands where an item must come"),
        ("(a", 7, r"ends where a \) must come"),
        ("a)", 7, "closes nothing"),
        ("a => b => c", 7, "character 8 .* one =>"),
        ('a or "b', 7, "character 6 .* never closed"),
        ("", 7, "ends where an item must come"),
        (r'"\x0\"', 7, "no character"),
    ],
)
def test_an_error_has_its_place(text, line, message):
    with pytest.raises(InputError, match=f"^queries.xml:{line}: .*{message}"):
        QueryText(text, Place("queries.xml", 7)).parsed()


def test_limits():
    QueryText("(" * MAX_DEPTH + "a" + ")" * MAX_DEPTH + " or not b" * 200).parsed()
    deep = ["(" * (MAX_DEPTH + 1) + "a", "not " * 5000 + "a", "not (a or " * 26]
    for text in (*deep, "a" + " or a" * MAX_ITEMS, "a" * (MAX_LENGTH + 1)):
        with pytest.raises(LimitError):
            QueryText(text).parsed()

import pytest

from xdmsql.errors import InputError


def baskets(item):
    found = {}
    for row in item.rows():
        found.setdefault(row["basket"], []).append(row["item"])
    return list(found.values())


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("1 2 \r\n\r\n3\r\n", [[1, 2], [3]]),
        ("1\t2 3\n4, 5\n".encode("utf-16"), [[1, 2, 3], [4, 5]]),
        ("#made today\n@ITEM=1=tea\n1 2\n3\n", [[1, 2], [3]]),
        ("007 7\n", [["007", "7"]]),
        ("whole milk,rye bread\nwhole milk\n", [["whole milk", "rye bread"], ["whole milk"]]),
        ("a b\nc d\na b\na b,c d\n", [["a b"], ["c d"], ["a b"], ["a b", "c d"]]),
        ("a b\nc d\ne f\na b; g h\n", [["a b"], ["c d"], ["e f"], ["a b", "g h"]]),
        ('a b\nc d\na "e, f"\n', [["a", "b"], ["c", "d"], ["a", "e, f"]]),
        ("milk 1,5l\tjam\nmilk 1,5l\n", [["milk 1,5l", "jam"], ["milk 1,5l"]]),
        ("tea jam\ntea 1,5l\njam ham\n", [["tea", "jam"], ["tea", "1,5l"], ["jam", "ham"]]),
        ('"tea","nuts, salted"\n"tea",,\n', [["tea", "nuts, salted"], ["tea"]]),
        ("# tags\n#tea #jam\n@ann #tea\n", [["#tea", "#jam"], ["@ann", "#tea"]]),
    ],
)
def test_ways_of_writing_baskets(module_db, write, content, expected):
    assert baskets(module_db.load(write("baskets.dat", content))) == expected


@pytest.mark.parametrize("singles", [2, 2500])
def test_a_separator_that_stays_in_doubt_is_asked_for(module_db, write, singles):
    path = write("doubt.dat", "whole milk\n" * singles + "rye bread,red wine\n")
    with pytest.raises(InputError, match="Pass --separator ',' or --separator ' '"):
        module_db.load(path)
    assert baskets(module_db.load(path, separator=","))[-2:] == [["whole milk"], ["rye bread", "red wine"]]
    assert baskets(module_db.load(path, separator=" "))[-1] == ["rye", "bread,red", "wine"]


def test_words_above_numbers_are_not_guessed_to_be_a_title(module_db, write):
    path = write("titled.dat", "1 x\n1 2\n3\n")
    with pytest.raises(InputError, match="'1 x' stands above numbered items"):
        module_db.load(path)
    assert baskets(module_db.load(path, header_row=0)) == [["1", "x"], ["1", "2"], ["3"]]
    assert baskets(module_db.load(path, header_row=1)) == [[1, 2], [3]]

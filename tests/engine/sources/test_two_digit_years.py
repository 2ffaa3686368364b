"""A year of two digits never lands in the wrong century unasked."""

from datetime import date, datetime

import pytest

from xdmsql.errors import InputError


@pytest.mark.parametrize("written", ["25/03/65", "25.03.65", "25-Mar-65", "3/25/65"])
def test_a_doubtful_year_stops_the_load_until_its_century_is_chosen(module_db, write, written):
    path = write("people.csv", f"id,born\n1,{written.replace('65', '99')}\n2,{written}\n3,NA\n")
    with pytest.raises(InputError, match=rf"people.csv:3: {written} in the column born may be in the 1900s"):
        module_db.load(path)
    for kind, year in ("Past", 1965), ("Date", 2065):
        loaded = module_db.load(path, types={"born": kind})
        assert [row["born"] for row in loaded] == [date(1999, 3, 25), date(year, 3, 25), None]


def test_only_short_years_in_the_future_move(module_db, write):
    path = write("visits.csv", "id,at\n1,29/02/68 10:30\n2,25/03/05 10:30\n3,25/03/2065 10:30\n")
    assert [row["at"] for row in module_db.load(path, types={"at": "Past"})] == [
        datetime(1968, 2, 29, 10, 30),
        datetime(2005, 3, 25, 10, 30),
        datetime(2065, 3, 25, 10, 30),
    ]


def test_other_years_and_other_texts_need_no_option(module_db, write):
    path = write("cards.csv", "ends,opened,code\n25/03/39,25/03/6501,10.10.65\n25/03/70,25/03/1965,x\n")
    assert [list(row.values()) for row in module_db.load(path)] == [
        [date(2039, 3, 25), date(6501, 3, 25), "10.10.65"],
        [date(1970, 3, 25), date(1965, 3, 25), "x"],
    ]

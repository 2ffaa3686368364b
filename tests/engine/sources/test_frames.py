from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import pandas
import polars
import pytest

from xdmsql.errors import InputError

COLUMNS = {
    "text": ["a\tb\\N\n", None],
    "code": ["007", ""],
    "count": [1, 2],
    "share": [0.1, None],
    "flag": [True, None],
    "price": [Decimal("1.50"), None],
    "day": [date(2024, 3, 15), None],
    "moment": [datetime(2024, 3, 15, 1, 2, 3, tzinfo=UTC), None],
    "tags": [["a,b", '"', "NULL"], []],
}


@pytest.mark.parametrize("library", [pandas, polars])
def test_values_keep_their_types(module_db, library):
    rows = module_db.load(library.DataFrame(COLUMNS), name="frame").rows()
    assert {name: [row[name] for row in rows] for name in rows[0]} == COLUMNS


@pytest.mark.parametrize(
    "frame",
    [
        pandas.DataFrame({"x": [0.1, None]}, dtype="float32"),
        pandas.DataFrame({"x": [0.1, None]}, dtype="Float32"),
        pandas.DataFrame({"x": [0.1, None]}, dtype="category"),
        polars.DataFrame({"x": [0.1, float("nan")]}, schema={"x": polars.Float32}),
    ],
)
def test_floats_are_as_the_frame_shows_them(module_db, frame):
    assert module_db.load(frame, name="floats").rows() == [{"x": 0.1}, {"x": None}]


def test_an_index_is_kept_unless_it_only_numbers_the_rows(module_db):
    frame = pandas.DataFrame({"shop": ["a", "a"], "n": [1, 2]})
    assert module_db.load(frame[1:], name="cut").rows() == [{"shop": "a", "n": 2}]
    assert module_db.load(frame.set_axis(["x", "y"]), name="labelled").rows()[0] == {"index": "x", "shop": "a", "n": 1}
    assert module_db.load(frame.groupby("shop").agg(["max"]), name="grouped").rows() == [{"shop": "a", "n_max": 2}]


@pytest.mark.parametrize("library", [pandas, polars])
def test_a_frame_without_rows(module_db, library):
    item = module_db.load(library.DataFrame({"a": []}), name="empty")
    assert (item.columns(), item.rows()) == (["a"], [])


@pytest.mark.parametrize("library", [pandas, polars])
def test_durations(module_db, library):
    item = module_db.load(library.DataFrame({"wait": [timedelta(days=1, seconds=1.5)]}), name="waits")
    assert item.xpath("ROW/@wait") == ["P1DT1.5S"]


@pytest.mark.parametrize("text", ["a\0", "a\udc80"])
def test_text_that_cannot_be_stored_is_named(module_db, text):
    with pytest.raises(InputError, match="Row 2 of the data frame"):
        module_db.load(pandas.DataFrame({"a": ["x\ny", text]}, dtype=object), name="bad")

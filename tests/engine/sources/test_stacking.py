"""Several CSV files as the parts of one table."""

import pytest

from xdmsql.errors import InputError


def test_types_and_date_order_come_from_all_the_files(db, write):
    write("months/1.csv", "invoice,day,price\n1,01/02/2024,3\n")
    last = write("months/2.csv", "Price;Invoice;Day\n4.25;C2;25/02/2024\n")
    item = db.load(last.parent, stack=True)
    assert [(row["invoice"], str(row["day"]), float(row["price"])) for row in item] == [
        ("1", "2024-02-01", 3),
        ("C2", "2024-02-25", 4.25),
    ]


def test_columns_that_differ_only_in_case_stay_apart(db, write):
    item = db.load(write("1.csv", "n,N\n1,2\n"), write("2.csv", "N,n\n4,3\n"), name="both", stack=True)
    assert [list(row.values()) for row in item] == [[1, 2], [3, 4]]


def test_a_new_file_makes_results_out_of_date(db, write):
    folder = write("months/1.csv", "invoice,product\n1,tea\n2,tea\n").parent
    db.load(folder, stack=True)
    db.mine_itemsets("months", group="invoice", item="product", count=2)
    assert not db.load(folder, stack=True).is_new
    write("months/2.csv", "invoice,product\n3,tea\n")
    db.load(folder, stack=True)
    (sets,) = db.refresh()
    assert [row["count"] for row in sets] == [3]


@pytest.mark.parametrize(
    ("second", "options", "message"),
    [
        ("id,when\n2,01/03/2024\n", {}, r"2\.csv.*differ from those of .*1\.csv in day, when"),
        ("id,ID,day\n2,3,01/03/2024\n", {}, r"differ from those of .*1\.csv in id"),
        ("id,day\nx,25/03/2024\n", {"types": {"id": "Integer"}}, r"2\.csv:2.*does not fit"),
        ("id,day\n2,01/03/2024\n", {}, r"1\.csv:2.*day/month or month/day"),
    ],
)
def test_an_error_names_the_file_at_fault(db, write, second, options, message):
    files = write("1.csv", "id,day\n1,01/02/2024\n"), write("2.csv", second)
    with pytest.raises(InputError, match=message):
        db.load(*files, name="both", stack=True, **options)


@pytest.mark.parametrize(("ending", "text"), [("dat", "1 2\n"), ("pl", "a(1).\n"), ("xml", "<a/>")])
def test_only_csv_is_stacked(db, write, ending, text):
    with pytest.raises(InputError, match="CSV"):
        db.load(write(f"1.{ending}", text), write(f"2.{ending}", text), name="both", stack=True)


def test_files_with_the_same_columns_get_a_hint(db, write):
    first, alike, other = write("1.csv", "a,b\n1,2\n"), write("2.csv", "a,b\n3,4\n"), write("3.csv", "a,c\n5,6\n")
    assert "--stack" in db.load(first, alike, name="alike").notes[-1]
    assert db.load(first, other, name="unlike").notes == []

import io

import pytest


@pytest.mark.parametrize("count", [2, 8, 30])
def test_a_last_row_of_sums_is_no_data(module_db, write, count):
    rows = "".join(f"{n};1.000,5;x\n" for n in range(count))
    total = f"{1000.5 * count:.2f}".replace(".", ",")
    item = module_db.load(write("sums.csv", f"Sales\n\nid;amount;note\n{rows}Total;{total};\n"))
    assert [(row["id"], row["amount"]) for row in item] == [(n, 1000.5) for n in range(count)]


def test_a_stream_is_read_again_for_its_sums(module_db):
    item = module_db.load(io.BytesIO(b"firm,sales\nA,1\nB,2\nSum,3\n"), name="piped")
    assert [row["firm"] for row in item] == ["A", "B"]


@pytest.mark.parametrize("rows", ["A,1\nB,2\nTotal,7\n", "A,3\nTotal,3\n", "A,1\n" * 7 + "Total,7\nB,2\n"])
def test_a_firm_called_total_is_data(module_db, write, rows):
    item = module_db.load(write("firms.csv", "firm,sales\n" + rows))
    assert "".join(f"{row['firm']},{row['sales']}\n" for row in item) == rows

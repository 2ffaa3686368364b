import pytest

from xdmsql.errors import InputError


@pytest.fixture
def shop(write, tmp_path):
    write("shop/invoice.csv", "id,customer\n1,Ann\n2,Bob\n")
    write("shop/line.csv", "invoice_id;number;product\n1;1;tea\n1;2;jam\n3;1;\n")
    return tmp_path / "shop"


def test_keys_are_kept_and_dangling_references_are_told(db, shop):
    keys = ["invoice.id", "LINE.invoice_id, number"]
    item = db.load(shop / "invoice.csv", shop / "line.csv", name="s", keys=keys, foreign_keys="line.invoice_id=invoice")
    assert "Warning: 1 row of line point to no invoice, such as '3'." in item.notes
    assert (item.count("invoice"), item.count("line")) == (2, 3)
    view = db.export()
    assert '"primary_key": ["invoice_id", "number"]' in view
    assert '"references": ["id"]' in view


@pytest.mark.parametrize(
    ("declared", "message"),
    [
        ({"keys": ["line.invoice_id"]}, "'1' stands in 2 rows"),
        ({"keys": ["line.product"]}, "a value is missing, such as row 3"),
        ({"keys": ["lines.number"]}, "Did you mean line"),
        ({"keys": ["line.numbr"]}, "Did you mean number"),
        ({"keys": ["invoice.id", "invoice.customer"]}, "one key"),
        ({"foreign_keys": ["line.invoice_id"]}, "write it as"),
        ({"foreign_keys": ["line.invoice_id,number=invoice.id"]}, "equally many"),
    ],
)
def test_wrong_keys_store_nothing(module_db, shop, declared, message):
    with pytest.raises(InputError, match=message):
        module_db.load(shop, **declared)
    assert "shop" not in module_db


@pytest.mark.parametrize("key", ["invoice", "ID", "net, EUR"])
def test_a_key_is_first_taken_as_the_exact_name_of_a_column(db, write, key):
    db.load(write("invoice.csv", 'invoice,ID,id,"net, EUR"\n1,1,1,1\n2,2,1,2\n'), keys=[key])
    assert f'"primary_key": ["{key}"]' in db.export()


def test_a_missing_reference_does_not_dangle(module_db, write):
    files = write("staff.csv", "id,boss\n1,\n2,1\n"), write("rooms.csv", "room,head\n7,2\n")
    item = module_db.load(*files, name="office", keys="staff.id", foreign_keys="staff.boss=staff")
    assert not [note for note in item.notes if "point to no" in note]

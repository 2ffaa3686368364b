"""The lineage names the files and tables that items were read from."""

import gzip
from hashlib import sha256

import pytest

import xdmsql
from xdmsql.errors import InputError


def test_a_file_keeps_its_name_size_and_checksum_through_an_export(db, dsn, tmp_path):
    packed = gzip.compress(b"basket,item\n1,tea\n1,jam\n")
    (path := tmp_path / "sales.csv.gz").write_bytes(packed)
    db.mine_itemsets(db.load(path), group="basket", item="item", count=1, name="sets")
    said = f"sales.csv.gz: {len(packed)} bytes, SHA-256 {sha256(packed).hexdigest()}"
    assert db.lineage().splitlines()[1] == f"  from {said}" and said in db.lineage(format="dot")
    view = db.export("sets")
    assert str(tmp_path) not in view
    with xdmsql.connect(dsn, catalog="other") as other:
        with pytest.raises(InputError, match="Sources"):
            other.apply(view.replace('"size": ', '"size": "big", "files": '))
        other.apply(view)
        assert other.lineage() == db.lineage()


def test_a_folder_has_the_checksum_of_the_files_that_were_read(db, tmp_path):
    (folder := tmp_path / "pages").mkdir()
    for name in "bca":
        (folder / f"{name}.xml").write_text(f"<{name}/>")
    db.load(folder, exclude="c.xml")
    listing = "".join(f"{sha256(f'<{name}/>'.encode()).hexdigest()}  {name}.xml\n" for name in "ab")
    assert f"pages/: 2 files, 8 bytes, SHA-256 {sha256(listing.encode()).hexdigest()}" in db.lineage()


def test_attached_items_and_snapshots_name_their_tables(db, pg):
    pg.execute("CREATE TABLE a AS SELECT 1 AS x; CREATE TABLE b AS SELECT 1 AS y")
    db.attach(query="SELECT * FROM a, b", name="joined")
    db.attach("b", snapshot=True)
    assert db.lineage("joined").splitlines()[1:] == ["  from the table public.a", "  from the table public.b"]
    assert "from the table public.b" in db.lineage("b") and "public.b" in db.export("b", abstract=True)

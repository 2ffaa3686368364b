"""An output file holds what its ending says."""

import csv
import gzip
import json

import pytest

from xdmsql.errors import InputError
from xdmsql.output.export.file_endings import export_format


@pytest.mark.parametrize(
    ("file", "named", "format"),
    [
        ("r.CSV", None, "csv"),
        ("r.json.gz", None, "json"),
        ("r.pl", None, "prolog"),
        ("r.gz", None, "xml"),
        ("backup.20260401", None, "xml"),
        ("/dev/stdout", "sql", "sql"),
        ("r.xml", "pmml", "pmml"),
        ("r.txt", "sql", "sql"),
        ("r.bak", "xml", "xml"),
    ],
)
def test_the_ending_chooses_the_format(file, named, format):
    assert export_format(file, named) == format


@pytest.mark.parametrize(
    ("file", "named", "remedy"),
    [
        ("r.xls", None, "Name a .csv or .xlsx file"),
        ("r.ods", "csv", "Name a .csv or .xlsx file"),
        ("r.csv", "xml", "Change one"),
        ("r.xml.zst", "xml", "only with gzip"),
        ("r.html", None, "xdmsql report"),
        ("r.feather", "csv", "Its endings are"),
        ("r.bak", None, "Pass --format"),
    ],
)
def test_an_ending_that_would_mislead_is_refused(file, named, remedy):
    with pytest.raises(InputError, match=remedy):
        export_format(file, named)


def test_the_commands_write_what_the_ending_says(cli, db, write, tmp_path):
    db.load(write("t.csv", "x,y\n" + "".join(f"{n},{'ab'[n > 9]}\n" for n in range(20))))
    model = db.mine_tree("t", class_="y", param="x", name="m")
    for file in ("m.csv", "m.json", "m.sql", "m.pmml"):
        assert cli("export", "m", "-o", file).err == f"Wrote {file}.\n"
    with (tmp_path / "m.csv").open() as file:
        assert [row["condition"] for row in csv.DictReader(file)] == [row["condition"] for row in model]
    assert json.loads((tmp_path / "m.json").read_text()) == model.rows()
    assert (tmp_path / "m.sql").read_text().startswith("CASE") and "<PMML" in (tmp_path / "m.pmml").read_text()
    assert "Only as references: t@1." in cli("export", "m", "-o", "m.xml.gz").err
    assert gzip.decompress((tmp_path / "m.xml.gz").read_bytes()).decode() == db.export("m")
    assert cli("apply", "m.xml.gz").status == cli("report", "m", "-o", "m.html.gz").status == 0
    assert gzip.decompress((tmp_path / "m.html.gz").read_bytes()).startswith(b"<!DOCTYPE html>")

    db.load(tmp_path / "t.csv", write("u.csv", "z\n1\n"), name="two")
    old = write("old.csv", "kept")
    for words in (["export", "two"], ["export"], ["export", "m", "--format", "sql"], ["report", "m"]):
        assert cli(*words, "-o", "old.csv").status == 2
    assert old.read_text() == "kept"

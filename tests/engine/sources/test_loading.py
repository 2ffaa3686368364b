import gzip
import os
from concurrent.futures import ThreadPoolExecutor
from itertools import permutations
from xml.sax.saxutils import escape, quoteattr

import pandas
import polars
import pytest

from xdmsql.errors import InputError

BASKETS = [
    ["green tea", "café", "007"],
    ["green tea", "café", "café"],
    ["green tea"],
    ["M&M's", "007", "café"],
    ["M&M's", "7", "green tea"],
    ["M&M's", "007"],
]
PAIRS = [(number, item) for number, basket in enumerate(BASKETS, 1) for item in basket]


@pytest.mark.sql_heavy
def test_every_form_of_the_same_baskets_gives_the_same_rules(db, pg, write, tmp_path):
    orders = ["<order>" + "".join(f"<item>{escape(item)}</item>" for item in b) + "</order>" for b in BASKETS]
    lines = "".join(f'<line basket="{number}" item={quoteattr(item)}/>' for number, item in PAIRS)
    for number, order in enumerate(orders):
        write(f"folder/{number}.xml", order)
    pg.execute("CREATE TABLE attached (basket integer, item text)")
    pg.cursor().executemany("INSERT INTO attached VALUES (%s, %s)", PAIRS)
    flat = [
        db.load(write("attributes.xml", f"<sales>{lines}</sales>")),
        db.load(write("table.csv", "basket,item\n" + "".join(f"{number},{item}\n" for number, item in PAIRS))),
        db.load(write("lines.dat", "\n".join(map(",".join, BASKETS)))),
        db.load(pandas.DataFrame(PAIRS, columns=["basket", "item"]), name="pandas"),
        db.load(polars.DataFrame(PAIRS, schema=["basket", "item"], orient="row"), name="polars"),
        db.attach("attached"),
    ]
    nested = [db.load(write("elements.xml", f"<sales>{''.join(orders)}</sales>")), db.load(tmp_path / "folder")]
    results = [db.mine_rules(one.name, group="basket", item="item", count=1, confidence=0.1).rows() for one in flat]
    results += [db.mine_rules(one.name, unit="//order", item="item", count=1, confidence=0.1).rows() for one in nested]
    assert results == [results[0]] * 8
    together = {pair: sum(set(pair) <= set(b) for b in BASKETS) for pair in permutations({i for _, i in PAIRS}, 2)}
    simple = {(*rule["body"], *rule["head"]): rule["count"] for rule in results[0] if len(rule["body"]) == 1}
    assert simple == {pair: count for pair, count in together.items() if count}


def test_what_a_folder_leaves_out_is_named(module_db, write, tmp_path):
    write("docs/a.xml", "<a/>")
    write("docs/.a./x.xml", "<a/>")
    write("docs/sub./b.XML.gz", gzip.compress(b"<b/>"))
    write("docs/sub./feed", "<c/>")
    for name in ("a.xml~", "a.xml.bak", ".hidden.xml", "index.csv"):
        write(f"docs/{name}", "<a/>")
    (tmp_path / "docs/link.xml").symlink_to(write("outside.xml", "<private/>"))
    item = module_db.load(tmp_path / "docs")
    assert item.xpath("DOCUMENT/@File") == ["a.xml", "sub./b.XML.gz", "sub./feed"]
    assert item.xpath("DOCUMENT/@Folder") == ["", "sub.", "sub."]
    assert item.notes[0].endswith(": .a., .hidden.xml, a.xml.bak, a.xml~, index.csv, link.xml.")


def test_a_pipe_is_loaded_whole(module_db, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with ThreadPoolExecutor() as pool:
        pool.submit(pipe.write_bytes, ("n,name\n" + "1,café\n" * 30_000).encode())
        assert len(module_db.load(pipe, name="piped")) == 30_000


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        ({"a.csv.gz": gzip.compress(b"a,b\n" + b"1,2\n" * 99)[:-9]}, "a.csv.gz: The file cannot be read"),
        ({"a.xml.gz": b"\x1f\x8b<a/>"}, "a.xml.gz: The file cannot be read"),
        ({"a.xlsx": "PK"}, "cannot be read as a workbook"),
        ({"a.xml": "<a/>", "b.csv": "a\n1\n"}, "mix XML, Prolog and tables"),
    ],
)
def test_unreadable_sources(module_db, write, contents, message):
    with pytest.raises(InputError, match=message):
        module_db.load([write(name, content) for name, content in contents.items()], name="unread")
    assert "unread" not in module_db

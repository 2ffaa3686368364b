"""Loading XML and CSV, selecting and exporting, beside lxml, BaseX and psql's \\copy."""

import gzip
import os
import random
import shutil
import subprocess
import tempfile
from functools import partial
from pathlib import Path

import psycopg
from harness import DATA, arguments, command, heading, median_seconds, row, scratch_database
from lxml import etree

import xdmsql

SELECTIONS = (
    "count(order/line[@price > 90])",
    "sum(order[@country = 'PT']/line/@quantity)",
    "count(.//line[last()])",
    "count(order[line/@sku = 'sku-17'][note])",
    "count(.//note[contains(., 'gift')]/preceding-sibling::line)",
    "string(order[@id = '70000']/line[1]/@sku)",
)


def orders(count: int, seed: int) -> str:
    """About five elements an order."""
    draw = random.Random(seed)
    written = []
    for number in range(count):
        lines = "".join(
            f'    <line sku="sku-{int(draw.paretovariate(0.6)) % 5000}" quantity="{draw.randint(1, 9)}" '
            f'price="{draw.random() * 100:.2f}"/>\n'
            for _ in range(draw.randint(1, 5))
        )
        note = draw.choice(("gift wrap, please", "leave at the door &amp; ring", "call first"))
        country = draw.choice(("PT", "DE", "JP", "BR"))
        written.append(
            f'  <order id="{seed * count + number}" country="{country}">\n{lines}    <note>{note}</note>\n  </order>\n'
        )
    return "".join(written)


def write_document(path: Path, elements: int) -> Path:
    with path.open("w") as file:
        file.write("<orders>\n")
        file.writelines(orders(1000, seed) for seed in range(elements // 5000))
        file.write("</orders>\n")
    return path


def write_folder(path: Path, documents: int) -> Path:
    path.mkdir()
    for number in range(documents):
        (path / f"{number}.xml").write_text(f"<orders>\n{orders(5, number)}</orders>\n")
    return path


def load_seconds(dsn: str, source: Path, repeats: int) -> float:
    with xdmsql.connect(dsn) as database:
        return median_seconds(lambda: database.load(source, name="data", force=True), repeats)


def basex_seconds(source: Path, home: Path, repeats: int) -> float | None:
    if not shutil.which("basex"):
        return None
    words = ["basex", "-c", "SET CHOP false", "-c", f"CREATE DB benchmark {source}"]
    environment = os.environ | {"JAVA_ARGS": f"-Dorg.basex.path={home}"}
    return median_seconds(partial(subprocess.run, words, env=environment, capture_output=True, check=True), repeats)


def parse(source: Path) -> None:
    for path in source.iterdir() if source.is_dir() else [source]:
        etree.parse(path)


def xml_loading(dsn: str, sources: dict[str, Path], home: Path, repeats: int) -> None:
    heading("XML", "Python s", "lxml parse s", "Python / lxml", "command s", "client MB", "BaseX s", "BaseX / command")
    for label, source in sources.items():
        ours, bare = load_seconds(dsn, source, repeats), median_seconds(partial(parse, source), repeats)
        whole, megabytes = sorted(command(dsn, "load", source, "--name", "data", "--force") for _ in range(repeats))[
            repeats // 2
        ]
        basex = basex_seconds(source, home, repeats)
        row(label, ours, bare, ours / bare, whole, megabytes, basex, basex and basex / whole)
        command(dsn, "drop", "data")


def csv_loading(dsn: str, folder: Path, repeats: int) -> None:
    header, body = gzip.decompress((DATA / "baskets" / "online_retail.csv.gz").read_bytes()).split(b"\n", 1)
    columns = "a text, b text, c text, d bigint, e timestamp, f numeric, g bigint, h text"
    heading("Online Retail CSV", "Python s", "`\\copy` s", "Python / `\\copy`", "command s", "client MB")
    for copies in (1, 10):
        source = folder / "retail.csv"
        source.write_bytes(header + b"\n" + body * copies)
        words = ["psql", dsn, "--single-transaction", "-c", f"DROP TABLE IF EXISTS peer; CREATE TABLE peer ({columns})"]
        words += ["-c", f"\\copy peer FROM '{source}' CSV HEADER"]
        theirs = median_seconds(partial(subprocess.run, words, capture_output=True, check=True), repeats)
        ours = load_seconds(dsn, source, repeats)
        label = f"{body.count(bytes([10])) * copies:,} rows"
        row(label, ours, theirs, ours / theirs, *command(dsn, "load", source, "--name", "data", "--force"))
        command(dsn, "drop", "data")


def selecting(dsn: str, source: Path, repeats: int) -> None:
    heading("On 1,000,000 elements", "xdmsql s", "lxml parse and run s", "lxml on a parsed tree s")
    tree, parsing = etree.parse(source), median_seconds(partial(etree.parse, source), repeats)
    with xdmsql.connect(dsn) as database, psycopg.connect(dsn, autocommit=True) as connection:
        item = database.load(source, name="data")
        connection.execute("CHECKPOINT")
        for expression in SELECTIONS:
            if item.xpath(expression) != tree.getroot().xpath(expression):
                raise SystemExit(f"{expression} differs from lxml")
            theirs = median_seconds(partial(tree.getroot().xpath, expression), repeats)
            row(f"`{expression}`", median_seconds(partial(item.xpath, expression), repeats), parsing + theirs, theirs)
        target = source.with_name("export.xml")
        theirs = median_seconds(partial(tree.write, target), repeats)
        row("export", median_seconds(partial(database.export, "data", to=target), repeats), parsing + theirs, theirs)
        portugal = partial(database.select, "data", where="@country = 'PT'", name="part", force=True)
        row("`select` a quarter of the orders", median_seconds(portugal, repeats), None, None)
    heading("Command", "seconds", "client MB")
    row("`export`", *command(dsn, "export", "data"))
    row("`mine rules`", *command(dsn, "mine", "rules", "data", "--item", "line/@sku", "--support", "0.001"))
    row("`describe`", *command(dsn, "describe", "data"))


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--quick", action="store_true", help="leave out the largest XML file")
    options = parser.parse_args()
    with scratch_database(options.dsn) as dsn, tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        sizes = (100_000, 1_000_000) if options.quick else (100_000, 1_000_000, 10_000_000)
        sources = {f"{size:,} elements": write_document(folder / f"{size}.xml", size) for size in sizes}
        sources |= {f"{size:,} files": write_folder(folder / str(size), size) for size in (2000, 20_000)}
        command(dsn, "demo")  # creates the catalogue
        xml_loading(dsn, sources, folder, options.repeats)
        csv_loading(dsn, folder, options.repeats)
        selecting(dsn, sources["1,000,000 elements"], options.repeats)

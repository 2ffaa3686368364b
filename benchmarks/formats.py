"""Loading each file format beside pandas' reader and COPY, and the client's memory at ten times the size."""

import json
import statistics
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy
import pandas
from harness import arguments, check, command, heading, peer_connection, row, scratch_database, store
from scipy.io import arff

import xdmsql

COLUMNS = "id bigint, product text, quantity bigint, price float8, country text"
PRODUCTS = ",".join(f"sku-{n}" for n in range(50))
ARFF_HEADER = (
    f"@relation sales\n@attribute id numeric\n@attribute product {{{PRODUCTS}}}\n@attribute quantity numeric\n"
    "@attribute price numeric\n@attribute country {PT,DE,JP}\n@data\n"
)


def sales(rows: int) -> pandas.DataFrame:
    draw = numpy.random.default_rng(1)
    products = [f"sku-{n}" for n in draw.integers(50, size=rows)]
    numbers = {"quantity": draw.integers(1, 9, rows), "price": draw.integers(1, 9999, rows) / 100}
    countries = draw.choice(["PT", "DE", "JP"], rows)
    return pandas.DataFrame({"id": range(rows), "product": products, **numbers, "country": countries})


def write_nested(frame: pandas.DataFrame, path: Path) -> None:
    orders = ({"id": one.pop("id"), "lines": [one]} for one in frame.to_dict("records"))
    path.write_text(json.dumps({"orders": list(orders)}))


def read_nested(path: Path) -> pandas.DataFrame:
    lines = pandas.json_normalize(json.loads(path.read_text())["orders"], "lines", "id")
    return lines[["id", *lines.columns[:-1]]]


def write_csv(frame: pandas.DataFrame, path: Path) -> None:
    frame.to_csv(path, index=False)


# By ending: how pandas writes it, and how it reads it.
FORMATS: dict[str, tuple[Callable, Callable]] = {
    "parquet": (pandas.DataFrame.to_parquet, pandas.read_parquet),
    "xlsx": (partial(pandas.DataFrame.to_excel, index=False), partial(pandas.read_excel, engine="calamine")),
    "json": (partial(pandas.DataFrame.to_json, orient="records"), pandas.read_json),
    "jsonl": (partial(pandas.DataFrame.to_json, orient="records", lines=True), partial(pandas.read_json, lines=True)),
    "nested.json": (write_nested, read_nested),
    "arff": (
        lambda frame, path: path.write_text(ARFF_HEADER + frame.to_csv(index=False, header=False)),
        lambda path: pandas.DataFrame(arff.loadarff(path)[0]).astype({"id": int, "quantity": int}),
    ),
    **dict.fromkeys(("csv.zip", "csv.tar", "csv.bz2", "csv.xz"), (write_csv, pandas.read_csv)),
}


def clocks(job: Callable[[], object], repeats: int) -> tuple[float, float]:
    """The median seconds on the wall, and of the client's processor."""
    runs = []
    for _ in range(repeats):
        wall, processor = time.perf_counter(), time.process_time()
        job()
        runs.append((time.perf_counter() - wall, time.process_time() - processor))
    walls, processors = zip(*runs, strict=True)
    return statistics.median(walls), statistics.median(processors)


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--rows", type=int, default=200_000)
    parser.add_argument("--no-memory", action="store_true", help="leave out the files of ten times the size")
    options = parser.parse_args()
    heading("format", "xdmsql s", "pandas and COPY s", "ratio", "ratio of client CPU", "MB", "MB at ten times")
    with (
        scratch_database(options.dsn) as dsn,
        tempfile.TemporaryDirectory() as folder,
        xdmsql.connect(dsn) as database,
        peer_connection(dsn) as connection,
    ):

        def by_pandas(read: Callable, path: Path) -> None:
            text = read(path).to_csv(sep="\t", index=False, header=False)
            check(path.name, store(connection, COLUMNS, [text]), options.rows)

        for ending, (write, read) in FORMATS.items():
            path = Path(folder) / f"sales.{ending}"
            write(sales(options.rows), path)
            ours = clocks(partial(database.load, path, name="data", force=True), options.repeats)
            theirs = clocks(partial(by_pandas, read, path), options.repeats)
            megabytes = []
            for times in () if options.no_memory or ending == "xlsx" else (1, 10):
                write(sales(options.rows * times), path)
                megabytes.append(command(dsn, "load", path, "--name", "data", "--force")[1])
            row(ending, ours[0], theirs[0], ours[0] / theirs[0], ours[1] / theirs[1], *megabytes or [None, None])
            database.drop("data")

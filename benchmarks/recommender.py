"""`mine recommender`: its precision at 10 beside item-to-item cosine, and its time beside that of `implicit`.

Online Retail is learned by customer until 1 September 2011. In the other sets, each fifth basket loses one item.
The peer's round trip reads the pairs from PostgreSQL, fits the 30 nearest of each item, as many as xdmsql keeps, and
writes those back.
"""

import subprocess
from functools import partial

import numpy
import pandas
from harness import DATA, Timed, arguments, heading, median_seconds, row, scratch_database
from scipy import sparse

import xdmsql

SETS = ("online_retail", "groceries", "BMS-WebView-1", "retail")
TOP, NEAREST, CUTOFF = 10, 30, "2011-09-01"
IMPLICIT = """
import sys, time, numpy, pandas, psycopg
from implicit.nearest_neighbours import CosineRecommender
from scipy import sparse
started = time.perf_counter()
with psycopg.connect(sys.argv[1]) as connection:
    lines = pandas.DataFrame(connection.execute(f"SELECT DISTINCT basket, item FROM {sys.argv[2]}").fetchall())
    (baskets, _), (items, names) = pandas.factorize(lines[0]), pandas.factorize(lines[1])
    model = CosineRecommender(K=31)
    model.fit(sparse.csr_matrix((numpy.ones(len(lines)), (baskets, items))), show_progress=False)
    near = model.similarity.tocoo()
    connection.execute("DROP TABLE IF EXISTS peer; CREATE TABLE peer (item text, other text, score float8)")
    with connection.cursor().copy("COPY peer FROM STDIN") as copy:
        for line in zip(names[near.row].tolist(), names[near.col].tolist(), near.data.tolist()):
            copy.write_row(line)
print(time.perf_counter() - started)
"""


def split(database: xdmsql.Database, name: str) -> pandas.DataFrame:
    """Read a set as basket, item and time, with `later` for the lines to score on."""
    if name == "online_retail":
        lines = pandas.read_csv(DATA / "baskets" / "online_retail.csv.gz", dtype=str).dropna(subset="customer")
        lines = lines[lines.quantity.astype(int) > 0][["customer", "stock_code", "invoice_date"]]
        lines = lines.set_axis(["basket", "item", "time"], axis=1)
        return lines.assign(time=pandas.to_datetime(lines.time), later=lines.time >= CUTOFF)
    file = DATA / "baskets" / ("groceries.csv" if name == "groceries" else f"{name}.dat.gz")
    lines = database.load(file, name="file").to_pandas()[["basket", "item"]].sample(frac=1, random_state=0)
    chosen = lines.basket.drop_duplicates().sample(frac=0.2, random_state=0)
    later = lines.basket.isin(chosen) & ~lines.duplicated("basket") & lines.duplicated("basket", keep=False)
    return lines.assign(time=later.astype(int), later=later)


def cosine_precision(lines: pandas.DataFrame) -> float:
    """Sum the cosines of each item's nearest, and break ties by popularity."""
    (baskets, _), (items, _) = pandas.factorize(lines.basket), pandas.factorize(lines.item)

    def matrix(rows: numpy.ndarray) -> sparse.csr_matrix:
        shape = baskets.max() + 1, items.max() + 1
        return sparse.csr_matrix((numpy.ones(rows.sum()), (baskets[rows], items[rows])), shape).sign()

    known, wanted = matrix(~lines.later.to_numpy()), matrix(lines.later.to_numpy())
    wanted, counts = wanted - wanted.multiply(known), known.sum(0).A1
    scaled = known @ sparse.diags(numpy.maximum(counts, 1) ** -0.5)
    near = (scaled.T @ scaled).tocsr()
    near.setdiag(0)
    for cosines in numpy.split(near.data, near.indptr[1:-1]):
        cosines[numpy.argsort(-cosines)[NEAREST:]] = 0
    near.eliminate_zeros()
    scored, hits = numpy.flatnonzero((wanted.sum(1).A1 > 0) & (known.sum(1).A1 > 0)), 0
    for some in numpy.array_split(scored, 1 + len(scored) // 500):
        scores = (known[some] @ near).toarray() + counts * 1e-9
        scores[known[some].nonzero()] = -1
        hits += numpy.take_along_axis(wanted[some].toarray(), numpy.argpartition(-scores, TOP)[:, :TOP], 1).sum()
    return float(hits / TOP / len(scored))


def peer_round_trip(python: str, dsn: str, view: str) -> Timed:
    return Timed(float(subprocess.run([python, "-c", IMPLICIT, dsn, view], stdout=subprocess.PIPE, check=True).stdout))


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--data", nargs="+", choices=SETS, default=SETS)
    parser.add_argument("--implicit", help="a Python that has it, pandas and psycopg")
    options = parser.parse_args()
    with scratch_database(options.dsn) as dsn, xdmsql.connect(dsn) as database:
        heading("data", "groups scored", "most popular", "cosine", "xdmsql", "without --time", "seconds", "implicit")
        for name in options.data:
            lines, is_timed = split(database, name), name == "online_retail"
            database.load(lines.drop(columns="later"), name="lines")
            earlier = database.load(lines[~lines.later].drop(columns="later"), name="earlier")
            mine = partial(database.mine_recommender, "earlier", group="basket", item="item", force=True)
            seconds = median_seconds(mine, options.repeats)
            evaluate = partial(database.evaluate, source="lines", time="time", until=CUTOFF if is_timed else "1")
            own, popular = evaluate(mine(time="time") if is_timed else mine()).rows()
            untimed = evaluate(mine()).rows()[0]["precision"] if is_timed else None
            peer = partial(peer_round_trip, options.implicit, dsn, earlier.view)
            peer_seconds = median_seconds(peer, options.repeats) if options.implicit else None
            precisions = popular["precision"], cosine_precision(lines), own["precision"], untimed
            row(name, own["groups"], *precisions, seconds, peer_seconds)

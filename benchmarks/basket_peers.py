"""Round trips on baskets: fetch a table of `basket` and `item`, work on the client, and store the result.

Each returns the number of rows that it stored. They store fewer columns than xdmsql, and no id.
"""

import subprocess
from collections.abc import Iterable
from itertools import chain
from pathlib import Path

import fim
import numpy as np
import pandas
import psycopg
import rusket
from harness import Timed, store
from mlxtend.frequent_patterns import association_rules, fpgrowth
from mlxtend.preprocessing import TransactionEncoder
from scipy import sparse

RULE_COLUMNS = "head text[], body text[], support float8, confidence float8, lift float8"


def fetch_baskets(connection: psycopg.Connection, table: str) -> list[list[str]]:
    """Grouping in the server and splitting one text a basket is the fastest way out that we found."""
    query = f"SELECT string_agg(item::text, E'\\t') FROM {table} GROUP BY basket"
    return [items.split("\t") for (items,) in connection.execute(query).fetchall()]


def incidence(baskets: list[list[str]]) -> tuple[sparse.csr_array, pandas.Index]:
    codes, items = pandas.factorize(np.fromiter(chain.from_iterable(baskets), object))
    starts = np.cumsum([0, *map(len, baskets)])
    matrix = sparse.csr_array((np.ones(len(codes), np.int16), codes, starts))
    matrix.sum_duplicates()
    return matrix.sign(), pandas.Index(items)


def store_rules(connection: psycopg.Connection, rules: Iterable[tuple]) -> int:
    join = '","'.join
    lines = (f'{{"{head}"}}\t{{"{join(body)}"}}\t{s}\t{c}\t{lift}\n' for head, body, s, c, lift in rules)
    return store(connection, RULE_COLUMNS, lines)


def store_frame(connection: psycopg.Connection, rules: pandas.DataFrame) -> int:
    rules = rules[rules.consequents.map(len) == 1]
    columns = rules.consequents.map(min), rules.antecedents, rules.support, rules.confidence, rules.lift
    return store_rules(connection, zip(*columns, strict=True))


def store_sets(connection: psycopg.Connection, sets: Iterable[tuple]) -> int:
    join = '","'.join
    return store(connection, "items text[], count float8", (f'{{"{join(items)}"}}\t{n}\n' for items, n in sets))


def pyfim_rules(connection: psycopg.Connection, table: str, count: int, confidence: float) -> int:
    baskets = fetch_baskets(connection, table)
    rules = fim.fpgrowth(baskets, target="r", supp=-count, conf=100 * confidence, zmin=2, mode="o", report="scl")
    return store_rules(connection, rules)


def pyfim_sets(connection: psycopg.Connection, table: str, count: int, kind: str = "sets") -> int:
    """Without an empty basket, it leaves out the set that every basket has."""
    baskets = [*fetch_baskets(connection, table), []]
    return store_sets(connection, fim.fpgrowth(baskets, kind[0], supp=-count, report="a"))


def mlxtend_rules(connection: psycopg.Connection, table: str, count: int, confidence: float) -> int:
    baskets = fetch_baskets(connection, table)
    encoder = TransactionEncoder().fit(baskets)
    frame = pandas.DataFrame.sparse.from_spmatrix(encoder.transform(baskets, sparse=True), columns=encoder.columns_)
    itemsets = fpgrowth(frame, (count - 0.5) / len(baskets), use_colnames=True)
    return store_frame(connection, association_rules(itemsets, min_threshold=confidence - 1e-9))


def with_rusket(connection: psycopg.Connection, table: str, count: int) -> tuple[pandas.DataFrame, int]:
    matrix, items = incidence(fetch_baskets(connection, table))
    baskets = matrix.shape[0]
    return rusket.mine(sparse.csr_matrix(matrix), (count - 0.5) / baskets, column_names=list(items)), baskets


def rusket_rules(connection: psycopg.Connection, table: str, count: int, confidence: float) -> int:
    itemsets, baskets = with_rusket(connection, table, count)
    wanted = {"min_threshold": confidence - 1e-9, "return_metrics": ["support", "confidence", "lift"]}
    return store_frame(connection, rusket.association_rules(itemsets, baskets, **wanted))


def rusket_sets(connection: psycopg.Connection, table: str, count: int) -> int:
    itemsets, baskets = with_rusket(connection, table, count)
    return store_sets(connection, zip(itemsets.itemsets.tolist(), itemsets.support * baskets, strict=True))


def arules(rscript: str, dsn: str, table: str, kind: str, count: int, confidence: float = 0) -> Timed:
    words = [rscript, Path(__file__).with_name("arules_peer.R"), dsn, table, kind, str(count), str(confidence)]
    rows, taken = subprocess.run(words, capture_output=True, check=True).stdout.split()
    return Timed(float(taken), int(rows))


def holding(matrix: sparse.csr_array, items: pandas.Index, sets: list[list[str]]) -> sparse.coo_array:
    """Which basket has all of which set."""
    sizes = np.array([*map(len, sets)])
    places = items.get_indexer([*chain.from_iterable(sets)]), np.repeat(np.arange(len(sets)), sizes)
    found = (matrix @ sparse.csr_array((np.ones(sizes.sum(), np.int16), places), (len(items), len(sets)))).tocoo()
    found.data = found.data == sizes[found.col]
    found.eliminate_zeros()
    return found


def scipy_measures(connection: psycopg.Connection, table: str, view: str) -> int:
    matrix, items = incidence(fetch_baskets(connection, table))
    bodies, heads = zip(*connection.execute(f"SELECT body, head FROM {view}"), strict=True)
    wholes = [body + head for body, head in zip(bodies, heads, strict=True)]
    of_body, of_whole = (holding(matrix, items, sets).sum(axis=0) for sets in (bodies, wholes))
    of_head = matrix.sum(axis=0)[items.get_indexer([head for (head,) in heads])]
    measures = of_whole / matrix.shape[0], of_whole / of_body, of_whole / of_body / of_head * matrix.shape[0]
    return store_rules(connection, zip((head for (head,) in heads), bodies, *measures, strict=True))


def scipy_recommendations(connection: psycopg.Connection, table: str, view: str) -> int:
    matrix, items = incidence(fetch_baskets(connection, table))
    bodies, heads = zip(*connection.execute(f"SELECT body, head[1] FROM {view} ORDER BY confidence DESC"), strict=True)
    found = holding(matrix, items, bodies)
    offers = pandas.DataFrame({"basket": found.row, "rule": found.col, "head": items.get_indexer(heads)[found.col]})
    offers = offers[matrix[offers.basket.to_numpy(), offers["head"].to_numpy()] == 0].sort_values(["basket", "rule"])
    best = offers.drop_duplicates(["basket", "head"]).groupby("basket").head(3)
    return store(connection, "basket int, rule int, head int", [best.to_csv(sep="\t", header=False, index=False)])


def scipy_neighbours(connection: psycopg.Connection, table: str, most: int) -> int:
    """Each item's nearest by cosine."""
    matrix, items = incidence(fetch_baskets(connection, table))
    scaled = matrix @ sparse.diags_array(matrix.sum(axis=0, dtype=float) ** -0.5)
    cosines, names = (scaled.T @ scaled).tocsr(), items.tolist()

    def nearest(item: int) -> str:
        own = slice(*cosines.indptr[item : item + 2])
        best = np.argsort(-cosines.data[own])[1 : most + 1]
        pairs = zip(cosines.indices[own][best].tolist(), cosines.data[own][best].tolist(), strict=True)
        return "".join(f"{names[item]}\t{names[other]}\t{cosine}\n" for other, cosine in pairs)

    return store(connection, "item text, other text, score float8", map(nearest, range(len(names))))


def scipy_queries(connection: psycopg.Connection, table: str, queries: list[tuple[str, str, str]]) -> int:
    """Each is (a OR b) AND NOT c."""
    matrix, items = incidence(fetch_baskets(connection, table))
    columns = matrix.tocsc()

    def has(item: str) -> np.ndarray:
        return columns[:, [items.get_loc(item)]].toarray().astype(bool)

    return store(connection, "count int", (f"{((has(a) | has(b)) & ~has(c)).sum()}\n" for a, b, c in queries))


def pandas_comparison(connection: psycopg.Connection, old: str, new: str) -> int:
    query = "SELECT body::text, head::text, support, confidence, lift FROM {}"
    first, second = (pandas.DataFrame(connection.execute(query.format(view)).fetchall()) for view in (old, new))
    both = first.merge(second, "outer", on=[0, 1], indicator=True)
    columns = f"body text[], head text[], {''.join(f'{name} float8, ' for name in 'abcdef')} status text"
    return store(connection, columns, [both.to_csv(sep="\t", header=False, index=False, na_rep=r"\N")])

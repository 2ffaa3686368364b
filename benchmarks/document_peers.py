"""Round trips on documents, from a table `forms` that has each one's text."""

import psycopg
from harness import store
from lxml import etree
from scipy import sparse
from sklearn.cluster import KMeans
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.neighbors import NearestNeighbors


def tag_vectors(connection: psycopg.Connection) -> sparse.csr_matrix:
    def tags(text: str) -> set[str]:
        return {element.tag for element in etree.fromstring(text).iter()}

    texts = [text for (text,) in connection.execute("SELECT xml FROM forms ORDER BY id").fetchall()]
    return TfidfVectorizer(analyzer=tags, use_idf=False).fit_transform(texts)


def store_numbers(connection: psycopg.Connection, numbers: list[int]) -> int:
    return store(connection, "id int, answer int", (f"{id}\t{number}\n" for id, number in enumerate(numbers)))


def k_means(connection: psycopg.Connection, clusters: int, models: list[KMeans]) -> int:
    models.append(KMeans(clusters, n_init=5, random_state=0).fit(tag_vectors(connection)))
    return store_numbers(connection, models[-1].labels_.tolist())


def nearest_centre(connection: psycopg.Connection, models: list[KMeans]) -> int:
    return store_numbers(connection, models[-1].predict(tag_vectors(connection)).tolist())


def nearest_neighbour(connection: psycopg.Connection) -> int:
    neighbours = NearestNeighbors(n_neighbors=1).fit(tag_vectors(connection)).kneighbors(return_distance=False)
    return store_numbers(connection, neighbours[:, 0].tolist())

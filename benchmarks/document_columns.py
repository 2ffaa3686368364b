"""Subtrees of the documents in an xml column, beside fetching them as one file, loading that and mining it.

The server must be built with libxml.
"""

import tempfile
from functools import partial
from pathlib import Path

import psycopg
from harness import arguments, check, heading, peer_connection, row, scratch_database, timed

import xdmsql

ORDERS = """
    CREATE TABLE orders AS SELECT n AS id, ('<order shop="s' || n %% 9 || '">'
        || repeat('<line sku="p' || n %% 50 || '"><price>4.5</price></line>', 1 + n %% 5)
        || CASE n %% 3 WHEN 0 THEN '<gift><card/></gift>' ELSE '' END || '</order>')::xml AS doc
    FROM generate_series(1, %s::integer) n
    """


def in_place(database: xdmsql.Database) -> int:
    return len(database.mine_subtrees(database.attach("orders"), support=0.3, induced=True, force=True))


def through_a_file(database: xdmsql.Database, connection: psycopg.Connection) -> int:
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "fetched.xml")
        documents = "".join(document for (document,) in connection.execute("SELECT doc::text FROM orders"))
        file.write_text(f"<orders>{documents}</orders>")
        return len(database.mine_subtrees(database.load(file, force=True), support=0.3, induced=True, force=True))


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--documents", type=int, default=100_000)
    options = parser.parse_args()
    with scratch_database(options.dsn) as dsn, peer_connection(dsn) as connection, xdmsql.connect(dsn) as database:
        connection.execute(ORDERS, [options.documents])
        ours = timed(partial(in_place, database), options.repeats)
        fetched = timed(partial(through_a_file, database, connection), options.repeats)
        check("subtrees", ours.result, fetched.result)
        heading("documents", "subtrees", "in place s", "through a file s")
        row(options.documents, ours.result, ours.seconds, fetched.seconds)

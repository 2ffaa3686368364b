"""Whether `mine atomsets` with no support finds associations that were planted, and nothing in shuffled data."""

import gzip
import re
import subprocess
from typing import NamedTuple

import psycopg
from harness import DATA, arguments, heading, row, scratch_database, timed
from relational import RELATIONAL, create_schema

import xdmsql
from xdmsql.postgres.binaries import find_psql


class Plant(NamedTuple):
    sql: str
    one: str  # regular expressions for the two sides of the finding
    other: str


def chosen(column: str, seed: int, percent: int) -> str:
    """A condition that holds for about so many percent of a column's values."""
    return f"abs(hashtext(md5({column}::text || '/{seed}'))) % 100 < {percent}"


def two_columns(table: str, key: str, share: int) -> Plant:
    """Most gold members have the newsletter, and few others do."""
    gold = chosen(key, 1, share)
    return Plant(
        f"""ALTER TABLE {table} ADD tier text, ADD newsletter text;
        UPDATE {table} SET tier = CASE WHEN {gold} THEN 'gold' WHEN {chosen(key, 2, 50)} THEN 'new' ELSE 'plain' END,
            newsletter = CASE WHEN {gold} AND {chosen(key, 3, 90)} OR {chosen(key, 4, 5)} THEN 'weekly'
                              WHEN {chosen(key, 5, 50)} THEN 'monthly' ELSE 'none' END""",
        "tier: ",
        "newsletter: ",
    )


def new_columns(table: str, key: str, share: int) -> str:
    """Add a channel, which is `app` for a share of the rows, and an age from 18 to 77."""
    return f"""ALTER TABLE {table} ADD channel text, ADD age integer, ADD device text;
        UPDATE {table} SET age = 18 + abs(hashtext(md5({key}::text || 'age'))) % 60,
            channel = CASE WHEN {chosen(key, 6, share)} THEN 'app' WHEN {chosen(key, 7, 50)} THEN 'web' ELSE 'shop' END;
        UPDATE {table} SET device = CASE WHEN age BETWEEN 33 AND 47 AND {chosen(key, 8, 90)} OR {chosen(key, 9, 5)}
            THEN 'tablet' WHEN {chosen(key, 10, 50)} THEN 'phone' ELSE 'laptop' END"""


def repointed(table: str, key: str, owner: str, column: str, value: str, owners: str, nth: int) -> str:
    """Give the nth row of some owners another value, which leaves every size as it is."""
    return f"""UPDATE {table} SET {column} = ({value}) WHERE {key} IN (
        SELECT (array_agg({key} ORDER BY md5({key}::text)))[{nth}] FROM {table} WHERE {owners} GROUP BY {owner})"""


def chinook(key: str) -> list[Plant]:
    share, own = (30 if key == "customer" else 15), f"{key}_id"
    owner = f"(SELECT {own} FROM invoice i WHERE i.invoice_id = invoice_line.invoice_id)"

    def buy(genre: str, owners: str, nth: int) -> str:
        track = f"""SELECT track_id FROM track JOIN genre USING (genre_id) WHERE genre.name = '{genre}'
            ORDER BY md5(track_id || '/' || invoice_line_id) LIMIT 1"""
        those = f"{owner} IN (SELECT {own} FROM {key} WHERE {owners})"
        return repointed("invoice_line", "invoice_line_id", owner, "track_id", track, those, nth)

    fans = chosen(own, 11, share)
    return [
        two_columns(key, own, share),
        Plant(new_columns(key, own, share), "age: ", "device: "),
        Plant(buy("Bossa Nova", f"channel = 'app' AND {chosen(own, 12, 90)}", 1), "channel: app", "Bossa Nova"),
        Plant(f"{buy('Heavy Metal', fans, 2)}; {buy('World', fans, 3)}", "Heavy Metal", "World"),
        Plant(buy("Easy Listening", f"age >= 63 AND {chosen(own, 13, 95)}", 4), "age: >=", "Easy Listening"),
    ]


def pagila() -> list[Plant]:
    def rent(films: str, owners: str, nth: int) -> str:
        copy = f"""SELECT inventory_id FROM inventory WHERE film_id IN ({films})
            ORDER BY md5(inventory_id || '/' || rental_id) LIMIT 1"""
        those = f"customer_id IN (SELECT customer_id FROM customer WHERE {owners})"
        return repointed("rental", "rental_id", "customer_id", "inventory_id", copy, those, nth)

    fans, key = chosen("customer_id", 11, 10), "customer_id"
    horror = "SELECT film_id FROM film_category JOIN category USING (category_id) WHERE name = 'Horror'"
    return [
        two_columns("customer", key, 15),
        Plant(new_columns("customer", key, 25), "age: ", "device: "),
        Plant(rent(horror, "channel = 'app'", 1), "channel: app", "Horror"),
        Plant(f"{rent('1', fans, 2)}; {rent('2', fans, 3)}", "ACADEMY DINOSAUR", "ACE GOLDFINGER"),
        Plant(rent("3", f"age >= 63 AND {chosen(key, 13, 40)}", 4), "age: >=", "ADAPTATION HOLES"),
    ]


def retail() -> list[Plant]:
    def buy(product: str, owners: str) -> str:
        return f"""INSERT INTO line SELECT min(id), '{product}', 6, 2.5, 15 FROM invoice
            WHERE customer IN (SELECT id FROM customer WHERE {owners}) GROUP BY customer"""

    fans = chosen("id", 11, 5)
    return [
        two_columns("customer", "id", 5),
        Plant(new_columns("customer", "id", 10), "age: ", "device: "),
        Plant(buy("22423", f"channel = 'app' AND {chosen('id', 12, 50)}"), "channel: app", "22423"),
        Plant(f"{buy('21731', fans)}; {buy('22960', fans)}", "21731", "22960"),
        Plant(buy("84879", f"age >= 63 AND {chosen('id', 13, 30)}"), "age: >=", "84879"),
    ]


# Each data set's key, what to plant, and the columns to shuffle among their table's rows.
CHINOOK_LINKS = ["invoice_line.track_id", "invoice.customer_id", "customer.support_rep_id"]
JOBS = [
    ("chinook", "customer", chinook("customer"), CHINOOK_LINKS),
    ("chinook", "invoice", chinook("invoice"), CHINOOK_LINKS),
    ("pagila", "customer", pagila(), ["rental.inventory_id", "customer.address_id"]),
    ("retail", "customer", retail(), ["line.invoice", "invoice.customer"]),
]


def load(dsn: str, connection: psycopg.Connection, name: str) -> None:
    connection.execute(f"DROP SCHEMA IF EXISTS {name} CASCADE")
    if name == "chinook":
        create_schema(connection, name)
    elif name == "pagila":
        script = gzip.decompress((RELATIONAL / "pagila" / "pagila.sql.gz").read_bytes())
        subprocess.run([find_psql(), "-q", dsn], input=script, capture_output=True, check=True)
    else:
        connection.execute(
            """CREATE SCHEMA retail; SET search_path = retail;
            CREATE TABLE raw (invoice text, stock_code text, description text, quantity int, invoice_date timestamp,
                              unit_price numeric, customer int, country text)"""
        )
        with connection.cursor().copy("COPY raw FROM STDIN CSV HEADER") as copy:
            copy.write(gzip.decompress((DATA / "baskets" / "online_retail.csv.gz").read_bytes()))
        connection.execute((RELATIONAL / "online_retail" / "tables.sql").read_text().partition("-- Will")[0])
        connection.execute("DROP TABLE raw")
    connection.execute(f"SET search_path = {name}; SET session_replication_role = replica; ANALYZE")


def shuffle(connection: psycopg.Connection, table: str, column: str) -> None:
    connection.execute(
        f"""SELECT setseed(0.5);
        UPDATE {table} SET {column} = drawn.value
        FROM (SELECT ctid AS place, row_number() OVER () FROM {table}) own
        JOIN (SELECT {column} AS value, row_number() OVER (ORDER BY random()) FROM {table}) drawn USING (row_number)
        WHERE ctid = place"""
    )


def is_listed(plant: Plant, findings: list[dict]) -> bool:
    sides = [(one[a], one[b]) for one in findings for a, b in (("body", "head"), ("head", "body"))]
    return any(re.search(plant.one, one) and re.search(plant.other, other) for one, other in sides)


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--small", action="store_true", help="only Chinook")
    parser.add_argument("--show", action="store_true", help="print the lists")
    options = parser.parse_args()
    with (
        scratch_database(options.dsn) as dsn,
        psycopg.connect(dsn, autocommit=True, prepare_threshold=None) as connection,
        xdmsql.connect(dsn) as database,
    ):

        def findings(name: str, key: str) -> tuple[float, list[dict]]:
            database.attach(schema=name)
            seconds, item = timed(lambda: database.mine_atomsets(name, key=key, name="found", force=True))
            if options.show:
                print(*(one["finding"] for one in item.rows()), "", sep="\n")
            return seconds, item.rows()

        heading("data", "key", "findings", "seconds", "of 5 planted, in the top 20", "findings after shuffling")
        for name, key, plants, links in JOBS[: 2 if options.small else None]:
            load(dsn, connection, name)
            seconds, plain = findings(name, key)
            for link in links:
                shuffle(connection, *link.split("."))
            _, shuffled = findings(name, key)
            load(dsn, connection, name)
            for plant in plants:
                connection.execute(plant.sql)
            _, planted = findings(name, key)
            row(name, key, len(plain), seconds, sum(is_listed(plant, planted) for plant in plants), len(shuffled))

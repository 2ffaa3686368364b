"""The tasks of predicting in time: their tables, and the joins that the peers are given by hand."""

from typing import NamedTuple

SHOP = """
SELECT setseed(0.5);
CREATE TABLE product AS
SELECT id, 'c' || id % 12 AS category, round((2 + 60 * random() ^ 2)::numeric, 2)::float8 AS price
FROM generate_series(1, 500) id;
CREATE TEMP TABLE habit AS
SELECT id, 1 + floor(-ln(1 - random()) * 4.5)::int AS invoices, 400 * random() AS first, 100 + 900 * random() AS stay
FROM generate_series(1, {customers}) id;
CREATE TABLE customer AS SELECT id, 'r' || id % 20 AS region, 18 + (hashint4(id) & 63) AS age FROM habit;
CREATE TABLE invoice AS
SELECT (row_number() OVER ())::int AS id, * FROM (
    SELECT id AS customer, timestamp '2023-01-01' + (first + stay * random()) * interval '1 day' AS issued,
           CASE WHEN random() < 0.2 + stay / 2000 THEN 'web' ELSE 'shop' END AS channel
    FROM habit, generate_series(1, (invoices * 1.4)::int)) sale
WHERE issued < '2025-01-01';
CREATE TABLE line AS
SELECT id AS invoice, 1 + floor(500 * random() ^ 2)::int AS product, 1 + floor(4 * random())::int AS quantity,
       round((100 * random())::numeric, 2)::float8 AS amount
FROM invoice, generate_series(1, 1 + id % 5);
ALTER TABLE product ADD PRIMARY KEY (id);
ALTER TABLE customer ADD PRIMARY KEY (id);
ALTER TABLE invoice ADD PRIMARY KEY (id), ADD FOREIGN KEY (customer) REFERENCES customer;
ALTER TABLE line ADD FOREIGN KEY (invoice) REFERENCES invoice, ADD FOREIGN KEY (product) REFERENCES product;
CREATE SCHEMA shop_task;
CREATE TABLE shop_task.again AS
SELECT customer AS unit, time, bool_or(issued > time AND issued <= time + interval '90 days') AS class,
       CASE WHEN time > '2024-09-01' THEN 'test' ELSE 'train' END AS split
FROM invoice, unnest('{{2024-04-01,2024-07-01,2024-10-01}}'::timestamp[]) time
GROUP BY customer, time HAVING min(issued) <= time
"""


class Events(NamedTuple):
    """A query with `unit` and `time`, whose other columns a peer aggregates."""

    query: str
    categories: tuple[str, ...] = ()


class Task(NamedTuple):
    schema: str
    key: str
    examples: str  # a table with unit, time, class and split
    days: int  # that the class looks ahead
    own: Events  # of the individuals, without a time
    events: tuple[Events, ...]
    is_regression: bool = False


_RACED = "SELECT driver_id AS unit, date AS time, {} FROM f1.{} JOIN f1.races USING (race_id)"
_DRIVERS = Events(
    "SELECT driver_id AS unit, dob - date '1900-01-01' AS born, nationality FROM f1.drivers", ("nationality",)
)
_RESULTS = "grid, position, position_order, points, laps, milliseconds, rank, status_id"
_RACES = (
    Events(_RACED.format(_RESULTS, "results"), ("status_id",)),
    Events(_RACED.format("points, position, wins", "standings")),
    Events(_RACED.format("position", "qualifying")),
)
_LINES = "SELECT customer AS unit, issued AS time, {} FROM {}.line JOIN {}.invoice ON invoice.id = invoice {}"

TASKS = {
    "dnf": Task("f1", "drivers", "f1_task.dnf", 30, _DRIVERS, _RACES),
    "position": Task("f1", "drivers", "f1_task.position", 60, _DRIVERS, _RACES, is_regression=True),
    "retail": Task(
        "retail",
        "customer",
        "retail_task.again",
        90,
        Events("SELECT id AS unit, country FROM retail.customer", ("country",)),
        (
            Events("SELECT customer AS unit, issued AS time, cancelled::int FROM retail.invoice"),
            Events(_LINES.format("quantity, unit_price, amount", "retail", "retail", "")),
        ),
    ),
    "shop": Task(
        "shop",
        "customer",
        "shop_task.again",
        90,
        Events("SELECT id AS unit, region, age FROM shop.customer", ("region",)),
        (
            Events("SELECT customer AS unit, issued AS time, channel FROM shop.invoice", ("channel",)),
            Events(
                _LINES.format("quantity, amount, category", "shop", "shop", "JOIN shop.product p ON p.id = product"),
                ("category",),
            ),
        ),
    ),
}

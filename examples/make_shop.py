"""Write the invented outdoor shop of examples/shop: two years of invoices, with a few patterns to find.

Some products are bought together, clubs buy more often, and a customer whose parcel came late often stays away.
"""

import csv
import random
from collections.abc import Iterable, Sequence
from datetime import date, timedelta
from pathlib import Path

OPENING, DAYS, CUSTOMERS = date(2024, 1, 1), 731, 400
PRICES = {
    "camping": {"tent": 180, "pegs": 6, "mat": 35, "sleeping bag": 90, "lamp": 22, "batteries": 5},
    "cooking": {"stove": 48, "gas": 7, "pot": 19, "mug": 8, "coffee": 9, "matches": 2},
    "walking": {"boots": 120, "socks": 12, "map": 10, "compass": 17, "poles": 40, "bottle": 14},
}
COMPANIONS = {"tent": "pegs", "stove": "gas", "lamp": "batteries", "boots": "socks", "compass": "map"}
DEPARTMENTS = {name: department for department, prices in PRICES.items() for name in prices}
draw = random.Random(1)


def basket(hobby: str) -> list[str]:
    """Draw one to three products, more often those of the customer's hobby, and some of their companions."""
    weights = [2 if department == hobby else 1 for department in DEPARTMENTS.values()]
    chosen = draw.choices(list(DEPARTMENTS), weights, k=draw.randint(1, 3))
    companions = [COMPANIONS[name] for name in chosen if name in COMPANIONS and draw.random() < 0.6]
    return list(dict.fromkeys(chosen + companions))


def purchases(first_day: int, usual_gap: float) -> Iterable[tuple[int, str, int]]:
    """Give the day, the carrier and the days of delivery of each of a customer's invoices."""
    day = first_day
    while day < DAYS:
        carrier = draw.choice(["post", "post", "courier", "freight"])
        is_late = draw.random() < (0.35 if carrier == "freight" else 0.04)
        yield day, carrier, draw.randint(8, 14) if is_late else draw.randint(1, 4)
        if draw.random() < (0.6 if is_late else 0.04):
            return
        day += 1 + int(draw.gammavariate(3, usual_gap / 3))


def write(table: str, header: str, rows: Iterable[Sequence[object]]) -> None:
    with (Path(__file__).with_name("shop") / f"{table}.csv").open("w", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([header.split(), *rows])


def main() -> None:
    customers, sales = [], []
    for customer in range(1, CUSTOMERS + 1):
        kind, hobby = draw.choice(["person", "person", "person", "club"]), draw.choice(list(PRICES))
        customers.append((customer, draw.choice(["England", "Scotland", "Wales"]), kind))
        for day, carrier, days in purchases(draw.randrange(DAYS - 60), 30 if kind == "club" else 70):
            sales.append((OPENING + timedelta(day), customer, carrier, days, basket(hobby)))
    invoices, lines = [], []
    for number, (issued, customer, carrier, days, products) in enumerate(sorted(sales), 1):
        invoices.append((number, customer, issued, carrier, days))
        for name in products:
            lines.append((number, name, PRICES[DEPARTMENTS[name]][name] * draw.choice([1, 1, 1, 2])))
    write("customer", "id country kind", customers)
    write("product", "name department", DEPARTMENTS.items())
    write("invoice", "id customer_id issued carrier delivery_days", invoices)
    write("line", "invoice_id product amount", lines)


if __name__ == "__main__":
    main()

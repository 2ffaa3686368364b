"""Seeded data for the survey, on which nothing is tuned. At scale 1 each kind is small, and at 10 large."""

import random
from pathlib import Path

import psycopg
from lxml import etree

# A basket has one to nine popular or rare products, and most of one of 200 bundles.
LINES = """
CREATE TABLE {table} AS
SELECT basket, 'p' || item AS item
FROM generate_series(1, {baskets}) basket,
LATERAL (SELECT floor(200 * random() ^ 2)::int + 0 * basket AS bundle, 1 + basket % 9 AS size) drawn,
LATERAL (SELECT floor(8000 * random() ^ 3)::int FROM generate_series(1, size)
         UNION SELECT 100 + (bundle * 37 + member * member * 11) % 3000 FROM generate_series(0, 1 + bundle % 5) member
         WHERE random() < 0.8) items (item)
"""
POLICY_ROWS = """\
(SELECT id, 18 + floor(62 * random())::int AS age, 40 + floor(200 * random() ^ 2)::int AS power,
             round(40000 * random())::int AS km, round((300 + 900 * random())::numeric, 2) AS premium,
             floor(5 * random() ^ 3)::int AS fines, 'r' || floor(12 * random()) AS region,
             'make ' || floor(40 * random() ^ 2) AS make,
             (ARRAY['yes', 'no', NULL])[1 + floor(2.2 * random())] AS garage,
             (ARRAY['petrol', 'diesel', 'battery'])[1 + floor(3 * random())] AS fuel, random() AS score
      FROM generate_series(1, {rows}) id) policy"""
POLICIES = f"""
CREATE TABLE policies AS
SELECT *, CASE WHEN (age < 27 AND power > 110 OR region IN ('r3', 'r7') AND km > 21000 OR fines > 2 AND garage = 'no')
               <> (random() < 0.08) THEN 'claim' ELSE 'none' END AS outcome
FROM {POLICY_ROWS};
ALTER TABLE policies ADD PRIMARY KEY (id)
"""
CLINIC = """
CREATE SCHEMA clinic;
CREATE TABLE clinic.drug (id int PRIMARY KEY, family text, dose int);
CREATE TABLE clinic.patient (id int PRIMARY KEY, sex text, age int, readmitted text);
CREATE TABLE clinic.visit (id int PRIMARY KEY, patient_id int, ward text, days int);
CREATE TABLE clinic.script (id int PRIMARY KEY, visit_id int, drug_id int, route text);
INSERT INTO clinic.drug SELECT id, 'f' || id % 12, 5 * (1 + id % 7) FROM generate_series(1, 300) id;
INSERT INTO clinic.visit SELECT id, 1 + floor({patients} * random()), 'w' || floor(9 * random() ^ 2),
    1 + floor(20 * random() ^ 2) FROM generate_series(1, 4 * {patients}) id;
INSERT INTO clinic.script SELECT id, 1 + floor(4 * {patients} * random()), 1 + floor(300 * random() ^ 2),
    (ARRAY['oral', 'drip', 'skin'])[1 + floor(3 * random() ^ 2)] FROM generate_series(1, 8 * {patients}) id;
INSERT INTO clinic.patient SELECT id, (ARRAY['f', 'm'])[1 + id % 2], age,
    CASE WHEN (age > 70 AND visits > 4 OR days > 45) IS TRUE <> (random() < 0.1) THEN 'yes' ELSE 'no' END
FROM (SELECT id, floor(95 * random()) AS age FROM generate_series(1, {patients}) id) patient
LEFT JOIN (SELECT patient_id AS id, count(*) AS visits, sum(days) AS days FROM clinic.visit GROUP BY 1) stays
    USING (id);
ALTER TABLE clinic.visit ADD FOREIGN KEY (patient_id) REFERENCES clinic.patient;
ALTER TABLE clinic.script ADD FOREIGN KEY (visit_id) REFERENCES clinic.visit,
    ADD FOREIGN KEY (drug_id) REFERENCES clinic.drug
"""
TAGS = 400


def create_lines(connection: psycopg.Connection, baskets: int, table: str = "lines") -> None:
    """About eight rows a basket."""
    # Memoize would give baskets with the same bundle and size the same draws.
    start = "SET LOCAL enable_memoize = off; SELECT setseed(0.11);"
    connection.execute(start + LINES.format(table=table, baskets=baskets))
    connection.execute(f"VACUUM ANALYZE {table}")


def create_tables(connection: psycopg.Connection, scale: int) -> None:
    create_lines(connection, 20_000 * scale)
    connection.execute(POLICIES.format(rows=50_000 * scale))
    connection.execute(CLINIC.format(patients=3000 * scale))
    connection.execute("VACUUM ANALYZE")
    connection.execute("CHECKPOINT")


def forms(count: int) -> etree._Element:
    """Documents of two classes and eight templates. Each has some of its template's branches, and stray leaves."""
    draw = random.Random(11)

    def template(depth: int) -> tuple[int, list]:
        return draw.randrange(1, TAGS), [template(depth + 1) for _ in range(draw.randint(0, 3 - depth))]

    def fill(parent: etree._Element, branches: list) -> None:
        for label, below in branches:
            if draw.random() < 0.55:
                fill(etree.SubElement(parent, f"t{label}"), below)
            if draw.random() < 0.15:
                etree.SubElement(parent, f"t{draw.randrange(1, TAGS)}")

    templates = [[template(1) for _ in range(7)] for _ in range(8)]
    root = etree.Element("forms")
    for number in range(count):
        kind = draw.randrange(8)
        wrong = draw.random() < 0.1
        form = etree.SubElement(root, "TREE", {"id": str(number), "class": str((kind + wrong) % 2)})
        fill(etree.SubElement(form, f"t{TAGS + kind}"), templates[kind])
    return root


def write_forms(connection: psycopg.Connection, path: Path, scale: int) -> Path:
    """Also as a table of texts, from which the peers start."""
    root = forms(5000 * scale)
    path.write_bytes(etree.tostring(root))
    connection.execute("CREATE TABLE forms (id int, xml text)")
    with connection.cursor().copy("COPY forms FROM STDIN") as copy:
        for number, form in enumerate(root):
            copy.write_row((number, etree.tostring(form[0], encoding="unicode")))
    return path

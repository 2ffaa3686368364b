"""A search from templates gives what refining and wording each pattern on its own gives."""

import pytest

from xdmsql.operators.relational.logic.templates import Shapes, fillings_of
from xdmsql.operators.relational.warmr import warmr
from xdmsql.operators.relational.wording.text_templates import TextTemplates

SHOP = """
CREATE SCHEMA shop; SET search_path = shop; SELECT setseed(0.5);
CREATE TABLE product (id int PRIMARY KEY, kind text, is_new boolean);
CREATE TABLE customer (id int PRIMARY KEY, referrer_id int REFERENCES customer);
CREATE TABLE sale (id int PRIMARY KEY, customer_id int REFERENCES customer, day date);
CREATE TABLE line (sale_id int REFERENCES sale, product_id int REFERENCES product, price numeric,
                   PRIMARY KEY (sale_id, product_id));
INSERT INTO product SELECT id, (ARRAY['{0}', 'it''s', E'a\\nb'])[1 + id % 3], id < 3 FROM generate_series(0, 5) id;
INSERT INTO customer SELECT id, CASE WHEN id > 16 THEN id - 16 END FROM generate_series(1, 20) id;
INSERT INTO sale SELECT id, 1 + id % 19, date '2025-01-01' + (99 * random())::int FROM generate_series(1, 40) id;
INSERT INTO line SELECT sale.id, product.id, round(random()::numeric, 1) FROM sale, product WHERE random() < 0.3;
"""


@pytest.mark.parametrize("more", [{}, {"confidence": 0.9}])
def test_templates_change_no_row(db, pg, monkeypatch, more):
    pg.execute(SHOP)
    db.attach(schema="shop")

    def rows():
        return db.mine_atomsets("shop", key="customer", count=8, force=True, **more).rows()

    quick = rows()
    monkeypatch.setattr(warmr, "suits", lambda bias: False)
    monkeypatch.setattr(Shapes, "of", lambda self, pattern: (pattern, fillings_of(pattern)))
    monkeypatch.setattr(TextTemplates, "texts", lambda self, *patterns: self._write(*patterns))
    assert len(quick) > 50
    assert quick == rows()

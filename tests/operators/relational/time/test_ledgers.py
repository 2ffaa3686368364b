"""One table of events, whose individuals are the values of a column."""

from datetime import datetime

import pytest

from xdmsql.errors import InputError

pytestmark = pytest.mark.sql_heavy

CUT = datetime(2020, 7, 1)
SALES = """
CREATE TABLE public.sale AS
SELECT nullif(n, 40) AS buyer, date '2020-01-01' + day AS day,
       CASE WHEN day > 200 AND n % 2 = 0 THEN 9 ELSE 1 END AS cds
FROM generate_series(1, 40) n, generate_series(n, CASE WHEN n % 3 = 0 THEN 45 ELSE 300 END, 20 + n % 7) day;
ALTER TABLE public.sale ADD odd boolean; UPDATE public.sale SET odd = buyer % 2 = 1
"""


@pytest.fixture(scope="module")
def db(module_db):
    module_db.sql(SALES)
    module_db.attach("public.sale", name="sale")
    return module_db


def test_a_table_predicts_its_own_later_rows(db):
    tree = db.mine_tree(
        "sale", key="sale.buyer", predict="count(sale) > 0", within="40 days", until=CUT, max_depth=1, prune=False
    )
    scores = {row["unit"]: row["class"] for row in db.classify(tree, "sale", at=CUT)}
    assert scores == {n: str(n % 3 > 0).lower() for n in range(1, 40)}
    exported = db.export(tree.name, format="sql").replace("$1", f"'{CUT}'")
    assert {row["buyer"]: row["class"] for row in db.sql(exported)} == scores
    past = db.attach(query=f"SELECT * FROM public.sale WHERE day < '{CUT}'", name="past")
    assert {row["unit"]: row["class"] for row in db.classify(tree, past, at=CUT)} == scores


def test_an_individuals_later_rows_are_not_its_own_row(db):
    options = {"key": "sale.buyer", "class_": "odd", "mode": ["sale(buyer: +sale, cds: #)"]}
    timeless = db.mine_tree("sale", at="now", name="timeless", **options)
    assert "cds is 9" in timeless.text()
    assert "cds is 9" not in db.mine_tree("sale", at=CUT, **options).text()
    # A class item means nothing to a model without moments, unless that is evaluated.
    classes = db.attach(query="SELECT 1 AS unit, true AS class", name="classes")
    assert len(db.classify(timeless, "sale", class_item=classes).rows()) == 39


def test_the_stop_follows_keys_that_were_found(db):
    db.sql(
        """
        CREATE SCHEMA loose;
        CREATE TABLE loose.loan AS
        SELECT n AS loan_id, date '2020-01-01' + n AS granted, n % 5 = 0 AS bad FROM generate_series(1, 50) n;
        CREATE TABLE loose.fine AS SELECT loan_id, granted + 9 AS day FROM loose.loan, generate_series(1, 2) WHERE bad
        """
    )
    db.attach(schema="loose")
    with pytest.raises(InputError, match="rows of fine from after their own date"):
        db.mine_tree("loose", key="loan", class_="bad")

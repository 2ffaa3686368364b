"""Numbers that SQL holds to be equal are one key, item or class, however a column spells them."""

import pytest

import xdmsql

# Two values, each in two spellings.
SPELLINGS = {
    "numeric": ("1", "1.0", "2.50", "2.5"),
    "float8": ("0", "-0", "2.5", "2.50"),
    "real": ("-0", "0", "2.5", "2.5"),
}


@pytest.fixture(scope="module", params=SPELLINGS)
def names(module_db, request):
    """Of the two values. Each is in ten rows, and goes with one word."""
    listed = ",".join(SPELLINGS[request.param])
    query = f"""
        SELECT n, ('{{{listed}}}'::{request.param}[])[n % 4 + 1] AS x, 'w' || n % 4 / 2 AS word, 'p' || n % 2 AS parity
        FROM generate_series(0, 19) n"""
    module_db.attach(query=query, name="live")
    module_db.attach(query=query, name="frozen", snapshot=True)
    return ["1" if request.param == "numeric" else "0", "2.5"]


@pytest.mark.parametrize("source", ["live", "frozen"])
def test_keys_and_items(module_db, names, source):
    for more in ({}, {"having": "count(@n) > 0"}):
        by_key = module_db.mine_rules(source, group="x", item="parity", count=2, name="found", **more)
        assert [(row["count"], row["support"]) for row in by_key] == [(2, 1), (2, 1)]
    as_items = module_db.mine_itemsets(source, group="n", item="x", count=1, name="found")
    assert sorted((*row["items"], row["count"]) for row in as_items) == [(name, 10) for name in names]
    assert set(module_db[source].xpath("ROW[@n < 4]/following-sibling::ROW/@x")) == set(names)


@pytest.mark.parametrize("learner", ["flat", "documents", "relational", "item"])
def test_classes(module_db, names, learner):
    given = '<CLASS-PARAM select="@x"/>'
    if learner == "item":
        module_db.attach(query=f"SELECT n AS unit, x AS class FROM {module_db['frozen'].views['']}", name="classes")
        given = '<CLASS-PARAM item="classes"/>'
    operator, clauses = {
        "documents": ("MINE-STRUCTURAL-CLASSIFICATION", f'<TREE-UNIT select="ROW" values="YES">{given}</TREE-UNIT>'),
        "relational": ("MINE-RELATIONAL-CLASSIFICATION", f'<KEY relation="live" column="n"/>{given}'),
    }.get(learner, ("MINE-CLASSIFICATION", f'<CLASSIFICATION-UNIT select="ROW">{given}</CLASSIFICATION-UNIT>'))
    module_db.apply(f'<{operator}><SOURCE item="live"/>{clauses}<OUTPUT Name="model"/></{operator}>')
    scores = module_db.evaluate("model", "live", name="score")
    assert [(row["class"], row["value"]) for row in scores if row["metric"] == "count"][1:] == [(n, 10) for n in names]


def test_the_sql_of_a_model_over_such_categories(module_db, names):
    module_db.apply(
        """<MINE-CLASSIFICATION><SOURCE item="frozen"/><CLASSIFICATION-UNIT select="ROW">
        <PARAM Name="x" select="@x" Type="String"/><CLASS-PARAM select="@word"/></CLASSIFICATION-UNIT>
        <OUTPUT Name="words"/></MINE-CLASSIFICATION>"""
    )
    expression = module_db.export("words", format="sql").strip()
    assert all(row["right"] for row in module_db.sql(f"SELECT word = ({expression}\n) AS right FROM frozen"))


def test_a_declared_scale_is_kept_and_an_export_loses_no_zero(db, pg, dsn):
    pg.execute(
        """CREATE DOMAIN price AS numeric(6, 2);
        CREATE TABLE t (a numeric(6, 2), b price, c numeric(6, 2)[], d numeric);
        INSERT INTO t VALUES (4.5, 4.5, '{4.5}', 4.50)"""
    )
    db.attach("t")
    db.attach(query="TABLE t", name="asked")
    db.attach("t", name="frozen", snapshot=True)
    with xdmsql.connect(dsn, catalog="other") as other:
        other.apply(db.export(), attach=True)
        for item in (db["t"], db["asked"], db["frozen"], other["t"], other["frozen"]):
            assert item.xpath("concat(ROW/@a, ' ', ROW/@b, ' ', ROW/c, ' ', ROW/@d)") == "4.50 4.50 4.50 4.5"
            assert str(item.rows()[0]["d"]) == "4.50"

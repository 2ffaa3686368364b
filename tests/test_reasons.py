"""`why` lists exactly what a row counts."""

import pytest

from xdmsql.errors import InputError

pytestmark = pytest.mark.sql_heavy

BASKETS = {"r1": ["tea", "jam", "a=b"], "r2": ["tea", "jam", "tea"], "r3": ["jam", "a=b"], "r4": ["tea", "a=b", "jam"]}
SHOPS = {"r1": "north", "r2": "north", "r3": "jam", "r4": "jam"}
SALES = "receipt,product,shop\n" + "".join(f"{r},{p},{SHOPS[r]}\n" for r, own in BASKETS.items() for p in own)


def check(item, groups):
    """`groups` has the labels of each group."""
    assert item.rows()
    for row in item.rows():
        labels = set(row["items"] if "items" in row else row["body"] + row["head"])
        expected = [name for name, own in groups.items() if labels <= set(own)]
        assert [one["group"] for one in item.why(row["id"])] == expected, row
        assert len(expected) == row["count"]


@pytest.fixture
def sales(db, write):
    return db.load(write("sales.csv", SALES))


def test_groups_with_a_common_value(db, sales):
    check(db.mine_rules("sales", group="receipt", item="product", count=2), BASKETS)
    check(db.mine_itemsets("sales", group="receipt", item="product", count=1), BASKETS)


def test_several_element_names(db, sales):
    groups = {r: [f"shop={SHOPS[r]}", *(f"product={p}" for p in own)] for r, own in BASKETS.items()}
    check(db.mine_rules("sales", group="receipt", body="product", head="shop", count=2), groups)
    check(db.mine_itemsets("sales", group="receipt", item=["product", "shop"], count=2), groups)


def test_rows_as_groups_go_by_position_or_key(db, pg, sales):
    rows = [line.split(",") for line in SALES.splitlines()[1:]]
    groups = {n: [f"product={product}", f"shop={shop}"] for n, (_, product, shop) in enumerate(rows, 1)}
    check(db.mine_rules("sales", item=["product", "shop"], count=2), groups)
    pg.execute("CREATE TABLE line (id int PRIMARY KEY, product text, shop text)")
    pg.cursor().executemany(
        "INSERT INTO line VALUES (%s, %s, %s)", [(10 * n, *row[1:]) for n, row in enumerate(rows, 1)]
    )
    db.attach("line")
    check(db.mine_itemsets("line", item=["product", "shop"], count=2), {10 * n: own for n, own in groups.items()})


def test_xml(db, write):
    baskets = (f'<b id=" {r}">{"".join(f"<p> {p} </p>" for p in own)}</b>' for r, own in BASKETS.items())
    db.load(write("shop.xml", f"<shop><b id='r0'/>{''.join(baskets)}</shop>"))
    check(db.mine_rules("shop", unit="b", item="p", count=2), BASKETS)
    check(db.mine_rules("shop", unit="b", group="@id", item="p", count=2), BASKETS)
    keyless = (f"<b>{''.join(f'<p>{p}</p>' for p in own)}</b>" for own in BASKETS.values())
    db.load(write("keyless.xml", f"<shop><b/>{''.join(keyless)}</shop>"))
    check(db.mine_rules("keyless", unit="b", item="p", count=2), dict(enumerate(BASKETS.values(), 2)))


def test_a_selection_of_rules(db, sales):
    db.mine_rules("sales", group="receipt", item="product", count=2, name="rules")
    check(db.select("rules", name="some", where="@id > 3")[0], BASKETS)


def test_itemsets_mined_from_itemsets(db, sales):
    first = db.mine_itemsets("sales", group="receipt", item="product", count=1, name="sets")
    tag = "".join(first.xml()).split("<ITEMSET ")[1].split("<")[1].split()[0]
    second = db.mine_itemsets("sets", unit="ITEMSET", item=f"{tag}/@*", count=3, name="again")
    assert second.rows()
    assert [len(second.why(row["id"])) for row in second.rows()] == [row["count"] for row in second.rows()]


ATOMSETS = """
    <EVALUATE-ATOMSETS><SOURCE item="sales"/><KEY relation="sales" column="receipt" variable="R"/>
      <BACKGROUND>wanted($product).</BACKGROUND>
      <ATOMSET>sales(R, P, _), wanted(P), not sales(R, $other, _)</ATOMSET><OUTPUT Name="counts"/>
    </EVALUATE-ATOMSETS>
"""


def test_after_a_new_version_and_after_export_and_import(db, cli, sales, write):
    rules = db.mine_rules("sales", group="receipt", item="product", count=2, name="rules")
    (counts,) = db.apply(ATOMSETS, variables={"product": "a=b", "other": "tea"})
    for name in ("rules", "counts"):
        db.export(name, with_data=True, to=write(f"{name}.xml", ""))
    db.export(only=["rules"], to=write("alone.xml", ""))
    db.load(write("sales.csv", "receipt,product,shop\nr9,tea,south\n"))
    check(rules, BASKETS)
    assert counts.why(1) == [{"receipt": "r3"}]
    db.drop("sales", cascade=True)
    assert cli("apply", "alone.xml").status == 0
    assert "Import that too" in cli("why", "rules", 1).err
    db.drop("rules")
    assert cli("apply", "rules.xml", "counts.xml").status == 0
    check(db["rules"], BASKETS)
    assert db["counts"].why(1) == [{"receipt": "r3"}]


def test_what_has_no_reasons(db, sales):
    with pytest.raises(InputError, match="no mined rules"):
        sales.why(1)
    with pytest.raises(InputError, match="no row with the id 999"):
        db.mine_rules("sales", group="receipt", item="product", count=2).why(999)


@pytest.mark.parametrize("copy", ["COPY (SELECT generate_series(1, 100000)) TO STDOUT", "COPY t FROM STDIN"])
def test_sql_refuses_copy_and_keeps_nothing(db, copy):
    with pytest.raises(InputError, match="--format csv"):
        db.sql(f"CREATE TABLE t (n int); {copy}; {copy}")
    assert db.sql("SELECT to_regclass('t') AS t") == [{"t": None}]


def test_sql_creates_tables_in_the_users_schema(db, pg, sales):
    for _ in range(2):
        db.sql("CREATE TABLE IF NOT EXISTS log (n bigint); INSERT INTO log SELECT count(*) FROM sales")
    assert pg.execute("SELECT n FROM public.log").fetchall() == [(len(sales),)] * 2
    pg.execute("CREATE TABLE sales (n int)")  # the view of that name still wins
    db.sql("CREATE TABLE kept AS SELECT * FROM sales; CREATE TABLE other (id serial PRIMARY KEY)")
    assert pg.execute("SELECT count(*) FROM public.kept").fetchone() == (len(sales),)
    db.sql("INSERT INTO other DEFAULT VALUES")
    assert pg.execute("SELECT id FROM public.other").fetchall() == [(1,)]

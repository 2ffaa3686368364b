"""Results name their rows by a key, so that a join in SQL reaches the row that was meant."""

import psycopg
import pytest

from xdmsql.errors import InputError

pytestmark = pytest.mark.sql_heavy

ROWS = "20 + i * 7 % 50 AS age, i * 7 % 50 > 25 AS churn FROM generate_series(1, 60) i"


@pytest.fixture(scope="module")
def own_dsn(module_dsn):
    return module_dsn()


@pytest.fixture(scope="module")
def run(own_dsn):
    with psycopg.connect(own_dsn, autocommit=True) as connection:
        yield lambda text: cursor.fetchall() if (cursor := connection.execute(text)).description else None


@pytest.fixture(scope="module")
def db(own_dsn, run):
    import xdmsql

    run(f"CREATE TABLE cust AS SELECT 100 - i AS id, {ROWS}")
    with xdmsql.connect(own_dsn) as database:
        database.attach("cust")
        database.mine_tree("cust", class_="churn", name="m")
        yield database


def right(run, scores, table, on):
    return run(f"SELECT count(*) FROM xdm_main.{scores} s JOIN {table} t ON {on} WHERE s.class = t.churn::text")[0][0]


@pytest.mark.parametrize(
    ("name", "columns", "more", "on"),
    [
        ("by_id", "1000 - i AS id", "", "unit = t.id"),
        ("by_noun", "i % 3 AS store_id, 1000 - i AS by_noun_id", "", "unit = by_noun_id"),
        ("by_text", "i * i AS income, 'n' || 70 - i AS login", "", "unit = login"),
        ("by_index", "i * i AS sku", "CREATE UNIQUE INDEX ON by_index (sku)", "unit = sku"),
        (
            "by_pair",
            "i % 2 AS shop, timestamp '2026-01-01' + i / 2 * interval '1 hour' AS at",
            "ALTER TABLE by_pair ADD PRIMARY KEY (shop, at)",
            "unit = concat_ws(',', t.shop, t.at) AND (s.shop, s.at) = (t.shop, t.at)",
        ),
    ],
)
def test_scores_join_back_on_the_key(db, run, name, columns, more, on):
    run(f"CREATE TABLE {name} AS SELECT {columns}, {ROWS}; {more}")
    db.attach(name)
    db.classify("m", name)
    assert right(run, f"{name}_classified", name, on) == 60


def test_queries_copies_and_splits_keep_the_key(db, run):
    db.attach(query="SELECT age, churn, id FROM cust", name="asked")
    db.select("cust", test="25%", name="train", test_name="test")
    for item, count in (("asked", 60), ("train", 45), ("test", 15)):
        db.classify("m", item)
        assert right(run, f"{item}_classified", "cust", "unit = t.id") == count


def test_a_measurement_is_no_key(db, run):
    run(f"CREATE VIEW measured AS SELECT i * i AS income, i / 7.0 AS share, i % 2 AS a, i / 2 AS b, {ROWS}")
    db.attach("measured")
    for command in (lambda: db.classify("m", "measured"), lambda: db.mine_clusters("measured")):
        with pytest.raises(InputError, match="--id"):
            command()
    with pytest.raises(InputError, match="a does not identify the units of 'measured': '0' repeats"):
        db.classify("m", "measured", id="a")
    with pytest.raises(InputError, match="live"):
        db.classify("m", "measured", id="position()")
    db.classify("m", "measured", id="a,b")
    assert right(run, "measured_classified", "measured", "unit = concat_ws(',', t.a, t.b)") == 60
    db.evaluate("m", "measured", folds=2)  # which names no row


def test_the_key_stays_from_night_to_night(db, run):
    run(f"CREATE TABLE nightly AS SELECT i % 9 AS shop_id, i AS card_id, {ROWS}")
    db.attach("nightly")
    db.classify("m", "nightly", name="tonight")
    run("UPDATE nightly SET shop_id = -card_id")
    db.classify("m", "nightly", name="tonight")
    assert right(run, "tonight", "nightly", "unit = card_id") == 60
    run("UPDATE nightly SET card_id = NULL WHERE card_id = 1")
    with pytest.raises(InputError, match=r"card_id does not identify .* missing in 1 unit"):
        db.classify("m", "nightly", name="tonight")


def test_a_file_whose_id_repeats_is_not_numbered_in_silence(db, tmp_path):
    (path := tmp_path / "dirty.csv").write_text("id,age\n" + "".join(f"{min(n, 30)},{n}\n" for n in range(2, 32)))
    db.load(path)
    with pytest.raises(InputError, match="'30' repeats"):
        db.classify("m", "dirty")
    assert [row["unit"] for row in db.classify("m", "dirty", id="position()")] == list(range(1, 31))


def test_clusters_neighbours_and_reasons_go_by_the_key(db, run):
    db.mine_clusters("cust", param=["churn"], clusters=2, name="kinds")
    db.assign("kinds", "cust", name="placed")
    for view in ("kinds", "placed"):
        pairs = f"SELECT count(DISTINCT (cluster, churn)), count(*) FROM xdm_main.{view} JOIN cust ON cust.id = unit"
        assert run(pairs) == [(2, 60)]
    db.mine_similarity("cust", param=["age"], threshold=1, name="twins")
    same = "SELECT count(*) FROM xdm_main.twins JOIN cust x ON x.id = a JOIN cust y ON y.id = b WHERE x.age = y.age"
    assert run(same) == [(10,)]
    truth = dict(run("SELECT id, churn::text FROM cust"))
    assert {truth[row["unit"]] == row["class"] for row in db["m"].why(1)} == {True}


@pytest.mark.parametrize("unit", ["id", "id::numeric(9, 2)", "id::float8", "id || '.0'"])
def test_classes_are_matched_by_key_and_value(db, run, unit):
    db.attach(query=f"SELECT {unit} AS unit, churn AS class FROM cust", name="labels")
    db.attach(query="SELECT id, age FROM cust UNION ALL SELECT 1, 30", name="grown")
    db.mine_tree("grown", class_item="labels", name="labelled")
    db.classify("labelled", "grown", name="relabelled")
    assert right(run, "relabelled", "cust", "unit = t.id") == 60


def test_classes_by_position_fit_only_the_rows_that_were_numbered(db, tmp_path):
    (path := tmp_path / "plain.csv").write_text("x,y\n" + "".join(f"{n % 2},{n % 2 * 3}\n" for n in range(30)))
    db.load(path)
    db.mine_clusters("plain", clusters=2)
    assert len(db.mine_tree("plain", class_item="plain_clusters")) == 2
    db.select("plain", sample="50%", name="some")
    with pytest.raises(InputError, match="by their position"):
        db.mine_tree("some", class_item="plain_clusters")


def test_documents_go_by_their_id_and_keep_it_as_a_node(db, tmp_path):
    records = "".join(f'<order id="o{9 - n}" kind="{"ab"[n % 2]}"><{"pq"[n % 2]}/></order>' for n in range(8))
    (path := tmp_path / "orders.xml").write_text(f"<orders>{records}</orders>")
    db.load(path)
    db.mine_classifier("orders", class_="kind", method="xrules", name="sorter")
    found = {row["unit"]: row["class"] for row in db.classify("sorter", "orders")}
    assert found == {f"o{9 - n}": "ab"[n % 2] for n in range(8)}


def test_groups_that_are_rows_go_by_the_key(db, run):
    run(
        "CREATE TABLE cart AS SELECT 100 - i AS id, 'tea' AS drink, CASE WHEN i > 3 THEN 'bun' END AS food "
        "FROM generate_series(1, 9) i"
    )
    db.attach("cart")
    rules = db.mine_rules("cart", item=["drink", "food"], support=0.5, name="cart_rules")
    assert sorted(int(row["group"]) for row in rules.why(1)) == list(range(91, 97))
    assert sorted(row["unit"] for row in db.recommend("cart_rules", "cart")) == ["97", "98", "99"]


def test_individuals_are_not_merged_by_their_first_column(db, run):
    db.attach(query="SELECT age, churn, id FROM cust", name="person")
    db.mine_tree("person", key="person", class_="churn", name="logical")
    db.classify("logical", "person")
    assert right(run, "person_classified", "cust", "unit = t.id") == 60
    db.attach(query="SELECT age, churn FROM cust", name="nobody")
    with pytest.raises(InputError, match="its age repeats"):
        db.mine_atomsets("nobody", key="nobody", count=2)


def test_errors_of_tiny_amounts_do_not_underflow(db, run):
    db.attach(query="SELECT age, id * 1e-170::float8 AS tiny, id::float8 AS whole FROM cust", name="amounts")
    db.mine_tree("amounts", class_="whole", param=["age"], name="sized")
    found = {row["metric"]: row["value"] for row in db.evaluate("sized", "amounts", class_="tiny")}
    assert found["baseline"] * 1e170 == pytest.approx(run("SELECT stddev_pop(id)::float8 FROM cust")[0][0])


def test_classes_are_matched_by_the_equality_of_their_type(db, run):
    run(
        """
        CREATE EXTENSION citext;
        CREATE TABLE logins AS SELECT ('user' || id)::citext AS login, age FROM cust;
        CREATE TABLE shouted AS SELECT ('USER' || id)::citext AS unit, churn AS class FROM cust
        """
    )
    db.attach("logins")
    db.attach("shouted")
    db.mine_tree("logins", class_item="shouted", name="caseless")
    db.classify("caseless", "logins")
    assert right(run, "logins_classified", "cust", "unit = 'user' || t.id") == 60


def test_commas_in_a_composite_key_never_give_two_units_one_name(db, run):
    run(f"CREATE TABLE pairs AS SELECT 'a,' || i AS one, 'b' AS two, {ROWS}")
    run("ALTER TABLE pairs ADD PRIMARY KEY (one, two)")
    db.attach("pairs")
    db.classify("m", "pairs")
    assert right(run, "pairs_classified", "pairs", "unit = concat_ws(',', t.one, t.two)") == 60
    run("INSERT INTO pairs VALUES ('a', '1,b', 69, true)")
    for named in ({}, {"id": "one,two"}):
        with pytest.raises(InputError, match=r"named 'a,1,b'.*concat\(@one, '\|', @two\)"):
            db.classify("m", "pairs", **named)
    db.classify("m", "pairs", id="concat(@one, '|', @two)", name="barred")
    assert right(run, "barred", "pairs", "unit = t.one || '|' || t.two") == 61


def test_a_type_error_cites_no_position_of_a_live_row(db, run):
    run("CREATE TABLE misfit AS SELECT * FROM (VALUES ('30', true), ('old', false)) given (age, churn)")
    db.attach("misfit")
    with pytest.raises(InputError, match="age is 'old', which is not a number"):
        db.evaluate("m", "misfit")


@pytest.mark.parametrize("measure", ["tag", "gower"])
def test_clusters_and_assignments_refuse_an_id_that_repeats(module_db, write, measure):
    def items(*names):
        return "<all>" + "".join(f'<r k="{k}"><a>{n}</a><b>{n % 2}</b></r>' for n, k in enumerate(names)) + "</all>"

    module_db.load(write("once.xml", items(*"abcd")))
    module_db.load(write("twice.xml", items(*"abcb")))
    options = {"id": "k", "measure": measure, "clusters": 1, "name": "kinds"}
    with pytest.raises(InputError, match="k does not identify the units of 'twice': 'b' repeats"):
        module_db.mine_clusters("twice", **options)
    module_db.mine_clusters("once", **options)
    with pytest.raises(InputError, match="k does not identify the units of 'twice': 'b' repeats"):
        module_db.assign("kinds", "twice")

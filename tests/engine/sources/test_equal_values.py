"""Groups, items and joins agree with plain SQL, whatever the type and collation of a column."""

import json
import random

import psycopg
import pytest

import xdmsql
from xdmsql.errors import InputError
from xdmsql.schema.attachments import as_compared
from xdmsql.schema.respelling import only_respells

pytestmark = pytest.mark.sql_heavy

TYPES = """
    CREATE EXTENSION citext;
    CREATE COLLATION lenient (provider = icu, locale = 'und-u-ks-level1', deterministic = false);
    CREATE DOMAIN address AS citext;
    CREATE TYPE mood AS ENUM ('sad', 'Sad', 'glad');
    CREATE TYPE amount AS (number numeric, currency citext);
    """
WORDS = [["tea", "Tea", "TEA"], ["it's", "IT'S"], ["a\\b", "A\\B"], ["milk"]]
PADDED = [["a", "a ", "a   "], ["A", "A  "], ["b c", "b c "]]
# The type of a key, that of a column which refers to it, and spellings. SQL says which of those are equal.
CASES = {
    "citext": ("citext", "citext", WORDS),
    "domain": ("address", "citext", WORDS),
    "collation": ("text COLLATE lenient", "varchar(9) COLLATE lenient", [*WORDS, ["café", "CAFE"]]),
    "collations": ('text COLLATE "C"', 'text COLLATE "POSIX"', [["tea"], ["Tea"], ["milk"]]),
    "padded": ("char(8)", "varchar(8)", PADDED),
    "lenient_padded": ("char(8) COLLATE lenient", "char(4) COLLATE lenient", [["a", "A "], ["b", "B"], ["c"]]),
    "interval": (
        "interval",
        "interval",
        [["1 day", "24 hours"], ["1 mon", "30 days", "720:00"], ["-1 day 24:00", "0"]],
    ),
    "numeric": ("numeric", "numeric", [["1", "1.00"], ["2.5", "2.50"], ["NaN"], ["1e20", "100000000000000000000.0"]]),
    "whole": ("numeric(6, 2)", "integer", [["1"], ["20"], ["300"]]),
    "sizes": ("bigint", "smallint", [["1", "01"], ["-2"], ["3"]]),
    "float": ("float8", "real", [["0", "-0"], ["0.5"], ["Infinity"]]),
    "day": ("timestamp", "date", [["2026-01-01"], ["2026-01-02", "2026-01-02 00:00"], ["2026-03-01"]]),
    "moment": ("timestamptz", "timestamptz", [["2026-01-01 12:00Z", "2026-01-01 13:00+1"], ["2026-01-01 13:00Z"]]),
    "timetz": ("timetz", "timetz", [["12:00+1", "12:00:00+01"], ["11:00Z"], ["12:00Z"]]),
    "inet": ("inet", "cidr", [["10.0.0.1", "10.0.0.1/32"], ["10.0.0.0/8"], ["::1", "0::1"]]),
    "uuid": ("uuid", "uuid", [["a" * 32, "A" * 32], ["b" * 32], ["c" * 32]]),
    "bytes": ("bytea", "bytea", [["a", "\\x61"], ["A"], ["b"]]),
    "money": ("money", "money", [["1", "1.00"], ["1000", "1,000"], ["3"]]),
    "enum": ("mood", "mood", [["sad"], ["Sad"], ["glad"]]),
    "range": ("numrange", "numrange", [["[1,2)", "[1.0,2.00)"], ["[1,2]"], ["empty", "[3,3)"]]),
    "steps": ("int4range", "int4range", [["[1,3)", "[1,2]"], ["[1,4)"], ["(,0)"]]),
    "ranges": ("nummultirange", "nummultirange", [["{[1,2)}", "{[1.0,1.5),[1.5,2)}"], ["{}"], ["{[5,6)}"]]),
    "row": ("amount", "amount", [["(1,eur)", "(1.0,EUR)"], ["(1,usd)", "(1,Usd)"], ["(2,eur)"]]),
    "jsonb": ("jsonb", "jsonb", [['{"a": 1.50}', '{"a": 1.5}'], ['["1.0", 10]', '["1.0", 10.0]'], ['["1", 10]']]),
    "array": ("citext[]", "citext[]", [["{a,b}", "{A,b}", "{a,B}"], ["{b,a}"], ["{c}", "{C}"]]),
    "numbers": ("numeric[]", "numeric[]", [["{1,2}", "{1.0,2}"], ["{2,1}"], ["{3.50}", "{3.5}"]]),
}
# Items are trimmed, so these are only keys.
SPACED = [["a"], ["a "], [" a"], ["a\t"], ["b"]]
KEYS = CASES | {
    "spaced": ("text", "varchar(9)", SPACED),
    "lenient_spaced": ("citext", "citext", [["a", "A"], ["a ", "A "], [" a", " A"]]),
}
SCALARS = [name for name, (kind, _, _) in CASES.items() if not kind.endswith("[]")]


@pytest.fixture(scope="module")
def address(module_dsn):
    return module_dsn()


@pytest.fixture(scope="module")
def pg(address):
    with psycopg.connect(address, autocommit=True) as connection:
        if not connection.execute("SELECT FROM pg_collation WHERE collprovider = 'i'").rowcount:
            pytest.skip("needs a server with ICU")
        connection.execute(TYPES)
        yield connection


@pytest.fixture(scope="module")
def db(address, pg):
    with xdmsql.connect(address) as database:
        yield database


def column(pg, query):
    return [row[0] for row in pg.execute(query)]


@pytest.fixture(scope="module")
def mixed(db, pg):
    """Attaches one table that has a column of each type, in each way."""
    draw = random.Random(1)
    pg.execute(f"CREATE TABLE mixed (id int PRIMARY KEY, {', '.join(f'c_{n} {c[0]}' for n, c in KEYS.items())})")
    for number in range(40):
        values = [draw.choice(draw.choice([*spellings, [None]])) for _, _, spellings in KEYS.values()]
        pg.execute(f"INSERT INTO mixed VALUES (%s{', %s' * len(values)})", [number, *values])
    pg.execute("CREATE VIEW viewed AS TABLE mixed")
    db.attach("mixed")
    db.attach("viewed")
    db.attach(query="SELECT * FROM mixed", name="asked")
    db.attach("mixed", snapshot=True, name="frozen")
    db.select("mixed", where="@id >= 0", name="chosen")


@pytest.mark.parametrize("source", ["mixed", "viewed", "asked", "frozen", "chosen"])
def test_items_are_counted_as_sql_groups_them(db, pg, mixed, source):
    found = db.mine_itemsets(
        source,
        group="id",
        item=[f"@c_{name}" if name == "jsonb" else f"c_{name}" for name in CASES],
        count=1,
        max_size=1,
        name="found",
    )
    counts = {name: [] for name in CASES}
    for row in found:
        counts[row["items"][0].partition("=")[0].removeprefix("c_")].append(row["count"])
    for name in CASES:
        value = f"c_{name}" if name in SCALARS else f"unnest(c_{name})"
        query = f"SELECT count(DISTINCT id) FROM (SELECT id, {value} v FROM mixed) m WHERE v IS NOT NULL GROUP BY v"
        assert (name, sorted(counts[name])) == (name, sorted(column(pg, query)))


@pytest.mark.parametrize("name", ["citext", "collation", "interval", "jsonb", "row"])
def test_groups_are_those_of_sql(db, pg, mixed, name):
    found = db.mine_itemsets("mixed", group=f"c_{name}", item="c_enum", count=1, max_size=1, name="found")
    query = f"SELECT c_enum::text, count(DISTINCT c_{name}) FROM mixed WHERE c_enum IS NOT NULL GROUP BY 1"
    assert {row["items"][0]: row["count"] for row in found} == dict(pg.execute(query))


@pytest.mark.parametrize("source", ["mixed", "frozen", "chosen"])
@pytest.mark.parametrize("key", ["c_spaced", "c_lenient_spaced"])
def test_white_space_tells_groups_and_partitions_apart(db, pg, mixed, source, key):
    query = f"SELECT c_enum::text, count(DISTINCT {key}) FROM mixed WHERE c_enum IS NOT NULL GROUP BY 1"
    for group, more in (key, {}), (key, {"having": "count(.) > 0"}), (f"concat(@{key}, '')", {}):
        found = db.mine_itemsets(source, group=group, item="c_enum", count=1, max_size=1, name="found", **more)
        assert {row["items"][0]: row["count"] for row in found} == dict(pg.execute(query))
    found = db.mine_itemsets(source, group="id", item="c_enum", partition=key, count=1, name="found")
    query = f"SELECT count(*) FROM mixed WHERE c_enum IS NOT NULL AND {key} IS NOT NULL GROUP BY {key}, c_enum"
    assert sorted(row["count"] for row in found) == sorted(column(pg, query))


@pytest.mark.parametrize("snapshot", [False, True])
def test_white_space_tells_units_apart(db, pg, snapshot):
    pg.execute("""
        DROP TABLE IF EXISTS coded; CREATE TABLE coded (code text PRIMARY KEY, alias text, size int, big boolean);
        INSERT INTO coded SELECT code, code, n, n > 3 FROM unnest('{a,"a "," a",b,"b "," b"}'::text[])
                          WITH ORDINALITY codes (code, n)""")
    db.attach("coded", snapshot=snapshot)
    codes = sorted(column(pg, "SELECT code FROM coded"))
    db.mine_tree("coded", class_="big", param=["size"], name="flat")
    db.mine_tree("coded", key="coded", class_="big", name="logical")
    for model, more in ("flat", {}), ("flat", {"id": "alias"}), ("logical", {}):
        assert sorted(row["unit"] for row in db.classify(model, "coded", name="scores", **more)) == codes
    for more in {"param": ["size"]}, {"measure": "path"}, {"measure": "path", "id": "alias"}:
        assert sorted(row["unit"] for row in db.mine_clusters("coded", clusters=2, name="clusters", **more)) == codes


def test_the_commonest_spelling_is_shown_and_the_view_keeps_each(db, pg):
    pg.execute(
        "CREATE TABLE drinks AS SELECT n, ('{TEA,tea,tea,Tea}'::citext[])[n] AS drink FROM generate_series(1, 4) n"
    )
    drinks = db.attach("drinks")
    assert [row["drink"] for row in drinks] == ["TEA", "tea", "tea", "Tea"]
    found = db.mine_itemsets("drinks", group="n", item="drink", count=1, name="found")
    assert [(row["items"], row["count"]) for row in found] == [(["tea"], 4)]


def test_many_such_columns_share_scans_and_stay_apart(db, pg):
    spellings = [("tea", "TEA", "tea"), ("TEA", "tea", "TEA")] * 20
    values = (f"(ARRAY{list(texts)}::citext[])[n] AS c{number}" for number, texts in enumerate(spellings))
    pg.execute(f"CREATE TABLE many AS SELECT {', '.join(values)} FROM generate_series(1, 3) n")
    assert [list(row.values()) for row in db.attach("many", snapshot=True)] == [["tea", "TEA"] * 20] * 3
    (table,) = as_compared(db._catalogue.session.main, db.attach("many")._stored.layout, "many").tables
    assert only_respells(table.source.rows.code)


@pytest.fixture(scope="module")
def linked(db, pg):
    """Makes a table with a key of each type, and for each key a table that refers to it. Gives SQL's counts."""
    draw, counts = random.Random(2), {}
    keys = ", ".join(f"k_{name} {kind} UNIQUE" for name, (kind, _, _) in KEYS.items())
    pg.execute(f"CREATE SCHEMA linked; CREATE TABLE linked.hub (id int PRIMARY KEY, {keys})")
    pg.execute("INSERT INTO linked.hub SELECT generate_series(0, 5)")
    for name, (kind, referring, spellings) in KEYS.items():
        pg.execute(f"CREATE TABLE linked.t_{name} (k {referring} REFERENCES linked.hub (k_{name}))")
        for number, equal in enumerate(spellings):
            own, *others = draw.sample(equal, len(equal))
            pg.execute(f"UPDATE linked.hub SET k_{name} = %s WHERE id = %s", [own, number])
            for spelling in (others or equal) if number != 1 else ():
                pg.execute(f"INSERT INTO linked.t_{name} VALUES (%s)", [spelling])
        collate = ' COLLATE "C"' if name == "collations" else ""
        query = f"SELECT count(*) FROM linked.hub WHERE k_{name}{collate} IN (SELECT k FROM linked.t_{name})"
        (counts[f"t_{name}"],) = column(pg, query)
        assert counts[f"t_{name}"] == len(spellings) - 1, kind
    return counts


@pytest.mark.parametrize("snapshot", [False, True])
def test_joins_are_those_of_sql(db, pg, linked, snapshot):
    db.attach(schema="linked", snapshot=snapshot)
    atomsets = "".join(f"<ATOMSET>hub(id: H, k_{name}: K), t_{name}(k: K)</ATOMSET>" for name in KEYS)
    (found,) = db.apply(
        f"""<EVALUATE-ATOMSETS><SOURCE item="linked"/><KEY relation="hub" variable="H"/>{atomsets}
        <OUTPUT Name="found"/></EVALUATE-ATOMSETS>"""
    )
    assert dict(zip(linked, (row["count"] for row in found), strict=True)) == linked
    for row in found:
        assert len(column(pg, row["sql"])) == row["count"]


SHOP = """
    DROP SCHEMA IF EXISTS shop CASCADE; CREATE SCHEMA shop;
    CREATE TABLE shop.cust (tenant citext, email citext, loyal boolean, PRIMARY KEY (tenant, email));
    CREATE TABLE shop.card (tenant citext, email citext, PRIMARY KEY (tenant, email),
                            FOREIGN KEY (tenant, email) REFERENCES shop.cust);
    CREATE TABLE shop.ord (tenant citext, email citext, FOREIGN KEY (tenant, email) REFERENCES shop.card);
    INSERT INTO shop.cust SELECT ('{acme,Acme,bolt}'::text[])[n % 3 + 1], 'user' || n, n % 2 = 0
    FROM generate_series(1, 40) n;
    INSERT INTO shop.card SELECT upper(tenant), upper(email) FROM shop.cust;
    INSERT INTO shop.ord SELECT initcap(tenant), initcap(email) FROM shop.cust WHERE loyal;
    """


def test_a_model_and_its_sql_follow_a_chain_of_composite_keys(db, pg):
    pg.execute(SHOP)
    db.attach(schema="shop")
    db.mine_tree("shop", key="cust", class_="loyal", name="model")
    scores = db.evaluate("model", "shop", name="scores")
    assert next(row["value"] for row in scores if row["metric"] == "accuracy") == 1
    predicted = {row[1]: row[2] for row in pg.execute(db.export("model", format="sql"))}
    assert predicted == dict(pg.execute("SELECT email::text, loyal::text FROM shop.cust"))


def test_an_item_of_the_first_format_compares_in_the_same_way(db, pg, address):
    pg.execute("CREATE TABLE old AS SELECT n, ('{a,A}'::citext[])[n] AS word FROM generate_series(1, 2) n")
    db.attach("old")
    ((number, layout),) = pg.execute("SELECT id, layout FROM xdm.item_versions WHERE name = 'old'")
    assert layout["version"] == 1 and "citext" not in json.dumps(layout)
    del layout["tables"][0]["plain_types"]
    pg.execute("UPDATE xdm.item_versions SET layout = %s WHERE id = %s", [json.dumps(layout), number])
    with xdmsql.connect(address) as later:
        assert [row["count"] for row in later.mine_itemsets("old", group="n", item="word", count=1, name="found")] == [
            2
        ]


def test_a_column_that_becomes_lenient_is_noticed(db, pg):
    pg.execute("CREATE TABLE changed AS SELECT 1 AS n, 'a' AS word")
    db.attach("changed")
    pg.execute("ALTER TABLE changed ALTER word TYPE text COLLATE lenient")
    with pytest.raises(InputError, match="retyped word"):
        db.mine_itemsets("changed", group="n", item="word", count=1, name="found")
    db.attach("changed")
    assert len(db.mine_itemsets("changed", group="n", item="word", count=1, name="found")) == 1


def test_copies_do_not_hold_on_to_a_collation(db, pg):
    pg.execute("""
        CREATE COLLATION passing FROM lenient; CREATE COLLATION exact FROM "C";
        CREATE TABLE passing (word text COLLATE passing, other text COLLATE exact, words text[] COLLATE passing);
        INSERT INTO passing VALUES ('a', 'x', '{b}'), ('A', 'x', '{B}')""")
    db.attach("passing")
    db.attach("passing", snapshot=True, name="kept")
    db.select("passing", where="@other = 'x'", name="some")
    assert db["kept"].xpath("count(ROW[@word = 'a'])") == db["some"].xpath("count(ROW[@word = 'A'])") == 2
    pg.execute("DROP TABLE passing; DROP COLLATION passing, exact")
    assert db["kept"].xpath("count(ROW[@word = 'A'])") == db["some"].xpath("count(ROW[@word = 'A'])") == 2


def test_models_and_rules_meet_their_values_in_other_spellings(db, pg):
    pg.execute("""
        CREATE TABLE past AS SELECT n AS id, ('{gold,tin}'::citext[])[n % 2 + 1] AS plan,
                                    ARRAY['t' || n % 2]::citext[] AS tags,
                                    ('{yes,no}'::citext[])[n % 2 + 1] AS stays FROM generate_series(1, 20) n;
        CREATE TABLE present AS SELECT id, upper(plan)::citext plan, upper(tags::text)::citext[] tags,
                                       upper(stays)::citext stays FROM past;
        ALTER TABLE past ADD PRIMARY KEY (id); ALTER TABLE present ADD PRIMARY KEY (id)""")
    db.attach("past")
    db.attach("present")
    db.attach("present", snapshot=True, name="saved")
    db.mine_tree("past", class_="stays", param=["plan"], name="flat")
    db.mine_tree("past", key="past", class_="stays", ignore=["tags"], name="logical")
    db.mine_rules("past", group="id", item=["plan", "tags"], count=1, name="rules")
    for model, source in ("flat", "present"), ("flat", "saved"), ("logical", "present"):
        scores = db.evaluate(model, source, name="scores")
        assert next(row["value"] for row in scores if row["metric"] == "accuracy") == 1
    assert [row["count"] for row in db.evaluate("rules", "present", name="held")] == [10] * 4


@pytest.mark.parametrize("snapshot", [False, True])
def test_a_temporal_key_joins_by_containment(db, pg, snapshot):
    if pg.info.server_version < 180000:
        pytest.skip("needs PostgreSQL 18")
    pg.execute("""
        CREATE EXTENSION IF NOT EXISTS btree_gist; DROP SCHEMA IF EXISTS timed CASCADE; CREATE SCHEMA timed;
        CREATE TABLE timed.cust (id int, valid daterange, PRIMARY KEY (id, valid WITHOUT OVERLAPS));
        CREATE TABLE timed.ord (id int, valid daterange, FOREIGN KEY (id, PERIOD valid) REFERENCES timed.cust);
        INSERT INTO timed.cust SELECT n, daterange(make_date(y, 1, 1), make_date(y + 1, 1, 1))
        FROM generate_series(1, 10) n, generate_series(2020, 2021) y;
        INSERT INTO timed.ord SELECT id, daterange(lower(valid) + id / 3, upper(valid)) FROM timed.cust
        WHERE extract(year FROM lower(valid)) = 2020 + id % 2;
        INSERT INTO timed.ord VALUES (1, '[2020-12-01,2021-02-01)')""")
    db.attach(schema="timed", snapshot=snapshot)
    (row,) = (row for row in db.mine_atomsets("timed", key="cust", count=11, name="found") if "ord" in row["pattern"])
    holding = """
        SELECT DISTINCT id, c.valid::text FROM timed.cust c JOIN timed.ord o USING (id)
        WHERE c.valid @> lower(o.valid)"""
    assert sorted(pg.execute(row["sql"])) == sorted(pg.execute(holding))
    assert row["count"] == 11


def test_only_a_subquery_that_runs_no_code_passes_as_a_respelling():
    assert only_respells('(SELECT source."a"::text COLLATE "default" AS "a" FROM "s"."t" source )')
    for code in (
        '(SELECT "f"(1))',
        "(SELECT pg_sleep(1))",
        '(SELECT 1) a, "t"',
        "(SELECT 1); (SELECT 1)",
        "(SELECT 1 -- )",
    ):
        assert not only_respells(code)

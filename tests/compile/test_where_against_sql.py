"""`where` selects the rows that the same condition selects in SQL, in any time zone."""

import random

import psycopg
import pytest
from psycopg.conninfo import make_conninfo

import xdmsql
from xdmsql.errors import InputError

pytestmark = pytest.mark.sql_heavy

RELATIONS = ("=", "!=", "<", "<=", ">", ">=")
ZONES = ("UTC", "America/Los_Angeles", "Asia/Kathmandu", "CET")
DAYS = ["2026-03-08", "2026-03-29", "2026-04-01", "2026-04-02", "2026-11-01"]
LOCAL = [*DAYS, "2026-03-08 02:30", "2026-03-08 03:10", "2026-04-01T00:30", "2026-04-01 23:30", "2026-11-01 01:30"]
INSTANTS = [*LOCAL, "2026-04-01 02:00+02", "2026-04-01T07:00Z", "2026-03-31 22:30Z", "2026-11-01 08:45Z", "infinity"]
WHOLE = ["1800000000000000000", "1800000000000000001", "1800000000000000002", "-9007199254740993", "0", "3"]
DECIMALS = ["0.1", "0.2", "0.3", "0.30", "0.30000000000000000001", "3", "1800000000000000001"]
UUIDS = ["a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11", "A0EEBC999C0B4EF8BB6D6BB9BD380A11", "0" * 32]
WORDS = ["ann", "Ann", "ANN", "bob"]
# By column: its type, its values, and whether they can be ordered.
COLUMNS = {
    "small": ("smallint", ["0", "3", "-2"], True),
    "big": ("bigint", WHOLE, True),
    "dec": ("numeric", DECIMALS, True),
    "price": ("numeric(6, 2)", ["0.1", "0.2", "0.3", "3"], True),
    "single": ("real", ["0.1", "0.3", "16777216"], True),
    "double": ("float8", ["0.1", "0.30000000000000004", "0.3"], True),
    "day": ("date", DAYS, True),
    "local": ("timestamp", LOCAL, True),
    "at": ("timestamptz", INSTANTS, True),
    "clock": ("time", ["09:05", "09:05:00", "23:59:59.5"], True),
    "span": ("interval", ["1 day", "24 hours", "PT90M", "1 mon", "30 days"], True),
    "ok": ("boolean", ["true", "f", "YES", "0"], True),
    "token": ("uuid", UUIDS, True),
    "doc": ("jsonb", ['{"a":1,"b":2}', '{"b": 2, "a": 1.0}', "[]"], False),
    "word": ("text", WORDS, False),
    "mail": ("citext", WORDS, False),
    "code": ("char(5)", ["ab", "ab ", "abc"], False),
    "host": ("inet", ["10.0.0.1", "10.0.0.1/32", "10.0.0.0/8"], False),
    "mood": ("mood", ["sad", "glad"], False),
}
NUMBERS, MOMENTS = ("small", "big", "dec", "price"), ("day", "local", "at")


@pytest.fixture(scope="module")
def dsn(module_dsn):
    made, rng = module_dsn(), random.Random(1)
    with psycopg.connect(made, autocommit=True) as pg, xdmsql.connect(made) as db:
        pg.execute("CREATE EXTENSION citext; CREATE TYPE mood AS ENUM ('sad', 'glad')")
        declared = ", ".join(f'"{name}" {kind}' for name, (kind, *_) in COLUMNS.items())
        pg.execute(f"CREATE TABLE t (id int PRIMARY KEY, {declared}, tags int[])")
        rows = [[n, *(rng.choice([*values, None]) for _, values, _ in COLUMNS.values()), [1, n % 3]] for n in range(60)]
        with pg.cursor().copy("COPY t FROM STDIN") as copy:
            for row in rows:
                copy.write_row(row)
        db.attach("public.t")
        db.attach("public.t", snapshot=True, name="stored")
    return made


def in_zone(dsn, zone):
    return make_conninfo(dsn, options=f"-c TimeZone={zone}")


def conditions(rng):
    """Each as XPath and as SQL."""
    for name, (_, values, is_ordered) in COLUMNS.items():
        for _ in range(6 if name in MOMENTS else 2):
            relation, value = rng.choice(RELATIONS if is_ordered else RELATIONS[:2]), rng.choice(values)
            written = value if name in (*NUMBERS, "single", "double") and rng.random() < 0.7 else f"'{value}'"
            yield f"@{name} {relation} {written}", f"\"{name}\" {relation} '{value}'"
    for kind in (NUMBERS, MOMENTS) * 4:
        (a, b), relation = rng.sample(kind, 2), rng.choice(RELATIONS)
        yield f"@{a} {relation} @{b}", f'"{a}" {relation} "{b}"'
    yield "@local < '2026-04-01T07:00Z'", "local < timestamptz '2026-04-01T07:00Z'"
    yield "@price + 0.2 = @dec", 'price + 0.2 = "dec"'
    yield "@big mod 2 = 1 and @big - 1 = 1800000000000000000", "big = 1800000000000000001"
    yield "floor(@big div 2) = 900000000000000000", "big / 2 = 900000000000000000"
    yield "@ok = false()", "NOT ok"
    yield "@ok", "ok"
    yield "tags = 2", "2 = ANY (tags)"


@pytest.mark.parametrize("zone", ZONES)
def test_conditions_select_what_they_select_in_sql(dsn, zone):
    cases = list(conditions(random.Random(zone)))
    with psycopg.connect(in_zone(dsn, zone)) as pg, xdmsql.connect(in_zone(dsn, zone)) as db:
        sums = ", ".join(f"coalesce(sum(id + 1000) FILTER (WHERE {condition}), 0)" for _, condition in cases)
        wanted = pg.execute(f"SELECT {sums} FROM t").fetchone()
        for item, rows in [("t", "ROW"), ("stored", "ROW"), ("stored", "ROW[position() > 0]")]:
            totals = (f"sum({rows}[{path}]/@id) + 1000 * count({rows}[{path}]), ' '" for path, _ in cases)
            found = db[item].xpath(f"concat({', '.join(totals)})").split()
            assert [case for case, a, b in zip(cases, found, wanted, strict=True) if int(a) != b] == [], (item, rows)


@pytest.mark.parametrize(
    ("condition", "cause"),
    [("@mood > 'glad'", "orders by"), ("tags = '{1,2}'", "one by one"), ("@day = '1/4/2026'", "no ISO date")],
)
def test_what_would_differ_from_sql_is_refused(dsn, condition, cause):
    with xdmsql.connect(dsn) as db, pytest.raises(InputError, match=cause):
        db.select("t", where=condition, name="none")


def test_a_derivation_keeps_its_time_zone(dsn):
    where = "at >= '2026-04-01' and at < '2026-04-02'"

    def ids(item):
        return [row["id"] for row in item.rows()]

    with xdmsql.connect(in_zone(dsn, "America/Los_Angeles")) as west, xdmsql.connect(in_zone(dsn, "UTC")) as utc:
        query = f"SELECT id FROM public.t WHERE {where} ORDER BY id"
        in_west, in_utc = ([row["id"] for row in db.sql(query)] for db in (west, utc))
        assert in_west != in_utc
        assert ids(west.select("stored", where=where, name="same")[0]) == in_west
        assert not west.select("stored", where=where, name="same")[0].is_new
        assert ids(utc.select("stored", where=where, name="same")[0]) == in_utc
        west.select("t", where=where, name="west"), utc.select("t", where=where, name="utc")
        utc.refresh("west"), west.refresh("utc")
        assert (ids(utc["west"]), ids(west["utc"])) == (in_west, in_utc)
        assert 'time-zone="America/Los_Angeles"' in utc["west"].derivation.statement
        (plain,) = west.select("t", where="day >= '2026-04-01' and big > dec", name="plain")
        assert "time-zone" not in plain.derivation.statement


@pytest.mark.parametrize(("own", "other"), [ZONES[:2], ZONES[1::-1]])
def test_a_result_is_evaluated_in_the_zone_that_it_was_mined_in(dsn, own, other):
    where = "at >= '2026-04-01T03:00'"
    with xdmsql.connect(in_zone(dsn, own)) as first, xdmsql.connect(in_zone(dsn, other)) as second:
        rules = first.mine_rules("stored", item=["word", "mood"], where=where, count=1, confidence=0, name="rules")
        counts = [row["count"] for row in rules.rows()]
        assert [row["count"] for row in second.evaluate("rules", "stored").rows()] == counts
        assert len(second["rules"].why(1)) == counts[0]
        first.mine_tree("stored", class_="mood", param="small", where=where, name="tree")
        scores = second.evaluate("tree", "stored")
        assert ("America/Los_Angeles" in scores.derivation.statement) == (own != "UTC")


def test_xml_values_compare_as_written_and_the_rest_are_counted(dsn, write):
    amounts = ["950.00", "1,200.00", "3,400,000", "120.00", "1,200", "12,5", "", "1800000000000000001"]
    days = ["2025-03-09 23:30:00 -0700", "2025-03-10 08:00:00 +0200", "2025-03-10", "10/3/2025", *[""] * 4]
    orders = "".join(f'<o amt="{amount}"><i>a</i><at>{day}</at></o>' for amount, day in zip(amounts, days, strict=True))
    with xdmsql.connect(in_zone(dsn, "America/Los_Angeles")) as db:
        item = db.load(write("amounts.xml", f"<r>{orders}</r>"))
        found = db.mine_itemsets("amounts", unit="o", item="i", where="amt > 500", count=1)
        assert found.rows()[0]["count"] == 5
        assert any("1 value of @amt, such as '12,5', cannot be compared as a number" in note for note in found.notes)
        assert item.xpath("count(o[@amt = 1800000000000000000])") == 0
        assert item.xpath("o[at < '2025-03-10']/@amt") == amounts[:2]
        assert "1 value of at, such as '10/3/2025'" in item.notes[-1]


def test_only_text_columns_are_scanned_for_values_that_cannot_be_compared(db, pg):
    pg.execute("""
        CREATE TABLE kinds AS SELECT 1 AS whole, 1.5 AS part, 0.5::real AS rough, true AS paid, ARRAY[1] AS sizes,
            date '2026-01-02' AS day, now() AS at, time '10:00' AS clock, interval '1 day' AS wait, '7' AS word""")
    db.attach("kinds")
    typed = (
        "@whole > 0 and @part + @rough > @whole and @paid = 1 and sizes > 0 and @day > '2026-01-01' and @at > @day "
        "and @clock > '09:00' and @wait > '1 hour'"
    )
    for where, scans in (typed, 0), (f"{typed} and @word > 5", 1):
        (chosen,) = db.select("kinds", where=where, name="chosen")
        assert len(chosen) == 1
        assert [step.name for step in chosen.steps].count("incomparable_values") == scans

"""Rows that cannot take part are counted, and secrets and contact details become no items."""

import pytest

LINES = """
    CREATE TABLE lines AS SELECT n AS id, CASE WHEN n % 7 > 0 THEN n % 20 END AS number,
        CASE WHEN n % 7 > 1 THEN 'c' || n % 20 WHEN n % 7 = 1 THEN ' ' END AS customer,
        CASE WHEN n % 11 > 1 THEN 'p' || n % 3 WHEN n % 11 = 1 THEN '' END AS product,
        CASE WHEN n % 13 > 0 THEN n % 2 END AS shop, CASE WHEN n % 17 > 0 THEN n % 5 END AS day,
        CASE WHEN n % 19 > 0 THEN 1.5 END AS price, CASE WHEN n % 50 > 0 THEN n::text ELSE 'n/a' END AS age
    FROM generate_series(1, 300) n;
    CREATE TABLE people AS SELECT n AS id, 'boss' || n % 3 || '@example.org' AS manager, md5((n % 2)::text) AS password,
        CASE WHEN n % 2 = 0 THEN 'yes' ELSE 'no' END AS phone, n % 3 AS team,
        CASE WHEN n <= 8 THEN 'me@example.org' ELSE 'fine' END AS remark
    FROM generate_series(1, 60) n
"""
HAS = {"number": "number IS NOT NULL", "customer": "customer > ' '"}


@pytest.fixture(scope="module")
def db(module_db):
    module_db.sql(LINES)
    for name in ("lines", "people"):
        module_db.attach(f"public.{name}")
        module_db.attach(f"public.{name}", snapshot=True, name=f"frozen {name}")
    return module_db


def count(db, condition, what="*"):
    return db.sql(f"SELECT count({what}) FROM public.lines WHERE {condition}")[0]["count"]


def says(item, *pieces):
    return sum(all(piece in note for piece in pieces) for note in item.notes) == 1


@pytest.mark.sql_heavy
@pytest.mark.parametrize("group", HAS)
@pytest.mark.parametrize("more", [{}, {"having": "count(.) > 0"}])
def test_rows_without_a_group_or_an_item_are_counted(db, group, more):
    found = db.mine_itemsets("lines", group=group, item="product", count=2, **more)
    assert says(found, f"Left out {count(db, f'({HAS[group]}) IS NOT TRUE')} elements", f"@{group}")
    assert says(found, f"no item in {count(db, HAS[group] + ' AND coalesce(length(product), 0) = 0')} elements")
    assert says(found, f"Counted {count(db, HAS[group], f'DISTINCT {group}')} groups")


def test_rows_without_a_partition_a_weight_or_a_cluster_are_counted(db):
    found = db.mine_rules(
        "lines", group="number", item="product", partition="shop", weight="price", cluster="day", support=0.1
    )
    keyed = "number IS NOT NULL AND shop IS NOT NULL"
    assert says(found, f"Left out {count(db, 'shop IS NULL')} elements", "PARTITION")
    assert says(found, f"no number for {count(db, f'{keyed} AND price IS NULL')} elements")
    assert says(found, f"Left {count(db, f'{keyed} AND day IS NULL')} elements out of the clusters")


def test_every_operator_counts_them_and_so_do_reused_runs(db):
    options, left_out = {"group": "customer", "item": "product"}, count(db, "(customer > ' ') IS NOT TRUE")
    rules = db.mine_rules("frozen lines", count=2, **options)
    stricter = db.mine_rules("frozen lines", count=3, name="stricter", **options)
    looser = db.mine_rules("frozen lines", count=1, name="looser", **options)
    assert all("reused" in item.steps[0].name for item in (stricter, looser))
    boolean = db.mine_rules("frozen lines", count=2, connectives="AND NOT", name="boolean", **options)
    uses = (
        db.evaluate(rules.name, "frozen lines"),
        db.recommend(rules.name, "frozen lines"),
        db.query("lines", "p1", **options),
    )
    for item in (rules, stricter, looser, boolean, *uses):
        assert says(item, f"Left out {left_out} elements"), item.name
    by_shop = db.evaluate(rules.name, "frozen lines", feature="shop")
    assert says(by_shop, f"Left out {count(db, 'shop IS NULL')} elements", "EVALUATION-FEATURE")


@pytest.mark.parametrize("more", [{}, {"having": "count(.) > 0"}])
def test_elements_with_no_key_or_with_several_are_counted_once(db, write, more):
    lines = (
        "<l><k>a</k><k>b</k></l><l><k>a</k><i>x</i></l><l><i>x</i></l><l><k> </k><i>y</i></l><l><k>b</k><i>x</i></l>"
    )
    db.load(write("keyed.xml", f"<all>{lines}</all>"))
    found = db.mine_itemsets("keyed", unit="l", group="k", item="i", count=1, **more)
    assert (
        says(found, "Left out 2 elements") and says(found, "no item in 1 element") and says(found, "Counted 2 groups")
    )
    assert [(row["items"], row["count"]) for row in found] == [(["x"], 2)]


def test_whole_rows_add_no_note_and_no_scan(db):
    found = db.mine_itemsets("people", group="team", item="phone", count=1)
    assert found.notes == ["Counted 3 groups; the support comes to a count of 1."]
    assert sum('"people"' in step.sql for step in found.steps) == 2  # the postings and the keys


def test_a_column_that_cannot_be_cut_is_named(db):
    found = db.mine_itemsets("lines", item="@*", bins=3, support=0.3, max_size=1)
    assert says(found, "age is not cut", f"{count(db, 'id % 50 = 0')} values")


def members(item):
    return " ".join(str(value) for row in item for value in row.values()) + " ".join(item.notes)


@pytest.mark.parametrize("more", [{}, {"bins": 4}, {"connectives": "AND NOT"}, {"partition": "team"}])
def test_a_wildcard_takes_no_secret_or_contact_detail(db, more):
    found = db.mine_rules("people", item="@*", count=2, max_body=1, **more)
    assert "phone=yes" in members(found) or "phone=no" in members(found) or "connectives" in more
    assert "example.org" not in members(found) and "password=" not in members(found)
    assert all(says(found, "secrets or contact details", name) for name in ("manager", "password", "remark"))


def test_a_named_column_or_a_required_value_is_taken(db):
    found = db.mine_rules("people", body="@*", head="manager", support=0.3, max_body=1)
    assert {"team=0"} == {row["body"][0] for row in found if row["head"] == ["manager=boss0@example.org"]}
    required = db.mine_itemsets("people", item="@*", require="me@example.org", count=8)
    assert [row["items"] for row in required] == [["remark=me@example.org"]]


def test_a_filtered_result_has_the_notes_of_a_fresh_one(db):
    db.mine_itemsets("frozen people", item="@*", count=2, max_size=1, name="all")
    for least in (8, 9, 21):
        filtered = db.mine_itemsets("frozen people", item="@*", count=least, max_size=1, name="some")
        fresh = db.mine_itemsets("frozen people", item="@*", count=least, max_size=1, name="fresh", force=True)
        assert len(filtered.steps) == 1 and filtered.notes == fresh.notes
        assert says(fresh, "remark") == (least == 8)


@pytest.mark.parametrize("more", [{}, {"having": "count(.) > 0"}])
def test_the_warning_of_an_empty_result_shows_no_secret(db, more):
    found = db.mine_itemsets("people", item="@*", ignore=["phone", "remark"], support=0.9, **more)
    assert "(a count of 20)" in found.notes[-1] and "example.org" not in found.notes[-1]


def test_only_a_named_level_of_a_taxonomy_gives_contact_details(db):
    db.attach(query="SELECT DISTINCT team, manager, 'all' AS firm FROM public.people", name="teams")
    unnamed = db.mine_itemsets("people", item="team", taxonomy="teams", count=1)
    assert "example.org" not in members(unnamed) and "firm=all" in members(unnamed) and says(unnamed, "manager")
    named = db.mine_itemsets("people", item="team", taxonomy="teams", level="manager", count=1)
    assert "manager=boss0@example.org" in members(named)

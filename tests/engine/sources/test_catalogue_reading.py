"""What `attach` finds in the catalogue: keys on partitions and children, and relations that cannot be read."""

import pytest

from xdmsql.errors import InputError, LimitError

pytestmark = pytest.mark.sql_heavy


def keys(item):
    return {row["name"]: row["foreign_keys"] for row in item}


def test_keys_on_partitions_and_children_count_for_their_table(db, pg):
    pg.execute("""
        CREATE SCHEMA s; SET search_path = s;
        CREATE TABLE cust (id int PRIMARY KEY);
        CREATE TABLE pay (id int, cust int, year int) PARTITION BY LIST (year);
        CREATE TABLE pay_1 (year int, cust int REFERENCES cust, id int UNIQUE);
        ALTER TABLE pay ATTACH PARTITION pay_1 FOR VALUES IN (1);
        CREATE TABLE pay_2 PARTITION OF pay FOR VALUES IN (2);
        CREATE TABLE refund (pay int REFERENCES pay_1 (id));
        CREATE TABLE visit (cust int, day date);
        CREATE TABLE public.visit_old (FOREIGN KEY (cust) REFERENCES cust) INHERITS (visit);
        INSERT INTO cust SELECT generate_series(1, 9);
        INSERT INTO pay SELECT n, n, n % 2 + 1 FROM generate_series(1, 6) n;
        INSERT INTO public.visit_old VALUES (1), (2)""")
    found = keys(db.attach(schema="s"))
    assert found == {"cust": None, "pay": "cust = cust.id", "refund": "pay = pay.id", "visit": "cust = cust.id"}
    counts = {row["reading"]: row["count"] for row in db.mine_atomsets("s", key="cust", count=2, max_literals=1)}
    assert (counts["a cust with a pay"], counts["a cust with a visit"]) == (6, 2)


def test_a_key_between_partitioned_tables_counts_once(db, pg):
    pg.execute("""
        CREATE TABLE a (id int PRIMARY KEY) PARTITION BY HASH (id);
        CREATE TABLE a_0 PARTITION OF a FOR VALUES WITH (MODULUS 2, REMAINDER 0);
        CREATE TABLE a_1 PARTITION OF a FOR VALUES WITH (MODULUS 2, REMAINDER 1);
        CREATE TABLE b (a int REFERENCES a) PARTITION BY LIST (a);
        CREATE TABLE b_0 PARTITION OF b DEFAULT""")
    assert keys(db.attach(schema="public")) == {"a": None, "b": "a = a.id"}
    assert keys(db.attach("a", "b_0", name="part")) == {"a": None, "b_0": "a = a.id"}


def test_partitions_whose_keys_disagree_become_tables_of_their_own(db, pg):
    pg.execute("""
        CREATE TABLE post (id int PRIMARY KEY); CREATE TABLE photo (id int PRIMARY KEY);
        CREATE TABLE remark (id int, about int, kind text) PARTITION BY LIST (kind);
        CREATE TABLE on_post PARTITION OF remark (UNIQUE (id), FOREIGN KEY (about) REFERENCES post) FOR VALUES IN ('a');
        CREATE TABLE on_photo PARTITION OF remark (FOREIGN KEY (about) REFERENCES photo) FOR VALUES IN ('b');
        CREATE TABLE vote (remark int REFERENCES on_post (id));
        INSERT INTO remark VALUES (1, NULL, 'a'), (1, NULL, 'b')""")
    item = db.attach(schema="public")
    assert {name: found for name, found in keys(item).items() if found} == {
        "on_photo": "about = photo.id",
        "on_post": "about = post.id",
        "vote": "remark = on_post.id",
    }
    assert "on_photo, on_post" in item.notes[0].replace(" and", ",")


def test_what_cannot_be_read_is_left_out_of_a_schema_with_a_note(db, pg, superuser):
    pg.execute("""
        CREATE TABLE good (id int); CREATE TABLE bare ();
        CREATE MATERIALIZED VIEW unfilled AS TABLE good WITH NO DATA; CREATE VIEW over_unfilled AS TABLE unfilled""")
    superuser.execute("""
        CREATE TABLE closed (id int);
        CREATE FOREIGN DATA WRAPPER no_handler; CREATE SERVER nowhere FOREIGN DATA WRAPPER no_handler;
        CREATE FOREIGN TABLE broken (id int) SERVER nowhere; GRANT SELECT ON broken TO PUBLIC""")
    item = db.attach(schema="public")
    assert item.tables == ["good"]
    reasons = {"bare": "no columns", "broken": "no handler", "closed": "SELECT", "over_unfilled": "REFRESH"}
    for (name, reason), note in zip((reasons | {"unfilled": "REFRESH"}).items(), item.notes, strict=True):
        assert f"left out public.{name}:" in note and reason in note
        with pytest.raises(InputError, match=reason):
            db.attach(name)
    pg.execute("DROP TABLE good CASCADE")
    with pytest.raises(InputError, match="Nothing in the schema public can be attached"):
        db.attach(schema="public")


def test_the_widest_tables_are_copied_or_refused(db, pg):
    for name, count in ("widest", 1600), ("words", 900):
        pg.execute(f"CREATE TABLE {name} AS SELECT {', '.join(f'n::text AS c{n}' for n in range(count))} FROM abs(1) n")
    assert len(db.attach("words", snapshot=True)) == 1  # whose columns and sort keys together pass 1,664
    with pytest.raises(LimitError, match="the limit is 1,599"):
        db.attach("widest", snapshot=True)
    db.attach("widest")
    with pytest.raises(LimitError, match="the limit is 1,599"):
        db.select("widest", where="c0 = 1", name="some")

def test_a_primary_key_covers_partitions_but_not_tables_that_inherit(db, pg):
    pg.execute("""
        CREATE TABLE parted (id integer PRIMARY KEY) PARTITION BY RANGE (id);
        CREATE TABLE part PARTITION OF parted DEFAULT;
        CREATE TABLE parent (id integer PRIMARY KEY);
        CREATE TABLE child () INHERITS (parent)
        """)
    tables = db.attach("parted", "parent", name="both").rows()
    assert {table["name"]: table["primary_key"] for table in tables} == {"parted": "id", "parent": None}

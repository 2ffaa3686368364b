"""`why` names groups that are rows by their key, however the rule was counted."""


def test_every_operator_gives_the_key_of_a_live_row(db, pg):
    pg.execute("CREATE TABLE t AS SELECT 100 + n AS id, n % 3 AS a, n % 3 AS b FROM generate_series(1, 30) n")
    db.attach("t")
    options = {"item": ["a", "b"]}
    rules = db.mine_rules("t", count=2, name="rules", **options)
    results = (
        rules,
        db.evaluate("rules", "t"),
        db.mine_rules("t", count=2, connectives="AND", name="boolean", **options),
        db.query("t", "a=0", **options),
        db.compare("rules", old_where="@id > 0", new_where="@id > 1"),
    )
    keys = [set(range(101 + start, 131, 3)) for start in range(3)]
    for item in results:
        assert {int(row["group"]) for row in item.why(1)} in keys, item.name

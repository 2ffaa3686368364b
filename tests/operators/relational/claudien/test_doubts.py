"""Clauses that a CHECK declares are left out, and those that may be no rule come last, with their doubt."""

SHOP = """
CREATE SCHEMA shop; SET search_path = shop;
CREATE TYPE speed AS ENUM ('slow', 'plain', 'express');
CREATE TABLE depot AS SELECT id, 'Peru' AS country FROM generate_series(1, 3) id;
ALTER TABLE depot ADD PRIMARY KEY (id);
CREATE TABLE sale (id int PRIMARY KEY, depot int REFERENCES depot, state varchar(9), speed speed, paid boolean,
                   colour text, wrapping text, size text);
INSERT INTO sale SELECT n, 1 + n % 3, CASE WHEN n % 7 < 3 THEN 'open' ELSE 'closed' END,
    (enum_range(NULL::speed))[1 + n / 3 % 3], n / 3 % 3 = 2 OR n % 2 = 0,
    (ARRAY['red', 'blue', 'green', 'grey', 'pink'])[1 + n % 5],
    CASE WHEN n % 5 = 0 THEN 'foil' WHEN n % 11 < 5 THEN 'box' ELSE 'bag' END,
    CASE WHEN n = 1 THEN 'small' ELSE 'large' END
FROM generate_series(1, 400) n
"""
CHECKS = "ALTER TABLE sale ADD CHECK (state IN ('open', 'closed')), ADD CHECK (speed <> 'express' OR paid)"


def test_checks_are_left_out_and_doubted_clauses_come_last(db, pg):
    def mined():
        rows = db.mine_clauses("shop", key="sale", max_literals=1, name="found", force=True).rows()
        return {row["clause"]: row["doubt"] for row in rows}

    def doubts_of(clauses, *words):
        return {doubt for clause, doubt in clauses.items() if all(word in clause for word in words)}

    pg.execute(SHOP)
    db.attach(schema="shop")
    before = mined()
    assert None in doubts_of(before, "open", "closed") and None in doubts_of(before, "speed", "paid")
    assert not doubts_of(before, "true)", "false)")
    assert doubts_of(before, "red", "foil") == {None}
    assert doubts_of(before, "large") == {"chance"}
    assert doubts_of(before, "Peru") == {"lookup"}
    assert [doubt is None for doubt in before.values()] == sorted((d is None for d in before.values()), reverse=True)
    pg.execute(CHECKS)
    after = mined()
    declared = {clause for clause in before if "closed" in clause or ("speed" in clause and "paid" in clause)}
    assert before.keys() - after.keys() == {clause for clause in declared if before[clause] is None}

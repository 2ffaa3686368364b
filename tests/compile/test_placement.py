"""A placement stays with its piece of SQL through all that is built around it, and changes no code."""

from xdmsql.compile.placement import SHARD, by_shard, looked_up, on_shards
from xdmsql.steps import PlacementKind, Sql, Step, joined, sql, subquery


def test_placements_pass_through_templates_lists_and_subqueries():
    lookup = looked_up(Sql("items"), by=Sql("id"))
    inner = sql("SELECT {values} FROM {lookup}", values=joined(", ", [Sql("id"), SHARD]), lookup=lookup)
    query = sql("SELECT * FROM {rows} one", rows=subquery(by_shard(inner)))
    assert str(query) == "SELECT * FROM (SELECT id, 0 FROM items) one"
    (whole,) = (piece for piece in query.pieces if not isinstance(piece, str))
    assert whole.kind == PlacementKind.BY_SHARD
    assert whole.body.pieces == ("SELECT ", "id", ", ", *SHARD.pieces, " FROM ", *lookup.pieces)


def test_a_step_is_redirected_within_its_placements():
    def step(table):
        return on_shards(Step("rows", "TABLE {rows}", rows=looked_up(table)), merge=sql("TABLE {t}", t=table))

    assert step(Sql("old")).redirected(Sql("old"), Sql("new")).query() == step(Sql("new")).query()

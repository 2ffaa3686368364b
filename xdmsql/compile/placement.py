"""What a step may say of where its rows belong, for a source that is spread over the shards of a cluster.

Each function gives a piece of SQL a `Placement`, which one server ignores. SQL without one sees all rows, because the
runner gathers them for it. A placement is a field: `sql`, `joined` and `subquery` pass it on, but `code` does not.
"""

from xdmsql.steps import Placement, PlacementKind, Sql, Step

# Within `by_shard`: the shard's number from 0, and how many shards there are.
SHARD = Placement(PlacementKind.SHARD).around(Sql("0"))
SHARDS = Placement(PlacementKind.SHARDS).around(Sql("1"))


def by_shard(query: Sql, merge: Sql | None = None, instead: Sql | None = None) -> Sql:
    """Let each shard answer a query from its own rows. Tables that are not distributed are seen whole.

    The shards' answers are put together as they are, or by the query `merge`, which reads them as `partial`.
    `instead` is what the shards run, where `merge` needs more than the query gives.
    """
    return Placement(PlacementKind.BY_SHARD, merge=merge, instead=instead).around(query)


def on_shards(step: Step, merge: Sql | None = None, instead: Sql | None = None) -> Step:
    """Run a whole step `by_shard`. Without `merge`, its work table is distributed too."""
    step.placement = Placement(PlacementKind.BY_SHARD, merge=merge, instead=instead)
    return step


def rewritten(query: Sql, instead: Sql) -> Sql:
    """Within `by_shard`, have the shards run `instead`, which reads the same tables as the query."""
    return Placement(PlacementKind.REWRITTEN, instead=instead).around(query)


def placed(rows: Sql, by: Sql) -> Sql:
    """In a FROM within `by_shard`, have the rows that agree in the expression `by` on one shard.

    They are moved there unless they lie so already. Each shard must be able to make `rows` from its own, and `by`
    may call them `source`.
    """
    return Placement(PlacementKind.PLACED, by=by).around(rows)


def looked_up(rows: Sql, by: Sql | None = None) -> Sql:
    """In a FROM within `by_shard`, let each shard see all these rows, or at least those that `placed` would give it."""
    return Placement(PlacementKind.LOOKED_UP, by=by).around(rows)


def attached(rows: Sql) -> Sql:
    """Mark a user's table in the FROM of the one step that copies it."""
    return Placement(PlacementKind.ATTACHED).around(rows)

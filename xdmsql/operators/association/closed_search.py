"""The search for closed and for maximal itemsets."""

from xdmsql.compile.association import closed_itemsets as steps
from xdmsql.mining.basket_encoding import Encoding
from xdmsql.mining.eclat import Found, search
from xdmsql.postgres.runner import Runner


def search_closed(
    runner: Runner, encoding: Encoding, max_size: int | None, limit: int, *, maximal: bool, by_level: bool = False
) -> Found:
    """`max_size` only filters: a set is closed or maximal among all, however long.

    `by_level` says that items of one partition differ in the count that they need.
    """
    walk = steps.maximal_walk if maximal else steps.closed_walk
    if maximal and by_level:
        kept = steps.uncontained(search(runner, encoding, None, limit, walk).rows, max_size)
    else:
        kept = steps.unextended(search(runner, encoding, max_size, limit, walk).rows, max_size, maximal=maximal)
    rows = runner.run(kept, share=True)
    return Found(rows, {0: rows.rows})

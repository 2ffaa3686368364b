"""Counting units by bin in the digits of a sum, where most bins of most nodes have units.

A unit adds a power of ten that its bin selects, and PostgreSQL adds that to a sum of numerics by touching one digit.
So a unit is hashed once, for its node and class, and not once more for each parameter.
"""

from collections.abc import Sequence

from xdmsql.compile.classification.histogram_counts import Pack
from xdmsql.steps import Relation, Sql, Step

BASE = 10_000  # of a numeric's digits, each of which is sent as two bytes
HEAD, TAIL = 5, 1  # such pairs of bytes, that are sent before and after the counts
MOST_BINS = 8000  # of a pack, so that its sum stays within a numeric's range


def packed_histograms(encoded: Relation, node: Sql, packs: Sequence[Pack], classes: int, digits: int) -> Step:
    """Count the units of each node and class. The one row has those as `node * classes + class`, and bytes a pack.

    These have, for each node and class, the pack's counts from its last bin to its first, with so many `digits` each.
    """

    def counts(pack: Pack) -> str:
        place = f"b{pack.members[-1]}"
        for member, size in zip(pack.members[-2::-1], pack.sizes[-2::-1], strict=True):
            place = f"({place} * {size} + b{member})"
        # A digit at each end keeps the zeros there from being dropped.
        return f"numeric_send(sum(powers[{place}]) + 1 + powers[{pack.span // classes}])"

    # What array_append gives is expanded in memory, so that a subscript need not walk to its member.
    return Step(
        "histograms",
        """
        SELECT array_send(array_agg(cell)), {sent}
        FROM (SELECT array_append('[0:0]={{{base}}}'::numeric[] || ARRAY(
                         SELECT ('1e' || 4 * ({digits} * n + 1))::numeric FROM generate_series(1, {bins}) n
                     ), 0) AS powers OFFSET 0) power,
        LATERAL (SELECT ({node}) * {classes} + y AS cell, {counts}
                 FROM {encoded} unit
                 WHERE
                   {node} IS NOT NULL
                 GROUP BY 1) cell
        """,
        sent=Sql(", ".join(f"string_agg(p{number}, '')" for number in range(len(packs)))),
        base=BASE,
        digits=digits,
        bins=max(pack.span for pack in packs) // classes,
        node=node,
        classes=classes,
        counts=Sql(", ".join(f"{counts(pack)} AS p{number}" for number, pack in enumerate(packs))),
        encoded=encoded,
    ).with_settings(enable_sort="off", enable_memoize="off")

"""Counting the units of many tree nodes by bin and class, in one scan of the encoded units."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from xdmsql.compile.placement import by_shard
from xdmsql.steps import Relation, Sql, Step, array, joined, sql

_BITS_A_LISTED_BIN = 32  # of a mask, at which a list of bins makes shorter SQL
_MOST_SETS = 16  # each group of a grouping set carries the columns of all the others


@dataclass(frozen=True)
class Pack:
    """Parameters that are counted together, under one integer key: a group costs far less than a row.

    From its lowest digit, `key - start` holds the class, each member's bin and the node.
    """

    members: tuple[int, ...]
    sizes: tuple[int, ...]
    start: int
    span: int  # the keys of one node


def bin_at_most(parameter: int, last: int, *, without_missing: bool) -> Sql:
    return Sql(f"b{parameter} BETWEEN 1 AND {last}" if without_missing else f"b{parameter} <= {last}")


def bin_among(parameter: int, bins: Collection[int], size: int) -> Sql:
    if len(bins) == 1:
        return Sql(f"b{parameter} = {min(bins)}")
    if size > _BITS_A_LISTED_BIN * (len(bins) + 16):
        return sql("b{n}::integer = ANY ({bins})", n=parameter, bins=array(sorted(bins), "integer"))
    mask = bytearray(size // 8 + 1)
    for number in bins:
        mask[number // 8] |= 1 << number % 8
    return Sql(f"get_bit('\\x{mask.hex()}'::bytea, b{parameter}) = 1")


def histograms(encoded: Relation, node: Sql, packs: Sequence[Pack], classes: int) -> Step:
    """Count the units under each key. The one row has arrays as bytes: keys, counts, and for regression two sums.

    `node` is a unit's node from 0, or null if it is not to be counted.
    """

    def within_node(pack: Pack) -> str:
        terms, scale = ["y"] if classes else [], classes or 1
        for member, size in zip(pack.members, pack.sizes, strict=True):
            terms.append(f"b{member} * {scale}")
            scale *= size
        return " + ".join([*terms, str(pack.start)])

    keys = [f"node * {pack.span} + p{number}" for number, pack in enumerate(packs)]
    if len(packs) <= _MOST_SETS:
        names = ", ".join(f"k{number}" for number in range(len(packs)))
        key, groups = f"coalesce({names})", f"GROUPING SETS ({names})"
        whole_keys = ", ".join(f"{one} AS k{number}" for number, one in enumerate(keys))
    else:
        key, groups, whole_keys = "key", "key", f"unnest(ARRAY[{', '.join(keys)}]) AS key"
    totals = ["count(*)::integer", *([] if classes else ["sum(y)", "sum(y * y)"])]
    # The node is found twice, so that nothing else is done for the many units that are not counted.
    cells = sql(
        """
        SELECT {key} AS key, {totals}
        FROM (SELECT y, {whole_keys}
              FROM (SELECT y, {parts},
                      {node} AS node
                    FROM {encoded} unit
                    WHERE
                      {node} IS NOT NULL
                    OFFSET 0) unit) unit
        GROUP BY {groups}
        """,
        key=Sql(key),
        groups=Sql(groups),
        totals=joined(", ", (Sql(f"{total} AS t{n}") for n, total in enumerate(totals))),
        whole_keys=Sql(whole_keys),
        parts=joined(", ", (sql("{part} AS p{n}", part=Sql(within_node(pack)), n=n) for n, pack in enumerate(packs))),
        node=node,
        encoded=encoded,
    )
    # In order, so that floats add up alike whichever shard answers first.
    sums = ["sum(t0)::integer AS t0", *(f"sum(t{n} ORDER BY t{n}) AS t{n}" for n in range(1, len(totals)))]
    return Step(
        "histograms",
        "SELECT array_send(array_agg(key)), {arrays}\nFROM ({cells}) cell",
        arrays=joined(", ", (Sql(f"array_send(array_agg(t{n}))") for n in range(len(totals)))),
        cells=by_shard(cells, merge=Sql(f"SELECT key, {', '.join(sums)} FROM partial GROUP BY key")),
    ).with_settings(enable_sort="off")

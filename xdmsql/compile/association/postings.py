"""The steps that read a source by item: a posting is one spelling of an item, with the keys of its lines.

Postings depend on no threshold, and a later step unpacks only those of the items that it needs.
"""

from collections.abc import Sequence

from xdmsql.compile.association.grouping.gaps import gap_counts, gap_sums
from xdmsql.compile.placement import SHARD, SHARDS, looked_up, on_shards, placed
from xdmsql.compile.selection import Values
from xdmsql.steps import Relation, Sql, Step, sql, union_all

BYTES_A_PASS = 2**30  # on one connection; the arrays of a hash aggregate never spill to disk
_INTEGER_BYTES, _TEXT_BYTES = 10, 42  # of a member, while its array grows


def passes_for(rows: int, *, integers: int = 0, texts: int = 0) -> int:
    return 1 + rows * (integers * _INTEGER_BYTES + texts * _TEXT_BYTES) // BYTES_A_PASS


def by_channel(columns: str, channels: int) -> dict[str, Sql]:
    """Give the `channel` to select and the `key` to group by. Hashing a constant one takes a fifth of the time."""
    if channels == 1:
        return {"channel": Sql("0 AS channel"), "key": Sql(columns)}
    return {"channel": Sql("channel"), "key": Sql(f"channel, {columns}")}


def in_passes(lines: Sql, passes: int) -> list[Sql]:
    """Select the lines in several passes, each of which takes some of the groups."""
    template = "SELECT * FROM ({lines}) line WHERE (hash_array(ARRAY[group_key]) & 1048575) % {passes} = {number}"
    return [sql(template, lines=lines, passes=passes, number=n) for n in range(passes)] if passes > 1 else [lines]


def postings(lines: Sql, by: str, packed: Sequence[str], channels: int) -> Step:
    """Gather each `packed` column, one of them group_key, into arrays."""
    arrays = ", ".join(f"array_agg({column}) AS {column}" for column in packed)
    template = f"""
        SELECT {{channel}}, {by}, cardinality(array_agg(group_key))::bigint AS count, {arrays}
        FROM ({{lines}}) line GROUP BY {{key}}
        """
    return Step("postings", template, lines=lines, **by_channel(by, channels)).with_settings(enable_sort="off").kept()


def every(rows: Sql) -> Sql:
    return sql("SELECT * FROM {rows} posting", rows=rows)


def unpacked(rows: Sql, carried: Sequence[str], packed: Sequence[str]) -> Sql:
    """Select the lines of some postings."""
    # The planner expects 10 rows of an array and 1,000 of a series, so with this empty one it does not hash the lines.
    outputs = [*carried, *(f"unnest({column}) AS {column}" for column in packed), "generate_series(1, -count) AS many"]
    return sql(f"SELECT {', '.join(outputs)} FROM ({{rows}}) posting", rows=rows)


def numbered_keys(keys: Values, gaps: Sequence[str] = ()) -> Step:
    """Give each group a `position`, beside each of its spellings as `group_key`. On a cluster, they skip some.

    Text keys also count their units' `gaps`, and those that are missing or blank stay as nulls.
    """
    if "group_key" in keys.integers:
        template = """
            SELECT group_key, (row_number() OVER ()::integer - 1) * {step} + {start} AS position
            FROM (SELECT DISTINCT group_key FROM {keys} unit WHERE group_key IS NOT NULL) unit
            """
    else:
        template = """
            SELECT CASE WHEN key IS NOT NULL THEN group_key END AS group_key,
                   CASE WHEN key IS NOT NULL THEN (dense_rank() OVER (ORDER BY key)::integer - 1) * {step} + {start}
                   END AS position{gaps}
            FROM (SELECT *, {key} AS key FROM (SELECT group_key{counts} FROM {keys} unit GROUP BY 1) unit OFFSET 0) unit
            """
    parts = {"key": keys.value("group_key"), "keys": by_group(keys.query, keys), "step": SHARDS, "start": SHARD}
    return on_shards(Step("numbered_keys", template, gaps=_carried(gaps), counts=gap_counts(gaps), **parts)).kept()


def _carried(gaps: Sequence[str]) -> Sql:
    return Sql("".join(f", {name}" for name in gaps))


def by_group(lines: Sql, keys: Values) -> Sql:
    """Make lines a FROM item in which, on a cluster, those of one group lie on one shard."""
    return placed(sql("({lines})", lines=lines), by=keys.value("group_key"))


def key_count(numbered: Relation, gaps: Sequence[str] = ()) -> Step:
    """Count the groups, the positions, and the units with each gap."""
    counting = "SELECT coalesce(max(position) / {step} + 1, 0), coalesce(max(position) + 1, 0){sums} FROM {keys} key"
    merge = sql("SELECT sum(groups)::bigint, max(width){sums} FROM partial shard (groups, width)", sums=gap_sums(gaps))
    return on_shards(Step("group_count", counting, keys=numbered, step=SHARDS, sums=gap_sums(gaps)), merge).kept()


def key_range(keys: Values, gaps: Sequence[str], *, by_sorting: bool) -> Step:
    """Give the number of integer keys, the least, the greatest, and the number of units with each gap.

    `by_sorting` is faster on one connection, but holds all the keys in an array. Else they are bits of words, in which
    parallel workers can share.
    """
    alone = """
        SELECT coalesce(cardinality(keys), 0) AS count, keys[1] AS min, keys[cardinality(keys)] AS max{gaps}
        FROM (SELECT array_remove(array_agg(DISTINCT group_key ORDER BY group_key), NULL) AS keys{counts}
              FROM {keys} unit OFFSET 0) unit
        """
    shared = """
        SELECT coalesce(sum(bit_count(word::bit(64))), 0)::bigint AS count, min(min), max(max){sums}
        FROM (SELECT bit_or(1::bigint << (group_key & 63)::integer) AS word, min(group_key), max(group_key){counts}
              FROM {keys} unit GROUP BY group_key >> 6) word
        """
    parts = {"keys": by_group(keys.query, keys), "counts": gap_counts(gaps), "sums": gap_sums(gaps)}
    step = Step("group_count", alone if by_sorting else shared, gaps=_carried(gaps), **parts)
    merge = sql("SELECT sum(count)::bigint, min(min), max(max){sums} FROM partial", sums=gap_sums(gaps))
    return on_shards(step, merge).kept()


def positions(rows: Sql, keys: range | Relation, source: Values) -> Sql:
    """Select the `item` and `position` of each line of some postings. `keys` are numbered, or positions already."""
    lines = by_group(unpacked(rows, ["item"], ["group_key"]), source)
    if isinstance(keys, range):
        template = "SELECT item, (group_key - {least}::bigint)::integer AS position FROM {lines} line"
        return sql(f"{template} WHERE group_key IS NOT NULL", lines=lines, least=keys.start)
    return sql("SELECT item, position FROM {lines} line JOIN {keys} key USING (group_key)", lines=lines, keys=keys)


def rarest_first(bitmaps: Sequence[Relation], items: int) -> Sql:
    """Take the first `items` of bitmaps that are numbered from the commonest, and rank them from the rarest."""
    ranked = sql(
        "(SELECT {items} + 1 - item AS item, bits FROM ({bitmaps}) bitmap WHERE item <= {items})",
        items=items,
        bitmaps=union_all(map(every, bitmaps)),
    )
    return looked_up(ranked)

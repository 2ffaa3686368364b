"""The steps that count groups and items, and encode each group as a basket."""

from collections.abc import Sequence
from dataclasses import dataclass

from xdmsql.compile.association.postings import by_channel, by_group
from xdmsql.compile.placement import by_shard, on_shards
from xdmsql.compile.selection import Values
from xdmsql.steps import HASH_JOINS, Relation, Sql, Step, array, in_shard, sql, union_all


@dataclass(frozen=True)
class Groups:
    """Baskets before encoding. A channel is the items of one name and role."""

    keys: Values  # group_key, and the `gaps` as conditions
    memberships: Values  # group_key, channel, value
    channels: int
    gaps: Sequence[str] = ()


@dataclass(frozen=True)
class Item:
    channel: int
    value: str | int
    spellings: tuple[str | int, ...]
    count: int


def grouped(keys: Values, channels: Sequence[Sequence[Values]]) -> Groups:
    """Unite the queries that give the group_key and value of each channel."""
    parts = [(number, values) for number, channel in enumerate(channels) for values in channel]
    integers = frozenset.intersection(*(values.integers for _, values in parts))
    template = "SELECT group_key, {number} AS channel, {value} AS value FROM ({query}) found"
    value = Sql("value" if "value" in integers else 'value::text COLLATE "C"')
    query = union_all(sql(template, number=number, value=value, query=values.query) for number, values in parts)
    return Groups(keys, Values(query, integers), len(channels))


def frequent_items(groups: Groups, postings: Relation, min_count: int, most: int) -> Step:
    """List the frequent items from the commonest down, each with its spellings before trimming."""
    return Step(
        "frequent_items",
        """
        SELECT channel, {value}, {spellings}, sum(count)::bigint FROM ({counts}) item
        WHERE {value} IS NOT NULL
        GROUP BY 1, 2
        HAVING sum(count) >= {min_count}
        ORDER BY 4 DESC, 1, 2
        LIMIT {most}
        """,
        value=groups.memberships.value("value"),
        spellings=Sql("ARRAY[value]" if "value" in groups.memberships.integers else "array_agg(value)"),
        counts=by_shard(sql("SELECT channel, value, count FROM {postings} posting", postings=postings)),
        min_count=min_count,
        most=most,
    )


def commonest_items(groups: Groups, most: int) -> Step:
    counts = sql(
        """
        SELECT channel, {value} AS value, count(DISTINCT {key}) FROM {memberships} membership
        WHERE {value} IS NOT NULL AND {key} IS NOT NULL
        GROUP BY 1, 2
        """,
        value=groups.memberships.value("value"),
        key=groups.memberships.value("group_key"),
        memberships=by_group(groups.memberships.query, groups.memberships),
    )
    query = "SELECT channel, value, sum(count)::bigint FROM ({counts}) item GROUP BY 1, 2 ORDER BY 3 DESC, 2 LIMIT {n}"
    return Step("commonest_item", query, counts=by_shard(counts), n=most)


def groups_holding(groups: Groups, items: Sequence[tuple[int, str]], *, by_position: bool) -> Step:
    """Find the groups that have all the items, each given by channel and value."""
    return Step(
        "groups_holding",
        """
        SELECT {name} AS name
        FROM (SELECT key, row_number() OVER (ORDER BY key) AS position
              FROM (SELECT DISTINCT {key} AS key FROM ({keys}) unit) unit) unit
        WHERE key IN (SELECT {key} FROM ({memberships}) membership
                      JOIN unnest({channels}, {labels}) WITH ORDINALITY wanted (channel, label, place) USING (channel)
                      WHERE {value}::text = label
                      GROUP BY 1 HAVING count(DISTINCT place) = {size})
        """,
        name=Sql("position" if by_position else "key"),
        key=groups.keys.value("group_key"),
        value=groups.memberships.value("value"),
        keys=groups.keys.query,
        memberships=groups.memberships.query,
        channels=array((channel for channel, _ in items), "integer"),
        labels=array((label for _, label in items), "text"),
        size=len(items),
    )


def listed_groups(names: Relation) -> Step:
    return Step("groups", "SELECT name FROM {names} found ORDER BY name", names=names)


def numbered_postings(groups: Groups, postings: Relation, items: Sequence[Item], first: int) -> Sql:
    """Select the postings of some items, with a number for each as `item`."""
    spelt = [(item.channel, one, n) for n, item in enumerate(items, first) for one in sorted(set(item.spellings))]
    channels, values, numbers = zip(*spelt, strict=True)
    return sql(
        """
        SELECT item, count, group_key
        FROM {postings} posting JOIN unnest({channels}, {values}, {numbers}) item (channel, value, item) USING ({key})
        """,
        postings=postings,
        key=by_channel("value", groups.channels)["key"],
        channels=array(() if groups.channels == 1 else channels, "integer"),
        values=array(values, "bigint" if "value" in groups.memberships.integers else "text"),
        numbers=array(numbers, "integer"),
    )


def baskets(positions: Sql) -> Step:
    """Encode each group as the sorted ranks of its frequent items."""
    return Step(
        "baskets",
        f"""
        SELECT cardinality(items) AS size, items
        FROM (SELECT array_agg(DISTINCT item ORDER BY item) AS items
              FROM ({{positions}}) membership WHERE {in_shard("position")}
              GROUP BY position) basket
        """,
        positions=positions,
    ).with_settings(**HASH_JOINS)


def no_baskets() -> Step:
    return Step("baskets", "SELECT 1 AS size, ARRAY[0] AS items LIMIT 0")


def basket_statistics(encoded: Relation) -> Step:
    step = Step(
        "basket_statistics",
        """
        SELECT coalesce(sum(size), 0), coalesce(sum(size::float8 * (size - 1) / 2), 0), coalesce(max(size), 0)
        FROM {baskets} basket
        """,
        baskets=encoded,
    )
    merge = Sql("SELECT sum(size)::bigint, sum(pairs), max(longest) FROM partial shard (size, pairs, longest)")
    return on_shards(step, merge).kept()

"""The steps that give each group its number, partition, weight and items."""

from collections.abc import Iterable, Sequence

from xdmsql.compile.association.basket_tables import ConsecutiveGroups, Lines
from xdmsql.compile.association.grouping.gaps import gap_sums
from xdmsql.compile.association.grouping.source_lines import Keys, has_keys, key_list
from xdmsql.compile.selection import Values
from xdmsql.steps import HASH_JOINS, Relation, Sql, Step, in_shard, sql

# For the weightings that go by a group's own items: what is gathered of them, and the weight that follows.
BY_CONTENT = {
    "DISTINCT": (
        "array_agg(DISTINCT item ORDER BY item)",
        "(id = min(id) OVER (PARTITION BY part, feature, content))::integer::bigint",
    ),
    "SIZE": ("count(DISTINCT thing)", "coalesce(content, 0)"),
}


def key_summary(found: Relation, keys: Keys, gaps: Iterable[str]) -> Step:
    """Count the groups, give their least and greatest group_key, and count the units with each gap."""
    template = "SELECT count(*) FILTER (WHERE {present}), min(group_key), max(group_key){sums} FROM {found} basket"
    return Step("key_summary", template, present=has_keys(keys), sums=gap_sums(gaps), found=found)


def value_summary(found: Relation, values: Relation, keys: Keys) -> Step:
    """Give the weights' total and decimals, how many lack, a wrong one, and how many are negative, with one."""
    return Step(
        "value_summary",
        """
        SELECT coalesce(sum(amount), 0), coalesce(max(min_scale(amount)), 0), coalesce(sum(lacking), 0)::bigint,
               min(wrong), count(*) FILTER (WHERE least < 0),
               min(ARRAY[name::text, least::numeric::text]) FILTER (WHERE least < 0)
        FROM {found} basket JOIN {values} value USING ({keys})
        """,
        found=found,
        values=values,
        keys=key_list(keys),
    ).with_settings(**HASH_JOINS)


def numbered(found: Relation, keys: Keys, least_groups: int, values: Relation | None, scale: int) -> Step:
    return Step(
        "numbered_groups",
        """
        SELECT row_number() OVER (ORDER BY {order})::integer - 1 AS id, {part} AS part, {keys}, name,
               {lacking}{weight}::bigint AS weight
        FROM (SELECT *, {groups} AS groups FROM {found} basket WHERE {present}) basket {values}
        WHERE groups >= {least}
        """,
        order=Sql(", ".join(sorted(keys, key=lambda key: key != "partition"))),
        part=Sql("dense_rank() OVER (ORDER BY partition)::integer - 1" if "partition" in keys else "0"),
        keys=key_list(keys),
        lacking=Sql("".join(f"NULL::text AS {key}, " for key in ("partition", "feature") if key not in keys)),
        weight=sql("round(coalesce(amount, 0) * {unit}::numeric)", unit=f"1e{scale}") if values else 1,
        groups=Sql("count(*) OVER (PARTITION BY partition)" if least_groups > 1 else "1"),
        found=found,
        values=sql("LEFT JOIN {v} value USING ({keys})", v=values, keys=key_list(keys)) if values else Sql(""),
        least=least_groups,
        present=has_keys(keys),
    ).with_settings(**HASH_JOINS)


def consecutive(found: Relation, keys: range, *, by_position: bool) -> ConsecutiveGroups:
    """Stand in for the table of `numbered`, where the groups have no other keys than these, and no values."""
    first_name = 1 if by_position else keys.start
    query = sql(
        """
        (SELECT id, 0 AS part, id + {least}::bigint AS group_key, id + {first_name}::bigint AS name,
                NULL::text AS partition, NULL::text AS feature, 1::bigint AS weight
         FROM (SELECT generate_series(0, {last})) basket (id))
        """,
        least=keys.start,
        first_name=first_name,
        last=len(keys) - 1,
    )
    return ConsecutiveGroups(query.code, keys, first_name, rows=len(keys), kept=found.kept)


def item_lines(
    postings: Relation, groups: Relation, meant: Relation, keys: Keys, read: Values, details: Sequence[str], size: int
) -> Lines:
    parts = sql("JOIN (SELECT DISTINCT partition, part FROM {groups} basket) part USING (partition)", groups=groups)
    partitioned = "partition" in keys
    meaningful = sql(
        """
        SELECT posting.*, {part} AS part, item, own, thing
        FROM {postings} posting JOIN {meant} meaning ON (meaning.channel, spelling) = (posting.channel, posting.value)
        {parts}
        """,
        part=Sql("part" if partitioned else "0"),
        postings=postings,
        meant=meant,
        parts=parts if partitioned else Sql(""),
    )
    more_keys = ["feature"] if "feature" in keys else []
    return Lines(meaningful, groups, read.value("group_key"), more_keys, details, partitioned, size)


def contents(lines: Lines, weighting: str) -> Step:
    return _gathered("group_contents", f"id, {BY_CONTENT[weighting][0]} AS content", lines.where(Sql("own")))


def item_lists(lines: Lines) -> Step:
    """List each group that has items, with those as a sorted array."""
    columns = "id, min(part) AS part, min(weight) AS weight, array_agg(DISTINCT item ORDER BY item) AS items"
    return _gathered("group_items", columns, lines)


def _gathered(name: str, columns: str, lines: Lines) -> Step:
    template = f"SELECT {columns} FROM {{lines}} line WHERE {in_shard('id')} GROUP BY id"
    return Step(name, template, lines=lines.rows("thing")).with_settings(**HASH_JOINS)


def weighed(groups: Relation, filled: Relation, weighting: str) -> Step:
    """Weigh groups by their contents. Of equal groups under DISTINCT, the first has all the weight."""
    return Step(
        "groups",
        """
        SELECT id, part, group_key, partition, feature, name, {weight} AS weight
        FROM {groups} basket LEFT JOIN {filled} filled USING (id)
        """,
        weight=Sql(BY_CONTENT[weighting][1]),
        groups=groups,
        filled=filled,
    ).with_settings(**HASH_JOINS)


def partitions(groups: Relation, most: int) -> Step:
    """List each partition's value, groups, weight, and Kish's effective sample size."""
    return Step(
        "partitions",
        """
        SELECT min(partition), count(*), sum(weight)::bigint,
               coalesce(sum(weight) ^ 2 / nullif(sum(weight::numeric * weight), 0), 0)::float8
        FROM {groups} basket GROUP BY part ORDER BY part LIMIT {most}
        """,
        groups=groups,
        most=most,
    )

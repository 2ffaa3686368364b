"""The steps that give found itemsets their ids and texts."""

from collections.abc import Sequence
from dataclasses import dataclass

from xdmsql.compile.association.basket_tables import Totals
from xdmsql.compile.rule_pruning import top_itemsets
from xdmsql.steps import Sql, Step, all_of, array, in_shard, joined, lookup, sql

# By size and then by members: the binary form starts with the size, and bytes compare twice as fast as arrays.
_SHORTEST_FIRST = "array_send(members)"
KEY_BYTES = 8


@dataclass(frozen=True)
class Member:
    """An item of one partition, as itemsets have it. Its number is its place in a list of these."""

    text: str
    roles: tuple[bool, ...]  # for each schema, whether it may stand there
    item: int = 0  # in `Baskets.items`
    part: int = 0
    realm: int = 0  # only members of one realm go together
    least: int = 1  # the support of its level
    label: str | None = None
    required: bool = False


def of_members(values: Sequence[str]) -> Sql:
    """Make an array with the value for each number in `members`."""
    return sql("ARRAY(SELECT {values} ->> number FROM unnest(members) number)", values=lookup(values))


def of_first_member(values: Sequence[int]) -> Sql:
    if len(set(values)) <= 1:
        return Sql(str(max(values, default=0)))
    return sql("({values})[members[1] + 1]", values=array(values, "integer"))


def within(members: Sequence[Member], side: int, least: int, most: int | None) -> Sql:
    """Test whether an itemset has the required items of a schema, and a size that fits."""
    conditions = [sql("cardinality(members) >= {least}", least=least)] if least > 1 else []
    conditions += [sql("cardinality(members) <= {most}", most=most)] if most else []
    return all_of([*conditions, has_required([one.required and one.roles[side] for one in members], members)])


def has_required(wanted: Sequence[bool], members: Sequence[Member]) -> Sql:
    items = {one.item for one, is_wanted in zip(members, wanted, strict=True) if is_wanted}
    numbers = ([n for n, one in enumerate(members) if one.item == item] for item in sorted(items))
    return all_of(sql("members && {numbers}", numbers=array(own, "integer")) for own in numbers)


def described(itemsets: Sql, members: Sequence[Member], *, labelled: bool, with_least: bool = False) -> Sql:
    """Adds `part`, the members' labels as `titles`, and the lowest of their supports as `least`."""
    columns = [Sql("*"), sql("{part} AS part", part=of_first_member([one.part for one in members]))]
    if labelled:
        columns.append(sql("{titles} AS titles", titles=of_members([one.label or one.text for one in members])))
    if with_least:
        lowest = "(SELECT min(({least})[number + 1]) FROM unnest(members) number) AS least"
        columns.append(sql(lowest, least=array((one.least for one in members), "bigint")))
    return sql("(SELECT {columns} FROM ({itemsets}) itemset)", columns=joined(", ", columns), itemsets=itemsets)


def such_that(itemsets: Sql, condition: Sql) -> Sql:
    return sql("SELECT * FROM ({itemsets}) itemset WHERE {condition}", itemsets=itemsets, condition=condition)


def numbered_itemsets(itemsets: Sql) -> Step:
    """Give itemsets an id, and a `key` of KEY_BYTES a member, which hashes far faster than an array."""
    return Step(
        "itemsets",
        f"""
        SELECT row_number() OVER (ORDER BY (part::bigint << 32) + cardinality(members), key) AS id, *
        FROM (SELECT *, substr({_SHORTEST_FIRST}, 21) AS key FROM {{itemsets}} itemset OFFSET 0) itemset
        """,
        itemsets=itemsets,
    )


def written_out(itemsets: Sql) -> Step:
    return Step("unfolded", f"SELECT * FROM ({{itemsets}}) itemset WHERE {in_shard('count')}", itemsets=itemsets)


def itemset_result(itemsets: Sql, totals: Totals, top: int | None, *, labelled: bool) -> Step:
    return Step(
        "itemsets",
        """
        SELECT row_number() OVER (ORDER BY part, {order}) AS id, {partition}labels AS items, {labels}
               cardinality(members) AS size, {count} AS count, count / {groups}::float8 AS support
        FROM {itemsets} itemset
        """,
        order=Sql("place" if top else _SHORTEST_FIRST),
        partition=partition_column(totals, Sql("part")),
        labels=Sql("titles AS labels," if labelled else ""),
        count=totals.true_weight(Sql("count")),
        groups=totals.weight(Sql("part")),
        itemsets=top_itemsets(itemsets, top) if top else itemsets,
    )


def partition_column(totals: Totals, part: Sql) -> Sql:
    """Write the column `partition` with its comma for a select list, or nothing without partitions."""
    if not totals.partitioned:
        return Sql("")
    values = lookup([one.value for one in totals.partitions])
    return sql("{column} ", column=sql("{values} ->> {part} AS partition,", values=values, part=part))

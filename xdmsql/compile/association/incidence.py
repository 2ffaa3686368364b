"""The steps that lay out baskets for bitmaps, and look items up by what users call them."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from xdmsql.compile.association.basket_tables import Baskets, Lines
from xdmsql.steps import HASH_JOINS, Relation, Sql, Step, array, array_text, joined, sql


def placed_groups(baskets: Baskets) -> Sql:
    """A group's id is its `position` in bitmaps, since the ids of one part lie together."""
    return sql("(SELECT id AS position, name, part, feature, weight FROM {groups} one)", groups=baskets.groups)


def parts(baskets: Baskets, **bounds: Sequence[int]) -> Sql:
    """Select each part's `partition`, the `start` and `size` of its positions, its weight as `groups`, and `bounds`."""
    each = baskets.partitions
    numbers = {"size": [one.groups for one in each], "groups": [one.weight for one in each], **bounds}
    return sql(
        """
        (SELECT (place - 1)::integer AS part, partition, cases, size::integer,
                (sum(size) OVER (ORDER BY place) - size)::integer AS start, {others}
         FROM unnest({partitions}::text[], {cases}::float8[], {numbers})
              WITH ORDINALITY part (partition, cases, size, {others}, place))
        """,
        partitions=array_text(one.value for one in each),
        cases=array_text(None if one.cases is None else repr(one.cases) for one in each),
        numbers=joined(", ", (array(values, "bigint") for values in numbers.values())),
        others=Sql(", ".join(list(numbers)[1:])),
    )


def heaviest(baskets: Baskets) -> Step:
    return Step("heaviest_group", "SELECT coalesce(max(weight), 0) FROM {groups} one", groups=baskets.groups)


def renumbered(known: Sql, numbers: Mapping[int, int]) -> Sql:
    """Give an item of the baskets its number among those that are asked about, or else 0."""
    table = array((numbers.get(item, 0) for item in range(max(numbers, default=0) + 1)), "integer")
    return sql("coalesce(({table})[{known} + 1], 0)", table=table, known=known)


def _numbered_lines(baskets: Baskets, numbers: Mapping[int, int]) -> Lines:
    """Keep the lines of the items in `numbers`, and give each posting its `number`."""
    lines = baskets.lines.of_items(numbers)
    number = renumbered(Sql("item"), numbers)
    numbered = sql("SELECT *, {number} AS number FROM ({postings}) posting", number=number, postings=lines.postings)
    return replace(lines, postings=numbered)


def memberships(baskets: Baskets, numbers: Mapping[int, int]) -> Sql:
    """Select the `position` and `item` of each membership of the items in `numbers`. One may come repeatedly."""
    lines = _numbered_lines(baskets, numbers).rows("number")
    return sql("SELECT id AS position, number AS item FROM {lines} line", lines=lines)


def postings(baskets: Baskets, numbers: Mapping[int, int]) -> Sql:
    """Select the postings of the items in `numbers`, with that number as `item`."""
    numbered = _numbered_lines(baskets, numbers).postings
    return sql("SELECT number AS item, group_key FROM ({postings}) posting", postings=numbered)


def items_called(items: Relation, words: Collection[str], *, any_case: bool) -> Step:
    """Find the item, channel, name, value and label of the items with one of the words as value or label."""
    fold = 'lower({} COLLATE "C")' if any_case else "{}"
    matches = (f"{fold.format(column)} IN (SELECT {fold.format('word')} FROM word)" for column in ("value", "label"))
    return Step(
        "named_items",
        f"""
        WITH word AS (SELECT unnest({{words}}) AS word)
        SELECT item, channel, name, value, label FROM {{items}} item WHERE {" OR ".join(matches)} ORDER BY item
        """,
        items=items,
        words=array(words, "text"),
    ).with_settings(**HASH_JOINS)


def listed_groups(groups: Sql, partition: str | None, parts: Sql, columns: Sequence[str], weight: Sql | None) -> Step:
    return Step(
        "groups",
        "SELECT {shown} FROM ({groups}) one JOIN {parts} part USING (part) WHERE {chosen} ORDER BY {columns}",
        shown=joined(", ", [*map(Sql, columns), *([weight] if weight else [])]),
        columns=Sql(", ".join(columns)),
        groups=groups,
        parts=parts,
        chosen=Sql("true") if partition is None else sql("partition = {value}", value=partition),
    )

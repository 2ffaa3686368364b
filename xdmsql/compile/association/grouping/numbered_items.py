"""The steps that turn the values that were read into numbered items."""

from collections.abc import Mapping, Sequence
from itertools import pairwise

from xdmsql.compile.xpath.scalars import Text, to_number, trimmed
from xdmsql.steps import HASH_JOINS, Relation, Sql, Step, array, joined, lookup, sql

NO_LABELS = Sql("(SELECT ''::text AS name, ''::text AS value, ''::text AS label LIMIT 0)")

_NUMBER = to_number(Text(Sql("value"))).sql


def spellings(postings: Relation, channel_names: Sequence[str]) -> Step:
    return Step(
        "spellings",
        """
        SELECT channel, {names} ->> channel AS name, spelling, {value} AS value, count
        FROM (SELECT channel, value AS spelling, sum(count) AS count
              FROM {postings} posting GROUP BY 1, 2 OFFSET 0) spelt
        WHERE {value} <> ''
        """,
        names=lookup(channel_names),
        value=trimmed(Text(Sql('spelling::text COLLATE "C"'))),
        postings=postings,
    )


def quantiles(spelt: Relation, bins: Mapping[str, int]) -> Step:
    """Give for each name: a value that is no number, how often those occur, how many values there are, and the cuts.

    Equal values stay together, in the range that their middle falls in.
    """
    return Step(
        "quantiles",
        """
        SELECT name, min(wrong), coalesce(sum(count) FILTER (WHERE number IS NULL), 0)::bigint, count(*),
               coalesce(array_agg(number ORDER BY number) FILTER (WHERE starts), '{{}}')
        FROM (SELECT *, bin > lag(bin) OVER (PARTITION BY name ORDER BY number) AS starts
              FROM (SELECT *, div((2 * sum(count) OVER (PARTITION BY name ORDER BY number) - count)
                                  * ({bins} ->> name)::integer, 2 * sum(count) OVER (PARTITION BY name)) AS bin
                    FROM (SELECT name, number, sum(count) AS count, min(value) FILTER (WHERE number IS NULL) AS wrong
                          FROM (SELECT *, {number} AS number FROM {spelt} spelt WHERE {bins} ? name) spelt
                          GROUP BY name, number) spelt) spelt) spelt
        GROUP BY name
        """,
        bins=lookup(bins),
        number=_NUMBER,
        spelt=spelt,
    )


def range_names(cuts: Sequence[float]) -> list[str]:
    bounds = ["-inf", *(repr(cut + 0.0).removesuffix(".0") for cut in cuts), "inf"]
    return [f"[{low},{high})" for low, high in pairwise(bounds)]


def meanings(spelt: Relation, cuts: Mapping[str, Sequence[float]], ancestry: Sql) -> Step:
    """List what each spelling stands for: its `own` item, and that one's ancestors. Equal `thing`s read the same."""
    ranges = (
        sql(
            "WHEN name = {name} THEN {ranges} ->> width_bucket({number}, {cuts})",
            name=name,
            ranges=lookup(range_names(edges)),
            number=_NUMBER,
            cuts=array(map(repr, edges), "float8"),
        )
        for name, edges in cuts.items()
    )
    return Step(
        "meanings",
        """
        WITH own AS (SELECT channel, spelling, name, CASE WHEN false THEN '' {ranges} ELSE value END AS value
                     FROM {spelt} spelt)
        SELECT *, dense_rank() OVER (ORDER BY channel, name COLLATE "C", value COLLATE "C")::integer - 1 AS item,
               dense_rank() OVER (ORDER BY name COLLATE "C", value COLLATE "C")::integer AS thing
        FROM (SELECT *, true AS own FROM own
              UNION ALL
              SELECT channel, spelling, ancestor_name, ancestor, false FROM own JOIN {ancestry} link USING (name, value)
        ) meaning
        """,
        ranges=joined("\n", ranges),
        spelt=spelt,
        ancestry=ancestry,
    ).with_settings(**HASH_JOINS)


def items(meant: Relation, ancestry: Sql, labels: Sql, *, several_names: bool) -> Step:
    return Step(
        "items",
        """
        WITH item AS (SELECT DISTINCT item, channel, name, value FROM {meant} meaning)
        SELECT item, channel, name, value, {text} AS text, coalesce(label, value) AS label,
               coalesce(level, 0) AS level, coalesce(ancestors, '{{}}') AS ancestors
        FROM item
        LEFT JOIN {labels} label USING (name, value)
        LEFT JOIN (SELECT DISTINCT ancestor_name AS name, ancestor AS value, level FROM {ancestry} link) height
        USING (name, value)
        LEFT JOIN (SELECT link.name, link.value, array_agg(item ORDER BY item) AS ancestors
                   FROM {ancestry} link JOIN item ON (item.name, item.value) = (ancestor_name, ancestor)
                   GROUP BY 1, 2) above USING (name, value)
        """,
        text=Sql("name || '=' || value" if several_names else "value"),
        meant=meant,
        ancestry=ancestry,
        labels=labels,
    ).with_settings(**HASH_JOINS)


def matching(found: Relation, text: str) -> Step:
    """Find the items that a user may mean: by their text, value or label, or else by those in any letter case.

    A category gives way to a member of the same name.
    """
    # In the C locale, lower() would fold only ASCII.
    letters = {one.upper(): one.lower() for one in text if len(one.upper()) == len(one.lower()) == 1}

    def folded(value: Sql) -> Sql:
        return sql("translate({v}, {upper}, {lower})", v=value, upper="".join(letters), lower="".join(letters.values()))

    return Step(
        "matching_items",
        """
        SELECT item, channel, text FROM (
            SELECT *, rank() OVER (ORDER BY text = {text} DESC, {text} IN (value, name || '=' || value) DESC,
                                            label = {text} DESC, level) AS place
            FROM {items} item
            WHERE ARRAY[{folded}] && ARRAY[{wanted}]) item
        WHERE place = 1 ORDER BY item
        """,
        items=found,
        folded=joined(", ", (folded(Sql(one)) for one in ("value", "label", "name || '=' || value"))),
        wanted=folded(sql("{text}::text", text=text)),
        text=text,
    )


def alike(found: Relation, text: str) -> Step:
    """List some items to suggest in place of one that there is not."""
    return Step(
        "alike_items",
        "SELECT text FROM {items} item ORDER BY abs(length(text) - {length}), text LIMIT 5000",
        items=found,
        length=len(text),
    )

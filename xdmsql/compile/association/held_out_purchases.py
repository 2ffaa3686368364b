"""The steps that hold purchases back from a recommender, and score its offers against them."""

from dataclasses import replace
from fractions import Fraction
from math import ceil

from xdmsql.compile.association.basket_tables import Baskets, ConsecutiveGroups, Lines
from xdmsql.compile.association.item_neighbours import shuffled
from xdmsql.steps import HASH_JOINS, Relation, Sql, Step, in_shard, sql

HELD_OUT_SHARE = 0.2  # of the lines by time, or else of the groups


def drawn_items(baskets: Baskets) -> Step:
    """Draw one `thing` of each group that has several. It rides in the low bits of the least sort key."""
    return Step(
        "drawn_items",
        f"""
        SELECT id, (min({{shuffled}} >> 31 << 31 | thing) & 2147483647)::integer AS thing
        FROM {{lines}} line WHERE {in_shard("id")} GROUP BY id HAVING min(thing) < max(thing)
        """,
        lines=baskets.lines.where(Sql("own")).rows("thing"),
        shuffled=shuffled("thing"),
    ).with_settings(enable_sort="off", **HASH_JOINS)


def hidden_items(drawn: Relation) -> Step:
    """Choose some of the `drawn_items`."""
    template = "SELECT * FROM {drawn} drawn ORDER BY hashint4(id), id LIMIT {count}"
    count = max(ceil(Fraction(str(HELD_OUT_SHARE)) * (drawn.rows - 1)), 1)
    return Step("hidden_items", template, drawn=drawn, count=count)


def split_lines(baskets: Baskets, hidden: Relation | None) -> Step:
    """List the lines with `later`, which marks those to hold out: the `hidden` ones, or by their own mark or time."""
    if hidden:
        template = f"""
            SELECT line.*, hidden.id IS NOT NULL AS later FROM {{lines}} line
            LEFT JOIN {{hidden}} hidden USING (id, thing) WHERE {in_shard("id")}
            """
    elif "later" in baskets.lines.details:
        template = f"SELECT * FROM {{lines}} line WHERE {in_shard('id')}"
    else:
        template = """
            WITH line AS (SELECT * FROM {lines} line)
            SELECT *, time > (SELECT least(percentile_disc(1 - {share}) WITHIN GROUP (ORDER BY time),
                                           max(time) FILTER (WHERE time < (SELECT max(time) FROM line)))
                              FROM line) AS later
            FROM line
            """
    step = Step("split_lines", template, lines=baskets.lines.rows("own", "thing"), hidden=hidden, share=HELD_OUT_SHARE)
    return step.with_settings(**HASH_JOINS)


def earlier_ids(split: Relation) -> Step:
    """List the groups that have a line which is not held out."""
    template = f"SELECT DISTINCT id FROM {{split}} line WHERE later IS NOT true AND {in_shard('id')}"
    return Step("earlier_ids", template, split=split).with_settings(enable_sort="off")


def earlier_groups(baskets: Baskets, ids: Relation) -> Step:
    """Number anew the groups of `earlier_ids`. Their `group_key` is their old id."""
    return Step(
        "earlier_groups",
        """
        SELECT row_number() OVER (ORDER BY id)::integer - 1 AS id, part, id AS group_key, partition, feature, name,
               weight
        FROM {groups} basket JOIN {ids} earlier USING (id)
        """,
        groups=baskets.groups,
        ids=ids,
    ).with_settings(**HASH_JOINS)


def all_groups(baskets: Baskets) -> ConsecutiveGroups:
    """Stand in for `earlier_groups` where none is lost, so that lines need no join to find their group."""
    template = "(SELECT id, part, id AS group_key, partition, feature, name, weight FROM {groups} basket)"
    query, count = sql(template, groups=baskets.groups), baskets.groups.rows
    return ConsecutiveGroups(query.code, range(count), inputs=query.inputs, rows=count)


def earlier_postings(baskets: Baskets, split: Relation) -> Step:
    """Gather each item's lines that are not held out. An item has one `thing`, and an evaluation one part."""
    return Step(
        "earlier_postings",
        f"""
        SELECT 0 AS part, posting.*, channel
        FROM (SELECT item, own, min(thing) AS thing, count(*), array_agg(id) AS group_key{{time}} FROM {{split}} line
              WHERE later IS NOT true AND {in_shard("item")} GROUP BY item, own) posting
        JOIN {{items}} item USING (item)
        """,
        split=split,
        items=baskets.items,
        time=Sql(", array_agg(time) AS time" if "time" in baskets.lines.details else ""),
    ).with_settings(enable_sort="off", **HASH_JOINS)


def earlier_lines(lines: Lines, postings: Relation, groups: Relation) -> Lines:
    details, rows = [one for one in lines.details if one == "time"], sql("SELECT * FROM {rows} one", rows=postings)
    return replace(lines, postings=rows, groups=groups, key=Sql("group_key"), details=details)


def wanted_items(baskets: Baskets, split: Relation, groups: Relation, *, repeats: bool) -> Step:
    """List by `text` the held-out items of the earlier groups. Without `repeats`, only those new to the group."""
    return Step(
        "wanted_items",
        f"""
        SELECT basket.id, text
        FROM (SELECT * FROM {{split}} line
              WHERE id IN (SELECT id FROM {{split}} line WHERE later AND {in_shard("id")}) OFFSET 0) line
        JOIN {{groups}} basket ON group_key = line.id JOIN {{items}} item USING (item)
        WHERE channel = ANY ({{heads}}::integer[])
        GROUP BY 1, 2 HAVING {{test}}(later IS true)
        """,
        split=split,
        groups=groups,
        items=baskets.items,
        heads=[number for number, channel in enumerate(baskets.channels) if channel.schemas[1]],
        test=Sql("bool_or" if repeats else "bool_and"),
    ).with_settings(**HASH_JOINS)


def scored_groups(groups: Relation, wanted: Relation) -> Step:
    template = "SELECT * FROM {groups} basket WHERE id IN (SELECT id FROM {wanted} wanted)"
    return Step("scored_groups", template, groups=groups, wanted=wanted).with_settings(**HASH_JOINS)


def most_popular(earlier: Baskets) -> Step:
    """Number the earlier items that may be heads, as `item_neighbours.known_items` does, by their groups."""
    return Step(
        "most_popular",
        """
        SELECT (row_number() OVER (ORDER BY groups DESC, item))::integer AS offer, text, 0 AS popularity
        FROM (SELECT item, (SELECT count(DISTINCT id) FROM (SELECT unnest(group_key) AS id) line) AS groups
              FROM ({postings}) posting WHERE own) counted
        JOIN {items} item USING (item) WHERE channel = ANY ({heads}::integer[])
        """,
        postings=earlier.lines.postings,
        items=earlier.items,
        heads=[number for number, channel in enumerate(earlier.channels) if channel.schemas[1]],
    ).with_settings(**HASH_JOINS)


def by_text(offers: Relation, known: Relation) -> Sql:
    return sql("(SELECT id, text FROM {offers} offer JOIN {known} known USING (offer))", offers=offers, known=known)


def heads_by_text(offers: Relation, rules: Sql, most: int) -> Sql:
    """Select each group's first items among the heads that `recommendations.offers` found."""
    return sql(
        """
        (SELECT id, text
         FROM (SELECT position AS id, text, row_number() OVER (PARTITION BY position ORDER BY min(place), text) AS rank
               FROM {offers} offer JOIN {rules} rule USING (id), unnest(head) text GROUP BY 1, 2) offer
         WHERE rank <= {most})
        """,
        offers=offers,
        rules=rules,
        most=most,
    )


def scores(offers: Sql, wanted: Relation, most: int) -> Step:
    """Give the precision, its standard error, the recall, the hit rate, and the share of groups with any offer."""
    return Step(
        "offer_scores",
        """
        SELECT avg(hits)::float8 / {most}, stddev_samp(hits)::float8 / {most} / sqrt(count(*)),
               avg(hits::numeric / size)::float8, avg((hits > 0)::integer)::float8, avg(served::integer)::float8
        FROM (SELECT count(*) AS size, count(offer.id) AS hits, count(served.id) > 0 AS served
              FROM {wanted} wanted
              LEFT JOIN {offers} offer USING (id, text)
              LEFT JOIN (SELECT DISTINCT id FROM {offers} offer) served USING (id)
              GROUP BY wanted.id) basket
        """,
        offers=offers,
        wanted=wanted,
        most=most,
    ).with_settings(**HASH_JOINS)

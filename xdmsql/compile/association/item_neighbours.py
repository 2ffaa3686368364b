"""The steps that find each item's nearest items by counting pairs, and sum those into offers.

A recommender's rows are rules with one item as head. Those with one item as body are its neighbours. Those with
no body come first, one for each item from the most popular, so their ids number the items.
"""

from xdmsql.compile.association.basket_tables import Baskets, Lines
from xdmsql.compile.private_values import private_pattern, private_value
from xdmsql.steps import HASH_JOINS, Relation, Sql, Step, array, in_shard, joined, sql

ITEMS_A_GROUP = 40  # the latest that count for pairs. More cost their square, and blur the neighbours.
LEAST_TOGETHER = 2
_HEAD_POWER = 0.45  # of the neighbour's count in the divisor: 0 gives confidence, and 0.5 the cosine
_HALF_LIFE = 0.15  # of a purchase's weight, as a share of the time that the data spans
_UNIT = 2**20  # scores are summed as whole numbers of these, so that no order of adding changes a rank


def purchases(baskets: Baskets) -> Step:
    """List each group's items once, with the latest `time` and its `recency` in the group, from 1."""
    return Step(
        "purchases",
        f"""
        SELECT *, row_number() OVER (PARTITION BY id ORDER BY time DESC NULLS LAST, {{shuffled}}, item) AS recency
        FROM (SELECT id, item, {{time}}::float8 AS time FROM {{lines}} line
              WHERE {in_shard("id")} GROUP BY id, item) purchase
        """,
        shuffled=shuffled("item"),
        time=Sql("max(time)" if "time" in baskets.lines.details else "NULL"),
        lines=baskets.lines.where(Sql("own")).rows(),
    ).with_settings(**HASH_JOINS)


def private_items(baskets: Baskets) -> Step:
    """Find the secrets and contact details among the items that only a wildcard reached."""
    alike: dict[str, list[str]] = {}
    for channel in (one for one in baskets.channels if not one.is_named):
        alike.setdefault(private_pattern(channel.name), []).append(channel.name)
    tests = (
        sql("(name = ANY ({names}) AND {test})", names=array(names, "text"), test=private_value(Sql("value"), names[0]))
        for names in alike.values()
    )
    template = "SELECT name, item FROM {items} item WHERE {tests}"
    return Step("private_items", template, items=baskets.items, tests=joined(" OR ", tests))


def private_names(private: Relation) -> Step:
    return Step("private_names", "SELECT DISTINCT name FROM {private} item ORDER BY 1", private=private)


def without(lines: Lines, items: Relation) -> Lines:
    return lines.where(sql("item NOT IN (SELECT item FROM {items} item)", items=items))


def shuffled(number: str) -> Sql:
    """Write a sort key that orders a group's items as if at random, and the same on every run."""
    return Sql(f"hashint8extended({number}, id)")


def item_counts(bought: Relation) -> Step:
    """Count each item's `groups`, those `paired`, and the `recent` ones, for which older purchases count less."""
    return Step(
        "item_counts",
        """
        SELECT item, count(*) AS groups, count(*) FILTER (WHERE recency <= {most}) AS paired,
               sum(coalesce(round({unit} * 0.5::float8 ^ ((last - time) / nullif(span, 0) / {half_life}::float8)),
                            {unit})) / {unit} AS recent
        FROM {bought} purchase, (SELECT max(time) AS last, max(time) - min(time) AS span FROM {bought} purchase) whole
        GROUP BY item
        """,
        bought=bought,
        most=ITEMS_A_GROUP,
        half_life=_HALF_LIFE,
        unit=_UNIT,
    )


def neighbours(bought: Relation, counts: Relation, most: int) -> Step:
    """Find the `most` nearest of each item. One that has sold more of late is nearer.

    All groups' items lie in one array, so an item counts its partners in a small table of its own.
    """
    return Step(
        "neighbours",
        f"""
        WITH line AS (SELECT id, item, (row_number() OVER (ORDER BY id, item))::integer AS place
                      FROM {{bought}} purchase WHERE recency <= {{items_a_group}}),
             factor AS (SELECT array_agg(coalesce(sqrt((recent + 0.5) / (groups + 1))
                                                  / nullif(paired, 0) ^ {{power}}::float8, 0) ORDER BY item) AS factors
                        FROM generate_series(0, (SELECT max(item) FROM {{counts}} item)) item
                        LEFT JOIN {{counts}} counted USING (item))
        SELECT item, other, count, score / cardinality(firsts) ^ (1 - {{power}}::float8) AS score
        FROM (SELECT item, array_agg(first) AS firsts, array_agg(last) AS lasts
              FROM line JOIN (SELECT id, min(place) AS first, max(place) AS last FROM line GROUP BY id) span USING (id)
              WHERE {in_shard("item")} GROUP BY item HAVING count(*) >= {{least}}) item,
             LATERAL (SELECT other, count(*), count(*) * (SELECT factors FROM factor)[other + 1] AS score
                      FROM (SELECT unnest((SELECT array_agg(item ORDER BY place) FROM line)[first:last]) AS other
                            FROM (SELECT unnest(firsts) AS first, unnest(lasts) AS last) span) pair
                      GROUP BY other HAVING count(*) >= {{least}} AND other <> item.item
                      ORDER BY score DESC, other LIMIT {{most}}) near
        """,
        bought=bought,
        counts=counts,
        items_a_group=ITEMS_A_GROUP,
        least=LEAST_TOGETHER,
        power=_HEAD_POWER,
        most=most,
    ).with_work(bought.rows * ITEMS_A_GROUP / 4)


def recommender(near: Relation, counts: Relation, baskets: Baskets) -> Step:
    labels = "nullif(ARRAY[body.label], '{NULL}') AS body_labels, ARRAY[head.label] AS head_labels, "
    return Step(
        "recommender",
        """
        SELECT row_number() OVER (ORDER BY rule.item NULLS FIRST, score DESC, other) AS id,
               nullif(ARRAY[body.text], '{{NULL}}') AS body, ARRAY[head.text] AS head, {labels}count, score
        FROM (SELECT item, other, count, score FROM {near} near
              UNION ALL
              SELECT NULL, item, groups, recent / {groups} FROM {counts} item) rule
        LEFT JOIN {items} body ON body.item = rule.item
        JOIN {items} head ON head.item = other
        """,
        near=near,
        counts=counts,
        groups=max(baskets.groups.rows, 1),
        items=baskets.items,
        labels=Sql(labels if baskets.labelled else ""),
    ).with_settings(**HASH_JOINS)


def known_items(model: Sql, *, labelled: bool) -> Step:
    """List a recommender's items as `offer`, their number from the most popular, with `text` and `label`."""
    return Step(
        "known_items",
        """
        SELECT (row_number() OVER (ORDER BY id))::integer AS offer, head[1] AS text, {label}[1] AS label
        FROM {model} rule WHERE body IS NULL
        """,
        model=model,
        label=Sql("head_labels" if labelled else "head"),
    )


def holdings(baskets: Baskets, known: Relation) -> Step:
    """List the known items that each group has."""
    return Step(
        "holdings",
        f"""
        SELECT DISTINCT id, offer
        FROM {{lines}} line JOIN {{items}} item USING (item) JOIN {{known}} known USING (text)
        WHERE {in_shard("id")}
        """,
        lines=baskets.lines.rows(),
        items=baskets.items,
        known=known,
    ).with_settings(**HASH_JOINS)


def links(model: Sql, known: Relation, *, repeats: bool) -> Step:
    """Give each neighbour as the numbers `cause` and `offer`, with `points`. With `repeats`, an item is its own."""
    return Step(
        "links",
        """
        SELECT body.offer AS cause, head.offer, ceil(score * {unit})::integer AS points
        FROM {model} rule JOIN {known} body ON body.text = body[1] JOIN {known} head ON head.text = head[1]
        UNION ALL
        SELECT offer, offer, {unit} FROM {known} known WHERE {repeats}
        """,
        model=model,
        known=known,
        unit=_UNIT,
        repeats=repeats,
    ).with_settings(**HASH_JOINS)


def summed_offers(held: Relation, linked: Relation, most: int, *, repeats: bool) -> Step:
    """Rank for each group the neighbours of its items by their summed score. `cause` is the item that adds most."""
    return Step(
        "summed_offers",
        f"""
        SELECT id, offer, rank, points::float8 / {{unit}} AS score, (strongest & 2147483647)::integer AS cause
        FROM (SELECT *, row_number() OVER (PARTITION BY id ORDER BY points DESC, offer) AS rank
              FROM (SELECT id, link.offer, sum(points) AS points, max(points::bigint << 31 | cause) AS strongest
                    FROM {{held}} held JOIN {{linked}} link ON cause = held.offer
                    WHERE {in_shard("id")} GROUP BY 1, 2) summed
              WHERE {{is_new}}) summed
        WHERE rank <= {{most}}
        """,
        held=held,
        linked=linked,
        unit=_UNIT,
        most=most,
        is_new=True if repeats else _lacks(held, "summed"),
    ).with_settings(**HASH_JOINS)


NO_OFFERS = Sql("(SELECT 0 AS id, 0 AS offer, 0::bigint AS rank, 0::float8 AS score, 0 AS cause LIMIT 0)")


def filled_up(offers: Sql, groups: Sql, held: Relation, known: Relation, most: int, *, repeats: bool) -> Step:
    """Add the most popular items, with a score of 0 and no cause, until each group has `most` offers."""
    return Step(
        "filled_offers",
        """
        SELECT id, offer, rank, score, cause FROM {offers} offer
        UNION ALL
        SELECT id, offer, rank, 0, NULL
        FROM (SELECT *, made + row_number() OVER (PARTITION BY id ORDER BY offer) AS rank
              FROM (SELECT id, coalesce(made, 0) AS made,
                           generate_series(1, least({most} + coalesce(size, 0), {items})::integer) AS offer
                    FROM {groups} basket
                    LEFT JOIN (SELECT id, count(*) AS made FROM {offers} offer GROUP BY id) offer USING (id)
                    LEFT JOIN (SELECT id, count(*) AS size FROM {held} held GROUP BY id) held USING (id)
                    WHERE coalesce(made, 0) < {most}) popular
              WHERE {is_not_offered} AND {is_new}) popular
        WHERE rank <= {most}
        """,
        offers=offers,
        groups=groups,
        held=held,
        items=known.rows,
        most=most,
        is_not_offered=_lacks(offers, "popular"),
        is_new=True if repeats else _lacks(held, "popular"),
    ).with_settings(**HASH_JOINS)


def _lacks(rows: Sql, outer: str) -> Sql:
    template = "NOT EXISTS (SELECT FROM {rows} other WHERE other.id = {outer}.id AND other.offer = {outer}.offer)"
    return sql(template, rows=rows, outer=Sql(outer))


def offer_result(offers: Relation, groups: Sql, known: Relation, *, labelled: bool) -> Step:
    return Step(
        "recommendations",
        """
        SELECT row_number() OVER (ORDER BY offer.id, rank) AS id, name::text AS unit, rank::integer,
               ARRAY[head.text] AS head, {labels}score,
               CASE WHEN cause IS NULL THEN 'popular' WHEN cause = offer.offer THEN 'had it before'
                    ELSE 'goes with ' || body.label END AS reason
        FROM {offers} offer JOIN {groups} basket USING (id)
        JOIN {known} head USING (offer)
        LEFT JOIN {known} body ON body.offer = cause
        """,
        offers=offers,
        groups=groups,
        known=known,
        labels=Sql("ARRAY[head.label] AS head_labels, " if labelled else ""),
    ).with_settings(**HASH_JOINS)


def contributions(held: Relation, linked: Relation, known: Relation, groups: Sql, unit: str, head: str) -> Step:
    """List the items of the group of that name which add to the score of an offer, with what each adds."""
    return Step(
        "contributions",
        """
        SELECT body.label, points::float8 / {scale}
        FROM {held} held JOIN {groups} basket USING (id)
        JOIN {linked} link ON cause = held.offer
        JOIN {known} body ON body.offer = cause
        JOIN {known} head ON head.offer = link.offer
        WHERE name::text = {unit} AND head.text = {head}
        ORDER BY points DESC, cause DESC
        """,
        held=held,
        groups=groups,
        linked=linked,
        known=known,
        unit=unit,
        head=head,
        scale=_UNIT,
    )

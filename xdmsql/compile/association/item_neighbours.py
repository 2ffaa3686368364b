"""The steps that find each item's nearest items by counting pairs, and sum those into offers.

A recommender's rows are rules with one item as head. Those with one item as body are its neighbours. Those with
no body come first, one for each item from the most popular, so their ids number the items.
"""

from xdmsql.compile.association.basket_tables import Baskets, Lines
from xdmsql.compile.private_values import private_pattern, private_value
from xdmsql.steps import HASH_JOINS, Relation, Sql, Step, array, in_shard, joined, sql

ITEMS_A_GROUP = 40  # the latest that count for pairs. More cost their square, and blur the neighbours.
_LEAST_TOGETHER = 2
_MOST_SHORT_ITEMS = 2**15  # whose numbers fit two bytes
_HEAD_POWER = 0.4  # of the neighbour's count in the divisor: 0 gives confidence, and 0.5 the cosine
_SHRINKAGE = 10  # groups added to both counts in the divisor, so that rare items earn less trust
_POPULARITY = 0.5  # what an item's share of the groups adds to an offer, times the root of the group's size
_HALF_LIFE = 0.15  # of a purchase's weight, as a share of the time that the data spans
_UNIT = 2**20  # scores are summed as whole numbers of these, so that no order of adding changes a rank
_EXCESS = "(count - expected - sqrt(expected))"  # how far a pair passes chance and its standard deviation


def purchases(baskets: Baskets) -> Step:
    """List each group's `items`, once each, with the latest `times` of each, if any.

    Those that pair come first, and sorted. `bytes` has those too, with `_item_bytes` for each.
    """
    lines = f"{{lines}} line WHERE {in_shard('id')}"
    timed = f"""
        SELECT id, array_agg(item) AS items, array_agg(time) AS times, min(time) AS earliest, max(time) AS latest,
               string_agg({{as_bytes}}, NULL) FILTER (WHERE NOT is_spare) AS bytes
        FROM (SELECT *, row_number() OVER (PARTITION BY id ORDER BY time DESC NULLS LAST, {{shuffled}}, item)
                        > {{most}} AS is_spare
              FROM (SELECT id, item, max(time)::float8 AS time FROM {lines} GROUP BY id, item) purchase
              ORDER BY id, is_spare, item) purchase
        GROUP BY id
        """
    untimed = f"""
        SELECT *, {{all_as_bytes}} AS bytes
        FROM (SELECT id, CASE WHEN cardinality(items) <= {{most}} THEN items
                              ELSE ARRAY(SELECT item FROM unnest(items) item
                                         ORDER BY row_number() OVER (ORDER BY {{shuffled}}, item) > {{most}}, item)
                         END AS items
              FROM (SELECT id, array_agg(DISTINCT item ORDER BY item) AS items FROM {lines} GROUP BY id) basket
              OFFSET 0) basket
        """
    return Step(
        "purchases",
        timed if _is_timed(baskets) else untimed,
        as_bytes=Sql("int2send(item::smallint)" if _item_bytes(baskets) == 2 else "int4send(item)"),
        all_as_bytes=_as_bytes(_item_bytes(baskets)),
        shuffled=shuffled("item"),
        most=ITEMS_A_GROUP,
        lines=baskets.lines.where(Sql("own")).rows(),
    ).with_settings(**HASH_JOINS)


def _as_bytes(width: int) -> Sql:
    """Write the `items` that pair with so many bytes each. Eight bytes at a time is faster than a row for each item."""
    in_a_word, later = 8 // width, "''::bytea"
    for first in reversed(range(1, ITEMS_A_GROUP + 1, in_a_word)):
        word = f"items[{first}]::bigint"
        for place in range(first + 1, first + in_a_word):
            word = f"({word} << {8 * width} | coalesce(items[{place}], 0))"
        later = f"CASE WHEN cardinality(items) < {first} THEN '' ELSE\nint8send({word}) || {later} END"
    return Sql(f"substr({later}, 1, {width} * least(cardinality(items), {ITEMS_A_GROUP}))")


def _item_bytes(baskets: Baskets) -> int:
    return 2 if baskets.items.rows <= _MOST_SHORT_ITEMS else 4


def _is_timed(baskets: Baskets) -> bool:
    return "time" in baskets.lines.details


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


def item_rests(bought: Relation | Step, baskets: Baskets) -> Step:
    """Count each item in some of the groups, and join what follows it among their paired items, as `rests`.

    Purchases without times are read only once, so their step may stand for its table.
    """
    if isinstance(bought, Step):
        own, parts, settings = f"({bought.template} OFFSET 0) basket", bought.parts, bought.settings
    else:
        own, parts = f"{{bought}} basket WHERE {in_shard('id')}", {"bought": bought, "most": ITEMS_A_GROUP}
        settings = {"enable_sort": "off"}
    recent = """
        sum(coalesce(round({unit} * 0.5::float8 ^ (({last} - time) / nullif({span}, 0) / {half_life}::float8)), {unit}))
        """
    extent = {
        name: sql("(SELECT {value} FROM {bought} basket)", value=Sql(value), bought=bought)
        for name, value in (("last", "max(latest)"), ("span", "max(latest) - min(earliest)"))
        if _is_timed(baskets)
    }
    return Step(
        "item_rests",
        f"""
        SELECT item, count(*) AS groups, count(*) FILTER (WHERE place <= size) AS paired,
               sum(size - 1) FILTER (WHERE place <= size) AS partners, {{recent}} AS recent,
               string_agg(substr(bytes, {{width}} * place + 1), NULL) FILTER (WHERE place < size) AS rests
        FROM (SELECT size, bytes, items[place] AS item, place{{time}}
              FROM (SELECT *, generate_series(1, cardinality(items)) AS place
                    FROM (SELECT items[1:] AS items, least(cardinality(items), {{most}}) AS size, bytes{{times}}
                          FROM {own} OFFSET 0) basket) basket) purchase
        GROUP BY item
        """,
        recent=sql(recent if _is_timed(baskets) else "count(*) * {unit}", half_life=_HALF_LIFE, unit=_UNIT, **extent),
        time=Sql(", times[place] AS time" if _is_timed(baskets) else ""),
        times=Sql(", times[1:] AS times" if _is_timed(baskets) else ""),
        width=_item_bytes(baskets),
        **parts,
    ).with_settings(**settings)


def item_counts(rests: Relation) -> Step:
    """Count each item's `groups`, those `paired` with its `partners` there, and `recent`, in which older count less."""
    return Step(
        "item_counts",
        """
        SELECT item, sum(groups)::bigint AS groups, sum(paired)::bigint AS paired,
               coalesce(sum(partners), 0) AS partners, sum(recent::float8) / {unit} AS recent
        FROM {rests} item GROUP BY item
        """,
        rests=rests,
        unit=_UNIT,
    )


def item_arrays(counts: Relation) -> Step:
    """Make one row of arrays that have, after as many members as an item's number, what its counts come to.

    `chance` is the count that two items would have by chance if each were in one group.
    """
    return Step(
        "item_arrays",
        """
        SELECT array_agg(paired::float8 ORDER BY item) AS paired, array_agg(factor ORDER BY item) AS factors,
               sum(partners)::float8 / nullif(sum(paired), 0)::float8 ^ 2 AS chance
        FROM (SELECT item, coalesce(paired, 0) AS paired, partners,
                     coalesce(sqrt((recent + 0.5)::float8 / (groups + 1)) / (paired + {shrinkage}) ^ {power}::float8, 0)
                     AS factor
              FROM generate_series(0, (SELECT max(item) FROM {counts} item)) item
              LEFT JOIN {counts} counted USING (item)) item
        """,
        counts=counts,
        shrinkage=_SHRINKAGE,
        power=_HEAD_POWER,
    )


def pair_counts(rests: Relation, arrays: Relation, baskets: Baskets) -> Step:
    """Give each item the later ones that it goes with by more than chance, as `others`, and those pairs' `counts`.

    An item counts its partners in a small table of its own. That table never shrinks, so the rare items go first.
    """
    width = _item_bytes(baskets)
    high_bytes = "".join(f" + get_byte(rests, place - {n}) * {256**n}" for n in range(1, width))
    return Step(
        "pair_counts",
        f"""
        SELECT item, others, counts
        FROM (SELECT item, string_agg(rests, NULL) AS rests, {{chance}} AS chance
              FROM (SELECT item, rests, sum(length(rests)) OVER (PARTITION BY item) AS bytes
                    FROM {{rests}} item WHERE {in_shard("item")} AND rests IS NOT NULL) item
              GROUP BY bytes, item ORDER BY bytes, item OFFSET 0) item,
             LATERAL (SELECT array_agg(other) AS others, array_agg(count::integer) AS counts
                      FROM (SELECT *, chance * {{paired}}[other + 1] AS expected
                            FROM (SELECT get_byte(rests, place){high_bytes} AS other, count(*)
                                  FROM (SELECT generate_series({width - 1}, length(rests) - 1, {width})) one (place)
                                  GROUP BY 1 HAVING count(*) >= {{least}} OFFSET 0) pair OFFSET 0) pair
                      WHERE {_EXCESS} > 0) pair
        WHERE others IS NOT NULL
        """,
        rests=rests,
        chance=_chance(arrays),
        paired=_by_item(arrays, "paired"),
        least=_LEAST_TOGETHER,
    ).with_settings(enable_sort="off")


def neighbours(pairs: Relation, arrays: Relation, most: int) -> Step:
    """Give each item its `most` nearest as `others`, from the best, with their `counts` and `scores`."""
    return Step(
        "neighbours",
        f"""
        SELECT item, near.*
        FROM (SELECT item, later.others || earlier.others AS others, later.counts || earlier.counts AS counts,
                     ({{paired}}[item + 1] + {{shrinkage}}) ^ (1 - {{power}}::float8) AS divisor, {{chance}} AS chance
              FROM (SELECT * FROM {{pairs}} pair WHERE {in_shard("item")}) later
              FULL JOIN (SELECT item, array_agg(other) AS others, array_agg(count) AS counts
                         FROM (SELECT item AS other, unnest(others) AS item, unnest(counts) AS count
                               FROM {{pairs}} pair) pair
                         WHERE {in_shard("item")} GROUP BY item) earlier USING (item) OFFSET 0) item,
             LATERAL (SELECT array_agg(other) AS others, array_agg(count) AS counts,
                             array_agg(score / divisor) AS scores
                      FROM (SELECT other, count, {_EXCESS} * {{factors}}[other + 1] AS score
                            FROM (SELECT *, chance * {{paired}}[other + 1] AS expected
                                  FROM (SELECT unnest(others) AS other, unnest(counts) AS count) pair OFFSET 0) pair
                            ORDER BY score DESC, other LIMIT {{most}}) near
                      WHERE score > 0) near
        """,
        pairs=pairs,
        chance=_chance(arrays),
        paired=_by_item(arrays, "paired"),
        factors=_by_item(arrays, "factors"),
        power=_HEAD_POWER,
        shrinkage=_SHRINKAGE,
        most=most,
    ).with_settings(enable_sort="off", enable_mergejoin="off")


def _chance(arrays: Relation) -> Sql:
    """Give the count that `item` would have by chance with an item that is in one group."""
    template = "{paired}[item + 1] * (SELECT chance FROM {arrays} arrays)"
    return sql(template, paired=_by_item(arrays, "paired"), arrays=arrays)


def _by_item(arrays: Relation, column: str) -> Sql:
    # A slice is unpacked once, where each subscript would unpack the stored array again.
    return sql("(SELECT {column}[1:] FROM {arrays} arrays)", column=Sql(column), arrays=arrays)


def recommender(near: Relation, counts: Relation, baskets: Baskets) -> Step:
    """Write the rules. Items are numbered from 0 without a gap, so a number is a place in a list of their texts."""
    labels = "body_labels, ARRAY[head.label] AS head_labels, "
    listed = "(SELECT jsonb_agg({column} ORDER BY item) FROM {items} item)"  # unlike a join, it keeps the rows' order
    return Step(
        "recommender",
        """
        SELECT id, body, ARRAY[head.text] AS head, {labels}count, score
        FROM (SELECT row_number() OVER (ORDER BY recent / {groups} DESC, item) AS id, ARRAY[]::text[] AS body,
                     ARRAY[]::text[] AS body_labels, item, groups AS count, recent / {groups} AS score
              FROM {counts} item
              UNION ALL
              SELECT generate_series(last - cardinality(others) + 1, last), body, body_labels, unnest(others),
                     unnest(counts), unnest(scores)
              FROM (SELECT near.*, ARRAY[text] AS body, ARRAY[label] AS body_labels,
                           {popular} + sum(cardinality(others)) OVER (ORDER BY item) AS last
                    FROM {near} near JOIN {items} body USING (item)) near
              OFFSET 0) rule,
             LATERAL (SELECT {texts} ->> item AS text, {item_labels} ->> item AS label) head
        """,
        popular=counts.rows,
        texts=sql(listed, column=Sql("text"), items=baskets.items),
        item_labels=sql(listed, column=Sql("label"), items=baskets.items),
        near=near,
        counts=counts,
        groups=max(baskets.groups.rows, 1),
        items=baskets.items,
        labels=Sql(labels if baskets.labelled else ""),
    ).with_settings(**HASH_JOINS)


def known_items(model: Sql, *, labelled: bool) -> Step:
    """Number a recommender's items as `offer`, from the most popular, with `text`, `label` and `popularity`."""
    return Step(
        "known_items",
        """
        SELECT (row_number() OVER (ORDER BY id))::integer AS offer, head[1] AS text, {label}[1] AS label,
               score AS popularity
        FROM {model} rule WHERE body[1] IS NULL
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


def links(model: Sql, known: Relation) -> Step:
    """Give each neighbour as the numbers `cause` and `offer`, with `points`. An item's strongest link is to itself."""
    return Step(
        "links",
        """
        SELECT body.offer AS cause, head.offer, least(ceil(score * {unit}), {unit} - 1)::integer AS points
        FROM {model} rule JOIN {known} body ON body.text = body[1] JOIN {known} head ON head.text = head[1]
        UNION ALL
        SELECT * FROM {own} own
        """,
        model=model,
        known=known,
        unit=_UNIT,
        own=own_links(known, _UNIT),
    ).with_settings(**HASH_JOINS)


def own_links(known: Relation, points: int) -> Sql:
    return sql("(SELECT offer AS cause, offer, {points} AS points FROM {known} known)", points=points, known=known)


def summed_offers(groups: Sql, held: Relation, linked: Sql, known: Relation, most: int, *, repeats: bool) -> Step:
    """Rank for each group the neighbours of its items, and the popular items, by their links and their popularity.

    `cause` is the item that adds most, or null where all of them add under a quarter of the score. The links lie in
    one array, each with its points above its offer, so a group sums them in a small table of its own.
    """
    return Step(
        "summed_offers",
        f"""
        WITH link AS (SELECT *, (row_number() OVER (ORDER BY cause))::integer AS place FROM {{linked}} link)
        SELECT id, offer, rank, (points + popularity)::float8 / {{unit}} AS score,
               CASE WHEN 3 * points >= popularity OR cause = offer THEN cause END AS cause
        FROM (SELECT id, count(cause) AS size, array_agg(cause) AS causes, array_agg(first) AS firsts,
                     array_agg(last) AS lasts
              FROM {{groups}} basket LEFT JOIN {{held}} held USING (id)
              LEFT JOIN (SELECT cause, min(place) AS first, max(place) AS last FROM link GROUP BY cause) span
                   ON cause = offer
              WHERE {in_shard("id")} GROUP BY id) basket,
             LATERAL (
            SELECT *, row_number() OVER (ORDER BY points + popularity DESC, offer) AS rank
            FROM (SELECT *
                  FROM (SELECT offer, sum(points) AS points, {{popularity}} AS popularity,
                               (max(strength) & 2147483647)::integer AS cause
                        FROM (SELECT (link & 2147483647)::integer AS offer, (link >> 32)::integer AS points,
                                     link >> 32 << 32 | cause AS strength
                              FROM (SELECT cause, unnest(({{packed}})[first:last]) AS link
                                    FROM (SELECT unnest(causes) AS cause, unnest(firsts) AS first,
                                                 unnest(lasts) AS last) span) link
                              UNION ALL
                              SELECT generate_series(1, least({{most}} + size, {{items}})::integer), 0, NULL) link
                        GROUP BY offer) summed
                  WHERE {{repeats}} OR cause IS DISTINCT FROM offer
                  ORDER BY points + popularity DESC, offer LIMIT {{most}}) best) offer
        """,
        groups=groups,
        held=held,
        linked=linked,
        packed=Sql("SELECT array_agg(points::bigint << 32 | offer ORDER BY place) FROM link"),
        popularity=_popularity_points(
            sql("(SELECT array_agg(popularity ORDER BY offer) FROM {known} known)[offer]", known=known), Sql("size")
        ),
        items=known.rows,
        unit=_UNIT,
        most=most,
        repeats=repeats,
    ).with_settings(enable_sort="off", **HASH_JOINS)


def _popularity_points(share: Sql, size: Sql) -> Sql:
    template = "({share} * sqrt(greatest({size}, 1)::float8) * {weight}::float8)::bigint"
    return sql(template, share=share, size=size, weight=_POPULARITY * _UNIT)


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
    """List what adds to the score of an offer to the group of that name: the group's items, and popularity."""
    return Step(
        "contributions",
        """
        WITH own AS (SELECT offer AS cause FROM {held} held JOIN {groups} basket USING (id) WHERE name::text = {unit}),
             head AS (SELECT * FROM {known} head WHERE text = {head})
        SELECT label, points::float8 / {scale}
        FROM (SELECT body.label, points, cause
              FROM own JOIN {linked} link USING (cause) JOIN head USING (offer) JOIN {known} body ON body.offer = cause
              UNION ALL
              SELECT '(popularity)', {popularity}, 0 FROM head) part
        ORDER BY points DESC, cause DESC
        """,
        popularity=_popularity_points(Sql("popularity"), Sql("(SELECT count(*) FROM own)")),
        held=held,
        groups=groups,
        linked=linked,
        known=known,
        unit=unit,
        head=head,
        scale=_UNIT,
    )

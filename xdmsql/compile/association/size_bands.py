"""The steps that count itemsets apart for each band of basket sizes.

Groups are placed by partition and band, so each band is one stretch of a bitmap.
"""

import json
from collections.abc import Collection, Mapping, Sequence

from xdmsql.compile.association.basket_tables import Baskets
from xdmsql.compile.association.grouping.set_counts import BY_INDEX, common_bits
from xdmsql.compile.measures import Counts
from xdmsql.steps import HASH_JOINS, Relation, Sql, Step, array, in_shard, sql, subquery

EXACT_SIZES = 12  # each size up to this is a band of its own
_BAND_GROWTH = 1.4


def attribute_channels(baskets: Baskets) -> Step:
    """List the channels that give a group one value of several, as a column of a wide table does."""
    return Step(
        "attribute_channels",
        """
        SELECT channel
        FROM (SELECT channel, min(item) AS low, max(item) AS high FROM {lines} line GROUP BY channel, id) held
        GROUP BY channel HAVING bool_and(low = high) AND min(low) < max(high)
        """,
        lines=baskets.lines.where(Sql("own")).rows("channel"),
    ).with_settings(**HASH_JOINS)


def group_sizes(baskets: Baskets, attributes: Collection[int]) -> Step:
    """Count each group's distinct values outside the `attributes`. Its size is the sum over its rows."""
    counting = sql("own AND channel <> ALL ({attributes})", attributes=array(sorted(attributes), "integer"))
    return Step(
        "group_sizes",
        f"""
        SELECT id, count(*) AS size
        FROM (SELECT array_agg(id) AS ids FROM {{lines}} line WHERE {in_shard("thing")} GROUP BY thing) thing,
             LATERAL (SELECT DISTINCT unnest(ids) AS id) line
        GROUP BY id
        """,
        lines=baskets.lines.where(counting).rows("thing"),
    ).with_settings(enable_sort="off", **HASH_JOINS)


def placed_by_size(baskets: Baskets, sizes: Relation) -> Step:
    """Give each group that has weight a `band` and a `position`. Where sizes hardly vary, all are in band 0."""
    return Step(
        "groups_by_size",
        """
        SELECT id, part, band, row_number() OVER (ORDER BY part, band, id)::integer - 1 AS position
        FROM (SELECT id, part, CASE WHEN 4 * var_pop(size) OVER whole <= avg(size) OVER whole THEN 0
                                    WHEN size <= {exact} THEN size
                                    ELSE {exact} + ceil(ln(size / {exact}::float8) / ln({growth}::float8))
                               END::integer AS band
              FROM (SELECT id, part, coalesce(size, 0) AS size FROM {groups} basket
                    LEFT JOIN (SELECT id, sum(size)::integer AS size FROM {sizes} sized GROUP BY id) sized USING (id)
                    WHERE weight > 0) basket
              WINDOW whole AS (PARTITION BY part)) basket
        """,
        exact=EXACT_SIZES,
        growth=_BAND_GROWTH,
        groups=baskets.groups,
        sizes=sizes,
    ).with_settings(**HASH_JOINS)


def bands(placed: Relation) -> Step:
    """Give each part its `bands`, with the `starts` and `lengths` of their stretches."""
    return Step(
        "size_bands",
        """
        SELECT part, array_agg(band ORDER BY band) AS bands, array_agg(start ORDER BY band) AS starts,
               array_agg(length ORDER BY band) AS lengths
        FROM (SELECT part, band, min(position) + 1 AS start, count(*)::integer AS length
              FROM {placed} basket GROUP BY 1, 2) band
        GROUP BY part
        """,
        placed=placed,
    )


def band_lengths(stretches: Relation) -> Step:
    return Step("band_lengths", "SELECT part, bands, lengths FROM {stretches} part", stretches=stretches)


def positions(baskets: Baskets, placed: Relation, items: Collection[int]) -> Sql:
    lines = baskets.lines.of_items(sorted(items)).rows()
    return sql("SELECT item, position FROM {lines} line JOIN {placed} basket USING (id)", lines=lines, placed=placed)


def band_counts(itemsets: Sequence[tuple[int, Sequence[int]]], bitmaps: Relation, stretches: Relation) -> Step:
    """Count itemsets, each given as its part and its items, in each band. A row has the itemset's place in the list."""
    return Step(
        "band_counts",
        f"""
        SELECT place, ARRAY(SELECT coalesce(bit_count(substring(bits FROM start FOR length)), 0)
                            FROM (SELECT unnest(starts) AS start, unnest(lengths) AS length) band)
        FROM (SELECT place, part, {{bits}} AS bits
              FROM (SELECT place - 1 AS place, part, members::integer[]
                    FROM unnest({{parts}}, {{members}}) WITH ORDINALITY itemset (part, members, place)) itemset
              WHERE {in_shard("place")} OFFSET 0) itemset
        JOIN {{stretches}} part USING (part)
        """,
        bits=common_bits(bitmaps),
        parts=array((part for part, _ in itemsets), "integer"),
        members=array(("{" + ",".join(map(str, items)) + "}" for _, items in itemsets), "text"),
        stretches=stretches,
    ).with_settings(**BY_INDEX)


def every_count(counted: Relation) -> Step:
    return Step("band_counts", "SELECT * FROM {counted} itemset", counted=counted)


def channels_of(baskets: Baskets, items: Collection[int]) -> Step:
    template = "SELECT item, channel FROM {items} item WHERE item = ANY ({wanted})"
    return Step("item_channels", template, items=baskets.items, wanted=array(sorted(items), "integer"))


def promising_rules(
    accepted: Relation, itemsets: Relation, baskets: Baskets, size: int, least_chi_squared: float, most: int | None
) -> Step:
    """List the body, head and three counts of the rules of one size that are worth a test.

    In the others, the body does not go with the head, or one of its items does not once the rest are given.
    Of rules with a longer body, the `most` that pass their shorter rules furthest are taken.
    """

    def stands_out(head: Sql, total: Sql) -> Sql:
        weight, cases = baskets.weight(Sql("part")), baskets.cases(Sql("part"))
        among = cases and sql("{cases} * {total} / {weight}", cases=cases, total=total, weight=weight)
        counts = Counts(Sql("count"), Sql("body_count"), head, total, among)
        return sql(
            "coalesce({leverage} > 0 AND {chi_squared} >= {least}::float8, false)",
            leverage=counts.value("leverage"),
            chi_squared=counts.value("chi_squared"),
            least=least_chi_squared,
        )

    return Step(
        "promising_rules",
        """
        SELECT body, head, count, body_count, head_count
        FROM (SELECT rule.*, rest.count AS rest_count, shorter.count AS shorter_count
              FROM (SELECT *, unnest(body) AS member
                    FROM (SELECT head.part, whole.members, body.members AS body, head.members AS head, rule.count,
                                 body.count AS body_count, head.count AS head_count
                          FROM {rules} rule
                          JOIN {itemsets} whole ON whole.id = itemset
                          JOIN {itemsets} body ON body.id = body_id
                          JOIN {itemsets} head ON head.id = head_id OFFSET 0) rule
                    WHERE cardinality(members) = {size} AND {overall} OFFSET 0) rule
              LEFT JOIN {itemsets} rest ON rest.members = array_remove(body, member)
              LEFT JOIN {itemsets} shorter ON shorter.members = array_remove(rule.members, member) OFFSET 0) rule
        GROUP BY 1, 2, 3, 4, 5
        HAVING bool_and(rest_count IS NULL OR shorter_count IS NULL OR {given_the_rest})
        ORDER BY count * (1 - max(shorter_count::float8 / rest_count) * body_count / count) ^ 2 DESC, body, head
        LIMIT {most}
        """,
        rules=accepted,
        itemsets=itemsets,
        size=size,
        most=most,
        overall=stands_out(Sql("head_count"), baskets.weight(Sql("part"))),
        given_the_rest=stands_out(Sql("shorter_count"), Sql("rest_count")),
    ).with_settings(**HASH_JOINS)


def given_rules(rules: Sequence[Mapping[str, object]], types: Mapping[str, str], baskets: Baskets) -> Sql:
    """Make rules as `rule_pruning` takes them from records with `part`, `tie`, the three counts and `types`."""
    return subquery(
        sql(
            """
            SELECT *, {groups} AS groups, {cases} AS cases
            FROM jsonb_to_recordset({rules}::jsonb)
                 rule (part integer, tie bigint, count bigint, body_count bigint, head_count bigint, {columns})
            """,
            groups=baskets.weight(Sql("part")),
            cases=baskets.cases(Sql("part")) or Sql("NULL::float8"),
            rules=json.dumps(rules, ensure_ascii=False),
            columns=Sql(", ".join(f"{name} {kind}" for name, kind in types.items())),
        )
    )


def variants_and_groups(variants: Sql, sides: Sequence[str], finding: int, groups: Step) -> Step:
    """List a finding's variants, and then the groups that another step lists."""
    return groups.running(
        sql(
            """
            (SELECT 'variant', format('%s => %s', {sides})
             FROM {variants} variant WHERE finding_id = {finding} ORDER BY id)
            UNION ALL
            SELECT 'group', name::text FROM ({groups}) basket (name)
            """,
            variants=variants,
            sides=Sql(", ".join(f"array_to_string({side}, ' + ')" for side in sides)),
            finding=finding,
            groups=groups.query(),
        )
    )

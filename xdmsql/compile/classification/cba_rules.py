"""The steps of CBA: class association rules, their order, and the pruning by database coverage.

Units have `id` and `label`, and memberships `id` and an integer `item`. Each item and class gets a bitmap of units.
"""

from collections.abc import Sequence
from fractions import Fraction

from xdmsql.compile.association.groups import Groups, grouped
from xdmsql.compile.association.item_bitmaps import item_bitmaps
from xdmsql.compile.measures import Counts
from xdmsql.compile.selection import Values
from xdmsql.steps import HASH_JOINS, Relation, Sql, Step, array, in_shard, sql


def numbered_units(units: Sql) -> Step:
    return Step(
        "training_units",
        """
        SELECT id, (row_number() OVER () - 1)::integer AS position, label,
               dense_rank() OVER (ORDER BY label COLLATE "C")::integer AS class
        FROM {units} unit WHERE label IS NOT NULL
        """,
        units=units,
    )


def class_sizes(units: Relation) -> Step:
    return Step(
        "class_sizes", "SELECT min(label), count(*) FROM {units} unit GROUP BY class ORDER BY class", units=units
    )


def placed_memberships(units: Relation, memberships: Sql) -> Step:
    return Step(
        "memberships",
        "SELECT position, item FROM {memberships} membership JOIN {units} unit USING (id) WHERE item IS NOT NULL",
        memberships=memberships,
        units=units,
    ).with_settings(**HASH_JOINS)


def as_groups(units: Relation, memberships: Relation) -> Groups:
    integers = frozenset({"group_key", "value"})
    keys = sql("SELECT position AS group_key FROM {units} unit", units=units)
    values = sql("SELECT position AS group_key, item AS value FROM {memberships} membership", memberships=memberships)
    return grouped(Values(keys, integers), [[Values(values, integers)]])


def bitmaps(units: Relation, memberships: Relation, items: Sequence[int]) -> Step:
    """Make the bitmap of each frequent item, under its place from 1, and of each class, under its number negated."""
    positions = sql(
        """
        SELECT position, place::integer AS item
        FROM {memberships} membership JOIN unnest({items}) WITH ORDINALITY frequent (item, place) USING (item)
        UNION ALL SELECT position, -class FROM {units} unit
        """,
        memberships=memberships,
        items=array(items, "bigint"),
        units=units,
    )
    return item_bitmaps(sql("SELECT * FROM ({positions}) membership", positions=positions), units.rows)


def _with_bitmaps(table: Relation) -> Sql:
    """Write a CTE that holds the bitmaps as two arrays in memory, which are subscripted without a copy."""
    return sql(
        """
        bitmap AS MATERIALIZED (
            SELECT array_agg(bits ORDER BY item) FILTER (WHERE item > 0) AS items,
                   array_agg(bits ORDER BY item DESC) FILTER (WHERE item < 0) AS classes
            FROM {table} bitmap)
        """,
        table=table,
    )


_BODY_BITS = Sql("(SELECT bit_and((SELECT items FROM bitmap)[item]) FROM unnest(body) item)::varbit")


def confident_rules(bodies: Sql, table: Relation, min_counts: Sequence[int | None], confidence: Fraction) -> Step:
    """Give each body the commonest class among those that reach their count. A count of None rules one out."""
    eligible = {number: least for number, least in enumerate(min_counts, 1) if least is not None}
    return Step(
        "class_rules",
        f"""
        WITH {{bitmap}}
        SELECT body, class, count, body_count
        FROM (SELECT body, body_count, {{bits}} AS bits
              FROM (SELECT members AS body, count AS body_count FROM ({{bodies}}) body) body
              WHERE {in_shard("body_count")} OFFSET 0) body,
             LATERAL (SELECT class, count
                      FROM (SELECT class, least_count, bit_count(bits & (SELECT classes FROM bitmap)[class]) AS count
                            FROM unnest({{classes}}, {{counts}}) class (class, least_count) OFFSET 0) class
                      WHERE count >= least_count AND {{confident}}
                      ORDER BY count DESC, class LIMIT 1) best
        """,
        bitmap=_with_bitmaps(table),
        bits=_BODY_BITS,
        bodies=bodies,
        classes=array(eligible, "integer"),
        counts=array(eligible.values(), "bigint"),
        confident=Counts(Sql("count"), Sql("body_count")).reaches("confidence", confidence),
    )


def by_precedence(rules: Relation) -> Step:
    """Number the rules by higher confidence, then higher support, then the shorter body."""
    return Step(
        "ordered_rules",
        """
        SELECT body, class,
               row_number() OVER (ORDER BY count::float8 / body_count DESC, count DESC, cardinality(body), body) place
        FROM {rules} rule
        """,
        rules=rules,
    )


def index_by_place(rules: Relation) -> Step:
    return Step("index_rules", "CREATE INDEX ON {rules} (place)", rules=rules)


def covering_rules(rules: Relation, table: Relation) -> Step:
    """List in order each rule that is right on a unit that no earlier one of them covers.

    With its body and class come the classes' sizes among the units that it matches, and among those that it decides.
    """

    def sizes(bits: str) -> Sql:
        return Sql(f"ARRAY(SELECT bit_count({bits} & class) FROM unnest((SELECT classes FROM bitmap)) class)")

    return Step(
        "covering_rules",
        """
        WITH RECURSIVE {bitmap},
        kept (place, body, class, matched, decided, uncovered) AS (
            SELECT 0::bigint, NULL::integer[], 0, NULL::bigint[], NULL::bigint[], bit_or(class)::varbit
            FROM unnest((SELECT classes FROM bitmap)) class
            UNION ALL
            SELECT rule.place, rule.body, rule.class, {matched}, {decided}, (uncovered & ~bits)::varbit
            FROM (SELECT place, uncovered FROM kept WHERE bit_count(uncovered) > 0 OFFSET 0) earlier, LATERAL (
                SELECT * FROM (SELECT *, {bits} AS bits FROM {rules} rule
                               WHERE rule.place > earlier.place ORDER BY rule.place OFFSET 0) rule
                WHERE bit_count(bits & uncovered & (SELECT classes FROM bitmap)[class]) > 0
                LIMIT 1) rule
        )
        SELECT body, class, matched, decided FROM kept WHERE place > 0 ORDER BY place
        """,
        bitmap=_with_bitmaps(table),
        bits=_BODY_BITS,
        matched=sizes("bits"),
        decided=sizes("bits & uncovered"),
        rules=rules,
    ).with_settings(enable_sort="off")

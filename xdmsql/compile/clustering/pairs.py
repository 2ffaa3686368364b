"""From pairs of points to pairs of units."""

from collections.abc import Sequence

from xdmsql.compile.clustering.feature_overlaps import DECIMALS
from xdmsql.compile.clustering.row_profiles import shown
from xdmsql.compile.units.typed_parameters import Parameter
from xdmsql.steps import HASH_JOINS, Relation, Sql, Step, joined, sql, union_all

PAIR_COLUMNS = Sql("a integer, b integer, similarity float8, distance float8")
_DISTANCE = sql("round(distance * {unit}) / {unit}", unit=10**DECIMALS)


def with_own(found: Relation, points: Relation) -> Sql:
    """Make a query for the pairs, and for each point of several units with itself."""
    others = sql("SELECT a, b, similarity, distance FROM {pairs} pair", pairs=found)
    own = "SELECT point AS a, point AS b, 1::float8 AS similarity, 0::float8 AS distance FROM {points} p WHERE size > 1"
    return union_all([sql(own, points=points), others])


def pair_count(pairs: Sql, points: Relation) -> Step:
    return Step(
        "pair_count",
        """
        SELECT coalesce(sum(CASE WHEN a = b THEN a.size * (a.size - 1) / 2 ELSE a.size * b.size END), 0)
        FROM ({pairs}) pair JOIN {points} a ON a.point = a JOIN {points} b ON b.point = b
        """,
        pairs=pairs,
        points=points,
    ).with_settings(**HASH_JOINS)


def owned_units(units: Relation, owners: Sql) -> Step:
    return Step(
        "owners",
        """
        SELECT id, unit, point, row_number() OVER (PARTITION BY point ORDER BY id) AS place
        FROM {units} unit JOIN ({owners}) owner USING (id)
        """,
        units=units,
        owners=owners,
    ).with_settings(**HASH_JOINS)


def each_pair(pairs: Sql, owners: Relation) -> Step:
    return Step(
        "similarities",
        """
        SELECT row_number() OVER (ORDER BY least(a.id, b.id), greatest(a.id, b.id)) AS id,
               CASE WHEN a.id < b.id THEN a.unit ELSE b.unit END AS a,
               CASE WHEN a.id < b.id THEN b.unit ELSE a.unit END AS b, similarity, {distance} AS distance
        FROM ({pairs}) pair JOIN {owners} a ON a.point = a JOIN {owners} b ON b.point = b
        WHERE a <> b OR a.id < b.id
        """,
        pairs=pairs,
        owners=owners,
        distance=_DISTANCE,
    ).with_settings(**HASH_JOINS)


def neighbours(pairs: Sql, owners: Relation, count: int) -> Step:
    """List each unit's nearest. A point's units share one list, which is one longer since a unit may be in it."""
    return Step(
        "similarities",
        """
        WITH list AS (
            SELECT a AS point, id AS other, unit AS b, similarity, distance,
                   row_number() OVER (PARTITION BY a ORDER BY distance, id) AS rank
            FROM ({pairs}) pair JOIN {owners} owner ON point = b AND place <= {count} + 1
        )
        SELECT row_number() OVER (ORDER BY id, rank) AS id, unit AS a, b, similarity, {distance} AS distance
        FROM (SELECT id, unit, b, similarity, distance, row_number() OVER (PARTITION BY id ORDER BY rank) AS rank
              FROM {owners} owner JOIN list USING (point) WHERE other <> id AND rank <= {count} + 1) pair
        WHERE rank <= {count}
        """,
        pairs=pairs,
        owners=owners,
        count=count,
        distance=_DISTANCE,
    ).with_settings(**HASH_JOINS)


def named_id(units: Relation, unit: object) -> Sql:
    return sql("(SELECT min(id) FROM {units} unit WHERE unit = {unit})", units=units, unit=unit)


def compared_features(profiles: Relation, a: Sql, b: Sql, *, as_counts: bool) -> Step:
    """Set two units' features and words side by side with their weights, or their labels with their counts."""
    return Step(
        "reasons",
        """
        SELECT name, a, b FROM (
            SELECT part, name, sum(weight) FILTER (WHERE side = 'a') AS a, sum(weight) FILTER (WHERE side = 'b') AS b
            FROM (VALUES ('a', {a}), ('b', {b})) side (side, id) JOIN {profiles} profile ON id = ANY (members),
                 LATERAL (SELECT 1, name, {weight} FROM unnest(names, weights) f (name, weight)
                          UNION ALL SELECT 2, * FROM unnest(words, word_weights)) feature (part, name, weight)
            GROUP BY part, name) feature
        ORDER BY part, a IS NULL OR b IS NULL, greatest(a, b) DESC, name COLLATE "C"
        """,
        profiles=profiles,
        a=a,
        b=b,
        weight=Sql("1" if as_counts else "weight"),
    )


def compared_values(units: Relation, parameters: Sequence[Parameter], a: Sql, b: Sql) -> Step:
    rows = (
        sql("({name}, {a}, {b})", name=one.name, a=shown(one, f"a.{one.field}"), b=shown(one, f"b.{one.field}"))
        for one in parameters
    )
    return Step(
        "reasons",
        "SELECT pair.* FROM {units} a, {units} b, LATERAL (VALUES {rows}) pair WHERE a.id = {a} AND b.id = {b}",
        units=units,
        rows=joined(", ", rows),
        a=a,
        b=b,
    )

"""The steps that compare each two conditions' bitmaps with what chance and the individuals' sizes would give."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from xdmsql.compile.bit_packing import bitmap
from xdmsql.compile.relational.atomsets import Pattern
from xdmsql.compile.relational.coverage import key_names
from xdmsql.compile.relational.query_text import QueryWriter
from xdmsql.compile.relational.relations import Key, Relations, Source
from xdmsql.steps import HASH_JOINS, Relation, Sql, Step, array, sql, union_all

SIZE_RATIO = 1.25  # between the largest and the smallest individual of one stratum

_ROWS_A_DEPENDENCY = 50_000  # that are looked at


class PairBounds(NamedTuple):
    """What a pair must reach, and how many of the best are wanted of each two fields."""

    surprise: float
    lift: float
    confidence: float
    most_within_field: int
    most_across_fields: int


def answers(
    atoms: Pattern, wanted: Sequence[int], key: Key, relations: Relations, sources: Mapping[str, Source]
) -> Sql:
    """Select each answer of some atoms: the individual's key, and then the `wanted` variables as v0, v1, …."""
    text, values = QueryWriter(relations, sources, atoms).select(atoms, (), {})
    outputs = [f"{values[n].code} AS k{n}" for n in range(len(key.columns))]
    outputs += (f"{values[variable].code} AS v{n}" for n, variable in enumerate(wanted))
    return Sql(f"SELECT {', '.join(outputs)}{text}")


def conditions(bitmaps: Sql, fields: Sequence[int], sizes: Sequence[int], shared_rows: Sequence[int]) -> Step:
    """Store each condition's bitmap, with the numbers of its field, the size that it grows with and its shared row."""
    return Step(
        "conditions",
        """
        SELECT condition, field::integer, own_size::integer, shared_row, bit_count(bits)::float8 AS count, bits
        FROM ({bitmaps}) bitmap (condition, bits)
        JOIN unnest({fields}, {sizes}, {shared_rows}) WITH ORDINALITY given (field, own_size, shared_row, place)
          ON place = condition + 1
        """,
        bitmaps=bitmaps,
        fields=array(fields, "integer"),
        sizes=array(sizes, "integer"),
        shared_rows=array(shared_rows, "integer"),
    ).with_settings(**HASH_JOINS)


def strata(sized_rows: Sequence[Sql], people: Relation, key: Key) -> Step:
    """Make bitmaps of individuals that have about as many rows, for each size. Size 0 has all in one stratum."""
    by_rows = """
        SELECT {size}, individual, floor(ln(1 + coalesce(rows, 0)::float8) / ln({ratio}::float8))::integer
        FROM {people} individual
        LEFT JOIN (SELECT {names}, count(*) AS rows FROM ({rows}) answer GROUP BY {names}) counted USING ({names})
        """
    members = [sql("SELECT 0, individual, 0 FROM {people} individual", people=people)]
    members += (
        sql(by_rows, size=size, ratio=SIZE_RATIO, people=people, names=key_names(key), rows=rows)
        for size, rows in enumerate(sized_rows, 1)
    )
    return Step(
        "size_strata",
        """
        SELECT size, stratum, cardinality(positions) AS members, substring({bits} FOR {width}) AS bits
        FROM (SELECT size, stratum, array_agg(individual) AS positions
              FROM ({members}) member (size, individual, stratum) GROUP BY size, stratum) stratum
        """,
        bits=bitmap(Sql(str(people.rows))),
        width=-(-people.rows // 64) * 64,
        members=union_all(members),
    ).with_settings(**HASH_JOINS)


def strata_counts(strata: Relation) -> Step:
    return Step("strata_counts", "SELECT size, count(*) FROM {strata} stratum GROUP BY size", strata=strata)


def weights(conditions: Relation, strata: Relation) -> Step:
    """Give each condition a vector for each size, so that two vectors' product is the count to expect of both."""
    return Step(
        "stratum_weights",
        """
        WITH stratum AS MATERIALIZED (SELECT size, stratum, members, bits || B'' AS bits FROM {strata} stratum),
             condition AS MATERIALIZED (SELECT condition, own_size, bits || B'' AS bits FROM {conditions} condition)
        SELECT condition, size,
               array_agg(bit_count(condition.bits & stratum.bits) / sqrt(members::float8) ORDER BY stratum) AS weights
        FROM condition JOIN stratum ON size >= own_size GROUP BY condition, size
        """,
        conditions=conditions,
        strata=strata,
    )


def surprising_pairs(
    conditions: Relation, weights: Relation, size: int, strata: int, block: range, total: int, bounds: PairBounds
) -> Step:
    """Pair each condition of a block with those before it, where `size` is the larger of their two sizes.

    The surprise is half the G statistic of the table of four counts, whose total is shrunk to give the expected count.
    """
    return Step(
        "surprising_pairs",
        """
        WITH condition AS MATERIALIZED (
            SELECT condition, field, own_size, shared_row, count, bits || B'' AS bits, weights
            FROM {conditions} condition JOIN {weights} weight USING (condition)
            WHERE size = {size} AND condition < {stop}
        ), counted AS (
            SELECT a.condition AS one, b.condition AS other, a.field AS one_field, b.field AS other_field,
                   a.count AS a, b.count AS b, seen, greatest({product}, a.count * b.count / {total}) AS expected
            FROM condition a JOIN condition b
              ON a.condition < b.condition AND b.condition >= {start} AND {size} IN (a.own_size, b.own_size)
                 AND (a.shared_row = 0 OR a.shared_row <> b.shared_row),
              LATERAL (SELECT bit_count(a.bits & b.bits)::float8 AS seen OFFSET 0) together
            WHERE seen >= {lift} * a.count * b.count / {total} AND seen >= {confidence} * b.count AND seen > 2
            OFFSET 0
        ), scored AS (
            SELECT *, seen * ln(seen / expected)
                      + (a - seen) * ln(greatest(a - seen, 1) / (a - expected))
                      + (b - seen) * ln(greatest(b - seen, 1) / (b - expected))
                      + (a * b / expected - a - b + seen)
                        * ln(1 + (seen - expected) * expected / ((a - expected) * (b - expected))) AS surprise
            FROM counted WHERE seen >= {lift} * expected AND seen >= expected + 1 OFFSET 0
        )
        SELECT one, other, seen::bigint, expected
        FROM (SELECT *, row_number() OVER (PARTITION BY least(one_field, other_field), greatest(one_field, other_field)
                                           ORDER BY surprise DESC, one, other) AS place
              FROM scored WHERE surprise >= {surprise}) ranked
        WHERE place <= CASE WHEN one_field = other_field THEN {most_within_field} ELSE {most_across_fields} END
        """,
        conditions=conditions,
        weights=weights,
        size=size,
        start=block.start,
        stop=block.stop,
        total=total,
        product=Sql(" + ".join(f"a.weights[{n}] * b.weights[{n}]" for n in range(1, strata + 1))),
        surprise=sql("{value}::float8", value=bounds.surprise),
        lift=sql("{value}::float8", value=bounds.lift),
        confidence=sql("{value}::float8", value=bounds.confidence),
        most_within_field=bounds.most_within_field,
        most_across_fields=bounds.most_across_fields,
    ).with_work(len(block) * block.stop)


def excesses(conditions: Relation, weights: Relation, one: int) -> Step:
    """Give, for each condition in order, how many more individuals than expected it shares with one of them."""
    return Step(
        "excesses",
        """
        SELECT bit_count(a.bits & b.bits) - (SELECT sum(x * y) FROM unnest(own.weights, other.weights) one (x, y))
        FROM (SELECT own_size, bits || B'' AS bits FROM {conditions} condition WHERE condition = {one} OFFSET 0) a
        CROSS JOIN {conditions} b
        JOIN {weights} own ON own.condition = {one} AND own.size = greatest(a.own_size, b.own_size)
        JOIN {weights} other ON other.condition = b.condition AND other.size = own.size
        ORDER BY b.condition
        """,
        conditions=conditions,
        weights=weights,
        one=one,
    )


def fellow_holders(
    conditions: Relation, wanted: Sequence[int], referring: Sql, people: Relation, key: Key, most: int
) -> Step:
    """Count each condition's holders, their fellows (who refer to the same row), and the fellows that hold it too.

    Of over `most` individuals, only those of some rows are counted.
    """
    return Step(
        "fellow_holders",
        """
        WITH condition AS MATERIALIZED (
            SELECT condition, bits || B'' AS bits FROM {conditions} condition WHERE condition = ANY ({wanted})
        ), member AS MATERIALIZED (
            SELECT individual, row, members
            FROM (SELECT individual, count(*) OVER (PARTITION BY v0) AS members,
                         rank() OVER (ORDER BY md5(v0::text)) AS row
                  FROM ({referring}) referring JOIN {people} individual USING ({names})) member
            WHERE row <= {most}
        )
        SELECT condition, holders, fellows, holding_fellows
        FROM condition, LATERAL (
            SELECT sum(held)::float8 AS holders, sum(held * (members - 1))::float8 AS fellows,
                   sum(held * (held - 1))::float8 AS holding_fellows
            FROM (SELECT members, count(*) AS held FROM member WHERE get_bit(bits, individual) = 1
                  GROUP BY row, members) row) counted
        WHERE fellows > 0
        """,
        conditions=conditions,
        wanted=array(wanted, "integer"),
        referring=referring,
        people=people,
        names=key_names(key),
        most=most,
    ).with_settings(**HASH_JOINS)


def dependency(value_pairs: Sql) -> Step:
    """Select how well one of two columns tells the other: 1 for a functional dependency, and 0 for not at all.

    This is Goodman and Kruskal's lambda, without each value's first row, which agrees with itself.
    """
    one_way = """
        (SELECT (sum(most - 1) / nullif(sum(rows - 1), 0) - min(commonest)) / nullif(1 - min(commonest), 0)
         FROM (SELECT max(rows) AS most, sum(rows) AS rows FROM pair GROUP BY {given}) value,
              (SELECT max(rows) / sum(rows) AS commonest
               FROM (SELECT sum(rows) AS rows FROM pair GROUP BY {told}) value) told
         HAVING sum(rows - 1) >= 3)
        """
    return Step(
        "dependency",
        """
        WITH pair AS MATERIALIZED (
            SELECT v0, v1, count(*) AS rows
            FROM (SELECT DISTINCT * FROM ({pairs} LIMIT {most}) answer) answer GROUP BY v0, v1
        )
        SELECT coalesce(greatest({forward}, {backward}), 0)::float8
        """,
        pairs=value_pairs,
        most=_ROWS_A_DEPENDENCY,
        forward=sql(one_way, given=Sql("v0"), told=Sql("v1")),
        backward=sql(one_way, given=Sql("v1"), told=Sql("v0")),
    ).with_settings(**HASH_JOINS)

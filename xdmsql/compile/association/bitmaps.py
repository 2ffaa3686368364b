"""The steps that make bitmaps, with one bit for each position. The length of each is a multiple of 256."""

from xdmsql.placement import placed
from xdmsql.steps import HASH_JOINS, Sql, Step, in_shard, literal, sql

_AS_GIVEN = Sql("number::integer")


def item_bitmaps(positions: Sql, width: int) -> Step:
    """Of rows with `item` and `position`."""
    return Step(
        "item_bitmaps",
        f"""
        SELECT item, {{bitmap}} AS bits
        FROM (SELECT item, array_agg(position) AS positions FROM {{positions}} membership
              WHERE {in_shard("item")}
              GROUP BY item) item
        """,
        positions=_by_item(positions),
        bitmap=bitmap(literal(width)),
    ).with_settings(enable_sort="off", **HASH_JOINS)


def posting_bitmaps(postings: Sql, keys: range) -> Step:
    """Of postings with `item`, whose integer keys lie so close together that they serve as positions."""
    position = sql("(number - {least}::bigint)::integer", least=keys.start) if keys.start else _AS_GIVEN
    return Step(
        "item_bitmaps",
        f"""
        SELECT item, bit_or({{bitmap}})::varbit AS bits
        FROM (SELECT item, group_key AS positions FROM {{postings}} posting WHERE {in_shard("item")}) item
        GROUP BY item
        """,
        postings=_by_item(postings),
        bitmap=bitmap(literal(len(keys)), position),
    ).with_settings(**HASH_JOINS)


def _by_item(rows: Sql) -> Sql:
    return placed(sql("({rows})", rows=rows), by=Sql("item"))


def bitmap(width: Sql, position: Sql = _AS_GIVEN, *, costly: bool = False) -> Sql:
    """Of an array `positions`, where `position` is the bit for its member `number`.

    Setting a bit copies the whole value, so it is made in pieces. Small pieces are the faster to fill, and large ones
    the faster to leave empty. A `costly` position is computed once for each bit, and not twice.
    """
    return sql(
        """
        CASE WHEN cardinality(positions) > {width} / 16 THEN {crowded}
             WHEN cardinality(positions) > {width} / 128 THEN {usual}
             ELSE substring({rare} FOR ({width} | 255) + 1) END::varbit
        """,
        width=width,
        crowded=_pieced(position, width, 6, costly),
        usual=_pieced(position, width, 8, costly),
        rare=_pieced(position, width, 10, costly),
    )


def _pieced(position: Sql, width: Sql, shift: int, costly: bool) -> Sql:
    size, fence = 1 << shift, " OFFSET 0" * costly
    if size == 64:
        one, zero, as_bytes = "1::bigint << (~position & 63)", "0", "int8send(bits)"
    else:
        one, zero = f"B'1'::bit({size}) >> (position & {size - 1})", f"B'0'::bit({size})"
        as_bytes = "substr(varbit_send(bits), 5)"
    return sql(
        f"""
        (SELECT ('x' || encode(string_agg({as_bytes}, '' ORDER BY piece), 'hex'))::varbit
         FROM (SELECT piece, bit_or(bits) AS bits
               FROM (SELECT position >> {shift} AS piece, {one} AS bits
                     FROM (SELECT {{position}} FROM (SELECT unnest(positions)) bit (number){fence}) bit (position)
                     UNION ALL SELECT generate_series(0, ({{width}} | 255) >> {shift}), {zero}) piece
               GROUP BY piece) piece)
        """,
        position=position,
        width=width,
    )

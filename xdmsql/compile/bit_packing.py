"""The SQL that packs positions into a bitmap. Position 0 is the leftmost bit."""

from xdmsql.steps import Sql, sql

_BITS_A_PIECE = 32
_POSITIONS = Sql("SELECT unnest(array_remove(positions, NULL))")


def concatenated(piece_bytes: str, order: str) -> Sql:
    """Aggregate pieces of type bytea, such as `int8send(word)`, into one bitmap.

    PostgreSQL has no aggregate that concatenates bits, and no cast to them from bytes but through hexadecimal text.
    """
    return Sql(f"('x' || encode(string_agg({piece_bytes}, '' ORDER BY {order}), 'hex'))::varbit")


def bitmap(width: Sql, least: int = 0, members: Sql = _POSITIONS) -> Sql:
    """Pack the array `positions` into a bitmap, whose length is the first multiple of 256 above `width`.

    The member `least` is position 0. Members may repeat or be null, and come in any order. `members` is a query to
    take them from instead, which gives no null.

    Setting a bit copies the whole value, and a row for each bit costs as much. So the positions are sorted, and one row
    sets several in a piece of bytes. Its first byte is the last one of the piece before, which takes over its bits.
    """
    zeros = sql("(SELECT decode(repeat('00', ({width} | 255) / 8 + 2), 'hex'))", width=width)
    piece = sql(f"substr({{zeros}}, 1, (own[{_BITS_A_PIECE}] - start >> 3)::integer + 1)", zeros=zeros)
    for member in range(1, _BITS_A_PIECE + 1):  # set_bit numbers a byte's bits from the right
        piece = sql("set_bit({piece}, own[{member}] - start # 7, 1)", piece=piece, member=member)
    return sql(
        """
        (SELECT ('x' || encode(overlay(substr({zeros}, 2) PLACING coalesce(string_agg(bytes, NULL), '') FROM 1),
                               'hex'))::varbit
         FROM (SELECT substr(set_byte(bytes, length(bytes) - 1, get_byte(bytes, length(bytes) - 1)
                                      | coalesce(bit_or(get_byte(bytes, 0)) OVER next, 0)), 2) AS bytes
               FROM (SELECT start, {piece} AS bytes
                     FROM (SELECT sorted[place:place + {size} - 1] AS own,
                                  coalesce(sorted[place - 1] - {least}::bigint & -8, -8) + {least} AS start
                           FROM (SELECT sorted, generate_series(1, cardinality(sorted) - {size}, {size}) AS place
                                 FROM (SELECT sorted || array_fill(sorted[cardinality(sorted)], ARRAY[{size}]) AS sorted
                                       FROM (SELECT ARRAY({members} ORDER BY 1) OFFSET 0) bit (sorted)
                                       OFFSET 0) bit) piece OFFSET 0) piece OFFSET 0) piece
               WINDOW next AS (ORDER BY start GROUPS BETWEEN 1 FOLLOWING AND 1 FOLLOWING)) piece)
        """,
        zeros=zeros,
        piece=piece,
        size=_BITS_A_PIECE,
        least=least,
        members=members,
    )

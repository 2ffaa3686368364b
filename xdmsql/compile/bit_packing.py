"""The SQL that packs positions into a bitmap. Position 0 is the leftmost bit."""

from xdmsql.steps import Sql, sql

_BITS_A_PIECE = 32
_PIECES_A_JOIN = 16
_FARTHEST_START = 2**30  # of members that are taken as integers unshifted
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

    Setting a bit copies the whole value, and a row for each bit costs as much. So the members are sorted, and one row
    sets several in a piece that reaches to the next row's first. No aggregate joins bits, so neighbouring pieces are
    joined until one is left.
    """
    if abs(least) > _FARTHEST_START:
        shifted = "SELECT member - {least}::bigint FROM ({members}) one (member)"
        least, members = 0, sql(shifted, least=least, members=members)
    length = f"own[{_BITS_A_PIECE + 1}] - start"
    piece = f'"bit"(0, {length} + 1)'  # with room for a member that the next piece has too
    for member in range(1, _BITS_A_PIECE + 1):
        piece = f"set_bit({piece}, own[{member}] - start, 1)"
    joined = " || ".join(f"coalesce(pieces[place + {n}], '')" for n in range(_PIECES_A_JOIN))
    # What array_append gives is expanded in memory, so that a subscript need not walk to its member.
    return sql(
        f"""
        (WITH RECURSIVE joined (pieces) AS (
             SELECT ARRAY(
                 SELECT substring({piece}, 1, {length})::varbit
                 FROM (SELECT sorted[place:place + {{size}}] AS own,
                              CASE place WHEN 1 THEN {{least}} ELSE sorted[place] END AS start
                       FROM (SELECT sorted, generate_series(1, cardinality(sorted) - {{size}}, {{size}}) AS place
                             FROM (SELECT ARRAY({{members}} ORDER BY 1)::integer[]
                                          || array_fill({{end}}, ARRAY[{{size}} + 1]) OFFSET 0) bit (sorted)) piece
                       OFFSET 0) piece)
             UNION ALL
             SELECT ARRAY(SELECT {joined}
                          FROM (SELECT generate_series(1, cardinality(pieces) - 1, {_PIECES_A_JOIN})) one (place))
             FROM (SELECT array_append(pieces, NULL) AS pieces FROM joined WHERE cardinality(pieces) > 1 OFFSET 0) one)
         SELECT pieces[1] FROM joined WHERE cardinality(pieces) = 1)
        """,
        end=sql("({least} + ({width} | 255) + 1)::integer", least=least, width=width),
        size=_BITS_A_PIECE,
        least=least,
        members=members,
    )

"""The SQL that packs positions into a bitmap. Position 0 is the leftmost bit."""

from xdmsql.steps import Sql, sql

NUMBER_AS_POSITION = Sql("number::integer")


def concatenated(piece_bytes: str, order: str) -> Sql:
    """Aggregate pieces of type bytea, such as `int8send(word)`, into one bitmap.

    PostgreSQL has no aggregate that concatenates bits, and no cast to them from bytes but through hexadecimal text.
    """
    return Sql(f"('x' || encode(string_agg({piece_bytes}, '' ORDER BY {order}), 'hex'))::varbit")


def bitmap(width: Sql, position: Sql = NUMBER_AS_POSITION, *, costly: bool = False) -> Sql:
    """Pack the array `positions` into a bitmap, whose length is the first multiple of 256 above `width`.

    `position` is the bit for the array's member `number`; a `costly` one is computed once for each bit, and not twice.
    Setting a bit copies the whole value, so the bitmap is made in pieces. Small pieces are the faster to fill, and
    large ones the faster to leave empty.
    """
    return sql(
        """
        CASE WHEN cardinality(positions) > {width} / 16 THEN {crowded}
             WHEN cardinality(positions) > {width} / 128 THEN {usual}
             ELSE substring({rare} FOR ({width} | 255) + 1) END::varbit
        """,
        width=width,
        crowded=_in_pieces(position, width, 6, costly),
        usual=_in_pieces(position, width, 8, costly),
        rare=_in_pieces(position, width, 10, costly),
    )


def _in_pieces(position: Sql, width: Sql, shift: int, costly: bool) -> Sql:
    size, fence = 1 << shift, " OFFSET 0" if costly else ""
    if size == 64:
        one, zero, as_bytes = "1::bigint << (~position & 63)", "0", "int8send(bits)"
    else:
        one, zero = f"B'1'::bit({size}) >> (position & {size - 1})", f"B'0'::bit({size})"
        as_bytes = "substr(varbit_send(bits), 5)"
    return sql(
        f"""
        (SELECT {{whole}}
         FROM (SELECT piece, bit_or(bits) AS bits
               FROM (SELECT position >> {shift} AS piece, {one} AS bits
                     FROM (SELECT {{position}} FROM (SELECT unnest(positions)) bit (number){fence}) bit (position)
                     UNION ALL SELECT generate_series(0, ({{width}} | 255) >> {shift}), {zero}) piece
               GROUP BY piece) piece)
        """,
        whole=concatenated(as_bytes, "piece"),
        position=position,
        width=width,
    )

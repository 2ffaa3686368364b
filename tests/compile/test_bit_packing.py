"""Bitmaps have the bits of their positions, however those are given."""

import random

import pytest

from xdmsql.compile.bit_packing import bitmap
from xdmsql.steps import array_text, literal, sql


@pytest.mark.parametrize(
    ("width", "least"), [(1, 0), (255, -3), (256, 1), (3000, 2**40), (300, 2**31 - 301), (20_000, 0)]
)
def test_a_bitmap_has_exactly_its_positions(module_db, width, least):
    draw = random.Random(width)
    cases = [[], [None], [0] * 40 + [width], list(range(width + 1))]
    sizes = 1, 15, 16, 17, 31, 32, 33, 200, 512, 513, 5000, 9000
    cases += [draw.choices([None, *range(width + 1)], k=size) for size in sizes]
    for positions in cases:
        members = array_text(None if one is None else one + least for one in positions)
        query = "SELECT {bits}::text AS bits FROM (SELECT {members}::bigint[] AS positions) item"
        (row,) = module_db.sql(str(sql(query, bits=bitmap(literal(width), least), members=members)))
        wanted = set(positions)
        assert row["bits"] == "".join(str(int(one in wanted)) for one in range((width | 255) + 1))

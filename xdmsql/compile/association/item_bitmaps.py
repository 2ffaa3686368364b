"""The steps that make bitmaps, with one bit for each position. The length of each is a multiple of 256."""

from xdmsql.compile.bit_packing import bitmap
from xdmsql.compile.placement import placed
from xdmsql.steps import HASH_JOINS, Sql, Step, in_shard, literal, sql


def item_bitmaps(positions: Sql, width: int) -> Step:
    """Make each item's bitmap from rows with `item` and `position`."""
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
    """Make each item's bitmap from postings whose integer keys lie so close that they serve as positions."""
    return Step(
        "item_bitmaps",
        f"""
        SELECT item, bit_or({{bitmap}})::varbit AS bits
        FROM (SELECT item, group_key AS positions FROM {{postings}} posting WHERE {in_shard("item")}) item
        GROUP BY item
        """,
        postings=_by_item(postings),
        bitmap=bitmap(literal(len(keys)), keys.start),
    ).with_settings(**HASH_JOINS)


def _by_item(rows: Sql) -> Sql:
    return placed(sql("({rows})", rows=rows), by=Sql("item"))

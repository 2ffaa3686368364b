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
    kind = "integer" if max(-keys.start, keys.stop) < 2**31 else "bigint"
    members = f"SELECT unnest(array_remove(keys, NULL)) FROM unnest(parts) part (keys {kind}[])"
    # No aggregate joins arrays, so an item's postings are gathered as records.
    return Step(
        "item_bitmaps",
        f"""
        SELECT item, {{bitmap}} AS bits
        FROM (SELECT item, array_agg(ROW(group_key::{kind}[])) AS parts FROM {{postings}} posting
              WHERE {in_shard("item")} GROUP BY item) item
        """,
        postings=_by_item(postings),
        bitmap=bitmap(literal(len(keys)), keys.start, Sql(members)),
    ).with_settings(enable_hashagg="off", **HASH_JOINS)


def _by_item(rows: Sql) -> Sql:
    return placed(sql("({rows})", rows=rows), by=Sql("item"))

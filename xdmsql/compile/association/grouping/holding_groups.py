"""The steps that list the groups behind an itemset or a rule."""

from collections.abc import Sequence

from xdmsql.compile.association.basket_tables import Baskets
from xdmsql.steps import HASH_JOINS, Sql, Step, array, sql


def items_with_texts(baskets: Baskets, texts: Sequence[str], side: int) -> Step:
    return Step(
        "wanted_items",
        "SELECT item FROM {items} item WHERE text = ANY ({texts}) AND channel = ANY ({channels})",
        items=baskets.items,
        texts=array(texts, "text"),
        channels=array((n for n, channel in enumerate(baskets.channels) if channel.schemas[side]), "integer"),
    )


def holders(baskets: Baskets, items: Sequence[int], partition: str | None, among: Sql | None) -> Step:
    """List the groups that have all the items. Without items, as where one no longer occurs, there are none."""
    return Step(
        "groups",
        "SELECT name{weight} FROM {groups} basket WHERE id IN ({holders}) AND {in_partition} AND {among} ORDER BY name",
        weight=sql(", {weight}", weight=baskets.true_weight(Sql("weight"))) if baskets.weighted else Sql(""),
        groups=baskets.groups,
        holders=baskets.lines.holders(items),
        in_partition=sql("partition = {value}", value=partition) if baskets.partitioned else True,
        among=sql("id IN ({ids})", ids=among) if among else True,
    ).with_settings(**HASH_JOINS)

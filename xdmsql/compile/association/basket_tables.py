"""Groups and their items as work tables: what every association operator can start from."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal

from xdmsql.compile.association.postings import unpacked
from xdmsql.language.xpath import XPath
from xdmsql.steps import Relation, Sql, array, sql, subquery


@dataclass(frozen=True)
class Channel:
    """Items that have one name and come from the same paths."""

    name: str
    paths: frozenset[tuple[XPath, XPath | None]]  # select and where
    schemas: tuple[bool, ...]  # for each schema, whether it takes these items
    is_named: bool = True  # a path names its field, and does not only reach it by a wildcard


@dataclass(frozen=True)
class Partition:
    value: str | None  # None without PARTITION
    groups: int
    weight: int
    cases: float | None = None  # the effective sample size, where weights are not counts


@dataclass(frozen=True)
class Totals:
    """The weights of the partitions, which supports are shares of. A `part` is a place in `partitions`."""

    partitions: Sequence[Partition]
    weighting: str = "FREQUENCY"
    scale: int = 0  # weights are whole numbers: the true ones times 10 to this power
    partitioned: bool = False

    @property
    def weighted(self) -> bool:
        return self.weighting != "FREQUENCY"

    def weight(self, part: Sql) -> Sql:
        return by_part([one.weight for one in self.partitions], "bigint", part)

    def cases(self, part: Sql) -> Sql | None:
        if self.weighting not in ("SIZE", "VALUE"):
            return None
        return by_part([repr(one.cases or 0) for one in self.partitions], "float8", part)

    def true_weight(self, weight: Sql) -> Sql:
        """Undo a weight's scaling. The result is a numeric under VALUE, and else a bigint."""
        if self.weighting != "VALUE":
            return weight
        return sql("({weight} * {unit}::numeric)", weight=weight, unit=f"1e{-self.scale}")

    def written(self, weight: int) -> str:
        return f"{Decimal(weight).scaleb(-self.scale):,f}"

    @property
    def noun(self) -> str:
        return "weight" if self.weighted else "count"


@dataclass(frozen=True)
class ConsecutiveGroups(Relation):
    """All the groups of the lines, where each weighs 1 and has as its id its key's place among the integers `keys`."""

    keys: range = range(0)
    first_name: int = 0  # the names follow one another too


@dataclass(frozen=True)
class Lines:
    """The selected values, still packed, so that those of some items are had without touching the others."""

    postings: Sql  # part, item, own, thing, count, and arrays for group_key, `more_keys` and `details`
    groups: Sql
    key: Sql  # a line's group_key as the groups have it
    more_keys: Sequence[str]  # what else tells apart the groups of one part
    details: Sequence[str]
    partitioned: bool
    size: int  # about how many lines there are, which the number of postings does not tell

    def rows(self, *carried: str) -> Sql:
        """Select each line's id, part, weight, item, details and `carried` columns. An item may repeat."""
        packed, plain = [*self.more_keys, *self.details], ["part", "item", *carried]
        keys = ["group_key", *self.more_keys]
        if isinstance(self.groups, ConsecutiveGroups):
            of_group = (
                f"(group_key - ({self.groups.keys.start})::bigint)::integer AS id, 0 AS part, 1::bigint AS weight"
            )
            join = Sql("WHERE group_key IS NOT NULL")
        else:
            of_group, using = "id, basket.part, weight", ", ".join(["part", *keys] if self.partitioned else keys)
            join = sql("JOIN {groups} basket USING ({keys})", groups=self.groups, keys=Sql(using))
        query = sql(
            """
            SELECT {columns} FROM (SELECT {key} AS group_key, {others} FROM ({lines}) line) line
            {join}
            """,
            columns=Sql(", ".join([of_group, "item", *self.details, *carried])),
            key=self.key,
            others=Sql(", ".join([*plain, *packed])),
            lines=unpacked(self.postings, plain, ["group_key", *packed]),
            join=join,
        )
        return subquery(query, self.size)

    def where(self, condition: Sql) -> "Lines":
        """Keep the lines whose posting meets a condition."""
        chosen = sql("SELECT * FROM ({postings}) posting WHERE {test}", postings=self.postings, test=condition)
        return replace(self, postings=chosen)

    def of_items(self, items: Iterable[int]) -> "Lines":
        return self.where(sql("item = ANY ({items})", items=array(items, "integer")))

    def holders(self, items: Collection[int]) -> Sql:
        """Select the ids of the groups that have all the items. Without items there are none."""
        return sql(
            "SELECT id FROM {lines} line GROUP BY id HAVING count(DISTINCT item) = {size}",
            lines=self.of_items(items).rows(),
            size=len(set(items)),
        )


@dataclass(frozen=True, kw_only=True)
class Baskets(Totals):
    """The work tables of a statement. `groups` has id (from 0), name, part, partition, feature and weight.

    `items` has item, channel, name, value, text (as in a result), label, level, and ancestors as an array of items.
    A value has a line for its own item, and one for each ancestor.
    """

    groups: Relation
    items: Relation
    lines: Lines
    filtered: bool  # a condition has left out groups, whose lines the postings still count
    channels: Sequence[Channel]
    element_names: Sequence[str]
    labelled: bool


def by_part(values: Iterable[int | str], element_type: str, part: Sql) -> Sql:
    """Look up a partition's own value in a list that has one for each."""
    listed = list(values) or [0]
    if len(listed) == 1:
        return sql("{value}::{type}", value=listed[0], type=Sql(element_type))
    return sql("({values})[{part} + 1]", values=array(listed, element_type), part=part)

"""The weight of the groups that a bitmap marks.

Plane k has a bit for each position whose weight has bit k set, so a sum of weights is a sum of bit counts. Where a
group has several positions, as its clusters, they lie side by side. A bit is then spread to the group's later positions
by shifts of 1, 2, 4 and so on, and only the last position is counted.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from xdmsql.steps import Relation, Sql, Step, joined, literal, sql


def plane(bit: int, length: Sql) -> Sql:
    """Aggregate rows with `weight`, in the order of their positions, into the plane of one binary digit."""
    return _bits(f"weight & {1 << bit} <> 0", length, f"plane{bit}")


def weight_by_planes(bits: Sql, planes: Sequence[Sql]) -> Sql:
    terms = (sql("bit_count({b} & {p}) * {n}", b=bits, p=one, n=1 << bit) for bit, one in enumerate(planes))
    return sql("({terms})", terms=joined("\n+ ", terms))


@dataclass(frozen=True)
class Extent:
    width: int
    lightest: int
    heaviest: int
    longest: int  # the most positions of one group
    mean: int

    @property
    def planes(self) -> range:
        return range(max(self.heaviest, 1).bit_length())

    @property
    def fine_planes(self) -> int:
        """How many of the lowest planes add up to a small part of the mean weight."""
        return max(0, self.mean.bit_length() - 4)

    @property
    def shifts(self) -> list[int]:
        return [1 << power for power in range(max(self.longest - 1, 1).bit_length())]

    @property
    def bytes(self) -> int:
        return (self.width | 255) // 8 + 1


def extent(positions: Sql) -> Step:
    """Measure rows with position (from 0), weight, and earlier: how many of its group come before it."""
    return Step(
        "extent",
        """
        SELECT count(*), coalesce(min(weight), 0), coalesce(max(weight), 0), coalesce(max(earlier), 0) + 1,
               coalesce(avg(weight), 0)::bigint
        FROM {positions} spot
        """,
        positions=positions,
    )


def masks(positions: Sql, size: Extent) -> Step:
    length = literal((size.width | 255) + 1)
    return Step(
        "masks",
        "SELECT {masks} FROM (SELECT * FROM {positions} spot ORDER BY position OFFSET 0) spot",
        masks=joined(
            ",\n",
            [
                *(plane(bit, length) for bit in size.planes),
                *(_bits(f"earlier >= {shift}", length, f"within{shift}") for shift in size.shifts),
            ],
        ),
        positions=positions,
    )


@dataclass(frozen=True)
class Scale:
    masks: Relation
    extent: Extent

    def weigh(self, bits: Sql) -> Sql:
        if self.extent.longest == 1:
            return self.weigh_marks(bits)
        last = sql(
            "(SELECT {spread} & (SELECT ~({within} << 1)) AS marks OFFSET 0)",
            spread=self.from_then_on(bits),
            within=self._mask("within1"),
        )
        return sql("(SELECT {weight} FROM {last} last)", weight=self.weigh_marks(Sql("marks")), last=last)

    def weigh_marks(self, bits: Sql) -> Sql:
        """Weigh a bitmap with at most one bit in each group."""
        if self.extent.lightest == self.extent.heaviest == 1:
            return sql("bit_count({bits})", bits=bits)
        return weight_by_planes(bits, [self._mask(f"plane{bit}") for bit in self.extent.planes])

    def bound(self, bits: Sql) -> Sql:
        """Bound the weight cheaply from above: every position of a group counts, and the fine planes are all set."""
        if not (fine := self.extent.fine_planes):
            return self.weigh_marks(bits)
        coarse = weight_by_planes(bits, [self._mask(f"plane{bit}") for bit in self.extent.planes[fine:]])
        return sql("(({coarse} + bit_count({bits})) * {unit}::float8)", coarse=coarse, bits=bits, unit=2**fine)

    def weigh_if_enough(self, bits: Sql, least: Sql) -> Sql:
        """Weigh a bitmap, or give 0 where a quick bound misses `least`. No bitmap gives null."""
        most = sql("bit_count({bits}) * {heaviest}::float8", bits=bits, heaviest=self.extent.heaviest)
        if 3 * self.extent.fine_planes >= len(self.extent.planes):
            most = self.bound(bits)
        template = "CASE WHEN {most} < {least} THEN 0 ELSE {weight} END"
        return sql(template, most=most, least=least, weight=self.weigh(bits))

    def from_then_on(self, bits: Sql) -> Sql:
        return self._spread(bits, "(marks >> {shift}) & {within}")

    def until_then(self, bits: Sql) -> Sql:
        return self._spread(bits, "(marks & {within}) << {shift}")

    def afterwards(self, bits: Sql) -> Sql:
        return sql("(({bits} >> 1) & {within})", bits=self.from_then_on(bits), within=self._mask("within1"))

    def last_marks(self, bits: Sql) -> Sql:
        """Keep only the last set bit of each group."""
        template = "(SELECT marks & ~(({until} & {within}) << 1) FROM (SELECT {bits} AS marks OFFSET 0) given)"
        return sql(template, until=self.until_then(Sql("given.marks")), within=self._mask("within1"), bits=bits)

    def _spread(self, bits: Sql, moved: str) -> Sql:
        spread = sql("(SELECT {bits} AS marks OFFSET 0)", bits=bits)
        for shift in self.extent.shifts:
            added = sql(moved, shift=shift, within=self._mask(f"within{shift}"))
            spread = sql(
                "(SELECT marks | ({added}) AS marks FROM {spread} spread OFFSET 0)", added=added, spread=spread
            )
        return spread

    def _mask(self, name: str) -> Sql:
        # Appending nothing unpacks a stored bitmap once, where each use would otherwise do it again.
        return sql("(SELECT {name} || B'' FROM {masks} mask)", name=Sql(name), masks=self.masks)


def _bits(condition: str, length: Sql, name: str) -> Sql:
    digits = f"coalesce(string_agg(CASE WHEN {condition} THEN '1' ELSE '0' END, ''), '')"
    return sql(f"rpad({digits}, {{length}}, '0')::varbit AS {name}", length=length)

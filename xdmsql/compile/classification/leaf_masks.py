"""The sum of many trees from one look-up a parameter, and not a test for each node (after QuickScorer).

Each bin has a bit string of the leaves that a unit in it can reach. Their AND leaves one leaf of each tree. The points
are whole numbers of a small step, so their sum is a weighted count of that string's bits under each binary digit.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import accumulate, product
from math import prod
from operator import xor
from statistics import median_low

from xdmsql.compile.classification.additive_scores import number, total
from xdmsql.steps import Sql, joined, sql

Box = frozenset[tuple[int, int]]  # the parameters on a leaf's path, each with a bit for each bin that reaches the leaf

_MOST_BITS = 32_000_000  # in all tables, which take a quarter as many bytes of the statement
_MOST_JOINT_BITS = 1_600_000  # in a table that several parameters share
_MOST_DIGITS, _MOST_DECIMALS = 40, 300  # so that the sum is exact and its step is a float8
_ODD_DIGITS = int("10" * 32, 2)
# In nanoseconds, as measured: of an operation on bit strings, and of each of its bits.
_STRING_COST, _BIT_COST = 100, 0.125


@dataclass(frozen=True)
class _Segment:
    """The leaves of one score, longest points first."""

    offset: Decimal
    boxes: Sequence[Box]
    digits: Sequence[int]  # of each leaf's points in base -2, in which small numbers of either sign are short

    def planes(self) -> Iterator[tuple[int, str]]:
        """Give each digit's weight and its bits, as far as any leaf has it."""
        for place in range(max(self.digits, default=0).bit_length()):
            if bits := "".join(str(digits >> place & 1) for digits in self.digits).rstrip("0"):
                yield (-2) ** place, bits


class LeafMasks:
    """The tables that score trees by masks. `sizes` has each parameter's number of bins."""

    def __init__(self, trees: Sequence[Sequence[Mapping[Box, float]]], sizes: Sequence[int]) -> None:
        points = {one for own in trees for leaves in own for one in leaves.values()}
        self._decimals = max((-int(Decimal(repr(one)).normalize().as_tuple().exponent) for one in points), default=0)
        self._segments = list(map(self._segment, trees))
        self._sizes = sizes
        self._boxes: list[Box] = []
        self._starts: list[int] = []
        for segment in self._segments:
            self._starts.append(len(self._boxes))
            self._boxes += [*segment.boxes, *[Box()] * (-len(segment.boxes) % 8)]  # whole bytes are copied fastest
        self._groups = self._joint_parameters()

    def cost(self) -> float | None:
        """Estimate the nanoseconds that a unit takes, or give None where masks cannot be used."""
        width, rows = len(self._boxes), sum(map(self._rows, self._groups))
        longest = max((digits.bit_length() for one in self._segments for digits in one.digits), default=0)
        if not 0 < rows * width <= _MOST_BITS or longest > _MOST_DIGITS or abs(self._decimals) > _MOST_DECIMALS:
            return None
        planes = [len(bits) for segment in self._segments for _, bits in segment.planes()]
        return sum(_STRING_COST + _BIT_COST * bits for bits in [*planes, *[width] * len(self._groups)])

    def mask(self, bins: Sequence[Sql]) -> Sql:
        """Write the bit string of the leaves that a unit reaches, from its bin of each parameter."""
        width, reachable = len(self._boxes), self._reachable()
        lookups = []
        for group in self._groups:
            rows = []
            for masks in product(*(reachable[parameter] for parameter in group)):
                row = masks[0]
                for mask in masks[1:]:
                    row &= mask
                rows.append(f"{row:0{width // 4}x}")
            starts = (
                sql("({bin}) * {stride}", bin=bins[parameter], stride=width * self._rows(group[place + 1 :]))
                for place, parameter in enumerate(group)
            )
            template = "substring({table} FROM {start} + 1 FOR {width})"
            lookups.append(sql(template, table=Sql(f"X'{''.join(rows)}'"), start=joined(" + ", starts), width=width))
        return joined("\n& ", lookups)

    def scores(self, mask: Sql, base: Sequence[float]) -> list[Sql]:
        """Write each score from that string."""
        scores = []
        for segment, start, own in zip(self._segments, self._starts, base, strict=True):
            counts = [self._count(mask, start, bits, weight) for weight, bits in segment.planes()]
            template = "{base} + ({steps}) / {unit}" if self._decimals > 0 else "{base} + ({steps}) * {unit}"
            offset, unit = number(own + float(segment.offset)), number(10.0 ** abs(self._decimals))
            scores.append(sql(template, base=offset, steps=total(counts), unit=unit) if counts else offset)
        return scores

    def _count(self, mask: Sql, start: int, bits: str, weight: int) -> Sql:
        width = len(self._boxes)
        if start == 0 and (width - len(bits)) * _BIT_COST < _STRING_COST / 2:
            bits = bits.ljust(width, "0")
        else:
            bits += "0" * (-len(bits) % 8)
            mask = sql("substring({mask} FROM {start} FOR {length})", mask=mask, start=start + 1, length=len(bits))
        plane = Sql(f"X'{int(bits, 2):0{len(bits) // 4}x}'")
        return sql("bit_count({mask} & {plane}) * {weight}", mask=mask, plane=plane, weight=weight)

    def _segment(self, trees: Sequence[Mapping[Box, float]]) -> _Segment:
        """Measure each tree's points from their median, and add up the leaves that trees share."""
        offset, steps = 0, Counter[Box]()
        for leaves in trees:
            own = {box: int(Decimal(repr(points)).scaleb(self._decimals)) for box, points in leaves.items()}
            offset += (middle := median_low(own.values()))
            steps.update({box: points - middle for box, points in own.items()})
        digits = {box: abs((points + _ODD_DIGITS) ^ _ODD_DIGITS) for box, points in steps.items() if points}
        boxes = sorted(digits, key=lambda box: -digits[box])
        return _Segment(Decimal(offset).scaleb(-self._decimals), boxes, [digits[box] for box in boxes])

    def _joint_parameters(self) -> list[list[int]]:
        """Let parameters with few bins share a table, which spares an AND for each."""
        used = {parameter for box in self._boxes for parameter, _ in box}
        groups: list[list[int]] = []
        most = min(_MOST_JOINT_BITS // max(len(self._boxes), 1), 1000)
        for parameter in sorted(used, key=lambda one: (-self._sizes[one], one)):
            if group := next((one for one in groups if self._rows([*one, parameter]) <= most), None):
                group.append(parameter)
            else:
                groups.append([parameter])
        return groups

    def _rows(self, group: Sequence[int]) -> int:
        return prod(self._sizes[parameter] for parameter in group)

    def _reachable(self) -> list[list[int]]:
        """Give each bin of each parameter its leaves, by noting at which bins a leaf's bit changes."""
        width = len(self._boxes)
        changes = [[(1 << width) - 1, *[0] * size] for size in self._sizes]
        for place, box in enumerate(self._boxes):
            leaf = 1 << width - 1 - place
            for parameter, bins in box:
                turns = bins ^ (bins << 1 | 1)
                while turns:
                    changes[parameter][last := turns.bit_length() - 1] ^= leaf
                    turns ^= 1 << last
        return [list(accumulate(own[:-1], xor)) for own in changes]

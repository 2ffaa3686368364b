"""The steps that find and weigh the groups for which formulas hold.

Each item has one bit a group, so a formula is the same formula over bitmaps. The bitmaps of a block of groups are one
array, which gives any of them without a join. Formulas of one shape share their SQL.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from xdmsql.compile.association.formulas import AND, NOT, Atom, Formula
from xdmsql.steps import Relation, Sql, Step, in_shard, joined, sql

WEIGHTS = {"count": "both_bits", "body_count": "body_bits", "head_count": "head_bits"}

_WIDEST_BLOCK = 2**17  # groups; bitmaps of this length stay in the processor's cache
_LARGEST_MATRIX = 2**28  # bits; making one takes about three times its size
_MOST_UNPACKED = 2**31  # bits


@dataclass(frozen=True)
class Incidence:
    """Which groups have which items. Groups have positions from 0, and those of one part lie together."""

    bitmaps: Relation  # item, from 1, and bits. After the items come the binary digits of the groups' weights.
    parts: Sql  # part, start, size
    items: int
    digits: int  # 0 where each group weighs 1
    groups: int
    largest_part: int

    def cut(self, count: int) -> list["Incidence"]:
        """Cut the groups into so many ranges of positions."""
        template = """
            (SELECT part, greatest(start, {first}) AS start,
                    least(start + size, {end}) - greatest(start, {first}) AS size
             FROM {parts} part)
            """
        ends = pairwise(self.groups * number // count for number in range(count + 1))
        return [replace(self, parts=sql(template, parts=self.parts, first=first, end=end)) for first, end in ends]

    @property
    def block_width(self) -> int:
        return max(8, min(_WIDEST_BLOCK, _LARGEST_MATRIX // (1 + self.items + self.digits)))

    @property
    def splits_parts(self) -> bool:
        return self.largest_part > self.block_width


@dataclass(frozen=True)
class Questions:
    """Rules to ask about. `body` and `head` have the items for the variables of `body_shape` and `head_shape`."""

    rows: Relation  # with those four columns, and a number `id`
    shapes: Sequence[Formula]
    by_part: bool  # each has a `part`, and is asked only there

    def with_bits(self) -> Sql:
        """Select the questions of a `block`, with `body_bits` and `head_bits`. It ends in a condition."""
        return sql(
            "SELECT *, {body} AS body_bits, {head} AS head_bits FROM {rows} question WHERE {in_part}",
            body=self.bits("body"),
            head=self.bits("head"),
            rows=self.rows,
            in_part=self.in_block(),
        )

    def in_block(self) -> Sql:
        return Sql("question.part = block.part" if self.by_part else "true")

    def bits(self, side: str) -> Sql:
        cases = (sql("WHEN {n} THEN {bits}", n=n, bits=_bits(shape, side)) for n, shape in enumerate(self.shapes))
        return sql("CASE {side}_shape\n{cases} END", side=Sql(side), cases=joined("\n", cases))


def with_weight_digits(memberships: Sql, groups: Sql, items: int, digits: int) -> Sql:
    return sql(
        """
        SELECT position, item FROM ({memberships}) membership
        UNION ALL
        SELECT position, {items} + 1 + digit FROM {groups} one, generate_series(0, {digits} - 1) digit
        WHERE weight::bigint >> digit & 1 = 1
        """,
        memberships=memberships,
        groups=groups,
        items=items,
        digits=digits,
    )


def blocks(incidence: Incidence) -> Sql:
    """Select the blocks of groups in order, each with its `matrix`, in which the item 0 is in no group."""
    # Appending nothing unpacks a stored bitmap once, where each block would otherwise do it again. The bitmaps
    # of very many items are nearly empty, and stay compressed. Appending to the matrix leaves it unpacked in memory.
    is_sparse = incidence.block_width < _WIDEST_BLOCK and incidence.items * incidence.groups > _MOST_UNPACKED
    return sql(
        """
        (WITH bitmap AS MATERIALIZED (
             SELECT coalesce({bits}, (SELECT repeat('0', {groups})::varbit)) AS bits
             FROM (SELECT bits FROM generate_series(0, {rows}) item LEFT JOIN {bitmaps} bitmap USING (item)
                   ORDER BY item) bitmap)
         SELECT *, array_append(ARRAY(SELECT substring(bits, start + 1, size)::varbit FROM bitmap), NULL) AS matrix
         FROM (SELECT part, first AS start, least({width}, start + size - first) AS size
               FROM {parts} part, generate_series(start, start + size - 1, {width}) first ORDER BY first) block
         OFFSET 0)
        """,
        bits=Sql("bits" if is_sparse else "bits || B''"),
        groups=incidence.groups,
        rows=incidence.items + incidence.digits,
        bitmaps=incidence.bitmaps,
        parts=incidence.parts,
        width=incidence.block_width,
    )


def counted_rules(incidence: Incidence, questions: Questions, carried: Sequence[str], wanted: Collection[str]) -> Step:
    """Give, for each question and part, the `carried` columns and those of the WEIGHTS that are `wanted`."""
    digits = [
        sql(", {bits} AS digit_{n}", bits=_row(Sql(str(incidence.items + 1 + n))), n=n) for n in range(incidence.digits)
    ]
    total = "sum({weight})::bigint AS {name}" if incidence.splits_parts else "{weight} AS {name}"
    sides = {name: bits for name, bits in WEIGHTS.items() if name in wanted}
    keys = ", ".join(["block.part", *(f"question.{name}" for name in carried)])
    return Step(
        "counted_rules",
        f"""
        SELECT {keys}, {{counts}}
        FROM (SELECT *{{digits}} FROM {{blocks}} block OFFSET 0) block,
             LATERAL (SELECT *, body_bits & head_bits AS both_bits
                      FROM ({{questions}} AND {in_shard("id")} OFFSET 0) question OFFSET 0) question
        {f"GROUP BY {keys}" if incidence.splits_parts else ""}
        """,
        counts=joined(
            ", ", (sql(total, weight=_weight(bits, incidence.digits), name=Sql(name)) for name, bits in sides.items())
        ),
        digits=joined("", digits),
        blocks=blocks(incidence),
        questions=questions.with_bits(),
    )


def positions(bits: Sql) -> Sql:
    """Select the `position` of each group whose bit is set, within a `block`."""
    return sql(
        """
        SELECT position
        FROM (SELECT (block.start - 1 + sum(octet_length(gap) + 1) OVER (ROWS UNBOUNDED PRECEDING))::integer AS position
              FROM (SELECT unnest(string_to_array(({bits})::text COLLATE "C", '1')) AS gap) gap) gap
        WHERE position < block.start + block.size
        """,
        bits=bits,
    )


def holding_groups(incidence: Incidence, questions: Questions, groups: Sql) -> Sql:
    """Select the groups in which the body and head of the one question hold."""
    return sql(
        """
        SELECT * FROM {groups} one WHERE position IN (
            SELECT position
            FROM {blocks} block, LATERAL ({questions} OFFSET 0) question, LATERAL ({positions}) found)
        """,
        groups=groups,
        blocks=blocks(incidence),
        questions=questions.with_bits(),
        positions=positions(Sql("body_bits & head_bits")),
    )


def _row(item: Sql) -> Sql:
    return sql("block.matrix[{item} + 1]", item=item)


def _bits(shape: Formula, side: str) -> Sql:
    if isinstance(shape, Atom):
        return _row(Sql(f"question.{side}[{int(shape.item) + 1}]"))
    parts = [_bits(part, side) for part in shape.parts]
    if shape.connective == NOT or not parts:
        return sql("(~ {bits})", bits=parts[0] if parts else _row(Sql("0")))
    return sql("({bits})", bits=joined(" & " if shape.connective == AND else " | ", parts))


def _weight(bits: str, digits: int) -> Sql:
    terms = [f"bit_count({bits} & digit_{digit}) * {2**digit}" for digit in range(digits)]
    return Sql(" + ".join(terms) or f"bit_count({bits})")

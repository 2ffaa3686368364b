"""The steps that find which individuals each of many atomsets covers.

Masks with one bit an atomset flow from the leaves of a join tree to the individuals. They are then turned into one
bitmap of individuals for each independent part of an atomset, and parts are combined by intersecting those.
"""

import operator
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from xdmsql.compile.relational.atomsets import PRESENT, Test
from xdmsql.compile.relational.join_tree import Columns, JoinNode, Tests
from xdmsql.compile.relational.query_text import Typed, as_type, comparison_code
from xdmsql.compile.relational.relations import Key, Relations, Source, common_type, value_text
from xdmsql.schema.layout import INTEGER_TYPES
from xdmsql.steps import HASH_JOINS, Relation, Sql, Step, array, joined, refuse_above, sql, union_all

Cuts = Mapping[str, Mapping[str, Sequence[Any]]]  # by relation and column, the constants that it is tested against

_COMPARE: dict[str, Callable[[int, int], bool]] = {
    "=": operator.eq,
    "<>": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


def individuals(key: Key, source: Source) -> Step:
    columns = Sql(", ".join(f"source.{source.columns[column]} AS k{n}" for n, column in enumerate(key.columns)))
    names = Sql(", ".join(f"k{number}" for number in range(len(key.columns))))
    return Step(
        "individuals",
        """
        SELECT row_number() OVER (ORDER BY {names})::integer - 1 AS individual, *
        FROM (SELECT DISTINCT {columns} FROM {table} source) key WHERE num_nulls({names}) = 0
        """,
        names=names,
        columns=columns,
        table=Sql(source.table),
    )


def cuts_of(roots: Sequence[JoinNode]) -> Cuts:
    values: dict[str, dict[str, set[Any]]] = {}
    for node in (node for root in roots for node in root.walk()):
        for (relation, _), alternatives in zip(node.shape[0], node.slots, strict=True):
            tested = values.setdefault(relation, defaultdict(set))
            for column, test in {pair for by_tests in alternatives.values() for tests in by_tests for pair in tests}:
                tested[column].update(() if test.operator == PRESENT else [test.value])
    return {
        name: {column: sorted(found, key=_rank) for column, found in tested.items()} for name, tested in values.items()
    }


def _rank(value: Any) -> tuple[bool, Any]:
    """PostgreSQL puts NaN above all numbers."""
    return (True, 0) if value != value else (False, value)


def coded_rows(name: str, relations: Relations, source: Source, cuts: Mapping[str, Sequence[Any]]) -> Step:
    """The relation, with each tested column also as the region among its constants in which the value lies.

    Region 1 is null, 2 is below the first constant, 3 is equal to it, 4 is above it, and so on.
    """
    regions = []
    for number, (column, values) in enumerate(cuts.items()):
        kind, value = relations[name].types[column], Sql(f"source.{source.columns[column]}")
        whole = kind in INTEGER_TYPES and all(v.is_finite() and v == int(v) and abs(v) < 2**63 for v in values)
        kind = "bigint" if whole else "numeric" if kind in INTEGER_TYPES else "timestamp" if kind == "date" else kind
        value = sql('{value} COLLATE "C"' if kind == "text" else "{value}::{kind}", value=value, kind=Sql(kind))
        regions.append(
            sql(
                "coalesce(2 + 2 * width_bucket({value}, {cuts}) - ({value} = ANY ({cuts}))::integer, 1) AS {name}",
                value=value,
                cuts=array((int(v) if whole else value_text(v) for v in values), kind),
                name=Sql(f"region_{number}"),
            )
        )
    return Step(
        "regions", "SELECT {all} FROM {table} source", all=joined(", ", [Sql("*"), *regions]), table=Sql(source.table)
    )


class TreeCompiler:
    """One statement for one join tree."""

    def __init__(
        self, relations: Relations, sources: Mapping[str, Source], cuts: Cuts, size: int, most_rows: int
    ) -> None:
        self._relations = relations
        self._sources = sources
        self._cuts = cuts
        self._width = -(-size // 64) * 64
        self._most_rows = most_rows
        self._messages: list[str] = []

    def part_bitmaps(self, root: JoinNode, numbers: Sequence[int], people: Relation, key_types: Sequence[str]) -> Step:
        """`numbers` says which part each bit stands for, from the lowest bit up."""
        message = self._message(root)
        types = root.shape[1][: root.shape[2]]
        on = " AND ".join(
            f"{as_type(Typed(f'k{n}', key_types[n]), shared)} = {as_type(Typed(f'v{n}', kind), shared)}"
            for n, kind in enumerate(types)
            for shared in [common_type((kind, key_types[n]))]
        )
        # 64 individuals and 64 parts at a time, the bits are turned from rows into columns.
        turned = (f"bit_or((word >> {bit} & 1) << place)" for bit in range(min(64, len(numbers))))
        return Step(
            "part_bitmaps",
            """
            WITH {messages}
            SELECT ({numbers})[64 * at + bit] AS part,
                   ('x' || encode(string_agg(int8send(word), '' ORDER BY block), 'hex'))::varbit AS bits
            FROM (SELECT at, block, ARRAY[{turned}] AS words
                  FROM (SELECT individual >> 6 AS block, 63 - (individual & 63) AS place, at,
                               coalesce(substring(mask FROM {width} - 64 * at - 63 FOR 64)::bit(64)::bigint, 0) AS word
                        FROM (SELECT individual, mask, generate_series(0, {width} / 64 - 1) AS at
                              FROM {people} individual LEFT JOIN {message} ON {on}) individual OFFSET 0) individual
                  GROUP BY at, block) block,
                 unnest(words) WITH ORDINALITY turned (word, bit)
            WHERE 64 * at + bit <= {size}
            GROUP BY at, bit
            """,
            messages=Sql(",\n".join(self._messages)),
            numbers=array(numbers, "integer"),
            turned=Sql(", ".join(turned)),
            width=self._width,
            size=len(numbers),
            people=people,
            message=Sql(message),
            on=Sql(on or "true"),
        ).with_settings(**HASH_JOINS, enable_sort="off", join_collapse_limit="1")

    def _mask(self, bits: int) -> str:
        return f"'x{bits:0{self._width // 4}x}'::varbit"

    def _message(self, node: JoinNode) -> str:
        """For each value of the upward variables, the atomsets whose subtree holds."""
        slots, types, upward = node.shape
        values: dict[int, Typed] = {}
        tables, masks, several = [], [], len(slots) > 1
        for number, ((relation, given), alternatives) in enumerate(zip(slots, node.slots, strict=True)):
            rows = " UNION ALL ".join(self._rows(relation, *pair, given, types) for pair in alternatives.items())
            rows = self._grouped(rows, given) if several else rows
            on = " AND ".join(f"s{number}.v{v} = {values[v].code}" for v in given if v in values) or "true"
            tables.append(f"JOIN ({rows}) s{number} ON {on}" if number else f"({rows}) s0")
            values |= {v: Typed(f"s{number}.v{v}", types[v]) for v in given if v not in values}
            masks.append(f"s{number}.mask")
        for number, ((_, on_variables, negated, _), child) in enumerate(node.children.items()):
            message, others = self._message(child), node.members & ~child.members
            on = " AND ".join(f"c{number}.v{n} = {values[v].code}" for n, v in enumerate(on_variables)) or "true"
            tables.append(f"{'LEFT JOIN' if negated or others else 'JOIN'} {message} c{number} ON {on}")
            if negated:
                masks.append(f"coalesce(~ c{number}.mask, {self._mask(node.members)})")
            else:
                masks.append(
                    f"coalesce(c{number}.mask | {self._mask(others)}, {self._mask(others)})"
                    if others
                    else f"c{number}.mask"
                )
        conditions = []
        for comparison, members in node.comparisons.items():
            code = comparison_code(comparison, values)
            if members == node.members:
                conditions.append(code)
            else:
                masks.append(
                    f"CASE WHEN {code} THEN {self._mask(node.members)} ELSE {self._mask(node.members & ~members)} END"
                )
        outputs = [*(f"{values[v].code} AS v{v}" for v in range(upward)), f"{' & '.join(masks)} AS mask"]
        outputs += ["row_number() OVER () AS so_far"] * several
        rows = f"SELECT {', '.join(outputs)}\n  FROM {(chr(10) + '  ').join(tables)}"
        rows += f"\n  WHERE {' AND '.join(conditions)}" * bool(conditions)
        guard = refuse_above(Sql("so_far"), self._most_rows).code if several else None
        name = f"node_{len(self._messages) + 1}"
        self._messages.append(f"{name} AS MATERIALIZED ({self._grouped(rows, range(upward), guard)})")
        return name

    @staticmethod
    def _grouped(rows: str, kept: Sequence[int], condition: str | None = None) -> str:
        names = [f"v{variable}" for variable in kept]
        query = f"SELECT {', '.join([*names, 'bit_or(mask)::varbit AS mask'])} FROM ({rows}) found"
        query += f" WHERE {condition}" * bool(condition) + f" GROUP BY {', '.join(names)}" * bool(names)
        return f"{query} HAVING bit_count(bit_or(mask)) > 0"

    def _rows(
        self, name: str, columns: Columns, by_tests: Mapping[Tests, int], given: Sequence[int], types: Sequence[str]
    ) -> str:
        """A relation's rows, each with the atomsets whose tests it passes."""
        relation, source = self._relations[name], self._sources[name]
        values: dict[int, Typed] = {}
        conditions = []
        for column, variable in columns:
            value = Typed(f"source.{source.columns[column]}", relation.types[column])
            if variable in values:
                shared = types[variable] if variable >= 0 else common_type((value.type, values[variable].type))
                conditions.append(f"{as_type(value, shared)} = {as_type(values[variable], shared)}")
            elif values.setdefault(variable, value) and column not in relation.full:
                conditions.append(f"{value.code} {PRESENT}")
        members, tested = 0, defaultdict[str, dict[Test, int]](lambda: defaultdict(int))
        for tests, bits in by_tests.items():
            members |= bits
            for column, test in tests:
                tested[column][test] |= bits
        masks = []
        for column, tests_of_column in tested.items():
            region = f"region_{list(self._cuts[name]).index(column)}"
            passing = _passing_by_region(members, tests_of_column, self._cuts[name][column])
            places = {bits: place for place, bits in enumerate(dict.fromkeys(filter(None, passing)), 1)}
            place = f"({array((places.get(bits, 0) for bits in passing), 'integer').code})[{region}]"
            texts = ",".join(f"x{bits:0{self._width // 4}x}" for bits in places)
            masks.append(f"('{{{texts}}}'::varbit[])[{place}]")
            conditions += [f"{place} > 0"] * (0 in passing[1:] or (not passing[0] and column not in relation.full))
        outputs = [
            *(f"{as_type(values[v], types[v])} AS v{v}" for v in given),
            f"{' & '.join(masks) or self._mask(members)} AS mask",
        ]
        where = f" WHERE CASE WHEN {' AND '.join(conditions)} THEN true END" * bool(conditions)
        return f"SELECT {', '.join(outputs)} FROM {source.table} source{where}"


def _passing_by_region(members: int, tests: Mapping[Test, int], cuts: Sequence[Any]) -> list[int]:
    """For each region of a column, the atomsets that no test on that column rules out."""
    regions = 2 * len(cuts) + 2
    failing = [0] * regions
    equal: dict[int, int] = defaultdict(int)
    for test, bits in tests.items():
        failing[0] |= bits
        if test.operator != PRESENT:
            own = 2 * bisect_left(cuts, _rank(test.value), key=_rank) + 2
            if test.operator == "=":
                equal[own] |= bits
            else:
                for region in range(1, regions):
                    failing[region] |= 0 if _COMPARE[test.operator](region, own) else bits
    # Equalities are many, so they are combined once. Two different ones on one column can never both hold.
    any_equality = contradictory = 0
    for bits in equal.values():
        contradictory |= any_equality & bits
        any_equality |= bits
    return [members & ~(failing[r] | contradictory | (any_equality & ~equal.get(r, 0))) for r in range(regions)]


def combined(parts: Sequence[Sequence[int]], bitmaps: Sequence[Relation], outputs: Sql) -> Step:
    """For each atomset, `outputs` of the `bits` of the individuals that all its parts cover."""
    return Step(
        "coverage",
        """
        WITH bitmap AS MATERIALIZED (
            SELECT part, bits || B'' AS bits FROM ({bitmaps}) bitmap WHERE part = ANY ({needed})
        )
        SELECT {outputs}
        FROM (SELECT atomset, bit_and(bits) AS bits
              FROM unnest({atomsets}, {parts}) member (atomset, part) JOIN bitmap USING (part)
              GROUP BY atomset) atomset
        ORDER BY atomset
        """,
        bitmaps=union_all(sql("TABLE {table}", table=table) for table in bitmaps),
        needed=array({part for own in parts for part in own}, "integer"),
        atomsets=array((number for number, own in enumerate(parts) for _ in own), "integer"),
        parts=array((part for own in parts for part in own), "integer"),
        outputs=outputs,
    ).with_settings(**HASH_JOINS)


def counts(parts: Sequence[Sequence[int]], bitmaps: Sequence[Relation], *, fingerprints: bool) -> Step:
    """A fingerprint is equal for atomsets that cover the same individuals."""
    fingerprint = "sha256(varbit_send(bits))" if fingerprints else "NULL"
    return combined(parts, bitmaps, Sql(f"bit_count(bits), {fingerprint}"))


def covered(parts: Sequence[int], bitmaps: Sequence[Relation], people: Relation, key: Key) -> Step:
    names = (Sql(f"k{number}") for number in range(len(key.columns)))
    return Step(
        "covered",
        "SELECT {names} FROM {people} individual WHERE get_bit(({bits}), individual) = 1 ORDER BY individual",
        names=joined(", ", names),
        people=people,
        bits=combined([parts], bitmaps, Sql("bits")).query(),
    )

"""A join tree as SQL: masks with one bit an atomset flow from its leaves to the individuals."""

import operator
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from xdmsql.compile.relational.atomsets import PRESENT, Test, variables
from xdmsql.compile.relational.elimination import Stage, stages
from xdmsql.compile.relational.join_tree import Columns, JoinNode, Link, Tests
from xdmsql.compile.relational.query_text import Typed, as_type, comparison_code
from xdmsql.compile.relational.relations import Key, Relations, Source, common_type, domain, value_text
from xdmsql.placement import looked_up
from xdmsql.schema.layout import INTEGER_TYPES
from xdmsql.steps import Sql, Step, array, joined, refuse_above, sql

Cuts = Mapping[str, Mapping[str, Sequence[Any]]]  # by relation and column, the constants that it is tested against

_COMPARE: dict[str, Callable[[int, int], bool]] = {
    "=": operator.eq,
    "<>": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


def cuts_of(roots: Sequence[JoinNode]) -> Cuts:
    values: dict[str, dict[str, set[Any]]] = {}
    for node in (node for root in roots for node in root.walk()):
        for (relation, _), alternatives in zip(node.shape[0], node.slots, strict=True):
            tested = values.setdefault(relation, defaultdict(set))
            for column, test in {pair for by_tests in alternatives.values() for tests in by_tests for pair in tests}:
                tested[column].update(() if test.operator == PRESENT else [test.value])
    return {name: {column: in_order(found) for column, found in tested.items()} for name, tested in values.items()}


def in_order(values: Iterable[Any]) -> list[Any]:
    return sorted(values, key=_rank)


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


class MaskFlow:
    """`messages` are common table expressions, one a node. `result` names the root's, with v0, v1, … and mask."""

    def __init__(
        self, root: JoinNode, relations: Relations, sources: Mapping[str, Source], cuts: Cuts, most_rows: int, key: Key
    ) -> None:
        self._homes = _homes(root, 0 if root.shape[2] else None, relations[key.relation].types[key.columns[0]])
        self._relations = relations
        self._sources = sources
        self._cuts = cuts
        self._most_rows = most_rows
        self.width = -(-root.members.bit_length() // 64) * 64
        self.key_types = root.shape[1][: root.shape[2]]
        self.messages: list[str] = []
        self.result = self._message(root)

    def _mask(self, bits: int) -> str:
        return f"'x{bits:0{self.width // 4}x}'::varbit"

    def _message(self, node: JoinNode) -> str:
        """For each value of the upward variables, the atomsets whose subtree holds."""
        slots, _, upward = node.shape
        checks = [*(on for _, on, _, _ in node.children), *map(variables, node.comparisons)]
        last = stages([frozenset(given) for _, given in slots], list(map(frozenset, checks)), frozenset(range(upward)))
        rows = self._stage(node, last)
        is_lookup = len(slots) == len(node.slots[0]) == 1 and not node.children and self._is_unique(node, last)
        name = f"node_{len(self.messages) + 1}"
        self.messages.append(f"{name} AS {'MATERIALIZED ' * (not is_lookup)}({rows})")
        return name

    def _stage(self, node: JoinNode, stage: Stage) -> str:
        """Its kept variables, and `mask`."""
        slots, types, _ = node.shape
        if isinstance(stage.inputs, int):
            relation, given = slots[stage.inputs]
            alternatives = node.slots[stage.inputs].items()
            ways = (self._rows(relation, *pair, given, types, self._homes[id(node)]) for pair in alternatives)
            inputs = [(" UNION ALL ".join(ways), given)]
        else:  # OFFSET 0 has a mask computed before the join, which has more rows
            inputs = [(f"{self._stage(node, one)} OFFSET 0", tuple(sorted(one.kept))) for one in stage.inputs]
        values: dict[int, Typed] = {}
        tables, masks, conditions = [], [], []
        for number, (rows, given) in enumerate(inputs):
            on = " AND ".join(f"s{number}.v{v} = {values[v].code}" for v in given if v in values) or "true"
            tables.append(f"JOIN ({rows}) s{number} ON {on}" if number else f"({rows}) s0")
            values |= {v: Typed(f"s{number}.v{v}", types[v]) for v in given if v not in values}
            masks.append(f"s{number}.mask")
        for number, (link, child) in enumerate(node.children.items()):
            if number in stage.checks:
                table, mask = self._subtree(node, link, child, f"c{number}", values)
                tables.append(table)
                masks.append(mask)
        for number, (comparison, members) in enumerate(node.comparisons.items(), len(node.children)):
            if number in stage.checks:
                code, others = comparison_code(comparison, values), node.members & ~members
                if others:
                    masks.append(f"CASE WHEN {code} THEN {self._mask(node.members)} ELSE {self._mask(others)} END")
                else:
                    conditions.append(code)
        kept, several = sorted(stage.kept), len(inputs) > 1
        outputs = [*(f"{values[v].code} AS v{v}" for v in kept), f"{' & '.join(masks)} AS mask"]
        outputs += ["row_number() OVER () AS so_far"] * several
        rows = f"SELECT {', '.join(outputs)}\n  FROM {(chr(10) + '  ').join(tables)}"
        rows += f"\n  WHERE {' AND '.join(conditions)}" * bool(conditions)
        if self._is_unique(node, stage) and (len(slots) > 1 or len(node.slots[0]) == 1):
            return rows
        return self._grouped(rows, kept, refuse_above(Sql("so_far"), self._most_rows).code if several else None)

    def _subtree(
        self, node: JoinNode, link: Link, child: JoinNode, alias: str, values: Mapping[int, Typed]
    ) -> tuple[str, str]:
        """The join with a child's message, and the mask that comes of it."""
        (_, on_variables, negated, _), others = link, node.members & ~child.members
        on = " AND ".join(f"{alias}.v{n} = {values[v].code}" for n, v in enumerate(on_variables)) or "true"
        join = f"{'LEFT JOIN' if negated or others else 'JOIN'} {self._message(child)} {alias} ON {on}"
        if negated:
            return join, f"coalesce(~ {alias}.mask, {self._mask(node.members)})"
        free = self._mask(others)
        return join, f"coalesce({alias}.mask | {free}, {free})" if others else f"{alias}.mask"

    def _is_unique(self, node: JoinNode, stage: Stage) -> bool:
        """Whether it is a slot, and each way to fill that has at most one row for each value of what is kept."""
        if not isinstance(stage.inputs, int):
            return False
        slots, types, _ = node.shape
        relation = self._relations[slots[stage.inputs][0]]
        kept = (
            {c for c, v in columns if v in stage.kept and domain(relation.types[c]) == domain(types[v])}
            for columns in node.slots[stage.inputs]
        )
        return bool(relation.primary_key) and all(own.issuperset(relation.primary_key) for own in kept)

    @staticmethod
    def _grouped(rows: str, kept: Sequence[int], condition: str | None = None) -> str:
        names = [f"v{variable}" for variable in kept]
        query = f"SELECT {', '.join([*names, 'bit_or(mask)::varbit AS mask'])} FROM ({rows}) found"
        query += f" WHERE {condition}" * bool(condition) + f" GROUP BY {', '.join(names)}" * bool(names)
        return f"{query} HAVING bit_count(bit_or(mask)) > 0"

    def _rows(
        self,
        name: str,
        columns: Columns,
        by_tests: Mapping[Tests, int],
        given: Sequence[int],
        types: Sequence[str],
        home: int | None,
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
            texts = ",".join(f"x{bits:0{self.width // 4}x}" for bits in places)
            masks.append(f"('{{{texts}}}'::varbit[])[{place}]")
            conditions += [f"{place} > 0"] * (0 in passing[1:] or (not passing[0] and column not in relation.full))
        outputs = [
            *(f"{as_type(values[v], types[v])} AS v{v}" for v in given),
            f"{' & '.join(masks) or self._mask(members)} AS mask",
        ]
        where = f" WHERE CASE WHEN {' AND '.join(conditions)} THEN true END" * bool(conditions)
        by = Sql(as_type(values[home], types[home])) if home is not None and home in given else None
        return f"SELECT {', '.join(outputs)} FROM {looked_up(Sql(source.table), by).code} source{where}"


def _homes(node: JoinNode, variable: int | None, key_type: str) -> dict[int, int | None]:
    """By the id of each node, its variable that equals the key's first column, and so tells the shard of a row."""
    if variable is not None and common_type([node.shape[1][variable]]) != common_type([key_type]):
        variable = None
    homes = {id(node): variable}
    for (_, on, _, _), child in node.children.items():
        homes |= _homes(child, on.index(variable) if variable in on else None, key_type)
    return homes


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

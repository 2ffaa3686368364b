"""A join tree as SQL: masks with one bit an atomset flow from its leaves to the individuals."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from xdmsql.compile.placement import looked_up
from xdmsql.compile.relational.atomsets import PRESENT, Test, variables
from xdmsql.compile.relational.join_tree import Columns, JoinNode, Link, Tests
from xdmsql.compile.relational.learning.regions import Cuts, is_coded_ahead, passing_by_region, region
from xdmsql.compile.relational.query_text import Typed, as_type, comparison_code
from xdmsql.compile.relational.relations import Key, Relations, Source, common_type, domain
from xdmsql.compile.relational.variable_elimination import Stage, stages
from xdmsql.steps import Sql, array, joined, refuse_above, sql


class MaskFlow:
    """Writes a join tree as `messages`, which are common table expressions, one for each node.

    `result` names the root's, which has the columns v0, v1, … and mask.
    """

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
        self.messages: list[Sql] = []
        self.result = self._message(root)

    def _mask(self, bits: int) -> str:
        return f"'x{bits:0{self.width // 4}x}'::varbit"

    def _message(self, node: JoinNode) -> str:
        """Add the message that has, for each value of the upward variables, the atomsets whose subtree holds."""
        slots, _, upward = node.shape
        checks = [*(on for _, on, _, _ in node.children), *map(variables, node.comparisons)]
        last = stages([frozenset(given) for _, given in slots], list(map(frozenset, checks)), frozenset(range(upward)))
        rows = self._stage(node, last)
        is_lookup = len(slots) == len(node.slots[0]) == 1 and not node.children and self._is_unique(node, last)
        name = f"node_{len(self.messages) + 1}"
        message = "{name} AS ({rows})" if is_lookup else "{name} AS MATERIALIZED ({rows})"
        self.messages.append(sql(message, name=Sql(name), rows=rows))
        return name

    def _stage(self, node: JoinNode, stage: Stage) -> Sql:
        """Write the query for a stage's kept variables and its `mask`."""
        slots, types, _ = node.shape
        if isinstance(stage.inputs, int):
            relation, given = slots[stage.inputs]
            alternatives = node.slots[stage.inputs].items()
            ways = (self._rows(relation, *pair, given, types, self._homes[id(node)]) for pair in alternatives)
            inputs = [(joined(" UNION ALL ", ways), given)]
        else:  # OFFSET 0 has a mask computed before the join, which has more rows
            inputs = [
                (sql("{rows} OFFSET 0", rows=self._stage(node, one)), tuple(sorted(one.kept))) for one in stage.inputs
            ]
        values: dict[int, Typed] = {}
        tables, masks, conditions = [], [], []
        for number, (rows, given) in enumerate(inputs):
            on = " AND ".join(f"s{number}.v{v} = {values[v].code}" for v in given if v in values) or "true"
            table = "JOIN ({rows}) s{number} ON {on}" if number else "({rows}) s0"
            tables.append(sql(table, rows=rows, number=number, on=Sql(on)))
            values |= {v: Typed(f"s{number}.v{v}", types[v]) for v in given if v not in values}
            masks.append(f"s{number}.mask")
        for number, (link, child) in enumerate(node.children.items()):
            if number in stage.checks:
                table, mask = self._subtree(node, link, child, f"c{number}", values)
                tables.append(Sql(table))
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
        if several:
            outputs.append("row_number() OVER () AS so_far")
        where = [Sql(f"WHERE {' AND '.join(conditions)}")] if conditions else []
        rows = sql("SELECT {all}\n  FROM {rest}", all=Sql(", ".join(outputs)), rest=joined("\n  ", tables + where))
        if self._is_unique(node, stage) and (len(slots) > 1 or len(node.slots[0]) == 1):
            return rows
        return self._grouped(rows, kept, refuse_above(Sql("so_far"), self._most_rows).code if several else None)

    def _subtree(
        self, node: JoinNode, link: Link, child: JoinNode, alias: str, values: Mapping[int, Typed]
    ) -> tuple[str, str]:
        """Write the join with a child's message, and the mask that comes of it."""
        (_, on_variables, negated, _), others = link, node.members & ~child.members
        on = " AND ".join(f"{alias}.v{n} = {values[v].code}" for n, v in enumerate(on_variables)) or "true"
        join = f"{'LEFT JOIN' if negated or others else 'JOIN'} {self._message(child)} {alias} ON {on}"
        if negated:
            return join, f"coalesce(~ {alias}.mask, {self._mask(node.members)})"
        free = self._mask(others)
        return join, f"coalesce({alias}.mask | {free}, {free})" if others else f"{alias}.mask"

    def _is_unique(self, node: JoinNode, stage: Stage) -> bool:
        """Tell whether a stage is a slot, each filling of which has at most one row for each value of what is kept."""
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
    def _grouped(rows: Sql, kept: Sequence[int], condition: str | None) -> Sql:
        names = [f"v{variable}" for variable in kept]
        return sql(
            "SELECT {outputs} FROM ({rows}) found{where}{grouping} HAVING bit_count(bit_or(mask)) > 0",
            outputs=Sql(", ".join([*names, "bit_or(mask)::varbit AS mask"])),
            rows=rows,
            where=Sql(f" WHERE {condition}" if condition else ""),
            grouping=Sql(f" GROUP BY {', '.join(names)}" if names else ""),
        )

    def _rows(
        self,
        name: str,
        columns: Columns,
        by_tests: Mapping[Tests, int],
        given: Sequence[int],
        types: Sequence[str],
        home: int | None,
    ) -> Sql:
        """Select a relation's rows, each with the atomsets whose tests it passes."""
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
            cuts = self._cuts[name][column]
            if is_coded_ahead(source):
                own = f"region_{list(self._cuts[name]).index(column)}"
            else:
                own = region(source, column, relation.types[column], cuts).code
            passing = passing_by_region(members, tests_of_column, cuts)
            places = {bits: place for place, bits in enumerate(dict.fromkeys(filter(None, passing)), 1)}
            place = f"({array((places.get(bits, 0) for bits in passing), 'integer').code})[{own}]"
            texts = ",".join(f"x{bits:0{self.width // 4}x}" for bits in places)
            masks.append(f"('{{{texts}}}'::varbit[])[{place}]")
            if 0 in passing[1:] or (not passing[0] and column not in relation.full):
                conditions.append(f"{place} > 0")
        outputs = [
            *(f"{as_type(values[v], types[v])} AS v{v}" for v in given),
            f"{' & '.join(masks) or self._mask(members)} AS mask",
        ]
        where = f" WHERE CASE WHEN {' AND '.join(conditions)} THEN true END" if conditions else ""
        by = Sql(as_type(values[home], types[home])) if home is not None and home in given else None
        table = looked_up(Sql(source.table), by)
        return sql(
            "SELECT {all} FROM {table} source{where}", all=Sql(", ".join(outputs)), table=table, where=Sql(where)
        )


def _homes(node: JoinNode, variable: int | None, key_type: str) -> dict[int, int | None]:
    """Find, by each node's id, its variable that equals the key's first column, and so tells the shard of a row."""
    if variable is not None and common_type([node.shape[1][variable]]) != common_type([key_type]):
        variable = None
    homes = {id(node): variable}
    for (_, on, _, _), child in node.children.items():
        homes |= _homes(child, on.index(variable) if variable in on else None, key_type)
    return homes

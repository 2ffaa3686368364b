"""A first-order tree's levels: which node each individual is at, and what the probes read there."""

from collections.abc import Sequence
from typing import NamedTuple

from xdmsql.compile.relational.learning.probe_joins import POSITION_CODE, Readings
from xdmsql.steps import HASH_JOINS, Relation, Sql, Step, array, in_shard, sql, union_all


class Route(NamedTuple):
    node: int
    series: int
    code: int  # the lowest on the upper side
    upper_node: int
    lower_node: int
    other_node: int  # for the individuals without a reading


def at_root(examples: Relation, people: Relation, key_size: int, origin: float | None) -> Step:
    """List the examples with `node`, the key's values v0, v1, …, and `outcome`: a class, or a value less `origin`."""
    return Step(
        "members",
        """
        SELECT individual, 0 AS node, {outcome} AS outcome, {keys}
        FROM {examples} example JOIN {people} individual USING (individual)
        """,
        outcome=_outcome(origin),
        keys=Sql(", ".join(f"k{number} AS v{number}" for number in range(key_size))),
        examples=examples,
        people=people,
    ).with_settings(**HASH_JOINS)


def with_outcomes(examples: Relation, origin: float | None) -> Sql:
    """Give each example `y`: its class, or its value less `origin`."""
    return sql("SELECT *, {outcome} AS y FROM {examples} example", outcome=_outcome(origin), examples=examples)


def examples_of(rows: Sql) -> Step:
    """Copy some examples, each with the `id` of its unit."""
    return Step("examples", "SELECT *, individual + 1 AS id FROM ({rows}) example ORDER BY individual", rows=rows)


def examples_where(examples: Relation, units: Relation, condition: Sql) -> Step:
    """Copy those of `examples_of` whose units meet a condition."""
    template = (
        "SELECT * FROM {examples} example WHERE id IN (SELECT id FROM {units} unit WHERE {condition}) ORDER BY id"
    )
    return Step("examples", template, examples=examples, units=units, condition=condition)


def with_rules(examples: Relation, scores: Sql) -> Sql:
    """List the outcome `y` of each of `examples_of`, with the `rule` that decides it."""
    template = "SELECT y, rule FROM {examples} example JOIN ({scores}) score USING (id)"
    return sql(template, examples=examples, scores=scores)


def _outcome(origin: float | None) -> Sql:
    return Sql("class") if origin is None else sql("value - {origin}::float8", origin=origin)


def at_node(members: Relation, node: int) -> Sql:
    return sql("(SELECT * FROM {members} member WHERE node = {node})", members=members, node=node) if node else members


def copied(members: Sql) -> Step:
    return Step("node_members", "SELECT * FROM {members} member", members=members)


def class_sizes(examples: Relation) -> Step:
    return Step("class_sizes", "SELECT class, count(*) FROM {examples} example GROUP BY class", examples=examples)


def spread(examples: Relation) -> Step:
    """Take the median as an origin, and sum up the values less that."""
    return Step(
        "spread",
        """
        SELECT origin, count(*), sum(value - origin), sum((value - origin) ^ 2)
        FROM {examples} example,
             (SELECT percentile_disc(0.5) WITHIN GROUP (ORDER BY value) AS origin FROM {examples} example) middle
        GROUP BY origin
        """,
        examples=examples,
    )


def histogram(members: Relation, nodes: Sequence[int], tables: Sequence[Readings], classes: int) -> Step:
    """Count each class by node, series and code, or without `classes` give the count, sum and sum of squares.

    Arrays by individual take the place of a join with the members, so the scan itself drops the rows of other nodes.
    """
    cells = """
        SELECT (SELECT slots FROM member)[individual + 1] AS slot, series, {code} AS code,
               (SELECT outcomes FROM member)[individual + 1] AS outcome
        FROM ({tables}) reading WHERE (SELECT slots FROM member)[individual + 1] >= 0
        """
    forms = {
        code: [sql("TABLE {table}", table=one.table) for one in tables if one.only_counts == only_counts]
        for code, only_counts in (("code", True), ("unnest(codes)", False))
    }
    by_class = "slot / {classes} AS node, series, code, slot % {classes} AS class, count(code)"
    by_value = "slot AS node, series, code, count(code), sum(outcome), sum(outcome * outcome) AS squares"
    return Step(
        "histogram",
        """
        WITH member AS MATERIALIZED (
            SELECT array_agg(CASE WHEN place = individual THEN slot ELSE -1 END) AS slots, {outcomes} AS outcomes
            FROM (
                SELECT individual, {slot} AS slot, outcome,
                       generate_series(lag(individual, 1, -1) OVER (ORDER BY individual) + 1, individual) AS place
                FROM {members} member WHERE node = ANY ({nodes})
            ) without_gaps
        )
        SELECT {statistics} FROM (
            {cells}
        ) cell GROUP BY slot, series, code HAVING count(code) > 0
        """,
        outcomes=Sql("NULL::float8[]" if classes else "array_agg(outcome)"),
        slot=sql("node * {classes} + outcome" if classes else "node", classes=classes),
        members=members,
        nodes=array(nodes, "integer"),
        statistics=sql(by_class if classes else by_value, classes=classes),
        cells=union_all(sql(cells, code=Sql(code), tables=union_all(own)) for code, own in forms.items() if own),
    ).with_settings(enable_sort="off")


def routed(members: Relation, routes: Sequence[Route], tables: Sequence[Readings], key_size: int) -> Step:
    """List the members of the next level, each with the `reading` that sent it there."""
    lists = (array(column, "integer").code for column in zip(*routes, strict=True))
    is_own = in_shard("individual")
    as_arrays = "SELECT series, individual, ARRAY[code] AS codes, ARRAY[reading] AS readings FROM {table} counted"
    return Step(
        "members",
        f"""
        SELECT individual,
               CASE WHEN codes[position] >= code THEN upper_node WHEN codes[position] < code THEN lower_node
                    ELSE other_node END AS node,
               outcome, {{keys}}, readings[position] AS reading
        FROM (SELECT * FROM {{members}} member WHERE {is_own}) member
        JOIN (SELECT *, code / {POSITION_CODE} + 1 AS position FROM unnest({{lists}}) route ({{fields}})) route
            USING (node)
        LEFT JOIN (SELECT * FROM ({{tables}}) reading WHERE series = ANY ({{series}}) AND {is_own}) reading
            USING (individual, series)
        """,
        keys=Sql(", ".join(f"v{number}" for number in range(key_size))),
        members=members,
        lists=Sql(", ".join(lists)),
        fields=Sql(", ".join(Route._fields)),
        tables=union_all(sql(as_arrays if one.only_counts else "TABLE {table}", table=one.table) for one in tables),
        series=array({route.series for route in routes}, "integer"),
    ).with_settings(**HASH_JOINS)


def extremes(members: Relation, classes: int) -> Step:
    """Give each node's least and greatest reading, and without `classes` the count, sum and squares of its outcomes."""
    return Step(
        "extremes",
        "SELECT node, min(reading), max(reading){totals} FROM {members} member GROUP BY node",
        totals=Sql("" if classes else ", count(*)::float8, sum(outcome), sum(outcome * outcome)"),
        members=members,
    )

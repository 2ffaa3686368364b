"""Trees as the sets of their labels, and the first rule of CBA that each one matches."""

from collections.abc import Sequence

from xdmsql.compile.subtrees.tree_decisions import each_class
from xdmsql.steps import Relation, Sql, Step, array, joined, sql, union_all


def label_items(scopes: Sql) -> Step:
    return Step("label_items", "SELECT DISTINCT tree AS id, label AS item FROM ({scopes}) node", scopes=scopes)


def label_names(labels: Relation, ids: Sequence[int]) -> Step:
    template = "SELECT id, name FROM {labels} label WHERE id IN (SELECT unnest({ids}))"
    return Step("label_names", template, labels=labels, ids=array(ids, "integer"))


def labels_named(labels: Relation, names: Sequence[str]) -> Step:
    return Step(
        "labels_named",
        "SELECT id, name FROM {labels} label WHERE name IN (SELECT unnest({names}))",
        labels=labels,
        names=array(names, "text"),
    )


def first_rules(units: Sql, memberships: Sql, bodies: Sequence[Sequence[int]]) -> Sql:
    """Make a query for each unit's `id` and `rule`: the first whose items it has, from 1, or one past the last."""
    pairs = [(rule, item, len(set(body))) for rule, body in enumerate(bodies, 1) for item in sorted(set(body))]
    matches = sql(
        """
        SELECT id, rule
        FROM {memberships} membership JOIN unnest({columns}) wanted (rule, item, size) USING (item)
        GROUP BY id, rule HAVING count(DISTINCT item) = min(size)
        """,
        memberships=memberships,
        columns=joined(", ", (array((pair[part] for pair in pairs), "integer") for part in range(3))),
    )
    fallback = next((rule for rule, body in enumerate(bodies, 1) if not body), len(bodies) + 1)
    return sql(
        "SELECT id, min(rule) AS rule FROM ({found}) found GROUP BY id HAVING bool_or(rule = {fallback})",
        found=union_all([matches, sql("SELECT id, {rule} FROM {units} unit", rule=fallback, units=units)]),
        fallback=fallback,
    )


def first_decisions(
    trees: Relation,
    items: Relation,
    bodies: Sequence[Sequence[int]],
    favoured: Sequence[int],
    counts: Sequence[Sequence[int]],
) -> Step:
    """Decide each tree's class by the first rule whose items it has. `counts` is by class, and then by rule."""
    return Step(
        "first_rules",
        """
        SELECT id, class, rule::integer, {shares}
        FROM ({first}) first JOIN unnest({columns}) WITH ORDINALITY rule (class, {counts}, rule) USING (rule)
        """,
        first=first_rules(trees, items, bodies),
        columns=joined(", ", [array(favoured, "integer"), *(array(one, "bigint") for one in counts)]),
        counts=each_class("c{n}", len(counts)),
        shares=each_class(f"c{{n}}::float8 / ({each_class('c{n}', len(counts), ' + ')}) AS p{{n}}", len(counts)),
    )

"""Routes (see `tree_routes`) where an item's summary does not know them."""

from xdmsql.compile.units.labelled_trees import TreeQueries
from xdmsql.compile.units.tree_scans import Scan
from xdmsql.steps import Relation, Sql, Step, in_shard, sql, union_all


def walked_nodes(forest: TreeQueries, trees: Relation, labels: Relation | None) -> Step:
    """Walk down the trees, and hand down the routes as 64-bit hashes.

    Each node has its `tree`, its key `first`, its `label` and `route`, and the route of its `parent` or else 0.
    """
    label, visible = forest.element()
    part = Scan(Relation("part"))

    def below(nodes: Sql, parents: str) -> Sql:
        """A full join is never a nested loop, however few rows the planner expects."""
        template = """
            SELECT node.tree, node.first, node.label, coalesce(up.route, 0),
                   hashint4extended(node.label, coalesce(up.route, 0))
            FROM ({nodes}) node FULL JOIN {parents} up ON (up.tree, up.first) = (node.tree, node.parent)
            WHERE coalesce(node.label, 0) > 0
            """
        return sql(template, nodes=nodes, parents=Sql(parents))

    attributes = forest.attribute_nodes(part)
    return Step(
        "walked_nodes",
        f"""
        WITH RECURSIVE part AS NOT MATERIALIZED (SELECT * FROM {{trees}} tree WHERE {in_shard("id")}),
        walk AS (
            SELECT tree.id AS tree, n.*, 0::bigint AS parent, hashint4extended(n.label, 0) AS route
            FROM part tree, LATERAL (SELECT id, last, {{of_root}} AS label FROM {{rows}} n
                                     WHERE id = tree.first AND {{visible}} OFFSET 0) n
            UNION ALL
            SELECT tree, n.*, above, hashint4extended(n.label, above)
            FROM (SELECT tree, id, CASE WHEN label > 0 THEN route ELSE 0 END AS above FROM walk WHERE last > id + 1) up,
                 LATERAL (SELECT id, last, {{label}} AS label FROM {{rows}} n
                          WHERE parent = up.id AND {{visible}} OFFSET 0) n
        ),
        element AS NOT MATERIALIZED (
            SELECT tree, id::bigint << 32 AS first, label, parent, route FROM walk WHERE label > 0
        ),
        markup AS ({{markup}})
        {{nodes}}
        """,
        trees=trees,
        rows=forest.rows,
        of_root=label if forest.has_root else 0,
        label=label,
        visible=visible,
        markup=union_all([Sql("TABLE element"), *([below(attributes, "element")] if attributes else [])]),
        nodes=union_all(
            [Sql("TABLE markup"), *([below(forest.value_scopes(part, labels), "markup")] if labels else [])]
        ),
    ).with_settings(enable_mergejoin="off", enable_memoize="off")


def walked_shapes(trees: Relation, walked: Relation, *, ordered: bool) -> Step:
    return Step(
        "shapes",
        f"""
        SELECT id AS key, 1 AS size, id::text AS members, coalesce(routes, ARRAY[]::bigint[]) AS routes
        FROM {{trees}} one
        LEFT JOIN (SELECT tree, {{routes}} AS routes FROM {{walked}} node WHERE {in_shard("tree")} GROUP BY tree) tree
               ON tree = id
        WHERE {in_shard("id")}
        """,
        trees=trees,
        walked=walked,
        routes=Sql("array_agg(route ORDER BY first)" if ordered else "array_agg(DISTINCT route ORDER BY route)"),
    )


def walked_links(walked: Relation) -> Step:
    return Step("links", "SELECT DISTINCT route, label, parent FROM {walked} node", walked=walked)

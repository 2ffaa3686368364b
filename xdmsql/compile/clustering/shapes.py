"""Trees as arrays of routes, and what each route stands for.

A route is a number for the way from the top of a tree to a node. Each path of labels has one route,
so all that a measure needs is worked out once a route, and once for each distinct array.
"""

from collections.abc import Mapping, Sequence

from xdmsql.schema.nodes import ATTRIBUTE_START, ATTRIBUTE_VALUE
from xdmsql.steps import HASH_JOINS, Relation, Sql, Step, array, lookup, sql

PathSteps = Sequence[tuple[int, int]]  # by path of an item's summary, its label and its parent

ONE_TREE = Relation("(SELECT one.*)")  # stands for the trees in the queries that `summary_shapes` is given


def summary_shapes(trees: Relation, routes: Sql) -> Step:
    """Where the item's summary knows the routes, one short scan a tree finds them."""
    return Step(
        "shapes",
        """
        SELECT min(id) AS key, string_agg(id::text, ',') AS members, routes
        FROM (SELECT id, ARRAY({routes}) AS routes FROM {trees} one WHERE id % {shards} = {shard}) tree
        GROUP BY routes
        """,
        routes=routes,
        trees=trees,
    )


def routes_of_nodes(scopes: Sql, steps: PathSteps, *, ordered: bool) -> Sql:
    return sql(
        "SELECT label::bigint * {paths} + ({firsts})[path + 1] FROM ({scopes}) node {order}",
        paths=len(steps),
        firsts=array(_first_alike(steps), "integer"),
        scopes=scopes,
        order=Sql("ORDER BY first" if ordered else "GROUP BY 1 ORDER BY 1"),
    )


def routes_of_rows(rows: Sql, steps: PathSteps, attributes: Sequence[Mapping[str, int]]) -> Sql:
    """The set of routes. Searching a path's attributes for each name that it may have beats taking them apart."""
    starts, marks, routes = [0], list[str](), list[int]()
    for (label, _), first, named in zip(steps, _first_alike(steps), attributes, strict=True):
        slots = {"": label} if label else {}
        slots |= {f"{ATTRIBUTE_START}{name}{ATTRIBUTE_VALUE}": number for name, number in named.items()}
        marks += slots
        routes += (number * len(steps) + first for number in slots.values())
        starts.append(len(marks))
    return sql(
        """
        SELECT ({routes})[slot + 1]
        FROM (SELECT generate_series(({starts})[path + 1], ({starts})[path + 2] - 1) AS slot, attributes
              FROM (SELECT path, string_agg(attributes, '') AS attributes FROM ({rows}) n GROUP BY path) n) slot
        WHERE strpos(attributes COLLATE "C", {marks} ->> slot) > 0
        GROUP BY 1 ORDER BY 1
        """,
        routes=array(routes, "bigint"),
        starts=array(starts, "integer"),
        marks=lookup(marks),
        rows=rows,
    )


def _first_alike(steps: PathSteps) -> list[int]:
    """Paths that differ only in namespaces, or above the trees, all go by the first of them."""
    firsts, seen = list[int](), dict[tuple[int, int], int]()
    for number, (label, parent) in enumerate(steps):
        firsts.append(seen.setdefault((label, firsts[parent]), number) if label else 0)
    return firsts


def summary_links(structures: Relation, steps: PathSteps) -> Step:
    """Each route's `label` and `parent`, which is 0 at the top. An attribute has the path of its element."""
    firsts = _first_alike(steps)
    return Step(
        "links",
        """
        SELECT route, label, CASE WHEN labels[above] > 0 THEN labels[above] * {paths}::bigint + above - 1 ELSE 0 END
                   AS parent
        FROM (SELECT DISTINCT unnest(routes) AS route FROM {structures} structure) used,
             (SELECT {labels} AS labels, {parents} AS parents) summary,
             LATERAL (SELECT (route % {paths})::integer + 1 AS path, (route / {paths})::integer AS label) own,
             LATERAL (SELECT CASE WHEN labels[path] = label THEN parents[path] + 1 ELSE path END AS above) up
        """,
        structures=structures,
        labels=array((label for label, _ in steps), "integer"),
        parents=array((firsts[parent] for _, parent in steps), "integer"),
        paths=len(steps),
    )


def numbered_nodes(scopes: Sql) -> Step:
    """Each node's `position` in preorder from 1, that of its `last` descendant, and that of its `parent` or 0.

    Searching a tree's sorted keys turns them into positions, at less cost than windows and a self-join. No aggregate
    here may have an ORDER BY: from PostgreSQL 16 on, that would reorder the input of all.
    """
    return Step(
        "nodes",
        """
        SELECT tree, position::integer, width_bucket(last, firsts) AS last,
               CASE WHEN firsts[width_bucket(parent, firsts)] = parent THEN width_bucket(parent, firsts) ELSE 0 END
                   AS parent, label
        FROM (SELECT tree, array_agg(first) AS firsts, array_agg(last) AS lasts, array_agg(parent) AS parents,
                     array_agg(label) AS labels
              FROM (SELECT * FROM ({scopes}) node ORDER BY tree, first) node
              GROUP BY tree ORDER BY tree) tree,
             unnest(firsts, lasts, parents, labels) WITH ORDINALITY node (first, last, parent, label, position)
        """,
        scopes=scopes,
    )


def index_children(nodes: Relation) -> Step:
    return Step("index_children", "CREATE INDEX ON {nodes} (tree, parent); ANALYZE {nodes}", nodes=nodes)


def walked_nodes(nodes: Relation) -> Step:
    """Where the summary does not know them, routes are 64-bit hashes that are handed down the trees."""
    return Step(
        "walked_nodes",
        """
        WITH RECURSIVE walk AS (
            SELECT tree, position, last, label, 0::bigint AS parent, hashint4extended(label, 0) AS route
            FROM {nodes} node WHERE parent = 0
            UNION ALL
            SELECT node.tree, node.position, node.last, node.label, walk.route, hashint4extended(node.label, walk.route)
            FROM walk, LATERAL (SELECT * FROM {nodes} WHERE tree = walk.tree AND parent = walk.position OFFSET 0) node
            WHERE walk.last > walk.position
        )
        SELECT tree, position, label, parent, route FROM walk
        """,
        nodes=nodes,
    )


def walked_shapes(trees: Relation, walked: Relation, *, ordered: bool) -> Step:
    return Step(
        "shapes",
        """
        SELECT id AS key, id::text AS members, coalesce(routes, ARRAY[]::bigint[]) AS routes
        FROM {trees} one LEFT JOIN (SELECT tree, {routes} AS routes FROM {walked} node GROUP BY tree) tree ON tree = id
        """,
        trees=trees,
        walked=walked,
        routes=Sql("array_agg(route ORDER BY position)" if ordered else "array_agg(DISTINCT route ORDER BY route)"),
    )


def walked_links(walked: Relation) -> Step:
    return Step("links", "SELECT DISTINCT route, label, parent FROM {walked} node", walked=walked)


def structures(shapes: Relation) -> Step:
    """The distinct arrays. Each has its first tree as its `key`, and all its trees as `members`."""
    return Step(
        "structures",
        """
        SELECT min(key) AS key, string_to_array(string_agg(members, ','), ',')::integer[] AS members, routes
        FROM {shapes} shape GROUP BY routes
        """,
        shapes=shapes,
    )


def paths(links: Relation, labels: Relation, *, summary: bool) -> Step:
    """Each route's `level`, its last `tag` and `edge`, its `path`, and the path `above` it.

    In a summary, what lies below a label that is nested in itself moves up to the outer one (Dalamagas and others).
    """
    outer = "up.names[:array_position(up.names, up.names[cardinality(up.names)])]"
    return Step(
        "paths",
        """
        WITH RECURSIVE link AS MATERIALIZED (
            SELECT route, parent, name COLLATE "C" AS name FROM {links} link JOIN {labels} label ON id = label
        ), walk AS (
            SELECT route, ARRAY[name] AS names FROM link WHERE parent = 0
            UNION ALL
            SELECT link.route, {above} || name FROM walk up JOIN link ON link.parent = up.route
        )
        SELECT route, level, names[level] AS tag, array_to_string(names[level - 1:], '/') AS edge, path,
               '/' || array_to_string(names[:level - 1], '/') AS above
        FROM walk, LATERAL (SELECT cardinality(names) AS level, '/' || array_to_string(names, '/') AS path) named
        """,
        links=links,
        labels=labels,
        above=Sql(outer if summary else "up.names"),
    ).with_settings(**HASH_JOINS)


def sharing(structures: Relation, paths: Relation, name: str, most: int) -> Step:
    """Of a structure's tags or paths: how many there are, the share that another has too, and the share that all have.

    It looks at no more than the `most` structures.
    """
    return Step(
        f"shared_{name}s",
        """
        SELECT coalesce(sum(holders) / {count}, 0)::float8,
               coalesce(sum(holders * (holders - 1)) / sum(holders) / greatest({count} - 1, 1), 0)::float8,
               coalesce(sum(holders) FILTER (WHERE holders = {count}) / sum(holders), 0)::float8
        FROM (SELECT count(DISTINCT key) AS holders
              FROM (SELECT key, unnest(routes) AS route
                    FROM (SELECT * FROM {structures} s ORDER BY hashint4(key), key LIMIT {count}) structure) node
              JOIN {paths} path USING (route) GROUP BY {name}) feature
        """,
        structures=structures,
        paths=paths,
        name=Sql(name),
        count=min(structures.rows, most),
    ).with_settings(**HASH_JOINS)


def path_traits(structures: Relation, paths: Relation, *, repeating: bool) -> tuple[Sql, Sql]:
    """Queries for which `key` has which `trait`, and for each trait's `name`.

    `repeating` says that a structure may have a path several times, or by several routes.
    """
    having = sql("SELECT key, unnest(routes) AS trait FROM {structures} structure", structures=structures)
    if not repeating:
        return having, sql("SELECT route AS trait, path AS name FROM {paths} path", paths=paths)
    once = """
        SELECT DISTINCT key, first AS trait FROM ({having}) node
        JOIN (SELECT route, min(route) OVER (PARTITION BY path) AS first FROM {paths} path) path ON route = trait
        """
    names = "SELECT min(route) AS trait, path AS name FROM {paths} path GROUP BY path"
    return sql(once, having=having, paths=paths), sql(names, paths=paths)


def repetition(structures: Relation) -> Step:
    """The nodes of ordered structures, and how many of them repeat a route of their tree."""
    return Step(
        "repetition",
        """
        SELECT sum(cardinality(routes)), sum(cardinality(routes) - (SELECT count(DISTINCT r) FROM unnest(routes) r))
        FROM {structures} structure
        """,
        structures=structures,
    )

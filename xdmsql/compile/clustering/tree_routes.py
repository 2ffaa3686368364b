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
    """Find the trees' routes by one short scan a tree, where the item's summary knows them."""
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


def labels_of_nodes(scopes: Sql, *, few: bool) -> Sql:
    """List a tree's labels in place of its routes. Sorting `few` nodes beats clearing a hash table."""
    by_sorting = "SELECT DISTINCT ON (1) label::bigint FROM ({scopes}) node ORDER BY 1"
    by_hashing = "SELECT label::bigint FROM ({scopes}) node GROUP BY 1 ORDER BY 1"
    return sql(by_sorting if few else by_hashing, scopes=scopes)


def routes_of_rows(rows: Sql, steps: PathSteps, attributes: Sequence[Mapping[str, int]]) -> Sql:
    """List a tree's set of routes, by searching a path's attributes for each of the few names that it may have."""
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
    """Give each route's `label` and `parent`, which is 0 at the top. An attribute has the path of its element."""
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


def structures(shapes: Relation) -> Step:
    """List the distinct arrays of routes. Each has its first tree as its `key`, and all its trees as `members`."""
    return Step(
        "structures",
        """
        SELECT min(key) AS key, string_to_array(string_agg(members, ','), ',')::integer[] AS members, routes
        FROM {shapes} shape GROUP BY routes
        """,
        shapes=shapes,
    )


def paths(links: Relation, labels: Relation, *, summary: bool) -> Step:
    """Give each route's `level`, its last `tag` and `edge`, and its `path`.

    In a summary, what lies below a label that is nested in itself moves up to the outer one (Dalamagas and others).
    It also has the path `above` each.
    """
    whole = """
        SELECT route, 1 AS level, name AS tag, name AS edge, '/' || name AS path FROM link WHERE parent = 0
        UNION ALL
        SELECT link.route, level + 1, name, tag || '/' || name, path || '/' || name
        FROM walk up JOIN link ON link.parent = up.route
        """
    folded = """
        SELECT route, ARRAY[name] AS names FROM link WHERE parent = 0
        UNION ALL
        SELECT link.route, names[:array_position(names, names[cardinality(names)])] || name
        FROM walk up JOIN link ON link.parent = up.route
        """
    named = """
        SELECT route, level, names[level] AS tag, array_to_string(names[level - 1:], '/') AS edge,
               '/' || array_to_string(names, '/') AS path, '/' || array_to_string(names[:level - 1], '/') AS above
        FROM walk, cardinality(names) level
        """
    return Step(
        "paths",
        """
        WITH RECURSIVE link AS MATERIALIZED (
            SELECT route, parent, name COLLATE "C" AS name FROM {links} link JOIN {labels} label ON id = label
        ), walk AS (
            {walk}
        )
        {paths}
        """,
        links=links,
        labels=labels,
        walk=sql(folded if summary else whole),
        paths=sql(named if summary else "TABLE walk"),
    ).with_settings(**HASH_JOINS)


def traits_of(structures: Relation, paths: Relation, name: str, most: int) -> tuple[Sql, int]:
    """Give `sharing` the tags or paths of no more than the `most` structures, and the number of those."""
    template = """
        SELECT key, {name} AS name
        FROM (SELECT key, unnest(routes) AS route FROM ({drawn}) structure) node JOIN {paths} path USING (route)
        """
    drawn = sql("SELECT * FROM {all} structure ORDER BY hashint4(key), key LIMIT {most}", all=structures, most=most)
    return sql(template, drawn=drawn, paths=paths, name=Sql(name)), min(structures.rows, most)


def names_of(points: Relation, most: int) -> tuple[Sql, int]:
    """Give `sharing` the features of no more than the `most` points, and the number of those."""
    template = """
        SELECT point AS key, unnest(names) AS name
        FROM (SELECT * FROM {points} point ORDER BY hashint4(point), point LIMIT {most}) point
        """
    return sql(template, points=points, most=most), min(points.rows, most)


def sharing(traits: Sql, count: int) -> Step:
    """Give the mean number of traits of `count` keys, the share that another has too, and the share that all have."""
    return Step(
        "sharing",
        """
        SELECT coalesce(sum(holders) / {count}, 0)::float8,
               coalesce(sum(holders * (holders - 1)) / sum(holders) / greatest({count} - 1, 1), 0)::float8,
               coalesce(sum(holders) FILTER (WHERE holders = {count}) / sum(holders), 0)::float8
        FROM (SELECT count(DISTINCT key) AS holders FROM ({traits}) trait GROUP BY name) trait
        """,
        traits=traits,
        count=count,
    ).with_settings(**HASH_JOINS)


def route_traits(structures: Relation, links: Relation, labels: Relation) -> tuple[Sql, Sql]:
    """Make the queries for which `key` has which `trait`, and for the `name` of each trait that is `best`."""
    names = """
        WITH RECURSIVE walk AS (
            SELECT DISTINCT trait, trait AS above, '' COLLATE "C" AS path FROM best
            UNION ALL
            SELECT trait, parent, '/' || name COLLATE "C" || path
            FROM walk JOIN {links} link ON route = above JOIN {labels} label ON id = label
        )
        SELECT trait, path AS name FROM walk WHERE above = 0
        """
    return _having(structures), sql(names, links=links, labels=labels)


def _having(structures: Relation) -> Sql:
    return sql("SELECT key, unnest(routes) AS trait FROM {structures} structure", structures=structures)


def path_traits(structures: Relation, paths: Relation) -> tuple[Sql, Sql]:
    """Make the queries of `route_traits`, where a structure may have a path several times, or by several routes."""
    once = """
        SELECT DISTINCT key, first AS trait FROM ({having}) node
        JOIN (SELECT route, min(route) OVER (PARTITION BY path) AS first FROM {paths} path) path ON route = trait
        """
    names = "SELECT min(route) AS trait, path AS name FROM {paths} path GROUP BY path"
    return sql(once, having=_having(structures), paths=paths), sql(names, paths=paths)


def repetition(structures: Relation) -> Step:
    """Count the nodes of ordered structures, and those of them that repeat a route of their tree."""
    return Step(
        "repetition",
        """
        SELECT sum(cardinality(routes)), sum(cardinality(routes) - (SELECT count(DISTINCT r) FROM unnest(routes) r))
        FROM {structures} structure
        """,
        structures=structures,
    )

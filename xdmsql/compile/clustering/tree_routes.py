"""Trees as arrays of routes, and what each route stands for.

A route is a number for the way from the top of a tree to a node. Each path of labels has one route,
so all that a measure needs is worked out once a route, and once for each distinct array. Where an item's summary
knows the ways, a route has the node's label in its high half, and the place of its element's path in the low one.
"""

from collections.abc import Mapping, Sequence

from xdmsql.compile.xpath.stored_node import has_path
from xdmsql.schema.nodes import ATTRIBUTE_START, ATTRIBUTE_VALUE
from xdmsql.steps import HASH_JOINS, Relation, Sql, Step, array, in_shard, joined, lookup, sql, union_all

_LABELS_OF_ROUTES = """ARRAY(SELECT (route >> 32)::integer
                  FROM (SELECT unnest(routes) AS route, unnest(0::bigint || routes) AS previous) node
                  WHERE route >> 32 > previous >> 32)"""


class PathSteps:
    """The places of a summary's paths. Those that differ only in namespaces, or above the trees, share one."""

    def __init__(self, steps: Sequence[tuple[int, int] | None]) -> None:
        """Take each path's label and parent, or None for a loose path, whose nodes may lie anywhere."""
        self.labels = [step[0] if step else 0 for step in steps]
        self.loose = frozenset(number for number, step in enumerate(steps) if not step)
        self.places: list[int] = []  # by path: the first that is like it, 0 if it has no label, or -1 if it is loose
        self.known: dict[tuple[int, int], int] = {}  # the place of each label below each place
        for number, step in enumerate(steps):
            if step and step[0]:
                self.places.append(self.known.setdefault((step[0], self.places[step[1]]), number))
            else:
                self.places.append(0 if step else -1)


def summary_shapes(trees: Relation, routes: Sql, *, ordered: bool) -> Step:
    """Find the trees' routes by one short scan a tree. Unless they are `ordered`, a shape also has its `labels`."""
    return _shapes(trees, routes, "routes", Sql("routes" if ordered else f"routes, {_LABELS_OF_ROUTES} AS labels"))


def label_shapes(trees: Relation, scopes: Sql, *, few: bool) -> Step:
    """Find only the trees' `labels`. Sorting `few` nodes beats clearing a hash table."""
    by_sorting = "SELECT DISTINCT ON (1) label FROM ({scopes}) node ORDER BY 1"
    by_hashing = "SELECT label FROM ({scopes}) node GROUP BY 1 ORDER BY 1"
    return _shapes(trees, sql(by_sorting if few else by_hashing, scopes=scopes), "labels", Sql("labels"))


def _shapes(trees: Relation, numbers: Sql, column: str, shown: Sql) -> Step:
    # Equal trees are found by sorting, which a hash spares most comparisons of arrays.
    return Step(
        "shapes",
        """
        SELECT min(id) AS key, count(*)::integer AS size, string_agg(id::text, ',') AS members, {shown}
        FROM (SELECT id, ARRAY({numbers}) AS {column} FROM {trees} one WHERE id % {shards} = {shard} OFFSET 0) tree
        GROUP BY hash_array({column}), {column}
        """,
        numbers=numbers,
        column=Sql(column),
        shown=shown,
        trees=trees,
    )


def routes_of_nodes(scopes: Sql, steps: PathSteps, loose: Relation | None, *, ordered: bool, few: bool) -> Sql:
    """List a tree's routes. `loose` has the `loose_places`, if there are any."""
    place = sql("({places})[path + 1]", places=array(steps.places, "integer"))
    if loose:
        template = "coalesce(nullif({place}, -1), (SELECT place FROM {loose} WHERE id = (first >> 32)::integer))"
        place = sql(template, place=place, loose=loose)
    return sql(
        "SELECT {distinct}(label::bigint << 32) + {place} FROM ({scopes}) node {order}",
        distinct=Sql("DISTINCT ON (1) " if few and not ordered else ""),
        place=place,
        scopes=scopes,
        order=Sql("ORDER BY first" if ordered else "ORDER BY 1" if few else "GROUP BY 1 ORDER BY 1"),
    )


def routes_of_rows(rows: Sql, steps: PathSteps, attributes: Sequence[Mapping[str, int]]) -> Sql:
    """List a tree's set of routes, by searching a path's attributes for each of the few names that it may have."""
    starts, marks, routes = [0], list[str](), list[int]()
    for label, place, named in zip(steps.labels, steps.places, attributes, strict=True):
        slots = {"": label} if label else {}
        slots |= {f"{ATTRIBUTE_START}{name}{ATTRIBUTE_VALUE}": number for name, number in named.items()}
        marks += slots
        routes += ((number << 32) + place for number in slots.values())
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


def loose_nodes(rows: Relation, steps: PathSteps) -> Step:
    """List the stored rows whose paths do not tell where they lie."""
    template = "SELECT id, last, parent, path FROM {rows} n WHERE {is_loose}"
    return Step("loose_nodes", template, rows=rows, is_loose=has_path(Sql("path"), steps.loose))


def any_loose(trees: Relation, loose: Relation) -> Step:
    """Tell whether some tree starts at a loose row."""
    template = "SELECT count(*) > 0 FROM {trees} tree JOIN {loose} n ON n.id = tree.first"
    return Step("any_loose", template, trees=trees, loose=loose).with_settings(**HASH_JOINS)


def loose_places(loose: Relation, rows: Relation, label: Sql, steps: PathSteps) -> Step:
    """Give each loose row `n` a `place`, with its `label` and the place `above`, by walking down from the known paths.

    A way that the summary lacks is known by a negative hash during the walk, and then gets a place after all paths.
    """
    known = lookup({f"{above} {label}": place for (label, above), place in steps.known.items()})
    way = sql(
        """
        CASE WHEN label = 0 THEN 0
             ELSE coalesce(({known} ->> (above || ' ' || label))::bigint,
                           hashint4extended(label, above) | (1::bigint << 63)) END
        """,
        known=known,
    )
    return Step(
        "loose_places",
        """
        WITH RECURSIVE walk AS (
            SELECT *, {way} AS way
            FROM (SELECT id, last, {label} AS label,
                         ({places})[(SELECT path FROM {rows} up WHERE id = n.parent) + 1]::bigint AS above
                  FROM {loose} n OFFSET 0) n
            WHERE above >= 0
            UNION ALL
            SELECT *, {way}
            FROM (SELECT n.*, way AS above
                  FROM (SELECT id, way FROM walk WHERE last > id + 1) up,
                       LATERAL (SELECT id, last, {label} AS label FROM {rows} n WHERE parent = up.id OFFSET 0) n) n
        ), new AS (SELECT way, {paths} + min(id)::bigint AS place FROM walk WHERE way < 0 GROUP BY way)
        SELECT id, coalesce(own.place, walk.way) AS place, label, coalesce(up.place, above) AS above
        FROM walk LEFT JOIN new own ON own.way = walk.way LEFT JOIN new up ON up.way = above
        """,
        way=way,
        label=label,
        loose=loose,
        rows=rows,
        places=array(steps.places, "integer"),
        paths=len(steps.places),
    ).with_settings(enable_mergejoin="off", enable_memoize="off")


def index_places(places: Relation) -> Step:
    return Step("index_places", "CREATE UNIQUE INDEX ON {places} (id)", places=places)


def summary_links(used: Sql, steps: PathSteps, loose: Relation | None) -> Step:
    """Give each `used` route its `label` and `parent`, which is 0 at the top. An attribute has its element's place."""
    numbers = steps.known.values(), (label for label, _ in steps.known), (above for _, above in steps.known)
    columns = [array(column, "bigint") for column in numbers]
    known = sql("SELECT * FROM unnest({columns}) step (place, label, above)", columns=joined(", ", columns))
    new = "SELECT DISTINCT place, label, above FROM {loose} node WHERE place >= {paths}"
    return Step(
        "links",
        """
        WITH step AS MATERIALIZED ({steps})
        SELECT route, (route >> 32)::integer AS label,
               coalesce(CASE WHEN own.label = route >> 32 THEN (up.label << 32) + up.place
                             ELSE (own.label << 32) + own.place END, 0) AS parent
        FROM (SELECT DISTINCT route FROM ({used}) used (route)) used
        LEFT JOIN step own ON own.place = route & 4294967295 LEFT JOIN step up ON up.place = own.above
        """,
        used=used,
        steps=union_all([known, *([sql(new, loose=loose, paths=len(steps.places))] if loose else [])]),
    ).with_settings(**HASH_JOINS)


def all_routes(structures: Relation) -> Sql:
    return sql("SELECT unnest(routes) FROM {structures} structure", structures=structures)


def counted_routes(counts: Relation) -> Sql:
    return sql("SELECT trait FROM {counts} part", counts=counts)


def structures(shapes: Relation, by: str) -> Step:
    """List the distinct arrays in a column of shapes. Each has its first tree as `key`, and its trees as `members`."""
    return Step(
        "structures",
        f"""
        SELECT min(key) AS key, string_to_array(string_agg(members, ','), ',')::integer[] AS members, {by}
        FROM {{shapes}} shape WHERE {in_shard(f"hash_array({by})")} GROUP BY {by}
        """,
        shapes=shapes,
    ).with_settings(enable_sort="off")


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


def route_names(links: Relation, labels: Relation) -> Sql:
    """Make the query for the `name` of each route that is a `trait` in `best`."""
    names = """
        WITH RECURSIVE walk AS (
            SELECT DISTINCT trait, trait AS above, '' COLLATE "C" AS path FROM best
            UNION ALL
            SELECT trait, parent, '/' || name COLLATE "C" || path
            FROM walk JOIN {links} link ON route = above JOIN {labels} label ON id = label
        )
        SELECT trait, path AS name FROM walk WHERE above = 0
        """
    return sql(names, links=links, labels=labels)


def route_traits(structures: Relation) -> Sql:
    """Make the query for which `key` has which route as a `trait`."""
    return sql("SELECT key, unnest(routes) AS trait FROM {structures} structure", structures=structures)


def path_traits(structures: Relation, paths: Relation) -> tuple[Sql, Sql]:
    """Make `route_traits` and `route_names`, where a structure may have a path several times, or by several routes."""
    once = """
        SELECT DISTINCT key, first AS trait FROM ({having}) node
        JOIN (SELECT route, min(route) OVER (PARTITION BY path) AS first FROM {paths} path) path ON route = trait
        """
    names = "SELECT min(route) AS trait, path AS name FROM {paths} path GROUP BY path"
    return sql(once, having=route_traits(structures), paths=paths), sql(names, paths=paths)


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

"""Profiles: what a measure sees of a unit.

A table of profiles has a `key`, the ids of its units as `members`, and the arrays of `PROFILE`.
"""

from collections.abc import Sequence

from xdmsql.steps import HASH_JOINS, Relation, Sql, Step, array, in_shard, sql, subquery

PROFILE = Sql("names, weights, words, word_weights")
WORK_A_TREE = 30  # rows handled, for one tree, structure or point with its features

# Below level 30 the weights stop halving, since a sum would no longer show them.
_HALVING = "0.5::float8 ^ least(greatest(level - 2, 0), 30)"
# By measure, the name and the weight of the feature that a node gives. A feature counts once, at its highest weight.
FEATURES = {
    "TAG": ("tag", "1"),
    "S-GRAPH": ("edge", "1"),
    "PATH": ("path", "1 / level::float8"),
    "BIT-VECTOR": ("path", "1"),
    "LEVEL-EDGE": ("level - 1 || ':' || edge", _HALVING),
    "ANY-LEVEL-EDGE": ("edge", _HALVING),
}

NO_TEXTS, NO_NUMBERS = Sql("ARRAY[]::text[]"), Sql("ARRAY[]::float8[]")


def feature_profiles(structures: Relation, paths: Relation, measure: str) -> Step:
    name, weight = FEATURES[measure]
    # Only a tree without edges goes by its top nodes, which keeps <a/> apart from <b/>.
    collect = (
        "coalesce(array_agg({0}) FILTER (WHERE level > 1), array_agg({0}))" if "edge" in name else "array_agg({0})"
    )
    found = sql(
        """
        SELECT key, {names} AS names, {weights} AS weights
        FROM (SELECT DISTINCT ON (key, number) key, name, weight, level
              FROM (SELECT key, unnest(routes) AS route FROM part) node
              JOIN (SELECT route, level, {name} AS name, ({weight})::float8 AS weight,
                           dense_rank() OVER (ORDER BY {name})::integer AS number FROM {paths} path) path USING (route)
              ORDER BY key, number, level) feature
        GROUP BY key
        """,
        names=Sql(collect.format("name")),
        weights=Sql(collect.format("weight")),
        name=Sql(name),
        weight=Sql(weight),
        paths=paths,
    )
    return _of_structures(structures, found)


def tree_profiles(structures: Relation, paths: Relation, *, summary: bool) -> Step:
    """List labels and levels in preorder. A summary has each path once, and siblings in their first nodes' order."""
    nodes = sql(
        """
        SELECT key, position, path.*
        FROM part, unnest(routes) WITH ORDINALITY node (route, position)
        JOIN {paths} path USING (route)
        """,
        paths=paths,
    )
    if summary:
        nodes = sql(
            """
            WITH RECURSIVE merged AS MATERIALIZED (
                SELECT key, min(position) AS first, tag, level, path, above FROM ({nodes}) node
                GROUP BY key, tag, level, path, above
            ), walk AS (
                SELECT key, ARRAY[first] AS position, tag, level, path FROM merged WHERE level = 1
                UNION ALL
                SELECT node.key, position || first, node.tag, node.level, node.path
                FROM walk JOIN merged node ON node.key = walk.key AND node.above = walk.path
            )
            TABLE walk
            """,
            nodes=nodes,
        )
    found = """
        SELECT key, array_agg(tag ORDER BY position) AS names, array_agg(level::float8 ORDER BY position) AS weights
        FROM ({nodes}) node GROUP BY key
        """
    return _of_structures(structures, sql(found, nodes=nodes))


def _of_structures(structures: Relation, found: Sql) -> Step:
    """Make a profile for each structure from the query `found`, which reads the structures as `part`."""
    return Step(
        "profiles",
        """
        WITH part AS NOT MATERIALIZED (SELECT * FROM {structures} structure WHERE SHARD)
        SELECT key, members, coalesce(names, {texts}) AS names, coalesce(weights, {numbers}) AS weights,
               {texts} AS words, {numbers} AS word_weights
        FROM part LEFT JOIN ({found}) found USING (key)
        """.replace("SHARD", in_shard("key")),
        structures=structures,
        found=found,
        texts=NO_TEXTS,
        numbers=NO_NUMBERS,
    ).with_settings(**HASH_JOINS)


def points(profiles: Relation) -> Step:
    """List the distinct profiles. Each has its first unit as its `point`, and the `keys` that it stands for."""
    return Step(
        "points",
        """
        SELECT min(key) AS point, sum(cardinality(members)) AS size, array_agg(key) AS keys, {profile}
        FROM {profiles} profile GROUP BY {profile} ORDER BY point
        """,
        profiles=profiles,
        profile=PROFILE,
    )


def as_points(profiles: Relation) -> Relation:
    """Take profiles of which no two are equal as `points`, which needs no table."""
    template = "SELECT key AS point, cardinality(members)::bigint AS size, * FROM {profiles} profile"
    return subquery(sql(template, profiles=profiles), profiles.rows)


def owners(points: Relation, profiles: Relation, units: int) -> Sql:
    """Make a query for the `id` and `point` of each of so many `units`.

    The LIMIT cuts nothing. Without it the planner expects their square, and spreads a hash table over as many files.
    """
    if points == as_points(profiles):
        return sql("SELECT unnest(members) AS id, key AS point FROM {profiles} profile", profiles=profiles)
    return sql(
        """
        SELECT unnest(members) AS id, point
        FROM (SELECT point, unnest(keys) AS key FROM {points} point) point JOIN {profiles} profile USING (key)
        LIMIT {units}
        """,
        units=units,
        points=points,
        profiles=profiles,
    )


def sizes(points: Relation) -> Step:
    """Count the names that the points have in all, and the most that one has."""
    return Step(
        "sizes",
        "SELECT sum(cardinality(names)), max(cardinality(names)) FROM {points} point",
        points=points,
    )


def vector_length(paths: Relation) -> Step:
    return Step("vector_length", "SELECT greatest(count(DISTINCT path), 1) FROM {paths} path", paths=paths)


def length_scale(length: int) -> Sql:
    return sql("SELECT 'paths' AS name, 'LENGTH' AS type, {length}::float8 AS scale", length=length)


def all_scales(scales: Relation) -> Sql:
    return sql("SELECT name, type, scale FROM {scales} scale", scales=scales)


def listing(points: Relation, without: Sequence[int] = ()) -> Step:
    return Step(
        "profiles_of_points",
        "SELECT point, size, {profile} FROM {points} point WHERE point <> ALL ({without}) ORDER BY point",
        profile=PROFILE,
        points=points,
        without=array(without, "integer"),
    )


def feature_sizes(points: Relation, *, by_label: bool) -> Step:
    """Count the units that have each feature or word. Each shard gives a part of the sum."""
    template = "SELECT name, sum(size) AS size FROM ({features}) feature WHERE SHARD GROUP BY name"
    features = _features(points, "labels" if by_label else "names || words")
    step = Step("feature_sizes", template.replace("SHARD", in_shard("point")), features=features)
    return step.with_work(points.rows * WORK_A_TREE)


def masses(points: Relation, sizes: Relation) -> Step:
    """Weigh each point by its units times the mean rarity of its features, or by null if it has none."""
    return (
        Step(
            "masses",
            """
        SELECT point, size, size * sum(rarity)::float8 / count(*) AS mass
        FROM ({features}) feature
        LEFT JOIN (SELECT name, (1e9 / sum(size))::bigint + 1 AS rarity FROM {sizes} part GROUP BY name) known
            USING (name)
        WHERE SHARD GROUP BY point, size
        """.replace("SHARD", in_shard("point")),
            features=_features(points, "coalesce(nullif(names || words, '{}'), '{NULL}')"),
            sizes=sizes,
        )
        .with_settings(**HASH_JOINS)
        .with_work(points.rows * WORK_A_TREE)
    )


def label_masses(points: Relation, sizes: Relation) -> Step:
    """Make `masses` of label sets, by looking each label's rarity up in an array."""
    return Step(
        "masses",
        """
        WITH known AS MATERIALIZED (
            SELECT array_agg(coalesce(rarity, 0) ORDER BY name) AS rarities
            FROM generate_series(1, (SELECT max(name) FROM {sizes} part)) name
            LEFT JOIN (SELECT name, (1e9 / sum(size))::integer + 1 AS rarity FROM {sizes} part GROUP BY name) known
                USING (name)
        )
        SELECT point, size, size * (SELECT sum((SELECT rarities || '{{}}' FROM known)[label])
                                    FROM (SELECT unnest(labels) AS label) node)::float8
                            / nullif(cardinality(labels), 0) AS mass
        FROM {points} point WHERE SHARD
        """.replace("SHARD", in_shard("point")),
        points=points,
        sizes=sizes,
    ).with_work(points.rows * WORK_A_TREE)


def _features(points: Relation, features: str) -> Sql:
    template = "SELECT point, size, unnest({features}) AS name FROM {points} point"
    return sql(template, points=points, features=Sql(features))


def drawn(points: Relation, masses: Relation, count: int, seed: int) -> Step:
    """Draw points by priority sampling (Duffield and others). The last columns are the chance and the priority.

    Half of the chance follows a point's units, and half the rarity of its features, so a small kind is not missed.
    """
    return Step(
        "sample",
        """
        WITH chance AS (
            SELECT point, size / all_sizes + coalesce(mass / all_masses, 0) AS chance
            FROM {masses} mass,
                 (SELECT sum(size)::float8, sum((mass * 1000)::bigint)::float8 / 1000 FROM {masses} mass)
                 total (all_sizes, all_masses)
        ), chosen AS (
            SELECT *, chance / ((hashint8extended(point, {seed}) & 2147483647) + 1) * 2147483648 AS priority
            FROM chance ORDER BY priority DESC, point LIMIT {count}
        )
        SELECT point, size, {profile}, chance, priority FROM {points} point JOIN chosen USING (point) ORDER BY point
        """,
        points=points,
        masses=masses,
        profile=PROFILE,
        count=count,
        seed=seed,
    ).with_settings(**HASH_JOINS)

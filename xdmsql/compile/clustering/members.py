"""From the clusters of points to the tables of a clustering."""

from xdmsql.compile.clustering.unit_profiles import PROFILE, WORK_A_TREE
from xdmsql.steps import HASH_JOINS, Relation, Sql, Step, in_shard, sql

# Of a point in no cluster, `exemplar` and `cluster` are 0. NaN stands for no number.
PLACE_COLUMNS = Sql(
    "point integer, size integer, exemplar integer, cluster integer, similarity float8, silhouette float8, "
    "outlier boolean"
)
# `clusters` starts with the point's own. Only representatives have a `fence`.
EXEMPLAR_COLUMNS = Sql(
    "id bigint, point integer, weight float8, fence float8, clusters integer[], memberships float8[]"
)
SILHOUETTE_DECIMALS = 9
_TRAITS_KEPT, _TRAITS_SUMMED_UP = 10, 3


def placed_units(units: Relation, owners: Sql | None, places: Relation, *, alone_is_odd: bool = False) -> Step:
    """Give each unit the place of its point. Without `owners`, each unit is a point."""
    alone = "cluster = ANY (ARRAY(SELECT cluster FROM {places} place GROUP BY cluster HAVING sum(size) = 1))"
    return Step(
        "placed_units",
        """
        SELECT id, unit, label, exemplar, nullif(cluster, 0) AS cluster, nullif(similarity, 'NaN') AS similarity,
               nullif(silhouette, 'NaN') AS silhouette, outlier OR {alone} AS outlier
        FROM {owned} JOIN (SELECT * FROM {places} place WHERE SHARD) place USING (point) WHERE SHARD
        """.replace("SHARD", in_shard("point")),
        owned=sql("{units} unit JOIN ({owners}) owner USING (id)", units=units, owners=owners)
        if owners
        else sql("(SELECT *, id AS point FROM {units} unit) unit", units=units),
        places=places,
        alone=sql(alone, places=places) if alone_is_odd else False,
    ).with_settings(**HASH_JOINS)


def odd_counts(places: Relation) -> Step:
    """Count the units in no cluster, and all outliers."""
    template = """
        SELECT coalesce(sum(size) FILTER (WHERE cluster = 0), 0), coalesce(sum(size), 0)
        FROM {places} place WHERE outlier
        """
    return Step("odd_counts", template, places=places)


def members(placed: Relation, exemplars: Relation | None) -> Step:
    """List each unit's clusters: those of its exemplar if the clustering is soft, or else only its own."""
    hard = """
        SELECT id::bigint, unit, cluster, CASE WHEN cluster IS NOT NULL THEN 1::float8 END AS membership,
               similarity, silhouette, outlier
        FROM {placed} unit ORDER BY unit.id
        """
    soft = """
        SELECT row_number() OVER (ORDER BY unit.id, rank) AS id, unit, share.cluster, membership,
               CASE WHEN rank = 1 THEN similarity END AS similarity,
               CASE WHEN rank = 1 THEN silhouette END AS silhouette, outlier
        FROM {placed} unit LEFT JOIN {exemplars} exemplar ON exemplar.id = unit.exemplar
        LEFT JOIN unnest(clusters, memberships) WITH ORDINALITY share (cluster, membership, rank) ON true
        """
    step = Step("members", soft if exemplars else hard, placed=placed, exemplars=exemplars)
    return step if exemplars else step.with_settings(**HASH_JOINS)


def route_counts(placed: Relation, shapes: Relation) -> Step:
    """Make `trait_counts` of routes, where all the trees of a shape are in one cluster."""
    return (
        Step(
            "trait_counts",
            """
        SELECT cluster, trait, sum(size) AS units
        FROM (SELECT cluster, size, unnest(routes) AS trait
              FROM (SELECT * FROM {shapes} shape WHERE SHARD) shape JOIN {placed} unit ON id = key) node
        GROUP BY cluster, trait
        """.replace("SHARD", in_shard("key")),
            placed=placed,
            shapes=shapes,
        )
        .with_settings(**HASH_JOINS, enable_sort="off")
        .with_work(shapes.rows * WORK_A_TREE)
    )


def trait_counts(placed: Relation, holders: Relation, having: Sql) -> Step:
    """Count the units of each cluster that have each trait. Each shard gives a part of the sum.

    `holders` has the `members` of each `key`, and `having` its each `trait`.
    """
    return (
        Step(
            "trait_counts",
            """
        SELECT cluster, trait, sum(units) AS units
        FROM (SELECT key, cluster, count(*)::integer AS units
              FROM (SELECT key, unnest(members) AS id FROM {holders} holder WHERE SHARD) holder
              JOIN {placed} unit USING (id) GROUP BY key, cluster) holder
        JOIN (SELECT * FROM ({having}) trait WHERE SHARD) trait USING (key)
        GROUP BY cluster, trait
        """.replace("SHARD", in_shard("key")),
            placed=placed,
            holders=holders,
            having=having,
        )
        .with_settings(**HASH_JOINS)
        .with_work(holders.rows * WORK_A_TREE)
    )


def distinguishing(tallied: Relation, counts: Relation, names: Sql | None, units: int) -> Step:
    """List the traits whose share in a cluster most exceeds that among the other units, by `names` if given.

    That query may read the `trait` of those that are in question from `best`.
    """
    return Step(
        "paths",
        """
        WITH counted AS (
            SELECT cluster, trait, units::float8, sum(units) OVER (PARTITION BY trait)::float8 AS everywhere
            FROM (SELECT cluster, trait, sum(units::integer)::integer AS units FROM {counts} part GROUP BY 2, 1) trait
        ), share AS (
            SELECT cluster, trait, units / size AS inside, (everywhere - units) / greatest({total} - size, 1) AS outside
            FROM counted
            JOIN (SELECT cluster, sum(units)::bigint AS size FROM {tallied} tally GROUP BY 1) size USING (cluster)
        ), best AS MATERIALIZED (
            SELECT * FROM (SELECT *, rank() OVER (PARTITION BY cluster ORDER BY inside - outside DESC)
                           FROM share WHERE inside > outside) share
            WHERE rank <= {kept}
        )
        SELECT row_number() OVER (ORDER BY cluster, rank) AS id, cluster, path, inside, outside
        FROM (SELECT *, row_number() OVER (PARTITION BY cluster
                                           ORDER BY inside - outside DESC, length(path), path COLLATE "C") AS rank
              FROM (SELECT cluster, {name} AS path, inside, outside FROM best {names}) best) best
        WHERE rank <= {kept}
        """,
        tallied=tallied,
        counts=counts,
        name=Sql("name" if names else "trait"),
        names=sql("JOIN ({names}) name USING (trait)", names=names) if names else Sql(""),
        total=units,
        kept=_TRAITS_KEPT,
    ).with_settings(**HASH_JOINS)


def tallied(placed: Relation) -> Step:
    """Count, by cluster and class, the units, the outliers and the silhouettes, and sum the silhouettes exactly."""
    return Step(
        "tallied",
        """
        SELECT cluster, label, count(*) AS units, count(*) FILTER (WHERE outlier) AS outliers,
               count(silhouette) AS measured, coalesce(sum((silhouette * {unit})::bigint), 0) * {part} AS silhouettes
        FROM {placed} unit GROUP BY 1, 2
        """,
        placed=placed,
        unit=10**SILHOUETTE_DECIMALS,
        part=Sql(f"1e-{SILHOUETTE_DECIMALS}"),
    )


def tallies(tallied: Relation) -> Step:
    return Step("tallies", "SELECT * FROM {tallied} tally ORDER BY 1, 2", tallied=tallied)


def summary(tallied: Relation, exemplars: Relation, units: Relation, paths: Relation) -> Step:
    return Step(
        "summary",
        """
        SELECT cluster::bigint AS id, cluster, size, outliers, silhouette, unit AS representative, class,
               ARRAY(SELECT path FROM {paths} p WHERE p.cluster = counted.cluster ORDER BY id LIMIT {shown}) AS paths
        FROM (SELECT cluster, sum(units)::bigint AS size, sum(outliers)::bigint AS outliers,
                     round(sum(silhouettes) / nullif(sum(measured), 0), {decimals})::float8 AS silhouette,
                     (array_agg(label COLLATE "C" ORDER BY label IS NULL, units DESC, label COLLATE "C"))[1] AS class
              FROM {tallied} tally GROUP BY cluster) counted
        JOIN (SELECT clusters[1] AS cluster, unit FROM {exemplars} exemplar JOIN {units} unit ON unit.id = point
              WHERE fence IS NOT NULL) representative USING (cluster)
        ORDER BY cluster
        """,
        tallied=tallied,
        exemplars=exemplars,
        units=units,
        paths=paths,
        shown=_TRAITS_SUMMED_UP,
        decimals=SILHOUETTE_DECIMALS,
    ).with_settings(**HASH_JOINS)


def exemplars(points: Relation, drawn: Relation) -> Step:
    return Step(
        "exemplars",
        """
        SELECT id, weight, fence, clusters, memberships, {profile}
        FROM {points} point JOIN {drawn} exemplar USING (point) ORDER BY id
        """,
        points=points,
        drawn=drawn,
        profile=PROFILE,
    ).with_settings(**HASH_JOINS)


def numbered_scales(scales: Sql, *, has_knees: bool) -> Step:
    return Step(
        "scales",
        'SELECT row_number() OVER (ORDER BY name COLLATE "C", type) AS id, name, type, scale, {knee} FROM ({scales}) s',
        knee=_knee(has_knees),
        scales=scales,
    )


def _knee(is_there: bool) -> Sql:
    return Sql("knee" if is_there else "NULL::float8 AS knee")


def names_of(units: Relation, ids: Sql) -> Step:
    query = "SELECT unit::text FROM {units} unit WHERE id = ANY ({ids}) ORDER BY id"
    return Step("names_of_points", query, units=units, ids=ids)


def stored_exemplars(table: Sql) -> Step:
    query = "SELECT weight, fence, clusters, memberships, {profile} FROM ({table}) exemplar ORDER BY id"
    return Step("stored_exemplars", query, table=table, profile=PROFILE)


def stored_scales(table: Sql, *, has_knees: bool) -> Step:
    query = "SELECT name, type, scale, {knee} FROM ({table}) scale WHERE type <> 'WORD'"
    return Step("stored_scales", query, table=table, knee=_knee(has_knees))


def paths_of(table: Sql, cluster: int | None) -> Step:
    query = "SELECT cluster, path, inside, outside FROM ({table}) path WHERE cluster = {cluster} ORDER BY id"
    return Step("reasons", query, table=table, cluster=cluster)

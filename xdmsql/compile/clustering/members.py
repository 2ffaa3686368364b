"""From the clusters of points to the tables of a clustering."""

from xdmsql.compile.clustering.unit_profiles import PROFILE, WORK_A_TREE
from xdmsql.steps import HASH_JOINS, Relation, Sql, Step, in_shard, sql

# `clusters` starts with the point's own. Only exemplars have a `weight`, and only representatives a `fence`.
PLACE_COLUMNS = Sql(
    "point integer, clusters integer[], memberships float8[], similarity float8, silhouette float8, outlier boolean, "
    "weight float8, fence float8"
)
_TRAITS_KEPT, _TRAITS_SUMMED_UP = 10, 3


def placed_units(units: Relation, owners: Sql, places: Relation, *, alone_is_odd: bool) -> Step:
    return Step(
        "placed_units",
        """
        SELECT id, unit, label, clusters[1] AS cluster, clusters, memberships, similarity, silhouette,
               outlier OR {alone} AS outlier, fence IS NOT NULL AND id = point AS represents
        FROM {units} unit JOIN ({owners}) owner USING (id) JOIN {places} place USING (point)
        """,
        units=units,
        owners=owners,
        places=places,
        alone=Sql("count(*) OVER (PARTITION BY clusters[1]) = 1" if alone_is_odd else "false"),
    ).with_settings(**HASH_JOINS)


def members(placed: Relation) -> Step:
    return Step(
        "members",
        """
        SELECT row_number() OVER (ORDER BY unit.id, rank) AS id, unit, share.cluster, membership,
               CASE WHEN rank = 1 THEN similarity END AS similarity,
               CASE WHEN rank = 1 THEN silhouette END AS silhouette, outlier
        FROM {placed} unit
        LEFT JOIN unnest(clusters, memberships) WITH ORDINALITY share (cluster, membership, rank) ON true
        """,
        placed=placed,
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


def distinguishing(placed: Relation, counts: Relation, names: Sql | None) -> Step:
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
            FROM counted JOIN (SELECT cluster, count(*) AS size FROM {placed} unit GROUP BY 1) size USING (cluster)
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
        placed=placed,
        counts=counts,
        name=Sql("name" if names else "trait"),
        names=sql("JOIN ({names}) name USING (trait)", names=names) if names else Sql(""),
        total=placed.rows,
        kept=_TRAITS_KEPT,
    ).with_settings(**HASH_JOINS)


def summary(placed: Relation, paths: Relation) -> Step:
    return Step(
        "summary",
        """
        SELECT cluster::bigint AS id, cluster, size, outliers, silhouette, unit AS representative, label AS class,
               ARRAY(SELECT path FROM {paths} p WHERE p.cluster = counted.cluster ORDER BY id LIMIT {shown}) AS paths
        FROM (SELECT cluster, count(*) AS size, count(*) FILTER (WHERE outlier) AS outliers,
                     round(avg(silhouette::numeric), 9)::float8 AS silhouette,
                     mode() WITHIN GROUP (ORDER BY label COLLATE "C") AS label
              FROM {placed} unit GROUP BY cluster) counted
        JOIN (SELECT cluster, unit FROM {placed} unit WHERE represents) representative USING (cluster)
        ORDER BY cluster
        """,
        placed=placed,
        paths=paths,
        shown=_TRAITS_SUMMED_UP,
    )


def tallies(placed: Relation) -> Step:
    """Count, by cluster and class, the units, the outliers and the silhouettes, and sum the silhouettes."""
    return Step(
        "tallies",
        """
        SELECT cluster, label, count(*), count(*) FILTER (WHERE outlier),
               count(silhouette), coalesce(sum(silhouette::numeric), 0)
        FROM {placed} unit GROUP BY 1, 2 ORDER BY 1, 2
        """,
        placed=placed,
    )


def exemplars(points: Relation, places: Relation) -> Step:
    return Step(
        "exemplars",
        """
        SELECT row_number() OVER (ORDER BY point) AS id, weight, fence, clusters, memberships, {profile}
        FROM {points} point JOIN {places} place USING (point) WHERE weight IS NOT NULL
        """,
        points=points,
        places=places,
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

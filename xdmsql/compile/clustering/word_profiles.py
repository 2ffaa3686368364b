"""The profiles of content: words with TF-IDF weights."""

from xdmsql.compile.clustering.unit_profiles import NO_NUMBERS, NO_TEXTS
from xdmsql.steps import HASH_JOINS, Relation, Sql, Step, sql


def word_scales(counts: Relation, documents: int) -> Step:
    """Compute the inverse document frequencies, smoothed as in scikit-learn."""
    return Step(
        "word_scales",
        """
        SELECT word AS name, 'WORD'::text AS type, ln(({documents} + 1)::float8 / (count(*) + 1)) + 1 AS scale
        FROM {counts} word GROUP BY word
        """,
        counts=counts,
        documents=documents,
    )


def word_profiles(trees: Relation, counts: Relation, scales: Sql, structural: Relation | None) -> Step:
    """Make each tree's profile of TF-IDF weights of length 1, together with what `structural` has of it.

    A word that `scales` lacks weighs nothing. It stays, so that its tree is not taken for one without words.
    """
    shapes = (
        sql("SELECT unnest(members) AS key, names, weights FROM {profiles} profile", profiles=structural)
        if structural
        else sql("SELECT id AS key, {t} AS names, {n} AS weights FROM {all} t", t=NO_TEXTS, n=NO_NUMBERS, all=trees)
    )
    return Step(
        "word_profiles",
        """
        SELECT key, ARRAY[key] AS members, names, weights, coalesce(words, {texts}) AS words,
               ARRAY(SELECT weight / greatest(norm, 1) FROM unnest(raw) weight) AS word_weights
        FROM ({shapes}) shape LEFT JOIN (
            SELECT tree AS key, array_agg(word) AS words, array_agg(weight) AS raw, sqrt(sum(weight ^ 2)) AS norm
            FROM (SELECT tree, word, count * coalesce(scale, 0) AS weight
                  FROM {counts} word LEFT JOIN ({scales}) scale ON name = word AND type = 'WORD'
                  ORDER BY tree, word) word
            GROUP BY tree
        ) found USING (key)
        """,
        shapes=shapes,
        counts=counts,
        scales=scales,
        texts=NO_TEXTS,
    ).with_settings(**HASH_JOINS)


def word_traits(profiles: Relation) -> Sql:
    return sql("SELECT key, unnest(words) AS trait FROM {profiles} profile", profiles=profiles)

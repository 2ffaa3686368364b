"""IRC: trees as vectors of terms, and each class as their centroid.

A term's weight in a tree is (1 + ln tf) times its idf, which is ln(1 + trees / trees with the term).
"""

from collections.abc import Sequence

from xdmsql.compile.subtrees.tree_decisions import each_class
from xdmsql.compile.units.words import word_counts
from xdmsql.steps import HASH_JOINS, Relation, Sql, Step, array, joined


def term_counts(markup: Sql, labels: Relation, content: Sql) -> Step:
    """Give each tree's terms with their frequencies. An element or attribute is <name>, and no word has a <."""
    return Step(
        "term_counts",
        """
        SELECT tree AS id, ('<' || name || '>') COLLATE "C" AS term, 1 + ln(count::float8) AS frequency
        FROM (SELECT tree, label, count(*) FROM ({markup}) node GROUP BY 1, 2) tag
        JOIN {labels} label ON label.id = tag.label
        UNION ALL
        SELECT tree, word, 1 + ln(count) FROM ({words}) word
        """,
        markup=markup,
        labels=labels,
        words=word_counts(content, shortest=1).query(),
    ).with_settings(enable_mergejoin="off")


def vocabulary(terms: Relation, training: Relation, least: Sequence[int], most: int) -> Step:
    """Keep, of the terms that are frequent in some class, those that are in the most trees."""
    return Step(
        "vocabulary",
        """
        SELECT term, round(ln(1 + {trees}::float8 / sum(count)::float8)::numeric, 4)::float8 AS idf
        FROM (SELECT term, class, count(*) FROM {terms} term JOIN {training} tree USING (id) GROUP BY 1, 2) term
        GROUP BY term HAVING bool_or(count >= ({least})[class + 1])
        ORDER BY sum(count) DESC, term LIMIT {most}
        """,
        terms=terms,
        training=training,
        trees=training.rows,
        least=array(least, "bigint"),
        most=most,
    ).with_settings(**HASH_JOINS)


def centroids(terms: Relation, training: Relation, known: Relation) -> Step:
    """Give each term's idf, and its weight in the centroid, of length 1, of each class that has it."""
    return Step(
        "centroids",
        """
        SELECT term, idf, class, weight / sqrt(sum(weight ^ 2) OVER (PARTITION BY class))
        FROM (SELECT term, idf, class, sum(weight / length) AS weight
              FROM (SELECT *, sqrt(sum(weight ^ 2) OVER (PARTITION BY id)) AS length
                    FROM (SELECT id, term, idf, frequency * idf AS weight
                          FROM {terms} term JOIN {known} known USING (term)) term) term
              JOIN {training} tree USING (id)
              GROUP BY term, idf, class) centroid
        ORDER BY term, class
        """,
        terms=terms,
        training=training,
        known=known,
    ).with_settings(**HASH_JOINS)


def nearest(terms: Relation, known: Sequence[str], weights: Sequence[Sequence[float]]) -> Step:
    """Decide each tree's class by the cosine, which a tree's length scales alike for all classes.

    `weights` has for each class, and each known term, the term's idf times its weight in the centroid.
    """
    classes = len(weights)
    return Step(
        "nearest_centroids",
        """
        SELECT id, class, class + 1 AS rule, {shares}
        FROM (SELECT *, array_position(ARRAY[{cosines}], greatest({cosines})) - 1 AS class, {total} AS total
              FROM (SELECT id, {sums}
                    FROM {terms} term JOIN unnest({columns}) known (term, {cosines}) USING (term)
                    GROUP BY id) tree OFFSET 0) tree
        WHERE total > 0
        """,
        terms=terms,
        columns=joined(", ", [array(known, "text"), *(array(map(repr, one), "float8") for one in weights)]),
        cosines=each_class("s{n}", classes),
        sums=each_class("round(sum(frequency * s{n})::numeric, 9)::float8 AS s{n}", classes),
        total=each_class("s{n}", classes, " + "),
        shares=each_class("s{n} / total AS p{n}", classes),
    ).with_settings(**HASH_JOINS)

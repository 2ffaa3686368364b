"""The steps that all classifiers of trees share: the training trees, and the scores that follow from decisions.

Each classifier gives a query of decisions: `id`, `class` as a place in the model's classes from 0, `rule`, and a
share `p0`, `p1`, … for each class. A tree that it leaves undecided has no row.
"""

from collections.abc import Sequence

from xdmsql.schema.layout import Column
from xdmsql.steps import Relation, Sql, Step, array, joined, sql


def training_trees(trees: Relation, chosen: Relation | None) -> Step:
    """Number the trees that have a class anew, class by class."""
    return Step(
        "training_trees",
        """
        SELECT row_number() OVER (ORDER BY label, id)::integer AS id, label, first, last,
               (dense_rank() OVER (ORDER BY label) - 1)::integer AS class
        FROM {trees} tree WHERE label IS NOT NULL AND {chosen}
        """,
        trees=trees,
        chosen=sql("id IN (SELECT id FROM {chosen} chosen)", chosen=chosen) if chosen else True,
    )


def chosen_trees(trees: Relation, chosen: Relation) -> Step:
    template = "SELECT * FROM {trees} tree WHERE id IN (SELECT id FROM {chosen} chosen) ORDER BY id"
    return Step("chosen_trees", template, trees=trees, chosen=chosen)


def class_sizes(training: Relation, most: int) -> Step:
    template = "SELECT min(label), count(*) FROM {training} tree GROUP BY class ORDER BY class LIMIT {most}"
    return Step("class_sizes", template, training=training, most=most)


def each_class(template: str, classes: int, separator: str = ", ") -> Sql:
    """Write a piece of SQL once for each class, with the class's number as {n}."""
    return joined(separator, (Sql(template.format(n=number)) for number in range(classes)))


def scores(
    trees: Relation,
    decisions: Relation,
    classes: Sequence[str],
    default: int,
    rule: int,
    shares: Sequence[float],
    carried: Sequence[Column],
) -> Sql:
    """Make `Scores.query`, in which an undecided tree gets the `default` class, with this `rule` and these `shares`."""
    filled = (
        sql("coalesce({p}, {share}::float8) AS {p}", p=Sql(f"p{number}"), share=share)
        for number, share in enumerate(shares)
    )
    return sql(
        """
        SELECT {kept}, ({classes})[class + 1] AS prediction,
               (ARRAY[{shares}])[class + 1] AS confidence, {shares}, rule
        FROM (SELECT {kept}, coalesce(class, {default}) AS class, coalesce(rule, {rule}) AS rule, {filled}
              FROM {trees} tree LEFT JOIN {decisions} decision USING (id)) tree
        """,
        classes=array(classes, "text"),
        shares=each_class("p{n}", len(classes)),
        filled=joined(", ", filled),
        kept=Sql(", ".join(["id::bigint", "unit", "label", *(column.held_as for column in carried)])),
        default=default,
        rule=rule,
        trees=trees,
        decisions=decisions,
    )

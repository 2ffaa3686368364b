"""Trees as sets of label numbers, which is all that TAG sees of trees without values.

A table of label sets has a `key`, the ids of its trees as `members`, and the `labels`.
"""

from collections.abc import Sequence

from xdmsql.compile.clustering.unit_profiles import NO_NUMBERS, NO_TEXTS
from xdmsql.steps import Relation, Sql, Step, array, lookup, sql, subquery

_POINTS_A_ROW = 250  # since receiving a row costs the client as much as reading a point


def of_each_tree(trees: Relation, scopes: Sql) -> Relation:
    """Take each tree as a set of its own, with its labels unsorted and repeated, for one reading by `as_numbers`."""
    template = """
        SELECT id AS key, ARRAY[id] AS members, ARRAY(SELECT label FROM ({scopes}) node) AS labels FROM {trees} one
        """
    return subquery(sql(template, trees=trees, scopes=scopes), trees.rows)


def profiles(sets: Relation, names: Sequence[str]) -> Relation:
    """Show label sets as profiles. The names are looked up only for the rows of which a query reads them."""
    template = """
        SELECT key, members, labels, ARRAY(SELECT {names} ->> unnest(labels)) COLLATE "C" AS names,
               array_fill(1::float8, ARRAY[cardinality(labels)]) AS weights, {texts} AS words, {numbers} AS word_weights
        FROM {sets} label_set
        """
    query = sql(template, sets=sets, names=lookup(["", *names]), texts=NO_TEXTS, numbers=NO_NUMBERS)
    return subquery(query, sets.rows)


def as_numbers(points: Relation, without: Sequence[int]) -> Step:
    """Write each point as text: its negated number, its size and its labels, with a space after each."""
    return Step(
        "labels_of_points",
        """
        SELECT string_agg(concat_ws(' ', -point, size, array_to_string(labels, ' '), ''), '')
        FROM {points} point WHERE point <> ALL ({without})
        GROUP BY point / {batch}
        """,
        points=points,
        without=array(without, "integer"),
        batch=_POINTS_A_ROW,
    ).with_settings(enable_hashagg="off")  # which would hold every row back until the last

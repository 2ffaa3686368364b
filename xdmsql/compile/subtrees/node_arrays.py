"""A forest as one row of arrays, which a node's number subscripts.

Nodes are numbered through all trees, so that those that may stand below a node in a pattern are the numbers above
its `after`, up to its `until`. For embedded subtrees that is preorder, and a node is its own `after`. For induced
ones, siblings are neighbours.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from xdmsql.steps import Relation, Sql, Step, joined, sql, union_all

NODE_ARRAYS = ("labels", "trees", "afters", "untils")
MAX_ROWS = 500_000_000  # of all trees, laid end to end, so that their keys fit in 63 bits


@dataclass(frozen=True)
class Nodes:
    """The table of a forest's arrays, and the SQL that looks a node up in them."""

    table: Relation
    induced: bool

    def whole(self, column: str) -> Sql:
        """Joining an empty array fetches the stored one once, and not at each subscript."""
        return sql("(SELECT {column} || '{{}}' FROM {table})", column=Sql(column), table=self.table)

    def tree(self, node: str) -> Sql:
        return sql("{trees}[{node}]", trees=self.whole("trees"), node=Sql(node))

    def until(self, node: str) -> Sql:
        return sql("{untils}[{node}]", untils=self.whole("untils"), node=Sql(node))

    def end(self, node: str) -> Sql:
        """Give the place that the next sibling in a pattern must come after."""
        return Sql(node) if self.induced else self.until(node)


def array_table(name: str, numbers: Sequence[str], arrays: Sequence[str]) -> Step:
    columns = [*(f"0::bigint AS {one}" for one in numbers), *(f"NULL::integer[] AS {one}" for one in arrays)]
    return Step(name, "SELECT {columns} LIMIT 0", columns=Sql(", ".join(columns)))


def uncompressed(table: Relation, arrays: Sequence[str]) -> Sql:
    """Turn off the compression of a table's arrays, which would take longer than making them."""
    return sql(
        "ALTER TABLE {table} SET (toast_tuple_target = 8160, autovacuum_enabled = false), {columns}",
        table=table,
        columns=joined(", ", (Sql(f"ALTER {column} SET STORAGE EXTERNAL") for column in arrays)),
    )


def label_counts(markup: Sql, texts: Sql | None) -> Step:
    """Count the nodes with each `label` of an element or attribute, and with each `value`."""
    queries = [sql("SELECT label, NULL::text AS value, count(*) FROM ({markup}) node GROUP BY label", markup=markup)]
    if texts:
        queries.append(sql("SELECT NULL, text, count(*) FROM ({texts}) piece GROUP BY text", texts=texts))
    return Step("label_counts", "{queries}", queries=union_all(queries))


def common_labels(counts: Relation, least: int, most: int) -> Step:
    """List the labels that are on enough nodes to be frequent, the commonest first."""
    return Step(
        "common_labels",
        """
        SELECT label, to_json(value)::text, count FROM {counts} label WHERE count >= {least}
        ORDER BY count DESC, label, value COLLATE "C" LIMIT {most}
        """,
        counts=counts,
        least=least,
        most=most,
    )


def label_supports(scopes: Sql, most: int) -> Step:
    """Count the trees that each of the commonest labels is in."""
    return Step(
        "label_supports",
        """
        SELECT count(*) FROM (SELECT DISTINCT label, tree FROM ({scopes}) node) node
        GROUP BY label ORDER BY 1 DESC LIMIT {most}
        """,
        scopes=scopes,
        most=most,
    )


def end_to_end(scopes: Sql, trees: Relation) -> Sql:
    """Move the nodes' keys so that they rise through the trees in the order of their ids, also where trees nest."""
    return sql(
        """
        SELECT tree, first + shift AS first, last + shift AS last, parent + shift AS parent, label
        FROM ({scopes}) node
        JOIN (SELECT id AS tree, (sum(last - first + 2) OVER (ORDER BY id) - last) * 4294967296 AS shift
              FROM {trees} tree) moved USING (tree)
        """,
        scopes=scopes,
        trees=trees,
    )


def fill_nodes(nodes: Nodes, scopes: Sql) -> Step:
    """Number the nodes by searching their sorted keys, which must rise with the trees' ids, and count them."""
    in_preorder = """
        SELECT labels, trees, NULL, ARRAY(SELECT width_bucket(unnest(lasts), firsts))
        FROM (SELECT array_agg(label) AS labels, array_agg(tree) AS trees,
                     array_agg(first) AS firsts, array_agg(last) AS lasts
              FROM (SELECT tree, first, last, label FROM ({scopes}) node ORDER BY first) node) forest
        """
    by_parent = """
        SELECT labels, trees, ARRAY(SELECT width_bucket(unnest(firsts) - 1, parents)),
               ARRAY(SELECT width_bucket(unnest(firsts), parents))
        FROM (SELECT array_agg(label) AS labels, array_agg(tree) AS trees,
                     array_agg(first) AS firsts, array_agg(parent) AS parents
              FROM (SELECT tree, first, parent, label FROM ({scopes}) node ORDER BY parent, first) node) forest
        """
    return Step(
        "node_arrays",
        "WITH stored AS (INSERT INTO {table}\n{arrays}\nRETURNING coalesce(cardinality(labels), 0)) TABLE stored",
        table=nodes.table,
        arrays=sql(by_parent if nodes.induced else in_preorder, scopes=scopes),
    ).with_settings(enable_mergejoin="off")

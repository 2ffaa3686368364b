"""The steps that make a new item of some of an item's units."""

from dataclasses import dataclass, replace
from fractions import Fraction

from xdmsql.compile import columns
from xdmsql.compile.selection import Selection
from xdmsql.compile.shapes import Shape
from xdmsql.compile.xpath.flat_axes import FlatNavigator
from xdmsql.compile.xpath.node_set import NeedsNodeTable
from xdmsql.compile.xpath.stored_axes import StoredNavigator
from xdmsql.compile.xpath.stored_node import stored
from xdmsql.errors import InputError
from xdmsql.language.xpath import XPath
from xdmsql.schema.layout import POSITION, Table, TabularLayout
from xdmsql.schema.nodes import ELEMENT, ROOT, ROOT_PATH, NodePath, Paths, Summary
from xdmsql.steps import Relation, Sql, Step, array, identifier, joined, sql


@dataclass(frozen=True)
class Rows:
    """Units that are the rows of one table."""

    layout: TabularLayout
    table: Table


@dataclass(frozen=True)
class Elements:
    """Units that are elements of a node table."""

    nodes: Sql
    summary: Summary
    paths: Paths


def units_of(selection: Selection, stratum: XPath | None) -> tuple[Sql, Rows | Elements]:
    """Select each unit's `unit` (its position or node id) and `stratum`, and say what kind of units they are."""
    navigator, units = selection.navigator, selection.units
    unit = navigator.order(units.node)
    origin: Rows | Elements | None = None
    if isinstance(navigator, FlatNavigator):
        if not (origin := _rows(navigator.shape, units.node.paths)):
            raise NeedsNodeTable
        navigator.columns_read[origin.table.name] |= {column.name for column in origin.table.columns}
    elif not stored(units.node).only_rows or not units.node.paths <= navigator.summary.of_kind(ELEMENT):
        raise InputError("SELECT-DATA makes an item of elements, and this selects other nodes. Select their parents.")
    value = selection.first_value(stratum) if stratum else Sql("''::text")
    query = units.select(sql('{unit} AS unit, {value} COLLATE "C" AS stratum', unit=unit, value=value))
    if origin:
        return query, origin
    assert isinstance(navigator, StoredNavigator)
    for item in navigator.table.tabular:
        if rows := _rows(item.shape, frozenset(path - item.root for path in units.node.paths)):
            positions = """
                SELECT own.position AS unit, stratum FROM ({query} OFFSET 0) unit
                JOIN {own} own ON own.id = unit.unit - (SELECT min(id) FROM {nodes} WHERE path = {root})
                """
            return sql(positions, query=query, own=item.nodes, nodes=navigator.table.rows, root=item.root), rows
    return query, Elements(navigator.table.rows, navigator.summary, units.node.paths)


def _rows(shape: Shape, paths: Paths) -> Rows | None:
    table = shape.row_tables().get(min(paths)) if len(paths) == 1 else None
    return Rows(shape.layout, table) if table else None


def shuffled(units: Sql, seed: int) -> Step:
    """Give the units a random order, `draw`, that depends only on the seed and on each unit's place among them."""
    return Step(
        "units",
        "SELECT unit, stratum, hashint8extended(row_number() OVER (ORDER BY unit), {seed}) AS draw FROM ({units}) unit",
        units=units,
        seed=seed,
    )


def drawn(units: Sql, share: Fraction) -> Step:
    """Mark a share of the units, rounded, so that each stratum is within one unit of its own share."""
    return Step(
        "drawn",
        """
        SELECT unit, stratum, hashint8extended(draw, 1) AS draw,
               div(2 * {p} * through + {q}, 2 * {q}) - div(2 * {p} * (through - size) + {q}, 2 * {q}) >= place AS chosen
        FROM (SELECT *, row_number() OVER (PARTITION BY stratum ORDER BY draw, unit) AS place,
                     count(*) OVER (PARTITION BY stratum) AS size, count(*) OVER (ORDER BY stratum) AS through
              FROM {units} unit) unit
        """,
        units=units,
        p=sql("{p}::numeric", p=share.numerator),
        q=sql("{q}::numeric", q=share.denominator),
    )


def part(marked: Relation, *, chosen: bool) -> Sql:
    return sql("(SELECT * FROM {marked} unit WHERE chosen = {chosen})", marked=marked, chosen=chosen)


def kept_rows(table: Table, units: Sql) -> Step:
    """Copy the chosen rows. A result's rows keep their ids, and a table's are numbered again."""
    row = Sql("source")
    values = [columns.field(row, column.held_as) for column in table.columns]
    if table.order == POSITION:
        values.insert(0, sql("row_number() OVER (ORDER BY unit) AS {name}", name=identifier(POSITION)))
    return Step(
        "kept_rows",
        "SELECT {values} FROM {rows} source JOIN {units} unit ON unit.unit = {position} ORDER BY unit.unit",
        values=joined(", ", values),
        rows=columns.rows_of(table),
        units=units,
        position=columns.field(row, table.order),
    )


def kept_elements(elements: Elements, units: Sql) -> tuple[Step, Summary]:
    """Copy the chosen elements under one root, which has their parents' name if they have only one."""
    old, tops = elements.summary, elements.paths
    below = old.descendants(tops)
    parent_names = {old.paths[parent].name for parent in old.parents(tops)}
    root_name = parent_names.pop() if len(parent_names) == 1 else ""
    numbers = {path: number for number, path in enumerate(sorted(tops | below), 2)}
    summary = Summary([NodePath(ROOT), NodePath(ELEMENT, ROOT_PATH, root_name or "SELECTION")], old.id_attributes)
    for number in numbers:
        path = old.paths[number]
        # Where units lie within units, nodes of one path end up at several depths.
        parent = None if tops & below or path.parent is None else 1 if number in tops else numbers[path.parent]
        summary.paths.append(replace(path, parent=parent))
    step = Step(
        "kept_elements",
        """
        WITH top AS (
            SELECT id, last, (2 + sum(last - id + 1) OVER (ORDER BY id) - (last + 1))::integer AS shift
            FROM {nodes} node JOIN {units} unit ON unit.unit = node.id
        ), after AS (SELECT coalesce(sum(last - id + 1), 0)::integer + 2 AS tag FROM top)
        SELECT node.id + shift AS id, node.last + shift AS last,
               CASE node.id WHEN top.id THEN 1 ELSE parent + shift END AS parent, ({numbers})[path + 1] AS path,
               attributes, text, CASE node.id WHEN top.id THEN '' ELSE tail END AS tail
        FROM top, LATERAL (SELECT * FROM {nodes} WHERE id >= top.id AND id < top.last OFFSET 0) node
        UNION ALL SELECT 1, tag, 0, 1, '', '', '' FROM after
        UNION ALL SELECT 0, tag + 1, NULL, {root}, '', '', '' FROM after
        """,
        nodes=elements.nodes,
        units=units,
        numbers=array((numbers.get(number, 0) for number in range(len(old.paths))), "integer"),
        root=ROOT_PATH,
    )
    return step, summary

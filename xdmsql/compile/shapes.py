"""A table or result seen as XML nodes."""

from collections.abc import Container, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field

from xdmsql.compile import columns
from xdmsql.schema.layout import XML_COLUMN, Column, DocumentLayout, Layout, Table, TabularLayout, Tag
from xdmsql.schema.nodes import ATTRIBUTE_START, ATTRIBUTE_VALUE, ELEMENT, ROOT, ROOT_PATH, NodePath, Paths, Summary
from xdmsql.schema.stand_ins import NOT_IN_XML, STAND_INS
from xdmsql.steps import Sql, Step, joined, literal, sql, union_all

_ROW = Sql("source")
_FEW_ARRAYS = 8  # for which each query can afford to add up the sizes of all before it


@dataclass(frozen=True)
class Spot:
    """What the nodes of one path stand for."""

    table: Table | None = None
    tag: Tag | None = None  # None for the elements around the rows
    constants: Mapping[str, str] = field(default_factory=dict)  # their attributes

    def column(self, attribute: str | None) -> Column | None:
        """Find the column behind an attribute, or for None the one behind the element's text."""
        name = self.tag and (self.tag.attributes.get(attribute) if attribute else self.tag.members)
        return self.table.column(name) if self.table and name else None

    def column_type(self, attribute: str | None) -> str | None:
        column = self.column(attribute)
        return column.type.removesuffix("[]") if column else None


class Shape:
    """The path summary of a tabular item, which follows from its tags."""

    def __init__(self, layout: TabularLayout, whole_documents: Container[str] | None = None) -> None:
        """An XML or JSON column is an unopened element. The `whole_documents`, by default all, are attributes too."""
        self.layout = layout
        self._whole_documents = whole_documents
        self.summary = Summary([NodePath(ROOT)])
        self.spots = [Spot()]
        self.holders: list[int] = []  # for each table, the path of the element that holds its rows
        outer = self._add(layout.root, ROOT_PATH, Spot()) if layout.is_nested else ROOT_PATH
        for table in layout.tables:
            name, constants = layout.holder(table)
            self.holders.append(self._add(name, outer, Spot(table, None, constants)))
            self._add_tag(table, table.row, self.holders[-1])
        self._documents = {
            self._add(name, row, Spot()): (row, column)
            for row, table in self.row_tables().items()
            for name, column in table.documents.items()
        }
        self.summary = Summary(self.summary.paths, unopened=frozenset(self._documents))

    def opened(self, paths: list[NodePath]) -> "Shape":
        """Give the shape whose summary has these paths: its own, and then those within its documents."""
        other = copy(self)
        other.summary, other.spots = Summary(paths), self.spots + [Spot()] * (len(paths) - len(self.spots))
        return other

    def document_columns(self, row_path: int) -> dict[int, Column]:
        """Give the XML and JSON columns of some rows, by the path of their elements."""
        return {path: column for path, (row, column) in self._documents.items() if row == row_path}

    def frames(self) -> Paths:
        """Find the rows whose only document is XML, and that column's element. Its tree is the document alone."""
        tops = ((row, self.document_columns(row)) for row in self.row_tables())
        only_xml = ((row, *own) for row, own in tops if [one.document for one in own.values()] == [XML_COLUMN])
        return frozenset(path for paths in only_xml for path in paths)

    def row_tables(self) -> dict[int, Table]:
        """Give the tables by the path of their rows."""
        return {holder + 1: table for holder, table in zip(self.holders, self.layout.tables, strict=True)}

    def _add_tag(self, table: Table, tag: Tag, parent: int) -> None:
        path = self._add(tag.name, parent, Spot(table, tag))
        for child in tag.children:
            self._add_tag(table, child, path)

    def _add(self, name: str, parent: int, spot: Spot) -> int:
        attributes = [*spot.constants, *(spot.tag.attributes if spot.tag else ())]
        if self._whole_documents is not None and spot.table and spot.tag is spot.table.row:
            documents = spot.table.documents
            attributes = [name for name in attributes if name not in documents or name in self._whole_documents]
        attributes += ["Name"] if spot.tag and spot.tag.named else []
        self.summary.paths.append(NodePath(ELEMENT, parent, name, attributes=attributes))
        self.spots.append(spot)
        return len(self.spots) - 1


def member_parts(member: Sql, tag: Tag, element_names: Sequence[str]) -> tuple[dict[str, Sql], Sql]:
    """Give the attributes and the text of the element that shows one member of an array."""
    if not tag.named or len(element_names) == 1:
        return ({"Name": sql("{name}::text", name=element_names[0])} if tag.named else {}), member
    name = sql("split_part({member}, '=', 1)", member=member)
    return {"Name": name}, columns.without_name(member)


def seen_rows(table: Table) -> Sql:
    """Select `position`, and each column as XML shows it under the name that `seen_column` gives."""
    values = (
        sql("{value} AS {name}", value=columns.seen(_ROW, column), name=Sql(f"v{number}"))
        for number, column in enumerate(table.columns)
    )
    return sql(
        "SELECT {position} AS position, {values} FROM {rows} source",
        position=columns.field(_ROW, table.order),
        values=joined(", ", values),
        rows=columns.rows_of(table),
    )


def seen_column(table: Table, name: str) -> Sql:
    return Sql(f"seen.v{table.columns.index(table.column(name))}")


def _seen_members(table: Table, name: str) -> Sql:
    value = seen_column(table, name)
    return value if table.column(name).is_array else sql("array_remove(ARRAY[{value}], NULL)", value=value)


def inline_attributes(attributes: Mapping[str, Sql]) -> Sql:
    """Write attributes as the node table holds them. A null is an absent attribute."""
    marks = ATTRIBUTE_START + ATTRIBUTE_VALUE
    pairs = (
        sql(
            "coalesce({start} || translate({value}, {marks}, {stand_ins}), '')",
            start=f"{ATTRIBUTE_START}{name}{ATTRIBUTE_VALUE}",
            value=value,
            marks=marks,
            stand_ins="".join(STAND_INS[NOT_IN_XML.index(mark)] for mark in marks),
        )
        for name, value in attributes.items()
    )
    return sql("array_to_string(ARRAY[{pairs}]::text[], '')", pairs=joined(", ", pairs))


def _sized_rows(table: Table, document_sizes: Mapping[str, Sql]) -> Sql:
    """Select `seen_rows`, with the number of `document_tags` where the table has documents."""
    if table.name not in document_sizes:
        return seen_rows(table)
    return sql(
        """
        SELECT seen.*, coalesce(tags, 0) AS document_tags FROM ({rows}) seen
        LEFT JOIN (SELECT position, sum(tags) AS tags FROM {sizes} size GROUP BY 1) size USING (position)
        """,
        rows=seen_rows(table),
        sizes=document_sizes[table.name],
    )


def count_tags(table: Table, document_sizes: Mapping[str, Sql]) -> Step:
    return Step(
        "count_tags",
        "SELECT coalesce(sum({size}), 0)::bigint FROM ({rows}) seen",
        size=_size(table, table.row),
        rows=_sized_rows(table, document_sizes),
    )


def tabular_nodes(shape: Shape, tag_counts: Sequence[int], document_sizes: Mapping[str, Sql]) -> Step:
    """Make a node table of stored tables. Its extra column `position` leads back to their rows.

    Each row leaves room for its documents before its end tag.
    """
    several = shape.layout.is_nested
    queries, at = [], int(several)
    for table, holder, tags in zip(shape.layout.tables, shape.holders, tag_counts, strict=True):
        constants = {name: literal(value) for name, value in shape.spots[holder].constants.items()}
        queries.append(_frame_node(at + 1, at + tags + 2, int(several), holder, constants))
        queries.append(
            sql(
                """
                SELECT node.*, '', seen.position
                FROM (SELECT *, {first} + sum({size}) OVER (ORDER BY position) - ({size}) AS start
                      FROM ({rows} OFFSET 0) seen) seen,
                LATERAL ({nodes}) node
                """,
                first=at + 2,
                size=_size(table, table.row),
                rows=_sized_rows(table, document_sizes),
                nodes=union_all(_tag_nodes(shape, holder + 1, Sql("seen.start"), literal(at + 1))),
            )
        )
        at += tags + 2
    queries += [_frame_node(1, at + 1, 0, 1, {})] if several else []
    queries.append(_frame_node(0, at + 1 + several, None, ROOT_PATH, {}))
    return Step(
        "nodes",
        """
        SELECT id::integer, last::integer, parent::integer, path, attributes, text, tail, position
        FROM ({queries}) node (id, last, parent, path, attributes, text, tail, position)
        """,
        queries=union_all(queries),
    )


def _frame_node(start: int, end: int, parent: int | None, path: int, attributes: Mapping[str, Sql]) -> Sql:
    return sql(
        "SELECT {start}, {end}, {parent}::bigint, {path}, {attributes}, '', '', NULL::bigint",
        start=start,
        end=end,
        parent=parent,
        path=path,
        attributes=inline_attributes(attributes),
    )


def _size(table: Table, tag: Tag) -> Sql:
    """Count the start and end tags that one row has for this tag."""
    if tag.members:
        return sql("2 * cardinality({members})", members=_seen_members(table, tag.members))
    own = "2 + seen.document_tags" if tag is table.row and table.documents else "2"
    return joined(" + ", [Sql(own), *(_size(table, child) for child in tag.children)])


def _tag_nodes(shape: Shape, path: int, start: Sql, parent: Sql) -> Iterator[Sql]:
    table, tag = shape.spots[path].table, shape.spots[path].tag
    assert table and tag
    if tag.members:
        attributes, text = member_parts(Sql("member"), tag, shape.layout.element_names)
        yield sql(
            "SELECT {start} + 2 * place - 2, {start} + 2 * place - 1, {parent}, {path}, {attributes}, {text} "
            "FROM unnest({members}) WITH ORDINALITY members (member, place)",
            start=start,
            parent=parent,
            path=path,
            attributes=inline_attributes(attributes),
            text=text,
            members=_seen_members(table, tag.members),
        )
        return
    yield sql(
        "SELECT {start}, {start} + {size} - 1, {parent}, {path}, {attributes}, ''",
        start=start,
        size=_size(table, tag),
        parent=parent,
        path=path,
        attributes=inline_attributes(
            {name: seen_column(table, tag.attributes[name]) for name in shape.summary.paths[path].attributes}
        ),
    )
    below = (child for child in sorted(shape.summary.children(frozenset([path]))) if shape.spots[child].tag)
    children = dict(zip(below, tag.children, strict=True))
    if len(children) > _FEW_ARRAYS and all(child.members and not child.named for child in tag.children):
        yield _member_nodes(table, children, start)
        return
    next_start = sql("{start} + 1", start=start)
    for child_path, child in children.items():
        yield from _tag_nodes(shape, child_path, next_start, start)
        next_start = sql("{start} + {size}", start=next_start, size=_size(table, child))


def _member_nodes(table: Table, tags: Mapping[int, Tag], parent: Sql) -> Sql:
    """Select the elements for the members of all of a row's arrays, in one query. `tags` go by their paths."""
    arrays = (
        sql("({path}, {members})", path=path, members=_seen_members(table, str(tag.members)))
        for path, tag in tags.items()
    )
    return sql(
        """
        SELECT {parent} + 2 * place - 1, {parent} + 2 * place, {parent}, path, '', member
        FROM (SELECT path, member, row_number() OVER (ORDER BY path, place) AS place
              FROM (VALUES {arrays}) arrays (path, members), unnest(members) WITH ORDINALITY one (member, place)) one
        """,
        parent=parent,
        arrays=joined(", ", arrays),
    )


def summary_of(layout: Layout) -> Summary:
    """Return the paths that an item has when it is seen as XML."""
    if isinstance(layout, TabularLayout):
        return Shape(layout, whole_documents=()).summary
    return layout.summary if isinstance(layout, DocumentLayout) else Summary([NodePath(ROOT)])

"""The simple values of a selection's units, before they are given a type."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

from xdmsql.compile.selection import Selection
from xdmsql.compile.xpath.flat_axes import FlatNode
from xdmsql.compile.xpath.names import local_part
from xdmsql.compile.xpath.node_set import NeedsNodeTable, NodeSet
from xdmsql.compile.xpath.scalars import Number, Text, Truth, to_text, trimmed
from xdmsql.compile.xpath.stored_node import StoredNode
from xdmsql.errors import InputError
from xdmsql.language.xpath import ANY_NODE, AxisStep, Call, KindTest, NameTest, Path, XPath, attribute, operands, walk
from xdmsql.schema.layout import Attachment, Table
from xdmsql.schema.names import distinct, sql_name
from xdmsql.schema.nodes import ELEMENT, Paths
from xdmsql.steps import Sql, sql


@dataclass(frozen=True)
class Field:
    """One value of each unit, as the SQL that reads it."""

    name: str
    text: Sql  # null or blank where the value is missing
    is_trimmed: bool = True  # and then never blank
    type: str | None = None  # of its column or expression. None in XML, where only the values tell.
    native: Sql | None = None  # the value as `type`
    column: str = ""  # what the user's own SQL calls it
    occurrences: Sql | None = None  # how many nodes it was the first of, where there may be several
    as_text: bool = False  # its column is held as text, and so is cheaper to copy as that
    may_be_money: bool = False  # as any numeric column of an attached table may
    any_scale: bool = False  # as of its column

    @property
    def clean(self) -> Sql:
        """The text, trimmed, and null where the value is missing."""
        return self.text if self.is_trimmed else cleaned(self.text)

    @property
    def copied(self) -> Sql:
        return self.text if self.as_text else self.shown[0]

    @property
    def shown(self) -> tuple[Sql, str]:
        """The value as a result has it, with its type: a column keeps its own."""
        return (self.native, self.type) if self.native and self.type else (self.text, "text")


def cleaned(text: Sql) -> Sql:
    """Trim a text, and make it null where nothing is left."""
    return sql("nullif({text}, '')", text=trimmed(Text(text)))


def all_paths(selection: Selection) -> dict[str, XPath]:
    """Find every value of the units that can be a parameter, at any depth, by name."""
    summary = selection.navigator.summary
    if summary.unopened and summary.unopened & summary.descendants(selection.units.node.paths):
        raise NeedsNodeTable
    return simple_paths(selection) | _nested_paths(selection)


def simple_paths(selection: Selection) -> dict[str, XPath]:
    """Find the units' attributes, and their children that hold only text, by name."""
    summary, node = selection.navigator.summary, selection.units.node
    elements = summary.of_kind(ELEMENT)
    children = sorted((summary.children(node.paths) & elements) - summary.unopened)
    holders = {summary.paths[n].parent for n in elements}  # a loose element has none
    nested = {summary.paths[n].name for n in children if n in holders}
    simple = [name for name in dict.fromkeys(summary.paths[n].name for n in children) if name not in nested]
    documents = {summary.paths[n].name for n in summary.unopened & summary.children(node.paths)}
    attributes = [name for name in selection.attribute_names() if name not in documents]
    trees = [*map(attribute, attributes), *(Path(None, (AxisStep("child", NameTest(name)),)) for name in simple)]
    return dict(zip(distinct([*attributes, *simple]), map(XPath, trees), strict=True))


def _nested_paths(selection: Selection) -> dict[str, XPath]:
    """Find the values that lie deeper in the units than `simple_paths`, under names like info/age and price/@unit."""
    summary = selection.navigator.summary
    elements = summary.of_kind(ELEMENT) - summary.loose
    found: dict[str, XPath] = {}
    pending: list[tuple[tuple[str, ...], Paths]] = [((), selection.units.node.paths)]
    for names, paths in pending:
        children: dict[str, set[int]] = {}
        for child in sorted(summary.children(paths) & elements):
            children.setdefault(summary.paths[child].name, set()).add(child)
        pending += [((*names, name), frozenset(own)) for name, own in children.items()]
        steps = tuple(AxisStep("child", NameTest(name)) for name in names)
        for name in map(local_part, summary.attribute_names(paths)) if names else ():
            found["/".join([*names, f"@{name}"])] = XPath(Path(None, (*steps, AxisStep("attribute", NameTest(name)))))
        if len(names) > 1 and not children:
            found["/".join(names)] = XPath(Path(None, steps))
    return found


def is_read_by(field: XPath, paths: Iterable[XPath]) -> bool:
    """Tell whether one of the expressions reads this simple or nested field, or an element that it lies in."""
    assert isinstance(field.tree, Path)
    route = "".join(f"/{'@' if step.axis == 'attribute' else ''}{_name_in(step)}" for step in field.tree.steps) + "/"
    parts = (part for path in paths for part in walk(path.tree, operands))
    relative = (part.steps for part in parts if isinstance(part, Path) and part.start is None)
    return any(
        re.match(f"{pattern}/", route) for steps in relative if (pattern := "".join(_route_patterns(steps))).strip(".*")
    )


def _name_in(step: AxisStep) -> str | None:
    return step.test.local if isinstance(step.test, NameTest) else None


def _route_patterns(steps: Sequence[AxisStep]) -> Iterator[str]:
    """Give a regular expression for each step, over routes like /info/@age. One that leaves the unit matches none."""
    for step in steps:
        if step.test == KindTest("text") or (step.test == ANY_NODE and step.axis in ("self", "child")):
            continue
        name = re.escape(_name_in(step) or "") or "[^/@]+"
        if step.test == ANY_NODE and step.axis == "descendant-or-self":
            yield ".*"
        elif isinstance(step.test, NameTest):
            yield {"child": f"/{name}", "attribute": f"/@{name}", "descendant": f".*/{name}"}.get(step.axis, "(?!)")
        else:
            yield "(?!)"


def is_plain(path: XPath) -> bool:
    """Tell whether a path only names an attribute or a child."""
    steps = path.tree.steps if isinstance(path.tree, Path) and path.tree.start is None else ()
    return sum(isinstance(step.test, NameTest) for step in steps) == 1 and not any(step.predicates for step in steps)


def last_name(path: XPath) -> str | None:
    steps = path.tree.steps if isinstance(path.tree, Path) else ()
    return next((s.test.local for s in reversed(steps) if isinstance(s.test, NameTest) and s.test.local), None)


def field_at(selection: Selection, name: str, path: XPath) -> Field:
    """Compile the value that a path has in each unit."""
    value, column = selection.value(path), sql_name(name)
    if isinstance(value, Number):
        text = sql("({number})::text::numeric::text", number=value.sql)
        return Field(name, text, True, "double precision", value.sql, column)
    if isinstance(value, Truth):
        return Field(name, to_text(value).sql, True, "boolean", sql("(({truth}) IS TRUE)", truth=value.sql), column)
    if not isinstance(value, NodeSet):
        return Field(name, sql("nullif({text}, '')", text=selection.first_value(path)), column=column)
    node = value.node
    if isinstance(node, StoredNode) and not node.kinds:
        with path.blamed():
            raise InputError("matches nothing on these units. Check the path, or choose other units.")
    if isinstance(node, FlatNode) and node.value and node.value.native and _is_plain_column(value):
        held, own = node.value, node.table.row.attributes.get(node.name) if node.table else None
        as_text = any_scale = False
        if node.table and own:
            declared = node.table.column(own)
            column, as_text, any_scale = _column_name(node.table, own), declared.as_text, declared.any_scale
        money = held.type == "numeric" and node.table is not None and isinstance(node.table.source, Attachment)
        return Field(name, held.sql, held.trimmed, held.type, held.native, column, None, as_text, money, any_scale)
    count = None if value.single else selection.value(XPath(Call("count", (path.tree,)), path.subject, path.place))
    text = sql("nullif({text}, '')", text=selection.first_value(path))
    return Field(name, text, column=column, occurrences=count.sql if isinstance(count, Number) else None)


def _is_plain_column(nodes: NodeSet) -> bool:
    """Tell whether the nodes are a column's values, with no condition but that it is not null."""
    return not nodes.sources and len(nodes.conditions) == 1


def _column_name(table: Table, own: str) -> str:
    """Give a column's name in the user's own table, or else in the item's view."""
    names = tuple(column.name for column in table.columns)
    return own if isinstance(table.source, Attachment) else _in_view(names)[own]


@lru_cache(8)  # or reading all columns of a wide table takes quadratic time
def _in_view(names: tuple[str, ...]) -> dict[str, str]:
    return dict(zip(names, distinct(list(names), sql_name), strict=True))

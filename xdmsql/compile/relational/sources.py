"""Tables and XML seen as relations."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import count

from xdmsql import placement
from xdmsql.compile import columns
from xdmsql.compile.contents import contents
from xdmsql.compile.describing import type_of_values
from xdmsql.compile.relational.graphs import reachable
from xdmsql.compile.relational.relations import TEXT, RelationSchema, Source, domain
from xdmsql.compile.xpath.names import local_part
from xdmsql.compile.xpath.scalars import Text, trimmed
from xdmsql.errors import LimitError
from xdmsql.schema.layout import TABLES, Attachment, DocumentLayout, ForeignKey, TabularLayout
from xdmsql.schema.names import distinct, sql_name, unused
from xdmsql.schema.nodes import ELEMENT
from xdmsql.steps import Sql, Step, identifier, joined, literal, sql

MAX_XML_COLUMNS = 1000

_SQL_TYPES = {"Integer": "bigint", "Real": "numeric", "Date": "timestamp"}


def table_relations(layout: TabularLayout, name: str, views: Mapping[str, str]) -> dict[str, RelationSchema]:
    """`views` has the qualified names of the item's SQL views. Array columns are left out, as if by IGNORE."""
    relations = {}
    for table in layout.tables:
        own = (sql("{v} AS {n}", v=columns.typed(Sql("source"), c), n=identifier(c.name)) for c in table.columns)
        rows = placement.attached(columns.rows_of(table))
        attached = isinstance(table.source, Attachment) and not table.source.query
        names = [column.name for column in table.columns]
        public_names = names if attached else distinct(names, sql_name)
        relation = RelationSchema(
            table.name if layout.kind == TABLES else name,
            {column.name: "text" if domain(column.type) == TEXT else column.type for column in table.columns},
            table.primary_key,
            table.foreign_keys,
            {column.name for column in table.columns if column.is_array},
            own=sql("(SELECT {own} FROM {rows} source)", own=joined(", ", own), rows=rows),
            public=Source(
                columns.rows_of(table).code if attached else views[table.name if layout.kind == TABLES else ""],
                {
                    c.name: identifier(public).code + _cast(c.type, attached=attached)
                    for c, public in zip(table.columns, public_names, strict=True)
                },
            ),
        )
        if layout.kind != TABLES:  # its only table goes by the item's name
            relation.foreign_keys = tuple(ForeignKey(k.columns, name, k.references) for k in table.foreign_keys)
        relations[relation.name] = relation
    return relations


def _cast(kind: str, *, attached: bool) -> str:
    """An attached text may be an enum, and an attached numeric may be money. Neither compares without a cast."""
    if domain(kind) == TEXT:
        return "::text" * (attached or kind != "text")
    return "::numeric" * (attached and kind == "numeric")


def nesting(layout: DocumentLayout) -> Step:
    """Each pair of a parent's and a child's name, and whether such a child repeats."""
    return Step(
        "nesting",
        """
        SELECT parent.name, child.name, max(child.count) > 1
        FROM (SELECT parent, name, count(*) FROM {elements} element GROUP BY parent, name) child
        LEFT JOIN {elements} parent ON parent.id = child.parent
        GROUP BY 1, 2
        ORDER BY min(child.parent) NULLS FIRST, child.name COLLATE "C"
        """,
        elements=element_rows(layout),
    )


def element_rows(layout: DocumentLayout) -> Sql:
    """The same rows as the item's SQL view."""
    return sql("({query})", query=contents(layout)[""].query())


@dataclass(frozen=True)
class ElementRelation:
    """A repeating element. What occurs in it only once is flattened into its columns."""

    name: str
    element: str
    values: Mapping[str, str]  # SQL by column, over the aliases of `joins`
    joins: Sequence[str]  # each follows LEFT JOIN and the table of elements
    foreign_keys: tuple[ForeignKey, ...]

    @property
    def keys(self) -> list[str]:
        return [f"{self.name}_id", *(key.columns[0] for key in self.foreign_keys)]

    def query(self, elements: str, types: Mapping[str, str]) -> str:
        values = (f"{code}::{types.get(name, 'text')} AS {identifier(name).code}" for name, code in self.values.items())
        joins = "".join(f" LEFT JOIN {elements} {join}" for join in self.joins)
        return f"(SELECT {', '.join(values)} FROM {elements} e{joins} WHERE e.name = {literal(self.element).code})"

    def value_types(self, elements: Sql) -> Step:
        kinds = (type_of_values(identifier(name)) for name in self.values)
        rows = Sql(self.query(elements.code, {}))
        return Step(
            "value_types",
            "SELECT {kinds} FROM (SELECT * FROM {rows} element OFFSET 0) element",
            kinds=joined(", ", kinds),
            rows=rows,
        )

    def schema(self, elements: Sql, view: str, kinds: Sequence[str | None]) -> RelationSchema:
        types = {name: _SQL_TYPES.get(kind or "", "text") for name, kind in zip(self.values, kinds, strict=True)}
        types |= dict.fromkeys(self.keys, "bigint")
        public = Source(self.query(view, types), {name: identifier(name).code for name in types})
        own = Sql(self.query(elements.code, types))
        return RelationSchema(self.name, types, (self.keys[0],), self.foreign_keys, own=own, public=public)


class Elements:
    """Which elements are relations, and how the others fold into them."""

    def __init__(self, layout: DocumentLayout, edges: Sequence[tuple[str | None, str, bool]], key: str) -> None:
        self._children: dict[str | None, list[str]] = defaultdict(list)
        self._parents: dict[str, list[str]] = defaultdict(list)
        self._attributes: dict[str, dict[str, None]] = defaultdict(dict)
        for parent, child, _ in edges:
            self._children[parent].append(child)
            self._parents[child] += [parent] if parent else []
        for path in (path for path in layout.summary.paths if path.kind == ELEMENT):
            self._attributes[path.qualified_name].update(dict.fromkeys(path.attributes))
        repeating = {child for _, child, repeats in edges if repeats}
        repeating |= {name for name in self._parents if self._nests_in_itself(name, repeating)}
        chosen = [name for name in self._parents if name in repeating or sql_name(local_part(name)) == sql_name(key)]
        self.names = dict(zip(chosen, distinct(map(local_part, chosen), sql_name), strict=True))

    def relation(self, element: str) -> ElementRelation:
        name, numbers = self.names[element], count(1)
        values, joins = {f"{name}_id": "e.id"}, list[str]()
        ways: dict[str, list[str]] = defaultdict(list)
        for ancestor, value in self._ancestors(element, "e", numbers, joins):
            ways[self.names[ancestor]].append(value)
        foreign = []
        for target, found in ways.items():
            column = unused("parent_id" if target == name else f"{target}_id", values)
            values[column] = f"coalesce({', '.join(found)})"
            foreign.append(ForeignKey((column,), target, (f"{target}_id",)))
        for column, text in self._fields(element, "e", "", numbers, joins):
            values[unused(sql_name(column), values)] = f"nullif({trimmed(Text(Sql(text))).code}, '')"
            if len(values) > MAX_XML_COLUMNS:
                raise LimitError(f"{element} would have over {MAX_XML_COLUMNS:,} columns. Select a simpler part first.")
        return ElementRelation(name, element, values, joins, tuple(foreign))

    def _nests_in_itself(self, name: str, relations: set[str]) -> bool:
        """With no relation in between, where the folding would stop."""
        return name in reachable(name, lambda parent: set(self._children.get(parent, ())) - relations)

    def _ancestors(
        self, element: str, alias: str, numbers: Iterator[int], joins: list[str]
    ) -> Iterator[tuple[str, str]]:
        for parent in self._parents[element]:
            if parent in self.names or self._parents[parent]:
                above = f"e{next(numbers)}"
                joins.append(f"{above} ON {above}.id = {alias}.parent AND {above}.name = {literal(parent).code}")
                yield from (
                    [(parent, f"{above}.id")]
                    if parent in self.names
                    else self._ancestors(parent, above, numbers, joins)
                )

    def _fields(
        self, element: str, alias: str, prefix: str, numbers: Iterator[int], joins: list[str]
    ) -> Iterator[tuple[str, str]]:
        for attribute in self._attributes[element]:
            yield prefix + local_part(attribute), f"{alias}.attributes ->> {literal(attribute).code}"
        if not self._children[element]:
            yield prefix.removesuffix("_") or "text", f"{alias}.text"
        for child in (child for child in self._children[element] if child not in self.names):
            below = f"e{next(numbers)}"
            joins.append(f"{below} ON {below}.parent = {alias}.id AND {below}.name = {literal(child).code}")
            yield from self._fields(child, below, f"{prefix}{local_part(child)}_", numbers, joins)


def without_empty(relation: ElementRelation, kinds: Sequence[str | None]) -> tuple[ElementRelation, list[str | None]]:
    """Without the columns that hold nothing, such as the text of an empty element."""
    keep: Collection[str] = [
        name for name, kind in zip(relation.values, kinds, strict=True) if kind or name in relation.keys
    ]
    values = {name: relation.values[name] for name in keep}
    kept = [kind for name, kind in zip(relation.values, kinds, strict=True) if name in keep]
    return ElementRelation(relation.name, relation.element, values, relation.joins, relation.foreign_keys), kept

"""An XML document seen as relations, one for each element that repeats."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice

from xdmsql.compile.contents import contents
from xdmsql.compile.describing import type_of_values
from xdmsql.compile.relational.element_joins import MAX_JOINS, ElementJoins, Field, Names
from xdmsql.compile.relational.relations import RelationSchema, Source
from xdmsql.compile.xpath.names import local_part
from xdmsql.compile.xpath.scalars import Text, trimmed
from xdmsql.errors import LimitError
from xdmsql.schema.graph_closure import reachable
from xdmsql.schema.layout import DocumentLayout, ForeignKey
from xdmsql.schema.names import distinct, sql_name, unused
from xdmsql.schema.nodes import ELEMENT
from xdmsql.steps import Sql, Step, identifier, joined, literal, sql

MAX_XML_COLUMNS = 1000

_SQL_TYPES = {"Integer": "bigint", "Real": "numeric", "Date": "timestamp"}


def nesting(layout: DocumentLayout) -> Step:
    """List each pair of a parent's and a child's name, and whether such a child repeats."""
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
    """Write a subquery for the same rows as the item's SQL view."""
    return sql("({query})", query=contents(layout)[""].query())


@dataclass(frozen=True)
class ElementRelation:
    """A repeating element as a relation. What occurs in it only once is flattened into its columns."""

    name: str
    element: str
    values: Mapping[str, str]  # SQL by column, over the aliases of `joins`
    joins: ElementJoins
    foreign_keys: tuple[ForeignKey, ...]

    @property
    def keys(self) -> list[str]:
        return [f"{self.name}_id", *(key.columns[0] for key in self.foreign_keys)]

    def query(self, elements: str, types: Mapping[str, str], only: Iterable[str] = ()) -> str:
        names = only or types or self.values
        values = (f"{self.values[name]}::{types.get(name, 'text')} AS {identifier(name).code}" for name in names)
        joins = self.joins.code(elements)
        return f"(SELECT {', '.join(values)} FROM {elements} e{joins} WHERE e.name = {literal(self.element).code})"

    def value_types(self, elements: Sql) -> Step:
        """Find the type of each column's values, which is null where it has none."""
        kinds = joined(", ", (type_of_values(identifier(name)) for name in self.values))
        query = "SELECT {kinds} FROM (SELECT * FROM {rows} element OFFSET 0) element"
        return Step("value_types", query, kinds=kinds, rows=Sql(self.query(elements.code, {})))

    def schema(self, elements: Sql, view: str, kinds: Sequence[str | None]) -> RelationSchema:
        """Make the relation from its `value_types`, without the columns that hold nothing."""
        found = dict(zip(self.values, kinds, strict=True))
        types = {name: _SQL_TYPES.get(kind or "", "text") for name, kind in found.items() if kind or name in self.keys}
        types |= dict.fromkeys(self.keys, "bigint")
        public = Source(self.query(view, types), {name: identifier(name).code for name in types})
        own = Sql(self.query(elements.code, types))
        schema = RelationSchema(self.name, types, (self.keys[0],), self.foreign_keys, own=own, public=public)
        schema.own_columns = public.columns
        # An empty element still shows through its attributes, and the relation's own through its row.
        empty = (name for name in found if name not in types and name != "text")
        schema.empty = [name for name in empty if not any(other.startswith(f"{name}_") for other in types)]
        if len(types) > MAX_JOINS:
            schema.public_part = lambda used: Source(self.query(view, types, used or self.keys), public.columns)
        return schema


class Elements:
    """Decides which elements are relations, and how the others fold into them."""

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
        name, joins = self.names[element], ElementJoins(element, self.names)
        ways = list(islice(self._ways_up(element), MAX_JOINS + 1))
        targets = list(dict.fromkeys([*(way[-1] for way in ways), *sorted(self._relations_above(element))]))
        fields = list(islice(self._fields(element, (), ""), MAX_XML_COLUMNS))
        if 1 + len(targets) + len(fields) > MAX_XML_COLUMNS:
            raise LimitError(
                f"As a relation, the element {element} would have over {MAX_XML_COLUMNS:,} columns: one for each "
                "attribute, each name that occurs in it only once, and each relation above it. "
                "Select a simpler part first, or use mine subtrees."
            )
        values, foreign = {f"{name}_id": "e.id"}, []
        for target, ancestor in zip((self.names[one] for one in targets), joins.ancestors(targets, ways), strict=True):
            column = unused("parent_id" if target == name else f"{target}_id", values)
            values[column] = ancestor
            foreign.append(ForeignKey((column,), target, (f"{target}_id",)))
        for field, text in zip(fields, joins.texts(fields), strict=True):
            values[unused(sql_name(field.column), values)] = f"nullif({trimmed(Text(Sql(text))).code}, '')"
        return ElementRelation(name, element, values, joins, tuple(foreign))

    def _nests_in_itself(self, name: str, relations: set[str]) -> bool:
        """Tell whether an element occurs within itself with no relation in between, where the folding would stop."""
        return name in reachable([name], lambda parent: set(self._children.get(parent, ())) - relations)

    def _relations_above(self, element: str) -> set[str]:
        above = reachable(
            [element], lambda name: self._parents[name] if name == element or name not in self.names else ()
        )
        return {name for name in above if name in self.names}

    def _ways_up(self, element: str) -> Iterator[Names]:
        """List the names on each way to the nearest relation above."""
        for parent in self._parents[element]:
            if parent in self.names:
                yield (parent,)
            elif self._relations_above(parent):
                yield from ((parent, *way) for way in self._ways_up(parent))

    def _fields(self, element: str, path: Names, prefix: str) -> Iterator[Field]:
        for attribute in self._attributes[element]:
            yield Field(prefix + local_part(attribute), path, attribute)
        if not self._children[element]:
            yield Field(prefix.removesuffix("_") or "text", path, None)
        for child in (child for child in self._children[element] if child not in self.names):
            yield from self._fields(child, (*path, child), f"{prefix}{local_part(child)}_")

"""Units as labelled, ordered trees.

An element is labelled with its local name, an attribute with @ and its local name, and a value with its text as a
JSON string. An element's children are its attributes in the order of their names, and then its content.
"""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from xdmsql.compile.private_texts import without
from xdmsql.compile.selection import Selection
from xdmsql.compile.units.tree_scans import Scan
from xdmsql.compile.units.tree_units import folder_frames, own_attribute, read_nodes, simple_values
from xdmsql.compile.units.unit_keys import unit_name
from xdmsql.compile.xpath.names import local_part
from xdmsql.compile.xpath.node_set import NodeSet
from xdmsql.compile.xpath.scalars import WHITE_SPACE
from xdmsql.compile.xpath.stored_axes import StoredNavigator
from xdmsql.compile.xpath.stored_node import FIRST_ATTRIBUTE, ROW, TEXT_SUB, has_path, stored
from xdmsql.errors import InputError
from xdmsql.language.xpath import CONTEXT_NODE, XPath
from xdmsql.schema.layout import Column
from xdmsql.schema.nodes import ATTRIBUTE_START, ATTRIBUTE_VALUE, ELEMENT
from xdmsql.steps import Relation, Sql, Step, all_of, array, joined, lookup, sql, union_all

_NO_TEXT = Sql("NULL::text")


@dataclass(frozen=True)
class TreeForm:
    """Says which nodes of a unit count as nodes of its tree."""

    root: bool = True
    attributes: bool = True
    values: bool = False


class TreeQueries:
    """The queries on the units of a selection, as trees.

    A node is known by two keys, `first` and `last`, that rise in document order and have its descendants between them.
    """

    def __init__(
        self,
        selection: Selection,
        form: TreeForm,
        *,
        name: XPath | None,
        shown_name: XPath | None,
        label: XPath | None,
        fold: XPath | None,
        unseen: Sequence[XPath] = (),
        carried: bool = False,
    ) -> None:
        """What `name`, `label`, `fold` and `unseen` select is left out of the trees.

        `shown_name` is what results call a tree, and with None that is its position. If `carried`, the
        table of trees also has each unit's simple values.
        """
        unit, navigator = stored(selection.units.node), selection.navigator
        assert isinstance(navigator, StoredNavigator) and isinstance(navigator.table.rows, Relation)
        summary = navigator.summary
        all_elements = summary.of_kind(ELEMENT)
        if not unit.only_rows or not unit.paths <= all_elements:
            raise InputError("TREE-UNIT must select elements, and no attributes, texts or comments.")
        self.form, self._units, self.rows = form, selection.units, navigator.table.rows
        frames = folder_frames(summary)
        # A primary key is left out like an `id`. A folder's own attributes are no nodes in any case.
        name = name or (None if unit.paths <= frames else selection.unit_name())
        frames |= {part.root + path for part in navigator.table.tabular for path in part.shape.frames()}
        secret = [
            part for path in (name, label, fold, *unseen, *selection.key_columns()) if path for part in read_nodes(path)
        ]
        self.has_root = form.root and not any(path.tree == CONTEXT_NODE for path in secret)
        below = summary.descendants(unit.paths)
        inner, self._remarks = (below & all_elements) - frames, below - all_elements
        elements = inner | (unit.paths - frames if self.has_root else frozenset())

        own = {own_attribute(path.tree) for path in secret}
        of_units = (one for one in summary.attribute_names(unit.paths - frames) if local_part(one) not in own)
        written = {*summary.attribute_names(inner), *of_units} if form.attributes else set()
        self._attributes = sorted(written, key=lambda one: (local_part(one), one))
        # An attribute that is left out by its name needs no test by place, which searches its element's attributes.
        by_name = own - {None, *map(local_part, written)}
        by_place = (selection.value(path) for path in secret if own_attribute(path.tree) not in by_name)
        self._hidden = [nodes for nodes in by_place if isinstance(nodes, NodeSet) and stored(nodes.node).kinds]
        self.names = sorted({summary.paths[path].name for path in elements} | {f"@{local_part(a)}" for a in written})
        self.private: Relation | None = None  # with values, the pieces of `all_texts` that are no nodes
        self._numbers = {one: number for number, one in enumerate(self.names, 1)}
        self._path_names = [path.name if number in elements else "" for number, path in enumerate(summary.paths)]
        self._attributes_at = {
            n: names for n in (inner | unit.paths) - frames if (names := summary.paths[n].attributes)
        }
        # By path of the summary, its label (0 for no node) and parent, or None if it leaves a node's way open.
        self.path_steps: list[tuple[int, int] | None] | None = None
        loose = summary.loose | summary.descendants(summary.loose)
        if not (form.values or (inner & unit.paths) - loose):
            steps = zip(self._path_labels(self._numbers), (path.parent or 0 for path in summary.paths), strict=True)
            self.path_steps = [None if step[0] and number in loose else step for number, step in enumerate(steps)]
        # By path, the attributes that are nodes, as written and with their labels, where the path alone decides that.
        self.path_attributes: list[dict[str, int]] | None = None
        if self.path_steps and all(self.path_steps) and None not in own:
            self.path_attributes = [{} for _ in summary.paths]
            for number in (inner | unit.paths) - frames if form.attributes else ():
                present = (a for a in summary.paths[number].attributes if number in inner or local_part(a) not in own)
                self.path_attributes[number] = {one: self._numbers[f"@{local_part(one)}"] for one in present}

        shown, self.unit_type = unit_name(selection, shown_name) if shown_name else (_NO_TEXT, "bigint")
        simple = simple_values(selection) if carried else {}
        self.carried = [Column(one, "text", f"c{number}") for number, one in enumerate(simple)]
        kept = zip((column.held_as for column in self.carried), simple.values(), strict=True)
        self._values = {"name": shown} | {
            column: sql("nullif({value}, '')", value=selection.first_value(path)) if path else _NO_TEXT
            for column, path in (("label", label), ("fold", fold), *kept)
        }
        self._unit = Sql("name" if shown_name else "id::bigint")

    def trees(self, classes: Callable[[Sql, str], Sql] | None) -> Step:
        """Make the table of trees. `classes` adds a `given_label` to a query with a `unit` of some type."""
        node = stored(self._units.node)
        values = {"first": node.id, "last": node.last, **self._values}
        columns = joined(", ", (sql("{value} AS {name}", value=one, name=Sql(name)) for name, one in values.items()))
        named = sql(
            """
            SELECT *, {unit} AS unit
            FROM (SELECT row_number() OVER (ORDER BY first)::integer AS id, * FROM ({units}) unit) unit
            """,
            unit=self._unit,
            units=self._units.select(columns),
        )
        return Step(
            "trees",
            """
            SELECT id, unit, ({label}) COLLATE "C" AS label, fold COLLATE "C" AS fold, {others}
            FROM ({named}) tree
            {order}
            """,
            order=Sql("ORDER BY id" if classes else ""),
            named=classes(named, self.unit_type) if classes else named,
            others=Sql(", ".join(["first", "last", *(column.held_as for column in self.carried)])),
            label=Sql("given_label" if classes else "label"),
        )

    def labels(self, trees: Relation) -> Sql:
        """Make a query for all labels. Those of elements and attributes keep their places in `names`."""
        values = """
            SELECT ({known} + row_number() OVER (ORDER BY text COLLATE "C"))::integer, to_json(text)::text, text
            FROM ({texts}) piece GROUP BY text
            """
        names = "SELECT id::integer, name, NULL::text AS value FROM unnest({names}) WITH ORDINALITY label (name, id)"
        queries = [sql(names, names=array(self.names, "text"))]
        queries += [sql(values, known=len(self.names), texts=self.texts(Scan(trees)))] if self.form.values else []
        return union_all(queries)

    def scopes(self, scan: Scan, labels: Relation | None) -> Sql:
        """Make a query for each node's `tree`, `first`, `last`, `label`, and the `first` of its `parent`, if any.

        `path` is that of an element, or of an attribute's element, in the summary. Only `labels` adds the values.
        """
        values = [self.value_scopes(scan, labels)] if labels else []
        return union_all([*self._markup(scan, self._numbers), *values])

    def value_scopes(self, scan: Scan, labels: Relation) -> Sql:
        template = """
            SELECT tree, first, first AS last, parent, id AS label, 0 AS path
            FROM ({texts}) piece JOIN {labels} label ON value = text
            """
        return sql(template, texts=self.texts(scan), labels=labels)

    def scopes_named(self, scan: Scan, numbers: Mapping[str, int]) -> Sql:
        """Make `scopes` of only the nodes with these labels, whose `label` is the given number."""
        queries = self._markup(scan, numbers)
        values = {json.loads(name): number for name, number in numbers.items() if name.startswith('"')}
        if values and self.form.values:
            template = """
                SELECT tree, first, first, parent, label, 0
                FROM (SELECT *, ({numbers} ->> text)::integer AS label FROM ({texts}) piece OFFSET 0) piece
                WHERE label IS NOT NULL
                """
            storable = {value: number for value, number in values.items() if "\0" not in value}
            queries.append(sql(template, texts=self.texts(scan), numbers=lookup(storable)))
        return union_all(queries)

    def key_bits(self, tags: int) -> list[int]:
        """List the bits of `scopes`' keys that give the difference of any two in a tree of so many start and end tags.

        The last is the difference's sign. Below an element's id lie the place of an attribute and the mark of a text.
        """
        of_attributes = range((4 * len(self._attributes) + 2).bit_length() if self._attributes else 0)
        of_texts = [TEXT_SUB.bit_length() - 1] if self.form.values else []
        return [*of_attributes, *of_texts, *range(32, min(33 + tags.bit_length(), 63))]

    def element(self, numbers: Mapping[str, int] | None = None) -> tuple[Sql, Sql]:
        """Give the SQL for a stored row `n`'s label or else 0, and the condition that it is not left out."""
        labels = array(self._path_labels(self._numbers if numbers is None else numbers), "integer")
        return sql("({labels})[n.path + 1]", labels=labels), self._visible(Sql("n.id::bigint << 32"), elements=True)

    def _markup(self, scan: Scan, numbers: Mapping[str, int]) -> list[Sql]:
        label, visible = self.element(numbers)
        elements = sql(
            """
            SELECT tree.id AS tree, n.id::bigint << 32 AS first, n.last::bigint << 32 AS last,
                   greatest(n.parent, tree.first - 1)::bigint << 32 AS parent, {label} AS label, n.path
            FROM {rows} WHERE {visible}
            """,
            label=label,
            rows=scan.within(self.rows, sql("{label} > 0", label=label), root=self.has_root),
            visible=visible,
        )
        template = "SELECT tree, first, first + 2, parent, label, path FROM ({attributes}) attribute"
        attributes = self.attribute_nodes(scan, numbers)
        return [elements, sql(template, attributes=attributes)] if attributes else [elements]

    def _path_labels(self, numbers: Mapping[str, int]) -> list[int]:
        return [numbers.get(name, 0) for name in self._path_names]

    def texts(self, scan: Scan) -> Sql:
        """Make a query for those of `all_texts` that can be leaves."""
        return without(self.all_texts(scan), self.private) if self.private else self.all_texts(scan)

    def all_texts(self, scan: Scan) -> Sql:
        """Make a query for each `text` and attribute value that is not blank, with `tree`, `first` and `parent`.

        `field` is the label of its element or attribute, and 0 for a text that follows a child.
        """
        pieces = sql(
            """
            SELECT tree.id AS tree, piece.*
            FROM {rows}, LATERAL (VALUES
                ((n.id::bigint << 32) + {sub}, n.id::bigint << 32, CASE WHEN NOT {is_remark} THEN n.text END,
                 {label}),
                ((n.last::bigint << 32) + {sub}, n.parent::bigint << 32, CASE WHEN n.id > tree.first THEN n.tail END,
                 0)
            ) piece (first, parent, text, field)
            WHERE piece.text <> '' AND {visible}
            """,
            rows=scan.within(self.rows, Sql("(n.text <> '' OR n.tail <> '')"), root=True),
            sub=TEXT_SUB,
            label=self.element()[0],
            is_remark=has_path(Sql("n.path"), self._remarks),
            visible=self._visible(Sql("piece.first")),
        )
        if attributes := self.attribute_nodes(scan):
            values = sql("SELECT tree, first + 1, first, text, label FROM ({all}) attribute", all=attributes)
            pieces = union_all([pieces, values])
        return sql(
            """
            SELECT *
            FROM (SELECT tree, first, parent, btrim(text, {white}) AS text, field FROM ({pieces}) piece) piece
            WHERE text <> ''
            """,
            white=WHITE_SPACE,
            pieces=pieces,
        )

    def attribute_nodes(self, scan: Scan, numbers: Mapping[str, int] | None = None) -> Sql | None:
        """Make `scopes` of the attributes, with their `text` and no `last`, if there can be any."""
        numbers = self._numbers if numbers is None else numbers
        labels = [numbers.get(f"@{local_part(name)}", 0) for name in self._attributes]
        places = {name: place for place, name in enumerate(self._attributes, 1) if labels[place - 1]}
        if not places:
            return None
        holders = frozenset(path for path, names in self._attributes_at.items() if not places.keys().isdisjoint(names))
        wanted = sql("n.attributes <> '' AND {holds}", holds=has_path(Sql("n.path"), holders))
        xpath_key = sql(
            "(n.id::bigint << 32) + {first} + strpos(n.attributes, {start} || name || {mark})",
            first=FIRST_ATTRIBUTE,
            start=ATTRIBUTE_START,
            mark=ATTRIBUTE_VALUE,
        )
        return sql(
            """
            SELECT tree.id AS tree, (n.id::bigint << 32) + 4 * place AS first, n.id::bigint << 32 AS parent,
                   ({labels})[place] AS label, split_part(pair, {mark}, 2) AS text, n.path
            FROM {rows}, unnest(string_to_array(substr(n.attributes, 2), {start})) pair,
                 LATERAL (SELECT split_part(pair, {mark}, 1) AS name) named,
                 LATERAL (SELECT ({places} ->> name)::integer AS place OFFSET 0) placed
            WHERE place IS NOT NULL AND {visible}
            """,
            labels=array(labels, "integer"),
            places=lookup(places),
            rows=scan.within(self.rows, wanted, root=True),
            start=ATTRIBUTE_START,
            mark=ATTRIBUTE_VALUE,
            visible=self._visible(xpath_key),
        )

    def stored_rows(self, trees: Relation) -> Sql:
        """Make a query for the `path` and `attributes` of the stored rows within the trees, nodes or not."""
        return sql("SELECT n.path, n.attributes FROM {rows}", rows=Scan(trees).within(self.rows, all_of([]), root=True))

    def _visible(self, key: Sql, *, elements: bool = False) -> Sql:
        """Where units nest, what is hidden in one is hidden in all."""
        unit, ranges = stored(self._units.node), []
        for nodes in self._hidden:
            node = stored(nodes.node)
            if ROW in node.kinds or not elements:
                inside = sql("{start} > {unit}", start=node.start, unit=unit.start)
                within = self._units.then(nodes, disjoint=False).where(inside)
                ranges.append(within.select(sql("int8range({start}, {end}, '[]')", start=node.start, end=node.end)))
        template = "({key} <@ (SELECT range_agg(keys) FROM ({ranges}) hidden (keys))) IS NOT TRUE"
        return all_of([sql(template, key=key, ranges=union_all(ranges))] if ranges else [])

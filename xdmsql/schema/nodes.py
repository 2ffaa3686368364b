"""How XML is stored: a table with one row a node, and a summary of the paths that occur.

A node's `id` and `last` number its start tag and its end tag in document order, so its descendants lie between
them. Attributes are inline. `text` follows the start tag and `tail` the end tag; a comment or processing
instruction keeps its content in `text`.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any

from xdmsql.language.xpath import XML_NAMESPACE
from xdmsql.steps import Sql

NODE_COLUMNS = Sql(
    "id integer NOT NULL, last integer NOT NULL, parent integer, path integer NOT NULL, "
    "attributes text NOT NULL, text text NOT NULL, tail text NOT NULL"
)
LAST_ID = 2**31 - 1

# XML cannot hold these characters, so they need no escape. Each attribute is START name VALUE value.
ATTRIBUTE_START = "\x1f"
ATTRIBUTE_VALUE = "\x1e"

ROOT, ELEMENT, COMMENT, INSTRUCTION = "root", "element", "comment", "processing-instruction"
ROOT_PATH = 0


@dataclass(slots=True)  # a frozen one takes four times as long to make, and a summary has thousands
class NodePath:
    """The nodes that have one name, and one way from the root."""

    kind: str
    parent: int | None = None  # None below the root makes it loose: its nodes may lie anywhere
    name: str = ""
    prefix: str = ""
    namespaces: Mapping[str, str] = field(default_factory=dict)  # all that are in scope; "" is the default one
    attributes: list[str] = field(default_factory=list)  # as written, with their prefixes

    @property
    def qualified_name(self) -> str:
        return f"{self.prefix}:{self.name}" if self.prefix else self.name

    @property
    def uri(self) -> str:
        return self.scope.get(self.prefix, "") if self.kind == ELEMENT else ""

    @property
    def scope(self) -> dict[str, str]:
        return {"xml": XML_NAMESPACE, **self.namespaces}

    def attribute_uri(self, qualified_name: str) -> str:
        prefix = qualified_name.rpartition(":")[0]
        return self.scope[prefix] if prefix else ""


Paths = frozenset[int]


@dataclass(frozen=True)
class Summary:
    """What can be known of a step without reading the nodes. A path's number is its place in `paths`."""

    paths: list[NodePath]
    id_attributes: list[list[str]] = field(default_factory=list)  # element and attribute that a DTD declares ID
    unopened: Paths = frozenset()  # a table's XML and JSON columns, whose own paths are known once they are shredded

    def of_kind(self, *kinds: str) -> Paths:
        return frozenset().union(*(self._by_kind.get(kind, ()) for kind in kinds))

    @cached_property
    def _by_kind(self) -> dict[str, set[int]]:
        by_kind = defaultdict(set)
        for number, path in enumerate(self.paths):
            by_kind[path.kind].add(number)
        return by_kind

    def named(self, name: str) -> Paths:
        return frozenset(self._by_name.get(name, ()))

    @cached_property
    def _by_name(self) -> dict[str, set[int]]:
        by_name = defaultdict(set)
        for number, path in enumerate(self.paths):
            by_name[path.name].add(number)
        return by_name

    @cached_property
    def attribute_holders(self) -> dict[str, dict[str, set[int]]]:
        """The paths that have an attribute, by its local name and then by its name with the prefix."""
        holders: dict[str, dict[str, set[int]]] = defaultdict(lambda: defaultdict(set))
        for number, path in enumerate(self.paths):
            for name in path.attributes:
                holders[name.rpartition(":")[2]][name].add(number)
        return dict(holders)

    @cached_property
    def loose(self) -> Paths:
        return frozenset(self._below.get(None, ())) - self.of_kind(ROOT)

    @cached_property
    def containers(self) -> Paths:
        return self.of_kind(ROOT, ELEMENT)

    @cached_property
    def _below(self) -> dict[int | None, list[int]]:
        below = defaultdict(list)
        for number, path in enumerate(self.paths):
            below[path.parent].append(number)
        return below

    def children(self, paths: Paths) -> Paths:
        exact = frozenset().union(*filter(None, map(self._below.get, paths)))
        return exact if paths.isdisjoint(self.containers) else exact | self.loose

    def parents(self, paths: Paths) -> Paths:
        if paths & self.loose:
            return self.containers
        return frozenset(parent for path in paths if (parent := self.paths[path].parent) is not None)

    def descendants(self, paths: Paths) -> Paths:
        found: set[int] = set()
        while paths := self.children(paths) - found:
            found |= paths
        return frozenset(found)

    def ancestors(self, paths: Paths) -> Paths:
        found: set[int] = set()
        while paths := self.parents(paths) - found:
            found |= paths
        return frozenset(found)

    def attribute_names(self, paths: Iterable[int]) -> list[str]:
        return list(dict.fromkeys(name for path in sorted(paths) for name in self.paths[path].attributes))

    def location(self, number: int) -> str:
        """Write a path as XPath."""
        steps = []
        at: int | None = number
        while at:
            path = self.paths[at]
            steps.append(path.name if path.kind == ELEMENT else f"{path.kind}()")
            at = path.parent
        return ("//" if at is None else "/") + "/".join(reversed(steps))


def summary_to_json(summary: Summary) -> dict[str, Any]:
    """Convert a summary to JSON by column, which is several times faster to read than by path."""
    columns = {one.name: [getattr(path, one.name) for path in summary.paths] for one in fields(NodePath)}
    columns["namespaces"] = [list(scope.items()) for scope in columns["namespaces"]]  # jsonb would sort the keys
    return {"paths": columns, "id_attributes": summary.id_attributes}


def summary_from_json(stored: dict[str, Any]) -> Summary:
    paths, names = stored["paths"], [one.name for one in fields(NodePath)]
    columns = paths | {"namespaces": map(dict, paths["namespaces"])}
    return Summary(list(map(NodePath, *(columns[name] for name in names))), stored["id_attributes"])

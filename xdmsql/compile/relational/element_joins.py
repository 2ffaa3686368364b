"""The joins that give an XML element the relation above it, and the fields folded into it.

A few names get one join each. Planning many such joins takes gigabytes, so those share one walk through the nesting.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from xdmsql.steps import literal

MAX_JOINS = 12  # in one direction
Names = tuple[str, ...]  # of elements, from a relation's own element outward

# Both take the table of `elements`, the relation's `element`, and the elements that are `relations`.
WALK_UP = (
    "(WITH RECURSIVE up AS (SELECT id AS start, id, parent, name FROM {elements} own WHERE name = {element} "
    "UNION ALL SELECT up.start, step.id, step.parent, step.name FROM up JOIN {elements} step ON step.id = up.parent "
    "WHERE up.id = up.start OR up.name NOT IN ({relations})) "
    "SELECT * FROM up WHERE id <> start AND name IN ({relations})) above ON above.start = e.id"
)
WALK_DOWN = (
    "(WITH RECURSIVE down AS (SELECT id AS start, id, name AS path, text, attributes FROM {elements} own "
    "WHERE name = {element} UNION ALL SELECT down.start, step.id, down.path || '/' || step.name, step.text, "
    "step.attributes FROM down JOIN {elements} step ON step.parent = down.id WHERE step.name NOT IN ({relations})) "
    "SELECT start, jsonb_object_agg(path, jsonb_build_array(text, attributes)) AS fields FROM down GROUP BY start) "
    "below ON below.start = e.id"
)


class Field(NamedTuple):
    column: str
    path: Names
    attribute: str | None  # None stands for the text


class ElementJoins:
    """Writes the SQL of an element's values, and gathers the joins that those need. The element's alias is `e`."""

    def __init__(self, element: str, relations: Iterable[str]) -> None:
        self._element, self._relations = element, relations
        self._aliases: dict[tuple[Names, bool], str] = {}
        self._steps: list[str] = []
        self._walks: list[str] = []

    def code(self, elements: str) -> str:
        """Write the joins on this table of elements."""
        relations = ", ".join(literal(name).code for name in self._relations) if self._walks else ""
        element = literal(self._element).code
        walks = (walk.format(elements=elements, element=element, relations=relations) for walk in self._walks)
        return "".join(f" LEFT JOIN {join}" for join in (*(f"{elements} {step}" for step in self._steps), *walks))

    def ancestors(self, targets: Sequence[str], ways: Sequence[Names]) -> list[str]:
        """Give the id of each target, where it is the nearest relation above. Of many `ways` up, some are enough."""
        if _need_many_joins(ways):
            self._walks.append(WALK_UP)
            return [f"(CASE above.name WHEN {literal(target).code} THEN above.id END)" for target in targets]
        ids = ((f"{self._alias(way, up=True)}.id" for way in ways if way[-1] == target) for target in targets)
        return [f"coalesce({', '.join(own)})" for own in ids]

    def texts(self, fields: Sequence[Field]) -> list[str]:
        """Give the text of each field."""
        walks = _need_many_joins([field.path for field in fields])
        if walks:
            self._walks.append(WALK_DOWN)
        return [self._walked(field) if walks else self._joined(field) for field in fields]

    def _joined(self, field: Field) -> str:
        alias = self._alias(field.path, up=False)
        return f"{alias}.text" if field.attribute is None else f"{alias}.attributes ->> {literal(field.attribute).code}"

    def _walked(self, field: Field) -> str:
        found = f"below.fields -> {literal('/'.join((self._element, *field.path))).code}"
        return f"{found} ->> 0" if field.attribute is None else f"{found} -> 1 ->> {literal(field.attribute).code}"

    def _alias(self, path: Names, *, up: bool) -> str:
        if not path:
            return "e"
        if (path, up) not in self._aliases:
            nearer = self._alias(path[:-1], up=up)
            alias = self._aliases[path, up] = f"e{len(self._aliases) + 1}"
            link = f"{alias}.id = {nearer}.parent" if up else f"{alias}.parent = {nearer}.id"
            self._steps.append(f"{alias} ON {link} AND {alias}.name = {literal(path[-1]).code}")
        return self._aliases[path, up]


def _need_many_joins(paths: Sequence[Names]) -> bool:
    return len({path[: end + 1] for path in paths for end in range(len(path))}) > MAX_JOINS

"""Paths of foreign keys from the individuals' relation, and the joins along them."""

from collections.abc import Container, Iterator, Mapping, Sequence
from itertools import islice
from typing import NamedTuple

from xdmsql.compile.relational.relations import Key, Relations, Source
from xdmsql.compile.relational.time.timeline import Timeline
from xdmsql.steps import Sql

_MOST_HOPS = 5
_MOST_PATHS = 2000  # of one length


class Hop(NamedTuple):
    """A step along a foreign key, from the columns `own` to the columns `other` of another relation."""

    own: tuple[str, ...]
    relation: str
    other: tuple[str, ...]
    is_down: bool  # to the rows that refer to this one

    def match(self, alias: str, source: Source, other_alias: str, other_source: Source) -> str:
        pairs = zip(self.own, self.other, strict=True)
        return " AND ".join(f"{alias}.{source.columns[a]} = {other_alias}.{other_source.columns[b]}" for a, b in pairs)


KeyPath = tuple[Hop, ...]


def paths_from(
    start: str, relations: Relations, among: Container[str], returns: Container[tuple[str, ...]] = ()
) -> Iterator[KeyPath]:
    """List the paths that visit no relation twice, shortest first.

    A path may yet end at other rows of its start, by one of the foreign keys in `returns`.
    """
    hops: dict[str, list[Hop]] = {name: [] for name in relations}
    for name, relation in relations.items():
        for key in (key for key in relation.foreign_keys if key.table in relations):
            hops[name].append(Hop(key.columns, key.table, key.references, False))
            hops[key.table].append(Hop(key.references, name, key.columns, True))

    def longer(path: KeyPath) -> Iterator[KeyPath]:
        visited = [start, *(hop.relation for hop in path)]
        for hop in hops[visited[-1]] if start not in visited[1:] else ():
            is_return = hop.relation == start and hop.is_down and hop.other in returns
            if is_return or (hop.relation in among and hop.relation not in visited):
                yield *path, hop

    level: list[KeyPath] = [()]
    for _ in range(_MOST_HOPS):
        level = list(islice((new for path in level for new in longer(path)), _MOST_PATHS))
        yield from level


def event_paths(timeline: Timeline, relations: Relations, among: Container[str]) -> list[KeyPath]:
    """List the paths down to the nearest dated rows that belong to an individual."""
    paths = [
        path
        for path in paths_from(timeline.key, relations, among)
        if all(hop.is_down for hop in path) and [hop for hop in path if timeline.has_events(hop.relation)] == [path[-1]]
    ]
    # A row that has only its parents' time, such as a product's, may be known long before its individual.
    return [path for path in paths if timeline.time_column(path[-1].relation)] or paths


def wanted_by(start: str, paths: Sequence[KeyPath], timeline: Timeline) -> list[tuple[str, list[str]]]:
    """List the relations and columns that joining and dating the rows on some paths reads."""
    wanted: list[tuple[str, list[str]]] = []
    for path in paths:
        for before, hop in zip([start, *(hop.relation for hop in path)], path, strict=False):
            wanted += (before, list(hop.own)), (hop.relation, list(hop.other))
    return [*wanted, *timeline.wanted([start, *(name for name, _ in wanted)])]


def joined_rows(key: Key, path: KeyPath, sources: Mapping[str, Source], *, whole: bool = False) -> tuple[Sql, Sql]:
    """Write the FROM that joins a path's relations as r0, r1, …, and the list that selects the key as k0, k1, …

    Unless the path is wanted `whole`, the individuals' own relation is left out where the first hop has their key.
    """
    names = [key.relation, *(hop.relation for hop in path)]
    first = 1 if path and not whole and path[0].is_down and path[0].own == key.columns else 0
    rows = f"{sources[names[first]].table} r{first}"
    for at in range(first + 1, len(names)):
        match = path[at - 1].match(f"r{at - 1}", sources[names[at - 1]], f"r{at}", sources[names[at]])
        rows += f" JOIN {sources[names[at]].table} r{at} ON {match}"
    columns = enumerate(path[0].other if first else key.columns)
    return Sql(rows), Sql(", ".join(f"r{first}.{sources[names[first]].columns[c]} AS k{n}" for n, c in columns))

"""The paths along which features are sought, found by following the foreign keys from the individuals."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from xdmsql.compile.relational.features.definitions import DOWN, LATEST, Hop, Path
from xdmsql.compile.relational.features.row_values import up
from xdmsql.compile.relational.relations import RelationSchema
from xdmsql.operators.relational.setting import Setting
from xdmsql.schema.layout import ForeignKey

MAX_PATHS = 200
MAX_DESCENT = 4  # tables below the individual or its parent
MAX_LOOKUPS = 16  # rows that one row refers to, directly or not
_DEEPEST_LOOKUP = 4
_HIGHEST_PARENT = 2  # whose other rows are aggregated
_MOST_TIES = 50  # columns


@dataclass
class Branch:
    """The rows at the end of a path, with the rows that they refer to and those that are aggregated into them."""

    path: Path  # empty for the individual's own row
    relation: str
    lookups: list[Path]  # the first is empty, for the row itself
    nested: list[tuple[Path, "Branch"]] = field(default_factory=list)  # each below the row at those lookups
    is_owned: bool = True  # its rows are reached from an individual by descending, and not through a shared row
    is_far: bool = False  # its rows are mostly other individuals', so it gets few features

    def walk(self) -> Iterator["Branch"]:
        yield self
        for _, branch in self.nested:
            yield from branch.walk()


class KeyPaths:
    """Follows the foreign keys that are not ignored, the nearest first."""

    def __init__(self, setting: Setting, *, key_repeats: bool = False) -> None:
        """If the `key_repeats`, an individual is several rows of its relation, which are aggregated like any others."""
        self._setting, self._relations, self._timeline = setting, setting.relations, setting.timeline
        key = setting.key
        self._children: dict[str, list[Hop]] = defaultdict(list)
        for relation in (one for name, one in self._relations.items() if name in setting.stored):
            for link in self._links(relation.name):
                hop = Hop(DOWN, relation.name, link.columns, link.references, self._ties(relation))
                self._children[link.table].append(hop)
        self._room, self._timed_by = MAX_PATHS, set[str]()
        self.is_cut_short = False
        own = Branch((), key.relation, self._lookups(key.relation, None))
        # The widest table is likely the main record, so it is first to get what several of them share.
        first = sorted(self._children[key.relation], key=lambda hop: -len(self._relations[hop.table].types))
        if key_repeats:
            own.lookups = [path for path in own.lookups if not path or set(path[0].origins) <= set(key.columns)]
            first = [hop for hop in first if set(hop.origins) <= set(key.columns)]
            first.append(Hop(DOWN, key.relation, key.columns, key.columns, self._ties(self._relations[key.relation])))
        self.branches = [own]
        self._descend([(hop,) for hop in first])
        near = [branch for branch in self.branches if len(branch.path) == 1]
        parents = [path for path in own.lookups if 0 < len(path) <= _HIGHEST_PARENT]
        self._descend([(*path, hop) for path in parents for hop in self._children[path[-1].table]])
        self._descend(list(self._latest_parents(near)))

    def wanted(self) -> list[tuple[str, list[str]]]:
        """List the relations that the paths reach, with the columns that a feature may read."""
        wanted: list[tuple[str, list[str]]] = []
        for branch in (inner for outer in self.branches for inner in outer.walk()):
            wanted += ((hop.table, [*hop.columns, *hop.ties]) for hop in branch.path)
            tables = (path[-1].table if path else branch.relation for path in branch.lookups)
            wanted += ((name, open_columns(self._setting, name)) for name in tables)
        return wanted

    def _descend(self, paths: list[Path]) -> None:
        """Add a branch for each path, and then for the tables below those, a level at a time."""
        level = [branch for path in paths if (branch := self._branch(path, is_owned=True))]
        self.branches += level
        for _ in range(MAX_DESCENT - 1):
            level = [child for branch in level if not branch.is_far for child in self._below(branch)]

    def _below(self, branch: Branch) -> Iterator[Branch]:
        passed = {self._setting.key.relation, *(hop.table for hop in branch.path)}
        for lookups in branch.lookups:
            passed |= {hop.table for hop in lookups}
            for hop in self._children[lookups[-1].table if lookups else branch.relation]:
                is_nested = self._shares_time(hop, branch.relation, is_shared=bool(lookups) or not branch.is_owned)
                is_reached = is_nested or (branch.is_owned and not lookups)
                if hop.table in passed or not is_reached or (lookups and not branch.is_owned):
                    continue
                if child := self._branch((*branch.path, *lookups, hop), is_owned=branch.is_owned and not lookups):
                    if is_nested:
                        branch.nested.append((lookups, child))
                    else:
                        self.branches.append(child)
                    yield child

    def _shares_time(self, hop: Hop, parent: str, *, is_shared: bool) -> bool:
        """Tell whether a hop's rows are known as soon as the row that they refer to, and so are part of it."""
        if not self._timeline or not self._timeline.is_dated(hop.table):
            return True
        return not is_shared and ForeignKey(hop.columns, parent, hop.origins) in self._timeline.of(hop.table).parents

    def _branch(self, path: Path, *, is_owned: bool) -> Branch | None:
        if not self._room:
            self.is_cut_short = True
            return None
        self._room -= 1
        hop, key = path[-1], self._setting.key.relation
        ups = [one for one in path if one.kind != DOWN]
        is_sibling = bool(ups) and hop.table == key
        is_far = is_owned and (is_sibling or len(ups) > 1)
        lookups = [()] if is_far else self._lookups(hop.table, hop)
        # A further way to the individuals' table mostly leads back to the same one. A direct one names another.
        lookups = [one for one in lookups if key not in (step.table for step in one[len(path) == 1 :])]
        if self._timeline and len(path) == 1:  # several tables often take their time from one, whose values repeat
            dating = {up(link) for link in self._timeline.of(hop.table).parents}
            lookups = [one for one in lookups if not (one and one[0] in dating and one[0].table in self._timed_by)]
            self._timed_by |= {one.table for one in dating}
        return Branch(path, hop.table, lookups, is_owned=is_owned, is_far=is_far)

    def _lookups(self, relation: str, entry: Hop | None) -> list[Path]:
        """List the ways up from a row, each by a foreign key once, and none back to where the row was reached from."""
        found: list[Path] = [()]
        for path in found:
            for link in self._links(path[-1].table if path else relation):
                is_back = entry and not path and link.columns == entry.columns
                if not is_back and up(link) not in path and len(path) < _DEEPEST_LOOKUP and len(found) <= MAX_LOOKUPS:
                    found.append((*path, up(link)))
        return found

    def _latest_parents(self, near: list[Branch]) -> Iterator[Path]:
        """List the paths to the history of what an individual's latest row refers to, such as a driver's team."""
        if not (timeline := self._timeline):
            return
        seen = {self._setting.key.relation}
        for hop in (branch.path[0] for branch in near if timeline.is_dated(branch.relation)):
            for link in self._links(hop.table):
                if link.table not in seen and link not in timeline.of(hop.table).parents:
                    seen.add(link.table)
                    history = (one for one in self._children[link.table] if timeline.is_dated(one.table))
                    yield from ((replace(hop, kind=LATEST), up(link), one) for one in history)

    def _links(self, name: str) -> Iterator[ForeignKey]:
        relation = self._relations[name]
        for link in dict.fromkeys(relation.foreign_keys):
            parent = self._relations.get(link.table)
            if parent and relation.ignored.isdisjoint(link.columns) and parent.ignored.isdisjoint(link.references):
                yield link

    def _ties(self, relation: RelationSchema) -> tuple[str, ...]:
        """Choose the columns that tell rows apart: the primary key, or else all that cannot tell of the future."""
        hidden = {*relation.ignored, *(self._timeline.later(relation.name) if self._timeline else ())}
        if relation.primary_key and hidden.isdisjoint(relation.primary_key):
            return relation.primary_key
        return tuple(column for column in relation.types if column not in hidden)[:_MOST_TIES]


def open_columns(setting: Setting, name: str) -> list[str]:
    """List a relation's columns that are neither ignored nor barred. Arrays count, since their members are read."""
    relation = setting.relations[name]
    return [column for column in relation.types if column not in relation.ignored or (name, column) in setting.arrays]

"""The conditions that findings are made of, and what the schema says of the route to each."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import combinations, islice
from typing import NamedTuple

from xdmsql.compile.relational.atomsets import Atom, Pattern, Test, bound_variables, substituted, variables
from xdmsql.errors import LimitError
from xdmsql.operators.relational.bias.modes import Mode
from xdmsql.operators.relational.coverage_engine import CoverageEngine
from xdmsql.operators.relational.learning.mode_routes import ModeRoutes
from xdmsql.operators.relational.logic.refinement import Bias

FEWEST_HOLDERS = 5  # and as many must lack a condition
FEW_ROWS = 30  # of a lookup table whose rows are categories

_MOST_LINKS_A_ROW = 20  # on average, in a table that links a looked-up row to others
_NEARLY_ALL = 0.1  # a threshold that so few of those with its rows fail says only that they have such rows
_PAIR_BYTES = 3e9  # of bitmaps, over all pairs of conditions
_OVERHEAD_A_PAIR = 1000  # in bytes that take as long


class Lookup(NamedTuple):
    """A row that a foreign key leads to, and that others may refer to as well."""

    table: str
    atoms: Pattern  # that give the foreign key its value
    variable: int
    is_single: bool  # whether an individual reaches only one


@dataclass(frozen=True)
class Route:
    """The joins from the individual to a condition's last atom, without their constants."""

    atoms: Pattern
    branches: tuple[int, ...]  # the places of the atoms that may join several rows
    lookups: tuple[Lookup, ...]

    @classmethod
    def of(cls, atoms: Pattern, engine: CoverageEngine) -> "Route":
        key, relations = engine.key, engine.relations
        known, branches, lookups = set[int](), list[int](), dict[int, Lookup]()
        used = list[Lookup]()
        for at, atom in enumerate((key.atom, *atoms)):
            relation, terms = relations[atom.relation], dict(atom.arguments)
            is_one_row = relation.primary_key and all(terms.get(column) in known for column in relation.primary_key)
            if at and not is_one_row:
                branches.append(at - 1)
            if at:
                used += (lookups.pop(variable) for variable in variables(atom) if variable in lookups)
            for foreign in relation.foreign_keys:
                term = terms.get(foreign.columns[0])
                if isinstance(term, int) and term not in known and (at or foreign.columns != key.columns):
                    lookups[term] = Lookup(foreign.table, atoms[:at], term, not branches)
            known.update(variables(atom))
        return cls(atoms, tuple(branches), tuple(used))

    @property
    def own_rows(self) -> Pattern:
        """The joins to the rows whose number decides how likely the individual is to have any one of them."""
        if not self.branches:
            return ()
        shared_from = min((len(one.atoms) for one in self.lookups if not one.is_single), default=len(self.atoms))
        return self.atoms[: max(at for at in self.branches if at < shared_from) + 1]


@dataclass(frozen=True)
class Condition:
    """One atom, with the joins that lead to it from the individual."""

    atoms: Pattern
    route: Route
    names_a_row: bool
    count: int = 0

    @property
    def tests(self) -> list[tuple[str, Test]]:
        return [(column, term) for atom in self.atoms for column, term in atom.arguments if isinstance(term, Test)]

    @property
    def field(self) -> tuple[Pattern, frozenset[str]]:
        """The route and the tested columns, which conditions share if they differ only in their constants."""
        return self.route.atoms, frozenset(column for column, _ in self.tests)

    @property
    def is_category(self) -> bool:
        return bool(self.tests) and all(test.operator == "=" for _, test in self.tests)

    @property
    def size(self) -> Pattern:
        """The joins to the rows that the condition grows likelier with. Having a row at all grows with their owners."""
        rows = self.route.own_rows
        if self.tests or rows != self.atoms:
            return rows
        return rows[: max([at + 1 for at in self.route.branches[:-1]], default=0)]


def beside(one: Pattern, other: Pattern, key_size: int, shared: int = 0) -> Pattern:
    """Renumber the other atoms' variables apart from these, except in the first `shared` atoms, which are alike."""
    kept, first_new = bound_variables(other[:shared]), max([key_size - 1, *bound_variables(one)]) + 1
    numbers = {variable: variable for variable in (*range(key_size), *kept)}
    offset = first_new - len(numbers)
    return tuple(substituted(atom, lambda v: numbers.setdefault(v, len(numbers) + offset)) for atom in other)


def direct_modes(modes: Sequence[Mode], key_types: Sequence[str], engine: CoverageEngine) -> list[Mode]:
    """Keep the modes on the shortest routes to each table that say something of the individual itself.

    What else refers to a looked-up row is about that row, unless a table only links it to a few others, such as tags.
    """
    routes = ModeRoutes(modes, key_types)
    if not routes.is_tree:
        return list(modes)

    def is_link(atom: Atom, fan_out: float) -> bool:
        relation = engine.relations[atom.relation]
        referring = {column for key in relation.foreign_keys for column in key.columns}
        return len(relation.primary_key) > 1 and referring >= set(relation.primary_key) and fan_out <= _MOST_LINKS_A_ROW

    hops: dict[int, int] = {}
    for at, mode in enumerate(modes):
        route = Route.of(routes.atoms(mode), engine)
        shared_from = min((len(lookup.atoms) for lookup in route.lookups), default=len(route.atoms))
        beyond, fan_outs = [one for one in route.branches if one >= shared_from], engine.fan_outs(route.atoms)
        if len(beyond) < 2 + bool(mode.operators) and all(is_link(route.atoms[one], fan_outs[one]) for one in beyond):
            hops[at] = len(route.lookups) + len({route.atoms[one].relation for one in route.branches})
    fewest: dict[str, int] = {}
    for at in sorted(hops, key=hops.__getitem__):
        if modes[at].operators:
            fewest.setdefault(modes[at].relation, hops[at])
    tests = [modes[at] for at in hops if hops[at] <= fewest.get(modes[at].relation, hops[at])]
    needed = {id(one) for mode in tests for one in (*routes.links(mode), mode)}
    return [mode for mode in modes if id(mode) in needed]


def counted_conditions(bias: Bias, engine: CoverageEngine, limit: int) -> list[Condition]:
    """List the conditions that part the individuals, each in its plainest form, from the commonest to the rarest."""
    found = list(islice(_conditions(bias, engine), limit + 1))
    if len(found) > limit:
        raise LimitError(f"The modes give over {limit:,} conditions. Lower max-literals, or raise --limit.")

    def obscurity(one: Condition) -> tuple[int, ...]:
        """Rank an own column before a copy, a name before another column, and a genre before its only album."""
        rows = engine.profile.sizes[one.atoms[-1].relation] if one.names_a_row else 0
        return bool(one.route.branches), bool(one.tests), not one.names_a_row, rows, len(one.atoms)

    found.sort(key=obscurity)
    alike: dict[bytes | None, list[Condition]] = defaultdict(list)
    for one, (count, fingerprint) in zip(found, engine.count([c.atoms for c in found], fingerprints=True), strict=True):
        is_telling = FEWEST_HOLDERS <= count <= engine.people.rows - FEWEST_HOLDERS
        if is_telling and not any(_restates(one, earlier) for earlier in alike[fingerprint]):
            alike[fingerprint].append(replace(one, count=count))
    telling = [one for same in alike.values() for one in same]
    joins = {one.atoms: one.count for one in telling if not one.tests}

    def is_nearly_its_join(one: Condition) -> bool:
        having = joins.get(one.route.own_rows) if one.tests and not one.is_category else None
        return having is not None and having - one.count < _NEARLY_ALL * min(one.count, engine.people.rows - having)

    return sorted((one for one in telling if not is_nearly_its_join(one)), key=lambda one: -one.count)


def affordable(commonest_first: Sequence[Condition], individuals: int) -> list[Condition]:
    """Keep as many conditions as can be paired in a few seconds, by dropping the rarest of the largest fields."""
    most = int((2 * _PAIR_BYTES / (individuals / 8 + _OVERHEAD_A_PAIR)) ** 0.5)
    taken, ranks = Counter[object](), []
    for condition in commonest_first:
        taken[condition.field] += 1
        ranks.append(taken[condition.field])
    return [commonest_first[at] for at in sorted(sorted(range(len(ranks)), key=ranks.__getitem__)[:most])]


def _conditions(bias: Bias, engine: CoverageEngine) -> Iterator[Condition]:
    """Yield the conditions of the modes, and the ranges between each two thresholds of a column."""
    route_of = cache(lambda atoms: Route.of(atoms, engine))
    named = {mode.relation for mode in bias.modes if mode.unique and engine.profile.sizes[mode.relation] <= FEW_ROWS}
    lower_bounds: dict[object, list[Condition]] = defaultdict(list)
    for atoms, _, mode in bias.refinements((), dict(enumerate(bias.key_types))):
        assert atoms
        joins = tuple(Atom(name, tuple(pair for pair in own if isinstance(pair[1], int))) for name, own in atoms)
        condition = Condition(atoms, route_of(joins), not mode.unique.isdisjoint(mode.operators))
        operators = [test.operator for _, test in condition.tests]
        if condition.route.lookups and mode.relation in named and set(operators) - {"="}:
            continue  # a threshold only picks some of a few rows that have names
        if operators == [">="] and mode.operators:
            lower_bounds[condition.field].append(condition)
        yield condition
    for bounds in lower_bounds.values():
        for low, high in combinations(sorted(bounds, key=lambda one: one.tests[0][1].value), 2):
            (column, bound), last = high.tests[0], low.atoms[-1]
            between = Atom(last.relation, (*last.arguments, (column, Test("<", bound.value))))
            yield replace(low, atoms=(*low.atoms[:-1], between))


def _restates(one: Condition, earlier: Condition) -> bool:
    """Tell whether a condition with the same holders as an earlier one is a copy, or is about the same rows."""
    if not one.tests or not earlier.tests or one.field == earlier.field:
        return not (one.is_category and earlier.is_category)
    is_copy = [test for _, test in one.tests] == [test for _, test in earlier.tests]
    return is_copy or not set(one.route.lookups).isdisjoint(earlier.route.lookups)

"""The tests that a first-order tree may make at a node: chains of atoms under modes, gathered into probes."""

from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from typing import NamedTuple

from xdmsql.compile.relational.atomsets import Atom, Pattern, variables
from xdmsql.compile.relational.learning.probe_joins import EXISTS, PROBE_SERIES, Constants, Measure, Probe
from xdmsql.compile.relational.relations import MOMENT, NUMBER, Key, Relations, domain, merged_rows
from xdmsql.operators.relational.bias.modes import Mode
from xdmsql.schema.layout import EXAMPLE

MAX_CHAINS = 2000  # that one node adds
MAX_ROWS = 8  # that one test joins

FIRST_NEW = 10_000  # a chain's own variables start here, so that it reads the same at every node
PRESENCE, UPPER, LOWER = range(3)  # the sides of a measure that a test can ask for

_MEASURES_A_PROBE = 40


class Move(NamedTuple):
    """A mode as a tree uses it: one threshold may be left for the data at each node to choose."""

    mode: Mode  # without that column, and with all its constants
    declared: Mode
    column: str = ""
    side: int = PRESENCE


@dataclass(frozen=True, eq=False)
class Part:
    """A part of a node's query: passed tests that share variables, and share only the key with any others."""

    atoms: Pattern
    types: Mapping[int, str]  # of its own variables
    moves: tuple[Move, ...]


class Option(NamedTuple):
    """A chain of atoms that becomes a test once its constants and threshold are chosen."""

    moves: tuple[Move, ...]
    atoms: Pattern
    types: Mapping[int, str]  # of the new variables
    is_aggregate: bool = False


@dataclass(eq=False)
class Prospect:
    """A probe, with the tests that its readings count."""

    probe: Probe
    parts: tuple[Part, ...]  # those whose variables it uses
    options: dict[tuple[int, int], Option] = field(default_factory=dict)  # by a measure's position and side

    def offer(self, measure: Measure, side: int, option: Option) -> None:
        if measure not in self.probe.measures:
            self.probe.measures.append(measure)
        self.options.setdefault((self.probe.measures.index(measure), side), option)


@dataclass
class Lookahead:
    """The refinement operator of a first-order tree."""

    moves: Sequence[Move]
    relations: Relations
    key: Key
    key_types: Sequence[str]
    depth: int | None  # atoms before a test's last. None is any number of bare joins, each to a new type.
    aggregates: bool
    max_literals: int | None
    origins: Mapping[tuple[str, str], Decimal] = field(default_factory=dict)  # of measures, by relation and column
    is_cut_short: bool = False

    def prospects(self, parts: Sequence[Part]) -> list[Prospect]:
        """Gather into probes the tests that use the last of the parts, or without parts those of the root."""
        found: dict[object, list[Prospect]] = {}
        for number, chain in enumerate(self._chains(parts)):
            if number == MAX_CHAINS:
                self.is_cut_short = True
                break
            used = tuple(part for part in parts if _uses(chain.atoms, part))
            if (parts and parts[-1] not in used) or self._always_holds(chain.moves[-1], chain.atoms, used):
                continue
            pairs = [
                (atom, move.mode) for atom, move in zip(chain.atoms, chain.moves, strict=True) if move.mode.operators
            ]
            rows = tuple(merged_rows(chain.atoms, self.relations))
            alike = found.setdefault((used, rows, frozenset((atom, mode.text) for atom, mode in pairs)), [])
            if not alike or len(alike[-1].probe.measures) >= _MEASURES_A_PROBE:
                constants = (Constants(atom, tuple(tuple(c.items()) for c in mode.choices)) for atom, mode in pairs)
                alike.append(Prospect(Probe(tuple(dict.fromkeys(chain.atoms)), tuple(constants)), used))
            self._offer(alike[-1], chain)
        prospects = [prospect for alike in found.values() for prospect in alike]
        self.is_cut_short |= any(one.probe.combinations > PROBE_SERIES for one in prospects)
        return [one for one in prospects if one.probe.combinations <= PROBE_SERIES]

    def allows(self, option: Option, parts: Sequence[Part]) -> bool:
        """Tell whether an option, beside the parts, uses no mode more often than it may."""
        modes = [move.declared for moves in (option.moves, *(part.moves for part in parts)) for move in moves]
        return all(not mode.most_uses or sum(other is mode for other in modes) <= mode.most_uses for mode in modes)

    def _chains(self, parts: Sequence[Part]) -> Iterator[Option]:
        """List the chains, the shortest first. Each atom after the first uses a variable that the chain brought in."""
        known = dict(enumerate(self.key_types)) | {v: kind for part in parts for v, kind in part.types.items()}
        waiting = deque([Option((), (), {})])
        while waiting:
            chain = waiting.popleft()
            types = {**known, FIRST_NEW - 1: "", **chain.types}
            needed = self._latest(chain) if chain.atoms else {v for part in parts for v in part.types}
            for move in self.moves:
                for linking in move.mode.linkings(types):
                    atom = Atom(move.mode.relation, tuple(linking.items()))
                    repeats = atom in chain.atoms and not (move.mode.operators or move.column)
                    if repeats or (needed and needed.isdisjoint(linking.values())):
                        continue
                    new = {v: kind for v, kind in move.mode.typed(linking).items() if v not in types}
                    longer = Option((*chain.moves, move), (*chain.atoms, atom), {**chain.types, **new})
                    if self._fits(longer, parts):
                        yield longer
                        if self._may_go_on(longer, new):
                            waiting.append(longer)

    def _latest(self, chain: Option) -> set[int]:
        """Give the variables of which the next atom must use one."""
        earlier = {v for atom in chain.atoms[:-1] for v in variables(atom)}
        return set(chain.types) if self.depth is not None else chain.types.keys() - earlier

    def _fits(self, chain: Option, parts: Sequence[Part]) -> bool:
        used = [part for part in parts if _uses(chain.atoms, part)]
        atoms = [*(atom for part in used for atom in part.atoms), *chain.atoms]
        literals = len(chain.moves) + sum(len(part.moves) for part in used)
        tests = [(atom, move.mode.text) for atom, move in zip(chain.atoms, chain.moves, strict=True)]
        is_short = literals <= (self.max_literals or literals) and len(merged_rows(atoms, self.relations)) <= MAX_ROWS
        return is_short and len(set(tests)) == len(tests) and self.allows(chain, parts)

    def _may_go_on(self, chain: Option, new: Mapping[int, str]) -> bool:
        last = chain.moves[-1]
        if last.column or not chain.types:
            return False
        if self.depth is not None:
            ends = range(1, len(chain.atoms) + 1)
            return sum(not self._always_holds(chain.moves[n - 1], chain.atoms[:n], ()) for n in ends) <= self.depth
        earlier = {kind for variable, kind in chain.types.items() if variable not in new}
        return bool(new) and not last.mode.operators and earlier.isdisjoint(new.values())

    def _always_holds(self, move: Move, atoms: Pattern, parts: Sequence[Part]) -> bool:
        """Tell whether the last atom is only a step along foreign keys, from a row that is known or referred to."""
        known, last = [self.key.atom, *(atom for part in parts for atom in part.atoms), *atoms[:-1]], atoms[-1]
        relation, seen = self.relations[last.relation], {variable for atom in known for variable in variables(atom)}
        row = {(column, term) for column, term in last.arguments if term in seen}
        onward = relation.full & {column for key in relation.foreign_keys for column in key.columns}
        if move.mode.operators or move.column or any(c not in onward for c, _ in set(last.arguments) - row):
            return False
        is_referred_to = any(
            key.table == last.relation
            and row == set(zip(key.references, map(dict(atom.arguments).get, key.columns), strict=True))
            for atom in known
            for key in self.relations[atom.relation].foreign_keys
        )
        is_known = any(atom.relation == last.relation and row <= set(atom.arguments) for atom in known)
        has_no_repeats = len(set(variables(last))) == len(last.arguments)
        is_one_row = {column for column, _ in row} >= set(relation.primary_key or relation.types)
        return has_no_repeats and is_one_row and (is_known or is_referred_to)

    def _offer(self, prospect: Prospect, chain: Option) -> None:
        """Add to a probe the measures that a chain's test and its aggregates need."""
        move, atom = chain.moves[-1], chain.atoms[-1]
        is_single = not prospect.parts and self._is_determinate(chain.atoms)
        has_key = {v for one in chain.atoms for v in variables(one)} >= self._named_key
        aggregates = self.aggregates and has_key and not prospect.parts and not is_single
        aggregate = chain._replace(is_aggregate=True)
        if not move.column:
            prospect.offer(Measure("count" if aggregates else EXISTS), PRESENCE, chain)
            if aggregates:
                prospect.offer(Measure("count"), UPPER, aggregate)
            return
        origin = self.origins.get((atom.relation, move.column), Decimal(0))
        extreme = Measure("max" if move.side == UPPER or is_single else "min", atom, move.column, origin)
        prospect.offer(extreme, move.side, chain)
        if aggregates:
            prospect.offer(extreme, UPPER + LOWER - move.side, aggregate)
            is_number = domain(self.relations[atom.relation].types[move.column]) == NUMBER
            for measure in (Measure("sum", atom, move.column), extreme._replace(function="mean")) if is_number else ():
                for side in (UPPER, LOWER):
                    prospect.offer(measure, side, aggregate)

    @property
    def _named_key(self) -> set[int]:
        """The key's variables, without a moment, which rows that have no time do not name."""
        types = self.relations[self.key.relation].types
        return {at for at, c in enumerate(self.key.columns) if c != EXAMPLE or domain(types[c]) != MOMENT}

    def _is_determinate(self, atoms: Pattern) -> bool:
        """Tell whether primary keys leave each individual at most one answer."""
        known = set(range(len(self.key.columns)))
        for atom in atoms:
            given = {column for column, term in atom.arguments if term in known}
            relation = self.relations[atom.relation]
            # A table without a primary key may repeat a row, which a background predicate never does.
            if not given.issuperset(relation.primary_key or relation.types) or (
                relation.own and not relation.primary_key
            ):
                return False
            known.update(variables(atom))
        return True


def _uses(atoms: Pattern, part: Part) -> bool:
    return any(variable in part.types for atom in atoms for variable in variables(atom))

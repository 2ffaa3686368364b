"""What accounts for two conditions going together, and so makes them no finding: the schema, or a single row."""

from collections.abc import Sequence
from itertools import takewhile
from typing import NamedTuple

from xdmsql.compile.relational import condition_pairs as steps
from xdmsql.compile.relational.atomsets import Atom, Pattern, bound_variables
from xdmsql.compile.relational.relations import MOMENT, domain
from xdmsql.operators.relational.coverage_engine import CoverageEngine
from xdmsql.operators.relational.findings.conditions import FEW_ROWS, Condition, Lookup, beside
from xdmsql.postgres.runner import Runner
from xdmsql.steps import Relation, Sql, Step

_DEPENDENT = 0.95  # the lambda from which one column is taken to tell the other
_NEARLY_ALWAYS = 0.8  # the confidence from which a pair may come from a dependency
_FELLOW_BITS = 5_000_000  # that are read to see how alike the individuals of one looked-up row are


class Pair(NamedTuple):
    """Two conditions by their numbers, with the individuals that have both. The first is the commoner."""

    one: int
    other: int
    seen: int
    expected: float


class Explanations:
    """Sets aside the pairs that are no news, and says how much the others' evidence is overstated."""

    def __init__(
        self, engine: CoverageEngine, runner: Runner, conditions: Sequence[Condition], table: Relation
    ) -> None:
        self._engine = engine
        self._runner = runner
        self._conditions = conditions
        self._table = table
        self._key_size = len(engine.key.columns)

    def unexplained(self, pairs: Sequence[Pair]) -> list[Pair]:
        pairs = [pair for pair in pairs if not self._follows_from_keys(*self._sides(pair))]
        return self._across_rows(self._independent(pairs))

    def design_effects(self, pairs: Sequence[Pair]) -> list[float]:
        """Give the number of individuals that are worth one independent case, for each pair (Moulton's factor).

        A customer's invoices are alike in much, and what they share is one customer's doing.
        """
        engine, total = self._engine, self._engine.people.rows
        wanted = sorted({number for pair in pairs for number in pair[:2]})
        lookups = dict.fromkeys(one for c in self._conditions for one in c.route.lookups if one.is_single)
        effects, most = [1.0] * len(pairs), _FELLOW_BITS // max(len(wanted) * len(lookups), 1)
        counting = [
            steps.fellow_holders(self._table, wanted, referring, engine.people, engine.key, most)
            for lookup in (lookups if pairs else ())
            if engine.profile.sizes.get(lookup.table, 0) > FEW_ROWS
            for referring in [self._answers(lookup.atoms or (engine.key.atom,), [lookup.variable])]
        ]
        for rows in self._runner.fetch_all(counting):
            correlations, fellows_each = {}, {}
            for number, holders, fellows, holding_fellows in rows:
                share = self._conditions[number].count / total
                correlations[number] = max(0, (holding_fellows / fellows - share) / (1 - share))
                fellows_each[number] = fellows / holders
            for at, (one, other, _, _) in enumerate(pairs):
                if one in correlations and other in correlations:
                    fellows = max(fellows_each[one], fellows_each[other])
                    effects[at] = max(effects[at], 1 + fellows * correlations[one] * correlations[other])
        return effects

    def _sides(self, pair: Pair) -> tuple[Condition, Condition]:
        return self._conditions[pair.one], self._conditions[pair.other]

    def _follows_from_keys(self, one: Condition, other: Condition) -> bool:
        """Tell whether two conditions bound one value, need each other's rows, or record the same events."""
        if one.field == other.field:
            return not (one.is_category and other.is_category)
        shared = _shared_atoms(one, other)
        if any(not side.tests and shared == len(side.atoms) for side in (one, other)):
            return True
        if not (one.route.branches and other.route.branches) or shared > one.route.branches[0]:
            return False
        # Two kinds of the individual's rows, such as orders and returns, mostly refer to the same things and times.
        if {lookup.table for lookup in one.route.lookups}.isdisjoint(lookup.table for lookup in other.route.lookups):
            return (self._is_time(one) and self._is_time(other)) or self._measure_one_event(one, other)
        is_one_column = one.atoms[-1].relation == other.atoms[-1].relation and one.field[1] == other.field[1]
        return not (is_one_column and one.is_category and other.is_category and one.tests != other.tests)

    def _measure_one_event(self, one: Condition, other: Condition) -> bool:
        """Tell whether two conditions bound numbers of own rows that refer to one thing, as a race's two tables do."""
        if any(side.route.lookups or side.is_category or not side.tests for side in (one, other)):
            return False
        own, others = (
            {key.table for key in self._engine.relations[side.atoms[-1].relation].foreign_keys} for side in (one, other)
        )
        return bool(own & others - {self._engine.key.relation})

    def _is_time(self, condition: Condition) -> bool:
        types = self._engine.relations[condition.atoms[-1].relation].types
        return any(column in types and domain(types[column]) == MOMENT for column, _ in condition.tests)

    def _independent(self, pairs: Sequence[Pair]) -> list[Pair]:
        """Drop the pairs of columns of which one tells the other, as a city tells its country, or a copy its source."""
        queries, dependent = dict[frozenset[object], Step](), set[frozenset[object]]()

        def fields(pair: Pair) -> frozenset[object]:
            return frozenset(side.field for side in self._sides(pair))

        for pair in pairs:
            one, other = self._sides(pair)
            is_strong = pair.seen - pair.expected >= _NEARLY_ALWAYS * (other.count - pair.expected)
            if not is_strong or (one.route.branches and other.route.branches) or fields(pair) in queries:
                continue
            if self._is_time(one) and self._is_time(other):  # one event follows the other
                dependent.add(fields(pair))
            elif all(len(side.field[1]) == 1 and side.atoms[:-1] == side.route.atoms[:-1] for side in (one, other)):
                own, others = _with_value(one), _with_value(other)
                others = beside(own, others, self._key_size)
                values = [max(bound_variables(atoms)) for atoms in (own, others)]
                queries[fields(pair)] = steps.dependency(self._answers((*own, *others), values))
        strengths = [rows[0][0] for rows in self._runner.fetch_all([step.kept() for step in queries.values()])]
        dependent.update(both for both, strength in zip(queries, strengths, strict=True) if strength >= _DEPENDENT)
        return [pair for pair in pairs if fields(pair) not in dependent]

    def _across_rows(self, pairs: Sequence[Pair]) -> list[Pair]:
        """Drop the pairs that single rows account for, as one track does for its artist and its genre."""
        joint = {pair: atoms for pair in pairs if (atoms := self._in_one_row(*self._sides(pair)))}
        counts = self._engine.count(list(joint.values())) if joint else []
        explained = {
            pair
            for pair, (count, _) in zip(joint, counts, strict=True)
            if count >= min(pair.seen / 2, pair.seen - pair.expected)
        }
        return [pair for pair in pairs if pair not in explained]

    def _in_one_row(self, one: Condition, other: Condition) -> Pattern:
        """Join two conditions in the last row that their routes share, if the individual may have several such."""
        shared, branches = _shared_atoms(one, other), one.route.branches
        if one.field == other.field:  # no row has two values, but a looked-up one may be linked to two
            shared = min((at for at in branches if at >= len(one.route.own_rows)), default=0)
        others = beside(one.atoms, other.atoms, self._key_size, shared)
        if one.field != other.field and branches[:1] == (shared,) and self._reach_same_rows(one, other, shared):
            shared += 1
        if not branches or shared <= branches[0]:
            return ()
        merged = (
            Atom(own.relation, tuple(dict.fromkeys(own.arguments + alike.arguments)))
            for own, alike in zip(one.atoms[:shared], others, strict=False)
        )
        return (*merged, *one.atoms[shared:], *others[shared:])

    def _reach_same_rows(self, one: Condition, other: Condition, at: int) -> bool:
        """Tell whether the first atoms in which two routes differ join the same rows, and only go on by other keys."""
        if at >= len(other.atoms):
            return False
        known = {*range(self._key_size), *bound_variables(one.atoms[:at])}
        own, others = (
            (atom.relation, {(column, term) for column, term in atom.arguments if term in known})
            for atom in (one.route.atoms[at], other.route.atoms[at])
        )
        return own == others

    def _answers(self, atoms: Pattern, wanted: Sequence[int]) -> Sql:
        return steps.answers(atoms, wanted, self._engine.key, self._engine.relations, self._engine.sources)


def shared_rows(conditions: Sequence[Condition], engine: CoverageEngine) -> list[int]:
    """Number the first looked-up row on each condition's route that many individuals share, or give 0 for none.

    Two conditions with one number only describe that row, so they are not paired.
    """
    numbers: dict[Lookup | None, int] = {None: 0}

    def is_shared(lookup: Lookup) -> bool:
        return lookup.is_single and 2 * engine.profile.sizes.get(lookup.table, 0) <= engine.people.rows

    firsts = (next(filter(is_shared, one.route.lookups), None) for one in conditions)
    return [numbers.setdefault(first, len(numbers)) for first in firsts]


def _shared_atoms(one: Condition, other: Condition) -> int:
    both = zip(one.route.atoms, other.route.atoms, strict=False)
    return len(list(takewhile(lambda atoms: atoms[0] == atoms[1], both)))


def _with_value(condition: Condition) -> Pattern:
    """Give a condition's joins, with a last variable for the value of its column."""
    *links, last = condition.route.atoms
    (column,), value = condition.field[1], max(bound_variables(condition.atoms)) + 1
    return (*links, Atom(last.relation, (*last.arguments, (column, value))))

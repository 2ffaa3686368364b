"""FOIL (Quinlan): hill climbing by the information gain over tuples, with determinate literals and negation."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

from xdmsql.compile.relational.atomsets import Atom, Operation
from xdmsql.compile.relational.learning.bindings import Family
from xdmsql.operators.relational.logic.subsumption import folds_into, unchanged
from xdmsql.operators.relational.rule_learning.body_space import atoms_of, negated, renumbered
from xdmsql.operators.relational.rule_learning.strategy import Search, Strategy, information
from xdmsql.operators.relational.rule_learning.training_examples import Body, Concept, Scored

MAX_TUPLES = 100_000  # or twice the rows of the largest relation, if that is more

_NEAR_THE_MOST = 0.8
_WEAK_LITERALS = 4  # in a row
_BACKUPS = 4
_FAMILIES_A_STATEMENT = 100


class _Candidate(NamedTuple):
    body: Body
    gain: float
    kept: int  # positive tuples that it extends
    positives: int  # tuples after it
    negatives: int
    is_determinate: bool = False


class _State(NamedTuple):
    body: Body
    bits: float = 0  # that its literals take to encode
    chosen: int = 0  # literals that were paid for
    weak: int = 0


@dataclass(frozen=True, kw_only=True)
class Foil(Strategy):
    negation: bool = True

    def find(self, search: Search, concepts: Sequence[Concept]) -> tuple[Sequence[Concept], Scored | None]:
        concept, checkpoints = concepts[0], [_State(search.space.top)]
        grown: list[Scored] = []
        while checkpoints and len(grown) <= _BACKUPS and not (grown and search.is_over):
            grown.append(self._grow(search, concept, checkpoints.pop(), checkpoints))
            if self.accepts(grown[-1], concept):
                return [concept], grown[-1]
        return [concept], search.best(grown, lambda one: self.quality(one, concept))

    def quality(self, clause: Scored, concept: Concept) -> float:
        before = information(concept.uncovered.size, concept.negatives.size)
        return clause.positives and clause.positives * (before - information(clause.positives, clause.negatives))

    def _grow(self, search: Search, concept: Concept, state: _State, checkpoints: list[_State]) -> Scored:
        """Add literals until no negative is covered, or the clause is longer than a list of what it covers."""
        complete: list[Body] = []
        while True:
            (clause,) = search.training.score([state.body], concept)
            is_too_long = state.bits - math.log2(math.factorial(state.chosen)) > _bits_to_list(clause, concept)
            if not clause.negatives or is_too_long or (state.body.literals and search.is_over):
                break
            if search.space.has_many_paths and (ahead := self._with_best_condition(search, concept, state, clause)):
                state = ahead
                continue
            candidates, most = self._candidates(search, concept, state.body)
            ranked = sorted(candidates, key=lambda one: (one.gain, search.space.plainness(one.body)), reverse=True)
            complete += [one.body for one in ranked if not one.negatives][:1]
            following = self._following(search, state, ranked, most)
            if not following:
                break
            state = following[0]
            checkpoints += following[1:]
        # A literal that was passed over may have ended a better clause.
        rivals = [one for one in search.training.score(complete, concept) if self.accepts(one, concept)]
        return (
            search.best([clause, *rivals], lambda one: (self.accepts(one, concept), self.quality(one, concept)))
            or clause
        )

    def _with_best_condition(self, search: Search, concept: Concept, state: _State, clause: Scored) -> _State | None:
        """Add the literal that gains most over the examples, with its joins, which alone would all look alike."""
        if not clause.positives:
            return None
        before = information(clause.positives, clause.negatives)

        def gain(one: Scored) -> float:
            return round(one.positives * (before - information(one.positives, one.negatives)), 9)

        found = [one for _, one in search.refine([(search.space, clause)], concept)]
        best = search.best((one for one in found if gain(one) > 0), gain)
        return best and _State(best.body, state.bits + 1 + math.log2(len(found)), state.chosen + 1)

    def _following(self, search: Search, state: _State, ranked: Sequence[_Candidate], most: float) -> list[_State]:
        """Choose the next state, and then others to back up to."""
        best = ranked[0].gain if ranked else 0
        determinate = [one for one in ranked if one.is_determinate]
        if best < _NEAR_THE_MOST * most and determinate and state.weak < _WEAK_LITERALS:
            return [state._replace(body=_with_all(state.body, determinate, search), weak=state.weak + 1)]
        joins = [
            one
            for one in ranked
            if len(one.body.types) > len(state.body.types) and isinstance(one.body.literals[-1], Atom)
        ]
        joins = sorted(joins, key=lambda one: -one.kept)[:2] if state.weak < _WEAK_LITERALS else []
        gainful = [one for one in ranked[:2] if one.gain > 1e-9 and one.gain >= _NEAR_THE_MOST * best]
        bits = state.bits + 1 + math.log2(len(ranked) or 1)
        states = [_State(one.body, bits, state.chosen + 1) for one in gainful]
        others = [state._replace(body=one.body, weak=state.weak + 1) for one in joins if one not in gainful]
        return [*states[:1], *others, *states[1:]] if states else others

    def _candidates(self, search: Search, concept: Concept, body: Body) -> tuple[list[_Candidate], float]:
        """Count each possible next literal, and give them with the most that one could gain."""
        training, space, atoms = search.training, search.space, atoms_of(body.literals)
        steps = [(mode, linking) for mode, linking in space.steps(body) if mode.choices]
        families = [Family(Atom(m.relation, tuple(linking.items())), m.choices) for m, linking in steps]
        unequal = list(_inequalities(body)) if len(body.literals) < space.bias.max_literals else []
        families += map(Family, unequal)
        search.nodes -= sum(len(family.choices) for family in families)
        counted, examples = training.as_counted(body.literals), training.examples(concept)
        found: dict[tuple[int, int], list[int]] = {}
        for start in range(0, len(families) + 1, _FAMILIES_A_STATEMENT):
            share = [*families, _ALL][start : start + _FAMILIES_A_STATEMENT]
            rows = training.runner.fetch(training.bindings.extensions(counted, examples, share))
            found |= {(start + family, choice): figures for family, choice, *figures in rows}
        positives, negatives, *_ = found.get((len(families), 0), (0, 0))
        if not positives:
            return [], 0
        before, fixed = information(positives, negatives), unchanged(atoms, space.bias.key_size)
        most_tuples = max(MAX_TUPLES, 2 * training.engine.rows)
        candidates = []

        def add(longer: Body, kept: int, after: int, against: int, *, is_determinate: bool = False) -> None:
            if kept >= concept.min_cover and after + against <= most_tuples:
                gain = round(kept * (before - information(after, against)), 9)
                candidates.append(_Candidate(longer, gain, kept, after, against, is_determinate))

        denials = []
        for number, (mode, linking) in enumerate(steps):
            wider = {**body.types, **mode.typed(linking)}
            for choice, constants in enumerate(mode.choices):
                kept, kept_against, after, against, ways = found.get((number, choice), (0,) * 5)
                atom, is_join = mode.atom(linking, constants), len(wider) > len(body.types)
                is_known = folds_into([atom], atoms, fixed)
                if is_join or not is_known:
                    is_determinate = is_join and not is_known and ways == 1 and kept == positives
                    add(Body((*body.literals, atom), wider), kept, after, against, is_determinate=is_determinate)
                if kept_against and space.negation and mode.relation not in space.learned:
                    denials.append((negated(body, atom, wider), positives - kept, negatives - kept_against))
        for number, comparison in enumerate(unequal, len(steps)):
            kept, against, *_ = found.get((number, 0), (0, 0))
            denials.append((Body((*body.literals, comparison), body.types), kept, against))
        for longer, kept, against in denials:  # last, so that they lose ties
            add(longer, kept, kept, against)
        return candidates, positives * before


_ALL = Family(Operation("=", (0, 0)))  # it counts the tuples themselves


def _inequalities(body: Body) -> Iterator[Operation]:
    for pair in combinations(body.types, 2):
        if body.types[pair[0]] == body.types[pair[1]] != "":
            yield Operation("<>", pair)


def _with_all(body: Body, determinate: Sequence[_Candidate], search: Search) -> Body:
    """Add determinate literals, each with new variables of its own. Half of the room left stays free for tests."""
    literals, types = list(body.literals), dict(body.types)
    for one in determinate[: max(1, (search.space.bias.max_literals - len(literals)) // 2)]:
        numbers = {old: len(types) + at for at, old in enumerate(one.body.types.keys() - body.types.keys())}
        literals.append(renumbered(one.body.literals[-1], numbers))
        types |= {new: one.body.types[old] for old, new in numbers.items()}
    return Body(tuple(literals), types)


def _bits_to_list(clause: Scored, concept: Concept) -> float:
    """Count the bits that it takes to say which of the examples the covered positives are."""
    total, covered = concept.uncovered.size + concept.negatives.size, clause.positives
    choices = math.lgamma(total + 1) - math.lgamma(covered + 1) - math.lgamma(total - covered + 1)
    return math.log2(total) + choices / math.log(2)

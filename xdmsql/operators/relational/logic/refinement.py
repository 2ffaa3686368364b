"""Refinement under modes: the next more specific patterns."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

from xdmsql.compile.relational.atomsets import Atom, Pattern, Test, variables
from xdmsql.operators.relational.bias.modes import Mode, Types
from xdmsql.operators.relational.logic.subsumption import canonical, folds_into, reduced, unchanged

# A pattern that is not yet in normal form, and the mode of its last atom. None only reports a redundant step.
Refinement = tuple[Pattern | None, Types, Mode]
_Pieces = tuple[set[int], ...]  # the new variables of runs of redundant atoms


@dataclass(frozen=True)
class Bias:
    """The modes and limits that say which patterns there are, and so how a pattern is refined."""

    modes: Sequence[Mode]
    key_types: Sequence[str]
    max_literals: int
    max_conditions: int | None = None
    identity: bool = False

    @property
    def key_size(self) -> int:
        return len(self.key_types)

    @cached_property
    def open_pieces(self) -> int:
        """The number of unconnected redundant pieces that a later atom may join."""
        inputs = ([sign for sign, kind in mode.variables.values() if kind not in self._only_key] for mode in self.modes)
        return max([1, *(sum("+" in sign for sign in signs) for signs in inputs)])

    @cached_property
    def _only_key(self) -> set[str]:
        made = {kind for mode in self.modes for sign, kind in mode.variables.values() if "-" in sign}
        return set(self.key_types) - made

    def core(self, pattern: Pattern) -> Pattern:
        """Drop a pattern's redundant atoms. Under object identity there are none."""
        return pattern if self.identity else reduced(pattern, self.key_size)

    def normal(self, pattern: Pattern) -> Pattern:
        """Give the one form of all patterns that mean the same as this one."""
        return canonical(self.core(pattern), self.key_size)

    def refinements(self, pattern: Pattern, types: Types) -> Iterator[Refinement]:
        """Yield the next more specific patterns: those with one more condition, or with the atoms for something new."""
        fixed = unchanged(pattern, self.key_size)
        if self.max_conditions:
            chains = self.chains(pattern, types)
            return (one for one in chains if self.identity or not folds_into(one[0][len(pattern) :], pattern, fixed))
        return self._past_redundancy(pattern, types)

    def steps(self, atoms: Pattern, types: Types) -> Iterator[tuple[Mode, dict[str, int]]]:
        """Yield each mode that may still be used, with each way to fill its variables."""
        for mode, linkings in self._linkings(tuple(types.items())) if len(atoms) < self.max_literals else ():
            if not mode.most_uses or sum(map(mode.allows, atoms)) < mode.most_uses:
                for linking in linkings:
                    yield mode, linking

    @cached_property
    def _linkings(self) -> Callable[[tuple[tuple[int, str], ...]], list[tuple[Mode, list[dict[str, int]]]]]:
        """A cache of the modes' linkings, since many patterns have variables of the same types."""
        modes = self.modes

        @lru_cache(maxsize=1024)
        def linkings(types: tuple[tuple[int, str], ...]) -> list[tuple[Mode, list[dict[str, int]]]]:
            return [(mode, own) for mode in modes if (own := list(mode.linkings(dict(types))))]

        return linkings

    def chains(
        self, atoms: Pattern, types: Types, newest: set[int] | None = None
    ) -> Iterator[tuple[Pattern, Types, Mode]]:
        """Yield the pattern with each further condition, which is one atom with the atoms that lead to it."""
        for mode, linking in self.steps(atoms, types):
            if newest is None or not newest.isdisjoint(linking.values()):
                wider = {**types, **mode.typed(linking)}
                for constants in mode.choices:
                    atom = mode.atom(linking, constants)
                    if atom not in atoms and not self._adds_nothing(mode, atom, atoms):
                        yield (*atoms, atom), wider, mode
                        if new := wider.keys() - types.keys():
                            yield from self.chains((*atoms, atom), wider, new)

    def _adds_nothing(self, mode: Mode, atom: Atom, others: Pattern) -> bool:
        """Tell whether another atom has the same columns of this one's row, or either picks out that row."""
        row = [pair for pair in atom.arguments if pair[0] in mode.row_key]
        if not row or len(row) < len(mode.row_key):
            return False
        for other in others:
            if other.relation == atom.relation and all(pair in other.arguments for pair in row):
                tests = [(c, term) for c, term in atom.arguments + other.arguments if isinstance(term, Test)]
                picks_out = any(test.operator == "=" and column in mode.unique for column, test in tests)
                if mode.allows(other) or (picks_out and len(tests) > 1):
                    return True
        return False

    def _past_redundancy(self, pattern: Pattern, types: Types) -> Iterator[Refinement]:
        """Add atoms until the pattern means something new.

        A second triangle says nothing, but is the only way to a second triangle that points down. Such pending atoms
        must be followed up at once: in a pattern without redundancy, each piece that hangs off the rest can be built
        until it is no longer redundant. Short runs come first, so that a search meets its limit while steps are cheap.
        """
        fixed, seen = unchanged(pattern, self.key_size), set[Pattern]()
        waiting = deque[tuple[Pattern, Types, _Pieces]]([((), types, ())])
        while waiting:
            pending, known, left_open = waiting.popleft()
            atoms = pattern + pending
            for mode, linking, still_open in self._steps_within_pieces(pattern, pending, known, left_open):
                wider = {**known, **mode.typed(linking)}
                may_go_on = len(atoms) + 1 < self.max_literals and not fixed.keys() >= set(linking.values())
                for constants in mode.choices if may_go_on or not still_open else ():
                    if (atom := mode.atom(linking, constants)) in atoms:
                        continue
                    if self.identity or not folds_into((*pending, atom), pattern, fixed):
                        # What is still open would be dropped as redundant, and the pattern without it is found anyway.
                        if not still_open:
                            yield (*atoms, atom), wider, mode
                    elif may_go_on and (form := canonical((*pending, atom), max(fixed) + 1)) not in seen:
                        seen.add(form)
                        yield None, wider, mode
                        waiting.append(((*pending, atom), wider, still_open))

    def _steps_within_pieces(
        self, pattern: Pattern, pending: Pattern, types: Types, left_open: _Pieces
    ) -> Iterator[tuple[Mode, dict[str, int], _Pieces]]:
        """Yield the steps that leave a piece open only while another is built for an atom that joins both."""
        open_variables = self._open_variables(pattern, pending)
        for mode, linking in self.steps(pattern + pending, types):
            pieces = (*left_open, open_variables) if pending else ()
            still_open = tuple(piece for piece in pieces if piece.isdisjoint(linking.values()))
            if len(still_open) < self.open_pieces:
                yield mode, linking, still_open

    def _open_variables(self, pattern: Pattern, pending: Pattern) -> set[int]:
        """Find the new variables of the shortest run of last atoms that adds nothing to the atoms before it."""
        for start in reversed(range(len(pending))):
            before = pattern + pending[:start]
            fixed = unchanged(before, self.key_size)
            if folds_into(pending[start:], before, fixed):
                return {variable for atom in pending[start:] for variable in variables(atom)} - fixed.keys()
        return set()

    def split_off(self, pattern: Pattern, head: Atom) -> tuple[Pattern, Pattern] | None:
        """Split a pattern into a body and a head that ends in this atom, unless the rest falls apart without it."""
        body = [atom for atom in pattern if atom != head]
        if len(linked(body, self.key_size)) < len(body):
            return None
        if self.max_conditions:
            reached = set(variables(head))
            for atom in reversed(body):  # the links that led only to the head go with it
                others = {v for other in body if other != atom for v in variables(other)} | set(range(self.key_size))
                is_link = all(isinstance(term, int) for _, term in atom.arguments)
                if is_link and not (reached - others).isdisjoint(variables(atom)):
                    body.remove(atom)
                    reached.update(variables(atom))
        kept = self.core(tuple(body))
        return kept, tuple(atom for atom in pattern if atom not in kept)


def last_condition(pattern: Pattern, key_size: int) -> Pattern:
    """Give a pattern's last atom, with only the atoms that lead to it."""
    own = list(map(variables, pattern))
    givers = {v: at for at in reversed(range(len(own))) for v in own[at] if v >= key_size}
    chain = {len(own) - 1}
    for at in reversed(range(len(own))):
        if at in chain:
            chain.update([givers[variable] for variable in own[at] if variable in givers])
    return tuple([pattern[at] for at in sorted(chain)])


def linked(atoms: Sequence[Atom], key_size: int) -> dict[Atom, Atom | None]:
    """Map each atom that joins lead to from the key, nearest first, to the atom that leads to it."""
    found: dict[Atom, Atom | None] = {}
    givers: dict[int, Atom | None] = dict.fromkeys(range(key_size))
    while layer := [atom for atom in atoms if atom not in found and not givers.keys().isdisjoint(variables(atom))]:
        for atom in layer:
            found[atom] = next(givers[variable] for variable in variables(atom) if variable in givers)
        for atom in layer:
            givers = dict.fromkeys(variables(atom), atom) | givers
    return found

"""The joins that lead from the individual to each mode, in a bias where one mode brings in each type."""

from collections.abc import Sequence

from xdmsql.compile.relational.atomsets import Atom, Pattern
from xdmsql.operators.relational.bias.modes import Mode


class ModeRoutes:
    """The routes of a bias that is a tree, as the bias from keys always is. In any other, no mode has a route."""

    def __init__(self, modes: Sequence[Mode], key_types: Sequence[str]) -> None:
        new = [(kind, mode) for mode in modes for sign, kind in mode.variables.values() if "-" in sign]
        self._links = dict(new)
        self._variables = {kind: number for number, kind in enumerate([*key_types, *self._links])}
        self.is_tree = len(self._variables) == len(key_types) + len(new) and all(map(self._is_plain, modes))

    def links(self, mode: Mode) -> list[Mode]:
        """List the modes that must come before this one, from the individual on."""
        found: dict[int, Mode] = {}
        for sign, kind in mode.variables.values():
            if sign == "+" and (link := self._links.get(kind)):
                found |= {id(one): one for one in (*self.links(link), link)}
        return list(found.values())

    def atoms(self, mode: Mode) -> Pattern:
        """Give the atoms of a mode's links and then its own, without their constants."""
        return tuple(
            Atom(one.relation, tuple((column, self._variables[kind]) for column, (_, kind) in one.variables.items()))
            for one in (*self.links(mode), mode)
        )

    def _is_plain(self, mode: Mode) -> bool:
        signs, kinds = {sign for sign, _ in mode.variables.values()}, {kind for _, kind in mode.variables.values()}
        is_link_or_test = signs == {"+"} or (signs == {"+", "-"} and not mode.operators)
        return is_link_or_test and len(kinds) == len(mode.variables) and kinds <= self._variables.keys()

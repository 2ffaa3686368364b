"""Estimates of the rows that a path of joins gives, also where it leads through rows that many individuals share."""

from math import prod
from typing import NamedTuple

from xdmsql.compile.relational import profiles
from xdmsql.compile.relational.atomsets import Pattern
from xdmsql.compile.relational.relations import MOMENT, domain
from xdmsql.operators.relational.column_profile import Column
from xdmsql.operators.relational.coverage_engine import CoverageEngine
from xdmsql.schema.layout import EXAMPLE

_OPTIONAL_JOIN_FACTOR = 20
_SHARING = 4  # times that a join reaches each row, from which the rows count as shared


class JoinEstimate(NamedTuple):
    fan_outs: list[float]  # for each atom, the rows that it joins to one
    is_shared: bool  # whether it fans out from a value that many individuals have, such as their store


def estimate_join(atoms: Pattern, engine: CoverageEngine) -> JoinEstimate:
    """Estimate the join of atoms that start from the individual.

    Foreign keys that meet may use few rows of their table, as where all sales are in 2 of 500 stores. From there on,
    a join divides by the values in use, on the side that has more of them.
    """
    fan_outs, individuals, is_shared = engine.fan_outs(atoms), engine.people.rows, False
    different = engine.profile.different_values(_foreign_keys_if_they_meet(atoms, engine))
    in_use = dict.fromkeys(range(len(engine.key.columns)), float(individuals))  # the number of each variable's values
    for at, atom in enumerate(atoms):
        reached = size = float(engine.profile.sizes[atom.relation])
        uses = [((atom.relation, column), term) for column, term in atom.arguments if isinstance(term, int)]
        given = [(column, in_use[variable]) for column, variable in uses if variable in in_use]
        names = [name for (_, name), _ in given]
        is_by_moment = EXAMPLE in names and domain(engine.relations[atom.relation].types[EXAMPLE]) == MOMENT
        if is_by_moment and not set(names).issuperset(engine.relations[atom.relation].primary_key or [""]):
            groups = profiles.different_rows(engine.sources[atom.relation], names)
            fan_outs[at] = max(size / max(engine.profile.answers("different_rows", [groups])[0], 1), 1)
        elif len(given) == 1:
            ((column, values),) = given
            if column in different:
                fan_outs[at] = max(size / max(different[column], values, 1), 1)
                is_shared |= fan_outs[at] > 1 and values < individuals
            reached = min(size, values * fan_outs[at])
        if is_by_moment or any(column in different for column, _ in given):
            is_shared |= fan_outs[at] > 1 and individuals * prod(fan_outs[: at + 1]) > _SHARING * size
        for column, variable in uses:
            in_use.setdefault(variable, min(reached, different.get(column, size)))
    return JoinEstimate(fan_outs, is_shared)


def most_optional_rows(engine: CoverageEngine) -> int:
    """Give the limit on the rows of a join that a search can do without."""
    return max(engine.most_rows // _OPTIONAL_JOIN_FACTOR, _OPTIONAL_JOIN_FACTOR * engine.rows)


def _foreign_keys_if_they_meet(atoms: Pattern, engine: CoverageEngine) -> list[Column]:
    """List the path's foreign-key columns if one joins on a variable that another has brought in, and else none."""
    known, referred = set[object](range(len(engine.key.columns))), set[object]()
    columns, do_meet = list[Column](), False
    for atom in atoms:
        foreign = {column for key in engine.relations[atom.relation].foreign_keys for column in key.columns}
        own = {term: column for column, term in atom.arguments if column in foreign and isinstance(term, int)}
        columns += ((atom.relation, column) for column in own.values())
        do_meet |= not referred.isdisjoint(own)
        referred |= own.keys() - known
        known.update(term for _, term in atom.arguments)
    return columns if do_meet else []

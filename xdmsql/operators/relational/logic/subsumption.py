"""θ-subsumption between patterns, and one form for each class of equivalent ones."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from xdmsql.compile.relational.atomsets import AMONG, Atom, Pattern, Test, bound_variables, variables

Substitution = Mapping[int, int | Test]


def implies(specific: int | Test, general: Test) -> bool:
    """Tell whether each value that passes the specific test passes the general one."""
    if specific == general:
        return True
    if not isinstance(specific, int) and AMONG in (specific.operator, general.operator):
        return general.operator == AMONG and specific.operator == "=" and specific.value in general.value
    if isinstance(specific, int) or general.operator in ("=", "<>") or specific.operator == "<>":
        return False
    upward = general.operator.startswith(">")
    if specific.operator != "=" and specific.operator.startswith(">") != upward:
        return False
    if specific.value == general.value:
        return general.operator.endswith("=")
    return bool((specific.value > general.value) == upward)


def folds_into(general: Sequence[Atom], specific: Sequence[Atom], fixed: Substitution) -> bool:
    """Tell whether a substitution that extends `fixed` makes each general atom follow from a specific one."""
    if not general:
        return True
    for wider in matches(general[0], specific, fixed):  # noqa: SIM110
        if folds_into(general[1:], specific, wider):
            return True
    return False


def substitutions(general: Sequence[Atom], specific: Sequence[Atom], fixed: Substitution) -> Iterator[Substitution]:
    """Yield each substitution by which `folds_into` holds."""
    if not general:
        yield fixed
        return
    for wider in matches(general[0], specific, fixed):
        yield from substitutions(general[1:], specific, wider)


def matches(atom: Atom, specific: Sequence[Atom], fixed: Substitution) -> Iterator[Substitution]:
    """Yield each extension of `fixed` by which one atom follows from a specific one."""
    relation, arguments = atom
    for target in specific:
        if target.relation == relation:
            terms, substitution = dict(target.arguments), fixed
            for column, term in arguments:
                image = terms.get(column)
                if image is None:
                    break
                if not isinstance(term, int):
                    if image != term and not implies(image, term):
                        break
                    continue
                # A bound tells that there is a value but not which, so a variable can stand for it only in that atom.
                value: Any = image if isinstance(image, int) or image.operator == "=" else (target, column)
                if term not in substitution:
                    substitution = {**substitution, term: value}
                elif substitution[term] != value:
                    break
            else:
                yield substitution


def _retracts(atom: Atom, waiting: Pattern, others: Pattern, fixed: Substitution) -> bool:
    """Tell whether an atom folds into the others. Of those `waiting`, only one whose variable has moved must follow."""
    for wider in matches(atom, others, fixed):
        moved = next((one for one in waiting if any(wider.get(v, v) != v for v in variables(one))), None)
        if moved is None or _retracts(moved, tuple([one for one in waiting if one is not moved]), others, wider):
            return True
    return False


def unchanged(atoms: Sequence[Atom], key_size: int) -> dict[int, int | Test]:
    """Make the substitution that fixes the key and the variables of these atoms."""
    return {variable: variable for variable in (*range(key_size), *bound_variables(atoms))}


def reduced(pattern: Pattern, key_size: int) -> Pattern:
    """Drop the atoms that the others imply."""
    key = unchanged((), key_size)
    for atom in reversed(pattern):
        others = tuple(other for other in pattern if other != atom)
        if _retracts(atom, others, others, key):
            pattern = others
    return pattern


def canonical(pattern: Pattern, key_size: int) -> Pattern:
    """Give one form to all patterns that differ only in order and in names. Each atom follows one that it joins."""
    return tuple(atom for _, atom in _least_order(pattern, {variable: variable for variable in range(key_size)}))


def _least_order(atoms: Pattern, numbers: dict[int, int]) -> list[tuple[Any, Atom]]:
    if not atoms:
        return []
    # Depth first, so that what is said of one object stands together.
    depths = [(-max([-1, *[numbers.get(t, -1) for _, t in own if isinstance(t, int)]]), name) for name, own in atoms]
    deepest, ranked = min(depths), []
    for atom, depth in zip(atoms, depths, strict=True):
        if depth == deepest:
            own = dict(numbers)
            form = [(c, "", own.setdefault(t, len(own))) if isinstance(t, int) else (c, *t) for c, t in atom.arguments]
            ranked.append(((*depth, form), atom, own))
    least = min([rank for rank, _, _ in ranked])
    orders = []
    for rank, atom, own in ranked:
        if rank == least:
            renamed = Atom(atom.relation, tuple([(c, own[t] if isinstance(t, int) else t) for c, t in atom.arguments]))
            orders.append([(rank, renamed), *_least_order(tuple([a for a in atoms if a is not atom]), own)])
    return orders[0] if len(orders) == 1 else min(orders, key=lambda order: [rank for rank, _ in order])

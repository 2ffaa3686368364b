"""The joins by which examples come to need a relation's rows, so that only those rows are paired with moments."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from xdmsql.compile.relational.atomsets import Atom, Literal, Negation
from xdmsql.compile.relational.relations import Key, Relations, domain, merged_rows
from xdmsql.schema.layout import EXAMPLE


class Hop(NamedTuple):
    """A join to a relation. Each link pairs one of its columns with one of the row before, or of the key."""

    relation: str
    links: tuple[tuple[str, str], ...] = ()  # without any, each example needs all rows


Route = tuple[Hop, ...]
_Holders = Mapping[int, tuple[Route, str, str]]  # by variable: the route that gives it, with a column and its type


def own_route(key: Key) -> Route:
    """Give the route to the individual's own row."""
    return (Hop(key.relation, tuple(sorted((column, column) for column in key.columns if column != EXAMPLE))),)


def routes_of(literals: Sequence[Literal], key: Key, relations: Relations) -> list[Route]:
    """List a route to each atom of a question. It reaches all the rows that can matter there, and maybe more."""
    types = relations[key.relation].types
    holders = {number: ((), column, types[column]) for number, column in enumerate(key.columns)}
    return list(_routes(literals, holders, relations))


def _routes(literals: Sequence[Literal], outer: _Holders, relations: Relations) -> Iterator[Route]:
    holders = dict(outer)
    for atom in merged_rows((one for one in literals if isinstance(one, Atom)), relations):
        types = relations[atom.relation].types
        uses = [(column, term) for column, term in atom.arguments if isinstance(term, int) and column != EXAMPLE]
        joins = [(c, *holders[v]) for c, v in uses if v in holders and domain(holders[v][2]) == domain(types[c])]
        before = max((route for _, route, _, _ in joins), key=len, default=())
        links = sorted({(column, other) for column, route, other, _ in joins if route == before})
        yield (route := (*before, Hop(atom.relation, tuple(links))))
        for column, variable in uses:
            holders.setdefault(variable, (route, column, types[column]))
    for negation in (one for one in literals if isinstance(one, Negation)):
        yield from _routes(negation.literals, holders, relations)

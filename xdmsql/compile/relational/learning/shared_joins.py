"""Eager aggregation: what lies behind a shared row, such as a result's driver, is summed up once for that row.

A plain join would repeat those rows for each individual, and multiply them at every further shared row.
"""

from collections.abc import Collection, Mapping, Sequence
from itertools import count
from typing import NamedTuple

from xdmsql.compile.relational.atomsets import Atom, Literal, independent_parts, variables
from xdmsql.compile.relational.query_text import QueryWriter, Typed
from xdmsql.compile.relational.relations import Relations, RelationSchema, Source, merged_rows
from xdmsql.schema.layout import INTEGER_TYPES


class Total(NamedTuple):
    """An aggregate of a join's answers: count, or a variable's sum, mean, min or max."""

    function: str
    variable: int | None = None


_COUNT = Total("count")


def aggregate_code(function: str, value: Typed | None) -> str:
    """Write an aggregate. Sums are exact, so that the order of the rows never decides a test."""
    if value is None:
        return "count(*)"
    if function in ("min", "max"):
        return f"{function}({value.code})"
    exact = value.code if value.type in (*INTEGER_TYPES, "numeric") else f"{value.code}::numeric"
    return f"{'avg' if function == 'mean' else 'sum'}({exact})"


class SharedJoin:
    """A join whose branches behind shared rows are each replaced by a relation of their partial totals."""

    def __init__(
        self,
        literals: Sequence[Literal],
        given: Collection[int],
        totals: Collection[Total],
        relations: Relations,
        sources: Mapping[str, Source],
    ) -> None:
        """The answers are to be grouped by the `given` variables."""
        self.relations, self.sources = dict(relations), dict(sources)
        self.literals, branches = _split(literals, given, relations)
        self._fresh = count(-1, -1)
        self._partials: list[dict[Total, int]] = []  # for each branch, the variables that hold its totals
        parts = [Total("sum" if one.function == "mean" else one.function, one.variable) for one in totals]
        for links, atoms in branches:
            inside = {variable for atom in atoms for variable in variables(atom)}.difference(links)
            own = [_COUNT, *(one for one in parts if one.variable in inside)] if totals else []
            self._add(SharedJoin(atoms, links, own, relations, sources), links, list(dict.fromkeys(own)))

    def written(self) -> tuple[str, dict[int, Typed]]:
        """Write FROM and WHERE, and give each variable's value."""
        return QueryWriter(self.relations, self.sources, self.literals).select(self.literals, (), {})

    def code(self, total: Total, values: Mapping[int, Typed]) -> str:
        """Write one of the totals, in which a row weighs as much as the answers that it stands for."""
        function, variable = total
        if not self._partials:
            return aggregate_code(function, None if variable is None else values[variable])
        if function == "mean":
            return f"({self.code(Total('sum', variable), values)} / {self.code(_COUNT, values)})"
        own = [] if variable is None or variable not in values else [values[variable].code]
        if function in ("min", "max"):
            (value,) = own or (values[one[total]].code for one in self._partials if total in one)
            return f"{function}({value})"
        factors = [*own, *(values[one.get(total, one[_COUNT])].code for one in self._partials)]
        return f"sum({' * '.join(f'{factor}::numeric' for factor in factors)})"

    def _add(self, branch: "SharedJoin", links: Sequence[int], totals: Sequence[Total]) -> None:
        text, values = branch.written()
        partials = {total: next(self._fresh) for total in totals}
        outputs = {link: values[link] for link in links}
        groups = ", ".join(value.code for value in outputs.values())
        outputs |= {variable: Typed(branch.code(total, values), "numeric") for total, variable in partials.items()}
        names = {variable: f"v{number}" for number, variable in enumerate(outputs)}
        selected = ", ".join(f"{outputs[variable].code} AS {name}" for variable, name in names.items())
        relation = f"\0{len(self._partials)}"  # NUL is in no name of a user's
        types = {name: outputs[variable].type for variable, name in names.items()}
        self.relations[relation] = RelationSchema(relation, types, full=set(types))
        self.sources[relation] = Source(f"(SELECT {selected}{text} GROUP BY {groups})", {name: name for name in types})
        self.literals.append(Atom(relation, tuple((name, variable) for variable, name in names.items())))
        self._partials.append(partials)


def _split(
    literals: Sequence[Literal], given: Collection[int], relations: Relations
) -> tuple[list[Literal], list[tuple[list[int], list[Atom]]]]:
    """Set apart the branches that go from a shared value to many rows, each with the variables that lead to it."""
    if not all(isinstance(literal, Atom) for literal in literals):
        return list(literals), []
    waiting: list[Atom] = merged_rows(literals, relations)
    trunk: list[Literal] = []
    branches, known, shared = [], set(given), set[int]()
    while waiting:
        atom, primary_key = waiting[0], relations[waiting[0].relation].primary_key
        uses = [(column, term) for column, term in atom.arguments if isinstance(term, int)]
        links = known.intersection(variables(atom))
        is_one_row = primary_key and {column for column, term in uses if term in known} >= set(primary_key)
        branch = next(part for part in independent_parts(waiting, known) if atom in part)
        is_closed = links.issuperset(v for one in branch for v in variables(one) if v in known)  # and no cycle
        if links & shared and is_closed and not is_one_row:
            branches.append((sorted(links), branch))
            for one in branch:
                waiting.remove(one)
        else:
            trunk.append(waiting.pop(0))
            shared.update(term for column, term in uses if term not in known and (column,) != primary_key)
            known.update(term for _, term in uses)
    return (trunk, branches) if branches else (list(literals), [])

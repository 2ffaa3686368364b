"""What a model asks of an individual: an atomset, or a bound on an aggregate of the rows around it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from xdmsql.compile.relational.atomsets import Atom, Atomset, Test, atoms_in, bound_variables
from xdmsql.compile.relational.learning.shared_joins import SharedJoin, Total
from xdmsql.compile.relational.name_resolution import Resolver
from xdmsql.compile.relational.query_text import individuals_query, value_code
from xdmsql.compile.relational.relations import (
    NUMBER,
    TEXT,
    Key,
    Relations,
    Source,
    domain,
    typed_value,
    variable_types,
)
from xdmsql.errors import InputError
from xdmsql.language import prolog
from xdmsql.language.prolog import COMPARISONS, COMPOUND, SYMBOL, VARIABLE, Program, Term
from xdmsql.schema.layout import EXAMPLE

FUNCTIONS = ("count", "sum", "mean", "min", "max")


class Aggregate(NamedTuple):
    """A test on an aggregate over the answers of `literals` for one individual. With no answer, it fails."""

    function: str
    variable: int | None  # None for count
    literals: Atomset
    test: Test

    @property
    def total(self) -> Total:
        return Total(self.function, self.variable)

    def value_type(self, relations: Relations) -> str:
        if self.variable is None or self.function in ("sum", "mean"):
            return "numeric"
        return variable_types(atoms_in(self.literals), relations)[self.variable]


Question = Atomset | Aggregate


def literals_of(question: Question) -> Atomset:
    return question.literals if isinstance(question, Aggregate) else question


def atoms_of(questions: Iterable[Question]) -> Iterator[Atom]:
    return (atom for question in questions for atom in atoms_in(literals_of(question)))


def only_of(question: Question, atom: Atom) -> Question:
    """Ask a question only of the individuals that have a row, and at most one, for an atom."""
    literals = (atom, *literals_of(question))
    return question._replace(literals=literals) if isinstance(question, Aggregate) else literals


def passing_queries(
    questions: Sequence[Question], key: Key, relations: Relations, sources: Mapping[str, Source]
) -> Iterator[str]:
    """Write queries that give a key and a question's number, from 1, for each yes. A key may be no individual's.

    Aggregates over the same rows share a query, since a tree often asks about one with several bounds.
    """
    given = range(len(key.columns))
    alike: dict[Atomset, dict[int, Aggregate]] = {}
    for number, question in enumerate(questions, 1):
        if isinstance(question, Aggregate):
            alike.setdefault(question.literals, {})[number] = question
        else:
            join = SharedJoin(question, given, (), relations, sources)
            passing = individuals_query(join.literals, key, join.relations, join.sources)
            yield f"SELECT *, {number} FROM ({passing}) found"
    kinds = [relations[key.relation].types[column] for column in key.columns]
    for literals, aggregates in alike.items():
        if not bound_variables(literals) >= set(given):  # rows without a time do not name the moment
            literals = (key.atom, *literals)
        join = SharedJoin(literals, given, [one.total for one in aggregates.values()], relations, sources)
        text, values = join.written()
        keys = ", ".join(values[n].code + ("::text" if domain(kind) == TEXT else "") for n, kind in enumerate(kinds))
        tests = {number: _test_code(one, join.code(one.total, values), relations) for number, one in aggregates.items()}
        passed = ", ".join(f"CASE WHEN {test} THEN {number} END" for number, test in tests.items())
        numbers = f"unnest(array_remove(ARRAY[{passed}], NULL))" if len(tests) > 1 else min(tests)
        yield f"SELECT {keys}, {numbers}{text} GROUP BY {keys} HAVING {' OR '.join(tests.values())}"


def _test_code(aggregate: Aggregate, value: str, relations: Relations) -> str:
    return f"{value} {aggregate.test.operator} {value_code(aggregate.test.value, aggregate.value_type(relations))}"


def read_question(program: Program, relations: Relations, key_variables: Sequence[str], example: str) -> Question:
    """Parse goals, or an aggregate such as count((Goals)) >= 3 or sum(X, (Goals)) < 10."""
    resolver, goals = Resolver(program, relations, key_variables, example), program.goals()
    if [(goal.kind, goal.name) for goal in goals] == [(SYMBOL, "true")]:
        return ()
    if len(goals) > 1 or not _is_aggregate(goals[0]):
        return resolver.atomset(goals)
    call, bound = goals[0].arguments
    literals = resolver.atomset(call.arguments[-1:])
    variable = resolver.variable(call.arguments[0].name) if call.name != "count" else None
    if not bound_variables(literals) >= {
        *(at for at, name in enumerate(key_variables) if name != EXAMPLE),
        variable or 0,
    }:
        raise InputError(f"The goals of {call.name} must give a value to the key and to what is aggregated.")
    if variable is not None:
        own = domain(variable_types(atoms_in(literals), relations)[variable])
        if own == TEXT or (own != NUMBER and call.name in ("sum", "mean")):
            raise InputError(f"{call.name} cannot be taken of {call.arguments[0].name}, which is no number.")
    aggregate = Aggregate(call.name, variable, literals, Test("", None))
    value = typed_value(bound.name, aggregate.value_type(relations), call.name)
    return aggregate._replace(test=Test(COMPARISONS[goals[0].name], value))


def _is_aggregate(goal: Term) -> bool:
    if goal.kind != COMPOUND or goal.name not in COMPARISONS or len(goal.arguments) != 2:
        return False
    call, bound = goal.arguments
    form = [COMPOUND] if call.name == "count" else [VARIABLE, COMPOUND]
    return call.name in FUNCTIONS and [a.kind for a in call.arguments] == form and bound.kind in (SYMBOL, prolog.NUMBER)

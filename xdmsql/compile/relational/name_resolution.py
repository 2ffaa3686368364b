"""Prolog terms to atomsets: names are looked up, constants typed, and unsafe variables refused."""

from collections.abc import Iterator, Sequence

from xdmsql.compile.relational.atomsets import (
    AMONG,
    Atom,
    Atomset,
    Constant,
    Expression,
    Literal,
    Negation,
    Operation,
    Test,
    bound_variables,
    substituted,
    variables,
)
from xdmsql.compile.relational.relations import TEXT, Relations, RelationSchema, domain, typed_value
from xdmsql.compile.xpath.operators import MIRRORED
from xdmsql.errors import InputError, did_you_mean, listed
from xdmsql.language.prolog import COMPARISONS, COMPOUND, LIST, NUMBER, SYMBOL, VARIABLE, Program, Term
from xdmsql.schema.layout import EXAMPLE
from xdmsql.schema.names import sql_name

MAX_LITERALS = 50
MAX_OPERATIONS = 100  # in one value, with the variables that `is` defines written out

ARITHMETIC = {**dict.fromkeys(("+", "-", "*", "/", "//", "mod", "min", "max"), 2), "abs": 1}
_TOTALS = ("count", "sum", "avg", "mean")

# By goal: its relation, and each column with a test or the name of a variable. Resolvers of one setting may share it.
KnownAtoms = dict[Term, tuple[str, list[tuple[str, str | Test]]]]


def relation_named(name: str, relations: Relations) -> RelationSchema:
    found = relations.get(name) or next((r for r in relations.values() if sql_name(r.name) == sql_name(name)), None)
    if found is None:
        raise InputError(f"There is no relation {name}. There are {listed(relations)}.{did_you_mean(name, relations)}")
    return found


def column_named(name: str, relation: RelationSchema) -> str:
    known = relation.columns_by_folded_name
    if found := known.get(name) or known.get(sql_name(name)):
        return found
    names = relation.types
    raise InputError(f"{relation.name} has no column {name}. It has {listed(names)}.{did_you_mean(name, names)}")


def arguments_by_column(term: Term, relation: RelationSchema) -> list[tuple[str, Term]]:
    """Pair an atom's arguments with columns. It names those that it uses, or gives all in order.

    In the second form, the ignored columns may be left out.
    """
    named = [argument.arguments for argument in term.arguments if argument.name == ":" and len(argument.arguments) == 2]
    if named and len(named) == len(term.arguments):
        pairs = [(column_named(name.name, relation), value) for name, value in named]
    else:
        columns = [column for column in relation.types if column != EXAMPLE]
        if len(columns) != len(term.arguments):
            columns = [column for column in columns if column not in relation.ignored]
        if named or len(columns) != len(term.arguments):
            raise InputError(
                f"{relation.name} takes {len(columns)} arguments ({listed(columns, 20)}), not {len(term.arguments)}. "
                f"Give them all in order, or name each, as in {term.name}({sql_name(next(iter(relation.types)))}: X)."
            )
        pairs = list(zip(columns, term.arguments, strict=True))
    pairs = [(column, value) for column, value in pairs if value.name != "_" or value.kind != VARIABLE]
    for column, _ in pairs:
        if column in relation.ignored:
            raise InputError(f"{relation.name}.{column} is left out by IGNORE. Write _ for it.")
    return pairs


def column_test(operator: str, constant: Term | Constant, relation: RelationSchema, column: str) -> Test:
    text, is_number = constant if isinstance(constant, Constant) else (constant.name, constant.kind == NUMBER)
    if is_number and operator not in ("=", "<>") and domain(relation.types[column]) == TEXT:
        raise InputError(f"{relation.name}.{column} holds text, so it cannot be ordered by the number {text}.")
    return Test(operator, typed_value(text, relation.types[column], f"{relation.name}.{column}"))


class Resolver:
    """Resolves the goals of one atomset or clause. `given` are the variables that have values from outside."""

    def __init__(
        self,
        program: Program,
        relations: Relations,
        given: Sequence[str] = (),
        example: str = EXAMPLE,
        known: KnownAtoms | None = None,
    ) -> None:
        self.numbers = {name: number for number, name in enumerate(given)}
        self.definitions: dict[int, Expression] = {}  # of the variables that only = or `is` gives a value
        self._program = program
        self._relations = relations
        self._given = set(self.numbers.values())
        self._example = example
        self._literals = 0
        self._known = {} if known is None else known

    def atomset(self, goals: Sequence[Term]) -> Atomset:
        return self._conjunction(goals, self._given)

    def variable(self, name: str) -> int:
        return self.numbers.setdefault(name if name != "_" else f"_ {len(self.numbers)}", len(self.numbers))

    def expression(self, term: Term) -> Expression:
        if term.kind == VARIABLE:
            return self.variable(term.name)
        if term.kind in (SYMBOL, NUMBER):
            return Constant(term.name, term.kind == NUMBER)
        if term.name == "-" and len(term.arguments) == 1:
            return Operation("-", (Constant("0", True), self.expression(term.arguments[0])))
        if ARITHMETIC.get(term.name) != len(term.arguments):
            advice = " For a total over rows, attach a view that computes it." if term.name in _TOTALS else ""
            raise self._program.error(term, f"{term.name} is no arithmetic. There are {listed(ARITHMETIC)}.{advice}")
        return Operation(term.name, tuple(map(self.expression, term.arguments)))

    def defined(self, part: Expression) -> Expression:
        resolved: Expression = substituted(part, lambda variable: self.definitions.get(variable, variable))
        return resolved

    def check_bound(self, part: Expression, bound: set[int], term: Term) -> None:
        """Refuse an expression with a variable that is not bound."""
        if unsafe := set(variables(part)) - bound:
            shown = next(name for name, number in self.numbers.items() if number in unsafe).split()[0]
            raise self._program.error(term, f"{shown} is unsafe: no positive atom gives it a value. Add one that does.")

    def _conjunction(self, goals: Sequence[Term], outer: set[int]) -> Atomset:
        atoms, comparisons, negated = [], [], []
        for goal in _flattened(goals):
            if goal.kind == COMPOUND and goal.name == "not":
                negated.append(goal)
            elif goal.kind == COMPOUND and goal.name in COMPARISONS and len(goal.arguments) == 2:
                comparisons.append(goal)
            else:
                atoms.append(self._atom(goal))
        self._literals += len(atoms) + len(comparisons)
        if self._literals > MAX_LITERALS:
            fault = f"There are more than {MAX_LITERALS} literals. Split them by BACKGROUND."
            raise self._program.error(goals[0], fault)
        if not comparisons and not negated:
            return tuple(atoms)
        bound = outer | bound_variables(atoms)
        others: list[Literal] = []
        for goal, comparison in self._without_definitions(comparisons, bound):
            self.check_bound(comparison, bound, goal)
            if not self._absorb(atoms, comparison, goal):
                others.append(comparison)
        local: set[int] = set()
        for goal in negated:
            outer_definitions = dict(self.definitions)
            inner = Negation(self._conjunction(goal.arguments, bound))
            self.definitions = outer_definitions
            own = set(variables(inner)) - bound
            for shared in own & local:
                self.check_bound(shared, bound, goal)
            local |= own
            others.append(inner)
        return (*atoms, *others)

    def _without_definitions(self, goals: list[Term], bound: set[int]) -> list[tuple[Term, Operation]]:
        """Take out each X is A + B that gives X a value where no atom does, and put A + B wherever X is used."""
        waiting = [(g, Operation(COMPARISONS[g.name], tuple(map(self.expression, g.arguments)))) for g in goals]
        while definition := next(self._definitions_among(waiting, bound), None):
            at, variable, value = definition
            self.definitions[variable] = value
            del waiting[at]
            if _operations(value) > MAX_OPERATIONS:
                raise self._program.error(goals[0], "The arithmetic is too long. Split it over several predicates.")
        return [(goal, Operation(one.operator, tuple(map(self.defined, one.operands)))) for goal, one in waiting]

    def _definitions_among(
        self, comparisons: list[tuple[Term, Operation]], bound: set[int]
    ) -> Iterator[tuple[int, int, Expression]]:
        for at, (_, comparison) in enumerate(comparisons):
            left, right = map(self.defined, comparison.operands)
            for unknown, value in ((left, right), (right, left)) if comparison.operator == "=" else ():
                if isinstance(unknown, int) and unknown not in bound and bound.issuperset(variables(value)):
                    yield at, unknown, value

    def _absorb(self, atoms: list[Atom], comparison: Operation, goal: Term) -> bool:
        """Make a comparison of a variable with a constant a test in the atom that has the variable."""
        operator, (left, right) = comparison
        if isinstance(left, Constant):
            operator, left, right = MIRRORED.get(operator, operator), right, left
        if not isinstance(left, int) or not isinstance(right, Constant):
            return False
        for at, atom in enumerate(atoms):
            for column in (column for column, term in atom.arguments if term == left):
                try:
                    test = column_test(operator, right, self._relations[atom.relation], column)
                except InputError as error:
                    raise self._program.error(goal, error.message) from None
                atoms[at] = Atom(atom.relation, (*atom.arguments, (column, test)))
                return True
        return False

    def _atom(self, goal: Term) -> Atom:
        name, pairs = self._known.get(goal) or self._known.setdefault(goal, self._looked_up(goal))
        atom = Atom(name, tuple([(c, self.variable(term) if isinstance(term, str) else term) for c, term in pairs]))
        for _, term in pairs if self.definitions else ():
            if isinstance(term, str) and self.numbers[term] in self.definitions:
                advice = f"{term} is computed, so under not compare it: {name}(…Y…), Y = {term}."
                raise self._program.error(goal, advice)
        return atom

    def _looked_up(self, goal: Term) -> tuple[str, list[tuple[str, str | Test]]]:
        try:
            if goal.kind not in (COMPOUND, SYMBOL):
                raise InputError(f"{goal.name} is no atom. Write one like car(train_id: T, roof: open).")
            relation = relation_named(goal.name, self._relations)
            pairs = [(c, self._argument(term, relation, c)) for c, term in arguments_by_column(goal, relation)]
        except InputError as error:
            raise self._program.error(goal, error.message) from None
        if EXAMPLE in relation.types and EXAMPLE not in dict(pairs):
            pairs.append((EXAMPLE, self._example))
        return relation.name, pairs

    @staticmethod
    def _argument(term: Term, relation: RelationSchema, column: str) -> str | Test:
        if term.kind == VARIABLE:
            return term.name
        if term.kind in (SYMBOL, NUMBER):
            return column_test("=", term, relation, column)
        if term.name in COMPARISONS and [inner.kind in (SYMBOL, NUMBER) for inner in term.arguments] == [True]:
            return column_test(COMPARISONS[term.name], term.arguments[0], relation, column)
        if term.kind == LIST and term.arguments and all(inner.kind in (SYMBOL, NUMBER) for inner in term.arguments):
            return Test(AMONG, frozenset(column_test("=", inner, relation, column).value for inner in term.arguments))
        raise InputError(
            f"An argument of {relation.name} is a variable, a constant, _, a list of constants, or a bound like >= 5."
        )


def _operations(expression: Expression) -> int:
    return 1 + sum(map(_operations, expression.operands)) if isinstance(expression, Operation) else 0


def _flattened(goals: Sequence[Term]) -> Iterator[Term]:
    for goal in goals:
        yield from _flattened(goal.arguments) if goal.kind == COMPOUND and goal.name == "," else (goal,)

"""Modes: which atoms a search may add to a pattern."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from math import prod

from xdmsql.compile.relational import profiles
from xdmsql.compile.relational.atomsets import Atom, Test
from xdmsql.compile.relational.name_resolution import arguments_by_column, column_test, relation_named
from xdmsql.compile.relational.relations import TEXT, Relations, RelationSchema, Source, domain, typed_value
from xdmsql.errors import InputError, LimitError, Place, did_you_mean, listed, located
from xdmsql.language.prolog import COMPARISONS, COMPOUND, LIST, NUMBER, SYMBOL, VARIABLE, Program, Term
from xdmsql.operators.relational.column_profile import Profile
from xdmsql.operators.relational.coverage_engine import CoverageEngine
from xdmsql.schema.layout import EXAMPLE
from xdmsql.schema.names import sql_name
from xdmsql.steps import Sql

MAX_CONSTANTS = 10_000  # of one mode

Types = Mapping[int, str]  # of a pattern's variables


@dataclass(frozen=True)
class Mode:
    """A mode describes the atoms of one relation that a search may add: their variables and their constants."""

    text: str
    place: Place | None
    relation: str
    columns: tuple[str, ...]  # those that it uses, in the relation's order
    variables: Mapping[str, tuple[str, str]]  # by column: +, - or +-, and the type
    operators: Mapping[str, str]  # by column, for those compared with a constant
    given: Mapping[str, tuple[Test, ...]]  # the constants that the mode lists itself
    row_key: tuple[str, ...]  # the relation's primary key
    most_uses: int | None = None
    most_constants: int = 0  # where the choice of its constants is left to the search
    choices: tuple[Mapping[str, Test], ...] = ()  # all combinations of constants, once the data is seen
    unique: frozenset[str] = frozenset()  # the relation's columns in which no value repeats

    @cached_property
    def tests(self) -> dict[str, list[Test]]:
        """The different tests that `choices` has, by column."""
        return {column: list(dict.fromkeys(one[column] for one in self.choices)) for column in self.operators}

    def linkings(self, types: Types) -> Iterator[dict[str, int]]:
        """Yield each way to fill the variable columns. New variables are numbered after the known ones."""
        first_new = max(types) + 1
        options = [
            [*(v for v, own in types.items() if own == kind and "+" in sign), *([None] if "-" in sign else [])]
            for sign, kind in self.variables.values()
        ]
        for chosen in product(*options):
            new = iter(range(first_new, first_new + len(chosen)))
            yield {column: next(new) if v is None else v for column, v in zip(self.variables, chosen, strict=True)}

    def atom(self, linking: Mapping[str, int], constants: Mapping[str, Test]) -> Atom:
        return Atom(self.relation, tuple([(c, linking[c] if c in linking else constants[c]) for c in self.columns]))

    def typed(self, linking: Mapping[str, int]) -> dict[int, str]:
        """Give the types of a linking's variables."""
        return {variable: self.variables[column][1] for column, variable in linking.items()}

    def allows(self, atom: Atom) -> bool:
        """Tell whether an atom has this mode's form."""
        forms = [(column, "" if isinstance(term, int) else term.operator) for column, term in atom.arguments]
        return atom.relation == self.relation and forms == [(c, self.operators.get(c, "")) for c in self.columns]


def read_mode(
    program: Program, relations: Relations, key_type: str, most_uses: int | None, most_constants: int = 0
) -> Mode:
    goals = program.goals()
    with located(program.place):
        if len(goals) != 1 or goals[0].kind != COMPOUND:
            raise InputError("A MODE is one atom, such as car(train_id: +train, car_id: -car, length: #).")
        relation = relation_named(goals[0].name, relations)
        variables, operators, given = {}, {}, dict[str, tuple[Test, ...]]()
        for column, term in arguments_by_column(goals[0], relation):
            if column in variables or column in operators:
                raise InputError(f"The mode uses {column} twice. Write two modes.")
            has_type = len(term.arguments) == 1 and term.arguments[0].kind in (SYMBOL, VARIABLE)
            if term.name in ("+", "-", "+-") and has_type:
                variables[column] = term.name, sql_name(term.arguments[0].name)
            else:
                operators[column], constants = _constants(term, relation, column)
                given |= {column: constants} if constants else {}
        if most_constants and (given or list(operators.values()) != ["="]):
            raise InputError("A MODE with max-constants takes one #, and no other constant or comparison.")
    if EXAMPLE in relation.types:
        variables.setdefault(EXAMPLE, ("+", key_type))
    columns = tuple(column for column in relation.types if column in variables or column in operators)
    text = " ".join(program.text.split())
    mode = Mode(text, program.place, relation.name, columns, variables, operators, given, relation.primary_key)
    return replace(mode, most_uses=most_uses, most_constants=most_constants)


def _constants(term: Term, relation: RelationSchema, column: str) -> tuple[str, tuple[Test, ...]]:
    operator = "="
    if term.kind == COMPOUND and term.name in COMPARISONS and len(term.arguments) == 1:
        operator, (term,) = COMPARISONS[term.name], term.arguments
    values: Sequence[Term] = [term]
    if term.kind == COMPOUND and term.name == "#":
        values = term.arguments[0].arguments if term.arguments and term.arguments[0].kind == LIST else ()
    if any(value.kind not in (SYMBOL, NUMBER) for value in values):
        raise InputError(f"In a mode, {column} takes +type, -type, +-type, #, #[a, b], >= #, a constant or _.")
    if not values and operator not in ("=", "<>") and domain(relation.types[column]) == TEXT:
        raise InputError(f"{relation.name}.{column} holds text, so it has no thresholds. Write # for its values.")
    return operator, tuple(column_test(operator, value, relation, column) for value in values)


def check_reachable(modes: Sequence[Mode], key_types: Sequence[str]) -> None:
    """Refuse a mode that needs a variable of a type which neither the key nor a usable mode gives."""
    known, waiting = set(key_types), list(modes)

    def lacks(mode: Mode) -> list[str]:
        return [kind for sign, kind in mode.variables.values() if sign == "+" and kind not in known]

    while usable := [mode for mode in waiting if not lacks(mode)]:
        waiting = [mode for mode in waiting if lacks(mode)]
        known.update(kind for mode in usable for _, kind in mode.variables.values())
    if waiting:
        mode, kind = waiting[0], lacks(waiting[0])[0]
        raise InputError(
            f"The mode {mode.text} can never apply: nothing gives a variable of the type {kind}. "
            f"The types are {listed(sorted(known))}.{did_you_mean(kind, known)}",
            mode.place,
        )


def with_constants(modes: Sequence[Mode], engine: CoverageEngine, key_type: str = "", min_count: int = 1) -> list[Mode]:
    """Fill in the modes' `choices`: values in the combinations that occur, and quartiles as thresholds."""
    asked = [constant_lookups(mode, engine.sources[mode.relation], key_type, min_count) for mode in modes]
    answers = iter(engine.profile.answers("constants", [query for own in asked for query in own.values()]))
    return [
        _with_choices(mode, engine.relations[mode.relation].types, {columns: next(answers) for columns in own})
        for mode, own in zip(modes, asked, strict=True)
    ]


def constant_lookups(mode: Mode, source: Source, key_type: str, min_count: int) -> dict[tuple[str, ...], Sql]:
    """Give the queries for a mode's constants, by the columns that each is for."""
    free, lookups = {c: operator for c, operator in mode.operators.items() if c not in mode.given}, {}
    if equal := tuple(column for column, operator in free.items() if operator == "="):
        # Where the mode can only be about the individual, a rare value is known to be infrequent.
        owners = [column for column, use in mode.variables.items() if use == ("+", key_type)]
        lookups[equal] = profiles.combinations(
            source, equal, owners[:1], min_count, (mode.most_constants or MAX_CONSTANTS) + 1
        )
    for column, operator in free.items():
        if operator == "<>":
            lookups[(column,)] = profiles.combinations(source, [column], [], 1, MAX_CONSTANTS + 1)
        elif operator != "=":
            lookups[(column,)] = profiles.quartiles(source, column, operator)
    return lookups


def _with_choices(mode: Mode, types: Mapping[str, str], found: Mapping[tuple[str, ...], list[list[str]]]) -> Mode:
    def tests(columns: Sequence[str], row: Sequence[str]) -> dict[str, Test]:
        pairs = zip(columns, row, strict=True)
        return {c: Test(mode.operators[c], typed_value(text, types[c], c)) for c, text in pairs}

    options = [[{column: one} for one in given] for column, given in mode.given.items()]
    options += ([tests(columns, row) for row in rows] for columns, rows in found.items())
    if prod(map(len, options)) > MAX_CONSTANTS:
        raise LimitError(
            f"The mode {mode.text} has over {MAX_CONSTANTS:,} constants. List some as #[a, b], or use >= #.", mode.place
        )
    choices = ({column: one for part in chosen for column, one in part.items()} for chosen in product(*options))
    return replace(mode, choices=tuple(choices))


def with_unique_columns(modes: Sequence[Mode], profile: Profile) -> list[Mode]:
    """Tell each mode in which of its relation's tested columns no value repeats."""
    tested = ((mode.relation, c) for mode in modes for c, operator in mode.operators.items() if operator == "=")
    unique = [column for column, count in profile.different_values(tested).items() if count == profile.sizes[column[0]]]
    return [replace(mode, unique=frozenset(c for name, c in unique if name == mode.relation)) for mode in modes]

"""Turning the rules of a Prolog file into Datalog, which is evaluated from the facts up and not from a goal down."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice, product
from typing import NamedTuple

from xdmsql.errors import InputError, LimitError, listed
from xdmsql.language.prolog import (
    COMPARISONS,
    COMPOUND,
    LIST,
    SYMBOL,
    VARIABLE,
    Clause,
    OutsideDatalog,
    Program,
    Term,
    written_symbol,
    written_term,
)
from xdmsql.schema.graph_closure import reachable
from xdmsql.schema.names import unused

MAX_RULES = 5000  # of one item, with each alternative of a ; as one

Signature = tuple[str, int]  # a predicate's name and arity
Goals = tuple[Term, ...]

_CONTROL = (",", ";", "not")
# From the facts up, each variable has a value, and a column has one type.
_ALWAYS = {("true", 0), *((name, 1) for name in ("nonvar", "ground", "atom", "atomic", "number", "integer", "float"))}
_NEVER = {("fail", 0), ("false", 0), ("var", 1)}
_CUT = ("!", 0)


class Mode(NamedTuple):
    """A mode declaration: for each argument its sign (+, +- or #) and type, or with no sign a constant."""

    name: str
    arguments: tuple[tuple[str, str], ...]

    @property
    def signature(self) -> Signature:
        return self.name, len(self.arguments)


@dataclass(frozen=True)
class Datalog:
    text: str
    modes: Sequence[Mode]  # those whose predicate can hold, each under the name of its relation


class _Rule(NamedTuple):
    program: Program
    head: Term
    body: Goals
    fault: InputError | None


class Rules:
    """The clauses of some files that are no facts."""

    def __init__(self) -> None:
        self._rules: dict[Signature, list[_Rule]] = defaultdict(list)
        self._count = 0

    @property
    def signatures(self) -> Collection[Signature]:
        return self._rules.keys()

    def add(self, program: Program, clause: Clause) -> None:
        assert clause.head
        for body in _alternatives(clause.body):
            self._count += 1
            if self._count > MAX_RULES:
                raise LimitError(f"There are over {MAX_RULES:,} rules. Write what they derive as facts.")
            if _NEVER.isdisjoint(map(signature, body)):
                goals = tuple(goal for goal in body if not _always_holds(goal))
                self._rules[signature(clause.head)].append(_Rule(program, clause.head, goals, clause.fault))

    def datalog(
        self, tables: Mapping[Signature, str], modes: Sequence[Mode], target: Signature | None, notes: list[str]
    ) -> Datalog:
        """Write the rules that the modes lead to, or without modes all. `tables` has the facts of each predicate."""
        rules = {name: own for name, own in self._rules.items() if name != target}

        def called(name: Signature) -> list[Signature]:
            return [callee for rule in rules.get(name, ()) for callee in _called(rule.body)]

        wanted = [mode.signature for mode in modes] or [name for name in rules if name[1]]
        needed = {*wanted, *reachable(wanted, called)}
        if spare := [f"{name}/{arity}" for name, arity in self._rules if (name, arity) not in needed & rules.keys()]:
            notes.append(f"Left out the rules for {listed(spare)}, which learning does not use.")
        rules = {name: own for name, own in rules.items() if name in needed}
        writer = _Writer({name: table for name, table in tables.items() if name != target}, rules, modes)
        lines = [line for name in rules for line in writer.definition(name)]
        named = [mode._replace(name=name) for mode in modes if (name := writer.names.get(mode.signature))]
        return Datalog("\n".join([*lines, *writer.domain_rules()]), named)


class _Writer:
    """Writes rules under the names of their relations, and makes them safe by the types of their modes."""

    def __init__(
        self, tables: Mapping[Signature, str], rules: Mapping[Signature, Sequence[_Rule]], modes: Sequence[Mode]
    ) -> None:
        self._tables, self._rules, self._modes = tables, rules, modes
        self.names = dict(tables)
        for name, arity in rules:
            taken = set(self.names.values())
            self.names[name, arity] = unused(f"{name}_{arity}" if name in taken else name, taken)
        self._domains: dict[str, str] = {}  # by type, the predicate that lists its values

    def definition(self, name: Signature) -> Iterator[str]:
        if name in self._tables:
            arguments = ", ".join(f"X{at}" for at in range(name[1]))
            own, table = written_symbol(self.names[name]), written_symbol(self._tables[name])
            yield f"{own}({arguments}) :- {table}({arguments})."
        for rule in self._rules[name]:
            if rule.fault:
                raise rule.fault
            body = rule.body
            if body and signature(body[-1]) == _CUT and self._only_tests(name):
                body = body[:-1]
            goals = [self._goal(rule, goal) for goal in body]
            goals = [*self._ranges(rule, body), *goals]
            yield f"{self._goal(rule, rule.head)}{' :- ' if goals else ''}{', '.join(goals)}."

    def domain_rules(self) -> Iterator[str]:
        for kind, domain in self._domains.items():
            yield from (f"{domain}(X) :- {atom}." for atom in self._columns_of(kind))

    def _goal(self, rule: _Rule, goal: Term) -> str:
        if goal.name in (",", "not") and goal.arguments:
            goals = ", ".join(self._goal(rule, inner) for inner in goal.arguments)
            return f"{'not ' if goal.name == 'not' else ''}({goals})"
        if any(part.kind == LIST for part in _parts(goal)):
            raise OutsideDatalog("A list in a rule", rule.program.place_of(goal.at))
        if goal.name in COMPARISONS and len(goal.arguments) == 2:
            return written_term(goal)[1:-1]
        if signature(goal) not in self.names or not goal.arguments:
            what = {"!": "A cut, !,", ";": "Either-or under not"}.get(goal.name)
            what = what or f"A call of {goal.name}/{len(goal.arguments)}, which has no table or rule here,"
            raise OutsideDatalog(what, rule.program.place_of(goal.at))
        if nested := next((one for one in goal.arguments if one.arguments and has_variables(one)), None):
            raise OutsideDatalog(f"The nested term {written_term(nested)[:80]}", rule.program.place_of(goal.at))
        arguments = (Term(SYMBOL, written_term(one), (), 0) if one.arguments else one for one in goal.arguments)
        return written_term(goal._replace(name=self.names[signature(goal)], arguments=tuple(arguments)))

    def _ranges(self, rule: _Rule, body: Goals) -> Iterator[str]:
        """Let each variable of the head that only a caller would give a value range over the values of its type."""
        atoms = [goal for goal in body if goal.name not in (*COMPARISONS, "not")]
        computed = [goal.arguments[0] for goal in body if goal.name == "is" and goal.arguments]
        computed += [side for goal in body if goal.name == "=" for side in goal.arguments if _is_settled(goal, atoms)]
        bound = {part.name for term in (*atoms, *computed) for part in _parts(term) if part.kind == VARIABLE}
        for at, argument in enumerate(rule.head.arguments):
            if argument.kind == VARIABLE and argument.name not in bound:
                kind = self._type_at(signature(rule.head), at)
                if argument.name == "_" or kind is None:
                    what = f"{argument.name}, which no atom of the rule or type of a mode gives a value,"
                    raise OutsideDatalog(what, rule.program.place_of(argument.at))
                name = written_symbol(unused(f"any_{kind}", set(self.names.values())))
                bound.add(argument.name)
                yield f"{self._domains.setdefault(kind, name)}({argument.name})"

    def _type_at(self, name: Signature, at: int) -> str | None:
        """Find an argument's type. A constant such as that of gteq(+charge, #float) ranges over the input's values."""
        for mode in (mode for mode in self._modes if mode.signature == name):
            inputs = [kind for sign, kind in mode.arguments if sign == "+"] if mode.arguments[at][0] == "#" else []
            for kind in filter(self._columns_of, [*inputs, mode.arguments[at][1]]):
                return kind
        return None

    def _columns_of(self, kind: str) -> list[str]:
        """Write an atom with X for each column of facts, or of a rule's output, that has a type."""
        atoms = [f"{written_symbol(self._tables[kind, 1])}(X)"] if (kind, 1) in self._tables else []
        for mode in (mode for mode in self._modes if mode.signature in self.names):
            is_stored = mode.signature not in self._rules
            for at, (sign, own) in enumerate(mode.arguments):
                if own == kind and (sign == "+-" or (sign and is_stored)):
                    arguments = ", ".join("X" if place == at else "_" for place in range(len(mode.arguments)))
                    atoms.append(f"{written_symbol(self.names[mode.signature])}({arguments})")
        return list(dict.fromkeys(atoms))

    def _only_tests(self, name: Signature) -> bool:
        """Tell whether a predicate is called only with all its values, so that a last cut changes nothing."""
        signs = {sign for mode in self._modes if mode.signature == name for sign, _ in mode.arguments}
        return bool(signs) and "+-" not in signs


def signature(term: Term) -> Signature:
    return term.name, len(term.arguments)


def has_variables(*terms: Term) -> bool:
    return any(term.kind == VARIABLE or (term.arguments and has_variables(*term.arguments)) for term in terms)


def _parts(term: Term) -> Iterator[Term]:
    yield term
    for argument in term.arguments:
        yield from _parts(argument)


def _is_settled(equality: Term, atoms: Sequence[Term]) -> bool:
    """Tell whether one side of an = has a value from the atoms."""
    known = {part.name for atom in atoms for part in _parts(atom)}
    return any(all(p.kind != VARIABLE or p.name in known for p in _parts(side)) for side in equality.arguments)


def _always_holds(goal: Term) -> bool:
    return signature(goal) in _ALWAYS or (signature(goal) == ("not", 1) and signature(goal.arguments[0]) in _NEVER)


def _called(goals: Goals) -> Iterator[Signature]:
    for goal in goals:
        yield from _called(goal.arguments) if goal.name in _CONTROL else [signature(goal)]


def _alternatives(goals: Goals) -> Iterator[Goals]:
    """Multiply out the ; in a body, which gives one conjunction for each alternative."""

    def ways(goal: Term) -> list[Goals]:
        if goal.kind != COMPOUND or goal.name not in (",", ";"):
            return [(goal,)]
        branches = [goal.arguments] if goal.name == "," else [(branch,) for branch in goal.arguments]
        return list(islice((way for branch in branches for way in _alternatives(branch)), MAX_RULES + 1))

    return (tuple(goal for part in chosen for goal in part) for chosen in product(*map(ways, goals)))

"""The files of Aleph's and Popper's tasks, and what their declarations say to learn."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from xdmsql.errors import InputError, Place, counted, listed
from xdmsql.language.prolog import (
    COMPOUND,
    LIST,
    NUMBER,
    SYMBOL,
    VARIABLE,
    Clause,
    OutsideDatalog,
    Program,
    Term,
    written_symbol,
    written_term,
)
from xdmsql.readers.datalog_rules import Datalog, Mode, Signature, signature
from xdmsql.readers.files import File
from xdmsql.schema.layout import Task

KNOWLEDGE, POSITIVES, NEGATIVES, EXAMPLES, BIAS = "knowledge", "pos", "neg", "examples", "bias"

_ALEPH_FILES = {".b": KNOWLEDGE, ".f": POSITIVES, ".n": NEGATIVES}
_POPPER_FILES = {"bk": KNOWLEDGE, "exs": EXAMPLES, "bias": BIAS}
_ALEPH_SIGNS = {"+": "+", "-": "+-", "#": "#"}  # Aleph's output may be a variable that is already there
_ALEPH_SETTINGS = {"minpos": "min-cover", "minacc": "accuracy", "noise": "noise", "i": "depth"}
_CONSULTS = ("consult", "ensure_loaded", "include")
_ARITY_DIGITS = 2
_UNTYPED = "object"


def part_of_task(file: File) -> str:
    """Tell from a file's name which part of a task it is, if any."""
    return _ALEPH_FILES.get(file.ending) or _POPPER_FILES.get(file.stem, "")


def with_examples(files: Sequence[File]) -> list[File]:
    """Add the .f and .n that lie beside a .b, as Aleph does, and put the examples after the declarations."""
    found = list(files)
    if not any(part_of_task(file) in (POSITIVES, NEGATIVES) for file in files):
        beside = (
            file.path.with_suffix(end) for file in files if file.path and file.ending == ".b" for end in (".f", ".n")
        )
        found += [File.at(path) for path in beside if path.is_file()]
    if len(tasks := [file.label for file in files if file.ending == ".b"]) > 1:
        raise InputError(f"{listed(tasks)} are several tasks. Load one .b at a time.")
    return sorted(found, key=lambda file: part_of_task(file) in (POSITIVES, NEGATIVES, EXAMPLES))


class Bias:
    """Gathers Aleph's directives, or the facts of Popper's bias.pl."""

    def __init__(self) -> None:
        self._heads: dict[Signature, Mode] = {}
        self._bodies: list[tuple[Program, Term]] = []
        self._determinations: dict[Signature, set[Signature]] = defaultdict(set)
        self._settings: dict[str, str] = {}
        self._consulted: list[tuple[str, Place | None]] = []
        self._constants: set[tuple[str, str]] = set()  # that examples have where their mode has a #
        self._facts: dict[Signature, list[Term]] = defaultdict(list)
        self._derivations: list[Clause] = []
        self._constraints = 0

    def add_aleph(self, program: Program, directive: Clause) -> bool:
        """Take what a directive declares, and tell whether there was anything."""
        if directive.fault and directive.body[0].name in ("mode", "modeb", "modeh"):
            raise directive.fault
        return sum(self._declare(program, goal) for goal in directive.body) > 0

    def add_popper(self, clause: Clause) -> None:
        head = clause.head
        if head and not clause.fault and not clause.body:
            self._facts[signature(head)].append(head)
        elif head and head.name in ("body_pred", "type", "direction") and len(clause.body) == 1:
            self._derivations.append(clause)
        else:
            self._constraints += 1

    def consulted(self, file: File, known: Sequence[File]) -> list[File]:
        """Give the files that the last one's directives name. Only those within its own folder are read."""
        paths = dict.fromkeys(one.path.resolve() for one in known if one.path)
        count = len(paths)
        for name, place in self._consulted:
            folder = (file.path or Path()).resolve().parent
            choices = ((folder / one).resolve() for one in (f"{name}.pl", name))
            path = next((one for one in choices if file.path and one.is_relative_to(folder) and one.is_file()), None)
            if path is None:
                raise InputError(f"There is no file {name} within this one's folder. Copy it there.", place)
            paths[path] = None
        self._consulted.clear()
        return list(map(File.at, list(paths)[count:]))

    def head_constants(self, name: str, values: Sequence[str]) -> Iterator[tuple[str, str]]:
        """Give the new values that an example has where its mode has a #, each with the table for a body to test."""
        head = self._heads.get((name, len(values)))
        for (sign, kind), value in zip(head.arguments if head else (), values, strict=False):
            if sign == "#" and (kind, value) not in self._constants:
                self._constants.add((kind, value))
                yield f"is_{kind}", value

    def modes(self, target: Signature, notes: list[str]) -> list[Mode]:
        """List the modes of the literals that a clause for the target may have."""
        if self._constraints:
            notes.append(f"Left out {counted(self._constraints, 'rule')} of bias.pl, for Popper's own search.")
        if self._facts:
            return list(self._popper_modes(target))
        allowed = self._determinations[target]
        terms = [(program, term) for program, term in self._bodies if signature(term) in allowed or not allowed]
        modes = [_aleph_mode(program, term) for program, term in terms if term.name != "not"]
        head = self._heads.get(target)
        constants = (kind for sign, kind in (head.arguments if head else ()) if sign == "#")
        return [*modes, *(Mode(f"is_{kind}", (("+", kind), ("#", kind))) for kind in constants)]

    def task(self, target: Signature, positives: str, negatives: str, rules: Datalog, notes: list[str]) -> Task:
        head = self._heads.get(target)
        types = [kind for _, kind in head.arguments] if head else self._types(target)
        modes = _usable(rules.modes, types)
        recurs = target in self._determinations[target] or ("enable_recursion", 0) in self._facts
        settings = {**self._settings, "recursion": "YES" if recurs else "NO"}
        for fact in self._facts.get(("max_body", 1), ()):
            settings["max-literals"] = fact.arguments[0].name
        own = Mode(positives, tuple(("+", kind) for kind in types))
        texts = list(dict.fromkeys(map(_written, [own, *modes]))) if modes else []
        notes.append(f"The task is to learn {target[0]}/{target[1]}, with {counted(len(modes), 'mode')}.")
        if not negatives:
            notes.append("Warning: there is no negative example, so all other tuples will count as negative.")
        return Task(rules.text, positives, negatives, tuple(types) if modes else (), tuple(texts), settings)

    def _declare(self, program: Program, goal: Term) -> bool:
        match goal.name, goal.arguments:
            case "modeh" | "modeb" | "mode", (_, term) if term.kind == COMPOUND:
                if goal.name != "modeb" and all(one.name in _ALEPH_SIGNS and one.arguments for one in term.arguments):
                    self._heads.setdefault(signature(term), _aleph_mode(program, term))
                self._bodies += [(program, term)] if goal.name != "modeh" else []
            case "determination", (head, body) if (target := _indicated(head)) and (other := _indicated(body)):
                self._determinations[target].add(other)
            case "set", (name, value) if name.name in _ALEPH_SETTINGS and value.kind == NUMBER:
                self._settings[_ALEPH_SETTINGS[name.name]] = value.name
            case "set", (name, value) if name.name == "clauselength" and value.name.isdecimal():
                self._settings["max-literals"] = str(max(int(value.name[:4]) - 1, 1))
            case _ if goal.kind == LIST or goal.name in _CONSULTS:
                names = (one for part in goal.arguments for one in (part.arguments if part.kind == LIST else [part]))
                self._consulted += [(one.name, program.place_of(goal.at)) for one in names if one.kind == SYMBOL]
            case _:
                return False
        return True

    def _popper_modes(self, target: Signature) -> Iterator[Mode]:
        """Without directions, any one argument may be the input."""
        for clause in self._derivations:
            assert clause.head
            self._facts[signature(clause.head)] += _derived(clause.head, clause.body[0], self._facts)
        declared = (_signature_of(*fact.arguments) for fact in self._facts["body_pred", 2])
        for name in dict.fromkeys(filter(None, declared)):
            types, directions = self._types(name), self._tuple("direction", name)
            inputs = [[at == one for at in range(name[1])] for one in range(name[1])]
            for chosen in [[one == "in" for one in directions]] if "in" in directions else inputs:
                signs = ("+" if is_input else "+-" for is_input in chosen)
                yield Mode(name[0], tuple(zip(signs, types, strict=True)))

    def _types(self, name: Signature) -> list[str]:
        return self._tuple("type", name) or [_UNTYPED] * name[1]

    def _tuple(self, declaration: str, name: Signature) -> list[str]:
        given = (
            fact.arguments[1] for fact in self._facts.get((declaration, 2), ()) if fact.arguments[0].name == name[0]
        )
        tuples = ([one.name for one in term.arguments] or [term.name] for term in given)
        return next((words for words in tuples if len(words) == name[1]), [])


def _aleph_mode(program: Program, term: Term) -> Mode:
    arguments = []
    for argument in term.arguments:
        if argument.name in _ALEPH_SIGNS and [one.kind for one in argument.arguments] == [SYMBOL]:
            arguments.append((_ALEPH_SIGNS[argument.name], argument.arguments[0].name))
        elif argument.kind in (SYMBOL, NUMBER):
            arguments.append(("", written_term(argument)))
        else:
            raise OutsideDatalog(f"The mode argument {written_term(argument)[:80]}", program.place_of(term.at))
    return Mode(term.name, tuple(arguments))


def _indicated(term: Term) -> Signature | None:
    """Read name/arity."""
    return _signature_of(*term.arguments) if signature(term) == ("/", 2) else None


def _signature_of(name: Term, arity: Term) -> Signature | None:
    return (name.name, int(arity.name)) if arity.name.isdecimal() and len(arity.name) <= _ARITY_DIGITS else None


def _derived(head: Term, condition: Term, facts: dict[Signature, list[Term]]) -> list[Term]:
    """Apply a rule such as body_pred(C, 1) :- constant(C, _) to the facts."""

    def filled(term: Term, values: dict[str, Term]) -> Term:
        if term.kind == VARIABLE:
            return values.get(term.name, term)
        return term._replace(arguments=tuple(filled(argument, values) for argument in term.arguments))

    pairs = ([*zip(condition.arguments, fact.arguments, strict=True)] for fact in facts.get(signature(condition), ()))
    met = (own for own in pairs if all(wanted.kind == VARIABLE or wanted.name == one.name for wanted, one in own))
    return [filled(head, {wanted.name: one for wanted, one in own}) for own in met]


def _usable(modes: Sequence[Mode], types: Sequence[str]) -> list[Mode]:
    """Keep the modes whose inputs the head, or another such mode, can give."""
    known = set(types)
    while True:
        usable = [mode for mode in modes if known >= {kind for sign, kind in mode.arguments if sign == "+"}]
        given = {kind for mode in usable for sign, kind in mode.arguments if sign == "+-"}
        if given <= known:
            return usable
        known |= given


def _written(mode: Mode) -> str:
    def argument(sign: str, kind: str) -> str:
        return "#" if sign == "#" else sign + written_symbol(kind) if sign else kind

    return f"{written_symbol(mode.name)}({', '.join(argument(*one) for one in mode.arguments)})"

"""Prolog files: flat facts, ground clauses that are one example each, nested terms, rules and tasks."""

import marshal
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import IO

from xdmsql.errors import InputError, LimitError, Place, XdmError, counted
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
    Unfinished,
    written_term,
)
from xdmsql.readers.datalog_rules import Rules, Signature, has_variables
from xdmsql.readers.delimited import MAX_COLUMNS
from xdmsql.readers.files import MAX_FIELD, File
from xdmsql.readers.prolog_tasks import BIAS, EXAMPLES, NEGATIVES, POSITIVES, Bias, part_of_task, with_examples
from xdmsql.readers.sheet import Batch, Sheet, SheetOptions
from xdmsql.readers.text_files import text_lines
from xdmsql.readers.type_inference import POINT, READINGS
from xdmsql.schema.layout import EXAMPLE, Task
from xdmsql.schema.names import distinct, unused

MAX_PREDICATES = 500

_PLAIN = "plain"  # the role of facts outside examples. Those within them have EXAMPLE.
_BLOCK = 2**15
_HELD_ROWS = 50_000
_SIGNATURE = re.compile(r"^[ \t]*%+[ \t]*(\w+)\((\w+(?:[ \t]*,[ \t]*\w+)*)\)\.?[ \t\r]*$", re.MULTILINE)
_NUMBERS = [r for r in READINGS if r.type != "boolean" and (r.usual or r.convention == POINT)]


@dataclass
class _Predicate:
    name: str
    columns: list[str]
    rows: list[list[str]] = field(default_factory=list)
    spooled: list[int] = field(default_factory=list)


class Facts:
    """Sorts the facts of some files into tables. They wait in `spool`, since tables are copied one at a time."""

    def __init__(self, spool: IO[bytes], options: SheetOptions, notes: list[str]) -> None:
        self._spool = spool
        self._options = options
        self._notes = notes
        self._predicates: dict[tuple[str, int, str], _Predicate] = {}  # by name, arity and role
        self._rules, self._bias, self._is_task = Rules(), Bias(), False
        self._signatures: dict[tuple[str, int], list[str]] = {}
        self._examples: set[str] = set()
        self._numbers: set[str] = set()
        self._terms = 0
        self._held = 0

    def read_all(self, files: Sequence[File]) -> Task | None:
        """Read the facts of some files, and give what they say beside those: rules, or a task of Aleph or Popper."""
        pending = with_examples(files)
        self._is_task = any(map(part_of_task, pending))
        for file in pending:
            self._read(file)
            pending += self._bias.consulted(file, pending)
        labelled = [identity for identity in self._predicates if identity[2] == POSITIVES]
        target = labelled[0][:2] if labelled else None
        modes = self._bias.modes(target, self._notes) if target else []
        rules = self._rules.datalog(self._named_tables(target), modes, target, self._notes)
        if not target:
            return Task(rules.text) if rules.text else None
        positives, negatives = (self._predicates.get((*target, role)) for role in (POSITIVES, NEGATIVES))
        assert positives
        return self._bias.task(target, positives.name, negatives.name if negatives else "", rules, self._notes)

    def _read(self, file: File) -> None:
        role, directives = part_of_task(file), 0
        for program, clause in self._clauses(file):
            head = clause.head
            try:
                if role == BIAS:
                    self._bias.add_popper(clause)
                elif head is None:
                    directives += not (self._is_task and self._bias.add_aleph(program, clause))
                elif clause.fault and (
                    role in (POSITIVES, NEGATIVES, EXAMPLES) or not isinstance(clause.fault, OutsideDatalog)
                ):
                    raise clause.fault
                elif role in (POSITIVES, NEGATIVES, EXAMPLES):
                    self._add_labelled(program, clause, role)
                elif clause.more_heads:
                    self._add_object(program, (head, *clause.more_heads, *clause.body))
                elif clause.fault or (clause.body and self._is_task) or has_variables(head, *clause.body):
                    self._rules.add(program, clause)
                elif clause.body:
                    self._add_example(program, head, clause.body)
                else:
                    self._add_fact(program, head)
            except XdmError as error:  # finding a line is slow, so it waits for an error
                error.place = error.place or program.place_of(head.at if head else 0)
                raise
        if directives:
            self._notes.append(f"{file.label}: {counted(directives, 'directive')} left out.")

    def _add_labelled(self, program: Program, clause: Clause, role: str) -> None:
        """Add an example of a task, which Popper wraps in pos or neg."""
        example = clause.head
        assert example
        if role == EXAMPLES and example.name in (POSITIVES, NEGATIVES) and len(example.arguments) == 1:
            role, (example,) = example.name, example.arguments
        if role == EXAMPLES or clause.body or example.kind != COMPOUND or not example.arguments:
            raise InputError("An example is a fact such as east(t1), and in exs.pl pos(east(t1)) or neg(east(t2)).")
        values = [self._value(program, argument) for argument in example.arguments]
        self._add(example.name, values, None, role=role)
        for table, value in self._bias.head_constants(example.name, values):
            self._add(table, [value, value], ["term", "value"])

    def _named_tables(self, target: Signature | None) -> dict[Signature, str]:
        """Give the tables of facts by predicate. Examples and rules get the predicate's own name, where it is taken."""
        reserved = {name for name, _ in (*self._rules.signatures, *filter(None, [target]))}
        taken = {predicate.name for predicate in self._predicates.values()} | reserved
        for (name, arity, role), predicate in self._predicates.items():
            if role == POSITIVES and (name, arity) == target:
                predicate.name = name
            elif predicate.name in reserved:
                predicate.name = unused(f"{name}_fact", taken)
                taken.add(predicate.name)
        return {key[:2]: one.name for key, one in self._predicates.items() if key[2] in (_PLAIN, EXAMPLE)}

    def sheets(self, label: str) -> Iterator[tuple[str, Sheet]]:
        if not self._predicates:
            raise InputError("The file holds no facts.", Place(label))
        self._flush()
        for predicate in self._predicates.values():
            batches = self._batches(predicate)
            yield (
                predicate.name,
                Sheet(label, predicate.columns, batches, self._options, self._notes, readings=_NUMBERS, has_gaps=False),
            )

    def _clauses(self, file: File) -> Iterator[tuple[Program, Clause]]:
        """Parse a file a block of lines at a time. A block that ends within a clause is read again with more."""
        with text_lines(file, self._options.encoding, self._notes) as lines:
            block: list[str] = []
            first, size, wanted, ended = 1, 0, _BLOCK, False
            while not ended:
                line = next(lines, "")
                block.append(line)
                size, ended = size + len(line), not line
                if size > MAX_FIELD:
                    raise LimitError(f"A clause is longer than {MAX_FIELD:,} characters.", Place(file.label, first))
                if ended or (size >= wanted and "." in line):
                    program = Program("".join(block), Place(file.label, first))
                    try:
                        clauses = list(program.clauses(in_file=True))
                    except Unfinished:
                        if ended:
                            raise
                        wanted = size + (1 if size < 2 * _BLOCK else size // 8)
                        continue
                    for name, columns in _SIGNATURE.findall(program.text):
                        names = distinct([EXAMPLE, *map(str.strip, columns.split(","))])[1:]
                        self._signatures.setdefault((name, len(names)), names)
                    yield from ((program, clause) for clause in clauses)
                    first, size, wanted, block = first + len(block), 0, _BLOCK, []

    def _add_example(self, program: Program, head: Term, body: tuple[Term, ...]) -> None:
        """Add a clause as one example. Its facts get a hidden column, so two examples can both have a car c1."""
        named = head.arguments and not head.arguments[0].arguments
        example = self._value(program, head.arguments[0]) if named else str(len(self._examples) + 1)
        if example in self._examples:
            raise program.error(
                head, f"A clause is one example, named by its head's first argument, and {example} repeats."
            )
        self._examples.add(example)
        self._add("example", [example, head.name], ["id", "class"])
        self._add_fact(program, head, None if named else example)
        for goal in body:
            self._add_fact(program, goal, example)

    def _add_object(self, program: Program, facts: tuple[Term, ...]) -> None:
        """A clause with several heads labels several parts of one example, so its heads join only within it too."""
        example = unused(f"object_{len(self._examples) + 1}", self._examples)
        self._examples.add(example)
        self._add("example", [example, "object"], ["id", "class"])
        for fact in facts:
            self._add_fact(program, fact, example)

    def _add_fact(self, program: Program, fact: Term, example: str | None = None) -> None:
        if (
            fact.kind not in (COMPOUND, SYMBOL)
            or not (fact.name[:1].isalnum() or fact.name[:1] == "_")
            or fact.name == "not"
        ):
            raise program.error(fact, "Only facts such as car(t1, c1) can stand here.")
        values = [self._value(program, argument) for argument in fact.arguments]
        if values or example:
            self._add(fact.name, values, None, example)
        else:
            self._add("proposition", [fact.name], ["name"])

    def _value(self, program: Program, term: Term) -> str:
        """Give a term's cell. A compound or list becomes an id, and its parts become rows of arg and member."""
        if term.kind == VARIABLE:
            raise program.error(term, f"{term.name} is a variable, and examples have none. Write a constant.")
        if term.kind not in (COMPOUND, LIST):
            return term.name
        if self._is_task and not has_variables(term):  # so that equal terms join, as they unify in Prolog
            return written_term(term)
        self._terms += 1
        own = f"{'list' if term.kind == LIST else term.name}#{self._terms}"
        if term.kind == COMPOUND:
            self._add("functor", [own, term.name, str(len(term.arguments))], ["term", "name", "arity"])
        for position, argument in enumerate(term.arguments, 1):
            value = self._value(program, argument)
            if argument.kind == NUMBER and value not in self._numbers:
                # The parts of terms share one column, which is text. This gives back a number to compare.
                self._numbers.add(value)
                self._add("number", [value, value], ["part", "value"])
            if term.kind == LIST:
                self._add("member", [value, own], ["element", "list"])
                self._add("nth1", [str(position), own, value], ["position", "list", "element"])
            else:
                self._add("arg", [str(position), own, value], ["position", "term", "value"])
        return own

    def _add(
        self, name: str, values: list[str], columns: list[str] | None, example: str | None = None, role: str = _PLAIN
    ) -> None:
        predicate = self._predicates.get(identity := (name, len(values), role if example is None else EXAMPLE))
        if predicate is None:
            if (name, len(values), EXAMPLE if example is None else _PLAIN) in self._predicates:
                raise InputError(
                    f"{name} stands both in examples and as a fact outside them. Move those facts to BACKGROUND."
                )
            if len(self._predicates) == MAX_PREDICATES:
                raise LimitError(f"There are over {MAX_PREDICATES} predicates. Make some of their names arguments.")
            if len(values) > MAX_COLUMNS:
                raise LimitError(f"{name} has over {MAX_COLUMNS:,} arguments. Put some in a list.")
            columns = (
                columns or self._signatures.get((name, len(values))) or [f"arg{n + 1}" for n in range(len(values))]
            )
            taken = [known.name for known in self._predicates.values()]
            table = name if role == _PLAIN else f"{name}_{role}"
            table = unused(f"{table}_{len(values)}" if table in taken else table, taken)
            predicate = self._predicates[identity] = _Predicate(
                table, columns if example is None else [*columns, EXAMPLE]
            )
        predicate.rows.append(values if example is None else [*values, example])
        self._held += 1
        if self._held >= _HELD_ROWS:
            self._flush()

    def _flush(self) -> None:
        for predicate in (predicate for predicate in self._predicates.values() if predicate.rows):
            predicate.spooled.append(self._spool.tell())
            marshal.dump(predicate.rows, self._spool)
            predicate.rows = []
        self._held = 0

    def _batches(self, predicate: _Predicate) -> Iterator[Batch]:
        for offset in predicate.spooled:
            self._spool.seek(offset)
            yield Batch(list(zip(*marshal.load(self._spool), strict=True)))

"""Prolog files: flat facts, ground clauses that are one example each, and nested terms and lists."""

import marshal
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import IO

from xdmsql.errors import InputError, LimitError, Place, XdmError, counted
from xdmsql.language.prolog import COMPOUND, LIST, NUMBER, SYMBOL, VARIABLE, Clause, Program, Term, Unfinished
from xdmsql.readers.delimited import MAX_COLUMNS
from xdmsql.readers.files import MAX_FIELD, File, text_lines
from xdmsql.readers.sheet import Batch, Sheet, SheetOptions
from xdmsql.readers.type_inference import POINT, READINGS
from xdmsql.schema.layout import EXAMPLE, Task
from xdmsql.schema.names import distinct, unused

MAX_PREDICATES = 500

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
        self._predicates: dict[tuple[str, int, bool], _Predicate] = {}
        self._signatures: dict[tuple[str, int], list[str]] = {}
        self._examples: set[str] = set()
        self._numbers: set[str] = set()
        self._terms = 0
        self._held = 0

    def read_all(self, files: Sequence[File]) -> Task | None:
        """Read the facts of some files, and give what they say beside those."""
        for file in files:
            self.read(file)
        return None

    def read(self, file: File) -> None:
        directives = 0
        for program, clause in self._clauses(file):
            if clause.head is None:
                directives += 1
                continue
            try:
                if clause.more_heads:
                    self._add_object(program, (clause.head, *clause.more_heads, *clause.body))
                elif clause.body:
                    self._add_example(program, clause.head, clause.body)
                else:
                    self._add_fact(program, clause.head)
            except XdmError as error:  # finding a line is slow, so it waits for an error
                error.place = error.place or program.place_of(clause.head.at)
                raise
        if directives:
            self._notes.append(f"{file.label}: {counted(directives, 'directive')} left out.")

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
                        clauses = list(program.clauses(several_heads=True))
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
            raise program.error(fact, "Only facts such as car(t1, c1) can be loaded. Rules go in BACKGROUND.")
        values = [self._value(program, argument) for argument in fact.arguments]
        if values or example:
            self._add(fact.name, values, None, example)
        else:
            self._add("proposition", [fact.name], ["name"])

    def _value(self, program: Program, term: Term) -> str:
        """Give a term's cell. A compound or list becomes an id, and its parts become rows of arg and member."""
        if term.kind == VARIABLE:
            raise program.error(term, f"{term.name} is a variable, and facts have none. Rules go in BACKGROUND.")
        if term.kind not in (COMPOUND, LIST):
            return term.name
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

    def _add(self, name: str, values: list[str], columns: list[str] | None, example: str | None = None) -> None:
        predicate = self._predicates.get(identity := (name, len(values), example is not None))
        if predicate is None:
            if (name, len(values), example is None) in self._predicates:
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
            table = unused(f"{name}_{len(values)}" if name in taken else name, taken)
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
            yield Batch(list(zip(*marshal.load(self._spool), strict=True)), lambda _: None)

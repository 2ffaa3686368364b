"""Prolog's syntax, in which facts, background rules, atomsets and modes are all written.

The parser is by hand because a batch has thousands of atomsets, and a parser generator takes longer over them than
the server takes to count them.
"""

import re
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from xdmsql.errors import InputError, LimitError, Place
from xdmsql.language.values import NO_CHARACTER
from xdmsql.language.variables import PLACEHOLDER

MAX_DEPTH = 100
VARIABLE, SYMBOL, NUMBER, COMPOUND, LIST = "variable", "symbol", "number", "compound", "list"

COMPARISONS = {
    **dict.fromkeys(("=", "==", "=:=", "is"), "="),
    **dict.fromkeys(("\\=", "\\==", "=\\=", "!=", "<>"), "<>"),
    **dict.fromkeys(("=<", "<="), "<="),
    **{operator: operator for operator in ("<", ">", ">=")},
}
_BINDING = {**dict.fromkeys(COMPARISONS, 1), "+": 2, "-": 2, "*": 3, "/": 3, "//": 3, "mod": 3}
# A backslash may close a character's code, and then escapes nothing.
ESCAPE = r"\\(?>x[0-9a-fA-F]+\\?|[0-7]+\\?|.)"
_QUOTED = re.compile(rf"""'(?>[^'\\]|{ESCAPE}|'')*+'|"(?>[^"\\]|{ESCAPE}|"")*+\"""", re.DOTALL)
_CODE = r"\\u[0-9a-fA-F]{4}|\\U[0-9a-fA-F]{8}"
# A character's code (0'a), a number in another base (0x1F, 16'FF), or one with grouped digits (1_000).
_OTHER_NUMBER = re.compile(
    rf"""
    0' (?: {_CODE} | {ESCAPE} | '' | . )
    | (?: 0x[0-9a-fA-F]+(?:_[0-9a-fA-F]+)* | 0o[0-7]+(?:_[0-7]+)* | 0b[01]+(?:_[01]+)* | [1-9][0-9]?'[0-9a-zA-Z]+
        | [0-9]+(?:_[0-9]+)+(?:\.[0-9]+)? ) (?!\w)
    """,
    re.VERBOSE | re.DOTALL,
)
# A quote or comment that is never closed takes the rest of the text, or each further one would search all of it.
_TOKEN = re.compile(
    rf"""
    \s* (?> (?: %[^\n]* | /\*.*?\*/ ) \s* )*+
    ( [(),] | (?=[0-9]+['_xob]) (?: {_OTHER_NUMBER.pattern} )
    | \d{{4}}-\d\d-\d\d | \d+(?:\.\d+)?(?:[eE][-+]?\d+)?(?!\w) | [a-z]\w*(?:-[a-z]\w*)* | \w+
    | {_QUOTED.pattern} | ['"].*
    | [:?]- | \\\+ | \\==? | =[:\\]= | [=!<>]= | =< | <> | // | \+- | /\*.* | \S | \Z )
    """,
    re.VERBOSE | re.DOTALL,
)
_NUMBER = re.compile(r"[0-9]+(\.[0-9]+)?([eE][-+]?[0-9]{1,3})?")
_PLAIN_SYMBOL = re.compile(r"(?!(not|is|mod)$)[a-z][A-Za-z0-9_]*")
_SIMPLE_GOAL = re.compile(r"\w[\w\s\\=<>]*+(?:\([\w\s,:.<>=-]*+\))?")
_SIMPLE_GOALS = re.compile(rf"\s*+{_SIMPLE_GOAL.pattern}(?>\s*+,\s*+{_SIMPLE_GOAL.pattern})*+\s*+")
_IN_QUOTES = {quote: re.compile(rf"{_CODE}|\\(?:c|\r?\n)\s*|{ESCAPE}|{quote * 2}", re.DOTALL) for quote in "'\""}
# \c, and a backslash at a line's end, skip the white space after them.
_CHARACTERS = dict(zip("abefnrstv", "\a\b\x1b\f\n\r \t\v", strict=True)) | dict.fromkeys("c\r\n", "")
# Any other dot is part of an operator, as in =.. or 1..5.
_FULL_STOP = re.compile(r"(?<![-+*\\^<>=~:.?@#&$])\.(?![^\s%])")


class Term(NamedTuple):
    kind: str
    name: str  # a compound's may be an operator; "," is a conjunction and ":" a named argument
    arguments: tuple["Term", ...]
    at: int  # the number of its token


class Clause(NamedTuple):
    head: Term | None  # None for a directive, whose body is only its first word unless it is plain goals
    body: tuple[Term, ...]
    more_heads: tuple[Term, ...] = ()  # of an object with several labelled parts: black(x1), white(x2) :- ….
    fault: InputError | None = None  # why a file's clause was passed over. Its head's arguments are then all _.


class Unfinished(InputError):
    """The text ends within a clause."""


class OutsideDatalog(InputError):
    """The text is Prolog, but has what Datalog lacks."""

    def __init__(self, what: str, place: Place | None = None) -> None:
        advice = "Rules may have only constants and variables as arguments, comparisons, arithmetic and not."
        super().__init__(f"{what} is outside Datalog. {advice}", place)


@dataclass(frozen=True)
class Program:
    """A Prolog text, with the place where it starts."""

    text: str
    place: Place | None = None

    def place_of(self, at: int) -> Place | None:
        if self.place is None or self.place.line is None:
            return self.place
        start = self._token_starts[at] if at < len(self._token_starts) else None
        return Place(self.place.file, self.place.line + self.text.count("\n", 0, start))

    @cached_property
    def _token_starts(self) -> list[int]:
        return [token.start(1) for token in _TOKEN.finditer(self.text)]

    def error(self, term: Term, message: str) -> InputError:
        return InputError(message, self.place_of(term.at))

    def clauses(self, *, in_file: bool = False) -> Iterator[Clause]:
        """Parse clauses. Those `in_file` may have several heads, ; and cuts, and one that fails gives its `fault`."""
        parser = _Parser(self, in_file=in_file)
        while parser.token:
            yield parser.clause_or_fault() if in_file else parser.clause()

    def disjunctive_clause(self) -> tuple[tuple[Term, ...], tuple[Term, ...]]:
        """Parse `a ; b :- c, d` into heads and body. The head `false` and the body `true` are empty."""
        parser = _Parser(self)
        heads = () if parser.take("false") else parser.goals(";")
        parser.expect(":-", ":-")
        body = () if parser.take("true") else parser.goals()
        parser.take(".")
        parser.expect("", "a comma")
        return heads, body

    def goals(self) -> tuple[Term, ...]:
        parser = _Parser(self)
        goals = parser.goals()
        parser.take(".")
        parser.expect("", "a comma")
        return goals


def simple_goals(text: str) -> list[str]:
    """Split a text into goals, or give none if a quote, comment or nesting makes them hard to tell apart."""
    return _SIMPLE_GOAL.findall(text) if _SIMPLE_GOALS.fullmatch(text) else []


def written_symbol(text: str) -> str:
    if _PLAIN_SYMBOL.fullmatch(text) and "\n" not in text:
        return text
    escaped = text.replace("\\", "\\\\").replace("'", "\\'")
    return "'" + re.sub(r"[\x00-\x1f\x7f\ufffe\uffff]", lambda match: f"\\x{ord(match[0]):x}\\", escaped) + "'"


def written_term(term: Term) -> str:
    """Write a term so that it parses as the same."""
    arguments = [written_term(argument) for argument in term.arguments]
    if term.kind == LIST:
        return f"[{', '.join(arguments)}]"
    if term.kind != COMPOUND:
        return written_symbol(term.name) if term.kind == SYMBOL else term.name
    if term.name == "," or (term.name in _BINDING and len(arguments) == 2):
        return f"({(', ' if term.name == ',' else f' {term.name} ').join(arguments)})"
    name = term.name if term.name in _OPENERS else written_symbol(term.name)
    return f"{name}({', '.join(arguments)})"


def with_values(text: str, values: Mapping[str, str]) -> str:
    """Put each $NAME's value in as one constant. Comments, and quotes without a $NAME, stay as they are."""
    if "$" not in text:
        return text

    def token(match: re.Match[str]) -> str:
        if "$" in match[1] and _QUOTED.fullmatch(match[1]):
            filled = PLACEHOLDER.sub(lambda name: values.get(name[1], name[0]), inside := unquoted(match[1]))
            return match[0] if filled == inside else match[0].removesuffix(match[1]) + written_symbol(filled)
        return match[0]

    pieces, at = [], 0
    while at < len(text) and (match := _TOKEN.match(text, at)):
        if (name := PLACEHOLDER.match(text, match.start(1))) and (value := values.get(name[1])) is not None:
            constant = value if _NUMBER.fullmatch(value.removeprefix("-")) else written_symbol(value)
            pieces.append(text[at : name.start()] + constant)
            at = name.end()
        else:
            pieces.append(token(match))
            at = match.end()
    return "".join(pieces)


def unquoted(token: str) -> str:
    """Give the text that a quoted token stands for, with the escapes of ISO Prolog and SWI-Prolog."""
    return _IN_QUOTES[token[0]].sub(_unescaped, token[1:-1])


def _unescaped(match: re.Match[str]) -> str:
    escape = match[0]
    if escape[0] != "\\":
        return escape[0]  # a doubled quote
    mark = escape[1]
    if mark in _CHARACTERS:
        return _CHARACTERS[mark]
    if not mark.isalnum():
        return mark
    if mark in "01234567":
        code = int(escape.strip("\\"), 8)
    elif mark in "xuU" and len(escape) > 2:
        code = int(escape[2:].rstrip("\\"), 16)
    else:
        raise InputError(f"\\{mark} starts no escape here. For a backslash, write two.")
    if code > sys.maxunicode:
        raise InputError(f"The escape {escape[:20]} stands for no character of a text.")
    return chr(code)


def _in_decimal(token: str) -> str:
    """Spell a match of `_OTHER_NUMBER` as SQL reads it."""
    if token.startswith("0'"):
        character = _IN_QUOTES["'"].sub(_unescaped, token[2:])
        if len(character) != 1:
            raise InputError("0' must stand before one character.")
        return str(ord(character))
    base, _, digits = token.rpartition("'")
    if not base and token[1] not in "xob":
        return token.replace("_", "")
    try:
        return str(int(digits, int(base or 0)))
    except ValueError:
        raise InputError(f"{token[:40]} is no number. If it is a name, quote it.") from None


class _Parser:
    def __init__(self, program: Program, *, in_file: bool = False) -> None:
        self._program = program
        self._in_file = in_file
        self._tokens: list[str] = [*_TOKEN.findall(program.text), ""]
        last = max(self._tokens.index("") - 1, 0)
        if (opener := re.match(r"""['"]|/\*""", self._tokens[last])) and not _QUOTED.fullmatch(self._tokens[last]):
            self._tokens[last] = opener[0]
        self._at = 0
        self._depth = 0
        self.token = self._tokens[0]

    def take(self, token: str) -> bool:
        if self.token != token:
            return False
        self._advance()
        return True

    def expect(self, token: str, wanted: str) -> None:
        if not self.take(token):
            raise self._unexpected(wanted)

    def clause(self) -> Clause:
        if self.take(":-") or self.take("?-"):
            return self._directive()
        head = self._term(0)
        more_heads = self.goals() if self._in_file and self.take(",") else ()
        if more_heads and self.token != ":-":
            raise self._unexpected(":-")
        body = self._body() if self.take(":-") else ()
        self.expect(".", "a full stop")
        return Clause(head, body, more_heads)

    def clause_or_fault(self) -> Clause:
        start = self._at
        try:
            return self.clause()
        except Unfinished:
            raise
        except InputError as fault:
            head = self._bare_head(start)
            self._skip_clause(start, fault)
            return Clause(head, (), fault=fault)

    def _bare_head(self, start: int) -> Term:
        """Read only the name and the number of arguments of a head that may not parse."""
        depth, count = 0, 0
        for token in map(self._tokens.__getitem__, range(start + 1, len(self._tokens))):
            depth += (token in ("(", "[", "{")) - (token in (")", "]", "}"))
            if depth <= 0:
                break
            count += depth == 1 and (token == "," or not count)
        return Term(COMPOUND, self._tokens[start], (Term(VARIABLE, "_", (), start),) * count, start)

    def _directive(self) -> Clause:
        start, fault = self._at, None
        try:
            goals = self.goals()
            if self._at in self._full_stops and self.take("."):
                return Clause(None, goals)
        except (InputError, LimitError) as error:
            fault = error if isinstance(error, InputError) else None
        self._skip_clause(start)
        return Clause(None, (Term(SYMBOL, self._tokens[start], (), start),), fault=fault)

    def _skip_clause(self, start: int, fault: InputError | None = None) -> None:
        self._at, self._depth, self.token = start, 0, self._tokens[start]
        while self.token and self._at not in self._full_stops:
            self._advance()
        if not self.take("."):
            raise Unfinished(fault.message, fault.place) if fault else self._unexpected("a full stop")

    def _body(self) -> tuple[Term, ...]:
        """Parse goals. In a file, alternatives give one term `;` of conjunctions."""
        at, alternatives = self._at, [self.goals()]
        while self._in_file and self.take(";"):
            alternatives.append(self.goals())
        if len(alternatives) == 1:
            return alternatives[0]
        return (Term(COMPOUND, ";", tuple(Term(COMPOUND, ",", goals, at) for goals in alternatives), at),)

    def goals(self, separator: str = ",") -> tuple[Term, ...]:
        goals = [self._term(0)]
        while self.take(separator):
            if self._in_file and self.token == ")":  # Popper writes a tuple of one as (train,)
                break
            goals.append(self._term(0))
        return tuple(goals)

    @cached_property
    def _full_stops(self) -> set[int]:
        """The numbers of the tokens that can end a directive, which may hold any operator."""
        text = self._program.text
        tokens = enumerate(_TOKEN.finditer(text))
        return {at for at, token in tokens if token[1] == "." and _FULL_STOP.match(text, token.start(1))}

    def _advance(self) -> None:
        self._at = min(self._at + 1, len(self._tokens) - 1)
        self.token = self._tokens[self._at]

    def _term(self, tighter_than: int) -> Term:
        depth = self._depth
        left = self._operand()
        while _BINDING.get(self.token, 0) > tighter_than:
            operator, at = self.token, self._at
            self._advance()
            self._deepen()
            left = Term(COMPOUND, operator, (left, self._term(_BINDING[operator])), at)
        self._depth = depth
        return left

    def _deepen(self) -> None:
        self._depth += 1
        if self._depth > MAX_DEPTH:
            raise LimitError(f"Terms nest deeper than {MAX_DEPTH} levels.", self._program.place_of(self._at))

    def _operand(self) -> Term:
        token, at = self.token, self._at
        first = token[:1]
        is_quoted = first in "'\"" and len(token) > 1
        if not (first.isalnum() or first == "_" or is_quoted or token in _OPENERS):
            if self._in_file and token in ("!", "*"):  # a cut, and the recall of a mode
                self._advance()
                return Term(SYMBOL, token, (), at)
            raise self._unexpected("a term")
        self._advance()
        if token in _OPENERS:
            self._deepen()
            return self._opened(token, at)
        try:
            if first.isdigit() and not token.isdigit() and _OTHER_NUMBER.fullmatch(token):
                return Term(NUMBER, _in_decimal(token), (), at)
            name = unquoted(token) if is_quoted else token
        except InputError as error:  # finding a line is slow, so it waits for an error
            raise InputError(error.message, self._program.place_of(at)) from None
        if is_quoted and (code := NO_CHARACTER.search(name)):
            raise InputError(f"The code {ord(code[0]):x} is no character of a text.", self._program.place_of(at))
        if self.token == "(":
            self._advance()
            self._deepen()
            return Term(COMPOUND, name, self._arguments(")"), at)
        if first.isupper() or first == "_":
            return Term(VARIABLE, name, (), at)
        return Term(NUMBER if first.isdigit() and _NUMBER.fullmatch(token) else SYMBOL, name, (), at)

    def _opened(self, token: str, at: int) -> Term:
        if token == "(":
            goals = self._body()
            self.expect(")", "a comma or )")
            return goals[0] if len(goals) == 1 else Term(COMPOUND, ",", goals, at)
        if token == "[":
            return Term(LIST, "[]", () if self.take("]") else self._arguments("]"), at)
        if token in ("not", "\\+") and self.token not in (",", ")"):
            return Term(COMPOUND, "not", (self._term(0),), at)
        if self.token in (",", ")", "]") and token in ("#", "not"):
            return Term(COMPOUND if token == "#" else SYMBOL, token, (), at)
        operand = self._operand()
        if token == "-" and operand.kind == NUMBER and not operand.name.startswith("-"):
            return Term(NUMBER, "-" + operand.name, (), at)
        return Term(COMPOUND, token, (operand,), at)

    def _arguments(self, closer: str) -> tuple[Term, ...]:
        arguments = []
        while True:
            token, at = self.token, self._at
            if token.isidentifier() and token.isascii() and self._tokens[at + 1] in (",", closer):
                # Most arguments are one word, and this way is three times as fast.
                arguments.append(Term(SYMBOL if token[0].islower() else VARIABLE, token, (), at))
                self._at, self.token = at + 2, self._tokens[at + 2]
                if self._tokens[at + 1] == closer:
                    return tuple(arguments)
                continue
            term = self._term(0)
            if self.token in (":", ":-") and not term.arguments:
                if self.token == ":":
                    self._advance()
                else:  # car_id:-car
                    self.token = "-"
                term = Term(COMPOUND, ":", (term, self._term(0)), term.at)
            arguments.append(term)
            if not self.take(","):
                self.expect(closer, f"a comma or {closer}")
                return tuple(arguments)

    def _unexpected(self, wanted: str) -> InputError:
        place = self._program.place_of(self._at)
        if self.token in ("", "'", '"', "/*"):
            cause = f"{self.token} is never closed" if self.token else f"The text ends where {wanted} must come"
            return Unfinished(f"{cause}.", place)
        marks = "".join(self._tokens[max(self._at - 1, 0) : self._at + 2])
        if what := next((what for mark, what in _NOT_DATALOG.items() if mark in marks and self.token in mark), None):
            return OutsideDatalog(what, place)
        if self.token == ":-" and ")" in wanted:
            return OutsideDatalog("A clause within a term", place)
        near = " ".join(self._tokens[max(self._at - 4, 0) : self._at + 2])
        hint = _HINTS.get(self.token, "")
        return InputError(f"{self.token[:40]} stands where {wanted} must come, in: {near[:120]}{hint}", place)


_HINTS = {
    ";": " For either-or, write two clauses of one predicate.",
    "$": " Give a $NAME its value with --set NAME=VALUE.",
}
_NOT_DATALOG = {
    "|": "A list with a tail, [H|T],",
    "!": "A cut, !,",
    "->": "If-then-else, ->,",
    "=.": "Taking a term apart, =..,",
    "@": "The standard order of terms, @<,",
    "**": "A power, **,",
    "^": "The operator ^",
    **dict.fromkeys(("#<", "#>", "#="), "A constraint such as #<"),
    "{": "A term in braces",
}
_OPENERS = frozenset(("(", "[", "not", "\\+", "#", "+", "-", "+-", *COMPARISONS)) - {"is"}

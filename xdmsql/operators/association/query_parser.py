"""Reading a Boolean query, or a rule of two queries."""

from dataclasses import dataclass
from functools import cache
from typing import Any

from lark import Lark, Token, Transformer, UnexpectedCharacters, UnexpectedToken, v_args

from xdmsql.compile.association.formulas import AND, NOT, OR, Atom, Compound, Formula, atoms, connected, written
from xdmsql.errors import InputError, LimitError, Place
from xdmsql.language.prolog import ESCAPE, unquoted
from xdmsql.language.values import NO_CHARACTER

MAX_LENGTH = 100_000
MAX_DEPTH = 50
MAX_ITEMS = 1000

_GRAMMAR = rf"""
    start: any (_ARROW any)?
    any: all (_OR all)*
    all: term (_AND term)*
    ?term: item | _NOT term -> negation | _OPEN any _CLOSE
    item: WORD+ | QUOTED | WORD* NAMED

    _AND: "AND"i
    _OR: "OR"i
    _NOT: "NOT"i
    _OPEN: "("
    _CLOSE: ")"
    _ARROW: "=>" | "⇒"
    QUOTED: /"(?>{ESCAPE}|""|[^"\\])*+"/si | /'(?>{ESCAPE}|''|[^'\\])*+'/si
    NAMED.2: /[^\s()"'=⇒]*=\s*/ QUOTED
    WORD: /(?!["'])((?!=>)[^\s()"⇒])+/i
    %ignore /\s+/
"""
_EXAMPLE = 'Write it like: beer AND NOT (milk OR "salt and pepper")'


@dataclass(frozen=True)
class Query:
    """A Boolean query, or with a head a rule between two."""

    body: Formula
    head: Formula | None

    def __str__(self) -> str:
        return written(self.body) + (f" => {written(self.head)}" if self.head else "")


@dataclass(frozen=True)
class QueryText:
    """The text of a query, and where it starts in its statement."""

    text: str
    place: Place | None = None

    def error(self, at: int, message: str) -> InputError:
        start = self.text.rfind("\n", 0, at) + 1
        line = self.text[start:].partition("\n")[0]
        column, place = at - start, self.place
        if place and place.line:
            place = Place(place.file, place.line + self.text.count("\n", 0, at))
        near = line[max(column - 40, 0) : column + 40].strip()
        return InputError(f"At character {column + 1} of the query `{near}`: {message}", place)

    def parsed(self) -> Query:
        if len(self.text) > MAX_LENGTH:
            raise LimitError(f"A query has at most {MAX_LENGTH:,} characters.", self.place)
        try:
            self._check_depth()
            query: Any = _parser().parse(self.text)
        except UnexpectedCharacters as error:
            raise self.error(error.pos_in_stream or 0, "this quote is never closed.") from None
        except UnexpectedToken as error:
            raise self._unexpected(error.token, error.expected) from None
        except InputError as error:
            raise self.error(0, error.message) from None
        except ValueError:
            raise self.error(0, "an escape stands for no character of a text.") from None
        if sum(1 for side in (query.body, query.head) if side for _ in atoms(side)) > MAX_ITEMS:
            raise LimitError(f"A query names at most {MAX_ITEMS:,} items.", self.place)
        assert isinstance(query, Query)
        return query

    def _check_depth(self) -> None:
        """Refuse a query that nests too deeply. Each bracket and each NOT is a level."""
        if len(self.text) <= MAX_DEPTH:  # Lark makes a lexer for each call
            return
        outer: list[int] = []
        base = depth = 0
        for token in _parser().lex(self.text):
            if token.type == "_OPEN":
                outer.append(base)
                base = depth = depth + 1
            elif token.type == "_NOT":
                depth += 1
            else:
                base = depth = outer.pop() if token.type == "_CLOSE" and outer else base
            if depth > MAX_DEPTH:
                raise LimitError(f"A query nests at most {MAX_DEPTH} levels of brackets and NOT.", self.place)

    def _unexpected(self, token: Token, expected: set[str]) -> InputError:
        wants_item = "_OPEN" in expected
        if token.type == "$END":
            wanted = "an item" if wants_item else "a )"
            return self.error(len(self.text.rstrip()), f"it ends where {wanted} must come. {_EXAMPLE}")
        wanted = "an item" if wants_item else "AND or OR"
        problem = {"_CLOSE": "this ) closes nothing", "_ARROW": "a rule has one =>, outside all brackets"}
        cause = (not wants_item and problem.get(token.type)) or f"{token[:40]} stands where {wanted} must come"
        return self.error(token.start_pos or 0, f"{cause}. {_EXAMPLE}")


@v_args(inline=True)
class _Builder(Transformer[Token, Query]):
    def start(self, body: Formula, head: Formula | None = None) -> Query:
        return Query(body, head)

    def any(self, *parts: Formula) -> Formula:
        return connected(OR, parts)

    def all(self, *parts: Formula) -> Formula:
        return connected(AND, parts)

    def negation(self, part: Formula) -> Formula:
        return Compound(NOT, (part,))

    def item(self, *words: Token) -> Atom:
        label = " ".join(map(_word, words))
        if NO_CHARACTER.search(label):
            raise ValueError(label)
        return Atom(label, words[0].start_pos or 0)


def _word(token: Token) -> str:
    if token.type == "NAMED":
        name, _, value = token.partition("=")
        return f"{name}={unquoted(value.lstrip())}"
    return unquoted(token) if token.type == "QUOTED" else str(token)


@cache
def _parser() -> Lark:
    return Lark(_GRAMMAR, parser="lalr", lexer="basic", transformer=_Builder())

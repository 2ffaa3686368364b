"""Reading what --predict says, such as `count(invoice where not cancelled) > 0`. None of its text reaches SQL."""

import re
from collections.abc import Callable, Collection
from decimal import Decimal
from itertools import pairwise
from typing import NamedTuple

from xdmsql.compile.relational.relations import MOMENT, NUMBER, TEXT, Relations, domain, typed_value
from xdmsql.compile.relational.time.key_paths import Hop, KeyPath, paths_from
from xdmsql.compile.relational.time.outcomes import Outcome, PathColumn
from xdmsql.compile.relational.time.timeline import as_timestamp
from xdmsql.errors import InputError, did_you_mean, listed
from xdmsql.schema.names import sql_name
from xdmsql.steps import Sql, joined, literal, sql

MAX_OUTCOME_TOKENS = 2000
_MOST_PARENTHESES = 30

_TOKEN = re.compile(
    r"""\s*(?:(?P<number>(?:\d{1,30}\.?\d{0,30}|\.\d{1,30})(?![\w.]))|(?P<word>\w+)|'(?P<text>(?:[^']|'')*)'"""
    r"""|"(?P<quoted>(?:[^"]|"")*)"|(?P<sign><=|>=|=<|<>|!=|==|[-+*/(),.<>=]))"""
)
_FUNCTIONS = {name: name for name in ("count", "sum", "mean", "min", "max", "median")}
_FUNCTIONS |= {"avg": "mean", "average": "mean", "total": "sum", "minimum": "min", "maximum": "max"}
_FUNCTIONS |= dict.fromkeys(("exists", "any"), "exists")
_COMPARISONS = {sign: sign for sign in ("=", "<>", "<", "<=", ">", ">=")} | {"==": "=", "!=": "<>", "=<": "<="}
_TRUTH = "truth"


class _Token(NamedTuple):
    kind: str
    text: str


class _Value(NamedTuple):
    code: Sql
    domain: str  # or _TRUTH
    name: str
    constant: str | None = None


def read_outcome(text: str, key: str, relations: Relations, stored: Collection[str]) -> Outcome:
    """Parse an aggregate over the rows that keys lead to from the individuals, with any comparison."""
    try:
        return _Parser(text.strip(), key, {name: relations[name] for name in relations if name in stored}).outcome()
    except InputError as error:
        raise InputError(f"In --predict {text.strip()[:200]!r}: {error.message}") from None


class _Parser:
    def __init__(self, text: str, key: str, relations: Relations) -> None:
        self._text, self._key, self._relations = text, key, relations
        self._tokens, self._at = _tokens(text), 0
        self._path: KeyPath = ()
        self._columns: list[PathColumn] = []

    def outcome(self) -> Outcome:
        is_negated = bool(self._take("not", "no"))
        name = self._take(*_FUNCTIONS)
        if not name or not self._take("("):
            raise InputError(
                "write an aggregate such as count(invoice) > 0 or sum(line.amount), with one of count, exists, sum, "
                "mean, median, min and max."
            )
        function = _FUNCTIONS[name]
        if function == "count" and self._take("distinct"):
            function = "count distinct"
        value = self._aggregated(function)
        conditions = [self._condition()] if self._take("where") else []
        self._expect(")")
        if self._take("filter"):
            self._expect("(", "where")
            conditions.append(self._condition())
            self._expect(")")
        test = Sql("= 0" if is_negated else "> 0") if function == "exists" else self._test()
        if self._take("where"):
            conditions.append(self._condition())
        if self._at < len(self._tokens):
            raise self._unexpected("the end")
        if is_negated and function != "exists":
            raise InputError("only exists(…) can be negated. Turn the comparison around instead.")
        function, condition = function.replace("exists", "count"), joined(" AND ", conditions, "true")
        return Outcome(self._text, self._path, tuple(self._columns), function, value, condition, test)

    def _test(self) -> Sql | None:
        if not (sign := self._take(*_COMPARISONS)):
            return None
        number = self._factor(is_bare_text=True)
        if number.domain != NUMBER or number.constant is None:
            raise InputError(f"an aggregate is compared with a number, and not with {number.name}.")
        return sql("{sign} {number}", sign=Sql(_COMPARISONS[sign]), number=number.code)

    def _aggregated(self, function: str) -> Sql:
        """Find the table from the first name, and read the value that is aggregated."""
        start = self._at
        while self._take("(", "-"):
            pass
        first = self._name()
        column = ("*" if self._take("*") else self._name()) if self._take(".") else None
        target = self._table(first) or (None if column else self._only_table_with(first))
        if not target:
            raise InputError(
                f"there is no table {first}, only {listed(self._relations)}.{did_you_mean(first, self._relations)}"
            )
        self._path = self._path_to(target, column)
        if column == "*" or (column is None and self._table(first)):
            if function not in ("count", "exists"):
                numbers = [name for name, kind in self._relations[target].types.items() if domain(kind) == NUMBER]
                raise InputError(f"{function} needs a column, as in {target}.{['amount', *numbers][-1]}.")
            return Sql("1")
        self._at = start
        value = self._disjunction()
        if function == "exists":
            return sql("nullif({holds}, false)", holds=self._truth(value))
        if function.startswith("count"):
            return sql("nullif({holds}, false)", holds=value.code) if value.domain == _TRUTH else value.code
        if value.domain not in (NUMBER, _TRUTH):
            raise InputError(f"{function} needs numbers, and {value.name} has none. Compare it, as with = true.")
        return value.code if value.domain == NUMBER else sql("{holds}::integer", holds=value.code)

    def _path_to(self, target: str, column: str | None) -> KeyPath:
        if target == self._key:
            raise InputError(
                f"{target} holds the individuals, one in each row. Name a table of what they do, or give the column "
                f"that says whose row it is, as in --key {target}.COLUMN. To predict their own columns, use --class "
                "with --at."
            )
        paths = [
            path for path in paths_from(self._key, self._relations, self._relations) if path[-1].relation == target
        ]
        if not paths:
            raise InputError(f"no foreign keys lead from {self._key} to {target}. Declare them, as with --foreign-key.")

        # Going up and then down again leads to the rows of other individuals too.
        def cost(path: KeyPath) -> tuple[int, int]:
            return sum(not a.is_down and b.is_down for a, b in pairwise(path)), len(path)

        best = [path for path in paths if cost(path) == min(map(cost, paths))]
        named = [path for path in best if sql_name(column or "") in map(sql_name, path[-1].other)]
        if len(best) > 1 and len(named) != 1:
            ways = (" to ".join(f"{hop.relation}.{hop.other[0]}" for hop in path) for path in best)
            raise InputError(
                f"{self._key} leads to {target} in several ways: {listed(ways)}. Name the foreign key, as in "
                f"count({target}.{best[0][-1].other[0]}), or define the class by a query and --class-item."
            )
        return (named or best)[0]

    def _condition(self) -> Sql:
        return self._truth(self._disjunction())

    def _disjunction(self) -> _Value:
        return self._connected("or", lambda: self._connected("and", self._negation))

    def _connected(self, word: str, part: Callable[[], _Value]) -> _Value:
        parts = [part()]
        while self._take(word):
            parts.append(part())
        if len(parts) == 1:
            return parts[0]
        return _holds("({parts})", parts=joined(f" {word.upper()} ", map(self._truth, parts)))

    def _negation(self) -> _Value:
        negations = 0
        while self._take("not"):
            negations += 1
        value = self._comparison()
        return _holds("(NOT {holds})", holds=self._truth(value)) if negations % 2 else value

    def _comparison(self) -> _Value:
        left = self._sum()
        if sign := self._take(*_COMPARISONS):
            return self._compared(left, _COMPARISONS[sign])
        is_test = bool(self._take("is"))
        is_negated = bool(self._take("not"))
        if is_test and self._take("null"):
            found = _holds("({value} IS NULL)", value=left.code)
        elif is_test and (word := self._take("true", "false")):
            found = _holds("({holds} IS {word})", holds=self._truth(left), word=Sql(word.upper()))
        elif is_test:
            found = self._compared(left, "=")
        elif self._take("in"):
            self._expect("(")
            members = [self._compared(left, "=").code]
            while self._take(","):
                members.append(self._compared(left, "=").code)
            self._expect(")")
            found = _holds("({members})", members=joined(" OR ", members))
        elif self._take("between"):
            low = self._compared(left, ">=").code
            self._expect("and")
            found = _holds("({low} AND {high})", low=low, high=self._compared(left, "<=").code)
        elif word := self._take("like", "ilike"):
            pattern = (self._factor(is_bare_text=True).constant or "").replace("\\", "\\\\")
            found = _holds("({value}::text {like} {pattern})", value=left.code, like=Sql(word.upper()), pattern=pattern)
        elif is_negated:
            raise self._unexpected("in, between or like")
        else:
            return left
        return _holds("(NOT {holds})", holds=found.code) if is_negated else found

    def _compared(self, left: _Value, sign: str) -> _Value:
        if word := self._take("true", "false"):
            return _holds("({holds} {sign} {word})", holds=self._truth(left), sign=Sql(sign), word=word == "true")
        if self._take("null"):
            raise InputError("nothing equals null. Write `is null` or `is not null`.")
        right = self._sum(is_bare_text=True)
        left, right = _coerced(left, right), _coerced(right, left)
        if left.domain != right.domain:
            raise InputError(f"{left.name} cannot be compared with {right.name}, which is of another type.")
        return _holds("({left} {sign} {right})", left=left.code, sign=Sql(sign), right=right.code)

    def _sum(self, *, is_bare_text: bool = False) -> _Value:
        value = self._product(self._factor(is_bare_text=is_bare_text))
        while sign := self._take("+", "-"):
            value = _arithmetic(value, sign, self._product(self._factor()))
        return value

    def _product(self, value: _Value) -> _Value:
        while sign := self._take("*", "/"):
            value = _arithmetic(value, sign, self._factor())
        return value

    def _factor(self, *, is_bare_text: bool = False) -> _Value:
        """Read a constant, a column or a part in parentheses. A word that is no column may be bare text."""
        if self._take("("):
            value = self._disjunction()
            self._expect(")")
            return value
        minus = self._take("-") or ""
        kind, text = self._peek()
        if kind == "number":
            self._at += 1
            return _Value(literal(Decimal(minus + text)), NUMBER, minus + text, minus + text)
        if minus:
            return _arithmetic(_Value(Sql("0"), NUMBER, "0"), "-", self._factor())
        if kind == "text":
            self._at += 1
            return _Value(literal(text), TEXT, repr(text), text)
        name = self._name()
        table, name = (name, self._name()) if self._take(".") else (None, name)
        known = self._visible(table)
        if found := known.get(name) or known.get(sql_name(name)):
            self._columns.append(found)
            code, kind = Sql(f"v{len(self._columns) - 1}"), self._relations[found.relation].types[found.column]
            return _Value(as_timestamp(code, kind) if domain(kind) == MOMENT else code, domain(kind), name)
        if is_bare_text and not table:
            return _Value(literal(name), TEXT, repr(name), name)
        names = list(dict.fromkeys(one.column for one in known.values()))
        raise InputError(f"there is no column {name}, only {listed(names)}.{did_you_mean(name, names)}")

    def _visible(self, table: str | None) -> dict[str, PathColumn]:
        """Give by name the columns on the path and those of its rows' parents. The nearest to its end go first."""
        names = list(enumerate([self._key, *(hop.relation for hop in self._path)]))[::-1]
        places: list[tuple[int, Hop | None, str]] = [(place, None, name) for place, name in names]
        for place, name in names:
            links = (link for link in self._relations[name].foreign_keys if link.table in self._relations)
            places += ((place, Hop(link.columns, link.table, link.references, False), link.table) for link in links)
        if table and not (places := [one for one in places if one[2] == self._table(table)]):
            raise InputError(f"{table} is neither on the way to {names[0][1]}, nor a table that those rows refer to.")
        visible: dict[str, PathColumn] = {}
        for place, parent, name in places:
            for spelling, column in self._relations[name].columns_by_folded_name.items():
                visible.setdefault(spelling, PathColumn(place, parent, name, column))
        return visible

    def _table(self, name: str) -> str | None:
        return name if name in self._relations else {sql_name(one): one for one in self._relations}.get(sql_name(name))

    def _only_table_with(self, column: str) -> str | None:
        tables = [name for name, one in self._relations.items() if sql_name(column) in one.columns_by_folded_name]
        if len(tables) > 1:
            raise InputError(f"{listed(tables)} all have {column}. Name the table, as in {tables[-1]}.{column}.")
        return next(iter(tables), None)

    @staticmethod
    def _truth(value: _Value) -> Sql:
        """Read a value as a condition. A boolean is held as text, and a date holds once it is there."""
        templates = {
            _TRUTH: "{value}",
            NUMBER: "({value} <> 0)",
            MOMENT: "({value} IS NOT NULL)",
            TEXT: "(coalesce(lower({value}), '') NOT IN ('false', 'f', 'no', 'n', '0', ''))",
        }
        return sql(templates[value.domain], value=value.code)

    def _peek(self) -> _Token:
        return self._tokens[self._at] if self._at < len(self._tokens) else _Token("end", "")

    def _take(self, *texts: str) -> str | None:
        kind, text = self._peek()
        if kind not in ("word", "sign") or text.lower() not in texts:
            return None
        self._at += 1
        return text.lower()

    def _expect(self, *texts: str) -> None:
        for text in texts:
            if not self._take(text):
                raise self._unexpected(repr(text))

    def _name(self) -> str:
        kind, text = self._peek()
        if kind not in ("word", "quoted"):
            raise self._unexpected("the name of a table or column")
        self._at += 1
        return text

    def _unexpected(self, wanted: str) -> InputError:
        kind, text = self._peek()
        return InputError(f"{'it ends' if kind == 'end' else f'{text!r} stands'} where {wanted} should be.")


def _tokens(text: str) -> list[_Token]:
    tokens, at = [], 0
    while at < len(text):
        if not (match := _TOKEN.match(text, at)):
            raise InputError(f"{text[at:].strip()[:20]!r} cannot be read. Put text in single quotes.")
        kind = str(match.lastgroup)
        quote = {"text": "'", "quoted": '"'}.get(kind, "")
        tokens.append(_Token(kind, match[kind].replace(2 * quote, quote)))
        at = match.end()
    nesting = sum(token in (("sign", "("), ("sign", "-")) for token in tokens)
    if len(tokens) > MAX_OUTCOME_TOKENS or nesting > _MOST_PARENTHESES:
        raise InputError("it is too long. Define such a class by a query and --class-item.")
    return tokens


def _holds(template: str, **parts: object) -> _Value:
    return _Value(sql(template, **parts), _TRUTH, "a condition")


def _coerced(value: _Value, other: _Value) -> _Value:
    """Read a constant as of the type of what it is compared with."""
    if value.constant is None or other.constant is not None or other.domain == _TRUTH:
        return value
    kind = {NUMBER: "numeric", MOMENT: "timestamp", TEXT: "text"}[other.domain]
    return _Value(literal(typed_value(value.constant, kind, other.name)), other.domain, value.name)


def _arithmetic(left: _Value, sign: str, right: _Value) -> _Value:
    """Write arithmetic in `numeric`, which never overflows. One date less another is a number of days."""
    name = f"{left.name} {sign} {right.name}"
    if (left.domain, sign, right.domain) == (MOMENT, "-", MOMENT):
        days = "((extract(epoch FROM {left}) - extract(epoch FROM {right})) / 86400)"
        return _Value(sql(days, left=left.code, right=right.code), NUMBER, name)
    if {left.domain, right.domain} != {NUMBER}:
        raise InputError(f"{name} needs two numbers.")
    second = sql("nullif({right}::numeric, 0)" if sign == "/" else "{right}::numeric", right=right.code)
    return _Value(sql("({left}::numeric {sign} {second})", left=left.code, sign=Sql(sign), second=second), NUMBER, name)

"""Text to XPath syntax trees."""

import math
from collections.abc import Mapping
from dataclasses import replace
from decimal import Decimal
from functools import cache, lru_cache
from importlib.util import cache_from_source
from typing import Any

from lark import Lark, Token, Tree, UnexpectedInput
from lark.visitors import Transformer_NonRecursive, v_args

from xdmsql.errors import InputError, LimitError, did_you_mean
from xdmsql.language.values import NO_CHARACTER
from xdmsql.language.xpath import (
    ALL_DESCENDANTS,
    ANY_NODE,
    PARENT,
    UTC,
    XML_NAMESPACE,
    AxisStep,
    Call,
    Constant,
    Expression,
    Filter,
    KindTest,
    NameTest,
    Path,
    Root,
    parts,
)

MAX_DEPTH = 50
MAX_STEPS = 100
MAX_PREDICATES = 100
MAX_LENGTH = 100_000

AXES = (
    *("child", "descendant", "descendant-or-self", "parent", "ancestor", "ancestor-or-self", "self", "attribute"),
    *("following", "following-sibling", "preceding", "preceding-sibling", "namespace"),
)

_MANY = 1000
ARGUMENT_COUNTS = {
    **dict.fromkeys(("last", "position", "true", "false"), (0, 0)),
    **dict.fromkeys(("local-name", "namespace-uri", "name", "string", "string-length"), (0, 1)),
    **dict.fromkeys(("normalize-space", "number"), (0, 1)),
    **dict.fromkeys(("count", "id", "boolean", "not", "lang", "sum", "floor", "ceiling", "round"), (1, 1)),
    **dict.fromkeys(("starts-with", "contains", "substring-before", "substring-after"), (2, 2)),
    "substring": (2, 3),
    "translate": (3, 3),
    "concat": (2, _MANY),
}

_GRAMMAR = r"""
    ?start: either
    ?either: both (OR both)*                      -> chain
    ?both: equality (AND equality)*               -> chain
    ?equality: ordering (EQUALS ordering)*        -> fold
    ?ordering: sum (ORDERS sum)*                  -> fold
    ?sum: product ((PLUS | MINUS) product)*       -> fold
    ?product: signed (TIMES signed)*              -> fold
    ?signed: union | MINUS signed                 -> negate
    ?union: path (BAR path)*                      -> chain
    ?path: steps                                  -> relative
         | SLASH [steps]                          -> absolute
         | SLASHES steps                          -> absolute
         | filtered
         | filtered (SLASH | SLASHES) steps       -> continued
    steps: step ((SLASH | SLASHES) step)*
    step: [AXIS | AT] test predicate*
        | "."                                     -> here
        | ".."                                    -> up
    test: NAME                                    -> name_test
        | KIND "(" [STRING] ")"                   -> kind_test
    filtered: primary predicate*
    ?predicate: "[" either "]"
    ?primary: "(" either ")"
            | STRING                              -> string
            | NUMBER                              -> number
            | VARIABLE                            -> variable
            | FUNCTION "(" (either ("," either)*)? ")" -> call

    // XML's letters, by what they are not: Python compiles a class in time that grows with its size.
    NAME_START: /[A-Z_a-z]/
              | PUBLIC /[^\0-\u00bf\u00d7\u00f7\u0300-\u036f\u037e\u2000-\u200b\u200e-\u206f\u2190-\u2bff\u2ff0-\u3000]/
    PUBLIC: /(?![\ue000-\uf8ff\ufdd0-\ufdef\ufffe\uffff\U000f0000-\U0010ffff])/
    NCNAME: NAME_START (NAME_START | /[0-9.\-\u00b7\u0300-\u036f\u203f\u2040]/)*
    AXIS.4: NCNAME /\s*::/
    KIND.4: /(node|text|comment|processing-instruction)(?=\s*\()/
    FUNCTION.3: NCNAME /(?=\s*\()/
    NAME.2: "*" | NCNAME (":" (NCNAME | "*"))?
    VARIABLE: /\$\w+/
    STRING: /"[^"]*"/ | /'[^']*'/
    NUMBER.2: /([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?/
    OR: /or(?![^\W\d])/i
    AND: /and(?![^\W\d])/i
    TIMES: "*" | /(div|mod)(?![^\W\d])/i
    EQUALS: "=" | "!="
    ORDERS: "<=" | ">=" | "<" | ">"
    PLUS: "+"
    MINUS: "-"
    BAR: "|"
    AT: "@"
    SLASH: "/"
    SLASHES: "//"
    %ignore /\s+/
"""


def parse_xpath(text: str, namespaces: Mapping[str, str] | None = None, zone: str = UTC) -> Expression:
    return _parsed(text, tuple((namespaces or {}).items()), zone)


@lru_cache(maxsize=64)  # a command's paths are parsed as options, and again in its statement
def _parsed(text: str, namespaces: tuple[tuple[str, str], ...], zone: str) -> Expression:
    if len(text) > MAX_LENGTH:
        raise LimitError(f"is longer than {MAX_LENGTH:,} characters. Load long lists of values as an item.")
    if found := NO_CHARACTER.search(text):
        raise InputError(f"has the code {ord(found[0]):x} at character {found.start() + 1}, which no text can hold.")
    try:
        syntax = _parser().parse(text)
    except UnexpectedInput as error:
        at_end = getattr(getattr(error, "token", None), "type", "") == "$END"
        at = error.pos_in_stream or 0
        cause = "it ends too soon" if at_end else f"{text[at : at + 12]!r} at character {at + 1} is unexpected"
        raise InputError(f"is not XPath: {cause}. A path looks like ROW[@price > 5 and @shop = 'A']/@item.") from None
    tree: Expression = _Builder({"xml": XML_NAMESPACE, **dict(namespaces)}, zone).transform(Tree("whole", [syntax]))
    level = [tree]
    for _ in range(MAX_DEPTH):
        level = [part for expression in level for part in parts(expression)]
    if level:
        raise LimitError(f"nests deeper than {MAX_DEPTH} levels. Split it over several SELECT-DATA statements.")
    return tree


def _few(predicates: tuple[Expression, ...]) -> tuple[Expression, ...]:
    if len(predicates) > MAX_PREDICATES:
        raise LimitError(f"has over {MAX_PREDICATES} predicates in a row. Split it, or join them with `and`.")
    return predicates


@cache
def _parser() -> Lark:
    # Building its tables takes a sixth of a small command. They are kept with the bytecode, if that can be written.
    return Lark(_GRAMMAR, parser="lalr", cache=f"{cache_from_source(__file__)}.lark")


@v_args(inline=True)
class _Builder(Transformer_NonRecursive[Token, Any]):
    def __init__(self, namespaces: Mapping[str, str], zone: str) -> None:
        super().__init__(visit_tokens=False)
        self._namespaces = namespaces
        self._zone = zone

    def _call_userfunc(self, tree: Tree[Token], new_children: Any = None) -> Any:
        # lark would wrap our errors in its own.
        return getattr(self, tree.data)(*new_children)

    def whole(self, expression: Expression) -> Expression:
        return expression

    def chain(self, first: Expression, *rest: Any) -> Expression:
        return Call(rest[0].lower(), (first, *rest[1::2])) if rest else first

    def fold(self, left: Expression, *rest: Any) -> Expression:
        for operator, right in zip(rest[::2], rest[1::2], strict=True):
            left = Call(operator.lower(), (left, right), self._zone)
        return left

    def negate(self, _: Token, operand: Expression) -> Expression:
        if isinstance(operand, Constant) and isinstance(operand.value, float):
            return Constant(-operand.value, operand.exact and operand.exact.copy_negate())
        return Call("negate", (operand,))

    def relative(self, steps: tuple[AxisStep, ...]) -> Expression:
        return Path(None, steps)

    def absolute(self, slash: Token, steps: tuple[AxisStep, ...] | None) -> Expression:
        return self.continued(Root(), slash, steps or ())

    def continued(self, start: Expression, slash: Token, steps: tuple[AxisStep, ...]) -> Expression:
        return Path(start, (ALL_DESCENDANTS, *steps) if slash == "//" else steps)

    def steps(self, *pieces: AxisStep | Token) -> tuple[AxisStep, ...]:
        if len(pieces) > 2 * MAX_STEPS:
            raise LimitError(f"has a path of more than {MAX_STEPS} steps. Shorten it with //.")
        return tuple(piece if isinstance(piece, AxisStep) else ALL_DESCENDANTS for piece in pieces if piece != "/")

    def step(self, written: Token | None, test: NameTest | KindTest, *predicates: Expression) -> AxisStep:
        axis = "child" if written is None else "attribute" if written == "@" else written.removesuffix("::").strip()
        if axis not in AXES:
            raise InputError(f"has the unknown axis {axis}.{did_you_mean(axis, AXES)}")
        return AxisStep(axis, test, _few(predicates))

    def here(self) -> AxisStep:
        return AxisStep("self", ANY_NODE)

    def up(self) -> AxisStep:
        return PARENT

    def name_test(self, name: Token) -> NameTest:
        prefix, _, local = name.rpartition(":")
        test = NameTest(None if local == "*" else local)
        if prefix and prefix not in self._namespaces:
            raise InputError(
                f'uses the undeclared prefix {prefix}. Declare xmlns:{prefix}="…" on the statement, '
                f"or write {local}, which matches in any namespace."
            )
        return replace(test, uri=self._namespaces[prefix]) if prefix else test

    def kind_test(self, kind: Token, target: Token | None) -> KindTest:
        if target and kind != "processing-instruction":
            raise InputError(f"gives {kind}() an argument, and it takes none.")
        return KindTest(str(kind), target[1:-1] if target else None)

    def filtered(self, primary: Expression, *predicates: Expression) -> Expression:
        return Filter(primary, _few(predicates)) if predicates else primary

    def string(self, token: Token) -> Expression:
        return Constant(token[1:-1])

    def number(self, token: Token) -> Expression:
        value = float(token)
        is_rounded = value and math.isfinite(value) and Decimal(repr(value)) != Decimal(token)
        return Constant(value, Decimal(token) if is_rounded else None)

    def variable(self, token: Token) -> Expression:
        raise InputError(f"uses {token}, which has no value. Pass --set {token[1:]}=VALUE.")

    def call(self, function: Token, *arguments: Expression) -> Expression:
        name = function.lower()
        if name not in ARGUMENT_COUNTS:
            raise InputError(f"calls {function}(), which XPath 1.0 lacks.{did_you_mean(name, ARGUMENT_COUNTS)}")
        fewest, most = ARGUMENT_COUNTS[name]
        if not fewest <= len(arguments) <= most:
            wanted = fewest if fewest == most else f"{fewest} to {most:,}" if most == _MANY else f"{fewest} or {most}"
            raise InputError(f"gives {name}() {len(arguments)} arguments, and it takes {wanted}.")
        return Call(name, arguments)

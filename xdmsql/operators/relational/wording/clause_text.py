"""Questions and rules in the syntax that statements take. Columns go by name, so the text fits any item's order."""

from collections.abc import Callable, Sequence
from decimal import Decimal
from typing import Any

from xdmsql.compile.relational.atomsets import Atom, Constant, Expression, Literal, Negation, Test
from xdmsql.compile.relational.background import Rule
from xdmsql.compile.relational.learning.aggregates import Aggregate, Question
from xdmsql.compile.relational.relations import Relations, value_text
from xdmsql.language.prolog import written_symbol
from xdmsql.schema.layout import EXAMPLE

Names = Callable[[int], str]  # of variables

OPERATORS = {"<>": "\\=", "<=": "=<"}


def constant_text(value: Any) -> str:
    if isinstance(value, frozenset):
        return f"[{', '.join(map(constant_text, sorted(value)))}]"
    return value_text(value) if isinstance(value, Decimal | float) else written_symbol(value_text(value))


def bound_text(test: Test) -> str:
    return f"{OPERATORS.get(test.comparison, test.comparison)} {constant_text(test.value)}"


def expression_text(expression: Expression, name: Names, symbol: Callable[[str], str] = written_symbol) -> str:
    if isinstance(expression, int):
        return name(expression)
    if isinstance(expression, Constant):
        return expression.text if expression.is_number else symbol(expression.text)
    operands = [expression_text(operand, name, symbol) for operand in expression.operands]
    if expression.operator in ("abs", "min", "max"):
        return f"{expression.operator}({', '.join(operands)})"
    return f"({f' {expression.operator} '.join(operands)})"


def plain_name(variable: int) -> str:
    round_, at = divmod(variable, 26)
    return f"{chr(ord('A') + at)}{round_ or ''}"


def question_text(question: Question, relations: Relations, name: Names) -> str:
    if not isinstance(question, Aggregate):
        return _goals(question, relations, name) or "true"
    subject = "" if question.variable is None else f"{name(question.variable)}, "
    goals = _goals(question.literals, relations, name)
    return f"{question.function}({subject}({goals})) {bound_text(question.test)}"


def rule_text(rule: Rule, relations: Relations) -> str:
    in_examples = EXAMPLE in relations[rule.predicate].types

    def name(variable: int) -> str:
        return EXAMPLE if in_examples and not variable else plain_name(variable)

    arguments = ", ".join(expression_text(one, name) for one in (rule.head[:-1] if in_examples else rule.head))
    head, body = f"{written_symbol(rule.predicate)}({arguments})", _goals(rule.body, relations, name)
    return f"{head} :- {body}." if body else f"{head}."


def _goals(literals: Sequence[Literal], relations: Relations, name: Names) -> str:
    def goal(literal: Literal) -> str:
        if isinstance(literal, Negation):
            return f"not ({_goals(literal.literals, relations, name)})"
        if not isinstance(literal, Atom):
            left, right = (expression_text(operand, name) for operand in literal.operands)
            return f"{left} {OPERATORS.get(literal.operator, literal.operator)} {right}"
        arguments = [f"{written_symbol(column)}: {argument(term)}" for column, term in literal.arguments]
        anything = f"{written_symbol(next(iter(relations[literal.relation].types)))}: _"
        return f"{written_symbol(literal.relation)}({', '.join(arguments) or anything})"

    def argument(term: int | Test) -> str:
        return name(term) if isinstance(term, int) else bound_text(term).removeprefix("= ")

    return ", ".join(map(goal, literals))

"""A relational model as a program for SWI-Prolog."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import count

from xdmsql.compile.relational.atomsets import (
    AMONG,
    Atom,
    Constant,
    Expression,
    Literal,
    Negation,
    Operation,
    Test,
    atoms_in,
    variables,
)
from xdmsql.compile.relational.background import Rule
from xdmsql.compile.relational.learning.aggregates import Aggregate, Question, atoms_of
from xdmsql.compile.relational.learning.feature_relation import FEATURES
from xdmsql.compile.relational.query_text import Typed, expression_code
from xdmsql.compile.relational.relations import (
    MOMENT,
    NUMBER,
    Relations,
    RelationSchema,
    domain,
    merged_rows,
    variable_types,
)
from xdmsql.language.prolog import written_symbol
from xdmsql.operators.relational.models.prolog_views import HELPERS, view_clause
from xdmsql.operators.relational.models.signature import Signature
from xdmsql.operators.relational.wording.clause_text import constant_text, expression_text, plain_name
from xdmsql.schema.layout import INTEGER_TYPES
from xdmsql.schema.names import unused

_NUMERIC = {"=": "=:=", "<>": "=\\=", "<=": "=<"}
_STANDARD = {"=": "==", "<>": "\\==", "<": "@<", "<=": "@=<", ">": "@>", ">=": "@>="}
_EXACT = "findall(R, (Goal, R is rationalize(X)), Rs), Rs \\== [], sum_list(Rs, Sum)"
_AGGREGATES = {
    "count": "xdm_count(Goal, Value) :- aggregate_all(count, Goal, Value), Value > 0.",
    "sum": f"xdm_sum(X, Goal, Value) :- {_EXACT}, Value is float(Sum).",
    "mean": f"xdm_mean(X, Goal, Value) :- {_EXACT}, system:length(Rs, N), Value is float(Sum rdiv N).",
    "min": "xdm_min(X, Goal, Value) :- findall(X, Goal, Xs), min_member(Value, Xs).",
    "max": "xdm_max(X, Goal, Value) :- findall(X, Goal, Xs), max_member(Value, Xs).",
}
_DAYS = "xdm_days(Moment, Days) :- atom_concat(Moment, 'T00:00:00', Long), sub_atom(Long, 0, 19, _, Time),\n" + (
    "    atom_concat(Time, 'Z', Utc), parse_time(Utc, iso_8601, Seconds), Days is Seconds / 86400."
)
_STANDARD_PREDICATES = """
    arg/3 atom/1 atomic/1 callable/1 clause/2 close/1 close/2 compare/3 compound/1 float/1 functor/3 ground/1 integer/1
    length/2 number/1 op/3 open/3 open/4 read/1 read/2 sort/2 write/1 write/2
    """
# Prolog would run these, or call them while it loads a file, and the helpers above need a few more.
_RESERVED = frozenset(
    """
    abolish acyclic_term aggregate_all asserta assertz at_end_of_stream atom_chars atom_codes atom_concat atom_length
    bagof call catch char_code char_conversion copy_term current_char_conversion current_input current_op current_output
    current_predicate current_prolog_flag discontiguous dynamic exception expand_answer expand_query fail false
    file_search_path findall flush_output get_byte get_char get_code goal_expansion halt initialization is keysort
    max_member message_hook message_property message_queue_create message_queue_destroy message_queue_property
    min_member multifile mutex_create mutex_destroy mutex_lock mutex_property mutex_trylock mutex_unlock nl nonvar
    number_chars number_codes numbervars once parse_time peek_byte peek_char peek_code phrase portray
    predicate_property prolog_load_file put_byte put_char put_code read_term repeat retract retractall set_input
    set_output set_prolog_flag set_stream_position setof stream_property sub_atom subsumes_term sum_list term_expansion
    term_variables thread_create thread_detach thread_get_message thread_message_hook thread_peek_message
    thread_property thread_self thread_send_message thread_signal throw true unify_with_occurs_check var with_mutex
    write_canonical write_term writeq
    """.split()  # noqa: SIM905
)
_VARIABLE = re.compile("\0([0-9]+)\0")  # until its clause is whole, and shows which occur only once


def prolog_program(
    signature: Signature, target: str, decisions: Sequence[tuple[Sequence[Question], str | float]]
) -> str:
    """Write the program. Each decision has questions that must all hold, and the first that fits decides."""
    relations, size = signature.relations, len(signature.key.columns)
    stored, timeline = signature.stored, signature.perspective.timeline
    predicate = unused("predicted", relations)
    inputs = "+Key, " * len(signature.stored_key.columns) + ("+Moment, " if timeline else "")
    lines = [
        f"% {predicate}({inputs}-Prediction) predicts {written_symbol(target)}.",
        "% It needs one fact for each row of these tables, with [] for a null and an ISO atom for a date.",
        ":- encoding(utf8).",
    ]
    read = {atom.relation for questions, _ in decisions for atom in atoms_of(questions)}
    read = read.union(*(stratum.needs for stratum in signature.strata))
    for name in filter(read.union(timeline.only(read).rows if timeline else ()).__contains__, stored):
        columns = ", ".join(map(written_symbol, stored[name].types))
        lines += _freed(name, stored)
        lines.append(f":- dynamic {_indicator(name, stored)}.  % {columns}")
        if relations[name].types != stored[name].types:
            lines += [*_freed(name, relations), _view(stored[name], signature)]
    if FEATURES in read:
        columns = ", ".join(map(written_symbol, relations[FEATURES].types))
        lines.append(f"% It also needs the rows of {FEATURES}, which the model's SQL defines, for each moment.")
        lines.append(f":- dynamic {_indicator(FEATURES, relations)}.  % {columns}")
    # Tabling ends any recursion, and gives each answer once.
    for stratum in signature.strata:
        lines += ["", *(line for name in stratum.predicates for line in _freed(name, relations))]
        lines += (f":- table {_indicator(name, relations)}." for name in stratum.predicates)
        rules = sorted(stratum.rules, key=lambda rule: stratum.predicates.index(rule.predicate))
        lines += (_Clause(relations, 0).rule(rule) for rule in rules)
    clauses = [_Clause(relations, size).decision(predicate, *decision) for decision in decisions]
    used = {one.function for questions, _ in decisions for one in questions if isinstance(one, Aggregate)}
    helpers = [text for function, text in _AGGREGATES.items() if function in used]
    for call, text in (*HELPERS.items(), ("xdm_days(", _DAYS)):
        helpers += [text] if any(call in line for line in (*lines, *clauses, *helpers)) else []
    return "\n".join([*lines, "", *clauses, "", *helpers]).rstrip()


def _view(stored: RelationSchema, signature: Signature) -> str:
    """Write the clause that adds to a relation's facts the arguments that the model's perspective has."""
    named = partial(_predicate, relations=signature.relations)
    return _finished(
        *view_clause(stored, signature, named, _opening(stored.name, len(stored.types), signature.relations))
    )


def _opening(name: str, arity: int, relations: Relations) -> str:
    # The compiler would put its own code in place of a direct call.
    return ("call({}, " if _is_standard(name, arity) else "{}(").format(_predicate(name, relations))


def _predicate(name: str, relations: Relations) -> str:
    """Name a relation's predicate. One such as `call` or `:-` goes by another name."""
    is_free = name[:1].isalnum() or name[:1] == "_"
    is_taken = name in _RESERVED or name.startswith("xdm_") or not is_free
    return written_symbol(unused(f"table_{name}", relations) if is_taken else name)


def _indicator(name: str, relations: Relations) -> str:
    return f"({_predicate(name, relations)})/{len(relations[name].types)}"


def _freed(name: str, relations: Relations) -> list[str]:
    """Write the directive by which Prolog gives up the name of a standard predicate, if one is needed."""
    arity = len(relations[name].types)
    return [f":- redefine_system_predicate({name}({', '.join('_' * arity)}))."] if _is_standard(name, arity) else []


def _is_standard(name: str, arity: int) -> bool:
    return f"{name}/{arity}" in _STANDARD_PREDICATES.split()


class _Clause:
    def __init__(self, relations: Relations, key_size: int) -> None:
        self._relations = relations
        self._key_size = key_size
        self._fresh = count(key_size)
        self._names: dict[int, str] = {}
        self._types: dict[int, str] = {}

    def rule(self, rule: Rule) -> str:
        goals, arguments = self._conjunction(rule.body), []
        for argument in rule.head:
            arguments.append(self._new() if isinstance(argument, Operation) else self._expression(argument, goals))
            if isinstance(argument, Operation):
                value = self._expression(argument, goals)
                goals.append(f"{arguments[-1]} is {value}")
        return _finished(f"{_predicate(rule.predicate, self._relations)}({', '.join(arguments)})", [", ".join(goals)])

    def decision(self, predicate: str, questions: Sequence[Question], prediction: str | float) -> str:
        goals = []
        for number, question in enumerate(questions, 1):
            goal = ", ".join(
                self._aggregate(question) if isinstance(question, Aggregate) else self._conjunction(question)
            )
            # A second answer cannot help a later question, which shares only the key.
            goals.append(goal if number == len(questions) or isinstance(question, Aggregate) else f"once(({goal}))")
        outcome = f"Prediction = {constant_text(prediction)}"
        head = f"{predicate}({', '.join(map(self._variable, range(self._key_size)))}, Prediction)"
        return _finished(head, [*goals, f"!, {outcome}" if goals else outcome])

    def _new(self) -> str:
        return f"\0{next(self._fresh)}\0"

    def _variable(self, number: int) -> str:
        if number < self._key_size:
            return f"\0{number}\0"
        return self._names.get(number) or self._names.setdefault(number, self._new())

    def _aggregate(self, aggregate: Aggregate) -> list[str]:
        goals, value = self._conjunction(aggregate.literals), self._new()
        subject = "" if aggregate.variable is None else f"{self._variable(aggregate.variable)}, "
        test = _compared(value, aggregate.test, aggregate.value_type(self._relations))
        return [f"xdm_{aggregate.function}({subject}({', '.join(goals)}), {value})", test]

    def _conjunction(self, literals: Sequence[Literal]) -> list[str]:
        self._names, self._types = {}, variable_types(atoms_in(literals), self._relations)
        return list(self._goals(literals, set(range(self._key_size))))

    def _goals(self, literals: Sequence[Literal], outer: set[int]) -> Iterator[str]:
        atoms: list[Atom] = merged_rows((one for one in literals if isinstance(one, Atom)), self._relations)
        keyed = ((self._relations[atom.relation].primary_key, atom) for atom in atoms)
        present = outer | {t for key, atom in keyed for c, t in atom.arguments if c in key and isinstance(t, int)}
        for atom in atoms:
            yield from self._atom(atom)
            yield from (f"{self._variable(v)} \\== []" for v in dict.fromkeys(variables(atom)) if v not in present)
            present.update(variables(atom))
        for literal in literals:
            if isinstance(literal, Negation):
                yield f"\\+ ({', '.join(self._goals(literal.literals, present)) or 'true'})"
            elif isinstance(literal, Operation):
                before: list[str] = []
                left, right = (self._expression(operand, before) for operand in literal.operands)
                numeric = all(self._domain(operand) == NUMBER for operand in literal.operands)
                yield from before
                yield f"{left} {(_NUMERIC if numeric else _STANDARD).get(literal.operator, literal.operator)} {right}"

    def _atom(self, atom: Atom) -> list[str]:
        arguments, after = [], []
        for column, kind in self._relations[atom.relation].types.items():
            own = [self._variable(t) for c, t in atom.arguments if c == column and isinstance(t, int)]
            tests = [term for c, term in atom.arguments if c == column and isinstance(term, Test)]
            unifies = domain(kind) != NUMBER or kind in INTEGER_TYPES  # 1 and 1.0 do not
            if not own and len(tests) == 1 and tests[0].operator == "=" and unifies:
                arguments.append(constant_text(tests[0].value))
                continue
            arguments.append(value := own[0] if own else self._new())
            after += [f"{value} \\== []"] if tests and not own else []
            after += (f"{other} = {value}" for other in own[1:])
            guard = f"{value} \\== [], " if own else ""
            after += (guard + _compared(value, test, kind) for test in tests)
        return [f"{_opening(atom.relation, len(arguments), self._relations)}{', '.join(arguments)})", *after]

    def _domain(self, expression: Expression) -> str:
        return domain(expression_code(expression, {v: Typed("", kind) for v, kind in self._types.items()}).type)

    def _expression(self, expression: Expression, before: list[str]) -> str:
        """Write an expression, and add to `before` the goals that must come first."""
        if isinstance(expression, int | Constant):
            return expression_text(expression, self._variable)
        operands = [self._expression(operand, before) for operand in expression.operands]
        if self._domain(expression.operands[0]) == MOMENT:
            days = [self._new() for _ in operands]
            before += (f"xdm_days({moment}, {own})" for moment, own in zip(operands, days, strict=True))
            operands = days
        if expression.operator in ("/", "//", "mod"):
            before.append(f"{operands[1]} =\\= 0")
        forms = {"//": "truncate({0} / {1})", "mod": "({0} - {1} * floor({0} / {1}))"}  # also for fractions
        if form := forms.get(expression.operator):
            return form.format(*operands)
        return expression_text(Operation(expression.operator, tuple(range(len(operands)))), operands.__getitem__)


def _compared(value: str, test: Test, kind: str) -> str:
    if test.operator == AMONG and domain(kind) == NUMBER:
        return f"({' ; '.join(_compared(value, Test('=', one), kind) for one in test.constants)})"
    if test.operator == AMONG:
        return f"lists:memberchk({value}, {constant_text(test.value)})"
    operators = _NUMERIC if domain(kind) == NUMBER else _STANDARD
    return f"{value} {operators.get(test.operator, test.operator)} {constant_text(test.value)}"


def _finished(head: str, lines: Sequence[str]) -> str:
    text = f"{head} :-\n    " + ",\n    ".join(lines) + "." if any(lines) else f"{head}."
    shared = [variable for variable, uses in Counter(_VARIABLE.findall(text)).items() if uses > 1]
    return _VARIABLE.sub(lambda match: plain_name(shared.index(match[1])) if match[1] in shared else "_", text)

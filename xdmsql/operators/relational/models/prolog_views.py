"""Prolog clauses that give a stored relation its derived columns, and show it as it was at a moment."""

import json
from collections.abc import Callable, Iterator

from xdmsql.compile.relational.derived_columns import DerivedColumn
from xdmsql.compile.relational.relations import MOMENT_TYPES, RelationSchema
from xdmsql.compile.relational.time.timeline import AFTER, AT, DAY_END, Stamp, Timeline
from xdmsql.errors import InputError
from xdmsql.language.prolog import written_symbol
from xdmsql.operators.relational.models.signature import Signature
from xdmsql.schema.layout import EXAMPLE

# These test a value's seconds less the moment's. Only a value without a time of day waits for its day's end.
_PASSED = {
    AT: "{seconds} =< 0",
    AFTER: "{seconds} < 0",
    DAY_END: "(xdm_written('%T', {value}, '00:00:00') -> {seconds} =< -86400 ; {seconds} < 0)",
}
_MEMBERS = "findall(M, (xdm_member({0}, {path}, M), {kind}), Ms)"
_NUMBERS = _MEMBERS.replace("{kind}", "number(M)")
# Each sets V, or fails where the value is null.
_GOALS = {
    "hour": "xdm_written('%H', {0}, Hour), atom_number(Hour, V)",
    "weekday": "xdm_written('%A', {0}, V)",
    "month": "xdm_written('%B', {0}, V)",
    "days": "xdm_between({0}, {1}, Seconds), V is Seconds / 86400",
    "since": "xdm_between({0}, {moment}, Seconds), V is Seconds / 86400",
    "missing": "({0} == [] -> V = true ; V = false)",
    "text": "xdm_member({0}, {path}, M), M \\== null, atomic_list_concat([M], V)",
    "number": "xdm_member({0}, {path}, V), number(V)",
    "has": "(xdm_member({0}, {path}, M), {equal} -> V = true ; V = false)",
    "length": "{0} \\== [], " + _MEMBERS.replace("{kind}", "true") + ", system:length(Ms, V)",
    "sum": _NUMBERS + ", Ms \\== [], sum_list(Ms, V)",
    "max": _NUMBERS + ", max_member(V, Ms)",
}
HELPERS = {
    "xdm_written(": "xdm_written(Form, Time, Text) :- xdm_between('1970-01-01', Time, Seconds),\n"
    "    stamp_date_time(Seconds, Date, 'UTC'), format_time(atom(Own), Form, Date, posix), Text = Own.",
    "xdm_between(": "xdm_between(From, To, Seconds) :- From \\== [], To \\== [], xdm_days(From, A), xdm_days(To, B),\n"
    "    Seconds is round((B - A) * 86400).",
    "xdm_member(": "% An array is a list, and JSON an atom with its text.\n"
    ":- use_module(library(http/json)).\n"
    "xdm_member(Text, Path, M) :- atom(Text), !, atom_json_dict(Text, Value, [value_string_as(atom)]),\n"
    "    xdm_inside(Value, Path, M).\n"
    "xdm_member(List, Path, M) :- xdm_inside(List, Path, M).\n"
    "xdm_inside(List, Path, M) :- is_list(List), !, lists:member(One, List), xdm_inside(One, Path, M).\n"
    "xdm_inside(M, [], M).\n"
    "xdm_inside(Dict, [Key|Path], M) :- is_dict(Dict), get_dict(Name, Dict, One), atomic_list_concat([Name], Key),\n"
    "    xdm_inside(One, Path, M).",
}


def view_clause(
    stored: RelationSchema, signature: Signature, predicate: Callable[[str], str], fact: str
) -> tuple[str, list[str]]:
    """Give the head and the goals of the clause that defines a relation from its facts, which `fact` opens."""
    timeline, types = signature.perspective.timeline, signature.relations[stored.name].types
    numbers = {column: number for number, column in enumerate(types)}
    seen = {column: f"\0{number}\0" for column, number in numbers.items()}
    hidden = timeline.hidden(stored.name) if timeline else {}
    given = {c: f"\0{numbers[c] + len(types)}\0" if c in hidden else seen[c] for c in stored.types}
    goals = [f"{fact}{', '.join(given.values())})"]
    if timeline:
        goals += _known(timeline, stored.name, given, seen.get(EXAMPLE, ""), signature, predicate)
    for column, stamp in hidden.items():
        passed = _passed(stamp, given[column], seen[EXAMPLE], f"Past{numbers[column]}")
        goals.append(f"({passed} -> {seen[column]} = {given[column]} ; {seen[column]} = [])")
    for name, one in signature.perspective.derived.get(stored.name, {}).items():
        goal = _goal(one, [seen[column] for column in one.columns], seen.get(EXAMPLE, ""))
        goals.append(f"(findall(V, once(({goal})), [{seen[name]}]) -> true ; {seen[name]} = [])")
    return f"{predicate(stored.name)}({', '.join(seen.values())})", goals


def _known(
    timeline: Timeline,
    name: str,
    given: dict[str, str],
    moment: str,
    signature: Signature,
    predicate: Callable[[str], str],
) -> Iterator[str]:
    if stamp := timeline.own(name):
        if stamp.type not in MOMENT_TYPES:
            raise InputError(f"Prolog has no ranges, and the time of {name} is one. Export the model as sql.")
        yield _passed(stamp, given[stamp.column], moment, "Past")
    if keys := timeline.of(name).parents:
        yield f"[{', '.join(given[key.columns[0]] for key in keys)}] \\== [{', '.join('[]' for _ in keys)}]"
    for key in keys:
        links = {EXAMPLE: moment, **{r: given[c] for c, r in zip(key.columns, key.references, strict=True)}}
        arguments = ", ".join(links.get(column, "_") for column in signature.relations[key.table].types)
        nulls = "".join(f"{given[column]} == [] ; " for column in key.columns)
        yield f"once(({nulls}{predicate(key.table)}({arguments})))"


def _passed(stamp: Stamp, value: str, moment: str, seconds: str) -> str:
    return f"xdm_between({moment}, {value}, {seconds}), {_PASSED[stamp.passes].format(seconds=seconds, value=value)}"


def _goal(derived: DerivedColumn, values: list[str], moment: str) -> str:
    member = json.loads(derived.member or "null")
    is_number = isinstance(member, int | float) and not isinstance(member, bool)
    symbol = written_symbol(member if isinstance(member, str) else derived.member)
    return _GOALS[derived.function].format(
        *values,
        moment=moment,
        path=f"[{', '.join(map(written_symbol, derived.path))}]",
        equal=f"number(M), M =:= {derived.member}" if is_number else f"M == {symbol}",
    )

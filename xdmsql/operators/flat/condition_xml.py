"""Conditions as the XML of the XDM paper: <LEQ><PARAM Name="AGE"/><VALUE Integer="23"/></LEQ>."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import UTC, datetime
from decimal import Decimal
from functools import lru_cache

from lxml import etree

from xdmsql.compile.classification.conditions import EPOCH, Condition, Number, Value, date_text, decimal_of
from xdmsql.compile.units.typed_parameters import BOOLEAN, DATE, INTEGER, REAL, STRING, WHOLE_FLOATS, Parameter, is_word
from xdmsql.errors import InputError, did_you_mean, listed, located
from xdmsql.language.statement import XmlElement, attributes_of, elements_in, tag_of
from xdmsql.language.values import YES_OR_NO, keyword, parse_date
from xdmsql.mining.trees.tree_xml import number_text, read_number, required
from xdmsql.operators.units.grammar import VALUE_TYPE
from xdmsql.schema.names import sql_name
from xdmsql.schema.stand_ins import restorable, restored

_TAGS = {"<=": "LEQ", "<": "LT", ">=": "GEQ", ">": "GT", "in": "IN", "not in": "NOT-IN"}
_TAGS |= {"missing": "IS-MISSING", "present": "IS-PRESENT"}
_OF_ONE_VALUE = {"in": "EQ", "not in": "NEQ"}
_OPS = {tag: op for tags in (_TAGS, _OF_ONE_VALUE) for op, tag in tags.items()}
_TYPES = [kind.title() for kind in VALUE_TYPE.choices]
_TRUTH = keyword("TRUE", "FALSE")


def value_text(parameter: Parameter, value: Value) -> str:
    return value if isinstance(value, str) else date_text(value) if parameter.type == DATE else number_text(value)


def write_condition(condition: Condition, parent: XmlElement) -> None:
    parameter, op = condition.parameter, condition.op
    test = etree.SubElement(parent, _OF_ONE_VALUE.get(op, _TAGS[op]) if len(condition.values) == 1 else _TAGS[op])
    _set_flags(test, Missing=condition.or_missing, MissingSeen=condition.saw_missing)
    write_parameter(parameter, test, with_type=not condition.values)
    write_values(parameter, condition.values, test)


def write_parameter(parameter: Parameter, parent: XmlElement, *, with_type: bool) -> XmlElement:
    param = etree.SubElement(parent, "PARAM", Name=restorable(parameter.name))
    if with_type:
        param.set("Type", parameter.type.title())
    if parameter.column != sql_name(parameter.name):
        param.set("Column", restorable(parameter.column))
    _set_flags(
        param, Mixed=parameter.mixed, Parsed=parameter.parsed, Decimal=parameter.decimal, Native=parameter.native
    )
    return param


def write_values(parameter: Parameter, values: Iterable[Value], parent: XmlElement) -> None:
    for value in values:
        etree.SubElement(parent, "VALUE", {parameter.type.title(): restorable(value_text(parameter, value))})


def read_conditions(element: XmlElement) -> list[Condition]:
    """Read the tests of a CONDITION, which all must hold."""
    tests = elements_in(element, None)
    tests = elements_in(tests[0], None) if len(tests) == 1 and tag_of(tests[0]) == "AND" else tests
    return [_read(test) for test in tests]


def read_condition(element: XmlElement) -> Condition:
    conditions = read_conditions(element)
    if len(conditions) != 1:
        raise InputError("A tree's CONDITION holds exactly one test. Put a further test in a branch.")
    return conditions[0]


def _read(test: XmlElement) -> Condition:
    tag, children = tag_of(test), elements_in(test, None)
    if tag not in _OPS:
        raise InputError(f"There is no test {tag}, only {listed(_OPS)}.{did_you_mean(tag, _OPS)}")
    op, count = _OPS[tag], len(children) - 1
    wanted = 0 if tag.startswith("IS-") else max(count, 1) if tag.endswith("IN") else 1
    if list(map(tag_of, children)) != ["PARAM", *["VALUE"] * wanted]:
        raise InputError(f"{tag} must hold a PARAM{' and then its VALUE' if wanted else ''}, and nothing else.")
    typed = [read_value(child) for child in children[1:]]
    values, kinds = tuple(value for _, value in typed), frozenset(kind for kind, _ in typed)
    mixed = STRING in kinds and not all(is_word(str(value)) for value in values)
    parameter = read_parameter(tuple(children[0].items()), kinds, mixed)
    name = parameter.name
    if op[0] in "<>" and not parameter.ordered:
        raise InputError(f"{tag} compares numbers or dates, but {name} has a {parameter.type.title()}. Use EQ or IN.")
    flags = attributes_of(test, ["Missing", "MissingSeen"] if values else [], None)
    return Condition(parameter, op, values, is_yes(flags, "Missing"), is_yes(flags, "MissingSeen"))


@lru_cache(1000)  # a tree tests each many times
def read_parameter(attributes: tuple[tuple[str, str], ...], kinds: frozenset[str], mixed: bool) -> Parameter:
    """Read a PARAM. `kinds` and `mixed` tell of the values that it is compared with."""
    element = etree.Element("PARAM", dict(attributes))
    param = required(element, "Name", "Type", "Column", "Mixed", "Parsed", "Decimal", "Native")
    name = param["Name"].strip()
    with located(None, f"The Type of {name}"):
        kinds = kinds or frozenset([str(VALUE_TYPE.parse(param.get("Type", STRING)))])
    marked, parsed, decimal, native = (is_yes(param, flag) for flag in ("Mixed", "Parsed", "Decimal", "Native"))
    column = param.get("Column") or sql_name(name)
    return Parameter(name, _common_type(name, kinds), column, marked or mixed, parsed, decimal, native)


def _common_type(name: str, kinds: Iterable[str]) -> str:
    different = sorted(set(kinds))
    if len(different) > 1 and different != [INTEGER, REAL]:
        raise InputError(f"{name} is tested as {' and as '.join(map(str.title, different))}. Give it one type.")
    return different[-1]


def numbered(conditions: list[Condition]) -> dict[str, Parameter]:
    """List by name the parameters that the conditions test, each once and with a field of its own."""
    uses: dict[str, list[Condition]] = {}
    for condition in conditions:
        uses.setdefault(condition.parameter.name, []).append(condition)
    return {
        name: replace(
            own[0].parameter,
            type=_common_type(name, [one.parameter.type for one in [one for one in own if one.values] or own]),
            mixed=any(one.parameter.mixed for one in own) or not any(one.values for one in own),
            number=number,
        )
        for number, (name, own) in enumerate(uses.items())
    }


def _set_flags(element: XmlElement, **flags: bool) -> None:
    element.attrib.update({name: "YES" for name, holds in flags.items() if holds})


def is_yes(attributes: dict[str, str], name: str) -> bool:
    if name not in attributes:
        return False
    with located(None, name):
        return YES_OR_NO.parse(attributes[name]) == "YES"


def read_value(element: XmlElement) -> tuple[str, Value]:
    given = attributes_of(element, _TYPES, None)
    if len(given) != 1:
        raise InputError(f"VALUE needs exactly one of the attributes {listed(_TYPES)}.")
    ((spelling, text),) = given.items()
    return spelling.upper(), parsed_value(spelling.upper(), restored(text), spelling)


def parsed_value(kind: str, text: str, attribute: str) -> Value:
    """Read an attribute's text as a value of a type."""
    text = text.strip(" \t\r\n")
    if kind in (INTEGER, REAL):
        return _number(text, attribute)
    if kind == BOOLEAN:
        with located(None, f'{attribute}="{text}"'):
            return str(_TRUTH.parse(text)).lower()
    return _seconds(text) if kind == DATE else text


def _number(text: str, attribute: str) -> Number:
    """Read a float, unless that would change the number or the way in which a long one is written."""
    number = read_number(text, attribute)
    is_long = abs(number) >= WHOLE_FLOATS and "e" not in text.lower()
    has_usual_exponent = len(text.lower().partition("e")[2]) <= 5  # as a numeric needs
    return Decimal(text) if has_usual_exponent and (is_long or Decimal(text) != decimal_of(number)) else number


def _seconds(text: str) -> float:
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        moment = datetime.fromisoformat(parse_date(text).isoformat())
    seconds = (moment.replace(tzinfo=moment.tzinfo or UTC) - EPOCH).total_seconds()
    try:
        date_text(seconds)
    except OverflowError:
        raise InputError(f'Date="{text}" lies outside the years 1 to 9999 in UTC.') from None
    return seconds

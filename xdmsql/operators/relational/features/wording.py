"""A feature in plain words, and as the name of a column."""

import re
from collections.abc import Sequence

from xdmsql.compile.relational.derived_columns import DerivedColumn
from xdmsql.compile.relational.features import definitions as kinds
from xdmsql.compile.relational.features.definitions import Cell, Feature, Hop, Nested, Path, Value, counts_a_test
from xdmsql.compile.relational.relations import Key
from xdmsql.schema.layout import ForeignKey
from xdmsql.schema.names import sql_name, unused
from xdmsql.schema.nouns import role_of, row_noun, spaced

_ADJECTIVES = {kinds.SUM: "total", kinds.MEAN: "mean", kinds.MIN: "lowest", kinds.MAX: "highest"}
_UNITS = (("day", 86400), ("hour", 3600), ("minute", 60), ("second", 1))
_RESERVED = ("id", "unit", "time", "class", "value", "confidence", "rule")
_SHORTEST_WORD = 5
_LONGEST_NAME = 54  # bytes, which leaves room for a number


def described(features: Sequence[Feature], key: Key) -> list[tuple[str, str]]:
    """Give each feature a name and words that no other has."""
    names, texts, found = {*_RESERVED, *map(sql_name, key.columns)}, set[str](), []
    for feature in features:
        name, text = unused(_name(feature), names), unused(" ".join(words(feature, key.relation).split()), texts)
        names.add(name)
        texts.add(text)
        found.append((name, text))
    return found


def words(feature: Feature, key: str) -> str:
    """Say what a feature is, as in "mean amount of invoices in the last 90 days"."""
    value, path, function = feature.value, feature.path, feature.function
    if not path:
        assert isinstance(value, Cell)
        return _cell(value)
    gates = " and ".join(map(spaced, feature.gates))
    rows, row = _rows(path, key, is_one=False), _rows(path, key, is_one=True)
    window = f" in the last {_span(feature.window)}" if feature.window else ""
    when = f" with {gates}{window or ' in the past'}" if gates else window
    table, is_test = path[-1].table, counts_a_test(value)
    amount = _counted(value, rows, table) if is_test else rows
    match function, value:
        case kinds.PENDING, _:
            return f"number of {rows} whose {gates} has not come"
        case kinds.SINCE_FIRST | kinds.SINCE_LAST, _:
            which = "first" if function == kinds.SINCE_FIRST else "latest"
            one = (
                f"{row} with {_counted(value, '', table)}" if isinstance(value, Nested) else _counted(value, row, table)
            )
            return f"days since the {which} {f'{gates} of any ' if gates else ''}{one}"
        case kinds.GAP, _:
            return f"mean days between {rows}"
        case kinds.RATE, _:
            total = _aggregate(kinds.SUM, value, rows, table)
            return f"{total} per {_span(feature.window)}"
        case kinds.TREND, None:
            return f"number of {rows}{when}, less the usual of the last {_span(feature.against)}"
        case kinds.TREND, _:
            mean = f"share of {amount}" if is_test else _aggregate(kinds.MEAN, value, rows, table)
            return f"{mean}{when}, less that of all time"
        case kinds.SHARE, _:
            return f"share of {amount}{when}"
        case kinds.LAST, Cell() | Nested():
            return f"{_value(value, table)} of the latest {row}{when}"
    return _aggregate(function, value, rows, table) + when


def _aggregate(function: str, value: Value | None, rows: str, table: str) -> str:
    if value is None:
        return f"number of {rows}"
    if function == kinds.SUM and counts_a_test(value):
        return f"number of {_counted(value, rows, table)}"
    if not isinstance(value, Nested):
        is_date = value.reading == kinds.DATE
        adjective = {kinds.MIN: "earliest", kinds.MAX: "latest"}[function] if is_date else _ADJECTIVES[function]
        is_repeated = function == kinds.SUM and _cell(value).startswith(adjective)
        return f"{'sum of' if is_repeated else adjective} {_cell(value)} of {rows}"
    if function == value.function != kinds.MEAN or (function, value.function) == (kinds.SUM, kinds.COUNT):
        return f"{_value(value, table)} of {rows}"
    return f"{_ADJECTIVES[function]} over {rows} of the {_value(value, table)}"


def _value(value: Value, table: str) -> str:
    if isinstance(value, Cell):
        return _cell(value)
    return _aggregate(value.function, value.value, _nested_rows(value, table), value.hop.table)


def _counted(value: Value | None, rows: str, table: str) -> str:
    """Say which rows pass a test, which may be put to rows that are nested in them."""
    if isinstance(value, Nested):
        inner = _nested_rows(value, table) + (f" of {rows}" if rows else "")
        return _counted(value.value, inner, value.hop.table)
    if value is None:
        return rows
    is_clause = isinstance(value.column, DerivedColumn) and value.column.is_truth
    return f"{rows} whose {_cell(value)}" + ("" if is_clause else f" is {value.equals}")


def _nested_rows(value: Nested, table: str) -> str:
    return " ".join([*_roles(value.lookups), _reached(value.hop, value.lookups[-1].table if value.lookups else table)])


def _cell(cell: Cell) -> str:
    text = cell.column.words if isinstance(cell.column, DerivedColumn) else spaced(cell.column)
    roles = _roles(cell.lookups)
    text = " ".join([*(roles[:-1] if roles and text.startswith(roles[-1]) else roles), text])
    return f"days since {text}" if cell.reading == kinds.AGE else text


def _rows(path: Path, key: str, *, is_one: bool) -> str:
    """Say what a path reaches, as in "results of the constructor of the latest result"."""
    parts = []
    for before, hop in zip([key, *(hop.table for hop in path)], path, strict=False):
        if hop.kind == kinds.UP:
            parts.append(f"the {_roles([hop])[0]}")
        elif hop.kind == kinds.LATEST:
            parts.append(f"the latest {row_noun(hop.table)}")
        else:
            parts.append(_reached(hop, before, is_one=is_one and hop is path[-1]))
    return " of ".join(reversed(parts))


def _reached(hop: Hop, parent: str, *, is_one: bool = False) -> str:
    rows = row_noun(hop.table) if is_one else _plural(hop.table)
    role = role_of(ForeignKey(hop.columns, parent, hop.origins))
    return rows if role == row_noun(parent) else f"{rows} (by {role})"


def _roles(lookups: Sequence[Hop]) -> list[str]:
    return [role_of(ForeignKey(hop.origins, hop.table, hop.columns)) for hop in lookups]


def _plural(table: str) -> str:
    name = spaced(table)
    if row_noun(table) != name or len(name) < 3 or not name[-1].isalpha() or name.endswith(("ing", "data", "trans")):
        return name
    return re.sub("(?<=[^aeiou])y$", "ie", name) + ("es" if name.endswith(("s", "x", "ch", "sh")) else "s")


def _span(seconds: int) -> str:
    name, size = next(unit for unit in _UNITS if seconds % unit[1] == 0)
    return name if seconds == size else f"{seconds // size:,} {name}s"


def _name(feature: Feature) -> str:
    """Name a feature by its path, value, function and window, as in invoice_amount_mean_90d."""
    hops = (_roles([hop])[0] if hop.kind == kinds.UP else hop.table for hop in feature.path if hop.kind != kinds.LATEST)
    ending = [] if feature.function == kinds.VALUE else [feature.function]
    if feature.function == kinds.SUM and counts_a_test(feature.value):
        ending = [kinds.COUNT]
    if feature.window:
        name, size = next(unit for unit in _UNITS if feature.window % unit[1] == 0)
        ending.append(f"{feature.window // size}{name[0]}")
    start = ["latest"] if any(hop.kind == kinds.LATEST for hop in feature.path) else []
    parts = [*start, *hops, *([] if feature.value else feature.gates), *_name_parts(feature.value), *ending]
    tokens = re.findall(r"[^\W_]+", " ".join(parts).lower()) or ["feature"]
    while len("_".join(tokens).encode()) > _LONGEST_NAME and len(tokens) > 1:
        if len(longest := max(tokens, key=len)) > _SHORTEST_WORD:
            tokens[tokens.index(longest)] = longest[:_SHORTEST_WORD]
        else:
            del tokens[0]
    return sql_name("_".join(tokens))


def _name_parts(value: Value | None) -> list[str]:
    if isinstance(value, Nested):
        ending = [] if counts_a_test(value) else [value.function]
        return [*_roles(value.lookups), value.hop.table, *_name_parts(value.value), *ending]
    if value is None:
        return []
    is_clause = isinstance(value.column, DerivedColumn) and value.column.is_truth
    return [_cell(value), "" if is_clause else value.equals[:20]]

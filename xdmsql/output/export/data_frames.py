"""Rows as a pandas or Polars frame, with types from the columns, so that an empty result has them too."""

import json
from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from itertools import chain
from typing import Any

from xdmsql.compile.contents import Content
from xdmsql.compile.row_text import PACKED
from xdmsql.postgres.runner import Row
from xdmsql.schema.layout import INTEGER_TYPES

_FLOAT_TYPES = ("real", "double precision", "numeric")
_MOMENTS = {"date": "datetime64[s]", "timestamp": "datetime64[us]", "timestamptz": "datetime64[us]"}
_EXACT_IN_FLOAT = 2**53
_DIGITS_IN_FLOAT = len(str(_EXACT_IN_FLOAT))

Columns = dict[str, tuple[str, Any]]  # by name, the type and the values: a list, or a NumPy array of numbers


def by_column(content: Content, batches: Iterable[Sequence[Row]]) -> Columns:
    """Turn batches of rows, as `for_frames` sends them, into columns."""
    columns: Columns = {name: (kind, []) for name, (_, kind) in content.columns.items()}
    seen: dict[str, str] = {}  # a rule set has the same bodies and heads many times
    for rows in batches:
        for (kind, values), more in zip(columns.values(), zip(*rows, strict=True), strict=True):
            values += map(seen.setdefault, more, more) if kind == "text[]" else more
    return columns


def from_arrays(content: Content, stretches: Sequence[Row]) -> Columns:
    """Turn stretches of columns, as `column_arrays` sends them, into whole columns."""
    import numpy

    from xdmsql.postgres.arrays import unpacked

    def whole(number: int, kind: str) -> Any:
        parts = [
            unpacked(row[2 * number], PACKED[kind]) if row[2 * number] else row[2 * number + 1] for row in stretches
        ]
        if not any(isinstance(part, list) for part in parts):
            return numpy.concatenate(parts)
        lists = (part if isinstance(part, list) else part.tolist() for part in parts)
        return numpy.fromiter(chain.from_iterable(lists), object, sum(map(len, parts)))

    order = numpy.argsort(whole(0, "bigint"), kind="stable")
    columns: Columns = {}
    for number, (name, (_, kind)) in enumerate(content.columns.items(), 1):
        values = whole(number, kind)[order]
        columns[name] = kind, values.tolist() if values.dtype == object else values
    return columns


def pandas_frame(columns: Columns) -> Any:
    import numpy
    import pandas

    def series(kind: str, values: list[Any]) -> Any:
        if kind == "text[]":
            different = list(set(values))
            arrays = dict(zip(different, _parsed(different), strict=True))
            values = [text and arrays[text].copy() for text in values]
        elif kind == "jsonb":
            values = _parsed(values)
        elif kind == "numeric" and _loses_digits(values):
            kind, values = "exact", [text and Decimal(text) for text in values]
        if kind in INTEGER_TYPES or kind == "boolean":
            plain, nullable = ("bool", "boolean") if kind == "boolean" else ("int64", "Int64")
            has_nulls = isinstance(values, list) and None in values
            return pandas.Series(pandas.array(values, nullable) if has_nulls else numpy.array(values, plain))
        if kind in _FLOAT_TYPES:
            return pandas.Series(numpy.array(values, "float64"))
        if kind in _MOMENTS and not _is_past_python(values):
            moments = pandas.Series(numpy.array(values, _MOMENTS[kind]))
            return moments.dt.tz_localize("UTC") if kind == "timestamptz" else moments
        if kind in ("text", "uuid", "interval"):
            return pandas.Series(values, dtype=str)
        # Given a list of lists, pandas looks into each.
        return pandas.Series(numpy.fromiter(values, object, len(values)), dtype=object)

    return pandas.DataFrame({name: series(*column) for name, column in columns.items()}, copy=False)


def polars_frame(columns: Columns) -> Any:
    import polars

    types: Mapping[str, Any] = {
        **dict.fromkeys(INTEGER_TYPES, polars.Int64),
        **dict.fromkeys(_FLOAT_TYPES, polars.Float64),
        "boolean": polars.Boolean,
        "date": polars.Date,
        "time": polars.Time,
        "timestamp": polars.Datetime("us"),
        "timestamptz": polars.Datetime("us", "UTC"),
    }

    def series(kind: str, values: list[Any]) -> Any:
        member = kind.removesuffix("[]")
        held = types.get(member, polars.String)
        if kind == "text[]":
            texts = polars.Series(values, dtype=polars.String)
            return texts if texts.str.starts_with("[[").any() else texts.str.json_decode(polars.List(held))
        if kind in ("numeric", *_MOMENTS):
            texts = polars.Series(values, dtype=polars.String)
            if _loses_digits(values) if kind == "numeric" else _is_past_python(values):
                return texts
            return (
                texts.cast(held) if kind == "numeric" else texts.str.strptime(held, "%F" + " %T%.f" * (kind != "date"))
            )
        members = values if kind == member else [one for array in values for one in array or ()]
        is_nested = kind != member and any(isinstance(one, list) for one in members)
        is_unfit = member in (*_MOMENTS, "time") and _has_text(members)
        if is_nested or is_unfit or (member == "numeric" and any(map(_is_long, members))):
            written = str if kind == member else lambda array: json.dumps(array, default=str)
            return polars.Series([None if value is None else written(value) for value in values], dtype=polars.String)
        if member == "numeric":
            values = [array and _floats(array) for array in values]
        return polars.Series(values, dtype=held if kind == member else polars.List(held))

    return polars.DataFrame({name: series(*column) for name, column in columns.items()})


def _parsed(texts: Sequence[str | None]) -> list[Any]:
    return list(json.loads(f"[{','.join(text or 'null' for text in texts)}]"))


def _floats(values: Sequence[Any]) -> list[float | None]:
    return [None if value is None else float(value) for value in values]


def _is_long(number: Decimal | None) -> bool:
    """Tell whether a number is too long for a float. Such numbers are keys, and several would become alike."""
    return number is not None and number.is_finite() and abs(number) > _EXACT_IN_FLOAT


def _loses_digits(texts: Sequence[str | None]) -> bool:
    return any(map(_is_long, map(Decimal, {text for text in texts if text and len(text) >= _DIGITS_IN_FLOAT})))


def _is_past_python(texts: Sequence[str | None]) -> bool:
    """Tell whether a moment is infinite, BC or after the year 9999."""
    return any(text[4] != "-" or text.endswith("BC") for text in set(texts) if text)


def _has_text(values: Sequence[Any]) -> bool:
    """Tell whether a moment came as text, as do infinity and years BC, which Python's dates cannot hold."""
    return any(isinstance(value, str) for value in values)

"""Rows as a pandas or Polars frame, with types from the columns, so that an empty result has them too."""

import json
from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from itertools import chain
from typing import Any

import numpy
import pyarrow
from pyarrow import compute

from xdmsql.compile.contents import Content
from xdmsql.compile.row_text import BETWEEN_TEXTS, NO_TEXT, PACKED, for_frames
from xdmsql.postgres.arrays import unpacked
from xdmsql.postgres.runner import Row
from xdmsql.schema.layout import INTEGER_TYPES

_FLOAT_TYPES = ("real", "double precision", "numeric")
_MOMENT_UNITS = {"date": "s", "timestamp": "us", "timestamptz": "us"}
_EXACT_IN_FLOAT = 2**53
_TEXT = pyarrow.large_string()

# By name, the type and the values: an Arrow array of what was sent as text, a NumPy array of numbers, or a list.
Columns = dict[str, tuple[str, Any]]


def by_column(content: Content, batches: Iterable[Sequence[Row]]) -> Columns:
    """Turn batches of rows, as `for_frames` sends them, into columns."""
    are_texts = [kind == "text" for _, kind in for_frames(content).columns.values()]
    gathered: list[list[Any]] = [[] for _ in are_texts]
    for rows in batches:
        for is_text, values, more in zip(are_texts, gathered, zip(*rows, strict=True), strict=True):
            values += [pyarrow.array(more, _TEXT)] if is_text else more
    return {
        name: (kind, pyarrow.chunked_array(values, _TEXT).combine_chunks() if is_text else values)
        for (name, (_, kind)), is_text, values in zip(content.columns.items(), are_texts, gathered, strict=True)
    }


def from_arrays(content: Content, stretches: Sequence[Row]) -> Columns:
    """Turn stretches of columns, as `column_arrays` sends them, into whole columns."""

    def whole(number: int, kind: str) -> Any:
        if kind == "text":
            return _split_texts([row[2 * number] for row in stretches])
        parts = [
            unpacked(row[2 * number], PACKED[kind]) if row[2 * number] else row[2 * number + 1] for row in stretches
        ]
        if not any(isinstance(part, list) for part in parts):
            return numpy.concatenate(parts)
        lists = (part if isinstance(part, list) else part.tolist() for part in parts)
        return numpy.fromiter(chain.from_iterable(lists), object, sum(map(len, parts)))

    places = whole(0, "bigint")
    order = None if (places[:-1] <= places[1:]).all() else numpy.argsort(places, kind="stable")
    columns: Columns = {}
    for number, (name, (_, sent_as)) in enumerate(for_frames(content).columns.items(), 1):
        values = whole(number, sent_as) if order is None else whole(number, sent_as).take(order)
        has_objects = isinstance(values, numpy.ndarray) and values.dtype == object
        columns[name] = content.columns[name][1], values.tolist() if has_objects else values
    return columns


def pandas_frame(columns: Columns) -> Any:
    import pandas

    def series(kind: str, values: Any) -> Any:
        if kind == "text[]":
            coded = values.dictionary_encode(null_encoding="encode")  # a rule set has the same bodies many times
            arrays = map(_parsed(coded.dictionary).__getitem__, coded.indices.to_numpy().tolist())
            values = [None if array is None else array.copy() for array in arrays]
        elif kind == "jsonb":
            values = _parsed(values)
        elif kind == "numeric":
            if (floats := _as_floats(values)) is not None:
                return floats.to_pandas()
            kind, values = "exact", [text and Decimal(text) for text in values.to_pylist()]
        elif kind in _MOMENT_UNITS:
            if (moments := _as_moments(values, kind)) is not None:
                local = pandas.Series(moments.to_numpy(zero_copy_only=False))
                return local.dt.tz_localize("UTC") if kind == "timestamptz" else local
            values = values.to_pylist()
        if kind in INTEGER_TYPES or kind == "boolean":
            plain, nullable = ("bool", "boolean") if kind == "boolean" else ("int64", "Int64")
            has_nulls = isinstance(values, list) and None in values
            return pandas.Series(pandas.array(values, nullable) if has_nulls else numpy.array(values, plain))
        if kind in _FLOAT_TYPES:
            return pandas.Series(numpy.array(values, "float64"))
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

    def series(kind: str, values: Any) -> Any:
        member = kind.removesuffix("[]")
        held = types.get(member, polars.String)
        if kind == "text[]":
            texts = polars.Series(values)
            return texts if texts.str.starts_with("[[").any() else texts.str.json_decode(polars.List(held))
        if kind in ("numeric", *_MOMENT_UNITS):
            parsed = _as_floats(values) if kind == "numeric" else _as_moments(values, kind)
            return polars.Series(values) if parsed is None else polars.Series(parsed).cast(held)
        if isinstance(values, pyarrow.Array):
            return polars.Series(values)
        members = values if kind == member else [one for array in values for one in array or ()]
        is_nested = kind != member and any(isinstance(one, list) for one in members)
        is_unfit = member in (*_MOMENT_UNITS, "time") and _has_text(members)
        if is_nested or is_unfit or (member == "numeric" and any(map(_is_long, members))):
            written = str if kind == member else lambda array: json.dumps(array, default=str)
            return polars.Series([None if value is None else written(value) for value in values], dtype=polars.String)
        if member == "numeric":
            values = [array and _floats(array) for array in values]
        return polars.Series(values, dtype=held if kind == member else polars.List(held))

    return polars.DataFrame({name: series(*column) for name, column in columns.items()})


def _split_texts(stretches: Sequence[bytes]) -> pyarrow.Array:
    texts = compute.split_pattern(pyarrow.array(stretches, pyarrow.large_binary()), BETWEEN_TEXTS).flatten()
    if any(NO_TEXT in stretch for stretch in stretches):
        texts = compute.if_else(compute.equal(texts, NO_TEXT), None, texts)
    return texts.view(_TEXT)


def _parsed(texts: pyarrow.Array) -> list[Any]:
    return list(json.loads(f"[{','.join(texts.fill_null('null').to_pylist())}]"))


def _floats(values: Sequence[Any]) -> list[float | None]:
    return [None if value is None else float(value) for value in values]


def _is_long(number: Decimal | None) -> bool:
    """Tell whether a number is too long for a float. Such numbers are keys, and several would become alike."""
    return number is not None and number.is_finite() and abs(number) > _EXACT_IN_FLOAT


def _as_floats(texts: pyarrow.Array) -> pyarrow.Array | None:
    """Parse decimal numbers, unless one is too long for a float."""
    floats = texts.cast(pyarrow.float64())
    large = texts.filter(compute.greater_equal(compute.abs(floats), float(_EXACT_IN_FLOAT)))
    return None if any(map(_is_long, map(Decimal, large.unique().to_pylist()))) else floats


def _as_moments(texts: pyarrow.Array, kind: str) -> pyarrow.Array | None:
    """Parse dates or timestamps, unless one is infinite, BC or after the year 9999."""
    try:
        return texts.cast(pyarrow.timestamp(_MOMENT_UNITS[kind]))
    except pyarrow.ArrowInvalid:
        return None


def _has_text(values: Sequence[Any]) -> bool:
    """Tell whether a moment came as text, as do infinity and years BC, which Python's dates cannot hold."""
    return any(isinstance(value, str) for value in values)

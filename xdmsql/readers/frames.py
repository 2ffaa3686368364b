"""pandas and Polars data frames. Neither library is imported: a frame is known by what it can do."""

import re
from collections.abc import Iterator
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from numbers import Integral, Real
from typing import Any

from xdmsql.errors import InputError
from xdmsql.readers.copy_text import copy_line
from xdmsql.schema.layout import Column
from xdmsql.schema.names import distinct

_BATCH_ROWS = 10_000
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")
_TYPES = (
    (bool, "boolean"),
    (Integral, "bigint"),
    (Decimal, "numeric"),
    (Real, "double precision"),
    (datetime, "timestamp"),
    (date, "date"),
    (time, "time"),
    (timedelta, "interval"),
)
_WIDENING = (("bigint", "numeric", "double precision"), ("date", "timestamp", "timestamptz"))


def is_frame(source: object) -> bool:
    return hasattr(source, "columns") and (hasattr(source, "iloc") or hasattr(source, "iter_slices"))


class Frame:
    def __init__(self, frame: Any) -> None:
        # An index of plain row numbers is no data.
        if hasattr(frame, "iloc") and (any(frame.index.names) or (len(frame) and frame.index.dtype.kind not in "iu")):
            frame = frame.reset_index(allow_duplicates=True)
        self._frame = frame
        names = distinct(_name(name) or f"column_{number}" for number, name in enumerate(frame.columns, 1))
        if not names:
            raise InputError("The data frame has no columns.")
        types: list[set[str]] = [set() for _ in names]
        for batch in self._batches():
            for seen, values in zip(types, batch, strict=True):
                seen |= _types_of(values)
        self.columns = [
            Column(name, _common(seen), f"c{number}")
            for number, (name, seen) in enumerate(zip(names, types, strict=True), 1)
        ]

    def lines(self) -> Iterator[str]:
        position = 0
        for batch in self._batches():
            cells = [
                [_cell(value, column) for value in values] for column, values in zip(self.columns, batch, strict=True)
            ]
            rows = zip(map(str, range(position + 1, position + len(batch[0]) + 1)), *cells, strict=True)
            text = "".join(map(copy_line, rows))
            if found := _UNSTORABLE.search(text):
                row = position + 1 + text.count("\n", 0, found.start())
                what = "a NUL" if found[0] == "\0" else "half a surrogate pair"
                raise InputError(f"Row {row} of the data frame holds {what}, which PostgreSQL cannot store. Remove it.")
            yield text
            position += len(batch[0])

    def _batches(self) -> Iterator[list[list[Any]]]:
        """Give batches of columns of Python values, with None for what is missing."""
        if hasattr(self._frame, "iter_slices"):
            for piece in self._frame.iter_slices(_BATCH_ROWS):
                yield [_widened(series).to_list() for series in piece.fill_nan(None).get_columns()]
            return
        for start in range(0, len(self._frame), _BATCH_ROWS):
            piece = self._frame.iloc[start : start + _BATCH_ROWS]
            yield [_widened(series).astype(object).where(series.notna(), None).tolist() for _, series in piece.items()]


def _name(label: object) -> str:
    """Make a column's name of its label, which in pandas may have several levels."""
    levels = label if isinstance(label, tuple) else (label,)
    return "_".join(filter(None, (str(level).strip() for level in levels)))


def _widened(series: Any) -> Any:
    """Widen single precision by way of its text, or 0.1 would become 0.10000000149."""
    if str(series.dtype).lower() != "float32":
        return series
    return (
        series.cast(str).cast(float) if hasattr(series, "cast") else series.astype("float32").astype(str).astype(float)
    )


def _members(value: Any) -> list[Any] | None:
    if isinstance(value, set | frozenset):
        return sorted(value, key=str)
    is_array = hasattr(value, "ndim") and value.ndim > 0
    return list(value) if is_array or isinstance(value, list | tuple) else None


def _types_of(values: list[Any]) -> set[str]:
    types = set()
    for kind, example in {type(value): value for value in values if value is not None}.items():
        found = next((name for known, name in _TYPES if issubclass(kind, known)), "text")
        if _members(example) is not None:
            members = [member for value in values if type(value) is kind for member in _members(value) or ()]
            types |= {"[]"} | {name if name != "[]" else "text" for name in _types_of(members)}
        elif found == "bigint" and any(type(value) is kind and abs(int(value)) >= 2**63 for value in values):
            types.add("numeric")
        else:
            types.add("timestamptz" if found == "timestamp" and example.tzinfo else found)
    return types


def _common(types: set[str]) -> str:
    scalars = types - {"[]"}
    widest = (max(scalars, key=chain.index) for chain in _WIDENING if scalars and scalars <= set(chain))
    common = next(widest, next(iter(scalars)) if len(scalars) == 1 else "text")
    return f"{common}[]" if "[]" in types else common


def _cell(value: Any, column: Column) -> str | list[str | None] | None:
    if value is None or not column.is_array:
        return _text(value)
    members = _members(value)
    return [_text(member) for member in ([value] if members is None else members)]


def _text(value: Any) -> str | None:
    if isinstance(value, timedelta):
        return f"{value.days} days {value.seconds}.{value.microseconds:06} seconds"
    return None if value is None else str(value)

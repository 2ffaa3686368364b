"""pandas and Polars data frames. Neither library is imported: a frame is known by what it can do."""

import re
import tempfile
import weakref
from collections.abc import Iterator
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from functools import cached_property
from hashlib import sha256
from numbers import Integral, Real
from typing import Any

from xdmsql.errors import InputError
from xdmsql.readers.copy_text import copy_line
from xdmsql.readers.sheet import Batch
from xdmsql.schema.layout import Column
from xdmsql.schema.names import column_names

_BATCH_CELLS = 500_000
_MOST_BATCH_ROWS = 10_000
_BLOCK = 2**20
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
    """A data frame, which is read once: its lines wait in a temporary file until its types are known."""

    def __init__(self, frame: Any) -> None:
        # An index of plain row numbers is no data.
        if hasattr(frame, "iloc") and (any(frame.index.names) or (len(frame) and frame.index.dtype.kind not in "iu")):
            frame = frame.reset_index(allow_duplicates=True)
        self._frame = frame
        self.names = column_names(map(_name, frame.columns))
        if not self.names:
            raise InputError("The data frame has no columns.")
        self._types: list[set[str]] = [set() for _ in self.names]
        self._spool = tempfile.TemporaryFile("w+", encoding="utf-8", newline="")  # noqa: SIM115
        weakref.finalize(self, self._spool.close)

    @cached_property
    def columns(self) -> list[Column]:
        while not self._spool_lines():
            pass
        typed = enumerate(zip(self.names, self._types, strict=True), 1)
        return [Column(name, _common(seen), f"c{number}") for number, (name, seen) in typed]

    def lines(self) -> Iterator[str]:
        assert self.columns
        self._spool.seek(0)
        return iter(lambda: self._spool.read(_BLOCK), "")

    def name_by_content(self) -> str:
        """Name the frame after its columns and rows, so that no other frame ever becomes a new version of it."""
        digest = sha256(repr([(column.name, column.type) for column in self.columns]).encode())
        for text in self.lines():
            digest.update(text.encode())
        return f"frame_{digest.hexdigest()[:12]}"

    def text_batches(self) -> Iterator[Batch]:
        for batch in self._batches():
            texts = [["" if value is None else str(value).strip() for value in values] for values in batch]
            if _UNSTORABLE.search("".join(map("".join, texts))):
                raise InputError("The data frame holds a NUL or half a surrogate pair. Remove it.")
            yield Batch(texts)

    def _spool_lines(self) -> bool:
        """Write the lines and learn the types. Give up where a list turns up below single values of its column."""
        self._spool.seek(0)
        self._spool.truncate()
        position = 0
        for batch in self._batches():
            cells = []
            for seen, values in zip(self._types, batch, strict=True):
                had_single_values = bool(seen) and "[]" not in seen
                seen |= _types_of(values)
                if had_single_values and "[]" in seen:
                    return False
                cells.append(list(map(_array if "[]" in seen else _text, values)))
            rows = zip(map(str, range(position + 1, position + len(batch[0]) + 1)), *cells, strict=True)
            text = "".join(map(copy_line, rows))
            if found := _UNSTORABLE.search(text):
                row = position + 1 + text.count("\n", 0, found.start())
                what = "a NUL" if found[0] == "\0" else "half a surrogate pair"
                raise InputError(f"Row {row} of the data frame holds {what}, which PostgreSQL cannot store. Remove it.")
            self._spool.write(text)
            position += len(batch[0])
        return True

    def _batches(self) -> Iterator[list[list[Any]]]:
        """Give batches of columns of Python values, with None for what is missing."""
        rows = min(_MOST_BATCH_ROWS, max(_BATCH_CELLS // len(self.names), 1000))
        if hasattr(self._frame, "iter_slices"):
            for piece in self._frame.iter_slices(rows):
                yield [_widened(series).to_list() for series in piece.fill_nan(None).get_columns()]
            return
        for start in range(0, len(self._frame), rows):
            piece = self._frame.iloc[start : start + rows]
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


def _array(value: Any) -> list[str | None] | None:
    if value is None:
        return None
    members = _members(value)
    return [_text(member) for member in ([value] if members is None else members)]


def _text(value: Any) -> str | None:
    if isinstance(value, timedelta):
        return f"{value.days} days {value.seconds}.{value.microseconds:06} seconds"
    return None if value is None else str(value)

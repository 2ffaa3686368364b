"""Rows as a Parquet file, written a group of rows at a time."""

import json
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from decimal import Decimal
from itertools import chain, islice
from typing import IO, Any

import pyarrow as arrow
from pyarrow import parquet

from xdmsql.compile.contents import Content
from xdmsql.postgres.runner import Row
from xdmsql.schema.layout import INTEGER_TYPES, NUMBER_TYPES

_GROUP_CELLS = 500_000
_EXACT_IN_FLOAT = 2**53
_TYPES = {
    **dict.fromkeys(NUMBER_TYPES, arrow.float64()),
    **dict.fromkeys(INTEGER_TYPES, arrow.int64()),
    "boolean": arrow.bool_(),
    "date": arrow.date32(),
    "time": arrow.time64("us"),
    "timestamp": arrow.timestamp("us"),
    "timestamptz": arrow.timestamp("us", "UTC"),
}


def write_parquet(stream: IO[bytes], content: Content, batches: Callable[[], Iterable[Sequence[Row]]]) -> None:
    """Write the rows. A column with a value that its type cannot hold, such as an infinite date, becomes text."""
    kinds = {name: kind for name, (_, kind) in content.columns.items()}
    while unfit := _write(stream, kinds, chain.from_iterable(batches())):
        kinds[unfit] = "jsonb" if kinds[unfit].endswith("[]") else "text"
        stream.seek(0)
        stream.truncate()


def _write(stream: IO[bytes], kinds: dict[str, str], rows: Iterable[Row]) -> str | None:
    """Write all rows, or stop at a column that does not fit its type and name it."""
    schema = arrow.schema((name, _arrow_type(kind)) for name, kind in kinds.items())
    with parquet.ParquetWriter(stream, schema) as writer:
        while group := list(islice(rows, _GROUP_CELLS // len(kinds))):
            arrays = [_array(*column) for column in zip(zip(*group, strict=True), kinds.values(), strict=True)]
            if unfit := [name for name, array in zip(kinds, arrays, strict=True) if array is None]:
                return unfit[0]
            writer.write_table(arrow.table(arrays, schema=schema))
    return None


def _arrow_type(kind: str) -> Any:
    return arrow.list_(_arrow_type(kind[:-2])) if kind.endswith("[]") else _TYPES.get(kind, arrow.string())


def _array(values: Sequence[Any], kind: str) -> Any:
    with suppress(arrow.ArrowException, TypeError, OverflowError):
        is_ready = kind in _TYPES and kind != "numeric"
        return arrow.array(values if is_ready else [_converted(value, kind) for value in values], _arrow_type(kind))
    return None


def _converted(value: Any, kind: str) -> Any:
    if value is None:
        return None
    if kind == "jsonb":
        return json.dumps(value, ensure_ascii=False, default=str)
    if kind.endswith("[]"):
        return [member if isinstance(member, list) else _converted(member, kind[:-2]) for member in value]
    if kind == "numeric":
        if Decimal(value).is_finite() and abs(value) > _EXACT_IN_FLOAT:
            raise OverflowError  # such numbers are keys, and several would become alike
        return float(value)
    return value if kind in _TYPES else str(value)

"""Parquet files, a batch at a time. Arrow writes the lines for COPY, so Python never sees a simple value."""

import json
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import pyarrow as arrow
from pyarrow import compute, parquet, types

from xdmsql.errors import InputError, Place, listed
from xdmsql.readers.copy_text import ESCAPES
from xdmsql.readers.files import File
from xdmsql.readers.sheet import Batch
from xdmsql.schema.layout import FLOAT, Column
from xdmsql.schema.names import column_names
from xdmsql.steps import array_text

_BATCH_CELLS = 200_000
_TYPES = (
    (types.is_boolean, "boolean"),
    (types.is_uint64, "numeric"),
    (types.is_integer, "bigint"),
    (types.is_floating, FLOAT),
    (types.is_decimal, "numeric"),
    (types.is_date, "date"),
    (types.is_timestamp, "timestamp"),
    (types.is_time, "time"),
    (types.is_duration, "interval"),
    (types.is_nested, "jsonb"),
)


class ParquetTable:
    """One or more files with the same columns."""

    def __init__(self, files: Sequence[File], missing: Collection[str]) -> None:
        self._files, self._missing = files, list(missing)
        with _opened(files[0]) as first:
            self._fields = _data_fields(first)
        if not self._fields:
            raise InputError("The file has no columns.", Place(files[0].label))
        self.names = column_names(name for name, _ in self._fields)
        typed = enumerate(zip(self.names, self._fields, strict=True), 1)
        self.columns = [Column(name, kind, f"c{number}") for number, (name, (_, kind)) in typed]

    def lines(self) -> Iterator[str]:
        import numpy

        position = 1
        for file, columns in self._texts():
            rows = len(columns[0])
            for number, column in enumerate(self.columns):
                if column.type in ("text", "jsonb") or column.is_array:
                    columns[number] = _escaped(columns[number])
            numbers = arrow.array(numpy.arange(position, position + rows)).cast("string")
            lines = compute.binary_join_element_wise(
                numbers, *columns, "\t", null_handling="replace", null_replacement=r"\N"
            )
            text: str = compute.binary_join(arrow.ListArray.from_arrays([0, rows], lines), "\n")[0].as_py()
            if "\0" in text:
                row = position + text.count("\n", 0, text.index("\0"))
                raise InputError(f"Row {row} holds a NUL, which PostgreSQL cannot store. Remove it.", Place(file.label))
            yield text + "\n"
            position += rows

    def text_batches(self) -> Iterator[Batch]:
        for _, columns in self._texts():
            yield Batch([compute.utf8_trim_whitespace(one).fill_null("").to_pylist() for one in columns])

    def _texts(self) -> Iterator[tuple[File, list[Any]]]:
        names = [name for name, _ in self._fields]
        for file in self._files:
            with _opened(file) as opened:
                if odd := sorted({name for name, _ in set(_data_fields(opened)) ^ set(self._fields)}):
                    raise InputError(
                        f"Its columns or their types differ from those of {self._files[0].label} in {listed(odd)}. "
                        "--stack needs the same in each file.",
                        Place(file.label),
                    )
                for batch in opened.iter_batches(max(_BATCH_CELLS // len(names), 500), use_threads=False):
                    columns = batch.columns if batch.schema.names == names else [batch.column(name) for name in names]
                    if len(batch):
                        yield file, [self._without_marks(_as_text(column)) for column in columns]

    def _without_marks(self, texts: Any) -> Any:
        if not self._missing:
            return texts
        return compute.if_else(compute.is_in(texts, arrow.array(self._missing)), None, texts)


@contextmanager
def _opened(file: File) -> Iterator[Any]:
    with file.open() as stream:
        try:
            yield parquet.ParquetFile(stream, buffer_size=2**20, pre_buffer=False)
        except arrow.ArrowException as error:
            raise InputError(f"The file cannot be read as Parquet: {error}", Place(file.label)) from None


def _data_fields(file: Any) -> list[tuple[str, str]]:
    """List the names and SQL types of the columns. The row numbers that pandas adds are no data."""
    fields = (one for one in file.schema_arrow if not (one.name == "__index_level_0__" and types.is_integer(one.type)))
    return [(one.name, _sql_type(one.type)) for one in fields]


def _sql_type(kind: Any) -> str:
    if types.is_dictionary(kind):
        return _sql_type(kind.value_type)
    if _is_list(kind) and not types.is_nested(kind.value_type):
        return f"{_sql_type(kind.value_type)}[]"
    found = next((name for test, name in _TYPES if test(kind)), "text")
    return "timestamptz" if found == "timestamp" and kind.tz else found


def _is_list(kind: Any) -> bool:
    return bool(types.is_list(kind) or types.is_large_list(kind) or types.is_fixed_size_list(kind))


def _as_text(values: Any) -> Any:
    """Spell the values as PostgreSQL reads their `_sql_type`."""
    kind, name = values.type, _sql_type(values.type)
    if types.is_dictionary(kind):
        return _as_text(values.dictionary_decode())
    if name.endswith("[]"):
        members = iter(_as_text(values.flatten()).to_pylist())
        sizes = compute.list_value_length(values).to_pylist()
        arrays = [None if size is None else array_text(next(members) for _ in range(size)) for size in sizes]
        return arrow.array(arrays, "string")
    if name == "jsonb":
        return arrow.array([None if one is None else _as_json(one) for one in values.to_pylist()], "string")
    if name == FLOAT:
        values = values.cast("float32") if types.is_float16(kind) else values
        values = compute.if_else(compute.is_nan(values), None, values)
    elif name == "interval":
        microseconds = values.cast(arrow.duration("us"), safe=False).cast("int64").cast("string")
        return compute.binary_join_element_wise(microseconds, "microseconds", " ")
    elif name == "timestamptz":
        return compute.binary_join_element_wise(values.cast(arrow.timestamp(kind.unit)).cast("string"), "Z", "")
    if isinstance(kind, arrow.BaseExtensionType):
        return arrow.array([None if one is None else str(one) for one in values.to_pylist()], "string")
    try:
        return values.cast("string")
    except arrow.ArrowInvalid:  # bytes that are no text
        return arrow.array([one and one.hex() for one in values.to_pylist()], "string")


def _as_json(value: object) -> str:
    # jsonb has no NaN.
    return json.dumps(json.loads(json.dumps(value, default=str), parse_constant=lambda _: None))


def _escaped(texts: Any) -> Any:
    content = texts.buffers()[2].to_pybytes() if texts.buffers()[2] else b""
    for character, escape in ESCAPES.items():
        if character.encode() in content:
            texts = compute.replace_substring(texts, character, escape)
    return texts

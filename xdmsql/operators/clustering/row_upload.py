"""Rows that the client works out, on their way to the server. They go through a file, as making them may use it."""

from collections.abc import Iterable, Sequence
from itertools import islice
from tempfile import SpooledTemporaryFile
from typing import Any

from xdmsql.postgres.runner import Runner
from xdmsql.steps import Relation, Sql

_BATCH = 2**20
_BINARY_HEADER, _BINARY_END = b"PGCOPY\n\xff\r\n\0" + bytes(8), b"\xff\xff"


def loaded(runner: Runner, purpose: str, columns: Sql, rows: Iterable[Sequence[object]]) -> Relation:
    """Copy rows of numbers, truth values and lists into a table."""
    with SpooledTemporaryFile(8 * _BATCH, "w+") as spool:
        lines = ("\t".join(map(str, row)) + "\n" for row in rows)
        while text := "".join(islice(lines, 500)):
            spool.write(text.replace("[", "{").replace("]", "}"))
        spool.seek(0)
        return runner.load(purpose, columns, iter(lambda: spool.read(_BATCH), ""), null="None")


def loaded_arrays(runner: Runner, purpose: str, columns: Sql, batches: Iterable[Sequence[Any]]) -> Relation:
    """Copy batches into a table. Each has a NumPy array for each column, of that column's own type."""
    with SpooledTemporaryFile(8 * _BATCH) as spool:
        spool.write(_BINARY_HEADER)
        for arrays in batches:
            spool.write(_binary_rows(arrays))
        spool.write(_BINARY_END)
        spool.seek(0)
        return runner.load_binary(purpose, columns, map(bytearray, iter(lambda: spool.read(_BATCH), b"")))


def _binary_rows(arrays: Sequence[Any]) -> bytes:
    """Lay rows out as COPY does: the number of values, and then each after its length."""
    import numpy as np

    fields: list[tuple[Any, Any]] = [(">i2", len(arrays))]
    for values in arrays:
        fields += (">i4", values.itemsize), (values.dtype.newbyteorder(">"), values)
    rows = np.empty(len(arrays[0]), [(str(place), kind) for place, (kind, _) in enumerate(fields)])
    for place, (_, values) in enumerate(fields):
        rows[str(place)] = values
    return rows.tobytes()

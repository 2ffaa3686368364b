"""Rows that the client works out, on their way to the server."""

from collections.abc import Iterable, Sequence
from itertools import islice
from tempfile import SpooledTemporaryFile

from xdmsql.postgres.runner import Runner
from xdmsql.steps import Relation, Sql

_BATCH = 2**20


def loaded(runner: Runner, purpose: str, columns: Sql, rows: Iterable[Sequence[object]]) -> Relation:
    """Copy rows of numbers, truth values and lists into a table, through a file, as making them may use the runner."""

    with SpooledTemporaryFile(8 * _BATCH, "w+") as spool:
        lines = ("\t".join(map(str, row)) + "\n" for row in rows)
        while text := "".join(islice(lines, 500)):
            spool.write(text.replace("[", "{").replace("]", "}"))
        spool.seek(0)
        return runner.load(purpose, columns, iter(lambda: spool.read(_BATCH), ""), null="None")

"""Making a table of JSON records that are flat."""

import marshal
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, islice, repeat
from typing import Any

from xdmsql.readers.delimited import MAX_COLUMNS
from xdmsql.readers.files import File
from xdmsql.readers.json_stream import read_json
from xdmsql.readers.sheet import Batch, Sheet, SheetOptions
from xdmsql.readers.text_files import with_composed_accents
from xdmsql.schema.names import column_names

_BATCH_CELLS = 20_000
_WORDS = {None: "", True: "true", False: "false"}


class NestedError(Exception):
    """The records are no table."""


@contextmanager
def read_flat_json(file: File, options: SheetOptions, notes: list[str]) -> Iterator[Sheet]:
    """Read records of simple members as a sheet, or raise NestedError. Any record may add a column, hence the spool."""
    names: dict[str, None] = {}
    sizes = []
    with tempfile.TemporaryFile() as spool:
        with read_json(file, options.encoding, notes) as stream:
            if (records := stream.records()) is None:
                raise NestedError
            while piece := list(islice(records, _BATCH_CELLS // (len(names) or _BATCH_CELLS // 100) + 1)):
                if set(map(type, piece)) != {dict}:
                    raise NestedError
                if not names.keys() >= set().union(*piece):
                    names |= dict.fromkeys(chain.from_iterable(piece))
                if len(names) > MAX_COLUMNS and not options.items_in:
                    raise NestedError
                columns = (_cells(list(map(dict.get, piece, repeat(name), repeat("")))) for name in names)
                texts = [with_composed_accents("\0".join(cells)) for cells in columns]
                sizes.append((len(piece), spool.write(marshal.dumps(texts))))
        if not names:
            raise NestedError

        def batches() -> Iterator[Batch]:
            spool.seek(0)
            for rows, size in sizes:
                columns = [text.split("\0") for text in marshal.loads(spool.read(size))]
                yield Batch(columns + [[""] * rows] * (len(names) - len(columns)))

        named = column_names(map(str.strip, names))
        yield Sheet(file.label, named, batches(), options, notes, sure_point=True)


def _cells(values: list[Any]) -> list[str]:
    try:
        return list(map(str.strip, values))
    except TypeError:
        if not {dict, list}.isdisjoint(map(type, values)):
            raise NestedError from None
        return [_WORDS[value] if value in _WORDS else value.strip() for value in values]

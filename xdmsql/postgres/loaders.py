"""Reading any value that a user's table or query may hold."""

import json
from typing import Any

import psycopg
from psycopg.abc import Buffer
from psycopg.types.string import TextLoader

from xdmsql.postgres.connection import Connection


class JsonArray(list[Any]):
    """A list that was JSON, and not an SQL array."""


def read_any_value(connection: Connection) -> None:
    """Give as text what Python's types cannot hold: months in an interval, infinite dates, years BC, 24:00."""

    def or_text(name: str) -> type:
        usual: Any = psycopg.adapters.get_loader(psycopg.adapters.types[name].oid, psycopg.pq.Format.TEXT)

        class Lenient(TextLoader):
            def __init__(self, oid: int, context: Any = None) -> None:
                super().__init__(oid, context)
                self._usual = usual(oid, context)

            def load(self, data: Buffer) -> Any:
                try:
                    return self._usual.load(data)
                except psycopg.DataError:
                    return super().load(data)

        return Lenient

    class Json(TextLoader):
        def load(self, data: Buffer) -> Any:
            value = json.loads(bytes(data))
            return JsonArray(value) if isinstance(value, list) else value

    loaders = {name: or_text(name) for name in ("date", "time", "timetz", "timestamp", "timestamptz")}
    for name, loader in (loaders | {"interval": TextLoader, "json": Json, "jsonb": Json}).items():
        connection.adapters.register_loader(name, loader)

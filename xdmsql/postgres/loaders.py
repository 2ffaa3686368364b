"""Reading any value that a user's table or query may hold."""

import json
from typing import Any

import psycopg
from psycopg.abc import Buffer
from psycopg.types.string import TextLoader


class JsonArray(list[Any]):
    """A list that was JSON, and not an SQL array."""


class _Json(TextLoader):
    def load(self, data: Buffer) -> Any:
        value = json.loads(bytes(data))
        return JsonArray(value) if isinstance(value, list) else value


class _UsualOrText(TextLoader):
    def __init__(self, oid: int, context: Any = None) -> None:
        super().__init__(oid, context)
        usual: Any = psycopg.adapters.get_loader(oid, psycopg.pq.Format.TEXT)
        self._usual = usual(oid, context)

    def load(self, data: Buffer) -> Any:
        try:
            return self._usual.load(data)
        except psycopg.DataError:
            return super().load(data)


def read_any_value(connection: psycopg.Connection[Any]) -> None:
    """Give as text what Python's types cannot hold: months in an interval, infinite dates, years BC, 24:00."""
    loaders = dict.fromkeys(("date", "time", "timetz", "timestamp", "timestamptz"), _UsualOrText)
    for name, loader in {**loaders, "interval": TextLoader, "json": _Json, "jsonb": _Json}.items():
        connection.adapters.register_loader(name, loader)

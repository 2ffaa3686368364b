"""A data mining engine that lives in PostgreSQL."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from xdmsql.errors import (
    IncompleteRefreshError,
    InputError,
    LimitError,
    NoDatabaseError,
    RunError,
    XdmError,
    XdmWarning,
)

if TYPE_CHECKING:
    from xdmsql.api import Database, check, connect
    from xdmsql.api.item import Item

__all__ = [
    "Database",
    "IncompleteRefreshError",
    "InputError",
    "Item",
    "LimitError",
    "NoDatabaseError",
    "RunError",
    "XdmError",
    "XdmWarning",
    "check",
    "connect",
]


def __getattr__(name: str) -> Any:
    # psycopg, SQLAlchemy and lxml are slow to import, and `xdmsql --help` needs none of them.
    if name in __all__:
        return getattr(import_module("xdmsql.api"), name)
    raise AttributeError(f"module 'xdmsql' has no attribute {name!r}")

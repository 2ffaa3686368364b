"""The types of parameter that the shell can complete: items, operators and files."""

import os
import shlex
import threading
from collections.abc import Callable, Iterable
from contextlib import ExitStack, suppress
from typing import Any

import click
from click.shell_completion import CompletionItem

from xdmsql import registry
from xdmsql.cli.connection_options import Settings
from xdmsql.postgres.defaults import DEFAULT_CATALOGUE

PATIENCE_SECONDS = 2


Offers = Callable[[click.Context, str], list[CompletionItem]]


class _Completed(click.types.StringParamType):
    def __init__(self, offers: Offers) -> None:
        self._offers = offers

    def shell_complete(self, ctx: click.Context, param: click.Parameter, incomplete: str) -> list[CompletionItem]:
        return self._offers(ctx, incomplete)


def _files(context: click.Context, typed: str) -> list[CompletionItem]:
    return [CompletionItem(typed, type="file")]


def _operators(context: click.Context, typed: str) -> list[CompletionItem]:
    return _matching(((name, None) for name in registry.registered_names("operators")), typed)


def _items_or_files(context: click.Context, typed: str) -> list[CompletionItem]:
    return _items(context, typed) or _files(context, typed)


def _items(context: click.Context, typed: str) -> list[CompletionItem]:
    settings = context.ensure_object(Settings)
    chosen = (settings.database or os.environ.get("XDMSQL_DATABASE") or "").rpartition("/")[2]
    names = (
        (f"{name}@{version}" if "@" in typed and not name.startswith(typed) else name, kind)
        for database, name, version, kind in _stored(settings)
        if chosen in ("", "main", database)
    )
    return _matching(names, typed)


def _stored(settings: Settings) -> list[Any]:
    """List the stored items, or none where the server fails or is slow: a message would garble the typed line."""
    found: list[Any] = []
    with suppress(Exception), ExitStack() as resources:
        if not (dsn := settings.dsn or os.environ.get("XDMSQL_DSN")):
            from xdmsql.postgres.server import PrivateServer

            server = PrivateServer()
            if not (server.home / "data").is_dir():
                return []
            resources.enter_context(server.in_use())
            dsn = server.dsn
        from xdmsql.schema.item_names import item_names

        def read() -> None:
            with suppress(Exception):
                found.extend(item_names(dsn, settings.catalog or os.environ.get("XDMSQL_CATALOG") or DEFAULT_CATALOGUE))

        reader = threading.Thread(target=read, daemon=True)
        reader.start()
        reader.join(PATIENCE_SECONDS)
    return found


def _matching(names: Iterable[tuple[str, str | None]], typed: str) -> list[CompletionItem]:
    # Bash puts an offer on the line as it is, and its script drops backslashes. The other shells quote for themselves.
    is_bash = os.environ.get("_XDMSQL_COMPLETE", "").startswith("bash")
    return [
        CompletionItem(shlex.quote(name) if is_bash else name, help=kind)
        for name, kind in sorted(dict(names).items())
        if name.casefold().startswith(typed.casefold()) and name.isprintable() and not (is_bash and "\\" in name)
    ]


ITEM_NAME = _Completed(_items)
ITEM_OR_PATH = _Completed(_items_or_files)
PATH = _Completed(_files)
OPERATOR_NAME = _Completed(_operators)

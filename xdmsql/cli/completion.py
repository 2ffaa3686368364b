"""What the shell offers for an argument: items, operators or files."""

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

_ITEM_ARGUMENTS = ("name", "names", "source", "model", "clusters", "rules", "old", "new", "subject")
_FILE_PARAMETERS = ("files", "paths", "output")

Offers = Callable[[click.Context, str], list[CompletionItem]]


class _Completed(click.types.StringParamType):
    def __init__(self, offers: Offers) -> None:
        self._offers = offers

    def shell_complete(self, ctx: click.Context, param: click.Parameter, incomplete: str) -> list[CompletionItem]:
        return self._offers(ctx, incomplete)


def add_completion(command: click.Command) -> None:
    """Let the shell complete a command's parameters. It goes by their names, so a new command needs to say nothing."""
    for parameter in (one for one in command.params if one.type is click.STRING):
        if parameter.name in _FILE_PARAMETERS:
            parameter.type = _Completed(_files)
        elif isinstance(parameter, click.Argument) and parameter.name in _ITEM_ARGUMENTS:
            takes_files = parameter.name in ("source", "subject", "old")
            offers = _operators if command.name == "operators" else _items_or_files if takes_files else _items
            parameter.type = _Completed(offers)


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
    """Nothing where the server fails or is slow, since a message would garble the line that is being typed."""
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

"""The options that every command takes, and the connection that they describe."""

import os
import sys
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from xdmsql.cli.progress import progress
from xdmsql.cli.terminal_output import say
from xdmsql.errors import InputError, OtherDatabasesWarning, XdmWarning
from xdmsql.postgres.defaults import DEFAULT_CATALOGUE, DEFAULT_KEEP, DEFAULT_MEMORY

if TYPE_CHECKING:
    from xdmsql.api import Database
    from xdmsql.readers.files import File

F = TypeVar("F", bound=Callable[..., Any])


@dataclass
class Settings:
    """The values of the options that every command takes."""

    dsn: str | None = None
    database: str | None = None
    catalog: str | None = None
    connections: int | None = None
    memory: int = DEFAULT_MEMORY
    keep: int | None = None
    debug: bool = False


def options(*decorators: Callable[[Any], Any]) -> Callable[[F], F]:
    """Join several options into one decorator."""

    def decorate(function: F) -> F:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return decorate


def _setting(name: str, **details: Any) -> Callable[[Any], Any]:
    def remember(context: click.Context, option: click.Parameter, value: object) -> None:
        if value is not None and value is not False:
            setattr(context.ensure_object(Settings), name, value)

    return click.option(f"--{name}", expose_value=False, callback=remember, **details)


connection_options = options(
    _setting("dsn", metavar="DSN", help="The PostgreSQL server [XDMSQL_DSN]. Without one, a private server."),
    _setting("database", metavar="NAME", help="The XDM database [XDMSQL_DATABASE]. Default: main."),
    _setting("catalog", metavar="NAME", help=f"The catalogue's schema [XDMSQL_CATALOG]. Default: {DEFAULT_CATALOGUE}."),
    _setting(
        "connections",
        type=int,
        metavar="NUMBER",
        help="The most connections that share a step. Default: as many processes as the server allows one query.",
    ),
    _setting(
        "memory",
        type=int,
        metavar="MB",
        help=f"The memory for each sort; twice that for a hash table. Default: {DEFAULT_MEMORY}.",
    ),
    _setting(
        "keep",
        type=int,
        metavar="MB",
        help=f"The room for work tables that later runs reuse [XDMSQL_KEEP]. Default: {DEFAULT_KEEP}.",
    ),
    _setting("debug", is_flag=True, help="Show a traceback with an error."),
)


class ConnectedCommand(click.Command):
    """A command that takes the connection options. Its help lists them last, under a heading of their own."""

    def __init__(self, name: str | None, **details: Any) -> None:
        super().__init__(name, **details)
        self._own_count = len(self.params)
        connection_options(self)

    def option_groups(self) -> Mapping[str, Sequence[click.Parameter]]:
        """Group the command's own options under the headings of its help."""
        return {"Options": [one for one in self.params[: self._own_count] if isinstance(one, click.Option)]}

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        groups = {**self.option_groups(), "Every command": self.get_params(ctx)[self._own_count :]}
        for heading, parameters in groups.items():
            if records := [record for one in parameters if (record := one.get_help_record(ctx))]:
                with formatter.section(heading):
                    formatter.write_dl(records)


def command(name: str | None = None, **details: Any) -> Callable[[Callable[..., Any]], ConnectedCommand]:
    """Make a function into a command that takes the connection options."""
    return click.command(name, ConnectedCommand, **details)


def format_option(*formats: str) -> Callable[[Any], Any]:
    choice = click.Choice(formats, case_sensitive=False)
    return click.option("--format", type=choice, default=formats[0], help=f"How to write it. Default: {formats[0]}.")


def _parse_variables(context: click.Context, option: click.Parameter, given: Sequence[str]) -> dict[str, str]:
    if malformed := [text for text in given if "=" not in text]:
        raise InputError(f"--set {malformed[0]}: write it as NAME=VALUE.")
    return {name.strip().removeprefix("$"): value for name, _, value in (text.partition("=") for text in given)}


variables_option = click.option(
    "--set", "variables", metavar="NAME=VALUE", multiple=True, callback=_parse_variables, help="Give $NAME a value."
)


@contextmanager
def connected() -> Iterator["Database"]:
    """Connect as the options and the environment say, and print warnings as messages."""
    from xdmsql.api import connect

    settings = click.get_current_context().ensure_object(Settings)
    chosen = settings.database or os.environ.get("XDMSQL_DATABASE") or None
    with (
        _printing_warnings(has_chosen_database=bool(chosen)),
        connect(
            settings.dsn,
            chosen,
            catalog=settings.catalog or os.environ.get("XDMSQL_CATALOG") or DEFAULT_CATALOGUE,
            connections=settings.connections,
            memory=settings.memory,
            keep=settings.keep,
            on_step=lambda name, _: progress.show(name),
        ) as database,
    ):
        yield database


@contextmanager
def _printing_warnings(*, has_chosen_database: bool) -> Iterator[None]:
    with warnings.catch_warnings():
        warnings.simplefilter("always", XdmWarning)
        if has_chosen_database:
            warnings.simplefilter("ignore", OtherDatabasesWarning)
        warnings.showwarning = lambda message, *_: say(f"Warning: {message}")
        yield


def input_file(name: str) -> "File":
    """Open a file that a command names, where - is standard input."""
    from xdmsql.readers.files import File

    path = Path(name)
    if str(path) == "-":
        return File.copy_of("standard input", sys.stdin.buffer)
    if path.is_char_device():
        with path.open("rb") as device:
            return File.copy_of(str(path), device)
    return File.at(path)

"""The commands that families and plug-ins register, made from their declared options when they are first used."""

from collections.abc import Mapping, Sequence
from typing import Any

import click
from click.core import ParameterSource

from xdmsql.cli.connection_options import ConnectedCommand, connected
from xdmsql.cli.declared_options import declared_parameter
from xdmsql.cli.item_summary import summarize
from xdmsql.cli.progress import progress
from xdmsql.cli.terminal_output import write
from xdmsql.operators.commands import RUN_HEADING, Shortcut, shortcut_named, shortcut_names

_WHOLE_SUMMARY = 200  # a list of commands would otherwise cut each to one line


class FamilyGroup(click.Group):
    """A group that also has the registered commands that stand under its `prefix`."""

    prefix = ""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted({*self.commands, *self._registered()})

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.commands and cmd_name in self._registered():
            self.add_command(FamilyCommand(shortcut_named(self.prefix + cmd_name)))
        return super().get_command(ctx, cmd_name)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if not self.get_command(ctx, args[0]):  # so that the error can suggest any command
            for name in self._registered():
                self.get_command(ctx, name)
        return super().resolve_command(ctx, args)

    def add_command(self, cmd: click.Command, name: str | None = None) -> None:
        cmd.short_help = cmd.get_short_help_str(limit=_WHOLE_SUMMARY)
        super().add_command(cmd, name)

    def _registered(self) -> list[str]:
        parts = (name.rpartition(" ") for name in shortcut_names())
        return [last for first, space, last in parts if first + space == self.prefix]


class MineGroup(FamilyGroup):
    prefix = "mine "


class FamilyCommand(ConnectedCommand):
    """A command that writes a statement and runs it. Its help groups the options, with the everyday ones first."""

    def __init__(self, shortcut: Shortcut) -> None:
        self._shortcut = shortcut
        self._print = click.Option(["--print", "print_only"], is_flag=True, help="Show the statement and run nothing.")
        declared = [declared_parameter(*one) for one in (shortcut.arguments | shortcut.options).items()]
        super().__init__(shortcut.kind, callback=self._run, help=shortcut.help, params=[*declared, self._print])

    def option_groups(self) -> Mapping[str, Sequence[click.Parameter]]:
        # An option that several forms declare is shown for each with its own help.
        declared = self._shortcut.groups().items()
        groups = {heading: [declared_parameter(*one) for one in group.items()] for heading, group in declared}
        groups[RUN_HEADING].append(self._print)
        return groups

    def format_help_text(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        super().format_help_text(ctx, formatter)
        with formatter.section("Arguments"):
            formatter.write_dl([(one.shown, one.help) for one in self._shortcut.arguments.values()])

    def _run(self, print_only: bool, **options: Any) -> None:
        """Pass on only what was typed, so that the form which runs has its own defaults."""
        shortcut, source_of = self._shortcut, click.get_current_context().get_parameter_source
        typed = {name: value for name, value in options.items() if source_of(name) is not ParameterSource.DEFAULT}
        source = typed.pop(shortcut.main.source_argument)
        with connected() as database:
            if print_only:
                write(f"{database.statement(shortcut.name, source, **typed)}\n")
                return
            with progress():
                items = database.run_shortcut(shortcut.name, source, **typed)
            summarize(items, tables=shortcut.main.shown_tables)

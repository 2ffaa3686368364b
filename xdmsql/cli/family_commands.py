"""The commands that families and plug-ins register, made from their declared options when they are first used."""

from collections.abc import Sequence
from typing import Any

import click
from click.core import ParameterSource

from xdmsql.cli.completion import add_completion
from xdmsql.cli.connection_options import connected, connection_options, progress
from xdmsql.cli.printing import write
from xdmsql.cli.running import declared_option, report
from xdmsql.operators.commands import Shortcut, shortcut_named, shortcut_names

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
        add_completion(cmd)
        super().add_command(cmd, name)

    def _registered(self) -> list[str]:
        parts = (name.rpartition(" ") for name in shortcut_names())
        return [last for first, space, last in parts if first + space == self.prefix]


class MineGroup(FamilyGroup):
    prefix = "mine "


class FamilyCommand(click.Command):
    """A command that writes a statement and runs it. Its help groups the options, with the everyday ones first."""

    def __init__(self, shortcut: Shortcut) -> None:
        super().__init__(shortcut.kind, callback=self._run, help=shortcut.help)
        self._shortcut = shortcut
        for keyword, one in shortcut.arguments.items():
            click.argument(keyword, metavar=one.shown, required=one.required, nargs=-1 if one.is_variadic else 1)(self)
        self.params += [declared_option(*declared) for declared in shortcut.options.items()]
        click.option("--print", "print_only", is_flag=True, help="Show the statement and run nothing.")(self)
        connection_options(self)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        # An option that several forms declare is shown for each with its own help.
        sections: dict[str, Sequence[click.Parameter]] = {
            heading: [declared_option(*declared) for declared in group.items()]
            for heading, group in self._shortcut.groups().items()
        }
        own = self._shortcut.arguments | self._shortcut.options
        sections["Every command"] = sorted(
            (one for one in self.get_params(ctx) if one.name not in own), key=lambda one: one.opts[-1]
        )
        for heading, options in sections.items():
            with formatter.section(heading):
                formatter.write_dl([record for one in options if (record := one.get_help_record(ctx))])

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
            report(items, tables=shortcut.main.shown_tables)

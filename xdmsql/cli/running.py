"""What the commands that make items share: their options, and the report of what they made."""

import shlex
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import click

from xdmsql.cli.connection_options import connection_options, options
from xdmsql.cli.printing import harmless, print_rows, say, write
from xdmsql.errors import counted
from xdmsql.language.options import Option, Options, Syntax, option_name
from xdmsql.operators.commands import LimitOption, NameOption, RunOptions

if TYPE_CHECKING:
    from xdmsql.api.item import Item

_FIRST_ROWS = 10
_FIRST_LINES = 40


def declared_option(keyword: str, declared: Option) -> click.Option:
    """Make a declared option into one of the command line."""
    names, details = _click_declaration(keyword, declared)
    return click.Option(names, **details)


def _options_of(group: type[Options]) -> Callable[[Any], Any]:
    declarations = (_click_declaration(*declared) for declared in group.declared.items())
    return options(*(click.option(*names, **details) for names, details in declarations))


def _click_declaration(keyword: str, declared: Option) -> tuple[list[str], dict[str, Any]]:
    name = option_name(keyword)
    details: dict[str, Any] = {"metavar": declared.placeholder, "multiple": declared.syntax is Syntax.REPEATED}
    if declared.syntax is Syntax.FLAG:
        name = f"--no-{name[2:]}" if declared.default else name
        details = {"flag_value": not declared.default, "default": declared.default}
    elif declared.syntax is Syntax.SWITCH:
        name, details = f"{name}/--{declared.opposite or f'no-{name[2:]}'}", {"default": None}
    elif keyword == "limit":
        details["type"] = int
    return [name, keyword], {"help": declared.description, "required": declared.required, **details}


name_option = _options_of(NameOption)
limit_option = _options_of(LimitOption)
new_item_options = options(_options_of(RunOptions), connection_options)


def report(items: Sequence["Item"], *, first_rows: bool = True, tables: Sequence[str] = ()) -> None:
    """Of the `tables`, those that an item has are shown in place of its own. "" is its own."""
    said: list[str] = []
    for item in items:
        for note in item.notes if item.notes != said else ():
            say(note)
        said = item.notes
        size = (
            ""
            if item.stored_rows is None
            else ", " + counted(item.stored_rows, "node" if item.kind == "XML" else "row")
        )
        view = f", in the SQL view {item.view}" if item.view else ""
        print(harmless(f"{item.name}@{item.version}{'' if item.is_new else ' is up to date'}: {item.kind}{size}{view}"))
        if not (first_rows and item.is_new and item.view and item.stored_rows) or item.kind == "XML":
            continue
        if item.is_model:
            lines = item.text().splitlines(keepends=True)
            write("".join(lines[:_FIRST_LINES]))
            if len(lines) > _FIRST_LINES:
                say(f"The first {_FIRST_LINES} of {len(lines):,} lines. For more: {_show(item)} --format text")
            continue
        shown = [table for table in tables if table in ("", *item.tables) and item.count(table)]
        for number, table in enumerate(shown or [""]):
            most, option = _FIRST_LINES if shown else _FIRST_ROWS, f" --table {table}" * bool(table)
            write("\n" * bool(number))
            print_rows(item.columns(table), item.batches(limit=most, table=table), "table")
            if (total := item.count(table)) > most:
                say(f"The first {most} of {total:,} rows. For more: {_show(item)}{option}")


def _show(item: "Item") -> str:
    return f"xdmsql show {shlex.quote(item.name)}"

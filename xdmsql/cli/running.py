"""What the commands that make items share: options, running a shortcut, and the report."""

import shlex
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from xdmsql.cli.connecting import connected, connection_options, options, progress
from xdmsql.cli.printing import harmless, print_rows, say, write
from xdmsql.errors import counted

if TYPE_CHECKING:
    from xdmsql.item import Item

_FIRST_ROWS = 10
_FIRST_LINES = 40

name_option = click.option("--name", help="The new item's name.")
new_item_options = options(
    click.option("--force", is_flag=True, help="Also do what is up to date."),
    click.option("--date", metavar="DATE", help="The date of the new items, as day/month/year or ISO."),
    connection_options,
)
source_argument = click.argument("source", metavar="ITEM")
selection_options = options(
    click.option("--unit", help="The elements or table to work on: a name or an XPath."),
    click.option("--where", help='An XPath condition on each unit, such as "quantity > 0".'),
)
unit_options = options(source_argument, selection_options)
shortcut_options = options(
    click.option("--print", "print_only", is_flag=True, help="Show the statement and run nothing."), new_item_options
)


def limit_of(what: str, default: str = "5,000,000") -> Callable[[Any], Any]:
    return click.option("--limit", type=int, help=f"{what} ({default}). A run past it is refused.")


limit_option = limit_of("The most that a search may find or try. Other limits of size follow it")
result_options = options(name_option, limit_option, shortcut_options)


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


def run_shortcut(kind: str, source: str, print_only: bool, tables: Sequence[str] = (), **arguments: Any) -> None:
    """Only what was typed is passed on, so that the defaults stand in the shortcuts alone."""
    source_of = click.get_current_context().get_parameter_source
    arguments = {name: value for name, value in arguments.items() if source_of(name) is not ParameterSource.DEFAULT}
    with connected() as database:
        if print_only:
            written = {name: value for name, value in arguments.items() if name not in ("force", "date", "limit")}
            write(f"{database.statement(kind, source, **written)}\n")
            return
        with progress():
            items = database.run_shortcut(kind, source, **arguments)
        report(items, tables=tables)


@click.group()
@connection_options
def mine() -> None:
    """Run an everyday statement without writing XML."""

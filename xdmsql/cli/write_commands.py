"""The commands that store, derive and refresh items."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from xdmsql.cli.completion import ITEM_NAME, PATH
from xdmsql.cli.connection_options import command, connected, format_option, input_file, variables_option
from xdmsql.cli.declared_options import options_of
from xdmsql.cli.item_summary import summarize
from xdmsql.cli.progress import progress
from xdmsql.cli.terminal_output import print_rows, say
from xdmsql.errors import IncompleteRefreshError, listed
from xdmsql.operators.commands import LimitOption, LoadOptions, NameOption, RunOptions

if TYPE_CHECKING:
    from xdmsql.api.item import Item


@command()
@click.argument("files", metavar="FILE...", type=PATH, nargs=-1, required=True)
@variables_option
@click.option("--attach", is_flag=True, help="Let an <XDM> document attach the tables that it names.")
@options_of(LimitOption, RunOptions)
def apply(files: Sequence[str], **arguments: Any) -> None:
    """Run transitions and load <XDM> documents, in order. - is standard input."""
    documents = [input_file(name) for name in files]
    chosen = (click.get_current_context().obj.database or "").rpartition("/")[2]
    with connected() as database:
        for document in documents:
            with progress():
                items = database.apply(document, **arguments)
            summarize(items)
            if chosen and items and items[0].database != chosen:
                say(f"Warning: the document names the XDM database {items[0].database}, so {chosen} was not used.")


@command()
@click.argument("paths", metavar="PATH...", type=PATH, nargs=-1)
@options_of(LoadOptions)
def load(paths: Sequence[str], separator: str | None, **arguments: Any) -> None:
    """Store files (XML, CSV, Excel, Parquet, JSON, ARFF, baskets, Prolog), or tables --from a server, as an item."""
    arguments["separator"] = "\t" if separator in (r"\t", "tab") else separator
    is_copy = any(arguments[key] is not None for key in ("from_", "schema", "query"))
    if not (paths or is_copy):
        raise click.UsageError("Missing argument 'PATH...'.", click.get_current_context())
    files: list[Any] = list(paths) if is_copy else [input_file(path) for path in paths]
    with connected() as database:
        with progress():
            item = database.load(files, **arguments)
        summarize([item], first_rows=False)


@command()
@click.argument("tables", metavar="[TABLE]...", nargs=-1)
@click.option("--schema", metavar="NAME", help="Attach all tables and views of a schema.")
@click.option("--query", metavar="SQL", help="Attach a SELECT.")
@click.option("--key", "keys", metavar="TABLE.COLUMN[,…]", multiple=True, help="A table's primary key.")
@click.option("--foreign-key", "foreign_keys", metavar="A.COLUMN=B.COLUMN", multiple=True, help="A reference.")
@click.option("--snapshot", is_flag=True, help="Copy the rows as they are now.")
@options_of(NameOption, RunOptions)
def attach(tables: Sequence[str], **arguments: Any) -> None:
    """Make tables or views of the database an item, without copying."""
    with connected() as database:
        with progress():
            item = database.attach(*tables, **arguments)
        summarize([item], first_rows=False)


@command()
@click.argument("name", metavar="[ITEM]", type=ITEM_NAME, required=False)
@click.option("--only", is_flag=True, help="Leave the item's inputs as they are.")
@click.option("--keep-versions", type=int, metavar="N", help="Then drop all but N versions of what is refreshed.")
@format_option("text", "json")
@options_of(LimitOption, RunOptions)
def refresh(name: str | None, format: str, **arguments: Any) -> None:
    """Copy and derive again what is out of date. It fails if it had to skip an item."""
    with connected() as database:
        try:
            with progress():
                items = database.refresh(name, **arguments)
        except IncompleteRefreshError as error:
            _report_refresh(error.items, error.reasons, format)
            raise
        _report_refresh(items, {}, format)
        if not items:
            say("There is nothing to refresh.")


def _report_refresh(items: Sequence["Item"], skipped: Mapping[str, str], format: str) -> None:
    if format == "text":
        summarize(items, first_rows=False)
        if dropped := [version for item in items for version in item.dropped]:
            say(f"Dropped {listed(dropped)}.")
        return
    done = [
        (one.name, one.version, "new" if one.is_new else "same", one.stored_rows, one.view, one.notes, one.dropped)
        for one in items
    ]
    left = [(name, None, "skipped", None, None, [reason], list[str]()) for name, reason in skipped.items()]
    print_rows(("name", "version", "outcome", "rows", "view", "notes", "dropped"), [[*done, *left]], "json")


@command()
def demo() -> None:
    """Load the bundled item purchases, and mine its rules."""
    settings = click.get_current_context().obj
    settings.database = settings.database or "demo"
    with connected() as database:
        with progress():
            database.load(Path(__file__).with_name("purchases.csv"))
            found = database.mine_rules(
                "purchases", group="receipt", item="product", support=0.3, confidence=0.75, force=True
            )
        summarize([found])


COMMANDS = (apply, load, attach, refresh, demo)

"""The commands that store, derive and refresh items."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from xdmsql.cli.completion import ITEM_NAME, PATH
from xdmsql.cli.connection_options import command, connected, input_file, progress, variables_option
from xdmsql.cli.declared_options import options_of
from xdmsql.cli.item_summary import summarize
from xdmsql.cli.terminal_output import say
from xdmsql.errors import IncompleteRefreshError
from xdmsql.operators.commands import LimitOption, LoadOptions, NameOption, RunOptions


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
@click.argument("paths", metavar="PATH...", type=PATH, nargs=-1, required=True)
@options_of(LoadOptions)
def load(paths: Sequence[str], separator: str | None, **arguments: Any) -> None:
    """Store XML, CSV, baskets (.dat), Prolog facts (.pl) or a folder as an item."""
    arguments["separator"] = "\t" if separator in (r"\t", "tab") else separator
    files: list[Any] = [input_file(path) for path in paths]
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
@options_of(LimitOption, RunOptions)
def refresh(name: str | None, **arguments: Any) -> None:
    """Derive again what is out of date. It fails if it had to skip an item."""
    with connected() as database:
        try:
            with progress():
                items = database.refresh(name, **arguments)
        except IncompleteRefreshError as error:
            summarize(error.items, first_rows=False)
            raise
        summarize(items, first_rows=False)
        if not items:
            say("There is nothing to refresh.")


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

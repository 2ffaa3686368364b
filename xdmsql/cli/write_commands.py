"""The commands that store, derive and refresh items."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from xdmsql.cli.connection_options import connected, connection_options, input_file, progress, variables_option
from xdmsql.cli.printing import say
from xdmsql.cli.running import (
    limit_option,
    name_option,
    new_item_options,
    report,
)
from xdmsql.errors import IncompleteRefreshError, InputError


@click.command()
@click.argument("files", metavar="FILE...", nargs=-1, required=True)
@variables_option
@click.option("--attach", is_flag=True, help="Let an <XDM> document attach the tables that it names.")
@limit_option
@new_item_options
def apply(files: Sequence[str], **arguments: Any) -> None:
    """Run transitions and load <XDM> documents, in order. - is standard input."""
    documents = [input_file(name) for name in files]
    chosen = (click.get_current_context().obj.database or "").rpartition("/")[2]
    with connected() as database:
        for document in documents:
            with progress():
                items = database.apply(document, **arguments)
            report(items)
            if chosen and items and items[0].database != chosen:
                say(f"Warning: the document names the XDM database {items[0].database}, so {chosen} was not used.")


@click.command()
@click.argument("paths", metavar="PATH...", nargs=-1, required=True)
@name_option
@click.option("--key", "keys", metavar="TABLE.COLUMN[,…]", multiple=True, help="A table's primary key.")
@click.option("--foreign-key", "foreign_keys", metavar="A.COLUMN=B.COLUMN", multiple=True, help="A reference.")
@click.option("--exclude", metavar="PATTERN", multiple=True, help="Leave out a folder's files or subfolders.")
@click.option("--stack", is_flag=True, help="Make one table of CSV files with the same columns, such as one a month.")
@click.option("--encoding", help="Of CSV, where it is not UTF-8, UTF-16 or Windows-1252.")
@click.option("--separator", help="Of CSV, where it is not found.")
@click.option("--header-row", type=click.IntRange(0), help="The row with the column names; 0 for none.")
@click.option("--decimal", metavar=".|,", help="The decimal sign.")
@click.option("--date-order", metavar="DMY|MDY", help="Whether 01/02/2024 starts with the day or the month.")
@click.option("--type", "types", metavar="COLUMN=TYPE", multiple=True, help="Integer, Real, String, Boolean or Date.")
@new_item_options
def load(paths: Sequence[str], types: Sequence[str], separator: str | None, **arguments: Any) -> None:
    """Store XML, CSV, baskets (.dat), Prolog facts (.pl) or a folder as an item."""
    if malformed := [text for text in types if "=" not in text]:
        raise InputError(f"--type {malformed[0]}: write it as COLUMN=TYPE.")
    arguments["types"] = {column: kind for column, _, kind in (text.rpartition("=") for text in types)}
    arguments["separator"] = "\t" if separator in (r"\t", "tab") else separator
    files = [input_file(path) for path in paths]
    with connected() as database:
        with progress():
            item = database.load(files, **arguments)
        report([item], first_rows=False)


@click.command()
@click.argument("tables", metavar="[TABLE]...", nargs=-1)
@click.option("--schema", help="Attach all tables and views of a schema.")
@click.option("--query", metavar="SQL", help="Attach a SELECT.")
@name_option
@click.option("--snapshot", is_flag=True, help="Copy the rows as they are now.")
@new_item_options
def attach(tables: Sequence[str], **arguments: Any) -> None:
    """Make tables or views of the database an item, without copying."""
    with connected() as database:
        with progress():
            item = database.attach(*tables, **arguments)
        report([item], first_rows=False)


@click.command()
@click.argument("name", metavar="[ITEM]", required=False)
@click.option("--only", is_flag=True, help="Leave the item's inputs as they are.")
@limit_option
@new_item_options
def refresh(name: str | None, **arguments: Any) -> None:
    """Derive again what is out of date. It fails if it had to skip an item."""
    with connected() as database:
        try:
            with progress():
                items = database.refresh(name, **arguments)
        except IncompleteRefreshError as error:
            report(error.items, first_rows=False)
            raise
        report(items, first_rows=False)
        if not items:
            say("There is nothing to refresh.")


@click.command()
@connection_options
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
        report([found])


COMMANDS = (apply, load, attach, refresh, demo)

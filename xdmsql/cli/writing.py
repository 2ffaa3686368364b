"""The commands that make items."""

import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from xdmsql.cli.connecting import connected, connection_options, input_file, options, progress, variables_option
from xdmsql.cli.printing import harmless, print_rows, say, write
from xdmsql.errors import InputError, counted

if TYPE_CHECKING:
    from xdmsql.item import Item

_FIRST_ROWS = 10

_name = click.option("--name", help="The new item's name.")
_new_items = options(
    click.option("--force", is_flag=True, help="Also do what is up to date."),
    click.option("--date", help="The date of the new items, as day/month/year or ISO."),
    connection_options,
)
_limit = click.option("--limit", type=int, help="The most itemsets or rules that a search may find (5,000,000).")
_units = options(
    click.argument("source", metavar="ITEM"),
    click.option("--unit", help="The elements or table to work on: a name or an XPath."),
    click.option("--where", help='An XPath condition on each unit, such as "@quantity > 0".'),
)
_shortcut = options(
    click.option("--print", "print_only", is_flag=True, help="Show the statement and run nothing."), _new_items
)
_baskets = options(
    _units,
    click.option("--group", help="What the units of one basket share. Without it, each unit is a basket."),
    click.option("--item", multiple=True, help="What the items are: a name, an XPath, or @* for every column."),
    click.option("--support", help="The least share of baskets, such as 0.01 or 1%."),
    click.option("--count", help="The least number of baskets, in place of --support."),
)


def report(items: Sequence["Item"], *, first_rows: bool = True) -> None:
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
        if first_rows and item.is_new and item.stored_rows and item.kind != "XML":
            print_rows(item.columns(), item.batches(limit=_FIRST_ROWS), "table")
            if (total := item.count()) > _FIRST_ROWS:
                say(f"The first {_FIRST_ROWS} of {total:,} rows. For more: xdmsql show {shlex.quote(item.name)}")


@click.command()
@click.argument("files", metavar="FILE...", nargs=-1, required=True)
@variables_option
@_limit
@_new_items
def apply(files: Sequence[str], **arguments: Any) -> None:
    """Run transitions and load <XDM> documents, in order. - is standard input."""
    documents = [input_file(name) for name in files]
    with connected() as database:
        for document in documents:
            with progress():
                items = database.apply(document, **arguments)
            report(items)


@click.command()
@click.argument("paths", metavar="PATH...", nargs=-1, required=True)
@_name
@click.option("--key", "keys", metavar="TABLE.COLUMN[,…]", multiple=True, help="A table's primary key.")
@click.option("--foreign-key", "foreign_keys", metavar="A.COLUMN=B.COLUMN", multiple=True, help="A reference.")
@click.option("--encoding", help="Of CSV, where it is not UTF-8, UTF-16 or Windows-1252.")
@click.option("--separator", help="Of CSV, where it is not found.")
@click.option("--header-row", type=click.IntRange(0), help="The row with the column names; 0 for none.")
@click.option("--decimal", metavar=".|,", help="The decimal sign.")
@click.option("--date-order", metavar="DMY|MDY", help="Whether 01/02/2024 starts with the day or the month.")
@click.option("--type", "types", metavar="COLUMN=TYPE", multiple=True, help="Integer, Real, String, Boolean or Date.")
@_new_items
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
@_name
@click.option("--snapshot", is_flag=True, help="Copy the rows as they are now.")
@_new_items
def attach(tables: Sequence[str], **arguments: Any) -> None:
    """Make tables or views of the database an item, without copying."""
    with connected() as database:
        with progress():
            item = database.attach(*tables, **arguments)
        report([item], first_rows=False)


def _run_shortcut(kind: str, source: str, print_only: bool, **arguments: Any) -> None:
    with connected() as database:
        if print_only:
            written = {name: value for name, value in arguments.items() if name not in ("force", "date", "limit")}
            write(f"{database.statement(kind, source, **written)}\n")
            return
        with progress():
            items = database.run_shortcut(kind, source, **arguments)
        report(items)


@click.group()
@connection_options
def mine() -> None:
    """Run an everyday statement without writing XML."""


@mine.command()
@_baskets
@click.option("--confidence", default="0.5", show_default=True, help="The least confidence.")
@click.option("--lift", help="The least lift.")
@click.option("--body", multiple=True, help="Like --item, for the body only.")
@click.option("--head", multiple=True, help="Like --item, for the head only.")
@click.option("--min-body", help="The fewest items in a body (1).")
@click.option("--max-body", help="The most items in a body (N, any number).")
@click.option("--min-head", help="The fewest items in a head (1).")
@click.option("--max-head", help="The most items in a head (1), or N.")
@_name
@_limit
@_shortcut
def rules(**arguments: Any) -> None:
    """Find association rules."""
    _run_shortcut("rules", **arguments)


@mine.command()
@_baskets
@click.option("--min-size", help="The fewest items in an itemset (1).")
@click.option("--max-size", help="The most items in an itemset (N, any number).")
@_name
@_limit
@_shortcut
def itemsets(**arguments: Any) -> None:
    """Find frequent itemsets."""
    _run_shortcut("itemsets", **arguments)


@mine.command()
@click.argument("source", metavar="ITEM")
@click.option("--key", required=True, help="The table of the individuals, or TABLE.COLUMN.")
@click.option("--support", help="The least share of individuals, such as 0.1 or 10%.")
@click.option("--count", help="The least number of individuals, in place of --support.")
@click.option("--confidence", help="Find rules, with this least confidence.")
@click.option("--lift", help="Find rules, with this least lift.")
@click.option("--mode", multiple=True, help="A mode. Without one, the bias follows the keys.")
@click.option("--background", help="Datalog rules.")
@click.option("--ignore", metavar="TABLE.COLUMN", multiple=True, help="Leave a column out.")
@click.option("--max-literals", help="The most atoms in a pattern.")
@click.option("--max-conditions", help="The most conditions in a pattern (2 without --mode).")
@click.option("--identity", is_flag=True, help="Different variables stand for different objects.")
@_name
@_limit
@_shortcut
def atomsets(**arguments: Any) -> None:
    """Find patterns across tables, or with --confidence rules."""
    _run_shortcut("atomsets", **arguments)


@click.command()
@_units
@click.option("--sample", help="Keep a random share, such as 0.1 or 10%.")
@click.option("--count", help="Keep this many at random, in place of --sample.")
@click.option("--test", help="Move this share to a second item.")
@click.option("--test-name", help="That item's name (NAME_test).")
@click.option("--stratify", help="Keep the shares of this column's values.")
@click.option("--seed", help="Of the random draw (0).")
@click.option("--name", required=True, help="The new item's name.")
@_shortcut
def select(**arguments: Any) -> None:
    """Make an item of some rows or elements: a filter, a sample, or a train and test split."""
    _run_shortcut("select", **arguments)


@click.command()
@click.argument("name", metavar="[ITEM]", required=False)
@click.option("--only", is_flag=True, help="Leave the item's inputs as they are.")
@_limit
@_new_items
def refresh(name: str | None, **arguments: Any) -> None:
    """Derive again what is out of date."""
    with connected() as database:
        with progress():
            items = database.refresh(name, **arguments)
        report(items, first_rows=False)
        left = [] if name else [one for one in database.status() if one.status == "cannot refresh"]
        for one in left:
            say(f"Warning: {one.name} cannot be refreshed: {one.reason}")
        if not items and not left:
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
                "purchases", group="receipt", item="product", support=0.3, confidence=0.75, name="rules", force=True
            )
        report([found])


COMMANDS = (apply, load, attach, mine, select, refresh, demo)

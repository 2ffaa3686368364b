"""The commands that only read."""

import os
import signal
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import asdict
from decimal import Decimal
from pathlib import Path
from typing import Any

import click

from xdmsql.cli import terminal_output
from xdmsql.cli.completion import ITEM_NAME, ITEM_OR_PATH, PATH
from xdmsql.cli.connection_options import command, connected, format_option, input_file, variables_option
from xdmsql.cli.progress import progress
from xdmsql.cli.terminal_output import FORMATS, TABLE_ROWS, harmless, print_records, print_rows, say, write
from xdmsql.errors import InputError, counted, listed
from xdmsql.output.export.file_endings import EXPORT_FORMATS, export_format


def _say_written(output: str | None) -> None:
    if output not in (None, "-"):
        say(f"Wrote {output}.")


_format = format_option(*FORMATS)
_output = click.option(
    "-o",
    "--output",
    metavar="FILE",
    type=PATH,
    help="The file to write, gzipped if it ends in .gz; - is standard output.",
)
_item = click.argument("name", metavar="ITEM", type=ITEM_NAME)
_optional_item = click.argument("name", metavar="[ITEM]", type=ITEM_NAME, required=False)


@command("list")
@click.option("--versions", is_flag=True, help="Also the older versions.")
@_format
def list_items(versions: bool, format: str) -> None:
    """List the items. The size is that of all an item's versions, unless they are listed singly."""
    with connected() as database:
        sizes = database.sizes(by_version=versions)
        rows: list[tuple[Any, ...]] = [
            (item.database, item.name, item.version, item.kind, item.stored_rows, item.date,
             item.derivation.operator if item.derivation else "attach" if item.live else "load", item.view,
             sizes.get((item.database, f"{item.name}@{item.version}" if versions else item.name), 0))
            for item in database.items(all_versions=versions)
        ]  # fmt: skip
    if format == "table":
        from rich.filesize import decimal

        rows = [(*row[:-1], decimal(row[-1])) for row in rows]
    print_rows(("database", "name", "version", "kind", "rows", "date", "origin", "view", "size"), [rows], format)


@command()
@_item
@format_option(*FORMATS, "xml", "text")
@click.option(
    "--limit",
    type=click.IntRange(0),
    metavar="ROWS",
    help=f"The most rows. Only a table is cut by default, at {TABLE_ROWS}.",
)
@click.option("--sort", metavar="COLUMN", help="Numbers go from the highest; COLUMN:asc and COLUMN:desc say which way.")
@click.option("--table", metavar="NAME", help="One table of an item that has several.")
def show(name: str, format: str, limit: int | None, sort: str | None, table: str | None) -> None:
    """Print an item's content."""
    with connected() as database:
        item = database[name]
        if format == "text":
            write(item.text())
            return
        if format != "table":
            pieces = {"csv": item.csv, "json": item.json, "xml": item.xml}[format]
            for piece in pieces(limit=limit, sort=sort, table=table):
                write(piece)
            return
        shown = TABLE_ROWS if limit is None else limit
        print_rows(item.columns(table), item.batches(limit=shown, sort=sort, table=table), format)
        if (total := item.count(table)) > shown:
            say(f"The first {shown:,} of {total:,} rows. For more, pass --limit or --format csv.")


@command()
@_item
@_format
def describe(name: str, format: str) -> None:
    """List an item's paths or columns, with counts, types and common values."""
    with connected() as database:
        print_records(("path", "type", "count", "distinct", "samples"), database[name].describe(), format)


@command(context_settings={"ignore_unknown_options": True})
@_item
@click.argument("expression")
def xpath(name: str, expression: str) -> None:
    """Evaluate XPath from an item's root element. Nodes are printed as their texts."""
    with connected() as database:
        item = database[name]
        answer = item.iter_xpath(expression)
        if isinstance(answer, bool | float):
            answer = str(answer).lower() if isinstance(answer, bool) else f"{Decimal(repr(answer + 0)).normalize():f}"
        printed = 0
        for text in [answer] if isinstance(answer, str) else answer:
            write(f"{text}\n")
            printed += 1
        if not printed:
            say("Warning: nothing is selected.")
        for note in item.notes:
            say(note)


@command()
@click.argument("query", required=False)
@_format
def sql(query: str | None, format: str) -> int:
    """Run SQL with the items' views on the search path. Without a query, open psql."""
    with connected() as database:
        if query is None:
            from xdmsql.postgres.binaries import find_psql
            from xdmsql.postgres.libpq_variables import variables_for

            reaching = database.client_environment()
            with variables_for(reaching.get("PGHOST", "")):
                psql = subprocess.Popen([find_psql()], env=os.environ | database.client_environment())
            signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for psql
            return psql.wait()
        with database.stream_sql(query) as (names, batches):
            if names:
                print_rows(names, batches, format)
    return 0


@command()
@click.argument("names", metavar="[ITEM]...", type=ITEM_NAME, nargs=-1)
@click.option("--only", is_flag=True, help="Just the named items, without what they derive from.")
@click.option("--abstract", is_flag=True, help="References and derivations, without content.")
@click.option("--with-data", is_flag=True, help="Also the data that ITEM derives from, and attached items' rows.")
@click.option(
    "--format",
    type=click.Choice(EXPORT_FORMATS, case_sensitive=False),
    help="How to write it. By default, as the file's ending says, or else as xml. Of a model, sql gives the "
    "prediction, and sql-scores the probabilities too.",
)
@_output
def export(names: Sequence[str], only: bool, output: str | None, **arguments: Any) -> None:
    """Write an XDM view: an item and all it derives from, --only some items, or everything.

    The data that an item derives from comes as references. Another format writes one item alone.
    """
    if (only and not names) or (len(names) > 1 and not only):
        raise InputError("Export one ITEM with its inputs, or --only ITEM... without them.")
    target = terminal_output.output() if output in (None, "-") else output
    with connected() as database:
        database.export(None if only or not names else names[0], only=names if only else (), to=target, **arguments)
        is_view = export_format(target, arguments["format"]) == "xml"
        withholds = is_view and names and not (only or arguments["abstract"] or arguments["with_data"])
        if withholds and (withheld := database.withheld(names[0])):
            say(f"Only as references: {listed(withheld)}. To include their rows, pass --with-data.")
    _say_written(output)


@command()
@_optional_item
@format_option("text", "mermaid", "dot")
def lineage(name: str | None, format: str) -> None:
    """Print how an item, or every item, was derived."""
    with connected() as database:
        write(database.lineage(name, format=format) + "\n")


@command()
@_optional_item
@click.option("--with-data", is_flag=True, help="Also rows about single people or records, and the SQL's constants.")
@_output
def report(name: str | None, with_data: bool, output: str | None) -> None:
    """Write one offline HTML page of an item and all it derives from, or of every item."""
    if output is None and sys.stdout.isatty():
        raise InputError("Name the file to write, as in: xdmsql report -o report.html")
    with connected() as database, progress():
        database.report(name, with_data=with_data, to=terminal_output.output() if output in (None, "-") else output)
    _say_written(output)


@command()
@click.argument("subject", metavar="ITEM|FILE", type=ITEM_OR_PATH)
@variables_option
def explain(subject: str, variables: dict[str, str]) -> None:
    """Print the SQL that derived an item, or the SQL that a transition would start with."""
    with connected() as database:
        if subject not in database and (subject == "-" or Path(subject).suffix or Path(subject).exists()):
            write(f"{database.explain(input_file(subject), variables=variables)};\n")
            return
        item = database[subject]
        for number, step in enumerate(steps := item.steps, 1):
            rows = "" if step.rows is None else f", {counted(step.rows, 'row')}"
            write(f"-- {number}. {step.name}: {step.seconds * 1000:,.1f} ms{rows}\n{step.sql};\n\n")
        if not steps:
            say(harmless(f"No SQL ran for '{item.name}': it was loaded, attached or imported."))


@command()
@_format
def status(format: str) -> None:
    """Say which items are out of date."""
    with connected() as database:
        statuses = map(asdict, database.status())
    print_records(("name", "version", "status", "reason", "checked"), statuses, format, whole=["reason"])


@command()
@_item
@click.argument("row_id", metavar="ID", type=int)
@_format
def why(name: str, row_id: int, format: str) -> None:
    """List who is behind one rule, pattern or leaf, or the path to one prediction."""
    with connected() as database, database[name].stream_why(row_id) as (names, batches):
        if format == "table" and names == ["step", "reason", "parameter", "points"]:  # each reason names its parameter
            names = ["step", "reason", "points"]
            batches = ([(step, reason, points) for step, reason, _, points in batch] for batch in batches)
        print_rows(names, batches, format, whole=["reason"])


COMMANDS = (list_items, show, describe, why, xpath, sql, export, lineage, report, explain, status)

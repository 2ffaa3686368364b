"""What a command prints of the items that it made: notes, a line for each, and their first rows."""

import shlex
from collections.abc import Sequence
from itertools import accumulate
from typing import TYPE_CHECKING

from xdmsql.cli.terminal_output import harmless, print_rows, say, write
from xdmsql.errors import counted

if TYPE_CHECKING:
    from xdmsql.api.item import Item

_FIRST_ROWS = 10
_FIRST_LINES = 40
_ROWS_TO_CHOOSE_FROM = 500
_WIDE_TABLE_COLUMNS = 24
_HEADING_CHARACTERS = 80


def summarize(items: Sequence["Item"], *, first_rows: bool = True, tables: Sequence[str] = ()) -> None:
    """Print what was made. Of the `tables`, those that an item has are shown in place of its own, which is ""."""
    said: list[str] = []
    for item in items:
        for note in item.notes if item.notes != said else ():
            say(note)
        said = item.notes
        print(harmless(_heading(item)))
        if not (first_rows and item.is_new and item.view and item.stored_rows) or item.kind == "XML":
            continue
        if item.is_model:
            _print_model(item)
        elif not _print_digest(item):
            _print_tables(item, tables)


def _heading(item: "Item") -> str:
    noun = "node" if item.kind == "XML" else "row"
    size = "" if item.stored_rows is None else f", {counted(item.stored_rows, noun)}"
    view = f", in the SQL view {item.view}" if item.view else ""
    return f"{item.name}@{item.version}{'' if item.is_new else ' is up to date'}: {item.kind}{size}{view}"


def _print_model(item: "Item") -> None:
    lines = item.text().splitlines(keepends=True)
    write("".join(lines[:_FIRST_LINES]))
    if len(lines) > _FIRST_LINES:
        say(f"The first {_FIRST_LINES} of {len(lines):,} lines. For more: {_show(item)} --format text")


def _print_digest(item: "Item") -> bool:
    """Print what the item's kind prefers to its first rows, and tell whether there was any such thing."""
    from xdmsql.results.kind import digest_of

    digest, total = digest_of(item.kind), item.stored_rows or 0
    if digest.sentence:
        _print_sentences(item, digest.sentence)
        return True
    if total <= _FIRST_ROWS:
        return False
    if (by := digest.most_telling) and by in item.columns() and not _ranked(item):
        print_rows(item.columns(), [_most_telling(item, by)], "table")
        say(f"{_FIRST_ROWS} telling rows of {total:,}. For more: {_show(item)} --sort {by}")
        return True
    if digest.caveat and digest.caveat in item.columns():
        first = item.rows(limit=_FIRST_ROWS)
        if clear := [tuple(row.values()) for row in first if row[digest.caveat] is None]:
            print_rows(item.columns(), [clear], "table")
            rest = f"; the others have a {digest.caveat}" if len(clear) < len(first) else ""
            say(f"The first {len(clear)} of {total:,} rows{rest}. For more: {_show(item)}")
            return True
    return False


def _print_tables(item: "Item", tables: Sequence[str]) -> None:
    shown = [table for table in tables if table in ("", *item.tables) and item.count(table)]
    for number, table in enumerate(shown or [""]):
        most, option = _FIRST_LINES if shown else _FIRST_ROWS, f" --table {table}" if table else ""
        if number:
            write("\n")
        rows = [tuple(map(_brief, row)) for batch in item.batches(limit=most, table=table) for row in batch]
        _print_first_columns(item.columns(table), rows)
        if (total := item.count(table)) > most:
            say(f"The first {most} of {total:,} rows. For more: {_show(item)}{option}")
    if shown and "" not in shown:
        others = " or ".join(table for table in item.tables if table not in shown and item.count(table))
        say(f"For more: {_show(item)}" + (f", also with --table {others}" if others else ""))


def _print_first_columns(names: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """Print a table, or of a wide one, such as scores with their features, the columns that fit a line."""
    count = len(names)
    if count > _WIDE_TABLE_COLUMNS:
        count = max(1, sum(end <= _HEADING_CHARACTERS for end in accumulate(len(name) + 2 for name in names)))
    print_rows(names[:count], [[row[:count] for row in rows]], "table")
    if count < len(names):
        say(f"The first {count} of {len(names):,} columns.")


def _print_sentences(item: "Item", column: str) -> None:
    for row in item.rows(limit=_FIRST_LINES):
        more = f" (+{counted(row['variants'], 'variant')})" if row.get("variants") else ""
        print(harmless(f"{row['id']:>2}. {' '.join(row[column].split())}{more}"))
    first = f"The first {_FIRST_LINES}. " if len(item) > _FIRST_LINES else ""
    say(f"{first}To open one: xdmsql why {shlex.quote(item.name)} ID. For the table: {_show(item)}")


def _ranked(item: "Item") -> bool:
    return bool(item.derivation and "<TOP " in item.derivation.statement)


def _most_telling(item: "Item", by: str) -> list[tuple[object, ...]]:
    """Choose among the rows with the highest of a measure, first those whose items no row above them has."""
    fresh: list[tuple[object, ...]] = []
    repeating: list[tuple[object, ...]] = []
    seen: set[str] = set()
    for row in item.rows(limit=_ROWS_TO_CHOOSE_FROM, sort=by):
        members = {member for side in ("body", "head") if isinstance(row.get(side), list) for member in row[side]}
        (repeating if members & seen else fresh).append(tuple(map(_brief, row.values())))
        seen |= set() if members & seen else members
    return [*fresh, *repeating][:_FIRST_ROWS]


def _brief(value: object) -> object:
    """Round a large float, which a table would print with all its digits."""
    return round(value, 1) if isinstance(value, float) and abs(value) >= 1000 else value


def _show(item: "Item") -> str:
    return f"xdmsql show {shlex.quote(item.name)}"

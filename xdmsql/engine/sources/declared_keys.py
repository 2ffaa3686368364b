"""The keys that users declare for loaded or attached tables."""

from collections.abc import Sequence
from dataclasses import replace

from xdmsql.compile import storing
from xdmsql.errors import InputError, counted, did_you_mean, listed
from xdmsql.postgres.runner import Runner
from xdmsql.schema.layout import Attachment, ForeignKey, Table


def with_keys(
    runner: Runner, tables: Sequence[Table], keys: Sequence[str], foreign_keys: Sequence[str], notes: list[str]
) -> list[Table]:
    """Check and add keys (`table.column[,column]`) and foreign keys (two of those, or one and a table, with =)."""
    by_name = {table.name: table for table in tables}
    keyed: set[str] = set()
    for key in keys:
        table, columns = _columns(key, by_name)
        if table.name in keyed or not columns:
            raise InputError(f"--key {key}: give each table one key, as {table.name}.column or {table.name}.a,b.")
        keyed.add(table.name)
        if isinstance(table.source, Attachment):
            if columns != table.primary_key:  # which `attach` checks, as each statement does
                by_name[table.name] = replace(table, primary_key=columns, unenforced_key=True)
            continue
        by_name[table.name] = table = replace(table, primary_key=columns)
        if violations := runner.fetch(storing.key_violation(table)):
            value, count, row = violations[0]
            fault = f"{value!r} stands in {count:,} rows" if value and count > 1 else "a value is missing"
            raise InputError(
                f"--key {key} is no key: {fault}, such as row {row:,} of {table.name}. Add a column to it."
            )
    for declaration in foreign_keys:
        own, separator, other = declaration.partition("=")
        if not separator:
            raise InputError(f"--foreign-key {declaration}: write it as line.invoice_id=invoice.id.")
        (table, columns), (target, references) = _columns(own, by_name), _columns(other, by_name)
        foreign = ForeignKey(columns, target.name, references or target.primary_key)
        if not columns or len(columns) != len(foreign.references):
            raise InputError(f"--foreign-key {declaration}: name equally many columns on both sides.")
        by_name[table.name] = replace(table, foreign_keys=tuple(dict.fromkeys((*table.foreign_keys, foreign))))
        ((count, example),) = runner.fetch(storing.dangling_references(table, foreign, target))
        if count:
            notes.append(
                f"Warning: {counted(count, 'row')} of {table.name} point to no {target.name}, such as {example!r}."
            )
    return list(by_name.values())


def _columns(written: str, tables: dict[str, Table]) -> tuple[Table, tuple[str, ...]]:
    text = written.strip()
    named = [name for name in tables if (text + ".").lower().startswith(name.lower() + ".")]
    if len(tables) == 1 and any(text == column.name for table in tables.values() for column in table.columns):
        named = []
    if not named and len(tables) > 1:
        near = did_you_mean(text.partition(".")[0], tables)
        raise InputError(f"{text} must start with one of the tables {listed(tables)}.{near}")
    table = (
        tables[max(named, key=lambda name: (len(name), text.startswith(name)))]
        if named
        else next(iter(tables.values()))
    )
    rest = text[len(table.name) + 1 :] if named else text
    columns = [column.name for column in table.columns]
    known = {name.lower(): name for name in columns} | {name: name for name in columns}
    names = [rest] if rest in known else [name.strip() for name in rest.split(",") if name.strip()]
    for name in names:
        if name.lower() not in known:
            raise InputError(f"{table.name} has no column {name}, only {listed(columns)}.{did_you_mean(name, columns)}")
    return table, tuple(known.get(name) or known[name.lower()] for name in names)

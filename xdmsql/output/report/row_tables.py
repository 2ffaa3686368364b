"""An item's rows as tables. The page's script adds sorting and filtering."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any

from xdmsql.compile import summaries
from xdmsql.errors import counted, listed
from xdmsql.language.statement import XmlElement
from xdmsql.results.drawing.markup import folded, note, number, scrolling, tag
from xdmsql.results.drawing.shared_charts import labelled
from xdmsql.results.kind import kind_named
from xdmsql.results.presentation import Subject
from xdmsql.schema.layout import NUMBER_TYPES

MOST_ROWS = 600
MOST_PLAIN_ROWS = 100
MOST_COLUMNS = 30
BRIEF_ROWS = 10

_RANKED_BY = ("lift", "confidence", "support")
_GROUPED_BY = ("partition", "status", "cluster", "class")
_RESTATEMENTS = ("sql", "xml")  # a pattern once more, at length


def table(
    label: str,
    names: Sequence[str],
    rows: Iterable[Iterable[Any]],
    numeric: Collection[str] = (),
    descending: str | None = None,
) -> XmlElement:
    headers = (
        tag(
            "th",
            name,
            scope="col",
            class_="n" if name in numeric else None,
            aria_sort="descending" if name == descending else None,
            data_choice=name in _GROUPED_BY or None,
        )
        for name in names
    )
    body = (tag("tr", map(_cell, row)) for row in rows)
    return scrolling(label, tag("table", tag("thead", tag("tr", headers)), tag("tbody", body), class_="rows"))


def all_tables(subject: Subject, *, brief: bool) -> Iterator[XmlElement]:
    """Show an item's tables. A `brief` showing has only the first rows of the item's own."""
    internal = subject.presentation.internal_tables
    yield tag("div", _rows(subject, "", BRIEF_ROWS if brief else None))
    others = [name for name in subject.tables if name]
    for name in () if brief else others:
        if name not in internal and (count := subject.count(name)):
            yield folded(f"Table {name}, {counted(count, 'row')}", _rows(subject, name, None))
    if left_out := [name for name in others if brief or name in internal]:
        yield note(f"Its other tables are left out: {listed(left_out)}.")


def summary_tables(subject: Subject, *, brief: bool) -> Iterator[XmlElement]:
    """Show the tables that describe groups as wholes, and name no member."""
    (first, *others), without = subject.presentation.summary_tables, subject.presentation.identifying_columns
    yield tag("div", _rows(subject, first, BRIEF_ROWS if brief else None, without))
    for name in () if brief else others:
        if count := subject.count(name):
            yield folded(f"Table {name}, {counted(count, 'row')}", _rows(subject, name, None, without))


def _rows(subject: Subject, name: str, most: int | None, without: Collection[str] = ()) -> Iterator[XmlElement]:
    columns, total = subject.tables[name].columns, subject.count(name)
    if not total:
        yield note("It has no rows.")
        return
    is_result = subject.has("id", table=name) and bool(kind_named(subject.item.kind))
    own = subject.own_columns(name)
    measures = _measures(own) if is_result else []
    unwanted = [*without, *(_RESTATEMENTS if measures else ())]
    names = [column for column in columns if column not in unwanted][:MOST_COLUMNS]
    names.sort(key=lambda column: labelled(subject, [column]) != [column])  # codes that have labels go last
    order = next((measure for measure in measures if measure in names), None)
    if most or not is_result or total <= MOST_ROWS:
        records = subject.first(names, most or (MOST_ROWS if is_result else MOST_PLAIN_ROWS), by=order, table=name)
        choice = f"the highest by {order}" if order else "the first"
    else:
        ids, choice = _leading(subject, name, measures, own)
        records = subject.with_ids(names, ids, by=order, table=name)
    numeric = [column for column in names if columns[column][1] in NUMBER_TYPES]
    yield table(f"{subject.item.name} {name}".strip(), names, (one.values() for one in records), numeric, order)
    remarks = [f"{len(records):,} of {total:,} rows: {choice}."] if len(records) < total else []
    if hidden := [column for column in columns if column not in names]:
        remarks.append(f"Columns left out: {listed(hidden)}.")
    if remarks:
        yield note(" ".join(remarks))


def _measures(columns: Collection[str]) -> list[str]:
    """List the measures that rank a result's rows. Recommendations have an order of their own."""
    if "support" in columns and "rank" not in columns:
        return [name for name in _RANKED_BY if name in columns]
    return ["similarity"] if {"a", "b", "similarity"} <= set(columns) else []


def _leading(subject: Subject, name: str, measures: Sequence[str], own: Collection[str]) -> tuple[list[int], str]:
    """Choose the ids of the rows that are worth the room, and say how they were chosen."""
    content = subject.tables[name]
    group = next((column for column in _GROUPED_BY if column in own), None)
    each = (MOST_ROWS if "support" in measures or group == "status" else MOST_PLAIN_ROWS) // (len(measures) or 1)
    ids = [one for (one,) in subject.fetch(summaries.leading_ids(content, measures, group, each))]
    criteria = f"each of {listed(measures)}" if len(measures) > 1 else listed(measures)
    choice = f"the {each} highest by {criteria}" if measures else "the first"
    return ids, choice + (f", taken from each {group} in turn" if group else "")


def _cell(value: Any) -> XmlElement:
    if value is None or isinstance(value, str):
        return tag("td", value, class_="long" if len(value or "") > 24 else None)
    if not isinstance(value, float):
        return tag("td", str(value), class_="n")
    # Sorting and filtering go by the value, and not by its rounded text.
    shown, exact = number(value), f"{value:.12g}"
    return tag("td", shown, class_="n", data_value=None if shown == exact else exact)

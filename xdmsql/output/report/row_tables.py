"""Which of an item's rows and columns the report lists."""

from collections.abc import Collection, Iterator, Sequence

from xdmsql.compile import summaries
from xdmsql.errors import counted, listed
from xdmsql.language.statement import XmlElement
from xdmsql.output.report.headings import Headings
from xdmsql.output.report.listing import Listing
from xdmsql.results.drawing.markup import folded, note, tag
from xdmsql.results.drawing.shared_charts import labelled
from xdmsql.results.kind import digest_of, kind_named
from xdmsql.results.presentation import Subject
from xdmsql.schema.layout import NUMBER_TYPES

MOST_ROWS = 20_000
MOST_PLAIN_ROWS = 100
MOST_COLUMNS = 30
BRIEF_ROWS = 10

_RANKED_BY = ("lift", "confidence", "support")
_GROUPED_BY = ("partition", "status", "cluster", "class")
_EVIDENCE = ("expected", "p_value", "p_adjusted", "variants", "finding_id")
_RESTATEMENTS = ("sql", "xml")  # a pattern once more, at length


def all_tables(subject: Subject, headings: Headings, *, brief: bool) -> Iterator[XmlElement]:
    """Show an item's tables. A `brief` showing has only the first rows of the item's own."""
    others, internal = [name for name in subject.tables if name], subject.presentation.internal_tables
    yield from _tables(
        subject, headings, "", [] if brief else [name for name in others if name not in internal], (), brief=brief
    )
    if left_out := [name for name in others if brief or name in internal]:
        yield note(f"Its other tables are left out: {listed(left_out)}.")


def summary_tables(subject: Subject, headings: Headings, *, brief: bool) -> Iterator[XmlElement]:
    """Show the tables that describe groups as wholes, and name no member."""
    names = [name for name in subject.presentation.summary_tables if name in subject.tables and subject.count(name)]
    if names:
        without = subject.presentation.identifying_columns
        yield from _tables(subject, headings, names[0], [] if brief else names[1:], without, brief=brief)


def _tables(
    subject: Subject, headings: Headings, first: str, others: Sequence[str], without: Collection[str], *, brief: bool
) -> Iterator[XmlElement]:
    """Show the first table with what its columns mean, and fold the others. Findings were listed above already."""
    shown = [_rows(subject, headings, first, without, brief=brief), _terms(subject, first)]
    if digest_of(subject.item.kind).sentence and not brief and (count := subject.count(first)):
        yield folded(f"As a table, {counted(count, 'row')}", shown)
    else:
        yield tag("div", shown)
    for name in others:
        if count := subject.count(name):
            rows = _rows(subject, headings, name, without, brief=False)
            yield folded(f"Table {name}, {counted(count, 'row')}", rows, _terms(subject, name))


def _terms(subject: Subject, table: str) -> XmlElement | None:
    terms = subject.presentation.terms
    names = [name for name in subject.own_columns(table) if name in terms] if subject.count(table) else []
    entries = (tag("div", tag("dt", name), tag("dd", subject.noun.filled_in(terms[name]))) for name in names)
    return tag("dl", entries, class_="terms", aria_label="What the columns mean") if names else None


def _rows(
    subject: Subject, headings: Headings, name: str, without: Collection[str], *, brief: bool
) -> Iterator[XmlElement]:
    columns, total = subject.tables[name].columns, subject.count(name)
    if not total:
        yield note("It has no rows.")
        return
    is_result = subject.has("id", table=name) and bool(kind_named(subject.item.kind))
    own = subject.own_columns(name) if is_result else []
    sentence = digest_of(subject.item.kind).sentence
    measures = [] if sentence and not name else _measures(own)
    unwanted = [*without, *(column for column in _RESTATEMENTS if column in own)]
    if sentence and sentence in own and columns.get("body", ("", ""))[1] == "text[]":
        unwanted.append(sentence)  # the items say the same in less room
    names = [column for column in columns if column not in unwanted][:MOST_COLUMNS]
    # Codes that have labels go last, and the evidence for a rule after its measures.
    names.sort(key=lambda column: (labelled(subject, [column]) != [column], column in own and column in _EVIDENCE))
    order = next((measure for measure in measures if measure in names), None)
    if brief or not is_result or total <= MOST_ROWS:
        most = BRIEF_ROWS if brief else MOST_ROWS if is_result else MOST_PLAIN_ROWS
        records = subject.first(names, most, by=order, table=name)
        choice = f"the highest by {order}" if order else "the first"
    else:
        ids, choice = _leading(subject, name, measures, own)
        records = subject.with_ids(names, ids, by=order, table=name)
    if reworded := subject.presentation.reworded:
        records = [reworded(subject, record) for record in records]
    for record in records:
        record.update({one: headings.restored(record[one]) for one in own if isinstance(record.get(one), str)})
    empty = [column for column in own if len(records) == total and all(one.get(column) is None for one in records)]
    listed_names = [column for column in names if column not in empty]
    yield Listing(
        f"{subject.item.name} {name}".strip(),
        listed_names,
        [[record[column] for column in listed_names] for record in records],
        table=name,
        numeric=[column for column in names if columns[column][1] in NUMBER_TYPES],
        menus=_GROUPED_BY,
        descending=order,
        total=total,
        choice=choice,
    ).drawn(with_script=not brief)
    if hidden := [column for column in columns if column not in names]:
        yield note(f"Columns left out: {listed(hidden)}.")


def _measures(columns: Collection[str]) -> list[str]:
    """List the measures that rank a result's rows. Recommendations have an order of their own."""
    if "rank" in columns:
        return []
    if "support" in columns:
        return [name for name in _RANKED_BY if name in columns]
    if {"body", "score"} <= set(columns):
        return ["score"]
    return ["similarity"] if {"a", "b", "similarity"} <= set(columns) else []


def _leading(subject: Subject, name: str, measures: Sequence[str], own: Collection[str]) -> tuple[list[int], str]:
    """Choose the ids of the rows that are worth the room, and say how they were chosen."""
    group = "body" if measures == ["score"] else next((column for column in _GROUPED_BY if column in own), None)
    step = summaries.leading_ids(subject.tables[name], measures, group, MOST_ROWS // (len(measures) or 1))
    ids = {one for (one,) in subject.fetch(step)} | (set() if name else subject.pictured)
    criteria = f"each of {listed(measures)}" if len(measures) > 1 else listed(measures)
    choice = f"the highest by {criteria}" if measures else "the first"
    return sorted(ids), choice + (f", taken from each {group} in turn" if group else "")

"""One item, as the page and a notebook show it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from xdmsql.errors import InputError, RunError, counted, listed
from xdmsql.language.statement import XmlElement
from xdmsql.language.values import ItemName
from xdmsql.operators.models import ModelKind
from xdmsql.output.presentations import presentation_of
from xdmsql.output.report.derivation import derivation_parts, duration, scoring_sql
from xdmsql.output.report.headings import Headings
from xdmsql.output.report.listing import Listing
from xdmsql.output.report.redaction import redacted
from xdmsql.output.report.row_tables import MOST_PLAIN_ROWS, all_tables, summary_tables
from xdmsql.output.report.unit_nouns import unit_noun
from xdmsql.postgres.runner import Runner
from xdmsql.results.drawing.markup import Child, folded, note, tag
from xdmsql.results.models import CLASSIFIED_DATA
from xdmsql.results.presentation import Subject
from xdmsql.results.reading import apparent_kind
from xdmsql.schema.attachments import check_attachment
from xdmsql.schema.catalogue import Catalogue
from xdmsql.schema.layout import TABLE, TABLES, XML, Attachment, DocumentLayout, ReferenceLayout, TabularLayout
from xdmsql.schema.nodes import ELEMENT
from xdmsql.schema.state import ItemVersion, State

DATA_KINDS = (TABLE, TABLES, XML)


def section(
    catalogue: Catalogue,
    state: State,
    item: ItemVersion,
    anchors: Mapping[ItemName, str],
    *,
    with_data: bool,
    brief: bool = False,
) -> XmlElement:
    """Show an item. A report is passed on, so only `with_data` does it have rows about single records."""
    notes = [redacted(text, with_data=with_data) for text in (item.derivation.notes if item.derivation else ())]
    warnings = [text for text in notes if text.startswith("Warning")]
    headline, scoring, content = None, None, list[XmlElement]()
    try:
        if isinstance(item.layout, ReferenceLayout):
            content.append(note("It is only a reference, without content."))
        else:
            lineage = [item, *reversed(state.with_ancestors([item]))]
            subject, headings = _subject(catalogue, lineage, with_data=with_data), Headings(lineage)
            headline = subject.presentation.headline and subject.presentation.headline(subject)
            headline = headline and headings.restored(headline)
            for part in _content(catalogue, subject, headings, brief=brief):
                content.append(part)
            scoring = None if brief else scoring_sql(subject)
    except (InputError, RunError) as error:  # one item that cannot be read does not cost the others
        warnings.append(f"It cannot be shown: {redacted(error.message, with_data=with_data)}")
    parts: list[Child] = [
        tag("h2", item.name, tag("small", f"@{item.version}"), " ", tag("span", item.kind, class_="kind")),
        tag("p", _facts(item, anchors), class_="facts"),
        tag("p", headline, class_="headline") if headline else None,
        [tag("p", text, class_="warning") for text in warnings],
        content,
    ]
    if remarks := [note(text) for text in notes if text not in warnings]:
        parts.append(folded("Notes on how it was made", remarks))
    if item.derivation:
        steps, is_scoring = catalogue.steps(item.derivation), item.kind == CLASSIFIED_DATA.name
        parts += derivation_parts(item.derivation, steps, with_data=with_data, whole=is_scoring)
    return tag("section", parts, scoring, id=anchors.get(item.key))


def _facts(item: ItemVersion, anchors: Mapping[ItemName, str]) -> Iterator[Child]:
    if item.rows is not None:
        yield counted(item.rows, "node" if item.kind == XML else "row") + ". "
    if not (derivation := item.derivation):
        yield f"{'Attached' if item.live else 'Loaded'} on {item.date.isoformat()}"
        yield f", from {listed(source.name for source in item.sources)}." if item.sources else "."
        return
    yield f"Made by {derivation.operator}"
    for place, source in enumerate(derivation.inputs):
        yield ", " if place else " from "
        yield tag("a", str(source), href=f"#{anchors[source]}") if source in anchors else str(source)
    yield f" on {item.date.isoformat()}" + (f", in {duration(derivation.seconds)}." if derivation.seconds else ".")


def _subject(catalogue: Catalogue, lineage: Sequence[ItemVersion], *, with_data: bool) -> Subject:
    """Prepare the first item of a lineage to be shown."""
    item = lineage[0]
    runner = Runner(catalogue.session, catalogue.work_schema, shows_attached=item.live)
    presentation = presentation_of(item.kind)
    if isinstance(kind := apparent_kind(item.layout), ModelKind):  # one that was written by hand may be plain XML
        of_model = presentation_of(kind.name)
        presentation = replace(presentation, charts=of_model.charts, headline=of_model.headline, terms=of_model.terms)
    return Subject(runner, item, presentation, with_data=with_data, noun=unit_noun(lineage))


def _content(catalogue: Catalogue, subject: Subject, headings: Headings, *, brief: bool) -> Iterator[XmlElement]:
    item, layout, presentation = subject.item, subject.item.layout, subject.presentation
    assert not isinstance(layout, ReferenceLayout)
    if len(figures := tag("div", (chart(subject) for chart in presentation.charts), class_="figures")):
        headings.restore_in(figures)
        yield figures
    if presentation.holds_records and not subject.with_data:
        if presentation.summary_tables:
            yield from summary_tables(subject, headings, brief=brief)
        else:
            yield from _structure(item.name, layout, brief=brief)
        remedy = "to_pandas() or rows() gives them" if brief else "A report made with --with-data has them"
        yield note(f"Rows about single records are left out. {remedy}.")
        return
    for one in layout.tables:
        if isinstance(one.source, Attachment):
            check_attachment(catalogue.session.main, one, item.name)
    yield from all_tables(subject, headings, brief=brief)


def _structure(name: str, layout: TabularLayout | DocumentLayout, *, brief: bool) -> Iterator[XmlElement]:
    rows: list[tuple[str, ...]]
    if isinstance(layout, DocumentLayout):
        summary, noun = layout.summary, "element"
        by_name: dict[str, list[int]] = {}
        for path in sorted(summary.of_kind(ELEMENT)):
            by_name.setdefault(summary.paths[path].name, []).append(path)
        total, shown = len(by_name), list(by_name.items())[:MOST_PLAIN_ROWS]
        rows = [(element, ", ".join(summary.attribute_names(paths))) for element, paths in shown]
    else:
        total, noun = len(layout.tables), "table"
        rows = [(one.name, ", ".join(column.name for column in one.columns)) for one in layout.tables[:MOST_PLAIN_ROWS]]
    names = [noun, "attributes" if noun == "element" else "columns"]
    yield Listing(name, names, rows, total=total).drawn(with_script=not brief)

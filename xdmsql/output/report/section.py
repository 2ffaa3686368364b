"""One item, as the page and a notebook show it."""

from collections.abc import Iterator, Mapping

from xdmsql.errors import InputError, RunError, counted
from xdmsql.language.statement import XmlElement
from xdmsql.language.values import ItemName
from xdmsql.operators.models import ModelKind
from xdmsql.output.presentations import presentation_of
from xdmsql.output.report.derivation import derivation_parts, duration
from xdmsql.output.report.redaction import redacted
from xdmsql.output.report.row_tables import MOST_PLAIN_ROWS, all_tables, summary_tables, table
from xdmsql.postgres.runner import Runner
from xdmsql.results.drawing.markup import Child, note, tag
from xdmsql.results.presentation import Subject
from xdmsql.results.reading import apparent_kind
from xdmsql.schema.attachments import check_attachment
from xdmsql.schema.catalogue import Catalogue
from xdmsql.schema.layout import TABLE, TABLES, XML, Attachment, DocumentLayout, ReferenceLayout, TabularLayout
from xdmsql.schema.nodes import ELEMENT
from xdmsql.schema.state import ItemVersion

DATA_KINDS = (TABLE, TABLES, XML)


def section(
    catalogue: Catalogue, item: ItemVersion, anchors: Mapping[ItemName, str], *, with_data: bool, brief: bool = False
) -> XmlElement:
    """Show an item. A report is passed on, so only `with_data` does it have rows about single records."""
    derivation = item.derivation
    parts: list[Child] = [
        tag("h2", item.name, tag("small", f"@{item.version}"), " ", tag("span", item.kind, class_="kind")),
        tag("p", _facts(item, anchors), class_="facts"),
        [
            tag("p", redacted(text, with_data=with_data), class_="warning" if text.startswith("Warning") else "note")
            for text in (derivation.notes if derivation else ())
        ],
    ]
    try:
        for part in _content(catalogue, item, with_data=with_data, brief=brief):
            parts.append(part)
    except (InputError, RunError) as error:  # one item that cannot be read does not cost the others
        parts.append(tag("p", f"It cannot be shown: {redacted(error.message, with_data=with_data)}", class_="warning"))
    if derivation:
        parts += derivation_parts(derivation, catalogue.steps(derivation), with_data=with_data)
    return tag("section", parts, id=anchors.get(item.key))


def _facts(item: ItemVersion, anchors: Mapping[ItemName, str]) -> Iterator[Child]:
    if item.rows is not None:
        yield counted(item.rows, "node" if item.kind == XML else "row") + ". "
    if not (derivation := item.derivation):
        yield f"{'Attached' if item.live else 'Loaded'} on {item.date.isoformat()}."
        return
    yield f"Made by {derivation.operator}"
    for place, source in enumerate(derivation.inputs):
        yield ", " if place else " from "
        yield tag("a", str(source), href=f"#{anchors[source]}") if source in anchors else str(source)
    yield f" on {item.date.isoformat()}" + (f", in {duration(derivation.seconds)}." if derivation.seconds else ".")


def _content(catalogue: Catalogue, item: ItemVersion, *, with_data: bool, brief: bool) -> Iterator[XmlElement]:
    layout = item.layout
    if isinstance(layout, ReferenceLayout):
        yield note("It is only a reference, without content.")
        return
    runner = Runner(catalogue.session, catalogue.work_schema, shows_attached=item.live)
    presentation = presentation_of(item.kind)
    subject = Subject(runner, item, presentation, with_data=with_data)
    # A model that was written by hand may be stored as plain XML.
    kind = apparent_kind(layout)
    charts = (presentation_of(kind.name) if isinstance(kind, ModelKind) else presentation).charts
    if len(figures := tag("div", (chart(subject) for chart in charts), class_="figures")):
        yield figures
    if presentation.holds_records and not with_data:
        if presentation.summary_tables:
            yield from summary_tables(subject, brief=brief)
        else:
            yield from _structure(item.name, layout)
        remedy = "to_pandas() or rows() gives them" if brief else "A report made with --with-data shows some"
        yield note(f"Rows about single records are left out. {remedy}.")
        return
    for one in layout.tables:
        if isinstance(one.source, Attachment):
            check_attachment(catalogue.session.main, one, item.name)
    yield from all_tables(subject, brief=brief)


def _structure(name: str, layout: TabularLayout | DocumentLayout) -> Iterator[XmlElement]:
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
    yield table(name, [noun, "attributes" if noun == "element" else "columns"], rows)
    if total > len(rows):
        yield note(f"The first {len(rows)} of {counted(total, noun)}.")

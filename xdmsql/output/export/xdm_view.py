"""Items as XML: one item's content, or an XDM view of several with their derivations."""

import json
from collections.abc import Callable, Collection, Generator, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from typing import Any
from xml.sax.saxutils import quoteattr

from xdmsql.compile.storing import with_own_scales
from xdmsql.compile.xml_text import document_xml, table_xml
from xdmsql.language.values import format_date
from xdmsql.postgres.passwords import without_passwords
from xdmsql.postgres.runner import Runner
from xdmsql.results.shape import declared_shape
from xdmsql.schema.layout import (
    Attachment,
    DocumentLayout,
    Layout,
    TabularLayout,
    to_json,
)
from xdmsql.schema.sources import sources_to_json
from xdmsql.schema.stand_ins import restorable, writable
from xdmsql.schema.state import Derivation, ItemVersion, State
from xdmsql.steps import Sql, Step

DECLARATION = '<?xml version="1.0" encoding="UTF-8"?>\n'


def xdm_view(
    runner: Runner,
    state: State,
    items: Sequence[ItemVersion],
    *,
    references: Collection[ItemVersion],
    copied: Mapping[ItemVersion, Layout],
) -> Generator[str, None, None]:
    """Write the items, of which the `references` get only their names, dates and derivations.

    An attached item gets its rows only if `copied` has the layout to read them by.
    """
    database = f"{state.host}/{state.database}" if state.host else state.database
    yield f"{DECLARATION}<XDM{_attributes({'Database': database})}>\n"
    for item in items:
        abstract = item in references
        has_content = not abstract and (item in copied or not item.live)
        layout = None if abstract else copied.get(item, item.layout)
        described = {"Kind": item.kind} if not abstract else {}
        if isinstance(layout, TabularLayout):
            described["Layout"] = json.dumps(_declarations(layout, has_content), ensure_ascii=False)
        if item.sources:
            described["Sources"] = json.dumps(sources_to_json(item.sources))
        yield f"<XDM-DATA-ITEM{_attributes(item_attributes(item) | described)}>\n"
        if item.derivation:
            yield _derivation(item.derivation)
        if layout and has_content:
            if isinstance(layout, TabularLayout):
                layout = replace(layout, tables=tuple(map(with_own_scales, layout.tables)))
            yield from content_xml(runner, layout, exact=True)
        yield "</XDM-DATA-ITEM>\n"
    yield "</XDM>\n"


def item_attributes(item: ItemVersion) -> dict[str, str]:
    derived = "YES" if item.derivation else "NO"
    return {"Name": item.name, "Derived": derived, "Date": format_date(item.date), "Version": str(item.version)}


def nodes_xml(runner: Runner, layout: DocumentLayout, outer_levels: int = 0) -> Iterator[str]:
    yield from _streamed(runner, document_xml(layout, outer_levels), writable)
    yield "\n"


def content_xml(runner: Runner, layout: Layout, ordering: Sql | None = None, *, exact: bool = False) -> Iterator[str]:
    if isinstance(layout, DocumentLayout):
        yield from nodes_xml(runner, layout)
    elif isinstance(layout, TabularLayout):
        if layout.is_nested:
            yield f"<{layout.root}>\n"
        for table in layout.tables:
            name, attributes = layout.holder(table)
            yield f"<{name}{_attributes(attributes)}>\n"
            yield from _streamed(runner, table_xml(table, layout.element_names, ordering, exact=exact), restorable)
            yield f"</{name}>\n"
        if layout.is_nested:
            yield f"</{layout.root}>\n"


def _streamed(runner: Runner, step: Step, spell: Callable[[str], str]) -> Iterator[str]:
    with closing(runner.stream_text(step)) as pieces:
        yield from map(spell, pieces)


def _attributes(values: Mapping[str, str]) -> str:
    return writable("".join(f" {name}={quoteattr(value)}" for name, value in values.items()))


def _derivation(derivation: Derivation) -> str:
    lines = ["  <XDM-DERIVATION>", f"    {derivation.statement}"]
    for source in derivation.inputs:
        version = {"Version": str(source.version)} if source.version else {}
        lines.append(f"    <XDM-INPUT{_attributes({'Name': source.name} | version)}/>")
    return "\n".join([*lines, "  </XDM-DERIVATION>\n"])


def _attachment(source: Attachment) -> Any:
    return to_json(replace(source, query=source.query and without_passwords(source.query)))


def _declarations(layout: TabularLayout, has_content: bool) -> dict[str, Any]:
    """Gather what the rows' XML does not tell: types, keys, and what an attached item is attached to."""
    if not layout.is_plain:
        return {"element_names": layout.element_names} | declared_shape(layout)
    tables = [
        {
            "name": table.name,
            "columns": {column.name: column.type for column in table.columns},
            "any_scale": [column.name for column in table.columns if column.any_scale],
            "equality": {column.name: to_json(column.equality) for column in table.columns if column.equality},
            "documents": {column.name: column.document for column in table.columns if column.document},
            "primary_key": table.primary_key,
            "unenforced_key": table.unenforced_key and not has_content,
            "foreign_keys": to_json(table.foreign_keys),
            "attached": _attachment(table.source) if isinstance(table.source, Attachment) and not has_content else None,
        }
        for table in layout.tables
    ]
    task = {"task": to_json(layout.task)} if layout.task else {}
    return {"tables": [{key: value for key, value in table.items() if value} for table in tables], **task}

"""The whole report, and one item for a notebook."""

import base64
import hashlib
from collections.abc import Generator, Sequence
from importlib.resources import files

from xdmsql.errors import InputError, counted, listed
from xdmsql.language.statement import XmlElement
from xdmsql.output.report.lineage_graph import lineage_graph
from xdmsql.output.report.section import DATA_KINDS, section
from xdmsql.results.drawing.markup import html, note, tag
from xdmsql.schema.catalogue import Catalogue
from xdmsql.schema.state import ItemVersion, State

_SCRIPTS = ("filter.js", "table.js", "pictures.js")
_MOST_IN_TITLE = 3


def page(
    catalogue: Catalogue, state: State, chosen: ItemVersion | None, *, with_data: bool
) -> Generator[str, None, None]:
    """Write the page of one item, or of each newest version, with all that they derive from."""
    items = state.with_ancestors([chosen] if chosen else state.newest())
    if not items:
        raise InputError(f"The XDM database {state.database} is empty, so there is nothing to report. Load an item.")
    # What the reader came for stands first, and the data last.
    ordered = sorted(items, key=lambda item: (item is not chosen, item.kind in DATA_KINDS))
    anchors = {item.key: f"item-{place}" for place, item in enumerate(ordered, 1)}
    data = list(dict.fromkeys(item.name for item in items if not item.derivation))
    title = chosen.name if chosen else listed(data) if 0 < len(data) <= _MOST_IN_TITLE else state.database
    summary = f"{counted(len(items), 'item')} of the XDM database {state.database}."
    if not chosen and (older := len(state.items) - len(items)):
        summary += f" Left out: {counted(older, 'older version')}."
    if with_data:
        summary += " It includes rows about single people or records."
    links = (tag("a", item.name, tag("small", f"@{item.version}"), href=f"#{anchors[item.key]}") for item in ordered)
    sections = [section(catalogue, state, item, anchors, with_data=with_data) for item in ordered]
    lineage = tag("section", tag("h2", "Lineage"), lineage_graph(items, anchors), _sources(items), id="lineage")
    script = "\n".join(['"use strict";', *map(_asset, _SCRIPTS)])
    body = tag(
        "body",
        tag("header", tag("h1", title), note(summary), _outdated(state, items)),
        tag("nav", links, tag("a", "Lineage", href="#lineage"), aria_label="Items"),
        tag("main", None if chosen else _overview(ordered, sections), sections, lineage),
        tag("script", script),
        class_="xdmsql",
    )
    yield f"<!DOCTYPE html>\n{html(tag('html', _head(title, script), body, lang='en'))}\n"


def fragment(catalogue: Catalogue, state: State, item: ItemVersion) -> str:
    """Show one item in a notebook, without a script, and with styles that reach nothing else there."""
    # A notebook saves what a cell shows, and is passed on like a report.
    shown = section(catalogue, state, item, {}, with_data=False, brief=True)
    # Jupyter would typeset what stands between two dollar signs.
    return html(tag("div", tag("style", _asset("item.css")), shown, class_="xdmsql tex2jax_ignore mathjax_ignore"))


def _head(title: str, script: str) -> XmlElement:
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    policy = (
        f"default-src 'none'; script-src 'sha256-{digest}'; style-src 'unsafe-inline'; img-src data:; "
        "base-uri 'none'; form-action 'none'"
    )
    return tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", http_equiv="Content-Security-Policy", content=policy),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("title", f"{title}: xdmsql report"),
        tag("link", rel="icon", href="data:,"),  # or a browser asks the server for one
        tag("style", _asset("item.css"), _asset("page.css")),
    )


def _overview(items: Sequence[ItemVersion], sections: Sequence[XmlElement]) -> XmlElement | None:
    """Repeat the items' headlines, where there are several."""
    entries = [
        tag("div", tag("dt", tag("a", item.name, href=f"#{shown.get('id')}")), tag("dd", headline))
        for item, shown in zip(items, sections, strict=True)
        if (headline := shown.findtext("p[@class='headline']"))
    ]
    listing = tag("dl", entries, class_="terms")
    return tag("section", tag("h2", "In short"), listing, id="overview") if len(entries) > 1 else None


def _sources(items: Sequence[ItemVersion]) -> list[XmlElement]:
    return [note(f"{item.key} is from {source}.") for item in items for source in item.sources]


def _outdated(state: State, items: list[ItemVersion]) -> list[XmlElement]:
    newest = {item.name: item for item in state.newest()}
    return [
        tag("p", f"{item.key} is made from {source.key}, and there is now {newest[source.name].key}.", class_="warning")
        for item in items
        for source in state.inputs(item)
        if newest[item.name] is item and newest[source.name] not in (source, item)
    ]


def _asset(name: str) -> str:
    return files("xdmsql.output.report").joinpath(name).read_text(encoding="utf-8")

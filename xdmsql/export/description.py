"""An item's paths, with what a user needs to write a `select` on them."""

from collections.abc import Iterator
from typing import Any

from xdmsql.compile.describing import column_profiles, node_profiles
from xdmsql.compile.xpath.names import local_part
from xdmsql.language.xpath import quoted
from xdmsql.postgres.runner import Runner
from xdmsql.schema.layout import TABLES, DocumentLayout, TabularLayout, Tag
from xdmsql.schema.nodes import ELEMENT

Description = dict[str, Any]


def describe_document(runner: Runner, layout: DocumentLayout) -> Iterator[Description]:
    summary = layout.summary
    profiles = {(path, name): profile for path, name, *profile in runner.fetch(node_profiles(layout))}
    for location, number in sorted((summary.location(n).split("/"), n) for n in summary.of_kind(ELEMENT)):
        # A statement's paths start at the root element.
        path = "." + "/".join(location) if not location[1] else "/".join(location[2:]) or "."
        for name in ("", *summary.paths[number].attributes):
            if (number, name) in profiles:
                count, distinct, kind, samples = profiles[number, name]
                shown = path if not name else f"{path}/" * (path != ".") + f"@{local_part(name)}"
                yield _description(shown, kind, count, distinct, samples)


def describe_tables(runner: Runner, layout: TabularLayout) -> Iterator[Description]:
    for table in layout.tables:
        profiles = {number: profile for number, _, *profile in runner.fetch(column_profiles(table))}
        paths = dict(_column_paths(table.row))
        holder = f"TABLE[@Name={quoted(table.name)}]/" if layout.kind == TABLES else ""
        for number, column in enumerate(table.columns):
            count, distinct, _, samples = profiles.get(number, (0, 0, None, None))
            yield _description(holder + paths[column.name], column.type, count, distinct, samples)


def _column_paths(tag: Tag) -> Iterator[tuple[str, str]]:
    yield from ((column, f"{tag.name}/@{name}") for name, column in tag.attributes.items())
    yield from [(tag.members, tag.name)] if tag.members else ()
    yield from ((column, f"{tag.name}/{path}") for child in tag.children for column, path in _column_paths(child))


def _description(path: str, kind: str | None, count: int, distinct: int, samples: list[str] | None) -> Description:
    return {"path": path, "type": kind, "count": count, "distinct": distinct, "samples": samples or []}

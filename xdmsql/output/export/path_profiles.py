"""An item's paths, with what a user needs to write a `select` on them."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

from xdmsql.compile.describing import column_profiles, node_profiles
from xdmsql.compile.xpath.names import local_part
from xdmsql.language.xpath import quoted
from xdmsql.postgres.runner import Runner
from xdmsql.schema.layout import DocumentLayout, Table, TabularLayout, Tag
from xdmsql.schema.nodes import ELEMENT, ROOT_PATH, Summary

Description = dict[str, Any]


def describe_document(runner: Runner, layout: DocumentLayout) -> Iterator[Description]:
    summary = layout.summary
    groups: dict[str, list[int]] = defaultdict(list)
    for number, path in _element_paths(summary):
        groups[path].append(number)
    key_of = {number: numbers[0] for numbers in groups.values() for number in numbers}
    keys = [key_of.get(number, ROOT_PATH) for number in range(len(summary.paths))]
    profiles = {(key, name): profile for key, name, *profile in runner.fetch(node_profiles(layout, keys))}
    for path in sorted(groups, key=lambda path: (path != ".", path.split("/"))):
        for name in ("", *dict.fromkeys(map(local_part, summary.attribute_names(groups[path])))):
            if profile := profiles.get((groups[path][0], name)):
                count, distinct, kind, samples = profile
                attribute = f"@{name}" if path == "." else f"{path}/@{name}"
                yield _description(attribute if name else path, kind, count, distinct, samples)


def _element_paths(summary: Summary) -> Iterator[tuple[int, str]]:
    """Write each element's path as in a statement. Elements that such a path does not tell apart get the same one."""
    anywhere = {summary.paths[number].name for number in summary.loose & summary.containers}
    for number in sorted(summary.of_kind(ELEMENT)):
        path = summary.paths[number]
        if path.parent == ROOT_PATH:
            yield number, "."
        else:
            yield number, f".//{path.name}" if path.name in anywhere else summary.location(number).split("/", 2)[2]


def describe_tables(
    runner: Runner, layout: TabularLayout, rereadable: Callable[[Table], bool]
) -> Iterator[Description]:
    for table in layout.tables:
        with_names = table.row.named_columns() if len(layout.element_names) > 1 else ()
        step = column_profiles(table, with_names, rereadable=rereadable(table))
        profiles = {number: profile for number, _, *profile in runner.fetch(runner.with_workers(step))}
        paths = dict(_column_paths(table.row))
        for number, column in enumerate(table.columns):
            count, distinct, _, samples = profiles.get(number, (0, 0, None, None))
            if not column.document:
                yield _description(_holder(layout, table) + paths[column.name], column.type, count, distinct, samples)


def describe_document_columns(
    runner: Runner, layout: TabularLayout, table: Table, nodes: DocumentLayout
) -> Iterator[Description]:
    """Describe the paths in a table's XML and JSON columns, given that table alone as `nodes`."""
    for one in describe_document(runner, nodes):
        _, _, below_row = one["path"].partition("/")
        if one["path"].startswith(".//"):
            yield one
        elif below_row.partition("/")[0] in table.documents:
            yield one | {"path": _holder(layout, table) + one["path"]}


def _holder(layout: TabularLayout, table: Table) -> str:
    """Write the path that leads from an item's root to the element around a table's rows."""
    name, constants = layout.holder(table)
    tests = "".join(f"[@{attribute}={quoted(value)}]" for attribute, value in constants.items())
    return f"{name}{tests}/" if layout.is_nested else ""


def _column_paths(tag: Tag) -> Iterator[tuple[str, str]]:
    yield from ((column, f"{tag.name}/@{name}") for name, column in tag.attributes.items())
    yield from [(tag.members, tag.name)] if tag.members else ()
    yield from ((column, f"{tag.name}/{path}") for child in tag.children for column, path in _column_paths(child))


def _description(path: str, kind: str | None, count: int, distinct: int, samples: list[str] | None) -> Description:
    return {"path": path, "type": kind, "count": count, "distinct": distinct, "samples": samples or []}

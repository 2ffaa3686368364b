"""What is known of a statement's units without reading them."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

from xdmsql.compile.selection import Selection
from xdmsql.compile.units import unit_keys as steps
from xdmsql.compile.units.fields import is_plain, simple_paths
from xdmsql.compile.units.tree_units import type_of
from xdmsql.compile.units.unit_keys import key_text
from xdmsql.language.statement import Clause
from xdmsql.language.xpath import XPath
from xdmsql.operators.protocol import Context
from xdmsql.schema.layout import Table

T = TypeVar("T")


@dataclass(frozen=True)
class Outline:
    """The units' values and keys, as the item's layout tells them."""

    types: Mapping[str, str]  # of their attributes and simple children, by path
    primary_key: Sequence[str]  # as paths
    own_name: XPath | None
    nouns: Collection[str]  # what their table or element is called
    table: Table | None


class _Compiled(Exception):
    """This carries what was compiled out of `Context.select`, before that copies or locks a live table."""


def compiled_only(source: Clause, unit: Clause, context: Context, build: Callable[[Selection], T]) -> T:
    """Return what `build` tells of the selected units, without reading them."""

    def stop(selection: Selection) -> None:
        selection.descend(unit["select"])
        raise _Compiled(build(selection))

    try:
        with context.select(source, stop):
            raise AssertionError("unreachable")
    except _Compiled as compiled:
        result: T = compiled.args[0]
        return result


def outline_of(selection: Selection) -> Outline:
    paths, summary = selection.units.node.paths, selection.navigator.summary
    spot = selection.shape.spots[min(paths)] if selection.shape and len(paths) == 1 else None
    table = spot.table if spot and spot.table and spot.tag is spot.table.row else None
    simple = (path for path in simple_paths(selection).values() if is_plain(path))
    types = {text: type_of(selection, path) for path in simple if (text := key_text(path))}
    types = {path: kind for path, kind in types.items() if path.startswith("@") or not table}  # an array is no key
    key = [text for path in selection.key_columns() if (text := key_text(path))]
    nouns = [table.name] if table else [summary.paths[path].name for path in paths]
    return Outline(types, key, steps.own_name(selection), nouns, table)

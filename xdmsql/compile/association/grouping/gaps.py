"""What keeps a unit from taking part in full, as conditions that the scan for the groups' keys counts on its way."""

from collections.abc import Iterable, Mapping

from xdmsql.compile.association.grouping.item_values import each_value, is_wrapped
from xdmsql.compile.selection import Selection
from xdmsql.compile.xpath.node_set import NodeSet
from xdmsql.compile.xpath.scalars import Text, to_text, trimmed
from xdmsql.language.xpath import XPath
from xdmsql.schema.layout import NUMBER_TYPES
from xdmsql.steps import Sql, all_of, joined, sql

# The conditions by the names of their columns: `no_` and a key, `no_item`, `no_cluster` or `no_weight`.
Gaps = Mapping[str, Sql]

_MOST_SUBQUERIES = 16  # to look for a unit's items with


def gaps_of(
    selection: Selection, keys: Mapping[str, XPath | None], items: Iterable[XPath], others: Gaps | None = None
) -> Gaps:
    """Make the conditions, of which `others` count only for units that have their keys.

    `keys` are those that the statement gives. A unit that is its own group takes part without any item.
    """
    keyed = {name: has_value(selection, path) for name, path in keys.items() if path}
    lacks = dict(others or {})
    if "group_key" in keyed:
        paths = sorted(set(items), key=repr)
        found = (each_value(selection, NodeSet(selection.units.node), path)[0] for path in paths)
        if sum(bool(rows.sources) for rows in found) <= _MOST_SUBQUERIES:
            lacks["no_item"] = _fails(joined(" OR ", (has_value(selection, path) for path in paths)))
    gaps = {f"no_{name}": _fails(test) for name, test in keyed.items()}
    return gaps | {name: all_of([lack, *keyed.values()]) for name, lack in lacks.items()}


def has_value(selection: Selection, path: XPath) -> Sql:
    """Make the condition that a path gives a unit some value that is not blank."""
    if is_wrapped(path):
        rows, item = each_value(selection, NodeSet(selection.units.node), path)
        return rows.where(_is_filled(to_text(item))).exists()
    value = selection.value(path)
    if not isinstance(value, NodeSet):
        return _is_filled(value) if isinstance(value, Text) else Sql("true")
    text = selection.navigator.text(value.node)
    return (value if text.type in NUMBER_TYPES else value.where(_is_filled(text))).exists()


def finds_nothing(selection: Selection, path: XPath) -> Sql:
    """Make the condition that a path to nodes selects none from a unit."""
    value = selection.value(path)
    return _fails(value.exists()) if isinstance(value, NodeSet) else Sql("false")


def gap_counts(names: Iterable[str]) -> Sql:
    """Count each gap of the units, as more columns of a select list."""
    return Sql("".join(f", count(*) FILTER (WHERE {name}) AS {name}" for name in names))


def gap_sums(names: Iterable[str]) -> Sql:
    """Add up the columns of `gap_counts`, as more columns of a select list."""
    return Sql("".join(f", coalesce(sum({name}), 0)::bigint AS {name}" for name in names))


def _fails(test: Sql) -> Sql:
    return sql("({test}) IS NOT TRUE", test=test)


def _is_filled(text: Text) -> Sql:
    # A text that starts with no white space is spared the trimming.
    return sql("(ascii({text}) > 32 OR {trimmed} <> '')", text=text.sql, trimmed=trimmed(text))

"""The derivation graph as text, Mermaid or Graphviz."""

from collections.abc import Callable, Iterator, Mapping, Sequence

from xdmsql.language.values import ItemName, format_date
from xdmsql.schema.sources import Source
from xdmsql.schema.state import ItemVersion


def _text(items: Sequence[ItemVersion]) -> Iterator[str]:
    present = {item.key for item in items}
    for item in items:
        if item.derivation:
            inputs = (f"{source}{'' if source in present else ' (absent)'}" for source in item.derivation.inputs)
            origin = f"{item.derivation.operator}({', '.join(inputs)})"
        else:
            origin = "attached" if item.live else f"copied from {item.remote.dsn}" if item.remote else "loaded"
        yield f"{item.key} <- {origin}, {format_date(item.date)}"
        yield from (f"  from {source}" for source in item.sources)


def edges_of(items: Sequence[ItemVersion]) -> list[tuple[ItemName, str, ItemName]]:
    """List each input, with the operator that read it and the item that came of it."""
    return [
        (source, item.derivation.operator, item.key)
        for item in items
        if item.derivation
        for source in item.derivation.inputs
    ]


def _graph(items: Sequence[ItemVersion]) -> tuple[dict[ItemName, str], list[tuple[str, str, str]]]:
    """Give each item a safe id, and list the edges with their operators."""
    edges = edges_of(items)
    names = dict.fromkeys([*(item.key for item in items), *(source for source, _, _ in edges)])
    ids = {name: f"item{number}" for number, name in enumerate(names, 1)}
    return ids, [(ids[source], operator, ids[target]) for source, operator, target in edges]


def _source_nodes(items: Sequence[ItemVersion], ids: Mapping[ItemName, str]) -> list[tuple[str, Source, str]]:
    """Give each file or table an id, and the id of the item that was read from it."""
    pairs = ((source, ids[item.key]) for item in items for source in item.sources)
    return [(f"source{number}", source, target) for number, (source, target) in enumerate(pairs, 1)]


def _mermaid(items: Sequence[ItemVersion]) -> Iterator[str]:
    def quoted(text: object) -> str:
        return '"' + "".join(c if c.isalnum() or c in " @-_." else f"#{ord(c)};" for c in str(text)) + '"'

    ids, edges = _graph(items)
    yield "flowchart LR"
    yield from (f"  {node}[{quoted(name)}]" for name, node in ids.items())
    yield from (f"  {source} -->|{quoted(operator)}| {target}" for source, operator, target in edges)
    yield from (f"  {node}([{quoted(source)}]) -.-> {target}" for node, source, target in _source_nodes(items, ids))


def _dot(items: Sequence[ItemVersion]) -> Iterator[str]:
    def quoted(text: object) -> str:
        return '"' + str(text).replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;") + '"'

    ids, edges = _graph(items)
    yield "digraph lineage {\n  rankdir=LR;\n  node [shape=box];"
    yield from (f"  {node} [label={quoted(name)}];" for name, node in ids.items())
    yield from (f"  {source} -> {target} [label={quoted(operator)}];" for source, operator, target in edges)
    for node, source, target in _source_nodes(items, ids):
        yield f"  {node} [label={quoted(source)}, shape=note];\n  {node} -> {target} [style=dashed];"
    yield "}"


FORMATS: dict[str, Callable[[Sequence[ItemVersion]], Iterator[str]]] = {"text": _text, "mermaid": _mermaid, "dot": _dot}

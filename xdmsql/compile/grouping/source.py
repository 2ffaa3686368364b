"""The steps that read the source. All later ones work on what these have copied."""

from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import replace

from xdmsql.compile.association.baskets import Channel
from xdmsql.compile.grouping.conditions import Compiled, scalar, terms
from xdmsql.compile.grouping.nesting import shared_steps, without_steps
from xdmsql.compile.selection import Selection, Values
from xdmsql.compile.xpath.node_set import NodeSet
from xdmsql.compile.xpath.scalars import Number, Scalar, Text, to_number, to_text, trimmed
from xdmsql.language.xpath import Path, XPath
from xdmsql.schema.layout import INTEGER_TYPES
from xdmsql.steps import HASH_JOINS, Sql, Step, all_of, joined, sql, union_all

# What a group is known by: group_key, where None is the element itself, and perhaps partition and feature.
Keys = Mapping[str, XPath | None]


def key_list(keys: Keys) -> Sql:
    return Sql(", ".join(keys))


def group_keys(selection: Selection, keys: Keys, having: Compiled | None, *, by_position: bool) -> Step:
    rows, columns = _keyed(selection, keys)
    positions = """
        JOIN (SELECT group_key, row_number() OVER (ORDER BY group_key) AS position FROM ({units}) unit) unit
        USING (group_key)
        """
    return Step(
        "group_keys",
        """
        SELECT {keys}, {name} AS name
        FROM (SELECT {keys} FROM ({rows}) member GROUP BY {keys} HAVING {having} OFFSET 0) basket {positions}
        WHERE {present}
        """,
        keys=key_list(keys),
        name=Sql("position" if by_position else "group_key"),
        rows=_select(rows, columns | dict(having.columns if having else {})),
        having=having.test if having else True,
        positions=sql(positions, units=selection.values({"group_key": None}).query) if by_position else Sql(""),
        present=all_of(Sql(f"{key} IS NOT NULL") for key in keys),
    ).with_settings(**HASH_JOINS)


def group_values(selection: Selection, keys: Keys, path: XPath) -> Step:
    """The sum over each group's members, and what is wrong with them. The cast keeps 15 digits: 3 * 0.1 is 0.3.

    It goes by way of text, which numbers are spared that have four decimals at most, within those 15 digits.
    """
    rows, columns = _keyed(selection, keys)
    nested = terms(selection, path)
    rows, value = (rows.then(nested[0], disjoint=False), nested[1]) if nested else _each(selection, rows, path)
    text = Sql("NULL::text") if isinstance(value, Number) else _text(value)
    return Step(
        "group_values",
        """
        SELECT {keys}, min(amount) AS least, count(*) - count(amount) AS lacking,
               coalesce(sum(whole), 0) * 0.0001 + coalesce(sum(amount::numeric) FILTER (WHERE whole IS NULL), 0)
               AS amount,
               min(text) FILTER (WHERE amount IS NULL OR amount = 'Infinity') AS wrong
        FROM (SELECT *, CASE WHEN abs(amount) >= 1e10 THEN NULL
                             WHEN abs(amount * 1e4 - round(amount * 1e4)) <= abs(round(amount * 1e4)) * 3e-16
                             THEN (amount * 1e4)::bigint END AS whole
              FROM ({rows} OFFSET 0) member OFFSET 0) member
        GROUP BY {keys}
        """,
        keys=key_list(keys),
        rows=_select(rows, columns | {"amount": to_number(value).sql, "text": text}),
    )


def lines(selection: Selection, keys: Keys, channels: Sequence[Channel], details: Mapping[str, Sql]) -> Values:
    """Each has its keys, channel, value and details. The value and the group_key are not trimmed yet."""
    sources = []
    for number, channel in enumerate(channels):
        for path, where in sorted(channel.paths, key=repr):
            restricted = _restricted(selection, where)
            rows, texts = _key_texts(restricted, keys)
            rows, value = _each(restricted, rows, path)
            sources.append((rows, number, texts | {"value": to_text(value)}))
    untrimmed = ("group_key", "value")
    integers = frozenset(name for name in untrimmed if all(_integer(texts[name]) for *_, texts in sources))

    def column(name: str, text: Text) -> Sql:
        if name not in untrimmed:
            return _text(text)
        return text.native if text.native and name in integers else sql('({text}) COLLATE "C"', text=text.sql)

    queries = (
        _select(rows, {"channel": Sql(str(number)), **details} | {name: column(name, texts[name]) for name in texts})
        for rows, number, texts in sources
    )
    return Values(union_all(queries), integers)


def labels(selection: Selection, labelled: Sequence[tuple[str, XPath, XPath | None, XPath]]) -> Step:
    """The commonest label of each value. Each of `labelled` has an element's name, select, where and label."""
    queries = []
    for name, path, where, label in labelled:
        holders = _restricted(selection, where)
        # line/@sku and line/@title belong together line by line.
        if shared := shared_steps(path, label):
            holders.descend(replace(path, tree=Path(None, shared)))
            path, label = (without_steps(one, len(shared)) for one in (path, label))
        rows, value = _each(holders, holders.units, path)
        texts = {"value": to_text(value).sql, "label": to_text(scalar(holders, label)).sql}
        queries.append(_select(rows, {"name": sql("{name}::text", name=name)} | texts))
    return Step(
        "labels",
        """
        SELECT DISTINCT ON (name, value) name, value, label
        FROM (SELECT name, {value} AS value, {label} AS label, sum(count) AS count
              FROM (SELECT name, value, label, count(*) FROM ({queries}) line GROUP BY 1, 2, 3 OFFSET 0) line
              GROUP BY 1, 2, 3) line
        WHERE label IS NOT NULL
        ORDER BY name, value, count DESC, label
        """,
        value=_text(Text(Sql("value"))),
        label=_text(Text(Sql("label"))),
        queries=union_all(queries),
    )


def fields(selection: Selection, paths: Mapping[str, XPath]) -> Sql:
    """Each combination of the paths' values, for each unit, as trimmed text."""
    rows, columns = selection.units, {}
    for name, path in paths.items():
        rows, value = _each(selection, rows, path)
        columns[name] = _text(value)
    return _select(rows, columns)


def _restricted(selection: Selection, where: XPath | None) -> Selection:
    restricted = copy(selection)
    if where:
        restricted.keep(where)
    return restricted


def _keyed(selection: Selection, keys: Keys) -> tuple[NodeSet, dict[str, Sql]]:
    rows, texts = _key_texts(selection, keys)
    return rows, {name: (name == "group_key" and _integer(text)) or _text(text) for name, text in texts.items()}


def _key_texts(selection: Selection, keys: Keys) -> tuple[NodeSet, dict[str, Text]]:
    rows, texts = selection.units, {}
    for name, path in keys.items():
        if path is None:
            identity = selection.navigator.identity(selection.units.node)
            texts[name] = Text(identity, type="bigint", native=identity)
        else:
            rows, value = _each(selection, rows, path)
            texts[name] = to_text(value)
    return rows, texts


def _integer(text: Text) -> Sql | None:
    return text.native if text.type in INTEGER_TYPES else None


def _each(selection: Selection, rows: NodeSet, path: XPath) -> tuple[NodeSet, Scalar]:
    value = selection.value(path)
    if isinstance(value, NodeSet):
        return rows.then(value, disjoint=False), selection.navigator.text(value.node)
    return rows, value


def _text(value: Scalar) -> Sql:
    return sql("""nullif({text}, '') COLLATE "C\"""", text=trimmed(to_text(value)))


def _select(rows: NodeSet, columns: Mapping[str, Sql]) -> Sql:
    return rows.select(joined(", ", (sql("{v} AS {n}", v=value, n=Sql(name)) for name, value in columns.items())))

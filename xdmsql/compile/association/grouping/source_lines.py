"""The steps that read the source. All later ones work on what these have copied."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import cache

from xdmsql.compile.association.basket_tables import Channel
from xdmsql.compile.association.grouping.gaps import Gaps, gap_counts
from xdmsql.compile.association.grouping.group_conditions import CompiledCondition, scalar, terms
from xdmsql.compile.association.grouping.item_values import each_value
from xdmsql.compile.association.grouping.shared_paths import shared_steps, without_steps
from xdmsql.compile.page_ranges import PagedRows
from xdmsql.compile.selection import Selection, Values
from xdmsql.compile.xpath.node_set import NodeSet
from xdmsql.compile.xpath.scalars import Number, Scalar, Text, as_key, to_number, to_text, trimmed
from xdmsql.language.xpath import Path, XPath
from xdmsql.schema.layout import INTEGER_TYPES
from xdmsql.steps import HASH_JOINS, Relation, Sql, Step, all_of, array, joined, sql, subquery, union_all

# What a group is known by: group_key, where None is the element itself, and perhaps partition and feature.
Keys = Mapping[str, XPath | None]

# With a scan for each of 700 columns, PostgreSQL takes gigabytes to plan their union, and cannot be stopped.
_MOST_SCANS = 16


@dataclass(frozen=True)
class _PathValues:
    """What one path finds from each unit that meets `where`."""

    channel: int
    where: XPath | None
    found: NodeSet
    texts: Mapping[str, Text]  # the keys and the value


def key_list(keys: Keys) -> Sql:
    return Sql(", ".join(keys))


def has_keys(keys: Keys) -> Sql:
    return all_of(Sql(f"{key} IS NOT NULL") for key in keys)


def unit_keys(selection: Selection, keys: Keys, gaps: Gaps) -> Values:
    """Give each unit's group_key, not trimmed yet and null where it has none, and its gaps."""
    rows, texts = _key_texts(selection, keys)
    integer = _integer(texts["group_key"])
    key = integer or sql('({text}) COLLATE "C"', text=texts["group_key"].sql)
    query = _of_all_units(selection.units, rows, {"group_key": key}, {}, gaps)
    return Values(query, frozenset(["group_key"] if integer else []), _verbatim(texts["group_key"]))


def group_keys(
    selection: Selection, keys: Keys, having: CompiledCondition | None, gaps: Gaps, *, by_position: bool
) -> Step:
    """List the groups with the counts of their units' gaps. Units that lack a key give rows in which it is null."""
    rows, columns = _keyed(selection, keys)
    positions = """
        LEFT JOIN (SELECT group_key, row_number() OVER (ORDER BY group_key) AS position FROM ({units}) unit) unit
        USING (group_key)
        """
    return Step(
        "group_keys",
        """
        SELECT basket.*, {name} AS name
        FROM (SELECT {keys}{counts} FROM ({rows}) member
              GROUP BY {keys} HAVING ({having}) OR NOT ({present}) OFFSET 0) basket {positions}
        """,
        counts=gap_counts(gaps),
        keys=key_list(keys),
        name=Sql("position" if by_position else "group_key"),
        rows=_of_all_units(selection.units, rows, columns, having.columns if having else {}, gaps),
        having=having.test if having else True,
        positions=sql(positions, units=selection.values({"group_key": None}).query) if by_position else Sql(""),
        present=has_keys(keys),
    ).with_settings(**HASH_JOINS)


def sorted_group_keys(keys: Values, gaps: Gaps) -> Step:
    """Gather the groups of one integer key and no condition in one row, for `unpacked_keys`.

    On one connection, sorting the keys takes half the time of hashing them where a group's lines lie together.
    """
    template = "SELECT array_agg(DISTINCT group_key) AS keys{counts} FROM ({units}) unit"
    return Step("group_keys", template, counts=gap_counts(gaps), units=keys.query)


def unpacked_keys(packed: Relation, gaps: Sequence[str]) -> Relation:
    """Stand in for the table of `group_keys`, with all gaps counted in the first row."""
    query = sql(
        "SELECT *, group_key AS name FROM (SELECT unnest(keys) AS group_key{first_only} FROM {packed} unit) basket",
        first_only=Sql("".join(f", unnest(ARRAY[{name}]) AS {name}" for name in gaps)),
        packed=packed,
    )
    return replace(subquery(query), kept=packed.kept)


def _of_all_units(units: NodeSet, keyed: NodeSet, keys: Mapping[str, Sql], more: Mapping[str, Sql], gaps: Gaps) -> Sql:
    """Select the rows of `keyed`, and with null keys the units that it lacks. Keys within the row take one scan."""
    found = NodeSet(keyed.node, keyed.sources[len(units.sources) :], keyed.conditions[len(units.conditions) :])
    if not found.sources:
        kept = "CASE WHEN {found} THEN {key} END" if found.conditions else "{key}"
        present = {name: sql(kept, found=found.exists(), key=key) for name, key in keys.items()}
        return _select(units, {**present, **more, **gaps})
    # A unit may have several keys, so its gaps come from a row of its own.
    with_keys = _select(keyed, {**keys, **more, **dict.fromkeys(gaps, Sql("false"))})
    lacking = units.where(sql("({any})", any=joined(" OR ", gaps.values(), empty="false")))
    return union_all([with_keys, _select(lacking, {**dict.fromkeys(keys, Sql("NULL")), **more, **gaps})])


def group_values(selection: Selection, keys: Keys, path: XPath) -> Step:
    """Sum a path over each group, and find what is wrong with its values. 15 digits are kept: 3 * 0.1 is 0.3.

    It goes by way of text, which numbers are spared that have four decimals at most, within those 15 digits.
    """
    rows, columns = _keyed(selection, keys)
    nested = terms(selection, path)
    rows, value = (rows.then(nested[0], disjoint=False), nested[1]) if nested else each_value(selection, rows, path)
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
    """Select a line for each item of each unit: keys, channel, value and details. Value and group_key are untrimmed."""
    keyed = cache(lambda where: _keyed_units(selection, keys, where))
    readings = []
    for number, channel in enumerate(channels):
        for path, where in sorted(channel.paths, key=repr):
            restricted, rows, texts = keyed(where)
            found, value = each_value(restricted, NodeSet(rows.node), path)
            readings.append(_PathValues(number, where, found, texts | {"value": to_text(value)}))
    untrimmed = ("group_key", "value")
    integers = frozenset(name for name in untrimmed if all(_integer(one.texts[name]) for one in readings))

    def column(name: str, text: Text) -> Sql:
        if name not in untrimmed:
            return _key(text)
        return text.native if text.native and name in integers else sql('({text}) COLLATE "C"', text=text.sql)

    def columns(one: _PathValues) -> dict[str, Sql]:
        return {"channel": Sql(str(one.channel)), **details} | {
            name: column(name, one.texts[name]) for name in one.texts
        }

    def query(*conditions: Sql) -> Sql:
        are_many = len(readings) > _MOST_SCANS
        scans, side_by_side = [], defaultdict(list)
        for one in readings:
            if are_many and not one.found.sources:
                side_by_side[one.where].append(one)
            else:
                scan = _select(keyed(one.where)[1].where(*conditions).then(one.found, disjoint=False), columns(one))
                scans.append(sql("({scan} OFFSET 0)", scan=scan) if are_many else scan)
        for where, alike in side_by_side.items():
            values = [(one, column("value", one.texts["value"])) for one in alike]
            scans.append(_unpivoted(keyed(where)[1].where(*conditions), columns(alike[0]), values))
        return union_all(scans)

    row = selection.navigator.own_row(selection.units.node)
    return Values(query(), integers, _verbatim(readings[0].texts["group_key"]), row and PagedRows(*row, query))


def _unpivoted(rows: NodeSet, columns: Mapping[str, Sql], values: Sequence[tuple[_PathValues, Sql]]) -> Sql:
    """Make a line of each of the values that a row has, in one scan. The other `columns` are the same for all."""
    members = (
        sql("CASE WHEN {present} THEN {value} END", present=all_of(one.found.conditions), value=value)
        for one, value in values
    )
    spread = {
        "channel": sql("unnest({channels})", channels=array((one.channel for one, _ in values), "integer")),
        "value": sql("unnest(ARRAY[{members}])", members=joined(", ", members)),
    }
    return sql("SELECT * FROM ({lines}) line WHERE value IS NOT NULL", lines=_select(rows, {**columns, **spread}))


def labels(selection: Selection, labelled: Sequence[tuple[str, XPath, XPath | None, XPath]]) -> Step:
    """Find the commonest label of each value. Each of `labelled` has an element's name, select, where and label."""
    queries = []
    for name, path, where, label in labelled:
        holders = _restricted(selection, where)
        # line/@sku and line/@title belong together line by line.
        if shared := shared_steps(path, label):
            holders.descend(replace(path, tree=Path(None, shared)))
            path, label = (without_steps(one, len(shared)) for one in (path, label))
        rows, value = each_value(holders, holders.units, path)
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
    """Select each combination of the paths' values, for each unit, as trimmed text."""
    rows, columns = selection.units, {}
    for name, path in paths.items():
        rows, value = each_value(selection, rows, path)
        columns[name] = _text(value)
    return _select(rows, columns)


def _restricted(selection: Selection, where: XPath | None) -> Selection:
    restricted = copy(selection)
    if where:
        restricted.keep(where)
    return restricted


def _keyed_units(selection: Selection, keys: Keys, where: XPath | None) -> tuple[Selection, NodeSet, dict[str, Text]]:
    restricted = _restricted(selection, where)
    return restricted, *_key_texts(restricted, keys)


def _keyed(selection: Selection, keys: Keys) -> tuple[NodeSet, dict[str, Sql]]:
    rows, texts = _key_texts(selection, keys)
    return rows, {name: (name == "group_key" and _integer(text)) or _key(text) for name, text in texts.items()}


def _key_texts(selection: Selection, keys: Keys) -> tuple[NodeSet, dict[str, Text]]:
    rows, texts = selection.units, {}
    for name, path in keys.items():
        if path is None:
            identity = selection.navigator.identity(selection.units.node)
            texts[name] = Text(identity, type="bigint", native=identity)
        else:
            rows, value = each_value(selection, rows, path)
            texts[name] = to_text(value)
    return rows, texts


def _integer(text: Text) -> Sql | None:
    return text.native if text.type in INTEGER_TYPES else None


def _key(text: Text) -> Sql:
    return sql('{key} COLLATE "C"', key=as_key(text))


def _verbatim(key: Text) -> frozenset[str]:
    return frozenset(["group_key"] if key.is_verbatim else [])


def _text(value: Scalar) -> Sql:
    return sql("""nullif({text}, '') COLLATE "C\"""", text=trimmed(to_text(value)))


def _select(rows: NodeSet, columns: Mapping[str, Sql]) -> Sql:
    return rows.select(joined(", ", (sql("{v} AS {n}", v=value, n=Sql(name)) for name, value in columns.items())))

"""What the association operators share: groups, the items in them, and support."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from xdmsql.compile import groups as grouping_steps
from xdmsql.compile import itemsets as steps
from xdmsql.compile.rules import Cardinality
from xdmsql.compile.selection import Selection
from xdmsql.errors import InputError, counted
from xdmsql.language.grammar import Attribute, Element
from xdmsql.language.statement import Clause
from xdmsql.language.values import COUNT, COUNT_OR_N, TEXT, XPATH
from xdmsql.language.xpath import XPath, attribute
from xdmsql.learn.itemset_search import Found, encode, search
from xdmsql.operators.measures import min_count
from xdmsql.operators.protocol import Context
from xdmsql.steps import Sql, Step

GROUPING = Element(
    "GROUPING",
    "The elements to group. Those with a common value form one group; without it, each is a group.",
    (Attribute("select", XPATH, required=True), Attribute("common-value", XPATH)),
)
SCHEMA_CONTENT = (
    Element(
        "RULE-ELEMENT",
        'The items of one name. select="@*" with no name takes every attribute under its own.',
        (Attribute("name", TEXT), Attribute("select", XPATH, required=True), Attribute("where", XPATH)),
        repeats=True,
    ),
    Element(
        "CARD",
        "How many items; N is any number.",
        (Attribute("min", COUNT), Attribute("max", COUNT_OR_N)),
        optional=True,
    ),
)


@dataclass(frozen=True)
class Channel:
    """Items that have one name and come from the same paths."""

    name: str
    paths: frozenset[tuple[XPath, XPath | None]]  # select and where
    schemas: tuple[bool, ...]  # for each schema, whether it takes these items


@dataclass(frozen=True)
class Frequent:
    groups: int
    found: Found
    itemsets: Sql  # members, labels and count
    channels: list[Channel]
    item_channels: list[Channel]  # by item number

    @property
    def element_names(self) -> list[str]:
        return _names(self.channels)


def cardinality(schema: Clause, default_most: int | None) -> Cardinality:
    card = schema.find("CARD")
    least = card.get("min", 1) if card else 1
    most = card.get("max", default_most and max(default_most, least)) if card else default_most
    if card and most is not None and most < least:
        raise InputError(f"CARD has min={least} above max={most}. Swap them.", card.place)
    return Cardinality(least, most)


def find_frequent(statement: Clause, context: Context, schemas: Sequence[Clause], max_size: int | None) -> Frequent:
    support = statement.one("MEASURES").one("SUPPORT")
    build = partial(_groups, statement.one("GROUPING"), schemas)
    source = statement.one("SOURCE")
    with context.select(source, build) as (groups, channels):
        size = context.estimated_rows(groups.memberships.query)
        encoding = encode(context.runner, groups, partial(min_count, support), size, context.limit)
    context.note(
        f"Counted {counted(encoding.groups, 'group')}; the support comes to a count of {encoding.min_count:,}."
    )
    found = search(context.runner, encoding, max_size, context.limit)
    if not found.itemsets:
        with context.select(source, build) as (groups, _):
            context.note(_why_empty(encoding.groups, context.runner.fetch(grouping_steps.commonest_item(groups))))
    in_order = sorted(encoding.ranked, key=lambda item: (item.channel, str(item.value)))
    numbers = {item: number for number, item in enumerate(in_order)}
    several = len(_names(channels)) > 1
    labels = [f"{channels[item.channel].name}={item.value}" if several else str(item.value) for item in in_order]
    itemsets = steps.unfolded(found.rows, [numbers[item] for item in encoding.ranked], labels)
    return Frequent(encoding.groups, found, itemsets, channels, [channels[item.channel] for item in in_order])


def groups_holding(statement: Clause, context: Context, sides: Mapping[str, Sequence[str]]) -> Step:
    """`sides` has, for each schema of the statement, the labels that a group must have under it."""
    grouping = statement.one("GROUPING")
    schemas = [clause for name in sides for clause in statement.walk() if clause.name == name]

    def build(selection: Selection) -> Step:
        groups, channels = _groups(grouping, schemas, selection, named=True)
        several = len(_names(channels)) > 1
        wanted = [
            (number, label.removeprefix(f"{channel.name}=") if several else label)
            for side, labels in enumerate(sides.values())
            for label in labels
            for number, channel in enumerate(channels)
            if channel.schemas[side] and (not several or label.startswith(f"{channel.name}="))
        ]
        return grouping_steps.groups_holding(
            groups, wanted, by_position=not grouping.get("common-value") and not selection.unit_name()
        )

    with context.select(statement.one("SOURCE"), build) as step:
        return grouping_steps.listed_groups(context.runner.run(step))


def _groups(
    grouping: Clause, schemas: Sequence[Clause], selection: Selection, *, named: bool = False
) -> tuple[grouping_steps.Groups, list[Channel]]:
    """`named` asks for keys by which users know the groups."""
    selection.descend(grouping["select"])
    channels = _channels(selection, schemas)
    key = {"group_key": grouping.get("common-value") or (selection.unit_name() if named else None)}
    values = [
        [selection.values(key | {"value": path}, where) for path, where in sorted(channel.paths, key=repr)]
        for channel in channels
    ]
    return grouping_steps.grouped(selection.values(key), values), channels


def _names(channels: Sequence[Channel]) -> list[str]:
    return list(dict.fromkeys(channel.name for channel in channels))


def _channels(selection: Selection, schemas: Sequence[Clause]) -> list[Channel]:
    """Those of the first schema only, then those that schemas share, then the rest."""
    taken = []
    for schema in schemas:
        by_name: dict[str, set[tuple[XPath, XPath | None]]] = {}
        for element in schema.all("RULE-ELEMENT"):
            for name, path in _named_paths(selection, element):
                by_name.setdefault(name, set()).add((path, element.get("where")))
        taken.append([(name, frozenset(paths)) for name, paths in by_name.items()])
    every = dict.fromkeys(definition for definitions in taken for definition in definitions)
    channels = [Channel(*one, tuple(one in definitions for definitions in taken)) for one in every]
    return sorted(channels, key=lambda channel: (not channel.schemas[0], channel.schemas[-1]))


def _named_paths(selection: Selection, element: Clause) -> list[tuple[str, XPath]]:
    path: XPath = element["select"]
    name = element.get("name", "").strip()
    if "=" in name:
        raise InputError(f'RULE-ELEMENT name="{name}" has an =, which parts name and value. Rename it.', element.place)
    if name:
        return [(name, path)]
    if path.tree != attribute(None):
        raise InputError('RULE-ELEMENT needs a name, unless it has select="@*".', element.place)
    if not (names := selection.attribute_names()):
        raise InputError('RULE-ELEMENT select="@*" finds no attributes on what GROUPING selects.', element.place)
    return [(name, XPath(attribute(name), path.subject, path.place)) for name in names]


def _why_empty(groups: int, commonest: list[tuple[str, int]]) -> str:
    if not groups:
        return "Warning: the result is empty, because GROUPING selects no groups."
    if not commonest:
        return "Warning: the result is empty, because no group has an item that RULE-ELEMENT selects."
    ((value, count),) = commonest
    return (
        f"Warning: the result is empty. The highest support is {count / groups:.4g} (a count of {count:,}), of {value}."
    )

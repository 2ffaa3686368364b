"""Saying what the groups and items are as a rule set's own derivation did, unless options say otherwise."""

from collections.abc import Iterator, Mapping
from copy import deepcopy
from typing import Any

from lxml import etree

from xdmsql.errors import InputError
from xdmsql.language.options import option_name
from xdmsql.language.statement import XmlElement
from xdmsql.language.values import ItemName
from xdmsql.operators.association.mining_statements import rules_statement
from xdmsql.operators.association.options import MineRules
from xdmsql.operators.shortcuts.draft import Source, inherit_time_zone
from xdmsql.operators.shortcuts.inherited_units import unfiltered, units_like
from xdmsql.schema.layout import TabularLayout
from xdmsql.schema.state import ItemVersion

MINERS = ("MINE-RULE", "MINE-BOOLEAN-RULE")
RULE_KINDS = ("RULE-SET", "RULE-FINDINGS", "BOOLEAN-RULE-SET")
GROUP_TAGS = ("GROUPING", "WEIGHT", "PARTITION", "TAXONOMY")
_ELEMENT_OPTIONS = {"label", "bins", "ignore", "items_in", "split"}


def mining_statement(source: Source, options: Mapping[str, Any]) -> XmlElement:
    """Write the statement that `mine rules` would, to take clauses from."""
    return rules_statement(source, MineRules(source=source.name, **options))


def derivations(rules: Source) -> Iterator[tuple[XmlElement, ItemVersion]]:
    """Yield the statement that made a rule set, then that of the set that it measured or selected from, and so on."""
    item: ItemVersion | None = rules.state.get(ItemName.parse(rules.name))
    seen = set()
    while item and item not in seen and (statement := rules.other(str(item.key)).derived_by) is not None:
        seen.add(item)
        yield statement, item
        earlier = (one for one in rules.state.inputs(item) if one.kind in RULE_KINDS)
        item = None if statement.tag in MINERS else next(earlier, None)


def data_clauses(source: Source, rules: Source, options: Mapping[str, Any], *, keeps_filter: bool) -> XmlElement:
    """Write a MINE-RULE with the groups and elements under which to see `source`.

    With `keeps_filter`, what restricted the data that the rules came from restricts that same item again.
    """
    history = list(derivations(rules))
    if any(statement.xpath("CLUSTER | RULE-SCHEMA/CONDITION") for statement, _ in history):
        raise InputError(
            f"The rules of '{rules.name}' depend on clusters or on a condition between body and head, which is not "
            "tested here. To see them on other data, mine it in the same way and compare."
        )
    origin, made = next((one for one in history if one[0].xpath("RULE-SCHEMA | ITEMSET-SCHEMA")), (None, None))
    if origin is None or made is None:
        names = rules.layout.element_names if isinstance(rules.layout, TabularLayout) else ()
        return mining_statement(source, {"count": 1, **({"item": names} if names else {}), **options})
    section = next(origin.iterchildren("DATA-SECTION"), origin)
    grouping, own_source = next(section.iterchildren("GROUPING")), next(section.iterchildren("SOURCE"))
    units = units_like(source, None, unfiltered(grouping.attrib["select"])) if "unit" not in options else None
    inherited: dict[str, Any] = {"unit": units and units.path, "group": grouping.get("common-value")}
    sides = [side for side in ("body", "head") if not options.keys() & {"item", side}]
    if len(sides) == 2 and (idle := sorted(options.keys() & _ELEMENT_OPTIONS)):
        raise InputError(
            f"The items are those that '{rules.name}' was mined from. With {option_name(idle[0])}, give --item too."
        )
    inherited |= {side: [one.attrib["select"] for one in _elements(origin, side)] for side in sides}
    statement = mining_statement(source, {"count": 1, **inherited, **options})
    is_same = ItemName.parse(source.name).name in {one.name for one in rules.state.inputs(made)}
    if keeps_filter and is_same and not options.keys() & {"unit", "where"}:
        next(statement.iterchildren("GROUPING")).set("select", grouping.attrib["select"])
        inherit_time_zone(next(statement.iterchildren("GROUPING")), grouping)
        if own_source.get("select") and ItemName.parse(source.name).version is None:
            statement.replace(next(statement.iterchildren("SOURCE")), deepcopy(own_source))
    if not options.keys() & {"group", "having"} and (having := grouping.get("having")):
        next(statement.iterchildren("GROUPING")).set("having", having)
        if "where" not in options:
            inherit_time_zone(next(statement.iterchildren("GROUPING")), grouping)
    statement.extend(deepcopy(one) for one in section.iterchildren(*GROUP_TAGS) if statement.find(str(one.tag)) is None)
    if "min_groups" not in options:  # a rule is measured in its partition, however small that is here
        etree.strip_attributes(statement, "min-groups")
    for side in sides:
        # Each keeps its name and ranges, with its path as this source spells it.
        for element, earlier in zip(_elements(statement, side), _elements(origin, side), strict=False):
            attributes = {**dict(earlier.items()), "select": element.attrib["select"]}
            element.attrib.clear()
            element.attrib.update({name: value for name, value in attributes.items() if name != "label"})
    return statement


def _elements(statement: XmlElement, side: str) -> list[XmlElement]:
    return list(statement.xpath(f"(RULE-SCHEMA/{side.upper()}-SCHEMA | ITEMSET-SCHEMA)/RULE-ELEMENT"))

"""The statements of `mine rules` and `mine itemsets`."""

import re

from lxml import etree

from xdmsql.errors import InputError
from xdmsql.language.statement import XmlElement
from xdmsql.operators.association.basket_clauses import BasketWriter
from xdmsql.operators.association.options import BooleanOptions, MineItemsets, MineRecommender, MineRules, SearchOptions
from xdmsql.operators.shortcuts.draft import Source, add, as_list, default_name
from xdmsql.operators.shortcuts.measures_clause import add_rule_choice
from xdmsql.operators.shortcuts.named_units import Units

_SIDE_FIELD = re.compile(r"""'[^']*'|"[^"]*"|\b((?:BODY|HEAD)/)(@?[\w.-]++)(?![/:(\[])""", re.IGNORECASE)


def rules_statement(source: Source, options: MineRules) -> XmlElement:
    """Write a MINE-RULE, or a MINE-BOOLEAN-RULE if any option for Boolean rules is given."""
    is_boolean = bool(options.given_of(BooleanOptions))
    sides = [*as_list(options.body), *as_list(options.head)]
    writer = BasketWriter("MINE-BOOLEAN-RULE" if is_boolean else "MINE-RULE", source, options, sides)
    statement = writer.statement
    if options.cluster:
        add(statement, "CLUSTER", head=options.head_cluster)
    elif "head_cluster" in options.given:
        raise InputError("--head-cluster says in which cluster a head lies. Add --cluster.")
    schema = add(statement, "RULE-SCHEMA", itemsets=_itemset_family(options))
    writer.add_schema(schema, "BODY-SCHEMA", options.body, where=options.body_where, bar=options.bar)
    writer.add_schema(schema, "HEAD-SCHEMA", options.head, where=options.head_where, bar=options.bar)
    if options.condition:
        add(schema, "CONDITION", where=_with_fields(options.condition, writer.units))
    wants_findings = options.support is None and options.count is None and not is_boolean
    measures = add(statement, "MEASURES") if wants_findings else writer.add_support(options.support, options.count)
    add_rule_choice(measures, options)
    kind = "BOOLEAN-RULE-SET" if is_boolean else "RULE-FINDINGS" if wants_findings else "RULE-SET"
    add(statement, "OUTPUT", Type=kind, Name=options.name or default_name(source, "rules"))
    if is_boolean:
        add(statement, "CONNECTIVES", allow=" ".join(as_list(options.connectives or ())) or None)
    if options.non_redundant and options.keep_redundant:
        raise InputError("--non-redundant and --keep-redundant contradict each other. Drop one.")
    writer.finish()
    if wants_findings and "confidence" not in options.given:
        etree.strip_elements(statement, "CONFIDENCE")
    if is_boolean:
        etree.strip_elements(statement, "NON-REDUNDANT")  # Boolean rules are that by default
    return statement


def itemsets_statement(source: Source, options: MineItemsets) -> XmlElement:
    """Write a MINE-ITEMSETS."""
    writer = BasketWriter("MINE-ITEMSETS", source, options)
    writer.add_schema(writer.statement, "ITEMSET-SCHEMA", bar=options.bar)
    writer.add_support(options.support, options.count)
    kind = f"{family}-ITEMSETS" if (family := _itemset_family(options)) else "ITEMSETS"
    add(writer.statement, "OUTPUT", Type=kind, Name=options.name or default_name(source, "itemsets"))
    return writer.finish()


def recommender_statement(source: Source, options: MineRecommender) -> XmlElement:
    """Write a MINE-RECOMMENDER."""
    writer = BasketWriter("MINE-RECOMMENDER", source, options)
    if options.time:
        add(writer.statement, "TIME", select=writer.units.field(options.time))
    writer.add_schema(writer.statement, "ITEMSET-SCHEMA")
    add(writer.statement, "OUTPUT", Name=options.name or default_name(source, "recommender"))
    return writer.finish()


def _with_fields(condition: str, units: Units) -> str:
    """Let BODY/price stand for BODY/@price."""
    return _SIDE_FIELD.sub(lambda match: match[1] + units.expression(match[2]) if match[1] else match[0], condition)


def _itemset_family(options: SearchOptions) -> str | None:
    if options.closed and options.maximal:
        raise InputError("Give --closed or --maximal, and not both. Every maximal itemset is closed.")
    return "CLOSED" if options.closed else "MAXIMAL" if options.maximal else None

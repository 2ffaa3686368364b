"""`evaluate` for rule sets, `recommend`, `compare` and `query`."""

import re
from collections.abc import Iterable, Mapping
from copy import deepcopy
from datetime import datetime
from typing import Any

from lxml import etree

from xdmsql.compile.measures import MEASURES, STANDARD
from xdmsql.errors import InputError, listed, located
from xdmsql.language.options import Whole, option_name
from xdmsql.language.statement import XmlElement
from xdmsql.language.values import COUNT, ItemName
from xdmsql.operators.association.basket_clauses import BasketWriter
from xdmsql.operators.association.options import (
    BasketOptions,
    Compare,
    EvaluateOffers,
    EvaluateRules,
    GivenRuleOptions,
    Query,
    Recommend,
    RuleOptions,
    SideOptions,
)
from xdmsql.operators.association.rule_origin import (
    GROUP_TAGS,
    MINERS,
    RULE_KINDS,
    data_clauses,
    derivations,
    mining_statement,
)
from xdmsql.operators.shortcuts.draft import Source, add, as_list, default_name, several
from xdmsql.operators.shortcuts.inherited_units import unfiltered
from xdmsql.operators.shortcuts.measures_clause import add_measures
from xdmsql.operators.shortcuts.named_units import Units, element_name, restricted
from xdmsql.operators.shortcuts.places import placed
from xdmsql.results.reading import apparent_kind
from xdmsql.schema.layout import TabularLayout


def rule_evaluation_statement(source: Source, options: EvaluateRules) -> XmlElement:
    """Write an EVALUATE-RULE, which measures the rules or lists the values of a feature for which each holds."""
    rules, name = _rule_set(source, str(options.model)), options.name
    statement = _start_statement("EVALUATE-RULE", source, rules, options)
    if options.feature:
        section = next(statement.iterchildren("DATA-SECTION"))
        units = Units(source, unfiltered(next(section.iter("GROUPING")).attrib["select"]), None, ())
        taken = {*getattr(rules.layout, "element_names", ()), *statement.xpath("RULE-SCHEMA/*/*/@name")}
        title = element_name(path := units.field(options.feature))
        add(section, "EVALUATION-FEATURE", name=f"{title}_value" if title in taken else title, select=path)
        _drop_weight(statement, options, "whether a rule holds does not depend on it")
        name = name or default_name(rules, f"by_{title}")
    if wanted := [*([] if options.feature else _further_measures(rules)), *as_list(options.measure)]:
        add_measures(add(statement, "MEASURES"), wanted)
    add(statement, "OUTPUT", Name=name or default_name(rules, f"on_{ItemName.parse(source.name).name}"))
    return statement


def recommendation_statement(source: Source, options: Recommend) -> XmlElement:
    """Write a RECOMMEND."""
    statement = _start_statement("RECOMMEND", source, _offering(source, str(options.rules), options), options)
    _drop_weight(statement, options, "offers go by the measures that the rules have")
    if not options.having:  # every group gets offers, and not only those that would be mined
        next(statement.iter("GROUPING")).attrib.pop("having", "")
    add(statement, "OUTPUT", Name=options.name or default_name(source, "recommendations"))
    return placed(statement, options, but=GivenRuleOptions)


def offer_evaluation_statement(source: Source, options: EvaluateOffers) -> XmlElement:
    """Write an EVALUATE-OFFERS. Its time is by default that of the recommender."""
    model = _offering(source, str(options.model), options)
    statement = _start_statement("EVALUATE-OFFERS", source, model, options)
    section = next(statement.iterchildren("DATA-SECTION"))
    own = [] if model.derived_by is None else model.derived_by.xpath("TIME/@select")
    if time := options.time or next(iter(own), None):
        time = Units(source, unfiltered(next(section.iter("GROUPING")).attrib["select"]), None, ()).field(time)
        add(section, "TIME", select=time)
    if until := str(options.until or "").strip():
        if not time:
            raise InputError("--until splits the purchases by their time. Say which column that is, with --time.")
        add(section, "HOLD-OUT", where=f"{time} >= {_moment(until)}")
    add(statement, "OUTPUT", Name=options.name or default_name(model, "scores"))
    return placed(statement, options, but=GivenRuleOptions)


def _moment(text: str) -> str:
    """Write a number or an ISO date or time as XPath."""
    if re.fullmatch(r"-?\d+(\.\d+)?", text):
        return text
    try:
        datetime.fromisoformat(text)
    except ValueError:
        raise InputError(f"--until is {text!r}. Write a number, or a date like 2026-04-03.") from None
    return f"'{text}'"


def comparison_statement(source: Source, options: Compare) -> XmlElement:
    """Write a COMPARE-RULES of two rule sets, or of two parts of some data.

    The parts are mined by the options, or as the rule set `source` was.
    """
    statement, mining = etree.Element("COMPARE-RULES"), options.given_of(RuleOptions)
    mining.pop("limit", None)  # of the run, and not of the statement
    new, old_where, new_where = options.new and str(options.new), options.old_where, options.new_where
    if (new is None) == (not old_where and not new_where) or bool(old_where) != bool(new_where):
        raise InputError("Give two rule sets, or one item with both --old-where and --new-where.")
    if new is not None and mining:
        raise InputError(f"Two rule sets are compared as they are, so {_flags(mining)} has no effect. Drop it.")
    for tag, other, condition in (("OLD", source.name, old_where), ("NEW", new, new_where)):
        side = add(statement, tag)
        if condition:
            side.append(_side_statement(source, condition, mining))
        else:
            add(side, "SOURCE", item=_rule_set(source, str(other)).name)
    add(statement, "OUTPUT", Name=options.name or default_name(source.other(str(new)) if new else source, "changes"))
    return statement


def query_statement(source: Source, options: Query) -> XmlElement:
    """Write an EVALUATE-QUERY."""
    writer = BasketWriter("EVALUATE-QUERY", source, options)
    writer.add_schema(writer.statement, "ITEMSET-SCHEMA")
    if as_list(options.measure):
        add_measures(add(writer.statement, "MEASURES"), options.measure)
    add(writer.statement, "OUTPUT", Name=options.name or default_name(source, "queries"))
    return writer.finish()


def _rule_set(source: Source, name: str) -> Source:
    rules = source.other(name)
    if not is_rule_set(rules):
        raise InputError(f"'{name}' is of the kind {rules.layout.kind}, and not a set of association rules.")
    return rules


def _offering(source: Source, name: str, options: GivenRuleOptions) -> Source:
    if not is_recommender(model := source.other(name)):
        return _rule_set(source, name)
    if idle := options.given.keys() & {"by", "rule", "partition"}:
        raise InputError(f"'{name}' is a recommender, so {_flags(idle)} has no effect. Drop it.")
    return model


def is_recommender(item: Source) -> bool:
    kind = apparent_kind(item.layout)
    return bool(kind and kind.name == "RECOMMENDER")


def is_rule_set(item: Source) -> bool:
    kind = apparent_kind(item.layout)
    return bool(kind and kind.name in RULE_KINDS)


def _start_statement(operator: str, source: Source, rules: Source, options: GivenRuleOptions) -> XmlElement:
    """Start a statement with its DATA-SECTION, RULE-SECTION and RULE-SCHEMA."""
    baskets = options.given_of(BasketOptions, SideOptions)
    like = data_clauses(source, rules, baskets, keeps_filter=operator != "RECOMMEND")
    statement = etree.Element(operator)
    add(statement, "DATA-SECTION").extend(list(like.iterchildren("SOURCE", *GROUP_TAGS)))
    statement.extend(list(like.iterchildren("RULE-SCHEMA")))
    section = add(statement, "RULE-SECTION")
    add(section, "SOURCE", item=rules.name)
    if numbers := _ids(options.rule):
        has_ids = isinstance(rules.layout, TabularLayout)
        number = "@id" if has_ids else "count(preceding-sibling::RULE) + 1"
        add(section, "RULES", where=" or ".join(f"{number} = {one}" for one in numbers))
    return statement


def _further_measures(rules: Source) -> list[str]:
    columns = rules.layout.tables[0].columns if isinstance(rules.layout, TabularLayout) else ()
    return [column.name for column in columns if column.name in MEASURES and column.name not in STANDARD]


def _drop_weight(statement: XmlElement, options: BasketOptions, reason: str) -> None:
    if options.weight:
        raise InputError(f"--weight has no effect here: {reason}. Drop it.")
    etree.strip_elements(statement, "WEIGHT")


def _ids(ids: Whole | Iterable[Whole]) -> list[object]:
    words = [word for one in several(ids) for word in str(one).split(",")]
    with located(None, "--rule"):
        return [COUNT.parse(word) for word in words]


def _side_statement(source: Source, condition: str, options: Mapping[str, Any]) -> XmlElement:
    """Write a mining statement without OUTPUT, for the units that meet a condition."""
    where = f"({options['where']}) and ({condition})" if "where" in options else condition
    if not is_rule_set(source):
        statement = mining_statement(source, {**options, "where": where})
    else:
        if others := options.keys() - {"where"}:
            raise InputError(f"'{source.name}' says how to mine. To choose {_flags(others)}, name the data instead.")
        origin = next((one for one, _ in derivations(source) if one.tag in MINERS), None)
        if origin is None:
            raise InputError(f"'{source.name}' was not mined here. Name the data instead, with the options to mine it.")
        statement = deepcopy(origin)
        grouping = next(statement.iterchildren("GROUPING"))
        select = unfiltered(grouping.attrib["select"])
        if data := next(statement.iterchildren("SOURCE")).get("item"):
            where = Units(source.other(data), select, None, ()).expression(where)
        grouping.set("select", restricted(select, where))
    etree.strip_elements(statement, "OUTPUT")
    return statement


def _flags(names: Iterable[str]) -> str:
    return listed(map(option_name, sorted(names)))

"""From counted rules to a result with measures."""

from collections.abc import Sequence
from dataclasses import replace

from xdmsql.compile import rule_pruning
from xdmsql.compile.association import rule_questions as steps
from xdmsql.compile.association.basket_tables import Baskets
from xdmsql.errors import counted
from xdmsql.language.grammar import Element
from xdmsql.language.statement import Clause
from xdmsql.mining.rule_choice import RuleChoice, choose
from xdmsql.operators.association.basket_reading import min_weights
from xdmsql.operators.association.kinds import ID
from xdmsql.operators.measures import rule_measures
from xdmsql.operators.protocol import Context
from xdmsql.results.kind import Kind
from xdmsql.results.measure_columns import MEASURE_COLUMNS, with_measures
from xdmsql.schema.layout import Column, TabularLayout
from xdmsql.steps import Sql


def optional_measures(*without: str) -> Element:
    """Make the MEASURES of statements that measure what they are given, in which all is optional."""
    measures = rule_measures(without=["NON-REDUNDANT", *without])
    children = tuple(replace(child, optional=True) for child in measures.children)
    return replace(measures, purpose="More measures, and any thresholds.", children=children, optional=True)


def meeting(rules: Sql, measures: Clause | None, choice: RuleChoice, baskets: Baskets) -> Sql:
    if measures and (support := measures.find("SUPPORT")):
        rules = steps.with_support(rules, min_weights(baskets, support))
    return rule_pruning.meeting(rules, choice.thresholds)


def measured(
    context: Context,
    baskets: Baskets,
    kind: Kind,
    rules: Sql,
    choice: RuleChoice,
    shown: Sequence[tuple[Column, Sql]],
    *,
    keeps_ids: bool,
    some_headless: bool = False,
) -> TabularLayout:
    """Store counted rules, as `rule_pruning` takes them, with measures. `shown` lie between id and count."""
    if choice.prunes:
        rules = choose(context.runner, rules, choice, context.note)
    count = Column("count", "numeric" if baskets.weighting == "VALUE" else "bigint")
    values = {column.name: value for column, value in shown} | {"count": baskets.true_weight(Sql("count"))}
    order = None if keeps_ids else "part, place" if choice.prunes else "part, tie"
    measures = steps.measure_columns(choice.columns, some_headless=some_headless)
    rows = context.runner.store(steps.measured_result(rules, order, values, measures))
    standard = [column for column in MEASURE_COLUMNS if column.name in choice.columns]
    kind = kind.with_columns([ID, *(column for column, _ in shown), count, *standard])
    kind = with_measures(kind, choice.columns) if len(choice.columns) > len(standard) else kind
    return kind.layout(rows, baskets.element_names)


def note_groups(context: Context, baskets: Baskets) -> None:
    if not baskets.groups.rows:
        context.note("Warning: GROUPING selects no groups.")
    else:
        parts = f" in {counted(len(baskets.partitions), 'partition')}" if baskets.partitioned else ""
        context.note(f"Counted {counted(baskets.groups.rows, 'group')}{parts}.")

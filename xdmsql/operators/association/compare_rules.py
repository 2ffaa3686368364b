"""COMPARE-RULES, which finds the rules that are new, gone and kept between two rule sets."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from xdmsql.compile.association import comparison as steps
from xdmsql.compile.association.comparison import NEW, OLD, ONLY_IN, Comparison, Measured, Side
from xdmsql.compile.columns import rows_of
from xdmsql.errors import InputError, counted
from xdmsql.language.grammar import SOURCE, Element, output
from xdmsql.language.statement import Clause
from xdmsql.mining.findings import ALPHA
from xdmsql.operators.association.basket_reading import (
    READ_BASKETS,
    read_baskets,
    selections,
    with_baskets,
    with_ranges,
)
from xdmsql.operators.association.evaluate_rule import measure_rules
from xdmsql.operators.association.grammar import side_schemas
from xdmsql.operators.association.kinds import RECOMMENDER, RULE_COLUMNS, comparison
from xdmsql.operators.association.mine_boolean_rule import MINE_BOOLEAN_RULE
from xdmsql.operators.association.mine_rule import MINE_RULE
from xdmsql.operators.association.paired_rules import Pairings
from xdmsql.operators.association.rule_sets import RuleSet, counter_for, groups_behind_rule, read_rules, rule_set_of
from xdmsql.operators.protocol import Context, Operator, Reasons, Selecting
from xdmsql.schema.layout import Column, Layout
from xdmsql.steps import Relation, Sql, rows_read, united

_WORK_A_RULE = 10  # in rows handled, to match and test it
_SUMS = ("SIZE", "VALUE")
_MINERS = {miner.grammar.name: miner for miner in (MINE_RULE, MINE_BOOLEAN_RULE)}


def compare_rules(statement: Clause, context: Context) -> dict[str, Layout]:
    runner, clauses = context.runner, {side: _read_once(one, context) for side, one in _sides(statement).items()}
    # Ranges match only if both sides have the same bounds, so the second takes them from the first's rules.
    first, second = (NEW, OLD) if clauses[NEW].name not in _MINERS else (OLD, NEW)
    sets = {first: _rules(first, clauses[first], context)}
    if any(clause.get("bins") for clause in clauses[second].walk()):
        clauses[second] = with_ranges(clauses[second], sets[first].named_members)
    sets[second] = _rules(second, clauses[second], context)
    old, new = sets[OLD], sets[NEW]
    if old.kind is not new.kind:
        raise InputError(
            f"'{old.name}' is a {old.kind.name} and '{new.name}' a {new.kind.name}. Compare two of a kind."
        )
    if new.kind is RECOMMENDER:
        raise InputError("Recommenders have no measures to compare. Score each with evaluate.")
    if old.is_partitioned != new.is_partitioned:
        raise InputError(f"Only one of '{old.name}' and '{new.name}' has partitions. Mine both in the same way.")
    names = new.names or old.names
    if max(len(old.names), len(new.names)) > 1:
        names = list(dict.fromkeys([*new.names, *old.names]))
    shown = [column for column in new.shown if column.name in old.columns]
    measures = [
        column if column == old.columns[name] else Column(name, "numeric")
        for name, column in new.columns.items()
        if name in old.columns and name not in ("id", *RULE_COLUMNS)
    ]
    shown_names, measure_names = [one.name for one in shown], [one.name for one in measures]
    sides = {
        side: Side(
            _compared_rows(rules, other, [*shown_names, *measure_names]),
            f"{rules.names[0]}=" if len(rules.names) == 1 < len(names) else "",
            _sorts_members(clauses[side]),
        )
        for side, rules, other in ((OLD, old, new), (NEW, new, old))
    }
    is_weighted = any(_sums_weights(clause, context) for clause in clauses.values())
    is_tested = not is_weighted and set(steps.TESTED_MEASURES) <= set(measure_names)
    fewest = max(1, rows_read(old.rows), rows_read(new.rows))
    compared = Comparison(sides, shown_names, measure_names, new.is_boolean, is_tested, fewest)
    either = replace(new, names=names, columns={column.name: column for column in shown})
    stored = [side for side, clause in clauses.items() if clause.name not in _MINERS]
    rows = runner.store(steps.comparison_result(compared, _tested(compared, either, clauses, context), stored, ALPHA))
    _report(context, rows, is_weighted=is_weighted)
    return {statement.one("OUTPUT")["Name"]: comparison(new.kind, shown, measures, stored).layout(rows, names)}


def _tested(compared: Comparison, either: RuleSet, clauses: Mapping[str, Clause], context: Context) -> Relation:
    """Match the rules and test their changes. A side that can be measured gets measures for those that it lacks."""
    runner = context.runner
    if measurable := {side: clause for side, clause in clauses.items() if _can_measure(clause)}:
        matched = runner.run(steps.numbered(steps.matched(compared)))
        absent = {
            side: _measured(replace(either, name=f"{side} rules", rows=steps.absent_from(matched, side)), one, context)
            for side, one in measurable.items()
        }
        return runner.run(steps.tested(compared, matched, absent))
    work = compared.fewest_rules * _WORK_A_RULE
    parts = 1 if either.is_partitioned else runner.parts_for(work)
    matches = (steps.matched(compared, part, parts) for part in range(parts))
    return united(runner.run_all([steps.tested(compared, one, {}).with_work(work / parts) for one in matches]))


def _report(context: Context, rows: Relation, *, is_weighted: bool) -> None:
    counts = context.runner.fetch(steps.status_counts(rows))
    found = {status: rules for status, rules, _, _ in counts}
    tally = ", ".join(f"{found.get(status, 0):,} {status}" for status in (ONLY_IN[NEW], ONLY_IN[OLD], "kept"))
    context.note(f"Rules: {tally}." if found else "Warning: the result is empty, because neither side has a rule.")
    tested, significant = sum(row[2] for row in counts), sum(row[3] for row in counts)
    if tested:
        context.note(f"Changed by more than chance explains: {significant:,} of {counted(tested, 'rule')} tested.")
    elif found and is_weighted:
        context.note("The changes are not tested against chance, since sums of weights are not numbers of groups.")


def _compared_rows(rules: RuleSet, other: RuleSet, columns: Sequence[str]) -> Sql:
    """Select a side's rules. A finding of the other side is not new or gone if it is a variant on this one."""
    if rules.variants is None or other.variants is None:
        return rules.rows
    return steps.with_variants(rules.rows, rules.variants, other.rows, columns)


def _sums_weights(side: Clause, context: Context) -> bool:
    """Tell whether a side's counts are sums of sizes or values, by its own statement or that which derived it."""
    if side.name in _MINERS:
        return any(weight["Type"] in _SUMS for weight in side.all("WEIGHT"))
    derivations = (item.derivation.statement for item in context.items(side) if item.derivation)
    return any(f'<WEIGHT Type="{name}"' in text for text in derivations for name in _SUMS)


def _sides(statement: Clause) -> dict[str, Clause]:
    """Find the one clause within OLD, and that within NEW."""
    sides = {side: statement.one(side.upper()) for side in (OLD, NEW)}
    for side in sides.values():
        if len(side.children) != 1:
            raise InputError(f"{side.name} takes exactly one of SOURCE, {' and '.join(_MINERS)}.", side.place)
    return {name: side.children[0] for name, side in sides.items()}


def _read_once(side: Clause, context: Context) -> Clause:
    """Mining and measuring share their baskets, unless the other side's rules may cut the numbers anew."""
    if not _can_measure(side) or any(clause.values.keys() & {"bins", "cuts"} for clause in side.walk()):
        return side
    return with_baskets(side, read_baskets(side, context, side_schemas(side)))


def _selections(statement: Clause) -> list[Selecting]:
    mined = (side for side in _sides(statement).values() if side.name in _MINERS)
    return [one for side in mined for one in selections(side, side_schemas(side), Pairings(side).details)]


def _rules(side: str, clause: Clause, context: Context) -> RuleSet:
    if clause.name not in _MINERS:
        return read_rules(replace(clause, children=(clause,)), context)
    target = Clause("OUTPUT", {"Name": side}, (), clause.place)
    mined = _MINERS[clause.name].derive(replace(clause, children=(*clause.children, target)), context)
    return rule_set_of(context.runner, side.upper(), mined[side])


def _sorts_members(side: Clause) -> bool:
    """Items of one name and role are numbered, and so listed, by their values."""
    baskets, has_roles = side.get(READ_BASKETS), any(one.name in ("REQUIRE", "BAR", "TAXONOMY") for one in side.walk())
    return bool(baskets) and len(baskets.channels) == 1 and not has_roles


def _can_measure(side: Clause) -> bool:
    """With clusters or a condition, a rule means more than that a group has its items."""
    return side.name in _MINERS and not any(clause.name in ("CLUSTER", "CONDITION") for clause in side.walk())


def _measured(rules: RuleSet, mining: Clause, context: Context) -> Measured:
    """Measure rules on the data of a side that was mined, with the columns that were asked for there."""
    counter = counter_for(rules.members, rules.names, mining, mining, context)
    asked = [one for one in mining.walk() if one.name in ("MEASURE", "TOP")]
    names = filter(None, (one.get("name") or one.get("by") for one in asked))
    measures = Clause("MEASURES", {}, tuple(Clause("MEASURE", {"name": name}, (), None) for name in names), None)
    (table,) = measure_rules(rules, counter, measures, context).tables
    return Measured(rows_of(table), [column.name for column in table.columns])


def _why(statement: Clause, context: Context, row: Mapping[str, Any]) -> Reasons:
    """List the rule's groups on the sides that were mined here, or else its ids in the sets that were given."""
    groups = {
        side: groups_behind_rule(clause, context, row).step.query()
        for side, clause in _sides(statement).items()
        if _can_measure(clause)
    }
    if groups:
        return Reasons(["side", "group"], steps.groups_by_side(groups))
    if ids := {side: row[f"{side}_id"] for side in (OLD, NEW) if f"{side}_id" in row}:
        return Reasons(["side", "rule_id"], steps.rule_ids(ids))
    raise InputError(
        "Rules with clusters or conditions are explained by their own sets. Mine each side, and ask there."
    )


def _side(name: str, purpose: str) -> Element:
    nested = (
        replace(grammar, children=tuple(one for one in grammar.children if one.name != "OUTPUT"), optional=True)
        for grammar in (miner.grammar for miner in _MINERS.values())
    )
    return Element(name, purpose, children=(replace(SOURCE, purpose="A rule set.", optional=True), *nested))


COMPARE_RULES = Operator(
    Element(
        "COMPARE-RULES",
        "Sets two rule sets side by side: which rules are new, gone and kept, with their measures on both sides.",
        children=(
            _side(
                "OLD", "A rule set, or a statement without OUTPUT, whose data then measures the other side's rules too."
            ),
            _side("NEW", "Likewise."),
            output("RULE-COMPARISON"),
        ),
    ),
    compare_rules,
    f"""
    <XDM-TRANSITION>
      <XDM-STATEMENT>{MINE_RULE.example}</XDM-STATEMENT>
      <XDM-STATEMENT>
        <COMPARE-RULES>
          <OLD><SOURCE item="rules"/></OLD>
          <NEW>
            <MINE-RULE>
              <SOURCE item="purchases"/>
              <GROUPING select="ROW[@day >= '2026-03-04']" common-value="@receipt"/>
              <RULE-SCHEMA>
                <BODY-SCHEMA><RULE-ELEMENT name="product" select="@product"/></BODY-SCHEMA>
                <HEAD-SCHEMA><RULE-ELEMENT name="product" select="@product"/></HEAD-SCHEMA>
              </RULE-SCHEMA>
              <MEASURES><SUPPORT threshold="0.25"/><CONFIDENCE threshold="75%"/></MEASURES>
            </MINE-RULE>
          </NEW>
          <OUTPUT Name="changes"/>
        </COMPARE-RULES>
      </XDM-STATEMENT>
    </XDM-TRANSITION>
    """,
    _why,
    rereads=_selections,
)

"""What MINE-RELATIONAL-RULE gives without a support: a short list of findings, each as a sentence."""

from collections.abc import Mapping
from dataclasses import replace
from math import exp
from typing import Any

from xdmsql.errors import InputError, counted
from xdmsql.language.statement import Clause
from xdmsql.mining.findings import ALPHA, DEFAULT_FINDINGS, nothing_found, seen_and_expected
from xdmsql.operators.protocol import Context
from xdmsql.operators.relational.bias.automatic_bias import mining_engine, with_frequent_constants
from xdmsql.operators.relational.bias.modes import with_unique_columns
from xdmsql.operators.relational.findings.conditions import (
    FEWEST_HOLDERS,
    Condition,
    affordable,
    beside,
    counted_conditions,
    direct_modes,
)
from xdmsql.operators.relational.findings.search import Finding, FindingDemands, FindingSearch
from xdmsql.operators.relational.kinds import FINDINGS, LEADS, VARIANTS
from xdmsql.operators.relational.logic.refinement import Bias
from xdmsql.operators.relational.setting import Setting
from xdmsql.schema.layout import Layout
from xdmsql.schema.nouns import row_noun

COMMONEST_VALUES = 1000  # of a column with many, that become conditions

_FEWEST_VALUES, _BITS_A_COLUMN = 30, 5_000_000  # among many individuals, fewer values are taken
_FEW_INDIVIDUALS = 100  # among which only a nearly perfect pattern passes the test


def mine_findings(
    setting: Setting, context: Context, measures: Clause, limits: Mapping[str, Any], max_literals: int, candidates: int
) -> Layout:
    demands = _demands(measures)
    if setting.identity or limits.get("max-conditions", 2) != 2:
        raise InputError(
            "A finding is a pair of conditions. For --max-conditions or --identity, give --support or --count.",
            setting.bias.place,
        )
    engine = mining_engine(setting, context, limits, COMMONEST_VALUES)
    engine.number_all_together()
    most = max(_FEWEST_VALUES, _BITS_A_COLUMN // max(engine.people.rows, 1))
    modes = direct_modes(setting.modes, setting.key_types, engine)
    modes = [replace(mode, most_constants=min(mode.most_constants, most)) for mode in modes]
    modes = with_unique_columns(
        with_frequent_constants(modes, setting, context, engine, FEWEST_HOLDERS), engine.profile
    )
    every = counted_conditions(Bias(modes, setting.key_types, max_literals, 1), engine, candidates)
    conditions, total = affordable(every, engine.people.rows), engine.people.rows
    if len(conditions) < len(every):
        context.note(f"Of {len(every):,} conditions, only each column's commonest were tried: {len(conditions):,}.")
    leads, variants = list[tuple[Any, ...]](), list[tuple[Any, ...]]()
    if len(conditions) > 1:
        search = FindingSearch(engine, context.runner, conditions, demands)
        for number, family in enumerate(search.search(), 1):
            *figures, query = _row(family.lead, conditions, search, setting, total)
            leads.append((*figures, len(family.variants), query))
            variants += ((number, *_row(one, conditions, search, setting, total)) for one in family.variants)
        context.note(
            f"Of {counted(search.tests, 'pair')} of conditions, a finding needs a p-value under "
            f"{exp(-search.least_surprise):.1g}. For all that is frequent, give --support."
        )
    if not leads:
        context.note(nothing_found(total, "individual", too_few=total < _FEW_INDIVIDUALS))
    return FINDINGS.layout(LEADS.filled(context.runner, leads), VARIANTS.filled(context.runner, variants))


def _demands(measures: Clause) -> FindingDemands:
    taken = {"TOP": "count", "SIGNIFICANCE": "alpha", "LIFT": "threshold", "CONFIDENCE": "threshold"}
    given: dict[str, Any] = {}
    for clause in measures.children:
        if clause.values.keys() - {taken.get(clause.name)}:
            raise InputError(
                "Findings take only --top, --significance, --lift and --confidence. For other measures, --by or "
                "--correction, give --support or --count.",
                clause.place,
            )
        if clause.values:
            given[clause.name] = clause[taken[clause.name]]
    alpha, lift, confidence = given.get("SIGNIFICANCE", ALPHA), given.get("LIFT", 0), given.get("CONFIDENCE", 0)
    return FindingDemands(given.get("TOP", DEFAULT_FINDINGS), float(alpha), float(lift), confidence)


def _row(
    finding: Finding, conditions: list[Condition], search: FindingSearch, setting: Setting, total: int
) -> tuple[Any, ...]:
    wording, body, seen, expected = setting.wording, conditions[finding.body], finding.seen, finding.expected
    head = beside(body.atoms, conditions[finding.head].atoms, len(setting.key.columns))
    premise, conclusion = wording.reading(body.atoms), wording.reading(head).replace(wording.reading(()), "one", 1)
    size = max(search.own_sizes[finding.body], search.own_sizes[finding.head])
    allowing = ""
    if search.strata[size] > 1:
        allowing = f" from its {row_noun(search.sizes[size][-1].relation)} count"
    figures = seen_and_expected(seen, expected, body.count)
    sentence = f"{premise[0].upper()}{premise[1:]} is more often {conclusion}: {figures}{allowing}."
    texts = (wording.prolog(wording.compact(atoms)) for atoms in (body.atoms, head))
    measures = seen, expected, seen / total, seen / body.count, seen / expected, exp(-finding.surprise)
    return sentence, *texts, *measures, setting.sql((*body.atoms, *head))

"""MINE-RELATIONAL-RULE: the operator that runs WARMR, and makes rules of the frequent atomsets."""

from collections.abc import Iterator, Sequence
from typing import Any

from xdmsql.compile.relational.atomsets import Atom, Pattern, variables
from xdmsql.errors import InputError, counted
from xdmsql.language.grammar import Element, output
from xdmsql.language.statement import Clause
from xdmsql.mining.rule_choice import RuleChoice, choose_listed
from xdmsql.operators.demands import Demands, of_measures
from xdmsql.operators.measures import rule_choice, rule_measures, without_needing_support
from xdmsql.operators.protocol import Context, Operator
from xdmsql.operators.relational.bias import key_bias
from xdmsql.operators.relational.bias.automatic_bias import frequent_modes
from xdmsql.operators.relational.bias.modes import with_unique_columns
from xdmsql.operators.relational.evaluate_atomsets import covered_individuals
from xdmsql.operators.relational.findings.mine_findings import mine_findings
from xdmsql.operators.relational.grammar import SETTING
from xdmsql.operators.relational.kinds import ATOMSETS, RELATIONAL_RULES, with_merit
from xdmsql.operators.relational.logic.refinement import Bias, linked
from xdmsql.operators.relational.logic.templates import Shapes, Template
from xdmsql.operators.relational.options import MineAtomsets
from xdmsql.operators.relational.setting import Setting
from xdmsql.operators.relational.warmr.merit import Merits
from xdmsql.operators.relational.warmr.warmr import Warmr
from xdmsql.operators.relational.wording.readings import Wording, share_words
from xdmsql.operators.relational.wording.text_templates import PROLOG, SQL, WORDS, TextTemplates
from xdmsql.results.measure_columns import with_measures
from xdmsql.schema.layout import Layout, row_count

MAX_LITERALS = 5  # under written modes

_FACTS_A_CANDIDATE = 50  # raising the limit of candidates raises those of facts and joins in proportion


def mine_relational(statement: Clause, context: Context) -> dict[str, Layout]:
    candidates = context.given_limit or MineAtomsets.limit
    setting = Setting(statement, context, limit=_FACTS_A_CANDIDATE * max(candidates, MineAtomsets.limit))
    result = statement.one("OUTPUT")
    measures = statement.find("MEASURES") or Clause("MEASURES", {}, (), statement.place)
    limits = dict(setting.bias.values)
    if not setting.modes:
        limits = {"max-literals": key_bias.MAX_LITERALS, "max-conditions": key_bias.MAX_CONDITIONS} | limits
    max_literals = limits.get("max-literals", MAX_LITERALS)
    if "Type" in result.values and (result["Type"] == "FINDINGS") == bool(measures.find("SUPPORT")):
        raise InputError('Type="FINDINGS" takes no SUPPORT in MEASURES, and the other types need one.', result.place)
    if not measures.find("SUPPORT"):
        return {result["Name"]: mine_findings(setting, context, measures, limits, max_literals, candidates)}
    choice, has_rule_measures = rule_choice(measures), len(measures.children) > 1
    wants_rules = result.get("Type", "RULE-SET" if has_rule_measures else "ATOMSETS") == "RULE-SET"
    if has_rule_measures and not wants_rules:
        raise InputError(
            'Atomsets have no measure but SUPPORT. Remove the others, or write Type="RULE-SET".', measures.place
        )
    engine, modes, least = frequent_modes(setting, context, measures.one("SUPPORT"), limits)
    modes = with_unique_columns(modes, engine.profile) if "max-conditions" in limits else modes
    bias = Bias(modes, setting.key_types, max_literals, limits.get("max-conditions"), setting.identity)
    search = Warmr(engine, bias, least, candidates, setting.as_counted)
    frequent = search.search()
    if search.reached_max_literals and "max-literals" not in limits:
        context.note(
            f"Patterns were searched up to {MAX_LITERALS} literals. For longer ones, set max-literals on BIAS.",
            up_to=max(count for pattern, count in frequent.items() if len(pattern) == MAX_LITERALS),
        )
    if wants_rules:
        kind = with_merit(with_measures(RELATIONAL_RULES, choice.columns))
        layout = kind.filled(context.runner, _rules(setting, search, context, choice))
    else:
        layout = with_merit(ATOMSETS).filled(context.runner, _atomsets(setting, search))
    if not frequent:
        context.note(f"Warning: the result is empty. The highest count of a pattern is {search.highest_infrequent:,}.")
    elif not row_count(layout):
        context.note(
            f"Warning: none of {counted(len(frequent), 'frequent pattern')} gives a rule that meets the thresholds."
        )
    return {result["Name"]: layout}


def _demands(statement: Clause) -> Demands | None:
    """Without a Type, the measures decide between rules and atomsets."""
    measures, is_rule_set = statement.find("MEASURES"), statement.one("OUTPUT").get("Type") == "RULE-SET"
    if not (measures and measures.find("SUPPORT")):
        return None
    return of_measures(measures, {}, fixed=is_rule_set or len(measures.children) > 1)


def _shown(atoms: Pattern, wording: Wording, bias: Bias) -> Sequence[Atom]:
    """Merge the atoms about one row, where the modes for conditions take several to say what one can."""
    return wording.compact(atoms) if bias.max_conditions else atoms


def _atomsets(setting: Setting, search: Warmr) -> Iterator[tuple[Any, ...]]:
    """Yield the rows of the atomsets, from short to long and from common to rare."""
    wording, total = setting.wording, search.engine.people.rows

    def write(pattern: Pattern) -> tuple[str, ...]:
        shown = _shown(pattern, wording, search.bias)
        return (
            wording.prolog(shown),
            str(len(shown)),
            wording.reading(pattern),
            setting.sql(setting.as_counted(pattern)),
        )

    texts = TextTemplates(setting.relations, write, (PROLOG, WORDS, WORDS, SQL)).texts
    merits = Merits(search.frequent, search.bias, search.engine)
    written = ((texts(pattern), count, merits.of(pattern)) for pattern, count in search.frequent.items())
    for own, count, merit in sorted(written, key=lambda one: (int(one[0][1]), -one[1], one[0][0])):
        text, size, reading, query = own
        yield text, size, count, count / total, merit, reading, query


def _splits(pattern: Pattern, bias: Bias) -> Iterator[tuple[Pattern, ...]]:
    """Yield a pattern's bodies and heads, each with the normal forms of the body and of the head on its own."""
    splits = (bias.split_off(pattern, atom) for atom in pattern)
    for body, head in dict.fromkeys(split for split in splits if split and split[0]):
        yield body, head, bias.normal(body), bias.normal(_with_links(head, body, bias.key_size))


def _rules(setting: Setting, search: Warmr, context: Context, choice: RuleChoice) -> Iterator[tuple[Any, ...]]:
    """Split each frequent pattern into bodies and heads, and give the rows of the rules that meet the measures."""
    wording, bias, counts = setting.wording, search.bias, dict(search.frequent)
    rules, shapes, splits = [], Shapes(), dict[object, list[list[Template]]]()
    for pattern in search.frequent:
        shape, fillings = shapes.of(pattern)
        if shape not in splits:
            splits[shape] = [[Template.of(part, fillings) for part in split] for split in _splits(pattern, bias)]
        for body, head, body_form, head_form in splits[shape]:
            if (general := body_form.filled(fillings)) in search.frequent:
                rules.append((pattern, (body, head), fillings, general, head_form.filled(fillings)))
    unknown = list(dict.fromkeys(alone for *_, alone in rules if alone not in counts))
    coverages = search.engine.count(list(map(setting.as_counted, unknown)))
    counts |= {form: found.individuals for form, found in zip(unknown, coverages, strict=True)}
    figures = [(counts[pattern], counts[general], counts[alone]) for pattern, _, _, general, alone in rules]
    accepted = choose_listed(context.runner, figures, search.engine.people.rows, choice, context.note)

    def write(pattern: Pattern, body: Pattern, head: Pattern) -> tuple[str, ...]:
        sides = (wording.prolog(_shown(side, wording, bias)) for side in (body, head))
        return *sides, *wording.implication(body, head), setting.sql(setting.as_counted(pattern))

    texts = TextTemplates(setting.relations, write, (PROLOG, PROLOG, WORDS, WORDS, SQL)).texts
    merits = Merits(search.frequent, bias, search.engine)

    def row(number: int, *values: float) -> tuple[Any, ...]:
        pattern, sides, fillings, *_ = rules[number]
        body, head, premise, conclusion, query = texts(pattern, *(side.filled(fillings) for side in sides))
        reading = f"{premise}: {share_words(values[1])}, {conclusion}"
        return body, head, counts[pattern], *values, merits.of(pattern), reading, query

    return (row(*found) for found in accepted)


def _with_links(head: Pattern, body: Pattern, key_size: int) -> Pattern:
    """Let a head stand on its own, with the atoms that lead to it from the individual, less their constants."""
    leads, needed = linked(body, key_size), list[Atom]()
    for variable in {v for atom in head for v in variables(atom) if v >= key_size}:
        atom = next((atom for atom in leads if variable in variables(atom)), None)
        while atom:
            needed.append(Atom(atom.relation, tuple(pair for pair in atom.arguments if isinstance(pair[1], int))))
            atom = leads[atom]
    return tuple(dict.fromkeys([*reversed(needed), *head]))


MINE_RELATIONAL_RULE = Operator(
    Element(
        "MINE-RELATIONAL-RULE",
        "Finds frequent patterns across relations, and rules between them (WARMR).",
        children=(
            *SETTING,
            without_needing_support(rule_measures(without=["NON-REDUNDANT"])),
            output("RULE-SET", "ATOMSETS", "FINDINGS"),
        ),
    ),
    mine_relational,
    """
    <MINE-RELATIONAL-RULE>
      <SOURCE item="purchases"/>
      <KEY relation="purchases" column="receipt"/>
      <BACKGROUND>dear(R) :- purchases(receipt: R, price: P), P > 4.</BACKGROUND>
      <BIAS max-literals="3">
        <MODE>purchases(receipt: +purchases, product: #)</MODE>
        <MODE>dear(+purchases)</MODE>
      </BIAS>
      <MEASURES><SUPPORT count="3"/><CONFIDENCE threshold="0.9"/></MEASURES>
      <OUTPUT Type="RULE-SET" Name="relational rules"/>
    </MINE-RELATIONAL-RULE>
    """,
    covered_individuals,
    demands=_demands,
)

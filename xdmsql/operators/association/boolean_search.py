"""The search for Boolean rules: link pairs of literals, fill each shape from the links, count, and prune."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import chain, combinations
from typing import NamedTuple

from xdmsql.compile.association import boolean_links as linking
from xdmsql.compile.association import boolean_rules as steps
from xdmsql.compile.association.boolean_candidates import CandidateSpace, candidates, capped_uses
from xdmsql.compile.association.boolean_rules import SHAPE_COLUMNS
from xdmsql.compile.association.formula_bits import WEIGHTS, Incidence
from xdmsql.compile.association.formulas import ALWAYS, Atom, Formula
from xdmsql.compile.association.incidence import parts
from xdmsql.compile.association.rule_questions import SIDES, stored
from xdmsql.compile.association.rule_shapes import is_list_of_alternatives, literals, simpler_rules
from xdmsql.compile.storing import analyze
from xdmsql.errors import LimitError, counted
from xdmsql.language.statement import Clause
from xdmsql.mining.eclat import DEFAULT_LIMIT
from xdmsql.operators.association.basket_reading import items_named
from xdmsql.operators.association.formula_counting import FormulaCounter, Numbering
from xdmsql.operators.association.omissions import Withholds, note_withheld
from xdmsql.operators.protocol import Context
from xdmsql.steps import Relation, Sql, united

MAX_ITEMS = 50_000


@dataclass(frozen=True)
class Search:
    shapes: Sequence[tuple[Formula, Formula]]
    schemas: Sequence[Clause]
    min_weights: Sequence[int]  # by part
    floors: Sequence[int]  # by part, the least weight at which a NOT or an OR is more than noise
    thresholds: Mapping[str, Fraction]
    gain: Fraction | None  # None keeps every rule
    partners: int  # from which a literal's longer rules are made
    withholds: Withholds


class Item(NamedTuple):
    known: int
    channel: int
    name: str
    value: str
    text: str
    label: str
    ancestors: list[int]


@dataclass(frozen=True)
class BooleanRules:
    rules: Relation
    shapes: Sequence[Formula]
    items: Sequence[Item]  # the first has the number 1
    weaker: int  # rules that met the thresholds and were dropped for a simpler or better one


def find_rules(counter: FormulaCounter, search: Search, context: Context) -> BooleanRules:
    runner, baskets, gain = counter.runner, counter.baskets, search.gain
    too_many = LimitError(
        f"The search for Boolean rules would pass its limit of {context.limit:,} candidates or {MAX_ITEMS:,} items. "
        "Raise the support or the gain, allow fewer literals or connectives, or raise the limit with --limit."
    )
    bounds = parts(baskets, min_count=search.min_weights, floor=search.floors)
    partial_counts = runner.run(linking.partial_counts(counter.item_lists).kept())
    counts = runner.run(linking.item_counts(partial_counts, bounds).kept())
    items = list(map(Item._make, runner.fetch(linking.counted_items(baskets, counts, MAX_ITEMS + 1))))
    if len(items) > MAX_ITEMS or (gain is None and 4 * len(items) ** 2 > context.limit):
        raise too_many
    numbering = Numbering({item.known: number for number, item in enumerate(items, 1)})
    for shape in (Atom(0), *(side for rule in search.shapes for side in rule)):
        numbering.shape(shape)
    incidence = counter.incidence(numbering.items, weighed=True)
    space = _space(counter, search, context, items, counts, bounds, incidence)
    filled = runner.run(candidates(search.shapes, numbering.shapes, space, context.limit).refusing_with(too_many))
    weighed = _counted(counter, incidence, filled, list(numbering.shapes), bounds)
    required = {
        side: [
            [numbering.items.get(item, 0) for item in named] for named in _named(context, counter, schema, "REQUIRE")
        ]
        for side, schema in zip(SIDES, search.schemas, strict=True)
    }
    plain = [all(one.is_plain for one in literals(shape)) for shape in numbering.shapes]
    rules = runner.run(steps.accepted(steps.with_items(weighed, required), bounds, search.thresholds, plain, gain))
    if gain is None:
        return BooleanRules(rules, list(numbering.shapes), items, 0)
    pairs = [
        (numbering.shape(body), numbering.shape(head), numbering.shape(simpler[0]), numbering.shape(simpler[1]))
        for body, head in search.shapes
        for simpler in simpler_rules(body, head)
        if simpler[0] != ALWAYS
    ]
    simpler = runner.run(steps.simpler_questions(rules, pairs))
    questions = counter.questions(simpler, numbering.shapes, by_part=True)
    rivals = counter.counted(incidence, questions, SHAPE_COLUMNS, ("count", "body_count"))
    lists = [number for shape, number in numbering.shapes.items() if is_list_of_alternatives(shape)]
    kept = runner.run(steps.best_alternatives(runner.run(steps.unbeaten(rules, rivals, gain)), lists))
    return BooleanRules(kept, list(numbering.shapes), items, rules.rows - kept.rows)


def _counted(
    counter: FormulaCounter, bits: Incidence, rules: Relation, shapes: Sequence[Formula], bounds: Sql
) -> Relation:
    """Count candidates. Weighing takes a pass a binary digit, so then only supported rules get their sides weighed."""

    def count(rows: Relation, *wanted: str) -> Relation:
        return counter.counted(bits, counter.questions(rows, shapes, by_part=True), SHAPE_COLUMNS, wanted)

    if bits.digits <= 1:
        return count(rules, *WEIGHTS)
    supported = steps.supported(count(rules, "count"), bounds)
    sides = count(counter.runner.run(stored(steps.distinct_sides(supported))), "body_count")
    return counter.runner.run(steps.with_side_counts(supported, sides))


def _space(
    counter: FormulaCounter,
    search: Search,
    context: Context,
    items: list[Item],
    counts: Relation,
    bounds: Sql,
    bits: Incidence,
) -> CandidateSpace:
    runner, baskets, prunes = counter.runner, counter.baskets, search.gain is not None
    numbers = {item.known: number for number, item in enumerate(items, 1)}
    expected = runner.run(stored(linking.expected_pairs(counts, bounds, shape=0)))
    if expected.rows > (most := max(context.limit, DEFAULT_LIMIT) // 2):
        raise LimitError(
            f"The search for Boolean rules would link {expected.rows:,} pairs of common items, and its limit is "
            f"{most:,}. Take fewer columns or items, or raise the limit with --limit."
        )
    weighed = counter.counted(bits, counter.questions(expected, [Atom(0)], by_part=True), SHAPE_COLUMNS, ("count",))
    frequent = None
    if prunes:
        ((passes,),) = runner.fetch(linking.pair_passes(counter.item_lists).kept())
        reads = (linking.frequent_pairs(baskets, counter.item_lists, numbers, bounds, passes, n) for n in range(passes))
        frequent = united([runner.run(step.with_work(baskets.lines.size).kept()) for step in reads])
    related = runner.run(linking.related_items(_related(items, numbers)))
    roles = linking.item_roles(_roles(counter, search, context, items))
    pairs = linking.pairs(weighed, frequent)
    links = runner.run(linking.links(pairs, counts, roles, bounds, related, search.gain, search.partners))
    runner.fetch(analyze(links))
    uses = capped_uses(search.shapes) if prunes else set()
    if uses and (crowded := runner.fetch(linking.crowded_items(links, uses))[0][0]):
        context.note(
            f"Longer rules with NOT or OR were tried only with the best partners of {counted(crowded, 'item')}, "
            f"so some may be missing. For more, raise --partners, which is {search.partners:,}."
        )
    return CandidateSpace(links, related, search.thresholds.get("confidence", Fraction(0)), prunes)


def _roles(
    counter: FormulaCounter, search: Search, context: Context, items: list[Item]
) -> list[tuple[bool, bool, bool, str | None]]:
    """A name with one value a group is a choice: sex=m => NOT sex=f says nothing, and NOT sex=f is just sex=m."""
    baskets = counter.baskets
    has_choices = search.gain is not None and len(baskets.element_names) > 1
    found = counter.runner.fetch(linking.choices(baskets, counter.item_lists).kept()) if has_choices else []
    is_binary = {(channel, name): binary for channel, name, binary in found}
    barred = [
        {item for named in _named(context, counter, schema, "BAR") for item in named} for schema in search.schemas
    ]
    withheld = {one.known: one.name for one in items if search.withholds(one.name, one.value)}
    if withheld:
        required = (named for schema in search.schemas for named in _named(context, counter, schema, "REQUIRE"))
        for item in chain.from_iterable(required):
            withheld.pop(item, None)
        note_withheld(context, ((name, 1) for name in withheld.values()))
        barred = [side | withheld.keys() for side in barred]

    def takes(side: int, item: Item) -> bool:
        return baskets.channels[item.channel].schemas[side] and item.known not in barred[side]

    return [
        (takes(0, one), takes(1, one), not is_binary.get(key), one.name if key in is_binary else None)
        for one in items
        for key in [(one.channel, one.name)]
    ]


def _related(items: list[Item], numbers: Mapping[int, int]) -> list[tuple[int, int]]:
    """List the pairs that no rule has both of: an item and its ancestor, and items that read the same."""
    by_text = defaultdict(list)
    for item in items:
        by_text[item.text].append(numbers[item.known])
    above = [(numbers[item.known], numbers[one]) for item in items for one in item.ancestors if one in numbers]
    return above + [pair for alike in by_text.values() for pair in combinations(alike, 2)]


def _named(context: Context, counter: FormulaCounter, schema: Clause, tag: str) -> list[list[int]]:
    return [[item for item, _, _ in items_named(context, counter.baskets, clause)] for clause in schema.all(tag)]

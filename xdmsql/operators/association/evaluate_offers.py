"""EVALUATE-OFFERS, which scores a recommender or a rule set on purchases that it has not seen."""

from dataclasses import replace

from xdmsql.compile.association import held_out_purchases as steps
from xdmsql.compile.association import item_neighbours
from xdmsql.compile.association.basket_tables import Baskets, Partition
from xdmsql.compile.association.grouping.group_conditions import scalar
from xdmsql.compile.association.grouping.numbered_groups import partitions
from xdmsql.compile.selection import Selection
from xdmsql.compile.xpath.scalars import to_truth
from xdmsql.errors import InputError, counted
from xdmsql.language.grammar import SOURCE, Attribute, Element, output
from xdmsql.language.statement import Clause
from xdmsql.language.values import XPATH
from xdmsql.operators.association.basket_reading import read_baskets, with_baskets
from xdmsql.operators.association.formula_counting import FormulaCounter
from xdmsql.operators.association.grammar import GROUP_CLAUSES, side_schemas
from xdmsql.operators.association.kinds import OFFER_SCORES, RECOMMENDER
from xdmsql.operators.association.mine_recommender import (
    MINE_RECOMMENDER,
    TIME,
    Offering,
    check_times,
    learn,
    time_columns,
)
from xdmsql.operators.association.mine_rule import mine_rules
from xdmsql.operators.association.options import EvaluateOffers
from xdmsql.operators.association.recommend import offer_top, rule_offers, top_clause, wants_repeats
from xdmsql.operators.association.rule_sets import GIVEN_SCHEMA, RULE_SECTION, RuleSet, read_rules, rule_set_of
from xdmsql.operators.protocol import Context, Operator
from xdmsql.postgres.runner import Runner
from xdmsql.schema.layout import Layout
from xdmsql.steps import Relation, Sql

_FEWEST_GROUPS = 30
_Z = 1.96


def evaluate_offers(statement: Clause, context: Context) -> dict[str, Layout]:
    runner, top, repeats = context.runner, top_clause(statement), wants_repeats(statement)
    most, rules = top.get("count", EvaluateOffers.top), read_rules(statement.one("RULE-SECTION"), context)
    baskets = _read(statement, context, rules)
    is_dated = {"later", "time"} & set(baskets.lines.details)
    hidden = None if is_dated else runner.run(steps.hidden_items(runner.run(steps.drawn_items(baskets))))
    split = runner.run(steps.split_lines(baskets, hidden))
    earlier = _earlier(runner, baskets, split)
    wanted = runner.run(steps.wanted_items(baskets, split, earlier.groups, repeats=repeats))
    if not wanted.rows:
        raise InputError(
            "No group has both purchases to learn from and held-out ones that are new to it. By time, a group must "
            "last, as a customer does and an invoice does not. Check --group and --until, or replace the filter that "
            "the model was mined with by --where."
        )
    rules = _learned_again(statement, context, rules, earlier)
    groups = runner.run(steps.scored_groups(earlier.groups, wanted))
    scored = replace(earlier, lines=replace(earlier.lines, groups=groups))
    if rules.kind is RECOMMENDER:
        offering = Offering(rules, scored, repeats=repeats)
        offers = steps.by_text(offering.offers(most), offering.known)
    else:
        found = rule_offers(rules, FormulaCounter(runner, earlier), statement, most)
        offers = steps.heads_by_text(found, rules.rows, most)
    methods, rows = (rules.name, "most popular"), []
    both = offers, _popular(runner, earlier, scored, most, repeats)
    answers = runner.fetch_all([steps.scores(offered, wanted, most) for offered in both])
    for method, ((precision, error, *others),) in zip(methods, answers, strict=True):
        rows.append((method, most, groups.rows, precision, error and _Z * error, *others))
    context.note(
        f"Scored {counted(most, 'offer')} each for {counted(groups.rows, 'group')}, on {_held_out(statement)}."
    )
    if groups.rows < _FEWEST_GROUPS:
        context.note("Warning: those are too few groups to tell how good the offers are.")
    return {statement.one("OUTPUT")["Name"]: OFFER_SCORES.filled(runner, rows)}


def _read(statement: Clause, context: Context, rules: RuleSet) -> Baskets:
    section = statement.one("DATA-SECTION")
    time, later = section.find("TIME"), section.find("HOLD-OUT")
    if partition := section.find("PARTITION"):
        raise InputError("Offers are scored on all groups together. Mine the rules without PARTITION.", partition.place)

    def details(selection: Selection) -> dict[str, Sql]:
        held_out = {"later": to_truth(scalar(selection, later["where"])).sql} if later else {}
        return time_columns(selection, time) | held_out

    baskets = read_baskets(section, context, side_schemas(statement), ranges_of=rules.members, details=details)
    check_times(context.runner, baskets, time)
    return baskets


def _earlier(runner: Runner, baskets: Baskets, split: Relation) -> Baskets:
    """Make the baskets as they are without the held-out purchases."""
    ids = runner.run(steps.earlier_ids(split))
    are_all = ids.rows == baskets.groups.rows and not baskets.weighted
    groups = steps.all_groups(baskets) if are_all else runner.run(steps.earlier_groups(baskets, ids))
    postings = runner.run(steps.earlier_postings(baskets, split))
    totals = [Partition(*row) for row in runner.fetch(partitions(groups, 1))]
    lines = steps.earlier_lines(baskets.lines, postings, groups)
    return replace(baskets, partitions=totals, groups=groups, lines=lines, filtered=False)


def _learned_again(statement: Clause, context: Context, rules: RuleSet, earlier: Baskets) -> RuleSet:
    """Mine again, from the earlier purchases, what came from this same data. It would else know the answers."""
    section = statement.one("RULE-SECTION")
    (item,) = context.items(section.one("SOURCE"))
    data = {one.name for one in context.items(statement.one("DATA-SECTION").one("SOURCE"))}
    mining = context.derivation(section.one("SOURCE"), lambda _: True)
    if mining and (mining.name not in ("MINE-RULE", "MINE-RECOMMENDER") or section.find("RULES")):
        context.note(f"Warning: '{rules.name}' is taken as it is, and may have seen the held-out purchases.")
        return rules
    if not mining or not data & {one.name for one in context.state.inputs(item)}:
        context.note(f"'{rules.name}' was not mined from this item, so it is taken as it is.")
        return rules
    quiet = context.aside(notes=False)
    if rules.kind is RECOMMENDER:
        layout: Layout = learn(mining, quiet, earlier)
    else:
        (layout,) = mine_rules(with_baskets(mining, earlier), quiet).values()
    context.note(f"'{rules.name}' was mined again without the held-out purchases.")
    return rule_set_of(context.runner, rules.name, layout)


def _popular(runner: Runner, earlier: Baskets, scored: Baskets, most: int, repeats: bool) -> Sql:
    known = runner.run(steps.most_popular(earlier))
    held = runner.run(item_neighbours.holdings(scored, known))
    links = item_neighbours.own_links(known, 0)
    step = item_neighbours.summed_offers(scored.lines.groups, held, links, known, most, repeats=repeats)
    return steps.by_text(runner.run(step), known)


def _held_out(statement: Clause) -> str:
    section = statement.one("DATA-SECTION")
    if later := section.find("HOLD-OUT"):
        return f"the purchases that meet {later['where'].subject}"
    return "the latest fifth of the purchases" if section.find("TIME") else "one item that was hidden from each"


_HOLD_OUT = Element(
    "HOLD-OUT",
    "The elements to score on. By default the latest fifth by TIME, or else one item of each fifth group.",
    (Attribute("where", XPATH, required=True),),
    optional=True,
)

EVALUATE_OFFERS = Operator(
    Element(
        "EVALUATE-OFFERS",
        "Scores the offers of a recommender or a rule set on held-out purchases, beside the most popular items.",
        children=(
            Element("DATA-SECTION", "The data, and its groups.", children=(SOURCE, *GROUP_CLAUSES, TIME, _HOLD_OUT)),
            RULE_SECTION,
            GIVEN_SCHEMA,
            offer_top(EvaluateOffers.top),
            output("OFFER-SCORES"),
        ),
    ),
    evaluate_offers,
    f"""
    <XDM-TRANSITION>
      <XDM-STATEMENT>{MINE_RECOMMENDER.example}</XDM-STATEMENT>
      <XDM-STATEMENT>
        <EVALUATE-OFFERS>
          <DATA-SECTION>
            <SOURCE item="purchases"/>
            <GROUPING select="ROW" common-value="@receipt"/>
          </DATA-SECTION>
          <RULE-SECTION><SOURCE item="recommender"/></RULE-SECTION>
          <RULE-SCHEMA>
            <BODY-SCHEMA><RULE-ELEMENT name="product" select="@product"/></BODY-SCHEMA>
            <HEAD-SCHEMA><RULE-ELEMENT name="product" select="@product"/></HEAD-SCHEMA>
          </RULE-SCHEMA>
          <TOP count="2"/>
          <OUTPUT Name="scores"/>
        </EVALUATE-OFFERS>
      </XDM-STATEMENT>
    </XDM-TRANSITION>
    """,
)

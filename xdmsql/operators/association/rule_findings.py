"""MINE-RULE without a support: a short list of significant, productive and varied rules (after Webb's OPUS Miner).

A rule's score is at most its count. So the score of the list's last finding is a support below which nothing can
enter the list, and the complete search runs at falling supports until it meets that rising bound.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from math import ceil, comb, exp, sqrt

from xdmsql.compile.association import size_bands as steps
from xdmsql.compile.association.basket_tables import Baskets
from xdmsql.compile.association.itemset_results import Member
from xdmsql.errors import InputError, LimitError, counted
from xdmsql.language.statement import Clause
from xdmsql.mining import findings
from xdmsql.mining.findings import Family
from xdmsql.mining.rule_choice import RuleChoice
from xdmsql.operators.association.basket_reading import read_baskets
from xdmsql.operators.association.grammar import cardinality, has_own_support, side_schemas
from xdmsql.operators.association.item_ranking import RankedItems, rank_baskets
from xdmsql.operators.association.kinds import FINDING_COLUMNS, RULE_FINDINGS, RULE_SET, VARIANT_COLUMNS, counted_on
from xdmsql.operators.association.measured_results import measured, note_groups
from xdmsql.operators.association.rule_generation import generate_rules, rule_form, rule_table
from xdmsql.operators.association.size_test import Answer, Question, SizeTest
from xdmsql.operators.measures import rule_choice
from xdmsql.operators.protocol import Context
from xdmsql.schema.layout import Column, TabularLayout
from xdmsql.steps import identifier

LIMIT_PER_CANDIDATE = 100  # a pass of the search may find one itemset for each this many of the limit
_FIRST_SHARE = 0.01
_STEP = 3  # between the supports of two passes
_SLACK = 0.7  # the last pass goes this far under the bound, so that the last findings have their variants too
_LEAST_COUNT = 5
_ITEMSETS_A_LONG_RULE = 10  # that a pass may find, for each rule of three items or more that it tests
_LEAST_EXCESS = 0.2  # over the expected count, or the expected misses if those are fewer
_RULES_A_FINDING = 100  # how many of the best rules are sorted into families
_TOO_FEW_GROUPS = 50
_NAMESAKE_SHARE = 0.7  # of the list, beyond which rules that their items' names give away make room for others
_WORD = re.compile(r"[^\W\d_]{3,}")


@dataclass(frozen=True)
class Rule:
    body: tuple[Member, ...]
    head: tuple[Member, ...]
    weights: tuple[int, int, int]  # of the rule, its body and its head
    among: float  # the groups with the body
    seen: float
    expected: float  # by the part of the rule that explains most of it
    log_p: float

    @property
    def part(self) -> int:
        return self.head[0].part

    @cached_property
    def items(self) -> frozenset[int]:
        return frozenset(one.item for one in (*self.body, *self.head))

    @property
    def score(self) -> float:
        """The weight beyond the expected one, times the share of the rule's groups which that is."""
        return self.weights[0] * (1 - self.expected / self.seen) ** 2

    @property
    def joins_namesakes(self) -> bool:
        """Whether its sides have different names that share a word, as "green teacup" and "pink teacup" do."""
        body, head = ({(one.label or "").casefold() for one in side} for side in (self.body, self.head))
        return bool(set(_WORD.findall(" ".join(body - head))) & set(_WORD.findall(" ".join(head - body))))


def find_rules(statement: Clause, context: Context) -> TabularLayout:
    """Search for the findings, and store them with their variants."""
    _refuse_what_needs_support(statement)
    baskets = read_baskets(statement, context, side_schemas(statement))
    note_groups(context, baskets)
    search = _Search(statement, context, baskets)
    families = search.run() if any(one.weight for one in baskets.partitions) else []
    if families:
        context.note(
            f"{counted(len(families), 'finding')} that neither chance nor the size of the groups explains. "
            "For every rule above a threshold, give --support or --count."
        )
    elif baskets.groups.rows:
        too_few = max(one.groups for one in baskets.partitions) < _TOO_FEW_GROUPS
        context.note(findings.nothing_found(baskets.groups.rows, "group", too_few=too_few))
    return _stored(statement, context, baskets, families)


def _refuse_what_needs_support(statement: Clause) -> None:
    for clause in statement.walk():
        needing = {
            "CLUSTER (--cluster)": clause.name == "CLUSTER",
            "CONDITION (--condition)": clause.name == "CONDITION",
            "Keeping to closed or maximal itemsets": clause.get("itemsets", "FREQUENT") != "FREQUENT",
            "The support of a LEVEL": clause.name == "LEVEL" and has_own_support(clause),
            "Ranking by a measure (--by)": clause.name == "TOP" and clause.get("by"),
            "Another correction than BONFERRONI": clause.get("correction", "BONFERRONI") != "BONFERRONI",
        }
        if subject := next((name for name, is_there in needing.items() if is_there), None):
            raise InputError(f"{subject} is for a search at a support. Give --support or --count.", clause.place)


class _Search:
    def __init__(self, statement: Clause, context: Context, baskets: Baskets) -> None:
        self._statement, self._context, self._baskets = statement, context, baskets
        self._choice = choice = rule_choice(statement.find("MEASURES"))
        self._most = choice.top.count if choice.top else findings.DEFAULT_FINDINGS
        self._test = SizeTest(context.runner, baskets)
        self._rules: dict[int, list[Rule]] = {}  # the significant ones, by size
        self._ranked: dict[int, RankedItems] = {}  # by support, for longer rules to start from
        self._lifts: dict[Question, float] = {}
        self._related: set[tuple[int, int]] = set()  # items with their ancestors, both ways round
        self._two_valued: dict[int, str] = {}  # the items of names that have just two values, with that name
        self._group_weight = sum(one.weight for one in baskets.partitions) / max(baskets.groups.rows, 1)

    def run(self) -> list[Family[Rule]]:
        """Search each size of rule in turn. Longer rules start at the support at which the shortest ended."""
        least = _FIRST_SHARE * max(one.weight for one in self._baskets.partitions)
        floor, families = _LEAST_COUNT * self._group_weight, list[Family[Rule]]()
        for size in self._sizes():
            least, reached, has_overflowed = max(least, floor), None, False
            while reached is None or not (has_overflowed or reached <= max(floor, self._bound(families))):
                try:
                    self._rules[size] = self._significant_rules(size, round(least))
                except LimitError:
                    least, has_overflowed = reached or least * _STEP, True
                else:
                    reached, families = least, self._families()
                    least = max(floor, least / _STEP, _SLACK * self._bound(families))
            least = reached
            if has_overflowed and reached > self._bound(families):
                self._context.note(
                    f"Rules of {size} items were searched down to a {self._baskets.noun} of "
                    f"{self._baskets.written(round(reached))}. For rarer ones, raise --limit."
                )
        return [family for rules in self._best_rules() for family in self._with_surprises(rules)]

    def _sizes(self) -> range:
        """Give the sizes of rules to search: up to those stated, or else the shortest allowed and the next."""
        body, head = side_schemas(self._statement)
        sides = cardinality(body), cardinality(head, default_most=1)
        fewest = [max(side.least, len(one.all("REQUIRE"))) for side, one in zip(sides, (body, head), strict=True)]
        longest = (sides[0].most or fewest[0] + 1) + (sides[1].most or fewest[1] + 1)
        return range(sum(fewest), min(longest, self._baskets.items.rows) + 1)

    def _bound(self, families: Sequence[Family[Rule]]) -> float:
        """Give the score that a rule needs to enter the list of any partition."""
        is_full = len(families) == self._most * len(self._baskets.partitions)
        return min(one.lead.score for one in families) if is_full else 0

    def _significant_rules(self, size: int, least: int) -> list[Rule]:
        context, baskets = self._context.aside(notes=False), self._baskets
        context.limit = max(self._context.limit // LIMIT_PER_CANDIDATE, 1)
        support = Clause("SUPPORT", {"count": ceil(least / 10**baskets.scale)}, (), None)
        others = (child for child in self._statement.children if child.name != "MEASURES")
        statement = replace(self._statement, children=(*others, Clause("MEASURES", {}, (support,), None)))
        if least not in self._ranked:
            noting = context if self._ranked else self._context
            self._ranked[least] = rank_baskets(statement, noting, side_schemas(statement), baskets)
        ranked = self._ranked[least]
        form = rule_form(statement, ranked, self._choice.thresholds, self._context.limit)
        form = replace(form, body=form.body._replace(most=min(form.body.most or size, size - form.head.least)))
        itemsets, accepted, _ = generate_rules(context, ranked, form, max_size=size)
        accepted = rule_table(self._context, accepted, itemsets)
        critical = self._log_critical_value(size)
        most = context.limit // _ITEMSETS_A_LONG_RULE + 1 if size > 2 else None
        # To pass, chi squared must be about twice this.
        rows = context.runner.fetch(steps.promising_rules(accepted, itemsets, baskets, size, -critical, most))
        members = ranked.members
        for pair in ranked.related:
            low, high = (members[ranked.numbers[rank - 1]].item for rank in pair)
            self._related |= {(low, high), (high, low)}
        if len(baskets.element_names) > 1:
            names = {one.item: one.text.partition("=")[0] for one in members}
            values = Counter(names.values())
            self._two_valued = {item: name for item, name in names.items() if values[name] == 2}
        sides = [(tuple(members[n] for n in body), tuple(members[n] for n in head)) for body, head, *_ in rows]
        questions = [_questions(*one) for one in sides]
        answers = iter(self._test.answers([question for some in questions for question in some]))
        rules = []
        for (body, head), (_, _, *weights), asked in zip(sides, rows, questions, strict=True):
            own = list(islice(answers, len(asked)))
            if all(map(_is_large, own)) and (log_p := max(map(_log_p_value, own))) <= critical:
                expected = max(one.expected for one in own)
                rules.append(Rule(body, head, tuple(weights), own[0].among, own[0].seen, expected, log_p))
        return rules

    def _log_critical_value(self, size: int) -> float:
        """Correct for every rule of this size that the items could form in any partition, whether or not it occurs."""
        test = self._choice.significance
        rules = comb(self._baskets.items.rows, size) * (2**size - 2) * len(self._baskets.partitions)
        alpha = float(test.alpha) if test else findings.ALPHA
        return findings.log_critical_value(max(rules, test.least_tests if test else 1), size - 1, alpha)

    def _families(self) -> list[Family[Rule]]:
        return [family for rules in self._best_rules() for family in self._varied(rules, self._most)]

    def _best_rules(self) -> Iterator[list[Rule]]:
        """List the best rules of each partition. Of mirrored rules, the most confident comes first."""
        by_part: dict[int, dict[frozenset[int], list[Rule]]] = {}
        significant = (rule for rules in self._rules.values() for rule in rules)
        for rule in sorted(significant, key=lambda one: (one.part, -one.score, sorted(one.items), one.head[0].item)):
            by_part.setdefault(rule.part, {}).setdefault(rule.items, []).append(rule)
        for mirrored in by_part.values():
            yield [
                rule
                for rules in islice(mirrored.values(), self._most * _RULES_A_FINDING)
                for rule in (sorted(rules, key=lambda one: one.among) if len(rules[0].items) == 2 else rules)
            ]

    def _with_surprises(self, rules: Sequence[Rule]) -> list[Family[Rule]]:
        """Sort rules into families. Where namesakes fill most of the list, the last of them yield to other rules."""
        families = self._varied(rules, self._most)
        surplus = [one for one in families if one.lead.joins_namesakes][ceil(self._most * _NAMESAKE_SHARE) :]
        if not surplus:
            return families
        listed = {rule for family in families for rule in (family.lead, *family.variants)}
        surprises = self._varied([one for one in rules if not (one in listed or one.joins_namesakes)], len(surplus))
        yielding = surplus[len(surplus) - len(surprises) :]
        return [one for one in families if one not in yielding] + surprises

    def _varied(self, rules: Sequence[Rule], most: int) -> list[Family[Rule]]:
        items, kin = {item for rule in rules for item in rule.items}, dict[frozenset[int], set[int]]()

        def is_variant(rule: Rule, family: Family[Rule]) -> bool:
            lead = family.lead
            if lead.items not in kin:
                kin[lead.items] = self._kin(lead, items)
            return all(any(one.item in kin[lead.items] for one in side) for side in (rule.body, rule.head))

        return findings.varied(rules, most, is_variant)

    def _kin(self, lead: Rule, items: set[int]) -> set[int]:
        """Find the items that go with each of a rule's own at least half as strongly, on the scale of log lift.

        Their ancestors and descendants are kin as well. So is the other value of a name that has two, since it says
        the same the other way round.
        """
        links = {item: [Question(lead.part, item, (own,)) for own in lead.items] for item in items - lead.items}
        lacking = [question for some in links.values() for question in some if question not in self._lifts]
        for question, answer in zip(lacking, self._test.answers(lacking), strict=True):
            self._lifts[question] = answer.seen / (answer.expected + 1)
        least = max(sqrt(lead.seen / lead.expected), 1 + _LEAST_EXCESS)
        linked = {item for item, some in links.items() if all(self._lifts[one] >= least for one in some)}
        linked |= {item for item in items if any((item, own) in self._related for own in lead.items)}
        names = {self._two_valued.get(item) for item in lead.items}
        return linked | lead.items | {item for item, name in self._two_valued.items() if name in names}


def _questions(body: Sequence[Member], head: Sequence[Member]) -> list[Question]:
    """Ask of each item whether it goes with the other side, given the rest of its own. One head needs no question."""
    part, items = head[0].part, [tuple(one.item for one in side) for side in (body, head)]
    sides = [items, items[::-1]] if len(head) > 1 else [items]
    return [
        Question(part, item, other, tuple(one for one in own if one != item)) for own, other in sides for item in own
    ]


def _is_large(answer: Answer) -> bool:
    return answer.seen - answer.expected > _LEAST_EXCESS * min(answer.expected, answer.among - answer.expected)


def _log_p_value(answer: Answer) -> float:
    certain = answer.certain
    return findings.log_p_value(answer.seen - certain, answer.expected - certain, answer.possible - certain)


def _sentence(rule: Rule, baskets: Baskets) -> str:
    body, head = (" and ".join(_name(one) for one in side) for side in (rule.body, rule.head))
    place = f"In {baskets.partitions[rule.part].value}, groups" if baskets.partitioned else "Groups"
    numbers = findings.seen_and_expected(rule.seen, rule.expected, rule.among)
    reason = "" if len(rule.items) == 2 else " from a shorter rule"
    return f"{place} with {body} also have {head}: {numbers}{reason}."


def _name(member: Member) -> str:
    """Call an item by its label, unless that is only its value."""
    return member.text if not member.label or member.text.endswith(f"={member.label}") else member.label


def _stored(statement: Clause, context: Context, baskets: Baskets, families: Sequence[Family[Rule]]) -> TabularLayout:
    choice = rule_choice(statement.find("MEASURES"))
    measures = tuple(name for name in choice.columns if not name.startswith("p_"))
    sides = counted_on(RULE_SET, baskets, labelled=baskets.labelled).columns
    sides = tuple(column for column in sides if column.type.startswith("text"))

    def table(name: str, rules: Sequence[tuple[Rule, int]], own: Sequence[Column]) -> TabularLayout:
        records = [
            _record(rule, baskets) | {"tie": number, own[-1].name: link} for number, (rule, link) in enumerate(rules, 1)
        ]
        columns = [*sides, *own]
        rows = steps.given_rules(records, {column.name: column.type for column in columns}, baskets)
        shown = [(column, identifier(column.name)) for column in columns]
        kind = replace(RULE_SET, name=name)
        return measured(context, baskets, kind, rows, RuleChoice(columns=measures), shown, keeps_ids=True)

    leads = [(family.lead, len(family.variants)) for family in families]
    variants = [(rule, number) for number, family in enumerate(families, 1) for rule in family.variants]
    return RULE_FINDINGS.layout(table("RULES", leads, FINDING_COLUMNS), table("VARIANTS", variants, VARIANT_COLUMNS))


def _record(rule: Rule, baskets: Baskets) -> dict[str, object]:
    sides = {"body": rule.body, "head": rule.head}
    return {
        "part": rule.part,
        "partition": baskets.partitions[rule.part].value,
        **{name: [one.text for one in side] for name, side in sides.items()},
        **{f"{name}_labels": [one.label for one in side] for name, side in sides.items()},
        **dict(zip(("count", "body_count", "head_count"), rule.weights, strict=True)),
        "finding": _sentence(rule, baskets),
        "expected": rule.expected / rule.seen * rule.weights[0] / 10**baskets.scale,
        "p_value": exp(rule.log_p) if rule.log_p > -700 else 0,
    }

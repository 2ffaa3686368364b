"""CBA (Liu, Hsu and Ma): a list of class association rules, of which the first that matches decides."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction

from xdmsql.compile.association.eclat_walk import unfolded
from xdmsql.compile.classification import cba_rules as steps
from xdmsql.compile.measures import support_count
from xdmsql.errors import LimitError
from xdmsql.mining.basket_encoding import read_groups
from xdmsql.mining.eclat import encode, search
from xdmsql.postgres.runner import Row, Runner
from xdmsql.steps import Relation, Sql


@dataclass(frozen=True)
class Settings:
    support: Fraction = Fraction(1, 100)  # of the body and the class together, among all units
    confidence: Fraction = Fraction(1, 2)
    max_size: int | None = None
    class_counts: Mapping[str, int] = field(default_factory=dict)  # by class, a least count in place of `support`


@dataclass(frozen=True)
class ClassRule:
    """A rule that gives a class to the units that have all its items."""

    items: tuple[int, ...]
    label: str
    class_counts: Mapping[str, int]  # of the units that have the items; for the default, of those left to it

    @property
    def count(self) -> int:
        return self.class_counts[self.label]

    @property
    def confidence(self) -> float:
        return self.count / sum(self.class_counts.values())


@dataclass(frozen=True)
class RuleList:
    rules: Sequence[ClassRule]
    default: ClassRule
    candidates: int = 0  # the rules that met the thresholds


def learn_cba(runner: Runner, units: Sql, memberships: Sql, settings: Settings, limit: int) -> RuleList:
    """Mine the class association rules, order them, and keep those that cover the units best.

    `units` has `id` and `label`, with at least one label. `memberships` has `id` and an integer `item`.
    """
    numbered = runner.run(steps.numbered_units(units))
    sizes: dict[str, int] = dict(runner.fetch(steps.class_sizes(numbered)))
    usual = support_count(settings.support, numbered.rows)
    needed = {label: max(1, settings.class_counts.get(label, usual)) for label in sizes}
    min_counts = [least if least <= sizes[label] else None for label, least in needed.items()]
    if not any(min_counts):
        return _shortest_best([], [], sizes, 0)
    placed = runner.run(steps.placed_memberships(numbered, memberships))
    items, bodies = _frequent_bodies(runner, numbered, placed, min(filter(None, min_counts)), settings, limit)
    if not items:
        return _shortest_best([], [], sizes, 0)
    bitmaps = runner.run(steps.bitmaps(numbered, placed, items))
    confident = steps.confident_rules(bodies, bitmaps, min_counts, settings.confidence)
    rules = runner.run(steps.by_precedence(runner.run(confident.with_work(placed.rows))))
    runner.fetch(steps.index_by_place(rules))
    return _shortest_best(runner.fetch(steps.covering_rules(rules, bitmaps)), items, sizes, rules.rows)


def _frequent_bodies(
    runner: Runner, units: Relation, memberships: Relation, min_count: int, settings: Settings, limit: int
) -> tuple[list[int], Sql]:
    """Find the frequent items in order, and the frequent sets of their places in that list."""
    try:
        postings = read_groups(runner, steps.as_groups(units, memberships), memberships.rows)
        encoding, frequent = encode(runner, postings, lambda _: min_count, limit)
        found = search(runner, encoding, settings.max_size, limit)
    except LimitError:
        raise LimitError(
            f"CBA's search for rules with a count of {min_count:,} or more would pass its limit of {limit:,} itemsets. "
            "Raise the support, allow fewer conditions in a rule, or raise the limit with --limit."
        ) from None
    ranked = [int(item.value) for item in frequent]
    places = {item: place for place, item in enumerate(sorted(ranked), 1)}
    return list(places), unfolded(found.rows, [places[item] for item in ranked], ())


def _shortest_best(
    covering: Sequence[Row], items: Sequence[int], sizes: Mapping[str, int], candidates: int
) -> RuleList:
    """Cut the list at the first point where it and the commonest class of the rest make the fewest errors."""
    labels, rules, left = list(sizes), list[ClassRule](), dict(sizes)
    right, most_right, best = 0, max(sizes.values()), (0, left)
    for body, number, matched, decided in covering:
        counts = dict(zip(labels, matched, strict=True))
        rules.append(ClassRule(tuple(items[place - 1] for place in body), labels[number - 1], counts))
        left = {label: left[label] - taken for label, taken in zip(labels, decided, strict=True)}
        right += decided[number - 1]
        if right + max(left.values()) > most_right:
            most_right, best = right + max(left.values()), (len(rules), left)
    length, rest = best
    rest = rest if any(rest.values()) else dict(sizes)
    return RuleList(rules[:length], ClassRule((), max(labels, key=rest.__getitem__), rest), candidates)

"""Counting Boolean formulas on baskets, which all operators that use rules and queries share."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from xdmsql.compile.association import formula_bits, rule_questions
from xdmsql.compile.association import incidence as steps
from xdmsql.compile.association.basket_tables import Baskets, ConsecutiveGroups
from xdmsql.compile.association.formula_bits import WEIGHTS, Incidence, Questions
from xdmsql.compile.association.formulas import Atom, Formula, atoms, shape_of
from xdmsql.compile.association.grouping.numbered_groups import item_lists
from xdmsql.compile.association.item_bitmaps import item_bitmaps, posting_bitmaps
from xdmsql.compile.association.rule_questions import Filling
from xdmsql.operators.protocol import Reasons
from xdmsql.postgres.runner import Runner
from xdmsql.steps import Relation, Sql

BODY, HEAD = 0, 1
ItemOf = Callable[[Atom, int], int | None]  # the item that an atom names on a side, if the data has it

_BITS_A_ROW = 333  # the bits of a question that take as long as handling one row
_BITS_A_QUESTION = 5000  # what else a question costs, as the length of a bitmap that costs the same


@dataclass
class Numbering:
    """Numbers for the items and the shapes that are asked about. An item that the data lacks is 0."""

    items: dict[int, int] = field(default_factory=dict)
    shapes: dict[Formula, int] = field(default_factory=dict)

    def item(self, item: int | None) -> int:
        return 0 if item is None else self.items.setdefault(item, len(self.items) + 1)

    def shape(self, shape: Formula) -> int:
        return self.shapes.setdefault(shape, len(self.shapes))

    def filling(self, formula: Formula, item_of: ItemOf, side: int) -> Filling:
        return self.shape(shape_of(formula)), [self.item(item_of(atom, side)) for atom in atoms(formula)]


class FormulaCounter:
    def __init__(self, runner: Runner, baskets: Baskets) -> None:
        self.runner = runner
        self.baskets = baskets
        self.parts = steps.parts(baskets)
        self.groups = steps.placed_groups(baskets)

    @cached_property
    def item_lists(self) -> Relation:
        return self.runner.run(item_lists(self.baskets.lines).kept())

    def work(self, questions: Questions) -> float:
        """Estimate the work of asking these of all groups, in rows handled."""
        return questions.rows.rows * (self.baskets.groups.rows + _BITS_A_QUESTION) / _BITS_A_ROW

    def incidence(self, numbers: Mapping[int, int], *, weighed: bool) -> Incidence:
        """Make the bitmaps of the items that are asked about, under their `numbers` from 1."""
        baskets, runner, items = self.baskets, self.runner, max(numbers.values(), default=0)
        heaviest = runner.fetch(steps.heaviest(baskets))[0][0] if weighed and baskets.weighted else None
        digits = 0 if heaviest is None else max(1, heaviest.bit_length())
        if isinstance(baskets.lines.groups, ConsecutiveGroups):
            step = posting_bitmaps(steps.postings(baskets, numbers), baskets.lines.groups.keys)
        else:
            members = formula_bits.with_weight_digits(steps.memberships(baskets, numbers), self.groups, items, digits)
            step = item_bitmaps(members, baskets.groups.rows)
        bitmaps = runner.run(step.with_work(baskets.lines.size).kept())
        largest = max((one.groups for one in baskets.partitions), default=0)
        return Incidence(bitmaps, self.parts, items, digits, baskets.groups.rows, largest)

    def questions(self, rows: Relation, shapes: Iterable[Formula], *, by_part: bool) -> Questions:
        if by_part and len(self.baskets.partitions) > 1:
            self.runner.fetch(rule_questions.index_parts(rows))
        return Questions(rows, list(shapes), by_part)

    def counted(
        self,
        incidence: Incidence,
        questions: Questions,
        carried: Sequence[str] = ("id",),
        wanted: Collection[str] = WEIGHTS,
    ) -> Relation:
        step = formula_bits.counted_rules(incidence, questions, carried, wanted)
        return self.runner.run(step.with_work(self.work(questions)))

    def about(self, rules: Sequence[tuple[Formula, Formula]], item_of: ItemOf) -> tuple[Numbering, Questions]:
        """Turn pairs of a body and a head into questions, with ids from 1."""
        numbering = Numbering()
        bodies, heads = ([numbering.filling(rule[side], item_of, side) for rule in rules] for side in (BODY, HEAD))
        rows = self.runner.run(rule_questions.stored(rule_questions.of_queries(bodies, heads)))
        return numbering, self.questions(rows, numbering.shapes, by_part=False)

    def holding(self, body: Formula, head: Formula, item_of: ItemOf) -> Sql:
        """Select the groups for which both a body and a head hold."""
        numbering, questions = self.about([(body, head)], item_of)
        return formula_bits.holding_groups(self.incidence(numbering.items, weighed=False), questions, self.groups)

    def reasons(self, groups: Sql, partition: str | None, feature: str | None = None) -> Reasons:
        columns = {"feature": feature, "name": "group"} if feature else {"name": "group"}
        weight = self.baskets.true_weight(Sql("weight")) if self.baskets.weighted else None
        step = steps.listed_groups(groups, partition, self.parts, list(columns), weight)
        return Reasons([*columns.values(), "weight"] if weight else list(columns.values()), step)

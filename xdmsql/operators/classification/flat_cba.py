"""CBA (Liu, Hsu and Ma) on units with parameters. An item is a category, a range, or a missing value."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby, pairwise
from operator import itemgetter

from xdmsql.compile.classification import flat_items as steps
from xdmsql.compile.classification.conditions import Condition
from xdmsql.compile.measures import support_count
from xdmsql.compile.private_values import is_private
from xdmsql.compile.units.typed_parameters import Parameter, UnitRows
from xdmsql.errors import listed
from xdmsql.language.statement import Clause
from xdmsql.language.values import SHARE
from xdmsql.mining.cba import Settings, learn_cba
from xdmsql.operators.classification.options import MineClassifier
from xdmsql.operators.flat import ranges
from xdmsql.operators.flat.category_limits import CategoryRoom, private_categories_note
from xdmsql.operators.flat.census import Census
from xdmsql.operators.flat.ranges import Cell, class_bits
from xdmsql.operators.protocol import Context
from xdmsql.postgres.runner import Row, Runner

CBA_SETTINGS = tuple(one for one in MineClassifier.grammar_attributes("METHOD") if one.name != "Name")

# What the default of max-conditions keeps the search within: bodies, and bodies times units.
_MOST_BODIES, _MOST_BITS = 300_000, 10**10
_MARGIN = 6  # bits, by which groups of rare categories must beat chance

Item = tuple[Condition, ...]
LearnedRule = tuple[list[Condition], str, Mapping[str, int]]  # the conditions, the class, and each class's units


def cba(context: Context, units: UnitRows, census: Census, method: Clause) -> list[LearnedRule]:
    """Learn the rules from units that all have a class. The last rule has no conditions."""
    runner, note, total = context.runner, context.note, census.labelled
    support = method.get("support", SHARE.parse(str(MineClassifier.support)))
    confidence = method.get("confidence", SHARE.parse(str(MineClassifier.confidence)))
    min_counts = {
        label: method.get("count") or support_count(support, int(size) if method.get("per-class") == "YES" else total)
        for label, size in zip(census.target.classes, census.statistics, strict=True)
    }
    min_count = min(min_counts.values())
    items = _without_private(_items(runner, units, total, min_count, method.get("bins")), note)
    tested = {item[0].parameter.name for item in items if item[0].values}
    if unused := [one.name for one in units.parameters if one.name not in tested]:
        note(f"CBA found no range or category to test in {listed(unused)}. See bins and support.")
    choices = list(Counter(item[0].parameter.field for item in items).values())
    longest = method.get("max-conditions", _affordable_size(choices, total // min_count, total))
    if "max-conditions" not in method.values and longest < len(choices):
        note(f"CBA tried rules that test up to {longest} parameters. For longer ones, set max-conditions.")
    # Without a cap, the search can fold away the items that change no count.
    settings = Settings(support, confidence, longest if longest and longest < len(choices) else None, min_counts)
    model = learn_cba(runner, steps.labelled_ids(units), steps.memberships(units, items), settings, context.limit)
    note(f"CBA kept {len(model.rules):,} of the {model.candidates:,} rules that have the support and confidence.")
    if not model.rules:
        note("Warning: no rule does better than the commonest class. Lower the support or the confidence.")
    return [
        ([condition for item in rule.items for condition in items[item]], rule.label, rule.class_counts)
        for rule in (*model.rules, model.default)
    ]


def _items(runner: Runner, units: UnitRows, total: int, min_count: int, bins: int | None) -> list[Item]:
    parameters = units.parameters
    items: dict[int, list[Item]] = {place: [] for place in range(len(parameters))}
    for exact in (False, True):  # apart, or their union would be of floats
        places = [place for place, one in enumerate(parameters) if one.ordered and one.exact == exact]
        histograms = runner.fetch(steps.class_histograms(units, places)) if places else []
        for place, rows in groupby(histograms, itemgetter(0)):
            cells = [_cell(list(classes)) for _, classes in groupby(rows, itemgetter(1))]
            cuts = ranges.frequency_cuts(cells, bins) if bins else ranges.entropy_cuts(cells)
            items[place] += _ranges(parameters[place], cells, cuts)
    rare_units, room = [total] * len(parameters), CategoryRoom()
    for place, value, count in runner.fetch(steps.common_values(units, min_count)):
        op, values = ("missing", ()) if value is None else ("in", (value,))
        items[place].append((Condition(parameters[place], op, values),))
        rare_units[place] -= count
    for place, parameter in enumerate(parameters):
        if not parameter.ordered and rare_units[place] >= min_count:
            items[place] += _grouped_categories(runner, units, parameter, min_count, room)
    return [item for own in items.values() for item in own]


def _grouped_categories(
    runner: Runner, units: UnitRows, parameter: Parameter, min_count: int, room: CategoryRoom
) -> list[Item]:
    """Make one item of the rare categories that lean to each class, if that tells more bits than it takes to name."""
    rare = runner.run(steps.rare_categories(units, parameter, min_count))
    groups: dict[str, Counter[str]] = defaultdict(Counter)
    categories, weights = Counter[str](), Counter[str]()
    for leaning, label, count, different, weight in runner.fetch(steps.leaning_sizes(rare)):
        groups[leaning][label] = count
        if label == leaning:
            categories[leaning], weights[leaning] = different, weight
    told = class_bits(sum(groups.values(), Counter())) - sum(map(class_bits, groups.values()))
    cost = class_bits(categories) + (len(groups) - 1) * math.log2(categories.total() + 1) + _MARGIN
    frequent = sorted(leaning for leaning, classes in groups.items() if classes.total() >= min_count and told > cost)
    room.take(parameter.name, sum(weights[leaning] for leaning in frequent))
    found = runner.fetch(steps.categories_by_leaning(rare, frequent)) if frequent else []
    runner.drop(rare)
    return [(Condition(parameter, "in", tuple(values)),) for (values,) in found]


def _without_private(items: Sequence[Item], note: Callable[[str], None]) -> list[Item]:
    public, names = [], []
    for item in items:
        test, name = item[0], item[0].parameter.name
        if test.op != "in" or test.parameter.named:
            public.append(item)
            continue
        if values := tuple(value for value in test.values if not is_private(value, name)):
            public.append((replace(test, values=values),))
        if len(values) < len(test.values):
            names.append(name)
    if names:
        note(private_categories_note(names))
    return public


def _cell(classes: Sequence[Row]) -> Cell:
    _, _, labels, counts, least, greatest = zip(*classes, strict=True)
    return Cell(min(least), max(greatest), Counter(dict(zip(labels, counts, strict=True))))


def _ranges(parameter: Parameter, cells: Sequence[Cell], cuts: Sequence[int]) -> Iterator[Item]:
    midway = ranges.has_fractions(parameter, [end for cell in cells for end in (cell.least, cell.greatest)])
    bounds = ranges.edges_in(parameter, [(cells[cut - 1].greatest, cells[cut].least) for cut in cuts], midway=midway)
    for ends in pairwise([None, *bounds, None]) if bounds else ():
        tests = zip((">", "<="), ends, strict=True)
        yield tuple(Condition(parameter, op, (end,)) for op, end in tests if end is not None)


def _affordable_size(choices: Sequence[int], disjoint: int, units: int) -> int:
    """Find the longest body that keeps the search small. Of those on the same parameters, `disjoint` are frequent."""
    combinations = [1] + [0] * len(choices)  # by size, of items of different parameters
    for count in choices:
        combinations[1:] = [own + shorter * count for shorter, own in pairwise(combinations)]
    bodies = 0
    for size in range(1, len(choices) + 1):
        bodies += min(combinations[size], math.comb(len(choices), size) * disjoint)
        if size > 2 and bodies > min(_MOST_BODIES, _MOST_BITS // units):
            return size - 1
    return len(choices)

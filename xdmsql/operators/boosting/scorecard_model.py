"""A scorecard as a model: one look-up for each parameter."""

from collections.abc import Iterator, Sequence

from xdmsql.compile.classification import additive_scores as steps
from xdmsql.compile.classification.bin_encoding import Bins
from xdmsql.compile.classification.conditions import Condition, on_column
from xdmsql.compile.classification.tree_expressions import first_holding
from xdmsql.errors import listed
from xdmsql.language.statement import XmlElement
from xdmsql.operators.boosting.additive_model import AdditiveModel, Term, shares
from xdmsql.operators.boosting.ensemble import Characteristic, Scorecard, scored_classes
from xdmsql.operators.boosting.ensemble_pmml import EnsemblePmml
from xdmsql.operators.boosting.simplification import variances
from xdmsql.operators.flat.condition_words import conjunctions
from xdmsql.operators.flat.condition_xml import value_text
from xdmsql.operators.models import SCORECARD
from xdmsql.schema.layout import Column
from xdmsql.steps import Sql, literal


class ScorecardModel(AdditiveModel):
    kind_name = SCORECARD

    def __init__(self, card: Scorecard) -> None:
        bins = [one.bins for one in card.characteristics]
        super().__init__(card, bins, sum(one.size for one in bins) * len(card.base))
        self.characteristics = card.characteristics

    def parts(self) -> Iterator[Term]:
        for one in self.characteristics:
            groups = one.groups()
            rules = [_conditions(one.bins, group) for group in groups]
            for group, conditions, text in zip(groups, rules, conjunctions(rules), strict=True):
                for score, points in enumerate(one.points[group[0]]):
                    yield Term(conditions, text, score, points, _count(one, group), one.bins.parameter.name)

    def score_layers(self, bins: Sequence[Bins], carried: Sequence[Column]) -> tuple[list[Sql], list[Sql]]:
        by_score = [list(zip(*one.points, strict=True)) for one in self.characteristics]
        if len(self.base) == 1:
            terms = (steps.unit_points(own, points, carried) for own, (points,) in zip(bins, by_score, strict=True))
            return [], [steps.total([steps.number(self.base[0]), *terms])]
        layers, columns = steps.bin_layer(bins, carried)
        pairs = list(zip(by_score, columns, strict=True))
        return layers, [
            steps.total([steps.number(base), *(steps.points_at(points[score], bin) for points, bin in pairs)])
            for score, base in enumerate(self.base)
        ]

    def exported_terms(self, score: int) -> list[Sql]:
        return [
            first_holding([([on_column(test)], literal(points)) for test, points in tests], literal(otherwise))
            for tests, otherwise in (_in_turn(one, score) for one in self.characteristics)
        ]

    def pmml_score(self, writer: EnsemblePmml, score: int) -> XmlElement:
        in_turn = (_in_turn(one, score) for one in self.characteristics)
        return writer.scorecard_score(self.base[score], [[*tests, (None, otherwise)] for tests, otherwise in in_turn])

    def contributions(self, bins: Sequence[int], score: int) -> tuple[float, Sequence[float]]:
        return self.base[score], [one.points[bin][score] for one, bin in zip(self.characteristics, bins, strict=True)]

    def importance(self) -> dict[str, float]:
        """Give each parameter's share of the variance of points among the training units."""
        return shares(dict(zip(self.parameters, variances(self.characteristics), strict=True)))

    def profile(self, parameter: int) -> Characteristic:
        return self.characteristics[parameter]

    def text(self) -> str:
        heads = [name or "points" for name in scored_classes(self.target)] if len(self.base) > 1 else ["points"]
        rows = [["", *heads, "units"], ["base", *map(self._points_text, self.base), ""]]
        for one in self.characteristics:
            rows += [[""], [one.bins.parameter.name]]
            for group in _worth_listing(one):
                count = f"{_count(one, group):,.0f}" if any(one.counts) else ""
                rows.append([f"  {label(one.bins, group)}", *map(self._points_text, one.points[group[0]]), count])
        widths = [max(len(row[place]) for row in rows if len(row) > 1) for place in range(len(rows[0]))]
        lines = ("  ".join([row[0].ljust(min(widths[0], 50)), *map(str.rjust, row[1:], widths[1:])]) for row in rows)
        start = f"A scorecard for {self.target.name}. Add to the base the points of one line for each parameter."
        start += "\nA value that is missing or unknown, and has no line, gets none."
        return "\n".join([start, self.meaning, "", *map(str.rstrip, lines), *self.importance_lines()])

    def _points_text(self, points: float) -> str:
        return f"{points:+.4f}" if self.classes else f"{points:+.7g}"


def _count(one: Characteristic, group: Sequence[int]) -> float:
    return sum(one.counts[bin] for bin in group)


def _worth_listing(one: Characteristic) -> list[list[int]]:
    """Leave out the rows for missing values and unknown categories, unless either has points or units."""
    rest = [[0]] if one.bins.parameter.ordered else [[0], [one.bins.size - 1]]
    is_needed = any(any(one.points[bin]) or one.counts[bin] for (bin,) in rest)
    return [group for group in one.groups() if is_needed or group not in rest]


def label(bins: Bins, group: Sequence[int]) -> str:
    """Word some categories or neighbouring ranges, without their parameter's name."""
    if not (first := group[0]):
        return "missing"
    if bins.size == 2:
        return "any value"
    if not bins.parameter.ordered:
        return "any other" if first == bins.size - 1 else listed(bins.categories[bin - 1] for bin in group)
    above = [f"over {value_text(bins.parameter, bins.edges[first - 2])}"] if first > 1 else []
    below = [f"up to {value_text(bins.parameter, edge)}" for edge in bins.edges[group[-1] - 1 : group[-1]]]
    return ", ".join(above + below)


def _conditions(bins: Bins, group: Sequence[int]) -> list[Condition]:
    """List what holds for just the units of a row."""
    parameter, first = bins.parameter, group[0]
    if not first or bins.size == 2:
        return [Condition(parameter, "present" if first else "missing")]
    if parameter.ordered:
        above = [Condition(parameter, ">", (bins.edges[first - 2],))] if first > 1 else []
        return above + [Condition(parameter, "<=", (edge,)) for edge in bins.edges[first - 1 : first]]
    if first == bins.size - 1:
        return [Condition(parameter, "not in", bins.categories)]
    return [Condition(parameter, "in", tuple(bins.categories[bin - 1] for bin in group))]


def _in_turn(one: Characteristic, score: int) -> tuple[list[tuple[Condition, float]], float]:
    """List tests of which the first that holds gives the points, and the points where none does."""
    *groups, last, missing = one.groups()
    tests = [(_conditions(one.bins, group)[-1], one.points[group[0]][score]) for group in (missing, *groups)]
    return tests, one.points[last[0]][score]

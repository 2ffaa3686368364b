"""The charts of scorecards and boosted trees: points by range for the most important parameters."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

from xdmsql.language.statement import XmlElement
from xdmsql.operators.boosting.additive_model import AdditiveModel
from xdmsql.operators.boosting.ensemble import Characteristic, scored_classes
from xdmsql.operators.boosting.scorecard_model import label
from xdmsql.operators.boosting.simplification import mean_points
from xdmsql.operators.model_charts import importance, model_presentation, what_matters
from xdmsql.operators.models import SCORECARD, Model
from xdmsql.results.drawing import plots
from xdmsql.results.drawing.markup import Child, figure, note, number, percent, shortened, tag
from xdmsql.results.drawing.scales import category
from xdmsql.results.wording import Noun

MOST_PARAMETERS, MOST_ROWS = 6, 10
POINT_TERMS = {
    "points": "What the row adds to the score of those that meet its condition.",
    "count": "How many of the {units} that it learned from meet the condition.",
}

Row = tuple[str, float]


def headline(model: Model, noun: Noun) -> str:
    assert isinstance(model, AdditiveModel)
    if not model.parameters:
        return f"Nothing was found that predicts {model.target.name}, so all {noun.many} get the same score."
    return f"It predicts {model.target.name} by adding up points for each {noun.one}. {what_matters(model)}".strip()


def points_by_range(model: Model, noun: Noun) -> Child:
    """Draw the points of the most important parameters, all to one scale."""
    assert isinstance(model, AdditiveModel)
    shares, names = model.importance(), list(model.parameters)
    ranked = sorted(range(len(names)), key=lambda place: -shares.get(names[place], 0))[:MOST_PARAMETERS]
    drawn = [(names[place], *_rows(model.profile(place))) for place in ranked]
    longest = max((abs(points) for _, _, rows, _ in drawn for _, points in rows), default=0) or 1
    word = "Points" if model.kind_name == SCORECARD else "Mean points"
    bases = zip(scored_classes(model.target), model.base, strict=True)
    start = plots.tiles((f"base, toward {shortened(whose, 40)}" if whose else "base", base) for whose, base in bases)
    reading = f"Every {noun.one} starts at the base, and each parameter adds points. {model.meaning}"
    if len(names) > len(drawn):
        reading += f" The points are drawn for the {len(drawn)} of {len(names):,} parameters that matter most."
    figures = [figure("How a score comes about", [start, note(reading)])]
    for name, score, rows, remark in drawn:
        whose = scored_classes(model.target)[score]
        title = f"{word} by {shortened(name, 120)}" + (f", toward {shortened(whose, 40)}" if whose else "")
        figures.append(figure(title, _signed_bars(rows, longest), remark))
    return figures


def _rows(one: Characteristic) -> tuple[int, list[Row], str]:
    """Choose the score whose points differ most, and list a few rows of it, with a remark if there are more."""
    spans = [max(own) - min(own) for own in zip(*one.points, strict=True)]
    score, (*groups, missing), remark = spans.index(max(spans)), one.groups(), ""
    if len(groups) > MOST_ROWS and one.bins.parameter.ordered:
        remark = f"{len(groups)} ranges, merged into {MOST_ROWS}."
        ends = [len(groups) * part // MOST_ROWS for part in range(MOST_ROWS + 1)]
        groups = [list(range(start + 1, end + 1)) for start, end in pairwise(ends)]
    elif not one.bins.parameter.ordered:
        remark = f"The first {MOST_ROWS} of {len(groups):,} rows." if len(groups) > MOST_ROWS else ""
        groups = sorted(groups[:MOST_ROWS], key=lambda group: -one.points[group[0]][score])
    rows = []
    for group in [*groups, missing]:
        own = replace(one, points=[one.points[bin] for bin in group], counts=[one.counts[bin] for bin in group])
        if any(own.counts) or not any(one.counts):
            rows.append((label(one.bins, group), mean_points(own)[score]))
    return score, rows, remark


def _signed_bars(rows: Sequence[Row], longest: float) -> XmlElement:
    """Draw bars from the middle: to the right for points above 0, and to the left for those below."""

    def bar(points: float) -> XmlElement:
        start, width = percent(0.5 + min(points, 0) / longest / 2), percent(abs(points) / longest / 2)
        return tag("i", style=f"margin-left:{start};width:{width};border-radius:0;background:{category(points < 0)}")

    lines = (
        [
            tag("dt", shortened(text, 60)),
            tag("dd", tag("span", bar(points)), tag("b", f"{points:+.2f}" if 0.5 <= longest < 100 else number(points))),
        ]
        for text, points in rows
    )
    return tag("dl", lines, class_="bars", style="grid-template-columns:40% 1fr 5em")


ADDITIVE_MODEL = model_presentation(importance, points_by_range, headline=headline, terms=POINT_TERMS)

"""What any model is shown with: a headline, its tree or first rules, and the importance of its parameters."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence

from xdmsql.errors import counted
from xdmsql.language.statement import XmlElement
from xdmsql.mining.class_spellings import shown_order
from xdmsql.operators.models import Model, Rule, stored_model
from xdmsql.operators.tree_chart import TreeChart
from xdmsql.operators.tree_models import TreeModel
from xdmsql.results.drawing import plots
from xdmsql.results.drawing.markup import Child, figure, number, shortened
from xdmsql.results.drawing.scales import category
from xdmsql.results.drawing.shared_charts import MOST_BARS
from xdmsql.results.presentation import Presentation, Subject
from xdmsql.results.wording import Noun, in_a_row, per_cent

MOST_CLASSES = 20

_MOST_NAMED = 3
_LONGEST_CONDITION = 130  # in a headline
_RULE_TERMS = {
    "count": "How many of the {units} that it learned from come to this rule.",
    "confidence": "The probability of the predicted class there.",
    "value": "The predicted number.",
}
IMPORTANCE_TERMS = {"importance": "The parameter's share of all that the model explains."}


def model_of(subject: Subject) -> Model:
    return stored_model(subject.runner, subject.item.name, subject.item.layout)[1]


def model_presentation(
    *charts: Callable[[Model, Noun], Child],
    headline: Callable[[Model, Noun], str] | None = None,
    terms: Mapping[str, str] | None = None,
) -> Presentation:
    """Present a kind of model by charts that are drawn from the model itself, which is read once."""
    return Presentation(
        [lambda subject: [chart(subject.once(model_of), subject.noun) for chart in charts]],
        holds_records=False,
        headline=lambda subject: (headline or _rules_headline)(subject.once(model_of), subject.noun),
        terms={**(terms or _RULE_TERMS), **IMPORTANCE_TERMS},
    )


def what_matters(model: Model) -> str:
    ranked = [shortened(name, 120) for name, share in _by_importance(model) if share > 0][:_MOST_NAMED]
    separator = "; " if any("," in name or " and " in name for name in ranked) else None
    return f"What matters most: {separator.join(ranked) if separator else in_a_row(ranked)}." if ranked else ""


def decisions(model: Model, noun: Noun) -> XmlElement | None:
    """Draw a model's tree, or the first rules of its list."""
    colours = _colours(model.classes)
    if isinstance(model, TreeModel):
        chart, title = TreeChart(model, noun), f"Tree for {shortened(model.tree.target.name, 80)}"
        return figure(title, [_legend(colours), chart.drawn()], chart.remark(), wide=True)
    rules = list(model.rules())
    bars = [
        plots.Bar(
            f"{place}. {_condition(rule)} ⇒ {rule.prediction}",
            rule.count,
            colours.get(rule.prediction),
            "" if rule.confidence is None else f"({rule.confidence:.0%} right)",
        )
        for place, rule in enumerate(rules[:MOST_BARS], 1)
    ]
    remark = f"The first {len(bars)} of {len(rules):,} rules." if len(rules) > len(bars) else ""
    return figure(f"Training {noun.many} of each rule", [_legend(colours), plots.bars(bars)], remark, wide=True)


def importance(model: Model, noun: Noun) -> XmlElement | None:
    ranked = _by_importance(model)
    bars = [plots.Bar(name, share, shown=per_cent(share)) for name, share in ranked[:MOST_BARS]]
    remark = "Each parameter's share of what the model explains."
    remark += f" The {MOST_BARS} highest of {len(ranked):,}." if len(ranked) > MOST_BARS else ""
    return figure("Importance", plots.bars(bars), remark) if bars else None


def _rules_headline(model: Model, noun: Noun) -> str:
    """Say what a tree or a list of rules predicts, by what, and which rule stands out."""
    rules = list(model.rules())
    name = model.tree.target.name if isinstance(model, TreeModel) else "the class"
    if len(rules) == 1:
        return f"Nothing tells the {noun.many} apart, so it always predicts {name} as {_outcome(rules[0])}."
    said = [f"It predicts {name} by {counted(len(rules), 'rule')}.", what_matters(model)]
    if isinstance(model, TreeModel) and (rule := _outstanding(rules)):  # in a list, a rule depends on those before it
        where = f"For the {noun.counted(rule.count or 0)} where {rule.condition}"
        sureness = "" if rule.confidence is None else f", with a probability of {per_cent(rule.confidence)}"
        said.append(f"{where}, it predicts {_outcome(rule)}{sureness}.")
    return " ".join(filter(None, said))


def _outstanding(leaves: Sequence[Rule]) -> Rule | None:
    """Choose a leaf with a short condition: a regression's highest, or else a large and sure one of a rarer class."""
    short = [leaf for leaf in leaves if leaf.count and len(leaf.condition) <= _LONGEST_CONDITION]
    if not short or not isinstance(short[0].prediction, str):
        return max(short, key=lambda leaf: leaf.prediction, default=None)
    sizes: dict[object, float] = defaultdict(float)
    for leaf in leaves:
        sizes[leaf.prediction] += leaf.count or 0
    usual = max(sizes, key=sizes.__getitem__)
    return max(short, key=lambda leaf: (leaf.prediction != usual, (leaf.count or 0) * (leaf.confidence or 0) ** 2))


def _outcome(rule: Rule) -> str:
    return rule.prediction if isinstance(rule.prediction, str) else number(rule.prediction)


def _by_importance(model: Model) -> list[tuple[str, float]]:
    return sorted(model.importance().items(), key=lambda pair: -pair[1])


def _condition(rule: Rule) -> str:
    return "otherwise" if rule.condition == "true" else shortened(rule.condition, 110)


def _colours(classes: Sequence[str]) -> dict[object, str]:
    return {name: category(classes.index(name)) for name in shown_order(classes)}


def _legend(colours: dict[object, str]) -> XmlElement | None:
    shown = [(str(name), colour) for name, colour in colours.items()]
    return plots.legend(shown) if 0 < len(shown) <= MOST_CLASSES else None


ANY_MODEL = model_presentation(decisions, importance)

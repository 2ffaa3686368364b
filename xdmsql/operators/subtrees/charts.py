"""How subtrees, and the models that are made of them, are shown."""

from collections.abc import Sequence

from xdmsql.compile import summaries
from xdmsql.errors import InputError
from xdmsql.language.statement import XmlElement
from xdmsql.operators.model_charts import decisions, model_presentation
from xdmsql.operators.models import Model
from xdmsql.operators.subtrees.subtree_patterns import Pattern, Patterns
from xdmsql.results.drawing import box_trees
from xdmsql.results.drawing.markup import figure, number, shortened, tag
from xdmsql.results.drawing.shared_charts import PATTERN_SIZES, shown_of_all
from xdmsql.results.presentation import Presentation, Subject

MOST_PATTERNS = 12


def subtrees(subject: Subject) -> XmlElement | None:
    if not subject.has("id", "pattern", "size", "support"):
        return None
    ids = subject.fetch(summaries.leading_ids(subject.tables[""], ["support"], "size", MOST_PATTERNS))
    rows = subject.with_ids(["id", "pattern", "support"], [one for (one,) in ids])
    drawn = _gallery([(row["pattern"] or "", f"{row['id']}: support {number(row['support'])}") for row in rows])
    remark = shown_of_all(len(rows), subject, "with the highest support, from each size in turn")
    return None if drawn is None else figure("Subtrees", drawn, remark, wide=True)


def subtree_rules(model: Model) -> XmlElement | None:
    if getattr(model, "method", None) != "XRULES":
        return decisions(model)
    *rules, _ = model.rules()
    drawn = _gallery(
        [
            (rule.condition, f"{place}: class {rule.prediction}, confidence {number(rule.confidence)}")
            for place, rule in enumerate(rules[:MOST_PATTERNS], 1)
        ]
    )
    remark = f"The first {MOST_PATTERNS} of {len(rules):,} rules." if len(rules) > MOST_PATTERNS else ""
    return decisions(model) if drawn is None else figure("Subtrees that decide", drawn, remark, wide=True)


def _gallery(patterns: Sequence[tuple[str, str]]) -> XmlElement | None:
    """Draw subtrees that are written like a(b,c(d)), each with its caption."""

    def drawn(pattern: Pattern) -> XmlElement:
        return box_trees.branch(shortened(pattern.label, 40), [drawn(child) for child in pattern.children])

    cards = []
    for text, caption in patterns:
        try:
            picture = box_trees.tree(shortened(text, 80), drawn(Patterns().parse(text)), "labels")
        except InputError:  # too long to have been read whole
            picture = tag("code", text)
        cards.append(tag("div", picture, tag("small", caption)))
    return tag("div", cards, class_="gallery") if cards else None


SUBTREES = Presentation([subtrees, PATTERN_SIZES], holds_records=False)
STRUCTURAL_MODEL = model_presentation(subtree_rules)

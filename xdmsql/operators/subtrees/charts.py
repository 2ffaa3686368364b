"""How subtrees, and the models that are made of them, are shown."""

from collections.abc import Sequence

from xdmsql.compile import summaries
from xdmsql.errors import InputError, counted, listed
from xdmsql.language.statement import XmlElement
from xdmsql.mining.class_spellings import shown_order
from xdmsql.operators.model_charts import decisions, model_presentation
from xdmsql.operators.models import Model, Rule
from xdmsql.operators.subtrees.subtree_patterns import Pattern, Patterns
from xdmsql.results.drawing import box_trees
from xdmsql.results.drawing.markup import figure, number, shortened, tag
from xdmsql.results.drawing.shared_charts import PATTERN_SIZES, shown_of_all
from xdmsql.results.headlines import commonest_pattern
from xdmsql.results.presentation import Presentation, Subject
from xdmsql.results.terms import PATTERN_TERMS
from xdmsql.results.wording import Noun, per_cent

MOST_PATTERNS = 12


def subtrees(subject: Subject) -> XmlElement | None:
    if not subject.has("id", "pattern", "size", "support"):
        return None
    ids = subject.fetch(summaries.leading_ids(subject.tables[""], ["support"], "size", MOST_PATTERNS))
    rows = subject.with_ids(["id", "pattern", "support"], [one for (one,) in ids])
    drawn = _gallery([(row["pattern"] or "", f"{row['id']}: in {per_cent(row['support'] or 0)}") for row in rows])
    remark = shown_of_all(len(rows), subject, "with the highest support, from each size in turn")
    return None if drawn is None else figure("Subtrees", drawn, remark, wide=True)


def subtree_rules(model: Model, noun: Noun) -> XmlElement | None:
    """Draw the first rules of every class."""
    if getattr(model, "method", None) != "XRULES":
        return decisions(model, noun)
    *rules, _ = model.rules()
    by_class: dict[str, list[tuple[int, Rule]]] = {name: [] for name in shown_order(model.classes)}
    for place, rule in enumerate(rules, 1):
        by_class[str(rule.prediction)].append((place, rule))
    each = max(MOST_PATTERNS // len(by_class), 1)
    shown = [one for own in by_class.values() for one in own[:each]]
    captioned = [
        (rule.condition, f"{place}: class {rule.prediction}, confidence {number(rule.confidence)}")
        for place, rule in shown
    ]
    remark = f"The first of each class: {len(shown)} of {len(rules):,} rules. " if len(rules) > len(shown) else ""
    if lacking := [name for name, own in by_class.items() if not own]:
        remark += f"No subtree speaks for {listed(lacking)}."
    drawn = _gallery(captioned)
    return decisions(model, noun) if drawn is None else figure("Subtrees that decide", drawn, remark.strip(), wide=True)


def classifier_headline(model: Model, noun: Noun) -> str:
    *rules, _ = model.rules()
    said = f"It sorts {noun.many} into {listed(shown_order(model.classes))} by {counted(len(rules), 'rule')}."
    if not rules or rules[0].confidence is None:
        return said
    first = rules[0]
    sureness = per_cent(first.confidence or 0)
    return f"{said} The first: {shortened(first.condition, 200)} speaks for {first.prediction} ({sureness})."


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


SUBTREES = Presentation(
    [subtrees, PATTERN_SIZES],
    holds_records=False,
    headline=commonest_pattern("subtree", "pattern"),
    terms=PATTERN_TERMS,
)
STRUCTURAL_MODEL = model_presentation(subtree_rules, headline=classifier_headline)

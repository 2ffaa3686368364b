"""How a recommender, its offers and their scores are shown."""

from itertools import groupby

from xdmsql.compile import summaries
from xdmsql.compile.association.item_neighbours import ITEMS_A_GROUP
from xdmsql.errors import counted
from xdmsql.language.statement import XmlElement
from xdmsql.postgres.runner import Row
from xdmsql.results.drawing import plots
from xdmsql.results.drawing.markup import cards, figure, number, selection, shortened, tag
from xdmsql.results.drawing.scales import category
from xdmsql.results.drawing.shared_charts import MOST_BARS, histogram, labelled, tally
from xdmsql.results.headlines import items_in_words
from xdmsql.results.presentation import Presentation, Record, Subject
from xdmsql.results.wording import in_a_row, per_cent

_MOST_ITEMS, _MOST_NEIGHBOURS = 12, 4
_NEIGHBOUR_TERMS = {
    "body": "An item. The rows without one list all items, from the most popular.",
    "head": "An item that goes with it.",
    "count": f"How many {{units}} have both. Of each, only {ITEMS_A_GROUP} items count for pairs.",
    "score": "How strongly the body suggests the head. Without a body, the share of {units} that have the head.",
}
_OFFER_TERMS = {
    "rank": "The offer's place among those for one {unit}. 1 is the best.",
    "head": "What is offered.",
    "body": "What the offer rests on.",
    "confidence": "Of the {units} with the body, the share that also have the head.",
    "lift": "How many times as common the head is with the body as among all {units}.",
    "score": "How strongly its items suggest the offer.",
}
_SCORE_TERMS = {
    "top": "How many offers each of the {units} could get.",
    "groups": "How many {units} were scored.",
    "precision": "The share of those offers that were bought.",
    "margin": "The precision could be off by this much either way (95% interval).",
    "recall": "The share of the held-out purchases that were offered.",
    "hit_rate": "The share of {units} that bought at least one offer.",
    "served": "The share of {units} that got any offer.",
}


def recommender_headline(subject: Subject) -> str | None:
    if not (pairs := subject.once(_nearest)):
        return "Nothing goes with the commonest items more often than by chance."
    item, total = pairs[0][:2]
    others = in_a_row([other for one, _, other, _ in pairs[:3] if one == item])
    example = f"For the {subject.noun.counted(total)} with {item}, the best offers are {others}."
    return f"It lists what goes with each item. {example}"


def related_items(subject: Subject) -> XmlElement | None:
    """Draw a card for each of the commonest items, with its nearest."""
    (body,), nearest, boxes = labelled(subject, ["body"]), subject.once(_nearest), []
    highest = max((score for *_, score in nearest), default=0)
    for (item, total), pairs in groupby(nearest, key=lambda pair: pair[:2]):
        bars = [plots.Bar(other, score, shown=f"{score:.2f}") for _, _, other, score in pairs]
        title = tag("h3", tag("span", shortened(item, 120), data_select=selection({body: item})))
        size = tag("small", f"in {subject.noun.counted(total)}")
        boxes.append(([title, size, plots.bars(bars, whole=highest, stacked=True)], None))
    remark = "The commonest items, each with its best offers. The longer the bar, the more one suggests the other."
    return figure("What goes with what", cards(boxes), remark, wide=True) if boxes else None


def popular_items(subject: Subject) -> XmlElement | None:
    body, head = labelled(subject, ["body", "head"])
    rows = subject.complete([head, "count"], MOST_BARS, also=[body])
    bars = [plots.Bar(row[head], row["count"]) for row in rows if not row[body]]
    return figure(f"The items in the most {subject.noun.many}", plots.bars(bars)) if bars else None


def offers_headline(subject: Subject) -> str | None:
    (head,) = labelled(subject, ["head"])
    if not subject.has(head) or not (rows := subject.fetch(summaries.tally(subject.tables[""], [head], 1))):
        return None
    offer, times, _ = rows[0]
    commonest = f"The commonest, made {counted(times, 'time')}, is {items_in_words(offer)}."
    return f"It has {counted(subject.count(), 'offer')}. {commonest}"


def scores_headline(subject: Subject) -> str | None:
    if not (rows := _methods(subject)):
        return None
    own, *others = rows
    said = f"Of {subject.noun.counted(own['groups'])} with {counted(own['top'], 'offer')} each, "
    said += f"{per_cent(own['hit_rate'])} had an offered item among their held-out purchases"
    rivals = in_a_row([f"{per_cent(row['hit_rate'])} for “{row['method']}”" for row in others])
    return f"{said}, against {rivals}." if rivals else f"{said}."


def hit_rates(subject: Subject) -> XmlElement | None:
    bars = [
        plots.Bar(
            row["method"],
            row["hit_rate"],
            category(None if place else 0),
            f"(precision {number(row['precision'])})",
            shown=per_cent(row["hit_rate"]),
        )
        for place, row in enumerate(_methods(subject))
    ]
    return figure(f"Share of {subject.noun.many} that bought an offer", plots.bars(bars), wide=True) if bars else None


def _nearest(subject: Subject) -> list[Row]:
    if not subject.has("id", "body", "head", "count", "score"):
        return []
    (label,) = labelled(subject, ["head"])
    pairs = subject.fetch(summaries.nearest_of_popular(subject.tables[""], label, _MOST_ITEMS, _MOST_NEIGHBOURS))
    return [pair for pair in pairs if None not in pair and pair[1]]


def _methods(subject: Subject) -> list[Record]:
    return subject.complete(["method", "top", "groups", "precision", "hit_rate"], MOST_BARS)


RECOMMENDER = Presentation(
    [related_items, popular_items],
    holds_records=False,
    headline=recommender_headline,
    terms=_NEIGHBOUR_TERMS,
)
RECOMMENDATIONS = Presentation(
    [tally("Most often recommended", "head"), histogram("Confidence", "confidence", "offers")],
    headline=offers_headline,
    terms=_OFFER_TERMS,
)
OFFER_SCORES = Presentation([hit_rates], holds_records=False, headline=scores_headline, terms=_SCORE_TERMS)

"""The sentences with which patterns and rules lead a report."""

import math
from collections.abc import Callable

from xdmsql.compile.summaries import MEMBER_SEPARATOR
from xdmsql.errors import counted
from xdmsql.results.drawing.shared_charts import labelled
from xdmsql.results.presentation import Subject
from xdmsql.results.wording import in_a_row, per_cent

Headline = Callable[[Subject], str | None]

_PATTERNS_TO_CHOOSE_FROM = 2000


def items_in_words(cell: object) -> str:
    return in_a_row(str(cell).split(MEMBER_SEPARATOR))


def telling_rule(subject: Subject) -> str | None:
    """Word the rule that lies furthest above chance, counted in units."""
    sides, noun = labelled(subject, ["body", "head"]), subject.noun
    names = [*sides, "count", "confidence", "lift", *filter(subject.has, ["partition", "reading"])]
    if not subject.has(*names, "leverage"):
        return None
    if not (rules := subject.first(names, 1, by="leverage")):
        return "No rule reaches the thresholds."
    (rule,), total = rules, subject.count()
    if not (rule["confidence"] and rule["count"] and rule[sides[0]] and 0 < (rule["lift"] or 0) < math.inf):
        return f"It has {counted(total, 'rule')}."
    share, usual = per_cent(rule["confidence"]), per_cent(min(rule["confidence"] / rule["lift"], 1))
    body, head = (items_in_words(rule[side]) for side in sides)
    if rule.get("reading"):
        said = f"{rule['reading'].rstrip('.')}. That holds for {share} of them, against {usual} of all {noun.many}."
    else:
        among = noun.many if noun.is_weighted else f"the {noun.counted(float(rule['count']) / rule['confidence'])}"
        place = f"In {rule['partition']}, of" if rule.get("partition") else "Of"
        said = f"{place} {among} with {body}, {share} also have {head}, against {usual} of all {noun.many}."
    said += " The shares go by weight." if noun.is_weighted else ""
    return said + (f" Of the {total:,} rules, this one lies furthest above chance." if total > 1 else "")


def commonest_pattern(what: str, *candidates: str) -> Headline:
    """Word the most frequent pattern of more than one part, which the first of the `candidates` columns names."""

    def headline(subject: Subject) -> str | None:
        if not subject.has("support") or not (name := next(filter(subject.has, labelled(subject, candidates)), None)):
            return None
        names = [name, "support", *filter(subject.has, ["size", "partition"])]
        if not (rows := subject.first(names, _PATTERNS_TO_CHOOSE_FROM, by="support")):
            return f"No {what} reaches the threshold."
        row = next((row for row in rows if (row.get("size") or 0) > 1), rows[0])
        place = f" in {row['partition']}" if row.get("partition") else ""
        which = "the commonest of several parts" if (row.get("size") or 0) > 1 else "the commonest"
        words, share = items_in_words(row[name]).rstrip("."), per_cent(row["support"] or 0)
        return f"Of {counted(subject.count(), what)}, {which} is in {share} of the {subject.noun.many}{place}: {words}."

    return headline


def first_finding(column: str, sentence: Callable[[Subject, str], str] = lambda _, text: text) -> Headline:
    """Repeat the first sentence of a short list."""

    def headline(subject: Subject) -> str | None:
        if not (rows := subject.complete([column], 1)):
            return f"Nothing was found among the {subject.noun.many} that chance does not explain."
        more = f" That is the first of {total:,} findings." if (total := subject.count()) > 1 else ""
        return sentence(subject, rows[0][column]) + more

    return headline
